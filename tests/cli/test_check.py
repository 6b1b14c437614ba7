"""`roost check`, and the same hints at submit: a mistake is named with its line, and a correct file passes."""

import os
from argparse import Namespace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.classad import parse
from roost.cli.check import check
from roost.condor.language.quoting import split_arguments
from roost.condor.submit.corrections import _as_in_a_shell
from roost.condor.vocabulary import KNOWN, slips
from roost.errors import RoostError
from tests.support.terminal import Terminal

FILES = {
    "job.sh": "#!/bin/sh\n",
    "closed.sh": "#!/bin/sh\n",
    "dos.sh": "#!/bin/sh\r\n",
    "bom.sh": "\ufeff#!/bin/sh\n",
    "bare.sh": "echo\n",
    "lost.sh": "#!/opt/gone/python\n",
    "env.sh": "#!/usr/bin/env pyhton\n",
    "items": "a 1\nb 2\n",
    "ok.sub": "executable = job.sh\narguments = $(JOB) $(extra)\noutput = $(JOB).out\nqueue\n",
    "late.sub": "executable = built\ninput = made\nqueue\n",
    "inner.dag": "JOB X gone.sub\n",
}


@pytest.fixture
def said(tmp_path, monkeypatch, capsys):
    """What `roost check` says of a text, with no pool."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "home"))
    for name, text in FILES.items():
        Path(name).write_text(text)
        os.chmod(name, 0o644 if name in ("items", "closed.sh") else 0o755)

    def said(name, text):
        Path(name).write_text(f"executable = job.sh\n{text}" if name == "a.sub" else text)
        try:
            check(Namespace(file=name))
        except RoostError as error:
            return f"refused: {error}"
        return capsys.readouterr().out

    yield said
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("reqirements = true", "a.sub:2: the nearest key is requirements"),
        ("periodic_release = CurentTime > 5", "a.sub:2: there is no attribute CurentTime, so it is undefined. Did you"),
        ("requirements = TARGET.Memroy > 5", "Did you mean Memory?"),
        ("request_memory = 2 * MemoryUsag", "Did you mean MemoryUsage?"),
        ("retry_until = exit_code == 3", "Did you mean ExitCode?"),
        ("request_gpus = 1\nrequire_gpus = Capabilty > 7", "a.sub:3: there is no attribute Capabilty"),
        ("+Deadline = 5\nperiodic_remove = time() > Dedline", "Did you mean Deadline?"),
        ("periodic_release = ExitStatus == 3", "a.sub:2: ExitStatus is always 0; the exit code is ExitCode"),
        ("on_exit_hold = ExitStatus != 0", "the exit code is ExitCode"),
        ("+JobFlavour = workday", 'write: +JobFlavour = "workday"'),
        ("executable = gone.sh", "refused: a.sub:2: Can't access executable file gone.sh"),
        ("executable = closed.sh", "chmod +x closed.sh"),
        ("executable = dos.sh", "refused: a.sub:2: Executable file dos.sh is a script with CRLF"),
        ("executable = bom.sh", "a.sub:2: bom.sh starts with a byte-order mark"),
        ("request_memroy = 2 GB", "did you mean request_memory?"),
        ("executable = bare.sh", "a.sub:2: bare.sh is no binary"),
        ("executable = lost.sh", "a.sub:2: lost.sh starts with #!/opt/gone/python, which is not on this machine"),
        ("executable = env.sh", "pyhton, which is not on your PATH"),
        ("transfer_input_files = items, gone", "a.sub:2: the input 'gone' does not exist"),
        ("executable =\nshell = sort \u2013n items", "plain hyphen"),
        ("output = out\nqueue 2", "a.sub:2: several jobs write the one output file 'out'"),
        ("error = $(Cluster).$(x)\nqueue 2 x in (a b)", "the one error file '$(Cluster).a'"),
        ("output = out\nqueue\narguments = 2\nqueue", "put $(Process) in its name"),
    ],
)
def test_a_submit_files_mistake_is_named(said, lines, expected):
    report = said("a.sub", lines)
    assert expected in report
    assert report.startswith("refused") or report.endswith("with 1 warning.\n")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ('arguments = -c "echo $(Process)"', "arguments = \"-c 'echo $(Process)'\""),
        ('arguments = "-c "echo hi""', "arguments = \"-c 'echo hi'\""),
        ('arguments = "a b" "c d"', "arguments = \"'a b' 'c d'\""),
        ('arguments = "a b', 'arguments = "a b"'),
        ('arguments = "it\'s late"', "arguments = \"'it''s' late\""),
        ('arguments = "-m \'a b"', "arguments = \"-m 'a b'\""),
        ("Args = --title='a b' c", "Args = \"'--title=a b' c\""),
        ("arguments = \u2013n \u201ca b\u201d", "arguments = \"-n 'a b'\""),
        ("arguments = \u2014fast", "arguments = --fast"),
        ("environment = A=1 B=2", 'environment = "A=1 B=2"'),
        ('environment = A="x y";B=2', "environment = \"'A=x y' B=2\""),
        ('executable = "job.sh"', "executable = job.sh"),
        ('output = "out"', "output = out"),
        ('universe = "vanilla"', "universe = vanilla"),
        ("+Project = \u201ctides\u201d", '+Project = "tides"'),
        ("requirements = OpSys == \u201cLINUX\u201d", 'requirements = OpSys == "LINUX"'),
    ],
)
def test_wrong_quoting_comes_with_a_line_that_is_right(said, wrong, right):
    report = said("a.sub", wrong)
    assert "a.sub:2" in report and f"write: {right}\n" in report + "\n"
    assert said("a.sub", right).endswith("can read this submit file.\n")


@given(st.text("ab \"'\\", max_size=12))
def test_any_quoting_has_a_reading(text):
    words = _as_in_a_shell(text)
    assert "".join(words).count("a") == text.count("a")
    if not set(text) & set("\"'"):
        assert words == split_arguments(text)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.pbs", "#!/bin/gone\ntrue", "a.pbs:1: the script starts with #!/bin/gone"),
        ("a.pbs", "#PBS -S /bin/gone\ntrue", "a.pbs:1: the shell '/bin/gone' is not on this machine"),
        ("a.pbs", "#PBS -W stagein=x@head:/gone\ntrue", "a.pbs:1: the input '/gone' does not exist"),
        ("a.pbs", "cd /\n#PBS -l mem=1gb", "a.pbs:2: this directive is ignored"),
        ("a.pbs", "#PBS -l waltime=1:00", "did you mean walltime"),
        ("a.pbs", "#PBS \u2013l mem=1gb", "refused: a.pbs:1"),
        ("a.pbs", "#PBS -N x\ngrep \u201ca b\u201d f", "a.pbs:2: '\u201ca' starts with a typographic quote"),
        ("a.pbs", "#PBS -J 1-3\n#PBS -o out", "all elements write this one file"),
        ("a.dag", "JOB A gone.sub", "a.dag:1: A will fail: Can't open file"),
        ("a.dag", "JOB A late.sub", "late.sub:1: a node will fail: Can't access executable file built"),
        ("a.dag", "SUBDAG EXTERNAL S inner.dag", "inner.dag:1: X will fail"),
        ("a.dag", "JOB A ok.sub\nVARS A extra=\"1\"\nSCRIPT POST A items", "chmod +x items"),
        ("a.dag", "JOB A ok.sub\nVARS A extra=\"1\"\nSCRIPT PRE A gone", "the PRE script 'gone' does not exist"),
        ("a.dag", "JOB A ok.sub\nVARS A exrta=\"1\"", "$(extra) is not defined"),
        ("a.dag", "SUBMIT-DESCRIPTION d {\nshell = true\noutput = o\n}\nJOB A d\nJOB B d", "put $(JOB) in its name"),
        ("a.dag", "JOB A {\nshell = true\nperiodic_hold = JobStatsu == 2\n}", "Did you mean JobStatus?"),
        ("condor_config", "START = KeybordIdle > 60", "condor_config:1: START: there is no attribute KeybordIdle"),
        ("condor_config", "T = CurentTime\nSYSTEM_PERIODIC_REMOVE = $(T) > 5", "Did you mean CurrentTime?"),
        ("condor_config", "NUM_CPU = 2", "NUM_CPU is not a setting; did you mean NUM_CPUS?"),
    ],
)  # fmt: skip
def test_a_mistake_in_another_kind_of_file_is_named(said, name, text, expected):
    assert expected in said(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sub", "Universe = vanilla  \r\nLog = logs/$(Cluster).log\r\nOutput = logs/$(Process).out\r\nQueue 5"),
        ("a.sub", "output = $(name).txt\nerror = $(name).txt\nrequest_memory = $(gb) GB\nqueue name, gb from items"),
        ("a.sub", "output = /dev/null\nwhentotransferoutput = ON_EXIT\njobbatchname = Ann\u2019s run #2\nqueue 3"),
        ("a.sub", "initialdir = $(x)\noutput = out\nqueue x in (. /)"),
        ("a.sub", "arguments = \"-c 'echo # it''s'\"\nenvironment = \"A=1 B='x y'\"\ngetenv = true"),
        ("a.sub", "arguments = don't \\\"stop\\\"\nenvironment = A=1; B=two words"),
        ("a.sub", '+WantGPULab = true\n+GPUJobLength = "short"\n+MaxRuntime = 60 * 60\n+Began = QDate'),
        ("a.sub", 'requirements = HasCHTCStaging && Rack == 3 && OpSysMajorVer == 9 && CUDADriverVersion >= 11'),
        ("a.sub", "request_memory = ifThenElse(MemoryUsage =!= undefined, 2 * MemoryUsage, 1024)\nrank = KFlops"),
        ("a.sub", "on_exit_hold = ExitBySignal || ExitCode != 0\nperiodic_remove = GiveUp =?= true"),
        ("a.sub", "periodic_release = NumJobStarts < 5 && (CurrentTime - EnteredCurrentStatus) > 600"),
        ("a.sub", "output = $(JOB).$(RETRY).out"),
        ("a.pbs", "#!/bin/bash -l\n#PBS -l nodes=01:ppn=2,walltime=1:0:0 # why\n\n# note\n#PBS -joe -m ae\nmodule"),
        ("a.pbs", "#PBS -lselect=2:ncpus=4:mem=4gb:mpiprocs=4:ompthreads=1\n#PBS -l place=scatter\n#PBS -J 1-9\ntrue"),
        ("a.pbs", "#PBS -o $PBS_JOBNAME.${PBS_JOBID}.log\n#PBS -e logs/\n##PBS -q old\n# PBS -V\n#$ -cwd"),
        ("a.pbs", "#!/usr/bin/env bash\r\n#PBS -l walltime = 1:00:00:00\r\n#PBS -t 1-9%2 -o out\r\n"),
        ("a.pbs", "#PBS -r n -k oe -d .\ncd $PBS_O_WORKDIR"),
        ("a.pbs", "#PBS -l procs=4,pmem=1G\n#PBS -S /bin/sh\n#PBS -V\necho \"a \u2013b \u201cc\u201d\" # \u2013d"),
        ("a.pbs", "#PBS -l nodes=1,ppn=8\n#PBS -l mem=512MB,cput=60:00\n#PBS -N a_name_of_more_than_15\n#PBS -A lab"),
        ("a.dag", 'JOB A ok.sub\nVARS A extra="1" spare="2"\nJOB B ok.sub\nJOB C late.sub\nParent A Child C'),
        ("a.dag", 'JOB A ok.sub\nVARS A extra=""\nSCRIPT POST A job.sh\nSUBDAG EXTERNAL S made.dag\nPARENT A CHILD S'),
        ("a.dag", "JOB A late.sub\nSCRIPT PRE A job.sh\nJOB B gone.sub NOOP\nFINAL F late.sub"),
        ("condor_config", "use POLICY : Desktop\nMachines = 3\nSTARTD_ATTRS = Machines\nSTART = $(START) && Machines"),
    ],
)  # fmt: skip
def test_a_correct_file_draws_no_remark(said, name, text):
    report = said(name, text)
    assert "Roost can read this" in report and "warning" not in report


def test_checking_a_dag_runs_no_command_of_its_nodes(said):
    said("a.dag", "JOB A {\nshell = true\ninclude command : touch ran\n}")
    said("a.dag", 'JOB A {\nshell = true\nqueue from $(items)\n}\nVARS A items="touch ran |"')
    assert not os.path.exists("ran")


def test_the_final_command_line_is_shown(said, tmp_path):
    report = said("a.sub", 'arguments = "$(x) \'a  b\' """\noutput = $(x)\nqueue x in (7 8)')
    assert report.startswith(f"The first of 2 jobs runs: {tmp_path}/job.sh 7 'a  b' '\"'\n")
    report = said("a.pbs", "#!/bin/sh -e\n#PBS -F \"x 'y z'\"\ntrue")
    assert report.startswith("The job runs: /bin/sh -e a.pbs x 'y z'\n")


