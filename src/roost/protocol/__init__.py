"""The versioned messages: `requests` from commands, and the `link` between the server and a worker.

The rule: a version talks to the one before it and the one after, so nodes can be upgraded one at a time, in any order.
To keep it, a release that changes a message raises VERSION, and:

- only adds. A new field has a default that means what its absence meant, and is left out when it has that value.
  Nothing is removed or required until no version that we talk to needs it.
- expects the other side to skip a message or a field of the link that it does not know. So work that depends on one
  must not be given to an older node. In a request, anything unknown is refused by name, since a user asked for it.
"""

from roost import __version__
from roost.errors import RefusedError

VERSION = 1


def version_gap(theirs: int, who: str) -> RefusedError | None:
    """The server's refusal, if `who` speaks a version that it does not."""
    if theirs >= 1 and abs(theirs - VERSION) <= 1:
        return None
    return RefusedError(
        "version",
        f"version mismatch: the server (Roost {__version__}) speaks protocol {VERSION}, and {who} protocol {theirs}; "
        "they may be one apart at most",
        fix=f"upgrade {'the server' if theirs > VERSION else 'this machine'}, and run `roost restart` there",
    )
