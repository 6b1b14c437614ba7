"""`Submit`: a submit file as a mapping. Nothing is expanded or checked until it is submitted, as by condor_submit."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

from roost.client.connection import Connection
from roost.condor.bindings.dag_options import flags_for
from roost.condor.bindings.exceptions import translated
from roost.condor.dag.submitting import COMMAND, Plan
from roost.condor.language import Lines, Macro, Macros, Reader
from roost.condor.language.lines import read_file
from roost.condor.submit.submission import Submission
from roost.errors import InputError

if TYPE_CHECKING:
    from roost.condor.bindings.schedd import Transaction

NAME = "Submit"
ItemData = Iterable[str | Mapping[str, str]]


class Submit(MutableMapping[str, str]):
    def __init__(self, input: Mapping[str, Any] | str | None = None, queue: str | None = None, **keys: Any) -> None:
        self._macros = Macros()
        self._queue = ""
        if isinstance(input, str):
            reader = _Text(self._macros)
            with translated():
                reader.read(Lines(input, NAME))
            self._queue = reader.queue or ""
        else:
            self.update(input or {})
        self.update(keys)
        if queue is not None:
            self.setQArgs(queue)

    @staticmethod
    def from_dag(filename: str | os.PathLike[str], options: Mapping[str, int | bool | str] | None = None) -> "Submit":
        """The job that will manage the DAG, whose file is written as by `condor_submit_dag -no_submit`."""
        with translated(), Connection() as connection:
            plan = Plan(COMMAND.parse([*flags_for(options or {}), "--", os.fspath(filename)]))
            plan.refuse_if_queued(connection)
            plan.write()
            text = read_file(plan.files.submit)
        for warning in plan.dag.warnings:
            warnings.warn(warning, stacklevel=2)
        return Submit(text)

    def __getitem__(self, key: str) -> str:
        if (macro := self._macros.find(_spelling(key))) is None:
            raise KeyError(key)
        return macro.value

    def __setitem__(self, key: str, value: Any) -> None:
        if key.lower() == "queue":
            raise ValueError("the queue statement can not be specified in a dictionary")
        if value is None or isinstance(value, list | tuple | set | dict):
            raise TypeError(f"the value of {key!r} must be a string")
        text = os.fsdecode(value) if isinstance(value, bytes) else str(value)
        self._macros.defined[_spelling(key).lower()] = Macro(_spelling(key), text.strip())

    def __delitem__(self, key: str) -> None:
        del self._macros.defined[_spelling(key).lower()]

    def __iter__(self) -> Iterator[str]:
        return (macro.name for macro in self._macros)

    def __len__(self) -> int:
        return len(self._macros.defined)

    def __repr__(self) -> str:
        return "".join(f"{key} = {value}\n" for key, value in self.items()) + f"queue {self._queue}".rstrip() + "\n"

    def expand(self, attr: str) -> str:
        with translated():
            return self._macros.expand(self[attr])

    def getQArgs(self) -> str:
        return self._queue

    def setQArgs(self, args: str) -> None:
        self._queue = re.sub(r"(?i)^queue\b", "", args.strip()).strip()

    def issue_credentials(self) -> None:
        """Jobs need none here."""

    def queue(self, txn: "Transaction", count: int = 0) -> int:
        """The older way to submit. Gives the cluster."""
        return txn.add(self, count)


def read_jobs(keys: Submit, reserve: Callable[[], int], count: int = 0, statement: str | None = None) -> Submission:
    """`statement` takes the place of the queue arguments, and `count` that of their number."""
    statement = keys.getQArgs() if statement is None else statement
    if count:
        statement = f"{count} {re.sub(r'^[0-9]+', '', statement)}"
    submission = Submission(NAME, reserve)
    for key, value in keys.items():
        submission.define(key, value, NAME)
    submission.read(Lines(f"queue {statement}", NAME))
    if not submission.count:
        raise InputError("the queue statement makes no jobs")
    submission.warn_of_unused()
    return submission


def statement_for(itemdata: ItemData) -> str:
    items = list(itemdata)
    names = list(items[0]) if items and not isinstance(items[0], str) else ["item"]
    rows = [it if isinstance(it, str) else "\x1f".join(str(it.get(name, "")) for name in names) for it in items]
    for row in rows:  # The list is read as lines of a submit file, in which these would lose or merge items.
        if re.search(r"[\r\n]|\A\s*[#)]|\\\s*\Z|\A[ \t]*\Z", row):
            raise ValueError(f"the item {row!r} is empty, has a newline, starts with # or ), or ends in a backslash")
    return "\n".join([f"{','.join(names)} from (", *rows, ")"])


def _spelling(key: str) -> str:
    return f"MY.{key[1:]}" if key.startswith("+") else key


class _Text(Reader):
    queue: str | None = None

    def define(self, name: str, value: str, where: str) -> None:
        if self.queue is not None:
            raise InputError("this line follows the queue statement", fix="make a Submit for each queue statement")
        super().define(_spelling(name), value, where)

    def statement(self, line: str, lines: Lines) -> None:
        keyword, *rest = line.split(None, 1)
        if keyword.lower() != "queue":
            super().statement(line, lines)
        if self.queue is not None:
            raise InputError("this is a second queue statement", fix="make a Submit for each")
        self.queue = "\n".join([*rest, *lines]) if line.count("(") > line.count(")") else "".join(rest)
