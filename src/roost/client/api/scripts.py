"""Commands that hand a script to a shell. An item must reach it as a variable, quoted to suit its place."""

import os
import re

SHELLS = ("sh", "bash", "dash", "zsh", "ksh")

# What opens a quotation, a substitution or a comment; what closes one; and an escaped character, which does neither.
_MARK = re.compile(r"""\\.|\$\(\(|\$\(|['"`()\n]|(?<![^\s;&|(])#""", re.DOTALL)
_CLOSERS = {"'": "'", '"': '"', "`": "`", "$(": ")", "(": ")", "$((": ")", "#": "\n"}


def position_in(words: list[str]) -> int | None:
    """Which word a shell will read as code, even behind a wrapper such as `env` or `nice`."""
    shell_at = next((at for at, word in enumerate(words) if os.path.basename(word) in SHELLS), len(words))
    at, has_script = shell_at + 1, False
    while at < len(words) and words[at].startswith(("-", "+")):
        letters = "" if words[at].startswith("--") else words[at]
        has_script |= "c" in letters
        at += 1 + letters.lower().count("o")  # As in -o pipefail.
    return at if has_script and at < len(words) else None


def variable_after(script: str, name: str) -> str:
    """How to go on from this much of a script with the variable's value, as part of one word."""
    opened, at = [""], 0
    while found := _MARK.search(script, at):
        mark, at, inside = found[0], found.end(), opened[-1]
        if mark == _CLOSERS.get(inside):
            opened.pop()
        elif inside in ("'", "#"):
            at = found.start() + 1  # A backslash escapes nothing here.
        elif mark == "$((":
            opened += [mark, mark]
        elif mark in _CLOSERS and (inside != '"' or mark in ("`", "$(")):
            opened.append(mark)
    value = f"${{{name}}}"
    if opened[-1] == "'":
        return f"'\"{value}\"'"
    return value if opened[-1] == '"' or "$((" in opened else f'"{value}"'
