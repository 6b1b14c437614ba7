"""The shape of a job. Torque's `nodes=2:ppn=4+n7` and PBS Pro's `select=2:ncpus=4:mem=8gb` are both lists of chunks."""

from __future__ import annotations

from roost.errors import InputError, quote
from roost.pbs.fields import literal
from roost.pbs.limits import MAX_JOINED_CHUNKS
from roost.pbs.units import is_number, parse_count, parse_megabytes

_GPU_MODES = ("default", "shared", "exclusive", "exclusive_thread", "exclusive_process", "reseterr")


class Chunk:
    """`count` equal pieces of a job, each of which lies on one node."""

    def __init__(self, count: int = 1, cpus: int | None = None) -> None:
        self.count = count
        self.cpus = cpus
        self.tasks: int | None = None  # Lines in the node file, if not one for each core.
        self.threads: int | None = None
        self.memory_mb: int | None = None
        self.gpus: int | None = None
        self.host = ""
        self.properties: list[str] = []
        self.unused: list[str] = []  # A site's own keys, which mean nothing here.

    @property
    def names(self) -> list[str]:
        return [self.host, *self.properties] if self.host else self.properties


def named(names: list[str]) -> str:
    """An expression for the nodes that have all these names. As in Torque, a node's own is one of its properties."""
    return " && ".join(
        f"(TARGET.Machine == {name} || TARGET.ShortName == {name} || member({name}, TARGET.Properties))"
        for name in map(literal, names)
    )


def words_for(names: list[str]) -> str:
    """The `ClauseWords` for `named`. Whoever asks for a node by a word never sees the clause that this becomes."""
    words = (literal(f'the node name or property "{name}"') for name in names)
    entries = [f"[Clause = {named([name])}; Words = {text}]" for name, text in zip(names, words, strict=True)]
    return "{" + ", ".join(entries) + "}" if entries else ""


def parse_nodes(text: str) -> list[Chunk]:
    chunks = []
    for fields in _split(text, "nodes=2:ppn=4, or nodes=n1:ppn=2+n2"):
        chunk = Chunk()
        if is_number(fields[0]):
            chunk.count = parse_count(fields.pop(0), 1)
        elif "=" not in fields[0]:
            chunk.host = fields.pop(0)
        for field in fields:
            key, equals, value = field.partition("=")
            key = key.lower()
            if not equals:
                (chunk.unused if chunk.gpus and key in _GPU_MODES else chunk.properties).append(field)
            elif key in ("ppn", "ncpus"):
                chunk.cpus = parse_count(value, 1)
            elif not _read_shared_key(chunk, key, value):
                chunk.unused.append(field)
        chunks.append(chunk)
    return chunks


def parse_select(text: str) -> list[Chunk]:
    chunks = []
    for fields in _split(text, "select=2:ncpus=4:mem=8gb"):
        chunk = Chunk(1 if "=" in fields[0] else parse_count(fields.pop(0), 1))
        chunk.tasks = 1
        for field in fields:
            key, equals, value = field.partition("=")
            key = key.lower()
            if not equals:
                raise InputError(f"{quote(field)} in a chunk has no value", fix="write NAME=VALUE, such as ncpus=4")
            if key == "ncpus":
                chunk.cpus = parse_count(value, 1)
            elif key == "ompthreads":
                chunk.threads = parse_count(value, 1)
            elif key in ("host", "vnode"):
                chunk.host = value
            elif not _read_shared_key(chunk, key, value):
                chunk.unused.append(field)
        chunks.append(chunk)
    return chunks


def _read_shared_key(chunk: Chunk, key: str, value: str) -> bool:
    if key == "mem":
        chunk.memory_mb = parse_megabytes(value)
    elif key in ("gpus", "ngpus"):
        chunk.gpus = parse_count(value)
    elif key == "mpiprocs":
        chunk.tasks = parse_count(value, 1)
    else:
        return False
    return True


def _split(text: str, example: str) -> list[list[str]]:
    chunks = [chunk.split(":") for chunk in text.split("+")]
    if len(chunks) > MAX_JOINED_CHUNKS:
        raise InputError(f"more than {MAX_JOINED_CHUNKS} chunks are joined by +", fix="give equal chunks a count")
    if not all(field and not field.startswith(("=", "-")) for fields in chunks for field in fields):
        raise InputError(f"cannot read {quote(text)} as a list of nodes", fix=f"write, for example, {example}")
    return chunks
