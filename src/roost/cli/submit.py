"""`roost submit` and `roost retry`. The new batch's id is all that goes to stdout, so that a script can keep it."""

import json
import os
import re
import sys
import warnings
from argparse import Namespace

from roost.cli.jobs import find
from roost.client.api.describing import OUTPUT_FOLDER, has_item_blank
from roost.client.api.jobs import Batch, Job
from roost.client.api.options import Options
from roost.client.api.pool import Pool, connect
from roost.client.command import read_text
from roost.condor.limits import MAX_FILE_BYTES
from roost.errors import InputError, quote
from roost.pbs import units
from roost.scheduling.reasons import counted

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def submit(arguments: Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise InputError("there is no command", fix="write it after the flags: roost submit -- echo hello")
    items = _items(arguments)
    if arguments.each_line and not has_item_blank(command):
        command = [*command, "{}"]
    options: Options = {
        "cpus": arguments.cpus,
        "gpus": arguments.gpus,
        "memory_mb": None if arguments.memory is None else _megabytes(arguments.memory),
        "time_s": None if arguments.time is None else _seconds(arguments.time),
        "name": arguments.name,
        "output": arguments.output or OUTPUT_FOLDER,
    }
    with connect() as pool, warnings.catch_warnings(record=True, action="always", category=UserWarning) as hints:
        options["after"] = _after(pool, arguments)
        batch = pool.submit(command, **options).batch if items is None else pool.sweep(command, items, **options)
        size = len(batch)
    folder = arguments.output or OUTPUT_FOLDER
    stem = os.path.join(folder, f"{batch.id}.{'0' if items is None else 'INDEX'}")
    report = {"id": batch.id, "size": size, "output": os.path.abspath(folder)}
    print(json.dumps(report) if arguments.json else batch.id, flush=True)
    if not arguments.json:
        print(
            f"Submitted {counted(size, 'job')} as batch {batch.id}. Output goes to {stem}.out and .err.",
            file=sys.stderr,
        )
    for hint in hints:
        print(hint.message, file=sys.stderr)
    return 0


def retry(arguments: Namespace) -> int:
    with connect() as pool:
        batch = find(pool, arguments.id)
        if isinstance(batch, Job):
            raise InputError(
                f"{batch.id} is one job", fix=f"`roost retry {batch.batch.id}` reruns its batch's failures"
            )
        again = batch.retry(after=_after(pool, arguments))
        size = len(again) if again else 0
    if arguments.json:
        print(json.dumps({"id": again and again.id, "size": size}))
    elif again:
        print(again.id, flush=True)
        print(f"Submitted {counted(size, 'job')} again, as batch {again.id}.", file=sys.stderr)
    else:
        print(f"Every job of {batch.id} has succeeded, so there is nothing to retry.", file=sys.stderr)
    return 0


def _after(pool: Pool, arguments: Namespace) -> list[Job | Batch]:
    return [find(pool, word) for words in arguments.after for word in words.split(",")]


def _items(arguments: Namespace) -> range | list[str] | None:
    if arguments.array is not None and arguments.each_line is not None:
        raise InputError("--array and --each-line cannot be used together")
    if arguments.array is not None:
        return _indices(arguments.array)
    return None if arguments.each_line is None else _lines(arguments.each_line)


def _indices(text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,15})(?:-([0-9]{1,15})(?::([1-9][0-9]{0,14}))?)?", text.replace(" ", ""))
    if found:
        first, last, step = found.groups()
        if indices := range(int(first), int(last) + 1, int(step or 1)) if last else range(int(first)):
            return indices
    fix = "write 100 for the indices 0 to 99, or FIRST-LAST[:STEP], such as 1-100"
    raise InputError(f"cannot read {quote(text)} as an array", fix=fix)


def _lines(path: str) -> list[str]:
    text = read_text(path, MAX_FILE_BYTES)
    if "\0" in text:
        raise InputError("this is not a text file", where=path, fix="it holds NUL bytes; save it as plain text")
    if not (lines := [item for line in re.split("[\r\n]", text) if (item := line.strip())]):
        raise InputError("the file has no lines, and so there are no jobs", where=path)
    return lines


def _megabytes(text: str) -> int:
    size = text.replace(" ", "").lower().replace("ib", "b")
    try:
        return units.parse_megabytes(size + "mb" if size[-1:].isdigit() else size)
    except InputError:
        raise InputError(f"cannot read {quote(text)} as memory", fix="write 500M or 4G; a bare number is MB") from None


def _seconds(text: str) -> float:
    time = text.replace(" ", "").lower()
    if re.fullmatch(r"(?:[0-9]{1,9}(?:\.[0-9]+)?[smhd])+", time):
        return sum(float(number) * SECONDS[unit] for number, unit in re.findall(r"([0-9.]+)(.)", time))
    try:
        return units.parse_duration(time)
    except InputError:
        fix = "write 90s, 30m, 1h30m, 2d or [[HH:]MM:]SS"
        raise InputError(f"cannot read {quote(text)} as a length of time", fix=fix) from None
