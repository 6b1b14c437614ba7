"""condor_wait and condor_watch_q -files, with no pool."""

import subprocess

import pytest


def events(*entries):
    return "".join(f"{number:03} ({job}.000) 2026-12-25 15:53:35 Seen on host: <n1>\n...\n" for number, job in entries)


@pytest.fixture
def log(offline):
    """Job 1.0 has completed, 1.1 is held, and 2.0 was removed."""
    story = [(0, "001.000"), (0, "001.001"), (0, "002.000"), (5, "001.000"), (12, "001.001"), (9, "002.000")]
    return offline.write("job.log", events(*story))


@pytest.mark.parametrize(
    ("words", "status", "output"),
    [
        ("job.log 1.0", 0, "All jobs done.\n"),
        ("-wait 0 job.log 1", 1, "Time expired.\n"),
        ("-num 2 -log job.log", 0, "Specifed number of jobs (2) done.\n"),
        ("job.log 2.0.0 -status", 0, "2.0.0 submitted\n2.0.0 aborted\nAll jobs done.\n"),
        ("-event-id 12 job.log", 0, "Got 1 events of id 12\n"),
        ("-all -echo job.log 1.1", 0, events((0, "001.001"), (12, "001.001"))),
        ("job.log one", 1, ""),
    ],
)
def test_what_is_waited_for(offline, log, words, status, output):
    done = offline(f"condor_wait {words}", check=False)
    assert (done.returncode, done.stdout) == (status, output)


def test_it_returns_when_the_last_event_is_whole(offline, log):
    command = ["condor_wait", "-status", "-wait", "60", str(log), "1.1"]
    with (
        subprocess.Popen(command, env=offline.env, stdout=subprocess.PIPE, text=True) as waiting,
        log.open("a") as file,
    ):
        assert waiting.stdout.readline() == "1.1.0 submitted\n"
        print(events((1, "001.001"), (5, "001.001"))[:-4], end="", file=file, flush=True)
        assert waiting.stdout.readline() == "1.1.0 executing on host <n1>\n"
        assert waiting.poll() is None
        print("...", file=file, flush=True)
        assert waiting.stdout.read() == "1.1.0 completed\nAll jobs done.\n"


def test_watching_a_log(offline, log):
    done = offline("condor_watch_q -files job.log -no-row-progress -exit all,done -exit any,held,3", check=False)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines() if line]
    assert done.returncode == 3
    assert lines[:5] == [
        "BATCH REMOVED HELD IDLE RUN DONE TOTAL JOB_IDS",
        "ID: 1 - 1 - - 1 2 1.0-1",
        "ID: 2 1 - - - - 1",
        "[" + "#" * 26 + "!" * 51 + "]",
        "Total: 3 jobs; 1 completed, 1 removed, 1 held",
    ]
