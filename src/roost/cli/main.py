"""The `roost` command: a table of subcommands, each imported only when it is run."""

import argparse
import importlib
from typing import Any, NamedTuple

from roost import __version__
from roost.cli.values import day, duration_s, is_static, lifetime_s, line_count, named_weight, seconds, whole_number
from roost.client.command import run


class Option:
    """The arguments of `add_argument`. An option that is a setting has that setting's name as its `dest`."""

    def __init__(self, name: str, help: str, short: str = "", **details: Any) -> None:
        self.name = name
        self.names = (short, name) if short else (name,)
        self.details = {"help": help, **details}


class Subcommand(NamedTuple):
    name: str
    function: str  # "module:function" within this package. It takes the parsed arguments and gives the exit status.
    help: str
    options: tuple[Option, ...] = ()


JSON = Option("--json", "print JSON, for programs", action="store_true")
IDS = Option("ids", "a batch such as 12, or one job such as 12.3", metavar="ID", nargs="*")
AFTER = Option("--after", "start once this job or batch has succeeded", metavar="ID", action="append", default=[])

NODE_OPTIONS = (
    Option("--name", "the node's name (at first, the host name)"),
    Option("--cpus", "cores to offer, which may be more than there are", type=whole_number, metavar="N"),
    Option("--memory", "memory to offer", type=whole_number, metavar="MB", dest="memory_mb"),
    Option(
        "--slots",
        "static: one slot for each core; dynamic (the default): each job takes what it asks for",
        type=is_static,
        metavar="KIND",
        dest="static_slots",
    ),
    Option("--no-worker", "submit jobs here, but run none", action="store_const", const=False, dest="worker"),
    Option(
        "--forget",
        "drop a remembered flag: %(choices)s",
        action="append",
        default=[],
        choices=("name", "cpus", "memory", "slots", "no-worker", "listen", "store", "config"),
        metavar="FLAG",
    ),
    Option("--foreground", "stay until stopped, and take the node down on Ctrl-C or SIGTERM", action="store_true"),
)

WORKER_TERMS = (
    Option("--max-workers", "the most workers at once", type=whole_number, metavar="N"),
    Option("--cpus", "the most cores for one worker (default: 8)", type=whole_number, metavar="N"),
    Option("--memory", "the most memory for one worker", type=whole_number, metavar="MB", dest="memory_mb"),
    Option("--time", "how long a worker is asked for (Slurm: 4h)", type=duration_s, metavar="TIME", dest="time_s"),
    Option(
        "--idle", "give back one that is idle this long (default: 60s)", type=duration_s, metavar="TIME", dest="idle_s"
    ),
)

