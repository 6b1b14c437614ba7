"""What people ask of a simulated pool, in real requests and at the worst moments."""

import json
from itertools import count

from roost.core.job import Status
from tests.support.core import OWNER, expr

USERS = [OWNER.user, OWNER.user, "guest"]
MANY = 110  # Enough for the jobs to be removed in bulk.
TRAITS = [
    {"RequestCpus": 2},
    {"RequestMemory": 1500},
    {"JobPrio": 5},
    {"JobPrio": {"source": "{index} % 3"}},
    {"Requirements": expr('Machine != "n2"')},
    {"Requirements": {"source": 'Machine != "n{index}"'}},
    {"Rank": expr('Machine == "n3"')},
    {"Rerunnable": False},
    {"Rerunnable": False},
    {"SubmitOnHold": True},
    {"SubmitOnHold": expr("ProcId % 2 == 1")},
    {"ShouldTransferFiles": "YES"},
    {"ShouldTransferFiles": "YES", "Linger": True},
    {"OnExitRemove": expr("ExitCode == 0 || NumJobCompletions > 2")},
    {"OnExitHold": expr("ExitCode != 0"), "PeriodicRelease": True},
    {"LeaveJobInQueue": expr("JobStatus == 4")},
    {"ConcurrencyLimits": "licence"},
    {"WallTimeLimit": 8},
    {"Arguments": "stubborn"},
    {"Arguments": "stubborn", "JobMaxVacateTime": 60, "Cmd": "/bin/long"},
    {"JobUniverse": 12, "Environment": "SLOTLESS=1"},
    {"Chunks": expr("{[Count = 2; Cpus = 2]}"), "Placement": "scatter"},
    {"Chunks": expr("{[Count = 5; Cpus = 1]}"), "Placement": "free"},
    {"Chunks": expr("{[Count = 3; Cpus = 1]}"), "Placement": "free", "JobUniverse": 11, "ShouldTransferFiles": "YES"},
]
LIMITS = [{}] * 5 + [{"max_running": 2}, {"max_materialize": 2}, {"max_idle": 2}]
SIZES = {"/bin/quick": [1, 6, 14], "/bin/short": [1, 1, 3], "/bin/long": [1, 1, 2]}
ACTS = [
    {"action": "hold"},
    {"action": "hold"},
    {"action": "hold", "let_run": True},
    {"action": "hold", "holds": ["operator"]},
    {"action": "release"},
    {"action": "release"},
    {"action": "remove"},
    {"action": "remove", "collect": True},
    {"action": "force"},
    {"action": "purge"},
    {"action": "rerun"},
    {"action": "rerun", "grace_s": 0},
    {"action": "suspend"},
    {"action": "continue"},
    {"action": "signal", "signal": 15},
    {"action": "edit", "edits": {"JobPrio": 7}},
    {"action": "edit", "edits": {"RequestMemory": 1000}},
    {"action": "edit", "edits": {"WallTimeLimit": 3}},
    {"action": "edit", "edits": {"Rerunnable": True}},
    {"action": "edit", "edits": {"ArrayLimit": 0}},
    {"action": "edit", "edits": {"ArrayLimit": 3}},
    {"action": "swap"},
]
SEQUELS = {Status.REMOVED: "force", Status.HELD: "release", Status.SUSPENDED: "continue"}
REFUSALS = {"bad_dependency", "unknown_job", "unknown_node", "invalid", "infeasible"}  # That such requests may earn.


