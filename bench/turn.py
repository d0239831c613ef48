"""One turn of a workload on one proxy, with its responses checked."""
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from .checks import WrongResponse, check_body, check_total, probe, size_range
from .h2load import h2load
from .model import Load, Outcome
from .probe import Response
from .server import BenchError, scratch_folder
from .workloads import IN_FLIGHT, STREAMS, Workload
from .wrk import parse_report, wrk_report

THOROUGH_PROBES = 8
TALLIES = {"status": "had a status other than 200", "encoding": "were not in the encoding that was expected",
           "unsaved": "could not be compared, since so many bodies differed"}


def inspect_bodies(workload: Workload, outcome: Outcome, report: str, folder: Path) -> Outcome:
    """Reads what wrk.lua printed and saved."""
    for name, count in re.findall(r"Tally of (\w+): ([1-9]\d*)", report):
        raise WrongResponse(f"{int(count):,} of {outcome.requests:,} responses {TALLIES[name]}")
    compared = total_bytes = 0
    for name, count in re.findall(r"Copies of (\S+): (\d+)", report):
        body = (folder / name).read_bytes()
        check_body(workload, body)
        compared += int(count)
        total_bytes += int(count) * len(body)
    if compared != outcome.requests:
        raise WrongResponse(f"only {compared:,} of {outcome.requests:,} responses were compared")
    return replace(outcome, gzip_bytes=total_bytes // compared if workload.gzip else 0)


def field_options(workload: Workload) -> list[str]:
    return [f"--header={name}: {value}" for name, value in workload.fields]


def run_wrk(workload: Workload, load: Load, inspects: bool) -> Outcome:
    with scratch_folder() as folder:
        (folder / "upload").write_bytes(workload.upload)
        encoding = ["gzip" if workload.gzip else "identity"] if inspects else []
        report = wrk_report(load, f"--connections={IN_FLIGHT}", "--timeout=10s",
                            f"--script={Path(__file__).with_name('wrk.lua')}", *field_options(workload),
                            script_arguments=[str(folder), str(load.keys), *encoding])
        outcome = parse_report(report)
        return inspect_bodies(workload, outcome, report, folder) if inspects else outcome


def run_h2load(workload: Workload, load: Load) -> Outcome:
    with scratch_folder() as folder:
        (folder / "upload").write_bytes(workload.upload)
        return h2load(load, "h2" if workload.tls else "h2c", f"--clients={IN_FLIGHT // STREAMS}",
                      f"--max-concurrent-streams={STREAMS}", f"--duration={load.seconds}",
                      *([f"--data={folder}/upload"] if workload.upload else []),
                      field_options=field_options(workload))


def probe_during(workload: Workload, load: Load, probes: int, streams: int) -> Response:
    """Spreads the probes over the first half of the load, so that they end before it does."""
    os.sched_setaffinity(0, {load.core})  # only this thread
    began = time.monotonic()
    for number in range(1, probes + 1):
        time.sleep(max(0, began + load.seconds / 2 * number / probes - time.monotonic()))
        response = probe(workload, load.url, streams)
    return response


def checked_turn(workload: Workload, load: Load, thorough: bool = False) -> Outcome:
    """A wrong response is the outcome's fault, so that the other proxies are still measured.

    A thorough turn compares many more bodies, which slows the load, so it is not one to measure.
    """
    # Compressed sizes may differ, so a total proves nothing. Beside compressing, inspecting costs little.
    inspects = not workload.h2 and (thorough or workload.gzip)
    probes, streams = (THOROUGH_PROBES, STREAMS) if thorough and workload.h2 else (1, 1)
    outcome = Outcome(0, 0, load.seconds)
    try:
        with ThreadPoolExecutor(1) as thread:
            probing = thread.submit(probe_during, workload, load, probes, streams)
            outcome = run_h2load(workload, load) if workload.h2 else run_wrk(workload, load, inspects)
        sample = probing.result()
        if not inspects and not outcome.failures:
            check_total(outcome, *size_range(workload, sample))
    except BenchError as error:
        return replace(outcome, fault=str(error))
    return outcome


def fault_at_rest(workload: Workload, url: str) -> str:
    """Empty if a proxy with no load gives the right response."""
    try:
        probe(workload, url, STREAMS)
    except BenchError as error:
        return str(error)
    return ""
