"""Read lines into a table of macros, and hand those that are not definitions to the kind of file that knows them."""

from __future__ import annotations

import os
import re

from roost.condor.language.lines import BLANKS, Lines, read_source
from roost.condor.language.macros import check_name
from roost.condor.limits import MAX_FILE_BYTES, MAX_INCLUDE_DEPTH, MAX_INCLUDES, MAX_LINES
from roost.errors import QUOTE_LIMIT, InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.language.conditions import Branches
    from roost.condor.language.macros import Macros

# NAME = value, NAME @=tag, and NAME += value with an optional separator, as in `+,=` and `+&&=`.
_DEFINITION = r"([^\s=:]+?)\s*+(=|@=|\+[,;|&*]{0,2}=)"
_DIRECTIVE = r"(?i)@?(include|use|error|warning)(\s[^=:]*)?:(.*)"


class Reader:
    """A subclass may override `define`, `statement`, `use`, `is_defined` and `warn`.

    An `InputError` that names no place is given that of the current line. `sources` lists the files that were read.
    """

    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self.sources: list[str] = []
        self.warnings: list[str] = []
        self._depth = self._characters = self._lines = 0

    def read_file(self, source: str) -> None:
        """`source` is a path, "-", or a command followed by "|"."""
        self.read(Lines(read_source(source), source))

    def read(self, lines: Lines) -> None:
        if self._depth >= MAX_INCLUDE_DEPTH or len(self.sources) >= MAX_INCLUDES:
            cause = f"includes nested too deep: the limits are {MAX_INCLUDE_DEPTH} levels and {MAX_INCLUDES:,} in all"
            raise InputError(cause, fix="see whether a file includes itself")
        self._characters += lines.characters
        self._lines += lines.count
        if self._characters > MAX_FILE_BYTES or self._lines > MAX_LINES:
            cause = f"with its includes, the file has more than {MAX_FILE_BYTES >> 20} MB or {MAX_LINES:,} lines"
            raise InputError(cause, fix="see whether a file includes itself")
        self.sources.append(lines.name)
        self._depth += 1
        try:
            self._read(lines)
        finally:
            self._depth -= 1

    def define(self, name: str, value: str, where: str) -> None:
        self.macros.define(check_name(name), value, where)

    def statement(self, line: str, lines: Lines) -> None:
        """Take a line that is neither a definition nor a directive. It may read on in `lines`."""
        cause = f"on Line {lines.number} of {lines.name}: cannot read {quote(line)}"
        raise InputError(cause, fix="write NAME = value, or start a comment with #")

    def use(self, category: str, choices: str, where: str) -> None:
        """Take a line `use CATEGORY : choices`. The choices are not yet expanded."""
        raise InputError(f"there is no template {quote(f'{category}:{choices}')}", fix="write its lines out instead")

    def is_defined(self, subject: str) -> bool:
        """Decide `if defined SUBJECT`, where that is a name or `use CATEGORY:choice`."""
        macro = self.macros.find(subject)
        if macro:
            macro.used = True
        return bool(macro and macro.value)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def expand(self, text: str) -> str:
        """Expand what cannot wait, such as a condition or the name of a file."""
        return self.macros.exact(self.macros.expand(text))

    def _read(self, lines: Lines) -> None:
        branches: Branches | None = None
        for line in lines:
            where = lines.where
            keyword, *rest = line.split(None, 1) or [""]
            try:
                if keyword.lower() in ("if", "elif", "else", "endif"):
                    branches = branches or self._branches()
                    branches.follow(keyword.lower(), "".join(rest), where)
                else:
                    self._line(line, lines, skip=branches is not None and not branches.active)
            except InputError as error:
                error.where = error.where or where
                raise
        if branches:
            branches.close()

    def _branches(self) -> Branches:
        from roost.condor.language.conditions import Branches, holds

        def test(condition: str) -> bool:
            if not condition:
                raise InputError("this line needs a condition")
            return holds(self.expand(condition), self.is_defined)

        return Branches(test)

    def _line(self, line: str, lines: Lines, *, skip: bool) -> None:
        where = lines.where
        if definition := re.match(_DEFINITION, line):
            name, operator = definition.groups()
            value = line[definition.end() :].lstrip(BLANKS)
            if operator == "@=":
                value = _block(value, lines)
            if not skip:
                self._assign(self.expand(name), operator, value, where)
        elif skip:
            return
        elif ":" in line and (directive := re.fullmatch(_DIRECTIVE, line)):
            self._directive(directive[1].lower(), (directive[2] or "").strip(), directive[3].strip(), where)
        else:
            self.statement(line, lines)

    def _assign(self, name: str, operator: str, value: str, where: str) -> None:
        if operator.startswith("+") and (old := self.macros.find(name)) and old.value:
            separator = operator[1:-1]
            value = old.value + (f" {separator} " if len(separator) == 2 else separator or " ") + value
        self.define(name, value, where)

    def _directive(self, keyword: str, options: str, text: str, where: str) -> None:
        if keyword == "use":
            self.use(self.expand(options), text, where)
        elif keyword == "include":
            self._include(options.split(), self.expand(text))
        elif keyword == "warning":
            self.warn(f"{where}: {self.expand(text)}")
        else:
            raise InputError(self.expand(text)[:QUOTE_LIMIT] or "the file asked to stop here")

    def _include(self, options: list[str], source: str) -> None:
        keywords = [option.lower() for option in options]
        optional = keywords[:1] in (["ifexist"], ["ifexists"])
        match keywords[optional:]:
            case []:
                if not optional or source.endswith("|") or os.path.exists(source):
                    self.read_file(source)
            case ["command" | "output"]:
                self.read_file(source.removesuffix("|") + "|")
            case ["command" | "output", "into", _]:
                cache = self.expand(options[-1])
                if not os.path.exists(cache):
                    _save(cache, read_source(source.removesuffix("|") + "|"))
                self.read_file(cache)
            case _:
                fix = "write include [ifexist] [command [into FILE]] : SOURCE"
                raise InputError(f"unexpected keyword(s) {quote(' '.join(options))} after include", fix=fix)


def _block(tag: str, lines: Lines) -> str:
    body: list[str] = []
    for line in lines:
        if line == "@" + tag:
            return "\n".join(body)
        body.append(line)
    raise InputError(f"Found end-of-file while scanning for {quote('@' + tag)}", fix="end the value with that line")


def _save(path: str, text: str) -> None:
    try:
        with open(path, "wb") as file:
            file.write(os.fsencode(text))
    except OSError as error:
        raise InputError(f"Can't write {quote(path)}: {error.strerror}") from None
