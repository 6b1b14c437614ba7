"""Put a task's program in its container.

A runtime that fails says so with an exit code, as the job might. So the container is first started with nothing to
do. That also fetches the image, outside the job's time and streams, and whatever goes wrong there holds the job with
the runtime's own words.

Apptainer's and Podman's processes are below the keeper like any job's. Docker's are below its daemon, but run as the
owner and carry the keeper's mark in their environment, by which they are measured, signalled and killed all the same.
"""

import contextlib
import errno
import os
import subprocess
from abc import ABC, abstractmethod

from roost.core.reports import TaskId
from roost.protocol.launch import Container, Launch
from roost.worker.containers.runtimes import (
    APPTAINERS,
    CONTAINED,
    IN_OUR_CGROUP,
    command_of,
    docker_socket,
    is_runtime_variable,
    last_words,
    own_environment,
)
from roost.worker.program import Programs
from roost.worker.scratch import Scratch, remove_tree
from roost.worker.trouble import TroubleError, failure
from roost.worker.wire import KEEPER_VARIABLE

REMOVE_WITHIN_S = 60
PROGRAMS = "/.roost"  # Where a program that is on the node, and in no folder of the job's, appears.
_IDLE = ["/bin/sh", "-c", ":"]

Command = tuple[list[str], dict[str, str]]  # The runtime's arguments and its environment.


def boxes_for(programs: Programs, scratch: Scratch, task: TaskId, launch: Launch) -> list["Box"]:
    assert launch.container
    if not launch.container.runtimes:
        raise TroubleError("execute", errno.ENOENT, "Failed to start the container: no runtime here can run its image")
    setting = launch, scratch, programs.directory(launch), programs.program(launch), programs.environment(task, launch)
    return [(Apptainer if name in APPTAINERS else Engine)(name, *setting) for name in launch.container.runtimes]


