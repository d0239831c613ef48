"""The WSGI application for scenarios that need a real application server."""
import os
import time
from collections.abc import Callable, Iterable
from typing import Any

PAGE = b"x" * 1024
PAGES = {"/medium": b"x" * (32 << 10), "/large": b"x" * (8 << 20), "/work": b"", "/fail": b""}
# The variable that names a file for busy_seconds().
BUSY_LOG = "BENCH_BUSY_LOG"
_busy_log = open(os.environ[BUSY_LOG], "ab", buffering=0) if BUSY_LOG in os.environ else None


def note_threads(change: int) -> None:
    """Each line is one appending write, so the lines of several processes do not mix."""
    if _busy_log:
        _busy_log.write(f"{time.time()} {change}\n".encode())


def busy_seconds(log: str, begin: float, end: float) -> float:
    """The time that all threads spent at work between two moments, with work that has not finished."""
    changes = (line.split() for line in log.splitlines())
    return sum(int(change) * (end - min(max(float(moment), begin), end)) for moment, change in changes)


def application(environ: dict[str, Any],
                start_response: Callable[[str, list[tuple[str, str]]], object]) -> Iterable[bytes]:
    environ["wsgi.input"].read()
    path = environ["PATH_INFO"]
    if path == "/work":
        note_threads(+1)
        time.sleep(float(environ["QUERY_STRING"]))
        note_threads(-1)
    body = PAGES.get(path, PAGE)
    status = "500 Internal Server Error" if path == "/fail" else "200 OK"
    start_response(status, [("Content-Length", str(len(body)))])
    return [body]
