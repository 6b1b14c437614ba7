"""Start a task's program: its environment, folder and standard streams, and a login shell if it wants one.

`posix_spawn` does not copy the keeper's memory, and it reports a failed `exec` as an error here. A job gets no
descriptor beyond the three, since Python opens none that is inherited.
"""

import codecs
import errno
import os
import pwd
import shlex
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from roost.client.installation import commands_folder
from roost.core.reports import TaskId
from roost.home import Home
from roost.protocol.launch import Launch, Stream
from roost.protocol.memfd import memfd_create
from roost.worker.attach.surroundings import furnish, make_ssh
from roost.worker.scratch import JOB_AD, MACHINE_AD, Scratch
from roost.worker.trouble import Step, TroubleError, failure
from roost.worker.wire import KEEPER_VARIABLE

if TYPE_CHECKING:
    from roost.worker.containers.running import Box

THREAD_COUNTS = (
    "CUBACORES", "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT", "ROOT_MAX_THREADS", "TF_LOOP_PARALLEL_ITERATIONS",
    "TF_NUM_THREADS",
)  # fmt: skip
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

# A login profile may replace PATH, so the shell is told afterwards where Roost's commands are, and where our `ssh` is.
EXTEND_PATH = {
    "sh": ('case ":$PATH:" in *:{0}:*) ;; *) PATH="$PATH":{0}; export PATH;; esac', 'PATH={0}:"$PATH"'),
    "csh": ('setenv PATH "$PATH":{0}', 'setenv PATH {0}:"$PATH"'),
    "tcsh": ('setenv PATH "$PATH":{0}', 'setenv PATH {0}:"$PATH"'),
    "fish": ("set -gx PATH $PATH {0}", "set -gx PATH {0} $PATH"),
}
EXPORT = {"sh": "export {}={}", "csh": "setenv {} {}", "tcsh": "setenv {} {}", "fish": "set -gx {} {}"}


def login_variables() -> dict[str, str]:
    try:
        account = pwd.getpwuid(os.getuid())
        name, home, shell = account.pw_name, account.pw_dir, account.pw_shell
    except KeyError:  # As in a container that runs under any id.
        name, home, shell = str(os.getuid()), "/", ""
    return {
        "HOME": os.environ.get("HOME") or home,
        "USER": name,
        "LOGNAME": name,
        # A service account, which nobody may log in to, can still own a pool and submit scripts to it.
        "SHELL": "/bin/sh" if os.path.basename(shell) in ("", "nologin", "false") else shell,
        "PATH": f"{SYSTEM_PATH}:{commands_folder()}",
    }


def has_program(launch: Launch) -> bool:
    sent = launch.inputs and launch.inputs.executable
    return launch.script is not None or bool(launch.command or sent or launch.container)


def ad_files(launch: Launch) -> dict[str, str]:
    """What the scratch folder starts with."""
    files = {}
    facts = launch.facts.values()
    if "job_ad_file" in facts:
        files[JOB_AD] = launch.job_ad
    if "machine_ad_file" in facts:
        files[MACHINE_AD] = launch.machine_ad
    return files


