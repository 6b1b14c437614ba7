"""What one of a PostgreSQL store's servers keeps in its home, so that it can answer while the database is away.

To its own relay a seat is a membership like any other. Its credential is made from the pool's key, so whoever can read
the store can be a server, and nobody else.
"""

import contextlib
import hmac

import msgspec

from roost.home import Home, write_atomically
from roost.protocol.token import Membership


class Seat(Membership, kw_only=True):
    store: str  # Without its password.
    key: bytes
    port: int


def credential_of(key: bytes, name: str) -> str:
    return hmac.digest(key, f"server {name}".encode(), "sha256").hex()


def is_server(key: bytes, name: str, authorization: str) -> bool:
    return authorization.isascii() and hmac.compare_digest(authorization, f"Bearer {credential_of(key, name)}")


def load_seat(home: Home) -> Seat | None:
    with contextlib.suppress(FileNotFoundError, ValueError), open(home.seat, "rb") as file:
        return msgspec.json.decode(file.read(), type=Seat)
    return None


def save_seat(home: Home, seat: Seat) -> None:
    """What the relay has noted there of the same pool's servers stays."""
    if (held := load_seat(home)) and held.key == seat.key:
        seat = msgspec.structs.replace(seat, servers=held.servers, epoch=held.epoch)
    if seat != held:
        write_atomically(home.seat, msgspec.json.encode(seat))
