"""A client that purges pages while others read them."""
import contextlib
import random
import time

from ..server import BenchError
from .content import IDENTITY_FIELD
from .daemon import Daemon
from .habits import ANY, rest
from .ledger import Ledger
from .pages import Page
from .readers import NEWS
from .user import VirtualUser
from .wire import Request

REST_SECONDS = 0.7
# In the order of Page.purges. If everything were purged often, the store would never fill.
WEIGHTS = (10, 10, 10, 1)
POSTED_SHARE = 0.25


async def purge_by_command(page: Page, daemon: Daemon, ledger: Ledger) -> None:
    purge, began = random.choices(page.purges, WEIGHTS)[0], time.monotonic()
    try:
        await daemon.control("cache", "purge", *purge)
    except BenchError as error:
        raise ConnectionError(error) from error  # A kill may excuse it.
    ledger.cache.purged_at[purge] = began


async def purge_by_post(page: Page, daemon: Daemon, ledger: Ledger) -> None:
    began = time.monotonic()
    with contextlib.closing(VirtualUser(daemon.endpoints[random.choice(ANY)], ledger)) as user:
        await user.ask(Request(page.target, b"edit", fields=((IDENTITY_FIELD, page.target.encode()),)), 200)
    ledger.cache.purged_at[page.purges[0]] = began


async def keep_purging(daemon: Daemon, ledger: Ledger, until: float) -> None:
    while time.monotonic() < until:
        await rest(REST_SECONDS)
        purge = purge_by_post if random.random() < POSTED_SHARE else purge_by_command
        await ledger.attempt("Cache, purges", purge(random.choice(NEWS), daemon, ledger))
