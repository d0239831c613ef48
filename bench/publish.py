"""Writes a run's results to a folder."""
from pathlib import Path

from .chart import chart
from .model import Report

CHARTED = {
    "small": "1 KiB, keep-alive",
    "tls": "1 KiB over TLS",
    "churn": "A new connection for each request",
    "h2": "1 KiB over HTTP/2 with TLS",
    "large": "256 KiB",
}


def publish(folder: Path, sections: list[str], reports: dict[str, Report]) -> None:
    heading = ["# Benchmark results"]
    if loads := {title: reports[name].ratios for name, title in CHARTED.items() if name in reports}:
        (folder / "cpu.svg").write_text(chart(loads))
        heading.append("![CPU per request](cpu.svg)")
    (folder / "results.md").write_text("\n\n".join(heading + sections) + "\n")
    for scenario, report in reports.items():
        for name, text in report.configs.items():
            path = folder / "configs" / scenario / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
