"""roost-rsh: the remote shell that MPI launchers use inside a job. Called as `ssh`, it stands in for that.

It takes ssh's command line, and like ssh joins the words with blanks for a shell to read. As `ssh`, whatever is not a
plain login to one of the job's own nodes goes to the real ssh, untouched. The caller's environment travels along, as
under Torque's own launcher, so that what the script has loaded is found on the other nodes too.
"""

from __future__ import annotations

import os
import signal
import sys

from roost.client.command import run
from roost.client.inside import RETURN_S, Inside, portable_environment
from roost.client.terminal import run_in_job
from roost.client.visiting import FOREVER, Signalled
from roost.errors import RoostError, quote
from roost.home import Home

FAILED = 255  # As ssh.
USAGE = "usage: roost-rsh [-n] [-t] HOST [COMMAND...]"

# From ssh(1) and ssh_config(5). What concerns keys, ciphers and messages means nothing on our link.
_WITH_VALUE = "BbcDEeFIiJLlmOoPpQRSWw"
_OURS = "46AaCKkqvxXYyTtnf" + "BbcEeFIilmop"
_FOR_REAL_SSH = ("localforward", "remoteforward", "dynamicforward", "remotecommand", "hostname", "tunnel")


class Login:
    """An ssh command line. Options may stand before and after the host."""

    def __init__(self, arguments: list[str]) -> None:
        self.options: dict[str, str] = {}  # By letter, and for `-o` by name in lower case.
        self.host = ""
        rest, open_to_options = arguments[::-1], True
        while rest:
            if open_to_options and rest[-1] == "--":
                open_to_options = not rest.pop()
            elif open_to_options and rest[-1].startswith("-"):
                self._read_options(rest.pop(), rest)
            elif not self.host:
                self.host = rest.pop()
            else:
                break
        self.command = " ".join(reversed(rest))
        user, _, self.host = self.host.rpartition("@")
        self.user = self.options.get("l") or self.options.get("user") or user

    def _read_options(self, word: str, rest: list[str]) -> None:
        for end, letter in enumerate(word[1:], 2):
            if letter not in _WITH_VALUE:
                self.options[letter] = ""
                continue
            value = self.options[letter] = word[end:] or (rest.pop() if rest else "")
            if letter == "o":
                name, _, setting = value.replace("=", " ", 1).strip().partition(" ")
                self.options.setdefault(name.lower(), setting.strip())
            return

    def obstacle(self) -> str:
        """Why only the real ssh can do this."""
        options = self.options
        if unknown := [name for name in options if name in _FOR_REAL_SSH or (len(name) == 1 and name not in _OURS)]:
            return f"the option {quote(unknown[0])} needs the real ssh"
        if (options.get("p") or options.get("port") or "22") != "22":
            return "another port needs the real ssh"
        if self.user and self.user != os.environ.get("LOGNAME"):
            return f"the job does not run as {quote(self.user)}"
        return "" if self.host else "name a host"


def _find_rank(job: Inside, login: Login) -> int:
    if obstacle := login.obstacle():
        raise RoostError(obstacle, fix=USAGE)
    if not (ranks := job.ranks_on(login.host)):
        nodes = " ".join(dict.fromkeys(node for node, _ in job.ranks))
        raise RoostError(f"{quote(login.host)} is not one of this job's nodes", fix=f"they are: {nodes}")
    return job.rank if job.rank in ranks else ranks[0]


def _become_real_ssh(arguments: list[str]) -> None:
    ours = os.path.basename(os.path.realpath(sys.argv[0]))
    for folder in os.get_exec_path():
        path = os.path.join(folder, "ssh")
        if os.path.isfile(path) and os.access(path, os.X_OK) and os.path.basename(os.path.realpath(path)) != ours:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which would be inherited.
                signal.signal(number, signal.SIG_DFL)
            os.execv(path, ["ssh", *arguments])


def _detach(ready: object) -> None:
    if os.fork():
        os._exit(0)


def rsh(arguments: list[str], *, as_ssh: bool) -> int:
    login = Login(arguments)
    try:
        job = Inside()
        rank = _find_rank(job, login)
    except RoostError as error:
        if as_ssh:
            _become_real_ssh(arguments)
            error.fix = "and there is no real ssh on PATH"
        raise
    options = login.options
    stdin = not ("n" in options or "f" in options)
    return run_in_job(
        Home.current(),
        job.place(rank),
        {
            "shells": [os.environ.get("SHELL", "/bin/sh")] if as_ssh or not login.command else [],
            "arguments": ["-c", login.command] if login.command else [],
            "variables": portable_environment(),
            "return_s": RETURN_S,
        },
        patience_s=FOREVER,  # The server turns us away once the job is over.
        terminal=stdin and os.isatty(0) and "T" not in options and ("t" in options or not login.command),
        stdin=stdin,
        on_ready=_detach if "f" in options else None,
    )


def main() -> int:
    name = os.path.basename(sys.argv[0])

    def body(arguments: list[str]) -> int:
        if name != "ssh" and arguments in (["-h"], ["--help"]):
            from roost.client.helping import help_text

            summary = "Inside a job, run a shell command on one of its nodes. MPI launchers use it in place of ssh."
            flags = [("-n", "Pass it no standard input."), ("-t", "Give it a terminal.")]
            print(help_text(USAGE, summary, flags, example="roost-rsh node2 hostname"), end="")
            return 0
        try:
            return rsh(arguments, as_ssh=name == "ssh")
        except Signalled:
            return FAILED
        except RoostError as error:
            error.status = FAILED
            raise

    return run(name, body)
