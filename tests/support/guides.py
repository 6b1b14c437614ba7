"""The examples in docs/guides, for the tests that run them."""

import re
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "docs/guides"


def blocks(guide, heading=None):
    """The language and text of each fenced block in a guide, or in one section of it."""
    text = (FOLDER / guide).read_text(encoding="utf-8")
    if heading:
        text = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found, f"no examples in {guide}: {heading}"
    return found


def check_transcripts(sh, guide):
    """Type each command of the guide's `console` blocks, and expect what it shows."""
    shown = "".join(text for language, text in blocks(guide) if language == "console")
    exchanges = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", shown, re.MULTILINE)
    assert exchanges, f"no transcript in {guide}"
    for command, said in exchanges:
        assert sh(f"exec 2>&1; {command}").stdout == said
