"""Users' text inside our own lines, and HTCondor's ways of writing times."""

import time

_UNPRINTABLE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")


def one_line(text: str) -> str:
    """Blank whatever could end a line or steer a terminal, so that no name or reason forges an event or a row."""
    return text if text.isprintable() else text.translate(_UNPRINTABLE)


def duration(seconds: float, separator: str = "+") -> str:
    """Such as 2+03:04:05."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 1440}{separator}{minutes // 60 % 24:02}:{minutes % 60:02}:{second:02}"


def short_date(at: float) -> str:
    """Such as "12/25 15:53": always two words, which tools count on."""
    moment = time.localtime(at)
    return f"{moment.tm_mon:2}/{moment.tm_mday:<2} {moment.tm_hour:02}:{moment.tm_min:02}"
