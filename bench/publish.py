"""Writes a run's results: to a folder of its own, and into docs/performance.md."""
import json
import re
from dataclasses import asdict
from pathlib import Path

from .chart import chart
from .model import Cost, Costs, Report
from .report import table
from .summary import losses, summary
from .workloads import WORKLOADS


def as_markdown(report: Report) -> str:
    verdict = "" if report.passed else "The check failed."
    return "\n\n".join(filter(None, (f"{report.method}.", table(report.rows), report.details, verdict)))


def loads_in(reports: dict[str, Report]) -> dict[str, Costs]:
    return {name: report.costs for name, report in reports.items() if name in WORKLOADS and report.costs}


def write_configs(folder: Path, report: Report) -> None:
    for name, text in report.configs.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_results(folder: Path, setting: str, titles: dict[str, str], reports: dict[str, Report]) -> None:
    parts = ["# Benchmark results", setting]
    if loads := loads_in(reports):
        (folder / "cpu.svg").write_text(chart(loads))
        parts += ["![CPU per request](cpu.svg)", summary(loads)]
    for name, report in reports.items():
        parts += [f"## `{name}`: {titles[name]}", as_markdown(report)]
        write_configs(folder / "configs" / name, report)
    (folder / "results.md").write_text("\n\n".join(parts) + "\n")


def config_folder(load: str) -> str:
    """Loads with the same settings have the same configs, which are kept under the first one's name."""
    return next(f"performance/{name}" for name, workload in WORKLOADS.items()
                if workload.settings == WORKLOADS[load].settings)


def merge_loads(path: Path, fresh: dict[str, Costs]) -> dict[str, Costs]:
    """The file keeps each round's figures, so that one load can be measured again without the others."""
    kept = json.loads(path.read_text()) if path.exists() else {}
    known = {name: Costs(load["seconds"], {proxy: Cost(**cost) for proxy, cost in load["by_proxy"].items()})
             for name, load in kept.items()} | fresh
    loads = {name: known[name] for name in WORKLOADS if name in known}
    lines = (f'"{name}": {json.dumps(asdict(costs))}' for name, costs in loads.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return loads


def publish(docs: Path, setting: str, reports: dict[str, Report]) -> list[str]:
    """Replaces what lies between <!-- bench NAME --> and <!-- end -->. Returns the names that it found."""
    parts = {name: as_markdown(report) for name, report in reports.items() if name not in WORKLOADS}
    if fresh := loads_in(reports):
        for name in fresh:
            write_configs(docs / config_folder(name), reports[name])
        loads = merge_loads(docs / "performance/loads.json", fresh)
        (docs / "performance/cpu.svg").write_text(chart(loads))
        parts["loads"] = summary(loads, lambda name: f"[`{name}`]({config_folder(name)})")
        parts |= {"losses": losses(loads), "setting": setting}
    page = docs / "performance.md"
    text, replaced = page.read_text(), []
    for name, part in parts.items():
        if found := re.search(rf"<!-- bench {re.escape(name)} -->\n(.*?)<!-- end -->", text, re.DOTALL):
            text = f"{text[:found.start(1)]}\n{part}\n\n{text[found.end(1):]}"
            replaced.append(name)
    page.write_text(text)
    return replaced
