"""The lines and words of a DAG file, and the table of its commands."""

from __future__ import annotations

import re
from typing import NamedTuple

from roost.condor.flags import ABSENT, DIFFERENT, SUPPORTED, read_integer
from roost.condor.language.lines import BLANKS, Lines
from roost.condor.submit.keys import REFUSED
from roost.condor.submit.values import pasted
from roost.errors import InputError, quote

_QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
# Without the last alternative, which never matches, Python before 3.11.5 would take an unclosed quote into the word.
_WORD = re.compile(rf"""[ \t]*+((?:[^ \t"']++|{_QUOTED}|(?!))*+)""")
_VARIABLE = re.compile(r"""[ \t]*+([^ \t="']++)[ \t]*+=""")


class Keyword(NamedTuple):
    name: str
    takes: str
    help: str
    status: str = SUPPORTED


# fmt: off
KEYWORDS = (
    Keyword("JOB", "NODE FILE [DIR FOLDER] [NOOP] [DONE]",
            "A node. In place of FILE, a description's name, or its lines between `{` and `}` or `@=TAG` and `@TAG`."),
    Keyword("SUBMIT-DESCRIPTION", "NAME {", "A description that nodes share."),
    Keyword("SUBDAG", "EXTERNAL NODE FILE [DIR FOLDER] [NOOP] [DONE]", "A node that is a DAG with its own manager."),
    Keyword("FINAL", "NODE FILE [DIR FOLDER] [NOOP]", "A node that runs last, whatever happened, and decides."),
    Keyword("SPLICE", "NAME FILE [DIR FOLDER]", "Take in another DAG's nodes, as NAME+NODE."),
    Keyword("INCLUDE", "FILE", "Read another file's lines."),
    Keyword("PARENT", "NODE... CHILD NODE...", "The children wait until all the parents have succeeded."),
    Keyword("WEAK", "PARENT NODE... CHILD NODE...",
            "They wait until the parents have finished. A parent that failed runs again after a rescue.", DIFFERENT),
    Keyword("VARS", 'NODE [PREPEND|APPEND] NAME="VALUE"...', "Macros for the node's description."),
    Keyword("SCRIPT", "[DEFER CODE SECONDS] [DEBUG FILE STDOUT|STDERR|ALL] PRE|POST|HOLD NODE PROGRAM [ARGUMENT...]",
            "Run a program on the submit node. A bare name that is not in the node's folder is looked up on `PATH`."),
    Keyword("PRE_SKIP", "NODE CODE", "If the PRE script exits with this, the node has succeeded."),
    Keyword("RETRY", "NODE COUNT [UNLESS-EXIT CODE]", "Run a failed node again, scripts included."),
    Keyword("ABORT-DAG-ON", "NODE CODE [RETURN CODE]",
            "Stop the whole DAG. The manager leaves the queue whatever it returns.", DIFFERENT),
    Keyword("DONE", "NODE", "The node has succeeded already."),
    Keyword("PRIORITY", "NODE NUMBER", "Higher ones are submitted first, and their jobs get it as their priority."),
    Keyword("CATEGORY", "NODE NAME", "Put the node in a category; +NAME is shared between splices."),
    Keyword("MAXJOBS", "CATEGORY COUNT", "At most this many of its nodes are in the queue at once."),
    Keyword("CONFIG", "FILE", "DAGMAN_* settings for this DAG."),
    Keyword("ENV", "GET NAME... | SET NAME=VALUE;...", "Variables for the manager, and so for scripts and `getenv`."),
    Keyword("SET_JOB_ATTR", "NAME = VALUE", "An attribute of the manager's job."),
    Keyword("DOT", "FILE [UPDATE|DONT-UPDATE] [OVERWRITE|DONT-OVERWRITE] [INCLUDE FILE]", "Draw it for Graphviz."),
    Keyword("NODE_STATUS_FILE", "FILE [SECONDS] [ALWAYS-UPDATE]", "Keep every node's state in a file."),
    Keyword("REJECT", "", "Refuse this file."),
    Keyword("JOBSTATE_LOG", "FILE", "The .nodes.log file has the jobs' events.", ABSENT),
    Keyword("SAVE_POINT_FILE", "NODE [FILE]", "Write DONE lines in a file, and pass it as -RescueFile.", ABSENT),
    Keyword("SERVICE", "NODE FILE", "Submit the service as a job of its own.", REFUSED),
    Keyword("PROVISIONER", "NODE FILE", "Make it a JOB that is the parent of the others.", REFUSED),
    Keyword("TOLERANCE", "NODE COUNT", "A node fails with its first failed job; a POST script may forgive.", REFUSED),
    *(Keyword(name, "...", "Join splices with PARENT and CHILD.", REFUSED)
      for name in ("CONNECT", "PIN_IN", "PIN_OUT")),
)
# fmt: on


