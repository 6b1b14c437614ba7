"""Queueing a DAG: check it, write the submit file of the job that will manage it, and submit that."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator

from roost.client.connection import Connection
from roost.client.installation import commands_folder
from roost.condor import submit
from roost.condor.dag.files import Files, read_rescue, replace_file
from roost.condor.dag.options import LACKING, RUNNING, SUBMITTING, UNNEEDED, DagCommand, Tuning, handed_on, tuning_of
from roost.condor.dag.progress import Progress
from roost.condor.dag.reading import read_dag
from roost.condor.flags import Line
from roost.condor.language.lines import read_file
from roost.condor.submit.job import Remarks
from roost.core.words import join_environment, join_words
from roost.errors import InputError, RoostError, quote

COMMAND = DagCommand(
    "condor_submit_dag",
    "[flags] FILE...",
    "Run a workflow, or carry it on from its latest rescue file. Flags ignore case.",
    (*RUNNING, *SUBMITTING, *UNNEEDED, *LACKING),
)
USUAL_VARIABLES = "CONDOR_CONFIG,_CONDOR_*,PATH,PYTHONPATH,PERL*,PEGASUS_*,TZ,HOME,USER,LANG,LC_ALL"
USUAL_VARIABLES += ",BEARER_TOKEN,BEARER_TOKEN_FILE,XDG_RUNTIME_DIR"
WINDING_UP_S = 7 * 86400  # A removed manager still runs its FINAL node.


class Plan:
    """A DAG that has been read and found sound. Nothing is written before `write`."""

    def __init__(self, line: Line) -> None:
        if not line.operands:
            raise COMMAND.misuse("no DAG file was named")
        self.line = line
        self.files = Files(line.operands, line)
        self.dag = read_dag(line.operands, use_dag_dir="usedagdir" in line)
        self.tuning: Tuning = tuning_of(line, self.dag.config)
        self.dag.warnings += self.tuning.warnings
        self._automatic = self.tuning.auto_rescue and "force" not in line
        self.rescue = self.files.chosen_rescue(self._automatic)
        if self.rescue:
            read_rescue(self.rescue, self.dag)
        self.earlier = Progress.read(self.files.progress)

    @property
    def rescue_number(self) -> int:
        return self.files.rescue_number(self._automatic)

    @property
    def is_unfinished(self) -> bool:
        return self.earlier is not None and self.earlier.exit_code is None and "force" not in self.line

    def hints(self) -> list[str]:
        from roost.condor.dag.advice import advise

        return advise(self.dag, append_variables=self.tuning.append_variables)

    def remarks(self) -> Remarks:
        """For the submitter. The nodes are read only if a person is there to hear of them."""
        remarks = Remarks()
        remarks.warnings, remarks.hints = self.dag.warnings, self.hints() if sys.stderr.isatty() else []
        return remarks

    def refuse_if_queued(self, connection: Connection) -> None:
        if (earlier := self.earlier) and earlier.exit_code is None:
            found = connection.call("jobs", select={"ids": [[earlier.cluster, None]]}, show=["GlobalJobId"])["rows"]
            if [earlier.manager] in found:
                cause = f"this DAG is still in the queue, as job {earlier.cluster}"
                raise InputError(cause, where=self.files.dags[0], fix=f"wait for it, or: condor_rm {earlier.cluster}")

    def write(self) -> None:
        files, line = self.files, self.line
        text = list(self._submit_lines())
        earlier = [it for it in (files.submit, files.output, files.error, files.log) if os.path.exists(it)]
        if "force" in line:
            for path in (*earlier, files.progress):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
        elif earlier and not (self.rescue or self.is_unfinished or line.last("update_submit", "dorecovery")):
            fix = "use -force to run the whole DAG again, or -update_submit to keep the old logs"
            raise InputError(f'"{earlier[0]}" already exists.', fix=fix)
        if line.last("force", "dorescuefrom"):
            files.set_rescues_aside(line.integer("dorescuefrom") or 0)
        replace_file(files.submit, text)

    def _submit_lines(self) -> Iterator[str]:
        files, line, dag = self.files, self.line, self.dag
        arguments = [*(word for path in files.dags for word in ("-Dag", path)), *handed_on(line)]
        copied = [USUAL_VARIABLES, *dag.copied_variables, *line.values("include_env"), self.tuning.copied_variables]
        takes_all = "import_env" in line or self.tuning.copied_variables.lower() == "true"
        name = line.value("batch-name")
        keys = {
            "universe": "scheduler",
            "executable": literal(_manager_program()),
            "arguments": _in_quotes(join_words(arguments)),
            "getenv": "true" if takes_all else literal(",".join(filter(None, copied))),
            "environment": _in_quotes(join_environment(_variables([*dag.set_variables, *line.values("insert_env")]))),
            "output": literal(files.output),
            "error": literal(files.error),
            "log": literal(files.log),
            "batch_name": literal(name) if name else literal(os.path.basename(files.dags[0])) + "+$(Cluster)",
            "batch_id": "$(Cluster).0",
            "notification": literal(line.value("notification") or "never"),
            "MY.DAG_NodesTotal": str(len(dag.nodes)),
            "job_max_vacate_time": str(WINDING_UP_S),
            "on_exit_remove": "ExitBySignal =!= true || ExitSignal =?= 11",
        }
        yield "# The job that manages a DAG. If it is killed, it is queued again and carries on.\n"
        yield from (f"{key} = {value}\n" for key, value in keys.items())
        yield from (f"MY.{attribute}\n" for attribute in dag.attributes)
        yield from (read_file(path) + "\n" for path in line.values("insert_sub_file"))
        yield from (f"{text}\n" for text in line.values("append"))
        yield "queue\n"


def submit_file(connection: Connection, path: str) -> int:
    """Carry on from where the DAG failed, or if its last run succeeded, run it afresh. Returns the cluster."""
    earlier = Progress.read(f"{path}.progress")
    plan = Plan(COMMAND.parse(["-force" if earlier and earlier.exit_code == 0 else "-update_submit", "--", path]))
    plan.refuse_if_queued(connection)
    plan.write()
    submit.show(plan.remarks())
    if plan.rescue:
        print(f"Carrying on from {plan.rescue}.", file=sys.stderr)
    return submit.submit_file(connection, plan.files.submit)


def check_file(path: str) -> list[str]:
    """All that is suspect in a DAG, without a pool. Raises InputError if it would be refused."""
    plan = Plan(COMMAND.parse(["--", path]))
    return plan.dag.warnings + plan.hints()


def literal(text: str) -> str:
    """As the value of a key in a submit file."""
    if "\n" in text or "\r" in text or text.endswith("\\"):
        raise InputError(f"{quote(text)} cannot be written in a submit file", fix="leave out line breaks and a last \\")
    return text.replace("$", "$(DOLLAR)")


def _in_quotes(words: str) -> str:
    return literal('"' + words.replace('"', '""') + '"')


def _variables(lists: list[str]) -> dict[str, str]:
    """Each list has ; between its entries, or | if it begins with that."""
    entries = (it.strip() for text in lists for it in text.split("|" if text.startswith("|") else ";"))
    variables = {}
    for entry in filter(None, entries):
        name, equals, variables[name] = entry.partition("=")
        if not (name and equals):
            raise InputError(f"{quote(entry)} does not set a variable", fix="write NAME=VALUE;NAME=VALUE")
    return variables


def _manager_program() -> str:
    """The one that was installed with this code. The first on PATH might be HTCondor's."""
    folders = [commands_folder(), os.path.dirname(os.path.realpath(sys.argv[0]))]
    found = shutil.which("condor_dagman", path=":".join(folders))
    if not found:
        raise RoostError(f"condor_dagman is not in {folders[0]}", fix="install Roost again")
    return found
