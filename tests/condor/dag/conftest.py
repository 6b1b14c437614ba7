import pytest

STEP = """
    #!/bin/sh
    # Notes its words. If there is a file FIRSTWORD.wait, it waits until that goes.
    echo "$*" >> {folder}/trace
    while [ -e {folder}/$1.wait ]; do sleep 0.05; done
"""


class Steps:
    """step.sh, and step.sub which runs it with the node's name."""

    def __init__(self, sh):
        self.sh = sh
        sh.write("step.sh", STEP.format(folder=sh.folder), executable=True)
        sh.write("step.sub", "executable = step.sh\narguments = $(JOB)\nqueue\n")
        sh.write("trace", "")

    @property
    def trace(self):
        return self.sh.read("trace").splitlines()

    def block(self, *names):
        for name in names:
            self.sh.write(f"{name}.wait", "")

    def let_go(self, name):
        (self.sh.folder / f"{name}.wait").unlink()

    def reach(self, name, times=1):
        self.sh.until(lambda: self.trace.count(name) >= times, f"{name} to start")


@pytest.fixture
def steps(sh):
    return Steps(sh)
