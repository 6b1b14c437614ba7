import pytest

from roost.core.pool import Site
from roost.protocol.login import Login
from roost.protocol.requests import Grant
from roost.server.callers import relayed

SITE = Site(name="head", node="head", owner="root", shared=True)
ROOT = Login("root", ("root",), is_worker=True)
ADA = Login("ada", ("lab",))


@pytest.mark.parametrize(
    ("grant", "login", "user"),
    [
        (Grant(), ADA, "ada (guest)"),
        (Grant(all_users=True), ADA, "ada"),
        (Grant(all_users=True), ROOT, "root (guest)"),
        (Grant(all_users=True), Login("1234"), "1234 (guest)"),
        (Grant(user="ada"), ADA, "ada"),
        (Grant(user="ada"), Login("bob", ("lab",)), "bob (guest)"),
        (Grant(user="ada"), Login("al", ("staff",), is_worker=True), "ada"),
        (Grant(user="ada"), ROOT, "root (guest)"),
        (Grant(manager=True), ROOT, "root"),
        (Grant(manager=True), ADA, "ada (guest)"),
    ],
)
def test_a_relay_is_believed_only_as_far_as_its_grant_goes(grant, login, user):
    caller = relayed(SITE, ROOT, "n2", grant, login)
    assert (caller.user, caller.may_manage) == (user, grant.manager and "guest" not in user)
