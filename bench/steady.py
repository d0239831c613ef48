"""Tens of thousands of requests a second on kept connections, spread evenly in time."""
import math
from dataclasses import dataclass

from .h2load import h2load
from .model import Load
from .server import BenchError, scratch_folder

# h2load paces each connection from when it opens, so connections that open together send together.
# Here some open in each millisecond of one period, and each then sends once a period.
PERIOD_MS = 40
WARM_UP_SECONDS = 1


@dataclass(frozen=True)
class Timings:
    sent_us: list[int]
    sorted_ms: list[float]
    failures: int

    def percentile_ms(self, percent: int) -> float:
        return self.sorted_ms[math.ceil(len(self.sorted_ms) * percent / 100) - 1]

    @property
    def rate(self) -> float:
        return len(self.sent_us) / self._span_ms * 1000

    @property
    def evenness(self) -> float:
        """The share of milliseconds in which a request was sent. Bursts make it small."""
        return len({sent // 1000 for sent in self.sent_us}) / self._span_ms

    @property
    def _span_ms(self) -> int:
        return max(self.sent_us) // 1000 - min(self.sent_us) // 1000 + 1


def parse_log(log: str, seconds: int, failures: int) -> Timings:
    """Takes the requests that were sent in the `seconds` after the warm-up."""
    rows = [[int(cell) for cell in line.split()[:3]] for line in log.splitlines()]
    began = min(row[0] for row in rows) + WARM_UP_SECONDS * 10**6
    rows = [row for row in rows if began <= row[0] < began + seconds * 10**6]
    if not rows:
        raise BenchError("h2load sent no request after the warm-up")
    return Timings([sent for sent, _, _ in rows],
                   sorted(taken / 1000 if status == 200 else math.inf for _, status, taken in rows), failures)


def steady_requests(load: Load, per_millisecond: int) -> Timings:
    requests = per_millisecond * 1000 * (WARM_UP_SECONDS + load.seconds)
    with scratch_folder() as folder:
        outcome = h2load(load, "http/1.1", f"--clients={per_millisecond * PERIOD_MS}",
                         f"--rate={per_millisecond}", "--rate-period=1ms", f"--rps={1000 // PERIOD_MS}",
                         f"--requests={requests}", f"--log-file={folder}/log")
        return parse_log((folder / "log").read_text(), load.seconds, outcome.failures)
