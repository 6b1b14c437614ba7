"""Find the references in a value: `$(name)`, `$(name:default)` and `$FUNCTION(...)`, which may nest.

All else is text, and that includes `$$(...)`, which is filled in when a job starts, and a bracket that never closes.
"""

from __future__ import annotations

import re
from functools import lru_cache

from roost.condor.limits import MAX_MACRO_DEPTH, MAX_REFERENCES
from roost.errors import InputError

FUNCTIONS = frozenset(
    {"", "BASENAME", "CHOICE", "DIRNAME", "ENV", "EVAL", "INT", "RANDOM_CHOICE", "RANDOM_INTEGER", "REAL", "STRING"}
    | {"SUBSTR"}
)
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./"


class Reference:
    """`function` is "" for a plain macro. Only that and ENV have a `default`."""

    __slots__ = ("body", "default", "function")

    def __init__(self, function: str, body: Pieces) -> None:
        self.function = function
        self.body = body
        self.default: Pieces | None = None
        if function in ("", "ENV"):
            for position, piece in enumerate(body):
                if isinstance(piece, str) and ":" in piece:
                    name, _, default = piece.partition(":")
                    self.body, self.default = (*body[:position], name), (default, *body[position + 1 :])
                    break

    def __str__(self) -> str:
        default = "" if self.default is None else ":" + written(self.default)
        return f"${self.function}({written(self.body)}{default})"


Pieces = tuple[str | Reference, ...]


def is_name(text: str) -> bool:
    return bool(text) and not text.strip(_NAME_CHARACTERS)


def is_file_function(function: str) -> bool:
    return function.startswith("F") and not function[1:].lower().strip("fpduwnxbqa")


def written(pieces: Pieces) -> str:
    return "".join(map(str, pieces))


def too_many_references() -> InputError:
    return InputError(f"expanding this value takes more than {MAX_REFERENCES:,} macro references")


@lru_cache(maxsize=1024)
def parse(text: str) -> Pieces:
    if text.count("$") > MAX_REFERENCES:
        raise too_many_references()
    pieces: list[str | Reference] = []
    brackets = 0  # Plain ones that are open, inside the innermost reference.
    outer: list[tuple[str, list[str | Reference], int]] = []
    done = 0
    for match in re.finditer(r"\$\$?\w*\(?|[()]", text):
        token = match[0]
        if token.endswith("("):
            function = token[1:-1]
            if token == "(" or not (function in FUNCTIONS or is_file_function(function)):
                brackets += 1
                continue
            if len(outer) == MAX_MACRO_DEPTH:
                raise InputError(f"macros are nested more than {MAX_MACRO_DEPTH} deep")
            pieces.append(text[done : match.start()])
            outer.append((function, pieces, brackets))
            pieces, brackets, done = [], 0, match.end()
        elif token == ")" and brackets:
            brackets -= 1
        elif token == ")" and outer:
            body = (*pieces, text[done : match.start()])
            function, pieces, brackets = outer.pop()
            pieces.append(Reference(function, body))
            done = match.end()
    unclosed = [piece for function, before, _ in outer for piece in (*before, f"${function}(")]
    return tuple(filter(None, (*unclosed, *pieces, text[done:])))
