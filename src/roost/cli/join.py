"""`roost invite` and `roost join`: add a machine to a pool.

Nothing in the home changes until the server has said yes. The credential is made from a secret of this home's and
the server's key, so a join that is repeated, or retried after a lost answer, is the same node asking again.
"""

import asyncio
import hmac
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from roost.cli import moving, node, sharing
from roost.cli.gather import SERVER_ONLY, Flags, gather
from roost.cli.up import announce, bring_up, merge_flags, settle, warn
from roost.client.command import hint, read_text
from roost.client.connection import Connection
from roost.client.starting import PYTHON
from roost.errors import InputError, RoostError
from roost.home import Home, write_atomically
from roost.protocol import errand
from roost.protocol.requests import Grant
from roost.protocol.token import TOKEN_LIMIT, Membership, Token, load_membership, parse_token
from roost.settings import Settings, is_loopback, load_settings, split_address

SSH_INVITATION_S = 3600


def invite(arguments: Namespace) -> int:
    home = Home.current()
    _check_listens(home)
    if arguments.all_users and arguments.user is not None:
        raise InputError("give either --all-users or --user")
    grant = Grant(arguments.user, arguments.all_users, arguments.manager, flock=arguments.flock)
    with Connection(home) as connection:
        token = connection.call("invite", lifetime_s=arguments.expires, grant=msgspec.to_builtins(grant))["token"]
    print(token)
    if grant.flock:
        whom = grant.user if parse_token(token).shared else "you, with all your rights"
        hint(f"On the other pool, run `roost flock -` and paste this. It works once. Its jobs will run as {whom}.")
    elif parse_token(token).shared:
        hint(f"On each new machine, run `sudo roost join -` and paste this. {_consequence(grant)}")
    else:
        hint("On each new machine, run `roost join -` and paste this. Whoever has it can run jobs as you.")
    hint_if_local(parse_token(token).addresses)
    return 0


def hint_if_local(addresses: list[str]) -> None:
    if all(map(is_loopback, addresses)):
        hint("The pool listens only on this machine. For others: roost up --listen 0.0.0.0:PORT")


def _check_listens(home: Home) -> None:
    if not (home.joined or home.shared or (home.used and load_settings(home).listen)):
        raise RoostError(
            "this pool does not listen for other machines",
            fix="run `roost up --listen 0.0.0.0:7667`, or any other port, and then try again",
        )


def _consequence(grant: Grant) -> str:
    if grant.manager:
        return "Whoever has it can manage the pool, and so act as any user."
    if grant.all_users or grant.user:
        return f"Whoever has it can run jobs as {grant.user or 'any user but root'}."
    return "Such a node runs jobs, but nobody can submit there or use MPI from it: for that, add --all-users."


def join(arguments: Namespace) -> int:
    if arguments.ssh:
        return _join_others(arguments)
    if arguments.token is None:
        return _follow_server(arguments)
    token = parse_token(read_token(arguments.token))
    if arguments.via is not None:
        split_address(arguments.via)
    home = sharing.home_to_share() if token.shared and os.geteuid() == 0 else Home.current()
    addresses = [arguments.via] if arguments.via else token.addresses
    if home.used:
        with node.in_charge(home):
            moving.check_may_move(home, token, now=arguments.now)
            membership = _enrol(home, merge_flags(home, arguments), token, addresses, warn=lambda _: None)[0]
        if not _is_member(home, membership):
            moving.wind_up(home, now=arguments.now)
    with node.in_charge(home):
        nodes = enter(home, merge_flags(home, arguments), token, addresses)
    if arguments.foreground and arguments.token != "-":  # Or the token would stay in the list of processes.
        os.execv(PYTHON[0], [*PYTHON, "-m", "roost.cli", "up", "--foreground"])
    return announce(home, nodes, foreground=arguments.foreground)


def _join_others(arguments: Namespace) -> int:
    from roost.cli.join_many import check_wishes, join_many

    check_wishes(arguments)
    if arguments.token is not None:
        return join_many(arguments, read_token(arguments.token))
    if (home := Home.current()).shared:
        raise InputError(
            "in a shared pool, the invitation must say whom the nodes may speak for",
            fix="sudo roost invite --all-users | roost join - --ssh HOST...",
        )
    _check_listens(home)
    with Connection(home) as connection:
        token = connection.call("invite", lifetime_s=SSH_INVITATION_S)["token"]
    return join_many(arguments, token)


def _follow_server(arguments: Namespace) -> int:
    """The server has moved. Its pinned key shows that it is the same one, so the address need not be trusted."""
    home = Home.current()
    if not (home.joined and arguments.via):
        fix = (
            "run `roost invite` on the server for one; if only the server's address is new: roost join --via HOST:PORT"
        )
        raise InputError("a token is needed" if home.joined else "this node has no pool, so it needs a token", fix=fix)
    split_address(arguments.via)
    with node.in_charge(home):
        membership = load_membership(home)
        asyncio.run(errand.ask(replace(membership, addresses=[arguments.via]), "info"))
        membership.addresses = list(dict.fromkeys([arguments.via, *membership.addresses]))
        write_atomically(home.membership, msgspec.json.encode(membership))
        node.restart(home, "relay")
        nodes = settle(home, merge_flags(home, arguments))
    return announce(home, nodes, foreground=arguments.foreground)


def enter(home: Home, flags: Flags, token: Token, addresses: list[str]) -> dict[str, Any]:
    """Enrol this node, and bring it up. The caller is in charge of the home."""
    moving.check_may_move(home, token, now=False)
    membership, flags, settings = _enrol(home, flags, token, addresses, warn=warn)
    if not _is_member(home, membership):
        moving.depart(home)
        node.remember(home, flags, settings)
    write_atomically(home.membership, msgspec.json.encode(membership))
    with sharing.opened(home, warn, wanted=token.shared and os.geteuid() == 0):
        node.restart(home, "relay")
        return bring_up(home, flags, settings)


def _enrol(
    home: Home, flags: Flags, token: Token, addresses: list[str], *, warn: Callable[[str], None]
) -> tuple[Membership, Flags, Settings]:
    flags = {key: value for key, value in flags.items() if key not in SERVER_ONLY}
    settings = gather(home, flags, joined=True, warn=warn)
    membership = Membership(settings.name, addresses, token.fingerprint, _credential(home, token.fingerprint))
    if home.shared and not token.shared:
        fix = "set ROOST_HOME to another folder for the new node"
        raise InputError(f"the token is for a personal pool, and {home.path} is a shared home", fix=fix)
    asyncio.run(errand.enrol(membership, token.secret))
    return membership, flags, settings


def read_token(given: str) -> str:
    if given != "-":
        return given
    if not os.isatty(0):
        return read_text("-", TOKEN_LIMIT)
    hint("Paste the token:")
    return sys.stdin.readline(TOKEN_LIMIT)


def _credential(home: Home, fingerprint: bytes) -> str:
    if not os.path.exists(home.key):
        write_atomically(home.key, os.urandom(32))
    with open(home.key, "rb") as file:
        return hmac.digest(file.read(), fingerprint, "sha256").hex()


def _is_member(home: Home, wanted: Membership) -> bool:
    held = load_membership(home) if home.joined else None
    return held is not None and (held.name, held.fingerprint) == (wanted.name, wanted.fingerprint)
