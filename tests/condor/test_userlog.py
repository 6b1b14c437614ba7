"""HTCondor's own reader is the judge of our logs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from roost.condor.logreader import LogReader, batch_name, whole_text
from roost.condor.userlog import render
from roost.core import notes
from roost.core.reports import Usage
from roost.errors import InputError

JOB = (12, 3, 1798214015.5)
SLOT = "slot1_1@n2"
USAGE = Usage(wall_s=100, user_s=90.5, system_s=59.5, memory_kb=5804, disk_kb=14)
ASKED = {"cpus": 2, "memory": 1000, "disk": 1024, "gpus": 0, "licence": 1}
GIVEN = {**ASKED, "memory": 1024}
EXITED = notes.Run(USAGE, 90061, 60, 64, 9, 128, 18, ASKED, GIVEN, 101, 3, None, False)
KILLED = replace(EXITED, exit_code=None, signal=9)
CASES = [
    (notes.Submitted(*JOB, "", "", ""), "SUBMIT", {"SubmitHost": "<head:9618>"}),
    (
        notes.Submitted(*JOB, "big", "A", "mine"),
        "SUBMIT",
        {"LogNotes": '[ DAGNodeName = "A"; JobBatchName = "big" ]', "UserNotes": "mine"},
    ),
    (notes.Transfer(*JOB, True, False), "FILE_TRANSFER", {"Type": 2}),
    (notes.Transfer(*JOB, False, True), "FILE_TRANSFER", {"Type": 6}),
    (notes.Executing(*JOB, "n2", SLOT, "/scratch", GIVEN), "EXECUTE", {"ExecuteHost": "<n2:0>", "SlotName": SLOT}),
    (notes.Executing(*JOB, "n1", "", "", {}), "EXECUTE", {"ExecuteHost": "<n1:0>"}),
    (notes.Grew(*JOB, USAGE), "IMAGE_SIZE", {"Size": 5804, "MemoryUsage": 6, "ResidentSetSize": 5804}),
    (
        notes.Terminated(*JOB, EXITED),
        "JOB_TERMINATED",
        {
            "TerminatedNormally": True,
            "ReturnValue": 3,
            "SentBytes": 9,
            "TotalReceivedBytes": 128,
            "CpusUsage": 1.5,
            "RequestCpus": 2,
            "Cpus": 2,
            "DiskUsage": 14,
            "RequestLicence": 1,
            "Licence": 1,
            "MemoryUsage": 6,
            "RequestMemory": 1000,
            "Memory": 1024,
            "RunRemoteUsage": "Usr 0 00:01:30, Sys 0 00:00:59",
            "TotalRemoteUsage": "Usr 1 01:01:01, Sys 0 00:01:00",
        },
    ),
    (notes.Terminated(*JOB, KILLED), "JOB_TERMINATED", {"TerminatedNormally": False, "TerminatedBySignal": 9}),
    (notes.Terminated(*JOB, replace(KILLED, core_dumped=True, allocated={})), "JOB_TERMINATED", {"CoreFile": "core"}),
    (
        notes.Evicted(*JOB, KILLED, "via condor_hold", code=1),
        "JOB_EVICTED",
        {"Reason": "via condor_hold", "TerminatedAndRequeued": False, "ReceivedBytes": 64},
    ),
    (
        notes.Evicted(*JOB, EXITED, "it failed", requeued=True),
        "JOB_EVICTED",
        {"Reason": "it failed", "TerminatedAndRequeued": True, "ReturnValue": 3},
    ),
    (
        notes.CouldNotRun(*JOB, SLOT, "no such file", 6, 2),
        "REMOTE_ERROR",
        {"ExecuteHost": SLOT, "ErrorMsg": "no such file", "HoldReasonCode": 6, "HoldReasonSubCode": 2},
    ),
    (
        notes.Held(*JOB, "a < b", 13, 2),
        "JOB_HELD",
        {"HoldReason": "a < b", "HoldReasonCode": 13, "HoldReasonSubCode": 2},
    ),
    (notes.Released(*JOB, "fixed"), "JOB_RELEASED", {"Reason": "fixed"}),
    (notes.Aborted(*JOB, "not needed"), "JOB_ABORTED", {"Reason": "not needed"}),
    (notes.Suspended(*JOB, 2), "JOB_SUSPENDED", {"NumberOfPIDs": 2}),
    (notes.Unsuspended(*JOB), "JOB_UNSUSPENDED", {}),
    (notes.Changed(*JOB, "JobPrio", "0", "5"), "ATTRIBUTE_UPDATE", {"Attribute": "JobPrio", "Value": "5"}),
    (notes.Disconnected(*JOB, SLOT), "JOB_DISCONNECTED", {"StartdName": SLOT, "StartdAddr": "<n2:0>"}),
    (notes.Reconnected(*JOB, SLOT), "JOB_RECONNECTED", {"StartdName": SLOT, "StarterAddr": "<n2:0>"}),
    (notes.ReconnectFailed(*JOB, SLOT, "gone"), "JOB_RECONNECT_FAILED", {"StartdName": SLOT, "Reason": "gone"}),
]
NOTES = [note for note, _, _ in CASES]
forms = pytest.mark.parametrize("xml", [False, True], ids=["plain", "xml"])


def text_of(entries, xml=False):
    return "".join(render(note, address="head:9618", xml=xml) for note in entries)


def read_by_htcondor(path, text):
    path.write_text(text, errors="surrogateescape")
    with pytest.importorskip("htcondor2").JobEventLog(str(path)) as log:
        return list(log.events(stop_after=0))


def test_every_kind_of_note_has_a_case():
    assert set(map(type, NOTES)) == set(notes.Note.__subclasses__())


@forms
def test_htcondor_reads_every_event(tmp_path, xml):
    events = read_by_htcondor(tmp_path / "log", text_of(NOTES, xml))
    for event, (_, kind, fields) in zip(events, CASES, strict=True):
        assert (event.type.name, event.cluster, event.proc, event.timestamp) == (kind, 12, 3, 1798214015)
        assert {name: event.get(name) for name in fields} == fields


@pytest.mark.parametrize(("run", "outcome"), [(EXITED, "exit-code 3"), (KILLED, "signal 9")])
def test_the_closing_line(run, outcome):
    closing = f"\n\n\tJob terminated of its own accord at 2026-12-25T15:53:35Z with {outcome}.\n...\n"
    assert text_of([notes.Terminated(*JOB, run)]).endswith(closing)


@forms
@given(st.lists(st.sampled_from(["\n", "\r", "...", "\x85", "\0", "</c>", "{0}", '"', "\\", "005 (001.000.000) "])))
def test_users_text_forges_no_event(tmp_path_factory, xml, pieces):
    text = "".join(pieces)
    entries = [
        notes.Submitted(*JOB, text, text, text),
        notes.Executing(*JOB, "n2", SLOT, text, {f"a{text}": 1}),
        notes.Evicted(*JOB, replace(EXITED, allocated={f"a{text}": 1}), text),
        notes.CouldNotRun(*JOB, SLOT, text, 6, 2),
        notes.Held(*JOB, text, 1, 0),
        notes.Released(*JOB, text),
        notes.Changed(*JOB, "Name", text, text),
        notes.ReconnectFailed(*JOB, SLOT, text),
        notes.Aborted(*JOB, text),
    ]
    path, expected = tmp_path_factory.getbasetemp() / "forged.log", [0, 1, 4, 21, 12, 13, 33, 24, 9]
    assert [int(event.type) for event in read_by_htcondor(path, text_of(entries, xml))] == expected
    assert [number for number, *_ in LogReader(str(path)).events()] == expected


@forms
@given(st.integers(1, 900))
def test_our_reader_gives_whole_events_however_the_log_grows(tmp_path_factory, xml, step):
    path, text = tmp_path_factory.getbasetemp() / "growing.log", text_of(NOTES[:8], xml)
    path.write_text("")
    log, seen = LogReader(str(path)), []
    with path.open("a") as file:
        for start in range(0, len(text), step):
            print(text[start : start + step], end="", file=file, flush=True)
            seen += log.events()
    assert [event[:3] for event in seen] == [(number, 12, 3) for number in (0, 0, 40, 40, 1, 1, 6, 5)]
    assert "".join(whole_text(event[3]) for event in seen) == text


def test_our_reader_follows_a_log_that_is_deleted_and_made_again(tmp_path):
    path = tmp_path / "log"
    path.write_text(text_of(NOTES))
    log = LogReader(str(path))
    assert len(list(log.events())) == len(NOTES)
    path.unlink()
    assert not list(log.events())
    path.write_text(text_of([notes.Submitted(*JOB, 'crème "brûlée"', "", "")]))
    assert [batch_name(text) for *_, text in log.events()] == ['crème "brûlée"']


@pytest.mark.parametrize("text", ["executable = job.sh\nqueue\n", "hello\n...\n"])
def test_another_kind_of_file_is_not_taken_for_an_empty_log(tmp_path, text):
    (tmp_path / "job.sub").write_text(text)
    with pytest.raises(InputError, match="not a user log"):
        list(LogReader(str(tmp_path / "job.sub")).events())
