"""Scenarios that compare CPU per request."""
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import median

from .model import Cost, Costs, Outcome, Report, Spread
from .origin import requests_at_origin
from .server import cpu_seconds
from .stage import Proxy, Stage, in_turns
from .turn import checked_turn, fault_at_rest
from .workloads import Workload


@dataclass(frozen=True)
class Sample:
    outcome: Outcome
    cpu_seconds: float

    @property
    def microseconds(self) -> float:
        return self.cpu_seconds / max(self.outcome.requests, 1) * 1e6


@dataclass
class Record:
    """Of one proxy."""
    samples: list[Sample] = field(default_factory=list)
    fault: str = ""

    def note(self, when: str, fault: str) -> None:
        if fault and not self.fault:
            self.fault = f"{when}, {fault}"

    def add(self, sample: Sample) -> None:
        self.samples.append(sample)
        self.note(f"in round {len(self.samples)}", sample.outcome.complaint)

    @property
    def cost(self) -> Cost:
        return Cost([round(sample.microseconds, 2) for sample in self.samples], self.fault,
                    round(median(sample.outcome.gzip_bytes for sample in self.samples)))


def row(name: str, samples: list[Sample], costs: Costs) -> tuple[str, ...]:
    if name in costs.faults:
        return (name, "failed", *"-----")
    ratio = costs.ratio(name)
    return (
        name,
        *Spread.of(costs.by_proxy[name].microseconds).cells(),
        *(ratio.cells() if ratio else ("-", "-")),
        f"{median(sample.outcome.requests / sample.outcome.seconds for sample in samples):,.0f}",
        f"{median(sample.cpu_seconds / sample.outcome.seconds for sample in samples):.0%}",
    )


# Gives each proxy one turn of so many seconds, in order.
Round = Callable[[Workload, list[Proxy], int], list[Sample]]


def whole_turns(workload: Workload, proxies: list[Proxy], seconds: int) -> list[Sample]:
    """CPU is read around the whole round, so that work which a proxy leaves until later is charged too."""
    before = [cpu_seconds(proxy.pid) for proxy in proxies]
    outcomes = [checked_turn(workload, proxy.load(seconds)) for proxy in proxies]
    return [Sample(outcome, cpu_seconds(proxy.pid) - spent)
            for proxy, outcome, spent in zip(proxies, outcomes, before)]


@dataclass(frozen=True)
class CpuComparison:
    workload: Workload
    play: Round = whole_turns
    connections: int = 4096  # that a proxy needs room for, on both its sides together

    def measure(self, proxies: list[Proxy], options: Namespace) -> dict[str, Record]:
        """Peers take short turns, so that a change in the machine's speed falls on all of them."""
        records = {proxy.name: Record() for proxy in proxies}
        fills = {}
        for proxy in proxies:
            record, load = records[proxy.name], proxy.load(1)
            record.note("before the load", fault_at_rest(self.workload, load.url))
            fills[proxy.name] = self._misses(proxy)
            record.note("in the warm-up", checked_turn(self.workload, load, thorough=True).complaint)
        for order in in_turns(proxies, options.rounds):
            for proxy, sample in zip(order, self.play(self.workload, order, options.seconds)):
                records[proxy.name].add(sample)
        for proxy in proxies:
            records[proxy.name].note("after the load", fault_at_rest(self.workload, proxy.url))
            if misses := self._misses(proxy) - fills[proxy.name]:
                records[proxy.name].note("under load", f"{misses:,} requests reached the origin")
        return records

    def _misses(self, proxy: Proxy) -> int:
        """The origin counts them, so that no cache is taken at its word."""
        return requests_at_origin(proxy.site.origin_port) if self.workload.cached else 0

    def run(self, peers: list[str], options: Namespace) -> Report:
        with Stage(options.bin, self.workload.body_bytes) as stage:
            proxies = [stage.start_for(self.workload, name, self.connections)
                       for name in dict.fromkeys(peers)]
            report = self.compare(proxies, options)
        return replace(report, configs=stage.configs)

    def compare(self, proxies: list[Proxy], options: Namespace) -> Report:
        records = self.measure(proxies, options)
        costs = Costs(options.seconds, {name: record.cost for name, record in records.items()})
        columns = ("Proxy", "CPU µs/request", "Range", f"Ratio to {costs.baseline or 'a peer'}", "Range",
                   "Requests/s", "Core busy")
        return Report(f"Median and range of {options.rounds} turns of {options.seconds} s",
                      [columns, *(row(name, record.samples, costs) for name, record in records.items())],
                      not costs.faults, {}, costs,
                      "\n".join(f"- {name} failed: {fault}." for name, fault in costs.faults.items()))
