"""Scenarios that compare CPU per request."""
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from .h2load import h2load
from .model import Load, Outcome, Report, Scenario, Spread, is_proxyd
from .server import cpu_seconds
from .stage import Proxy, Stage, in_turns

OTHERS = ("nginx", "haproxy", "h2o")
OURS = ("proxyd-io_uring", "proxyd-epoll", "proxyd-threads")


@dataclass(frozen=True)
class Sample:
    outcome: Outcome
    cpu_seconds: float

    @property
    def microseconds(self) -> float:
        return self.cpu_seconds / self.outcome.requests * 1e6


Results = dict[str, list[Sample]]


def failures(samples: list[Sample]) -> int:
    return sum(sample.outcome.failures for sample in samples)


def choose_baseline(results: Results) -> str:
    """The cheapest of the other proxies, or else the first that was measured."""
    return min((name for name in results if not is_proxyd(name)), default=next(iter(results)),
               key=lambda name: median(sample.microseconds for sample in results[name]))


def ratio(samples: list[Sample], baseline: list[Sample]) -> Spread:
    """Samples of one round are close in time, so their ratio is steadier than a ratio of medians."""
    return Spread.of([sample.microseconds / other.microseconds for sample, other in zip(samples, baseline)])


def row(name: str, samples: list[Sample], baseline: list[Sample]) -> tuple[str, ...]:
    return (
        name,
        *Spread.of([sample.microseconds for sample in samples]).cells(),
        *ratio(samples, baseline).cells(),
        f"{median(sample.outcome.requests / sample.outcome.seconds for sample in samples):,.0f}",
        f"{median(sample.cpu_seconds / sample.outcome.seconds for sample in samples):.0%}",
        str(failures(samples)),
    )


# Gives each proxy one turn of so many seconds, in order.
Round = Callable[[list[Proxy], int], list[Sample]]


def whole_turns(drive: Callable[[Load], Outcome]) -> Round:
    """CPU is read around the whole round, so that work which a proxy leaves until later is charged too."""
    def play(proxies: list[Proxy], seconds: int) -> list[Sample]:
        before = [cpu_seconds(proxy.pid) for proxy in proxies]
        outcomes = [drive(proxy.load(seconds)) for proxy in proxies]
        return [Sample(outcome, cpu_seconds(proxy.pid) - spent)
                for proxy, outcome, spent in zip(proxies, outcomes, before)]

    return play


@dataclass(frozen=True)
class CpuComparison:
    play: Round
    response_bytes: int = 1024
    tls: bool = False
    connections: int = 4096  # that a proxy needs room for, on both its sides together

    def measure(self, stage: Stage, peers: list[str], options: Namespace) -> Results:
        """Peers take short turns, so that a change in the machine's speed falls on all of them."""
        proxies = [stage.start_proxy(name, stage.start_origin(self.connections), tls=self.tls,
                                     connections=self.connections, large_bodies=self.response_bytes > 65536)
                   for name in peers]
        for proxy in proxies:
            h2load(proxy.load(1), "http/1.1", "--clients=128", "--requests=1024")  # warms pools and caches
        results: Results = {name: [] for name in peers}
        for order in in_turns(proxies, options.rounds):
            for proxy, sample in zip(order, self.play(order, options.seconds)):
                results[proxy.name].append(sample)
        return results

    def run(self, peers: list[str], options: Namespace) -> Report:
        with Stage(options.bin, self.response_bytes) as stage:
            results = self.measure(stage, list(dict.fromkeys(peers)), options)
        baseline = choose_baseline(results)
        columns = ("Proxy", "CPU µs/request", "Range", f"Ratio to {baseline}", "Range", "Requests/s",
                   "Core busy", "Failed")
        return Report(f"Median and range of {options.rounds} turns of {options.seconds} s",
                      [columns, *(row(name, each, results[baseline]) for name, each in results.items())],
                      not any(map(failures, results.values())), stage.configs,
                      {name: ratio(each, results[baseline]) for name, each in results.items()})


def cpu_scenario(summary: str, comparison: CpuComparison, peers: tuple[str, ...] = OTHERS + OURS,
                 seconds: int = 1, rounds: int = 5) -> Scenario:
    return Scenario(summary, peers, comparison.run, seconds=seconds, rounds=rounds)
