"""pbsdsh: inside a job, run a program once for each line of the node file.

As in Torque, what the tasks write goes to the job's own output unless `-o` is given, and a task that fails is named
on standard error but does not make pbsdsh fail.
"""

from __future__ import annotations

import os
import resource
import select
import signal
import sys
import threading

from roost.client.command import complain, run
from roost.client.inside import RETURN_S, Inside, portable_environment
from roost.client.visiting import FOREVER, Signalled, Visit, converse, raise_on_signals
from roost.errors import InputError, RoostError, quote
from roost.home import Home
from roost.pbs.options import Given, Option, Syntax
from roost.protocol.visit import END_OF_INPUT

NAME = "pbsdsh()"  # As Torque signs its messages.
STARTERS = 16  # Tasks that are being started at once.

PBSDSH = Syntax(
    "pbsdsh",
    "program [args]...",
    (
        Option("c", "copies", "Run on only the first so many lines of the node file."),
        Option("n", "nodenumber", "Run once, on this line of the node file, counted from 0."),
        Option("h", "hostname", "Run once, on this node; with hostname/N, on that node's line N."),
        Option("u", "", "Run once on each node."),
        Option("s", "", "Run the tasks one after another."),
        Option("o", "", "Send the tasks' output to that of pbsdsh, not to the job's."),
        Option("e", "name[=[value]][,...]", "Pass these variables, with the given value or else the present one."),
        Option("E", "", "Pass all variables."),
        Option("v", "", "Report each task's start and exit status."),
    ),
)


def _parse(arguments: list[str]) -> tuple[Given, list[str]]:
    """Options end at the program's name."""
    with_value = [option.name for option in PBSDSH.options.values() if option.value]
    count = 0
    while count < len(arguments) and (word := arguments[count]).startswith("-") and word != "--":
        first = next((place for place, letter in enumerate(word) if letter in with_value), None)
        count += 2 if first == len(word) - 1 else 1
    given, command = PBSDSH.parse(arguments[:count]), arguments[count:]
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        raise PBSDSH.error("must specify a program")
    if "c" in given and ("n" in given or "h" in given):
        raise PBSDSH.error("-c cannot be combined with -n or -h")
    return given, command


def _number(text: str, what: str, least: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= least):
        raise PBSDSH.error(f"{what} needs a whole number of at least {least}, not {quote(text)}")
    return int(text)


def _choose(given: Given, job: Inside) -> list[tuple[int, int]]:
    """For each task, its line of the node file and its rank."""
    lines = list(enumerate(rank for rank, (_, count) in enumerate(job.ranks) for _ in range(count)))
    if "h" in given:
        host, _, nth = given["h"].partition("/")
        ranks, skipped = job.ranks_on(host), _number(nth or "0", "-h HOST/N", 0)
        if not (lines := [line for line in lines if line[1] in ranks][skipped:]):
            raise RoostError(f"{quote(given['h'])} not found", fix="$PBS_NODEFILE lists the job's nodes")
        return lines[:1]
    if "u" in given:
        lines = sorted({job.ranks[rank][0]: (line, rank) for line, rank in reversed(lines)}.values())
    first = _number(given["n"], "-n", 0) if "n" in given else 0
    end = first + 1 if "n" in given else _number(given["c"], "-c", 1) if "c" in given else len(lines)
    if end > len(lines):
        raise RoostError(f"only {len(lines)} nodes available")
    return lines[first:end]


def _variables(given: Given) -> dict[str, str]:
    """Of -e and -E, the later wins."""
    variables: dict[str, str] = {}
    for letter, text in given.pairs:
        if letter == "E":
            variables |= portable_environment()
        elif letter == "e":
            for name, equals, value in (item.partition("=") for item in text.split(",") if item):
                variables[name] = value if equals else os.environ.get(name, "")
    return variables


