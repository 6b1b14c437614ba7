"""Real workflow tools, unmodified, each on a fresh pool. The examples are taken from the guide, so it cannot drift.

The tools live in an environment of their own, as they would for a user:

    python3 -m venv .venv-clients && .venv-clients/bin/pip install --no-deps -r tests/clients/requirements.txt
    .venv/bin/pytest -m clients
"""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.guides import blocks
from tests.support.shell import Shell

ROOT = Path(__file__).parents[2]
ENVIRONMENT = ROOT / ".venv-clients"
PATIENCE_S = 55
# Toil can publish only what it has recorded. Parsl's switch is in the example, and the other tools have none.
NO_USAGE_REPORTS = {"TOIL_HISTORY": "False"}


class User:
    """Somebody with the tools installed, an empty folder and an empty pool."""

    def __init__(self, sh):
        self.sh = sh

    def copy_example(self, heading, word=""):
        """Save the files in a section of the guide, and return its one command that has `word` in it.

        A block is a file if it opens with its name as a comment. Every line of any other block is a command.
        """
        commands = []
        for _, block in blocks("workflow-tools.md", heading):
            if named := re.match(r"# (\S+)\n", block):
                self.sh.write(named[1], block)
            else:
                commands += block.splitlines()
        (command,) = (it for it in commands if word in it)
        return command

    def run_example(self, heading, word=""):
        return self.sh(self.copy_example(heading, word)).stdout

    def run_program(self, name, *arguments, prefix=""):
        """Run one of `programs`, and return the JSON that it prints last."""
        program = Path(__file__).parent / "programs" / name
        command = prefix + shlex.join(["python", str(program), *arguments])
        return json.loads(self.sh(command).stdout.splitlines()[-1])

    def queue(self, attribute="JobStatus"):
        return self.sh(f"condor_q -af {attribute}").stdout.split()

    def history(self, attribute):
        """The attribute of every job that there has been, oldest first, once the tool has left none in the queue."""
        self.sh.until(lambda: not self.queue(), "the queue to be empty")
        rows = self.sh(f"condor_history -af ClusterId ProcId {attribute}").stdout.splitlines()
        jobs = sorted((int(cluster), int(index), value) for cluster, index, value in (it.split(" ", 2) for it in rows))
        return [value for _, _, value in jobs]


@pytest.fixture
def user(tmp_path, new_pool):
    assert ENVIRONMENT.exists(), f"the tools are not installed; {__file__} says how"
    env = new_pool().up("head", "--cpus", "4").env()
    (tmp_path / "tmp").mkdir()
    env |= {"PATH": f"{ENVIRONMENT}/bin:{env['PATH']}", "TMPDIR": str(tmp_path / "tmp"), **NO_USAGE_REPORTS}
    return User(Shell(tmp_path, env, PATIENCE_S))
