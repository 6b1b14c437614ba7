"""People who reach into a job: interactive sessions, condor_ssh_to_job and condor_tail."""

import contextlib
import signal
import subprocess

import pytest

from tests.support.terminal import Terminal

CTRL_C = "\x03"


@pytest.fixture
def terminal(sh):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(contextlib.closing(Terminal(sh, *arguments)))


def qsub_interactive(terminal, pbs, options):
    session = terminal(f"qsub -I {options}", 30, 100)
    pbs.jobs.append(session.expect(r"qsub: waiting for job (\S+) to start")[1])
    return session, pbs.jobs[-1]


def assert_is_a_real_terminal(sh, session):
    assert session.ask("stty size") == "30 100"
    session.resize(41, 133)
    sh.until(lambda: session.ask("stty size") == "41 133", "the new size")
    session.type("sh -c 'echo as''leep; exec sleep 600'\n")
    session.expect("asleep")
    session.type(CTRL_C)
    session.expect(r"\^C")
    assert session.ask("echo $? $TERM") == "130 vt100"


def test_qsub_i_gives_a_terminal_on_the_first_node(sh, pbs, terminal):
    session, job = qsub_interactive(terminal, pbs, "-l nodes=n2:ppn=2+n3")
    session.expect(f"qsub: job {job} ready")
    assert session.ask("echo $PBS_ENVIRONMENT ${ROOST_HOME##*/} $(cat $PBS_NODEFILE)") == "PBS_INTERACTIVE n2 n2 n2 n3"
    assert session.ask("ssh -n n3 'basename $ROOST_HOME'") == "n3"
    assert_is_a_real_terminal(sh, session)
    session.type("exit 7\n")
    session.expect(f"qsub: job {job} completed")
    assert (session.status(), pbs.wait(job)["exit_status"]) == (7, "7")
    assert session.modes == terminal("true").modes


def test_ctrl_c_while_waiting_deletes_the_job(pbs, terminal):
    session, job = qsub_interactive(terminal, pbs, "-h")
    session.type(CTRL_C)
    assert session.status() == 130
    assert "exec_host" not in pbs.wait(job)


def test_qdel_ends_the_session_and_a_hang_up_ends_the_job(sh, pbs, terminal):
    (deleted, first), (hung_up, second) = (qsub_interactive(terminal, pbs, "") for _ in range(2))
    assert [it.ask("echo $PBS_JOBID") for it in (deleted, hung_up)] == [first, second]
    sh(f"qdel {first}")
    hung_up.process.send_signal(signal.SIGHUP)
    deleted.expect("The job was removed")
    assert deleted.status() != 0
    pbs.wait(second)


def test_qsub_x_runs_a_command_without_a_terminal(sh):
    done = sh("qsub -I -x 'read word; echo $word $PBS_ENVIRONMENT; exit 3'", stdin="hello\n", check=False)
    assert done.returncode == 3
    assert "\nhello PBS_INTERACTIVE\n" in done.stdout


def test_condor_submit_interactive_gives_a_terminal_with_the_inputs(sh, condor, terminal):
    sh.write("data", "sent")
    sh.write("job.sub", "should_transfer_files = YES\ntransfer_input_files = data\nqueue\n")
    session = terminal("condor_submit -interactive job.sub", 30, 100)
    cluster = condor.adopt(session.expect(r"submitted to cluster \d+\.")[0])
    assert session.ask("[ $PWD = $_CONDOR_SCRATCH_DIR ] && cat data") == "sent"
    assert_is_a_real_terminal(sh, session)
    session.type("echo made > result; exit\n")
    assert session.status() == 0
    condor.wait(cluster)
    assert sh.read("result") == "made\n"


@pytest.fixture
def talker(sh, condor):
    """A running job on another node, whose files are in its scratch folder."""
    condor.script(
        f"echo 0123456789; echo oops >&2; echo noted > notes; echo > {sh.folder}/up\n{condor.gate()}\necho last"
    )
    cluster = condor.submit("""
        executable = job.sh
        should_transfer_files = YES
        requirements = Machine == "n3"
        environment = "COLOUR=teal"
        output = out
        error = err
        queue
    """)
    condor.wait_for_file("up")
    return cluster


def test_condor_tail_shows_and_follows(sh, condor, talker):
    shown = sh(f"condor_tail -maxbytes 4 {talker}; condor_tail -stderr {talker}; condor_tail {talker} notes").stdout
    assert shown == "789\noops\nnoted\n"
    assert "No such file" in condor.fails(f"condor_tail {talker} absent")
    with subprocess.Popen(["condor_tail", "-f", str(talker)], env=sh.env, stdout=subprocess.PIPE, text=True) as tail:
        assert tail.stdout.readline() == "0123456789\n"
        sh.write("go", "")
        assert (tail.stdout.read(), tail.wait()) == ("last\n", 0)


def test_condor_ssh_to_job_enters_the_job_and_leaves_it_running(sh, condor, talker, terminal):
    done = sh(f"condor_ssh_to_job {talker} 'echo $COLOUR; cat notes -; exit 5'", stdin="piped\n", check=False)
    assert (done.stdout, done.returncode) == ("teal\nnoted\npiped\n", 5)
    session = terminal(f"condor_ssh_to_job {talker}", 30, 100)
    session.expect("Welcome to n3!")
    assert_is_a_real_terminal(sh, session)
    session.type("exit\n")
    assert (session.status(), condor.attr(talker, "JobStatus")) == (0, "2")


def test_a_job_that_is_not_running_cannot_be_visited(condor):
    cluster = condor.submit_held("executable = /bin/true\nqueue\n")
    for command in ("condor_tail", "condor_ssh_to_job"):
        assert "not running" in condor.fails(f"{command} {cluster}")
