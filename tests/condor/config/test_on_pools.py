"""Real nodes, brought up from condor_config files on loopback."""

import re
import textwrap

import pytest

from tests.support.condor import Condor

BASE = "STARTD_NAME = n1\nNUM_CPUS = 2\nMEMORY = 2048\n"


@pytest.fixture
def pool(new_pool):
    return new_pool()


@pytest.fixture
def start(pool, shell_on):
    """Starts a node. Only the first command is told where the file is."""

    def start(text, node="n1", check=True):
        pool.nodes += [node] * (node not in pool.nodes)
        sh = shell_on(pool, node)
        path = sh.write(f"{node}/condor_config", textwrap.dedent(text))
        return Condor(sh), sh("condor_master", env={"CONDOR_CONFIG": str(path)}, check=check)

    return start


def reconfigure(condor, text):
    condor.sh.write("n1/condor_config", condor.sh.read("n1/condor_config") + textwrap.dedent(text) + "\n")
    assert condor.sh("condor_reconfig").stdout == 'Sent "Reconfig" command to local master\n'


def shows(condor, command, *expected):
    condor.sh.until(lambda: condor.sh(command).stdout.split() == list(expected), f"{command} to show {expected}")


def test_a_head_and_two_workers(start):
    head, done = start(
        "CONDOR_HOST = 127.0.0.1:0\nMASTER_NAME = n1\nuse ROLE : CentralManager, Submit\nALLOW_WRITE = 10.*"
    )
    common = f"CONDOR_HOST = {re.search(r'127.0.0.1:[0-9]+', done.stdout)[0]}\nuse ROLE : Execute\n"
    common += "FILESYSTEM_DOMAIN = $(STARTD_NAME)\nEXECUTE = $(CONFIG_ROOT)/not/yet\nSTARTD_ATTRS = Room\n"
    static = common + 'STARTD_NAME = w1\nRoom = "a"\nNUM_CPUS = 6\nMEMORY = 6000\nuse FEATURE : StaticSlots'

    worker, done = start(static, "w1", check=False)
    assert (done.returncode, "roost join TOKEN" in done.stderr) == (1, True)
    assert "roost join TOKEN" in worker.fails("CONDOR_CONFIG=w1/condor_config condor_q")
    token = head.sh("roost invite").stdout.strip()
    worker.sh(f"CONDOR_CONFIG=w1/condor_config roost join {token}")
    head.sh.write("w2/tokens.d/old", "eyJhbGciOi.not.ours")
    head.sh.write("w2/tokens.d/pool", f"# From the head\n{token}\n")
    start(common + 'STARTD_NAME = w2\nRoom = "b"\nNUM_CPUS = 1\nMEMORY = 500', "w2")

    slots = [f"slot{n}@w1 1000" for n in range(1, 7)] + ["slot1@w2 500"]
    assert head.sh("condor_status -af Name Memory").stdout.splitlines() == slots
    head.script("pwd > where")
    head.run('executable = job.sh\nrequirements = Room == "b"\nqueue')
    assert head.sh.read("where").startswith(f"{head.sh.folder}/w2/not/yet/")
    assert "submit" in worker.refused("executable = /bin/true\nqueue")
    assert "run condor_reconfig there" in head.fails("condor_reconfig w1")


def test_the_file_is_remembered_until_it_is_forgotten(start):
    condor, _ = start(BASE + "CONDOR_Q_DASH_BATCH_IS_DEFAULT = false")
    assert "BATCH_NAME" not in condor.sh("condor_q").stdout
    condor.sh("condor_off && echo NUM_CPUS = 5 | sed 's/^/\\n/' >> n1/condor_config")
    assert "roost down" in condor.fails("condor_status")
    condor.sh("condor_on")
    shows(condor, "condor_status -af Cpus", "5")
    condor.sh("echo MEMORY = lots >> n1/condor_config")
    assert "condor_config:6" in condor.fails("condor_reconfig")
    condor.sh("roost up --forget config --cpus 3")
    shows(condor, "condor_config_val NUM_CPUS", "3")


def test_machine_policy(start):
    condor, _ = start(
        BASE + "START = TARGET.Wanted && KeyboardIdle >= 0\nSTARTD_ATTRS = Busy\nBusy = false\nSUSPEND = Busy\n"
    )
    condor.script("trap 'echo term > termed' TERM; touch ready; while true; do sleep 0.1; done")
    job = "executable = job.sh\nshould_transfer_files = no\nlog = log\njob_max_vacate_time = 600\n"
    condor.submit(job + "queue\n+Wanted = true\nqueue")
    status = "condor_q -af JobStatus"
    shows(condor, status, "1", "2")
    shows(condor, "ls | grep ready || true", "ready")
    reconfigure(condor, "Busy = true")
    shows(condor, status, "1", "7")
    reconfigure(condor, "Busy = false\nCONTINUE = !Busy")
    shows(condor, status, "1", "2")
    reconfigure(condor, "START = false\nPREEMPT = $(ActivationTimer) >= 0")
    shows(condor, "cat termed || true", "term")
    shows(condor, "condor_status -af Activity -constraint DynamicSlot", "Vacating")
    reconfigure(condor, 'KILL = Activity == "Vacating"')
    shows(condor, "grep -c '^004' log || true", "1")
    shows(condor, status, "1", "1")


def test_rank_resources_and_limits(start):
    text = "NUM_CPUS = 8\nSTART = false\nRANK = TARGET.Liked\nMACHINE_RESOURCE_Lasers = 1\nMATLAB_LIMIT = 2\n"
    condor, _ = start(BASE + text)
    lasers = condor.submit_sleeper("request_lasers = 1\n+Liked = $(Process)", 3)
    matlab = condor.submit_sleeper("concurrency_limits = matlab", 4)
    reconfigure(condor, "START = true")
    shows(condor, f"condor_q {lasers} -af JobStatus", "1", "1", "2")
    shows(condor, f"condor_q {matlab} -af JobStatus", "2", "2", "1", "1")
    reconfigure(condor, "MATLAB_LIMIT = 3")
    shows(condor, f"condor_q {matlab} -af JobStatus", "2", "2", "2", "1")


def test_system_policy(start):
    condor, _ = start(BASE + 'SYSTEM_PERIODIC_HOLD = ProcId == 1\nSYSTEM_PERIODIC_HOLD_REASON = "second"\n')
    condor.submit_sleeper(count=2)
    shows(condor, "condor_q -hold -af ProcId HoldReason HoldReasonCode", "1", "second", "26")
    reconfigure(condor, "SYSTEM_PERIODIC_HOLD =\nSYSTEM_PERIODIC_RELEASE = true\nSYSTEM_PERIODIC_REMOVE = ProcId == 0")
    shows(condor, "condor_q -af ProcId JobStatus", "1", "2")


def test_off_on_and_restart(start):
    condor, _ = start(BASE)
    condor.submit_sleeper()
    state = "condor_q -af JobStatus NumJobStarts"
    shows(condor, state, "2", "1")
    condor.sh("condor_restart && condor_off -peaceful n1")
    shows(condor, state, "2", "1")
    condor.sh("condor_off -startd -fast")
    shows(condor, state, "1", "1")
    condor.sh("condor_on -all")
    shows(condor, state, "2", "2")
