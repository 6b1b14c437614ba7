"""No value can break a record, in any of the three formats."""

import json
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from roost.pbs import records

ANY_TEXT = st.text(st.characters(max_codepoint=0x2100) | st.sampled_from("\udcff\uffff<&\n"))


def test_folding_is_torques():
    counts = "Transit:0 Queued:0 Held:2 Waiting:0 Running:0 Exiting:0 Complete:3"
    assert records.format_attribute("state_count", counts).endswith(" Comp\n\tlete:3")
    lines = [
        "PBS_O_QUEUE=batch,PBS_O_HOME=/home/alice,",
        "PBS_O_LOGNAME=alice,PBS_O_PATH=/usr/bin:/bin,PBS_O_SHELL=/bin/bash,",
        "PBS_O_LANG=C.UTF-8,PBS_O_WORKDIR=/home/alice/demo,PBS_O_HOST=n1,",
        "PBS_O_SERVER=n1",
    ]
    assert records.format_attribute("Variable_List", "".join(lines)) == "    Variable_List = " + "\n\t".join(lines)


@given(st.lists(st.integers(0, 200), max_size=8))
def test_folding_loses_nothing_and_leaves_no_empty_line(lengths):
    value = ",".join("x" * length for length in lengths)
    folded = records.format_attribute("name", value)
    assert folded.replace("\n\t", "") == f"    name = {value}"
    assert all(line.strip() for line in folded.splitlines())


@given(ANY_TEXT)
def test_any_value_is_one_line_and_valid_xml_and_json(text):
    record = {"Job_Name": text, "Resource_List.x": text}
    assert len(records.format_attribute("Job_Name", text, fold=False).splitlines()) == 1
    from_xml = ElementTree.fromstring(records.format_xml("Job", record).encode()).findtext("Resource_List/x")
    from_json = json.loads(records.format_json("Jobs", {"1.h": record}, "h"))["Jobs"]["1.h"]["Resource_List"]["x"]
    assert len(from_xml) == len(from_json.encode().decode()) == len(text)
    assert not text.isprintable() or from_xml == from_json == text
