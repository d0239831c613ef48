"""What a fleet adds to a small request."""
from argparse import Namespace
from dataclasses import replace

from ..cpu import CpuComparison
from ..model import Command, Report, Scenario, Site
from ..peers.proxyd import status
from ..server import LOAD_CORE, free_port, listens, running, scratch_folder
from ..stage import Stage
from ..workloads import WORKLOADS

# Each member of a fleet, and the peer that has the same config without `fleet`.
MEMBERS = {"proxyd-fleet": "proxyd", "proxyd-fleet-rate": "proxyd-rate"}
# The most CPU that a member may use, as a ratio to that peer's.
TARGET = 1.03


def start_redis(stage: Stage) -> int:
    """Returns its port."""
    port, folder = free_port(), stage.enter_context(scratch_folder())
    command: Command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", folder]
    stage.enter_context(running(command, LOAD_CORE, lambda: listens(port)))
    return port


def run(peers: list[str], options: Namespace) -> Report:
    """Each member has a Redis to itself, so that it is not charged for hearing the other."""
    small = WORKLOADS["small"]
    with Stage(options.bin, small.body_bytes) as stage:
        proxies = [stage.start_proxy(name, stage.start_origin(small), small,
                                     redis_port=start_redis(stage) if name in MEMBERS else 0)
                   for name in dict.fromkeys(peers)]
        report = CpuComparison(small).compare(proxies, options)
        faults = [f"- {proxy.name} was not in its fleet throughout." for proxy in proxies
                  if proxy.name in MEMBERS and not has_stayed_up(proxy.site)]
    ratios = {name: ratio.median for name, alone in MEMBERS.items()
              if report.costs and (ratio := report.costs.ratio(name, alone))}
    notes = [f"- {name} has a ratio of {ratio:.3f} to {MEMBERS[name]}." for name, ratio in ratios.items()]
    faults += [f"- {name} misses its target of {TARGET:.2f}." for name in ratios if ratios[name] > TARGET]
    return replace(report, passed=report.passed and not faults,
                   details="\n".join(filter(None, (report.details, *notes, *faults))))


def has_stayed_up(site: Site) -> bool:
    fleet = status(site)["fleet"]
    return bool(fleet["state"] == "up" and fleet["outages"] == 0)


SCENARIO = Scenario(
    "what `fleet` adds to `small`, with no rate and with one that is never reached",
    ("proxyd", "proxyd-fleet", "proxyd-rate", "proxyd-fleet-rate"),
    run,
    seconds=1,
    rounds=21,  # The differences are small beside the noise.
)
