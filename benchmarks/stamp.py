"""A job that writes down when it ran, so that its start is not taken on the scheduler's word."""

from pathlib import Path

from benchmarks.pool import LOG
from benchmarks.results import BenchmarkError

STAMP_COMMAND = ("/bin/date", "+%s.%N")
STAMP_FILE = "stamp"
STAMP_JOB = f"executable = {STAMP_COMMAND[0]}\narguments = {STAMP_COMMAND[1]}\noutput = {STAMP_FILE}\nlog = {LOG}\n"


def take_stamp(folder: Path) -> float:
    """In seconds since the epoch. The file is deleted, so that it cannot count twice."""
    try:
        at = float((folder / STAMP_FILE).read_text())
    except (OSError, ValueError) as error:
        raise BenchmarkError(f"the job did not write down the time: {error}") from None
    (folder / STAMP_FILE).unlink()
    return at
