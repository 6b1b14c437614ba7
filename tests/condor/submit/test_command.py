"""condor_submit and condor_transfer_data as processes, beyond what the conformance suite asks."""

import subprocess
import sys

HELD = "executable = /bin/true\nhold = true\n"


def test_the_command_line_of_open_ondemand(sh, condor):
    output = sh("""condor_submit -batch-name 'a "b"' -a priority=3 --terse - -queue 2""", stdin=HELD).stdout
    cluster = int(output.split(".")[0])
    condor.clusters.append(cluster)
    assert condor.table(f"condor_q {cluster}", "JobBatchName", "JobPrio") == [['a "b"', "3"]] * 2


def test_keys_and_a_queue_statement_need_no_file(sh, condor):
    cluster = condor.adopt(sh("condor_submit executable=/bin/true hold=true +A=7 -append 'queue 2'").stdout)
    assert condor.attrs(cluster, "A") == ["7", "7"]


def test_verbose_shows_the_ads(sh, condor):
    output = sh("condor_submit -", stdin=HELD + "output = o.$(Process)\nqueue 2").stdout
    assert f'** Proc {condor.adopt(output)}.1:\nProcId = 1\nOut = "o.1"\n' in output


def test_a_reserved_cluster_is_the_one_that_is_used(condor):
    cluster = condor.submit(HELD + "+Next = $INT($(Cluster) + 1)")
    assert condor.attr(cluster, "Next") == str(cluster + 1)


def test_refusals(sh, condor):
    sh.write("job.sub", HELD + "queue 3")
    assert "-maxjobs allows 2" in condor.fails("condor_submit -maxjobs 2 job.sub")
    assert "has a queue statement" in condor.fails("condor_submit job.sub -queue 2")
    assert "Can't find address of schedd 'elsewhere'" in condor.fails("condor_submit -name elsewhere job.sub")
    assert "Owner" in condor.fails("""condor_submit job.sub '+Owner="other"'""")
    assert "nowhere" in condor.fails("condor_submit job.sub job_queue=nowhere")
    assert "Can't open file 'absent.sub'" in condor.fails("condor_submit absent.sub")
    condor.adopt(sh("condor_submit -name alice@n1 -pool localhost:9618 job.sub").stdout)


def test_a_dry_run_needs_no_pool(sh):
    done = sh("condor_submit -dry-run -", stdin=HELD + "queue", env={"ROOST_HOME": str(sh.folder / "home")})
    assert 'Cmd="/bin/true"\n' in done.stdout
    assert not (sh.folder / "home").exists()


def test_spooled_jobs_work_on_copies_and_wait_to_be_fetched(sh, condor):
    condor.script(f"{condor.gate()}\ncat in.$1 shared > result; echo said $1")
    sh("mkdir data && echo zero > data/in.0 && echo one > data/in.1 && echo both > shared")
    description = f"""
        executable = job.sh
        arguments = $(Process)
        should_transfer_files = YES
        transfer_input_files = data/in.$(Process), {sh.folder}/shared
        transfer_output_remaps = "result = results/$(Process)"
        output = logs/out.$(Process)
        queue 2
    """
    cluster = condor.submit(description, "-spool")
    folder = condor.attr(f"{cluster}.0", "Iwd")
    assert "has not finished" in condor.fails(f"condor_transfer_data {cluster}")
    sh("rm -r data shared job.sh && touch go")
    condor.wait_for(cluster, "completed")
    assert sh("ls").stdout.split() == ["go", "job.sub"]

    sh(f"condor_transfer_data {cluster}")
    assert sh("ls").stdout.split() == ["go", "job.sub", "logs", "results"]
    assert (sh.read("results/1"), sh.read("logs/out.0")) == ("one\nboth\n", "said 0\n")
    condor.wait(cluster)
    sh.until(lambda: sh(f"test -e {folder}", check=False).returncode, "the spooled files to go")


def test_a_plain_file_loads_nothing_heavy(tmp_path):
    (tmp_path / "job.sub").write_text(HELD + "log = $(Cluster).log\nrequest_memory = 1GB\nqueue 4")
    script = (
        "import sys, roost.condor.commands.condor_submit, roost.condor.submit as submit\n"
        "submit.check_file('job.sub'); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert {"msgspec", "typing", "subprocess", "difflib", "shutil", "roost.classad"}.isdisjoint(done.stdout.split())
