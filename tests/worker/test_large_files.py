"""A file far larger than any buffer, to a worker that joined over TLS and back."""

import contextlib
import shutil
import subprocess

import psutil
import pytest

from tests.support.pool import Pool

SIZE = 5 * 10**9
MOST_MEMORY = 200 * 10**6
JOB = """
executable = /bin/mv
transfer_executable = false
arguments = there back
should_transfer_files = YES
transfer_input_files = there
queue
"""


def largest_process(pool):
    """The highest peak of resident memory among the processes of all nodes."""
    peaks = [0]
    for process in psutil.process_iter(["cmdline"]):
        if any(word.startswith(str(pool.root)) for word in process.info["cmdline"] or ()):
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/status") as status:
                peaks += [int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM:")]
    return max(peaks)


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_five_gigabytes_move_both_ways_in_constant_memory():
    with contextlib.closing(Pool()) as pool:
        if shutil.disk_usage(pool.root).free < 5 * SIZE:
            pytest.skip("needs 25 GB of free disk")
        pool.up("head", "--no-worker", "--listen", "127.0.0.1:0").join("worker")
        folder = pool.root / "user"
        with open(folder / "there", "wb") as file:
            for offset in range(0, SIZE, 10**8):  # Holes elsewhere, so that making it takes no time.
                file.seek(offset)
                file.write(b"%d" % offset)
            file.truncate(SIZE)
        (folder / "job.sub").write_text(JOB)

        peak = 0
        with subprocess.Popen(["roost", "run", "job.sub"], cwd=folder, env=pool.env()) as run:
            while run.returncode is None:
                peak = max(peak, largest_process(pool))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    run.wait(0.5)

        assert run.returncode == 0
        assert 0 < peak < MOST_MEMORY
        assert subprocess.run(["cmp", "there", "back"], cwd=folder, check=False).returncode == 0
