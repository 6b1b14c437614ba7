"""Who used what, summed by the server's calendar days. A run is recorded in the transaction that records its end."""

import os
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta

from msgspec import Struct

from roost.core.accounts import Spell
from roost.store.database import Database

LONGEST_SPELL_S = 3660 * 86400  # A longer one comes of a wrong clock.

Key = tuple[str, str, str]  # The day, the owner and the group.


class Use(Struct):
    runs: int = 0  # Counted on the day that they end.
    core_s: float = 0
    gpu_s: float = 0
    cpu_s: float = 0


class Tally:
    def __init__(self) -> None:
        self.uses: dict[Key, Use] = {}
        self._day, self._day_began_at, self._day_ends_at = "", 0.0, 0.0

    def add(self, spell: Spell, *, ended: bool = True) -> None:
        """Spread a run over the days that it touches."""
        at = max(spell.began_at, spell.ended_at - LONGEST_SPELL_S)
        length_s = spell.ended_at - at
        while True:
            if not self._day_began_at <= at < self._day_ends_at:
                self._turn_to(at)
            until = min(spell.ended_at, self._day_ends_at)
            use = self.uses.setdefault((self._day, spell.owner, spell.group), Use())
            use.core_s += spell.cpus * (until - at)
            use.gpu_s += spell.gpus * (until - at)
            use.cpu_s += spell.cpu_s * ((until - at) / length_s if length_s else 1)
            if (at := until) >= spell.ended_at:
                use.runs += ended
                return

    def _turn_to(self, at: float) -> None:
        day = date.fromtimestamp(at)
        self._day, self._day_began_at = day.isoformat(), datetime.combine(day, time()).timestamp()
        self._day_ends_at = max(at + 1, datetime.combine(day + timedelta(days=1), time()).timestamp())


class UsageBook:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._tally = Tally()

    def write(self, spells: Iterable[Spell]) -> None:
        """Within the caller's transaction."""
        self._tally.uses.clear()
        for spell in spells:
            self._tally.add(spell)
        self._database.executemany(
            "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (day, owner, account) DO UPDATE SET "
            "runs = usage.runs + excluded.runs, core_s = usage.core_s + excluded.core_s, "
            "gpu_s = usage.gpu_s + excluded.gpu_s, cpu_s = usage.cpu_s + excluded.cpu_s",
            [
                (day, os.fsencode(owner), os.fsencode(group), use.runs, use.core_s, use.gpu_s, use.cpu_s)
                for (day, owner, group), use in self._tally.uses.items()
            ],
        )

    def between(self, first_day: str, last_day: str) -> Iterator[tuple[Key, Use]]:
        query = "SELECT * FROM usage WHERE day BETWEEN ? AND ?"
        for day, owner, group, *figures in self._database.execute(query, (first_day, last_day)).fetchall():
            yield (day, os.fsdecode(owner), os.fsdecode(group)), Use(*figures)
