"""Two servers and a node on one machine, with a real PostgreSQL. Partitions are in tests/faults."""

import contextlib
import json
import os
import signal
from functools import partial

import psycopg
import pytest

from roost.cli.processes import Process, members
from roost.home import Home, error_left
from tests.faults.lab import until
from tests.faults.records import FOR_EVER, Records
from tests.support import borrowing
from tests.support import postgres as support
from tests.support.failover import Load, roles

LISTEN = ("--listen", "127.0.0.1:0")


class Site:
    """`head` leads at first. `n1` joins before `spare` exists."""

    def __init__(self, pool, shell_on, url, *head_flags):
        self.pool, self.url = pool, url
        pool.up("head", "--store", url, *LISTEN, *head_flags).join("n1").up("spare", "--store", url)
        self.head, self.n1, self.spare = (shell_on(pool, node) for node in pool.nodes)
        self.runners = {node: partial(getattr(self, node), check=False) for node in pool.nodes}
        self.records = Records(self.head.folder)

    def pid(self, node, role):
        return Process.find(Home(self.pool.home(node)), role).pid

    def await_roles(self, **wanted):
        until(lambda: roles(self.runners["n1"]) == wanted, f"the roles {wanted}")

    def await_both_servers(self):
        """Either may lead: on a busy machine a lease can run out at any time."""
        until(lambda: sorted(roles(self.runners["n1"]).values()) == ["leader", "standby"], "both servers")

    def power_off(self, node):
        home = Home(self.pool.home(node))
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in members(home):
                process.send(number)
        until(lambda: not members(home), "its processes to end")

    def start_long_job(self, node):
        text = f'executable = job\narguments = {node} {FOR_EVER}\nrequirements = Machine == "{node}"\nqueue\n'
        job = self.n1("condor_submit -terse", stdin=text).stdout.split()[0]
        until(lambda: self.records.runs(node), "the long job")
        return job

    def goes_on(self, node):
        before = self.records.runs(node)[0].last
        until(lambda: self.records.runs(node)[0].last > before, "the long job to go on")

    def finish(self, node, job):
        self.records.let_end(node)
        self.n1(f"roost wait {job}")
        assert [run.ended for run in self.records.runs(node)] == [True]


@pytest.fixture
def site(url, new_pool, shell_on):
    return Site(new_pool(), shell_on, url)


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def killed(pid):
    os.kill(pid, signal.SIGKILL)
    yield


@pytest.mark.parametrize("fault", [killed, pytest.param(frozen, marks=pytest.mark.heavy)])
def test_the_standby_takes_over_and_no_job_is_lost_or_doubled(site, fault):
    long_job = site.start_long_job("head")
    with Load(site.head.folder, site.runners) as load:
        load.flows()
        with frozen(site.pid("head", "supervisor")), fault(site.pid("head", "server")):  # So it stays away.
            load.flows()  # On the old leader's own node too.
        site.await_both_servers()
    assert site.spare("qsub -h", stdin="true").stdout.endswith(".head\n")
    site.finish("head", long_job)
    load.audit()


@pytest.mark.heavy
def test_a_dead_submit_nodes_jobs_start_and_their_results_wait_for_it(url, new_pool, shell_on):
    site = Site(new_pool(), shell_on, url, "--no-worker")
    head, spare, folder = site.head, site.spare, site.head.folder
    (folder / "input").write_bytes(data := os.urandom(3_000_000))
    head.write("copy", f"#!/bin/sh\ncat input - > result; touch {folder}/spooled-ran\n", executable=True)
    head.write("tail", "the end")
    text = "executable = copy\ntransfer_input_files = input\ninput = tail\nshould_transfer_files = YES\nqueue"
    head("roost drain n1 spare; condor_submit -spool", stdin=text)
    head("rm input copy tail; qsub -o script.out -j oe", stdin=f"seq 200000; touch {folder}/script-ran")
    site.power_off("head")

    site.await_roles(head="away", spare="leader")
    assert "the server head is away" in spare("roost doctor", check=False).stdout
    spare("roost drain --undo n1 spare")
    until(lambda: all((folder / f"{it}-ran").exists() for it in ("spooled", "script")), "both jobs to run")
    until(
        lambda: all(not it["jobs"] for it in json.loads(spare("roost status --json").stdout)["workers"]), "their ends"
    )
    assert not (folder / "script.out").exists()

    assert "standing by for spare" in head("roost up").stdout
    head("roost wait 1 2; condor_transfer_data 1")
    assert (folder / "result").read_bytes() == data + b"the end"
    assert head.read("script.out").split() == [str(it + 1) for it in range(200000)]
    assert head("condor_history 2 -af NumJobStarts").stdout == "1\n"
    with psycopg.connect(url, autocommit=True) as database:
        until(lambda: not database.execute("SELECT id FROM roost.pieces").fetchall(), "the archives to be dropped")


