"""The backend, as a program that takes a port. It prints a line for each request that arrives damaged."""
import asyncio
import random
import sys
import time

import h11
import wsproto
from wsproto.events import AcceptConnection, BytesMessage, CloseConnection

from .content import IDENTITY_FIELD, Order, WrongBytes, compare, pieces
from .pages import MADE_FIELD, PORTS_FIELD, USER_FIELD, VISIT_FIELD, Page, is_page
from .wire import Wire

LONGEST_JOB_SECONDS = 0.4  # so that kills find deliveries in progress
REFUSED_FIRST_ATTEMPTS = 0.1
PAGE_PIECES = 4


class Session:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._http = h11.Connection(h11.SERVER)

    async def serve(self) -> None:
        while isinstance(head := await self._wire.next_event(self._http), h11.Request):
            fields = dict(head.headers)
            if head.target == b"/health":
                await self._wire.next_event(self._http)
                return await self._respond(200, head.target, b"")
            if fields.get(IDENTITY_FIELD) != head.target:
                raise WrongBytes(f"{head.target!r} came with the fields of {fields.get(IDENTITY_FIELD)!r}")
            if is_page(head.target):
                await self._serve_page(head, Page.parse(head.target.decode()))
            elif b"upgrade" in fields:
                return await self._converse(head, Order.parse(head.target.decode()))
            else:
                order = Order.parse(head.target.decode())
                await self._take_upload(order)
                await self._answer(order, fields.get(b"x-job-attempt"))
            if self._http.our_state is not h11.DONE:
                return
            self._http.start_next_cycle()

    async def _take_upload(self, order: Order) -> None:
        body, complete = bytearray(), False
        try:
            while isinstance(event := await self._wire.next_event(self._http), h11.Data):
                body += event.data
            complete = True
        finally:
            compare(f"the upload of {order.target}", body, order.upload(), complete=complete)

    async def _answer(self, order: Order, job_attempt: bytes | None) -> None:
        if job_attempt:
            await asyncio.sleep(random.uniform(0, LONGEST_JOB_SECONDS))
        if job_attempt == b"1" and random.random() < REFUSED_FIRST_ATTEMPTS:
            return await self._respond(503, order.target.encode(), b"")
        await self._respond(200, order.target.encode(), order.download(), order.chunked)

    async def _serve_page(self, head: h11.Request, page: Page) -> None:
        made, asked = time.monotonic(), dict(head.headers)
        while isinstance(await self._wire.next_event(self._http), h11.Data):
            pass
        if head.method == b"POST":
            return await self._respond(200, head.target, b"")
        user = asked.get(page.kind.credential, b"")
        fields = {IDENTITY_FIELD: head.target, USER_FIELD: user, MADE_FIELD: repr(made).encode(),
                  PORTS_FIELD: b"%d %d" % self._wire.ports, b"etag": page.etag(user, made),
                  b"cache-control": page.kind.cache_control.encode(), b"vary": page.kind.vary,
                  b"surrogate-key": page.tag.encode(),
                  b"set-cookie": b"visit=" + asked[VISIT_FIELD] if page.kind.is_public else b""}
        is_unchanged = asked.get(b"if-none-match") == fields[b"etag"]
        body = b"" if is_unchanged else page.body(user, made)
        if body and not page.chunked:
            fields[b"content-length"] = b"%d" % len(body)
        response = h11.Response(status_code=304 if is_unchanged else 200,
                                headers=[(name, value) for name, value in fields.items() if value])
        for event in (response, *map(h11.Data, pieces(body, len(body) // PAGE_PIECES + 1))):
            await asyncio.sleep(page.milliseconds / 1000 / (1 + PAGE_PIECES))
            await self._wire.send(self._http.send(event) or b"")
        await self._wire.send(self._http.send(h11.EndOfMessage()) or b"")

    async def _respond(self, status: int, identity: bytes, body: bytes, chunked: bool = False) -> None:
        length = [] if chunked else [(b"content-length", b"%d" % len(body))]
        events = [h11.Response(status_code=status, headers=[(IDENTITY_FIELD, identity), *length]),
                  *(h11.Data(data=piece) for piece in pieces(body, 50_000)), h11.EndOfMessage()]
        await self._wire.send(b"".join(self._http.send(event) or b"" for event in events))

    async def _converse(self, head: h11.Request, order: Order) -> None:
        """Echoes messages, which the client checks."""
        socket = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        socket.initiate_upgrade_connection(list(head.headers), order.target)
        await self._wire.send(socket.send(AcceptConnection()))
        while True:
            socket.receive_data(await self._wire.receive())
            for event in socket.events():
                if isinstance(event, BytesMessage):
                    await self._wire.send(socket.send(event))
                elif isinstance(event, CloseConnection) and event.code == 1000:
                    return await self._wire.send(socket.send(event.response()))
                elif isinstance(event, CloseConnection):
                    raise WrongBytes(f"a bad frame in {order.target}: {event.reason}")


async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        await Session(Wire(reader, writer)).serve()
    except WrongBytes as error:
        print(error, flush=True)
    except OSError:
        pass  # The client or its worker has gone.
    finally:
        writer.close()


async def main(port: int) -> None:
    server = await asyncio.start_server(on_connection, "127.0.0.1", port, reuse_port=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