class Programs:
    """Starts the programs of one keeper's tasks."""

    def __init__(self, home: Home, keeper: str, scratch: Scratch) -> None:
        self._scratch = scratch
        self._login = login_variables()
        self._last_word = {"ROOST_HOME": home.path, KEEPER_VARIABLE: keeper}
        self._defaults: dict[int, dict[str, str]] = {}  # By number of cores.
        self._ssh_folder = f"{scratch.folder}/bin"
        self._null = os.open(os.devnull, os.O_RDWR)

    def directory(self, launch: Launch) -> str:
        return self._expand(launch.directory) or self._scratch.path

    def environment(self, task: TaskId, launch: Launch) -> dict[str, str]:
        if (defaults := self._defaults.get(launch.cpus)) is None:
            defaults = self._defaults[launch.cpus] = self._login | dict.fromkeys(THREAD_COUNTS, str(launch.cpus))
        scratch = self._scratch.path
        variables = defaults | launch.environment
        if launch.login_shell:
            variables["SHELL"] = launch.login_shell
        for name, fact in launch.facts.items():
            if fact == "scratch":
                variables[name] = scratch
            elif fact == "job_ad_file":
                variables[name] = f"{scratch}/{JOB_AD}"
            elif fact == "machine_ad_file":
                variables[name] = f"{scratch}/{MACHINE_AD}"
            elif fact == "directory":
                variables[name] = self.directory(launch)
            elif fact == "gpu_file":
                if launch.gpu_file:
                    variables[name] = self.write("gpus", launch.gpu_file)
            else:
                variables[name] = self.write("nodes", "".join(f"{node}\n" * lines for node, lines in launch.nodes))
        if len(launch.nodes) > 1 or "node_file" in launch.facts.values():
            furnish(variables, launch, commands_folder(), self.write)
            if len(launch.nodes) > 1:
                make_ssh(self._ssh_folder, commands_folder())
                variables["PATH"] = f"{self._ssh_folder}:{variables['PATH']}"
        variables["TMPDIR"] = variables["TMP"] = variables["TEMP"] = scratch
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(launch.gpus)
        if launch.gpus:
            variables["_CONDOR_AssignedGPUs"] = variables["CUDA_VISIBLE_DEVICES"]
        variables["ROOST_TASK"] = "{}.{}.{}.{}".format(*task)
        variables.update(self._last_word)
        return variables

    def login_shell(self, launch: Launch) -> str:
        return launch.login_shell or self._login["SHELL"]

    def mend_path(self, shell: str, launch: Launch) -> str:
        """A line for this shell to run after its profile, which may also have chosen GPUs."""
        append, prepend = EXTEND_PATH.get(os.path.basename(shell), EXTEND_PATH["sh"])
        export = EXPORT.get(os.path.basename(shell), EXPORT["sh"])
        line = append.format(shlex.quote(commands_folder()))
        line += "; " + export.format("CUDA_VISIBLE_DEVICES", shlex.quote(",".join(launch.gpus)))
        return f"{line}; {prepend.format(shlex.quote(self._ssh_folder))}" if len(launch.nodes) > 1 else line

    def stream_paths(self, launch: Launch) -> tuple[str, str]:
        """Where standard output and error are written on this node."""
        stdout = self._output_path(launch, launch.stdout, "stdout")
        return stdout, stdout if launch.stderr == launch.stdout else self._output_path(launch, launch.stderr, "stderr")

    def start(self, task: TaskId, launch: Launch, box: "Box | None", *, append: bool) -> int:
        """Return the process id. With `append`, the standard streams carry on from an earlier run."""
        opened: list[int] = []
        try:
            variables = self.environment(task, launch)
            enter(self.directory(launch))
            stdin_path = self._stdin_path(launch)
            stdin = self._open(opened, stdin_path, "input", os.O_RDONLY, None)
            stdout, stderr = self._open_outputs(opened, launch, append)
            program = self.program(launch)
            argv = [program, *launch.arguments]
            if box:
                argv, variables = box.job(variables)
                program = argv[0]
            elif launch.login_shell is not None:
                program = self.login_shell(launch)
                opened.append(stdin := _shell_input(self.mend_path(program, launch), argv, stdin_path))
                argv = ["-" + os.path.basename(program)]
            return spawn(program, argv, variables, (stdin, stdout, stderr), launch.nice)
        except ValueError as error:  # A NUL in some string, or "=" in a variable's name.
            raise TroubleError("execute", errno.EINVAL, f"Failed to execute '{launch.command}': {error}") from None
        finally:
            os.chdir("/")  # A keeper must not keep a user's file system busy.
            for descriptor in opened:
                os.close(descriptor)

    def write_streams(self, launch: Launch, stdout: bytes, stderr: bytes, *, append: bool) -> None:
        opened: list[int] = []
        try:
            for descriptor, data in zip(self._open_outputs(opened, launch, append), (stdout, stderr), strict=True):
                os.write(descriptor, data)
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def _open_outputs(self, opened: list[int], launch: Launch, append: bool) -> tuple[int, int]:
        stdout_path, stderr_path = self.stream_paths(launch)
        umask = launch.outputs.umask if launch.outputs else None
        write = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if append else os.O_TRUNC)
        stdout = self._open(opened, stdout_path, "output", write, umask)
        return stdout, stdout if stderr_path == stdout_path else self._open(opened, stderr_path, "error", write, umask)

    def program(self, launch: Launch) -> str:
        if launch.script is not None:
            return self.write("script", launch.script, 0o700)
        if launch.inputs and launch.inputs.executable:
            return f"{self._scratch.path}/{os.path.basename(launch.inputs.executable)}"
        return launch.command

    def _expand(self, path: str) -> str:
        return self._login["HOME"] + path[1:] if path[:2] in ("~", "~/") else path

    def _stdin_path(self, launch: Launch) -> str:
        if launch.stdin.via == "direct":
            return self._expand(launch.stdin.path)
        sent = launch.inputs.stdin if launch.inputs else None
        return f"{self._scratch.path}/{os.path.basename(sent or launch.stdin.path)}"

    def _output_path(self, launch: Launch, stream: Stream, name: str) -> str:
        if stream.via != "direct":
            return self._scratch.beside(name)
        if stream.path.startswith("/"):
            return stream.path
        return os.path.join(self.directory(launch), self._expand(stream.path))

    def write(self, name: str, text: str, mode: int = 0o644) -> str:
        """Once for each task, whose processes may be reading it when the next one starts."""
        path = self._scratch.beside(name)
        try:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(os.fsencode(text))
        except FileExistsError:
            pass
        except OSError as error:
            raise failure("node", f"write '{path}'", error) from None
        return path

    def _open(self, opened: list[int], path: str, role: str, flags: int, umask: int | None) -> int:
        if path == os.devnull:
            return self._null
        flags |= os.O_NONBLOCK | os.O_NOCTTY  # Opening a FIFO must not hang the keeper.
        mode = 0o666 & ~(umask or 0)
        try:
            try:
                descriptor = os.open(path, flags, mode)
            except FileNotFoundError:
                if not flags & os.O_CREAT:
                    raise
                os.makedirs(os.path.dirname(path), exist_ok=True)
                descriptor = os.open(path, flags, mode)
        except OSError as error:
            ours = role != "input" and path.startswith(self._scratch.folder)
            step: Step = "node" if ours else "stdin" if role == "input" else "stdout"
            raise failure(step, f"open '{path}' as standard {role}", error) from None
        opened.append(descriptor)
        os.set_blocking(descriptor, True)
        return descriptor


