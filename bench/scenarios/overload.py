from argparse import Namespace
from statistics import median

from ..gunicorn import threaded_gunicorns_behind
from ..model import Report, Scenario
from ..report import milliseconds
from ..visits import Crowd, Visit, times_of

SLOTS, WORK_SECONDS, PATIENCE_SECONDS, SECONDS = 8, 0.1, 1, 12
CAPACITY = round(SLOTS / WORK_SECONDS)  # requests a second
RATE = 4 * CAPACITY
COLUMNS = ("Proxy", "Answered in time", "Of capacity", "Median answered", "Refused", "Left")


def measure(peer: str, options: Namespace) -> list[Visit]:
    with threaded_gunicorns_behind(peer, options.bin, threads=SLOTS) as (port, _):
        return Crowd(port, WORK_SECONDS, PATIENCE_SECONDS).at_rate(RATE, SECONDS)


def goodput(visits: list[Visit]) -> float:
    """As a share of capacity. Answers that come once the load has ended do not count."""
    return sum(visit.status == 200 and number / RATE + visit.seconds <= SECONDS
               for number, visit in enumerate(visits)) / (CAPACITY * SECONDS)


def cells(visits: list[Visit]) -> tuple[str, ...]:
    served = times_of(visits, 200)
    return (f"{len(served):,}", f"{goodput(visits):.0%}", milliseconds(median, served),
            f"{len(times_of(visits, 503)):,}", f"{len(times_of(visits, None)):,}")


def run(peers: list[str], options: Namespace) -> Report:
    trials = {peer: measure(peer, options) for peer in peers}
    return Report(
        f"{RATE} requests a second for {SECONDS} s; {SLOTS} slots, {WORK_SECONDS * 1000:.0f} ms each; "
        f"clients leave after {PATIENCE_SECONDS} s",
        [COLUMNS, *((peer, *cells(visits)) for peer, visits in trials.items())],
        all(goodput(visits) >= 0.9 for peer, visits in trials.items()
            if peer.startswith("proxyd") and peer != "proxyd-fifo"))


SCENARIO = Scenario("four times the application's capacity, from clients that do not wait long",
                    ("haproxy", "proxyd-fifo", "proxyd", "proxyd-threads"), run)
