"""A bar chart of jobs per second, as SVG.

A page cannot tell an image its colours, so there is no background, and every colour is a middle tone that shows on
both white and black.
"""

from xml.sax.saxutils import escape

from benchmarks.report import number
from benchmarks.results import Figure

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 640, 140, 60, 36, 28, 18
INK, STRONG, QUIET = "#737c87", "#2f81f7", "#8c959f"


def bar_chart(title: str, figures: list[Figure], highlight: str) -> str:
    figures = sorted(figures, key=lambda figure: -figure.median)
    height = TOP + ROW * len(figures)
    summary = "; ".join(f"{figure.label} {number(figure.median)}" for figure in figures)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"',
        f'  role="img" font-family="system-ui, sans-serif" font-size="14" fill="{INK}">',
        f"<title>{escape(title)}: {escape(summary)}</title>",
        f'<text x="{LEFT}" y="20" font-weight="600">{escape(title)}</text>',
    ]
    for place, figure in enumerate(figures):
        top, length = TOP + ROW * place, max((WIDTH - LEFT - RIGHT) * (figure / figures[0]), 1)
        colour = STRONG if figure.label == highlight else QUIET
        lines += [
            f'<g fill="{STRONG}" font-weight="600">' if colour == STRONG else "<g>",
            f'  <text x="{LEFT - 10}" y="{top + 14}" text-anchor="end">{escape(figure.label)}</text>',
            f'  <rect x="{LEFT}" y="{top}" width="{length:.1f}" height="{BAR}" rx="2" fill="{colour}"/>',
            f'  <text x="{LEFT + length + 8:.1f}" y="{top + 14}">{number(figure.median)}</text>',
            "</g>",
        ]
    return "\n".join([*lines, "</svg>", ""])
