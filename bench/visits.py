"""Clients that each ask once for work that takes a set time, and leave if the answer is late."""
import asyncio
import os
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from .server import LOAD_CORE

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Visit:
    status: int | None  # none if the client left, or lost its connection
    seconds: float


def times_of(visits: list[Visit], status: int | None) -> list[float]:
    return [visit.seconds for visit in visits if visit.status == status]


@dataclass(frozen=True)
class Crowd:
    port: int
    work_seconds: float
    patience_seconds: float
    address: str | None = None  # on loopback, that the clients come from

    def at_once(self, count: int) -> list[Visit]:
        """All connect first, and all are timed from the first request."""
        async def burst() -> list[Visit]:
            connections = [await self._connect() for _ in range(count)]
            began = time.monotonic()
            return await asyncio.gather(*(self._ask(connection, began) for connection in connections))

        return _run_on_load_core(burst())

    def at_rate(self, rate: int, seconds: int) -> list[Visit]:
        """Each is timed from when it was due, so a stall in sending counts against the server."""
        async def stream() -> list[Visit]:
            began, visits = time.monotonic(), []
            for due in (began + number / rate for number in range(rate * seconds)):
                await asyncio.sleep(due - time.monotonic())
                visits.append(asyncio.create_task(self._visit(due)))
            return await asyncio.gather(*visits)

        return _run_on_load_core(stream())

    def in_turn(self, callers: int, seconds: int) -> list[Visit]:
        """Each caller asks again as soon as it has its answer."""
        return _run_on_load_core(self._in_turn(callers, seconds))

    def beside(self, others: "Crowd", callers: int, seconds: int) -> tuple[list[Visit], list[Visit]]:
        """One caller joins so many others, a second after they began. Returns its visits, and theirs."""
        async def together() -> tuple[list[Visit], list[Visit]]:
            theirs = asyncio.create_task(others._in_turn(callers, seconds))
            await asyncio.sleep(1)
            return await self._in_turn(1, seconds - 1), await theirs

        return _run_on_load_core(together())

    async def _in_turn(self, callers: int, seconds: int) -> list[Visit]:
        until, visits = time.monotonic() + seconds, []

        async def call() -> None:
            while (began := time.monotonic()) < until:
                visits.append(await self._visit(began))

        await asyncio.gather(*(call() for _ in range(callers)))
        return visits

    async def _visit(self, began: float) -> Visit:
        try:
            return await self._ask(await self._connect(), began)
        except OSError:
            return Visit(None, time.monotonic() - began)

    async def _connect(self) -> Connection:
        source = (self.address, 0) if self.address else None
        return await asyncio.wait_for(asyncio.open_connection("127.0.0.1", self.port, local_addr=source),
                                      self.patience_seconds)

    async def _ask(self, connection: Connection, began: float) -> Visit:
        reader, writer = connection
        try:
            writer.write(f"GET /work?{self.work_seconds} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            line = await asyncio.wait_for(reader.readline(), began + self.patience_seconds - time.monotonic())
        except OSError:  # TimeoutError is one
            line = b""
        finally:
            writer.close()
        return Visit(int(line.split()[1]) if line else None, time.monotonic() - began)


def _run_on_load_core(load: Coroutine[Any, Any, Result]) -> Result:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {LOAD_CORE})
    try:
        return asyncio.run(load)
    finally:
        os.sched_setaffinity(0, cores)
