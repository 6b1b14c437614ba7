"""The line that was most likely meant, where one was quoted as for a shell, or pasted from a typeset page."""

from __future__ import annotations

import re

from roost.condor.language.quoting import is_new_syntax, split_arguments
from roost.core.words import join_words
from roost.errors import QUOTE_LIMIT, InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.job import Job

_PLAIN = str.maketrans({"\u2014": "--"} | dict(zip("\u201c\u201d\u2018\u2019\u2013\u00a0", "\"\"''- ", strict=True)))
_NEVER_QUOTED = (
    "executable initialdir input output error log universe getenv notification should_transfer_files"
    " when_to_transfer_output"
)
_PIECE = r"""\\(")|"([^"]*)"?|(?<!\w)'([^']*)'?|(.)"""
_GROUPED = r"""(?:^|[\s=])'[^']*'(?:\s|$)"""


def advice_on(job: Job, name: str) -> str:
    """Such as "write: key = value", or "" if no better line is known. Macros stay as they were typed."""
    macro = job.macro(name)
    if macro is None or len(macro.value) > QUOTE_LIMIT or "\n" in macro.value:
        return ""
    text = macro.value.translate(_PLAIN)
    if name in ("arguments", "environment") and is_misquoted(name, text):
        words = _as_in_a_shell(text if name == "arguments" or is_new_syntax(text) else text.replace(";", " "))
        text = '"' + join_words(words).replace('"', '""') + '"'
    elif is_misquoted(name, text):
        text = text[1:-1]
    key = re.sub(r"(?i)^my\.", "+", macro.name)
    return f"write: {key} = {text}" if text != macro.value else ""


def is_misquoted(name: str, text: str) -> bool:
    """Whether the value is refused for its quotes, or would not be read as a shell's user expects."""
    if name not in ("arguments", "environment"):
        return name in _NEVER_QUOTED.split() and len(text) > 2 and text[0] == text[-1] and text[0] in "\"'"
    if name == "environment" and not is_new_syntax(text):
        return bool(re.search(r"""[^;\s]\s+[A-Z_][A-Z0-9_]*=|=(["'])[^;]*\1\s*(?:;|$)""", text))
    try:
        split_arguments(text)
    except InputError:
        return True
    return not is_new_syntax(text) and bool(re.search(_GROUPED, text))


def _as_in_a_shell(text: str) -> list[str]:
    """But a quote that is left open ends with the line, and an apostrophe is a letter."""
    if is_new_syntax(text) and not re.match(r'"[^"]*[^"\s]"\s', text):  # Then the first quote wraps the whole value.
        text = text[1:].removesuffix('"')
    words: list[str] = []
    between = True
    for piece in re.finditer(_PIECE, text):
        if not (is_gap := bool(piece[4]) and piece[4].isspace()):
            words += [""] * between
            words[-1] += piece[piece.lastindex or 0]
        between = is_gap
    return words