class Tasks:
    """The visits that run the program, by task, and the one that takes their output to the job's."""

    def __init__(self, relay: Visit | None, *, verbose: bool) -> None:
        self.running: dict[int, Visit] = {}
        self.failed = False
        self._relay, self._verbose = relay, verbose

    def start(self, visits: dict[int, Visit]) -> None:
        waiting = iter(list(visits.items()))

        def work() -> None:
            for task, visit in waiting:
                self._start(task, visit)

        # Daemons, since one may be waiting for a node when we are interrupted.
        threads = [threading.Thread(target=work, daemon=True) for _ in range(min(STARTERS, len(visits)))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _start(self, task: int, visit: Visit) -> None:
        try:
            visit.open()
        except RoostError as error:
            self._fail(f"spawn failed on node {task}", error)
            return
        visit.channel.send(END_OF_INPUT)
        if self._relay:
            visit.output = self._relay.channel.send
        self.running[task] = visit
        if self._verbose:
            sys.stderr.write(f"{NAME}: spawned task {task}\n")

    def _fail(self, what: str, error: RoostError) -> None:
        complain(NAME, RoostError(error.cause, where=what, fix=error.fix))
        self.failed = True

    def finish(self) -> None:
        relay, stirred = self._relay, list(self.running)
        while True:
            for task in stirred:
                self._step(task, self.running[task])
            if relay:
                relay.step()
            if not self.running:
                return
            poll, tasks = select.poll(), {}
            if relay:
                relay.channel.watch(poll)
            for task, visit in self.running.items():
                if visit.channel.sock and not (relay and relay.channel.full):
                    visit.channel.watch(poll)
                    tasks[visit.channel.sock.fileno()] = task
            stirred = [tasks[descriptor] for descriptor, _ in poll.poll() if descriptor in tasks]

    def _step(self, task: int, visit: Visit) -> None:
        try:
            visit.step()
        except RoostError as error:
            self._fail(f"task {task}", error)
        else:
            if visit.code is None:
                return
            if visit.code or self._verbose:
                status = visit.code if visit.code >= 0 else 256 - visit.code
                print(f"{NAME}: task {task} exit status {status}", file=sys.stderr)
        self.running.pop(task).leave()


def pbsdsh(arguments: list[str]) -> int:
    try:
        given, command = _parse(arguments)
        if "PBS_ENVIRONMENT" not in os.environ:
            raise RoostError("not executing under PBS", fix="call it from a job's script")
        job = Inside()
        chosen = _choose(given, job)
    except InputError as error:
        error.status = 1
        raise
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(usual + len(chosen), most), most))

    def visit(rank: int, **wish: object) -> Visit:
        return Visit(Home.current(), job.place(rank), {**wish, "return_s": RETURN_S}, FOREVER)

    relay = visit(0, kind="relay", numbers=len(chosen))
    tasks = Tasks(None if "o" in given else relay, verbose="v" in given)
    variables, farewell = _variables(given), signal.SIGHUP.value
    raise_on_signals()
    try:
        visits = {
            line: visit(
                rank,
                kind="run",
                arguments=["-c", 'exec "$@"', "pbsdsh", *command],  # The shell searches PATH.
                variables={**variables, "PBS_VNODENUM": str(line), "PBS_TASKNUM": str(number)},
                until_exit=True,
            )
            for number, (line, rank) in enumerate(chosen, relay.open()["first"])
        }
        for batch in [dict([item]) for item in visits.items()] if "s" in given else [visits]:
            tasks.start(batch)
            tasks.finish()
        converse(relay, stdin=False)
        return int(tasks.failed)
    except Signalled as interruption:
        farewell = interruption.number
        for task in list(tasks.running):
            print(f"{NAME}: killing task {task} signal {farewell}", file=sys.stderr)
        return 1
    finally:
        for each in (*tasks.running.values(), relay):
            each.leave(farewell)


def main() -> int:
    return run("pbsdsh", pbsdsh)
