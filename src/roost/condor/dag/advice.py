"""What would go wrong in a DAG's nodes, found by reading each as its manager will.

A node may rely on files that an earlier one writes, so only of the first nodes is a missing file a fault. No command
that a submit file names is run, since that is for when the node's turn has come.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator

from roost.condor.dag.graph import Dag, Inline, Node
from roost.condor.dag.nodes import NodeSubmission
from roost.condor.dag.reading import read_dag
from roost.condor.language.lines import read_file
from roost.condor.submit.job import MAX_REMARKS, Options
from roost.condor.submit.submission import SET_BY_DAGMAN
from roost.errors import InputError, MissingFileError, quote

MOST_NODES = 200
MOST_PER_FILE = 20  # Nodes that are read with one submit file.

_RUNS_COMMANDS = r"(?im)\|[ \t]*$|^[ \t]*@?include\b"


def advise(dag: Dag, *, append_variables: bool = False) -> list[str]:
    remarks = _Reading(append_variables).of_dag(dag, is_first=True)
    return list(dict.fromkeys(remarks))[:MAX_REMARKS]


class _Reading:
    def __init__(self, append_variables: bool) -> None:
        self._append_variables = append_variables
        self._options = Options(advise=True)
        self._nodes = 0
        self._subdags: set[str] = set()

    def of_dag(self, dag: Dag, *, is_first: bool) -> Iterator[str]:
        uses: Counter[object] = Counter()
        given = {name for node in dag.nodes.values() for name in node.variables}
        for node in (it for it in dag.nodes.values() if not it.done):
            uses[node.folder, node.source] += 1
            if uses[node.folder, node.source] > MOST_PER_FILE:
                continue
            if self._nodes == MOST_NODES:
                return
            self._nodes += 1
            starts = is_first and not node.incoming and node is not dag.final
            yield from _of_scripts(node)
            try:
                with contextlib.chdir(node.folder or "."):
                    found = self._of_node(node, given, is_first=starts and "PRE" not in node.scripts)
            except (MissingFileError, OSError) as error:
                found = [_failure(node, error)] if starts and "PRE" not in node.scripts else []
            except InputError as error:
                found = [_failure(node, error)]
            yield from found

    def _of_node(self, node: Node, given: set[str], *, is_first: bool) -> list[str]:
        """`given` are the VARS of all nodes. A node that lacks one of those does without it on purpose."""
        source = node.source
        if node.noop:
            return []
        text = source.text if isinstance(source, Inline) else read_file(os.path.join(".", source))
        if node.is_subdag:
            if (path := os.path.realpath(str(source))) in self._subdags:
                return []
            self._subdags.add(path)
            inner = read_dag([str(source)], use_dag_dir=False)
            return [*inner.warnings, *self.of_dag(inner, is_first=is_first)]
        if re.search(_RUNS_COMMANDS, "\n".join([text, *(it.value for it in node.variables.values())])):
            return []
        options = self._options
        options.check_files, options.batch = is_first, f"node {self._nodes}"
        options.optional = given
        submission = NodeSubmission(node, source, lambda: self._nodes, options)
        macros = dict.fromkeys(SET_BY_DAGMAN, 0) | {"job": node.name, "dag_node_name": node.name}
        submission.set_variables(macros, append=self._append_variables)
        submission.read_source()
        # Nodes with different files often share one list of VARS, so one that is unused counts only beside a gap.
        for name in () if submission.undefined else node.variables:
            submission.macros.defined[name].used = True
        submission.warn_of_unused()
        return submission.remarks.all


def _failure(node: Node, error: Exception) -> str:
    cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
    if isinstance(error, InputError) and error.where:  # The fault is the file's, and is told once for all its nodes.
        return f"{error.where}: a node will fail: {error.cause}" + (f"\n{error.fix}" if error.fix else "")
    return f"{node.where}: {node.name} will fail: {cause}"


def _of_scripts(node: Node) -> Iterator[str]:
    for step, script in node.scripts.items():
        name = script.words[0]
        path = os.path.join(node.folder, name)
        if os.path.isfile(path) and not os.access(path, os.X_OK):
            yield f"{node.where}: the {step} script {quote(name)} cannot start, unless you first run: chmod +x {path}"
        elif not (os.path.exists(path) or shutil.which(name) or name.startswith("$")):
            yield f"{node.where}: the {step} script {quote(name)} does not exist"
