"""Have one of Parsl's providers poll a failed, a running and a held job together, and cancel the last two."""

import json
import os
import sys
import time

from parsl import providers
from parsl.launchers import SimpleLauncher

provider = getattr(providers, sys.argv[1])(launcher=SimpleLauncher())
provider.script_dir = os.getcwd()
jobs = [provider.submit("exit 3", 1), provider.submit("sleep 600", 1)]
provider.scheduler_options = sys.argv[2]
jobs.append(provider.submit("sleep 600", 1))

while True:
    statuses = provider.status(jobs)
    states = [status.state.name for status in statuses]
    if statuses[0].terminal and "PENDING" not in states:
        break
    time.sleep(0.2)
print(json.dumps({"states": states, "cancelled": provider.cancel(jobs[1:])}))
