import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .browser import FIELD_OPTIONS
from .model import Load, Outcome
from .server import BenchError, pinned

UNIT_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}


def parse_report(report: str) -> Outcome:
    total = re.search(r"(\d+) requests in ([\d.]+)([a-z]+),", report)
    if total is None or int(total[1]) == 0:
        raise BenchError(f"wrk completed no request: {report.strip()}")
    failures = re.findall(r"(?:Socket errors|Non-2xx or 3xx responses):(.*)", report)
    received = re.search(r"Bytes received: (\d+)", report)  # from wrk.lua
    return Outcome(requests=int(total[1]), failures=sum(map(int, re.findall(r"\d+", " ".join(failures)))),
                   seconds=float(total[2]) * UNIT_SECONDS[total[3]],
                   received_bytes=int(received[1]) if received else 0)


def wrk_report(load: Load, *options: str, script_arguments: Sequence[str] = ()) -> str:
    """A header among the options replaces the browser's field of that name."""
    command = pinned(load.core, ["wrk", "--threads=1", f"--duration={load.seconds}s", *FIELD_OPTIONS,
                                 *options, load.url, "--", *script_arguments])
    result = subprocess.run(command, capture_output=True, text=True, timeout=load.seconds + 30,
                            env=os.environ | {"OPENSSL_CONF": str(Path(__file__).with_name("openssl.cnf"))})
    return result.stdout + result.stderr


def wrk(load: Load, *options: str) -> Outcome:
    return parse_report(wrk_report(load, *options))
