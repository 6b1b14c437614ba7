"""What `roost` does and says about a store in PostgreSQL."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from roost.cli.processes import members
from roost.home import Home
from tests.faults.lab import until
from tests.support.postgres import PASSWORD

HELD = "executable = /bin/echo\narguments = hello\noutput = out\nhold = true\nqueue"


def test_a_password_stays_in_the_homes_private_files(url, new_pool, shell_on):
    pool = new_pool()
    pool.nodes.append("head")
    sh, home = shell_on(pool), pool.home()
    wrong = sh(f"roost up --store '{url.replace(PASSWORD, 'not-' + PASSWORD)}'", check=False)
    assert wrong.returncode == 1 and "password authentication failed" in wrong.stderr
    command = ["roost", "up", "--foreground", "--name", "head", "--store", url]
    with subprocess.Popen(command, env=sh.env, stdout=subprocess.PIPE, text=True) as up:
        try:
            said = wrong.stderr + up.stdout.readline()
            said += sh("roost status; roost status --json; condor_config_val -dump").stdout
            assert "Servers: head (leader)" in said and "No server is standing by" in said
            for pid in (up.pid, *(it.pid for it in members(Home(home)))):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A helper may have ended.
                    said += "".join(Path(f"/proc/{pid}/{it}").read_text() for it in ("cmdline", "environ"))
        finally:
            up.terminate()
    assert PASSWORD not in said
    holders = [path for path in home.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert {(it.name, it.stat().st_mode & 0o777) for it in holders} == {("flags.json", 0o600), ("settings.json", 0o600)}


@pytest.mark.parametrize("command", ["up --store", "store copy"])
def test_without_psycopg_the_extra_is_named(command, new_pool, shell_on, tmp_path):
    (tmp_path / "psycopg.py").write_text("raise ModuleNotFoundError")
    sh = shell_on(new_pool(), "head")
    done = sh(f"roost {command} postgresql:///pool", env={"PYTHONPATH": str(tmp_path)}, check=False)
    assert done.returncode == 1 and "roost[postgres]" in done.stderr


def test_a_pool_on_sqlite_does_not_import_psycopg():
    modules = [
        "server.__main__",
        "server.door",
        "worker.relay",
        "cli.up",
        "cli.backup",
        "cli.doctor",
        "cli.store",
        "cli.status",
    ]
    code = f"import sys, {', '.join(f'roost.{it}' for it in modules)}; sys.exit('psycopg' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.heavy
def test_a_pool_moves_to_postgres_and_back_with_its_jobs_history_and_nodes(url, new_pool, shell_on, tmp_path):
    pool = new_pool().up("head", "--listen", "127.0.0.1:0").join("n1", "--no-worker")
    head, n1 = shell_on(pool), shell_on(pool, "n1")
    head("roost wait $(roost submit true)")
    n1("condor_submit", stdin=HELD)
    n1("qsub -h -o long.out -j oe", stdin="seq 400000")
    n1("roost down")
    head("qrls 3")
    until(lambda: list((pool.home() / "archives").glob("3.*")) and not pool.status()["workers"][0]["jobs"], "output")
    assert "the pool is running" in head(f"roost store copy '{url}'", check=False).stderr

    assert PASSWORD not in head(f"roost down; roost store copy '{url}'").stdout
    head(f"rm -r $ROOST_HOME/store/* $ROOST_HOME/archives/*; roost up --store '{url}'")
    pool.up("spare", "--store", url)
    assert head("roost wait $(roost submit true); qsub -h", stdin="true").stdout.endswith("5.head\n")
    head("roost down")
    assert "in use by spare" in head(f"roost store copy sqlite://{tmp_path}/back.db", check=False).stderr
    pool.roost("spare", "down")
    head(f"roost store copy sqlite://{tmp_path}/back.db; roost up --store sqlite://{tmp_path}/back.db")

    n1("roost up; condor_release 2; roost wait 2 3")
    assert (n1.read("out"), len(n1.read("long.out").split())) == ("hello\n", 400000)
    assert sorted(n1("condor_history -af ClusterId NumJobStarts").stdout.splitlines()) == ["1 1", "2 1", "3 1", "4 1"]
    assert pool.status()["failover"] is None
    pool.roost("spare", "join", head("roost invite").stdout.strip())


@pytest.mark.heavy
def test_a_running_pool_with_an_empty_queue_can_be_given_another_kind_of_store(url, new_pool):
    pool = new_pool().up("head")
    pool.roost("head", "up", "--store", url)
    assert pool.status()["failover"]["leader"] == "head"
    pool.roost("head", "up", "--forget", "store")
    assert pool.status()["failover"] is None


@pytest.mark.heavy
def test_a_standby_takes_a_backup_and_it_is_restored_to_an_empty_database(postgres, url, new_pool, shell_on):
    pool = new_pool().up("head", "--store", url).up("spare", "--store", url)
    head, spare = shell_on(pool), shell_on(pool, "spare")
    spare("condor_submit; roost backup saved; condor_rm 1; roost down", stdin=HELD)
    head("roost down")
    assert "answers" in head("roost doctor", check=False).stdout
    assert "holds a pool already" in spare("roost restore saved", check=False).stderr
    postgres.administer("DROP SCHEMA roost CASCADE", url)
    assert "holds no pool" in head("roost doctor", check=False).stdout
    spare("roost restore saved; roost up && condor_release 1 && roost wait 1")
    assert spare.read("out") == "hello\n"
    assert spare("qsub -h", stdin="true").stdout == "1000000.head\n"
    assert "standing by" in head("roost up").stdout


@pytest.mark.heavy
def test_both_servers_of_an_empty_pool_can_join_another(url, new_pool):
    other = new_pool().up("other", "--listen", "127.0.0.1:0")
    pool = new_pool().up("head", "--store", url).up("spare", "--store", url)
    for node in pool.nodes:
        pool.roost(node, "join", other.roost(None, "invite").stdout.strip())
    assert [(it["name"], it["state"]) for it in pool.status()["workers"]] == [
        (name, "up") for name in ("head", "other", "spare")
    ]


@pytest.mark.heavy
def test_a_mistake_in_the_copys_url_does_not_let_a_command_start_the_source(url, new_pool, shell_on):
    head = shell_on(new_pool().up("head"))
    head(f"roost down; roost store copy '{url}'")
    assert head(f"roost up --store '{url.replace(PASSWORD, 'wrong')}'", check=False).returncode
    assert "stopped by `roost down`" in head("qstat", check=False).stderr


@pytest.mark.heavy
def test_a_standby_can_be_given_to_another_pool(postgres, url, new_pool):
    other = new_pool().up("other", "--store", other_url := postgres.new_database())
    pool = new_pool().up("head", "--store", url).up("spare", "--store", url)
    assert "standing by for other" in pool.roost("spare", "up", "--store", other_url).stdout
    assert [it["name"] for it in other.status()["workers"]] == ["other", "spare"]


@pytest.mark.heavy
def test_a_new_name_in_another_store_leaves_the_old_store_and_the_old_names_node_alone(url, new_pool, shell_on):
    pool, used = new_pool().up("head", "--store", url), shell_on(new_pool().up("head"))
    shell_on(pool)("pbsnodes -N precious head")
    used("qsub -h; roost down", stdin="true")
    assert "standing by for head" in used(f"roost up --name spare --store '{url}'").stdout
    assert [it["name"] for it in pool.status()["workers"]] == ["head", "spare"]
    assert "precious" in used("pbsnodes head").stdout


@pytest.mark.heavy
def test_a_server_keeps_its_port_under_a_new_name(url, new_pool):
    pool = new_pool().up("head", "--store", url, "--listen", "127.0.0.1:0")
    [before] = pool.status()["failover"]["servers"]
    pool.roost("head", "up", "--name", "renamed")
    assert {it["name"]: it["addresses"] for it in pool.status()["failover"]["servers"]}["renamed"] == before[
        "addresses"
    ]
