"""Jobs in containers. The image is made of this machine's own programs, and nothing is pulled."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from roost.core.orders import Limits, Stop
from roost.core.reports import Started
from roost.protocol.launch import Container
from tests.support.lab import USERS
from tests.worker.standin import state, until

# As with Docker, the program is started by something that is not below the client, and survives the client's death.
DOCKER = """#!{python}
import json, os, socket, sys
words = sys.argv[3:]
with open("{folder}/calls", "a") as calls:
    print(json.dumps(words), file=calls)
if words[0] == "run" and "missing" in words:
    sys.exit("docker: Error response from daemon: pull access denied.\\nSee 'docker run --help'.")
if words[0] == "run" and words[-1] != ":":
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(sys.argv[2].removeprefix("unix://"))
    daemon.sendall(os.environ["ROOST_KEEPER"].encode())
    daemon.recv(1)
"""


@pytest.fixture
def docker(new_node, tmp_path_factory):
    """A node, and a function that plays the daemon for the next container and gives its process."""
    folder = tmp_path_factory.mktemp("d")
    (folder / "docker").write_text(DOCKER.format(python=sys.executable, folder=folder))
    (folder / "docker").chmod(0o755)
    started = []

    def start(*argv):
        client, _ = daemon.accept()
        started.append((client, subprocess.Popen(argv, env={"ROOST_KEEPER": client.recv(100).decode()})))
        return started[-1][1]

    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(f"{folder}/s")
        daemon.listen()
        daemon.settimeout(60)
        env = {"PATH": f"{folder}:{os.environ['PATH']}", "DOCKER_HOST": f"unix://{folder}/s"}
        yield new_node(env=env, container_runtimes=["docker"]), start, folder / "calls"
    for client, process in started:
        client.close()
        process.kill()
        process.wait()


def test_dockers_processes_are_limited_and_never_outlive_the_job_or_its_keeper(docker):
    node, start, calls = docker
    boxed = {"command": "work", "container": Container("docker://image", ["docker"], network="none"), "grace_s": 0}
    task = node.start(**boxed, gpus=["GPU-a", "GPU-b"], environment={"SECRET": "hush"}, limits=Limits(memory_mb=50))
    hog = start(sys.executable, "-c", "import time; x = b'x' * 80 * 2**20; time.sleep(600)")
    assert node.end(task).cause == "memory"
    assert until(hog.poll) == -signal.SIGKILL
    for words in ('"--gpus", "\\"device=GPU-a,GPU-b\\""', '"--network", "none"', '"--env", "SECRET"', '["ps", "--all"'):
        assert words in calls.read_text()
    assert "hush" not in calls.read_text()

    task = node.start(**boxed)
    sleeper = start("/bin/sleep", "600")
    node.send(Stop(task, 5))
    assert (node.end(task).cause, until(sleeper.poll)) == ("stopped", -signal.SIGKILL)

    task = node.start(**boxed)
    sleeper = start("/bin/sleep", "600")
    client = until(lambda: node.expect(Started, task).pid)
    os.kill(psutil.Process(client).ppid(), signal.SIGKILL)
    assert (node.end(task).cause, until(sleeper.poll)) == ("interrupted", -signal.SIGKILL)


def test_an_image_that_cannot_be_had_is_trouble_in_the_runtimes_words(docker):
    ended = docker[0].run(command="work", container=Container("docker://missing", ["docker"]))
    assert (ended.cause, ended.trouble.step) == ("trouble", "execute")
    assert ended.trouble.text.endswith("pull access denied.")


def test_a_container_job_waits_for_a_node_with_a_runtime(new_pool, shell_on):
    sh = shell_on(pool_for(new_pool, []))
    sh("condor_submit", stdin="universe = docker\ndocker_image = debian\nqueue")
    assert "HasDockerURL" in sh("condor_q -af WaitReason").stdout


def pool_for(new_pool, runtimes):
    pool = new_pool()
    pool.home("n1").mkdir(0o700)
    (pool.home("n1") / "roost.toml").write_text(f"container_runtimes = {runtimes}\n[[gpus]]\nid = 'GPU-a'\n")
    return pool.up("n1")


def build_image(root):
    programs = [shutil.which(name) for name in ("sh", "cat", "sleep", "ls")]
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))
    for source, target in [*((it, f"/bin/{Path(it).name}") for it in programs), *((it, it) for it in libraries)]:
        (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / target[1:])
    for folder in ("etc", "dev", "proc", "sys", "tmp", "var/tmp", "srv"):
        (root / folder).mkdir(parents=True)
    (root / "etc/motto").write_text("inside\n")


@pytest.fixture
def apptainer():
    """The folder that it is in."""
    if not (found := shutil.which("apptainer", path=os.environ.get("APPTAINER_FOLDER"))):
        pytest.skip("needs apptainer")
    return os.path.dirname(found)


@pytest.fixture
def real(apptainer, new_pool, shell_on, monkeypatch, tmp_path):
    """A shell on a pool with a real runtime. The folder `image` is an image."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{apptainer}")
    build_image(tmp_path / "image")
    pool = pool_for(new_pool, ["apptainer"])
    assert pool.status()["workers"][0]["containers"] == "apptainer"
    return shell_on(pool)


