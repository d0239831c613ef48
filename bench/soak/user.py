"""A client's connection to proxyd, opened when needed, on which every response is checked."""
import itertools
import math
import ssl
import time
from dataclasses import dataclass
from functools import cache

from ..server import trusting_context
from .content import IDENTITY_FIELD, Order, WrongBytes, compare
from .http1 import Http1Client
from .http2 import Http2Client
from .ledger import Ledger
from .wire import Left, Reply, Request, Wire

Client = Http1Client | Http2Client
_serials = itertools.count()


def new_name() -> str:
    return str(next(_serials))


@cache
def tls_context(protocol: str) -> ssl.SSLContext:
    context = trusting_context()
    context.set_alpn_protocols([protocol])
    return context


@dataclass(frozen=True)
class Endpoint:
    """A port of proxyd, and the protocols to use on it."""
    port: int
    tls: bool
    http2: bool

    async def connect(self) -> Wire:
        protocol = "h2" if self.http2 else "http/1.1"
        return await Wire.connect(self.port, tls_context(protocol) if self.tls else None)


def request_for(order: Order, *fields: tuple[bytes, bytes], pause: float = 0,
                leave_after: int | None = None) -> Request:
    return Request(order.target, order.upload(), order.chunked,
                   ((IDENTITY_FIELD, order.target.encode()), *fields), pause, leave_after)


class VirtualUser:
    def __init__(self, endpoint: Endpoint, ledger: Ledger, *, narrow: bool = False) -> None:
        # When the connection was last known to be alive. A slow client reads on after its worker is killed.
        self.asked_at = math.inf
        self._endpoint = endpoint
        self._ledger = ledger
        self._narrow = narrow
        self._client: Client | None = None

    async def connect(self) -> Client:
        """Keeps the last connection, unless proxyd has asked it not to."""
        if self._client is None or not self._client.reusable:
            self.close()
            wire = await self._endpoint.connect()
            if self._narrow:
                wire.narrow()
            self._client = Http2Client(wire) if self._endpoint.http2 else Http1Client(wire)
        self.asked_at = time.monotonic()
        return self._client

    async def ask(self, request: Request, status: int) -> Reply:
        reply = Reply()
        await (await self.connect()).exchange(request, reply)
        expect_status(request, reply, status)
        return reply

    async def fetch(self, client: Client, request: Request, order: Order) -> None:
        """The response must be the origin's answer to `order`."""
        reply, complete = Reply(), False
        try:
            await client.exchange(request, reply)
            complete = True
        except Left:
            return
        finally:
            if reply.status == 200:
                self._check(reply, order, complete)
        expect_status(request, reply, 200)
        self._ledger.checked_bytes += len(request.body)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client, self.asked_at = None, math.inf

    def _check(self, reply: Reply, order: Order, complete: bool) -> None:
        if reply.fields.get(IDENTITY_FIELD) != order.target.encode():
            raise WrongBytes(f"{order.target} got the head of {reply.fields.get(IDENTITY_FIELD)!r}")
        compare(f"the response to {order.target}", reply.body, order.download(), complete=complete)
        self._ledger.checked_bytes += len(reply.body)


def expect_status(request: Request, reply: Reply, status: int) -> None:
    if reply.status == status:
        return
    text = f"{request.target} got {reply.status}: {reply.body[:200].decode(errors='replace').strip()}"
    if reply.status >= 500 and b"proxy-status" in reply.fields:
        raise ConnectionError(text)
    raise WrongBytes(text)
