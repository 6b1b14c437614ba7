import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.condor.language import Lines, Macros, Reader
from roost.condor.language.constants import evaluate, number
from roost.condor.language.quoting import split_arguments
from roost.condor.language.syntax import parse, written
from roost.core.words import join_words
from roost.errors import InputError


def read(text):
    reader = Reader(Macros())
    reader.read(Lines(text, "file"))
    return reader


def x(text):
    return read(text).macros.value("x")


def refusal(text):
    with pytest.raises(InputError) as caught:
        x(text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = a \\\n   b", "a b"),
        ("x = a \\\n# left out \\\n b", "a b"),
        ("# a comment \\\nx = 1", "1"),
        ("x = a \\\n\ny = 2", "a"),
        ("x = a\\", "a"),
        ("y = 1\rx = 2\r", "2"),
        ("X=a # kept", "a # kept"),
        ("x @=end\n  one\n\n  two\n@end", "one\ntwo"),
        ("x = a\nx += b\nx +,= c\nx +&&= d", "a b,c && d"),
        ("x = $(x:first) $(y)\nx = $(X) more\ny = late", "first late more"),
        ("x = /a/b.c\nx = $Fn(x)", "b"),
        ("n = 2\nx$(none) = $(v$(n))\nv2 = found", "found"),
        ("x = $(a:$(b:c-d))", "c-d"),
        ("x = $$(Memory) $$([$(n) + 1]) $(DOLLAR)(n)\nn = 3", "$$(Memory) $$([3 + 1]) $(n)"),
        ("x = $(date +%s) $HOME $( $UNKNOWN(a) $", "$(date +%s) $HOME $( $UNKNOWN(a) $"),
        ("n = 3\nx = $INT($(n) * 2,%03d) $INT(n,n=%ld%%) $REAL(n) $REAL(n,%g)", "006 n=3% 3 3.0"),
        ('e = strcat("a", 1)\nx = $EVAL(e) $STRING(e,%4s) $EVAL(1 < 2)', "a1   a1 true"),
        ("w = abcdef\nx = $SUBSTR(w,2) $SUBSTR(w,1,-2) $SUBSTR(w,-2,1) $CHOICE(1,p, q)", "cdef bcd e q"),
        ("f = /a/b/c.tar.gz\nx = $Fdb(f) $Fdd(f) $Fxb(f) $Fqanx(f) $Fpn(f)", "b a/b/ gz 'c.tar.gz' /a/b/c.tar"),
        ("f = /a/b/c.tar.gz\nx = $BASENAME(f,.tar.gz) $DIRNAME(f) $Fw(f)", "c /a/b/ \\a\\b\\c.tar.gz"),
    ],
)
def test_values(text, expected):
    assert x(text) == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        *[(each, True) for each in ("true", "Yes", "2", "$(set)", "!$(unset)", "defined set", "defined $(set)")],
        *[(each, False) for each in ("no", "0.0", "! defined set", "defined empty", "defined $(unset)", "$(set) > 1")],
        *[("version >= 8.1.6", True), ("version<9.0", False), ("version == 25.14", True)],
    ],
)
def test_conditions(condition, expected):
    assert x(f"set = 1\nempty =\nif {condition}\nx = True\nelse\nx = False\nendif") == str(expected)


def test_a_branch_that_is_not_taken_is_not_looked_at():
    skipped = "if nonsense\nerror : no\nendif\ny @=e\nendif\n@e\njust words"
    assert x(f"if false\n{skipped}\nelif true\nx = 1\nelif nonsense\nx = 2\nelse\nx = 3\nendif") == "1"


def test_includes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.inc").write_bytes(b"\xef\xbb\xbfx = 1\r\nwarning : x is $(x)\r\n")
    reader = read(
        "n = a\ninclude : $(n).inc\ninclude ifexist : absent\ninclude : echo x += 2 |\n"
        "include command into cache : echo x += 3\ninclude command into cache : false"
    )
    assert reader.macros.value("x") == "1 2 3 3"
    assert reader.warnings == ["a.inc:2: x is 1"]
    (tmp_path / "loop").write_text("include : loop\ninclude : loop")
    assert "loop:1: includes nested too deep" in refusal("include : loop")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\njust words", "file:2: on Line 2 of file"),
        ("a-b = 1", "file:1: Illegal Identifier"),
        ("n = 1\nerror : stop at $(n)", "file:2: stop at 1"),
        ("if true\nx = 1", "file:1: endif(s) not found"),
        ("else", "else without matching if"),
        ("if true\nelse\nelif true\nendif", "file:3: elif is not allowed after else"),
        ("if false\nelse if true\nendif", "write elif"),
        ("if name\nendif", "not a valid if condition"),
        ("x @=end\nmore", "file:1: Found end-of-file"),
        ("include : /no/such/file", "file:1: Can't open file"),
        ("include : false |", "failed with status 1"),
        ("use ROLE : Personal", "no template"),
        ("x = $(y)\ny = $INT(x)", "circle"),
        ("\nx = $INT(word)", "file:2: $INT() macro: 'word' does not evaluate"),
        ("x = $INT(1,%s)", "not a valid format"),
        ("x = $INT(1,%999999999d)", "not a valid format"),
        ("x = $CHOICE(2,a,b)", "out of range"),
        ("x = $RANDOM_INTEGER(2,1)", "invalid range"),
        ("x = \0", "not a text file"),
        pytest.param("x = " + "$(a:" * 1000, "nested more than", id="deep"),
        pytest.param("x = ab\n" + "x = $(x)$(x)\n" * 40, "longer than", id="long"),
        pytest.param(
            "x = $(a0)\n" + "".join(f"a{n} = $(a{n + 1})$(a{n + 1})\n" for n in range(30)), "references", id="wide"
        ),
    ],
)
def test_refusals(text, message):
    assert message in refusal(text)


FRAGMENTS = ["$(", "$$(", "$INT(", "$Fnx(", "$CHOICE(", "$SUBSTR(", "$REAL(", "$ENV(", "$RANDOM_INTEGER(", "$EVAL("]
FRAGMENTS += [*"()$:,=%\\ \n#xy1-@+", "if ", "else", "endif", "x = ", "y = ", "%d", "defined ", "\x1c", "\udce9", "²"]
soup = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


@given(soup)
def test_parsing_loses_nothing(text):
    assert written(parse(text)) == text


@given(soup)
def test_any_text_gives_a_value_or_a_message(text):
    with contextlib.suppress(InputError):
        assert isinstance(x(f"x = {text}"), str)


@given(st.lists(st.sampled_from(["0", "7", "99999999", " ", "+", "-", "*"]), max_size=12).map("".join))
def test_the_short_cut_for_arithmetic_agrees_with_classads(text):
    value = evaluate(text)
    assert not isinstance(value, int) or number(text) == value


@given(st.lists(st.text("ab '\"\\\t", max_size=5), max_size=4))
def test_the_new_syntax_can_write_any_words(words):
    assert split_arguments('"' + join_words(words).replace('"', '""') + '"') == words
