"""A small pool that was stopped with work in it, kept as text that names no user and no machine.

The store is kept as SQL, with blanks for the user and the folder. Its private key and its facts about the machine are
left out: a server makes the first anew, and a worker reports the second.
"""

import contextlib
import grp
import os
import pwd
import re
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.support.pool import Pool
from tests.support.shell import Shell

NODE = "head"
PATIENCE_S = 60
COMMANDS = Path(sys.executable).parent
STORE, DUMP = f"{NODE}/store/queue.db", f"{NODE}/store/queue.sql"
KEPT = (f"{NODE}/roost.toml", f"{NODE}/flags.json", DUMP, "user/**/*")

SETTINGS = 'history_days = 100000\nfilesystem_domain = "lab"\nuid_domain = "lab"\n'
FILES = {
    "items.sub": "batch_name = items\nshell = echo $(word) > $(word).txt; test $(word) != two\nlog = items.log\n"
    "queue word in (one, two, three)",
    "held.sub": "batch_name = held\nshell = cat one.txt > copy.txt\nshould_transfer_files = YES\n"
    "transfer_input_files = one.txt\nhold = true\nqueue",
    "step.sub": "shell = echo $(JOB) >> steps.txt\nhold = $(wait:false)\nqueue",
    "steps.dag": 'JOB a step.sub\nJOB b step.sub\nJOB c step.sub\nVARS b wait="true"\n'
    "PARENT a CHILD b\nPARENT b CHILD c",
    "array.pbs": "#!/bin/sh\n#PBS -N array -q slow -t 1-3 -d . -j oe -o array.txt\necho $PBS_ARRAYID $PBS_QUEUE",
}
BEGIN = """
    qmgr -c 'create queue slow enabled = true, started = false, resources_max.walltime = 1:00:00'
    roost invite --expires never
    condor_submit items.sub && condor_wait items.log
    echo 'echo done' | qsub -N script -o script.txt -W block=true
    condor_submit held.sub
    array=$(qsub array.pbs)
    echo 'cat array.txt-* > all.txt' | qsub -N after -d . -W "depend=afterokarray:$array"
    condor_submit_dag -batch-name dag steps.dag
"""
ANONYMOUS = """
    DELETE FROM facts WHERE name IN ('vault:door/key', 'vault:door/port');
    UPDATE nodes SET record = CAST(json_set(
        CAST(record AS TEXT), '$.offer.attributes', json('{}'), '$.offer.disks.host', name,
        '$.offer.disks.mounts', json('{}'), '$.offer.disks.addresses', json('[]'), '$.offer.cards', json('[]')
    ) AS BLOB);
"""


def make(target: Path) -> None:
    with contextlib.closing(Pool()) as pool:
        pool.home(NODE).mkdir(0o700)
        (pool.home(NODE) / "roost.toml").write_text(SETTINGS)
        sh = _shell(pool)
        sh(f"roost up --name {NODE} --cpus 2 --memory 4096 --listen 127.0.0.1:0")
        for name, text in FILES.items():
            sh.write(name, text + "\n")
        sh("set -e" + BEGIN)
        sh.until(lambda: "b" in sh("condor_q -af DAGNodeName").stdout.split(), "the DAG's second node")
        sh("roost down")
        (pool.root / DUMP).write_text(_dump(pool.root / STORE), encoding="utf-8")
        shutil.rmtree(target, ignore_errors=True)
        for path in (it for pattern in KEPT for it in pool.root.glob(pattern) if it.is_file()):
            _write(target / path.relative_to(pool.root), _blanked(path.read_text(encoding="utf-8"), pool.root))


@contextlib.contextmanager
def opened(source: Path) -> Iterator[Shell]:
    """A shell on a running copy, which belongs to whoever calls."""
    with contextlib.closing(Pool()) as pool:
        pool.home(NODE).mkdir(0o700)
        for path in filter(Path.is_file, source.rglob("*")):
            text = path.read_text(encoding="utf-8")
            for blank, value in _values(pool.root).items():
                text = text.replace(blank, value)
            _write(pool.root / path.relative_to(source), text)
        with contextlib.closing(sqlite3.connect(pool.root / STORE)) as database:
            database.executescript((pool.root / DUMP).read_text(encoding="utf-8"))
        sh = _shell(pool)
        sh("roost up")
        yield sh


def finish(sh: Shell) -> None:
    sh("qstart slow && condor_release -all && roost wait")


def _shell(pool: Pool) -> Shell:
    pool.nodes.append(NODE)
    (pool.root / "bin").symlink_to(COMMANDS)
    env = {"PATH": f"{pool.root}/bin:/usr/bin:/bin", "HOME": f"{pool.root}/user", "ROOST_HOME": str(pool.home())}
    return Shell(pool.root / "user", env, PATIENCE_S)


def _values(root: Path) -> dict[str, str]:
    return {
        "@FOLDER@": str(root),
        "@USER@": pwd.getpwuid(os.getuid()).pw_name,
        "@GROUP@": grp.getgrgid(os.getgid()).gr_name,
    }


def _blanked(text: str, root: Path) -> str:
    values = _values(root)
    text = text.replace(str(COMMANDS), "@FOLDER@/bin").replace(str(root), "@FOLDER@")
    text = text.replace(f'"group":"{values["@GROUP@"]}"', '"group":"@GROUP@"')
    return re.sub(rf"\b{re.escape(values['@USER@'])}\b", "@USER@", text)


def _dump(store: Path) -> str:
    """Records are written as the text that they are, so that blanks can be put in them."""

    def as_text(blob: re.Match[str]) -> str:
        return "CAST('{}' AS BLOB)".format(bytes.fromhex(blob[1]).decode().replace("'", "''"))

    with contextlib.closing(sqlite3.connect(store)) as database:
        database.executescript(ANONYMOUS)
        marks = {it: database.execute(f"PRAGMA {it}").fetchone()[0] for it in ("application_id", "user_version")}
        lines = [*(f"PRAGMA {name} = {value};" for name, value in marks.items()), *database.iterdump()]
    return re.sub(r"(?<=[(,])X'([0-9A-F]*)'", as_text, "\n".join(lines) + "\n")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
