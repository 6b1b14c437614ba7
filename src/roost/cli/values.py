"""Reading the values of `roost`'s flags, for argparse."""

import argparse
import contextlib
import math
from datetime import date


def whole_number(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 20 and int(text)):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, with no unit, and got {text[:40]!r}")
    return int(text)


def line_count(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 10):
        raise argparse.ArgumentTypeError(f"expected a number of lines, and got {text[:40]!r}")
    return int(text)


def lifetime_s(text: str) -> int | None:
    word, units = text.strip().lower(), {"s": 1, "m": 60, "h": 3600, "d": 86400}
    if word == "never":
        return None
    number, unit = word[:-1].strip(), word[-1:]
    if not (unit in units and number.isdecimal() and len(number) < 7 and 0 < int(number) * units[unit] < 2**31):
        raise argparse.ArgumentTypeError(f"expected a time such as 30m, 12h or 90d, or never, and got {text[:40]!r}")
    return int(number) * units[unit]


def duration_s(text: str) -> int:
    with contextlib.suppress(argparse.ArgumentTypeError):
        if length_s := lifetime_s(text):
            return length_s
    raise argparse.ArgumentTypeError(f"expected a time such as 90s, 30m or 12h, and got {text[:40]!r}")


def seconds(text: str) -> float:
    try:
        if 0 <= float(text) < 2**31:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number of seconds, and got {text[:40]!r}")


def day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a date such as 2026-03-31, and got {text[:40]!r}") from None


def named_weight(text: str) -> tuple[str, float]:
    name, _, number = (part.strip() for part in text.rpartition("="))
    try:
        weight = float(number)
    except ValueError:
        weight = math.nan
    if not (name and (weight == 0 or 1e-6 <= weight <= 1e6)):
        raise argparse.ArgumentTypeError(f"expected a name and a weight, such as alice=2, and got {text[:40]!r}")
    return name, weight


def is_static(text: str) -> bool:
    if text.lower() not in ("static", "dynamic"):
        raise argparse.ArgumentTypeError(f"expected static or dynamic, and got {text[:40]!r}")
    return text.lower() == "static"
