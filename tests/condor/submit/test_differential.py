"""Generated submit files mean to Roost what they mean to HTCondor, but for the differences listed here.

The `Submit` class of HTCondor 25 expands macros and items, but no longer makes ads without a daemon. So whole ads are
compared with those of its `condor_submit -dry-run`, if HTCONDOR_SUBMIT names that program (conda-forge has it, in
`htcondor-utils`).
"""

import os
import random
import re
import subprocess

import pytest

from roost.classad import parse_ads, unparse
from roost.core.words import split_environment, split_words
from roost.errors import InputError

ORACLE = os.environ.get("HTCONDOR_SUBMIT")
SEEDS = range(int(os.environ.get("SUBMIT_SEEDS", "200")))

# The deliberate differences.

# The server keeps these up to date, or they describe machinery that Roost lacks.
ONLY_THEIRS = """
    CommittedSlotTime CommittedSuspensionTime CommittedTime CondorPlatform CondorVersion CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSlotTime CumulativeSuspensionTime CurrentHosts DiskUsage EnteredCurrentStatus
    ExecutableSize ExitBySignal ExitStatus FileSystemDomain HoldReason HoldReasonCode ImageSize JobLeaseDuration
    JobRequiresSandbox JobStatus JobSubmitFile JobSubmitMethod LastSuspensionTime MyType NumCkpts NumJobCompletions
    NumJobStarts NumRestarts NumSystemHolds Owner QDate RemoteSysCpu RemoteUserCpu RemoteWallClockTime TargetType
    TotalSuspensions TransferInputSizeMB WantFTOnCheckpoint WantIOProxy
"""
ONLY_OURS = "Chunks DerivedEnvironment FactEnvironment HoldOverMemory MailOn SubmitOnHold"
# HTCondor writes these out; Roost leaves what is the default unsaid.
UNSAID = {
    "args": "",
    "jobnotification": 0,
    "killsig": "SIGTERM",
    "leavejobinqueue": False,
    "maxhosts": 1,
    "minhosts": 1,
    "onexithold": False,
    "streamerr": False,
    "streamin": False,
    "streamout": False,
}
# There is nothing to transfer or stream for /dev/null, and Roost does not say so.
IDLE_STREAMS = {"in": ["transferin"], "out": ["transferout", "streamout"], "err": ["transfererr", "streamerr"]}
# Every node of Roost has these abilities.
CLAUSES = [
    (r'\(versionGE\(split\(TARGET.CondorVersion\)\[1\],"[\d.]+"\) \|\| (\(TARGET.Disk >= RequestDisk\))\)', r"\1"),
    (r' && versioncmp\(split\(TARGET.CondorVersion\)\[1\],"[\d.]+"\) >= 0', ""),
    (r" && TARGET.HasSelfCheckpointTransfers", ""),
]
# Roost drops the blanks that an empty macro leaves at the end of a value, and quotes a word whole: 'a b', not a' 'b.
TRIMMED = {"jobdescription"}
DEFAULT_DISK = "MAX({ 1024,(TransferInputSizeMB + 1) * 1.25 }) * 1024"  # Roost asks for 1 MB.

# Also, and therefore not generated (test_keys.py and test_queue.py show them): Roost skips blank rows and takes "a , b"
# for two values; expands `$(a:x-y)` and `$INT($(a) + 1)`; counts characters, not bytes, in `$SUBSTR`; and
# never carries one job's attribute over to the next.