class Users:
    def __init__(self, world):
        self._world, self._random = world, world.random
        self._keys = map(str, count())
        self.unanswered = 0  # Submissions.

    def submit(self):
        world, random = self._world, self._random
        ad = {"Cmd": random.choice(list(SIZES)), "ShouldTransferFiles": random.choice(["NO", "NO", "IF_NEEDED"])}
        ad |= {name: field for it in random.sample(TRAITS, random.randrange(3)) for name, field in it.items()}
        if "Chunks" in ad and ("Requirements" in ad or "Environment" in ad):
            del ad["Chunks"]  # It could never run.
        if random.random() < 0.1:
            ad["DeferralTime"] = int(world.timeline.date()) + 10
        parts = [{"count": random.choice(SIZES[ad["Cmd"]])}]
        parts += [{"count": 2, "first": 50, "stride": 5}] * (random.random() < 0.1)
        if random.random() < 0.01:
            parts, ad["SubmitOnHold"] = [{"count": MANY}], True
        after = []
        if world.witness.clusters and random.random() < 0.25:
            cluster = random.choice(list(world.witness.clusters.values())[-4:])
            until = random.choice(["started", "succeeded", "failed", "ended"])
            after = [{"until": until, "cluster": cluster, "index": random.choice([None, 0, 0, 4])}]
        user = random.choice(USERS)
        description = {"ad": ad | {"Iwd": "/work", "UserLog": f"{user}.log"}, "parts": parts, **random.choice(LIMITS)}
        self.send_submission(description, user, after)

    def send_submission(self, description, user=OWNER.user, after=()):
        """Again and again, until it is answered."""
        world, machine, key = self._world, self._world.some_machine(), next(self._keys)

        def send():
            self._ask(machine, user, "submit", on_answer, key=key, description=description, after=after)

        def on_answer(answer):
            if answer is None:
                world.counts["a submission is retried"] += 1
                world.nature.later(world.random.choice([0.01, 4]), send)
                return
            self.unanswered -= 1
            if "ok" in answer:
                world.witness.on_accepted(key, answer["ok"]["cluster"])

        self.unanswered += 1
        send()

    def meddle(self, job=None):
        random = self._random
        jobs = [job for it in self._world.store.pool.submissions.values() for job in it.queued(0, 15)]
        if not jobs:
            return
        placed = [job for job in jobs if job.attempt]
        job = job or random.choice(placed if placed and random.random() < 0.7 else jobs)
        act = random.choice(ACTS)
        if job.status in SEQUELS and random.random() < 0.5:
            act = {"action": SEQUELS[job.status]}
        big = job.submission.template.size == MANY
        ids = [(job.submission.cluster, None if big or random.random() < 0.2 else job.index)]
        if big:
            act = {"action": "remove"}
        elif act["action"] == "swap":
            ids = [(it.submission.cluster, it.index) for it in (job, random.choice(jobs))]
        self.act(ids, **act)

    def manage(self):
        if self._random.random() < 0.5:
            self._configure("queue", "batch", started=self._random.random() < 0.7)
        else:
            self._configure("node", self._world.some_machine().name, offline=self._random.random() < 0.3)

    def clear_the_way(self):
        """Undo all that keeps a job waiting for a person, and nothing else."""
        pool = self._world.store.pool
        if not pool.ledger.queues["batch"].started:
            self._configure("queue", "batch", started=True)
        for name in [name for name, node in pool.nodes.items() if node.record.rules.offline]:
            self._configure("node", name, offline=False)
        remedies = {"release": [], "continue": [], "remove": []}
        for cluster, submission in pool.submissions.items():
            if submission.template.size == MANY:
                remedies["remove"].append((cluster, None))
                continue
            for job in submission.queued():
                if job.holds:
                    remedies["release"].append((cluster, job.index))
                elif job.status in (Status.SUSPENDED, Status.COMPLETED):
                    remedies["continue" if job.status == Status.SUSPENDED else "remove"].append((cluster, job.index))
        for action, ids in remedies.items():
            if ids:
                self.act(ids, action=action)

    def act(self, ids, **fields):
        def on_answer(answer):
            done = answer and any("done" in result for result in answer.get("ok", {}).get("results", []))
            self._world.counts[f"users: {fields['action']}"] += bool(done)

        select = {"ids": ids}
        self._ask(self._world.server.host, OWNER.user, "act", on_answer, select=select, key=next(self._keys), **fields)

    def _configure(self, kind, name, **values):
        self._ask(self._world.server.host, OWNER.user, "configure", lambda _: None, kind=kind, name=name, values=values)

    def _ask(self, machine, user, op, on_answer, **fields):
        def read(lines):
            answer = json.loads(lines[-1]) if lines[-1] else None
            if answer and answer.get("error", {}).get("code") == "no_room":
                answer = None
            if answer and "error" in answer:
                assert answer["error"]["code"] in REFUSALS, answer
            on_answer(answer)

        machine.ask(self._world.nature, user, op, read, **fields)
