import importlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.condor.flags import ABSENT, NO_EFFECT, Command, Flag
from roost.errors import InputError

COMMAND = Command(
    "tool",
    "[flags] [ID]...",
    "Do things.",
    (
        Flag("con|straint", "EXPR", "Choose."),
        Flag("af auto|format", "EXPR...", "Print.", modifiers=True),
        Flag("f|ormat", "FORMAT EXPR", "Print one."),
        Flag("lo|nger", "", "More."),
        Flag("long", "", "Much."),
        Flag("li|mit", "N", "Few."),
        Flag("queue", "[N]", "Some."),
        Flag("pool", "HOST", "There is one.", NO_EFFECT),
        Flag("grid", "", "Use a laptop.", ABSENT),
    ),
)
TOOLS = "q status history rm hold release wait qedit prio suspend continue vacate_job watch_q version drain"


def read(text):
    return [
        (each.name + (each.modifiers and f":{each.modifiers}"), *each.values)
        for each in COMMAND.parse(text.split()).given
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-con a --constr b -constraint -c", [("constraint", "a"), ("constraint", "b"), ("constraint", "-c")]),
        ("1 -af:jr A B -5 -limit 2 3", [("", "1"), ("af:jr", "A", "B", "-5"), ("limit", "2"), ("", "3")]),
        ("-autof A -f %d B", [("af", "A"), ("format", "%d", "B")]),
        ("-lon -long", [("longer",), ("long",)]),
        ("-queue -queue 2", [("queue",), ("queue", "2")]),
        ("- -3 -- -long", [("", "-"), ("", "-3"), ("", "-long")]),
    ],
)
def test_reading(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-co x", "did you mean -constraint?"),
        ("-l", "did you mean -longer or -long or -limit?"),
        ("-LIMIT 1", "did you mean -limit?"),
        ("-constraints x", "unrecognized argument '-constraints'"),
        ("-format %d", "-format needs FORMAT EXPR"),
        ("-af -long", "-af needs EXPR..."),
        ("-long:x", "-long takes no modifiers"),
        ("-grid", "-grid is not supported by Roost\nUse a laptop."),
        ("-limit ten", "-limit needs a whole number of at least 0, not 'ten'"),
        ("-limit -1", "at least 0"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError) as caught:
        COMMAND.parse(text.split()).integer("limit")
    assert message in str(caught.value)


def test_only_a_terminal_hears_of_a_flag_without_effect(capsys, monkeypatch):
    assert read("-pool far") == [("pool", "far")]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    read("-pool far")
    assert capsys.readouterr().err == "tool: -pool has no effect. There is one.\n"


def test_help_comes_from_the_table(capsys):
    with pytest.raises(SystemExit) as caught:
        COMMAND.parse(["--help"])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert caught.value.code == 0
    assert {"-format FORMAT EXPR Print one.", "-pool HOST No effect: There is one.", "Not in Roost: -grid"} < set(lines)


@given(st.lists(st.sampled_from(["-con", "-af:h", "-f", "-queue", "--", "x"]) | st.text("-:alfo1 é", max_size=4)))
def test_no_word_is_lost_and_nothing_crashes(words):
    try:
        line = COMMAND.parse(words)
    except InputError:
        return
    kept = sum(bool(each.name) + len(each.values) for each in line.given)
    assert len(words) - ("--" in words) <= kept <= len(words)


@pytest.mark.parametrize("tool", TOOLS.split())
def test_each_shortest_spelling_leads_to_its_own_flag(tool):
    command = importlib.import_module(f"roost.condor.commands.condor_{tool}").COMMAND
    for flag in command.flags:
        for spelling in flag.spellings.split():
            shortest = spelling.partition("|")[0]
            assert next(other for other in command.flags if other.is_shortened_to(shortest)) is flag, spelling
