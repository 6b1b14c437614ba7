"""Requests about who is in the pool: a manager invites, lists and revokes, and a node may leave."""

import asyncio
import logging
from typing import TYPE_CHECKING

from roost.core import administration, leases, rights
from roost.core.machine import Node
from roost.core.pool import Caller, Site
from roost.errors import RefusedError, quote
from roost.protocol import requests
from roost.protocol.login import is_name
from roost.server.credentials import NO_GRANT, Credentials
from roost.server.engine import Engine
from roost.server.peer import Peer
from roost.server.queries import Result

if TYPE_CHECKING:
    from roost.server.door import Door

log = logging.getLogger(__name__)

FAREWELL_S = 1.0  # For our answer to reach a node that has left, before it is cut off.


def listening(door: "Door | None") -> "Door":
    if door is None:
        fix = "run `roost up --listen 0.0.0.0:7667` on the server first"
        raise RefusedError("wrong_state", "this pool does not listen for other machines", fix=fix)
    return door


def invite(engine: Engine, door: "Door | None", caller: Caller, request: requests.Invite) -> Result:
    rights.require(rights.is_manager(engine.pool, caller), "a manager", "invite machines")
    door = listening(door)
    site, grant = engine.pool.site, request.grant
    if grant.only is not None:
        raise RefusedError("invalid", "only the pool itself invites borrowed workers")
    if grant.flock:
        _check_guest_account(site, grant)
    elif not site.shared and grant != NO_GRANT:
        fix = "leave out --user, --all-users and --manager, which are for shared pools"
        raise RefusedError("invalid", "the nodes of a personal pool speak for its owner", fix=fix)
    elif grant.user is not None and (grant.user == site.owner or not is_name(grant.user)):
        fix = "name an ordinary user; --manager lets a node speak for root"
        raise RefusedError("invalid", f"a node cannot be invited for {quote(grant.user)}", fix=fix)
    secret = door.credentials.invite(caller.user, request.lifetime_s, grant)
    return {"token": door.token(secret, shared=site.shared)}


def _check_guest_account(site: Site, grant: requests.Grant) -> None:
    if grant.all_users or grant.manager:
        raise RefusedError("invalid", "a pool that flocks speaks for nobody", fix="leave out --all-users and --manager")
    if site.shared and (grant.user in (None, site.owner) or not is_name(grant.user or "")):
        fix = "name one that has no rights, as in: roost invite --flock --user nobody"
        raise RefusedError("invalid", "guests' jobs need an account to run under, which cannot be root", fix=fix)
    if not site.shared and grant.user not in (None, site.owner):
        fix = "leave out --user, or share the pool with `sudo roost up --shared`"
        raise RefusedError("invalid", f"a personal pool can run guests only as its owner, {site.owner}", fix=fix)


def _speaks_for(site: Site, grant: requests.Grant) -> str:
    if grant.is_outsider:
        return "nobody"
    if not site.shared:
        return site.owner
    users = "all users" if grant.all_users else grant.user
    return ", ".join(filter(None, (users, "managers" if grant.manager else None))) or "nobody"


def listing(engine: Engine, caller: Caller) -> Result:
    rights.require(rights.is_manager(engine.pool, caller), "a manager", "list invitations")
    credentials = Credentials(engine.store.vault)
    return {
        "invitations": [
            {
                "id": it.id,
                "state": it.state,
                "made_by": it.made_by,
                "made_at": it.made_at,
                "expires_at": it.expires_at,
                "speaks_for": _speaks_for(engine.pool.site, it.grant),
            }
            for it in credentials.invitations()
        ],
        "nodes": [
            {
                "name": it.name,
                "state": "revoked" if it.revoked else "member",
                "invitation": it.invitation.id,
                "address": it.address,
                "joined_at": it.joined_at,
                "speaks_for": _speaks_for(engine.pool.site, it.invitation.grant),
            }
            for it in credentials.members()
        ],
    }


def revoke(engine: Engine, door: "Door | None", caller: Caller, request: requests.Revoke) -> Result:
    rights.require(rights.is_manager(engine.pool, caller), "a manager", "revoke nodes and invitations")
    credentials = Credentials(engine.store.vault)
    member = credentials.member(request.name)
    if member is None and any(it.id == request.name for it in credentials.invitations()):
        credentials.revoke_invitation(request.name)
        log.info("%s has revoked the invitation %s", caller.user, request.name)
        return {"invitation": request.name, "node": None, "tasks": 0}
    member = member or credentials.member(_full_name(engine, request.name))
    if member is None:
        raise RefusedError("busy", f"{request.name} has no credential: it is the server, or has never joined")
    credentials.revoke_member(member)
    log.info("%s has revoked the node %s", caller.user, member.name)
    if door is not None:
        door.cut_off(member.name)
    node = engine.pool.nodes.get(member.name)
    tasks = leases.on_revoked(engine.step(), node) if node else 0
    return {"invitation": member.invitation.id, "node": member.name, "tasks": tasks}


def leave(engine: Engine, door: "Door | None", peer: Peer, request: requests.Leave) -> Result:
    pool, name = engine.pool, peer.caller.node
    rights.require(peer.is_worker and name != pool.site.node, "whoever runs a joined node", "take it out of the pool")
    if submitted := [it.cluster for it in pool.submissions.values() if it.origin.node == name]:
        cause = f"jobs that were submitted on {name} need its files: {', '.join(map(str, submitted[:10]))}"
        raise RefusedError("busy", cause, fix="wait for them, or remove them", subject=name)
    node = pool.nodes.get(name)
    if not request.final:
        if node and not (node.record.rules.offline and not node.record.rules.until_drained):
            rules = {"offline": True, "until_drained": False, "note": "leaving the pool"}
            administration.configure_node(engine.step(), "change", name, rules)
        return {"jobs": len({task[:2] for task, _ in node.tasks()}) if node else 0}
    if node:
        drop_node(engine, node)
    Credentials(engine.store.vault).forget(name)
    log.info("the node %s has left", name)
    if door is not None:
        asyncio.get_running_loop().call_later(FAREWELL_S, _cut_off_unless_back, engine, door, name)
    return {"jobs": 0}


def drop_node(engine: Engine, node: Node, how: str = "has been revoked") -> None:
    leases.on_revoked(engine.step(), node, how)  # It has tasks still, if it crashed before it could hand them back.
    engine.commit()
    administration.configure_node(engine.step(), "delete", node.name, {})
    engine.commit()


def _cut_off_unless_back(engine: Engine, door: "Door", name: str) -> None:
    if Credentials(engine.store.vault).member(name) is None:
        door.cut_off(name)


def forget(engine: Engine, door: "Door | None", name: str) -> None:
    """A node has been deleted. Unlike a revoked one, it may join again with the token that it has."""
    Credentials(engine.store.vault).forget(name)
    if door is not None:
        door.cut_off(name)


def _full_name(engine: Engine, name: str) -> str:
    try:
        return engine.pool.node_named(name).name
    except RefusedError as error:
        error.fix = "`roost access` lists the nodes and the invitations"
        raise
