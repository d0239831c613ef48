import asyncio
import contextlib
from typing import Any

import h2.connection
import h2.errors
import h2.events
import h2.exceptions

from .content import WrongBytes
from .wire import Left, Reply, Request, Wire

FRAME_HEAD_BYTES, GOAWAY = 9, 7
CONNECTION_WINDOW = 16 << 20


class Http2Client:
    """Owns `wire`, and takes many exchanges at once. A stream's window opens only as its body is read."""

    def __init__(self, wire: Wire) -> None:
        self.reusable = True
        self._wire = wire
        self._engine = h2.connection.H2Connection()
        self._engine.initiate_connection()
        self._engine.increment_flow_control_window(CONNECTION_WINDOW)
        self._inboxes: dict[int, asyncio.Queue[Any]] = {}  # of events, or the error that ends the stream
        self._news = asyncio.Event()
        self._error: Exception | None = None
        self._reading = asyncio.create_task(self._read())

    async def exchange(self, request: Request, reply: Reply) -> None:
        if self._error:
            raise self._error
        stream = self._engine.get_next_available_stream_id()
        self._inboxes[stream] = asyncio.Queue()
        try:
            with contextlib.suppress(h2.exceptions.StreamClosedError):  # The inbox says why.
                await self._send_request(stream, request)
            await self._read_reply(stream, request, reply)
        except Left:
            with contextlib.suppress(h2.exceptions.StreamClosedError):
                self._engine.reset_stream(stream, h2.errors.ErrorCodes.CANCEL)
            await self._flush()
            raise
        finally:
            del self._inboxes[stream]

    def close(self) -> None:
        self._reading.cancel()
        self._wire.close()

    async def _send_request(self, stream: int, request: Request) -> None:
        head = [(b":method", request.method), (b":scheme", b"https"), (b":authority", b"localhost"),
                (b":path", request.target.encode()), *request.fields, *request.length_field]
        self._engine.send_headers(stream, head, end_stream=not request.body)
        await self._flush()
        sent = 0
        while sent < len(request.body) and not self._error:
            room = min(self._engine.local_flow_control_window(stream), self._engine.max_outbound_frame_size)
            if room == 0:
                if not self._inboxes[stream].empty():
                    return  # It was answered or reset early.
                self._news.clear()
                await self._news.wait()
                continue
            piece = request.body[sent:sent + room]
            sent += len(piece)
            self._engine.send_data(stream, piece, end_stream=sent == len(request.body))
            await self._flush()
            await request.dawdle(len(piece), sent)

    async def _read_reply(self, stream: int, request: Request, reply: Reply) -> None:
        while not isinstance(event := await self._inboxes[stream].get(), h2.events.StreamEnded):
            if isinstance(event, Exception):
                raise event
            if isinstance(event, h2.events.StreamReset):
                raise ConnectionError(f"the stream was reset with {event.error_code!r}")
            if isinstance(event, h2.events.ResponseReceived):
                reply.fields = dict(event.headers)
                reply.status = int(reply.fields[b":status"])
            else:
                reply.body += event.data
                await request.dawdle(len(event.data), len(reply.body))
                self._engine.acknowledge_received_data(event.flow_controlled_length, stream)
                await self._flush()

    async def _flush(self) -> None:
        """Only reading reports a lost connection, since whole replies may have come before the loss."""
        if (data := self._engine.data_to_send()) and not self._error:
            with contextlib.suppress(ConnectionError):
                await self._wire.send(data)

    async def _read(self) -> None:
        unread = bytearray()
        try:
            while True:
                await self._flush()
                unread += await self._wire.receive()
                while len(unread) >= (size := FRAME_HEAD_BYTES + int.from_bytes(unread[:3], "big")):
                    self._take_frame(bytes(unread[:size]))
                    del unread[:size]
                self._news.set()
        except h2.exceptions.ProtocolError as error:
            self._fail(WrongBytes(f"bad HTTP/2: {error!r}"))
        except OSError as error:
            self._fail(error)

    def _take_frame(self, frame: bytes) -> None:
        if frame[3] == GOAWAY:  # The library would refuse the rest of the streams in progress.
            self.reusable = False
            return
        for event in self._engine.receive_data(frame):
            if isinstance(event, (h2.events.ResponseReceived, h2.events.DataReceived, h2.events.StreamEnded,
                                  h2.events.StreamReset)) and event.stream_id in self._inboxes:
                self._inboxes[event.stream_id].put_nowait(event)

    def _fail(self, error: Exception) -> None:
        self._error = error
        self._news.set()
        for inbox in self._inboxes.values():
            inbox.put_nowait(error)
