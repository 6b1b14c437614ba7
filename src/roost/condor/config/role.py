"""A node's part in its pool: what DAEMON_LIST makes it, where its server is, and who may join."""

from __future__ import annotations

import fnmatch
import ipaddress
import os
import re
import socket

from roost.client.tokens import saved_tokens
from roost.condor.config.predefined import own_addresses
from roost.condor.config.reader import from_template
from roost.condor.config.table import Configuration, split_list
from roost.condor.config.tokens import token_folders
from roost.errors import InputError, RoostError
from roost.protocol.token import Token
from roost.settings import join_address, split_address

PORT = 9618
_DAEMONS = {"MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD", "KBDD", "SHARED_PORT", "PROCD", "CKPT_SERVER"}
# The levels of access that joining takes in HTCondor. The first one that is set decides.
_LEVELS = ("ADVERTISE(_STARTD|_SCHEDD|_MASTER)?", "DAEMON", "WRITE")


def daemons(config: Configuration) -> list[str]:
    return [name.upper() for name in config.words("DAEMON_LIST")]


def worker(config: Configuration) -> bool | None:
    if others := [name for name in daemons(config) if name not in _DAEMONS]:
        config.warn("DAEMON_LIST", f"Roost has no {', '.join(others)}")
    return "STARTD" in daemons(config) if daemons(config) else None


def may_submit(config: Configuration) -> bool | None:
    return "SCHEDD" in daemons(config) if daemons(config) else None


def name(config: Configuration) -> str | None:
    given = config.text("STARTD_NAME") or config.text("MASTER_NAME")
    if given is None and (config.text("NETWORK_HOSTNAME") or config.text("DEFAULT_DOMAIN_NAME")):
        return config.value("FULL_HOSTNAME")
    return given and given.replace("@", ".")


def server_address(config: Configuration) -> tuple[str, int] | None:
    knob = _host_knob(config)
    hosts = split_list(config.value("COLLECTOR_HOST") or "")
    if not hosts:
        return None
    address = hosts[0].strip("<>").partition("?")[0]
    address = f"[{address}]" if address.count(":") > 1 and "[" not in address else address
    try:
        return split_address(address if re.search(r":[^\]]*$", address) else f"{address}:{_port(config)}")
    except InputError:
        raise config.error(knob, "write HOST or HOST:PORT") from None


def _host_knob(config: Configuration) -> str:
    return "COLLECTOR_HOST" if config.written("COLLECTOR_HOST") else "CONDOR_HOST"


def _port(config: Configuration) -> int:
    port = config.integer("COLLECTOR_PORT")
    return PORT if port is None else port


def listen(config: Configuration) -> str | None:
    if "COLLECTOR" not in daemons(config):
        return None
    host, port = server_address(config) or ("", _port(config))
    return join_address(_interface(config) or _loopback(host) or ("::" if ":" in host else "0.0.0.0"), port)


def _loopback(host: str) -> str | None:
    """A pool whose members are told to find it on loopback is for this machine alone."""
    try:
        return host if ipaddress.ip_address(host).is_loopback else None
    except ValueError:
        return "127.0.0.1" if host.lower() == "localhost" else None


def _interface(config: Configuration) -> str | None:
    patterns = config.words("NETWORK_INTERFACE")
    if not patterns or {"*", "0.0.0.0"} & set(patterns):
        return None
    for pattern in patterns:
        matches = [pair[1] for pair in own_addresses() if fnmatch.filter(pair, pattern)]
        if address := next(iter(matches), _loopback(pattern)):
            return address
    raise config.error("NETWORK_INTERFACE", "name an interface or an address of this machine, or write *")


def why_not_server(config: Configuration, node: str) -> RoostError | None:
    """If this node must join a pool and not start one, the error for when it has no token."""
    config.subsystem = "MASTER"
    address, listed, knob = server_address(config), daemons(config), _host_knob(config)
    if address and not _is_here(address[0], [node, os.uname().nodename, config.value("FULL_HOSTNAME") or ""]):
        where, cause = config.where(knob), f"{knob} is another machine, {address[0]}"
    elif listed and "COLLECTOR" not in listed:
        where, cause = config.where("DAEMON_LIST"), "DAEMON_LIST has no COLLECTOR"
    else:
        return None
    fix = (
        f"run `roost invite` on {address[0] if address else 'the server'}, and here: roost join TOKEN\n"
        f"or save the token in a file in {' or '.join(token_folders(config))}"
    )
    if "COLLECTOR" in listed:
        fix += f"\nif this machine is the server, set {knob} = $(FULL_HOSTNAME)"
    return RoostError(f"{cause}, so this node must join a pool and starts none", where=where, fix=fix)


def _is_here(host: str, own_names: list[str]) -> bool:
    wanted = host.lower().rstrip(".")
    if any(wanted in (own.lower(), own.lower().partition(".")[0]) for own in own_names):
        return True
    try:
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        return wanted.partition(".")[0] in map(str.lower, own_names)
    own = {address for _, address in own_addresses()}
    return any(address in own or _loopback(address) for address in addresses)


def find_token(config: Configuration) -> Token | None:
    token = next(saved_tokens(token_folders(config)), None)
    if token and (address := server_address(config)) and address[1]:  # The admin may know a better way there.
        token.addresses = list(dict.fromkeys([*token.addresses, join_address(*address)]))
    return token


def allow_join(config: Configuration) -> dict[str, list[str]] | None:
    rules: dict[str, list[str]] = {}
    for level in _LEVELS:
        if knobs := _rules_set(config, "ALLOW", level):
            hosts = [_split_entry(entry)[1] for knob in knobs for entry in config.words(knob)]
            if "*" not in hosts:
                rules[" or ".join(knobs)] = [*_this_machine(), *hosts]
            break
    for knob in _rules_set(config, "DENY", "|".join(_LEVELS)):
        entries = map(_split_entry, config.words(knob))
        if hosts := [host for user, host in entries if user in ("*", "*@*")]:
            rules[knob] = [*_this_machine(), *(f"!{host}" for host in hosts), "*"]
    return rules or None


def _this_machine() -> list[str]:
    """No rule keeps out another home on the server's own machine."""
    return ["127.0.0.0/8", "::1", *(address for _, address in own_addresses())]


def _rules_set(config: Configuration, verb: str, level: str) -> list[str]:
    knobs = (match[0].upper() for match in config.names(rf"(HOST)?{verb}_({level})(_COLLECTOR)?"))
    return [knob for knob in knobs if not from_template(config.where(knob)) and config.text(knob)]


def _split_entry(entry: str) -> tuple[str, str]:
    """USER@DOMAIN/HOST, of which either half may be left out. A host may have a slash of its own."""
    user, slash, host = entry.partition("/")
    if "@" in user or (slash and user == "*"):
        return user, host or "*"
    return "*", entry.replace("[", "").replace("]", "")
