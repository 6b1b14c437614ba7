"""The job commands on a real pool: what the conformance suite leaves out, and the lines that workflow tools type."""

import json
from xml.etree import ElementTree


def json_jobs(sh, arguments):
    return json.loads(sh(f"qstat {arguments}").stdout)["Jobs"]


def test_pbs_pro_job_from_chunks_to_json(pbs, sh):
    script = "echo $NCPUS $OMP_NUM_THREADS; wc -l < $PBS_NODEFILE; exit 3"
    done = sh(
        "qsub -W block=true -l select=2:ncpus=2:mem=96MB,walltime=60 -N '<&\">' -o out", stdin=script, check=False
    )
    job = done.stdout.strip()
    assert (done.returncode, done.stderr, sh.read("out").split()) == (3, "", ["2", "2", "2"])
    record = json_jobs(sh, f"-f {job} -F json -x")[job]
    assert (record["Job_Name"], record["job_state"], record["Exit_status"]) == ('<&">', "F", 3)
    assert (record["Resource_List"]["ncpus"], record["Resource_List"]["walltime"]) == (4, "00:01:00")
    assert {"stime", "mtime", "resources_used"} <= record.keys()
    assert job not in json_jobs(sh, "-f -F json")
    assert pbs.refused(f"qstat -f -F json {job}")[0] == 35

    assert ElementTree.fromstring(sh(f"qstat -f -x {job}").stdout).findtext("Job/exit_status") == "3"
    assert "Exit_status=3" in sh(f"tracejob {job}").stdout
    sh(f"qdel -p {job}")
    assert pbs.refused(f"qstat {job}")[0] == 153
    assert "    Exit_status = 3\n" in sh(f"qstat -fx {job}", env={"ROOST_PBS_DIALECT": "pro"}).stdout


def test_no_jobs_is_still_a_document(sh):
    assert json_jobs(sh, "-F json -u nobody") == {}
    assert list(ElementTree.fromstring(sh("qstat -x -u nobody").stdout)) == []


def test_pbs_pro_array_of_a_bare_command(pbs, sh):
    array = pbs.submit("-W block=true -J 1-3:2 -N a -- sh -c 'echo $PBS_ARRAY_INDEX $PBS_ARRAYID $PBS_ARRAY_ID'")
    assert [sh.read(f"a.o{pbs.number(array)}.{index}") for index in (1, 3)] == [f"1 1 {array}\n", f"3 3 {array}\n"]
    assert pbs.state(array) == "C"


def test_a_wrong_id_does_not_hide_the_others_or_reach_a_namesake(pbs, sh):
    job = pbs.submit("-h")
    done = sh(f"qstat 99999999 {job}", check=False)
    assert (done.returncode, done.stdout.splitlines()[-1].split()[0]) == (153, job)
    assert pbs.refused(f"qdel {pbs.number(job)}.elsewhere")[0] == 153
    assert pbs.refused(f"qsub -W depend=afterok:{pbs.number(job)}.elsewhere")[0] == 208
    assert sh(f"qdel 99999999 '{job}\n'", check=False).returncode == 153
    assert pbs.state(job) == "C"


def test_hints_stay_out_of_pipes_but_an_unknown_resource_is_named(pbs, sh):
    quiet = sh("qsub -h -l file=1gb", stdin="true\n#PBS -N late\n")
    warned = sh("qsub -h -l storage=a+b", stdin="true\n")
    pbs.jobs += [quiet.stdout.strip(), warned.stdout.strip()]
    assert (quiet.stderr, "'storage'" in warned.stderr) == ("", True)
    assert pbs.attributes(pbs.jobs[1])["Resource_List.storage"] == "a+b"


def test_each_dialect_sees_and_changes_the_others_jobs(pbs, sh):
    submit = "executable = /bin/true\nrequest_memory = 256\nrequirements = false\nqueue 2\n"
    number = sh("condor_submit -terse", stdin=submit).stdout.partition(".")[0]
    pbs.jobs.append(f"{number}[]")
    assert pbs.attributes(f"{number}[0]")["comment"]
    sh(f"qhold '{number}[1]' && qalter -l mem=1gb -N renamed '{number}[1]'")
    assert sh(f"condor_q {number} -af JobStatus RequestMemory").stdout.split() == ["1", "256", "5", "1024"]
    assert [row[1::3] for row in pbs.rows(f"qstat -t {number}").values()] == [["true-0", "Q"], ["renamed-1", "H"]]

    job = pbs.submit("-h -l nodes=2:ppn=2,mem=1gb")
    assert sh(f"condor_q {pbs.number(job)} -af RequestCpus RequestMemory").stdout.split() == ["4", "1024"]
    sh(f"condor_qedit {pbs.number(job)} RequestMemory 300")
    assert pbs.attributes(job)["Resource_List.mem"] == "300mb"


