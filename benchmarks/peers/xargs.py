"""`xargs -P`: what people use instead of a scheduler."""

import contextlib
from collections.abc import Iterator, Sequence

from benchmarks.bench import temporary_folder
from benchmarks.peers.peer import Peer, Runner, find
from benchmarks.processes import Shell, environment, seconds


class Xargs(Peer):
    name = "xargs"

    def missing(self) -> str | None:
        return None if find("xargs") else "apt install findutils"

    def settings(self) -> str:
        return "`env -i xargs -P SLOTS -n1`, whole process"

    @contextlib.contextmanager
    def start(self, slots: int) -> Iterator[Runner]:
        def run(command: Sequence[str], jobs: int) -> float:
            """xargs fails if any run does. It needs an item for each: the command's argument, if it has one."""
            program, item, *_ = *command, "x"
            items = f"{item}\n" * jobs
            return seconds(lambda: shell.run("env", "-i", "xargs", f"-P{slots}", "-n1", program, stdin=items))

        with temporary_folder() as folder:
            shell = Shell(folder, environment())
            yield run
