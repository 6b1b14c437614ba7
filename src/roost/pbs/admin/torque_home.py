"""Read an old Torque server's home: `server_name`, `server_priv/nodes`, and `mom_priv`'s config, prologue and epilogue.

The files become assignments such as qmgr makes. All is read and checked here, before any pool is touched.
"""

import os
import re
import stat
from collections.abc import Iterator

from roost.client.command import read_text
from roost.errors import InputError, RefusedError, quote
from roost.pbs.admin.attributes import row_for
from roost.pbs.admin.values import edited
from roost.pbs.limits import MAX_IMPORTED_FILE_BYTES, MAX_IMPORTED_NODES

SERVER_NAME, NODES, CONFIG = "server_name", "server_priv/nodes", "mom_priv/config"
SCRIPTS = ("mom_priv/prologue", "mom_priv/epilogue")

_HOST = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_RANGE = re.compile(r"([^][]*)\[([0-9]{1,9})-([0-9]{1,9})\]([^][]*)")
_NODE_KEYS = ("np", "gpus")
_LOADS = ("max_load", "ideal_load")
_REPLACED = {
    "pbsserver": "`roost join` says where the server is",
    "pbsclient": "`roost join` says where the server is",
    "clienthost": "`roost join` says where the server is",
    "prologalarm": "set script_timeout_s in each node's roost.toml",
    "usecp": "output is delivered over Roost's own link",
    "rcpcmd": "output is delivered over Roost's own link",
}
_OTHER_FOLDERS = ("server_priv", "mom_priv", "sched_priv")
_OTHER_FILES = ("torque.cfg", "pbs_environment")