SUBCOMMANDS = (
    Subcommand(
        "submit",
        "submit:submit",
        "Queue a command, to run in this folder and environment. Prints its batch's id.",
        (
            Option("--cpus", "cores for each job (default: 1)", type=whole_number, metavar="N"),
            Option("--memory", "memory for each job, such as 500M or 4G", metavar="SIZE"),
            Option("--gpus", "GPUs for each job", type=whole_number, metavar="N"),
            Option("--time", "stop a job that runs for longer, such as 90s, 1h30m or 2d", metavar="TIME"),
            Option("--array", "a job for each index, which {} stands for: N, or FIRST-LAST[:STEP]", metavar="RANGE"),
            Option("--each-line", "a job for each line, which {} stands for; - is standard input", metavar="FILE"),
            AFTER,
            Option("--name", "the batch's name (default: the program's)"),
            Option("--output", "the folder for what the jobs print (default: roost-output)", metavar="FOLDER"),
            JSON,
            Option("command", "the program and its arguments", metavar="-- COMMAND", nargs=argparse.REMAINDER),
        ),
    ),
    Subcommand(
        "jobs",
        "jobs:jobs",
        "List your batches, or the jobs that are named and why they wait or failed.",
        (IDS, Option("--all", "list all your batches in history, not just the latest", action="store_true"), JSON),
    ),
    Subcommand(
        "wait",
        "jobs:wait",
        "Wait for these jobs, or for all of yours. Exit 0 only if every one succeeded.",
        (IDS, Option("--timeout", "give up after this long, and exit 124", type=seconds, metavar="SECONDS"), JSON),
    ),
    Subcommand(
        "watch",
        "watch:watch",
        "Show the progress of your batches and DAGs until they end. Exit 1 if any failed.",
        (
            Option("ids", "a batch or DAG, such as 12 (default: all of yours)", metavar="ID", nargs="*"),
            Option("--all-users", "show everyone's", action="store_true"),
            Option("--once", "show how they stand now, and exit", action="store_true"),
        ),
    ),
    Subcommand(
        "logs",
        "output:logs",
        "Print what a job has written, from whichever node has it.",
        (
            Option("id", "a job, such as 12.3, or 12 for a batch of one", metavar="JOB"),
            Option("--follow", "wait for the job to start, and go on until it ends", short="-f", action="store_true"),
            Option(
                "--lines", "begin with only the last N lines of each stream", short="-n", type=line_count, metavar="N"
            ),
        ),
    ),
    Subcommand(
        "cancel",
        "jobs:cancel",
        "Remove jobs, and stop those that run.",
        (IDS, Option("--all", "all of your jobs", action="store_true"), JSON),
    ),
    Subcommand(
        "retry",
        "submit:retry",
        "Run the failed and removed jobs of a batch again, as a new batch.",
        (Option("id", "a batch whose jobs have all ended", metavar="ID"), AFTER, JSON),
    ),
    Subcommand(
        "run",
        "run:run",
        "Submit a submit file, DAG or PBS script, and follow it to the end.",
        (Option("file", "an HTCondor submit file or DAG, or a PBS script", metavar="FILE"),),
    ),
    Subcommand(
        "check",
        "check:check",
        "Say what is wrong or suspect in a file, and submit nothing.",
        (Option("file", "a submit file, a DAG, a PBS script or a condor_config", metavar="FILE"),),
    ),
    Subcommand(
        "why",
        "why:why",
        "Say why a job waits, is held or failed, and what to do.",
        (
            Option("job", "a job, a batch or a DAG, such as 12, 12.3, 12.head or '12[3]'", metavar="JOB"),
            Option("--json", "print JSON, for programs", action="store_true"),
        ),
    ),
    Subcommand(
        "status",
        "status:status",
        "Show the nodes, with the cores, memory and GPUs in use, and the queue.",
        (JSON,),
    ),
    Subcommand(
        "doctor",
        "doctor:doctor",
        "Check the server, the store and every node, and say how to mend what is wrong.",
        (
            Option(
                "--timeout", "how long the probe jobs get (default: 10)", type=seconds, default=10, metavar="SECONDS"
            ),
            JSON,
        ),
    ),
    Subcommand(
        "web",
        "web:web",
        "Show the pool in a browser: print a URL that logs you in, and serve it until stopped.",
        (
            Option("--url", "print only the URL", action="store_true"),
            Option("--listen", "serve here (default: a free port of 127.0.0.1)", metavar="HOST:PORT"),
            Option("--foreground", "stay until stopped, as under systemd", action="store_true"),
            Option("--stop", "stop serving, which logs every browser out", action="store_true"),
            Option("--metrics-key", "print the lasting key with which Prometheus reads /metrics", action="store_true"),
        ),
    ),
    Subcommand(
        "usage",
        "usage:usage",
        "Show who has used how much, or set the weights of fair share.",
        (
            Option("--by", "%(choices)s (default: user)", choices=("user", "group"), default="user"),
            Option("--period", "a row for each", choices=("day", "week", "month", "year"), default="all"),
            Option("--since", "the first day (default: 30 days in all)", type=day, metavar="YYYY-MM-DD"),
            Option("--until", "the last day (default: today)", type=day, metavar="YYYY-MM-DD"),
            Option("--csv", "print CSV, for spreadsheets", action="store_true"),
            JSON,
            *(
                Option(flag, help, type=named_weight, action="append", default=[], metavar="NAME=WEIGHT")
                for flag, help in (
                    ("--weight", "set a user's weight; 0 goes back to the usual 1"),
                    ("--group-weight", "give an accounting group a share of its own; 0 takes that away"),
                )
            ),
        ),
    ),
    Subcommand(
        "up",
        "up:up",
        "Start this node, or change its flags. Flags are remembered.",
        (
            *NODE_OPTIONS,
            Option("--listen", "let other machines join here; port 0 picks one and keeps it", metavar="HOST:PORT"),
            Option(
                "--store",
                "keep the queue in sqlite:///PATH, or in postgresql://HOST/DATABASE for failover",
                metavar="URL",
            ),
            Option("--shared", "serve every user of this machine, for good; takes root", action="store_true"),
        ),
    ),
    Subcommand("down", "up:down", "Stop all that runs on this node. Interrupted jobs go back to the queue."),
    Subcommand("restart", "up:restart", "Restart this node's daemons. Jobs go on."),
    Subcommand("reconfig", "up:reconfig", "Read this node's settings again. Jobs go on."),
    Subcommand(
        "service",
        "service:service",
        "Have systemd run this node, now and at boot, or undo that.",
        (
            Option("action", "%(choices)s", choices=("install", "uninstall")),
            Option("--alias", "another name for it", choices=("condor", "torque"), action="append", default=[]),
            Option("--user", "a user's own service, as everyone but root gets anyway", action="store_true"),
        ),
    ),
    Subcommand(
        "drain",
        "drain:drain",
        "Give nodes no more jobs. Those that they run go on.",
        (
            Option("nodes", "a node's name, or a short form of it", metavar="NODE", nargs="+"),
            Option("--note", "why, for `roost status`, pbsnodes and condor_status", metavar="TEXT"),
            Option("--undo", "let them take jobs again, and clear the note", action="store_true"),
        ),
    ),
    Subcommand(
        "invite",
        "join:invite",
        "Print a token with which other machines can join.",
        (
            Option(
                "--expires",
                "how long the token works: such as 30m, 12h or 90d, or never (default: %(default)s)",
                type=lifetime_s,
                default="7d",
                metavar="TIME",
            ),
            Option("--all-users", "in a shared pool: the node may speak for any user but root", action="store_true"),
            Option("--user", "in a shared pool: the node may speak for this user", metavar="NAME"),
            Option("--manager", "in a shared pool: root and managers have their rights there", action="store_true"),
            Option(
                "--flock", "for another pool, whose jobs may then use idle machines, as --user", action="store_true"
            ),
        ),
    ),
    Subcommand(
        "access",
        "access:access",
        "List the invitations, and the nodes that joined with them.",
        (JSON,),
    ),
    Subcommand(
        "revoke",
        "access:revoke",
        "End an invitation, or shut a node out. Its jobs go elsewhere.",
        (Option("name", "a node's name or an invitation's id, as `roost access` lists them", metavar="NAME"),),
    ),
    Subcommand(
        "join",
        "join:join",
        "Add this machine to a pool, or move it there from another once its jobs have ended.",
        (
            Option(
                "token",
                "what `roost invite` printed, or - to read that from standard input; "
                "a node that has joined needs none to be given a new --via",
                metavar="TOKEN",
                nargs="?",
            ),
            *NODE_OPTIONS,
            Option("--via", "reach the server at this address instead, such as a forwarded port", metavar="HOST:PORT"),
            Option("--now", "hand its jobs back to its old pool instead of waiting", action="store_true"),
            Option("--ssh", "add these machines instead, through your own ssh", metavar="HOST", nargs="+"),
        ),
    ),
    Subcommand(
        "leave",
        "leave:leave",
        "Take this machine out of the pool that it joined, once its jobs have ended.",
        (Option("--now", "hand its jobs back to the queue instead of waiting", action="store_true"),),
    ),
    Subcommand(
        "flock",
        "grow:flock",
        "Run waiting jobs on another pool's idle machines, or list such arrangements.",
        (
            Option(
                "token",
                "what `roost invite --flock` printed there, or - to read that from standard input; "
                "or that pool's name, to change the terms",
                metavar="TOKEN",
                nargs="?",
            ),
            *WORKER_TERMS,
            Option("--end", "stop flocking to this pool, and from it", metavar="POOL"),
            JSON,
        ),
    ),
    Subcommand(
        "grow",
        "grow:grow",
        "Start workers on a Slurm or Ray cluster while jobs wait, or list what is borrowed.",
        (
            Option("provider", "%(choices)s", choices=("slurm", "ray"), nargs="?"),
            *WORKER_TERMS,
            Option("--name", "for this cluster and its workers (default: the provider's)"),
            Option("--python", "a Python there that has Roost (default: this one's path)", metavar="PATH"),
            Option("--user", "in a shared pool: the account that asks the cluster, and runs the jobs", metavar="NAME"),
            Option("--partition", "Slurm's (default: its default one)", metavar="NAME"),
            Option(
                "--sbatch",
                "further options, as in --sbatch=--account=lab",
                metavar="OPTIONS",
                action="append",
                default=[],
            ),
            Option("--address", "Ray's (default: the cluster that this machine is in)"),
            Option(
                "--end", "borrow no more from this cluster, and give workers back as their jobs end", metavar="NAME"
            ),
            Option("--now", "with --end: hand their jobs back to the queue instead", action="store_true"),
            JSON,
        ),
    ),
    Subcommand(
        "completion",
        "completion:completion",
        "Print a script that lets your shell complete roost's commands and flags.",
        (Option("shell", "%(choices)s", choices=("bash", "zsh", "fish")),),
    ),
    Subcommand("bindings", "bindings:bindings", "Print the folder of Roost's htcondor2 module, for PYTHONPATH."),
    Subcommand(
        "backup",
        "backup:backup",
        "Copy the running pool: its queue, history, keys and spooled files.",
        (Option("folder", "a new folder", metavar="FOLDER"),),
    ),
    Subcommand(
        "restore",
        "backup:restore",
        "Put a backup in the place of this home's pool, which must not be running.",
        (
            Option("folder", "what `roost backup` made", metavar="FOLDER"),
            Option("--next-job", "the next job's number (default: about a million on)", type=whole_number, metavar="N"),
        ),
    ),
    Subcommand(
        "store",
        "store:store",
        "Copy a stopped pool, whole, from one store to another: SQLite or PostgreSQL.",
        (
            Option("action", "%(choices)s", choices=("copy",)),
            Option("target", "an empty store: sqlite:///PATH or postgresql://HOST/DATABASE", metavar="URL"),
            Option("--from", "the store to copy (default: this home's)", metavar="URL", dest="source"),
        ),
    ),
    Subcommand(
        "import",
        "import_torque:import_torque",
        "Set up the nodes of an old Torque server in this pool.",
        (
            Option("system", "the kind of server: %(choices)s", choices=("torque",)),
            Option("folder", "its home, such as /var/spool/torque, or a copy", metavar="DIR"),
        ),
    ),
)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="roost",
        description="Run HTCondor submit files and PBS scripts, on one machine or many.",
        epilog="Jobs are also submitted and managed with condor_submit, condor_q, qsub, qstat and their kin. "
        "ROOST_HOME chooses the node's folder.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"roost {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in SUBCOMMANDS:
        choice = choices.add_parser(command.name, help=command.help, description=command.help, allow_abbrev=False)
        choice.set_defaults(function=command.function)
        for option in command.options:
            choice.add_argument(*option.names, **option.details)
    return parser


def roost(words: list[str]) -> int:
    parser = make_parser()
    arguments = parser.parse_args(words)
    if "function" not in arguments:
        parser.print_help()
        return 2
    module, function = arguments.function.split(":")
    status: int = getattr(importlib.import_module(f"roost.cli.{module}"), function)(arguments)
    return status


def main() -> int:
    return run("roost", roost)
