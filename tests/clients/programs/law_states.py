"""Have law's job manager poll a good, a failed, a running and a held job together, before and after cancelling."""

import json
import time
from pathlib import Path

from law.contrib.htcondor import HTCondorJobManager

JOBS = """
executable = /bin/sh
arguments = "-c '$(script)'"
queue hold, script from (
    false, exit 0
    false, exit 3
    false, sleep 600
    true, sleep 600
)
"""


def poll():
    found = manager.query(jobs)
    return [[found[job][key] for key in ("status", "code", "error")] for job in jobs]


Path("jobs.jdl").write_text(JOBS)
manager = HTCondorJobManager()
jobs = manager.submit([Path("jobs.jdl").absolute()])
while True:
    before = poll()
    statuses = [status for status, _, _ in before]
    if "pending" not in statuses and "running" not in statuses[:2]:
        break
    time.sleep(0.2)
manager.cancel(jobs[2:])
print(json.dumps([before, poll()]))
