"""Either end of an HTTP/2 connection with many streams. A thread reads it, and any thread may write.

It keeps to flow control and checks that the other end does. Otherwise it sends whatever it is told to.
"""
import contextlib
import errno
import itertools
import socket
import struct
import threading

import hpack

from .client import Client
from .frames import (ACK, CONTINUATION, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS, INITIAL_WINDOW,
                     PADDED, PING, PREFACE, PRIORITISED, RESET, SETTINGS, WINDOW, block, frame, number,
                     setting)
from .tls_socket import TlsSocket
from .waiting import PATIENCE
from .wire import Closed

_FRAME_SIZE = 16384
_FIRST_WINDOW = 65535
_CONNECTION_CREDIT = 1 << 30


def _pairs(fields):
    pairs = fields.items() if isinstance(fields, dict) else fields
    return [(name, str(value)) for name, value in pairs]


class Stream:
    """Its window opens only as it is read, so a stream that nobody reads is a slow reader.

    `blocks` has the header blocks that have arrived, as dicts. `frames` has the type of each HEADERS and DATA
    frame, `grants` the size of each WINDOW_UPDATE, and `reset_code` the code of the other end's RST_STREAM.
    """

    def __init__(self, link, stream_id):
        self.link, self.id = link, stream_id
        self.blocks, self.frames, self.grants = [], [], []
        self.body = bytearray()
        self.has_ended = False
        self.reset_code = None
        self.sent = 0
        self._granted = self._taken = 0
        self._has_sent_end = self._has_sent_reset = False

    @property
    def head(self):
        """Waits for the request's head, or the response's final one."""
        def final():
            return next((each for each in self.blocks if not each.get(":status", "").startswith("1")), None)
        return self._wait(final, "a head")

    @property
    def trailers(self):
        """Reads to the end."""
        self.read_all()
        return {} if self.blocks[-1] is self.head else self.blocks[-1]

    method = property(lambda self: self.head[":method"])
    target = property(lambda self: self.head[":path"])
    status = property(lambda self: int(self.head[":status"]))

    @property
    def is_cut(self):
        return self.reset_code is not None or self._has_sent_reset or self.link.is_closed

    @property
    def is_open(self):
        return not self.is_cut and not (self.has_ended and self._has_sent_end)

    def read(self, most=1 << 20):
        """The next piece of the body, which is empty at the end."""
        self._wait(lambda: self._taken < len(self.body) or self.has_ended, "data")
        with self.link.changed:
            piece = bytes(self.body[self._taken:self._taken + most])
            self._taken += len(piece)
        if piece and not self.has_ended and not self.is_cut:
            with contextlib.suppress(OSError):
                self.link.send(frame(WINDOW, 0, self.id, number(len(piece))))
        return piece

    def read_exactly(self, size):
        data = bytearray()
        while len(data) < size:
            assert (piece := self.read(size - len(data))), f"the stream ended after {len(data)} bytes"
            data += piece
        return bytes(data)

    def read_all(self):
        """The whole body, with whatever was read before."""
        while self.read():
            pass
        return bytes(self.body)

    def wait_for_reset(self):
        self._wait(lambda: self.reset_code is not None, "a reset")
        return self.reset_code

    def send_head(self, fields, end=False):
        """Sends any header block, trailers too."""
        rest = block(_pairs(fields))
        pieces = [rest[at:at + _FRAME_SIZE] for at in range(0, len(rest) or 1, _FRAME_SIZE)]
        self._has_sent_end |= end
        self.link.send(*(
            frame(CONTINUATION if index else HEADERS,
                  END_HEADERS * (index == len(pieces) - 1) | END_STREAM * (end and not index), self.id, piece)
            for index, piece in enumerate(pieces)))
        return self

    def send(self, data, end=False):
        rest = memoryview(data)
        while rest or end:
            with self.link.changed:
                if rest:
                    self._wait(lambda: self._room() > 0 and not self.is_cut, "a window")
                size = max(0, min(self._room(), len(rest), _FRAME_SIZE))
                self.sent += size
                self.link.window -= size
            piece, rest = rest[:size], rest[size:]
            is_last = end and not rest
            self._has_sent_end |= is_last
            self.link.send(frame(DATA, END_STREAM * is_last, self.id, bytes(piece)))
            end &= not is_last
        return self

    def send_last(self, data):
        """Ends the request, unless an early answer has already closed the stream."""
        try:
            return self.send(data, end=True)
        except Closed:
            if not self.has_ended:
                raise
        return self

    def fill(self, most):
        """Sends zeros until the window stays shut, or `most` have gone. Returns how many have."""
        while self.sent < most:
            with self.link.changed:
                if not self.link.changed.wait_for(lambda: self._room() > 0, 0.2):
                    break
            self.send(bytes(min(self._room(), most - self.sent)))
        return self.sent

    def answer(self, body=b"ok", fields=(), status=200, trailers=()):
        self.send_head([(":status", status), *_pairs(fields)], end=not body and not trailers)
        if body:
            self.send(body, end=not trailers)
        return self.send_head(trailers, end=True) if trailers else self

    def reset(self, code):
        self._has_sent_reset = True
        self.link.send(frame(RESET, 0, self.id, number(code)))

    def _room(self):
        return min(self.link.window, self.link.theirs[INITIAL_WINDOW] + self._granted - self.sent)

    def _wait(self, condition, what):
        self.link.wait(lambda: condition() or self.is_cut, f"{what} on stream {self.id}")
        if not (value := condition()):
            raise Closed(f"stream {self.id} was cut off before {what}; reset code {self.reset_code}")
        return value

    def _receive(self, kind, flags, payload):
        if kind == WINDOW:
            self.grants.append(int.from_bytes(payload, "big"))
            self._granted += self.grants[-1]
        elif kind == RESET:
            self.reset_code = int.from_bytes(payload, "big") if self.reset_code is None else self.reset_code
        elif kind in (HEADERS, DATA):
            assert not self.has_ended, "a frame came after END_STREAM"
            self.frames.append(kind)
            if kind == HEADERS:
                self.blocks.append(payload)
            elif payload:
                self.body += payload
                first = max(self.link.ours.get(INITIAL_WINDOW, 0), _FIRST_WINDOW)
                assert len(self.body) <= first + self._taken, "a stream's window was overrun"
            self.has_ended = bool(flags & END_STREAM)


