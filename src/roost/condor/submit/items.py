"""The `queue` statement: `queue [COUNT] [VARIABLES in|from|matching [SLICE] ITEMS]`."""

from __future__ import annotations

import os
import re

from roost.condor.language import constants
from roost.condor.language.lines import BLANKS, count_lines, read_source
from roost.condor.limits import MAX_BLANKS, MAX_CELLS
from roost.core.input_limits import MAX_JOBS
from roost.errors import InputError, MissingFileError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.condor.language import Lines
    from roost.condor.submit.job import Remarks

_USAGE = "write queue [COUNT] [VARIABLES in (LIST) | from FILE | matching PATTERN]"


class Items:
    """`steps` jobs for each of `rows`. `positions` are the rows' numbers before any slice was taken."""

    def __init__(self, steps: int, positions: range = range(1), columns: dict[str, list[str]] | None = None) -> None:
        self.steps = steps
        self.positions = positions
        self.rows = len(positions)
        self.columns = columns or {}


def too_many() -> InputError:
    return InputError(f"a submission may have at most {MAX_JOBS:,} jobs", fix="submit them in several parts")


def read_items(statement: str, lines: Lines, option: Callable[[str], bool | None], remarks: Remarks) -> Items:
    """`statement` is what follows the word `queue`, expanded. A list that it leaves open goes on in `lines`."""
    keyword = statement and re.search(r"(?i)(?<![^\s(])(in|from|matching)(?![^\s(\[])", statement)
    if not keyword:
        return Items(_count(statement))
    where = lines.where
    count, names = _count_and_variables(statement[: keyword.start()])
    mode = keyword[1].lower()
    kind, chosen, rest = _qualifiers(statement[keyword.end() :].strip(), mode)
    texts = _listed(rest, lines) if rest.startswith("(") else [rest]
    if mode != "from":
        items = " ".join(texts).replace(",", " ").split(None, MAX_JOBS)
        if len(items) > MAX_JOBS:
            raise too_many()
    elif rest.startswith("("):
        items = texts
    elif rest:
        items = _rows_of(read_source(rest), rest, remarks)
    else:
        raise InputError("Invalid Queue statement: nothing follows 'from'", fix=_USAGE)
    if mode == "matching":
        items = _matches(items, kind, option, remarks)
    positions = range(len(items))[chosen]
    if len(positions) > MAX_JOBS:
        raise too_many()
    if len(positions) * len(names) > MAX_CELLS:
        raise InputError(f"the table of items has more than {MAX_CELLS:,} cells", fix="submit it in several parts")
    if len(names) > MAX_BLANKS:
        raise InputError(f"a queue statement may have at most {MAX_BLANKS:,} variables")
    columns = _split(items[chosen], len(names))
    if positions and mode == "from":
        _advise(items[chosen], dict(zip(names, columns, strict=True)), where, remarks)
    return Items(count, positions, dict(zip(names, columns, strict=True)))


def _advise(rows: list[str], columns: dict[str, list[str]], where: str, remarks: Remarks) -> None:
    """Items are not CSV: no row is a heading, and neither quotes nor semicolons mean anything."""
    names, cells = list(columns), list(columns.values())
    if len(names) > 1 and not any(cells[1]):
        remarks.warn(f"{where}: no item has a value for {quote(names[1])}; separate values by commas or spaces")
    elif "" in cells[-1]:
        remarks.hint(f"{where}: the item {quote(rows[cells[-1].index('')])} has no value for {quote(names[-1])}")
    if len(names) > 1 and rows[0].startswith('"'):
        remarks.hint(f"{where}: quotes in an item are part of its values, and do not group them")
    if stray := next((it[0] for it in cells if it[0].endswith((",", ";"))), None):
        remarks.hint(f"{where}: the {stray[-1]} at the end of {quote(stray)} is part of the value")
    if cells[0][0].lower() == names[0].lower():
        remarks.hint(f"{where}: {quote(rows[0])} looks like a heading; to skip it, write from [1:]")


def _count(text: str) -> int:
    count = constants.integer(text) if text.strip() else 1
    if count is None:
        fix = "a comment needs a line of its own" if "#" in text else _USAGE
        raise InputError(f"Invalid Queue count expression {quote(text.strip())}", fix=fix)
    if count < 0:
        raise InputError(f"Queue count out of range: {count}")
    return count


