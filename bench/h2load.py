import re
import subprocess
from collections.abc import Sequence

from .browser import FIELD_OPTIONS
from .model import Command, Load, Outcome
from .server import BenchError, pinned

CIPHER = "TLS_AES_128_GCM_SHA256"  # as in openssl.cnf


def parse_report(report: str, protocol: str) -> Outcome:
    counts = re.search(r"(\d+) succeeded, (\d+) failed", report)
    rate = re.search(r"finished in \S+ ([\d.]+) req/s", report)
    if counts is None or rate is None or int(counts[1]) == 0:
        raise BenchError(f"h2load completed no request: {report.strip()}")
    # h2load settles for HTTP/1.1 where a server offers nothing else.
    if f"Application protocol: {protocol}\n" not in report:
        raise BenchError(f"h2load did not speak {protocol}: {report.strip()}")
    redirects = re.search(r"(\d+) 3xx", report)  # which h2load counts as successes
    bodies = re.search(r"\((\d+)\) data", report)
    return Outcome(requests=int(counts[1]), failures=int(counts[2]) + (int(redirects[1]) if redirects else 0),
                   seconds=int(counts[1]) / float(rate[1]), received_bytes=int(bodies[1]) if bodies else 0)


def h2load_command(load: Load, protocol: str, *options: str,
                   field_options: Sequence[str] = FIELD_OPTIONS) -> Command:
    """`protocol` is h2, h2c or http/1.1."""
    return pinned(load.core, ["h2load", *(["--h1"] if protocol == "http/1.1" else []), *field_options,
                              f"--tls13-ciphers={CIPHER}", *options, load.url])


def h2load(load: Load, protocol: str, *options: str, field_options: Sequence[str] = FIELD_OPTIONS) -> Outcome:
    """The options must end the run in about the load's time."""
    command = h2load_command(load, protocol, *options, field_options=field_options)
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=load.seconds + 30)
    except subprocess.TimeoutExpired:
        raise BenchError(f"h2load did not finish with {load.url}") from None
    return parse_report(result.stdout + result.stderr, protocol)
