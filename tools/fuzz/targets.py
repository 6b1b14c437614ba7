"""One function for each parser. It takes bytes, in an empty folder, and goes as far as a command would."""

import os
from collections.abc import Callable
from pathlib import Path

from roost import classad
from roost.classad.wire import from_wire, to_wire
from roost.condor import logreader
from roost.condor.config.reader import load
from roost.condor.config.source import Source
from roost.condor.config.translation import Translation
from roost.condor.dag.flow import Flow, Result
from roost.condor.dag.submitting import COMMAND, Plan
from roost.condor.submit import check_file
from roost.errors import QUOTE_LIMIT, RoostError
from roost.pbs import resources
from roost.pbs.submit import Submission
from tools.fuzz import protocol
from tools.fuzz.mutation import LONG_NUMBER, LONG_WORD, lengthened


def expression(data: bytes) -> None:
    my = classad.Ad({"a": 1, "s": "x,y", "r": classad.parse("TARGET.b + a")})
    for old in (False, True):
        parsed = classad.parse(os.fsdecode(data), old=old)
        value = parsed.evaluate(my, classad.Ad({"b": 2.5}))
        classad.display(value)
        from_wire(to_wire(value))
        classad.parse(str(parsed))


def ads(data: bytes) -> None:
    for ad in classad.parse_ads(os.fsdecode(data)):
        for style in ("old", "new", "json", "xml"):
            classad.format_ad(ad, style)


def submit(data: bytes) -> None:
    Path("job").write_text("#!/bin/sh\n")
    Path("items").write_text("a 1\nb 2\n")
    Path("more").write_text("request_cpus = 2\n")
    check_file(_saved(data))


def dag(data: bytes) -> None:
    Path("more").write_text("JOB X x.sub\nJOB Y y.sub\nPARENT X CHILD Y\n")
    Path("settings").write_text("DAGMAN_MAX_JOBS_IDLE = 5\n")
    plan = Plan(COMMAND.parse(["-force", _saved(data)]))
    plan.write()
    plan.hints()
    flow = Flow(plan.dag, {})
    for _ in range(1000):
        if flow.wanted:
            flow.record(*flow.wanted.popleft(), Result(len(flow.results) % 3 // 2))


def config(data: bytes) -> None:
    Path("more").write_text("NUM_CPUS = 2\n")
    Translation(load(Source(_saved(data), os.getcwd()))).warnings()


def script(data: bytes) -> None:
    Submission([_saved(data)])


def resource_list(data: bytes) -> None:
    items = {name: resources.spell(name, value) for name, value in resources.parse_items(os.fsdecode(data)).items()}
    resources.attributes(items)
    for name, value in items.items():
        resources.measure(name, value)


def user_log(data: bytes) -> None:
    for *_, event in logreader.LogReader(_saved(data)).events():
        logreader.whole_text(event)
        logreader.batch_name(event)


TARGETS: dict[str, Callable[[bytes], None]] = {
    it.__name__: it
    for it in (expression, ads, submit, dag, config, script, resource_list, user_log, protocol.qmgr, protocol.messages)
}


def attempt(target: str, data: bytes, *, is_good: bool = False) -> None:
    """Raises if the input shows a fault. A good one must not even be refused, or its mutants would get nowhere."""
    if is_good:
        TARGETS[target](data)
    try:
        TARGETS[target](lengthened(data))
    except PermissionError:  # The fence. Every command reports an OSError in one line.
        pass
    except RoostError as error:
        for run in (LONG_WORD, LONG_NUMBER):
            if run[: QUOTE_LIMIT + 1].decode() in error.cause + error.fix:
                raise AssertionError("the refusal quotes too much of the input") from error


def _saved(data: bytes) -> str:
    Path("input").write_bytes(data)
    return os.path.abspath("input")
