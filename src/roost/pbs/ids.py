"""Job ids: `12.head` is a job, `12[].head` an array, and `12[3].head` the element that `condor_q` calls 12.3."""

from __future__ import annotations

from roost.errors import InputError, quote
from roost.pbs.units import is_number


class JobId:
    """An id as a user typed it. `index` is None for a whole submission, and `server` may be empty."""

    def __init__(self, cluster: int, index: int | None, is_array: bool, server: str, text: str) -> None:
        self.cluster = cluster
        self.index = index
        self.is_array = is_array
        self.server = server
        self.text = text

    @property
    def key(self) -> list[int | None]:
        """The id in a request's `select.ids`."""
        return [self.cluster, self.index]

    def belongs_to(self, server: str) -> bool:
        return names_server(self.server, server)

    def full(self, server: str) -> str:
        return format_id(self.cluster, self.index, self.is_array, self.server or server)


def names_server(name: str, server: str) -> bool:
    """Whether `name`, which may be empty or have a domain or a port, means the server with this short name."""
    return name.partition(":")[0].partition(".")[0].lower() in ("", "localhost", server.lower())


def format_id(cluster: int, index: int | None, is_array: bool, server: str) -> str:
    """For an array, an index of None gives the id of the whole."""
    if not is_array:
        return f"{cluster}.{server}"
    return f"{cluster}[{'' if index is None else index}].{server}"


def parse_id(text: str) -> JobId:
    """Read `NUMBER[[INDEX]][.SERVER][@SERVER]`. Tools pass on what qsub printed, so white space may surround it."""
    text = text.strip()
    name, _, asked = text.partition("@")
    head, _, server = name.partition(".")
    number, bracket, rest = head.partition("[")
    index = rest.removesuffix("]")
    closed = not bracket or rest.endswith("]")
    if not (is_number(number) and closed and (not index or is_number(index)) and len(text.split()) == 1):
        fix = "write an id as qsub or qstat prints it, such as 12, 12.head, '12[]' or '12[3]'"
        raise InputError(f"illegally formed job identifier: {quote(text)}", fix=fix)
    return JobId(int(number), int(index) if index else None, bool(bracket), server or asked, text)
