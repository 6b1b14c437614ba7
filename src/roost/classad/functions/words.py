"""Functions that treat one string as a list of words, such as "a, b, c"."""

from __future__ import annotations

import re

from roost.classad.functions import lists
from roost.classad.functions.numbers import as_integer, as_real
from roost.classad.functions.strings import to_lower
from roost.classad.functions.table import STRING, always_error, anything, function
from roost.classad.values import UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.classad.types import Value

BLANKS = " \t\n\r\v\f"


def _pieces(text: str, delimiters: str) -> list[str]:
    if not delimiters:
        return [text]
    return text.translate(dict.fromkeys(map(ord, delimiters), delimiters[0])).split(delimiters[0])


def words(text: str, delimiters: str) -> list[str]:
    return [word for piece in _pieces(text, delimiters) if (word := piece.strip(BLANKS))]


@function("split", STRING, wrong=always_error, slow=True)
def split(text: str, delimiters: str = ", \t") -> Value:
    """A run of delimiters counts as one, except that a repeated visible delimiter encloses an empty item."""
    items: list[Value] = []
    position, last_visible = 0, None
    for piece in _pieces(text, delimiters):
        position += len(piece) + 1
        delimiter = text[position - 1 : position]
        if piece or delimiter == last_visible:
            items.append(piece)
        if delimiter not in BLANKS:
            last_visible = delimiter
    return items


@function("splitUserName", STRING, wrong=always_error)
def split_user_name(name: str) -> Value:
    return [*name.partition("@")[::2]]


@function("splitSlotName", STRING, wrong=always_error)
def split_slot_name(name: str) -> Value:
    return split_user_name(name) if "@" in name else ["", name]


def _summary(name: str, summarize: Callable[[list[Value]], Value], if_empty: Value) -> None:
    @function(name, STRING, wrong=always_error, slow=True)
    def summary(text: str, delimiters: str = " ,") -> Value:
        numbers: list[Value] = [
            as_integer(word) if re.fullmatch(r"[-+0-9]+", word) else as_real(word) for word in words(text, delimiters)
        ]
        return summarize(numbers) if numbers else if_empty


_summary("stringListSum", lists.total, 0.0)
_summary("stringListAvg", lists.average, 0.0)
_summary("stringListMin", lists.smallest, UNDEFINED)
_summary("stringListMax", lists.largest, UNDEFINED)


@function("stringListSize", STRING, wrong=always_error, slow=True)
def list_size(text: str, delimiters: str = " ,") -> int:
    return len(words(text, delimiters))


@function("stringListsIntersect", STRING, slow=True)
def lists_intersect(left: str, right: str, delimiters: str = "") -> bool:
    ours, theirs = (set(_pieces(text, delimiters or " ,")) for text in (left, right))
    return bool(ours & theirs - {""})


def _containment(name: str, *, subset: bool, fold: Callable[[str], str]) -> None:
    @function(name, anything, slow=True)
    def contained(wanted: Value, among: Value, delimiters: Value = UNDEFINED) -> Value:
        part, whole = ("" if text is UNDEFINED else STRING(text) for text in (wanted, among))
        between = " ,\t\r\n" if delimiters is UNDEFINED else STRING(delimiters)
        if wanted is UNDEFINED and among is UNDEFINED:
            return UNDEFINED
        needed = words(part, between) if subset else [part]
        return set(map(fold, needed)) <= set(map(fold, words(whole, between)))


_containment("stringListMember", subset=False, fold=str)
_containment("stringListIMember", subset=False, fold=to_lower)
_containment("stringListSubsetMatch", subset=True, fold=str)
_containment("stringListISubsetMatch", subset=True, fold=to_lower)
