"""A connection's bytes, and what a client puts on it and takes from it in any protocol."""
import asyncio
import random
import socket
import ssl
import struct
from dataclasses import dataclass, field

import h11

from .content import WrongBytes

PIECE_BYTES = 64 << 10
SOURCES = [f"127.0.0.{host}" for host in range(2, 34)]  # to keep the tables for each address busy


@dataclass(frozen=True)
class Request:
    target: str
    body: bytes = b""  # with one, it is a POST
    chunked: bool = False
    fields: tuple[tuple[bytes, bytes], ...] = ()
    pause: float = 0  # after each piece of either body
    leave_after: int | None = None  # bytes of either body

    @property
    def method(self) -> bytes:
        return b"POST" if self.body else b"GET"

    @property
    def length_field(self) -> list[tuple[bytes, bytes]]:
        return [(b"content-length", b"%d" % len(self.body))] if self.body and not self.chunked else []

    async def dawdle(self, moved: int, in_all: int) -> None:
        if self.leave_after is not None and in_all >= self.leave_after:
            raise Left
        if self.pause:
            await asyncio.sleep(self.pause * moved / PIECE_BYTES)


@dataclass
class Reply:
    """Filled as it arrives, so that a part can be checked after a failure."""
    status: int = 0
    fields: dict[bytes, bytes] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)


class Left(Exception):
    """The client gave up a request on purpose."""


class Wire:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def connect(cls, port: int, tls: ssl.SSLContext | None) -> "Wire":
        return cls(*await asyncio.open_connection("127.0.0.1", port, ssl=tls,
                                                  local_addr=(random.choice(SOURCES), 0)))

    @property
    def ports(self) -> tuple[int, int]:
        """The other end's, and this end's."""
        return self._writer.get_extra_info("peername")[1], self._writer.get_extra_info("sockname")[1]

    def narrow(self) -> None:
        """Otherwise the kernel would take a slow reader's whole response."""
        self._writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, PIECE_BYTES)

    async def send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionError("the connection was closed")
        self._writer.write(data)
        await self._writer.drain()

    async def receive(self) -> bytes:
        if data := await self._reader.read(4 * PIECE_BYTES):
            return data
        raise ConnectionError("the connection was closed")

    async def next_event(self, http: h11.Connection) -> object:
        try:
            while (event := http.next_event()) is h11.NEED_DATA:
                http.receive_data(await self.receive())
        except h11.RemoteProtocolError as error:
            raise WrongBytes(f"bad HTTP/1.1: {error}") from error
        return event

    def close(self, *, reset: bool = False) -> None:
        if self._writer.is_closing():
            return
        if reset and (own := self._writer.get_extra_info("socket")) and own.fileno() >= 0:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._writer.transport.abort()
        else:
            self._writer.close()
