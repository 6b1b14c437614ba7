"""HTCondor's submit keys, commands and settings, and what each of them does in Roost."""

import importlib
import pkgutil
from collections.abc import Iterable
from itertools import groupby

from roost.condor import commands
from roost.condor.config.knobs import KNOBS
from roost.condor.dag.syntax import KEYWORDS
from roost.condor.flags import ABSENT, HELP, VERSION, Command
from roost.condor.submit.keys import KEYS, Key
from tools.reference import table

INTRODUCTION = """\
# HTCondor compatibility

What Roost does with each of HTCondor 25's [submit keys](#submit-keys), [commands](#commands), [DAG files](#dag-files)
and [settings](#settings). [Job attributes](job-attributes.md) and [ClassAds](classads.md) have pages of their own.

| Status | Meaning |
| --- | --- |
| supported | It works as in HTCondor. |
| different | It works, and its row says how it differs. |
| no effect | It is accepted, and its row says why it means nothing here. |
| absent | Roost cannot do this. A key, a DAG command or a setting draws a warning, and a flag is refused. |
| refused | A key or a DAG command that Roost lacks, and without which the job would do harm. Nothing is submitted. |

## Differences throughout

- Roost does not speak HTCondor's network protocols. HTCondor's own commands and daemons cannot reach a Roost pool,
  although they can read its user logs. There is no Windows, and no grid, vm or java universe.
- A pool has one queue, wherever a job was submitted.
- Jobs start as soon as there is room. Periodic expressions are checked every second, and also when a job is about to
  start and when it exits.
- A missing folder for `log`, `output` or `error` is made, with or without file transfer.
- If outputs cannot be delivered, the job is held and keeps them. On release they arrive, and it does not run again.
- `JobStatus` is never 6: a job is running until its outputs are in place.
- A job that passes `allowed_execute_duration`, or runs out of memory, still returns its outputs.
- The scratch folder has no `_condor_stdout` or `_condor_stderr`; `condor_tail` shows them.
- `+Name` is refused for an attribute that [Roost keeps up to date](job-attributes.md#what-roost-keeps-up-to-date).
- Every job gets `HOME`, `USER` and `PATH`, even without `getenv`.
- Hints that HTCondor does not print go only to a terminal. `roost check FILE` shows them all.
"""

KEYS_HEADING = """
## Submit keys

Names ignore case, and `*` stands for any text. `+Name` and `MY.Name` set an attribute, and any other name is a macro.
Macros and their functions, `if`, `include`, `error` and every form of `queue` are supported.

"""

COMMANDS_HEADING = """
## Commands

A flag takes one dash or two, and may be cut short as in HTCondor. Every command also has `-help` and `-version`.
"""

DAGS_HEADING = """
## DAG files

Commands ignore case, and names of nodes do not. `ALL_NODES` can stand for a node wherever a property is set.

"""

DAG_DIFFERENCES = """
Besides those rows, DAGs differ from HTCondor's in these ways:

- `condor_submit_dag` reads the whole DAG, and refuses a faulty one with its line. A sub-DAG is read when it is ready.
- Recovery rests on the pool's history and on `FILE.progress`, not on `FILE.nodes.log`. That log has every event of the
  nodes' jobs, and none for scripts or `NOOP` nodes. A DAG that HTCondor began goes on only from a rescue file.
- A run that was cut short with no rescue file is carried on by the next `condor_submit_dag`, unless `-force` is given.
- `FILE.dagman.out` has HTCondor's table of counts and its last line, and otherwise words of its own.
- A rescue file has only `DONE` lines, so retries start again from 0. A removed DAG writes one even if its `FINAL` node
  succeeds. A DAG that is removed while it is held writes none, and does not run its `FINAL` node.
- A DAG cannot be halted, by a `.halt` file or otherwise; hold it. There is no `htcondor dag` command.
- `condor_qedit` changes the limits of a running DAG through `DAGMan_MaxJobs` and `DAGMan_MaxIdle`, and no others.
  These are undefined until they are set.
- In a splice, `CONFIG`, `ENV`, `SET_JOB_ATTR`, `DOT` and `NODE_STATUS_FILE` draw a warning and are ignored.
- `MAXJOBS` of 0 is refused for a category that has nodes, since they could never run.
- In a DAG's row, `condor_q` counts a manager that is held under `HOLD`.
"""

SETTINGS_HEADING = """
## Settings

[How do I bring my condor_config?](../guides/condor-config.md) shows them in use. `<N>` is a number, and `<name>` or `*`
any text. The first row that matches a name counts. Any other setting is absent, and draws a warning unless another
uses it as a macro. Most of those tune the inner workings of HTCondor's daemons.

"""

