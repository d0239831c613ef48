"""HTTP/2 written frame by frame, for what no real client would send."""
import collections
import socket
import struct

import hpack

from .waiting import PATIENCE

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, PRIORITY, RESET, SETTINGS, PUSH, PING, GOAWAY, WINDOW, CONTINUATION = range(10)
END_STREAM, ACK, END_HEADERS, PADDED, PRIORITISED = 1, 1, 4, 8, 32
NO_ERROR, PROTOCOL, INTERNAL, FLOW_CONTROL, _, CLOSED, FRAME_SIZE, REFUSED, CANCEL = range(9)
COMPRESSION, CALM = 9, 11
TABLE_SIZE, ENABLE_PUSH, MAX_STREAMS, INITIAL_WINDOW, MAX_FRAME, MAX_LIST = range(1, 7)
LARGEST = 2**31 - 1

Frame = collections.namedtuple("Frame", "kind flags stream payload")


def number(value):
    return struct.pack("!I", value)


def frame(kind, flags=0, stream=0, payload=b""):
    return number(len(payload))[1:] + struct.pack("!BBI", kind, flags, stream) + payload


def setting(name, value):
    return struct.pack("!HI", name, value)


def initial_window(size):
    return frame(SETTINGS, payload=setting(INITIAL_WINDOW, size))


def block(fields):
    return hpack.Encoder().encode([hpack.NeverIndexedHeaderTuple(*field) for field in fields], huffman=False)


def head(stream=1, path="/", fields=(), method="GET", end=True):
    pseudo = [(":method", method), (":scheme", "http"), (":authority", "a.test"), (":path", path)]
    rest = block([*pseudo, *fields])
    pieces = [rest[at:at + 16384] for at in range(0, len(rest), 16384)]
    return b"".join(
        frame(CONTINUATION if index else HEADERS,
              END_HEADERS * (index == len(pieces) - 1) | END_STREAM * (end and not index), stream, piece)
        for index, piece in enumerate(pieces))


def post(stream=1, path="/", fields=()):
    return head(stream, path, fields, "POST", end=False)


class Wire:
    """A client that sends only what it is told to, and keeps all that it has read."""

    def __init__(self, port, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0))
        self._input = self.socket.makefile("rb")
        self._decoder = hpack.Decoder(max_header_list_size=1 << 20)
        self.heads = collections.defaultdict(list)
        self.bodies = collections.defaultdict(bytearray)
        self.ended = set()

    def close(self):
        self._input.close()
        self.socket.close()

    def send(self, *frames):
        self.socket.sendall(b"".join(frames))
        return self

    def greet(self, window):
        return self.send(PREFACE, initial_window(window), frame(WINDOW, payload=number(1 << 30)))

    def read(self):
        """The next frame, or None at a clean end."""
        if not (header := self._input.read(9)):
            return None
        got = Frame(*struct.unpack("!BBI", header[3:]), self._input.read(int.from_bytes(header[:3], "big")))
        if got.kind == HEADERS:
            self.heads[got.stream].append(dict(self._decoder.decode(got.payload)))
        if got.kind == DATA:
            self.bodies[got.stream] += got.payload
        if got.kind in (HEADERS, DATA) and got.flags & END_STREAM:
            self.ended.add(got.stream)
        return got

    def until(self, *kinds):
        while (got := self.read()).kind not in kinds:
            pass
        return got

    def error(self):
        """(frame type, code) of the next reset or GOAWAY."""
        got = self.until(RESET, GOAWAY)
        return got.kind, struct.unpack_from("!I", got.payload, 4 * (got.kind == GOAWAY))[0]

    def answer(self, stream=1):
        while stream not in self.ended:
            assert self.read().kind != RESET
        statuses = [int(each[":status"]) for each in self.heads[stream] if ":status" in each]
        return statuses[-1], self.bodies[stream]
