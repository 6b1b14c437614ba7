"""Where a job's output goes: `-o`, `-e`, `-j` and `-k`.

A path may hold the job's number, index, name or queue, which only the server knows, so it is an expression. The two
paths have attributes of their own, and `Out` and `Err` point at them, so that qalter can undo a join or a keep.
"""

from __future__ import annotations

import os
import re

from roost.errors import quote
from roost.pbs.fields import expression, literal
from roost.pbs.variables import identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from roost.pbs.fields import Attributes

PATHS = {"o": "PbsOutputPath", "e": "PbsErrorPath"}
STREAMS = {"o": "Out", "e": "Err"}
JOINS = ("oe", "eo")
NAME_BYTES = 200  # Leaves room in a file's name for the number and the index.

_BLANK = r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)|\^array_index\^"


class Streams:
    """`array` is "t", "J" or "", for the option that made the job an array. Paths may use the job's `environment`."""

    def __init__(self, name: str, array: str, environment: Mapping[str, str]) -> None:
        self.name = os.fsdecode(os.fsencode(name.replace("/", "_"))[:NAME_BYTES])
        self.array = array
        self.variables = identity(array)
        self.values = {name: os.environ[name] for name in ("HOME", "USER", "LOGNAME") if name in os.environ}
        self.values |= environment
        self.hints: list[str] = []

    def default(self, letter: str, folder: str) -> dict[str, str]:
        return _joined([literal(os.path.join(folder, "")), *self._default_name(letter)])

    def given(self, letter: str, text: str, here: str) -> dict[str, str]:
        """The path for `[host:]path`. A relative one starts from `here`, or after a host from the home folder."""
        home = os.path.expanduser("~")
        if host := re.match("([A-Za-z0-9_.-]+):", text):
            text, here = text[host.end() :], home
            if host[1].partition(".")[0] not in ("localhost", os.uname().nodename.partition(".")[0]):
                self.hints.append(f"-{letter}: output is delivered where the job was submitted, not to {host[1]}")
        text = os.path.expanduser(text)
        pieces: list[tuple[bool, str]] = []  # Whether it is an expression, and its text.
        end = 0
        for blank in re.finditer(_BLANK, text):
            pieces += [(False, text[end : blank.start()]), self._fill(letter, blank)]
            end = blank.end()
        pieces = [piece for piece in (*pieces, (False, text[end:])) if piece[1]]
        if not pieces or not pieces[0][1].startswith("/"):
            pieces.insert(0, (False, os.path.join(here, "")))
        varying = [piece for computed, piece in pieces if computed]
        plain = "".join(piece for _, piece in pieces)
        if not varying and (closed := _closed_folder(plain)):
            self.hints.append(f"-{letter}: you cannot write in {quote(closed)}, so the job would be held at its end")
        if plain.endswith("/") or (not varying and os.path.isdir(plain)):
            ending = [literal("" if plain.endswith("/") else "/"), *self._default_name(letter)]
        else:
            ending = ['"-"', "ProcId"] if self.array == "t" and plain != os.devnull else []
            if self.array == "J" and plain != os.devnull and not any("ProcId" in piece for piece in varying):
                self.hints.append(f"-{letter}: all elements write this one file; put ^array_index^ in its name")
        return _joined([piece if computed else literal(piece) for computed, piece in pieces] + ending)

    def routes(self, join: str, keep: str) -> Attributes:
        """`Out`, `Err` and how they travel."""
        ad: Attributes = {}
        for letter, stream in STREAMS.items():
            if join in JOINS and join[1] == letter:
                continue
            ad[stream] = expression(PATHS[letter])
            ad[f"Spool{stream}"] = letter not in keep and expression(f'{stream} != "{os.devnull}"')
            if letter in keep and "d" not in keep:
                ad[stream] = self.default(letter, "~")
        if join in JOINS:
            kept, merged = (STREAMS[letter] for letter in join)
            ad |= {merged: expression(kept), f"Spool{merged}": expression(f"Spool{kept}")}
        return ad

    def _default_name(self, letter: str) -> list[str]:
        index = {"t": ['"-"', "ProcId"], "J": ['"."', "ProcId"], "": []}[self.array]
        return [literal(f"{self.name}.{letter}"), "ClusterId", *index]

    def _fill(self, letter: str, blank: re.Match[str]) -> tuple[bool, str]:
        name = blank[1] or blank[2] or "PBS_ARRAY_INDEX"
        if name in self.variables:
            return True, self.variables[name]
        if name in self.values:
            return False, self.values[name]
        self.hints.append(f"-{letter}: {quote(blank[0])} stays as it is, because the job has no such variable")
        return False, blank[0]


def _closed_folder(path: str) -> str:
    """The nearest folder that exists, if it is in the way of this file. Those below it would be made."""
    if os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path)):  # Such as /dev/null.
        return ""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return "" if os.access(path, os.W_OK) else path


def _joined(pieces: list[str]) -> dict[str, str]:
    return expression(f"strcat({', '.join(pieces)})")
