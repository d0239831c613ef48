"""HTTP/2 with the version-neutral methods of Client, so one request at a time."""
import collections
import time

import h2.config
import h2.connection
import h2.events
import h2.settings

from .wire import Closed, Message

_GOAWAY = 7
_WINDOW = 1 << 20
_HEADS = (h2.events.InformationalResponseReceived, h2.events.ResponseReceived)
_OF_A_RESPONSE = (*_HEADS, h2.events.DataReceived, h2.events.TrailersReceived, h2.events.StreamEnded,
                  h2.events.StreamReset)


def _decoded(fields):
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields]


def _encoded(fields):
    pairs = fields.items() if isinstance(fields, dict) else fields
    return [(name.lower().encode("latin-1"), str(value).encode("latin-1")) for name, value in pairs]


class Http2Client:
    """Owns `connection`. Its window opens only as the test reads, so a test that waits is a slow reader."""

    def __init__(self, connection, scheme):
        self.is_last = False
        self._connection = connection
        self._scheme = scheme
        self._events = collections.deque()
        self._stream = self._unsent = None
        self._is_reset = self._is_closed = False
        self._engine = h2.connection.H2Connection(h2.config.H2Configuration())
        self._engine.initiate_connection()
        self._engine.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW})
        self._engine.increment_flow_control_window(_WINDOW)
        self._flush()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._connection.close()

    def reset(self):
        self._connection.reset()

    def send_raw(self, data):
        """Sends bytes directly, bypassing the h2 library."""
        self._connection.send(data)

    def go_deaf(self):
        self._connection.go_deaf()

    def begin(self, method="GET", target="/", fields=(), body=None, host="example.test"):
        fields = _encoded(fields)
        if body is not None and b"content-length" not in dict(fields):
            fields += _encoded({"content-length": len(body)})
        self._send_head(method, target, fields, host, int(dict(fields).get(b"content-length", 0)))
        return self.send_body(body or b"")

    def begin_unsized(self, method="POST", target="/", fields=(), host="example.test"):
        self._send_head(method, target, _encoded(fields), host, None)
        return self

    def send_body(self, data):
        """Stops early if the stream is reset, as it is after an early answer."""
        rest = memoryview(data)
        while rest and not self._is_reset and not self._is_closed:
            room = min(self._engine.local_flow_control_window(self._stream), 16384, len(rest))
            if room <= 0:
                self._receive_frame()
                continue
            if self._unsent is not None:
                self._unsent -= room
            self._engine.send_data(self._stream, bytes(rest[:room]), end_stream=self._unsent == 0)
            self._flush()
            rest = rest[room:]
        return self

    def end_body(self, trailers=()):
        if trailers:
            self._engine.send_headers(self._stream, _encoded(trailers), end_stream=True)
        elif not self._is_reset:
            self._engine.end_stream(self._stream)
        self._flush()
        return self

    def abandon(self):
        self._engine.reset_stream(self._stream, 8)  # CANCEL
        self._flush()

    def has_input(self, within=0):
        deadline = time.monotonic() + within
        while not self._events and not self._is_closed:
            if not self._connection.has_input(max(0, deadline - time.monotonic())):
                return False
            self._receive_frame()
        return True

    def is_closed(self):
        """Waits for the end of the connection, and says whether GOAWAY announced it."""
        while not self._is_closed:
            self._receive_frame()
        return self.is_last

    def read_head(self):
        event = self._next_event()
        assert isinstance(event, _HEADS), event
        (_, status), *fields = _decoded(event.headers)
        return Message(f"HTTP/2 {status}", fields)

    def body_pieces(self, message):
        while not isinstance(event := self._next_event(), h2.events.StreamEnded):
            if isinstance(event, h2.events.TrailersReceived):
                message.trailers = _decoded(event.headers)
                continue
            self._engine.acknowledge_received_data(event.flow_controlled_length, self._stream)
            self._flush()
            if event.data:
                yield event.data

    def read_response(self, _method="GET"):
        message = self.read_head()
        if message.status >= 200:
            message.body = b"".join(self.body_pieces(message))
        return message

    def ask(self, *arguments, **options):
        return self.begin(*arguments, **options).read_response()

    def get(self, *arguments, **options):
        return self.ask("GET", *arguments, **options)

    def _send_head(self, method, target, fields, host, length):
        self._stream = self._engine.get_next_available_stream_id()
        self._unsent, self._is_reset = length, False
        self._events.clear()
        pseudo = _encoded({":method": method, ":scheme": self._scheme, ":authority": host, ":path": target})
        self._engine.send_headers(self._stream, pseudo + fields, end_stream=length == 0)
        self._flush()

    def _next_event(self):
        while not self._events:
            if self._is_closed:
                raise Closed("the connection ended before the stream")
            self._receive_frame()
        if isinstance(event := self._events.popleft(), h2.events.StreamReset):
            raise Closed(f"the stream was reset with {event.error_code!r}")
        return event

    def _receive_frame(self):
        try:
            header = self._connection.read(9)
            frame = header + self._connection.read(int.from_bytes(header[:3], "big"))
        except ConnectionError:
            self._is_closed = True
            return
        if header[3] == _GOAWAY:  # h2 would refuse every later frame, though streams may still finish.
            self.is_last = True
            return
        for event in self._engine.receive_data(frame):
            if isinstance(event, _OF_A_RESPONSE) and event.stream_id == self._stream:
                self._is_reset |= isinstance(event, h2.events.StreamReset)
                self._events.append(event)
        self._flush()

    def _flush(self):
        try:
            if data := self._engine.data_to_send():
                self._connection.send(data)
        except ConnectionError:
            pass  # What proxyd sent before it closed is still to be read.
