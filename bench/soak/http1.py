import h11

from .content import pieces
from .wire import PIECE_BYTES, Left, Reply, Request, Wire


class Http1Client:
    """Owns `wire`."""

    def __init__(self, wire: Wire) -> None:
        self.reusable = True
        self._wire = wire
        self._http = h11.Connection(h11.CLIENT)

    async def exchange(self, request: Request, reply: Reply) -> None:
        self.reusable = False
        try:
            await self._send_request(request)
            await self._read_reply(request, reply)
        except Left:
            self._wire.close(reset=True)
            raise
        if self._http.our_state is h11.DONE and self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
            self.reusable = True

    def close(self) -> None:
        self._wire.close()

    async def _send_request(self, request: Request) -> None:
        framing = request.length_field or ([(b"transfer-encoding", b"chunked")] if request.body else [])
        await self._send(h11.Request(method=request.method, target=request.target,
                                     headers=[(b"host", b"localhost"), *request.fields, *framing]))
        for count, piece in enumerate(pieces(request.body, PIECE_BYTES), 1):
            await self._send(h11.Data(data=piece))
            await request.dawdle(len(piece), count * PIECE_BYTES)
        await self._send(h11.EndOfMessage())

    async def _read_reply(self, request: Request, reply: Reply) -> None:
        while not isinstance(event := await self._wire.next_event(self._http), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                reply.status, reply.fields = event.status_code, dict(event.headers)
            elif isinstance(event, h11.Data):
                reply.body += event.data
                await request.dawdle(len(event.data), len(reply.body))

    async def _send(self, event: h11.Event) -> None:
        if data := self._http.send(event):
            await self._wire.send(data)
