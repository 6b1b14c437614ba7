import json
import shutil
from pathlib import Path

import pytest

from roost.errors import InputError
from roost.pbs.admin.torque_home import TorqueHome

OLD = Path(__file__).with_name("old_server")


def home_with(tmp_path, nodes):
    shutil.copytree(OLD, tmp_path / "old")
    (tmp_path / "old/server_priv/nodes").write_bytes(nodes)
    return TorqueHome(str(tmp_path / "old"))


def test_a_nodes_file_saved_on_windows_reads_the_same(tmp_path):
    text = (OLD / "server_priv/nodes").read_bytes().replace(b"np=", b"\tNP = ").replace(b"\n", b" \r\n")
    assert home_with(tmp_path, b"\xef\xbb\xbf" + text.rstrip()).nodes == TorqueHome(str(OLD)).nodes


@pytest.mark.parametrize("line", [b"b np=four", b"A", b"b[3-1]", b"b[1-999999999]", b"$(x)", b"b np="])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="nodes:2: "):
        home_with(tmp_path, b"a\n" + line)


def test_imported_nodes_join_and_keep_their_rules(new_pool, shell_on):
    pool = new_pool().up("n1", "--listen", "127.0.0.1:0")
    sh = shell_on(pool)
    report = sh(f"roost import torque {OLD} && roost import torque {OLD}").stdout
    assert "--name node02 --cpus 16" in report
    assert "--name n1" not in report
    assert all(it in report.partition("Not used")[2] for it in ("$usecp", "num_node_boards", "head.old.example"))
    assert sh("pbsnodes -l").stdout.split() == ["gpu1", "down", "node01", "down", "node02", "down"]
    pool.join("node01")
    listing = sh("pbsnodes node01").stdout
    assert all(it in listing for it in ("state = free", "np = 16", "properties = ib,bigmem", "ideal_load = 900.5"))
    assert json.loads(sh("pbsnodes -aSj -F json").stdout)["nodes"]["gpu1"]["ngpus f/t"] == "2/2"


def test_another_sites_dump_restores_and_shuts_nobody_out(new_pool, shell_on):
    sh, second = shell_on(new_pool().up()), shell_on(new_pool().up("other"))
    assert sh("qsub -h", stdin="true").stdout == "1.n1\n"
    said = sh(f"qmgr < {OLD}/dump.qmgr").stderr
    for name in ("site_only", "next_job_number", "log_events", "pvmem", "maui@", "batch acl_host_enable"):
        assert name in said
    assert sh("qsub -h", stdin="true").stdout == "2.n1\n"
    assert sh("qsub -q priority", stdin="true", check=False).returncode == 159
    dump = sh("qmgr -c 'p s'").stdout
    second("qmgr", stdin=dump.replace("\n", "\r"))
    assert second("qmgr -c 'p s'").stdout == dump


def test_exit_statuses(sh):
    for command, status, words in (
        ("qstart nowhere", 2, "qstart: Unknown queue nowhere\n"),
        ("pbsnodes n9", 1, "pbsnodes: Unknown node  MSG=cannot locate specified node\n"),
        ("qstat -Q nowhere", 172, "qstat: Unknown queue MSG=cannot locate queue nowhere"),
        ("qmgr -c 'c q r queue_type=r,enabled=t'", 2, "qmgr obj=r svr=default: Cannot enable queue"),
        ("qmgr -a -c frobnicate", 1, "qmgr: Illegal operation: frobnicate\n"),
        ("pbsnodes --version", 0, "Version: "),
    ):
        done = sh(command, check=False)
        assert (done.returncode, done.stderr[: len(words)]) == (status, words)
