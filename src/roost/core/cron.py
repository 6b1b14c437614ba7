"""The next moment that a crontab-like schedule names, in the server's time zone."""

from datetime import datetime, time, timedelta
from functools import lru_cache

FIELDS = {
    "CronMinute": (0, 59),
    "CronHour": (0, 23),
    "CronDayOfMonth": (1, 31),
    "CronMonth": (1, 12),
    "CronDayOfWeek": (0, 7),
}

_LONGEST_WAIT_DAYS = 8 * 366  # From one 29 February to the next, over a century's end.


@lru_cache(maxsize=256)
def _values(name: str, text: str) -> list[int]:
    low, high = FIELDS[name]
    values: set[int] = set()
    for item in text.replace(" ", "").split(","):
        span, _, step = item.partition("/")
        first, _, last = span.partition("-")
        start, stop = (low, high) if span == "*" else (int(first), int(last or (high if step else first)))
        if not low <= start <= stop <= high or int(step or 1) < 1:
            raise ValueError(text)
        values.update(range(start, stop + 1, int(step or 1)))
    return sorted(values)


def next_time(schedule: dict[str, str], after: float) -> int:
    """`schedule` has some of FIELDS. Raises ValueError if one cannot be read, or the day never comes."""
    minutes, hours, days, months, weekdays = (_values(name, schedule.get(name, "*")) for name in FIELDS)
    # As in cron, if both kinds of day are narrowed, either will do.
    either = schedule.get("CronDayOfMonth", "*") != "*" and schedule.get("CronDayOfWeek", "*") != "*"
    today = datetime.fromtimestamp(after).date()
    for day in (today + timedelta(days=ahead) for ahead in range(_LONGEST_WAIT_DAYS)):
        by_date, by_weekday = day.day in days, day.isoweekday() in weekdays or day.isoweekday() % 7 in weekdays
        if day.month in months and ((by_date or by_weekday) if either else (by_date and by_weekday)):
            for moment in (datetime.combine(day, time(hour, minute)) for hour in hours for minute in minutes):
                if moment.timestamp() > after:
                    return int(moment.timestamp())
    raise ValueError("no such day")
