"""Keep a pool busy through a fault, and then count. A *node* here is anything that runs a shell command."""

import json
import re
import threading
from collections import Counter
from itertools import count

from tests.faults.lab import until
from tests.faults.records import events

BATCH = 5


def roles(run):
    """By name, as seen from one node. Empty while nobody leads."""
    done = run("roost status --json")
    return {} if done.returncode else {it["name"]: it["role"] for it in json.loads(done.stdout)["failover"]["servers"]}


class Load:
    """Each node submits batch after batch. Every run of a job adds a line to one file, whatever Roost says of it."""

    def __init__(self, folder, runners):
        self._folder, self._runners = folder, runners
        self.accepted, self._stop = {name: [] for name in runners}, threading.Event()
        (folder / "mark").write_text(f'#!/bin/sh\necho "$1" >> {folder}/runs\necho "$1"\n')
        (folder / "mark").chmod(0o755)
        self._threads = [threading.Thread(target=self._submit, args=[name]) for name in runners]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _submit(self, node):
        for number in count():
            if self._stop.wait(0.1):
                return
            job = f"{node}-{number}-$(Process)"
            text = f"executable = mark\narguments = {job}\noutput = {job}.out\nlog = {node}.log\n"
            text += f"should_transfer_files = {'YES' if number % 2 else 'NO'}\nqueue {BATCH}\n"
            if self._runners[node]("condor_submit -terse", stdin=text).returncode == 0:
                self.accepted[node].append(number)

    def flows(self, *nodes):
        """Return once each of these nodes, or all, has had a submit accepted that it began after now."""
        before = {node: len(self.accepted[node]) for node in nodes or self.accepted}
        until(lambda: all(len(self.accepted[node]) > was + 1 for node, was in before.items()), "submits to be accepted")

    def audit(self):
        """Each job that was accepted ran once, ended once, is in its log once, and has its output. Gives their number.

        A submit that was refused in the midst of a fault may have been stored, but then the same holds for its jobs.
        """
        run = next(iter(self._runners.values()))

        def is_drained():
            done = run("condor_q -constraint 'regexp(\"mark$\", Cmd)' -af ClusterId")
            return (done.returncode, done.stdout) == (0, "")

        until(is_drained, "the queue to drain", 300)
        history = run("condor_history -constraint 'regexp(\"mark$\", Cmd)' -af:j Args JobStatus ExitCode NumJobStarts")
        rows = [line.split() for line in history.stdout.splitlines()]
        names = Counter(name for _, name, *_ in rows)
        accepted = {f"{node}-{it}-{job}" for node, its in self.accepted.items() for it in its for job in range(BATCH)}
        assert accepted <= names.keys() and set(names.values()) == {1}
        assert {tuple(row[2:]) for row in rows} == {("4", "0", "1")}
        assert Counter((self._folder / "runs").read_text().split()) == names
        assert all((self._folder / f"{name}.out").read_text() == f"{name}\n" for name in names)

        def logged():
            found = {job: it for node in self.accepted for job, it in events(self._folder / f"{node}.log").items()}
            return {job: re.findall("00[015]", " ".join(numbers)) for job, numbers in found.items()}

        until(lambda: sum(it.count("005") for it in logged().values()) >= len(rows), "the logs to be written")
        assert logged() == {row[0]: ["000", "001", "005"] for row in rows}
        return len(rows)
