"""What the rest of Roost relies on, and where Roost chooses to differ from HTCondor."""

import os
import pwd
import subprocess
import sys
import time

import pytest

from roost.classad import ERROR, UNDEFINED, Ad, evaluate_attribute, is_true, parse, set_clock, unparse


class Bare:
    """A scope that is not an Ad, as jobs and machines are."""

    def __init__(self, **fields):
        self.lookup = fields.get


def test_any_scope_can_be_either_side_of_a_match():
    job = Bare(want=2, fits=parse("TARGET.Free >= Want && Start"), gpus=[Ad({"mem": parse("Want * 4")})])
    machine = Bare(free=parse("Cpus - 1"), cpus=4, start=parse("TARGET.Want < Cpus"), hasx=False)
    assert evaluate_attribute(job, "FITS", machine) is True
    assert evaluate_attribute(job, "Fits") is UNDEFINED
    assert evaluate_attribute(job, "Cpus", machine) is UNDEFINED
    assert parse("Gpus[0].Mem").evaluate(job) == 8
    assert parse('TARGET[strcat("Has", "X")]').evaluate(job, machine) is False


def test_an_ad_keeps_the_case_of_names_and_ignores_it():
    ad = Ad({"RequestCpus": 1})
    ad["requestCPUS"] = 2
    assert dict(ad) == {"RequestCpus": 2}
    assert ad == Ad([("REQUESTCPUS", 2)])
    del ad["requestcpus"]
    assert "RequestCpus" not in ad


def test_a_result_can_be_changed_without_changing_the_next():
    ad = Ad({"Tags": ["a"]})
    for expr in (parse('{"a"}'), parse("Tags")):
        expr.evaluate(ad).append("b")
        assert expr.evaluate(ad) == ["a"]


def test_only_true_and_numbers_other_than_zero_hold():
    values = [True, 2, 0.5, False, 0, "true", [1], UNDEFINED, ERROR]
    assert [value for value in values if is_true(value)] == [True, 2, 0.5]


@pytest.mark.parametrize(
    ("text", "references"),
    [
        ("Cpus > MY.Want && target.Disk", {("", "cpus"), ("my", "want"), ("target", "disk")}),
        ("[a = 1; b = a + c]", {("", "c")}),
        ("member(x, {y}) ? .z : 0", {("", "x"), ("", "y"), ("my", "z")}),
        ("TARGET.Gpu.Mem", {("target", "gpu"), ("target", "mem"), ("", "mem")}),
    ],
)
def test_references(text, references):
    assert parse(text).references == references
    assert not parse(text).volatile


@pytest.mark.parametrize(
    "text", ["1 + time()", "MY.CurrentTime", "{random()}", 'eval("x")', "formatTime()", "TARGET[x]"]
)
def test_volatile(text):
    assert parse(text).volatile


def test_clauses():
    assert list(map(str, parse("((a && (b || c)) && ((d)))").clauses())) == ["a", "b || c", "d"]


def test_the_clock_can_be_replaced():
    set_clock(lambda: 1000.9)
    try:
        assert parse("{time(), CurrentTime, int(absTime())}").evaluate() == [1000] * 3
    finally:
        set_clock(time.time)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("pow(-3, 3)", "-27"),
        ("pow(3, 39)", "4052555153018976267"),
        ("quantize(-8, 4)", "-8"),
        ('stringListMax("-3,-1")', "-1"),
        ('stringListAvg("1,2")', "1.500000000000000E+00"),
        ('anyCompare("==", {undefined, 1}, 1)', "true"),
        ("int(1e30)", "error"),
        ('int("9007199254740993")', "9007199254740993"),
        ("{1}[4294967296]", "error"),
        ('relTime("2h 5m") / 8', 'relTime("15:37.5")'),
        ('relTime("-1+02:03:04") + relTime("1:30")', 'relTime("-1+02:01:34")'),
        ("absTime(4102444800, 0)", 'absTime("2100-01-01T00:00:00-00:00")'),
        ('absTime("never")', "error"),
        ("relTime(1) / 0", "error"),
        ('size("é") + size(substr("é", 1))', "3"),
        ('strcat(substr("é", 0, 1), substr("é", 1)) =?= "é"', "true"),
        ('"É" == "é"', "false"),
        ('regexp("^[[:alpha:]]++\\\\Q.*\\\\E\\\\z", "ab.*")', "true"),
        ('regexp("^([0-9a-f]{2}:){5}[0-9a-f]{2}$", "00:1a:2b:3c:4d:5e")', "true"),
        ('regexp("^(\\\\w+)#(\\\\d+)[.](\\\\d+)#\\\\d{10}$", "head#1.0#1798214015")', "true"),
        (r'regexp("(?<n>a)\\k<n>\\g{1}\\h\\x{41}\\Z", "aaa A\n")', "true"),
        ('replaceAll("x*", "ab", "-")', '"-a-b-"'),
        ('regexps("(a)|(b)", "a", "[\\\\2]")', '"[]"'),
        ("([a = b; b = a + a].a)", "undefined"),
        ("([Root = [x = 1]; x = 2; y = Root.x].y)", "1"),
    ],
)
def test_values(text, printed):
    assert unparse(parse(text).evaluate()) == printed


def test_user_home():
    me = pwd.getpwuid(os.getuid())
    assert parse("userHome(Owner)").evaluate(Ad({"Owner": me.pw_name})) == me.pw_dir


def test_each_stage_is_loaded_only_when_it_is_used():
    script = """if True:
        import sys
        before = set(sys.modules)
        def loaded(*names):
            print(*[name for name in sys.modules.keys() - before if name.removeprefix("roost.classad.") in names])
        from roost.classad import parse, unparse, wire
        loaded("typing", "dataclasses", "enum", "parser")
        unparse(parse("size(a) + 1"))
        loaded("typing", "compiler")
        parse("a + 1").evaluate()
        loaded("typing", "compiler", "functions")
        parse("size(a)").evaluate()
        loaded("typing", "regex", "random", "functions")
    """
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert lines.splitlines() == ["", "", "roost.classad.compiler", "roost.classad.functions"]
