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


FIELDS = [None, 0, 1, True, 1.0, 0.0, -0.0, "1", "é", {"expr": "1"}, {"expr": "1 +"}, {"text": "{cluster}"}]


def meaning(cluster, name, field):
    """Of a field in a part, where nothing is taken over from earlier submissions."""
    return Template(cluster, Description({}, [Part(ad={name: field})])).layers[0].lookup(name.lower(), 0)


@given(
    st.lists(st.tuples(st.sampled_from(["Ab", "Aa"]), st.sampled_from(FIELDS), st.sampled_from(FIELDS)), max_size=12)
)
def test_a_description_means_the_same_whatever_was_submitted_before_and_after(rows):
    kept = []
    for cluster, (names, *fields) in enumerate(rows):
        ad = dict(zip(names, fields, strict=True))
        if {"expr": "1 +"} in fields:
            with pytest.raises(RefusedError):
                Template(cluster, Description(ad))
        else:
            kept.append((cluster, ad, Template(cluster, Description(dict(ad)))))
    for cluster, ad, template in kept:
        assert repr(template.description.ad) == repr(ad)
        for key, field in {name.lower(): field for name, field in ad.items()}.items():
            assert repr(template.layers[0].lookup(key, 0)) == repr(meaning(cluster, key, field))


def test_like_submissions_hold_one_copy_of_a_text_and_are_changed_apart():
    first, second = (Template(it, Description({"Environment": "".join(["x"] * 1000), "Args": it})) for it in (1, 2))
    assert first.description.ad["Environment"] is second.description.ad["Environment"]

    first.set(first.layers[0], "Environment", "y")
    third = Template(3, Description(dict(second.description.ad)))
    for other in (second, third):
        assert other.description.ad["Environment"] == other.layers[0].lookup("environment", 0) == "x" * 1000


def test_like_submissions_hold_one_copy_of_their_part_and_are_changed_apart():
    first, second, third = (Template(it, Description({}, [Part()])) for it in range(3))
    for template, queue in ((first, "short"), (second, "long"), (third, "short")):
        template.set(template.layers[0], "JobQueue", queue)
    assert first.layers[0].part is first.description.parts[0] is third.description.parts[0]
    assert [it.description.parts[0].ad["JobQueue"] for it in (first, second)] == ["short", "long"]
    assert Template(4, Description({}, [Part()])).description.parts[0].ad == {}
