"""The options of `Submit.from_dag`. Each is a flag of condor_submit_dag, under that name or HTCondor's internal one."""

from collections.abc import Iterator, Mapping

from roost.condor.dag.submitting import COMMAND
from roost.errors import InputError, quote

_INTERNAL = {
    "addtoenv": "insert_env", "appendfile": "insert_sub_file", "appendlines": "append", "configfile": "config",
    "dagmanpath": "dagman", "debuglevel": "debug", "dorecov": "dorecovery", "getfromenv": "include_env",
    "postrun": "alwaysrunpost", "recurse": "do_recurse", "savefile": "load_save",
}  # fmt: skip
_OPPOSITES = {"alwaysrunpost": "dontalwaysrunpost", "suppress_notification": "dont_suppress_notification"}


def flags_for(options: Mapping[str, int | bool | str]) -> Iterator[str]:
    flags = {_plain(name): flag for flag in COMMAND.flags for name in flag.names if name not in ("help", "version")}
    for key, value in options.items():
        if (flag := flags.get(_plain(_INTERNAL.get(_plain(key), key)))) is None:
            raise InputError(f"{quote(key)} is not an option for a DAG", fix="`condor_submit_dag -help` lists them")
        if flag.takes:
            yield from (f"-{flag.name}", str(int(value) if isinstance(value, bool) else value))
        elif str(value).lower() in ("true", "1"):
            yield f"-{flag.name}"
        elif str(value).lower() not in ("false", "0"):
            raise InputError(f"{key} is true or false, and not {quote(str(value))}")
        elif flag.name in _OPPOSITES:
            yield f"-{_OPPOSITES[flag.name]}"


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
