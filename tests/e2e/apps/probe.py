"""Reports how it was called, or does what the query's `do` says. probe.php is the one for PHP-FPM."""
import hashlib
import json
import os
import time
from pathlib import Path
from urllib.parse import parse_qsl

import uwsgi


def wait_for_release(folder):
    mark = Path(folder, f"held-{os.getpid()}")
    mark.touch()
    deadline = time.monotonic() + 60
    # The mark goes when the test ends, and other tests share this process.
    while mark.exists() and not Path(folder, "release").exists() and time.monotonic() < deadline:
        time.sleep(0.01)


def stream(folder):
    yield b"first"
    wait_for_release(folder)
    yield b"later"


def application(environ, start_response):
    query = dict(parse_qsl(environ["QUERY_STRING"]))
    match query.get("do"):
        case "echo":
            start_response("200 OK", [])
            return iter(lambda: environ["wsgi.input"].read(65536), b"")
        case "reply":
            fields = [(name, value) for name, value in query.items() if name[0].isupper()]
            start_response(f"{query.get('status', 200)} Asked", [*fields, ("Content-Length", "5")])
            return [b"reply"]
        case "stream":
            start_response("200 OK", [("X-Accel-Buffering", "no"), ("Content-Length", "10")])
            return stream(query["folder"])
        case "websocket":
            uwsgi.websocket_handshake()
            uwsgi.websocket_send(uwsgi.websocket_recv().upper())
            return []
        case "hold":
            wait_for_release(query["folder"])

    body = environ["wsgi.input"].read()
    variables = {name: value.encode("latin-1").decode(errors="replace")
                 for name, value in environ.items() if name.isupper()}
    start_response("200 OK", [("Content-Type", "application/json"), ("X-Probe", "python")])
    return [json.dumps({"variables": variables, "pid": os.getpid(), "size": len(body),
                        "sha256": hashlib.sha256(body).hexdigest()}).encode()]