WORDS = ["a", "b7", "x.dat", "run_1", "7", "12", "007", "d/e.tar.gz", "{0}", "xé", "k=v", "$(base)"]
TAILS = [*WORDS, "two words", "-v  --fast", "p, q", "it's", "/abs/path", "a;b"]
NUMBERS = ["$(Process)", "$(Step)", "$(Row)", "$(n)", "$(Cluster)", "3", "$INT(next)", "$(unset:5)"]
TEXTS = [
    *NUMBERS,
    *["$(word)", "$(tail)", "$(base)", "$(JobId)", "$(late)", "plain", "{x}", "$(DOLLAR)x", "$$(OpSys)", "$(unset)"],
    *["$INT(Process,%03d)", "$REAL(next,%.1f)", "$Fn(word)", "$Fnx(tail)", "$Fp(word)", "$Fx(word)", "$ENV(HOME)"],
    *["$SUBSTR(word,0,1)", "$CHOICE(Step,p,q,r)", "$(word:none)", "$(pick$(Step))", "$BASENAME(word,.tar.gz)"],
]
# T is some text, and N a number.
LINES = {
    "arguments": ["T T", "T  -x\tT", '"T T"', "\"-c 'T T'\"", r"\"T\" T", '"""T"" \'\'"', ""],
    "environment": ['"A=T B=N"', "A=T;B=N", "\"A='T T' EMPTY=\""],
    "output": ["out.T", "logs/T.N", "/dev/null", "o$(tail)"],
    "error": ["err.T", "e.N"],
    "input": ["in.T"],
    "log": ["job.log", "T.log", "logs/N/T.log", "$(tail).log"],
    "initialdir": ["sub", "sub/", "sub$(Step)"],
    "universe": ["vanilla", "Vanilla", "local", "scheduler"],
    "request_cpus": ["1", "2", "1N", "N + 1", "MY.Cores"],
    "RequestMemory": ["300", "1.5 GB", "2NM", "64m", "2097152.000KB", "512.0", "max({MemoryUsage, 1N})"],
    "request_disk": ["1N", "2GB", "0.5M", "DiskUsage * 2"],
    "request_gpus": ["0", "1", "N"],
    "request_widgets": ["N", '"blue.*"'],
    "requirements": ['Machine == "T"', "Memory > N", 'OpSysAndVer == "x" || Arch == "y"', "TARGET.Cpus > 1"],
    "rank": ["Memory", "N * KFlops", "-N"],
    "priority": ["N", "-N", "N * 2 - 1"],
    "batch_name": ["x-T", '"night T"'],
    "description": ["T T end"],
    "hold": ["true", "False", "N > 1"],
    "notification": ["never", "Error", "COMPLETE", "always"],
    "notify_user": ["a@example.org"],
    "should_transfer_files": ["YES", "no", "IF_NEEDED", "True"],
    "when_to_transfer_output": ["ON_EXIT", "on_exit_or_evict", "ON_SUCCESS"],
    "transfer_input_files": ["aT, b", "a,,bT", '"c , dT"'],
    "transfer_output_files": ["r.T", '""'],
    "transfer_output_remaps": ['"a = b.T ; c = d"'],
    "preserve_relative_paths": ["true", "false"],
    "stream_output": ["true"],
    "checkpoint_exit_code": ["85"],
    "max_retries": ["N", "5"],
    "success_exit_code": ["3"],
    "retry_until": ["9", "ExitCode > N", "A ? B : C"],
    "on_exit_remove": ["ExitCode == 2", "true"],
    "on_exit_hold": ["ExitCode != 0"],
    "periodic_hold_reason": ['"because T"', 'strcat("T", N)'],
    "PeriodicRemove": ["time() - QDate > N", "JobStatus == 5"],
    "leave_in_queue": ["JobStatus == 4", "TRUE"],
    "allowed_job_duration": ["N", "60 * 60"],
    "kill_sig": ["SIGUSR1", "2", "sigint"],
    "concurrency_limits": ["Db:2, app", "lic.xN"],
    "accounting_group": ["physics"],
    "remote_initialdir": ["/tmp/T"],
    "+Label": ['"T"', '"T-T"', r'"a\b T"', ""],
    "MY.Size": ["N", "N.N", "1N", '{N, "T"}', "Other * (N + 1)", "-N", "[a = N]"],
}


def some_keys(rng):
    def filled(form):
        return re.sub(r"(?<![A-Z_])[TN](?![A-Z_]|ever)|(?<=\d)N", lambda m: rng.choice(POOLS[m[0]]), form)

    return [f"{rng.choice([key, key.upper()])} = {filled(rng.choice(LINES[key]))}" for key in rng.sample(KEYS, 7)]


