"""The layout of `--help` in both dialects: wrapped to a terminal, and in a pipe a line for each flag, for grep."""

import shutil
import sys
import textwrap

WIDEST_FLAG = 30
NARROWEST_TEXT = 30


def columns() -> int:
    return max(shutil.get_terminal_size().columns, NARROWEST_TEXT) if sys.stdout.isatty() else sys.maxsize


def help_text(usage: str, summary: str, flags: list[tuple[str, str]], absent: str = "", example: str = "") -> str:
    """`flags` are synopses and their meanings. `absent` names the original's flags that Roost refuses."""
    width = columns()

    def wrapped(text: str, first: str = "", later: int = 0) -> list[str]:
        return textwrap.wrap(text, width, initial_indent=first, subsequent_indent=" " * later, break_on_hyphens=False)

    indent = min(WIDEST_FLAG, max((len(flag) for flag, _ in flags), default=0)) + 4
    rows = []
    for flag, meaning in flags:
        if width - max(indent, len(flag) + 4) >= NARROWEST_TEXT:
            rows += wrapped(meaning, f"  {flag}  ".ljust(indent), indent)
        else:
            rows += wrapped(flag, "  ", 4) + wrapped(meaning, " " * 6, 6)
    head = [piece for line in usage.splitlines() for piece in wrapped(line, later=7)] + wrapped(summary)
    parts = head, rows, wrapped(example, "Example: ", 9), wrapped(absent, "Not in Roost: ", 2)
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"
