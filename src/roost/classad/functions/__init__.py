"""The built-in functions. Importing a family enters its functions in the table."""

from __future__ import annotations

from roost.classad.compiler import constant
from roost.classad.functions import clock, control, lists, numbers, patterns, strings, system, words  # noqa: F401
from roost.classad.functions.table import FUNCTIONS
from roost.classad.values import ERROR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.classad.expr import Call
    from roost.classad.types import Code


def translate_call(call: Call) -> Code:
    """An unknown function, or a wrong number of arguments, is not a syntax error. Its value is `error`."""
    function = FUNCTIONS.get(call.key)
    if function is None or len(call.children) not in function.counts:
        return constant(ERROR)
    return function.translate(*call.children)
