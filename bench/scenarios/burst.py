from argparse import Namespace
from statistics import mean

from ..gunicorn import threaded_gunicorns_behind
from ..model import Report, Scenario
from ..report import milliseconds
from ..visits import Crowd, Visit, times_of

REQUESTS, WORK_SECONDS, SLOTS, QUEUE_SIZE, WORKERS = 200, 0.2, 16, 48, 4
COLUMNS = ("Proxy", "Served", "Refused", "Mean served", "Worst served", "Worst refused")


def measure(peer: str, options: Namespace) -> list[Visit]:
    with threaded_gunicorns_behind(peer, options.bin, threads=SLOTS, workers=WORKERS,
                                   queue_size=QUEUE_SIZE) as (port, _):
        return Crowd(port, WORK_SECONDS, patience_seconds=10).at_once(REQUESTS)


def cells(visits: list[Visit]) -> tuple[str, ...]:
    served, refused = times_of(visits, 200), times_of(visits, 503)
    return (str(len(served)), str(len(refused)), milliseconds(mean, served), milliseconds(max, served),
            milliseconds(max, refused))


def is_exact(visits: list[Visit]) -> bool:
    room = SLOTS + QUEUE_SIZE
    return (len(times_of(visits, 200)), len(times_of(visits, 503))) == (room, REQUESTS - room)


def run(peers: list[str], options: Namespace) -> Report:
    trials = {peer: measure(peer, options) for peer in peers}
    return Report(
        f"{REQUESTS} requests of {WORK_SECONDS * 1000:.0f} ms; {SLOTS} slots, a queue of {QUEUE_SIZE}, "
        f"{WORKERS} workers",
        [COLUMNS, *((peer, *cells(visits)) for peer, visits in trials.items())],
        all(is_exact(visits) for peer, visits in trials.items() if peer.startswith("proxyd")))


SCENARIO = Scenario("more requests at once than the slots and the queue can hold",
                    ("proxyd", "proxyd-threads"), run)
