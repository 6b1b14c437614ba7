from hypothesis import given
from hypothesis import strategies as st

from roost.core.trend import PERIODS, Level, Trend


def waiting(jobs):
    return Level(*[0] * 6, jobs, 0, 0)


def test_a_mean_is_weighted_by_time_and_an_absence_is_a_gap():
    trend = Trend()
    trend.add(waiting(100), 1000, 1002)
    trend.add(waiting(0), 1002, 1015)
    trend.add(waiting(7), 1040, 1041)
    assert [(at, level.waiting) for at, level in trend.means("hour")] == [(1000, 20), (1010, 0), (1040, 7)]


@given(st.lists(st.tuples(st.floats(0, 4e9), st.integers(1, 9)), max_size=5))
def test_whatever_the_clock_does_it_stays_small_and_within_what_was_seen(moments):
    trend, since = Trend(), 1e9
    for until, jobs in moments:
        trend.add(waiting(jobs), since, until)
        since = until
    for span, (_, kept) in PERIODS.items():
        assert len(means := trend.means(span)) <= kept
        assert all(1 <= level.waiting <= 9 for _, level in means)
