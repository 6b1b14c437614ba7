"""Where a configuration comes from: the file that CONDOR_CONFIG names, the user's own file, and `_CONDOR_` variables.

A node remembers its source among its flags, so that a shell without CONDOR_CONFIG still finds the same file.
"""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.home import Home

FLAG = "condor_config"  # The key in a home's flags.
SHARED_FILE = "/etc/condor/condor_config"
NO_FILE = "ONLY_ENV"
PREFIX = "_CONDOR_"
# A job is told these. They configure nothing.
_OF_A_JOB = ("SCRATCH_DIR", "SLOT", "JOB_AD", "JOB_IWD", "JOB_PIDS", "MACHINE_AD", "CHIRP_CONFIG", "ANCESTOR_", "BIN")


class Source:
    """`path` may be "" for no file, or end in "|" for a command. Relative names inside it start from `folder`."""

    def __init__(self, path: str = "", folder: str = "", variables: dict[str, str] | None = None) -> None:
        self.path = path
        self.folder = folder
        self.variables = variables or {}  # By upper-case name, without the prefix.

    @classmethod
    def of_file(cls, path: str) -> Source:
        try:
            folder = os.getcwd()
        except FileNotFoundError:
            folder = "/"
        as_written = path == NO_FILE or path.endswith("|")
        return cls(path if as_written else os.path.normpath(os.path.join(folder, path)), folder, shell_variables())

    @property
    def files(self) -> bool:
        """Whether there is any file to read."""
        return self.path != NO_FILE and bool(self.path or user_file("user_config"))

    def __bool__(self) -> bool:
        return self.files or bool(self.variables)

    def as_flags(self) -> dict[str, Any]:
        return {FLAG: vars(self)} if self.path or self.variables else {}


def choose_source(home: Home, flags: dict[str, Any], *, keep_variables: bool = False) -> Source:
    """This shell's file, or else the remembered one. Variables last until a node is next started, as a daemon's do."""
    kept = Source(**flags.get(FLAG, {}))
    path = os.environ.get("CONDOR_CONFIG", "").strip()
    if not (path or kept.path) and home.shared and os.path.exists(SHARED_FILE):
        path = SHARED_FILE
    source = Source.of_file(path) if path else Source(kept.path, kept.folder, shell_variables())
    if keep_variables:
        source.folder = kept.folder if source.path == kept.path else source.folder
        source.variables = kept.variables | source.variables
    return source


def find_source(home: Home) -> Source:
    """For a command that only reads the configuration."""
    try:
        with open(home.flags, "rb") as file:
            flags = json.loads(file.read())
    except (OSError, ValueError):
        flags = {}
    return choose_source(home, flags)


def shell_variables() -> dict[str, str]:
    names = {name[len(PREFIX) :].upper(): name for name in os.environ if name[: len(PREFIX)].upper() == PREFIX}
    return {
        knob: os.environ[name].strip()
        for knob, name in names.items()
        if knob and knob.rstrip("0123456789") not in _OF_A_JOB
    }


def user_file(name: str) -> str | None:
    """The user's own file, if it exists. Root has none."""
    if not name or os.geteuid() == 0:
        return None
    path = os.path.join(os.path.expanduser("~/.condor"), name)
    return path if os.path.isfile(path) else None
