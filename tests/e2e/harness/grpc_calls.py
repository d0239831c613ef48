"""gRPC on the streams of http2_link, for tests of what a real client or server would hide."""
from .frames import number

GRPC = {"content-type": "application/grpc"}
OK, CANCELLED, UNKNOWN, _, DEADLINE_EXCEEDED, NOT_FOUND, _, PERMISSION_DENIED, RESOURCE_EXHAUSTED = range(9)
UNIMPLEMENTED, INTERNAL_ERROR, UNAVAILABLE, _, UNAUTHENTICATED = range(12, 17)

_SECONDS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}


def message(data):
    return b"\0" + number(len(data)) + data


def read_message(stream):
    return stream.read_exactly(int.from_bytes(stream.read_exactly(5)[1:], "big"))


def begin_call(caller, target="/test.Service/Call", fields=()):
    return caller.begin("POST", target, {**GRPC, "te": "trailers", **dict(fields)}, end=False)


def unary(caller, target="/test.Service/Call", fields=(), data=b"question"):
    """Sends the whole request, and does not wait."""
    return begin_call(caller, target, fields).send_last(message(data))


def accept(stream):
    """Begins the response."""
    return stream.send_head({":status": 200, **GRPC})


def finish(stream, status=OK):
    return stream.send_head({"grpc-status": status}, end=True)


def reply(stream, data=b"answer", status=OK):
    return finish(accept(stream).send(message(data)), status)


def echo_messages(stream):
    """A script that sends back each piece as it comes."""
    accept(stream)
    while piece := stream.read():
        stream.send(piece)
    finish(stream)


def outcome(call):
    """Reads to the end, and returns the `grpc-status`."""
    call.read_all()
    assert call.status == 200 and call.head["content-type"].startswith("application/grpc"), call.blocks
    return int(call.blocks[-1]["grpc-status"])


def seconds_left(stream):
    timeout = stream.head["grpc-timeout"]
    assert len(timeout) <= 9 and timeout[:-1].isdigit(), timeout
    return int(timeout[:-1]) * _SECONDS[timeout[-1]]
