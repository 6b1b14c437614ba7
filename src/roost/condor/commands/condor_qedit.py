"""condor_qedit: change attributes of jobs in the queue, all of them or none."""

from __future__ import annotations

import sys

from roost.classad import UNDEFINED, ClassAdSyntaxError, parse, simplify, unparse
from roost.classad.wire import to_wire
from roost.client.command import hint, read_text, run
from roost.condor.connecting import own_pool
from roost.condor.flags import ABSENT, DEBUG, NAME, NO_EFFECT, POOL, Command, Flag
from roost.condor.limits import MAX_EDITS_BYTES
from roost.condor.selection import constraint_of, is_name, job_id, select
from roost.errors import InputError, RefusedError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.condor.flags import Line

COMMAND = Command(
    "condor_qedit",
    "[flags] (CLUSTER... | CLUSTER.PROC... | OWNER | -constraint EXPR) (NAME VALUE | NAME=VALUE)...",
    "Set attributes of jobs in the queue. A value is an expression, so text needs quotes: '\"text\"'.",
    (
        Flag("c|onstraint", "EXPR", "Only jobs for which this is true."),
        Flag("o|wner", "OWNER", "Only this user's jobs."),
        Flag("j|obids", "ID,...", "These jobs or clusters."),
        Flag("ed|its", "FILE", "Read edits from a file, a NAME = VALUE on each line."),
        Flag("dry|-run", "", "Only say how many jobs match."),
        Flag("for|ward", "", "A running job's policy always sees edits.", NO_EFFECT),
        NAME,
        POOL,
        DEBUG,
        Flag("diag|nostic", "", "Use -dry-run.", ABSENT),
    ),
)

FAILED = "Transaction failed.  No attributes were set."


def condor_qedit(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    words = list(line.operands)
    selection = _take_selection(line, words)
    edits = {name: field for path in line.values("edits") for name, field in _read_edits(path).items()}
    edits |= _typed_edits(words)
    if not edits:
        raise COMMAND.misuse("no attributes were given")

    with own_pool(line) as connection:
        if "dry-run" in line:
            rows = connection.call("batches", select=selection)["rows"]
            results = [{"done": sum(sum(row["counts"].values()) for row in rows)}]
        else:
            try:
                results = connection.call("act", action="edit", select=selection, edits=edits)["results"]
            except RefusedError as error:
                if error.code != "immutable":
                    raise
                return _fail(f'Update of immutable attribute "{error.subject}" is not allowed.', FAILED)

    if not (count := sum(result.get("done", 0) for result in results)):
        denied = any(result.get("denied") for result in results)
        why = "permission denied" if denied else "no such job is in the queue"
        return _fail(f'Failed to set attribute "{next(iter(edits))}": {why}.', FAILED)
    for name in sorted(edits, key=str.lower):
        print(f'{"Can " * ("dry-run" in line)}Set attribute "{name}" for {count} matching jobs.')
    if not all(result.get("done") for result in results):
        return _fail("Some of the jobs that were named are not in the queue, or are not yours.")
    return 0


def _take_selection(line: Line, words: list[str]) -> dict[str, Any]:
    """The leading words are ids. If nothing else names any jobs, the first is an owner."""
    named = " ".join(line.values("jobids")).replace(",", " ").split()
    while words and job_id(words[0]):
        named.append(words.pop(0))
    owners = line.values("owner")
    if not (named or owners or "constraint" in line):
        if not words or "=" in words[0]:
            raise COMMAND.misuse("there were no jobs specified")
        named.append(words.pop(0))
    of_owners = " || ".join(f"Owner == {unparse(owner)}" for owner in select(owners)["owners"])
    return select(named, constraint_of(line.values("constraint"), of_owners))


def _typed_edits(words: list[str]) -> dict[str, Any]:
    edits: dict[str, Any] = {}
    rest = iter(words)
    for word in rest:
        name, equals, text = word.partition("=")
        value = text if equals else next(rest, None)
        if value is None:
            raise COMMAND.misuse(f"expression required after attribute {quote(name)}")
        edits |= _edit(name, value)
    return edits


def _read_edits(path: str) -> dict[str, Any]:
    edits: dict[str, Any] = {}
    for number, text in enumerate(map(str.strip, read_text(path, MAX_EDITS_BYTES).split("\n")), 1):
        if text and not text.startswith("#"):
            name, _, value = text.partition("=")
            edits |= _edit(name, value, where=f"{path}:{number}")
    return edits


def _edit(name: str, text: str, where: str = "") -> dict[str, Any]:
    name = name.strip()
    if not is_name(name):
        raise InputError(f"illegal attribute name {quote(name)}", where=where, fix="use letters, digits and _")
    try:
        field = simplify(parse(text, old=True))
    except ClassAdSyntaxError as error:
        raise InputError(
            f"illegal value {quote(text.strip())} for {name}: {error.cause}",
            where=where,
            fix="a value is an expression: write a size as a bare number, and text in quotes, as in '\"text\"'",
        ) from None
    if is_name(text.strip()) and isinstance(to_wire(field), dict):
        hint(f"condor_qedit: {name} now refers to the attribute {text.strip()}; for text, write '\"{text.strip()}\"'")
    return {name: {"expr": "undefined"} if field is UNDEFINED else to_wire(field)}


def _fail(*lines: str) -> int:
    print(*lines, sep="\n", file=sys.stderr)
    return 1


def main() -> int:
    return run("condor_qedit", condor_qedit)
