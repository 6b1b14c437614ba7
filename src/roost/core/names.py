"""Which nodes a typed name can mean. Commands and the server follow this one rule, so it imports nothing."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection


def nodes_called(typed: str, names: Collection[str]) -> list[str]:
    """That very name, or else those that it is a short form of, or else its own short forms. Case is ignored."""
    if typed in names:
        return [typed]
    wanted = f"{typed.lower()}."
    dotted = {name: f"{name.lower()}." for name in names}
    return (
        [name for name in names if dotted[name] == wanted]
        or [name for name in names if dotted[name].startswith(wanted)]
        or [name for name in names if wanted.startswith(dotted[name])]
    )