def generate(rng, keys, chosen=("", "", "[1:]", "[::2]")):
    lines = [
        "executable = /bin/true",
        "base = first",
        "base = $(base)2",
        "next = $(Process) + 1",
        "pick1 = $(n)",
        *keys,
    ]
    lines.append("late = l$(Step)")
    steps = rng.choice(["", "2", "1 + 2"])
    if rng.random() < 0.25:
        return "\n".join([*lines, "n = 4", "word = w.x", "tail = t", f"queue {steps}", ""])
    rows = [
        f"{rng.choice('1289')}{rng.choice([',', ' ', ', '])}{rng.choice(WORDS)} {rng.choice(TAILS)}"
        for _ in range(rng.randint(2, 4))
    ]
    return "\n".join([*lines, f"queue {steps} n, word, tail from {rng.choice(chosen)} (", *rows, ")", ""])


KEYS = list(LINES)
POOLS = {"T": TEXTS, "N": NUMBERS}


def theirs():
    command = [ORACLE, "job.sub", "-dry-run:full,cluster=42", "ads"]
    done = subprocess.run(command, env={**os.environ, "CONDOR_CONFIG": os.devnull}, capture_output=True, check=False)
    if done.returncode:
        return None
    with open("ads") as file:
        ads = parse_ads(file.read())
    return [{name.lower(): field for name, field in ad.items() if name not in ONLY_THEIRS.split()} for ad in ads]


def comparable(ad):
    ad = {name: field for name, field in ad.items() if name not in UNSAID or UNSAID[name] != field}
    for stream, flags in IDLE_STREAMS.items():
        if ad[stream] == os.devnull:
            ad = {name: field for name, field in ad.items() if name not in flags}
    ad = {name: field.strip() if name in TRIMMED else field for name, field in ad.items()}
    shown = {name: unparse(field, old=True) for name, field in ad.items()}
    for pattern, replacement in CLAUSES:
        shown["requirements"] = re.sub(pattern, replacement, shown["requirements"])
    shown["requestdisk"] = shown["requestdisk"].replace(DEFAULT_DISK, "1024")
    shown["requirements"] = shown["requirements"].lower()
    words = split_words(ad.get("arguments", ""))
    return shown | {"environment": split_environment(ad["environment"]), "arguments": words}


@pytest.fixture
def htcondor2(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", os.devnull)
    return pytest.importorskip("htcondor2")


@pytest.mark.parametrize("seed", SEEDS)
def test_same_expansion_as_the_submit_class(submitter, htcondor2, seed):
    """Roost expands a value once for all jobs. HTCondor is asked job by job."""
    rng = random.Random(seed)
    value = " ".join(rng.sample(TEXTS, 4))
    text = generate(rng, [f"description = <{value}>", f'+Label = "{value}"'], chosen=[""])
    ads = submitter.ads(text)
    submit = htcondor2.Submit(text)
    rows = list(submit.itemdata() or [{}])
    expected = []
    for index in range(len(ads)):
        row, step = divmod(index, len(ads) // len(rows))
        counters = {"Process": index, "ProcId": index, "Cluster": 42, "ClusterId": 42, "Row": row, "Step": step}
        submit.update({name: str(each) for name, each in (rows[row] | counters).items()})
        expected.append((submit.expand("description"), submit.expand("MY.Label")))
    assert [(ad["JobDescription"], f'"{ad["Label"]}"') for ad in ads] == expected, text


@pytest.mark.skipif(not ORACLE, reason="HTCONDOR_SUBMIT does not name HTCondor's own condor_submit")
@pytest.mark.parametrize("seed", SEEDS if ORACLE else [0])
def test_same_attributes_as_condor_submit(submitter, seed):
    for name in ("sub", "sub0", "sub1", "sub2"):
        (submitter.folder / name).mkdir()
    rng = random.Random(seed)
    text = generate(rng, some_keys(rng))
    (submitter.folder / "job.sub").write_text(text)
    expected = theirs()
    try:
        ads = submitter.ads(text)
    except InputError as error:
        assert expected is None, f"{error}\n{text}"
        return
    assert expected is not None, text
    ours = [{name.lower(): field for name, field in ad.items() if name not in ONLY_OURS.split()} for ad in ads]
    assert len(ours) == len(expected), text
    for one, other in zip(ours, expected, strict=True):
        assert comparable(one) == comparable(other), text
