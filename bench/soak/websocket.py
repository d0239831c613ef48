"""Clients that hold a WebSocket open, and have messages echoed on it."""
import contextlib
import random
import time

import wsproto
from wsproto.events import AcceptConnection, BytesMessage, CloseConnection, Event, RejectConnection, Request

from .content import IDENTITY_FIELD, Order, WrongBytes, compare
from .habits import KIB, PLAIN, ROUTES, TLS, rest
from .ledger import Ledger
from .user import Endpoint, new_name
from .wire import Wire

MOST_MESSAGES, REST_SECONDS = 60, 0.25


class WebSocketClient:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._engine = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)

    async def open(self, target: str) -> None:
        event = await self._ask(Request("localhost", target,
                                        extra_headers=[(IDENTITY_FIELD, target.encode())]))
        if isinstance(event, RejectConnection):
            raise ConnectionError(f"the handshake got {event.status_code}")
        if not isinstance(event, AcceptConnection):
            raise WrongBytes(f"a handshake was answered with {event}")

    async def echo(self, message: bytes) -> None:
        echoed = bytearray()
        event = await self._ask(BytesMessage(message))
        while isinstance(event, BytesMessage):
            echoed += event.data
            compare("a WebSocket message", echoed, message, complete=event.message_finished)
            if event.message_finished:
                return
            event = await self._next_event()
        raise WrongBytes(f"a WebSocket message was answered with {event}")

    async def close(self) -> None:
        event = await self._ask(CloseConnection(1000))
        if not isinstance(event, CloseConnection) or event.code != 1000:
            raise WrongBytes(f"a WebSocket's close was answered with {event}")

    async def _ask(self, event: Event) -> Event:
        await self._wire.send(self._engine.send(event))
        return await self._next_event()

    async def _next_event(self) -> Event:
        try:
            while (event := next(self._engine.events(), None)) is None:
                self._engine.receive_data(await self._wire.receive())
        except wsproto.utilities.RemoteProtocolError as error:
            raise WrongBytes(f"a bad WebSocket handshake: {error}") from error
        return event


async def converse(endpoint: Endpoint, ledger: Ledger, until: float) -> None:
    with contextlib.closing(await endpoint.connect()) as wire:
        client = WebSocketClient(wire)
        await client.open(Order(random.choice(ROUTES), new_name(), 0, 0).target)
        for _ in range(random.randint(1, MOST_MESSAGES)):
            if time.monotonic() > until:
                break
            message = Order("message", new_name(), random.randint(1, random.choice((KIB, 64 * KIB))), 0)
            await client.echo(message.upload())
            ledger.checked_bytes += message.upload_bytes
            await rest(REST_SECONDS)
        await client.close()


async def keep_conversing(endpoints: dict[str, Endpoint], ledger: Ledger, until: float) -> None:
    while time.monotonic() < until:
        await rest(REST_SECONDS)
        await ledger.attempt("WebSockets", converse(endpoints[random.choice((PLAIN, TLS))], ledger, until))
