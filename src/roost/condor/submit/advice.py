"""What is accepted, and yet is most likely not what was meant. It is looked for only when a person will hear of it."""

from __future__ import annotations

import contextlib
import os
import re

from roost.client.scripts import pasted_into
from roost.condor.submit import corrections, resources, values
from roost.condor.submit.keys import BY_SPELLING, KEYS
from roost.condor.submit.sheet import CLUSTER
from roost.errors import InputError, quote, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from roost.condor.submit.job import Job

MOST_OUTPUTS = 2000  # That are compared with each other.

_EXPRESSIONS = ("requirements", "require_gpus", "retry_until", "request_memory", "request_disk")
_PROSE = ("description", "batch_name", "submit_event_user_notes")
_SPLIT_OTHERWISE = {
    "arguments": "these quotes reach the program, and do not group words",
    "environment": "without double quotes around it, only ; separates variables, and quotes become part of a value",
}


def advise(job: Job, names: Iterable[str]) -> None:
    """`names` are those of the job's macros that are keys."""
    for name in dict.fromkeys(BY_SPELLING[it].spellings[0] if it in BY_SPELLING else it for it in names):
        text = job.sheet.sample(job.raw(name)).strip().replace(CLUSTER, "1")
        key = BY_SPELLING.get(name)
        if key is None or name in _EXPRESSIONS or key.reader in (values.expression, resources.request):
            _on_expression(job, name, text)
        elif name == "shell":
            if trouble := pasted_into(text):
                job.hint(trouble)
        elif name not in _PROSE:
            _on_text(job, name, text)
    _on_outputs(job)


def _on_text(job: Job, name: str, text: str) -> None:
    is_wrapped = text.startswith('"') and text.endswith('"') and text.isascii()
    trouble = "" if is_wrapped else values.pasted(text)
    if not trouble and corrections.is_misquoted(name, text):
        trouble = _SPLIT_OTHERWISE.get(name, "the quotes become part of the name")
    if trouble:
        job.hint("\n".join(filter(None, (f"in the value of {name}: {trouble}", corrections.advice_on(job, name)))))


def _on_expression(job: Job, name: str, text: str) -> None:
    if re.fullmatch(r'(?i)[\d. ]*([kmgt]i?b?)?|true|false|"[^"]*"', text):
        return

    from roost.classad import parse
    from roost.classad.expr import Reference
    from roost.condor.vocabulary import KNOWN, slips

    defined = [*job.attributes(), *(key.attribute for key in KEYS if key.attribute.isidentifier())]
    with contextlib.suppress(InputError):  # A key that has no effect here is not parsed in earnest.
        tree = parse(text, old=True)
        found = list(slips(tree, defined))
        known = map(str.lower, (*defined, *KNOWN))
        if name.startswith("my.") and isinstance(tree, Reference) and not found and tree.key not in known:
            word, macro = shorten(tree.name), job.macro(name)
            line = f'+{macro.name[len("my.") :] if macro else name} = "{word}"'
            found.append(f"{word} is read as the name of an attribute, and is undefined\nfor a text, write: {line}")
        for sentence in found:
            job.hint(sentence)


def _on_outputs(job: Job) -> None:
    """Output and error of one job may share a file, but each job that opens it throws away what another wrote."""
    writers = job.options.writers
    room = MOST_OUTPUTS - len(writers)
    folders = job.sheet.samples(job.marked("Iwd"), room)
    for name in ("output", "error"):
        for number, (folder, text) in enumerate(zip(folders, job.sheet.samples(job.raw(name), room), strict=True)):
            path = os.path.normpath(os.path.join(folder, text.strip())).replace(CLUSTER, job.options.batch)
            writer = (job.options.batch, job.sheet.first + number)
            is_file = text.strip() and "$$" not in path and not path.startswith("/dev/")
            if is_file and (other := writers.setdefault(path, writer)) != writer:
                blank = "$(Process)" if other[0] == writer[0] else "$(JOB)"
                shown = quote(text.strip().replace(CLUSTER, "$(Cluster)"))
                job.hint(f"several jobs write the one {name} file {shown}, over each other; put {blank} in its name")
                break
