import pytest
from msgspec.structs import replace

from roost.core import hosting, leases
from roost.core.description import Part
from roost.core.job import Status
from roost.core.pool import Caller
from roost.core.reports import Disks, Hosting, Offer
from roost.scheduling.explanation import why_waiting
from tests.support.core import Core, offer

ADA = Caller("ada", "n1.lab.example", ("lab",))
ROOTS = Hosting(switches=True, fallback="nobody")


def pool_of(worker, *, head=None):
    core = Core(shared=True)
    core.connect(ADA.node, head or Offer([], {"UidDomain": "lab.example"}, hosting=ROOTS))
    core.connect("n2", worker)
    return core


def reason(core, cluster, index=0):
    waiting = why_waiting(core.scheduler, core.pool.find(cluster, index), core.now)
    return waiting and waiting.text


@pytest.mark.parametrize(
    ("theirs", "ours", "trusts", "account"),
    [
        ("lab.example", "LAB.example", False, "ada"),
        ("lab.example", "other.example", True, "nobody"),
        ("b.example", "b.example", False, "nobody"),
        ("b.example", "b.example", True, "ada"),
        ("lab.example", "*", False, "ada"),
    ],
)
def test_the_account_follows_the_uid_domains(theirs, ours, trusts, account):
    worker = replace(offer(UidDomain=ours), hosting=replace(ROOTS, trusts_domain=trusts))
    core = pool_of(worker, head=Offer([], {"UidDomain": theirs}, hosting=ROOTS))
    origin = core.pool.submissions[core.submit(caller=ADA)].origin
    assert hosting.account_for(core.pool.nodes, origin, core.pool.nodes["n2"]) == account


def test_a_job_waits_for_its_owners_account_and_starts_when_that_appears():
    worker = replace(offer(UidDomain="lab.example"), hosting=replace(ROOTS, accounts={"ada": False}))
    core = pool_of(worker)
    cluster = core.submit(caller=ADA)
    core.commit()
    assert "the user ada is unknown on n2" in reason(core, cluster)
    leases.on_offered(core.step, core.pool.nodes["n2"], replace(worker, hosting=ROOTS))
    core.commit()
    assert core.pool.find(cluster, 0).status == Status.RUNNING


def test_a_local_job_of_a_deleted_user_waits_too():
    core = pool_of(offer(), head=Offer([], {}, hosting=replace(ROOTS, accounts={"ada": False})))
    cluster = core.submit(caller=ADA, JobUniverse=12)
    core.commit()
    assert f"the user ada is unknown on {ADA.node}" in reason(core, cluster)


def test_the_jobs_of_one_submission_are_judged_by_their_own_folders_in_few_shapes():
    def disks(host):
        return Disks(host, {"/": (host, "/"), "/home": ("nfs:192.0.2.1", "/home")}, [])

    core = Core()
    core.connect(ADA.node, Offer([], {"FileSystemDomain": "lab"}, disks=disks("n1")))
    folders = [f"/tmp/{number}" for number in range(50)] + ["/home/ada"]
    parts = [Part(len(folders), columns=[folders])]
    cluster = core.submit(caller=ADA, parts=parts, Iwd={"column": 0}, ShouldTransferFiles="NO")
    core.commit()
    core.connect("n2", replace(offer(FileSystemDomain="lab"), disks=disks("n2")))
    assert [job.index for job in core.pool.submissions[cluster].jobs.values() if job.attempt] == [50]
    assert "is not seen by n2" in reason(core, cluster, 7)
    assert len(core.scheduler.lines.all) <= 2
