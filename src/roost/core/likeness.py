"""Submissions made in a loop are mostly alike, down to their environments. So they share what they have in common.

Nothing here changes what a description means: it only saves memory, and the time to read the same field again.
"""

from collections.abc import Callable
from functools import lru_cache

from roost.classad import Expr
from roost.classad.types import Value
from roost.core.description import Description, Field, Part

LONGEST_SHARED = 64 * 1024
LONGEST_NAMES = 4096  # Of an ad that is remembered, in all.

Constants = dict[str, Value | Expr]  # By lower-case name.
Reader = Callable[[str, Field], Value | Expr]

_UNREAD = object()


def shared(text: str) -> str:
    """An equal text that others hold already, if there is one."""
    return _first_seen(text) if len(text) <= LONGEST_SHARED else text


def _shared_field(field: Field) -> Field:
    if type(field) is dict and len(field) == 1:
        ((kind, text),) = field.items()
        if kind in ("expr", "text", "source") and type(text) is str and len(text) <= LONGEST_SHARED:
            return _first_seen_as(kind, text)
    return shared(field) if type(field) is str else field


@lru_cache(maxsize=256)
def _first_seen(text: str) -> str:
    return text


@lru_cache(maxsize=64)
def _first_seen_as(kind: str, text: str) -> Field:
    return {kind: text}


def share_the_rest(description: Description) -> None:
    """All but its ad. What it then holds is replaced, and never changed in place."""
    description.path = shared(description.path)
    if _are_short_texts(description.search_paths):
        description.search_paths = _first_seen_paths(*description.search_paths.items())
    if len(description.parts) == 1 and not (part := description.parts[0]).columns and _are_short_texts(part.ad):
        description.parts = _first_seen_parts(part.count, part.first, part.stride, part.repeat, *part.ad.items())


def _are_short_texts(fields: dict[str, Field]) -> bool:
    size = 0
    for name, field in fields.items():
        size += len(name) + len(field) if type(field) is str else LONGEST_SHARED
    return size < LONGEST_SHARED


@lru_cache(maxsize=16)
def _first_seen_paths(*items: tuple[str, str]) -> dict[str, str]:
    return dict(items)


@lru_cache(maxsize=16)
def _first_seen_parts(count: int, first: int, stride: int, repeat: int, *items: tuple[str, str]) -> list[Part]:
    return [Part(count, first, stride, repeat, dict(items))]


def read_constants(ad: dict[str, Field], read: Reader) -> tuple[dict[str, Field], Constants, dict[str, Field]]:
    """An ad to keep in place of this one, the values of its constants, and the fields that are left to read.

    The values are only lent, until the next call.
    """
    names = tuple(ad)
    precedent = _precedent(names) if sum(map(len, names)) <= LONGEST_NAMES else None
    if precedent is None:
        return ad, {}, ad
    others = precedent.become(ad, read)
    return precedent.fields | others, precedent.constants, others


class _Precedent:
    """The constants of the last ad that had these names."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.fields: dict[str, Field] = dict.fromkeys(names, _UNREAD)
        self.constants: Constants = {}
        self._keys = {name: name.lower() for name in names}

    def become(self, ad: dict[str, Field], read: Reader) -> dict[str, Field]:
        """Gives the ad's other fields."""
        others = {}
        for (name, last), given in zip(self.fields.items(), ad.values(), strict=True):
            if type(given) is type(last) and given == last:
                continue
            field = _shared_field(given)
            if _is_constant(field):
                self.constants[self._keys[name]], self.fields[name] = read(name, field), field
            else:
                self.constants.pop(self._keys[name], None)
                self.fields[name], others[name] = _UNREAD, field
        return others


@lru_cache(maxsize=16)
def _precedent(names: tuple[str, ...]) -> _Precedent | None:
    """None if an attribute is spelt in two ways, since its fields must then be read in order."""
    return _Precedent(names) if len(set(map(str.lower, names))) == len(names) else None


def _is_constant(field: Field) -> bool:
    """A real does not count, because 0.0 would pass for -0.0."""
    text = field.get("expr") if type(field) is dict and len(field) == 1 else field
    return type(field) in (int, bool) or (type(text) is str and len(text) <= LONGEST_SHARED)
