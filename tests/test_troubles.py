"""The promises of docs/troubles.md that no narrower test keeps, each tried from the command line."""

import asyncio
import contextlib
import json
import os
import shlex
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from roost.client.connection import Connection
from roost.home import Home
from tests.support.terminal import Terminal

UNSHARE = ["unshare", "--mount", "--uts", "--net", *(["--map-root-user"] if os.geteuid() else [])]


@pytest.fixture
def fresh(new_pool, shell_on):
    """A shell whose home has never been used."""
    pool = new_pool()
    pool.nodes.append("n1")
    return shell_on(pool)


def apart(script):
    """A command that runs the script on a machine with no network, and with mounts and a name of its own."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot make namespaces")
    return shlex.join([*UNSHARE, "sh", "-ec", script])


def kill_server(pool):
    os.kill(pool.status()["server"]["pid"], signal.SIGKILL)


@pytest.mark.parametrize("hosts", ["", "127.0.1.1 nowhere\n"])
def test_a_first_job_needs_no_network_and_no_name_that_resolves(fresh, hosts):
    fresh.write("hosts", hosts)
    fresh.write("job.sub", "shell = hostname\noutput = out\nqueue")
    assert fresh(apart("hostname nowhere; mount --bind hosts /etc/hosts; roost run job.sub")).stdout == "nowhere\n"


def test_a_job_outlives_the_terminal_that_started_its_pool(fresh):
    fresh.write("job.sub", "shell = touch began; until test -e go; do sleep 0.1; done\nlog = log\nqueue")
    terminal = Terminal(fresh, "sh -c 'condor_submit job.sub; exec sleep 600'")
    fresh.until((fresh.folder / "began").exists, "the job to start")
    os.killpg(terminal.process.pid, signal.SIGHUP)
    terminal.close()
    fresh("touch go; roost wait 1")
    assert fresh("condor_history -af NumJobStarts").stdout == "1\n"


def test_the_command_that_starts_a_pool_warns_if_a_logout_would_end_it(fresh):
    if not os.path.isdir("/etc/systemd"):
        pytest.skip("this machine has no /etc/systemd")
    fresh.write("systemd/logind.conf", "[Login]\nKillUserProcesses=yes\n")
    as_user = "XDG_SESSION_ID=1 unshare --map-user=1 --map-group=1"
    terminal = Terminal(fresh, apart(f"mount --bind systemd /etc/systemd; {as_user} sh -c 'qstat; roost down'"))
    terminal.expect("loginctl enable-linger")
    assert terminal.status() == 0
    terminal.close()


def test_variables_and_functions_arrive_byte_for_byte(sh):
    value = b"a,b\n'c' \"d\" \\ $e \xff"
    sh.write("script", '#!/bin/bash\nprintf %s "$ODD"; greet || true\n', executable=True)
    sh.write("job.sub", "executable = script\ngetenv = true\noutput = getenv\nlog = log\nqueue")
    sh(
        "greet() { printf hello; }; export -f greet; condor_submit job.sub; "
        "qsub -W block=true -V -o V script; qsub -W block=true -v ODD -o v script; condor_wait log",
        env={"ODD": os.fsdecode(value)},
    )
    found = [(sh.folder / name).read_bytes() for name in ("getenv", "V", "v")]
    assert found == [value + b"hello", value + b"hello", value]


@contextlib.contextmanager
def forwarded(port):
    """Another port of the loopback interface, that leads to this one, and a list of those who have used it."""
    callers = []

    async def pour(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        callers.append(writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    with asyncio.Runner() as runner:
        server, over = runner.run(asyncio.start_server(serve, "127.0.0.1", 0)), asyncio.Event()
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_until_complete, args=[over.wait()])
        thread.start()
        try:
            yield server.sockets[0].getsockname()[1], callers
        finally:
            loop.call_soon_threadsafe(over.set)
            thread.join()
            server.close()


@pytest.mark.heavy
def test_a_job_waits_for_a_machine_that_joins_by_a_forwarded_port_and_later_shrinks(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0")
    sh = shell_on(pool)
    sh.write("job.sub", 'shell = true\nrequirements = Machine == "n2"\nrequest_memory = 1GB\nqueue')
    sh("condor_submit job.sub")
    assert "No machine can run it" in sh("roost why 1").stdout
    with forwarded(int(pool.status()["server"]["address"].rpartition(":")[2])) as (port, callers):
        pool.join("n2", "--via", f"127.0.0.1:{port}")
        sh("roost wait 1")
        assert callers
        pool.roost("n2", "down")
        sh("condor_submit job.sub")
        pool.roost("n2", "up", "--memory", "2048")
        sh("roost wait 2")
        pool.roost("n2", "down")


@pytest.mark.heavy
def test_a_job_is_always_found_through_its_end_and_a_restart(new_pool, shell_on):
    pool = new_pool().up()
    sh = shell_on(pool)
    sh("qsub", stdin="until test -e $PBS_O_WORKDIR/go; do sleep 0.05; done; exit 3")
    steps = {2: lambda: sh.write("go", ""), 4: lambda: kill_server(pool)}
    with Connection(Home(pool.home())) as connection:

        def look():
            asked = {"select": {"ids": [[1, 0]]}, "scope": "all", "show": ["JobStatus", "ExitCode"]}
            (row,) = connection.call("jobs", **asked)["rows"]
            return row

        while steps:
            steps.pop(look()[0], lambda: None)()
        assert look() == [4, 3]
    assert "exit_status = 3" in sh("qstat -f 1").stdout


@pytest.mark.heavy
def test_each_dependency_is_settled_against_each_fate_of_its_parent(new_pool, shell_on):
    pool = new_pool().up()
    sh = shell_on(pool)
    with Connection(Home(pool.home())) as connection:

        def state(job):
            return connection.call("why", cluster=int(job.partition(".")[0].rstrip("[]")))["state"]

        def qsub(options, script="true"):
            return sh(f"qsub {options}", stdin=script).stdout.strip()

        parents = {"running": qsub("", "sleep 600"), "queued": qsub("-h"), "deleted": qsub("-h")}
        parents |= {"succeeded": qsub(""), "failed": qsub("", "false"), "purged": qsub("")}
        parents["array"] = qsub("-t 0-1", "exit $PBS_ARRAYID")
        sh(f"qdel {parents['deleted']}; roost wait 4 5 6 7; qdel -p {parents['purged']}")
        met, unmet, never = "succeeded", "waiting", "removed"
        expected = {  # For after, afterok, afternotok and afterany.
            "running": [met, unmet, unmet, unmet],
            "queued": [unmet] * 4,
            "deleted": [never, never, met, met],
            "succeeded": [met, met, never, met],
            "failed": [met, never, met, met],
            "purged": [met, met, never, met],
            "array": [met, never, met, met],
        }
        kinds = ("after", "afterok", "afternotok", "afterany")
        children = {fate: [qsub(f"-W 'depend={kind}:{job}'") for kind in kinds] for fate, job in parents.items()}
        kill_server(pool)
        sh.until(lambda: {fate: list(map(state, jobs)) for fate, jobs in children.items()} == expected, "the verdicts")
        sh(f"qrls {parents['queued']}")
        sh.until(lambda: list(map(state, children["queued"])) == expected["succeeded"], "the rest")


@pytest.mark.heavy
def test_ten_thousand_short_jobs_under_ten_polling_clients(new_pool, shell_on):
    sh = shell_on(new_pool().up())
    sh.patience = 300
    sh.write("job.sub", "shell = echo $(Process) >> runs\nshould_transfer_files = NO\nqueue 10000")
    sh("condor_submit job.sub")

    def poll():
        while ads := json.loads(sh("condor_q -json -attributes ProcId").stdout or "[]"):
            assert len({ad["ProcId"] for ad in ads}) == len(ads)

    with ThreadPoolExecutor(10) as clients:
        for client in [clients.submit(poll) for _ in range(10)]:
            client.result()
    sh("roost wait 1")
    assert sorted(map(int, sh.read("runs").split())) == list(range(10_000))
