"""A leader that is cut off or switched off, with the standby, the database and a node each on a machine of its own."""

import contextlib

import pytest

from tests.faults.lab import PORT, until
from tests.support import postgres
from tests.support.failover import Load, roles


@pytest.fixture
def url(lab):
    if not postgres.programs():
        pytest.skip("it needs PostgreSQL's server")
    machine = lab.machine("db")
    enter = ("nsenter", "--target", str(machine.init.pid), "--net")
    with contextlib.closing(postgres.Server(host=machine.address, enter=enter)) as server:
        yield server.new_database()


@contextlib.contextmanager
def cut_from_database(machine):
    rule = f"type filter hook output priority 0; ip daddr {machine.lab.machines['db'].address} drop;"
    machine("nft -f -", f"table ip cut {{\nchain output {{ {rule} }}\n}}\n")
    yield
    machine("nft delete table ip cut")


@contextlib.contextmanager
def switched_off(machine):
    machine.power_off()
    yield
    machine.reboot()


FAULTS = {"cut off": lambda it: it.cut_off(), "cut from the database": cut_from_database, "off": switched_off}


@pytest.mark.heavy
@pytest.mark.timeout(600)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_standby_serves_and_the_old_leader_comes_back_to_stand_by(lab, jobs, url, fault):
    head, node = lab.serve(store=url), lab.join("n1")
    spare = lab.machine("spare", store=url)
    assert "if spare leads, other machines cannot reach it" in spare("roost up 2>&1")
    assert "standing by for head" in spare(f"roost up --listen 0.0.0.0:{PORT}")
    lab.head = node
    jobs.submit("long")
    jobs.begun("long")
    with Load(lab.work, {"n1": node.run, "spare": spare.run}) as load:
        load.flows()
        with FAULTS[fault](head):
            load.flows()
            assert roles(node.run)["spare"] == "leader"
        until(lambda: roles(head.run) == {"head": "standby", "spare": "leader"}, "the old leader to stand by")
        load.flows()
    jobs.finish("long")
    load.audit()
