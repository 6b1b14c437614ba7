"""spawn_loop.py SLOTS JOBS COMMAND...: run the command so many times, and print the seconds. Fails if any run does."""

import os
import sys
import time


def main(slots: int, jobs: int, command: list[str]) -> int:
    began = time.perf_counter()
    for slot in range(slots):
        if os.fork() == 0:
            os._exit(any(os.waitpid(os.posix_spawn(command[0], command, {}), 0)[1] for _ in range(slot, jobs, slots)))
    statuses = [os.wait()[1] for _ in range(slots)]
    print(time.perf_counter() - began)
    return any(statuses)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
