"""Times, sizes, counts and truth values, as PBS writes them.

Each reader raises an `InputError` that has the cause and the fix; the caller knows the place and the exit status.
"""

from __future__ import annotations

import re

from roost.errors import InputError, quote

MB = 1024**2
_PREFIXES = ("", "k", "m", "g", "t", "p")
_WORD_BYTES = 8
_TRUTHS = {"true": True, "t": True, "yes": True, "y": True, "1": True}
_TRUTHS |= {"false": False, "f": False, "no": False, "n": False, "0": False}


def is_number(text: str) -> bool:
    """Whether the text is plain digits, few enough for every part of Roost to compute with."""
    return text.isascii() and text.isdigit() and len(text) <= 15


def parse_count(text: str, least: int = 0) -> int:
    if not is_number(text) or not least <= int(text) < 2**31:
        raise InputError(f"cannot read {quote(text)} as a count", fix=f"write a whole number, {least} or more")
    return int(text)


def parse_truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise InputError(f"cannot read {quote(text)} as true or false", fix="write true or false")
    return _TRUTHS[text.lower()]


def parse_duration(text: str) -> int:
    """Seconds, from `[[[DD:]HH:]MM:]SS[.fraction]`."""
    whole, dot, fraction = text.partition(".")
    fields = whole.split(":")
    if len(fields) > 4 or not all(is_number(field) and len(field) <= 10 for field in fields + [fraction] * len(dot)):
        fix = "write [[HH:]MM:]SS, such as 2:00:00 for two hours"
        raise InputError(f"cannot read {quote(text)} as a length of time", fix=fix)
    seconds = sum(int(field) * unit for field, unit in zip(reversed(fields), (1, 60, 3600, 86400), strict=False))
    if seconds >= 2**32:
        raise InputError(f"the length of time {quote(text)} is too large", fix="write less than a hundred years")
    return seconds + (fraction >= "5")


def format_duration(seconds: float) -> str:
    minutes, second = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def parse_size(text: str) -> int:
    """Bytes, from a number and a unit such as `gb`, `G` or `kw`. A bare number is bytes."""
    number, prefix, unit = _split_size(text)
    whole, _, fraction = number.partition(".")
    scaled = int(whole + fraction) * (_WORD_BYTES if unit == "w" else 1) << 10 * _PREFIXES.index(prefix)
    size = -(-scaled // int("1" + "0" * len(fraction)))
    if size >= 2**63:
        raise InputError(f"the size {quote(text)} is too large", fix="write less than 8192pb")
    return size


def parse_megabytes(text: str) -> int:
    """A size in MB, rounded up."""
    return -(-parse_size(text) // MB)


def spell_size(text: str) -> str:
    """The size in its own unit, as Torque shows it again: `4G` is `4gb`."""
    if "." in text:
        return format_size(parse_size(text))
    number, prefix, unit = _split_size(text)
    return f"{int(number)}{prefix}{unit or 'b'}"


def format_size(size: int) -> str:
    """Bytes, in the largest unit that holds them exactly."""
    power = max(power for power in range(len(_PREFIXES)) if power == 0 or (size and size % (1 << 10 * power) == 0))
    return f"{size >> 10 * power}{_PREFIXES[power]}b"


def _split_size(text: str) -> tuple[str, str, str]:
    match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,9})?)([kmgtp]?)([bw]?)", text.lower())
    if match is None:
        fix = "write a number and one of b, kb, mb, gb and tb with no blank between them, such as 4gb"
        raise InputError(f"cannot read {quote(text)} as a size", fix=fix)
    return match[1], match[2], match[3]


def parse_date(text: str, now: float) -> int:
    """The moment that `[[[[CC]YY]MM]DD]hhmm[.SS]` means in local time: the next such one, if no year is given."""
    from datetime import datetime, timedelta

    fix = "write [[[[CC]YY]MM]DD]hhmm[.SS], such as 1830 or 202712241830"
    error = InputError(f"cannot read {quote(text)} as a date", fix=fix)
    match = re.fullmatch(r"((?:[0-9]{2}){2,6})(?:\.([0-5][0-9]))?", text)
    if match is None:
        raise error
    *date, hour, minute = (int(match[1][at : at + 2]) for at in range(0, len(match[1]), 2))
    today = datetime.fromtimestamp(now)
    days: list[tuple[int, ...]]
    match date:
        case []:
            days = [(today + timedelta(days=ahead)).timetuple()[:3] for ahead in (0, 1)]
        case [day]:
            months = range(today.month - 1, today.month + 2)
            days = [(today.year + month // 12, month % 12 + 1, day) for month in months]
        case [month, day]:
            days = [(today.year + ahead, month, day) for ahead in range(9)]  # As far as the next leap day.
        case [*century, year, month, day]:
            days = [((century[0] if century else 19 if year >= 69 else 20) * 100 + year, month, day)]
    for year, month, day in days:
        try:
            at = int(datetime(year, month, day, hour, minute, int(match[2] or 0)).timestamp())
        except ValueError:
            continue
        if len(date) > 2 or at >= now - now % 60:
            return at
    raise error


def format_ranges(numbers: list[int]) -> str:
    """`0-2,5`, as core numbers are shown."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in runs)
