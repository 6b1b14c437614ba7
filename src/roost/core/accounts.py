"""Fair share's books: how much of the pool each group and user holds now, and has held lately.

Both are counted in cores. Recent use is a moving average that follows what is held, halving the gap with every
half-life. It can be worked out for any moment from its value at the last change, so an idle pool does no sums.
"""

from typing import NamedTuple

from msgspec import Struct

# Use below this counts as this, so that two newcomers split the cores evenly.
LEAST_RECENT = 0.5

Standing = tuple[float, float]  # Lowest first.


class AccountKey(NamedTuple):
    """Groups share the pool, the owners of jobs share a group, and the names that an owner submits under share what is
    that owner's. So inventing a name gains nothing. An owner who names no group competes as if a group."""

    group: str
    owner: str = ""
    submitter: str = ""


class Account(Struct, eq=False, omit_defaults=True):
    key: AccountKey
    at: float = 0  # When the next two were last brought up to date.
    recent: float = 0
    total_s: float = 0
    first_at: float = 0
    held: float = 0  # Worked out again from the lanes on loading.

    def recent_at(self, now: float, half_life_s: float) -> float:
        remains: float = 0.5 ** (max(0.0, now - self.at) / half_life_s)
        return self.held + (self.recent - self.held) * remains

    def settle(self, now: float, half_life_s: float) -> None:
        """Call it before anything here changes."""
        self.recent = self.recent_at(now, half_life_s)
        self.total_s += self.held * max(0.0, now - self.at)
        self.at, self.first_at = now, self.first_at or now

    def hold(self, change: float) -> None:
        self.held = round(self.held + change, 6)  # So that it comes back to exactly 0.

    def standing(self, now: float, half_life_s: float, weight: float, giving_up: float = 0) -> Standing:
        """The next core goes to the lowest. Whoever holds nothing comes first, however much they have had.

        Cores are thus split in inverse proportion to recent use, and in the long run in proportion to the weights.
        """
        recent = self.recent_at(now, half_life_s)
        return round(self.held - giving_up, 6) * max(recent, LEAST_RECENT) / weight**2, recent / weight


class Spell(Struct):
    """One run of a job, for the record of who used what."""

    owner: str
    group: str
    began_at: float
    ended_at: float
    cpus: int
    gpus: int
    cpu_s: float  # What its processes really used.
