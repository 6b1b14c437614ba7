"""Readers for keys that make one attribute each. A reader gives None for a key that is empty."""

from __future__ import annotations

import math
import re

from roost.condor.language import constants
from roost.condor.submit.sheet import MARK, Source, marks_in
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from roost.classad import Expr
    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field

    Reader = Callable[[Job, str], Field]

KB, MB = 2**10, 2**20
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_STAND_IN = 7_301_946_528_000_000  # Marks are parsed as numbers from here on, and put back after printing.


def invalid(job: Job, name: str, wanted: str) -> InputError:
    return InputError(f"{name}={quote(job.text(name))} is invalid, must be {wanted}", fix=pasted(job.text(name)))


def pasted(text: str) -> str:
    """Advice on what most often spoils a value, if that is in it."""
    if any(character in text for character in "\u201c\u201d\u2018\u2019\u2013\u2014\u00a0"):
        return "it holds a curly quote, a long dash or a no-break space; type the plain character instead"
    if text.startswith("~/"):
        return "~ is not expanded; write $ENV(HOME)"
    return "a comment needs a line of its own" if " #" in text or "\t#" in text else ""


def string(job: Job, name: str) -> str | None:
    return job.pattern(name) or None


def unquoted(job: Job, name: str) -> str | None:
    text = job.pattern(name, '"')
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text or None


def listing(job: Job, name: str) -> str | None:
    """Names separated by commas. `""` is a list of none."""
    text = job.pattern(name, '"', ",")
    names = text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
    return ",".join(filter(None, map(str.strip, names.split(",")))) if text else None


def boolean(job: Job, name: str) -> bool | None:
    text = job.text(name)
    value = constants.truth(text) if text else None
    if text and value is None:
        raise invalid(job, name, "true or false")
    return value


def integer(job: Job, name: str) -> int | None:
    text = job.text(name)
    value = constants.integer(text) if text else None
    if text and value is None:
        raise invalid(job, name, "an integer")
    return value


def positive(job: Job, name: str) -> int | None:
    value = integer(job, name)
    if value is not None and value < 1:
        raise invalid(job, name, "at least 1")
    return value


def choice(choices: Mapping[str, Field], wanted: str) -> Reader:
    def read(job: Job, name: str) -> Field:
        text = job.text(name).lower()
        if text and text not in choices:
            raise invalid(job, name, wanted)
        return choices.get(text)

    return read


def signal_name(job: Job, name: str) -> str | None:
    from signal import Signals

    text = job.text(name).upper()
    if not text:
        return None
    try:
        return (Signals(int(text)) if text.isdigit() else Signals["SIG" + text.removeprefix("SIG")]).name
    except (KeyError, ValueError):
        raise InputError(f"invalid signal {quote(job.text(name))}", fix="write a name such as SIGTERM") from None


def size_of(text: str, unit: int) -> int | None:
    """A size such as "1.5 GB" as a number of `unit`s, rounded up. A bare number already counts those."""
    match = re.fullmatch(
        r"(?ai)\s*(\d{1,15})(?:\.(\d{0,3})\d*)?\s*(?:([kmgt])(?:i?b)?)?\s*", re.sub(r"^\.", "0.", text)
    )
    if not match:
        return None
    thousandths = int(match[1] + (match[2] or "").ljust(3, "0"))
    size = -(-(thousandths * (_UNITS[match[3].lower()] if match[3] else unit) // 1000) // unit)
    return size if size < 2**63 else None


def size(unit: int) -> Reader:
    def read(job: Job, name: str) -> Field:
        return sized(job, name, job.text(name), unit)

    return read


def sized(job: Job, name: str, text: str, unit: int) -> Field:
    if (amount := size_of(text, unit)) is not None:
        return amount
    try:
        return field_of(job, name, text)
    except InputError as error:
        error.fix = error.fix or "write a size such as 512MB or 1.5GB, or an expression"
        raise


def expression(job: Job, name: str) -> Field:
    return field_of(job, name, job.raw(name))


def field_of(job: Job, label: str, text: str) -> Field:
    """`text` is in the old syntax, and may have marks."""
    text = _parsable(job, text).strip()
    if not text:
        return None
    if text.isascii() and text.isdigit() and len(text) < 19 and (text == "0" or text[0] != "0"):
        return int(text)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text[0] == text[-1] == '"' and text.count('"') == 2 and "\\" not in text:
        return text[1:-1]

    from roost.classad import simplify

    tree, source = parsed(job, label, text)
    value = simplify(tree)
    if isinstance(value, (str, int, float)) and value not in (math.inf, -math.inf) and not marks_in(source):
        return value
    return Source([source])


def parsed(job: Job, label: str, text: str) -> tuple[Expr, str]:
    """The expression's tree, in which numbers stand in for marks, and its text in the new syntax, with the marks."""
    from roost.classad import parse

    text = _parsable(job, text)
    numbers = {mark: str(_STAND_IN + ord(mark)) for mark in marks_in(text)}
    try:
        tree = parse(text.translate(str.maketrans(numbers)), old=True)
    except InputError as error:
        cause = f"Parse error in expression: {label} = {quote(job.sheet.exact(text))}: {error.cause}"
        raise InputError(cause, fix=pasted(text) or error.fix) from None
    source = str(tree)
    for mark, number in numbers.items():
        source = source.replace(number, mark)
    return tree, source


def _parsable(job: Job, text: str) -> str:
    """Keep marks only if no value can change the parse: each is plain text in a string, or a number on its own."""
    sheet = job.sheet
    if sheet.is_bound or not marks_in(text) or str(_STAND_IN)[:10] in text:
        return sheet.exact(text)
    if "\\" in text or "'" in text or "/*" in text or "//" in "".join(text.split('"')[::2]):
        return sheet.exact(text)
    outside = " ".join(text.split('"')[::2])
    is_glued = re.search(rf"(?:[\w.]|{MARK}){MARK}|{MARK}[\w.]", outside)
    is_plain = sheet.avoids(text, '"', "\\", "\n") and all(map(sheet.is_number, marks_in(outside)))
    return text if is_plain and not is_glued else sheet.exact(text)
