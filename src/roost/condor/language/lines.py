"""Logical lines: trimmed, joined where they end in a backslash, and without comments or blank lines."""

from __future__ import annotations

import os

from roost.client.command import read_text
from roost.condor.limits import MAX_FILE_BYTES, MAX_LINE_CHARACTERS, MAX_LINES
from roost.errors import InputError, MissingFileError, quote

BLANKS = " \t\r\n\f\v"


class Lines:
    """An iterator over the logical lines of a text. `number` is the line on which the latest one began."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.number = 0
        if "\0" in text:
            raise InputError("this is not a text file", where=name, fix="it holds NUL bytes; save it as plain text")
        self.characters, self.count = len(text), count_lines(text)
        if self.count > MAX_LINES:
            fix = "put a long list of items in a file of its own, and write: queue from FILE"
            raise InputError(f"the file has more than {MAX_LINES:,} lines", where=name, fix=fix)
        self._physical = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)

    @property
    def where(self) -> str:
        return f"{self.name}:{self.number}"

    def __iter__(self) -> Lines:
        return self

    def __next__(self) -> str:
        """A comment never continues, and one in the midst of a continued line is left out."""
        pieces: list[str] = []
        for number, physical in self._physical:
            line = physical.strip(BLANKS)
            if line.startswith("#"):
                continue
            if not pieces:
                self.number = number
            pieces.append(line.removesuffix("\\"))
            if not line.endswith("\\"):
                if joined := self._joined(pieces):
                    return joined
                pieces.clear()
        if joined := self._joined(pieces):
            return joined
        raise StopIteration

    def _joined(self, pieces: list[str]) -> str:
        if len(line := "".join(pieces)) > MAX_LINE_CHARACTERS:
            raise InputError(f"the line is longer than {MAX_LINE_CHARACTERS >> 20} MB", where=self.where)
        return line.rstrip(BLANKS)


def count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def read_source(source: str) -> str:
    """As `read_file`, or what a command prints if `source` ends in "|"."""
    return _output_of(source[:-1].strip()) if source.endswith("|") else read_file(source)


def read_file(path: str) -> str:
    """The text of a file, or of standard input for "-"."""
    try:
        return read_text(path, MAX_FILE_BYTES)
    except OSError as error:
        raise MissingFileError(f"Can't open file {quote(path)}: {error.strerror}", fix="check the name") from None


def _output_of(command: str) -> str:
    import subprocess

    from roost.condor.language.quoting import split_arguments

    words = split_arguments(command)
    if not words:
        raise InputError("there is no command before '|'")
    try:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    except OSError as error:
        fix = "no shell reads this line; put pipes and quoting in a script"
        raise InputError(f"Can't run {quote(words[0])}: {error.strerror}", fix=fix) from None
    with process:
        assert process.stdout
        output = process.stdout.read(MAX_FILE_BYTES + 1)
        if len(output) > MAX_FILE_BYTES:
            process.kill()
            raise InputError(f"the command {quote(command)} printed more than {MAX_FILE_BYTES >> 20} MB")
    if process.returncode:
        raise InputError(f"the command {quote(command)} failed with status {process.returncode}")
    return os.fsdecode(output).removeprefix("\ufeff")
