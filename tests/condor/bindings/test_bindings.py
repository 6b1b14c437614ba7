"""Roost's `htcondor2` and `classad2` on a real pool, and beside HTCondor's own wheel."""

import pytest

from roost.condor.bindings import classad2, htcondor2


@pytest.fixture
def schedd(shared_pool, tmp_path, monkeypatch):
    monkeypatch.setenv("ROOST_HOME", str(shared_pool.home()))
    monkeypatch.chdir(tmp_path)
    return htcondor2.Schedd()


@pytest.fixture
def real(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    return pytest.importorskip("htcondor2", reason="HTCondor's wheel is the oracle")


def until(log, kind):
    return next(event for event in log.events(stop_after=60) if event.type == htcondor2.JobEventType[kind])


def test_they_are_used_only_when_switched_on(sh):
    where = 'python -c \'import importlib.util as u; print([u.find_spec(it) for it in ("htcondor2", "classad")])\''
    assert "bindings/modules" not in sh(where).stdout
    program = (
        "import htcondor, htcondor2, classad, classad2; print(htcondor.Schedd is htcondor2.Schedd, htcondor.version())"
    )
    assert "True $CondorVersion: 25" in (said := sh(f"PYTHONPATH=$(roost bindings) python -c '{program}'").stdout)
    assert "Roost" in said


def test_they_work_in_a_python_that_lacks_roost_and_start_its_pool(new_pool, shell_on):
    pool = new_pool()
    pool.nodes.append("unused")
    sh = shell_on(pool)
    sh.write("flow.dag", "JOB a {\nexecutable = /bin/touch\narguments = made\n}")
    program = """
        import htcondor, sys
        print(htcondor.Schedd().submit(htcondor.Submit.from_dag("flow.dag")).clusterad()["ClusterId"])
        assert htcondor.Collector().query() and not [it for it in sys.path if "-packages" in it]
    """
    sh(f"roost wait {sh('PYTHONPATH=$(roost bindings) python -S -', stdin=program).stdout}")
    assert (sh.folder / "made").exists()


def test_a_job_is_followed_through_its_log_and_into_history(schedd):
    keys = {"executable": "/bin/sh", "arguments": "\"-c 'exit $(code)'\"", "log": "log", "getenv": False}
    result = schedd.submit(htcondor2.Submit(keys, request_cpus=1), itemdata=iter([{"code": "0"}, {"code": "3"}]))
    assert (result.num_procs(), result.clusterad()["Cmd"]) == (2, "/bin/sh")
    with htcondor2.JobEventLog("log") as log:
        ends = [until(log, "JOB_TERMINATED") for _ in range(2)]
        assert list(log.events(stop_after=0)) == []
    assert {(it.cluster, it.proc, it.get("ReturnValue")) for it in ends} == {(int(result), 0, 0), (int(result), 1, 3)}
    ads = schedd.history(f"ClusterId == {result.cluster()}", ["ExitCode", "Absent"], since=1_800_000_000, match=5)
    assert sorted(map(dict, ads), key=str) == [{"ExitCode": 0}, {"ExitCode": 3}]


def test_the_older_calls_queue_edit_and_remove(schedd):
    keys = htcondor2.Submit({"executable": "/bin/sleep", "arguments": b"60", "hold": True, "+Killed": "False"})
    with pytest.raises(ZeroDivisionError), schedd.transaction() as transaction:
        abandoned = keys.queue(transaction)
        raise ZeroDivisionError
    with schedd.transaction() as transaction:
        cluster = keys.queue(transaction, 2)
    assert schedd.query(f"ClusterId == {abandoned}") == list(schedd.xquery(limit=0)) == []
    assert schedd.edit(f"(ClusterId == {cluster})", "Killed", "True") == 2
    assert next(schedd.xquery(requirements=f"ClusterId == {cluster}", projection=["Killed"]))["killed"] is True
    assert schedd.act(htcondor2.JobAction.Remove, [])["TotalSuccess"] == 0
    totals = schedd.act(htcondor2.JobAction.Remove, [f"{cluster}.0", f"{cluster}.1", f"{cluster}.2"])
    assert (totals["TotalSuccess"], totals["TotalNotFound"]) == (2, 1)


def test_mistakes_are_the_bindings_exceptions(schedd):
    with pytest.raises(htcondor2.HTCondorException, match="No 'executable'"):
        schedd.submit(htcondor2.Submit())
    with pytest.raises(htcondor2.HTCondorException, match="invalid constraint"):
        schedd.query("a ==")
    with pytest.raises(htcondor2.HTCondorException, match="Can't find address"):
        htcondor2.Collector("elsewhere").query()
    with pytest.raises(ValueError, match="starts with #"):
        schedd.submit(htcondor2.Submit(executable="/bin/true"), itemdata=["#1"])


def test_the_collector_lists_slots_and_locates_the_schedd(schedd):
    collector = htcondor2.Collector()
    slots = collector.query(htcondor2.AdTypes.Startd, 'Machine != "n2"', ["Machine"])
    assert {it["Machine"] for it in slots} == {"n1", "n3"}
    assert {"Machine", "Scheduler", "Collector"} <= {it["MyType"] for it in collector.query()}
    assert htcondor2.Schedd(collector.locate(htcondor2.DaemonTypes.Schedd, "n1")).query("false") == []


@pytest.mark.parametrize("xml", [False, True])
def test_events_read_as_htcondor_reads_them(schedd, real, xml):
    keys = htcondor2.Submit(shell="kill -$(item) $$", log="log", log_xml=xml, hold=True, should_transfer_files="yes")
    cluster = schedd.submit(keys, queue="item in (0, 9, 1)").cluster()
    log = htcondor2.JobEventLog("log")
    schedd.act(htcondor2.JobAction.Remove, f"{cluster}.2", 'it\'s <not> "needed"')
    schedd.act(htcondor2.JobAction.Release, cluster)
    until(log, "JOB_TERMINATED"), until(log, "JOB_TERMINATED")
    read = ("ReturnValue", "TerminatedNormally", "TerminatedBySignal", "HoldReason", "Reason")
    for ours, theirs in zip(htcondor2.JobEventLog("log").events(0), real.JobEventLog("log").events(0), strict=True):
        assert (ours.type.name, ours.proc, ours.timestamp) == (theirs.type.name, theirs.proc, theirs.timestamp)
        names = {*ours, *read} - {"TimeExecuteUsage", "TimeSlotBusyUsage"}  # HTCondor's reader of XML drops these.
        assert {name: ours.get(name) for name in names} == {name: theirs.get(name) for name in names}


@pytest.mark.parametrize(
    "given", [{"executable": "x", "+A": '"x"', "getenv": False, "n": 3}, "a = 1\nb=$(a)\n+c = 2\nqueue x in (1,2)"]
)
def test_submit_is_the_same_mapping_and_text(real, given):
    ours, theirs = htcondor2.Submit(given), real.Submit(given)
    assert (dict(ours), str(ours), ours.getQArgs()) == (dict(theirs), str(theirs), theirs.getQArgs())


def test_ads_and_enumerations_give_the_same_values(real):
    text = '[a = 1; b = a + 1; c = {1, "x"}; d = [x = -1.5]; u = undefined; e = error; t = true]'
    ours, theirs = classad2.ClassAd(text), real.classad.ClassAd(text)
    for name in theirs:
        assert (repr(ours[name]), repr(ours.eval(name))) == (repr(theirs[name]), repr(theirs.eval(name)))
    assert classad2.quote('a"\\') == real.classad.quote('a"\\')
    for name in ("JobEventType", "JobAction", "JobStatus", "AdType", "DaemonType"):
        assert all(getattr(real, name)[it.name] == it for it in getattr(htcondor2, name))


def test_a_dag_is_submitted_with_its_options(schedd, sh):
    sh.write("inner/step.sub", "executable = /bin/touch\narguments = made\nqueue")
    sh.write("inner/flow.dag", "JOB a step.sub")
    for wrong in ({"Speed": 1}, {"force": "perhaps"}):
        with pytest.raises(htcondor2.HTCondorValueError, match=next(iter(wrong))):
            htcondor2.Submit.from_dag("inner/flow.dag", wrong)
    keys = htcondor2.Submit.from_dag("inner/flow.dag", {"UseDagDir": True, "BatchName": "mine", "PostRun": False})
    assert keys["batch_name"] == "mine" and "-dontalwaysrunpost" in keys["arguments"]
    sh(f"roost wait {schedd.submit(keys).cluster()}")
    assert (sh.folder / "inner/made").exists()
