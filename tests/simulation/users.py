"""What people do to a simulated pool, at the worst moments."""

from roost.core import actions, administration, policy
from roost.core.description import Dependency, Part
from roost.core.job import Status
from roost.errors import RefusedError
from tests.support.core import OWNER, Caller, expr

TRAITS = [
    {"RequestCpus": 2},
    {"RequestMemory": 1500},
    {"JobPrio": 5},
    {"JobPrio": {"source": "{index} % 3"}},
    {"Requirements": expr('Machine != "n2"')},
    {"Requirements": {"source": 'Machine != "n{index}"'}},
    {"Rank": expr('Machine == "n3"')},
    {"Rerunnable": False},
    {"SubmitOnHold": True},
    {"SubmitOnHold": expr("ProcId % 2 == 1")},
    {"ShouldTransferFiles": "YES"},
    {"ShouldTransferFiles": "YES", "Linger": True},
    {"OnExitRemove": expr("ExitCode == 0 || NumJobCompletions > 2")},
    {"OnExitHold": expr("ExitCode != 0"), "PeriodicRelease": True},
    {"LeaveJobInQueue": expr("JobStatus == 4")},
    {"ConcurrencyLimits": "licence"},
    {"JobUniverse": 12},
    {"Chunks": expr("{[Count = 2; Cpus = 2]}"), "Placement": "scatter"},
    {"Chunks": expr("{[Count = 5; Cpus = 1]}"), "Placement": "free"},
    {"Chunks": expr("{[Count = 3; Cpus = 1]}"), "Placement": "free", "JobUniverse": 11, "ShouldTransferFiles": "YES"},
]
LIMITS = [None] * 5 + [{"max_running": 2}, {"max_materialize": 2}, {"max_idle": 2}]


def submit(world):
    random, core = world.random, world.core
    world.commit()  # As before every request, so that a job that has just left the queue is found in history.
    traits = {name: field for it in random.sample(TRAITS, random.randrange(3)) for name, field in it.items()}
    if traits.get("Chunks") and ("Requirements" in traits or traits.get("JobUniverse") == 12):
        del traits["Chunks"]  # It could never run.
    if random.random() < 0.1:
        traits["DeferralTime"] = int(core.now) + 20
    after = []
    if world.accepted and random.random() < 0.25:
        until = random.choice(["started", "succeeded", "failed", "ended"])
        after = [Dependency(until, random.choice(world.accepted), random.choice([None, 0]))]
    parts = [Part(random.choice([1, 1, 3, 12]))] + [Part(2, first=50, stride=5)] * (random.random() < 0.2)
    caller = Caller(OWNER.user, random.choice(list(world.machines)))
    if caller.node in core.pool.nodes:
        core.submit(parts=parts, after=after, limits=random.choice(LIMITS), caller=caller, **traits)


def meddle(world):
    random, core = world.random, world.core
    jobs = [job for submission in core.pool.submissions.values() for job in submission.queued()]
    placed = [job for job in jobs if job.attempt]
    if not jobs:
        return
    step, job = core.step, random.choice(placed if placed and random.random() < 0.7 else jobs)
    random.choice(
        [
            lambda: actions.hold(step, job, ["user"], "held", lets_run=random.random() < 0.3),
            lambda: actions.release(step, job, ["user"], "released"),
            lambda: actions.remove(step, job, "removed", collect=random.random() < 0.5),
            lambda: actions.force(step, job),
            lambda: actions.purge(step, job, "purged"),
            lambda: actions.vacate(step, job, "vacated", only_rerunnable=True),
            lambda: actions.freeze(step, job, random.random() < 0.5),
            lambda: actions.edit(step, job, {"JobPrio": random.randrange(10)}),
            lambda: actions.edit(step, job, {"RequestMemory": random.choice([100, 1000])}),
            lambda: actions.swap(step, job, job if (it := random.choice(jobs)).label == job.label else it),
        ]
    )()


def manage(world):
    random, step = world.random, world.core.step
    try:
        if random.random() < 0.5:
            administration.configure_queue(step, "change", "batch", {"started": random.random() < 0.7})
        else:
            name = random.choice(list(world.machines))
            administration.configure_node(step, "change", name, {"offline": random.random() < 0.3})
    except RefusedError as error:
        assert error.code == "unknown_node"


def patrol(world):
    for submission in policy.policed(world.core.pool):
        for job in policy.suspects(world.core.pool, submission):
            policy.check_job(world.core.step, job)


def clear_the_way(world):
    """Undo all that keeps a job waiting for a person."""
    core = world.core
    if not core.pool.ledger.queues["batch"].started:
        administration.configure_queue(core.step, "change", "batch", {"started": True})
    for name in [name for name, node in core.pool.nodes.items() if node.record.rules.offline]:
        administration.configure_node(core.step, "change", name, {"offline": False})
    for job in (job for submission in list(core.pool.submissions.values()) for job in submission.queued()):
        if job.holds:
            actions.release(core.step, job, ["user"], "released")
        elif job.status == Status.SUSPENDED:
            actions.freeze(core.step, job, False)
        elif job.status == Status.COMPLETED:
            actions.remove(core.step, job, "collected")
