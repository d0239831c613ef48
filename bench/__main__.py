"""Measures proxyd beside other servers. A proxy has one core; the load and the origin share another."""
import argparse
import platform
import resource
import signal
import sys
from pathlib import Path

from . import scenarios
from .catalogue import PEERS, modules_in
from .model import GUNICORN_ALONE, Scenario, positive
from .report import table
from .server import LOAD_CORE, PROXY_CORE, BenchError

SCENARIOS: dict[str, Scenario] = {name: module.SCENARIO for name, module in modules_in(scenarios).items()}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("scenario", nargs="*", help=f"{', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("--peer", action="append", choices=[*PEERS, GUNICORN_ALONE],
                        help="may repeat (default: the scenario's own)")
    parser.add_argument("--seconds", type=positive, default=5, help="of each measurement (default: 5)")
    parser.add_argument("--rounds", type=positive, default=3,
                        help="turns for each peer, where CPU is compared (default: 3)")
    parser.add_argument("--bin", type=Path, required=True, help="the folder that holds proxyd")
    for scenario in SCENARIOS.values():
        scenario.add_options(parser)
    options = parser.parse_args()
    options.scenario = options.scenario or list(SCENARIOS)
    for name in options.scenario:
        if name not in SCENARIOS:
            parser.error(f"no scenario is named {name}; choose from {', '.join(SCENARIOS)}")
        if GUNICORN_ALONE in (options.peer or ()) and GUNICORN_ALONE not in SCENARIOS[name].peers:
            parser.error(f"the scenario {name} does not use {GUNICORN_ALONE}")
    return options


def main() -> int:
    options = parse_options()
    if LOAD_CORE == PROXY_CORE:
        raise BenchError("two cores are needed")
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    passed = True
    print(f"Linux {platform.release()}")
    for name in options.scenario:
        scenario = SCENARIOS[name]
        print(f"\n{name}: {scenario.summary}", flush=True)
        report = scenario.run(options.peer or list(scenario.peers), options)
        print(f"{report.method}\n\n{table(report.rows)}", flush=True)
        passed &= report.passed
    return 0 if passed else 1


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))  # unwinds, and so stops every server
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
