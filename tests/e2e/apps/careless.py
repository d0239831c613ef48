"""A WSGI application that gives a body whatever the method or status, as Django does."""
import hashlib
import time

FORGERY = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\ntheirs"
uploads = []


def late_body():
    yield b""  # gunicorn sends the head
    time.sleep(0.05)
    yield FORGERY


def read_after_answering(stream):
    yield b"accepted"
    digest = hashlib.sha256()
    while piece := stream.read(1 << 16):
        digest.update(piece)
    uploads.append(digest.hexdigest())


def application(environ, start_response):
    path = environ["PATH_INFO"]
    if path.startswith("/late/"):
        sized = [("Content-Length", str(len(FORGERY)))] if environ["QUERY_STRING"] == "sized" else []
        start_response(f"{path.removeprefix('/late/')} Whatever", sized)
        return late_body()
    if path == "/early":
        start_response("202 Accepted", [("Content-Length", "8")])
        return read_after_answering(environ["wsgi.input"])
    body = " ".join(uploads).encode() if path == "/uploads" else b"mine"
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
