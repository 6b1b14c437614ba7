"""Faults of a script that show without running it, whichever dialect is to run it."""

from __future__ import annotations

import os
import re

from roost.errors import quote, shorten

_INERT = r"""\\.|"[^"]*"?|'[^']*'?|(?<!\S)#.*"""
_PASTED = r"""(?<=\s)[\u2010-\u2015\u2212]-?\w+|(?<![^\s=])[\u201c\u201d\u2018\u2019]\S*"""


def missing_interpreter(first_line: str) -> str:
    """A sentence's ending, if the `#!` line names a program that this shell could not start."""
    program, *words = first_line[2:].replace("\0", "").split() or [""]
    if not first_line.startswith("#!"):
        return ""
    if not os.path.exists(program):
        return f"starts with #!{shorten(program)}, which is not on this machine"
    if os.path.basename(program) == "env" and words and re.fullmatch(r"\w[\w.+-]*", words[0]):
        from shutil import which

        if not which(words[0]):
            return f"is to be run by {shorten(words[0])}, which is not on your PATH"
    return ""


def pasted_into(command: str) -> str:
    """A sentence, if a line of shell has a typographic dash or quote where the shell would need the plain one."""
    if command.isascii() or not (match := re.search(_PASTED, re.sub(_INERT, "_", command))):
        return ""
    if match[0][0] in "\u201c\u201d\u2018\u2019":
        return f"{quote(match[0])} starts with a typographic quote, which groups nothing: type a plain one"
    return f"{quote(match[0])} starts with a typographic dash (such as an en-dash): an option needs a plain hyphen"
