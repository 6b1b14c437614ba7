"""What a command submits: one template, plus what differs from job to job.

A template maps attribute names (docs/reference/job-attributes.md) to fields. A field is one of:

    "text", 3, 0.5, true             a literal
    null                             absent (in a part, this hides the submission's field)
    {"expr": "Memory > 100"}         a ClassAd expression, in the new syntax
    {"text": "out.{index}.{0}"}      a string with blanks to fill in
    {"source": "ProcId > {0}"}       the same, read as an expression once filled in
    {"column": 2}                    the job's cell in that column, itself a literal or {"expr": ...}

Blanks are {cluster}, {index}, {row}, {step}, and the number of a column of strings. A literal brace is doubled.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Field = Any
Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0, lt=2**53)]


class Part(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A run of jobs from one `queue` statement or array range. Parts come in rising order of index.

    The part's n-th job has index `first + n * stride`, reads row `n // repeat` of the columns, and is step `n %
    repeat`.
    """

    count: Count = 1
    first: Natural = 0
    stride: Count = 1
    repeat: Count = 1
    ad: dict[str, Field] = {}
    columns: list[list[Field] | str] = []  # A long column of strings may be one text, with a newline after each.


class Dependency(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Wait until the job, or else all (or `count`) jobs of the cluster, have started, succeeded, failed or ended."""

    until: Literal["started", "succeeded", "failed", "ended"]
    cluster: Natural
    index: Natural | None = None
    count: Count | None = None
    met: bool = False  # Set by the core.


class Description(Struct, omit_defaults=True, forbid_unknown_fields=True):
    ad: dict[str, Field]
    parts: list[Part] = []  # Empty means one job, with index 0.
    script: str | None = None  # The program itself, if it was copied at submission.
    path: str = ""  # The submitter's PATH, kept for diagnosis.
    search_paths: dict[str, str] = {}  # Likewise their LD_LIBRARY_PATH and PYTHONPATH.
    manager: Natural | None = None  # A cluster of the same owner's. Removing a job of it removes these.
    max_running: Count | None = None
    max_materialize: Count | None = None  # At most this many of the jobs are in the queue at once; the rest come later.
    max_idle: Count | None = None
