"""Gather a node's settings from their sources: a condor_config, over that roost.toml, and over that the flags.

Each value is checked on its own, so that a complaint can name the flag or the line that it came from.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from roost.client.command import read_text
from roost.condor.config.source import FLAG, Source
from roost.errors import InputError, RoostError, quote
from roost.home import Home
from roost.protocol.token import Token
from roost.settings import ADDRESS, GpuSettings, Settings, check_name, join_address, load_settings, split_address
from roost.store.address import check_url, is_postgres

if TYPE_CHECKING:
    from roost.condor.config.translation import Translation

Flags = dict[str, Any]  # By field of Settings, and under FLAG the source of a condor_config.

CONFIG_LIMIT = 1024 * 1024
SCRIPTS = ("prologue", "epilogue")  # A file of that name in the home is the default.
FLAG_NAMES = {
    "name": "name",
    "cpus": "cpus",
    "memory_mb": "memory",
    "static_slots": "slots",
    "worker": "no-worker",
    "listen": "listen",
    "store": "store",
    FLAG: "config",
}
SERVER_ONLY = (
    "listen", "store", "title", "down_after_s", "lease_s", "history_days",
    "system_policy", "concurrency_limits", "allow_join", "allow_root_jobs", "flock_to", "token_folders", "flock_from",
)  # fmt: skip


class Given(NamedTuple):
    key: str
    value: Any
    where: str


class MustJoinError(RoostError):
    """The condor_config puts the server elsewhere. `token` is the invitation that was found on this machine."""

    token: Token | None = None


def gather(home: Home, flags: Flags, *, joined: bool, warn: Callable[[str], None]) -> Settings:
    """The one place where sources meet. A later one wins."""
    chosen: dict[str, Given] = {}
    for layer in (_from_toml(home.config), _from_flags(flags)):
        for given in map(_checked, layer):
            if joined and given.key in SERVER_ONLY:
                warn(f"{given.where}: {given.key} has no effect here, because the pool's server is another node")
                continue
            if (loser := chosen.get(given.key)) and loser.value != given.value:
                warn(f"{loser.where}: {given.key} is overridden by {given.where}")
            chosen[given.key] = given
    values = {key: given.value for key, given in chosen.items()}
    if source := Source(**flags.get(FLAG, {})):
        _add_condor_config(source, chosen, values, joined=joined, warn=warn)
    for script in SCRIPTS:
        if os.path.lexists(path := f"{home.path}/{script}"):
            values.setdefault(script, path)
    if "name" not in values:
        values["name"] = load_settings(home).name if home.used else host_name()
    return Settings(**values)


def _add_condor_config(
    source: Source, chosen: dict[str, Given], values: dict[str, Any], *, joined: bool, warn: Callable[[str], None]
) -> None:
    """Fill in what `chosen` leaves open. A pool's nodes often share one file, so the server's lines are no mistake."""
    from roost.condor.config import reader, role, translation

    read = translation.Translation(reader.load(source, "MASTER"))
    lines = {given.key: given for given in from_condor_config(read)}
    name = chosen.get("name") or lines.get("name")
    if not joined and (objection := role.why_not_server(read.config, name.value if name else host_name())):
        error = MustJoinError(objection.cause, where=objection.where, fix=objection.fix)
        error.token = role.find_token(read.config)
        raise error
    for warning in read.warnings():
        warn(warning)
    for key, value, where in lines.values():
        winner = chosen.get(key) or (chosen.get("static_slots") if key == "slots" else None)
        if joined and key in SERVER_ONLY:
            if key == "system_policy" and "may_submit" in lines and lines["may_submit"].value:
                warn(f"{where}: SYSTEM_PERIODIC_* counts only in the server's configuration")
        elif winner is None:
            values[key] = value
        elif isinstance(value, dict):
            own = set(map(str.lower, winner.value))
            values[key] = {entry: it for entry, it in value.items() if entry.lower() not in own} | winner.value
        elif winner.value != value:
            warn(f"{where}: {key} is overridden by {winner.where}")


def from_condor_config(read: "Translation") -> list[Given]:
    return [_checked(Given(key, value, where)) for key, (value, where) in read.values.items()]


def remembered_flags(home: Home) -> Flags:
    try:
        with open(home.flags, "rb") as file:
            flags: Flags = json.load(file)
    except FileNotFoundError:
        return {}
    except ValueError:
        raise RoostError("the file is damaged", where=home.flags, fix="delete it, and give the flags again") from None
    return flags


def host_name() -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", os.uname().nodename).strip(".-") or "localhost"


def _from_flags(flags: Flags) -> Iterator[Given]:
    return (Given(key, value, f"--{FLAG_NAMES[key]}") for key, value in flags.items() if key != FLAG)


def _from_toml(path: str) -> Iterator[Given]:
    if not os.path.lexists(path):
        return
    import tomllib

    text = read_text(path, CONFIG_LIMIT)
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise InputError("values are nested too deeply", where=path) from None
    except ValueError as error:
        place = re.search(r" \(at line (\d+), column \d+\)$", str(error))
        raise InputError(
            f"this is not TOML: {str(error).removesuffix(place[0] if place else '')}",
            where=f"{path}:{place[1]}" if place else path,
            fix='write key = value, with text in quotes, as in name = "head"',
        ) from None
    for key, value in table.items():
        line = re.search(rf"""^[ \t\["']*{re.escape(key)}[ \t"']*[=.\]]""", text, re.MULTILINE)
        number = f":{len(text[: line.end()].splitlines())}" if line else ""
        yield Given(key, value, path + number)


def _checked(given: Given) -> Given:
    key, value, where = given
    if key not in Settings.__struct_fields__:
        import difflib

        nearest = difflib.get_close_matches(key.lower(), Settings.__struct_fields__, n=1)
        fix = f"did you mean {nearest[0]}?" if nearest else f"the settings are {', '.join(Settings.__struct_fields__)}"
        raise InputError(f"there is no setting {quote(key)}", where=where, fix=fix)
    try:
        value = getattr(msgspec.convert({"name": "", key: value}, Settings), key)
        value = CHECKS[key](value) if key in CHECKS and value is not None else value
        msgspec.json.encode(value)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "").replace(" | null", "").replace(" - at $.", " for ")
        raise InputError(cause[0].lower() + cause[1:], where=where) from None
    except UnicodeEncodeError:
        raise InputError(f"{key} holds bytes that are not UTF-8", where=where) from None
    except RoostError as error:
        raise InputError(error.cause, where=where, fix=error.fix) from None
    return Given(key, value, where)


def _address(address: str) -> str:
    split_address(address)
    return address


def _hosts(entries: list[str]) -> list[str]:
    """HTCondor also writes an address as <HOST:PORT?more>."""
    hosts = [entry.strip().strip("<>").partition("?")[0] for entry in entries]
    for host in hosts:
        if not (ADDRESS.fullmatch(host) or ADDRESS.fullmatch(join_address(host, 0))):
            raise InputError(f"cannot read {quote(host)} as a pool's server", fix="write HOST or HOST:PORT")
    return hosts


def _store(url: str) -> str:
    if is_postgres(url):
        return check_url(url)
    scheme, _, path = url.partition("://")
    if scheme.lower() != "sqlite":  # The rest of the URL may hold a password, so it is not repeated.
        fix = "write sqlite:///absolute/path or postgresql://USER@HOST/DATABASE"
        raise InputError("a store can be only SQLite or PostgreSQL", fix=fix)
    return "sqlite://" + _absolute(path)


def _absolute(path: str) -> str:
    path = os.path.expanduser(path)
    if not path.startswith("/") or "\0" in path:
        raise InputError(f"{quote(path)} is not an absolute path")
    return os.path.normpath("/" + path.lstrip("/"))


def _named(table: dict[str, Any]) -> dict[str, Any]:
    for name in table:
        if not (name.isascii() and name.isidentifier()):
            raise InputError(f"{quote(name)} cannot be the name of an attribute", fix="use letters, digits and '_'")
    return table


def _expressions(table: dict[str, str]) -> dict[str, str]:
    from roost.classad import parse

    for name, text in _named(table).items():
        try:
            parse(text, old=True)
        except RoostError as error:
            raise InputError(
                f"{name} is not a ClassAd expression: {error.cause}",
                fix="""a ClassAd string needs quotes of its own, as in Room = '"B 12"'""",
            ) from None
    return table


def _limits(table: dict[str, float]) -> dict[str, float]:
    for name, limit in table.items():
        if not 0 <= limit < float("inf"):
            raise InputError(f"the limit {quote(name)} must be a number, and not negative")
    return {name.lower(): limit for name, limit in table.items()}


def _fallback(name: str) -> str:
    if name == "root" or not name.strip():
        raise InputError(f"{quote(name)} cannot be the fallback user", fix="name an account with no rights")
    return name


def _gpus(cards: list[GpuSettings] | None) -> list[GpuSettings] | None:
    ids = [card.id for card in cards or ()]
    if repeated := [it for it in ids if ids.count(it) > 1]:
        raise InputError(f"the GPU {repeated[0]} is declared twice", fix="to share it, write jobs = 2")
    return cards


CHECKS: dict[str, Callable[[Any], Any]] = {
    "fallback_user": _fallback,
    "name": check_name,
    "listen": _address,
    "store": _store,
    "execute": _absolute,
    "cgroup": _absolute,
    "required_mounts": lambda paths: list(map(_absolute, paths)),
    "health_script": _absolute,
    "flock_to": _hosts,
    "token_folders": lambda paths: list(map(_absolute, paths)),
    "prologue": _absolute,
    "epilogue": _absolute,
    "resources": _named,
    "gpus": _gpus,
    "attributes": _expressions,
    "system_policy": _expressions,
    "concurrency_limits": _limits,
}