class TorqueHome:
    """`nodes` has the settings of each node, and `unused` a line on each thing that has no part in them."""

    def __init__(self, folder: str) -> None:
        if not os.path.isdir(os.path.join(folder, "server_priv")):
            fix = f"name the folder that holds {NODES}, usually /var/spool/torque"
            raise InputError("this is not the home of a Torque server", where=folder, fix=fix)
        self.folder = folder
        self.unused: list[str] = []
        self.nodes: dict[str, dict[str, str]] = {}
        self.server = self._read_server_name()
        self._read_nodes()
        loads = self._read_config()
        for settings in self.nodes.values():
            settings.update(loads)
        self.scripts = self._read_scripts()
        self._note_other_files()

    def _lines(self, name: str) -> Iterator[tuple[str, str]]:
        """The place and text of each line that is more than a comment."""
        path = os.path.join(self.folder, name)
        try:
            text = read_text(path, MAX_IMPORTED_FILE_BYTES)
        except OSError as error:
            if name == NODES or not isinstance(error, FileNotFoundError):
                fix = "Torque lets only root read it: import a copy" if isinstance(error, PermissionError) else ""
                raise InputError(error.strerror or str(error), where=path, fix=fix) from None
            self.unused.append(f"{path}: there is no such file")
            return
        for number, line in enumerate(text.replace("\r", "\n").split("\n"), 1):
            if words := line.partition("#")[0].strip():
                yield f"{path}:{number}", words

    def _read_server_name(self) -> str:
        """The first of `host[:port][,standby]`."""
        lines = list(self._lines(SERVER_NAME))
        if not lines:
            return ""
        where, line = lines[0]
        first, *standbys = line.split(",")
        name = first.partition(":")[0].strip()
        if not _HOST.fullmatch(name):
            raise InputError(f"{quote(name)} is not a host name", where=where, fix="write the server's name alone")
        self.unused += [f"{where}: the standby server {quote(it.strip())}" for it in standbys]
        self.unused += [f"{place}: {quote(text)}" for place, text in lines[1:]]
        return name

    def _read_nodes(self) -> None:
        places: dict[str, str] = {}
        for where, line in self._lines(NODES):
            first, *words = "=".join(side.strip() for side in line.split("=")).split()
            if first.endswith(":ts"):
                self.unused.append(f"{where}: ':ts' (no node is time-shared)")
            settings = self._node_settings(words, where)
            for name in _names(first.removesuffix(":ts"), where):
                if name.lower() in places:
                    cause = f"the node {name} is at {places[name.lower()]} too"
                    raise InputError(cause, where=where, fix="keep one of the two lines")
                if len(places) == MAX_IMPORTED_NODES:
                    raise InputError(f"there are more nodes than the limit of {MAX_IMPORTED_NODES:,}", where=where)
                places[name.lower()], self.nodes[name] = where, dict(settings)
        if not self.nodes:
            where = os.path.join(self.folder, NODES)
            raise InputError("the file names no node", where=where, fix="write a line such as: node1 np=4")

    def _node_settings(self, words: list[str], where: str) -> dict[str, str]:
        settings, properties = {"np": "1"}, []
        for word in words:
            key, equals, value = word.partition("=")
            if not equals:
                properties.append(word)
            elif key.lower() in _NODE_KEYS:
                settings[key.lower()] = value
            else:
                row = row_for("node", key)
                self.unused.append(f"{where}: {quote(word)}" + (f" ({row.help})" if row and not row.field else ""))
        return _checked(settings | {"properties": ",".join(properties)}, where)

    def _read_config(self) -> dict[str, str]:
        """As in Torque, either load stands for the other if that is missing."""
        loads: dict[str, str] = {}
        place = ""
        for where, line in self._lines(CONFIG):
            word, value = [*line.split(None, 1), ""][:2]
            key = word.lower().removeprefix("$")
            if key in _LOADS and word.startswith("$"):
                loads, place = loads | _checked({key: value}, where), where
            else:
                reason = f"write ${key} and a number" if key.startswith(_LOADS) else _REPLACED.get(key)
                self.unused.append(f"{where}: {quote(line)}" + (f" ({reason})" if reason else ""))
        loads = {key: loads.get(key) or next(iter(loads.values())) for key in _LOADS if loads}
        if loads and float(loads["ideal_load"]) > float(loads["max_load"]):
            raise InputError("$ideal_load is above $max_load", where=place, fix="exchange the two numbers")
        return loads

    def _read_scripts(self) -> dict[str, bytes]:
        scripts = {}
        for path in (os.path.join(self.folder, name) for name in SCRIPTS):
            if not os.path.isfile(path):
                continue
            if not os.access(path, os.R_OK):
                self.unused.append(f"{path}: it cannot be read")
            elif os.path.getsize(path) > MAX_IMPORTED_FILE_BYTES:
                self.unused.append(f"{path}: it is larger than {MAX_IMPORTED_FILE_BYTES:,} bytes")
            elif not os.stat(path).st_mode & stat.S_IXUSR or os.stat(path).st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                self.unused.append(f"{path}: it is not executable, or others can change it")
            else:
                with open(path, "rb") as file:
                    scripts[os.path.basename(path)] = file.read()
        return scripts

    def _note_other_files(self) -> None:
        self.unused += [path for name in _OTHER_FILES if os.path.exists(path := os.path.join(self.folder, name))]
        for name in _OTHER_FOLDERS:
            path = os.path.join(self.folder, name)
            entries = sorted(os.listdir(path)) if os.path.isdir(path) and os.access(path, os.R_OK) else []
            if others := [entry for entry in entries if f"{name}/{entry}" not in (NODES, CONFIG, *SCRIPTS)]:
                self.unused.append(f"{path}: {', '.join(others)}")


def _names(text: str, where: str) -> Iterator[str]:
    """`node[01-10]` is ten nodes."""
    names: Iterator[str] = iter([text])
    if match := _RANGE.fullmatch(text):
        before, first, last, after = match.groups()
        if int(first) > int(last):
            raise InputError(f"the range in {quote(text)} runs backwards", where=where, fix=f"write [{last}-{first}]")
        names = (f"{before}{number:0{len(first)}}{after}" for number in range(int(first), int(last) + 1))
    for name in names:
        if not _HOST.fullmatch(name):
            fix = "start the line with a host name, or a range such as node[01-10]"
            raise InputError(f"{quote(text)} is not a name for a node", where=where, fix=fix)
        yield name


def _checked(settings: dict[str, str], where: str) -> dict[str, str]:
    try:
        return edited("node", {}, [(name, "=", text) for name, text in settings.items()])
    except RefusedError as refusal:
        raise InputError(f"{refusal.subject}: {refusal.cause}", where=where, fix=refusal.fix) from None
