"""An SVG chart of proxyd's CPU per request: a row for each load, and in it a bar for each event loop."""
from collections.abc import Iterator
from html import escape

from .model import Costs, is_proxyd
from .summary import EPOLL
from .workloads import WORKLOADS, Workload

WIDTH, MARGIN, HEADING_HEIGHT, LABEL_WIDTH = 860, 20, 100, 210
BAR_HEIGHT, BAR_STEP, ROW_GAP = 11, 13, 9
UNIT_WIDTH, LONGEST = 210, 2.6  # A longer bar is cut short, so that the others stay readable.

# The chart has its own background, since a page's theme need not be the one that the browser reports.
STYLE = """
text { font: 11px sans-serif; fill: #1f2328 } .title { font-weight: bold; font-size: 13px }
.name { font-weight: bold } .paper { fill: #fff } .ours { fill: #2f81f7 } .epoll { fill: #a5c9fb }
path { stroke: #1f2328; fill: none } .unit { stroke-dasharray: 3; opacity: .6 }
.target { stroke: #d1242f; stroke-width: 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } path { stroke: #e6edf3 } .paper { fill: #0d1117 } .epoll { fill: #3d5a80 }
}
"""


def x_of(ratio: float) -> float:
    return round(LABEL_WIDTH + min(ratio, LONGEST) * UNIT_WIDTH, 1)


def bar(name: str, costs: Costs, top: int) -> Iterator[str]:
    ratio = costs.ratio(name)
    if ratio is None:
        why = "failed" if name in costs.faults else "no peer to compare with"
        yield f'<text x="{LABEL_WIDTH}" y="{top + 10}">{escape(name)}: {why}</text>'
        return
    yield (f'<rect class="{"epoll" if name == EPOLL else "ours"}" x="{LABEL_WIDTH}" y="{top}" '
           f'width="{x_of(ratio.median) - LABEL_WIDTH:.1f}" height="{BAR_HEIGHT}">'
           f"<title>{escape(name)}</title></rect>")
    if x_of(ratio.least) < x_of(ratio.most):
        yield f'<path d="M{x_of(ratio.least)} {top + 3}v5m0 -2.5H{x_of(ratio.most)}m0 -2.5v5"/>'
    cut = "» " if ratio.most > LONGEST else ""
    yield f'<text x="{x_of(max(ratio.most, 1)) + 6:.1f}" y="{top + 10}">{cut}{ratio.median:.2f}</text>'


def target_on_scale(workload: Workload, costs: Costs) -> float | None:
    """The scale is of ratios to the cheapest peer, which need not be the one that the target names."""
    if workload.target_peer is None:
        return workload.target
    ratio = costs.ratio(workload.target_peer)
    return workload.target * ratio.median if ratio else None


def row(load: str, costs: Costs) -> Iterator[str]:
    workload, right = WORKLOADS[load], LABEL_WIDTH - 8
    yield f'<text class="name" x="{right}" y="10" text-anchor="end">{escape(load)}</text>'
    yield f'<text x="{right}" y="23" text-anchor="end">{escape(workload.summary.replace("`", ""))}</text>'
    for number, name in enumerate(filter(is_proxyd, costs.by_proxy)):
        yield from bar(name, costs, number * BAR_STEP)
    if target := target_on_scale(workload, costs):
        yield f'<path class="target" d="M{x_of(target)} -2v{BAR_HEIGHT + 3}"/>'


def heading() -> Iterator[str]:
    yield (f'<text class="title" x="{MARGIN}" y="28">'
           "proxyd's CPU per request, as a ratio to the cheapest other proxy. Shorter is better.</text>")
    yield (f'<text x="{MARGIN}" y="46">A bar is the median of the rounds, and its line is their range. '
           f"» marks one that goes past {LONGEST}.</text>")
    for left, style, name in ((MARGIN, "ours", "io_uring"), (MARGIN + 90, "epoll", "epoll")):
        yield f'<rect class="{style}" x="{left}" y="56" width="16" height="{BAR_HEIGHT}"/>'
        yield f'<text x="{left + 22}" y="66">{name}</text>'
    yield f'<path class="target" d="M{MARGIN + 168} 55v13"/><text x="{MARGIN + 176}" y="66">target</text>'
    yield f'<text x="{x_of(1)}" y="{HEADING_HEIGHT - 12}" text-anchor="middle">cheapest other proxy</text>'


def chart(loads: dict[str, Costs]) -> str:
    bars = max(2, *(sum(map(is_proxyd, costs.by_proxy)) for costs in loads.values()))
    row_height = bars * BAR_STEP + ROW_GAP
    height = HEADING_HEIGHT + len(loads) * row_height + MARGIN // 2
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>CPU per request</title><style>{STYLE}</style>",
        f'<rect class="paper" width="{WIDTH}" height="{height}" rx="6"/>',
        *heading(),
    ]
    for number, (load, costs) in enumerate(loads.items()):
        top = HEADING_HEIGHT + number * row_height
        parts += [f'<g transform="translate(0 {top})">', *row(load, costs), "</g>"]
    parts.append(f'<path class="unit" d="M{x_of(1)} {HEADING_HEIGHT - 8}v{len(loads) * row_height + 4}"/>')
    return "\n".join([*parts, "</svg>\n"])