class Link:
    """`ours` and `theirs` are each end's settings. `on_stream` gets each stream that the other end opens."""

    def __init__(self, connection, settings=(), on_stream=None):
        self.ours, self.theirs = dict(settings), {INITIAL_WINDOW: _FIRST_WINDOW}
        self.streams = {}
        self.window = _FIRST_WINDOW
        self.changed = threading.Condition()
        self.is_closed = self.was_reset = self.has_acknowledged = False
        self.goaway_code = None
        self.answers_pings = True
        self.pings_received = 0
        self.reading = threading.Event()
        self.reading.set()
        self._connection = connection
        self._on_stream = on_stream
        self._decoder = hpack.Decoder(max_header_list_size=1 << 24)
        self._sending = threading.Lock()
        self._pings, self._pongs = itertools.count(), set()
        self._failure = None
        connection.socket.settimeout(3 * PATIENCE)

    def greet(self, preface=b"", opens_window=True):
        settings = b"".join(setting(*each) for each in self.ours.items())
        return self.send(preface, frame(SETTINGS, payload=settings),
                         frame(WINDOW, payload=number(_CONNECTION_CREDIT)) if opens_window else b"")

    def send(self, *frames):
        with self._sending:
            self._connection.send(b"".join(frames))
        return self

    def go_away(self, last_stream, code=0):
        return self.send(frame(GOAWAY, payload=number(last_stream) + number(code)))

    def ping(self):
        """Returns once the other end has read all that was sent before."""
        token = next(self._pings).to_bytes(8, "big")
        self.send(frame(PING, payload=token))
        self.wait(lambda: token in self._pongs or self.is_closed, "the answer to a ping")

    def drop(self):
        """Ends the connection with no GOAWAY, and no close_notify."""
        sock = self._connection.socket
        with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(sock.fileno())) as plain:
            plain.shutdown(socket.SHUT_RDWR)
        self.reading.set()

    def wait(self, condition, what):
        with self.changed:
            value = self.changed.wait_for(condition, PATIENCE)
        assert not self._failure, self._failure
        assert value, f"waited {PATIENCE} s in vain for {what}"
        return value

    def wait_closed(self):
        return self.wait(lambda: self.is_closed, "the connection to close")

    def run(self):
        """Reads until the connection ends."""
        try:
            while self.reading.wait():
                self._receive(*self._read_frame())
        except OSError as error:
            self.was_reset = error.errno == errno.ECONNRESET
        except Exception as failure:
            self._failure = failure
            raise
        finally:
            with self.changed:
                self.is_closed = True
                self.changed.notify_all()

    def _read_frame(self):
        header = self._connection.read(9)
        size = int.from_bytes(header[:3], "big")
        assert size <= _FRAME_SIZE, f"a frame of {size} bytes"
        kind, flags, stream_id = struct.unpack("!BBI", header[3:])
        payload = self._connection.read(size)
        if kind in (HEADERS, DATA) and flags & PADDED:
            payload = payload[1:size - payload[0]]
        return kind, flags, stream_id, payload

    def _read_block(self, flags, payload):
        payload = payload[5:] if flags & PRIORITISED else payload
        while not flags & END_HEADERS:
            _, flags, _, more = self._read_frame()
            payload += more
        fields = {}
        for name, value in self._decoder.decode(payload):
            fields[name] = f"{fields[name]}, {value}" if name in fields else value
        return fields

    def _receive(self, kind, flags, stream_id, payload):
        if kind == HEADERS:
            payload = self._read_block(flags, payload)
        is_new = kind == HEADERS and stream_id not in self.streams
        with self.changed:
            if is_new:
                self.streams[stream_id] = Stream(self, stream_id)
            if stream_id in self.streams:
                self.streams[stream_id]._receive(kind, flags, payload)
            elif not stream_id:
                self._receive_control(kind, flags, payload)
            self.changed.notify_all()
        if kind in (SETTINGS, PING) and not flags & ACK and (kind == SETTINGS or self.answers_pings):
            with contextlib.suppress(OSError):
                self.send(frame(kind, ACK, payload=payload if kind == PING else b""))
        if is_new:
            self._on_stream(self.streams[stream_id])

    def _receive_control(self, kind, flags, payload):
        if kind == SETTINGS:
            self.has_acknowledged |= bool(flags & ACK)
            self.theirs.update(struct.iter_unpack("!HI", payload))
        elif kind == WINDOW:
            self.window += int.from_bytes(payload, "big")
        elif kind == PING and flags & ACK:
            self._pongs.add(payload)
        elif kind == PING:
            self.pings_received += 1
        elif kind == GOAWAY:
            self.goaway_code = int.from_bytes(payload[4:8], "big")


class Caller(Link):
    """A client, with TLS if it has an `authority_file`. `options` go to Client."""

    def __init__(self, port, authority_file=None, window=1 << 20, **options):
        client = Client(port, **options)
        if authority_file:
            client.socket = TlsSocket(client.socket, authority_file, "h2")
        super().__init__(client, {INITIAL_WINDOW: window})
        self._scheme = "https" if authority_file else "http"
        self._ids = itertools.count(1, 2)
        self.greet(PREFACE)
        self._reader = threading.Thread(target=self.run, daemon=True)
        self._reader.start()

    def close(self):
        self.drop()
        self._reader.join(PATIENCE)
        self._connection.close()

    def begin(self, method="GET", target="/", fields=(), end=True):
        stream = Stream(self, next(self._ids))
        with self.changed:
            self.streams[stream.id] = stream
        pseudo = {":method": method, ":scheme": self._scheme, ":authority": "example.test", ":path": target}
        return stream.send_head(_pairs(pseudo) + _pairs(fields), end)
