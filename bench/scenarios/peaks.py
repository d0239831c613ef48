"""Whether memory goes back to the system after reloads, and after a peak of traffic."""
import contextlib
import socket
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..idlers import KINDS, TIMEOUT_SECONDS, Kind, holding_origin
from ..model import Report, Scenario
from ..server import proportional_bytes, scratch_folder
from .reload import CERTIFICATES, ROUTES, UP, Daemon, Settings, many_routes, write_certificates

COLUMNS = ("Peak", "MiB before", "MiB at its end", "MiB after", "At most", "Check")
MIB = 1 << 20
HALF_AN_UPLOAD = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % MIB + bytes(MIB // 2)
SETTLING_SECONDS = 4
# What may stay: a share of what the daemon had before, and the code and tables that the peak first touched.
MOST_GROWTH, ALLOWANCE_BYTES = 1.25, 6 * MIB


@dataclass(frozen=True)
class Peak:
    name: str
    # Given the daemon and its config. The peak lasts until the context ends.
    hold: Callable[[Daemon, Settings], contextlib.AbstractContextManager[None]]
    routes: int = 0
    has_jobs: bool = False


@contextlib.contextmanager
def reloads(count: int, daemon: Daemon, _settings: Settings) -> Iterator[None]:
    for _ in range(count):
        daemon.reload()
    yield


@contextlib.contextmanager
def larger_config(more: Callable[[Path], Settings], daemon: Daemon, settings: Settings) -> Iterator[None]:
    daemon.configure(settings | more(daemon.folder))
    daemon.reload()
    yield
    daemon.configure(settings)
    daemon.reload()


@contextlib.contextmanager
def connections(kind: Kind, count: int, daemon: Daemon, _settings: Settings) -> Iterator[None]:
    with contextlib.ExitStack() as sockets:
        for _ in range(count):
            sockets.enter_context(kind.open(daemon.tls_port if kind.alpn else daemon.port))
        yield


@contextlib.contextmanager
def uploads(count: int, daemon: Daemon, _settings: Settings) -> Iterator[None]:
    """Each stops half-way, so proxyd has to hold it."""
    with contextlib.ExitStack() as sockets:
        for _ in range(count):
            client = socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT_SECONDS)
            sockets.enter_context(client).sendall(HALF_AN_UPLOAD)
        yield


PEAKS = (
    Peak("20 reloads of 10,000 routes", partial(reloads, 20), routes=10_000),
    Peak("The same, with a job runner", partial(reloads, 20), routes=10_000, has_jobs=True),
    Peak(f"{ROUTES:,} routes, then few", partial(larger_config, lambda _: many_routes(ROUTES))),
    Peak(f"{CERTIFICATES:,} certificates, then one",
         partial(larger_config, lambda folder: {"certificates": write_certificates(folder, CERTIFICATES)})),
    Peak("10,000 connections", partial(connections, KINDS["plain"], 10_000)),
    Peak("5,000 HTTP/2 connections with TLS", partial(connections, KINDS["h2"], 5000)),
    Peak("500 uploads of 512 KiB", partial(uploads, 500)),
)


def settled_bytes(pid: int) -> int:
    time.sleep(SETTLING_SECONDS)
    return proportional_bytes(pid)


def measure(peak: Peak, programs: Path) -> tuple[int, int, int]:
    """The PSS before the peak, at its end, and after it."""
    with scratch_folder() as folder, holding_origin() as origin_port:
        daemon, origin = Daemon.new(programs, folder), f"127.0.0.1:{origin_port}"
        settings: Settings = {"certificates": write_certificates(folder, 1),
                              "routes": [UP, {"backend": origin}]}
        settings |= many_routes(peak.routes) if peak.routes else {}
        settings |= {"jobs": {"work": {"backend": origin}}} if peak.has_jobs else {}
        daemon.configure(settings)
        with daemon.running() as pid:
            # The first requests page in the code that serves them, which is no part of a peak.
            with connections(KINDS["h2"], 0 if peak.routes else 8, daemon, settings):
                pass
            before = settled_bytes(pid)
            with peak.hold(daemon, settings):
                most = proportional_bytes(pid)
            return before, most, settled_bytes(pid)


def row_for(peak: Peak, programs: Path) -> tuple[str, ...]:
    before, most, after = measure(peak, programs)
    limit = before * MOST_GROWTH + ALLOWANCE_BYTES
    return (peak.name, *(f"{each / MIB:.1f}" for each in (before, most, after, limit)),
            "passed" if after <= limit else "FAILED")


def run(_peers: list[str], options: Namespace) -> Report:
    rows = [row_for(peak, options.bin) for peak in PEAKS]
    return Report(f"PSS of a fresh daemon with 2 workers, {SETTLING_SECONDS} s after its start and "
                  f"{SETTLING_SECONDS} s after the peak", [COLUMNS, *rows],
                  all(row[-1] == "passed" for row in rows))


SCENARIO = Scenario("memory that stays after reloads and peaks of traffic", ("proxyd",), run, rounds=1)
