"""Functions of time."""

from __future__ import annotations

import os
import time

from roost.classad import times
from roost.classad.ad import Ad
from roost.classad.functions.numbers import as_integer, as_real
from roost.classad.functions.table import STRING, always_error, anything, function
from roost.classad.operators import mismatch
from roost.classad.values import ERROR, AbsTime, RelTime, moment_at, now, span_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.classad.frames import Frame
    from roost.classad.types import Value

LONGEST_FORMAT = 1023

function("time")(now)


def _is_seconds(value: Value) -> bool:
    return type(value) in (int, float, RelTime)


@function("absTime", anything, slow=True)
def absolute(when: Value | None = None, zone: Value | None = None) -> Value:
    if zone is not None and not _is_seconds(zone):
        return ERROR
    if isinstance(when, AbsTime):
        return when
    if isinstance(when, str):
        seconds, offset = times.read_moment(when)
    elif when is None or _is_seconds(when):
        seconds = now() if when is None else as_integer(when)
        offset = times.local_offset(seconds)
    else:
        return mismatch(when)
    return moment_at(seconds, offset if zone is None else as_integer(zone))


@function("relTime", anything, slow=True)
def relative(length: Value) -> Value:
    if isinstance(length, str):
        return span_of(times.read_length(length))
    return span_of(as_real(length)) if _is_seconds(length) or isinstance(length, AbsTime) else mismatch(length)


@function("currentTime")
def current_time() -> Value:
    return absolute()


@function("timeZoneOffset")
def time_zone_offset() -> Value:
    return RelTime(times.local_offset(now()))


@function("dayTime")
def day_time() -> Value:
    seconds = now()
    return RelTime((seconds + times.local_offset(seconds)) % 86400)


def _moment(value: Value) -> AbsTime:
    if type(value) not in (int, float, AbsTime) or not isinstance(moment := absolute(value), AbsTime):
        raise ValueError
    return moment


@function("formatTime", _moment, STRING, wrong=always_error, framed=True)
def format_time(frame: Frame, moment: AbsTime | None = None, layout: str = "%c") -> str:
    if len(layout) > LONGEST_FORMAT:
        raise ValueError
    frame.meter.charge(len(layout))
    moment = moment or _moment(now())
    is_local = moment.offset == times.local_offset(moment.seconds)  # Then %Z and %z can be right too.
    fields = time.localtime(moment.seconds) if is_local else times.calendar_of(moment)
    return os.fsdecode(os.fsencode(time.strftime(layout, fields))[:LONGEST_FORMAT])


@function("interval", as_integer, wrong=always_error)
def interval(seconds: int) -> str:
    days, hours, minutes, rest = times.parts_of(seconds)
    text = f"{hours:02}:{minutes:02}:{rest:02}"
    return ("-" if seconds < 0 else "") + (f"{days}+{text}" if days else text.lstrip("0:") or "0")


@function("splitTime", anything, framed=True)
def split_time(frame: Frame, value: Value) -> Value:
    if isinstance(value, RelTime):
        parts = list(times.parts_of(value.seconds))
        if value.seconds < 0:  # The largest part carries the sign.
            parts[next(index for index, part in enumerate(parts) if part)] *= -1
        named = zip(("Days", "Hours", "Minutes", "Seconds"), parts, strict=True)
        return frame.resolve(Ad([("Type", "RelativeTime"), *named]))
    if type(value) not in (int, float, AbsTime):
        return mismatch(value)
    moment = _moment(value)
    date = zip(("Year", "Month", "Day", "Hours", "Minutes", "Seconds"), times.calendar_of(moment), strict=False)
    return frame.resolve(Ad([("Type", "AbsoluteTime"), *date, ("Offset", moment.offset)]))


def _getter(name: str, of_moment: str | None, of_length: int | None, first: int = 0) -> None:
    @function(name, anything)
    def get(value: Value) -> Value:
        if isinstance(value, AbsTime) and of_moment:
            date = time.localtime(value.seconds)
            return (date.tm_wday + 1) % 7 if of_moment == "tm_wday" else int(getattr(date, of_moment)) - first
        if isinstance(value, RelTime) and of_length is not None:
            return int(times.parts_of(value.seconds)[of_length]) * (-1 if value.seconds < 0 else 1)
        return ERROR


_getter("getYear", "tm_year", None)
_getter("getMonth", "tm_mon", None)
_getter("getDayOfYear", "tm_yday", None, first=1)
_getter("getDayOfMonth", "tm_mday", None)
_getter("getDayOfWeek", "tm_wday", None)
_getter("getDays", None, 0)
_getter("getHours", "tm_hour", 1)
_getter("getMinutes", "tm_min", 2)
_getter("getSeconds", "tm_sec", 3)
