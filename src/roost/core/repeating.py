"""A description of some of a submission's jobs, each just as it was: its index, its items and its edits."""

from collections.abc import Iterator, Mapping, Sequence
from string import Formatter

from msgspec.structs import replace

from roost.core.ad import JobAd
from roost.core.description import Description, Field, Part
from roost.core.job import Submission
from roost.core.template import Layer

Edits = Mapping[str, tuple[str, Field]]


def describe_again(
    submission: Submission, ordinals: Sequence[int], edits: Mapping[int, Edits], added: dict[str, Field]
) -> Description:
    """`ordinals` rise. `added` are attributes for every job, which win."""
    original = submission.origin.description
    added = {"JobQueue": submission.origin.queue, "SubmitOnHold": None, **added}
    added["IsArray"] = JobAd(submission.newborn(0)).flag("IsArray")
    parts = []
    for run in _runs(submission, ordinals, edits):
        changed = dict(edits.get(run.start, {}).values()) | added
        parts.append(_part(submission.template.layer_of(run.start), original.ad, run, changed))
    return replace(original, ad={name: it for name, it in original.ad.items() if not _is_form(it)}, parts=parts)


def _runs(submission: Submission, ordinals: Sequence[int], edits: Mapping[int, Edits]) -> Iterator[range]:
    """Evenly spaced jobs of one layer with the same edits, which can share a part."""
    run = range(0)
    for ordinal in ordinals:
        is_next = len(run) == 1 or (run and ordinal == run[-1] + run.step)
        if (
            is_next
            and ordinal < submission.template.layer_of(run.start).stop
            and edits.get(ordinal) == edits.get(run.start)
        ):
            run = range(run.start, ordinal + 1, ordinal - run[-1])
        else:
            yield from filter(None, [run])
            run = range(ordinal, ordinal + 1)
    yield run


def _part(layer: Layer, shared: dict[str, Field], run: range, changed: dict[str, Field]) -> Part:
    """A job's row and step follow from its place in its part, so in the new part they are columns of their own."""
    places = [divmod(ordinal - layer.start, layer.part.repeat) for ordinal in run]
    columns: list[list[Field] | str] = [[column[row] for row, _ in places] for column in layer.columns]
    moved = {"row": len(columns), "step": len(columns) + 1}
    columns += [[str(row) for row, _ in places], [str(step) for _, step in places]]
    fields = {name: it for name, it in shared.items() if _is_form(it)} | layer.part.ad
    overridden = {name.lower() for name in changed}
    ad = {name: _with_blanks(it, moved) for name, it in fields.items() if name.lower() not in overridden} | changed
    first, stride = layer.index_of(run.start), run.step * layer.part.stride
    return Part(count=len(run), first=first, stride=stride, ad=ad, columns=columns)


def _is_form(field: Field) -> bool:
    return isinstance(field, dict) and ("text" in field or "source" in field)


def _with_blanks(field: Field, moved: Mapping[str, int]) -> Field:
    if not _is_form(field):
        return field
    ((kind, form),) = field.items()
    pieces = (
        text.replace("{", "{{").replace("}", "}}") + ("" if blank is None else f"{{{moved.get(blank, blank)}}}")
        for text, blank, _, _ in Formatter().parse(form)
    )
    return {kind: "".join(pieces)}
