"""The WSGI application for scenarios that need a real application server."""
import time
from collections.abc import Callable, Iterable
from typing import Any

PAGE = b"x" * 1024
PAGES = {"/medium": b"x" * (32 << 10), "/large": b"x" * (8 << 20), "/work": b""}


def application(environ: dict[str, Any],
                start_response: Callable[[str, list[tuple[str, str]]], object]) -> Iterable[bytes]:
    environ["wsgi.input"].read()
    if environ["PATH_INFO"] == "/work":
        time.sleep(float(environ["QUERY_STRING"]))
    body = PAGES.get(environ["PATH_INFO"], PAGE)
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
