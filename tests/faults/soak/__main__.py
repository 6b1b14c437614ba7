import argparse
import contextlib
import random
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.faults.lab import Lab, obstacle, until
from tests.faults.records import Records
from tests.faults.soak.audit import Audit, leaks_at_rest, leaks_when_down, read_history
from tests.faults.soak.mishaps import DOWN_AFTER_S, LEASE_S, Mishaps
from tests.faults.soak.workload import Workload

SUBMIT_GAP_S = 40  # On average, divided among the workers.
FAULT_GAP_S = 5
DRAIN_S = 900
VERDICTS = ("lost", "run twice at once", "doubled", "wrong in a log", "wrong", "leaked", "tracebacks")


def repeat(step, gap_s, chance, deadline):
    while time.monotonic() < deadline:
        step()
        time.sleep(chance.uniform(0, 2 * gap_s))


def drain(lab, workload):
    """Return what is still in the queue when patience ends."""

    def is_empty():
        workload.release(lab.head, workload.submissions)
        left = lab.head.run("condor_q -af JobStatus")
        time.sleep(2)
        return left.returncode == 0 and set(left.stdout.split()) <= {"5"} and not held_by_us()

    def held_by_us():
        return lab.head.run("condor_q -constraint 'HoldReasonCode == 1' -af ClusterId").stdout

    with contextlib.suppress(AssertionError):
        until(is_empty, "the queue to empty", DRAIN_S)
    return lab.head("condor_q -af:j JobStatus RemoteHost HoldReason WaitReason").splitlines()


def settled(find):
    """What `find` still finds after things have had time to settle."""
    with contextlib.suppress(AssertionError):
        until(lambda: not find(), "things to settle")
    return find()


def unfinished_logs(lab):
    text = (lab.work / "log").read_text()
    return text.count("Job submitted from") != text.count("Job terminated.") + text.count("Job was aborted")


def soak(lab, minutes, size, seed):
    """Return the figures and the findings."""
    records = Records(lab.work)
    head = lab.serve(down_after_s=DOWN_AFTER_S, lease_s=LEASE_S)
    workers = [lab.join(f"n{number + 1}") for number in range(size)]
    print(f"{size} workers have joined, in {lab.root}", flush=True)
    chances = [random.Random(f"{seed} {use}") for use in range(4)]
    workload, mishaps = Workload(records, [head, workers[0]], chances[0]), Mishaps(head, workers, chances[1])
    began = time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        users = thread.submit(repeat, workload.step, SUBMIT_GAP_S / size, chances[2], began + 60 * minutes)
        repeat(mishaps.step, FAULT_GAP_S, chances[3], began + 60 * minutes)
        mishaps.heal()
        users.result()

    findings = [("lost", f"still in the queue: {line}") for line in drain(lab, workload)]
    away = settled(lambda: [name for name, worker in lab.workers().items() if worker["state"] != "up"])
    findings += [("wrong", f"{name} has not come back") for name in away]
    settled(lambda: unfinished_logs(lab))
    leaks = settled(lambda: leaks_at_rest(lab))
    audit = Audit(workload, records, read_history(head))
    for machine in (*workers, head):
        machine("roost down")
    leaks += leaks_when_down(lab)
    lab.power_off()
    leaks += psutil.Process().children(recursive=True)  # Nothing else holds a namespace.
    findings += audit.findings + [("leaked", str(it)) for it in leaks] + [("tracebacks", it) for it in lab.tracebacks()]
    figures = {"workers": size, "minutes of faults": minutes, "faults": mishaps.counts.total()}
    figures |= {f"  {name}": count for name, count in sorted(mishaps.counts.items())}
    return figures | dict(sorted(audit.figures.items(), key=lambda it: it[0].startswith(" "))), findings


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description="Run jobs under random faults.")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--workers", type=int, default=20, choices=range(2, 251), metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if reason := obstacle():
        sys.exit(f"cannot run here: {reason}")
    lab = Lab()
    try:
        figures, findings = soak(lab, arguments.minutes, arguments.workers, arguments.seed)
    finally:
        lab.power_off()
    counts = Counter(kind for kind, _ in findings)
    for name, figure in (figures | {kind.upper(): counts[kind] for kind in VERDICTS}).items():
        print(f"{name:45}{figure:>7g}")
    if findings:
        sys.exit("\n".join([*map(": ".join, findings), f"The records and logs are kept in {lab.root}"]))
    shutil.rmtree(lab.root)


if __name__ == "__main__":
    main()
