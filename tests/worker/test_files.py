"""The submit node's promises: logs exactly once, outputs whole and where they belong, mail with no forged header."""

import email
import email.policy
import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.errors import RoostError
from roost.protocol.launch import Outputs
from roost.protocol.link import AppendLog, Mail
from roost.worker.files.archive import Entry, Reader, header, pack
from roost.worker.files.delivery import deliver
from roost.worker.files.listing import expand
from roost.worker.files.logs import append_log
from roost.worker.files.mail import send_mail
from roost.worker.trouble import TroubleError

EVENTS = [
    "000 (1.0) submitted\n...\n",
    "006 (1.0) size\n\t3\n...\n",
    "006 (1.0) size\n\t3\n...\n",
    "005 caf\udce9\n...\n",
]
OTHER = "000 (2.0) somebody else's\n...\n"
TEXT = "".join(EVENTS)


def retry(path, before, after, text=TEXT):
    path.write_bytes(os.fsencode(before + after))
    answer = append_log(AppendLog(1, "me", str(path), text, written_after=len(os.fsencode(before))))
    assert (answer.error, answer.size) == ("", path.stat().st_size)
    return os.fsdecode(path.read_bytes())


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("...", "</c>")])
def test_a_retried_batch_is_completed_from_wherever_it_was_cut(tmp_path, text):
    for cut in range(len(text) + 1):
        assert retry(tmp_path / "log", text, OTHER + text[:cut], text) == text + OTHER + text


def test_other_writers_events_may_lie_between_ours(tmp_path):
    written = EVENTS[0] + OTHER + EVENTS[1] + OTHER
    assert retry(tmp_path / "log", "", written) == written + EVENTS[2] + EVENTS[3]


def test_a_log_gets_its_folder_or_a_reason(tmp_path):
    assert append_log(AppendLog(1, "me", f"{tmp_path}/new/log", OTHER, written_after=99)).size == len(OTHER)
    assert append_log(AppendLog(1, "me", os.devnull, OTHER)).error == ""
    assert append_log(AppendLog(1, "me", str(tmp_path), OTHER)).error == "Is a directory"


def archive(*entries):
    return b"".join(header(entry) + b"x" * entry.size for entry in (*entries, Entry("end")))


def file(name):
    return Entry("file", name, 0o644, 3)


def put(folder, data, **outputs):
    for trouble in deliver({(1, 0, 1, 0): (io.BytesIO(data), Outputs(str(folder), **outputs))}).values():
        raise TroubleError(trouble.step, trouble.errno, trouble.text)


def test_a_cut_archive_changes_nothing(tmp_path):
    (tmp_path / "a").write_text("old")
    data = archive(file("a"), file("b"))
    for cut in range(len(data)):
        with pytest.raises(EOFError):
            put(tmp_path, data[:cut], paths=None)
        assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_one_bad_destination_holds_back_all(tmp_path):
    (tmp_path / "b").mkdir()
    with pytest.raises(TroubleError, match=r"writing to file .*/b: \(errno 21\)"):
        put(tmp_path, archive(file("a"), file("b")), paths=None)
    assert os.listdir(tmp_path) == ["b"]


def test_one_tasks_trouble_spares_the_others_of_its_round(tmp_path):
    (tmp_path / "folder").mkdir()
    names = [["a"], ["b", "folder"], [f"c{number:02}" for number in range(20)]]
    outputs = Outputs(str(tmp_path), paths=None)
    tasks = {(1, index, 1, 0): (io.BytesIO(archive(*map(file, it))), outputs) for index, it in enumerate(names)}
    descriptors = os.listdir("/proc/self/fd")
    assert list(deliver(tasks)) == [(1, 1, 1, 0)]
    assert sorted(os.listdir(tmp_path)) == ["a", *names[2], "folder"]
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)


@pytest.mark.parametrize("name", ["../x", "tree/../../x", "{outside}/x", "tree/link/x", "unasked"])
def test_a_name_cannot_leave_the_output_folder(tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    (tmp_path / "in/tree").mkdir(parents=True)
    (tmp_path / "in/tree/link").symlink_to(outside)
    with pytest.raises(TroubleError):
        put(tmp_path / "in", archive(file(name.format(outside=outside))), paths=["tree"])
    assert (os.listdir(outside), sorted(os.listdir(tmp_path))) == ([], ["in", "outside"])


def test_a_link_is_followed_only_if_the_submitter_named_it(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, paths in (("named", ["named"]), ("unnamed", None)):
        (folder / name).symlink_to(tmp_path / name)
        put(folder, archive(file(name)), paths=paths)
    assert (folder / "named").read_text() == (folder / "unnamed").read_text() == "xxx"
    assert sorted(os.listdir(tmp_path)) == ["in", "named"]


def test_a_fifo_is_written_to_and_stays(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        put(tmp_path, archive(Entry("stdout", size=3)), stdout=str(fifo))
        assert reader.read() == b"xxx"
    assert fifo.is_fifo()


def test_a_loop_of_links_and_a_shrinking_file_are_errors(tmp_path):
    (tmp_path / "file").write_text("long")
    items = list(expand(str(tmp_path), "file", "input", preserve=False))
    (tmp_path / "file").write_text("")
    with pytest.raises(TroubleError, match="shrank"):
        list(pack(items, "input"))
    (tmp_path / "loop").symlink_to(".")
    with pytest.raises(TroubleError, match="Too many levels"):
        list(expand(str(tmp_path), ".", "input", preserve=False))


@given(st.lists(st.binary(max_size=8) | st.text("a./\0", max_size=6).map(lambda name: header(file(name)) + b"xxx")))
def test_any_bytes_give_safe_names_or_a_clean_error(pieces):
    try:
        for entry in Reader(io.BytesIO(b"".join(pieces)), "output"):
            assert os.path.normpath(f"/top/{entry.name}") == f"/top/{entry.name}"
    except (TroubleError, EOFError):
        pass


def test_mail_takes_no_header_or_option_from_a_user(tmp_path, monkeypatch):
    (sendmail := tmp_path / "sendmail").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/args; cat > {tmp_path}/mail\n')
    sendmail.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    subject = "job\nBcc: x@example.org =?utf-8?q?=0ACc:_y?= caf\udce9"
    with pytest.raises(RoostError, match="not a plain address"):
        send_mail(Mail("me", ["ann@example.org", "-C/etc/x", "a\nCc: b"], subject, "one\n.\ntwo\n"))
    message = email.message_from_bytes((tmp_path / "mail").read_bytes(), policy=email.policy.default)
    assert (tmp_path / "args").read_text() == "-oi ann@example.org\n"
    assert (message["Bcc"], message["Cc"], message.get_content()) == (None, None, "one\n.\ntwo\n")
    assert message["Subject"].startswith("job Bcc: x@example.org")
