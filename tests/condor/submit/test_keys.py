"""What keys become, where the comparison with HTCondor does not show it."""

import os
import time
from collections import Counter

import pytest

from roost.classad import Ad, parse, unparse
from roost.condor.submit import check_file
from roost.condor.submit.job import Options
from roost.condor.submit.keys import KEYS
from roost.core.words import split_environment, split_words


def test_no_name_belongs_to_two_keys():
    assert [name for name, count in Counter(each for key in KEYS for each in key.spellings).items() if count > 1] == []


@pytest.mark.parametrize(
    ("text", "attribute", "expected"),
    [
        ("job_queue = long", "JobQueue", '"long"'),
        ("hold = yes", "SubmitOnHold", "true"),
        ("notification = Error", "MailOn", '"fail hold"'),
        ("ShouldTransferFiles = False", "ShouldTransferFiles", '"NO"'),
        ("when_to_transfer_output = ON_EXIT_OR_EVICT", "ShouldTransferFiles", '"YES"'),
        ("RequestMemory =", "RequestMemory", "128"),
        ("request_memory = .5GiB", "RequestMemory", "512"),
        ("+projectname =", "projectname", "undefined"),
        ('MY.JobId = "$(ClusterId).$(ProcId)"\n+Name = "w-$F(MY.JobId)-"', "Name", '"w-42.0-"'),
        ("priority = 1\n+JobPrio = 2", "JobPrio", "2"),
        ("retry_request_memory = 1GB, 2GB", "RetryRequestMemory", "{ 1024,2048 }"),
        ("request_memory = 1GB, 4GB", "RetryRequestMemory", "{ 4096 }"),
        ("request_memory = 100\nretry_request_memory_increase = RequestMemory * 3", "RetryRequestMemory", "{ 300 }"),
        ("cron_minute = */5\ncron_window = 60", "CronWindow", "60"),
        ("kill_sig_timeout = 3", "JobMaxVacateTime", "3"),
        ("public_input_files = a\ntransfer_input_files = b , c", "TransferInput", '"a,b,c"'),
        ("request_gpus = 1\ngpus_minimum_memory = 2GB", "RequireGPUs", "GlobalMemoryMb >= GPUsMinMemory"),
        ("executable = absent\ntransfer_executable = false", "Cmd", '"absent"'),
    ],
)
def test_attributes(submitter, text, attribute, expected):
    assert unparse(submitter.value(text, attribute)) == expected


def test_memory_grows_in_steps_up_to_the_maximum(submitter):
    sizes = submitter.value("retry_request_memory_increase = 1GB\nretry_request_memory_max = 2GB", "RetryRequestMemory")
    assert [sizes.evaluate(Ad({"RequestMemory": now})) for now in (500, 1524)] == [[1524], [2048]]


def test_a_deferral_counts_from_submission(submitter):
    before = int(time.time())
    assert before + 60 <= submitter.value("deferral_time = CurrentTime + 60", "DeferralTime") <= time.time() + 60


def test_throttles_belong_to_the_description(submitter):
    description = submitter.description("max_idle = 3\nmax_materialize = 5\nqueue 9")
    assert (description["max_idle"], description["max_materialize"]) == (3, 5)


def test_shell(submitter):
    ads = submitter.ads("shell = echo '$(Item)' \"$HOME\" | wc\nqueue from (\na\nit's\n)")
    assert {(ad["Cmd"], ad["TransferExecutable"]) for ad in ads} == {("/bin/sh", False)}
    assert split_words(ads[1]["Arguments"]) == ["-c", "echo 'it's' \"$HOME\" | wc"]


def test_getenv_keeps_any_value(submitter, monkeypatch):
    monkeypatch.setenv("ODD", "a 'b'\n{c}, \"d\" \udce9")
    monkeypatch.setenv("OWN", "inherited")
    found = submitter.values("getenv = odd, OWN\nenvironment = OWN=$(Process)\nqueue 2", "Environment")
    assert split_environment(found[1]) == {"ODD": os.environ["ODD"], "OWN": "1"}


def test_a_bare_name_is_looked_for_here_and_then_on_the_path(submitter, monkeypatch):
    monkeypatch.setenv("PATH", "/bin")
    (ad,) = submitter.ads("executable = sh")
    assert (ad["Cmd"], ad["TransferExecutable"]) == ("/bin/sh", False)
    (submitter.folder / "sh").write_text("#!/bin/sh\n")
    assert submitter.value("executable = sh", "Cmd") == f"{submitter.folder}/sh"


def test_a_script_with_dos_line_ends(submitter):
    (submitter.folder / "dos.sh").write_bytes(b"#!/bin/sh\r\n")
    message = submitter.refusal("\nexecutable = dos.sh")
    assert "job.sub:2: Executable file dos.sh is a script with CRLF" in message
    assert "dos2unix dos.sh" in message
    options = Options()
    options.allow_crlf = True
    assert "CRLF" in submitter.read("executable = dos.sh", options).remarks.warnings[0]


