"""Two real pools, of which one runs the other's jobs."""

import json
import os
import signal

import pytest

from roost.cli.processes import members
from roost.home import Home
from tests.support.borrowing import lenders, nodes, starts, submit_waiters, workers
from tests.support.shell import Shell

LISTEN = ("--listen", "127.0.0.1:0")
PATIENCE_S = 60


@pytest.fixture
def pools(new_pool):
    return new_pool().up("home", *LISTEN, "--no-worker"), new_pool().up("host", *LISTEN)


@pytest.fixture
def home(pools, tmp_path):
    return Shell(tmp_path, pools[0].env(), PATIENCE_S)


@pytest.fixture
def host(pools, tmp_path):
    return Shell(tmp_path, pools[1].env(), PATIENCE_S)


def flock(home, host, options=""):
    home(f"roost flock - {options}", stdin=host("roost invite --flock").stdout)


def guests(host):
    return json.loads(host("roost flock --json").stdout)["guests"]


def test_jobs_run_on_the_hosts_idle_machines_and_give_way_to_its_own(home, host):
    flock(home, host, "--idle 1s")
    cluster = submit_waiters(home, 2)
    home.until(lambda: len(starts(home)) == 2, "the guests to start")
    (worker,) = workers(home, "flock")
    assert worker["cpus"] == 2 and guests(host) == [{"name": "home", "user": guests(host)[0]["user"], "workers": 1}]
    assert worker.keys() == {"name", "state", "jobs", "cpus", "memory_mb", "gpus"}
    terms = {"max_workers": 100, "cpus": 8, "memory_mb": None, "time_s": None, "idle_s": 1}
    assert lenders(home, "flock")[0].items() >= {"name": "host", "provider": "flock", "ending": False, **terms}.items()
    assert "@host" in home("condor_status -pool host -af Name").stdout
    assert "guests from home" in home("condor_q -global -wide").stdout
    assert host("condor_q -global -af Cmd").stdout.count("waiter.sh") == 2
    assert "Can't find" in home("condor_status -pool elsewhere", check=False).stderr

    stays = home("echo true | qsub").stdout.strip()
    assert "does not transfer its files" in home(f"roost why {stays}").stdout
    home(f"qdel {stays}")

    host("roost wait $(roost submit -- true)")
    home.until(lambda: len(starts(home)) == 4, "the guests to start again")
    home(f"touch go; condor_wait log {cluster}")
    assert [home.read(f"result.{cluster}.{it}") for it in (0, 1)] == [f"done {cluster}.{it}\n" for it in (0, 1)]
    assert home.read("log").count("Job was evicted") == home.read("log").count("Job terminated.") == 2
    home.until(lambda: not nodes(home) and not host("condor_q -af Cmd").stdout, "the workers to go back")


def test_only_an_invitation_to_flock_will_do_and_only_once(home, host, new_pool, shell_on):
    def refusal(shell, command, token):
        return shell(command, stdin=token, check=False).stderr

    assert "not for flocking" in refusal(home, "roost flock -", host("roost invite").stdout)
    token = host("roost invite --flock").stdout
    assert "the pool's own" in refusal(host, "roost flock -", token)
    stray = new_pool()
    stray.nodes.append("stray")
    assert "roost flock" in refusal(shell_on(stray), "roost join - --name stray", token)
    home("roost flock -", stdin=token)
    home("roost flock host --max-workers 3; roost flock host --cpus 1")
    assert [(it["max_workers"], it["cpus"]) for it in lenders(home, "flock")] == [(3, 1)]
    host("qmgr -c 'set queue flock max_running = 4'")
    home("roost flock --end host")
    assert guests(host) == []
    assert "has been used" in refusal(home, "roost flock -", token)
    assert "only as its owner" in host("roost invite --flock --user nobody", check=False).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("ending", ["host ends it", "home ends it", "host stops", "host vanishes"])
def test_no_job_is_lost_when_the_arrangement_ends(pools, home, host, ending):
    (pools[0].home() / "roost.toml").write_text("down_after_s = 3\nlease_s = 5\n")
    home("roost reconfig")
    flock(home, host)
    cluster = submit_waiters(home, 2)
    home.until(lambda: len(starts(home)) == 2, "the guests to start")
    if ending == "host vanishes":
        frozen = members(Home(pools[1].home()))
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in frozen:
                process.send(number)
    else:
        shell, command = {
            "host ends it": (host, "roost flock --end home"),
            "home ends it": (home, "roost flock --end host"),
            "host stops": (host, "roost down"),
        }[ending]
        shell(command)
    home.until(lambda: not nodes(home), "the worker to be forgotten")
    assert home("condor_q -af JobStatus").stdout.split() == ["1", "1"]
    if "ends" in ending:
        home.until(lambda: not (lenders(home, "flock") or guests(host) or host("condor_q -af Cmd").stdout), "the end")
    else:
        home.until(lambda: "Borrowing from host has failed" in home(f"roost why {cluster}.0").stdout, "the reason")
    home(f"touch go; roost up --forget no-worker; condor_wait log {cluster}")
    assert home(f"condor_history {cluster} -af ExitCode NumJobStarts").stdout.split() == ["0", "2"] * 2


