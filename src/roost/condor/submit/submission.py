"""Read a submit file to its end, and give the description of all its jobs."""

from __future__ import annotations

from roost.client.command import search_paths
from roost.condor.language import Lines, Macro, Reader
from roost.condor.language.lines import read_file
from roost.condor.submit import rules, values
from roost.condor.submit.items import read_items, too_many
from roost.condor.submit.job import MAX_REMARKS, Job, Options, Remarks
from roost.condor.submit.keys import BY_SPELLING
from roost.condor.submit.macros import SubmitMacros
from roost.condor.submit.parts import description_of
from roost.condor.submit.sheet import Sheet
from roost.core.input_limits import MAX_JOBS
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from roost.condor.submit.items import Items
    from roost.condor.submit.parts import Json
    from roost.condor.submit.sheet import Fields

COMMAND_LINE = "command line"
LATE = "this line comes after the last queue statement, so no job gets it"
SET_BY_DAGMAN = ("dag_node_name", "dag_parent_names", "dag_status", "dagmanjobid", "failed_count", "job", "retry")
_DAG_WORDS = ("job", "parent", "subdag", "splice", "vars", "script")


class Submission(Reader):
    """`reserve` gives the cluster's number. It is called at most once, and only if something computes with that.

    `appended` are lines that count as written just before each `queue` statement, and `last_rule` sees each
    statement's finished attributes.
    """

    macros: SubmitMacros

    def __init__(self, name: str, reserve: Callable[[], int], options: Options | None = None) -> None:
        self.name = name
        self.options = options or Options()
        self.remarks = Remarks()
        self.appended: Sequence[str] = ()
        self.last_rule: Callable[[Job], Fields] | None = None
        self.cluster: int | None = None
        self.count = 0
        self.undefined: list[str] = []  # Macros that were used.
        self._reserve = reserve
        self._parts: list[Json] = []
        self._keys: dict[str, None] = {}
        self._late: dict[str, str] = {}  # What has been defined since the last queue statement, and where.
        self._queue_allowed = True
        self._statements = 0
        self._unread_variables: dict[str, None] = {}
        super().__init__(SubmitMacros(self._sheet(1, 1), name))

    def read_all(self, path: str | None, queue: str | None = None) -> None:
        """Read the file, if there is one. `queue` is the command line's statement; none at all means one job."""
        self._queue_allowed = queue is None
        if path is not None:
            self.read(Lines(read_file(path), self.name))
        if not self._statements:
            try:
                self._queue(queue or "", Lines("", COMMAND_LINE), COMMAND_LINE)
            except InputError as error:
                error.where = error.where or self.name
                raise

    def description(self) -> Json:
        return description_of(self._parts) | search_paths()

    def warn_of_unused(self) -> None:
        for name in self._unread_variables:
            self.remarks.warn(f"the Queue variable '{name}' was unused by condor_submit. Is it a typo?")
        unused = [
            macro
            for name, macro in self.macros.defined.items()
            if not (macro.used or "." in name or name in SET_BY_DAGMAN)
        ]
        for name, where in self._late.items():
            if self.macros.defined[name].used or "." in name:
                self.remarks.hint(f"{where}: {LATE}")
        if unused:
            from roost.condor.submit.mistakes import unused_line

            for macro in unused[: MAX_REMARKS + 1]:
                self.remarks.warn(unused_line(macro, LATE if macro.name.lower() in self._late else ""))

    def define(self, name: str, value: str, where: str) -> None:
        if name.lower() == "queue":
            raise InputError("queue is a statement, and takes no '='", fix=f"write: queue {quote(value)[1:-1]}")
        if name.startswith(("+", "-")):
            name, value = f"MY.{name[1:]}", value if name.startswith("+") else ""
        super().define(name, value, where)
        self._late[name.lower()] = where
        if rules.is_key(name.lower()):
            self._keys[name.lower()] = None

    def statement(self, line: str, lines: Lines) -> None:
        keyword, *rest = line.split(None, 1) or [""]
        if keyword.lower() in ("queue", "iterate"):
            if not self._queue_allowed:
                raise InputError("-queue is not allowed, since the submit file has a queue statement of its own")
            self._queue("".join(rest), lines, lines.where)
            return
        try:
            super().statement(line, lines)
        except InputError as error:
            is_dag = keyword.lower() in _DAG_WORDS
            error.fix = "this looks like a DAG file" if is_dag else values.pasted(line) or error.fix
            raise

    def warn(self, text: str) -> None:
        self.remarks.warn(text)

    def _sheet(self, rows: int, steps: int) -> Sheet:
        return Sheet(self.count, rows, steps, self._cluster)

    def _cluster(self) -> int:
        if self.cluster is None:
            self.cluster = self._reserve()
        return self.cluster

    def _job(self) -> Job:
        return Job(self.macros, BY_SPELLING, self.options, self.remarks)

    def _queue(self, statement: str, lines: Lines, where: str) -> None:
        self._statements += 1
        if self.options.interactive and self.count:
            raise InputError("-interactive starts one job, but this is a second queue statement")
        if self.appended:
            self._queue_allowed, allowed = False, self._queue_allowed
            for line in self.appended:
                self.read(Lines(line, "-append"))
                self.sources.pop()
            self._queue_allowed = allowed
        items = read_items(self.expand(statement), lines, lambda key: values.boolean(self._job(), key), self.remarks)
        if self.count + items.rows * items.steps > MAX_JOBS:
            raise too_many()
        if items.rows and items.steps:
            self._add(items, where)
        self.macros.turn_to(self._sheet(1, 1), {})
        self._late.clear()

    def _add(self, items: Items, where: str) -> None:
        sheet = self._sheet(1, 1) if self.options.interactive else self._sheet(items.rows, items.steps)
        variables = {
            name.lower(): Macro(name, sheet.add(cells if sheet.rows > 1 else cells[:1]), where)
            for name, cells in items.columns.items()
        }
        self.macros.turn_to(sheet, variables)
        if items.positions[: sheet.rows] != range(sheet.rows):
            positions = sheet.add(list(map(str, items.positions[: sheet.rows])))
            self.macros.built_in.update(row=positions, itemindex=positions)
        job = self._job()
        rules.describe(job, self._keys | dict.fromkeys(filter(rules.is_key, variables)))
        if self.last_rule:
            job.apply(self.last_rule)
        self._parts.append(sheet.part(job.attributes()))
        self.count += sheet.count
        self.undefined += self.macros.missing
        for name in (it for it in self.macros.missing if it.lower() not in self.options.optional):
            self.remarks.hint(f"{self.name}: $({name}) is not defined, and stands for nothing")
        for name, variable in variables.items():
            if name in self.macros.defined:
                self.macros.defined[name].used = True
            if not variable.used:
                self._unread_variables[variable.name] = None
