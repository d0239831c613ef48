"""The clients of the cached routes."""
import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from .habits import ANY, H2, H2C, KIB, MIB, PLAIN, TLS, Habit, keep_requesting, rest
from .ledger import Ledger
from .pages import AUTHORIZATION, COOKIE, KINDS, Page
from .user import Client, Endpoint, VirtualUser, new_name
from .visit import Visit

# With the daemon's `cache.memory`, a page of over 256 KiB is kept on disk alone.
IN_MEMORY, ON_DISK = (1, 96 * KIB), (300 * KIB, MIB)
CROWD, CROWD_REST_SECONDS, CROWD_MILLISECONDS = 8, 2, 300
USERS = {COOKIE: [b"", b"user=ann", b"user=bob", b"user=eve"],
         AUTHORIZATION: [b"", b"Bearer ann", b"Bearer bob", b"Bearer eve"]}


def shelf(kind: str, section: str, sizes: tuple[int, ...], milliseconds: int) -> list[Page]:
    return [Page(kind, section, str(number), size, number % 2 == 1, milliseconds)
            for number, size in enumerate(sizes)]


POPULAR = [page for kind in ("brief", "pooled", "lenient", "checked", "timed")
           for page in shelf(kind, "popular", (4 * KIB, 40 * KIB), 20)]
LARGE = [page for kind in ("lasting", "brief", "lenient") for page in shelf(kind, "large", (600 * KIB,), 50)]
# The origin is slow with these, so that purges find them on their way.
NEWS = [page for section in ("home", "abroad")
        for page in shelf("lasting", section, (KIB, 30 * KIB, 300 * KIB), 150)]
PERSONAL = [Page(name, "account", "0", 2 * KIB, milliseconds=30) for name, kind in KINDS.items()
            if kind.credential]


def new_page(large_share: float, milliseconds: int = 0) -> Page:
    size = random.randint(*(ON_DISK if random.random() < large_share else IN_MEMORY))
    return Page("lasting", "archive", new_name(), size, random.random() < 0.25, milliseconds)


@dataclass(frozen=True)
class Reading:
    habit: Habit
    choose: Callable[[], list[Page]]  # the pages from which a request takes one

    async def keep_on(self, endpoints: dict[str, Endpoint], ledger: Ledger, until: float) -> None:
        async def fetch(habit: Habit, _user: VirtualUser, turn: Awaitable[Client]) -> None:
            page = random.choice(self.choose())
            user = random.choice(USERS.get(page.kind.credential, [b""]))
            await Visit(page, user, habit.pause).make(await turn, ledger)

        await keep_requesting(self.habit, endpoints, ledger, until, fetch)


READINGS = (
    Reading(Habit("Cache, short lives", 3, ANY, 0.12, turns=30), lambda: POPULAR),
    Reading(Habit("Cache, on disk", 1, ANY, 0.5), lambda: LARGE),
    Reading(Habit("Cache, slow readers", 1, ANY, 0.5, turns=2, pause=0.2), lambda: [*LARGE, new_page(1)]),
    Reading(Habit("Cache, purged pages", 2, ANY, 0.15, turns=30), lambda: NEWS),
    Reading(Habit("Cache, new keys", 2, ANY, 0.15, turns=30), lambda: [new_page(0.1)]),
    Reading(Habit("Cache, private pages", 2, (PLAIN, TLS), 0.1, turns=30), lambda: PERSONAL),
    Reading(Habit("Cache, private pages", 1, (H2, H2C), 0.4, streams=6), lambda: PERSONAL),
)


async def visit_alone(kind: str, visit: Visit, endpoint: Endpoint, ledger: Ledger) -> bool:
    """On a new connection, so that either worker may get it."""
    async def connect_and_visit() -> None:
        with contextlib.closing(VirtualUser(endpoint, ledger)) as user:
            await visit.make(await user.connect(), ledger)

    return await ledger.attempt(kind, connect_and_visit())


async def keep_crowding(endpoints: dict[str, Endpoint], ledger: Ledger, until: float) -> None:
    """The first of each crowd leaves half-way, and it is usually the one whose request fills the key."""
    while time.monotonic() < until:
        await rest(CROWD_REST_SECONDS)
        page = new_page(0.25, CROWD_MILLISECONDS)
        names = random.choice(((PLAIN, H2C), (TLS, H2)))  # The scheme is part of the key.
        visits = [Visit(page, leave_after=page.size // 2), *(Visit(page) for _ in range(CROWD - 1))]
        await asyncio.gather(*(visit_alone("Cache, crowds", visit, endpoints[random.choice(names)], ledger)
                               for visit in visits))
