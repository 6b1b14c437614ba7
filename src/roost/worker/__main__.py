"""`python -m roost.worker HOME`, which the node's supervisor starts."""

import logging
import os
import sys

import uvloop

from roost.errors import RoostError
from roost.home import Home
from roost.protocol.pinning import pin
from roost.protocol.title import set_title
from roost.worker.daemon import Worker


def main() -> int:
    set_title("roost-worker", sys.argv[1])
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    logging.raiseExceptions = False  # The log may be on a full disk.
    pin("worker", "classad")
    try:
        worker = Worker(Home(sys.argv[1]))
    except RoostError as error:
        print(error, file=sys.stderr)
        return os.EX_CONFIG
    uvloop.run(worker.run())
    return 0


if __name__ == "__main__":
    sys.exit(main())
