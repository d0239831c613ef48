"""A small WSGI application for `./dev run` and the tests. Each page shows something that proxyd does."""
import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Environ = dict[str, Any]
StartResponse = Callable[[str, list[tuple[str, str]]], object]

INDEX = """Hello from the demo application, behind proxyd.

  /events   an event stream: one event a second, for ten seconds
  /upload   POST a body, and get its size and SHA-256

The application received these fields:

"""


def index(environ: Environ) -> str:
    fields = ((key[5:].replace("_", "-").title(), environ[key]) for key in environ if key.startswith("HTTP_"))
    return INDEX + "".join(f"  {name}: {value}\n" for name, value in fields)


def upload(environ: Environ) -> str:
    size, digest = 0, hashlib.sha256()
    while piece := environ["wsgi.input"].read(65536):
        size += len(piece)
        digest.update(piece)
    return f"{size} {digest.hexdigest()}\n"


def events() -> Iterator[bytes]:
    for number in range(1, 11):
        yield b"data: %d\n\n" % number
        time.sleep(1)


def application(environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
    if environ["PATH_INFO"] == "/events":
        start_response("200 OK", [("Content-Type", "text/event-stream")])
        return events()
    page = {"/": index, "/upload": upload}.get(environ["PATH_INFO"])
    body = (page(environ) if page else "No such page.\n").encode("latin-1")
    start_response("200 OK" if page else "404 Not Found", [
        ("Content-Type", "text/plain; charset=utf-8"),
        ("X-Content-Type-Options", "nosniff"),
        ("Content-Length", str(len(body))),
    ])
    return [body]
