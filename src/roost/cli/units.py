"""The systemd units of a node, and what they run.

There are two, because systemd restarts a unit by stopping it, and cannot start one again while processes are left in
its delegated cgroup. `roost-node.service` holds every process, jobs included, and is never restarted. `roost.service`
is the handle that people use: it holds nothing, keeps the other running, and tells a stop from a restart.

    python -m roost.cli.units start            runs the node
    python -m roost.cli.units stop [--user]    is the handle's ExecStop
"""

import contextlib
import os
import re
import subprocess
import sys

from roost.cli.main import roost
from roost.client.command import run
from roost.client.starting import PYTHON
from roost.errors import InputError, quote
from roost.home import Home
from roost.protocol.title import set_title
from roost.worker.cgroups import own_group

HANDLE, NODE = "roost.service", "roost-node.service"
HEADING = "# Written by `roost service install`, which overwrites it. Put changes in a drop-in: systemctl edit."
PATIENCE_S = 300  # More than a start or a stop takes before it gives up by itself.


def home_line(home: Home) -> str:
    return f"Environment={_quoted(f'ROOST_HOME={home.path}')}"


def unit_texts(home: Home, aliases: list[str], *, user: bool) -> dict[str, str]:
    if re.search(r"""["'\\$]""", PYTHON[0]):
        raise InputError(f"systemd cannot run {quote(PYTHON[0])}", fix="install Roost in a folder with a plainer name")
    python = " ".join([_quoted(PYTHON[0]), *PYTHON[1:], "-m"])
    boot = [
        "Wants=network-online.target",
        "After=network-online.target remote-fs.target nss-user-lookup.target",
        f"RequiresMountsFor={_quoted(home.path)} {_quoted(sys.prefix)}",
    ]
    node = [
        "[Unit]",
        "Description=Roost's daemons and jobs",
        "StopWhenUnneeded=yes",
        *([] if user else boot),
        "",
        "[Service]",
        "Type=notify",
        home_line(home),
        f"ExecStart={python} roost.cli.units start",
        "SyslogIdentifier=roost",
        "# Jobs are handed back in good order first. Only then is anything that remains killed.",
        "KillMode=mixed",
        f"TimeoutSec={PATIENCE_S}",
        "# Jobs get cgroups below this one, and one that runs out of memory ends alone.",
        "Delegate=yes",
        "OOMPolicy=continue",
        "TasksMax=infinity",
        *([] if user else ["# MPI over RDMA locks its buffers.", "LimitMEMLOCK=infinity"]),
    ]
    handle = [
        "[Unit]",
        "Description=Roost batch scheduler",
        f"BindsTo={NODE}",
        f"After={NODE}",
        "",
        "[Service]",
        "Type=oneshot",
        "RemainAfterExit=yes",
        home_line(home),
        "ExecStart=/bin/true",
        f"ExecReload={python} roost.cli reconfig",
        "# A stop takes the node down. A restart replaces the daemons, and jobs go on.",
        f"ExecStop=-{python} roost.cli.units stop" + (" --user" if user else ""),
        "SyslogIdentifier=roost",
        f"TimeoutSec={PATIENCE_S}",
        "",
        "[Install]",
        f"WantedBy={'default' if user else 'multi-user'}.target",
        *(f"Alias={alias}.service" for alias in aliases),
    ]
    return {name: "\n".join([HEADING, *lines, ""]) for name, lines in ((NODE, node), (HANDLE, handle))}


def _quoted(text: str) -> str:
    """See systemd.syntax(7), and the specifiers in systemd.unit(5)."""
    if not text.isprintable():
        raise InputError(f"a unit cannot hold {quote(text)}", fix="choose a folder with a plainer name")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def on_start() -> int:
    """The kernel hands controllers down only from a cgroup with no processes, so the daemons get one below ours.

    systemd 254 has DelegateSubgroup= for this. Older ones also leave a user's unit without the mark of delegation.
    """
    set_title("roost-service", Home.current().path)
    if os.path.basename(group := own_group()) == NODE:
        with contextlib.suppress(OSError):  # Jobs are then tracked without cgroups, and `roost status` says so.
            os.makedirs(f"{group}/daemons", exist_ok=True)
            with open(f"{group}/daemons/cgroup.procs", "w") as members:
                members.write("0")
            os.setxattr(group, "user.delegate", b"1")
    return roost(["up", "--foreground"])


def on_stop(scope: list[str]) -> int:
    """If systemd does not say which it is, nothing is done: a node that is no longer needed is stopped anyway."""
    command = ["systemctl", *scope, "list-jobs", "--no-legend", HANDLE]
    job = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.split()
    if "restart" in job:
        return roost(["restart"]) or roost(["reconfig"])
    return roost(["down"]) if "stop" in job else 0


if __name__ == "__main__":
    sys.exit(run("roost", lambda words: on_start() if words == ["start"] else on_stop(words[1:])))
