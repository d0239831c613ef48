"""What `slots: auto` finds in front of gunicorn, and how well it uses the threads."""
import contextlib
import os
import signal
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median_low

from ..application import BUSY_LOG, PAGE, busy_seconds
from ..catalogue import PEERS
from ..gunicorn import gunicorn_command
from ..model import Load, Report, Scenario, Site, is_proxyd
from ..peers.proxyd import status
from ..server import (LOAD_CORE, PROXY_CORE, BenchError, family, free_port, listens, running, scratch_folder,
                      serving)
from ..summary import fill
from ..visits import Crowd
from ..wrk import wrk_report

SETTLING_SECONDS, SAMPLE_SECONDS = 6, 0.5
LEAST_USE, MOST_SLOWDOWN = 0.85, 2.5
POLL = "/work?5"
MIX = ("/work?0.005",) * 9 + ("/work?2",)
LOG_FORMAT = "$msec $request_time $status $request_uri $upstream_response_time"
COLUMNS = ("Application", "What it is", "Threads", "`capacity`", "`slots`", "Capacity used",
           "Time at the server", "Refused", "Check")


def work_seconds(target: str) -> float:
    return float(target.partition("?")[2] or 0)


@dataclass(frozen=True)
class Application:
    """A gunicorn and its clients."""
    summary: str
    workers: int
    threads_each: int = 1  # with one, the workers are sync ones
    targets: tuple[str, ...] = ("/work?0.05",)  # each request is for one of these, at random
    pollers: int = 0
    more_workers: int = 0  # that are added, or removed, once the slots have settled
    rate: int = 0  # if set, so many requests a second come in place of the callers, and do not saturate it

    @property
    def threads(self) -> int:
        return (self.workers + self.more_workers) * self.threads_each

    @property
    def callers(self) -> int:
        """Enough that with no limit, the time at the server would miss its target."""
        return 0 if self.rate else max(200, 4 * self.threads)

    @property
    def measured_from(self) -> int:
        return SETTLING_SECONDS * (2 if self.more_workers else 1)


APPLICATIONS = {
    "4": Application("50 ms", 4),
    "40": Application("50 ms", 4, 10),
    "400": Application("250 ms", 4, 100, ("/work?0.25",)),
    "mixed": Application("5 ms, and one in ten 2 s", 1, 40, MIX),
    "mixed-workers": Application("the same, in four workers", 4, 10, MIX),
    "polls": Application("50 ms, beside 16 long polls of 5 s", 4, 10, pollers=16),
    "errors": Application("50 ms, and half fail at once", 4, 10, ("/work?0.05", "/fail")),
    "halves": Application("50 ms, on 16 threads at first", 16, more_workers=-8),
    "doubles": Application("50 ms, on 8 threads at first", 8, more_workers=8),
    "unsaturated": Application("500 ms, 300 a second", 4, 100, ("/work?0.5",), rate=300),
}


@dataclass(frozen=True)
class Sample:
    second: float
    capacity: int | None
    slots: int


@dataclass(frozen=True)
class Answers:
    """What proxyd's access log says."""
    slowdown: float | None  # the mean time at the server, over the mean time that the requests ask for
    refused: int
    failed: int

    @classmethod
    def of(cls, log: str, begin: float, end: float) -> "Answers":
        """Only the slowdown is limited to the measured time. Long polls would hide the others' waits."""
        at_server, unloaded, refused, failed = [], [], 0, 0
        for arrived, took, code, target, seconds in map(str.split, log.splitlines()):
            ended = float(arrived) + float(took)
            if code == "503":
                refused += 1
            elif code != ("500" if target == "/fail" else "200"):
                failed += ended < end  # Afterwards the clients leave.
            elif begin <= ended < end and target != POLL:
                at_server.append(float(seconds))
                unloaded.append(work_seconds(target))
        return cls(mean(at_server) / mean(unloaded) if any(unloaded) else None, refused, failed)


@dataclass(frozen=True)
class Trial:
    application: Application
    samples: list[Sample]
    use: float
    answers: Answers

    @property
    def misses(self) -> list[str]:
        is_saturated, slowdown = not self.application.rate, self.answers.slowdown
        checks = {f"used under {LEAST_USE:.0%}": is_saturated and self.use < LEAST_USE,
                  f"was not under {MOST_SLOWDOWN} times": slowdown is None or slowdown >= MOST_SLOWDOWN,
                  "refused requests": not is_saturated and self.answers.refused > 0,
                  f"had {self.answers.failed:,} requests fail": self.answers.failed > 0}
        return [miss for miss, has_happened in checks.items() if has_happened]

    def cells(self) -> tuple[str, ...]:
        measured = [sample for sample in self.samples if sample.second >= self.application.measured_from]
        # It is "-" if proxyd had no estimate for most of the time.
        capacity = median_low(sample.capacity or 0 for sample in measured)
        slowdown = self.answers.slowdown
        return (self.application.summary, str(self.application.threads), str(capacity or "-"),
                str(median_low(sample.slots for sample in measured)), f"{self.use:.0%}",
                "-" if slowdown is None else f"{slowdown:.2f} times", f"{self.answers.refused:,}",
                "FAILED" if self.misses else "passed")

    def course(self) -> str:
        slots = ", ".join(str(sample.slots) for sample in self.samples)
        return f"Its slots, every {SAMPLE_SECONDS} s: {slots}."


