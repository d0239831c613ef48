"""Measures CPU per request. The proxy has one core to itself; the load and the origin share another."""
import argparse
import dataclasses
import importlib
import os
import pkgutil
import platform
import signal
import sys
from pathlib import Path
from types import ModuleType

from . import peers, scenarios
from .model import Load, Peer, Scenario, Site
from .nginx import origin_command
from .report import Sample, table
from .server import BenchError, cpu_seconds, free_port, scratch_folder, serving


def modules_in(package: ModuleType) -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}


SCENARIOS: dict[str, Scenario] = {name: module.SCENARIO for name, module in modules_in(scenarios).items()}
PEERS: dict[str, Peer] = {peer.name: peer for module in modules_in(peers).values() for peer in module.PEERS}
LOAD_CORE, PROXY_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def measure(scenario: Scenario, peer: Peer, origin_port: int, options: argparse.Namespace) -> Sample:
    with scratch_folder() as folder:
        site = Site(free_port(), origin_port, folder, options.bin)
        load = Load(f"http://127.0.0.1:{site.port}/", LOAD_CORE, options.seconds)
        with serving(peer.prepare(site), PROXY_CORE, load.url, scenario.response_bytes) as pid:
            scenario.drive(dataclasses.replace(load, seconds=1))  # warms pools and caches
            before = cpu_seconds(pid)
            outcome = scenario.drive(load)
            sample = Sample(outcome, cpu_seconds(pid) - before)
    return sample


def compare(scenario: Scenario, options: argparse.Namespace) -> dict[str, list[Sample]]:
    """Peers take turns, so that a change in the machine's speed falls on all of them."""
    results: dict[str, list[Sample]] = {name: [] for name in options.peer or PEERS}
    port, size = free_port(), scenario.response_bytes
    with scratch_folder() as folder:
        with serving(origin_command(folder, port, size), LOAD_CORE, f"http://127.0.0.1:{port}/", size):
            for _ in range(options.rounds):
                for name, samples in results.items():
                    samples.append(measure(scenario, PEERS[name], port, options))
    return results


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("scenario", nargs="*", help=f"{', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("--peer", action="append", choices=PEERS, help="may repeat (default: all)")
    parser.add_argument("--seconds", type=positive, default=5, help="of load in each turn (default: 5)")
    parser.add_argument("--rounds", type=positive, default=3, help="turns for each peer (default: 3)")
    parser.add_argument("--bin", type=Path, required=True, help="the folder that holds proxyd")
    options = parser.parse_args()
    if unknown := [name for name in options.scenario if name not in SCENARIOS]:
        parser.error(f"no scenario is named {unknown[0]}; choose from {', '.join(SCENARIOS)}")
    return options


def main() -> int:
    options = parse_options()
    if LOAD_CORE == PROXY_CORE:
        raise BenchError("two cores are needed")
    failures = 0
    print(f"Linux {platform.release()}; median of {options.rounds} × {options.seconds} s")
    for name in options.scenario or SCENARIOS:
        print(f"\n{name}: {SCENARIOS[name].summary}\n", flush=True)
        results = compare(SCENARIOS[name], options)
        print(table(results))
        failures += sum(sample.outcome.failures for samples in results.values() for sample in samples)
    return 1 if failures else 0


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))  # unwinds, and so stops every server
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
