"""Hold what the jobs recorded against what was submitted, delivered, logged and kept in history."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults.records import events

ENDS_OF_A_RUN = ("004", "005", "009", "024")


class Past(NamedTuple):
    status: str
    exit_code: str
    starts: str
    reason: str


def read_history(head):
    history = defaultdict(list)
    listing = head("condor_history -af ClusterId ProcId JobStatus ExitCode NumJobStarts RemoveReason")
    for cluster, index, *past in (line.split(None, 5) for line in listing.splitlines()):
        history[f"{cluster}.{index}"].append(Past(*past))
    return history


class Audit:
    def __init__(self, workload, records, history):
        self.figures, self.findings = Counter(), []
        self._records, self._history, self._input = records, history, workload.input
        self._work = workload.input.parent
        self._events = events(self._work / "log")
        for submission in workload.submissions:
            self._submission(submission)

    def _find(self, kind, name, what):
        self.findings.append((kind, f"{name}: {what}"))

    def _submission(self, it):
        runs = [run for index in range(it.size) for run in self._records.runs(it.job_name(index))]
        clusters = {int(run.task.partition(".")[0]) for run in runs} | {it.cluster} - {None}
        self.figures["submissions accepted" if clusters else "submissions refused"] += 1
        if len(clusters) > 1:
            self._find("doubled", it.name, f"one command made the clusters {sorted(clusters)}")
        for cluster in clusters:
            for index in range(it.size):
                self._job(it, index, f"{cluster}.{index}")
        if it.after and runs and not self._records.followed(it.job_name(0), it.after.job_name(0)):
            self._find("wrong", it.name, f"it ran before {it.after.name} had ended")

    def _job(self, it, index, job):
        name, pasts = it.job_name(index), self._history.get(job, [])
        runs, label = self._records.runs(name), f"{name} ({it.kind}, {job})"
        self.figures.update({"jobs": 1, f"  {it.kind}": 1, "runs": len(runs), "jobs that ran again": len(runs) > 1})
        if self._records.overlap(name) or self._records.overlap(f"{it.name}-sister"):
            self._find("run twice at once", label, runs)
        if len({run.task for run in runs}) < len(runs) or (it.kind == "not rerunnable" and len(runs) > 1):
            self._find("doubled", label, f"it may run only once, but: {runs}")
        if len(pasts) != 1:
            self._find("doubled" if pasts else "lost", label, f"history has {pasts}")
            return
        [past] = pasts
        if past.status == "4":
            self.figures["completed"] += 1
            self._result(it, index, label, runs, past)
        elif it.removed:
            self.figures["removed by their user"] += 1
        elif it.kind == "not rerunnable" and "not rerunnable" in past.reason:
            self.figures["ended by a fault, being not rerunnable"] += 1
        else:
            self._find("lost", label, f"nobody removed it, but history has {past}")
        if it.is_condor:
            self._log(label, self._events.get(job, []), past)

    def _result(self, it, index, label, runs, past):
        name = it.job_name(index)
        output = self._work / (f"{it.name}.out-{index}" if it.kind == "array" else f"{name}.out")
        if not (runs and runs[-1].ended and past.exit_code == "0"):
            self._find("lost", label, f"history has {past}, but its runs were {runs}")
        elif not (output.exists() and runs[-1].task in output.read_text().split()):
            self._find("lost", label, f"{output.name} is not that of its last run, {runs[-1]}")
        elif it.kind == "transfer":
            result = self._work / f"{name}.result"
            if not (result.exists() and result.read_bytes() == self._input.read_bytes()):
                self._find("lost", label, f"{result.name} is missing or damaged")

    def _log(self, label, numbers, past):
        self.figures["log events"] += len(numbers)
        ends = [it for it in numbers if it in ("005", "009")]
        runs = "".join("(" if it == "001" else ")" for it in numbers if it == "001" or it in ENDS_OF_A_RUN)
        starts = 0 if past.starts == "undefined" else int(past.starts)
        wanted = (1, starts, ["005" if past.status == "4" else "009"])
        if (numbers.count("000"), numbers.count("001"), ends) != wanted or "((" in runs or numbers[0] != "000":
            self._find("wrong in a log", label, f"{' '.join(numbers)}, for {past}")


def leaks_at_rest(lab):
    """With the queue empty and the pool still up."""
    found = list(lab.work.glob(".roost-*"))
    for machine in lab.machines.values():
        for pattern in ("execute/*/dir_*", "archives/*", "spool/*"):
            found += machine.home.glob(pattern)
        found += [(machine.name, it) for role in ("job", "transfer") for it in machine.processes(role)]
    return found


def leaks_when_down(lab):
    machines = lab.machines.values()
    return [it for machine in machines for it in (*machine.processes(), *machine.home.glob("execute/*"))]
