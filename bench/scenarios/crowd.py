import subprocess
from collections.abc import Iterable
from dataclasses import replace

from ..cpu import CpuComparison, Sample
from ..h2load import h2load_command, parse_report
from ..model import Scenario
from ..server import cpu_seconds
from ..stage import Proxy
from ..workloads import WORKLOADS, Workload

CLIENTS = 8000
# Each client may have a connection to the origin, and nginx closes idle ones when it is nearly full.
ROOM = 18_000
WARM_UP_SECONDS = 2  # A client that finds the backlog full tries again after one.


def established(port: int) -> int:
    command = ["ss", "--no-header", "--tcp", "--numeric", "state", "established", "sport", f":{port}"]
    return subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n")


def read_through(lines: Iterable[str], mark: str) -> str:
    text = ""
    for line in lines:
        text += line
        if mark in line:
            break
    return text


def steady_turn(proxy: Proxy, seconds: int) -> Sample:
    """Leaves out opening and closing the connections, which would be much of a short turn."""
    command = h2load_command(proxy.load(seconds), "http/1.1", f"--clients={CLIENTS}",
                             f"--warm-up-time={WARM_UP_SECONDS}", f"--duration={seconds}")
    with subprocess.Popen(["timeout", "--foreground", str(seconds + 30), *command], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout is not None
        report = read_through(process.stdout, "Main benchmark duration is started")
        before = cpu_seconds(proxy.pid)
        absent = max(0, CLIENTS - established(proxy.site.port))
        report += read_through(process.stdout, "Main benchmark duration is over")
        spent = cpu_seconds(proxy.pid) - before
        outcome = parse_report(report + process.stdout.read(), "http/1.1")
    return Sample(replace(outcome, failures=outcome.failures + absent), spent)


def play(_: Workload, proxies: list[Proxy], seconds: int) -> list[Sample]:
    return [steady_turn(proxy, seconds) for proxy in proxies]


SCENARIO = Scenario(f"1 KiB responses on {CLIENTS:,} active connections",
                    ("nginx", "proxyd-io_uring", "proxyd-epoll", "proxyd-threads"),
                    CpuComparison(WORKLOADS["small"], play, ROOM).run, seconds=2, rounds=3)