@pytest.mark.heavy
def test_pbs_jobs_stage_into_folders_of_their_own_within_the_hosts_time_limit(home, host):
    host("qmgr -c 'set server resources_default.walltime = 00:10:00'")
    flock(home, host)
    for it in "ab":
        home.write(f"in.{it}", it)
        script = f"echo >> {home.folder}/starts; until [ -e {home.folder}/go ]; do sleep 0.1; done; cp ~/in out"
        home(f"qsub -W stagein=in@home:$PWD/in.{it} -W stageout=out@home:$PWD/out.{it}", stdin=script)
    home.until(lambda: (home.folder / "starts").exists() and len(home.read("starts")) == 2, "both to start")
    home("touch go; roost wait 1 2")
    assert (home.read("out.a"), home.read("out.b")) == ("a", "b")
    long = submit_waiters(home, 1, "allowed_execute_duration = 900")
    assert "would end before its time limit" in " ".join(home(f"roost why {long}").stdout.split())


@pytest.mark.heavy
def test_a_guest_that_was_away_finds_that_the_host_has_ended_it(home, host):
    for finding_out in ("condor_q -global", "true"):
        flock(home, host)
        home("roost down")
        host("roost flock --end home")
        home(f"roost up; {finding_out}; true")
        if finding_out != "true":
            home.until(lambda: not lenders(home, "flock"), "the guest to forget the host")
    flock(home, host)
    home(f"touch go; condor_wait log {submit_waiters(home, 1)}")


@pytest.mark.heavy
def test_a_guest_that_merges_with_its_host_leaves_nothing_behind(home, host):
    flock(home, host)
    home(f"touch go; condor_wait log {submit_waiters(home, 1)}")
    home("roost join -", stdin=host("roost invite").stdout)
    assert guests(host) == []
    host.until(lambda: not host("condor_q -global -af Cmd").stdout, "the guest's worker to go")


@pytest.mark.heavy
def test_guests_run_on_while_either_server_restarts(pools, home, host):
    flock(home, host, "--idle 1s")
    cluster = submit_waiters(home, 1)
    home.until(lambda: starts(home), "the guest to start")
    for pool in pools:
        os.kill(pool.status()["server"]["pid"], signal.SIGKILL)
    home(f"touch go; condor_wait log {cluster}")
    assert starts(home) == [f"{cluster}.0"]
    home.until(lambda: not nodes(home) and not host("condor_q -af Cmd").stdout, "the worker to go back")


@pytest.mark.heavy
def test_flock_to_and_flock_from_make_the_arrangement_and_end_it(pools, home, host):
    def configure(shell, name, text):
        shell("roost up", env={"CONDOR_CONFIG": str(shell.write(name, text))})

    def unmet():
        return "".join(json.loads(home("roost flock --json").stdout)["unmet"].values())

    configure(host, "host.conf", "FLOCK_FROM = 192.0.2.*\n")
    configure(home, "home.conf", f"FLOCK_TO = 127.0.0.1\nSEC_TOKEN_DIRECTORY = {home.folder}/tokens\n")
    home.until(lambda: "roost invite --flock" in unmet(), "it to ask for a token")
    home.write("tokens/host", host("roost invite").stdout)
    home("roost reconfig")
    home.until(lambda: "FLOCK_FROM does not let" in unmet(), "the refusal")

    configure(host, "host.conf", "FLOCK_FROM = 192.0.2.*, 127.0.0.1\n")
    home("roost reconfig; touch go")
    home(f"condor_wait log {submit_waiters(home, 1)}")
    configure(host, "host.conf", "FLOCK_FROM =\n")
    home.until(lambda: not (lenders(home, "flock") or guests(host)), "the arrangement to end")


@pytest.mark.heavy
def test_in_a_shared_pool_guests_run_under_the_account_that_the_host_names(lab):
    ours, theirs = lab.machine("home"), lab.machine("host")
    ours.root("roost up --shared --no-worker --listen 127.0.0.1:0")
    theirs.root("roost up --shared --cpus 2 --listen 127.0.0.1:0")
    assert "need an account" in theirs.root.refused("roost invite --flock")
    token = theirs.root.out("roost invite --flock --user carol")
    alice = ours.shell("alice")
    assert "only a manager" in alice.refused(f"roost flock {token}")
    ours.root(f"roost flock {token}")
    script = "id -un; echo true | qsub 2>&1; condor_rm -all >/dev/null 2>&1; true"
    whom, refusal = alice.run_script(script, "environment = PATH=/usr/local/bin:/usr/bin:/bin").split("\n", 1)
    assert whom == "carol" and "may not submit" in refusal
    assert (alice.folder / "out").stat().st_uid == alice.folder.stat().st_uid
