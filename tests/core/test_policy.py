from roost.classad import Ad, parse
from roost.core import attempts, policy
from roost.core.effects import Notify
from roost.core.reports import Trouble, Usage
from tests.support.core import Core, expr


def patrol(core, after_s):
    core.pass_time(after_s)
    for submission in policy.policed(core.pool):
        for job in list(policy.suspects(core.pool, submission)):
            policy.check_job(core.step, job)
    core.commit()


def test_periodic_expressions_count_the_run_in_progress_and_its_suspension(core):
    cluster = core.run(PeriodicRemove=expr("RemoteWallClockTime - CumulativeSuspensionTime > 60"))
    core.start(cluster)
    patrol(core, 50)
    policy.freeze(core.step, core.job(cluster), True)
    patrol(core, 1000)
    assert core.statuses(cluster) == ["SUSPENDED"]
    policy.freeze(core.step, core.job(cluster), False)
    patrol(core, 11)
    assert core.statuses(cluster) == ["REMOVED"]


def test_a_periodic_hold_is_not_outrun_by_a_short_job(core):
    cluster = core.run(PeriodicHold=expr("ExitCode =?= 3"))
    core.end(cluster, code=3)
    assert core.story(cluster) == ["Submitted", "Executing", "Evicted", "Held"]


def test_a_periodic_removal_that_is_due_at_the_exit_lets_the_job_complete(core):
    cluster = core.run(OnExitRemove=False, PeriodicRemove=expr("NumJobStarts >= 2"))
    core.end(cluster)
    core.end(cluster)
    assert (core.get(cluster, "JobStatus"), core.get(cluster, "NumJobStarts")) == (4, 2)


def test_a_job_that_policy_bars_does_not_start_and_the_next_takes_its_place():
    core = Core(policy=Ad({"PeriodicHold": parse("ProcId == 1")}))
    core.connect()
    cluster = core.run(4, PeriodicRemove=expr("ProcId == 0"))
    assert core.statuses(cluster) == ["REMOVED", "HELD", "RUNNING", "RUNNING"]
    assert core.story(cluster) == ["Submitted", "Aborted"]


def test_the_allowed_job_duration_runs_while_inputs_are_fetched(core):
    cluster = core.run(AllowedJobDuration=90)
    patrol(core, 89)
    assert core.statuses(cluster) == ["RUNNING"]
    patrol(core, 1)
    assert core.get(cluster, "HoldReasonCode") == 46
    assert core.get(cluster, "HoldReason") == "The job exceeded allowed job duration of 01:30"


def test_a_failed_checkpoint_blames_no_exit_code(core):
    cluster = core.run()
    core.end(cluster, code=None, trouble=Trouble("output", 2, "no state.dat"))
    assert core.get(cluster, "HoldReason").startswith("Transfer output files failure")


def test_the_ad_tells_wasted_runs_from_the_one_that_counted(core):
    cluster = core.run()
    core.end(cluster, cause="interrupted", usage=Usage(wall_s=10, user_s=4))
    core.start(cluster)
    attempts.on_measured(core.step, "n1", core.job(cluster).task(0), Usage(wall_s=2, user_s=1))
    assert (core.get(cluster, "NumVacates"), core.get(cluster, "CpusUsage")) == (1, 0.5)
    core.end(cluster, took_s=20, usage=Usage(wall_s=20, user_s=5))
    names = ("NumVacates", "CommittedTime", "RemoteWallClockTime", "CumulativeRemoteUserCpu")
    assert [core.get(cluster, name) for name in names] == [1, 20, 30, 9]


def test_an_estimate_of_memory_stands_until_there_is_a_measurement(core):
    cluster = core.run(MemoryUsage=500)
    core.start(cluster)
    assert core.get(cluster, "MemoryUsage") == 500
    core.end(cluster, usage=Usage(wall_s=1, memory_kb=2048))
    assert core.get(cluster, "MemoryUsage") == 2


def test_the_success_exit_code_draws_no_mail_about_errors(core):
    cluster = core.run(2, MailOn="fail", JobSuccessExitCode=3)
    effects = core.end(cluster, 0, code=3) + core.end(cluster, 1, code=0)
    assert [it.job.index for it in effects if isinstance(it, Notify)] == [1]


def test_holds_are_counted_by_reason_across_a_restart(core):
    cluster = core.run(PeriodicRelease=expr("NumHoldsByReason.TransferInputError < 2"))
    for status in ("RUNNING", "HELD"):
        core.end(cluster, cause="trouble", trouble=Trouble("input", 2, "not there"))
        patrol(core, 1)
        assert core.statuses(cluster) == [status]
    core.restart()
    assert dict(core.get(cluster, "NumHoldsByReason").items()) == {"TransferInputError": 2}


def test_a_scheduled_job_shows_its_next_time(core):
    assert core.get(core.run(CronMinute="*"), "DeferralTime") == core.now + 60
