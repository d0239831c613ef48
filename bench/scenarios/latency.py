from argparse import Namespace
from statistics import median

from ..model import Report, Scenario, Spread
from ..stage import Stage, in_turns
from ..steady import Timings, steady_requests
from ..workloads import WORKLOADS
from ..wrk import wrk

SMALL = WORKLOADS["small"]
ROOM = 16384  # connections
COLUMNS = ("Proxy", "p50 ms", "p99 ms", "Range", "Requests/s", "Milliseconds with a request", "Failed")


def cells(turns: list[Timings]) -> tuple[str, ...]:
    return (f"{median(turn.percentile_ms(50) for turn in turns):.2f}",
            *Spread.of([turn.percentile_ms(99) for turn in turns]).cells(),
            f"{median(turn.rate for turn in turns):,.0f}",
            f"{median(turn.evenness for turn in turns):.0%}",
            str(sum(turn.failures for turn in turns)))


def run(peers: list[str], options: Namespace) -> Report:
    results: dict[str, list[Timings]] = {name: [] for name in peers}
    with Stage(options.bin, SMALL.body_bytes) as stage:
        proxies = [stage.start_for(SMALL, name, ROOM) for name in dict.fromkeys(("nginx", *peers))]
        loads = {proxy.name: proxy.load(options.seconds) for proxy in proxies}
        flat_out = wrk(loads["nginx"], "--connections=128")
        most = flat_out.requests / flat_out.seconds
        thousands = max(1, round(most / 2000))
        for order in in_turns(peers, options.rounds):
            for name in order:
                results[name].append(steady_requests(loads[name], thousands))
    return Report(f"{thousands},000 requests a second, where nginx's maximum was {most:,.0f}; "
                  f"median and range of {options.rounds} turns of {options.seconds} s",
                  [COLUMNS, *((name, *cells(turns)) for name, turns in results.items())],
                  not any(turn.failures for turns in results.values() for turn in turns), stage.configs)


SCENARIO = Scenario("1 KiB responses at a fixed rate, half of nginx's maximum",
                    ("nginx", "proxyd-io_uring", "proxyd-epoll"), run, seconds=2, rounds=3)
