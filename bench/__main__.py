"""Measures proxyd beside other servers. A proxy has one core; the load and the origin share another."""
import argparse
import resource
import signal
import sys
from pathlib import Path

from . import scenarios
from .catalogue import PEERS, modules_in
from .loads import LOADS
from .model import GUNICORN_ALONE, Report, Scenario, positive
from .publish import as_markdown, loads_in, publish, write_results
from .server import LOAD_CORE, PROXY_CORE, BenchError
from .setting import describe_setting
from .summary import summary

ALL_LOADS = "loads"
DOCS = Path(__file__).resolve().parents[1] / "docs"
SCENARIOS: dict[str, Scenario] = LOADS | {name.replace("_", "-"): module.SCENARIO
                                          for name, module in modules_in(scenarios).items()}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("scenario", nargs="*",
                        help=f"{', '.join(SCENARIOS)}; or {ALL_LOADS}, for {next(iter(LOADS))} to "
                             f"{next(reversed(LOADS))} (default: all but soak)")
    parser.add_argument("--peer", action="append", choices=[*PEERS, GUNICORN_ALONE],
                        help="may repeat (default: the scenario's own)")
    parser.add_argument("--seconds", type=positive, help="of each measurement (default: the scenario's own)")
    parser.add_argument("--rounds", type=positive, help="turns for each peer (default: the scenario's own)")
    parser.add_argument("--out", type=Path, default=Path("build/bench"),
                        help="the folder for results.md, cpu.svg and configs/ (default: build/bench)")
    parser.add_argument("--publish", action="store_true", help="rewrite the results in docs/performance.md")
    parser.add_argument("--bin", type=Path, required=True, help="the folder that holds proxyd")
    for scenario in SCENARIOS.values():
        scenario.add_options(parser)
    options = parser.parse_args()
    if options.publish and options.peer:
        parser.error("--publish needs each scenario's own peers, so it cannot go with --peer")
    named = [name for word in options.scenario for name in (LOADS if word == ALL_LOADS else [word])]
    options.scenario = named or [name for name in SCENARIOS if not SCENARIOS[name].only_by_name]
    for name in options.scenario:
        if name not in SCENARIOS:
            parser.error(f"no scenario is named {name}; choose from {', '.join(SCENARIOS)}")
        if GUNICORN_ALONE in (options.peer or ()) and GUNICORN_ALONE not in SCENARIOS[name].peers:
            parser.error(f"the scenario {name} does not use {GUNICORN_ALONE}")
    return options


def run(scenario: Scenario, options: argparse.Namespace) -> Report:
    lengths = {"seconds": options.seconds or scenario.seconds, "rounds": options.rounds or scenario.rounds}
    return scenario.run(options.peer or list(scenario.peers), argparse.Namespace(**vars(options) | lengths))


def main() -> int:
    options = parse_options()
    if LOAD_CORE == PROXY_CORE:
        raise BenchError("two cores are needed")
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    options.out.mkdir(parents=True, exist_ok=True)
    setting = describe_setting(options.bin)
    print(setting)
    reports: dict[str, Report] = {}
    titles = {name: SCENARIOS[name].summary for name in options.scenario}
    for name, title in titles.items():
        print(f"\n{name}: {title}", flush=True)
        reports[name] = run(SCENARIOS[name], options)
        print(as_markdown(reports[name]), flush=True)
        write_results(options.out, setting, titles, reports)  # now, so that a later failure loses nothing
    if loads := loads_in(reports):
        print(f"\n{summary(loads)}")
    if options.publish:
        rewritten = publish(DOCS, setting, reports)
        print(f"\nRewritten in {DOCS}/performance.md: {', '.join(rewritten) or 'nothing'}")
    print(f"\nThe results are in {options.out}")
    return 0 if all(report.passed for report in reports.values()) else 1


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))  # unwinds, and so stops every server
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
