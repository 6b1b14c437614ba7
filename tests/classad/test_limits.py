"""What users really write works, however long. What would stall or crash the server is cut off."""

import itertools

import pytest

from roost.classad import ERROR, Ad, ClassAdSyntaxError, format_ad, parse, unparse
from roost.classad.functions.table import FUNCTIONS
from roost.classad.operators import BINARY
from roost.classad.wire import to_wire

NESTINGS = [
    "(%s)",
    "-%s",
    "{%s}",
    "[a = %s]",
    "strcat(%s)",
    "ifThenElse(true, %s, 0)",
    "%s[0]",
    "%s.a",
    "x[%s]",
    "x ? %s : 1",
]
AWKWARD_VALUES = """undefined error true 0 -9223372036854775808 1e308 real("NaN") real("-INF") "" "\\377(%" "0x1p99999"
    {} {1,"a",{}} [a=1] absTime(-999999999999,999999999999) relTime(-0.5)"""


def nested(form, levels, core="x"):
    before, after = form.split("%s")
    return before * levels + core + after * levels


def ladder(rung, levels, bottom):
    """An ad in which a0 is made from a1, that from a2, and so on."""
    return Ad({**{f"a{n}": parse(rung.replace("@", f"a{n + 1}")) for n in range(levels)}, f"a{levels}": bottom})


@pytest.mark.parametrize(
    ("term", "joint", "last", "value"),
    [
        ("x == {}", " || ", "true", True),
        ("x", " + ", "0", -5000),
        ("y", " ?: ", "3", 3),
        ("x == {} ? 0", " : ", "7", 7),
    ],
)
def test_flat_runs_of_thousands_work(term, joint, last, value):
    expr = parse(joint.join([*map(term.format, range(5000)), last]))
    assert expr.evaluate(Ad({"x": -1})) == value
    assert len(expr.references) == 1
    assert unparse(expr) == str(expr)


@pytest.mark.parametrize("form", NESTINGS)
def test_the_deepest_nesting_that_parses_can_be_evaluated_and_printed(form):
    levels = 66 if form[0] in "{[" else 199
    expr = parse(nested(form, levels))
    value = expr.evaluate(Ad())
    assert value is not ERROR
    assert parse(str(expr)) == expr
    assert not expr.volatile
    assert all(format_ad(Ad({"a": expr, "b": value}), style) for style in ("old", "new", "json", "xml"))
    for too_many in (levels + 1, 20_000):
        with pytest.raises(ClassAdSyntaxError, match="levels deep"):
            parse(nested(form, too_many))


def test_text_past_the_limits_is_refused_briefly():
    for text, words in [('"' + "x" * 1_000_000 + '"', "longer than"), ("1" + " + 1" * 100_000, "parts")]:
        with pytest.raises(ClassAdSyntaxError, match=words) as raised:
            parse(text)
        assert len(str(raised.value)) < 400


def test_a_long_line_of_attributes_works_and_an_endless_one_is_an_error():
    assert ladder("@ + 1", 150, 0).evaluate("a0") == 150
    assert ladder("@ + 1", 2000, 0).evaluate("a0") is ERROR
    assert to_wire(ladder("{@}", 100, 0).evaluate("a0"))["expr"].count("{") == 100


@pytest.mark.parametrize(
    "rung",
    ["@ + @", "strcat(@, @)", "{@, @}", "isError(@) && isError(@) || @", 'eval("@") + eval("@")', "join(@, @, @)"],
)
def test_exponential_growth_is_cut_off(rung):
    assert ladder(rung, 5, 1).evaluate("a0") is not ERROR
    assert ladder(rung, 50, 1).evaluate("a0") is ERROR


@pytest.mark.parametrize(
    "text",
    [
        'regexp("(a|aa)+$", strcat(substr(Long, 0, 80), "b"))',
        'regexp("((a{999}){999}){999}", "a")',
        'regexp("(?x)((a{999} ) {9#\\n99})#)\\n{999}", "a")',
        f'regexp("{nested("(%s)+", 40)}", "a")',
        f'regexp("{nested("(%s)", 5000)}", "a")',
        'regexp("(?R)", "a")',
        'regexp("[ab]*[cd]", Long)',
        'replaceAll("", substr(Long, 0, 99999), substr(Long, 0, 99999))',
        "join(Long, Many)",
        "member(Long, Many)",
        "evalInEachContext(Long == Long, Ads)",
        "evalInEachContext(string(MY), Ads)",
        "evalInEachContext(evalInEachContext(1, Ads), Ads)",
        "eval(Long)",
    ],
    ids=lambda text: text[:40],
)
def test_costly_calls_are_cut_off(text):
    ad = Ad({"Long": "a" * 900_000, "Many": ["b"] * 50_000, "Ads": [Ad({"x": "c" * 5000})] * 2000})
    assert parse(text).evaluate(ad) is ERROR


def test_no_function_raises_whatever_it_is_given():
    ad = Ad((f"v{n}", parse(text)) for n, text in enumerate(AWKWARD_VALUES.split()))
    calls = [
        f"{name}({','.join(arguments + arguments[-1:] * (count - 2))})"
        for name, function in FUNCTIONS.items()
        for count in function.counts[:3]
        for arguments in itertools.product(ad, repeat=min(count, 2))
    ]
    calls += [f"{a} {symbol} {b}" for a, b in itertools.product(ad, ad) for symbol in BINARY]
    assert len(calls) > 10_000
    for call in calls:
        value = parse(call).evaluate(ad)
        assert unparse(value), call
        assert type(value) is not int or -(2**63) <= value < 2**63, call
