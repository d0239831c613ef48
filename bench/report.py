"""Samples as a Markdown table."""
from dataclasses import dataclass
from statistics import median

from .model import Outcome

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


def table(results: dict[str, list[Sample]]) -> str:
    rows = [COLUMNS, *(row(name, samples, results.get(BASELINE, [])) for name, samples in results.items())]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in rows)
