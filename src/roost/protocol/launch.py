"""All that a node needs to run one task, worked out by the server from the job's ad."""

import re
from typing import Literal

from msgspec import Struct

from roost.core.orders import Limits

URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")

# What only the keeper knows. The files are written only if a variable names them.
Fact = Literal["scratch", "directory", "job_ad_file", "machine_ad_file", "node_file", "gpu_file"]


class Stream(Struct, omit_defaults=True, frozen=True):
    """Standard input, output or error. If output and error are equal, they share one file.

    "direct": `path` is opened on the execute node ("~/" is the owner's home there), and its folder made if need be.
    "spooled": it lives in scratch and travels with the inputs or outputs. "live": spooled, and also sent as it grows.
    """

    path: str = "/dev/null"
    via: Literal["direct", "spooled", "live"] = "direct"


class Inputs(Struct, omit_defaults=True):
    """Paths mean the submit node's disk, and relative ones start at `folder`."""

    folder: str
    executable: str | None = None  # Arrives under its base name, executable whatever its mode was.
    stdin: str | None = None
    paths: list[str] = []  # Files, folders, the contents of a folder ("a/"), and http, https and file URLs.
    preserve_paths: bool = False
    alone: bool = False  # The submission has no other job that might want them.

    @property
    def urls(self) -> list[str]:
        return [path for path in (*self.paths, self.stdin, self.executable) if path and URL.match(path)]

    @property
    def has_files(self) -> bool:
        """Whether anything comes from the submit node."""
        return any(path and not URL.match(path) for path in (self.executable, self.stdin, *self.paths))


class Outputs(Struct, omit_defaults=True):
    """What to collect from scratch, and where it goes on the submit node. Missing folders are made."""

    folder: str
    stdout: str | None = None
    stderr: str | None = None
    paths: list[str] | None = []  # None means the new and changed files at the top of scratch.
    remaps: dict[str, str] = {}
    preserve_paths: bool = False
    only_on_exit_code: int | None = None  # After any other end, only the standard streams come back.
    umask: int | None = None  # For the standard streams.


class Container(Struct, omit_defaults=True):
    image: str  # A registry's URL, or a path on the node. A relative one starts in the task's folder.
    runtimes: list[str]  # Those of the node's that can run it, to be tried in turn.
    target: str = ""  # Where scratch appears in it, if not under its own path.
    entrypoint: bool = False  # The program is handed to the image's entrypoint.
    lends_program: bool = False  # The program is a file on the node, outside scratch.
    network: str = ""
    always_pull: bool = False


class Particulars(Struct):
    """What a prologue and an epilogue are told of the job."""

    id: str
    name: str
    requests: str
    queue: str
    account: str


class Launch(Struct, omit_defaults=True):
    owner: str
    # The program is `script` if given, else the transferred executable, else `command`. With neither, the task
    # only holds its place for other processes of the job until it is stopped.
    command: str = ""
    script: str | None = None
    arguments: list[str] = []
    login_shell: str | None = None  # A login shell starts the program as a command. "" is the owner's own.
    interactive: bool = False  # The program is the terminal session that the submitter attaches.
    stays: bool = False  # After its program has exited, it holds its place for the job's other processes until stopped.
    directory: str = ""  # Where it starts: "" is scratch, and "~" the owner's home.
    # On top of what every job gets by default: HOME, USER, LOGNAME, SHELL, PATH and the thread counts.
    # The keeper has the last word on ROOST_HOME, ROOST_TASK (the task id, joined by dots), TMPDIR, TMP and TEMP.
    environment: dict[str, str] = {}
    facts: dict[str, Fact] = {}  # Further variables, by name.
    job_ad: str = ""
    machine_ad: str = ""
    nodes: list[tuple[str, int]] = []  # For each rank, its node and how many lines that gets in the node file.
    cpus: int = 1
    own_cores: bool = False  # It is confined to so many.
    memory_mb: int | None = None  # What is booked for it, whether or not that is a limit.
    gpus: list[str] = []  # For CUDA_VISIBLE_DEVICES, on which the keeper also has the last word.
    gpu_file: str = ""  # The whole job's cards, as Torque lists them. With none, there is no such file.
    stdin: Stream = Stream()
    stdout: Stream = Stream()
    stderr: Stream = Stream()
    inputs: Inputs | None = None
    outputs: Outputs | None = None
    # The name in scratch of an input or output, and its place on the node, which may hold the job's $VARIABLES.
    stage_in: list[tuple[str, str]] = []
    stage_out: list[tuple[str, str]] = []
    fault: str = ""  # Why the program must not be started. The job is held with this.
    restore_checkpoint: bool = False  # Fetch it after the inputs.
    checkpoint_exit_code: int | None = None  # On this exit, upload a checkpoint and start the program again.
    checkpoint_paths: list[str] | None = None  # None means what would be collected as output.
    limits: Limits = Limits()
    limit_notice: str = ""  # Added to stderr when a limit is passed, with {resource}, {used} and {limit} replaced.
    stop_signal: int = 15
    grace_s: float = 10
    rerunnable: bool = True  # If so, it is frozen while the node's lease has run out.
    nice: int = 0
    container: Container | None = None  # With no program, the image's own command runs.
    particulars: Particulars | None = None  # Only for a node that has such scripts.
