"""From a script and qsub's options to a submission. Making one needs no pool, so a script can be checked without one.

A job gets only what was asked for, besides what makes it a PBS job, so that its queue's defaults can fill in the rest.
"""

from __future__ import annotations

import os
import sys

from roost.client.command import hint, search_paths
from roost.core.words import join_environment, split_words
from roost.errors import InputError, RefusedError, quote
from roost.pbs import refusals, resources, units, variables
from roost.pbs.ids import format_id
from roost.pbs.joboptions import QSUB
from roost.pbs.limits import MAX_SCRIPT_BYTES
from roost.pbs.options import Given
from roost.pbs.script import Script
from roost.pbs.streams import PATHS, Streams
from roost.pbs.wishes import Wishes, current_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.client.connection import Connection
    from roost.pbs.fields import Attributes

EVERY_JOB = {
    "ShouldTransferFiles": "NO",
    "RemoteIwd": "~",
    "LoginShell": "",
    "OutputUmask": 0o077,
    "MailOn": "abort",
    "Linger": True,
    "LimitNotice": "=>> PBS: job killed: {resource} {used} exceeded limit {limit}",
    "FactEnvironment": join_environment(variables.FACTS),
}
# The options whose line is named when the server refuses a job for this reason.
_CULPRITS = {
    "unknown_queue": ("q",),
    "queue_disabled": ("q",),
    "routed_only": ("q",),
    "bad_dependency": ("W depend",),
    "infeasible": ("l nodes", "l select", "l procs", "l ncpus", "l host", "l feature"),
}


