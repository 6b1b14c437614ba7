"""Words in a string, records in JSON, and times in a schedule."""

import os
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.core.codec import Decoder, encode
from roost.core.cron import next_time
from roost.core.words import join_environment, join_words, split_environment, split_words
from roost.protocol.launch import Launch

awkward = st.text("a '\"\t\n=\\")


@given(st.lists(awkward))
def test_any_words_come_back(words):
    assert split_words(join_words(words)) == words


@given(st.dictionaries(st.text("aB_%' ", min_size=1), awkward))
def test_any_environment_comes_back(variables):
    assert split_environment(join_environment(variables)) == variables


def test_an_open_quote_is_refused():
    with pytest.raises(ValueError, match="not closed"):
        split_words("a 'b c")


@given(st.lists(st.binary()))
def test_any_bytes_survive_in_a_record(arguments):
    line = encode(Launch("owner", arguments=list(map(os.fsdecode, arguments))))
    assert b"\n" not in line
    assert list(map(os.fsencode, Decoder(Launch)(line).arguments)) == arguments


@pytest.mark.parametrize("line", [b"", b"{", b'{"owner": 1}', b'{"owner": "\xff", "cpus": "x"}'])
def test_what_is_not_a_record_is_a_value_error(line):
    with pytest.raises(ValueError):
        Decoder(Launch)(line)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"CronMinute": "*/20"}, "2027-01-15 10:40"),
        ({"CronMinute": "30", "CronHour": "10"}, "2027-01-16 10:30"),
        ({"CronMinute": "0", "CronHour": "0", "CronDayOfWeek": "0"}, "2027-01-17 00:00"),
        ({"CronMinute": "0", "CronHour": "0", "CronDayOfWeek": "3", "CronDayOfMonth": "18"}, "2027-01-18 00:00"),
        ({"CronMinute": "5,1", "CronDayOfMonth": "29", "CronMonth": "2"}, "2028-02-29 00:01"),
    ],
)
def test_the_next_time_of_a_schedule(schedule, expected):
    friday = datetime(2027, 1, 15, 10, 30).timestamp()
    assert datetime.fromtimestamp(next_time(schedule, friday)) == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    "schedule", [{"CronMinute": "60"}, {"CronHour": "x"}, {"CronDayOfMonth": "30", "CronMonth": "2"}]
)
def test_a_schedule_that_names_no_time(schedule):
    with pytest.raises(ValueError):
        next_time(schedule, 0)