def test_qalter_drops_what_it_replaces(pbs, sh):
    job = pbs.submit("-h -j oe -l nodes=3,mem=300mb -v A=1", "echo $A $B $PBS_NP; echo err >&2")
    sh(f"qalter -l select=1:ncpus=2 -j n -e err -v B=2 -h n {job}")
    assert (pbs.output(job), sh.read("err")) == ("1 2 2\n", "err\n")
    assert "Resource_List.nodes" not in pbs.attributes(job)


def test_what_a_running_job_allows(pbs, sh):
    job = pbs.start("-r n")
    sh(f"qalter -N renamed -l walltime=600 {job} && qhold {job}")
    record = pbs.attributes(job)
    assert (record["job_state"], record["Hold_Types"], record["Job_Name"]) == ("R", "u", "renamed")
    assert 0 < int(record["Walltime.Remaining"]) <= 600
    commands = ("qalter -l nodes=1", "qrerun", "qsig -s NOSUCH", "qmove batch", "qrun")
    assert [pbs.refused(f"{command} {job}")[0] for command in commands] == [169, 192, 167, 170, 170]
    sh(f"qsig -s suspend {job}")
    assert pbs.state(job) == "S"
    sh(f"qsig -s resume {job}")
    assert pbs.state(job) == "R"


def test_a_removed_job_is_exiting_until_its_processes_have_gone(pbs, sh):
    job = pbs.start("-K 600", before="trap '' TERM")
    sh(f"qdel {job}")
    assert (pbs.state(job), pbs.attributes(job).get("exit_status")) == ("E", None)
    pbs.open_gate()
    assert pbs.wait(job)["exit_status"] == "271"


def test_dependencies_are_expected_replaced_and_released(pbs, sh):
    job = pbs.submit("-W depend=on:1")
    assert pbs.attributes(job)["depend"] == "on:1"
    first, other = pbs.submit(f"-h -W depend=beforeok:{job}"), pbs.submit("-h -t 1-2")
    sh(f"qalter -W 'depend=afteranyarray:{other}[1]' {job}")
    assert pbs.attributes(job)["depend"] == f"afterok:{first},afteranyarray:{other}[1]"
    sh(f"qrls -h s {job}")
    assert pbs.wait(job)["exit_status"] == "0"


def test_qalter_changes_an_arrays_limit(pbs, sh):
    array = pbs.submit("-t 1-2%1", pbs.GATE)
    pbs.wait(pbs.element(array, 1), "R")
    sh(f"qalter -t %2 '{array}'")
    assert pbs.wait(pbs.element(array, 2), "R")["slot_limit"] == "2"


def test_qorder_exchanges_two_jobs(pbs, sh):
    queue = pbs.queue("started = false", "max_running = 1")
    jobs = [pbs.submit(f"-q {queue}", 'echo $PBS_JOBID >> "$PBS_O_WORKDIR/order"') for _ in range(2)]
    sh(f"qorder {jobs[0]} {jobs[1]} && qstart {queue}")
    for job in jobs:
        pbs.wait(job)
    assert sh.read("order").split() == jobs[::-1]


def test_qselect_compares_amounts(pbs, sh):
    account = pbs.name()
    short, long = (pbs.submit(f"-h -A {account} {flags}") for flags in ("-l walltime=9:00 -p 5", "-l walltime=1:00:00"))
    wanted = {"-l walltime.gt.600": [long], "-p .ge.1": [short], "-h u -s HQ": [short, long], "-r n": []}
    assert {flags: sh(f"qselect -A {account} {flags}").stdout.split() for flags in wanted} == wanted


