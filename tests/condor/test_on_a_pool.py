"""Promises that take a submit file, the server and a worker together."""

import pytest


def test_a_blank_that_the_slot_cannot_fill_holds_the_job(condor):
    cluster = condor.submit("executable = /bin/echo\narguments = $$(Nope)\noutput = out\nqueue")
    condor.wait_for(cluster, "held")
    assert "Cannot expand $$ expression (Nope)." in condor.attr(cluster, "HoldReason")
    condor.sh(f"condor_qedit {cluster} Nope 7 && condor_release {cluster}")
    condor.wait(cluster)
    assert condor.sh.read("out") == "7\n"


@pytest.mark.heavy
def test_each_checkpoint_renews_the_allowed_execute_duration(condor):
    condor.script("sleep 0.25; echo >> n; [ $(wc -l < n) -lt 14 ] && exit 85; sleep 100")
    keys = "should_transfer_files = YES\ncheckpoint_exit_code = 85\nallowed_execute_duration = 3"
    cluster = condor.submit(f"executable = job.sh\n{keys}\nqueue")
    condor.wait_for(cluster, "held")
    assert (condor.attr(cluster, "HoldReasonCode"), condor.sh.read("n")) == ("47", "\n" * 14)


def test_spooled_results_follow_remaps_with_escapes(condor):
    condor.script("echo result > r")
    cluster = condor.submit('executable = job.sh\ntransfer_output_remaps = "r = a\\;b"\nqueue', "-spool")
    condor.wait_for(cluster, "completed")
    condor.sh(f"condor_transfer_data {cluster}")
    assert condor.sh.read("a;b") == "result\n"


def test_a_remap_may_name_the_standard_output(condor):
    keys = 'should_transfer_files = YES\noutput = out\ntransfer_output_remaps = "out = results/"'
    condor.run(f"executable = /bin/echo\narguments = moved\n{keys}\nqueue")
    assert condor.sh.read("results/out") == "moved\n"


def test_old_files_may_leave_the_owner_open_and_estimate_their_memory(condor):
    keys = "+Owner = undefined\n+MemoryUsage = 800 * 2 / 3\nrequest_memory = MemoryUsage * 3 / 2"
    cluster = condor.submit_held(f"executable = /bin/true\n{keys}\nqueue")
    assert condor.table(f"condor_q {cluster}", "Owner", "RequestMemory") == [[condor.user, "799"]]
    assert "cannot be set" in condor.refused('executable = /bin/true\n+Owner = "another"\nqueue')


def test_urls_are_fetched_even_where_files_are_shared(condor):
    here = condor.sh.folder
    condor.sh.write("far/first", "1\n")
    condor.sh.write("far/second", "2\n")
    keys = f"input = file://{here}/far/first\ntransfer_input_files = file://{here}/far/second"
    condor.run(f"executable = /bin/cat\narguments = - second\n{keys}\noutput = file://{here}/out\nqueue")
    assert condor.sh.read("out") == "1\n2\n"


@pytest.mark.parametrize("key", ["output_directory = results", "output_destination = file://$ENV(PWD)/results"])
def test_outputs_may_go_to_a_folder_of_their_own(condor, key):
    condor.script("echo said; echo made > r")
    cluster = condor.run(f"executable = job.sh\nshould_transfer_files = YES\noutput = out\n{key}/$(JobId)\nqueue")
    assert (condor.sh.read("out"), condor.sh.read(f"results/{cluster}.0/r")) == ("said\n", "made\n")


@pytest.mark.parametrize("key", ["output", "output_destination"])
def test_an_upload_that_could_never_work_is_refused(condor, key):
    assert "cannot deliver an output to a s3 URL" in condor.refused(f"executable = /bin/true\n{key} = s3://b/o\nqueue")


def test_a_command_that_names_another_pool_changes_nothing_here(condor):
    cluster = condor.submit("executable = /bin/true\nhold = true\nqueue")
    for command in ("condor_rm -pool", "condor_release -addr", "condor_prio -p 5 -name", "condor_history -name"):
        assert "Can't find address of schedd 'far'" in condor.fails(f"{command} far {cluster}")
    assert (condor.attr(cluster, "JobStatus"), condor.attr(cluster, "JobPrio")) == ("5", "0")
    condor.sh(f"condor_rm -pool localhost -name n1 {cluster}")
