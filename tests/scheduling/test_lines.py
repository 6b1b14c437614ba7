import pytest

from tests.support.core import expr

NEEDS_ONE = {"Requirements": expr("Wanted =?= 1"), "Wanted": 1}


@pytest.mark.parametrize(
    "change", [{"Wanted": 2}, {"Wanted": True}, {"Wanted": 1.0}, {"Wanted": None}, {"RequestLicence": 1}]
)
def test_a_job_that_is_nearly_like_the_last_is_matched_for_itself(core, change):
    first, second, third = (core.run(**NEEDS_ONE | it) for it in ({}, change, {}))
    assert [core.statuses(it) for it in (first, second, third)] == [["RUNNING"], ["IDLE"], ["RUNNING"]]