def test_a_parallel_job(submitter):
    (ad,) = submitter.ads("universe = parallel\nmachine_count = 3\nrequest_cpus = 2\noutput = o.$(Node)")
    assert ad["Out"] == "o.#pArAlLeLnOdE#"
    ad["Shape"] = parse("{Chunks[0].Count, Chunks[0].Cpus}")
    assert ad.evaluate("Shape") == [3, 2]


@pytest.mark.parametrize(
    ("image", "ability"),
    [
        ("universe = docker\ndocker_image = debian", "HasDockerURL"),
        ("container_image = docker://debian", "HasDockerURL"),
        ("container_image = tools.sif", "HasSIF"),
        ('+SingularityImage = "/cvmfs/tools"', "HasSandboxImage"),
    ],
)
def test_a_container_needs_its_kind_of_runtime_and_has_its_own_programs(submitter, image, ability):
    (ad,) = submitter.ads(f"{image}\nexecutable = cat\nqueue")
    assert (ad["Cmd"], ad["TransferExecutable"]) == ("cat", False)
    assert f"TARGET.{ability}" in str(ad["Requirements"])


def test_an_interactive_job_is_one_shell(submitter):
    options = Options()
    options.interactive = True
    (ad,) = submitter.ads("arguments = x\noutput = o\nrequest_cpus = 2\nqueue 3", options)
    found = [ad[name] for name in ("InteractiveJob", "Arguments", "Out", "RequestCpus", "TransferInput")]
    assert found == [True, "", "/dev/null", 2, "/bin/true"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("universe = docker", "docker jobs require a docker_image"),
        ("container_image = x.sif\ndocker_image = x", "cannot declare both"),
        ("universe = local\ncontainer_image = x.sif", "cannot run in a container"),
        ("docker_image = --privileged", "the name of an image"),
        ("docker_image = x\ncontainer_target_dir = srv", "an absolute path"),
        ("universe = parallel", "No machine_count"),
        ("hold = maybe", "job.sub:1: hold='maybe' is invalid"),
        ("request_memory = 4 gigs", "write a size"),
        ("request_cpus = 2 # two", "a comment needs a line of its own"),
        ("+Project = \u201ctides\u201d", "curly quote"),
        ("+a.b = 1", "cannot be the name"),
        ("executable = ~/job.sh", "$ENV(HOME)"),
        ("executable = .", "not a regular file"),
        ("log = .", "Is a directory"),
        ("log = job.sub/$(Cluster)/x.log", "Not a directory"),
        ("environment = A", "Missing equals sign"),
        ("kill_sig = LOUD", "invalid signal"),
        ("cron_hour = 24", "from 0 to 23"),
        ("retry_request_memory = 2GB, 1GB", "must rise"),
        ("requirements = Requirements && true", "circular"),
        ("should_transfer_files = NO\nwhen_to_transfer_output = ON_EXIT", "job.sub:2: WhenToTransferOutput specified"),
        ("JOB a a.sub", "DAG file"),
        ("arguments = $(x)\nqueue x in (a $(DOLLAR)(x) $(y))\ny = $INT(x)\nx = $(y)\nqueue", "circle"),
    ],
)
def test_refusals(submitter, text, message):
    assert message in submitter.refusal(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("should_transfer_file = YES", "Is it a typo?\njob.sub:1: the nearest key is should_transfer_files"),
        ("request_cpu = 2", "the nearest key is request_cpus"),
        ("request_memroy = 2", "Did you mean request_memory?"),
        ("queue\noutput = o", "job.sub:2: this line comes after the last queue"),
        ("queue x in (a)", "the Queue variable 'x' was unused"),
        ("x509userproxy = p", "job.sub:1: x509userproxy is not supported"),
        ("web_container_port = 80", "web_container_port is not supported"),
        ("container_image = osdf:///x.sif", "cannot fetch 'osdf:///x.sif'"),
        ("transfer_input_files = osdf:///a", "cannot fetch 'osdf:///a'"),
    ],
)
def test_warnings(submitter, text, message):
    (warning,) = submitter.read(text).remarks.warnings
    assert message in warning


def test_what_only_looks_like_a_mistake_draws_no_warning(submitter):
    text = "vm_name = a\narguments = $(vm_name)\nnoop_job = false\nrequest_licences = 1\nrun_as_owner = true\nJOB = n"
    assert submitter.read(text).remarks.warnings == []


def test_check_gives_the_hints_too(submitter):
    (submitter.folder / "a.sub").write_text("executable = /bin/true\ninput = absent\noutput = o$(Proces) # why\nqueue")
    assert check_file("a.sub").remarks.all == [
        "a.sub:2: the input 'absent' does not exist; the job will be held unless it appears",
        "a.sub:3: in the value of output: a comment needs a line of its own",
        "a.sub: $(Proces) is not defined, and stands for nothing",
    ]
