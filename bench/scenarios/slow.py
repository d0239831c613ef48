import contextlib
import math
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass

from ..application import PAGE
from ..gunicorn import gunicorn_behind
from ..model import GUNICORN_ALONE, Report, Scenario, positive
from ..paced import Latencies, paced_requests
from ..slowhttptest import MODES, Connections, Mode, count_connections, slow_clients

RATE = 200
# A slow reader can take a socket and a spool file, so 10,000 do not fit in one process of 20,000 descriptors.
WORKERS = 2
COLUMNS = ("Mode", "Server", "Served", "p99 undisturbed", "p99 opening", "p99 disturbed", "Ratio",
           "Connected", "Accepted")


@dataclass(frozen=True)
class Trial:
    undisturbed: Latencies
    opening: Latencies
    disturbed: Latencies
    held: Connections

    @property
    def ratio(self) -> float:
        return self.disturbed.p99 / self.undisturbed.p99

    @property
    def beside_slow_clients(self) -> Latencies:
        return Latencies(self.opening.seconds + self.disturbed.seconds)

    def is_unharmed_by(self, connections: int) -> bool:
        normal = self.beside_slow_clients
        return normal.served == len(normal.seconds) and self.ratio <= 2 and self.held.accepted >= connections

    def cells(self) -> tuple[str, ...]:
        normal = self.beside_slow_clients
        p99s = (phase.p99 for phase in (self.undisturbed, self.opening, self.disturbed))
        return (f"{normal.served:,} of {len(normal.seconds):,}",
                *(f"{p99 * 1000:.2f} ms" if math.isfinite(p99) else "failed" for p99 in p99s),
                f"{self.ratio:.2f}" if math.isfinite(self.ratio) else "-",
                *(f"{count:,}" for count in self.held))


def measure(peer: str, mode: Mode, options: Namespace) -> Trial:
    opening = mode.opening_seconds(options.connections)
    with gunicorn_behind(peer, options.bin, WORKERS) as port:
        paced_requests(port, PAGE, RATE, 1)  # lets every worker start
        undisturbed = paced_requests(port, PAGE, RATE, options.seconds)
        with slow_clients(port, mode, options.connections, most_seconds=opening + options.seconds + 10):
            seconds = paced_requests(port, PAGE, RATE, opening + options.seconds).seconds
            held = count_connections(port)
    return Trial(undisturbed, Latencies(seconds[:opening * RATE]), Latencies(seconds[opening * RATE:]), held)


@contextlib.contextmanager
def ahead_of_slow_clients() -> Iterator[str]:
    """Even at idle priority, slowhttptest keeps its core for milliseconds, which would count as latency."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        priority = "real-time priority"
    except PermissionError:
        priority = "normal priority, so slowhttptest's own work shows in the p99"
    try:
        yield priority
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def run(peers: list[str], options: Namespace) -> Report:
    with ahead_of_slow_clients() as priority:
        trials = {(mode, peer): measure(peer, MODES[mode], options)
                  for mode in options.mode or MODES for peer in peers}
    return Report(
        f"{options.connections:,} slow connections; {RATE} normal requests a second, "
        f"for {options.seconds} s; {priority}",
        [COLUMNS, *((*names, *trial.cells()) for names, trial in trials.items())],
        all(trial.is_unharmed_by(options.connections)
            for (_, peer), trial in trials.items() if peer.startswith("proxyd")))


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("slow")
    group.add_argument("--mode", action="append", choices=MODES, help="may repeat (default: all)")
    group.add_argument("--connections", type=positive, default=10_000, help="slow ones (default: 10000)")


SCENARIO = Scenario("normal requests to gunicorn while slowhttptest holds connections",
                    (GUNICORN_ALONE, "nginx", "proxyd"), run, add_options)
