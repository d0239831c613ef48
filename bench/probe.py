"""A slow client that keeps whole responses, so that they can be compared byte for byte."""
import socket
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

import h2.connection
import h2.events
import h2.exceptions
import h11

from .server import BenchError, trusting_context
from .workloads import Workload

TIMEOUT_SECONDS = 10
MOST_BYTES = 16 << 20  # that one probe receives


@dataclass
class Response:
    status: int = 0
    fields: dict[bytes, bytes] = field(default_factory=dict)  # by lower-case name
    body: bytearray = field(default_factory=bytearray)
    trailers: dict[bytes, bytes] = field(default_factory=dict)  # in HTTP/2
    wire_bytes: int = 0  # in HTTP/1.1, with the head and the framing


class Receiver:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.total_bytes = 0

    def next(self) -> bytes:
        piece = self._connection.recv(1 << 18)
        self.total_bytes += len(piece)
        if self.total_bytes > MOST_BYTES:
            raise BenchError("the response does not end")
        return piece


def fetch_by_http1(connection: socket.socket, url: SplitResult, workload: Workload) -> Response:
    client, receiver, response = h11.Connection(h11.CLIENT), Receiver(connection), Response()
    length = [("Content-Length", str(workload.upload_bytes))] if workload.upload else []
    request = h11.Request(method="POST" if workload.upload else "GET", target=url.path,
                          headers=[("Host", url.netloc), *workload.fields, *length])
    connection.sendall((client.send(request) or b"") + workload.upload)
    while not isinstance(event := client.next_event(), h11.EndOfMessage):
        if isinstance(event, h11.Response):
            response.status, response.fields = event.status_code, dict(event.headers)
        elif isinstance(event, h11.Data):
            response.body += event.data
        elif event is h11.NEED_DATA:
            client.receive_data(receiver.next())
        else:
            raise BenchError(f"{event} came in place of a response")
    response.wire_bytes = receiver.total_bytes
    return response


def fetch_by_h2(connection: socket.socket, url: SplitResult, workload: Workload,
                streams: int) -> list[Response]:
    client, receiver = h2.connection.H2Connection(), Receiver(connection)
    client.initiate_connection()
    responses = {2 * number + 1: Response() for number in range(streams)}
    head = [(":method", "POST" if workload.upload else "GET"), (":scheme", url.scheme), (":path", url.path),
            (":authority", url.netloc), *workload.fields]
    for stream in responses:
        client.send_headers(stream, head, end_stream=not workload.upload)
        if workload.upload:
            client.send_data(stream, workload.upload, end_stream=True)
    unfinished = set(responses)
    while unfinished:
        connection.sendall(client.data_to_send())
        if not (piece := receiver.next()):
            raise BenchError("the connection closed")
        for event in client.receive_data(piece):
            if isinstance(event, h2.events.ResponseReceived):
                response = responses[event.stream_id]
                response.fields = dict(event.headers)
                response.status = int(response.fields[b":status"])
            elif isinstance(event, h2.events.DataReceived):
                responses[event.stream_id].body += event.data
                client.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.TrailersReceived):
                responses[event.stream_id].trailers = dict(event.headers)
            elif isinstance(event, h2.events.StreamEnded):
                unfinished.remove(event.stream_id)
            elif isinstance(event, h2.events.StreamReset):
                raise BenchError("a stream was reset")
    return list(responses.values())


def connect(url: SplitResult, protocol: str) -> socket.socket:
    connection = socket.create_connection((url.hostname, url.port or 0), TIMEOUT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if url.scheme == "http":
        return connection
    context = trusting_context()
    context.set_alpn_protocols([protocol])
    return context.wrap_socket(connection)


def fetch(url: str, workload: Workload, streams: int = 1) -> list[Response]:
    """Makes the workload's request on a new connection: once, or in HTTP/2 on each of `streams`."""
    parts = urlsplit(url)
    try:
        with connect(parts, "h2" if workload.h2 else "http/1.1") as connection:
            if workload.h2:
                return fetch_by_h2(connection, parts, workload, streams)
            return [fetch_by_http1(connection, parts, workload)]
    except (OSError, BenchError, h11.ProtocolError, h2.exceptions.H2Error) as error:
        raise BenchError(f"a probe got no whole response: {error}") from None
