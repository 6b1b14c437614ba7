"""From the text of a DAG to its graph, or to a refusal with a line."""

import contextlib
import tempfile
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.condor.dag import reading
from roost.condor.dag.files import quoted
from roost.condor.dag.reading import read_dag
from roost.condor.dag.submitting import check_file
from roost.errors import InputError


@contextlib.contextmanager
def saved(text, **others):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, content in {"f.dag": text, **others}.items():
            Path(name).write_bytes(content.encode())
        yield "f.dag"


def read(text, **others):
    with saved(text, **others) as path:
        return read_dag([path])


def edges(dag):
    return {(up.name, down.name) for link in dag.links for up in link.parents for down in link.children}


NAMES = st.lists(st.sampled_from("ABCDEFGH"), min_size=1, max_size=3)


@given(st.lists(st.tuples(NAMES, NAMES), max_size=5), st.randoms(use_true_random=False))
def test_any_spelling_gives_the_graph_and_only_a_cycle_is_refused(links, chance):
    def case(word):
        return chance.choice([word, word.lower(), word.title()])

    statements = [[case("JOB"), name, "a.sub"] for name in "ABCDEFGH"]
    statements += [[case("PARENT"), *parents, case("CHILD"), *children] for parents, children in links]
    chance.shuffle(statements)
    lines = [
        chance.choice([" ", " \t", " \\\n  "]).join(words) + chance.choice(["", " ", "\n# x"]) for words in statements
    ]
    text = chance.choice(["", "\ufeff"]) + "\n".join(lines).replace("\n", chance.choice(["\n", "\r\n"]))
    wanted = {(up, down) for parents, children in links for up in parents for down in children}
    try:
        TopologicalSorter({name: [up for up, down in wanted if down == name] for name in "ABCDEFGH"}).prepare()
    except CycleError:
        with pytest.raises(InputError, match="closes a cycle") as refusal:
            read(text)
        circle = refusal.value.cause.partition(": ")[2].split(" -> ")
        assert circle[0] == circle[-1]
        assert {(circle[at], circle[at + 1]) for at in range(len(circle) - 1)} <= wanted
        assert "parent" in text.splitlines()[int(refusal.value.where.partition(":")[2]) - 1].lower()
    else:
        assert edges(read(text)) == wanted


@given(st.text(st.sampled_from("a \t\"'\\#=$(){}é")))
def test_a_quoted_value_arrives_unchanged(value):
    dag = read(f"JOB A a.sub\nVARS A one={quoted(value)} two = {quoted(value)}")
    assert [it.value for it in dag.nodes["A"].variables.values()] == [value, value]


def test_splices_join_at_their_ends_and_includes_do_not_rename():
    dag = read(
        "INCLUDE more\nSPLICE S inner\nJOB Z z\nPARENT A CHILD S\nPARENT S CHILD Z\nRETRY ALL_NODES 2",
        more="JOB A a",
        inner="JOB X x DIR d\nJOB Y y\nPARENT X CHILD Y\nCATEGORY X own\nCATEGORY Y +all",
    )
    assert edges(dag) == {("A", "S+X"), ("S+X", "S+Y"), ("S+Y", "Z")}
    found = [(it.retries, it.category, it.folder) for it in dag.nodes.values()]
    assert found == [(2, "", ""), (0, "S+own", "d"), (0, "+all", ""), (2, "", "")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("PARENT A CHILD a", "no node 'a'\ndid you mean A"),
        ("PARENT A CHILD A", "cycle: A -> A"),
        ("PARENT A", "CHILD is missing"),
        ("JOB A b.sub", "twice\nthe first is at f.dag:1"),
        ("RETYR A 2", "did you mean RETRY"),
        ("RETRY A many", "whole number"),
        ("JOB B b.sub # why", "a comment needs a line of its own"),
        ('VARS A x="1', "quote is not closed"),
        ("VARS A x=“one two”", "curly quote"),
        ("VARS A x=“one”", "curly quote"),
        ("JOB B {\nexecutable = x", "no closing"),
        ("SCRIPT A pre.sh", "expected PRE or POST or HOLD"),
        ("INCLUDE f.dag", "includes or splices itself"),
        ("SPLICE S absent", "Can't open file 'absent'"),
        ("SERVICE S s.sub", "not supported"),
        ("JOB " + "x" * 1001 + " a", "longer than 1,000"),
    ],
)
def test_a_mistake_is_refused_with_its_line(line, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(f"JOB A a.sub\n{line}\n")
    assert refusal.value.where == "f.dag:2"


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_DAG_NODES", "more than 50 nodes"), ("MAX_DAG_MENTIONS", "name nodes"), ("MAX_INCLUDES", "too many")],
)
def test_splices_that_double_meet_a_limit(monkeypatch, limit, message):
    monkeypatch.setattr(reading, limit, 50)
    files = {f"s{n}": f"SPLICE a s{n + 1}\nSPLICE b s{n + 1}\nPARENT a CHILD b" for n in range(15)}
    with pytest.raises(InputError, match=message):
        read("SPLICE top s0", **files, s15="JOB A a")


def test_what_is_ignored_is_named():
    text = "JOB A a.sub\nJOBSTATE_LOG x\nSPLICE S inner\nCONFIG settings\nDOT a\nDOT b"
    settings = "DAGMAN_MAX_JOBS_IDLE = 5\nDAGMAN_USE_STRICT = 0\nDAGMAN_SUBMIT_DELAY = 3\n"
    with saved(text, inner="DOT c", settings=settings) as path:
        places = [it.partition(": ")[0].rpartition("/")[2] for it in check_file(path)]
    assert places == ["f.dag:2", "inner:1", "f.dag:6", "settings:3", "f.dag:1"]
