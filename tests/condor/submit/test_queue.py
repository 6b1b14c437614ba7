"""The queue statement, and the size of what it makes."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roost.core.words import split_words
from roost.errors import InputError


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("", ["|"]),
        ("queue 2 a in (x, y)", ["x|", "x|", "y|", "y|"]),
        ("QUEUE a IN x y", ["x|", "y|"]),
        ("queue a in (x,\n y\n # no\n z\n)", ["x|", "y|", "z|"]),
        ("queue a in [-2:] (x y z)", ["y|", "z|"]),
        ("queue a,b from (1 , 2, 3)", ["1|2, 3"]),
        ("queue a b from (\n1,,2\n\n3\n4\t5\n)", ["1|,2", "3|", "4|5"]),
        ("queue a, b from (\n1 2\x1f 3,4\n)", ["1 2|3,4"]),
        ("n = 9\nqueue a from (\n$(n)\n$(Process)\n)", ["9|", "1|"]),
        ("b = kept\nqueue b in (x)\nqueue 0\nqueue", ["|x", "|kept"]),
        ("queue a matching files *.sub *b", ["job.sub|"]),
        ("queue a matching [ij]ob.sub", ["job.sub|"]),
    ],
)
def test_forms(submitter, statement, expected):
    assert submitter.values(f'+Seen = "$(a)|$(b)"\n{statement}', "Seen") == expected


def test_an_item_file_as_windows_saves_it(submitter):
    (submitter.folder / "rows").write_bytes(b"\xef\xbb\xbfa, 1 \r\n\r\ncaf\xe9,2")
    assert submitter.values("arguments = $(n) $(f)\nqueue f, n from rows", "Args") == ["1 a", "2 caf\udce9"]


@pytest.mark.parametrize(("row", "value"), [("x,1,", "1,"), ("x; 1", "x;")])
def test_a_spreadsheets_separator_in_a_value_draws_a_hint(submitter, row, value):
    (hint,) = submitter.read(f"arguments = $(a) $(b)\nqueue a, b from (\n{row}\n)").remarks.hints
    assert hint == f"job.sub:2: the {value[-1]} at the end of {value!r} is part of the value"


def test_rows_that_never_fill_the_second_variable_draw_a_warning(submitter):
    (warning,) = submitter.read("arguments = $(a) $(b)\nqueue a, b from (\n1;2\n3;4\n)").remarks.warnings
    assert warning.startswith("job.sub:2: no item has a value for 'b'")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("queue many", "Invalid Queue count"),
        ("queue 2 # jobs", "a comment needs a line of its own"),
        ("queue -1", "out of range"),
        ("queue = 2", "write: queue 2"),
        ("queue in (a\nb", "job.sub:1: Reached end of file"),
        ("queue in [::0] (a)", "Invalid [::]"),
        ("queue a, A in (x)", "named twice"),
        ("queue from absent", "Can't open file 'absent'"),
        ("queue 6000000\nqueue 6000000", "job.sub:2: a submission may have at most 10,000,000 jobs"),
        ("submit_fail_empty_matches = true\nqueue matching *.none", "does not match"),
    ],
)
def test_refusals(submitter, statement, message):
    assert message in submitter.refusal(statement)


def test_ten_million_jobs_are_a_template_and_need_no_cluster_number(submitter):
    submission = submitter.read("""
        arguments = "-n $(Process) '$(Cluster) $(Step)'"
        environment = "ID=$(JobId)"
        output = out/$(Cluster).$(Process)
        log = logs/$(Cluster)/$(Process).log
        transfer_input_files = in.$(Process), common
        requirements = Machine != "n$(Process)"
        +Number = $(Process) + 1
        queue 10000000
    """)
    assert submission.cluster is None
    assert len(json.dumps(submission.description())) < 2000


def test_items_are_sent_once_however_often_they_are_used(submitter):
    text = "arguments = -i $(f)\noutput = $(f).out\nlog = $(f).log\nqueue 1000 f in (a b c)"
    (part,) = submitter.description(text)["parts"]
    assert (part["count"], part["repeat"], part["columns"]) == (3000, 1000, [["a", "b", "c"]])


def test_a_long_column_is_one_text(submitter):
    items = [f"f{number}" for number in range(200)]
    (part,) = submitter.description(f"output = $(f).out\nqueue f in ({' '.join(items)})")["parts"]
    assert part["columns"] == ["\n".join(items) + "\n"]


def test_a_computed_value_is_a_column_with_a_cell_for_each_row(submitter):
    (part,) = submitter.description("request_memory = $(n)GB\nqueue 1000 n in (1 2)")["parts"]
    assert part["columns"] == [[1024, 2048]]


def test_computing_with_the_cluster_reserves_it(submitter):
    submission = submitter.read("output = $INT(Cluster,%05d)")
    assert (submission.cluster, submission.description()["ad"]["Out"]) == (42, "00042")


def test_a_queue_line_for_every_job_makes_one_table(submitter):
    text = 'output = o.$(Process)\narguments = a\nqueue\narguments = "b"\nqueue\n+X = 1\nqueue\n+X = true\nqueue'
    assert len(submitter.description(text)["parts"]) == 1
    found = [[repr(ad.get(name)) for name in ("Out", "Args", "Arguments", "X")] for ad in submitter.ads(text)]
    assert found[0] == ["'o.0'", "'a'", "None", "None"]
    assert [row[1:] for row in found[2:]] == [["None", "'b'", "1"], ["None", "'b'", "True"]]


def test_random_values_are_drawn_for_each_job(submitter):
    drawn = submitter.values("n = $RANDOM_INTEGER(0, 999999999)\npriority = $(n)\nqueue 5 in (a b)", "JobPrio")
    assert len(set(drawn)) > 5


KEYS = [
    "arguments",
    "environment",
    "shell",
    "log",
    "output",
    "batch_name",
    "transfer_input_files",
    "+A",
    "requirements",
]
KEYS += ["request_memory", "getenv", "priority"]
cells = st.lists(st.sampled_from([*"ab01 \t,;=/.'\"\\{-", "$(Step)"]), max_size=3).map("".join)
cells = cells.filter(lambda cell: not cell.strip().endswith("\\"))  # That would continue the line.
forms = st.lists(st.sampled_from([*"a1 ,=/.'\"-", *["$(x)", "$(y)"] * 4, "$(x:d)", "$(Step)", "$Fn(y)"]), max_size=5)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(KEYS), st.booleans(), forms, st.lists(st.tuples(cells, cells), min_size=2, max_size=3))
def test_jobs_described_together_equal_jobs_described_alone(submitter, key, quoted, form, rows):
    def described(lists):
        value = '"{}"'.format("".join(form)) if quoted else "".join(form)
        statements = "".join("queue 2 x, y from (\n{}\n)\n".format("\n".join(each)) for each in lists)
        try:
            ads = submitter.ads(f"{key} = {value}\n{statements}")
        except InputError:
            return None
        return [{**ad, "Arguments": split_words(ad.get("Arguments", ""))} for ad in ads]

    lines = [f"{x}\x1f{y}" for x, y in rows]
    assert described([lines]) == described([[line] for line in lines])


def test_rows_that_look_like_csv_draw_hints(submitter):
    hints = submitter.read("arguments = $(a) $(b)\nqueue a, b from (\nA,B\n1,2\nTotal\n)").remarks.hints
    assert hints == [
        "job.sub:2: the item 'Total' has no value for 'b'",
        "job.sub:2: 'A,B' looks like a heading; to skip it, write from [1:]",
    ]
