"""`roost invite` and `roost join`: add a machine to a pool.

Nothing in the home changes until the server has said yes. The credential is made from a secret of this home's and
the server's key, so a join that is repeated, or retried after a lost answer, is the same node asking again.
"""

import hmac
import os
import sys
from argparse import Namespace
from typing import Any

import msgspec
from msgspec.structs import replace

from roost.cli import node, sharing
from roost.cli.gather import SERVER_ONLY, Flags, gather
from roost.cli.up import announce, bring_up, merge_flags, settle, warn
from roost.client.command import hint, read_text
from roost.client.connection import Connection
from roost.client.starting import PYTHON, is_supervised
from roost.errors import InputError, RoostError
from roost.home import Home, write_atomically
from roost.protocol.requests import Grant
from roost.protocol.token import TOKEN_LIMIT, Membership, Token, load_membership, parse_token
from roost.settings import load_settings, split_address

SSH_INVITATION_S = 3600


def invite(arguments: Namespace) -> int:
    home = Home.current()
    _check_listens(home)
    if arguments.all_users and arguments.user is not None:
        raise InputError("give either --all-users or --user")
    grant = Grant(arguments.user, arguments.all_users, arguments.manager)
    with Connection(home) as connection:
        token = connection.call("invite", lifetime_s=arguments.expires, grant=msgspec.to_builtins(grant))["token"]
    print(token)
    if parse_token(token).shared:
        hint(f"On each new machine, run `sudo roost join -` and paste this. {_consequence(grant)}")
    else:
        hint("On each new machine, run `roost join -` and paste this. Whoever has it can run jobs as you.")
    if all(address.startswith(("127.", "[::1]", "localhost:")) for address in parse_token(token).addresses):
        hint("The pool listens only on this machine. For others: roost up --listen 0.0.0.0:PORT")
    return 0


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
    token = parse_token(_read_token() if arguments.token == "-" else arguments.token)
    if arguments.via is not None:
        split_address(arguments.via)
    home = sharing.home_to_share() if token.shared and os.geteuid() == 0 else Home.current()
    with node.in_charge(home):
        nodes = enter(home, merge_flags(home, arguments), token, [arguments.via] if arguments.via else token.addresses)
    if arguments.foreground and arguments.token != "-":  # Or the token would stay in the list of processes.
        os.execv(PYTHON[0], [*PYTHON, "-m", "roost.cli", "up", "--foreground"])
    return announce(home, nodes, foreground=arguments.foreground)


def _join_others(arguments: Namespace) -> int:
    from roost.cli.join_many import check_wishes, join_many

    check_wishes(arguments)
    if arguments.token is not None:
        return join_many(arguments, _read_token() if arguments.token == "-" else arguments.token)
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
        _reach(replace(membership, addresses=[arguments.via]))
        membership.addresses = list(dict.fromkeys([arguments.via, *membership.addresses]))
        write_atomically(home.membership, msgspec.json.encode(membership))
        node.restart(home, "relay")
        nodes = settle(home, merge_flags(home, arguments))
    return announce(home, nodes, foreground=arguments.foreground)


def enter(home: Home, flags: Flags, token: Token, addresses: list[str]) -> dict[str, Any]:
    """Enrol this node, and bring it up. The caller is in charge of the home."""
    flags = {key: value for key, value in flags.items() if key not in SERVER_ONLY}
    settings = gather(home, flags, joined=True, warn=warn)
    membership = Membership(settings.name, addresses, token.fingerprint, _credential(home, token.fingerprint))
    if home.shared and not token.shared:
        fix = "set ROOST_HOME to another folder for the new node"
        raise InputError(f"the token is for a personal pool, and {home.path} is a shared home", fix=fix)
    again = _is_member(home, membership)
    if not again and is_supervised(home):
        _check_may_leave(home)
    _reach(membership, token.secret)
    if not again:
        if node.stop(home):
            warn("stopped the empty pool that was running in this home")
        node.remember(home, flags, settings)
    write_atomically(home.membership, msgspec.json.encode(membership))
    with sharing.opened(home, warn, wanted=token.shared and os.geteuid() == 0):
        node.restart(home, "relay")
        return bring_up(home, flags, settings)


def _read_token() -> str:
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


def _check_may_leave(home: Home) -> None:
    """A stray `condor_q` starts a pool, and that must not stand in the way. One that is in use does."""
    fix = "run `roost down` first, or set ROOST_HOME to another folder for the new node"
    if home.joined:
        raise InputError(f"this home is already in a pool, as {load_membership(home).name}", fix=fix)
    nodes = node.await_ready(home)
    if nodes["listening"] or any(nodes["counts"].values()):
        raise InputError("this home runs the server of a pool that is in use", fix=fix)


def _reach(membership: Membership, invitation: bytes | None = None) -> None:
    """Enrol with the invitation or, with none, see that the server still knows us."""
    import asyncio

    from roost.protocol.dial import Dialler

    async def reach() -> None:
        dialler = Dialler(membership)
        try:
            if invitation is None:
                await (await dialler.tunnel(is_worker=False)).close()
            else:
                await dialler.enrol(invitation)
        finally:
            await dialler.close()
        membership.addresses = dialler.addresses

    asyncio.run(reach())
