"""The page of limits. Each layer keeps its own in one module, where a comment says what each one bounds."""

import importlib
import inspect
import re

from roost.client.command import PIPE_PATIENCE_S
from roost.errors import QUOTE_LIMIT
from roost.settings import MAX_CPUS
from tools.reference import table

SECTIONS = {
    "Submit files and configuration": ("condor.limits", "A refusal names the file and the line."),
    "PBS scripts and qmgr": ("pbs.limits", "The limits of the next section hold for arrays and node counts too."),
    "Submissions": (
        "core.input_limits",
        "These hold in both dialects. Work is counted in the steps of the next section; a million take up to half a "
        "second. A submission that is costly to schedule is not refused: it rests between turns, and so delays only "
        "itself. Its first jobs may then start before later ones of higher priority have been looked at.",
    ),
    "ClassAd expressions": (
        "classad.limits",
        "Text past a limit is refused. An evaluation past a limit is `error` as a whole, and `isError` cannot catch "
        "it. Time spent in a regular expression counts as steps, so one gets a quarter of a second at most. Periodic "
        "expressions get a tenth of the server's time, in turns.",
    ),
    "Requests and connections": (
        "protocol.limits",
        "A caller is one user on one node, and none can use up another's share. A command whose idle connection is "
        "closed connects again by itself. Each limit on connections or lasting requests is at most an eighth of the "
        "server's hard limit on open files (`ulimit -Hn`).",
    ),
}

INTRODUCTION = f"""\
# Limits

Each limit is well above real use, and is there so that a wrong file or a runaway script cannot use up a machine's
memory or stall the server. Input past one is refused with a message that quotes at most {QUOTE_LIMIT} characters of it.
A named pipe is refused if nothing has opened it for writing after {PIPE_PATIENCE_S} seconds. A node may have
{MAX_CPUS:,} cores. These values are fixed; for limits on how many jobs may wait or run, see
[queues](../guides/queues.md).
"""

FUZZING = """
## Fuzzing the parsers

Any input must give a result or a refusal. The test suite tries a fixed set of spoilt inputs on every parser, and on
the server. To search for new faults, in a checkout:

```text
pip install atheris
python -m tools.fuzz --seconds 60
```

Name targets to run only those; `--help` lists them. An input that shows a fault is saved in `out/fuzz`, and
`python -m tools.fuzz TARGET --replay FILE` runs it again. Fuzzed text can run no command, and can open no file but
those in a temporary folder and Python's own.
"""


def text() -> str:
    sections = (
        f"\n## {title}\n\n{remark}\n\n{table(('What', 'At most'), _rows(module))}"
        for title, (module, remark) in SECTIONS.items()
    )
    return INTRODUCTION + "".join(sections) + FUZZING


def _rows(name: str) -> list[tuple[str, str]]:
    module = importlib.import_module(f"roost.{name}")
    comments = dict(re.findall(r"(?m)^(\w+) = .*  # (.*)", inspect.getsource(module)))
    return [(comments[it], _amount(it, value)) for it, value in vars(module).items() if it.startswith("MAX_")]


def _amount(name: str, value: int) -> str:
    if name.endswith("_BYTES"):
        return f"{value >> 20} MB"
    return f"{value:,}" + {"CHARACTERS": " characters", "S": " seconds"}.get(name.rpartition("_")[2], "")
