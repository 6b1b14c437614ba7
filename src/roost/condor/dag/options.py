"""How a DAG is to be run: the flags of `condor_submit_dag`, which it hands on to the manager, and DAGMAN_* settings."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from roost.condor.config.source import Source, find_source
from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, Command, Flag, Line
from roost.condor.language.lines import read_file
from roost.condor.submit.job import MAX_REMARKS
from roost.errors import InputError, quote
from roost.home import Home

if TYPE_CHECKING:
    from roost.condor.config.table import Configuration

# These reach the manager.
RUNNING = (
    Flag("f|orce", "", "Begin afresh: replace the files of an earlier run, and set its rescue files aside."),
    Flag("maxj|obs", "N", "At most this many nodes have jobs in the queue; 0 is no limit."),
    Flag("maxi|dle", "N", "Submit no node while this many jobs are idle or held; by default 1000."),
    Flag("maxpr|e", "N", "At most this many PRE scripts at once; by default 20."),
    Flag("maxpo|st", "N", "At most this many POST scripts at once; by default 20."),
    Flag("maxh|old", "N", "At most this many HOLD scripts at once; by default 20."),
    Flag("p|riority", "N", "Add this to every node's priority."),
    Flag("con|fig", "FILE", "DAGMAN_* settings for this DAG."),
    Flag("auto|rescue", "0|1", "With 0, ignore rescue files."),
    Flag("dores|cuefrom", "N", "Start from this rescue file, and set later ones aside."),
    Flag("res|cuefile", "FILE", "Start from this rescue file."),
    Flag("usedag|dir", "", "Run each DAG file in its own folder."),
    Flag("out|file_dir", "FOLDER", "Put the .dagman.out file there."),
    Flag("alwaysrun|post", "", "Run a POST script even if the PRE script failed."),
    Flag("dontalways|runpost", "", "Do not; the default."),
    Flag("sup|press_notification", "", "The nodes' jobs send no mail."),
    Flag("dont_sup|press_notification", "", "They send what they ask for; the default."),
    Flag("imp|ort_env", "", "Give the manager, and so scripts and `getenv`, all your variables."),
    Flag("inc|lude_env", "NAMES", "Give it these too."),
    Flag("insert_env", "NAME=VALUE;...", "Set these for it."),
    Flag("not|ification", "WHEN", "When to send mail about the manager's job."),
)
SUBMITTING = (
    Flag("no_s|ubmit", "", "Only write the .condor.sub file."),
    Flag("upd|ate_submit", "", "Replace the .condor.sub file of an earlier run."),
    Flag("dorec|overy", "", "The same. An unfinished run is always carried on, with or without this.", DIFFERENT),
    Flag("bat|ch-name batch_name", "NAME", "Name the DAG in condor_q."),
    Flag("ap|pend", "LINE", "Add a line to the .condor.sub file."),
    Flag("insert_s|ub_file", "FILE", "Add a file's lines to it."),
)
UNNEEDED = (
    Flag("v|erbose", "", "There is one level of detail.", NO_EFFECT),
    Flag("de|bug", "LEVEL", "There is one level of detail.", NO_EFFECT),
    Flag("allowver|sionmismatch", "", "Versions are not compared.", NO_EFFECT),
    Flag("do_r|ecurse no_r|ecurse", "", "A sub-DAG's files are written when it is ready.", NO_EFFECT),
    Flag("submitm|ethod", "N", "Nodes are always submitted directly.", NO_EFFECT),
    Flag("lock|file", "FILE", "The lock is always beside the DAG file.", NO_EFFECT),
    Flag("dagman", "PATH", "Roost has its own manager.", NO_EFFECT),
)
LACKING = (
    Flag("load_save", "FILE", "Use -RescueFile.", ABSENT),
    Flag("dump|rescue", "", "`roost check` reads a DAG without running it.", ABSENT),
    Flag("r|emote schedd-daemon-ad-file schedd-address-file", "NAME", "ROOST_HOME chooses the pool.", ABSENT),
    Flag("valgrind", "", "The manager is a Python program.", ABSENT),
)
_FOR_SUBDAGS = (
    "usedagdir", "autorescue", "outfile_dir", "suppress_notification", "dont_suppress_notification", "import_env",
    "include_env", "insert_env", "notification", "alwaysrunpost", "dontalwaysrunpost",
)  # fmt: skip


class DagCommand(Command):
    """These commands' flags ignore case."""

    def _find(self, typed: str) -> Flag:
        return super()._find(typed.lower())