@pytest.mark.heavy
def test_a_checkpoint_that_one_leader_took_is_restored_by_the_next(site):
    folder = site.n1.folder
    script = f"""
        #!/bin/sh
        [ -e state ] || {{ head -c 2500000 /dev/urandom > state; cp state {folder}/first; exit 85; }}
        [ -e {folder}/again ] || {{ touch {folder}/again; sleep 600; }}
    """
    site.n1.write("steps", script, executable=True)
    text = "executable = steps\ncheckpoint_exit_code = 85\nshould_transfer_files = YES\n"
    text += "transfer_output_files = state\nqueue"
    site.n1("condor_submit", stdin=text)
    until((folder / "again").exists, "the checkpoint")
    first = (folder / "first").read_bytes()
    site.head("roost down")
    site.n1("condor_vacate_job 1; true")
    site.n1("roost wait 1")
    assert (folder / "state").read_bytes() == first


@pytest.mark.heavy
def test_a_node_and_a_token_that_never_heard_of_the_leader_are_sent_on_by_the_standby(url, new_pool):
    pool = new_pool().up("head", "--store", url, *LISTEN).join("n1")
    token = pool.roost("head", "invite").stdout.strip()
    pool.roost("n1", "down")
    pool.up("spare", "--store", url)
    pool.roost("head", "down")
    until(lambda: "spare (leader)" in pool.roost("spare", "status", check=False).stdout, "the takeover")
    assert "standing by for spare" in pool.roost("head", "up").stdout
    pool.roost("n1", "up")
    pool.nodes.append("n2")
    pool.roost("n2", "join", token, "--name", "n2")
    for name in ("head", "spare"):
        assert "already has a node" in pool.roost("n3", "join", token, "--name", name, check=False).stderr
    for name in ("head", "n1"):
        assert "already has a node" in pool.roost("n3", "up", "--store", url, "--name", name, check=False).stderr


@pytest.mark.heavy
@pytest.mark.timeout(600)
@pytest.mark.parametrize("fault", ["crashed", "frozen"])
def test_without_the_database_submits_are_refused_and_jobs_go_on(fault, postgres, new_pool, shell_on):
    with contextlib.closing(support.Server()) as database:
        site = Site(pool := new_pool(), shell_on, database.new_database())
        jobs = {node: site.start_long_job(node) for node in ("head", "n1")}
        with Load(site.head.folder, site.runners) as load:
            load.flows()
            with database.frozen() if fault == "frozen" else database.crashed():
                for node in ("head", "n1"):
                    until(lambda: "database is down" in site.runners[node]("roost status").stderr, "word of it")  # noqa: B023
                    refused = site.runners[node]("qsub -N refused", stdin="true")
                    assert refused.returncode and "the pool's database is down" in refused.stderr
                    site.goes_on(node)
                site.records.let_end("n1")
                until(lambda: site.records.runs("n1")[0].ended, "a job to end meanwhile")
            load.flows()
        site.await_both_servers()
        for node, job in jobs.items():
            site.finish(node, job)
        load.audit()
        assert "refused" not in site.n1("qstat").stdout
        assert not [path for path in pool.root.glob("*/logs/*") if support.PASSWORD in path.read_text()]
        for node in reversed(pool.nodes):
            pool.roost(node, "down")


