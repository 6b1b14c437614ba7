import pytest

from roost.core import attempts, leases
from roost.core.orders import Stop
from roost.core.reports import Started
from tests.support.core import expr

WIDE = {"Chunks": expr("{[Count = 2; Cpus = 2]}"), "Placement": "scatter"}


def stopped(effects):
    return [it.node for it in effects if isinstance(getattr(it, "order", None), Stop)]


def test_a_quick_first_program_lets_a_slower_node_begin(core):
    core.connect("n2")
    cluster = core.run(JobUniverse=11, **WIDE)
    job = core.job(cluster)
    other = job.attempt.shares[1].node
    assert stopped(core.end(cluster)) == []
    attempts.on_started(core.step, other, Started(job.task(1), core.now))
    assert stopped(core.commit()) == [other]


@pytest.mark.parametrize(("rerunnable", "status"), [(True, "IDLE"), (False, "REMOVED")])
def test_a_silent_node_takes_the_whole_job_with_it(core, rerunnable, status):
    core.connect("n2")
    cluster = core.run(Rerunnable=rerunnable, **WIDE)
    core.start(cluster)
    first, effects = core.job(cluster).attempt.shares[0].node, []
    for _ in range(62):
        leases.on_heard(core.step, core.pool.nodes[first])
        effects += core.tick(10)
    assert stopped(effects) == [first]
    core.end(cluster, cause="stopped", code=None)
    assert core.statuses(cluster) == [status]
