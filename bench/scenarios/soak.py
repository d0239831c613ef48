import asyncio
import contextlib
import logging
import os
import re
import signal
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..model import Report, Scenario, positive
from ..server import BenchError, scratch_folder
from ..soak.backend import Backend
from ..soak.daemon import Daemon
from ..soak.events import Rig
from ..soak.ledger import Ledger
from ..soak.plan import run_plan
from ..soak.tables import details, outcome_rows
from ..soak.usage import Usage

BACKENDS = 3
DEATH = re.compile(r"(?:worker|runner) (\d+) .*(?:was killed|exited with).*")
IO_OF_PEER = {"proxyd": "auto", "proxyd-io_uring": "io_uring", "proxyd-epoll": "epoll"}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--soak-minutes", type=positive, default=15, help="of load in soak (default: 15)")


def run_until_signal(rig: Rig, seconds: int) -> dict[str, Usage]:
    """A signal cancels the plan, since an exception thrown into the event loop could leave it stuck."""
    with asyncio.Runner() as runner, contextlib.ExitStack() as handlers:
        loop = runner.get_loop()
        plan = loop.create_task(run_plan(rig, seconds))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            previous = signal.signal(number, lambda *_: loop.call_soon_threadsafe(plan.cancel))
            handlers.callback(signal.signal, number, previous)
        with contextlib.suppress(asyncio.CancelledError):
            return loop.run_until_complete(plan)
    raise BenchError("soak was interrupted")


def read_logs(ledger: Ledger, daemon_log: Path, complaints: Path) -> None:
    """For damage that reached an origin, and for a crash that the kills around it would hide."""
    for line in complaints.read_text().splitlines():
        ledger.fault(f"an origin says: {line}")
    for death in DEATH.finditer(daemon_log.read_text()):
        if int(death[1]) not in ledger.killed_pids:
            ledger.fault(death[0])


def cpu_seconds() -> float:
    """Of this process, and of all that it has waited for."""
    return sum(os.times()[:4])


def run(peers: list[str], options: Namespace) -> Report:
    if len(peers) != 1 or peers[0] not in IO_OF_PEER:
        raise BenchError(f"soak takes one peer, from {', '.join(IO_OF_PEER)}")
    logging.getLogger("asyncio").setLevel(logging.ERROR)  # It warns of each write to a killed worker.
    ledger, began, cpu_before = Ledger(), time.monotonic(), cpu_seconds()
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        complaints = folder / "origins.log"
        backends = [stack.enter_context(contextlib.closing(Backend(complaints))) for _ in range(BACKENDS)]
        daemon = stack.enter_context(contextlib.closing(Daemon(
            options.bin, folder, [backend.port for backend in backends], IO_OF_PEER[peers[0]],
            options.out / "soak.log")))
        usages = run_until_signal(Rig(daemon, backends, ledger), 60 * options.soak_minutes)
        read_logs(ledger, daemon.log, complaints)
    share = (cpu_seconds() - cpu_before) / (time.monotonic() - began)
    events = ", ".join(f"{count} {event}" for event, count in ledger.events.items())
    return Report(f"{options.soak_minutes} min of mixed load on {peers[0]}, using {share:.0%} of a core "
                  f"in all, with {events}", outcome_rows(ledger), not ledger.faults,
                  details=details(ledger, usages))


SCENARIO = Scenario("mixed clients through kills, reloads and upgrades", ("proxyd",), run, add_options,
                    only_by_name=True)
