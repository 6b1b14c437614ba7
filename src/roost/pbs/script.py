"""A job script: our clean copy of it, and the `#PBS` lines at its head.

Directives end at the first command. Torque passes over whatever looks like one and is not; here each gets a hint.
"""

from __future__ import annotations

import re

from roost.client.command import read_text
from roost.client.scripts import missing_interpreter, pasted_into
from roost.errors import InputError, quote
from roost.pbs.limits import MAX_DIRECTIVES_CHARACTERS, MAX_SCRIPT_BYTES
from roost.pbs.options import DASHES, USAGE_STATUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

HINT_LIMIT = 20

_PIECE = r"""(\s+)|"([^"]*)"|'([^']*)'|\\(.?)|(["'])|([^\s"'\\]+)"""
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"


class Script:
    def __init__(self, path: str) -> None:
        """Read the file, or standard input for "-"."""
        self.label = "standard input" if path == "-" else path
        self.hints: list[str] = []
        try:
            text = read_text(path, MAX_SCRIPT_BYTES)
        except IsADirectoryError:
            raise InputError("script not a file", fix=f"{quote(path)} is a folder") from None
        except OSError as error:
            raise InputError(f"script file {quote(path)} cannot be loaded - {error.strerror}") from None
        if "\0" in text:
            fix = "to run a program, name it in a script, or write: qsub -- PROGRAM ARGUMENTS"
            raise InputError(" file must be an ascii script", fix=fix)  # Torque has the second blank too.
        if not text.strip():
            self.hints.append(f"{self.label}: the script is empty, so the job will do nothing")
        if "\n" not in text:
            text = text.replace("\r", "\n")
        self.text = text if text.endswith("\n") else text + "\n"
        if trouble := missing_interpreter(text[:256].partition("\n")[0]):
            self.hints.append(f"{self.label}:1: the script {trouble}")

    def directives(self, prefix: str) -> Iterator[tuple[str, list[str]]]:
        """The place and the words of each directive."""
        if not prefix:
            return
        lines = enumerate((line.lstrip() for line in self.text.split("\n")), 1)
        first_command = found = 0
        for number, line in lines:
            if line.startswith(prefix) and not first_command:
                where = f"{self.label}:{number}"
                parts = [line[len(prefix) :].rstrip()]
                while parts[-1].endswith("\\"):
                    parts[-1:] = [parts[-1][:-1], next(lines, (0, ""))[1].removeprefix(prefix).rstrip()]
                if (found := found + len(prefix) + sum(map(len, parts))) > MAX_DIRECTIVES_CHARACTERS:
                    raise InputError(
                        f"the directives are longer than {MAX_DIRECTIVES_CHARACTERS:,} characters", where=where
                    )
                yield where, _split("".join(parts), where)
            elif line:
                if not (first_command or line.startswith("#") or (number == 1 and line.startswith(":"))):
                    first_command = number
                if len(self.hints) < HINT_LIMIT and (suspicion := _suspect(line, prefix, first_command)):
                    self.hints.append(f"{self.label}:{number}: {suspicion}")


def _suspect(line: str, prefix: str, first_command: int) -> str:
    if line.startswith(prefix):
        if line[len(prefix) :].lstrip().startswith(("-", *DASHES)):
            return f"this directive is ignored, as it comes after the first command: move it above line {first_command}"
    elif line.startswith("#"):
        if not first_command and line.lower().startswith(prefix.lower() + " "):
            return f"this line is a comment: a directive starts with {prefix}, in just that case"
    else:
        return pasted_into(line)
    return ""


def _split(text: str, where: str) -> list[str]:
    """Quotes group and a backslash escapes, as in a shell, but nothing is expanded."""
    words: list[list[str]] = []
    between = True
    for piece in re.finditer(_PIECE, text):
        if piece[5]:
            raise InputError(f"unmatched {piece[5]}", where=where, fix="close the quote, or put a backslash before it")
        if between and piece[0].startswith("#"):
            break
        if between and piece[0][0] in _CURLY_QUOTES:
            cause = f"{quote(piece[0])} starts with a typographic quote"
            raise InputError(cause, where=where, fix="type it again with plain quotes", status=USAGE_STATUS)
        if not piece[1]:
            if between:
                words.append([])
            words[-1].append(piece[piece.lastindex or 0])
        between = bool(piece[1])
    return _close_gaps(["".join(word) for word in words])


def _close_gaps(words: list[str]) -> list[str]:
    """People write `-l walltime = 1:00:00, mem=1gb`, meaning one value."""
    closed: list[list[str]] = []
    for word in words:
        last = closed[-1][-1] if closed else ""
        if last and not word.startswith(("-", *DASHES)) and (last.endswith(("=", ",")) or word.startswith(("=", ","))):
            closed[-1].append(word)
        else:
            closed.append([word])
    return ["".join(parts) for parts in closed]
