"""Run a command, and after its output print the seconds it took and its peak memory in kB.

A child's peak starts at its parent's, so the parent must be as small as this.
"""

import os
import sys
import time

began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1.024)
sys.exit(os.waitstatus_to_exitcode(status))
