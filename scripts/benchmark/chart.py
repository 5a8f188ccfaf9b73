"""Draws the install times as an SVG bar chart."""

from __future__ import annotations

from html import escape

from .cases import CASES
from .measure import Row
from .report import duration, grouped, install_rows

COLOURS = {"torchpick": "#d9480f", "uv": "#5f6b7a", "pip": "#adb5bd"}
WIDTH, LEFT, LONGEST, STEP = 720, 150, 490, 17


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(row: Row, y: int, slowest: float) -> str:
    length = max(1.0, LONGEST * row.median / slowest)
    fill = COLOURS[row.tool]
    shape = f'<rect x="{LEFT}" y="{y - 11}" width="{length:.1f}" height="13" fill="{fill}"/>'
    label = text(LEFT - 8, y, row.tool, 'text-anchor="end"')
    return label + shape + text(LEFT + length + 6, y, duration(row.median))


def chart(rows: list[Row]) -> str:
    timed = [row for row in install_rows(rows) if row.is_timed]
    parts = [
        text(16, 24, "Median time on loopback; shorter is better. Each case has its own scale.")
    ]
    y, heading = 36, ""
    for (case, subject), tools in grouped(timed).items():
        if case != heading:
            y, heading = y + 20, case
            parts.append(text(16, y, CASES[case].title.replace("`", ""), 'font-weight="bold"'))
        slowest = max(row.median for row in timed if row.group == case)
        parts.append(text(24, y + STEP + 2, subject))
        for row in tools.values():
            y += STEP
            parts.append(bar(row, y + 2, slowest))
        y += 8
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 12}" '
        'font-family="sans-serif" font-size="12" fill="#212529">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
