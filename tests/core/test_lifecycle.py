import pytest

from roost.core import actions, attempts, bulk, policy
from roost.core.births import SLICE
from roost.core.description import Dependency
from roost.core.effects import Deliver
from roost.core.reports import Ended, Trouble, Usage
from roost.errors import RefusedError
from tests.support.core import expr


def test_a_job_runs_and_leaves_memory(core):
    cluster = core.run()
    core.end(cluster, code=3)
    assert core.story(cluster) == ["Submitted", "Executing", "Terminated"]
    assert (core.get(cluster, "JobStatus"), core.get(cluster, "ExitCode")) == (4, 3)
    assert core.pool.submissions == {}


def test_a_million_jobs_need_records_only_for_those_that_run(core):
    cluster = core.run(10**6, UserLog=None)
    assert len(core.pool.submissions[cluster].jobs) == 2
    assert core.pool.totals() == {1: 10**6 - 2, 2: 2}


def test_logged_jobs_are_born_a_slice_at_a_time_even_across_a_restart(core):
    cluster = core.run(SLICE + 5, Requirements=False)
    assert len(core.notes) == SLICE
    core.restart()
    core.commit()
    assert [note.index for note in core.notes] == list(range(SLICE + 5))
    assert core.scheduler.alarm is None
    assert core.get(cluster, "JobStatus", SLICE + 4) == 1


def test_a_report_on_an_old_attempt_changes_nothing(core):
    cluster = core.run()
    old = core.job(cluster).task(0)
    core.end(cluster, cause="interrupted")
    attempts.on_ended(core.step, "n1", Ended(old, core.now, "exited", exit_code=0, archive=b"stale"))
    assert [type(it.order).__name__ for it in core.commit()] == ["Acknowledge"]
    assert (core.statuses(cluster), core.job(cluster).attempts) == (["RUNNING"], 2)


def test_only_the_node_that_has_a_task_can_end_it(core):
    cluster = core.run()
    attempts.on_ended(core.step, "n2", Ended(core.job(cluster).task(0), core.now, "exited", exit_code=0))
    assert core.statuses(cluster) == ["RUNNING"]


def test_a_job_is_not_finished_until_its_outputs_are_in_place(core):
    cluster = core.run(ShouldTransferFiles="YES")
    (delivery,) = [it for it in core.end(cluster, archive=b"x") if isinstance(it, Deliver)]
    assert (core.statuses(cluster), core.pool.nodes["n1"].lanes) == (["RUNNING"], {})

    attempts.on_delivered(core.step, "n1", delivery.task, Trouble("output", 13, "denied"))
    core.commit()
    assert core.get(cluster, "HoldReasonCode") == 12
    actions.release(core.step, core.job(cluster), ["user"], "")
    assert [it.task for it in core.commit()] == [delivery.task]
    attempts.on_delivered(core.step, "n1", delivery.task, None)
    core.commit()
    assert (core.statuses(cluster), core.get(cluster, "NumJobStarts")) == (["COMPLETED"], 1)


def test_a_job_that_ends_just_before_its_hold_is_not_run_again(core):
    cluster = core.run()
    actions.hold(core.step, core.job(cluster), ["user"], "wait")
    core.end(cluster)
    assert core.statuses(cluster) == ["HELD"]
    actions.release(core.step, core.job(cluster), ["user"], "")
    core.commit()
    assert core.story(cluster) == ["Submitted", "Executing", "Held", "Released", "Terminated"]


def test_an_interrupted_job_that_is_not_rerunnable_is_removed(core):
    cluster = core.run(Rerunnable=False)
    core.end(cluster, cause="interrupted")
    assert "not rerunnable" in core.get(cluster, "RemoveReason")


def test_a_node_that_cannot_start_a_job_is_paused_and_the_job_is_not_blamed(core):
    cluster = core.run()
    core.end(cluster, cause="trouble", trouble=Trouble("node", 28, "no room for scratch"))
    assert (core.story(cluster), core.why(cluster)[0]) == (["Submitted"], "resources")
    core.pool.site.down_after_s = 1000
    core.tick(attempts.PAUSE_S)
    assert core.statuses(cluster) == ["RUNNING"]


def test_a_job_over_its_memory_climbs_the_list_and_is_then_held(core):
    cluster = core.run(RequestMemory=100, RetryRequestMemory=expr("{200}"))
    core.end(cluster, cause="memory", usage=Usage(wall_s=1, memory_kb=150 * 1024))
    assert (core.statuses(cluster), core.get(cluster, "RequestMemory")) == (["RUNNING"], 200)
    core.end(cluster, cause="memory", usage=Usage(wall_s=1, memory_kb=250 * 1024))
    assert "250 MB of memory, more than the 200 MB" in core.get(cluster, "HoldReason")


def test_a_scheduled_job_waits_for_its_next_time_after_each_run(core):
    cluster = core.run(CronMinute="*", OnExitRemove=False)
    core.pass_time(60)
    core.commit()
    core.end(cluster, took_s=1)
    assert (core.why(cluster)[0], core.scheduler.alarm) == ("time", core.now + 59)


def test_a_long_chain_of_dependencies_fails_as_a_whole(core):
    first = last = core.run()
    for _ in range(1500):
        last = core.submit(after=[Dependency("succeeded", last)], UserLog=None)
    core.end(first, code=1)
    assert core.pool.submissions == {}
    assert f"job {last - 1} to have succeeded" in core.get(last, "RemoveReason")


def test_a_dependency_cannot_close_a_circle(core):
    first = core.run(SubmitOnHold=True)
    second = core.run(after=[Dependency("ended", first)])
    with pytest.raises(RefusedError, match="waiting for itself"):
        actions.depend(core.step, core.pool.submissions[first], [Dependency("ended", second)], core.store.history.past)


def test_periodic_checks_pass_over_untouched_jobs_that_cannot_be_affected(core):
    quiet = core.run(10**5, UserLog=None, PeriodicRemove=expr("JobStatus == 2 && time() < 0"))
    varied = core.run(200, PeriodicRemove=expr("ProcId == 150"))
    core.run(200)
    found = {it.cluster: len(list(policy.suspects(core.pool, it))) for it in policy.policed(core.pool)}
    assert found == {quiet: 2, varied: 200}


def test_jobs_removed_together_share_a_record_and_are_each_in_history(core):
    cluster = core.run(300, Requirements=False, Out={"text": "out.{index}"})
    submission = core.pool.submissions[cluster]
    actions.remove(core.step, core.job(cluster, 150), "alone")
    runs = list(bulk.removable_runs(core.pool, submission))
    for run in runs:
        bulk.remove_run(core.step, submission, run, "together")
    core.commit()
    assert runs == [range(150), range(151, 300)]
    assert [(core.get(cluster, "Out", it), core.get(cluster, "RemoveReason", it)) for it in (149, 150, 299)] == [
        ("out.149", "together"),
        ("out.150", "alone"),
        ("out.299", "together"),
    ]
    assert sorted(job.index for job in core.store.history.jobs([])) == list(range(300))
    assert core.story(cluster, 42) == ["Submitted", "Aborted"]
    assert core.pool.submissions == {}
