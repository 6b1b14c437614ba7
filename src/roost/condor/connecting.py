"""The connection of a command that works only on its own pool. What was meant for another must not happen here."""

from __future__ import annotations

from roost.client.connection import Connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.flags import Line


def own_pool(line: Line) -> Connection:
    connection = Connection()
    for flag in ("name", "pool", "remote", "address"):
        for given in line.values(flag):
            from roost.condor.pool_names import check_pool_name

            check_pool_name(connection, given)
    return connection