def plain(word: str) -> str:
    """Keywords ignore case, and the difference between - and _."""
    return word.upper().replace("-", "_")


BY_NAME = {plain(it.name): it for it in KEYWORDS}


class Statements(Lines):
    """Unlike in a submit file, // starts a comment too, and a continued line is joined with a space."""

    def __next__(self) -> str:
        pieces: list[str] = []
        for number, physical in self._physical:
            line = physical.strip(BLANKS)
            if not line or line.startswith(("#", "//")):
                continue
            if not pieces:
                self.number = number
            if not line.endswith("\\"):
                return self._joined([*pieces, line])
            pieces.append(line[:-1] + " ")
        if joined := self._joined(pieces):
            return joined
        raise StopIteration

    def block(self, end: str) -> tuple[str, str]:
        """The lines up to one that begins with the word `end`, and the rest of that one."""
        body: list[str] = []
        for _, physical in self._physical:
            first, *rest = physical.split(None, 1) or [""]
            if first == end:
                return "\n".join(body), "".join(rest).strip(BLANKS)
            body.append("" if first.startswith("//") else physical)
        raise InputError(f"the description has no closing {quote(end)}", fix="write that on a line of its own")


class Words:
    """One statement, taken a word at a time. Either kind of quote groups, and inside quotes a backslash escapes."""

    __slots__ = ("_at", "_line")

    def __init__(self, line: str) -> None:
        self._line = line
        self._at = 0

    def __bool__(self) -> bool:
        return self._at < len(self._line)

    @property
    def advice(self) -> str:
        """On characters that came with pasting."""
        return "" if self._line.isascii() else pasted(self._line)

    def take(self, what: str) -> str:
        found = _WORD.match(self._line, self._at)
        assert found
        word, self._at = found[1], found.end()
        if self._line[self._at : self._at + 1] in ('"', "'"):
            raise InputError(f"a quote is not closed in {quote(self._line[found.start(1) :])}")
        if not word:
            raise InputError(f"{what} is missing")
        if '"' in word or "'" in word:
            return re.sub(_QUOTED, lambda it: re.sub(r"\\(.)", r"\1", it[0][1:-1]), word)
        return word

    def integer(self, what: str, minimum: int | None = None) -> int:
        return read_integer(self.take(what), what, minimum=minimum)

    def option(self, *choices: str) -> str:
        """Take the next word if it is one of these."""
        found = _WORD.match(self._line, self._at)
        if found and (word := plain(found[1])) in choices:
            self._at = found.end()
            return word
        return ""

    def choice(self, *choices: str) -> str:
        if word := self.option(*choices):
            return word
        wanted = " or ".join(choices)
        raise InputError(f"expected {wanted}, not {quote(self.take(wanted))}")

    def assignment(self) -> tuple[str, str]:
        if not (found := _VARIABLE.match(self._line, self._at)):
            raise InputError(f'expected NAME="VALUE", not {quote(self.rest("a variable"))}')
        self._at = found.end()
        if self._line[self._at : self._at + 2].lstrip().startswith(("\u201c", "\u2018")):
            raise InputError(f"the value of {quote(found[1])} is not in plain quotes")
        return found[1], self.take(f"the value of {quote(found[1])}")

    def rest(self, what: str) -> str:
        rest, self._at = self._line[self._at :].strip(BLANKS), len(self._line)
        if not rest:
            raise InputError(f"{what} is missing")
        return rest

    def finish(self) -> None:
        if self:
            word = self.take("a word")
            fix = "a comment needs a line of its own" if word.startswith(("#", "//")) else ""
            raise InputError(f"unexpected {quote(word)}", fix=fix)
