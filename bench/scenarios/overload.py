from argparse import Namespace
from dataclasses import dataclass
from statistics import median

from ..gunicorn import threaded_gunicorns_behind
from ..model import Report, Scenario, is_proxyd
from ..report import milliseconds, table
from ..visits import Crowd, Visit, times_of

SLOTS, SECONDS = 8, 12
COLUMNS = ("Load", "Proxy", "Answered in time", "Of capacity", "Median answered", "Worst answered", "Refused",
           "Left")


@dataclass(frozen=True)
class Overload:
    """Clients that come at a multiple of capacity, and leave if the answer is late."""
    factor: int
    work_seconds: float = 0.1
    patience_seconds: float = 1

    def __str__(self) -> str:
        return f"{self.factor} times capacity"

    @property
    def rate(self) -> int:
        return round(self.factor * SLOTS / self.work_seconds)

    def send(self, port: int) -> list[Visit]:
        return Crowd(port, self.work_seconds, self.patience_seconds).at_rate(self.rate, SECONDS)

    def goodput(self, visits: list[Visit]) -> float:
        """As a share of capacity. Answers that come once the load has ended do not count."""
        return sum(visit.status == 200 and number / self.rate + visit.seconds <= SECONDS
                   for number, visit in enumerate(visits)) * self.work_seconds / (SLOTS * SECONDS)

    def share_of_capacity(self, visits: list[Visit]) -> str:
        return f"{self.goodput(visits):.0%}"

    def holds(self, peer: str, visits: list[Visit]) -> bool:
        return peer == "proxyd-fifo" or self.goodput(visits) >= (0.85 if peer == "proxyd-auto" else 0.9)


@dataclass(frozen=True)
class PatientCallers:
    """Callers with one request at a time each, who wait for longer than the queue's timeout."""
    count: int
    work_seconds: float
    patience_seconds: float = 30

    def __str__(self) -> str:
        return f"{self.count} patient, {self.work_seconds * 1000:.0f} ms"

    def send(self, port: int) -> list[Visit]:
        return Crowd(port, self.work_seconds, self.patience_seconds).in_turn(self.count, SECONDS)

    def share_of_capacity(self, _visits: list[Visit]) -> str:
        return "-"

    def holds(self, _peer: str, visits: list[Visit]) -> bool:
        return all(visit.status == 200 for visit in visits)


Load = Overload | PatientCallers
LOADS: tuple[Load, ...] = (Overload(4), Overload(10), PatientCallers(32, 0.01), PatientCallers(400, 0.1))


def measure(load: Load, peer: str, options: Namespace) -> list[Visit]:
    with threaded_gunicorns_behind(peer, options.bin, threads=SLOTS) as (port, _):
        return load.send(port)


def cells(load: Load, visits: list[Visit]) -> tuple[str, ...]:
    served = times_of(visits, 200)
    return (f"{len(served):,}", load.share_of_capacity(visits), milliseconds(median, served),
            milliseconds(max, served), f"{len(times_of(visits, 503)):,}", f"{len(times_of(visits, None)):,}")


@dataclass(frozen=True)
class Contest:
    """A modest client with one request at a time, beside a greedy one that keeps the queue long."""
    WAITING, WORK_SECONDS = 200, 0.1
    # The modest client's median, in service times: one for its own work, and about one of waiting.
    TARGET = 2.5
    COLUMNS = ("Proxy", "Modest: answered", "Median", "Worst", "Greedy: answered", "Failed")

    modest: list[Visit]
    greedy: list[Visit]

    @classmethod
    def measure(cls, peer: str, options: Namespace) -> "Contest":
        with threaded_gunicorns_behind(peer, options.bin, threads=SLOTS) as (port, _):
            modest, greedy = (Crowd(port, cls.WORK_SECONDS, 30, f"127.0.0.{host}") for host in (2, 3))
            return cls(*modest.beside(greedy, SLOTS + cls.WAITING, SECONDS))

    @property
    def service_times(self) -> list[float]:
        return [visit.seconds / self.WORK_SECONDS for visit in self.modest]

    @property
    def failures(self) -> int:
        return sum(visit.status != 200 for visit in self.modest + self.greedy)

    def cells(self) -> tuple[str, ...]:
        return (f"{len(times_of(self.modest, 200)):,}", f"{median(self.service_times):.1f}",
                f"{max(self.service_times):.1f}", f"{len(times_of(self.greedy, 200)):,}",
                f"{self.failures:,}")

    def holds(self, peer: str) -> bool:
        return self.failures == 0 and (peer == "proxyd-fifo" or median(self.service_times) <= self.TARGET)


def describe(contests: dict[str, Contest]) -> str:
    rows = [(peer, *contest.cells()) for peer, contest in contests.items()]
    return (f"A modest client beside a greedy one that has {Contest.WAITING} requests waiting. Its times are "
            f"in service times of {Contest.WORK_SECONDS * 1000:.0f} ms, so 1.0 means no wait.\n\n"
            + table([Contest.COLUMNS, *rows]))


def run(peers: list[str], options: Namespace) -> Report:
    trials = [(load, peer, measure(load, peer, options)) for load in LOADS for peer in peers]
    contests = {peer: Contest.measure(peer, options) for peer in peers}
    return Report(
        f"{SLOTS} slots, and each load for {SECONDS} s. Above capacity, requests take 100 ms and clients "
        "leave after 1 s. Patient callers each ask again as soon as they have their answer",
        [COLUMNS, *((str(load), peer, *cells(load, visits)) for load, peer, visits in trials)],
        all(load.holds(peer, visits) for load, peer, visits in trials if is_proxyd(peer))
        and all(contest.holds(peer) for peer, contest in contests.items() if is_proxyd(peer)),
        details=describe(contests))


SCENARIO = Scenario("more than the application's capacity, from clients that leave, wait or are greedy",
                    ("haproxy", "proxyd-fifo", "proxyd", "proxyd-threads", "proxyd-auto"), run)
