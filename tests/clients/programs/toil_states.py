"""Have one of Toil's batch systems collect a failed job, list a running one, and kill that."""

import json
import os
import sys
import time

from toil.batchSystems.registry import get_batch_system
from toil.common import Config
from toil.job import JobDescription

MB = 2**20

config = Config()
config.workflowID, config.workDir, config.statePollingWait = "states", os.getcwd(), 0.2
system = get_batch_system(sys.argv[1])(config, maxCores=1, maxMemory=4096 * MB, maxDisk=4096 * MB)
try:
    needs = {"cores": 1, "memory": 100 * MB, "disk": MB, "preemptible": False, "accelerators": []}
    commands = {system.issueBatchJob(it, JobDescription(needs, jobName="job")): it for it in ("exit 3", "sleep 600")}
    failed = system.getUpdatedBatchJob(maxWait=60)
    assert failed, "no job ended"
    while not (running := list(system.getRunningBatchJobIDs())):
        time.sleep(0.2)
    system.killBatchJobs(running)
finally:
    system.shutdown()
print(json.dumps({"exit_status": failed.exitStatus, "running": [commands[it] for it in running]}))
