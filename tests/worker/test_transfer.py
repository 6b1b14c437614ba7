"""Files on their way in and out, between a real keeper and a real file helper."""

import errno
import http.server
import os
import threading

import pytest

from roost.core.orders import Recall, Stop
from roost.protocol.launch import Inputs, Outputs, Stream
from roost.protocol.link import Discard
from tests.worker.standin import until

SPOOLED = Stream("out", "spooled")


def transferring(node, inputs=None, **outputs):
    folder = str(node.folder)
    return {
        "directory": "",
        "inputs": None if inputs is None else Inputs(folder, **inputs),
        "outputs": Outputs(folder, **{"stdout": f"{folder}/out", "paths": None, **outputs}),
        "stdout": SPOOLED,
        "stderr": SPOOLED,
    }


def write(node, **files):
    for name, text in files.items():
        (path := node.folder / name.replace("__", "/")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def round_trip(node, script, inputs=None, **outputs):
    ended = node.run(script, **transferring(node, inputs, **outputs))
    assert (ended.trouble, node.deliver(ended)) == (None, None)
    return ended


def test_inputs_arrive_by_htcondors_rules(node):
    write(node, job="#!/bin/sh\ncat; find . -type f | sort", stdin="hi\n", deep__a="", whole__sub__b="", parts__c="")
    inputs = {"executable": "job", "stdin": "stdin", "paths": ["deep/a", "whole", "parts/", "job"]}
    ended = node.run(stdin=Stream("stdin", "spooled"), **transferring(node, inputs))
    node.deliver(ended)
    assert node.read().split() == ["hi", "./a", "./c", "./job", "./stdin", "./whole/sub/b"]
    assert ended.started.bytes_in > 0
    round_trip(node, "find . -type f | sort", {"paths": ["deep/a", "parts/"], "preserve_paths": True})
    assert node.read().split() == ["./deep/a", "./parts/c"]


def test_only_new_and_changed_files_come_back_by_default(node):
    write(node, same="1", changed="1")
    inode = (node.folder / "same").stat().st_ino
    script = "printf 2 > changed; printf x > \"$(printf 'new\\n\\351')\"; mkdir sub; touch sub/a; ln -s nowhere link"
    assert round_trip(node, script, {"paths": ["same", "changed"]}).archive
    assert sorted(os.listdir(node.folder)) == ["changed", "new\n\udce9", "out", "same"]
    assert (node.read("changed"), (node.folder / "same").stat().st_ino) == ("2", inode)


def test_listed_outputs_and_remaps(node):
    script = "mkdir -p a tree/empty parts; for f in a/flat tree/leaf parts/part x y z; do echo $f > $f; done"
    remaps = {"x": "made/renamed", "y": "into/", "z": os.devnull}
    round_trip(node, script, paths=["a/flat", "tree", "parts/", "x", "y", "z", "out"], remaps=remaps, umask=0o077)
    found = [node.read(name).strip() for name in ("flat", "tree/leaf", "part", "made/renamed", "into/y")]
    assert found == ["a/flat", "tree/leaf", "parts/part", "x", "y"]
    assert (node.folder / "tree/empty").is_dir()
    assert (node.folder / "out").stat().st_mode & 0o777 == 0o600


def test_a_missing_input_is_named(node):
    ended = node.run("true", **transferring(node, {"paths": ["in.dat"]}))
    assert (ended.cause, ended.trouble.step, ended.trouble.errno) == ("trouble", "input", 2)
    assert ended.trouble.text == f"reading from file {node.folder}/in.dat: (errno 2) No such file or directory"


def test_a_missing_output_is_named_and_the_rest_comes_back(node):
    ended = node.run("echo tried; echo 1 > b", **transferring(node, paths=["a", "b"]))
    assert (ended.cause, ended.trouble.step, ended.trouble.errno) == ("exited", "output", 2)
    node.deliver(ended)
    assert (node.read(), node.read("b")) == ("tried\n", "1\n")
    round_trip(node, "echo failed; echo 2 > b; exit 1", paths=["a", "b"], only_on_exit_code=0)
    assert (node.read(), node.read("b")) == ("failed\n", "1\n")


def test_large_files_survive_cuts_and_absences_at_every_step(node):
    (node.folder / "blob").write_bytes(blob := os.urandom(3_000_000))
    node.mishaps.update(fetchinputs=["unreachable_node", "cut"], upload=["cut"], download=["cut"])
    ended = round_trip(node, "cp blob copy", {"paths": ["blob"]})
    assert (ended.uploaded, ended.archive, ended.bytes_out) == (True, None, len(blob))
    assert (node.folder / "copy").read_bytes() == blob
    assert sorted(os.listdir(node.folder)) == ["blob", "copy", "out"]
    assert not any(node.mishaps.values())


@pytest.mark.parametrize(
    ("op", "order", "cause"),
    [
        ("fetchinputs", Recall, "recalled"),
        ("fetchinputs", lambda task: Stop(task, 600, collect=True), "stopped"),
        ("upload", lambda task: Stop(task, 600), "stopped"),
    ],
)
def test_a_waiting_transfer_still_obeys(node, op, order, cause):
    node.mishaps[op] = ["unreachable_node"] * 1000
    write(node, data="x" * 100_000)
    task = node.start("cat data", **transferring(node, {"paths": ["data"]}))
    until(lambda: op in node.requests)
    node.send(order(task))
    ended = node.end(task)
    assert (ended.cause, ended.uploaded, ended.archive) == (cause, False, None)


@pytest.mark.parametrize("collect", [True, False])
def test_a_stopped_task_brings_outputs_only_if_asked(node, collect):
    task = node.running(f"echo so far; touch {node.folder}/ready; exec sleep 600", **transferring(node)).task
    node.send(Stop(task, 600, collect=collect))
    assert (b"so far" in (node.end(task).archive or b"")) == collect


def test_a_live_stream_can_be_followed(node):
    write(node, out="from an earlier run\n")
    live = {**transferring(node), "stdout": Stream("out", "live"), "stderr": Stream()}
    task = node.start(f"echo early; until [ -e {node.folder}/go ]; do sleep 0.02; done; echo late", **live)
    until(lambda: node.read() == "early\n")
    write(node, go="")
    ended = node.end(task)
    assert node.deliver(ended) is None
    assert node.read() == "early\nlate\n"


def test_a_checkpoint_restarts_the_program_and_seeds_the_next_attempt(node):
    script = "mkdir -p s; echo >> s/n; n=$(wc -l < s/n); echo run $n; [ $n -ge 3 ] || exit 85"
    fields = {**transferring(node), "checkpoint_exit_code": 85, "checkpoint_paths": ["s/n"]}
    first = node.run(script, **fields)
    assert (first.exit_code, node.requests.count("upload")) == (0, 2)
    start = node.order(script, restore_checkpoint=True, **fields)
    node.archives[start.task[0], "checkpoint"] = node.archives[first.task[0], "checkpoint"]
    node.send(start)
    node.deliver(node.end(start.task))
    assert (node.read(), node.requests.count("upload")) == ("run 1\nrun 2\nrun 3\n", 2)


def test_an_eviction_can_save_a_checkpoint(node):
    task = node.running(f"echo saved > state; touch {node.folder}/ready; exec sleep 600", **transferring(node)).task
    node.send(Stop(task, 600, checkpoint=True))
    assert node.end(task).archive is None
    assert b"saved" in node.archives[task[0], "checkpoint"]


class Flaky(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.count += 1
        self.send_response(404 if "absent" in self.path else 200)
        self.send_header("Content-Length", "6")
        self.end_headers()
        self.wfile.write(b"remote"[: 3 if self.server.count == 1 else 6])

    def log_message(self, *arguments):
        pass


def test_urls_are_fetched_whole_or_explained(node):
    write(node, local="local")
    with http.server.HTTPServer(("127.0.0.1", 0), Flaky) as server:
        server.count = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        round_trip(node, "cat data local", {"paths": [f"{site}/a/data?x=1", f"file://{node.folder}/local"]})
        trouble = node.run("true", **transferring(node, {"paths": [f"{site}/absent?secret"]})).trouble
        server.shutdown()
    assert node.read() == "remotelocal"
    assert (trouble.errno, trouble.text) == (errno.ENOENT, f"downloading {site}/absent: HTTP 404 Not Found")


def test_discard_stays_inside_the_spool(node):
    os.makedirs(spooled := f"{node.home.spool}/7/sub")
    write(node, kept__file="")
    os.symlink(node.folder, f"{node.home.spool}/link")
    node.send(*(Discard("me", path) for path in (f"{node.folder}/kept", "link/kept", os.path.dirname(spooled))))
    until(lambda: not os.path.exists(os.path.dirname(spooled)))
    assert (node.folder / "kept/file").exists()
