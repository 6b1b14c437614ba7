"""What a door says of its pool's servers: first on every tunnel, and again and again to a relay that watches.

A node remembers the highest epoch that it has heard of, and will not talk to a leader of a lower one.
"""

from msgspec import Struct

BULLETIN_S = 1.0


class Bulletin(Struct, omit_defaults=True):
    epoch: int = 0  # 0: the pool has one server, and nothing to watch.
    leader: str = ""
    addresses: list[str] = []  # Those of all the servers.
