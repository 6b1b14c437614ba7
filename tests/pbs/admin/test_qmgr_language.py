import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.errors import InputError, RefusedError
from roost.pbs.admin.language import commands, parse, written
from roost.pbs.admin.translation import changes, settings_of
from roost.pbs.admin.values import edited


@pytest.mark.parametrize(
    ("text", "names", "assignments"),
    [
        ("s q a,b enabled=t , Priority -= 2", ["a", "b"], [("enabled", "=", "t"), ("Priority", "-=", "2")]),
        ("set node state = down,offline", [], [("state", "=", "down,offline")]),
        ("set server resources_default.nodes = 1:ppn=2", [], [("resources_default.nodes", "=", "1:ppn=2")]),
        ("list queue priority", ["priority"], []),
        ("unset queue max_running,enabled", [], [("max_running", "", ""), ("enabled", "", "")]),
    ],
)
def test_names_are_told_from_attributes(text, names, assignments):
    directive = parse(text)
    assert (directive.names, directive.assignments) == (names, assignments)


@pytest.mark.parametrize("text", ["s q a", "s q a x=1 y=2", "s q a x='1", "u q a x=1", "c s", "d q a x", "l z"])
def test_malformed_commands_are_refused(text):
    with pytest.raises(InputError):
        parse(text)


def test_commands_know_their_lines():
    assert list(commands(["# no \\", "a\\", "b; c '#;' # d"])) == [(2, "a b"), (2, "c '#;'")]


@given(st.lists(st.text("ab \"';#,=+-\\é", max_size=8), min_size=1, max_size=3))
def test_any_value_reads_back_as_written(values):
    ((_, command),) = commands(["set queue q " + ",".join(f"comment = {written(it)}" for it in values)])
    assert [value for _, _, value in parse(command).assignments] == values


WORDS = ["np", "state", "Priority", "resources_max.mem", "acl_users", "=", "+=", "-=", ",", "'", " ", "1", "2gb", "t"]


@given(st.sampled_from(["server", "queue", "node"]), st.lists(st.sampled_from(WORDS) | st.text(max_size=2)))
def test_any_command_is_understood_or_refused(kind, words):
    with contextlib.suppress(InputError, RefusedError):
        settings = edited(kind, settings_of(kind, {}), parse(f"set {kind} x {''.join(words)}").assignments)
        assert "cpus" not in changes(kind, {}, settings, "ann") or "np" in settings


def test_limits_are_numbers_and_the_tighter_of_two_holds():
    command = "s q a resources_max.nodes=010,resources_max.nodect=9,resources_max.mem=2G"
    settings = edited("queue", settings_of("queue", {}), parse(command).assignments)
    rules = changes("queue", {}, settings, "")
    assert rules["maximum"] == {"nodes": 9, "memory": 2048}
    assert settings_of("queue", rules) == settings
