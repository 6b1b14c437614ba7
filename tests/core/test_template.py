import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.classad import ERROR
from roost.core.description import Description, Part
from roost.core.input_limits import MAX_JOBS
from roost.core.template import Template
from roost.errors import RefusedError


def values(field, part):
    (layer,) = Template(7, Description({"A": field}, [part])).layers
    return [layer.lookup("a", ordinal) for ordinal in range(part.count)]


@given(st.lists(st.text().map(lambda cell: cell.replace("\n", "")), min_size=1))
def test_a_column_may_be_one_text(cells):
    part = Part(len(cells), columns=["".join(f"{cell}\n" for cell in cells)])
    assert values({"column": 0}, part) == values({"text": "{0}"}, part) == cells


def test_blanks_are_filled_from_the_counters_and_the_items():
    part = Part(4, first=10, stride=5, repeat=2, columns=[["x", "{y}"]])
    assert values({"text": "{cluster}.{index} {row}/{step} {0} {{}}"}, part) == [
        "7.10 0/0 x {}",
        "7.15 0/1 x {}",
        "7.20 1/0 {y} {}",
        "7.25 1/1 {y} {}",
    ]


def test_a_source_is_read_after_it_is_filled_in():
    number, sum_, broken = values({"source": "{0}"}, Part(3, columns=[["3", "a + 1", "a +"]]))
    assert (number, str(sum_), broken) == (3, "a + 1", ERROR)


@pytest.mark.parametrize(
    "field",
    [
        {"text": "{0.__class__}"},
        {"text": "{index:>999999999}"},
        {"text": "{"},
        {"text": "{}"},
        {"text": "{1}"},
        {"column": 1},
        {"expr": "1 +"},
        {"other": 1},
        [1],
        2**64,
    ],
)
def test_a_field_that_makes_no_sense_is_refused(field):
    with pytest.raises(RefusedError, match="'A'"):
        values(field, Part(2, columns=[["a", "b"]]))


@pytest.mark.parametrize("parts", [[Part(MAX_JOBS + 1)], [Part(3), Part(1, first=2)], [Part(3, columns=[["a"]])]])
def test_parts_that_make_no_sense_are_refused(parts):
    with pytest.raises(RefusedError):
        Template(1, Description({}, parts))


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(1, 4)), min_size=1, max_size=5))
def test_indices_and_ordinals_agree(spans):
    parts, indices = [], []
    for gap, count, stride in spans:
        parts.append(Part(count, (indices or [-1])[-1] + gap, stride))
        indices += range(parts[-1].first, parts[-1].first + count * stride, stride)
    template = Template(1, Description({}, parts))
    assert [template.layer_of(ordinal).index_of(ordinal) for ordinal in range(template.size)] == indices
    for index in range(indices[-1] + 3):
        assert template.ordinal_of(index) == (indices.index(index) if index in indices else None)
