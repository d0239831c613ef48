"""The one table of all the loads."""
import textwrap
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial

from .model import Costs
from .report import table
from .workloads import WORKLOADS, Workload

IO_URING, EPOLL = "proxyd-io_uring", "proxyd-epoll"
COLUMNS = ("Load", "What it is", "proxyd µs", "Cheapest peer", "Its µs", "Ratio (range)", "Target", "Met",
           "epoll µs", "epoll ratio (range)")

fill = partial(textwrap.fill, width=120, subsequent_indent="  ", break_on_hyphens=False)


class Verdict(Enum):
    MET = "yes"
    MISSED = "no"
    FAILED = "failed"
    UNKNOWN = "-"


def judge(workload: Workload, costs: Costs) -> Verdict:
    """The target is for io_uring. A peer that failed or did not run might have been the cheapest."""
    if IO_URING in costs.faults:
        return Verdict.FAILED
    ratio = costs.ratio(IO_URING, workload.target_peer)
    needed = (workload.target_peer,) if workload.target_peer else workload.peers
    if ratio is None or any(costs.ratio(peer) is None for peer in needed):
        return Verdict.UNKNOWN
    return Verdict.MET if ratio.median <= workload.target else Verdict.MISSED


def cost_cell(costs: Costs, name: str | None) -> str:
    if name is None or name not in costs.by_proxy:
        return "-"
    return "failed" if name in costs.faults else f"{costs.by_proxy[name].median:.1f}"


def ratio_cell(costs: Costs, name: str, to: str | None = None) -> str:
    ratio = costs.ratio(name, to)
    return "{} ({})".format(*ratio.cells()) if ratio else "-"


def row(workload: Workload, costs: Costs) -> tuple[str, ...]:
    return (workload.summary, cost_cell(costs, IO_URING), costs.baseline or "-",
            cost_cell(costs, costs.baseline), ratio_cell(costs, IO_URING), workload.target_text,
            judge(workload, costs).value, cost_cell(costs, EPOLL), ratio_cell(costs, EPOLL))


def notes(loads: dict[str, Costs]) -> Iterator[str]:
    by_length: dict[tuple[int, int], list[str]] = {}
    for name, costs in loads.items():
        by_length.setdefault((costs.rounds, costs.seconds), []).append(f"`{name}`")
    usual = max(by_length, key=lambda length: len(by_length[length]))
    yield "Rounds: {}, with turns of {} s.".format(*usual) + "".join(
        f" For {', '.join(names)}: {rounds}, with turns of {seconds} s."
        for (rounds, seconds), names in by_length.items() if (rounds, seconds) != usual)
    for name, costs in loads.items():
        if sizes := [f"{cost.gzip_bytes:,} from {proxy}" for proxy, cost in costs.by_proxy.items()
                     if cost.gzip_bytes and not cost.fault]:
            yield f"In `{name}`, {WORKLOADS[name].body_bytes:,} bytes became {', '.join(sizes)}."
        peer = WORKLOADS[name].target_peer
        if peer and peer != costs.baseline and costs.ratio(IO_URING, peer):
            yield (f"In `{name}`, {peer} took {cost_cell(costs, peer)} µs, and proxyd's ratio to it is "
                   f"{ratio_cell(costs, IO_URING, peer)}.")
        yield from (f"In `{name}`, {proxy} failed: {fault}." for proxy, fault in costs.faults.items())


def summary(loads: dict[str, Costs], label: Callable[[str], str] = "`{}`".format) -> str:
    """In Markdown. `label` makes a load's first cell from its name."""
    rows = [(label(name), *row(WORKLOADS[name], costs)) for name, costs in loads.items()]
    return table([COLUMNS, *rows]) + "\n\n" + "\n".join(fill(f"- {note}") for note in notes(loads))


def losses(loads: dict[str, Costs]) -> str:
    """A Markdown list of the loads on which proxyd is not the cheapest."""
    def lost(proxy: str) -> Iterator[str]:
        for name, costs in loads.items():
            if proxy in costs.faults:
                yield f"`{name}` (failed)"
            elif (ratio := costs.ratio(proxy)) and ratio.median > 1:
                yield f"`{name}` ({ratio.median:.2f})"

    def item(loop: str, names: str) -> str:
        return f"- On {loop}, " + (f"proxyd loses {names}." if names else "proxyd loses none of the loads.")

    return "\n".join(fill(item(loop, ", ".join(lost(proxy))))
                     for loop, proxy in (("io_uring", IO_URING), ("epoll", EPOLL)))
