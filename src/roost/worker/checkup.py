"""One look at whether this node can run jobs: its required mounts, its scratch disk and the admin's health script.

Any of them may hang, so this is a process of its own, which the worker can give up on. Before each step it prints
what would be wrong if it never got further. So its last line is always the finding, and an empty one means healthy.

    python -m roost.worker.checkup EXECUTE SCRIPT [MOUNT...]
"""

import os
import subprocess
import sys
import tempfile

import psutil

from roost.protocol.memfd import memfd_create

NOT_MOUNTED = 3  # The exit status that says that users' paths may lead to the wrong disk.
LEAST_FREE_BYTES = 1024 * 1024
OUTPUT_READ = 64 * 1024
WORDS_SHOWN = 200


def mount_fault(path: str) -> str:
    try:
        os.statvfs(path)  # This also asks an automounter for it.
    except OSError as error:
        return f"the required mount {path} cannot be used: {error.strerror}"
    mounted = {it.mountpoint for it in psutil.disk_partitions(all=True) if it.fstype != "autofs"}
    return "" if os.path.realpath(path) in mounted else f"the required mount {path} is not mounted"


def scratch_fault(execute: str) -> str:
    try:
        os.makedirs(execute, exist_ok=True)
        disk = os.statvfs(execute)
        if disk.f_flag & os.ST_NOEXEC:
            return f"the scratch folder {execute} is mounted noexec; set `execute` to another"
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES:
            return f"the disk of the scratch folder {execute} is full"
        with tempfile.TemporaryFile(dir=execute, buffering=0) as probe:
            probe.write(b"quota?")
    except OSError as error:
        return f"the scratch folder {execute} cannot be written: {error.strerror}"
    return ""


def script_fault(script: str) -> str:
    """It fails by its exit status or, as in Torque, by a line that begins with ERROR."""
    output = memfd_create("health")  # Not a pipe, which something left in the background would keep open.
    try:
        status = subprocess.call([script], stdout=output, stderr=output)
    except OSError as error:
        return f"the health script {script} cannot be run: {error.strerror}"
    lines = os.pread(output, OUTPUT_READ, 0).decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if line.startswith("ERROR")]
    if not (status or errors):
        return ""
    words = (errors or lines[-1:] or [f"exit status {status}"])[0][:WORDS_SHOWN]
    return "the health script failed: " + "".join(it if it.isprintable() else " " for it in words)


def _say(finding: str) -> str:
    print(finding, flush=True)
    return finding


def main(execute: str, script: str, *mounts: str) -> int:
    for path in mounts:
        _say(f"the required mount {path} does not answer")
        if _say(mount_fault(path)):
            return NOT_MOUNTED
    _say(f"the scratch folder {execute} does not answer")
    if not _say(scratch_fault(execute)) and script:
        _say(f"the health script {script} takes too long")
        _say(script_fault(script))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