def run(sh, commands):
    job = "container_image = image\ndocker_network_type = none\noutput = out\nerror = err\nlog = log\n" + commands
    return sh("condor_submit -terse", stdin=f"{job}\nqueue").stdout.split()[0]


def outcome(sh, job):
    ask = f"condor_history {job} -af ExitCode; condor_q {job} -constraint 'JobStatus == 5' -af HoldReason"
    return sh.until(lambda: sh(ask).stdout, "the end").strip()


@pytest.mark.heavy
def test_sandbox_streams_environment_and_exit_code_carry_through(real):
    sh = real
    sh.write("in", "from stdin\n")
    sh.write("data", "from a file\n")
    say = 'cat /etc/motto - data; echo "$PWD $HOME $TMPDIR $1 $ODD [$CUDA_VISIBLE_DEVICES]"'
    sh.write("job.sh", f"#!/bin/sh\n{say}; echo made > result; exit 3", executable=True)
    commands = "executable = job.sh\narguments = word\ninput = in\ntransfer_input_files = data\n"
    job = run(sh, commands + "container_target_dir = /srv\nenvironment = ODD=a,b`ls`$HOME")
    assert outcome(sh, job) == "3"
    assert sh.read("out") == "inside\nfrom stdin\nfrom a file\n/srv /srv /srv word a,b`ls`$HOME []\n"
    assert (sh.read("err"), sh.read("result")) == ("", "made\n")

    assert outcome(sh, run(sh, "executable = job.sh\nshould_transfer_files = NO")) == "3"
    assert f"from a file\n{sh.folder} " in sh.read("out")
    assert "is not here" in outcome(
        sh, run(sh, "executable = job.sh\ncontainer_image = /no/image\ntransfer_container = no")
    )


@pytest.mark.heavy
def test_a_stop_reaches_the_program_and_nothing_is_left(real):
    sh, nap = real, f"6{os.getpid()}"
    script = f"#!/bin/sh\ntrap 'echo saved; exit 1' TERM\n(trap '' TERM; exec sleep {nap}) &\nwait"
    sh.write("job.sh", script, executable=True)
    job = run(sh, "executable = job.sh")
    (sleeper,) = sh.until(
        lambda: [it for it in psutil.process_iter(["cmdline"]) if it.info["cmdline"] == ["sleep", nap]], "it"
    )
    assert sh(f"condor_ssh_to_job {job} cat /etc/motto").stdout == "inside\n"
    sh(f"condor_qedit {job} AllowedExecuteDuration 1")
    assert "exceeded allowed execute duration" in outcome(sh, job)
    assert (sh.read("out"), state(sleeper.pid)) == ("saved\n", "gone")


@pytest.mark.heavy
def test_a_built_image_runs_its_own_command_when_there_is_no_executable(real):
    sh = real
    sh.write("recipe", 'Bootstrap: localimage\nFrom: image\n%runscript\ncat "$@"\necho $CUDA_VISIBLE_DEVICES\n')
    sh("apptainer build image.sif recipe")
    # It is on no disk that the job is said to share, so it must travel.
    commands = 'universe = container\ncontainer_image = image.sif\n+FileSystemDomain = "elsewhere"\nrequest_gpus = 1'
    assert outcome(sh, run(sh, f"{commands}\narguments = /etc/motto")) == "0"
    assert sh.read("out") == "inside\nGPU-a\n"


@pytest.mark.heavy
def test_in_a_shared_pool_the_container_is_its_owners_and_sees_no_other_folder(apptainer, lab):
    head = lab.machine("head")
    head.set_accounts(USERS, {"tty": (5, [])})
    assert "Containers: apptainer\n" in head.root(f"PATH=$PATH:{apptainer} roost up --shared; roost status").stdout
    alice = head.shell("alice")
    build_image(lab.folder / "image")
    script = f"cat /etc/motto; ls {lab.homes} || echo hidden; echo > made"
    alice.write("job.sub", f"container_image = {lab.folder}/image\nshell = {script}\noutput = out\nqueue")
    assert alice.out("roost run job.sub") == "inside\nhidden"
    assert (alice.folder / "made").stat().st_uid == USERS["alice"]
