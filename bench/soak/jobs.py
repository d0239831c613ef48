"""Clients that submit jobs, and follow each ticket to its result."""
import asyncio
import contextlib
import json
import random
import time
from collections.abc import Awaitable, Callable

from .content import Order
from .habits import ANY, KIB, SPILLING, rest
from .ledger import PATIENCE_SECONDS, Ledger
from .user import Endpoint, VirtualUser, new_name, request_for
from .wire import Request

KIND, REST_SECONDS, POLL_SECONDS = "Job requests", 0.3, 0.25


class Job:
    def __init__(self, user: VirtualUser, ledger: Ledger, upload: tuple[int, int]) -> None:
        self._order = Order("job", new_name(), random.randint(*upload), random.randint(0, 16 * KIB),
                            chunked=random.random() < 0.25)
        self._user = user
        self._ledger = ledger
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._ticket = ""
        self._state = "unsent"

    async def follow(self) -> None:
        """The origin answers only an intact request, so a right result proves the delivery too."""
        if not await self._insist(self._submit):
            return self._ledger.fault(f"the job {self._order.target} was never accepted")
        self._ledger.jobs_accepted += 1
        while self._state in ("queued", "running") and await self._insist(self._poll):
            pass
        if self._state == "done" and await self._insist(self._collect):
            self._ledger.jobs_right += 1
        else:
            self._ledger.fault(f"the job {self._order.target} has no right result; it was last {self._state}")

    async def _insist(self, step: Callable[[], Awaitable[None]]) -> bool:
        """Tries again after a failure that a kill explains."""
        tally = self._ledger.tallies[KIND]
        wrong_before = tally.wrong
        while time.monotonic() < self._deadline and tally.wrong == wrong_before:
            if await self._ledger.attempt(KIND, step(), self._user.asked_at):
                return True
            self._user.close()
            await asyncio.sleep(POLL_SECONDS)
        return False

    async def _submit(self) -> None:
        request = request_for(self._order, (b"idempotency-key", self._order.name.encode()))
        reply = await self._user.ask(request, 202)
        self._ticket, self._state = reply.fields[b"location"].decode(), "queued"

    async def _poll(self) -> None:
        await asyncio.sleep(POLL_SECONDS)
        self._state = json.loads((await self._user.ask(Request(self._ticket), 200)).body)["state"]

    async def _collect(self) -> None:
        client = await self._user.connect()
        await self._user.fetch(client, Request(f"{self._ticket}/result"), self._order)


async def keep_submitting(large_share: float, endpoints: dict[str, Endpoint], ledger: Ledger,
                          until: float) -> None:
    while time.monotonic() < until:
        await rest(REST_SECONDS)
        upload = SPILLING if random.random() < large_share else (1, 16 * KIB)
        with contextlib.closing(VirtualUser(endpoints[random.choice(ANY)], ledger)) as user:
            await Job(user, ledger, upload).follow()
