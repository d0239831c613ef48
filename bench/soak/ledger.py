"""What happened in a run, and which failures a kill explains."""
import asyncio
import contextlib
import math
import ssl
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, field

from .content import WrongBytes
from .pages import Page, Purge

PATIENCE_SECONDS = 60
AFTERMATH_SECONDS = 0.5  # from a killed process's end until a new request must be safe from it


@dataclass
class Span:
    began: float
    ended: float = math.inf

    def overlaps(self, other: "Span") -> bool:
        return self.began <= other.ended and other.began <= self.ended


@dataclass
class Tally:
    right: int = 0
    near_kill: int = 0
    unexplained: int = 0
    wrong: int = 0


@dataclass
class CacheLedger:
    results: Counter[str] = field(default_factory=Counter)  # of right responses
    peaks: Counter[str] = field(default_factory=Counter)  # in bytes, by part of the store
    purged_at: dict[Purge, float] = field(default_factory=dict)  # when each last began, once it has ended
    interrupted: list[Page] = field(default_factory=list)  # by the kill of the worker that was filling them

    def last_purge(self, page: Page) -> float:
        return max(self.purged_at.get(purge, -math.inf) for purge in page.purges)


class Ledger:
    def __init__(self) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)  # by kind of client
        self.events: Counter[str] = Counter()
        self.killed_pids: set[int] = set()
        self.checked_bytes = 0
        self.jobs_accepted = 0
        self.jobs_right = 0
        self.cache = CacheLedger()
        self.faults: list[str] = []  # any one fails the run
        self._kills: list[Span] = []

    def fault(self, text: str) -> None:
        self.faults.append(f"{time.strftime('%T')} {text}")

    @contextlib.contextmanager
    def killing(self) -> Iterator[None]:
        self._kills.append(kill := Span(time.monotonic()))
        yield
        kill.ended = time.monotonic() + AFTERMATH_SECONDS

    async def attempt(self, kind: str, action: Awaitable[object], exposed_since: float = math.inf) -> bool:
        """Whether it went right. Nothing excuses one that hangs."""
        tally, began = self.tallies[kind], min(exposed_since, time.monotonic())
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await action
        except (WrongBytes, OSError) as error:
            self._note_failure(kind, error, Span(began, time.monotonic()))
            return False
        tally.right += 1
        return True

    def _note_failure(self, kind: str, error: Exception, span: Span) -> None:
        tally = self.tallies[kind]
        bad_record = isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError)
        if isinstance(error, WrongBytes) or bad_record:
            tally.wrong += 1
        elif not isinstance(error, TimeoutError) and any(map(span.overlaps, self._kills)):
            tally.near_kill += 1
            return
        else:
            tally.unexplained += 1
        self.fault(f"{kind}, after {span.ended - span.began:.1f} s: {error!r}")
