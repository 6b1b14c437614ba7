"""Costly expressions, times many machines or jobs, hold up only their own submission. Work is counted, not timed."""

import pytest

from roost.classad.effort import EFFORT
from roost.core import actions, input_limits
from roost.core.description import Part
from roost.errors import RefusedError
from roost.scheduling import lines, pacing
from tests.support.core import expr, offer

TURN = 20_000
# `Slow` is true, at the cost of about 3,000 steps.
SLOW = {"Slow": expr("L0 > 0"), "L9": 1} | {f"L{n}": expr(f"L{n + 1} + L{n + 1}") for n in range(9)}


@pytest.fixture(autouse=True)
def short_turns(monkeypatch):
    monkeypatch.setattr(pacing, "MAX_TURN_STEPS", TURN)


def steps_of(work):
    before = EFFORT.spent
    work()
    return EFFORT.spent - before


def settle(core):
    """Follow the scheduler's alarm as the server does. Returns the steps of each commit."""
    costs = [steps_of(core.commit)]
    while (at := core.scheduler.alarm) is not None:
        core.pass_time(max(0.001, at - core.now))
        costs.append(steps_of(core.commit))
        assert len(costs) < 1000
    return costs


def test_costly_requirements_are_matched_in_turns_while_others_run(core):
    for number in range(60):
        core.connect(f"m{number:02}", offer(Number=number))
    costly = core.submit(Requirements=expr("Slow && TARGET.Number >= 0"), Rank=expr("TARGET.Number"), **SLOW)
    plain = core.submit()
    assert steps_of(core.commit) < 2 * TURN
    assert core.job(plain).attempt and not core.job(costly).attempt
    assert steps_of(core.commit) == 0
    costs = settle(core)
    assert max(costs) < 2 * TURN < sum(costs)
    assert core.job(costly).attempt.shares[0].node == "m59"


def test_costly_priorities_are_read_in_turns_and_every_job_gets_into_line(core):
    cluster = core.submit(100, JobPrio=expr("Slow ? ProcId : 0"), **SLOW)
    costs = settle(core)
    assert max(costs) < 2 * TURN < sum(costs)
    core.connect("big", offer(cpus=98, memory=10**6))
    assert all(core.job(cluster, index).attempt for index in range(100))


def test_a_job_edited_while_its_submission_rests_does_not_start_as_it_was(core):
    blocker = core.run(RequestCpus=2)
    cluster = core.submit(100, JobPrio=expr("Slow ? -ProcId : 0"), **SLOW)
    actions.edit(core.step, core.job(cluster), {"Note": 1})
    core.commit()
    actions.edit(core.step, core.job(cluster), {"Requirements": False})
    core.end(blocker, took_s=0)
    settle(core)
    assert [bool(core.job(cluster, index).attempt) for index in range(3)] == [False, True, True]


def test_jobs_that_all_differ_are_taken_in_as_earlier_ones_start(core, monkeypatch):
    monkeypatch.setattr(lines, "MAX_SHAPES", 20)
    cluster = core.submit(200, RequestDisk=expr("ProcId + 1"))
    settle(core)
    assert len(core.scheduler.lines.all) <= 21
    core.connect("big", offer(cpus=198, memory=10**6))
    settle(core)
    assert all(core.job(cluster, index).attempt for index in range(200))


def test_many_costly_clauses_share_one_allowance(core, monkeypatch):
    monkeypatch.setattr("roost.scheduling.shapes.MAX_VERDICT_STEPS", TURN)
    cluster = core.submit(Requirements=expr("false && " + "Slow && " * 500 + "false"), **SLOW)
    other = core.submit(Requirements=expr("Slow && " * 20 + "false"), **SLOW)
    assert sum(settle(core)) < 5 * TURN
    assert core.why(cluster)[0] == core.why(other)[0] == "match"


@pytest.mark.parametrize(
    "fields",
    [
        {"jobs": 10**6, "SubmitOnHold": expr("Slow && ProcId < 0"), **SLOW},
        {"jobs": 10**6, "JobQueue": expr('Slow && ProcId >= 0 ? "batch" : ""'), **SLOW},
        {f"A{n}": expr(f'"{n}{"x" * 50_000}"') for n in range(100)},
    ],
)
def test_a_submission_too_costly_to_check_is_refused(core, monkeypatch, fields):
    monkeypatch.setattr("roost.core.admission.MAX_ADMISSION_STEPS", 10 * TURN)

    def submit():
        with pytest.raises(RefusedError, match="steps to check"):
            core.submit(**fields)

    assert steps_of(submit) < 20 * TURN


@pytest.mark.parametrize(
    "fields",
    [
        {"parts": [Part(columns=[["x" * 10**6]])], "Arguments": {"text": "{0}" * 10**5}},
        {"parts": [Part(first=n) for n in range(input_limits.MAX_FIELDS // 1000)], **{f"A{n}": 1 for n in range(1000)}},
    ],
)
def test_a_small_description_cannot_multiply_into_a_huge_one(core, fields):
    with pytest.raises(RefusedError) as refusal:
        core.submit(**fields)
    assert refusal.value.code == "too_large"
