"""Who is calling. The kernel says so for a local caller, and a relay for its own, as far as its invitation allows.

A personal pool has one user, whatever their login is on each node. In a shared pool, someone for whom their node may
not speak is a guest: they can look at the queue as any user can, under a name that owns nothing.
"""

from roost.core.pool import GUEST, Caller, Site
from roost.errors import RefusedError
from roost.protocol.login import Login
from roost.protocol.requests import Grant


def local(site: Site, login: Login) -> Caller:
    _check_welcome(site, login)
    return Caller(login.name, site.node, login.groups) if login.groups else _guest(login, site.node)


def relayed(site: Site, owner: Login, node: str, grant: Grant, login: Login) -> Caller:
    if grant.is_outsider:
        return _guest(login, node)
    _check_welcome(site, login)
    if not site.shared:
        return Caller(owner.name, node, owner.groups)
    user = None
    if login.name == site.owner:
        user = login.name if grant.manager else None
    elif grant.all_users:
        user = login.name
    elif login.is_worker or login.name == grant.user:  # One person's own worker, under whatever login.
        user = grant.user
    if user is None or not login.groups:
        return _guest(login, node)
    return Caller(user, node, login.groups, may_manage=grant.manager)


def _guest(login: Login, node: str) -> Caller:
    return Caller(login.name + GUEST, node, may_manage=False)


def _check_welcome(site: Site, login: Login) -> None:
    if not (site.shared or login.is_worker):
        cause = f"this pool is {site.owner}'s own"
        raise RefusedError("denied", cause, fix="unset ROOST_HOME to use a pool of your own")
