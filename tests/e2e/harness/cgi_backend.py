"""Scripted FastCGI and uwsgi servers. Reading is strict, so that a test also checks proxyd's framing."""
import dataclasses
import io
import socket
import struct

import pytest

from .backend import Backend, response
from .fpm import PROBE
from .wire import encode

BOTH_PROTOCOLS = pytest.mark.parametrize("protocol", ["fastcgi", "uwsgi"])
BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT, STDERR = 1, 3, 4, 5, 6, 7
_RESPONDER = 1
_RECORD = struct.Struct(">BBHHBx")


def cgi_config(protocol, *servers, backend=(), route=(), **others):
    """One route to one backend, `app`. Over FastCGI, the route's `script` is apps/probe.php."""
    script = {"script": str(PROBE)} if protocol == "fastcgi" else {}
    return {"backends": {"app": {"servers": list(servers), "protocol": protocol, **dict(backend)}},
            "routes": [{"backend": "app", **script, **dict(route)}], **others}


@dataclasses.dataclass
class CgiRequest:
    protocol: str
    variables: dict
    body: bytes = dataclasses.field(repr=False)
    id: int = 0
    keeps_connection: bool = False

    target = property(lambda self: self.variables["REQUEST_URI"])

    def record(self, kind, content=b"", padding=0, version=1):
        """A FastCGI record for this request."""
        return _RECORD.pack(version, kind, self.id, len(content), padding) + content + bytes(padding)

    def end(self, exit_status=0, protocol_status=0):
        return self.record(STDOUT) + self.record(END_REQUEST,
                                                 struct.pack(">IB3x", exit_status, protocol_status))

    def output(self, data):
        """As many records as it takes to carry `data`."""
        return b"".join(self.record(STDOUT, data[at:at + 65535]) for at in range(0, len(data), 65535))


def answers(body=b"ok", fields=(), status=200):
    """A script that gives this response in the request's protocol."""
    def script(peer, request):
        if getattr(request, "protocol", None) == "fastcgi":
            peer.send(request.output(encode(f"Status: {status} Scripted", fields, body)) + request.end())
        else:
            peer.send(response(body, fields, status))
    return script


def prints(data):
    """A FastCGI script whose whole output is `data`."""
    return lambda peer, request: peer.send(request.output(data) + request.end())


class CgiBackend(Backend):
    """Tells FastCGI, uwsgi and HTTP apart by the first byte. The first two get one request a connection."""

    def __init__(self, script=answers(), **options):
        super().__init__(script, **options)

    def _serve(self, peer):
        try:
            read = {b"\0": _read_uwsgi, b"\1": _read_fastcgi}.get(peer.socket.recv(1, socket.MSG_PEEK))
            if read is None:
                return super()._serve(peer)
            request = read(peer)
            script = self.script
            self.requests.append(request)
            script(peer, request)
        except OSError:
            pass
        except Exception as failure:
            self._failures.append(failure)
        finally:
            peer.close()


def _variables(data, read_pair):
    stream, variables = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, value = (text.decode("latin-1") for text in read_pair(stream))
        assert name not in variables, f"{name} was sent twice"
        variables[name] = value
    return variables


def _take(stream, size):
    data = stream.read(size)
    assert len(data) == size, "a variable is cut short"
    return data


def _read_uwsgi(peer):
    def read_pair(stream):
        return [_take(stream, int.from_bytes(_take(stream, 2), "little")) for _ in range(2)]

    _, size, modifier = struct.unpack("<BHB", peer.read(4))
    assert modifier == 0
    variables = _variables(peer.read(size), read_pair)
    return CgiRequest("uwsgi", variables, peer.read(int(variables.get("CONTENT_LENGTH") or 0)))


def _read_fastcgi(peer):
    def read_record(expected):
        version, kind, request_id, size, padding = _RECORD.unpack(peer.read(_RECORD.size))
        assert (version, kind) == (1, expected)
        ids.add(request_id)
        return peer.read(size + padding)[:size]

    def read_size(stream):
        first = _take(stream, 1)
        return first[0] if first[0] < 128 else int.from_bytes(first + _take(stream, 3), "big") - (1 << 31)

    def read_pair(stream):
        return [_take(stream, size) for size in (read_size(stream), read_size(stream))]

    ids = set()
    role, flags = struct.unpack(">HB5x", read_record(BEGIN_REQUEST))
    variables = _variables(b"".join(iter(lambda: read_record(PARAMS), b"")), read_pair)
    body = b"".join(iter(lambda: read_record(STDIN), b""))
    assert role == _RESPONDER and len(ids) == 1 and 0 not in ids
    assert len(body) == int(variables.get("CONTENT_LENGTH") or 0)
    return CgiRequest("fastcgi", variables, body, ids.pop(), bool(flags & 1))
