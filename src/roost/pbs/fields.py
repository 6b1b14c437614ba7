"""Small pieces for writing a job's attributes in the form that the server takes (see `roost.core.description`)."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Attributes = dict[str, Any]

_ESCAPES = {code: f"\\{code:03o}" for code in range(1, 32)} | {ord("\\"): "\\\\", ord('"'): '\\"'}


def expression(text: str) -> dict[str, str]:
    return {"expr": text}


def literal(text: str) -> str:
    """The text as a ClassAd string. Loading the ClassAd printer for this would slow every command's start."""
    return f'"{text.translate(_ESCAPES)}"'
