"""Which container runtimes this node can really use.

To be installed proves little: Apptainer and Podman need user namespaces or set-uid help, and Docker a daemon that
will talk to us. So each is tried, in the background, when the worker starts and on `roost reconfig`.
"""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from typing import get_args

from msgspec.structs import replace

from roost.core.description import Field
from roost.core.reports import Offer
from roost.settings import Runtime, Settings

ANSWER_WITHIN_S = 30
WORDS_SHOWN = 200
APPTAINERS = ("apptainer", "singularity")
ENGINES = ("docker", "podman")
DOCKER_SOCKET = "unix:///var/run/docker.sock"
CONTAINED = ("--contain", "--cleanenv", "--no-eval", "--no-privs")  # For Apptainer.
IN_OUR_CGROUP = ("--cgroups=disabled", "--security-opt", "label=disable")  # For Podman.
_SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64")
_OWN_VARIABLES = (
    "PATH", "HOME", "USER", "LOGNAME", "XDG_", "DBUS_", "DOCKER_", "CONTAINERS_", "REGISTRY_AUTH_FILE", "APPTAINER_",
    "SINGULARITY_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_",
)  # fmt: skip


def is_runtime_variable(name: str) -> bool:
    return name.upper().startswith(_OWN_VARIABLES)


def own_environment() -> dict[str, str]:
    """What a runtime gets of the node's environment. A job's own variables must not steer it."""
    return {name: value for name, value in os.environ.items() if is_runtime_variable(name)}


def docker_socket() -> str:
    """A daemon on another machine would not see the job's files, so any other kind of address gives ""."""
    address = os.environ.get("DOCKER_HOST") or DOCKER_SOCKET
    return address.removeprefix("unix://") if address.startswith("unix://") else ""


def command_of(runtime: str) -> list[str]:
    program = shutil.which(runtime) or runtime
    if runtime in APPTAINERS:
        return [program, "--silent", "--nocolor"]
    return [program, "--host", f"unix://{docker_socket()}"] if runtime == "docker" else [program]


def last_words(output: bytes) -> str:
    """The line in which a runtime says what went wrong."""
    lines = [
        line for line in output.decode(errors="replace").splitlines() if len(line.split()) > 1 and "--help" not in line
    ]
    return " ".join(lines[-1].split()) if lines else "it failed without a word"


class Runtimes:
    def __init__(self, settings: Settings) -> None:
        self.tried = False
        self._found: dict[str, Field] = {}
        self._names: set[str] = set()  # Of every attribute that we have ever given.
        self._due = asyncio.Event()
        self.reconfigure(settings)

    def reconfigure(self, settings: Settings) -> None:
        self._settings = settings
        self._due.set()

    def complete(self, offer: Offer) -> Offer:
        """An attribute that the admin has set stays as it is."""
        ours = self._names - {name.lower() for name in self._settings.attributes}
        kept = {name: it for name, it in offer.attributes.items() if name.lower() not in ours}
        return replace(offer, attributes=kept | {name: it for name, it in self._found.items() if name.lower() in ours})

    async def watch(self, on_change: Callable[[], None]) -> None:
        while await self._due.wait():
            self._due.clear()
            wanted = self._settings.container_runtimes if self._settings.worker else []
            found = await asyncio.to_thread(survey, get_args(Runtime) if wanted is None else wanted)
            if found != self._found or not self.tried:
                self._found, self.tried = found, True
                self._names.update(name.lower() for name in found)
                on_change()


def survey(wanted: Iterable[str]) -> dict[str, Field]:
    """The machine's attributes, under HTCondor's names where it has them."""
    installed = [name for name in wanted if shutil.which(name)]
    if "apptainer" in installed and "singularity" in installed:
        installed.remove("singularity")  # Apptainer's old name, which it installs too.
    faults = {name: _fault(name) for name in installed}
    usable = [name for name, fault in faults.items() if not fault]
    has_apptainer, has_engine = (any(name in usable for name in kind) for kind in (APPTAINERS, ENGINES))
    found: dict[str, Field] = {
        "ContainerRuntimes": ",".join(usable),
        "ContainerNote": "; ".join(f"{name} cannot be used: {it[:WORDS_SHOWN]}" for name, it in faults.items() if it),
        **dict.fromkeys(("HasContainer", "HasDockerURL"), bool(usable)),
        **dict.fromkeys(("HasSingularity", "HasApptainer", "HasSIF"), has_apptainer),
        "HasSandboxImage": has_apptainer or "podman" in usable,
        "HasDocker": has_engine,
    }
    return {name: value for name, value in found.items() if value}


def _fault(runtime: str) -> str:
    if runtime == "docker":
        return _try([*command_of(runtime), "info"]) if os.path.exists(docker_socket()) else "its daemon is not running"
    try:
        with tempfile.TemporaryDirectory(prefix="roost-image-") as image:  # Empty, with this machine's programs lent.
            lent = [folder for folder in _SYSTEM_FOLDERS if os.path.isdir(folder)]
            for folder in (*lent, "/dev", "/proc", "/sys", "/tmp"):
                os.mkdir(image + folder)
            if runtime == "podman":
                words = ["run", "--rm", "--init", "--network=none", *IN_OUR_CGROUP]
                words += [*(f"--volume={folder}:{folder}:ro" for folder in lent), "--rootfs", f"{image}:O"]
            else:
                words = ["exec", *CONTAINED, "--bind", ",".join(lent), image]
            return _try([*command_of(runtime), *words, "/bin/true"])
    except OSError as error:
        return str(error)


def _try(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", env=own_environment(),
            timeout=ANSWER_WITHIN_S, check=False,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return "it does not answer"
    except OSError as error:
        return str(error)
    return last_words(done.stderr) if done.returncode else ""