def handed_on(line: Line, *, to_subdag: bool = False) -> Iterator[str]:
    names = _FOR_SUBDAGS if to_subdag else [flag.name for flag in RUNNING]
    for given in line.given:
        if given.name in names:
            yield from (f"-{given.name}", *given.values)


class Tuning(NamedTuple):
    """For each limit, 0 is none."""

    max_jobs: int
    max_idle: int
    max_scripts: dict[str, int]
    max_rescue: int
    submit_attempts: int
    priority: int
    auto_rescue: bool
    always_post: bool
    append_variables: bool
    depth_first: bool
    no_job_logs: bool
    no_mail: bool
    copied_variables: str
    warnings: list[str]


def tuning_of(line: Line, config_file: str) -> Tuning:
    """A flag wins over the DAG's own configuration, and that over the pool's."""
    given = line.value("config")
    if given and config_file and os.path.abspath(given) != config_file:
        raise InputError(f"-config names {quote(given)}, but the DAG names {quote(config_file)}", fix="keep one")
    sources = [Source(os.path.abspath(path), os.getcwd()) for path in [given or config_file] if path]
    if sources:
        read_file(sources[0].path)  # If it is missing, the fix is not that for a pool's configuration.
    sources += filter(None, [find_source(Home.current())])
    configs = []
    if sources:
        from roost.condor.config.reader import load

        configs = [load(source, "DAGMAN") for source in sources]

    def number(name: str, flag: str, default: int, minimum: int | None = 0) -> int:
        found = [it.integer(f"DAGMAN_{name}", -(2**31) if minimum is None else minimum) for it in configs]
        return next(it for it in (line.integer(flag, minimum=minimum), *found, default) if it is not None)

    def switch(name: str, on: str = "-", off: str = "-", default: bool = False) -> bool:
        name = f"DAGMAN_{name}"
        configured = next((it.truth(name, default) for it in configs if it.text(name)), default)
        return flag.name == on if (flag := line.last(on, off)) else configured

    auto_rescue = switch("AUTO_RESCUE", default=True)
    return Tuning(
        max_jobs=number("MAX_JOBS_SUBMITTED", "maxjobs", 0),
        max_idle=number("MAX_JOBS_IDLE", "maxidle", 1000),
        max_scripts={it: number(f"MAX_{it}_SCRIPTS", f"max{it.lower()}", 20) for it in ("PRE", "POST", "HOLD")},
        max_rescue=min(number("MAX_RESCUE_NUM", "-", 100), 999),
        submit_attempts=min(number("MAX_SUBMIT_ATTEMPTS", "-", 6, 1), 16),
        priority=number("DEFAULT_PRIORITY", "priority", 0, None),
        auto_rescue=bool(line.integer("autorescue")) if "autorescue" in line else auto_rescue,
        always_post=switch("ALWAYS_RUN_POST", "alwaysrunpost", "dontalwaysrunpost"),
        append_variables=switch("DEFAULT_APPEND_VARS"),
        depth_first=switch("SUBMIT_DEPTH_FIRST"),
        no_job_logs=switch("SUPPRESS_JOB_LOGS"),
        no_mail=switch("SUPPRESS_NOTIFICATION", "suppress_notification", "dont_suppress_notification"),
        copied_variables=next(filter(None, (it.text("DAGMAN_MANAGER_JOB_APPEND_GETENV") for it in configs)), ""),
        warnings=_unheeded(configs[0]) if given or config_file else [],
    )


def _unheeded(config: Configuration) -> list[str]:
    """Of a DAG's own configuration, once it has been read."""
    from roost.condor.config.knobs import knob_of

    ignored = [it for it in config if not it.used and not ((knob := knob_of(it.name)) and knob.status == NO_EFFECT)]
    return [f"{it.where}: {quote(it.name)} is not supported for a DAG, and is ignored" for it in ignored[:MAX_REMARKS]]