def test_an_unknown_queue_is_refused_with_its_line_and_a_fix_that_works(pbs, sh):
    sh.write("job.sh", "#!/bin/sh\n#PBS -q gpu\necho $PBS_QUEUE\n")
    status, message = pbs.refused("qsub job.sh")
    assert (status, "job.sh:2" in message) == (172, True)
    pbs.keep_server_setting("unknown_queue_means_default")
    sh(message[message.rindex("qmgr -c") :])
    assert pbs.run("job.sh") == "batch\n"


def test_a_queues_defaults_join_the_jobs_own_requests(pbs):
    queue = pbs.queue("resources_default.mem = 1gb", "resources_default.nodes = 3", "resources_max.mem = 1gb")
    for request, cores in (("-l nodes=2:ppn=2", 4), ("-l ncpus=2", 2), ("-l mem=1gb", 3)):
        job = pbs.submit(f"-q {queue} {request}", "cat $PBS_NODEFILE")
        assert (len(pbs.output(job).split()), pbs.attributes(job)["Resource_List.mem"]) == (cores, "1gb")


def test_a_shell_for_one_node(pbs):
    assert pbs.run("-l nodes=n2 -S /bin/bash,/bin/sh@n2", "echo $SHELL") == "/bin/sh\n"


def test_nonsense_in_a_jobs_attributes_breaks_no_listing(pbs, sh):
    job = pbs.submit("-h")
    names = ("JobName", "Environment", "Iwd", "Out", "MailOn", "PbsJoin", "PbsResource_nodes", "PbsSiteResources")
    for value in ("7", "'\"?:\"'", "'{1}'"):
        sh(f"condor_qedit {pbs.number(job)} " + " ".join(f"{name} {value}" for name in (*names, "WallTimeLimit")))
        assert all(job in sh(f"qstat {flags} {job}").stdout for flags in ("-ans", "-x", "-F json"))
        sh(f"qalter -o out -v A=1 -l mem=1gb {job}")


def test_a_property_that_no_node_has_is_named_plainly(pbs):
    for request in ("nodes=1:bigmem", "feature=bigmem"):
        assert 'name or property "bigmem", and no node has it' in pbs.refused(f"qsub -l {request}")[1]


def test_qrun_starts_a_held_job_and_leaves_it_held_if_there_is_no_room(pbs, sh):
    blocker, job = pbs.start("-l nodes=n2:ppn=2"), pbs.submit("-h")
    assert "no room" in pbs.refused(f"qrun -H n2 {job}")[1]
    assert (pbs.state(job), pbs.refused(f"qrun {blocker}")[0]) == ("H", 170)
    sh(f"qrun -H n3 {job}")
    assert pbs.wait(job)["exec_host"] == "n3/0"


def test_output_that_cannot_be_delivered_is_kept(pbs, sh):
    sh.write("results", "a file where a folder should be")
    job = pbs.submit("-o results/out", "echo kept")
    assert "results" in pbs.wait(job, "H")["sched_hint"]
    sh(f"rm results; qrls {job}")
    assert (pbs.output(job), pbs.attributes(job)["start_count"]) == ("kept\n", "1")


def test_mail_has_torques_form(new_pool, shell_on, monkeypatch, tmp_path):
    sendmail = tmp_path / "sendmail"
    sendmail.write_text(
        f'#!/bin/sh\n(echo "$@"; cat) > {tmp_path}/draft.$$; mv {tmp_path}/draft.$$ {tmp_path}/mail.$$\n'
    )
    sendmail.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    sh = shell_on(new_pool().up())
    sh("qsub -m be -M ann@lab.example -N sums", stdin="exit 3")
    sh("qdel -m 'wrong input' $(qsub -h)", stdin="true")
    sh.until(lambda: len(list(tmp_path.glob("mail.*"))) == 3, "three messages")
    begun, ended, aborted = (
        next(text for path in tmp_path.glob("mail.*") if words in (text := path.read_text()))
        for words in ("Begun execution", "Execution terminated", "Aborted by PBS Server")
    )
    assert begun.startswith("-oi ann@lab.example\n")
    assert "\nSubject: PBS JOB 1.n1\n" in begun
    assert "PBS Job Id: 1.n1\nJob Name:   sums\nExec host:  n1/0\nExecution terminated\nExit_status=3\n" in ended
    assert "wrong input" in aborted
