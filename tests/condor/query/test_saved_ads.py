"""Tables and formats, on ads from files. They need no pool."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.condor.commands.condor_history import condor_history
from roost.condor.commands.condor_q import condor_q
from roost.condor.commands.condor_status import condor_status
from roost.condor.query.printf import Format
from roost.condor.query.table import MEASURED_ROWS, Column, lay_out
from roost.errors import InputError

JOB = {
    "Owner": "alice",
    "QDate": 1798214015,
    "JobPrio": 0,
    "ImageSize": 2048,
    "TotalSubmitProcs": 4,
    "Cmd": "/a/work.sh",
    "Arguments": "a 'b c'",
    "RunTime": 65.0,
    "EnteredCurrentStatus": 1798214015,
    "R": 2.5,
    "B": True,
    "L": [1, "a"],
    "E": "/Expr(R + 1.25)/",
}
JOBS = [
    {**JOB, "ClusterId": 1, "ProcId": 0, "JobStatus": 1},
    {**JOB, "ClusterId": 1, "ProcId": 1, "JobStatus": 2, "RemoteHost": "slot1_1@n2"},
    {
        **JOB,
        "ClusterId": 1,
        "ProcId": 2,
        "JobStatus": 5,
        "HoldReason": "a\n9.9 b",
        "HoldReasonCode": 6,
        "HoldReasonSubCode": 13,
    },
    {**JOB, "ClusterId": 2, "ProcId": 0, "JobStatus": 1, "Owner": "bob", "JobBatchName": "big", "JobPrio": "high"},
    {**JOB, "ClusterId": 3, "ProcId": 3, "JobStatus": 1, "Owner": "bob", "JobBatchName": "big"},
]
SLOT = {"OpSys": "LINUX", "Arch": "X86_64", "LoadAvg": 0.1, "EnteredCurrentActivity": 100, "MyCurrentTime": 108}
FREE = {**SLOT, "SlotType": "Partitionable", "State": "Unclaimed", "Activity": "Idle"}
BUSY = {**SLOT, "SlotType": "Dynamic", "DynamicSlot": True, "State": "Claimed", "Activity": "Busy"}
SLOTS = [
    {**FREE, "Name": "slot1@n10", "Machine": "n10", "Cpus": 2, "Memory": 4096},
    {**BUSY, "Name": "slot1_1@n2", "Machine": "n2", "Cpus": 2, "Memory": 1024},
    {**FREE, "Name": "slot1@n2", "Machine": "n2", "Cpus": 0, "Memory": 3072},
]


@pytest.fixture
def ask(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "home"))
    (tmp_path / "jobs").write_text(json.dumps(JOBS).replace("/", "\\/"))
    (tmp_path / "slots").write_text(json.dumps(SLOTS))
    tools = {
        "q": (condor_q, "-jobads jobs"),
        "history": (condor_history, "-file jobs"),
        "status": (condor_status, "-ads slots"),
    }

    def ask(tool, flags):
        command, source = tools[tool]
        assert command(shlex.split(f"{source} {flags}")) == 0
        return capsys.readouterr().out

    return ask


def rows(text):
    """The lines' words, without the banner and without dates, which depend on the time zone."""
    lines = re.sub(r"12/2\d \d\d:\d\d", "", text).splitlines()
    return [" ".join(line.split()) for line in lines if line and not line.startswith("-- ")]


@pytest.mark.parametrize(
    ("tool", "flags", "expected"),
    [
        (
            "q",
            "-allusers",
            [
                "OWNER BATCH_NAME SUBMITTED DONE RUN IDLE HOLD TOTAL JOB_IDS",
                "alice ID: 1 1 1 1 1 4 1.0-2",
                "bob big 6 _ 2 _ 8 2.0 ... 3.3",
                "Total for query: 5 jobs; 0 completed, 0 removed, 3 idle, 1 running, 1 held, 0 suspended",
            ],
        ),
        ("q", "-run", ["ID OWNER SUBMITTED RUN_TIME HOST(S)", "1.1 alice 0+00:01:05 slot1_1@n2"]),
        (
            "q",
            "-nobatch 2 -aaf R",
            [
                "ID OWNER SUBMITTED RUN_TIME ST PRI SIZE CMD R",
                "2.0 bob 0+00:01:05 I 0 2.0 work.sh a 'b c' 2.5",
                "Total for query: 1 jobs; 0 completed, 0 removed, 1 idle, 0 running, 0 held, 0 suspended",
            ],
        ),
        (
            "q",
            "-hold-codes",
            ["OWNER CODE/SUB COUNT OLDEST_JOB_ID HELD_SINCE HOLD_REASON", "alice 6/13 1 1.2 a 9.9 b"],
        ),
        ("q", "1.0 bob -const 'ProcId < 3' -af:j Owner", ["1.0 alice", "2.0 bob"]),
        ("history", "-since 1.2 -af:j Owner", ["3.3 bob", "2.0 bob"]),
        ("history", "alice -forwards -match 2 -af ProcId", ["0", "1"]),
        (
            "status",
            "n2",
            [
                "Name OpSys Arch State Activity LoadAv Mem ActvtyTime",
                "slot1@n2 LINUX X86_64 Unclaimed Idle 0.100 3072 0+00:00:08",
                "slot1_1@n2 LINUX X86_64 Claimed Busy 0.100 1024 0+00:00:08",
                "Total Owner Claimed Unclaimed Matched Preempting Drain Backfill BkIdle",
                "X86_64/LINUX 2 0 1 1 0 0 0 0 0",
                "Total 2 0 1 1 0 0 0 0 0",
            ],
        ),
        ("status", "-af Name", ["slot1@n2", "slot1_1@n2", "slot1@n10"]),
        ("status", "-sort Memory -limit 2 -l -at memory", ["Memory = 1024", "Memory = 3072"]),
        ("status", "-avail -af Name", ["slot1@n10"]),
    ],
)
def test_tables(ask, tool, flags, expected):
    assert rows(ask(tool, flags)) == expected


