"""The `condor` fixture: HTCondor's commands, used as a user's scripts would use them.

The tests assume a pool of at least 6 cores, in which every machine has at least 2 cores and 4096 MB and can see the
test's folder. A few look up a job's process, so the machines must share a host with the tests.
"""

import os
import pwd
import re
import shlex
from dataclasses import dataclass

import pytest

STATUS = {"idle": "1", "running": "2", "removed": "3", "completed": "4", "held": "5", "suspended": "7"}
EVENT = re.compile(r"(\d{3}) \((\d{3,})\.(\d{3,})\.000\) \d{4}-\d\d-\d\d \d\d:\d\d:\d\d (.*)")


@dataclass
class Event:
    """One entry of a user log. In `body`, runs of white space are reduced to one space."""

    number: int
    job: str
    title: str
    body: list


class Condor:
    """A `job` argument is a cluster id or a "cluster.proc" string."""

    def __init__(self, sh):
        self.sh = sh
        self.clusters = []
        self.user = pwd.getpwuid(os.getuid()).pw_name

    def fails(self, command, env=None):
        """Run a command that must fail in an orderly way, and return its message."""
        done = self.sh(command, env=env, check=False)
        assert done.returncode == 1, done.stdout + done.stderr
        assert "submitted to cluster" not in done.stdout
        assert "Traceback" not in done.stderr
        return done.stderr

    # Putting work in

    def script(self, body, name="job.sh"):
        path = self.sh.write(name, body, executable=True)
        path.write_text("#!/bin/sh\n" + path.read_text() + "\n")

    def gate(self, name="go"):
        """A line of shell that waits, for two minutes at most, until the test writes the file `name`."""
        return f"for i in $(seq 2400); do [ -e {self.sh.folder / name} ] && break; sleep 0.05; done"

    def adopt(self, output):
        """The cluster id in a submit command's output. The cluster is removed when the test ends."""
        cluster = int(re.search(r"submitted to cluster (\d+)\.", output)[1])
        self.clusters.append(cluster)
        return cluster

    def submit(self, description, options="", env=None):
        self.sh.write("job.sub", description)
        return self.adopt(self.sh(f"condor_submit job.sub {options}", env=env).stdout)

    def submit_held(self, description, options="", env=None):
        """Submit jobs that will not start, in order to look at their ads."""
        return self.submit(description, f"hold=true {options}", env)

    def submit_sleeper(self, extra="", count=1):
        """Submit jobs that run until they are stopped."""
        return self.submit(f"executable = /bin/sleep\narguments = 120\n{extra}\nqueue {count}\n")

    def refused(self, description):
        """The message with which condor_submit turns a description down."""
        self.sh.write("job.sub", description)
        return self.fails("condor_submit job.sub")

    def run(self, description, options="", env=None):
        """Submit, and wait until the jobs have left the queue."""
        cluster = self.submit(description, options, env)
        self.wait(cluster)
        return cluster

    def submit_dag(self, text=None, options="", name="flow.dag"):
        if text is not None:
            self.sh.write(name, text)
        return self.adopt(self.sh(f"condor_submit_dag {options} {name}").stdout)

    def run_dag(self, text=None, options="", name="flow.dag"):
        """Run a DAG to its end and return the exit code of the job that managed it."""
        cluster = self.submit_dag(text, options, name)
        self.wait(cluster)
        return int(self.history(cluster, "ExitCode"))

    # Looking at it

    def table(self, command, *attributes):
        """One list of values for each ad that `command` selects."""
        output = self.sh(f"{command} -af:t {shlex.join(attributes)}").stdout
        return [line.split("\t") for line in output.splitlines()]

    def _by_proc(self, command, attribute):
        rows = sorted(self.table(command, "ProcId", attribute), key=lambda row: int(row[0]))
        return [value for _, value in rows]

    def attrs(self, job, attribute):
        """The value of an attribute or expression for each queued job, in the order of their ids."""
        return self._by_proc(f"condor_q {job}", attribute)

    def attr(self, job, attribute):
        (value,) = self.attrs(job, attribute)
        return value

    def histories(self, job, attribute):
        """As `attrs`, for the jobs that have left the queue."""
        return self._by_proc(f"condor_history {job}", attribute)

    def history(self, job, attribute):
        (value,) = self.histories(job, attribute)
        return value

    def words(self, command):
        """The lines that a command prints, each split at white space. Blank lines are left out."""
        return [line.split() for line in self.sh(command).stdout.splitlines() if line.strip()]

    def events(self, log="job.log"):
        events = []
        for entry in self.sh.read(log).split("\n...\n")[:-1]:
            first, *rest = entry.splitlines()
            match = EVENT.fullmatch(first)
            assert match, f"not the first line of an event: {first!r}"
            number, cluster, proc, title = match.groups()
            body = [" ".join(line.split()) for line in rest if line.strip()]
            events.append(Event(int(number), f"{int(cluster)}.{int(proc)}", title, body))
        return events

    def event(self, number, log="job.log"):
        """The first event with this number, once it has been written."""
        return self.sh.until(
            lambda: next((event for event in self.events(log) if event.number == number), None), f"event {number:03}"
        )

    def story(self, log="job.log", job=None):
        """The event numbers in a log, without the optional ones: size updates (006) and file transfers (040)."""
        return [e.number for e in self.events(log) if e.number not in (6, 40) and job in (None, e.job)]

    # Waiting for it

    def wait(self, job):
        self.sh.until(lambda: not self.attrs(job, "JobStatus"), f"{job} to leave the queue")

    def wait_for(self, job, status):
        """Wait until all of `job` is idle, running, held and so on."""
        self.sh.until(lambda: set(self.attrs(job, "JobStatus")) == {STATUS[status]}, f"{job} to be {status}")

    def wait_for_file(self, name):
        path = self.sh.folder / name
        self.sh.until(lambda: path.exists() and path.stat().st_size, f"something in {name}")
        return path.read_text()

    def wait_for_empty_pool(self):
        self.sh.until(lambda: not self.table("condor_q -allusers", "ClusterId"), "an empty queue")
        busy = "condor_status -constraint 'State != \"Unclaimed\" || Cpus < TotalCpus'"
        self.sh.until(lambda: not self.table(busy, "Name"), "every machine to be free")


@pytest.fixture
def condor(request, sh):
    condor = Condor(sh)
    if request.node.get_closest_marker("alone"):
        condor.wait_for_empty_pool()
    yield condor
    if condor.clusters:
        sh("condor_rm " + " ".join(map(str, condor.clusters)), check=False)
