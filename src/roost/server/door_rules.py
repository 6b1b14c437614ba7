"""`allow_join`: rules that narrow which machines may use an invitation.

A machine must pass every rule. In each, the first pattern that it matches decides: it passes unless that one starts
with "!", or there is none. The rules guard against mistakes. It is the invitation that proves anything, so a machine's
own word for its host name counts beside what DNS says.
"""

import asyncio
import contextlib
import fnmatch
import ipaddress
import socket

LOOKUP_S = 2


async def broken_rule(rules: dict[str, list[str]], address: str, host: str) -> str | None:
    """The name of the first rule that keeps this machine out."""
    names = [host.lower()]
    if any(not _is_numeric(pattern.lstrip("!")) for patterns in rules.values() for pattern in patterns):
        with contextlib.suppress(OSError):
            async with asyncio.timeout(LOOKUP_S):
                name, _ = await asyncio.get_running_loop().getnameinfo((address, 0), socket.NI_NAMEREQD)
                names.append(name.lower())
    for rule, patterns in rules.items():
        matched = [pattern for pattern in patterns if _matches(pattern.lstrip("!").lower(), address, names)]
        if not matched or matched[0].startswith("!"):
            return rule
    return None


def _is_numeric(pattern: str) -> bool:
    return ":" in pattern or not pattern.strip("0123456789.*/")


def _matches(pattern: str, address: str, names: list[str]) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(address) in ipaddress.ip_network(pattern, strict=False)
    return any(fnmatch.fnmatchcase(name, pattern) for name in ([address] if _is_numeric(pattern) else names))