def test_a_machine_s_row_adds_up_its_slots(ask):
    assert rows(ask("status", "-compact"))[1:3] == [
        "n2 x64/Linux 1 2 4.00 0 3.00 0.00 ** _ 1.00",
        "n10 x64/Linux 0 2 4.00 2 4.00 0.00 Ui _ *",
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("1.0 1.1 -af:lng ProcId Nope", "\nProcId = 0\nNope = undefined\n\nProcId = 1\nNope = undefined\n"),
        ("1.1 -af:jr JobStatus E E+1 Nope Owner", '1.1 2 R + 1.25 E + 1 undefined "alice"\n'),
        ("1.1 -af:n Owner L", 'alice\n{ 1,"a" }\n'),
        ("1.1 -af:jl E", "ID = 1.1 E = 3.75\n"),
        ("1.1 -af:T RunTime Owner", "0+00:01:05 alice\n"),
        ("1.1 -af:h Owner B", "Owner B\nalice true\n"),
        ("1.2 -af HoldReason", "a\\n9.9 b\n"),
        ("1.0 -format '%s, ' JobStatus -format %s RemoteHost -format '\n' True", "1, \n"),
        (
            "1.0 -format [%d] R -format [%d] Owner -format [%f] B -format [%s] B -format [%v] Nope",
            "[2][1.000000][true][undefined]",
        ),
        ("1.0 -format [%s] E -format [%r] E -format [%-6v] E -format [%s] 1/0", "[R + 1.25][R + 1.25][3.75  ]"),
        (r"1.0 -format '%03ld%%\t\x41\101' R -format x Nope -format %V Owner", '002%\tAAx"alice"'),
        ("1.0 1.1 -json -attributes R", '[\n{\n  "R": 2.5\n}\n,\n{\n  "R": 2.5\n}\n]\n'),
        ("1.0 1.1 -jsonl -attributes 'R, B'", '{ "B": true, "R": 2.5 }\n' * 2),
        ("1.0 -long -af R", "R = 2.5\n\n"),
        ("9 -long", ""),
    ],
)
def test_formats(ask, flags, expected):
    assert ask("q", flags) == expected


def test_xml_is_one_document_even_when_empty(ask):
    assert [len(ElementTree.fromstring(ask("q", f"{jobs} -xml"))) for jobs in (1, 9)] == [3, 0]


@pytest.mark.parametrize("form", ["-long", "-long:new", "-json"])
def test_saved_ads_can_be_read_again(ask, tmp_path, form):
    saved = ask("q", f"2 3 {form}")
    expected = ask("q", "2 3 -long")
    (tmp_path / "jobs").write_text(saved)
    assert ask("q", "2 3 -long") == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("12.head", "not a job id"),
        ("''", "not a job id"),
        ("-af 'A +'", "invalid expression 'A \\+'"),
        ("-constraint ''", "invalid constraint"),
        ("-af:z A", "no modifier 'z'"),
        ("-format '%s %s' A", "one conversion"),
        ("-attributes A", "needs -long"),
        ("-totals -af A", "-totals cannot be used with -af"),
        ("-better-analyze", "cannot be used with an analysis"),
    ],
)
def test_mistakes(ask, flags, message):
    with pytest.raises(InputError, match=message):
        ask("q", flags)


@given(
    st.text("%\\-#+ .019lhsdcxfgvVTYn", max_size=6),
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
)
def test_any_format_is_refused_or_prints_any_value(template, value):
    try:
        form = Format(template, "A")
    except InputError:
        assert "%" in template
    else:
        assert isinstance(form.render(value), str)


def test_a_long_table_is_printed_before_its_last_row_is_known():
    source = iter([["x"]] * (MEASURED_ROWS + 5))
    assert next(lay_out([Column("A", 3)], source)) == "  A"
    assert len(list(source)) == 5
