"""`roost store copy`: move a stopped pool between SQLite and PostgreSQL. The source stays as it is."""

import os
import shlex
from argparse import Namespace

from roost.cli.gather import CHECKS
from roost.client.starting import is_supervised
from roost.errors import InputError
from roost.home import Home
from roost.protocol.title import set_title
from roost.settings import load_settings
from roost.store.address import is_postgres, require_driver, shown
from roost.store.copying import copy
from roost.store.opening import store_path


def store(arguments: Namespace) -> int:
    home = Home.current()
    set_title("roost-store", home.path)  # A URL may hold a password.
    url = CHECKS["store"](arguments.target)
    own = _store_of(home)
    if (source := own if arguments.source is None else _place(CHECKS["store"](arguments.source))) is None:
        raise InputError(f"{home.path} is not the home of a pool's server", fix="name the store to copy with --from")
    if shown(source) == shown(own) and is_supervised(home):
        raise InputError("the pool is running", fix="run `roost down` on each of its servers first")
    if is_postgres(source):
        require_driver()
        copy(source, _place(url))
    elif server := home if source == own else _home_around(source):
        copy(source, _place(url), spool=server.archives, head=load_settings(server).name)
    else:
        copy(source, _place(url))
        print("That file is in no server's home, so outputs and checkpoints that wait in one were not copied.")
    print(f"Copied the pool from {shown(source)} to {shown(url)}. Never run both.")
    print(f"Start it with: roost up --store {shlex.quote(url) if shown(url) == url else 'THAT_URL'}")
    return 0


def _place(url: str) -> str:
    return url.removeprefix("sqlite://")


def _store_of(home: Home) -> str | None:
    if not home.used or home.joined:
        return None
    home.check_owner()
    return store_path(home, load_settings(home))


def _home_around(path: str) -> Home | None:
    home = Home(os.path.dirname(os.path.dirname(path)))
    return home if home.store == path and home.used else None