@contextlib.contextmanager
def deployed(application: Application, peer: str, programs: Path) -> Iterator[tuple[Site, int]]:
    """Yields gunicorn's pid too. proxyd has had no request, so it knows nothing of the application."""
    with scratch_folder() as folder:
        port = free_port()
        gunicorn = gunicorn_command(port, f"--workers={application.workers}",
                                    f"--threads={application.threads_each}",
                                    f"--env={BUSY_LOG}={folder}/busy.log")
        with serving(gunicorn, LOAD_CORE, f"http://127.0.0.1:{port}/", len(PAGE)) as pid:
            await_workers(pid, application.workers)
            site = Site(free_port(), port, folder, programs, slots=application.threads,
                        queue_size=max(Site.queue_size, application.callers), log_format=LOG_FORMAT)
            with running(PEERS[peer].prepare(site), PROXY_CORE,
                         lambda: listens(site.port) and (folder / "control.sock").exists()):
                yield site, pid


def await_workers(gunicorn: int, count: int) -> None:
    deadline = time.monotonic() + 5
    while len(family(gunicorn)) != 1 + count:
        if time.monotonic() > deadline:
            raise BenchError(f"gunicorn does not come to {count} workers")
        time.sleep(0.02)


def change_workers(application: Application, gunicorn: int) -> None:
    """One at a time, since signals that arrive together count as one."""
    time.sleep(SETTLING_SECONDS)
    step, number = (1, signal.SIGTTIN) if application.more_workers > 0 else (-1, signal.SIGTTOU)
    for done in range(1, abs(application.more_workers) + 1):
        os.kill(gunicorn, number)
        await_workers(gunicorn, application.workers + step * done)


def call(site: Site, callers: int, targets: tuple[str, ...], seconds: int) -> None:
    """Each caller asks again as soon as it has its answer."""
    wrk_report(Load(site.url, LOAD_CORE, seconds), f"--connections={callers}",
               f"--script={Path(__file__).parents[1] / 'mix.lua'}", script_arguments=list(targets))


def send_load(application: Application, site: Site, seconds: int) -> None:
    if application.rate:
        crowd = Crowd(site.port, work_seconds(application.targets[0]), patience_seconds=30)
        if any(visit.status is None for visit in crowd.at_rate(application.rate, seconds)):
            raise BenchError("a request to the unsaturated application got no response")
    else:
        call(site, application.callers, application.targets, seconds)


def watch(site: Site, began: float, seconds: int) -> Iterator[Sample]:
    for number in range(1, round(seconds / SAMPLE_SECONDS) + 1):
        time.sleep(max(0, began + number * SAMPLE_SECONDS - time.time()))
        server = status(site)["backends"][0]["servers"][0]
        yield Sample(number * SAMPLE_SECONDS, server["capacity"], server["slots"])


def measure(application: Application, peer: str, options: Namespace) -> Trial:
    seconds = application.measured_from + options.seconds
    with deployed(application, peer, options.bin) as (site, gunicorn):
        began = time.time()  # The logs have the time of day.
        with ThreadPoolExecutor(3) as threads:
            # The load outlasts the measured time.
            tasks = [threads.submit(send_load, application, site, seconds + 1)]
            if application.pollers:
                tasks.append(threads.submit(call, site, application.pollers, (POLL,), seconds + 1))
            if application.more_workers:
                tasks.append(threads.submit(change_workers, application, gunicorn))
            samples = list(watch(site, began, seconds))
        for task in tasks:
            task.result()
        busy, access = (whole_lines(site.folder / name) for name in ("busy.log", "access.log"))
    begin, end = began + application.measured_from, began + seconds
    return Trial(application, samples, busy_seconds(busy, begin, end) / (application.threads * (end - begin)),
                 Answers.of(access, begin, end))


def whole_lines(log: Path) -> str:
    """Its writer may be in the middle of the last one."""
    return log.read_text().rpartition("\n")[0]


def run(peers: list[str], options: Namespace) -> Report:
    if others := [peer for peer in peers if not is_proxyd(peer)]:
        raise BenchError(f"the scenario sizing reads proxyd's status and log, so it cannot use {others[0]}")
    label = "`{name}`, {peer}" if len(peers) > 1 else "`{name}`"
    trials = {label.format(name=name, peer=peer): measure(APPLICATIONS[name], peer, options)
              for name in options.application or APPLICATIONS for peer in peers}
    notes = [fill(f"- {name} {' and '.join(trial.misses) or 'passed'}. {trial.course()}")
             for name, trial in trials.items() if trial.misses or options.application]
    return Report(f"Measured for {options.seconds} s, from {SETTLING_SECONDS} s after the load began or the "
                  "threads began to change",
                  [COLUMNS, *((name, *trial.cells()) for name, trial in trials.items())],
                  not any(trial.misses for trial in trials.values()), details="\n".join(notes))


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument_group("sizing").add_argument("--application", action="append", choices=APPLICATIONS,
                                                     help="may repeat (default: all)")


SCENARIO = Scenario("what `slots: auto` finds in front of gunicorn", ("proxyd-auto",), run, add_options,
                    seconds=12)
