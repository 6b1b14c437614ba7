"""Which of a PostgreSQL store's servers leads: one row, timed by the database's clock.

A lock would stay with a frozen leader, so this is a lease, which has to be renewed. Whoever finds it ended may take it,
under a higher epoch. The time only decides when that happens; it is the fence (see `postgres`) that makes it safe.
Epochs are at least the database's time in seconds, so they go on rising after it has been restored or replaced.
"""

import contextlib

import msgspec
import psycopg
from msgspec import Struct

from roost.store.postgres import Connection, connect, explaining, value_of, writer_name
from roost.store.vault import fact_name

LEASE_S = 5.0

_ENDS_AT = "clock_timestamp() + make_interval(secs => $1)"
_IS_PRESENT = f"seen_at > clock_timestamp() - interval '{LEASE_S} s'"


class Candidate(Struct):
    """What a server says of itself."""

    name: str
    home: str  # A digest of its machine and folder.
    addresses: list[str]
    pid: int
    account: str  # Whose pool it takes this for.
    rules: dict[str, str]  # A digest of each setting that counts for the whole pool while it leads.


class Standing(Struct):
    epoch: int
    holder: str
    left_s: float  # Negative once the lease has ended.
    servers: list[Candidate]
    present: list[str]  # The names of those that have been heard from within a lease.


def present_servers(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute(f"SELECT name FROM servers WHERE {_IS_PRESENT} ORDER BY name")]


class Lease:
    """Each change is a single statement, so a server that freezes holds no lock. Failures are DatabaseErrors."""

    def __init__(self, url: str, may_create: bool = True) -> None:
        self._url = url
        self._connection = connect(url, "lease", create=may_create)

    def close(self) -> None:
        self._connection.close()

    def agree(self, key: str, proposal: bytes | None = None) -> bytes | None:
        """An entry of the vault that servers need before any of them leads. The first proposal stands."""
        with explaining(self._url):
            if proposal is not None:
                add = "INSERT INTO facts VALUES ($1, $2) ON CONFLICT DO NOTHING"
                self._connection.execute(add, (fact_name(key), proposal))
            value: bytes | None = value_of(self._connection, "SELECT value FROM facts WHERE name = $1", fact_name(key))
        return value

    def enrol(self, candidate: Candidate) -> bool:
        """False if a server in another home is present under that name."""
        change = f"""
            INSERT INTO servers VALUES ($1, $2, clock_timestamp(), $3) ON CONFLICT (name)
            DO UPDATE SET home = $2, seen_at = clock_timestamp(), record = $3
            WHERE servers.home = $2 OR NOT servers.{_IS_PRESENT} RETURNING TRUE"""
        record = msgspec.json.encode(candidate)
        with explaining(self._url):
            enrolled = value_of(self._connection, change, candidate.name, candidate.home, record)
            # A renewal must not wait for a busy disk. If a crash forgets a takeover, it forgets all that followed.
            self._connection.execute("SET synchronous_commit = off; SET lock_timeout = '1s'")
        return bool(enrolled)

    def standing(self, present: str = "") -> Standing:
        """Also notes that the server of this name is there. One whose node has been deleted is left out."""
        lease = "SELECT epoch, holder, extract(epoch FROM ends_at - clock_timestamp())::float8 FROM lease"
        known = f"SELECT record, {_IS_PRESENT} FROM servers WHERE {_IS_PRESENT} OR name IN (SELECT name FROM nodes)"
        with explaining(self._url):
            self._connection.execute("UPDATE servers SET seen_at = clock_timestamp() WHERE name = $1", (present,))
            [(epoch, holder, left_s)] = self._connection.execute(lease)
            rows = self._connection.execute(f"{known} ORDER BY name")
            servers = [(msgspec.json.decode(record, type=Candidate), is_present) for record, is_present in rows]
        return Standing(epoch, holder, left_s, [it for it, _ in servers], [it.name for it, there in servers if there])

    def take(self, name: str, after_epoch: int) -> int | None:
        """The new epoch, if that one's lease has ended and nobody else was first."""
        change = f"""
            UPDATE lease SET ends_at = {_ENDS_AT}, holder = $2,
                epoch = greatest(epoch + 1, floor(extract(epoch FROM clock_timestamp())))
            WHERE epoch = $3 AND ends_at <= clock_timestamp() RETURNING epoch"""
        evict = """
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE (datname, application_name) = (current_database(), 'roost ' || $1)"""
        with explaining(self._url):
            with contextlib.suppress(psycopg.errors.LockNotAvailable):
                epoch: int | None = value_of(self._connection, change, LEASE_S, name, after_epoch)
                return epoch
            self._connection.execute(evict, (writer_name(after_epoch),))  # It fell silent within a transaction.
        return None

    def renew(self, epoch: int) -> bool:
        return self._end_in(LEASE_S, epoch)

    def give_up(self, epoch: int) -> None:
        self._end_in(0, epoch)

    def withdraw(self, name: str) -> None:
        """This server is stopping, so nobody should wait for it."""
        with explaining(self._url):
            self._connection.execute("UPDATE servers SET seen_at = 'epoch' WHERE name = $1", (name,))

    def _end_in(self, seconds: float, epoch: int) -> bool:
        with explaining(self._url):
            change = f"UPDATE lease SET ends_at = {_ENDS_AT} WHERE epoch = $2 RETURNING TRUE"
            return bool(value_of(self._connection, change, seconds, epoch))
