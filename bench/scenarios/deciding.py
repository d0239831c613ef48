"""What conditions, a keyed rate and a password add to a small request."""
from argparse import Namespace
from dataclasses import replace

from ..browser import CREDENTIALS
from ..cpu import CpuComparison
from ..model import Report, Scenario
from ..workloads import WORKLOADS

# The most CPU that each may use, as a ratio to plain proxyd's for the same requests.
TARGETS = {"proxyd-conditions": 1.05, "proxyd-password": 1.10}


def run(peers: list[str], options: Namespace) -> Report:
    report = CpuComparison(replace(WORKLOADS["small"], more_fields=CREDENTIALS)).run(peers, options)
    ratios = {name: report.costs.ratio(name) for name in TARGETS if report.costs and name in peers}
    missed = [f"- {name} misses its target of {TARGETS[name]:.2f}."
              for name, ratio in ratios.items() if ratio and ratio.median > TARGETS[name]]
    return replace(report, passed=report.passed and not missed,
                   details="\n".join(filter(None, (report.details, *missed))))


SCENARIO = Scenario(
    "what three conditions with a keyed rate add to `small`, and what a remembered password adds",
    ("proxyd", *TARGETS),
    run,
    seconds=1,
    rounds=21,  # The differences are small beside the noise.
)
