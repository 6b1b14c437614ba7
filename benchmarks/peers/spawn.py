"""A bare `posix_spawn` loop: the limit for anything that starts a process for each job."""

import contextlib
from collections.abc import Iterator, Sequence

from benchmarks.bench import temporary_folder
from benchmarks.peers.peer import Peer, Runner
from benchmarks.processes import Shell, environment, program


class Spawn(Peer):
    name = "posix_spawn loop"

    def missing(self) -> None:
        return None

    def settings(self) -> str:
        return "a Python process for each slot, which spawns and waits, with an empty environment; start-up not counted"

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def run(command: Sequence[str], jobs: int) -> float:
            return float(Shell(folder, environment()).run(*program("spawn_loop", slots, jobs, *command)))

        with temporary_folder() as folder:
            yield run
