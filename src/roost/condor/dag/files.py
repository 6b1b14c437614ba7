"""The files beside a DAG file, and above all its rescue files: the nodes that a later run need not repeat."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable

from roost.condor.dag.graph import Dag
from roost.condor.dag.syntax import Statements, Words
from roost.condor.flags import Line
from roost.condor.language.lines import read_file
from roost.condor.text import one_line
from roost.errors import InputError, quote


class Files:
    def __init__(self, dags: list[str], line: Line) -> None:
        self.dags = dags
        first, folder = dags[0], line.value("outfile_dir")
        self.submit = f"{first}.condor.sub"
        self.diary = f"{os.path.join(folder, os.path.basename(first)) if folder else first}.dagman.out"
        self.output = f"{first}.lib.out"
        self.error = f"{first}.lib.err"
        self.log = f"{first}.dagman.log"
        self.nodes_log = f"{first}.nodes.log"
        self.metrics = f"{first}.metrics"
        self.lock = f"{first}.lock"
        self.progress = f"{first}.progress"
        self._rescue = f"{first}{'_multi' if dags[1:] else ''}.rescue"
        self._line = line

    def rescue(self, number: int) -> str:
        return f"{self._rescue}{number:03}"

    def rescues(self) -> list[int]:
        folder, stem = os.path.split(self._rescue)
        found = (re.fullmatch(re.escape(stem) + "([0-9]{3})", name) for name in os.listdir(folder or "."))
        return sorted(int(it[1]) for it in found if it)

    def rescue_number(self, automatic: bool) -> int:
        """Of the file to start from, or 0."""
        return self._line.integer("dorescuefrom") or (max(self.rescues(), default=0) if automatic else 0)

    def chosen_rescue(self, automatic: bool) -> str | None:
        number = self.rescue_number(automatic)
        return self._line.value("rescuefile") or (self.rescue(number) if number else None)

    def set_rescues_aside(self, after: int) -> None:
        for number in self.rescues():
            if number > after:
                os.replace(self.rescue(number), f"{self.rescue(number)}.old")

    def write_rescue(self, total: int, done: list[str], failed: list[str], most: int) -> str:
        path = self.rescue(min(max(self.rescues(), default=0) + 1, most))
        comments = [
            "Rescue DAG file, created after running",
            f"  the {self.dags[0]} DAG file",
            f"Created {time.strftime('%m/%d/%Y %H:%M:%S', time.gmtime())} UTC",
            "Rescue DAG version: 2.1.0",
            "",
            f"Total number of Nodes: {total}",
            f"Nodes premarked DONE: {len(done)}",
            f"Nodes that failed: {len(failed)}",
            "  " + ",".join([*failed, "<ENDLIST>"]),
        ]
        lines = [*(f"# {one_line(it)}".rstrip() for it in comments), "", *(f"DONE {_word(it)}" for it in done)]
        replace_file(path, (f"{it}\n" for it in lines))
        return path


def read_rescue(path: str, dag: Dag) -> None:
    """A node that the DAG no longer has is only worth a warning, since people edit a DAG between its runs."""
    lines = Statements(read_file(path), path)
    gone = []
    for line in lines:
        words = Words(line)
        try:
            is_done, name = words.choice("DONE", "RETRY") == "DONE", words.take("the node")
        except InputError as error:
            error.where, error.fix = lines.where, "correct this rescue file, or begin afresh with -force"
            raise
        if name not in dag.nodes:
            gone.append(name)
        elif is_done and dag.nodes[name] is not dag.final:
            dag.nodes[name].done = True
    if gone:
        dag.warnings.append(f"{path} names {len(gone)} node(s) that the DAG does not have, such as {quote(gone[0])}")


def replace_file(path: str, pieces: Iterable[str]) -> None:
    """A reader, or a crash, finds the old file or the new one."""
    with open(f"{path}.tmp", "wb") as file:
        file.writelines(map(os.fsencode, pieces))
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)


def quoted(text: str) -> str:
    """As both DAG files and Graphviz read it."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _word(name: str) -> str:
    return quoted(name) if re.search(r"""[\s"'\\]""", name) else name
