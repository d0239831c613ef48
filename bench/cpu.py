"""Scenarios that compare CPU per request."""
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from .catalogue import PEERS
from .model import Load, Outcome, Peer, Report, Scenario, Site
from .nginx import origin_command
from .server import LOAD_CORE, PROXY_CORE, cpu_seconds, free_port, scratch_folder, serving

BASELINE = "nginx"
COLUMNS = ("Proxy", "CPU µs/request", "Range", f"Ratio to {BASELINE}", "Requests/s", "Core busy", "Failed")


@dataclass(frozen=True)
class Sample:
    outcome: Outcome
    cpu_seconds: float

    @property
    def microseconds(self) -> float:
        return self.cpu_seconds / self.outcome.requests * 1e6


def row(name: str, samples: list[Sample], baseline: list[Sample]) -> tuple[str, ...]:
    costs = [sample.microseconds for sample in samples]
    # Samples of one round are close in time, so their ratio is steadier than a ratio of medians.
    ratios = [cost / other.microseconds for cost, other in zip(costs, baseline)]
    return (
        name,
        f"{median(costs):.2f}",
        f"{min(costs):.2f} to {max(costs):.2f}",
        f"{median(ratios):.2f}" if ratios else "-",
        f"{median(sample.outcome.requests / sample.outcome.seconds for sample in samples):,.0f}",
        f"{median(sample.cpu_seconds / sample.outcome.seconds for sample in samples):.0%}",
        str(sum(sample.outcome.failures for sample in samples)),
    )


@dataclass(frozen=True)
class CpuComparison:
    response_bytes: int
    drive: Callable[[Load], Outcome]

    def measure(self, peer: Peer, origin_port: int, options: Namespace) -> Sample:
        with scratch_folder() as folder:
            site = Site(free_port(), origin_port, folder, options.bin)
            load = Load(f"http://127.0.0.1:{site.port}/", LOAD_CORE, options.seconds)
            with serving(peer.prepare(site), PROXY_CORE, load.url, self.response_bytes) as pid:
                self.drive(replace(load, seconds=1))  # warms pools and caches
                before = cpu_seconds(pid)
                outcome = self.drive(load)
                sample = Sample(outcome, cpu_seconds(pid) - before)
        return sample

    def run(self, peers: list[str], options: Namespace) -> Report:
        """Peers take turns, so that a change in the machine's speed falls on all of them."""
        results: dict[str, list[Sample]] = {name: [] for name in peers}
        port, size = free_port(), self.response_bytes
        with scratch_folder() as folder:
            with serving(origin_command(folder, port, size), LOAD_CORE, f"http://127.0.0.1:{port}/", size):
                for _ in range(options.rounds):
                    for name, samples in results.items():
                        samples.append(self.measure(PEERS[name], port, options))
        rows = [row(name, samples, results.get(BASELINE, [])) for name, samples in results.items()]
        failed = any(sample.outcome.failures for samples in results.values() for sample in samples)
        return Report(f"Median of {options.rounds} × {options.seconds} s", [COLUMNS, *rows], not failed)


def cpu_scenario(summary: str, response_bytes: int, drive: Callable[[Load], Outcome]) -> Scenario:
    peers = (BASELINE, "proxyd-io_uring", "proxyd-epoll", "proxyd-threads")
    return Scenario(summary, peers, CpuComparison(response_bytes, drive).run)