@pytest.mark.heavy
def test_servers_wait_for_a_database_that_has_come_back_empty_to_be_restored(postgres, site):
    job = site.start_long_job("n1")
    postgres.administer("ALTER SCHEMA roost RENAME TO lost", site.url)
    try:
        for node in ("head", "spare"):
            trouble = Home(site.pool.home(node)).store_trouble
            until(lambda: "holds no pool" in str(error_left(trouble)), "word of it")  # noqa: B023
    finally:
        postgres.administer("ALTER SCHEMA lost RENAME TO roost", site.url)
    site.await_both_servers()
    site.finish("n1", job)


@pytest.mark.heavy
def test_a_servers_settings_can_change_and_doctor_says_when_they_differ(site):
    (site.pool.home("spare") / "roost.toml").write_text("lease_s = 77\n")
    site.spare("roost up --listen 127.0.0.2:0")
    assert "spare and head differ in lease_s" in site.n1("roost doctor").stdout
    site.head("roost down")
    site.await_roles(head="away", spare="leader")
    assert "127.0.0.2" in site.n1("roost status").stdout
    site.spare("qmgr -c 'delete node head'; roost restart")
    site.await_roles(spare="leader")


@pytest.mark.heavy
def test_in_a_shared_pool_users_are_themselves_on_both_servers(url, lab):
    head, spare = lab.machine("head"), lab.machine("spare")
    head.root(f"roost up --shared --store '{url}'")
    assert "serves this store as a shared pool" in spare.shell("bob").refused(f"roost up --store '{url}'")
    spare.root(f"roost up --shared --store '{url}'")
    for leader, other in ((head, spare), (spare, head)):
        until(lambda: roles(partial(head.root, check=False)).get(leader.name) == "leader", "the leader")  # noqa: B023
        for machine in (leader, other):
            alice, bob = machine.shell("alice"), machine.shell("bob")
            assert alice.run_script("id -un") == "alice"
            job = alice("qsub -h", stdin="true").stdout.strip()
            bob.refused(f"qdel {job}")
            assert support.PASSWORD not in bob("roost status --json; grep -rs . /var/lib/roost", check=False).stdout
            machine.root(f"qdel {job}")
        leader.root("roost restart")


@pytest.mark.heavy
def test_an_ordinary_user_can_have_a_standby(url, lab):
    head, spare = (lab.machine(name).shell("alice") for name in ("head", "spare"))
    head(f"roost up --store '{url}'")
    assert "standing by" in spare(f"roost up --store '{url}'").stdout
    head("roost down")
    assert spare.run_script("id -un") == "alice"


@pytest.mark.heavy
def test_a_standby_that_is_shut_out_of_the_database_says_so_and_works_on_as_a_node(site):
    wrong = site.spare(f"roost up --store '{site.url.replace(support.PASSWORD, 'wrong')}'", check=False)
    assert wrong.returncode == 1 and "password authentication failed" in wrong.stderr
    site.finish("spare", site.start_long_job("spare"))
    assert "standing by" in site.spare(f"roost up --store '{site.url}'").stdout


@pytest.mark.heavy
def test_a_job_that_has_flocked_to_another_pool_outlives_a_takeover(url, new_pool, shell_on):
    host = new_pool().up("host", *LISTEN)
    pool = new_pool().up("head", "--store", url, "--no-worker", *LISTEN).up("spare", "--store", url, "--no-worker")
    sh = shell_on(pool, "spare")
    sh("roost flock -", stdin=host.roost(None, "invite", "--flock").stdout)
    cluster = borrowing.submit_waiters(sh, 1)
    until(lambda: borrowing.starts(sh), "the job to start abroad")
    assert "borrowed machines are not probed" in sh("roost doctor").stdout
    pool.roost("head", "down")
    sh(f"touch go; roost wait {cluster}")
    assert borrowing.starts(sh) == [f"{cluster}.0"]
    sh(f"roost wait {borrowing.submit_waiters(sh, 3)}")
