"""Clients that make one request and then stay silent, and an origin that can hold their WebSockets."""
import base64
import contextlib
import hashlib
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from .browser import FIELDS
from .server import BenchError, trusting_context

BODY = b"x" * 1024
H2_BODY = b"x" * 20_000  # more than a frame or a TLS record holds, so that their buffers reach full size
TIMEOUT_SECONDS = 10
GET = "".join(f"{line}\r\n" for line in ("GET / HTTP/1.1", "Host: localhost", *FIELDS)).encode()
PAGE = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s"

UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"
KEY = base64.b64encode(bytes(16))
ACCEPT = base64.b64encode(hashlib.sha1(KEY + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
SWITCH = b"HTTP/1.1 101 Switching Protocols\r\n%sSec-WebSocket-Accept: %s\r\n\r\n" % (UPGRADE, ACCEPT)

H2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS = 0, 1, 4
ACK, END_STREAM, END_HEADERS = 1, 1, 4


def read_through(connection: socket.socket, mark: bytes) -> bytes:
    received = b""
    while mark not in received:
        if not (piece := connection.recv(65536)) or len(received) > 65536:
            raise BenchError(f"an idle connection got an unexpected answer: {received[:200]!r}")
        received += piece
    return received


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def read_h2_body(connection: socket.socket) -> bytes:
    """Of the only stream."""
    body = b""
    with connection.makefile("rb") as stream:
        while len(head := stream.read(9)) == 9 and len(body) <= len(H2_BODY):
            payload = stream.read(int.from_bytes(head[:3]))
            body += payload if head[3] == DATA else b""
            if head[3] in (DATA, HEADERS) and head[4] & END_STREAM:
                break
    return body


def indexed_field(line: str) -> bytes:
    """In HPACK, as a browser sends it: the server must keep it in its table. Each part is under 127 bytes."""
    name, value = line.encode().split(b": ", 1)
    return bytes([0x40, len(name)]) + name.lower() + bytes([len(value)]) + value


def get_page(connection: socket.socket) -> None:
    connection.sendall(GET + b"\r\n")
    read_through(connection, BODY)


def get_page_by_h2(connection: socket.socket) -> None:
    fields = (":method: GET", ":scheme: https", ":path: /h2", ":authority: localhost", *FIELDS)
    connection.sendall(H2_PREFACE + frame(SETTINGS, 0, 0)
                       + frame(HEADERS, END_STREAM | END_HEADERS, 1, b"".join(map(indexed_field, fields))))
    if (body := read_h2_body(connection)) != H2_BODY:
        raise BenchError(f"an idle connection got an unexpected body: {body[:200]!r}")
    connection.sendall(frame(SETTINGS, ACK, 0))


def open_websocket(connection: socket.socket) -> None:
    connection.sendall(GET + UPGRADE + b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n" % KEY)
    read_through(connection, ACCEPT)


@cache
def context_offering(protocol: str) -> ssl.SSLContext:
    context = trusting_context()
    context.set_alpn_protocols([protocol])
    return context


@dataclass(frozen=True)
class Kind:
    exchange: Callable[[socket.socket], None]
    alpn: str | None = None  # none without TLS
    is_tunnel: bool = False

    def open(self, port: int) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.alpn:
            connection = context_offering(self.alpn).wrap_socket(connection)
        self.exchange(connection)
        return connection


KINDS = {
    "plain": Kind(get_page),
    "tls": Kind(get_page, alpn="http/1.1"),
    "h2": Kind(get_page_by_h2, alpn="h2"),
    "websocket": Kind(open_websocket, is_tunnel=True),
}


def count_open(connections: list[socket.socket]) -> int:
    hang_ups = select.poll()
    for connection in connections:
        hang_ups.register(connection, select.POLLRDHUP)
    return len(connections) - len(hang_ups.poll(0))


def answer_one_by_one(listener: socket.socket) -> None:
    """Until the listener is shut down."""
    with contextlib.ExitStack() as tunnels, contextlib.suppress(OSError):
        while True:
            connection, _ = listener.accept()
            connection.settimeout(TIMEOUT_SECONDS)
            if KEY in (head := read_through(connection, b"\r\n\r\n")):
                tunnels.enter_context(connection).sendall(SWITCH)
            else:
                body = H2_BODY if head.startswith(b"GET /h2 ") else BODY
                with connection:
                    connection.sendall(PAGE % (len(body), body))


@contextlib.contextmanager
def holding_origin() -> Iterator[int]:
    """Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=answer_one_by_one, args=(listener,))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
