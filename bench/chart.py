"""An SVG chart of CPU per request: a panel for each load, and in it a bar for each proxy."""
import math
from collections.abc import Iterator
from html import escape

from .model import Spread, is_proxyd

COLUMNS, MARGIN, HEADING_HEIGHT = 2, 20, 66
PANEL_WIDTH, LABEL_WIDTH, TITLE_HEIGHT, ROW_HEIGHT = 410, 120, 26, 19
UNIT_WIDTH, LONGEST = 92, 2.5  # A longer bar is cut short, so that the others stay readable.

# The chart has its own background, since a page's theme need not be the one that the browser reports.
STYLE = """
text { font: 12px sans-serif; fill: #1f2328 } .title { font-weight: bold; font-size: 13px }
.paper { fill: #fff } .ours { fill: #2f81f7 } .other { fill: #afb8c1 }
path { stroke: #1f2328; fill: none } .unit { stroke-dasharray: 3; opacity: .5 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } path { stroke: #e6edf3 } .paper { fill: #0d1117 } .other { fill: #57606a }
}
"""


def x_of(ratio: float) -> float:
    return round(LABEL_WIDTH + min(ratio, LONGEST) * UNIT_WIDTH, 1)


def bar(name: str, ratio: Spread, top: int) -> Iterator[str]:
    colour = "ours" if is_proxyd(name) else "other"
    yield f'<text x="{LABEL_WIDTH - 8}" y="{top + 11}" text-anchor="end">{escape(name)}</text>'
    yield (f'<rect class="{colour}" x="{LABEL_WIDTH}" y="{top}" '
           f'width="{x_of(ratio.median) - LABEL_WIDTH:.1f}" height="14"/>')
    if x_of(ratio.least) < x_of(ratio.most):
        yield f'<path d="M{x_of(ratio.least)} {top + 4}v6m0 -3H{x_of(ratio.most)}m0 -3v6"/>'
    cut = "» " if ratio.most > LONGEST else ""
    yield f'<text x="{x_of(max(ratio.most, 1)) + 6:.1f}" y="{top + 11}">{cut}{ratio.median:.2f}</text>'


def panel(title: str, ratios: dict[str, Spread]) -> Iterator[str]:
    yield f'<text class="title" y="14">{escape(title)}</text>'
    for number, (name, ratio) in enumerate(ratios.items()):
        yield from bar(name, ratio, TITLE_HEIGHT + number * ROW_HEIGHT)
    yield f'<path class="unit" d="M{x_of(1)} {TITLE_HEIGHT - 3}v{len(ratios) * ROW_HEIGHT}"/>'


def chart(loads: dict[str, dict[str, Spread]]) -> str:
    panel_height = TITLE_HEIGHT + max(map(len, loads.values())) * ROW_HEIGHT + 6
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = HEADING_HEIGHT + math.ceil(len(loads) / COLUMNS) * panel_height + MARGIN // 2
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        f"<title>CPU per request</title><style>{STYLE}</style>",
        f'<rect class="paper" width="{width}" height="{height}" rx="6"/>',
        f'<text class="title" x="{MARGIN}" y="28">'
        "CPU per request, as a ratio to the cheapest other proxy. Shorter is better.</text>",
        f'<text x="{MARGIN}" y="47">A bar is the median of the rounds, and its line is their range. '
        f"» marks one that goes past {LONGEST}.</text>",
    ]
    for number, (title, ratios) in enumerate(loads.items()):
        row, column = divmod(number, COLUMNS)
        left, top = MARGIN + column * PANEL_WIDTH, HEADING_HEIGHT + row * panel_height
        parts += [f'<g transform="translate({left} {top})">', *panel(title, ratios), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
