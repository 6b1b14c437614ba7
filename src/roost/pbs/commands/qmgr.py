"""qmgr: look at and change the server, its queues and its nodes.

Commands come from `-c`, a terminal or a file. A file is often another site's dump, so each line that fails or does
less than it says is named, and the rest still run.
"""

from __future__ import annotations

import sys

from roost.client.command import complain, read_text, run
from roost.client.connection import Connection
from roost.errors import InputError, RefusedError, RoostError, quote
from roost.pbs import refusals
from roost.pbs.admin import language, listing
from roost.pbs.admin.refusal import parse_options, torque_words
from roost.pbs.admin.survey import Survey
from roost.pbs.limits import MAX_QMGR_INPUT_BYTES
from roost.pbs.options import Option, Syntax
from roost.pbs.records import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from roost.pbs.admin.language import Directive
    from roost.pbs.options import Given

SYNTAX = Syntax(
    "qmgr",
    "[server]",
    (
        Option("a", "", "Stop at the first error."),
        Option("c", "command", "Run this command, and read no others."),
        Option("e", "", "Echo each command."),
        Option("n", "", "Only check the syntax."),
        Option("z", "", "Print no errors."),
    ),
)
ABORTED_ON_SYNTAX, FAILED, NO_SERVER = 1, 2, 3


def main() -> int:
    return run("qmgr", qmgr)


def qmgr(arguments: list[str]) -> int:
    given = parse_options(SYNTAX, arguments)
    with Connection() as connection:
        session = Session(connection, given)
        for server in given.operands if "n" not in given else ():
            try:
                Survey(connection).check_server(server)
            except RefusedError as refusal:
                session.say(torque_words("server", refusal), refusals.explained(refusal))
                return NO_SERVER
        if "c" in given:
            return session.run(line for command in given.all("c") for line in command.split("\n"))
        print(language.BANNER)
        if sys.stdin.isatty():
            return session.run(_typed_lines())
        return session.run_file(read_text("-", MAX_QMGR_INPUT_BYTES))


def _typed_lines() -> Iterator[str]:
    import contextlib
    import importlib

    prompts = ("Qmgr: ", "Qmgr< ") if sys.stdout.isatty() else ("", "")
    with contextlib.suppress(ImportError):
        importlib.import_module("readline")  # It gives `input` editing and history.
    line = ""
    with contextlib.suppress(EOFError):
        while True:
            yield (line := input(prompts[language.is_continued(line)]))
    print(end="\n" if prompts[0] else "")


class Session:
    def __init__(self, connection: Connection, given: Given) -> None:
        self.connection = connection
        self.given = given
        self.from_file = False
        self.place = ""  # The line of the file that is being run.
        self.active: dict[str, list[str]] = {"server": [""], "queue": [], "node": []}
        self.changed: dict[str, set[str]] = {"server": set(), "queue": set(), "node": set()}

    def run_file(self, text: str) -> int:
        """It is a restore if it has the heading of a dump, or if it sets up both the server and queues."""
        self.from_file = True
        status = self.run(text.replace("\r", "\n").split("\n"))
        if self.changed["queue"] and (self.changed["server"] or listing.HEADINGS["queue"] in text):
            from roost.pbs.admin.restore import reopen

            for remark in reopen(Survey(self.connection), self.changed["queue"]):
                self.say(remark)
        return status

    def run(self, lines: Iterable[str]) -> int:
        """The status is the last command's, as in Torque; but with -c, no failure is forgotten."""
        status = 0
        for number, command in language.commands(lines):
            self.place = f"line {number}, {quote(command)}: " if self.from_file else ""
            if self.from_file or "e" in self.given:
                print(one_line(command))
            try:
                directive = language.parse(command)
            except InputError as error:
                self.say(error.cause, self._skipped(error.fix))
                status = ABORTED_ON_SYNTAX if "a" in self.given else FAILED
            else:
                if directive.verb in ("quit", "exit"):
                    return status if "c" in self.given else 0
                if not self._obey(directive):
                    status = FAILED
                elif "c" not in self.given:
                    status = 0
            if status and "a" in self.given:
                break
        return status

    def say(self, problem: str, fix: str = "", speaker: str = "qmgr") -> None:
        if "z" not in self.given:
            sys.stdout.flush()  # So that it follows the command's echo, if both go to one place.
            complain(speaker, RoostError(problem))
            for line in fix.splitlines():
                print(f"      {line}", file=sys.stderr)

    def _skipped(self, reason: str) -> str:
        return f"skipped {self.place}{reason}" if self.place else reason

    def _obey(self, directive: Directive) -> bool:
        if directive.verb == "help":
            print("\n".join(listing.helped(directive.kind)))
            return True
        if "n" in self.given:
            return True
        kind = directive.kind
        names = directive.names or self.active[kind]
        if not names and directive.verb != "active":
            fix = f"name a {kind}, or write @default for all"
            self.say(f"No Active {kind.capitalize()}s, nothing done.", self._skipped(fix))
        done = [self._try(directive, name) for name in names]
        if directive.verb == "active" and all(done):
            self.active[kind] = directive.names or [""] * (kind == "server")
        return all(done)

    def _try(self, directive: Directive, name: str) -> bool:
        try:
            for remark in self._apply(Survey(self.connection), directive, name):
                self.say(self.place + one_line(remark))
        except RefusedError as refusal:
            item, _, server = one_line(name).partition("@")
            speaker = f"qmgr obj={item} svr={server or 'default'}"
            self.say(torque_words(directive.kind, refusal), self._skipped(refusals.explained(refusal)), speaker)
            return False
        return True

    def _apply(self, survey: Survey, directive: Directive, name: str) -> Iterator[str]:
        verb, kind, wanted = directive.verb, directive.kind, [it for it, _, _ in directive.assignments]
        if verb == "create":
            name, _, server = name.partition("@")
            survey.check_server(server)
            yield from survey.create(kind, name, directive.assignments)
            self.changed[kind].add(name)
            return
        found = survey.named(kind, name)
        if verb == "print":
            print("".join(f"{line}\n" for line in listing.printed(survey, kind, found, wanted)), end="")
        for item in found:
            if verb == "list":
                print("\n".join(listing.listed(survey, item, wanted)))
            elif verb == "delete":
                self.connection.call("configure", kind=kind, action="delete", name=item.name)
            elif verb in ("set", "unset"):
                yield from survey.change(item, directive.assignments)
                self.changed[kind].add(item.name)
