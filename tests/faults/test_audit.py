"""The soak's verdict is worth something only if its audit can fail."""

import random

import pytest

from tests.faults.records import Records
from tests.faults.soak.audit import Audit, Past
from tests.faults.soak.workload import Submission, Workload

FIRST, SECOND = "1.0.1.0", "1.0.2.0"
SOUND = {
    "record": [f"begin {FIRST}", f"alive {FIRST}", f"begin {SECOND}", f"end {SECOND}"],
    "history": [Past("4", "0", "2", "undefined")],
    "log": "000 001 004 001 005",
    "output": SECOND,
}


@pytest.mark.parametrize(
    ("flaw", "verdicts"),
    [
        ({}, []),
        ({"record": [f"begin {FIRST}", f"begin {SECOND}", f"alive {FIRST}", f"end {SECOND}"]}, ["run twice at once"]),
        ({"record": [f"begin {SECOND}", f"begin {SECOND}", f"end {SECOND}"]}, ["doubled"]),
        ({"record": [f"begin {SECOND}"]}, ["lost"]),
        ({"history": []}, ["lost"]),
        ({"history": 2 * SOUND["history"]}, ["doubled"]),
        ({"history": [Past("3", "undefined", "2", "a whim")], "log": "000 001 004 001 009"}, ["lost"]),
        ({"output": FIRST}, ["lost"]),
        ({"log": "000 001 004 001 005 005"}, ["wrong in a log"]),
        ({"log": "000 001 001 005"}, ["wrong in a log"]),
        ({"log": ""}, ["wrong in a log"]),
    ],
)
def test_each_kind_of_flaw_is_found(tmp_path, flaw, verdicts):
    facts, records = SOUND | flaw, Records(tmp_path)
    workload = Workload(records, [], random.Random(1))
    workload.submissions.append(Submission("s", "plain", cluster=1))
    (records.folder / "s-0").write_text("".join(f"{line} n1\n" for line in facts["record"]))
    (tmp_path / "s-0.out").write_text(facts["output"])
    (tmp_path / "log").write_text("".join(f"{number} (001.000.000)\n...\n" for number in facts["log"].split()))
    assert [kind for kind, _ in Audit(workload, records, {"1.0": facts["history"]}).findings] == verdicts
