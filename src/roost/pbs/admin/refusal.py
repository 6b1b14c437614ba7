"""What qmgr and its kin turn down, in Torque's words and then in ours."""

from __future__ import annotations

from roost.errors import InputError, RefusedError, RoostError
from roost.pbs import refusals
from roost.pbs.records import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.pbs.options import Given, Syntax

# Where the words depend on the kind of object. The others are in `refusals`.
_WORDS = {
    ("queue", "busy"): refusals.message("busy_queue"),
    ("queue", "incomplete"): "Cannot enable queue, incomplete definition",
    ("node", "exists"): "Node name already exists",
    ("node", "unknown_attribute"): "Unknown node-attribute ",
    ("node", "bad_value"): "Illegal value for ",
    ("node", "unknown_node"): refusals.message("unknown_node", "cannot locate specified node"),
}
_NAMING_THE_ATTRIBUTE = ("unknown_attribute", "unknown_resource", "immutable", "bad_value")


def torque_words(kind: str, refusal: RefusedError) -> str:
    subject = one_line(refusal.subject)
    if refusal.code == "unknown_queue":
        return refusals.message("unknown_queue", f"cannot locate queue {subject}")
    if refusal.code == "unknown_server":
        return f"cannot connect to server {subject}"
    words = _WORDS.get((kind, refusal.code)) or refusals.message(refusal.code)
    return f"{words} {subject}" if refusal.code in _NAMING_THE_ATTRIBUTE else words


def in_both_words(kind: str, refusal: RefusedError, status: int) -> RoostError:
    return RoostError(torque_words(kind, refusal), fix=refusals.explained(refusal), status=status)


def parse_options(syntax: Syntax, arguments: list[str]) -> Given:
    """The admin's commands end with 1 on a wrong option, where the commands for jobs end with 2."""
    try:
        return syntax.parse(arguments)
    except InputError as error:
        error.status = 1
        raise
