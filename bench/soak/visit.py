"""One request for a page, and whether the cache was right to answer as it did."""
import asyncio
import time
from dataclasses import dataclass, field

from .content import IDENTITY_FIELD, WrongBytes, compare
from .ledger import Ledger
from .pages import MADE_FIELD, USER_FIELD, VISIT_FIELD, Page
from .user import Client, expect_status, new_name
from .wire import Left, Reply, Request

RESULT_FIELD = b"x-soak-cache"  # proxyd's $cache_status and $cache_reason
# After 10 s, proxyd goes round a fill that is stuck. That would hide it from a more patient client.
STUCK_SECONDS = 8
# Ages are in whole seconds, and a request may join a fill that began a while ago.
LATE_SECONDS = 5


@dataclass
class Visit:
    page: Page
    user: bytes = b""  # the value of the page's credential, if one is sent
    pause: float = 0
    leave_after: int | None = None
    name: bytes = field(default_factory=lambda: new_name().encode())
    reply: Reply = field(default_factory=Reply)

    @property
    def result(self) -> str:
        return self.reply.fields.get(RESULT_FIELD, b"").decode()

    async def make(self, client: Client, ledger: Ledger) -> None:
        credentials = [(self.page.kind.credential, self.user)] if self.user else []
        fields = ((IDENTITY_FIELD, self.page.target.encode()), (VISIT_FIELD, self.name), *credentials)
        request = Request(self.page.target, fields=fields, pause=self.pause, leave_after=self.leave_after)
        asked_at, purged_at, complete = time.monotonic(), ledger.cache.last_purge(self.page), False
        try:
            async with asyncio.timeout(None if self.pause else STUCK_SECONDS):
                await client.exchange(request, self.reply)
            complete = True
        except Left:
            return
        except TimeoutError:
            raise TimeoutError(f"{self.page.target} is stuck after {len(self.reply.body)} bytes") from None
        finally:
            if self.reply.status == 200:
                self.check(asked_at, purged_at, complete)
        expect_status(request, self.reply, 200)
        ledger.checked_bytes += len(self.reply.body)
        ledger.cache.results[self.result] += 1

    def check(self, asked_at: float, purged_at: float, complete: bool) -> None:
        """`purged_at` is the start of the last purge of this page to have ended by `asked_at`."""
        fields, what = self.reply.fields, f"{self.page.target} ({self.result})"
        if fields.get(IDENTITY_FIELD) != self.page.target.encode():
            raise WrongBytes(f"{what} got the head of {fields.get(IDENTITY_FIELD)!r}")
        if (owner := fields.get(USER_FIELD, b"")) != self.user:
            raise WrongBytes(f"{what} leaked from the user {owner!r} to {self.user!r}")
        if (cookie := fields.get(b"set-cookie")) not in (None, b"visit=" + self.name):
            raise WrongBytes(f"{what} leaked the cookie {cookie!r} to the visit {self.name!r}")
        made = float(fields[MADE_FIELD])
        compare(what, self.reply.body, self.page.body(self.user, made), complete=complete)
        if made < purged_at:
            raise WrongBytes(f"{what} was made {purged_at - made:.3f} s before it was purged")
        if asked_at - made > self.page.kind.usable_seconds + LATE_SECONDS:
            raise WrongBytes(f"{what} is {asked_at - made:.1f} s old")