class Submission:
    """`request` holds the fields for the server. `warnings` are always shown, and `hints` only on a terminal."""

    def __init__(self, arguments: list[str]) -> None:
        given = QSUB.parse(arguments)
        self.wishes = wishes = Wishes(QSUB)
        self.hints, self.warnings = wishes.hints, wishes.warnings
        self.here = current_folder()
        label, script = self._read_program(given)
        self.interactive = "I" in wishes or self.is_true("W interactive")
        self.array = next((letter for letter in "tJ" if letter in wishes), "")
        self.dependencies = wishes.dependencies()
        if "x" in wishes and not self.interactive:
            raise wishes.error("x", "'-x' invalid on non-interactive job", "add -I, or leave -x out")

        name = "".join("_" if letter.isspace() or letter < " " else letter for letter in os.path.basename(label))
        ad = {**EVERY_JOB, "Cmd": label, "JobName": name, "PbsSubmitArguments": " ".join(arguments)}
        ad |= resources.chosen(wishes.items()) | wishes.attributes() | self._queue()
        ad |= self._surroundings(ad)
        self._look_for_files(ad)
        description: dict[str, Any] = {"ad": ad, **search_paths(), **self._indices(ad)}
        if not self.interactive or "x" in given:
            description["script"] = script
        self.request: dict[str, Any] = {"description": description, "must_fit": True, **self._order()}

    def is_true(self, key: str) -> bool:
        return key in self.wishes and self.wishes.read(key, units.parse_truth)

    def send(self, connection: Connection) -> tuple[int, str]:
        """Gives the cluster and the job's id."""
        if "u" in self.wishes:
            self.wishes.check_user(connection.call("info")["user"])
        for warning in self.warnings:
            print(f"qsub: warning: {warning}", file=sys.stderr)
        for sentence in self.hints:
            hint(f"qsub: {sentence}")
        answer = self._ask(connection, "submit", self.request)
        for sentence in answer["hints"]:
            hint(f"qsub: {sentence}")
        return answer["cluster"], format_id(answer["cluster"], None, bool(self.array), answer["server"])

    def rehearse(self, connection: Connection) -> list[str]:
        """The pool's hints, or its refusal. Nothing is submitted."""
        request = {"description": self.request["description"], "must_fit": True}
        return list(self._ask(connection, "rehearse", request)["hints"])

    def _ask(self, connection: Connection, op: str, request: dict[str, Any]) -> dict[str, Any]:
        try:
            if self.dependencies:
                self.dependencies.check_server(connection)
            return connection.call(op, **request)
        except RefusedError as refusal:
            caller, place = connection.call("info"), self.wishes.place(*_CULPRITS.get(refusal.code, ()))
            raise refusals.refused_submission(refusal, f"{caller['user']}@{caller['node']}", place) from None

    def _look_for_files(self, ad: Attributes) -> None:
        """They may yet appear, or be on the job's node, so these are only hints."""
        if isinstance(shell := ad.get("LoginShell"), str) and shell and not os.path.exists(shell):
            self.wishes.hint("S", f"the shell {quote(shell)} is not on this machine")
        for path in split_words(str(ad.get("StageIn", "")))[1::2]:
            if "$" not in path and not self.dependencies and not os.path.exists(path):
                advice = "the job will be held unless it appears"
                self.wishes.hint("W stagein", f"the input {quote(path)} does not exist; {advice}")

    def _read_program(self, given: Given) -> tuple[str, str]:
        """Gather the wishes of the script and then those of the command line. Gives a label, and the text to run."""
        words, wishes = given.operands, self.wishes
        label, text = "STDIN", ""
        if "x" in given:
            if not words:
                raise QSUB.error("'-x' used without a script specified", fix="write: qsub -I -x COMMAND")
            text = _command(words, self.here) if words[1:] or os.path.isfile(words[0]) else words[0] + "\n"
        elif words and given.after_dashes == len(words) and (words[1:] or not _is_script(words[0])):
            text = _command(words, self.here)
        elif words[1:]:
            fix = "give the script its arguments with -F 'one two', or run a program with: qsub -- PROGRAM ARGUMENTS"
            raise QSUB.error(f"one script at a time, but {quote(words[1])} follows {quote(words[0])}", fix=fix)
        elif words or not ("I" in given or "interactive=true" in ",".join(given.all("W")).lower()):
            path = words[0] if words else "-"
            if path == "-" and sys.stdin.isatty():
                hint("qsub: reading the script from the terminal; end it with Ctrl-D")
            script = Script(path)
            for where, line in script.directives(given.get("C", os.environ.get("PBS_DPREFIX", "#PBS"))):
                directive = QSUB.parse(line, where)
                wishes.add(directive.pairs, where)
                if directive.operands:
                    self.hints.append(
                        f"{where}: {quote(' '.join(directive.operands))} is ignored: is a - or a # missing?"
                    )
                if "C" in directive:
                    wishes.hint("C", "-C has an effect only on the command line")
            self.hints += script.hints
            label, text = label if path == "-" else os.path.normpath(os.path.join(self.here, path)), script.text
        wishes.add(given.pairs)
        return label, text

    def _queue(self) -> Attributes:
        queue = self.wishes.get("q").partition("@")[0].strip()
        return {"JobQueue": queue} if queue else {}

    def _surroundings(self, ad: Attributes) -> Attributes:
        """The folders, the environment and the streams."""
        wishes = self.wishes
        folders = {letter: self._folder(letter) for letter in "dw" if letter in wishes}
        workdir = folders.get("w") or folders.get("d") or self.here
        environment = variables.inherited() | {"PBS_O_WORKDIR": workdir}
        found: Attributes = {"Iwd": workdir}
        if "d" in folders:
            environment["PBS_O_INITDIR"] = found["RemoteIwd"] = folders["d"]
        environment |= wishes.variables | (variables.exported() if "V" in wishes else {})
        found["Environment"] = join_environment(environment)
        found["DerivedEnvironment"] = variables.derived(self.array, environment)
        if self.interactive:
            return found | {"InteractiveJob": True, "Rerunnable": False}
        streams = Streams(ad["JobName"], self.array, environment)
        for letter, attribute in PATHS.items():
            path = wishes.get(letter)
            found[attribute] = streams.given(letter, path, self.here) if path else streams.default(letter, workdir)
        self.hints += streams.hints
        return found | streams.routes(ad.get("PbsJoin", ""), ad.get("PbsKeep", ""))

    def _folder(self, letter: str) -> str:
        folder = os.path.normpath(os.path.join(self.here, os.path.expanduser(self.wishes[letter])))
        if not os.path.isdir(folder):
            fix = "make the folder first" + (": variables in a directive are not expanded" if "$" in folder else "")
            raise self.wishes.error(letter, f"cannot chdir to {quote(folder)}: no such folder", fix, 1)
        return folder

    def _indices(self, ad: Attributes) -> dict[str, Any]:
        wishes = self.wishes
        if not self.array:
            for key in ("i", "W max_run_subjobs"):
                if key in wishes:
                    raise wishes.error(key, f"-{key} can only be applied to array jobs", "add -t, or leave it out", 1)
            return {}
        if self.interactive:
            raise wishes.error(self.array, "interactive job can not be job array.", "leave -I or the array out")
        spans, limit = wishes.array(self.array)
        if not spans:
            raise wishes.refusal(self.array, "bad_array", InputError("the array has no indices", fix="write 1-10%2"))
        ad |= {"IsArray": True, "PbsArrayOption": self.array, "PbsArrayRequest": wishes[self.array]}
        fields: dict[str, Any] = {"max_running": limit}
        fields["parts"] = [{"first": span.start, "count": len(span), "stride": span.step} for span in spans]
        for key, field in (("i", "max_idle"), ("W max_run_subjobs", "max_running")):
            if key in wishes:
                fields[field] = wishes.read(key, lambda text: units.parse_count(text, 1))
        return fields

    def _order(self) -> dict[str, Any]:
        found = self.dependencies
        if found is None:
            return {}
        if found.bare_kinds or not found.kinds:
            cause = f"illegal -W dependency value: {quote(self.wishes['W depend'])}"
            raise self.wishes.error("W depend", cause, "it names no job: was a shell variable empty?")
        return {"after": found.after, "before": found.before, "expect": found.expect}


def submit_file(connection: Connection, path: str) -> int:
    """Submit a script as qsub with no options would, and give its cluster."""
    submission = Submission([os.path.join(".", path) if path.startswith("-") and path != "-" else path])
    if submission.interactive:
        raise InputError("the script asks for an interactive job", where=path, fix="submit it with qsub")
    return submission.send(connection)[0]


def _is_script(path: str) -> bool:
    """After `--` Torque expects a script and PBS Pro a program. A lone text file is taken as a script."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return b"\0" not in file.read(MAX_SCRIPT_BYTES)
    except OSError:
        return False


def _command(words: list[str], here: str) -> str:
    import shlex

    program = os.path.join(here, words[0]) if "/" in words[0] or os.path.isfile(words[0]) else words[0]
    return f"#!/bin/sh\nexec {shlex.join([program, *words[1:]])}\n"