# The commands of HTCondor's manual that have no module here.
ABSENT_COMMANDS = {
    "htcondor": "Use the `condor_*` commands, or `roost`.",
    "condor_dag_checker": "Use `roost check`.",
    "condor_userprio condor_qusers": "There are no records of users to show or change.",
    "condor_reschedule": "There are no cycles to hurry: jobs start as soon as there is room.",
    "condor_vacate": "Use `condor_drain`, or `condor_vacate_job -constraint`.",
    "condor_now": "Use `condor_prio`, or `qrun`.",
    "condor_run": "Use `condor_submit 'shell = ...' -queue 1`, or `roost run`.",
    "condor_qsub": "Use `qsub`.",
    "condor_chirp": "A job can call `condor_qedit` and the other commands.",
    "condor_userlog condor_check_userlogs": "HTCondor's own work on Roost's logs.",
    "condor_who condor_top condor_findhost condor_ping condor_pool_job_report condor_updates_stats": (
        "Use `roost status`, `condor_status` and `condor_q`."
    ),
    "condor_fetchlog condor_gather_info": "Each node's logs are in its home.",
    "condor_evicted_files": "Checkpoints cannot be listed or fetched.",
    "condor_gpu_discovery": "A node counts its GPUs itself.",
    "condor_advertise condor_update_machine_ad": "Set `STARTD_ATTRS`, and run `condor_reconfig`.",
    "condor_token_create condor_token_fetch condor_token_list condor_token_request condor_token_request_approve "
    "condor_token_request_auto_approve condor_token_request_list condor_test_token condor_ssl_fingerprint "
    "condor_store_cred": "Machines join with `roost invite` and `roost join`.",
    "condor_configure condor_install get_htcondor condor_upgrade_check condor_urlfetch": (
        "Install with pip; `roost check` reads a configuration."
    ),
    "condor_job_router_info condor_router_history condor_router_q condor_router_rm condor_transform_ads "
    "condor_remote_cluster": "Jobs are not transformed, or sent to other batch systems.",
    "condor_adstash condor_power condor_preen condor_procd condor_rmdir condor_set_shutdown condor_sos "
    "condor_ssh_start gidd_alloc procd_ctl": "They serve daemons that Roost does not have.",
}


def text() -> str:
    present = all_commands()
    lacking = [
        (_code(names), ABSENT, advice)
        for listed, advice in ABSENT_COMMANDS.items()
        if (names := [name for name in listed.split() if name not in present])
    ]
    settings = [(_code(knob.names.split()), knob.status, _prose(knob.help)) for knob in KNOBS]
    keywords = [(f"`{f'{it.name} {it.takes}'.strip()}`", it.status, _prose(it.help)) for it in KEYWORDS]
    return "".join(
        [
            INTRODUCTION,
            KEYS_HEADING,
            table(("Key", "Also spelt", "Status", "Meaning"), _key_rows()),
            COMMANDS_HEADING,
            *(_section(command) for command in present.values() if command),
            "\n### Other commands\n\n",
            table(("Command", "Status", "Instead"), lacking),
            DAGS_HEADING,
            table(("Command", "Status", "Meaning"), keywords),
            DAG_DIFFERENCES,
            SETTINGS_HEADING,
            table(("Setting", "Status", "Meaning"), settings),
        ]
    )


def _key_rows() -> Iterable[tuple[str, ...]]:
    """Neighbours with one status and meaning share a row."""

    def aliases(keys: list[Key]) -> list[str]:
        return [name for key in keys for name in key.names[1:]]

    for (status, meaning), group in groupby(KEYS, lambda key: (key.status, key.help)):
        keys = list(group)
        yield _code(key.name for key in keys), _code(aliases(keys)), status, _prose(meaning)


def all_commands() -> dict[str, Command | None]:
    names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    return {name: getattr(importlib.import_module(f"{commands.__name__}.{name}"), "COMMAND", None) for name in names}


def _section(command: Command) -> str:
    flags = [flag for flag in command.flags if flag not in (HELP, VERSION)]
    rows = [(f"`{flag.synopsis}`", flag.status, _prose(flag.help)) for flag in flags]
    heading = f"\n### {command.name}\n\n`{command.name} {command.usage}`\n\n{_prose(command.summary)}\n"
    return heading + ("\n" + table(("Flag", "Status", "Meaning"), rows) if rows else "")


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _prose(text: str) -> str:
    """Help is plain text with some `code`. Outside that, Markdown must not take `<name>` for a tag."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [part.replace("<", "&lt;").replace("*", "\\*") for part in parts[::2]]
    return "`".join(parts)
