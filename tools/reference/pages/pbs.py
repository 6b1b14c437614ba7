"""Every option, resource and attribute of the PBS dialect, with its status."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from itertools import groupby

from roost.pbs import commands, joboptions, resources
from roost.pbs.admin import attributes
from roost.pbs.options import Option, Syntax
from tools.reference import table

OPENING = """\
# PBS commands, options and attributes

Roost behaves as Torque 6, and accepts PBS Pro's spellings in scripts too.

| Status | Meaning |
| --- | --- |
| supported | It does what it does in Torque or, if only PBS Pro has it, there. |
| different | It works, in the way that is described. |
| no meaning here | It is accepted: what it asks for is so anyway, or concerns a part that Roost does without. |
| absent | It is refused by name, or recorded with a warning. |

Warnings about something that Torque accepts in silence appear only on a terminal, and always in `roost check FILE`.

## Where Roost differs throughout

- Output that cannot be delivered, or a file that cannot be staged in, holds the job, and `qstat -f` says why. Put it
  right and `qrls` the job: kept output arrives without a second run. A missing output folder is made.
- A dependency on a finished job is settled from history. A job whose dependency can no longer be met is deleted.
- `qrun` starts a held job, but not one that waits for a dependency: `qrls -h s` drops that first.
- `qsub -I` exits with the status of the session.
- A script with CRLF line ends or a byte-order mark runs.
- Thread counts such as `OMP_NUM_THREADS` are set to the job's cores on the node, unless you set them.
- `PBS_MOMPORT`, `PBS_JOBCOOKIE`, `PBS_MICFILE`, `PBS_NNODES` and `PBS_O_ROOTDIR` are not set.
- There is no `qmsg`, `qchkpt`, `qgpumode`, `qgpureset`, `momctl`, `pbs_track` or `libtorque`. In place of `qterm` and
  the daemons there are `roost up` and `roost down`.

`qstart`, `qstop`, `qenable` and `qdisable` take queues, `qmove` a queue and jobs, and `qorder` two jobs. They have no
options.
"""
OTHER_RESOURCES = "Any other resource, or key in a chunk, is recorded with a warning and has no effect.\n"


def text() -> str:
    return "\n".join(_sections())


def _sections() -> Iterator[str]:
    yield OPENING
    yield "## qsub, `#PBS` lines and qalter\n"
    yield _options(joboptions.SHARED)
    yield "### Only qsub and `#PBS` lines\n"
    yield _options(joboptions.SUBMITTING)
    yield "### Only qalter\n"
    yield _options(joboptions.ALTERING)
    yield "### Attributes after `-W`\n"
    yield _rows("Attribute", ((f"{it.name}={it.value}", it.status, it.help) for it in joboptions.ATTRIBUTES.values()))
    yield "### Resources after `-l`\n"
    yield _rows("Resource", ((it.name, it.status, it.help) for it in resources.RESOURCES.values()))
    yield OTHER_RESOURCES
    for syntax in other_commands():
        yield f"## {syntax.command}\n"
        yield _options(syntax.options.values())
    for kind, rows in attributes.TABLES.items():
        yield f"## Attributes of a {kind} in qmgr\n"
        yield _rows("Attribute", ((it.name, it.status, it.help) for it in rows.values()))


def other_commands() -> Iterator[Syntax]:
    for module in pkgutil.iter_modules(commands.__path__):
        for it in vars(importlib.import_module(f"{commands.__name__}.{module.name}")).values():
            if isinstance(it, Syntax) and it.options and it not in (joboptions.QSUB, joboptions.QALTER):
                yield it


def _options(options: Iterable[Option]) -> str:
    return _rows("Option", ((str(it), it.status, it.help) for it in options))


def _rows(head: str, rows: Iterable[tuple[str, str, str]]) -> str:
    """Neighbours of which the same is said share a row."""
    groups = groupby(rows, key=lambda row: row[1:])
    return table(
        (head, "Status", "Meaning"), ((", ".join(f"`{it[0]}`" for it in same), *said) for said, same in groups)
    )
