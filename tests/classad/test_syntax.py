"""Text becomes a tree and comes back, and text that is wrong gets a sentence."""

import contextlib
import os
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.classad import (
    ERROR,
    UNDEFINED,
    AbsTime,
    Ad,
    ClassAdSyntaxError,
    Expr,
    RelTime,
    display,
    parse,
    simplify,
    unparse,
)
from roost.classad.wire import from_wire, to_wire
from tests.classad import generator

PIECES = [
    *"()[]{},;.?:=!~+-*/<>&| '\"\\\n",
    "?:",
    "=?=",
    "a",
    "MY",
    "is",
    "true",
    "1",
    "0",
    "2.5",
    "e9",
    '"s"',
    "f(",
    "/*",
    "1 /* 2",
]
strings = st.binary(max_size=12).map(os.fsdecode) | st.text(max_size=12)
scalars = st.one_of(
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    strings,
    st.sampled_from([UNDEFINED, ERROR, AbsTime(86400, -3600), RelTime(0.1)]),
)


def shape(expr):
    own = [getattr(expr, field, None) for field in ("value", "name", "names", "operator", "operators")]
    return type(expr), repr(own), [shape(child) for child in expr.children]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=10), st.booleans())
def test_any_text_is_refused_or_survives_printing(text, old):
    with contextlib.suppress(ClassAdSyntaxError):
        expr = parse(text, old=old)
        assert_survives(expr)


def assert_survives(expr):
    try:
        again = parse(str(expr))
    except ClassAdSyntaxError as error:
        pytest.fail(str(error))
    assert shape(again) == shape(expr)


def test_generated_expressions_survive_printing():
    rng = random.Random(0)
    for _ in range(500):
        assert_survives(parse(generator.expression(rng)))


@pytest.mark.parametrize(
    "text",
    ["- 5", "-5", "- .5", "1 - -1", "1 .a", "1e999", "-0.0", "0.1 + 1e-320", "'a b'.'is'", "-x ?: -1", "[b=1; a=2]"],
)
def test_awkward_expressions_survive_printing(text):
    assert_survives(parse(text))


@given(st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=5))
def test_values_survive_the_wire(value):
    field = from_wire(to_wire(value))
    assert repr(field.evaluate() if isinstance(field, Expr) else field) == repr(value)


@pytest.mark.parametrize("field", [[1], {"expr": 1}, {}, 2**63, "\ud800", {"expr": "1 +"}])
def test_the_wire_refuses_what_no_command_sends(field):
    with pytest.raises(ClassAdSyntaxError):
        from_wire(field)


def test_expressions_are_equal_by_structure():
    assert parse("a+1") == parse("a + /* one */ 1") == pickle.loads(pickle.dumps(parse("a +1")))
    assert len({parse(text) for text in ("1", " 1", "1.0", "true", '"1"', "(1)")}) == 5


@pytest.mark.parametrize(
    ("text", "value"),
    [(r'"C:\new\table"', r"C:\new\table"), (r'"say \"hi\" "', 'say "hi" '), ('"C:\\dir\\"', "C:\\dir\\")],
)
def test_in_the_old_syntax_a_backslash_escapes_only_a_quote(text, value):
    assert simplify(parse(text, old=True)) == value
    assert unparse(value, old=True) == text


def test_the_notations():
    expr = parse('x is 0.5 && !y && s == "é\\t"')
    assert str(expr) == 'x =?= 0.5 && !y && s == "é\\t"'
    assert unparse(expr) == 'x is 5.000000000000000E-01 &&  !y && s == "\\303\\251\\t"'
    assert unparse(expr, old=True) == 'x =?= 0.5 &&  !y && s == "é\t"'
    values = ["a b", 2.0, 1e20, ["a", 0.25], UNDEFINED, Ad({"b": True})]
    assert list(map(display, values)) == ["a b", "2.0", "1E+20", '{ "a",0.25 }', "undefined", "[ b = true ]"]


def test_simplify_unwraps_only_plain_literals():
    assert [simplify(parse(text)) for text in ("-3", "- 2.5", '"s"', "TRUE")] == [-3, -2.5, "s", True]
    assert all(isinstance(simplify(parse(text)), Expr) for text in ("-true", "1 + 1", "undefined", "{1}"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Arch = 1", "found '=' at column 6\ncompare with =="),
        ("a and b", "write &&"),
        ('Name == "n1', "close the string"),
        ("Name == \u201cn1\u201d", "plain quotes"),
        ("(a", "expected ')' at the end"),
        ("", "expected a value at the end"),
        ("010", "begins with a zero"),
        ("2.", "no digit follows the point"),
        ("9223372036854775808", "64 bits"),
        ("9" * 5000, "64 bits"),
        (r'"a\0"', "cannot hold"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_error_names_its_cause(text, words):
    with pytest.raises(ClassAdSyntaxError) as raised:
        parse(text)
    assert words in str(raised.value)
