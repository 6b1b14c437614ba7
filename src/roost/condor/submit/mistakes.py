"""Name the lines that nothing read, and guess what was meant."""

from __future__ import annotations

from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache

from roost.condor.flags import ABSENT
from roost.condor.submit.keys import KEYS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.language import Macro

_INSTEAD = {"request_gpu_memory": "gpus_minimum_memory", "request_gpus_memory": "gpus_minimum_memory"}


@lru_cache(maxsize=256)
def nearest_key(name: str, *, among: str = "") -> str | None:
    """`among` is a prefix that the name shares with the keys to consider, and that is left out of the comparison."""
    candidates = {
        spelling.lower().removeprefix(among): key.name
        for key in KEYS
        for spelling in (*key.names, key.attribute)
        if spelling and "*" not in key.name and spelling.lower().startswith(among)
    }
    word = name.lower().removeprefix(among)[:100]
    close = get_close_matches(word, candidates, 1, cutoff=0.65 if among else 0.75)
    return _INSTEAD.get(name.lower()) or (candidates[close[0]] if close else None)


def unused_line(macro: Macro, reason: str) -> str:
    """HTCondor's warning, and then the `reason` if one is known, or else a guess."""
    for key in KEYS:
        if "*" in key.name and not key.attribute and fnmatchcase(macro.name.lower(), key.spellings[0]):
            verdict = "is not supported, and is ignored" if key.status == ABSENT else "has no effect"
            return f"{macro.where}: {macro.name} {verdict}. {key.help}"
    warning = f"the line '{macro.name} = {macro.value}' was unused by condor_submit. Is it a typo?"
    if not reason and (nearest := nearest_key(macro.name)):
        reason = f"the nearest key is {nearest}"
    return f"{warning}\n{macro.where}: {reason}" if reason else warning
