"""Users who submit every kind of job, and now and then hold or remove one."""

import os
import re
from dataclasses import dataclass

INPUT_BYTES = 300_000
KINDS = ("plain", "transfer", "transfer", "burst", "pbs", "array", "dependent", "multi-node", "not rerunnable")


@dataclass
class Submission:
    name: str
    kind: str
    size: int = 1
    cluster: int | None = None  # If the command said that it was accepted. One that failed may have been, too.
    after: "Submission | None" = None
    removed: bool = False
    held: bool = False

    @property
    def is_condor(self):
        return self.kind in ("plain", "transfer", "burst")

    def job_name(self, index):
        return f"{self.name}-{index}"


class Workload:
    def __init__(self, records, desks, chance):
        """`desks` are the machines at which users sit."""
        self.submissions = []
        self._script, self._desks, self._chance = records.script, desks, chance
        self.input = records.script.with_name("input")
        self.input.write_bytes(os.urandom(INPUT_BYTES))

    def step(self):
        chance = self._chance
        desk, kind, ticks, roll = (
            chance.choice(self._desks),
            chance.choice(KINDS),
            chance.randint(4, 160),
            chance.random(),
        )
        self._submit(desk, kind, ticks)
        recent = [it for it in self.submissions[-6:] if it.cluster and it.kind in ("plain", "transfer", "multi-node")]
        if recent and roll < 0.1:
            recent[0].removed = True
            desk.run(f"{'condor_rm' if recent[0].is_condor else 'qdel'} {recent[0].cluster}")
        elif recent and roll < 0.25:
            recent[0].held = True
            desk.run(f"condor_hold {recent[0].cluster}")
        elif roll < 0.45:
            self.release(desk, self.submissions[-30:])

    def release(self, desk, submissions):
        """Only the holds that we made: any other is a job wrongly blamed, and must stay to be found."""
        if held := [str(it.cluster) for it in submissions if it.held]:
            desk.run(f"condor_release -constraint 'HoldReasonCode == 1 && member(ClusterId, {{{','.join(held)}}})'")

    def _submit(self, desk, kind, ticks):
        it = Submission(f"s{len(self.submissions)}", kind, {"burst": 20, "array": 4, "transfer": 2}.get(kind, 1))
        if kind == "dependent":
            it.after = next((other for other in self.submissions[::-1] if other.kind == "pbs" and other.cluster), None)
        self.submissions.append(it)
        done = desk.run(*(self._condor if it.is_condor else self._pbs)(it, 0 if kind == "burst" else ticks))
        if done.returncode == 0:
            it.cluster = int(re.match(r"\d+", done.stdout)[0])
        else:
            print(f"  {it.name} was not accepted on {desk.name}: {done.stderr.strip()[:120]!r}", flush=True)

    def _condor(self, it, ticks):
        name, transfers = it.job_name("$(Process)"), it.kind == "transfer"
        return (
            "condor_submit -terse",
            f"""
            executable = {self._script}
            arguments = {name} {ticks} {self.input.name if transfers else ""}
            output = {name}.out
            log = log
            should_transfer_files = {"YES" if transfers else "NO"}
            {f"transfer_input_files = {self.input}" if transfers else ""}
            queue {it.size}
            """,
        )

    def _pbs(self, it, ticks):
        flags = {"array": f"-t 0-{it.size - 1}%3", "multi-node": "-l nodes=2:ppn=1", "not rerunnable": "-r n"}
        after = f"-W depend=afterok:{it.after.cluster}" if it.after else ""
        output = f"{it.name}.out" if it.kind == "array" else f"{it.job_name(0)}.out"
        sister = f"pbsdsh -n 1 {self._script} {it.name}-sister {ticks} &" if it.kind == "multi-node" else ""
        script = f"{sister}\n{self._script} {it.job_name('${PBS_ARRAYID:-0}')} {ticks}\nwait\n"
        return f"qsub -o {output} -e /dev/null {flags.get(it.kind, '')} {after}", script
