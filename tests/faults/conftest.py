import shutil

import pytest

from tests.faults.lab import Lab, obstacle, until
from tests.faults.records import FOR_EVER, Records, events


class Jobs(Records):
    """Jobs are known by their names here. Unless they are given `ticks`, they run until `finish`."""

    def __init__(self, lab):
        super().__init__(lab.work)
        self.lab, self.ids = lab, {}

    def describe(self, name, ticks=FOR_EVER, **keys):
        arguments = f"{name} {ticks} {keys.get('transfer_input_files', '')}"
        keys = {"executable": self.script, "arguments": arguments, "log": "log", "output": f"{name}.out", **keys}
        return "".join(f"{key} = {value}\n" for key, value in keys.items()) + "queue\n"

    def submit(self, name, ticks=FOR_EVER, **keys):
        self.ids[name] = self.lab.head("condor_submit -terse", self.describe(name, ticks, **keys)).split()[0]
        return self.ids[name]

    def qsub(self, name, flags="", ticks=FOR_EVER):
        printed = self.lab.head(f"qsub -o {name}.out -j oe {flags}", f"{self.script} {name} {ticks}\n")
        self.ids[name] = printed.partition(".")[0] + ".0"
        return self.ids[name]

    def get(self, name, attributes):
        job = self.ids[name]
        return self.lab.head(f"condor_q {job} -af {attributes}") or self.lab.head(
            f"condor_history {job} -af {attributes}"
        )

    def begun(self, name, times=1):
        until(lambda: len(self.runs(name)) >= times, f"run {times} of {name}")
        return self.runs(name)[times - 1]

    def reaches(self, name, status):
        until(lambda: self.get(name, "JobStatus") == str(status), f"{name} to have status {status}")

    def events(self, name):
        return events(self.lab.work / "log").get(self.ids[name], [])

    def finish(self, name, runs=1):
        """It succeeds after that many runs, one at a time, and was never held."""
        self.let_end(name)
        self.reaches(name, 4)
        assert [run.ended for run in self.runs(name)] == [False] * (runs - 1) + [True]
        assert not self.overlap(name)
        assert self.get(name, "ExitCode") == "0"
        assert "012" not in self.events(name)


@pytest.fixture
def lab():
    if reason := obstacle():
        pytest.skip(reason)
    lab = Lab()
    yield lab
    lab.power_off()
    tracebacks = lab.tracebacks()
    for path in sorted(lab.root.glob("*/logs/*")):
        print(path, path.read_text(errors="replace")[-2000:], sep="\n")  # Shown if the test has failed.
    shutil.rmtree(lab.root)
    assert not tracebacks


@pytest.fixture
def jobs(lab):
    return Jobs(lab)
