"""The server as its callers meet it, with real processes."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

from roost.client.connection import Connection
from roost.errors import RefusedError
from roost.home import Home, connect_unix
from tests.support.condor import Condor


@pytest.fixture
def connection(shared_pool):
    with Connection(Home(shared_pool.home())) as connection:
        yield connection


def held(**ad):
    return {"ad": {"Cmd": "/bin/true", "Iwd": "/", "SubmitOnHold": True, **ad}}


def test_a_retried_submission_is_made_once(connection, condor):
    key = os.urandom(8).hex()
    first, second = (connection.call("submit", key=key, description=held()) for _ in range(2))
    condor.clusters.append(first["cluster"])
    assert first["cluster"] == second["cluster"]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"description": held(Owner="root")}, "immutable"),
        ({"description": held(Arguments="'open")}, "invalid"),
        ({"description": held(JobQueue="nowhere")}, "unknown_queue"),
        ({"description": held(CronHour="25")}, "invalid"),
        ({"description": held(), "cluster": 10**9}, "invalid"),
        ({"description": held(), "after": [{"until": "ended", "cluster": 10**9}]}, "bad_dependency"),
        ({"description": held() | {"parts": [{"count": 10**9}]}}, "too_large"),
        ({"description": 5}, "invalid"),
    ],
)
def test_a_refused_submission_leaves_nothing(connection, fields, code):
    before = connection.call("queues")["next_cluster"]
    with pytest.raises(RefusedError) as refusal:
        connection.call("submit", **fields)
    assert refusal.value.code == code
    assert connection.call("queues")["next_cluster"] == before


def test_a_garbled_request_gets_an_answer_and_so_does_the_next(shared_pool):
    with connect_unix(Home(shared_pool.home()).socket) as sock, sock.makefile("rb") as answers:
        sock.sendall(b'\xff{\n{"op": "info", "version": 0}\n{"op": "info", "version": 1}\n')
        garbled, old, good = (json.loads(answers.readline()) for _ in range(3))
    assert (garbled["error"]["code"], old["error"]["code"], good["ok"]["name"]) == ("invalid", "version", "n1")


def test_a_huge_submission_is_listed_and_removed_whole(sh, condor):
    cluster = condor.submit("executable = /bin/true\nrequirements = false\nqueue 1000000")
    assert condor.words(f"condor_q {cluster}")[2][-3:] == ["1000000", "1000000", f"{cluster}.0-999999"]
    assert condor.attrs(f"{cluster} -constraint 'JobStatus == 5'", "ProcId") == []
    sh(f"condor_hold {cluster}.7 && condor_rm {cluster}")
    assert condor.attrs(cluster, "ProcId") == []
    assert condor.history(f"{cluster}.765432", "JobStatus") == "3"


def test_each_dialect_sees_and_controls_the_others_jobs(sh, condor, pbs):
    cluster, job = condor.submit_sleeper("requirements = false"), pbs.submit("-h")
    assert pbs.state(f"{cluster}") == "Q"
    assert condor.attr(pbs.number(job), "JobStatus") == "5"
    sh(f"qdel {cluster} && condor_release {pbs.number(job)}")
    condor.wait(cluster)
    assert pbs.wait(job)["exit_status"] == "0"


def test_after_kill_9_running_jobs_go_on_and_every_job_ends_once(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0").join("n2")
    sh = shell_on(pool)
    condor = Condor(sh)
    condor.script(f"echo $1 >> {sh.folder}/runs\nif [ $1 = 0 ]; then {condor.gate()}; fi\nsleep 0.02\necho $1")
    transfer = "should_transfer_files = $CHOICE(odd, NO, YES)\nodd = $(Process) % 2"
    cluster = condor.submit(
        f"executable = job.sh\narguments = $(Process)\n{transfer}\noutput = out.$(Process)\nlog = job.log\nqueue 150"
    )
    for runs in (10, 50, 100):
        sh.until(lambda runs=runs: len(condor.wait_for_file("runs").split()) >= runs, f"{runs} runs")
        os.kill(pool.status()["server"]["pid"], signal.SIGKILL)
    sh("touch go && condor_wait job.log")

    assert sorted(map(int, sh.read("runs").split())) == list(range(150))
    assert [sh.read(f"out.{index}") for index in range(150)] == [f"{index}\n" for index in range(150)]
    events = Counter((it.number, it.job) for it in condor.events() if it.number not in (6, 40))
    assert events == {(number, f"{cluster}.{index}"): 1 for number in (0, 1, 5) for index in range(150)}
    assert condor.histories(cluster, "ExitCode") == ["0"] * 150


PRIVATE_NODE = """
    set -e
    hostname {name}
    mount -t tmpfs private {folder}
    cd {folder}
    {start}
    {then}
"""


def test_nodes_that_share_no_disk(new_pool, tmp_path):
    """Each node has its own host name, and its own file system in the place where jobs are submitted."""
    unshare = ["unshare", "--mount", "--uts", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot make namespaces")
    pool = new_pool()

    def node(name, start, then=""):
        pool.nodes.append(name)
        script = PRIVATE_NODE.format(name=name, folder=tmp_path, start=f"roost {start} >&2", then=then)
        done = subprocess.run(
            [*unshare, "sh", "-c", script], env=pool.env(name), capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    token = node("head", "up --listen 127.0.0.1:0 --no-worker", "roost invite").strip()
    node("far", f"join {token}")
    output = node(
        "near",
        f"join {token}",
        """
        printf '#!/bin/sh\\nhostname; tr a-z A-Z < in.txt > made.txt\\n' > job.sh; echo sent > in.txt
        condor_submit executable=job.sh transfer_input_files=in.txt output=out log=log \\
            'requirements=Machine=="far"' -queue 1 </dev/null >&2
        condor_wait -wait 30 log >&2
        echo hostname | qsub -l nodes=far -W block=true -o pbs.out >&2
        cat out made.txt pbs.out; grep -c '^00[015]' log
        """,
    )
    assert output.split() == ["far", "SENT", "far", "3"]
    assert list(tmp_path.iterdir()) == []


def test_commands_start_without_the_heavy_modules():
    heavy = "{'aiohttp', 'argparse', 'asyncio', 'dataclasses', 'logging', 'msgspec', 'rich', 'subprocess', 'typing'}"
    for command in (
        "condor.commands.condor_q",
        "condor.commands.condor_submit",
        "pbs.commands.qstat",
        "pbs.commands.qsub",
    ):
        program = (
            f"import sys; before = set(sys.modules); import roost.{command}; print({heavy} & set(sys.modules) - before)"
        )
        assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
