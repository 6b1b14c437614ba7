"""Times as text: "2020-01-31T09:00:00-06:00" for a moment, and "1+02:03:04" or "1d 2h 3m 4s" for a length."""

from __future__ import annotations

import re
import time

from roost.classad.values import LONGEST_TIME, AbsTime, RelTime

_ZONE = r"(?a)(?:[zZ]|([-+])(\d\d):?(\d\d))\Z"
_MOMENT = r"(?a)\D*+(\d{4})" + r"(?:\D*+(\d\d?+))?+" * 5 + r"\D*+"
_LENGTH = r"(?ai)(-?)(?:(\d++)[d+])?(?:(\d++)(?:h|:(?=\d*+[:m])))?(?:(\d++)[m:])?(?:(\d++\.?\d*+|\.\d++)s?)?"


def local_offset(seconds: int) -> int:
    return time.localtime(seconds).tm_gmtoff if abs(seconds) <= LONGEST_TIME else 0


def calendar_of(moment: AbsTime) -> time.struct_time:
    """The date and the time of day in the moment's own zone."""
    return time.gmtime(moment.seconds + moment.offset)


def parts_of(seconds: float) -> tuple[int, int, int, float]:
    """Days, hours, minutes and seconds, without the sign."""
    minutes, rest = divmod(abs(seconds), 60)
    hours, minutes = divmod(int(minutes), 60)
    return *divmod(hours, 24), minutes, rest


def time_text(value: AbsTime | RelTime) -> str:
    if isinstance(value, AbsTime):
        hours, minutes = divmod(abs(value.offset) // 60, 60)
        zone = f"{'+' if value.offset > 0 else '-'}{hours:02}:{minutes:02}"
        return time.strftime("%Y-%m-%dT%H:%M:%S", calendar_of(value)) + zone
    days, hours, minutes, seconds = parts_of(value.seconds)
    text = f"{seconds:09.6f}".rstrip("0").removesuffix(".")
    if days or hours or minutes:
        text = f"{minutes:02}:{text}"
    if days or hours:
        text = f"{hours:02}:{text}"
    return ("-" if value.seconds < 0 else "") + (f"{days}+{text}" if days else text)


def read_moment(text: str) -> tuple[int, int]:
    """Return seconds and offset. A moment without a zone is in local time."""
    from calendar import timegm

    text = text.strip()
    zone = re.search(_ZONE, text)
    match = re.fullmatch(_MOMENT, text[: zone.start()] if zone else text)
    if match is None:
        raise ValueError
    year, month, day, *clock = (int(field or (1 if index < 3 else 0)) for index, field in enumerate(match.groups()))
    shown = timegm((year, month, day, *clock))
    if zone is None:
        offset = local_offset(shown - local_offset(shown))
    else:
        offset = (int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60) * (-1 if zone[1] == "-" else 1)
    return shown - offset, offset


def read_length(text: str) -> float:
    match = re.fullmatch(_LENGTH, "".join(text.split()))
    if match is None:
        raise ValueError
    days, hours, minutes, seconds = (float(field or 0) for field in match.groups()[1:])
    return (-1 if match[1] else 1) * (((days * 24 + hours) * 60 + minutes) * 60 + seconds)
