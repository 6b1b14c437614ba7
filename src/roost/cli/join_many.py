"""`roost join --ssh`: run `roost join -` on many machines at once, through the user's own ssh.

The token travels on standard input, so it is in no list of processes, here or there.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, as_completed

from roost.cli.gather import FLAG_NAMES
from roost.client.installation import commands_folder
from roost.errors import InputError, RoostError
from roost.protocol.token import parse_token

AT_ONCE = 16
PATIENCE_S = 180
# Many at once cannot share a prompt.
SSH = ("ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "LogLevel=ERROR")
SSH_FAILED, NOT_FOUND = 255, 127
LINES_SHOWN = 3


def check_wishes(arguments: Namespace) -> None:
    if arguments.foreground:
        raise InputError("--foreground is for this machine, and --ssh for others")
    if arguments.name and len(set(arguments.ssh)) > 1:
        raise InputError("two machines cannot have one --name", fix="leave it out, and each goes by its host name")
    if any(re.fullmatch(r"-|roost[0-9]+_\S{60,}", host) for host in arguments.ssh):
        raise InputError("only hosts go after --ssh", fix="pass the token like this: roost join - --ssh HOST... < FILE")
    if not shutil.which("ssh"):
        raise RoostError("there is no ssh on PATH", fix="install it, or run `roost join -` on each machine")


def join_many(arguments: Namespace, token: str) -> int:
    hosts = list(dict.fromkeys(arguments.ssh))
    command = _remote_command(_flags(arguments), as_root=parse_token(token).shared)
    failed = set()
    threads = ThreadPoolExecutor(AT_ONCE)
    try:
        attempts = {threads.submit(_join, host, command, token): host for host in hosts}
        for attempt in as_completed(attempts):
            host = attempts[attempt]
            try:
                print(f"{host}: {attempt.result()}", flush=True)
            except RoostError as error:
                failed.add(host)
                print(f"{host}: failed: {error.cause}", file=sys.stderr, flush=True)
    finally:
        threads.shutdown(cancel_futures=True)
    if failed:
        names = " ".join(host for host in hosts if host in failed)
        raise RoostError(f"{len(failed)} of {len(hosts)} did not join: {names}", fix="repeating this is harmless")
    return 0


def _flags(arguments: Namespace) -> list[str]:
    values = {FLAG_NAMES[key]: getattr(arguments, key) for key in ("name", "cpus", "memory_mb")}
    values |= {"via": arguments.via, "slots": {True: "static", False: "dynamic"}.get(arguments.static_slots)}
    flags = [f"--{flag}={value}" for flag, value in values.items() if value is not None]
    flags += [f"--forget={flag}" for flag in arguments.forget]
    return flags + (["--no-worker"] if arguments.worker is False else [])


def _remote_command(flags: list[str], *, as_root: bool) -> str:
    """One line for `sh`, as the login shell may be any. ssh's PATH is bare, so our place here is tried there too."""
    steps = [
        f'PATH="$PATH:$HOME/.local/bin":{shlex.quote(commands_folder())}',
        f"roost=$(command -v roost) || exit {NOT_FOUND}",
    ]
    join = f'"$roost" {shlex.join(["join", "-", *flags])}'
    if as_root:
        steps.append(f'[ "$(id -u)" = 0 ] || {{ sudo -n {join} || exit 1; exit; }}')
    return shlex.join(["sh", "-c", "; ".join([*steps, f"exec {join}"])])


def _join(host: str, command: str, token: str) -> str:
    """Gives what `roost join` said there."""
    try:
        done = subprocess.run(
            [*SSH, "--", host, command], input=os.fsencode(token), capture_output=True, timeout=PATIENCE_S, check=False
        )
    except subprocess.TimeoutExpired:
        raise RoostError(f"there was no answer within {PATIENCE_S} s") from None
    complaint = _last_lines(done.stderr, LINES_SHOWN) or f"exit status {done.returncode}"
    if done.returncode == NOT_FOUND:
        raise RoostError(f"Roost is not on its PATH, in ~/.local/bin or in {commands_folder()}; install it there")
    if done.returncode == SSH_FAILED:
        raise RoostError(f"{complaint} (`ssh {host} true` must work without a prompt)")
    if done.returncode:
        raise RoostError(complaint)
    warnings = [line for line in done.stderr.splitlines() if line.startswith(b"roost: ")]
    return _last_lines(b"\n".join([*done.stdout.splitlines()[-1:], *warnings]), 1 + len(warnings))


def _last_lines(output: bytes, count: int) -> str:
    """As one line. Login scripts and banners come before what matters."""
    lines = [line.strip().removeprefix("roost: ") for line in output.decode(errors="replace").strip().splitlines()]
    return "".join(it if it.isprintable() else " " for it in "; ".join(lines[-count:]))
