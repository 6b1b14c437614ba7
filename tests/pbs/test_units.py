"""Times, sizes, dates, ids, index ranges and options: the small parsers."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.classad import Ad, parse
from roost.errors import InputError
from roost.pbs import arrays, units
from roost.pbs.depend import Dependencies
from roost.pbs.fields import literal
from roost.pbs.ids import format_id, parse_id
from roost.pbs.options import ABSENT, Option, Syntax
from roost.pbs.resources import parse_items
from roost.pbs.variables import parse_variables

SYNTAX = Syntax("q", "job", (Option("a", "", ""), Option("l", "list", ""), Option("X", "", "No X11.", ABSENT)))


@pytest.mark.parametrize(
    ("text", "seconds"), {"90": 90, "60:00": 3600, "1:2:3": 3723, "1:00:00:00": 86400, "1.5": 2, "1.49": 1}.items()
)
def test_lengths_of_time(text, seconds):
    assert units.parse_duration(text) == seconds


@given(st.integers(0, 10**9))
def test_a_printed_duration_reads_back(seconds):
    assert units.parse_duration(units.format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("text", "size", "spelt"),
    [
        ("96MB", 96 << 20, "96mb"),
        ("2K", 2048, "2kb"),
        ("7", 7, "7b"),
        ("1.5G", 3 << 29, "1536mb"),
        ("1kw", 8192, "1kw"),
    ],
)
def test_sizes(text, size, spelt):
    assert (units.parse_size(text), units.spell_size(text)) == (size, spelt)


@given(st.integers(0, 2**62))
def test_a_printed_size_reads_back(size):
    assert units.parse_size(units.format_size(size)) == size


@pytest.mark.parametrize(
    ("text", "meant"),
    {
        "1200": "2027-01-31 12:00:00",
        "1110": "2027-02-01 11:10:00",
        "300000": "2027-03-30 00:00:00",
        "02290000": "2028-02-29 00:00:00",
        "2601020304.05": "2026-01-02 03:04:05",
        "203001020304": "2030-01-02 03:04:00",
    }.items(),
)
def test_a_partial_date_is_the_next_such_moment(text, meant):
    now = time.mktime((2027, 1, 31, 11, 15, 0, 0, 0, -1))
    assert time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(units.parse_date(text, now))) == meant


@given(st.integers(0, 10**9), st.none() | st.integers(0, 10**6), st.sampled_from(["", "\n", " "]))
def test_a_printed_id_reads_back(cluster, index, blank):
    job = parse_id(format_id(cluster, index, True, "head") + blank)
    assert (job.key, job.server) == ([cluster, index], "head")


def test_an_id_of_another_server_is_not_ours():
    ours = [parse_id(text).belongs_to("head") for text in ("1", "1.HEAD.lab.org", "1@head:15001", "1.header")]
    assert ours == [True, True, True, False]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 5)), min_size=1, max_size=8))
def test_ranges_in_any_order_name_each_index_once_and_the_constraint_agrees(ranges):
    spans, limit = arrays.parse_array(",".join(f"{first}-{first + more}" for first, more in ranges) + "%3")
    wanted = sorted({index for first, more in ranges for index in range(first, first + more + 1)})
    assert ([index for span in spans for index in span], limit) == (wanted, 3)
    selects = parse(arrays.constraint(spans))
    assert [index for index in range(50) if selects.evaluate(Ad({"ProcId": index}))] == wanted


@pytest.mark.parametrize("text", ["", "1-", "a-b", "5-1", "1-9:0", "1%0", "1-9:2,2", "1\u20133", "99999999999"])
def test_bad_ranges_are_refused(text):
    with pytest.raises(InputError):
        arrays.parse_array(text)


def test_every_form_of_dependency():
    found = Dependencies("after:1.h,afterok:2:3[4].h,afteranyarray:5[][2].h,afterokarray:6.h.org[],beforenotok:7,on:2")
    assert found.after == [
        {"until": "started", "cluster": 1},
        {"until": "succeeded", "cluster": 2},
        {"until": "succeeded", "cluster": 3, "index": 4},
        {"until": "ended", "cluster": 5, "count": 2},
        {"until": "succeeded", "cluster": 6},
    ]
    assert (found.before, found.expect) == ([{"until": "failed", "cluster": 7}], 2)


def test_variables_split_at_commas_but_for_pbs_pro_quoting():
    assert parse_variables("A=1=2, B,C=,D='x,y',E='q'") == {"A": "1=2", "B": None, "C": "", "D": "x,y", "E": "'q'"}


def test_options_group_attach_and_stand_between_operands():
    given = SYNTAX.parse(["one", "-alx=1", "-", "-l", "-a", "--", "-a"])
    assert (given.pairs, given.operands) == ([("a", ""), ("l", "x=1"), ("l", "-a")], ["one", "-", "-a"])


@pytest.mark.parametrize(
    ("word", "said"),
    {"-l": "requires an argument", "-y": "invalid option", "-X": "No X11", "\u2013l": "hyphen"}.items(),
)
def test_a_wrong_option_is_named(word, said):
    with pytest.raises(InputError, match=said) as caught:
        SYNTAX.parse([word])
    assert caught.value.status == 2


@given(st.text(st.characters(min_codepoint=1)))
def test_any_text_stays_text_in_an_expression(text):
    assert parse(literal(text)).evaluate() == text


@pytest.mark.parametrize(
    "read",
    [
        *(units.parse_duration, units.parse_size, units.parse_count, lambda text: units.parse_date(text, 2e9)),
        *(parse_id, arrays.parse_array, Dependencies, parse_items, parse_variables),
    ],
)
@given(text=st.lists(st.sampled_from([*"019:.,-%[]@='\" g\u00b2", "0000", "afterok:", "on:", "9" * 30])).map("".join))
def test_whatever_is_refused_gets_a_fix(read, text):
    try:
        read(text)
    except InputError as error:
        assert error.fix