class Box(ABC):
    """One task's container, as often as it is started."""

    def __init__(
        self, runtime: str, launch: Launch, scratch: Scratch, directory: str, program: str, variables: dict[str, str]
    ) -> None:
        assert launch.container
        self.runtime, self._launch, self._keeper = runtime, launch, variables[KEEPER_VARIABLE]
        self.mark = f"{KEEPER_VARIABLE}={self._keeper}" if runtime == "docker" else ""
        self._container: Container = launch.container
        self._scratch, self._beside = scratch.path, f"{scratch.folder}/container"
        self._home = self._container.target or scratch.path
        self._directory = self._inside(directory)
        self._binds = {scratch.path: self._home, directory: self._directory}
        self._program = self._inside(program)
        if self._container.lends_program and not program.startswith(f"{directory}/"):
            self._program = self._binds[program] = f"{PROGRAMS}/{os.path.basename(program)}"
        image = self._container.image
        self._image = image if "://" in image else os.path.join(directory, image)
        self._variables = variables

    def _inside(self, path: str) -> str:
        is_in_scratch = path == self._scratch or path.startswith(f"{self._scratch}/")
        return self._home + path.removeprefix(self._scratch) if is_in_scratch else path

    def _environment(self, variables: dict[str, str]) -> dict[str, str]:
        """The node's PATH and shell mean nothing in there, unless the job set them."""
        given = self._launch.environment
        kept = {name: it for name, it in variables.items() if name in given or name not in ("PATH", "SHELL")}
        return {name: self._inside(value) for name, value in kept.items()} | {"HOME": given.get("HOME", self._home)}

    def job(self, variables: dict[str, str]) -> Command:
        argv = [*filter(None, [self._program]), *self._launch.arguments]
        return self.command(argv, variables, through_entrypoint=self._container.entrypoint or not self._program)

    @abstractmethod
    def command(
        self, argv: list[str], variables: dict[str, str], *, through_entrypoint: bool = False, terminal: bool = False
    ) -> Command: ...

    def rehearse(self) -> int:
        """An errand."""
        if "://" not in self._image and not os.path.exists(self._image):
            fix = "an image in a registry is written as docker://NAME"
            raise TroubleError("execute", errno.ENOENT, f"The container image '{self._image}' is not here; {fix}")
        try:
            self._prepare()
            argv, variables = self.command(_IDLE, self._variables)
            done = subprocess.run(argv, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as error:
            raise failure("execute", f"execute '{self.runtime}'", error) from None
        except ValueError as error:  # A NUL in some string.
            raise TroubleError("execute", errno.EINVAL, f"Failed to execute '{self.runtime}': {error}") from None
        if done.returncode and _IDLE[0].encode() not in done.stderr:  # An image need have no shell.
            self._refuse(done.stderr)
        return 0

    def _refuse(self, output: bytes) -> None:
        what = f"Failed to start the container '{self._container.image}' with {self.runtime}"
        raise TroubleError("execute", 0, f"{what}: {last_words(output)}")

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def remove(self) -> int:
        """An errand, once the task's processes are dead."""


class Apptainer(Box):
    def _prepare(self) -> None:
        os.makedirs(self._beside, exist_ok=True)  # For its /tmp, which would otherwise be small and in memory.

    def command(
        self, argv: list[str], variables: dict[str, str], *, through_entrypoint: bool = False, terminal: bool = False
    ) -> Command:
        options = [*CONTAINED, "--workdir", self._beside, "--pwd", self._directory]
        # Its own mount of a home comes first, and one under /tmp would be hidden by the next.
        options += ["--home", f"{self._scratch}:{self._home}", "--no-mount", "home"]
        for source, target in self._binds.items():
            options += ["--mount", _mount(source, target)]
        options += ["--nv"] * bool(self._launch.gpus)
        options += ["--net", "--network", "none"] * (self._container.network == "none")
        inside = self._environment(variables)
        del inside["HOME"]  # It takes that only from --home.
        prefix = f"{self.runtime.upper()}ENV_"
        environment = own_environment() | {
            prefix + name: value for name, value in inside.items() if name.isidentifier()
        }
        verb = "run" if through_entrypoint else "exec"
        line = [*command_of(self.runtime), verb, *options, self._image, *argv]
        return line, environment | {KEEPER_VARIABLE: self._keeper}

    def remove(self) -> int:
        remove_tree(self._beside)
        return 0


class Engine(Box):
    """Docker, and Podman, which takes the same words."""

    def _ask(self, *words: str, timeout_s: float | None = None) -> subprocess.CompletedProcess[bytes]:
        line = [*command_of(self.runtime), *words]
        return subprocess.run(
            line, env=own_environment(), stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout_s, check=False
        )

    def _prepare(self) -> None:
        wants_newest = self._container.always_pull and "://" in self._image
        if wants_newest and (done := self._ask("pull", self._image.removeprefix("docker://"))).returncode:
            self._refuse(done.stderr)

    def command(
        self, argv: list[str], variables: dict[str, str], *, through_entrypoint: bool = False, terminal: bool = False
    ) -> Command:
        # As process 1, a program would ignore the signals that it has no handler for.
        options = ["--rm", "--init", "--interactive", *["--tty"] * terminal, "--label", f"roost.keeper={self._keeper}"]
        options += ["--cap-drop", "all", "--security-opt", "no-new-privileges", "--workdir", self._directory]
        options += [*self._identity(), *self._devices()]
        for source, target in self._binds.items():
            options += ["--mount", _mount(source, target)]
        if self._container.network not in ("", "nat"):
            options += ["--network", self._container.network]
        if not through_entrypoint:
            options.append(f"--entrypoint={argv[0]}")
            argv = argv[1:]
        inside, own = self._environment(variables), own_environment()
        gpus = self._launch.gpus
        inside["NVIDIA_VISIBLE_DEVICES"] = ",".join(gpus) or "void"  # CUDA's images ask for all.
        if any(card.isdigit() for card in gpus):  # In there, they are counted anew.
            inside["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(len(gpus))))
        for name, value in inside.items():  # By name where possible, since any user can read a command line.
            if _would_steer(name):
                options += ["--env", f"{name}={value}"]
            else:
                options += ["--env", name]
                own[name] = value
        image = self._image.removeprefix("docker://")
        if "://" not in self._image:  # A folder, with the job's changes kept in an overlay.
            options, image = [*options, "--rootfs"], f"{image}:O"
        return [*command_of(self.runtime), "run", *options, "--", image, *argv], own

    def _identity(self) -> list[str]:
        """What it writes must be the owner's. A runtime without root calls its own user 0."""
        if self.runtime == "podman":
            return list(IN_OUR_CGROUP)
        if os.stat(docker_socket()).st_uid:
            return ["--user", "0:0"]
        groups = [word for group in os.getgroups() for word in ("--group-add", str(group))]
        cores = ["--cpuset-cpus", ",".join(map(str, sorted(os.sched_getaffinity(0))))]
        return ["--user", f"{os.getuid()}:{os.getgid()}", *groups, *cores]

    def _devices(self) -> list[str]:
        gpus = self._launch.gpus
        if self.runtime == "podman":
            return [f"--device=nvidia.com/gpu={card}" for card in gpus]
        return ["--gpus", f'"device={",".join(gpus)}"'] if gpus else []

    def remove(self) -> int:
        """This also catches one that the daemon was still starting when its client was killed."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            ours = f"label=roost.keeper={self._keeper}"
            if left := self._ask("ps", "--all", "--quiet", "--filter", ours, timeout_s=REMOVE_WITHIN_S).stdout.split():
                self._ask("rm", "--force", *map(os.fsdecode, left), timeout_s=REMOVE_WITHIN_S)
        return 0


def _would_steer(name: str) -> bool:
    return name.startswith(("LD_", "TMP", "GO", "CONTAINER_")) or is_runtime_variable(name)


def _mount(source: str, target: str) -> str:
    """A line of CSV, so that a path may hold a comma or a colon."""
    fields = ("type=bind", f"source={source}", f"destination={target}")
    return ",".join('"' + field.replace('"', '""') + '"' for field in fields)