def enter(directory: str) -> None:
    try:
        os.chdir(directory)
    except OSError as error:
        raise failure("directory", f"change to the folder '{directory}'", error) from None


def _shell_input(mend_path: str, argv: list[str], stdin_path: str) -> int:
    """As in Torque, the login shell reads the command on its standard input: that works with every kind of shell, and
    keeps it from replacing itself with the script, whose death by signal N it reports as 128 + N."""
    descriptor = memfd_create("command")
    os.pwrite(descriptor, os.fsencode(f"{mend_path}\n{shlex.join(argv)} < {shlex.quote(stdin_path)}\n"), 0)
    return descriptor


def spawn(
    program: str,
    argv: list[str],
    variables: dict[str, str],
    streams: tuple[int, int, int],
    nice: int,
    terminal: bool = False,
) -> int:
    """Start a process in the current folder and in a process group of its own, or a session on its `terminal`."""
    if nice:
        # Priority belongs to a thread and is inherited, and only root can regain it: spend a thread.
        with ThreadPoolExecutor(1, initializer=os.nice, initargs=(max(nice, 0),)) as thread:
            return thread.submit(spawn, program, argv, variables, streams, 0, terminal).result()
    dup2 = os.POSIX_SPAWN_DUP2
    actions = ((dup2, streams[0], 0), (dup2, streams[1], 1), (dup2, streams[2], 2))
    try:
        if terminal:
            return _spawn_on_terminal(program, argv, variables, streams[0])
        return os.posix_spawn(program, argv, variables, file_actions=actions, setpgroup=0)
    except OSError as error:
        step: Step = "node" if error.errno in (errno.EAGAIN, errno.ENOMEM) else "execute"
        raise failure(step, f"execute '{program}'", error, _diagnose(program, error.errno)) from None


def _spawn_on_terminal(program: str, argv: list[str], variables: dict[str, str], terminal: int) -> int:
    """In the Pythons that conda builds, `posix_spawn` cannot start a session."""
    import subprocess  # Few keepers see a terminal.

    log_in = partial(os.login_tty, 0)
    process = subprocess.Popen(argv, executable=program, env=variables, stdin=terminal, preexec_fn=log_in)  # noqa: PLW1509
    process.returncode = 0  # The keeper reaps it, so `subprocess` must not.
    return process.pid


def _diagnose(program: str, number: int | None) -> str:
    """The kernel's reasons mislead: "No such file" may be about the interpreter, and a carriage return is invisible."""
    if number == errno.E2BIG:
        return "Its arguments and environment are too long; pass them in a file"
    if not os.path.isfile(program):
        return "It is a folder" if os.path.isdir(program) else ""
    if not os.stat(program).st_mode & 0o111:
        return f"It has no execute permission; run: chmod +x {shlex.quote(program)}"
    try:
        with open(program, "rb") as file:
            line = file.readline(256)
    except OSError:
        return ""
    if line.startswith(codecs.BOM_UTF8):
        return "It starts with a byte-order mark, which hides its #! line; save it as UTF-8 without one"
    if line.startswith(b"\x7fELF"):
        causes = {errno.ENOENT: "Its dynamic loader is not on this machine", errno.ENOEXEC: "It is for another machine"}
        return causes.get(number or 0, "")
    if not line.startswith(b"#!"):
        return "It has no #! line; begin it with one, such as #!/bin/sh" if number == errno.ENOEXEC else ""
    if line.endswith(b"\r\n"):
        return "Its #! line ends in CRLF (Windows line endings); convert it with dos2unix"
    words = os.fsdecode(line[2:]).split()
    if words and not os.path.exists(words[0]):
        return f"Its interpreter '{words[0]}' is not on this machine; correct its #! line"
    return ""