def test_no_attribute_of_a_real_slot_is_taken_for_a_slip(sh):
    names = {line.partition(" = ")[0] for line in sh("condor_status -long").stdout.splitlines() if line}
    assert len(names) > 40 and not [it for name in (*names, *KNOWN) for it in slips(parse(name)) if "undefined" in it]


def test_a_running_pool_is_asked_and_gets_no_job(sh):
    sh.write("big.sub", "executable = /bin/true\nbatch_name = unsent\nrequest_cpus = 64\nqueue")
    assert "it asks for 64 cores, too much for any machine (the largest has 2)" in sh("roost check big.sub").stdout
    sh.write("big.pbs", "#PBS -l nodes=1:ppn=64")
    done = sh("roost check big.pbs", check=False)
    assert done.returncode == 1 and "big.pbs:1" in done.stderr and "the largest has 2" in done.stderr
    assert not sh("condor_q -constraint 'JobBatchName == \"unsent\"' -af ClusterId").stdout


@pytest.mark.parametrize(
    ("command", "hints"),
    [
        ("condor_submit job.sub", ["Did you mean CurrentTime", "the largest has 4096", "no attribute HasNothing"]),
        ("condor_submit_dag -no_submit -force job.dag", ["job.sub:2: there is no attribute CurentTime"]),
        ("qsub -h -l mem=1tb job.pbs", ["job.pbs:1: the script starts with #!/bin/gone", "the largest has 4096"]),
    ],
)
def test_a_terminal_gets_the_hints_at_submit_and_a_pipe_does_not(sh, command, hints):
    lines = ["shell = true", "periodic_release = CurentTime > 0", "request_memory = 1TB", "requirements = HasNothing"]
    sh.write("job.sub", "\n".join([*lines, "queue"]))
    sh.write("job.dag", "JOB A job.sub")
    sh.write("job.pbs", "#!/bin/gone\n")
    assert sh(command).stderr == ""
    terminal = Terminal(sh, command)
    for hint in hints:
        terminal.expect(hint)
    assert terminal.status() == 0
    terminal.close()
    sh(f"condor_rm -constraint 'Iwd == \"{sh.folder}\"'", check=False)
