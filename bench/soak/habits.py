"""The kinds of HTTP client. Each waits between requests, which is what paces the run."""
import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from .content import Order
from .ledger import Ledger
from .user import Client, Endpoint, VirtualUser, new_name, request_for

KIB, MIB = 1 << 10, 1 << 20
SMALL, LARGE, SPILLING = (0, 4 * KIB), (64 * KIB, MIB), (MIB + 1, 2 * MIB)
ROUTES = ("buffered", "buffered", "streamed", "threaded")
PLAIN, TLS, H2, H2C = "plain", "tls", "h2", "h2c"
ANY = (PLAIN, TLS, H2, H2C)


@dataclass(frozen=True)
class Habit:
    name: str
    clients: int
    endpoints: tuple[str, ...]
    rest: float  # the mean seconds before each turn
    upload: tuple[int, int] = (0, 0)  # the least and most bytes
    download: tuple[int, int] = SMALL
    streams: int = 1  # requests in each turn
    turns: int = 10  # on one connection, at most
    pause: float = 0  # after each 64 KiB
    leaves: bool = False

    def new_order(self) -> Order:
        return Order(random.choice(ROUTES), new_name(), random.randint(*self.upload),
                     random.randint(*self.download), chunked=random.random() < 0.25)


HABITS = (
    Habit("HTTP/1.1, small", 8, (PLAIN,), 0.12, turns=100),
    Habit("HTTP/1.1, large", 2, (PLAIN,), 0.6, download=LARGE),
    Habit("TLS", 4, (TLS,), 0.25, upload=SMALL, download=(0, 64 * KIB), turns=30),
    Habit("HTTP/2", 3, (H2, H2C), 0.6, upload=SMALL, download=(0, 32 * KIB), streams=6, turns=20),
    Habit("Uploads", 2, ANY, 3, upload=SPILLING),
    Habit("Slow readers", 2, ANY, 0.5, download=SPILLING, turns=2, pause=0.12),
    Habit("Slow writers", 2, ANY, 0.5, upload=SPILLING, turns=2, pause=0.12),
    Habit("Leaving a download", 1, ANY, 2, download=SPILLING, turns=2, leaves=True),
    Habit("Leaving an upload", 1, ANY, 2, upload=SPILLING, turns=2, leaves=True),
)


async def rest(mean_seconds: float) -> None:
    await asyncio.sleep(random.uniform(0, 2 * mean_seconds))


# Makes one request, once the turn has given it a connection.
Fetch = Callable[[Habit, VirtualUser, Awaitable[Client]], Awaitable[None]]


async def fetch_order(habit: Habit, user: VirtualUser, turn: Awaitable[Client]) -> None:
    order = habit.new_order()
    leave_after = random.randint(1, max(order.upload_bytes, order.download_bytes)) if habit.leaves else None
    request = request_for(order, pause=habit.pause, leave_after=leave_after)
    await user.fetch(await turn, request, order)


async def take_turn(habit: Habit, user: VirtualUser, ledger: Ledger, fetch: Fetch) -> bool:
    async def rest_and_connect() -> Client:
        await rest(habit.rest)
        return await user.connect()

    turn = asyncio.create_task(rest_and_connect())
    attempts = [ledger.attempt(habit.name, fetch(habit, user, turn), user.asked_at)
                for _ in range(habit.streams)]
    return all(await asyncio.gather(*attempts))


async def keep_requesting(habit: Habit, endpoints: dict[str, Endpoint], ledger: Ledger, until: float,
                          fetch: Fetch = fetch_order) -> None:
    while time.monotonic() < until:
        endpoint = endpoints[random.choice(habit.endpoints)]
        with contextlib.closing(VirtualUser(endpoint, ledger, narrow=habit.pause > 0)) as user:
            for _ in range(random.randint(1, habit.turns)):
                if time.monotonic() > until or not await take_turn(habit, user, ledger, fetch):
                    break
