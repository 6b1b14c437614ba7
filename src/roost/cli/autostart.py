"""`roost up` on behalf of a command that found no pool; see `roost.client.starting`.

After a crash the node gets the settings that it had: recovering is no time to change anything.
"""

import sys

from roost.cli import logout, node
from roost.cli.shadowing import shadowings
from roost.cli.up import settle
from roost.condor.config.source import choose_source
from roost.errors import RoostError
from roost.home import Home


def main(home: Home) -> int:
    try:
        with node.in_charge(home):
            if not home.used and not home.taken_down:
                settle(home, choose_source(home, {}).as_flags())
            elif not home.taken_down:
                node.start(home)
                node.await_ready(home)
    except (RoostError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    if logout.dies_at_logout():
        print(logout.WARNING)
    for warning in shadowings():
        print(f"roost: {warning}")
    return 0


if __name__ == "__main__":
    sys.exit(main(Home(sys.argv[1])))