def _count_and_variables(text: str) -> tuple[int, list[str]]:
    """The variables are the names at the end, and the count is what stands before them."""
    words = text.replace(",", ", ").split()
    names: list[str] = []
    while words and re.fullmatch(r"(?a)(?:\+?[A-Za-z_][\w.]*)?,?", words[-1]):
        names.append(words.pop().rstrip(","))
    names = [re.sub(r"^\+", "MY.", name) for name in reversed(names) if name]
    if len({name.lower() for name in names}) < len(names):
        raise InputError("Invalid Queue statement: a variable is named twice")
    return _count(" ".join(words)), names or ["Item"]


def _qualifiers(text: str, mode: str) -> tuple[str, slice, str]:
    kind, chosen = "", slice(None)
    for _ in range(2):
        if mode == "matching" and (word := re.match(r"(?i)(files|dirs|any)(?=[\s(\[])", text)):
            kind, text = word[1].lower(), text[word.end() :].lstrip()
        elif bounds := re.match(r"\[([-\d: ]*)\]" + (r"(?![^\s(])" if mode == "matching" else ""), text):
            chosen, text = _slice(bounds[1]), text[bounds.end() :].lstrip()
    return kind, chosen, text


def _slice(text: str) -> slice:
    try:
        numbers = [int(word) if word.strip() else None for word in text.split(":")]
    except ValueError:
        numbers = []
    step = numbers[2] if len(numbers) == 3 else None
    if not 1 <= len(numbers) <= 3 or (step is not None and step < 1):
        raise InputError(
            f"Invalid [::] statement {quote(f'[{text}]')}", fix="write [START:END:STEP], with STEP above 0"
        )
    return slice(*(*numbers, None, None)[:3])


def _listed(text: str, lines: Lines) -> list[str]:
    """The lines between the brackets."""
    if text.endswith(")"):
        return [inside] if (inside := text[1:-1].strip()) else []
    texts = [first] if (first := text[1:].strip()) else []
    for line in lines:
        if line.startswith(")"):
            return texts
        texts.append(line)
    fix = "end the list with a line that starts with )"
    raise InputError("Reached end of file without finding closing brace ')' for Queue command", fix=fix)


def _rows_of(text: str, source: str, remarks: Remarks) -> list[str]:
    if "\0" in text:
        raise InputError(f"{quote(source)} is not a text file", fix="it holds NUL bytes; save it as plain text")
    if count_lines(text) > 2 * MAX_JOBS:
        raise too_many()
    if text.startswith("#") or "\n#" in text:
        remarks.hint(f"in {source}, a line that starts with # is an item like any other")
    text = text.replace("\r", "\n").replace("\\\n", "")
    if text.count("\n") - 2 * text.count("\n\n") > MAX_JOBS:  # Refuse before the rows take their memory.
        raise too_many()
    return [row for line in text.split("\n") if (row := line.strip(BLANKS))]


def _split(rows: list[str], width: int) -> list[list[str]]:
    """Commas or blanks separate a row's values, or unit separators if it has any. The last value is all the rest."""
    if width == 1:
        return [rows]
    loosely = re.compile(r"[ \t]++(?:,[ \t]*+)?|,[ \t]*+").split
    columns: list[list[str]] = [[] for _ in range(width)]
    padding = [""] * width
    for row in rows:
        cells = map(str.strip, row.split("\x1f", width - 1)) if "\x1f" in row else loosely(row, width - 1)
        for column, cell in zip(columns, (*cells, *padding), strict=False):
            column.append(cell)
    return columns


def _matches(patterns: list[str], kind: str, option: Callable[[str], bool | None], remarks: Remarks) -> list[str]:
    from glob import glob

    found = []
    for pattern in patterns:
        names = [name.rstrip("/") + "/" if os.path.isdir(name) else name for name in glob(pattern)]
        names = [name for name in names if kind not in ("files", "dirs") or name.endswith("/") == (kind == "dirs")]
        if not names and option("submit_fail_empty_matches"):
            raise MissingFileError(f"{quote(pattern)} does not match any {kind or 'files'}")
        if not names and option("submit_warn_empty_matches") is not False:
            remarks.warn(f"{quote(pattern)} does not match any {kind or 'files'}")
        found += sorted(names, key=os.fsencode)
    return found if option("submit_allow_duplicate_matches") else list(dict.fromkeys(found))
