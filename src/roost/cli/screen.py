"""Lines for a person's terminal, which are also right in a pipe.

A terminal gets colour unless NO_COLOR is set, bars if there is room, and lines that fit. A pipe gets the same words
with no colour, no bars and no line cut or wrapped, so that grep and awk find a row whole.
"""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from roost.condor.text import one_line

GAP = "  "


class Screen:
    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, emoji=False)
        self.is_terminal = self.console.file.isatty()

    @property
    def width(self) -> int:
        return self.console.width if self.is_terminal else 10**6

    def line(self, text: Text | str = "") -> None:
        """Rich would swallow a broken pipe, which `run` must see."""
        with self.console.capture() as capture:
            self.console.print(text, soft_wrap=True)
        shown = capture.get().encode(self.console.encoding, "replace").decode(self.console.encoding)
        print(shown, end="", flush=True)

    def paragraph(self, text: Text | str, lead: Text | str = "") -> None:
        """Wrapped at words, with later lines indented as far as `lead` reaches."""
        text, lead = (Text(one_line(it)) if isinstance(it, str) else it for it in (text, lead))
        pieces = text.wrap(self.console, max(10, self.width - lead.cell_len)) if self.is_terminal else [text]
        for piece in pieces:
            piece.rstrip()
            self.line(lead + piece)
            lead = Text(" " * lead.cell_len)

    def bar(self, cells: int, whole: float, *parts: tuple[float, str]) -> Text:
        """`parts` are amounts and their colours. Each has a glyph too, and one that is not nothing gets a cell."""
        glyphs, rest = ("#x=", ".") if self.console.options.ascii_only else ("━╳╍", "·")  # noqa: RUF001
        sizes = [max(1, int(cells * amount / whole)) if amount > 0 and whole > 0 else 0 for amount, _ in parts]
        if 0 < whole <= sum(amount for amount, _ in parts) or sum(sizes) > cells:
            sizes[sizes.index(max(sizes))] += cells - sum(sizes)
        filled = ((glyph * size, colour) for glyph, size, (_, colour) in zip(glyphs, sizes, parts, strict=False))
        return Text.assemble(*filled, (rest * (cells - sum(sizes)), "dim"))


def cell(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def aligned(rows: Sequence[Sequence[Text]], right: Iterable[int] = ()) -> list[Text]:
    """Rows as columns. Those numbered in `right` end together, and one that is empty throughout takes no room."""
    widths, right = [max(it.cell_len for it in column) for column in zip(*rows, strict=True)], set(right)
    lines = []
    for row in rows:
        padded = []
        for place, (text, width) in enumerate(zip(row, widths, strict=True)):
            blank = " " * (width - text.cell_len)
            padded += [Text.assemble(*((blank, text) if place in right else (text, blank)))] if width else []
        lines.append(line := Text(GAP).join(padded))
        line.rstrip()
    return lines
