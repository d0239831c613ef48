"""Checks of the cache's store as a whole."""
import asyncio
import time

from ..footprint import cache_disk_bytes, shared_bytes
from .daemon import CACHE_DISK, CACHE_MEMORY, Daemon
from .habits import PLAIN
from .ledger import Ledger
from .readers import NEWS, visit_alone
from .visit import Visit

SAMPLE_SECONDS = 0.5
OTHER_SHARED_BYTES = 1 << 20  # for proxyd's tables and metrics, which are in the same file as the cache
BOUNDS = {"shared memory": CACHE_MEMORY + OTHER_SHARED_BYTES, "disk": CACHE_DISK}
# A run in which the store stayed emptier, or one of these never happened, has not tested the cache.
LEAST_USED = 0.5
RESUMED = "whole, though its filler was killed"
NEEDED_RESULTS = ("HIT fresh", "HIT collapsed", "UPDATING stale_while_revalidate", "REVALIDATED not_modified",
                  "EXPIRED stale", "MISS private", RESUMED)


async def keep_measuring(daemon: Daemon, ledger: Ledger, until: float) -> None:
    while time.monotonic() < until:
        await asyncio.sleep(SAMPLE_SECONDS)
        note_usage(ledger, "shared memory", shared_bytes(daemon.pid))
        note_usage(ledger, "disk", await asyncio.to_thread(cache_disk_bytes, daemon.state_dir))


def note_usage(ledger: Ledger, part: str, used: int) -> None:
    if used > max(BOUNDS[part], ledger.cache.peaks[part]):
        ledger.fault(f"the cache's {part} is at {used >> 10} KiB, past its bound of {BOUNDS[part] >> 10}")
    ledger.cache.peaks[part] = max(used, ledger.cache.peaks[part])


async def check_keys(daemon: Daemon, ledger: Ledger) -> None:
    """With no other client, a page that was just fetched must be a hit, whatever befell its key before."""
    for page in (*NEWS, *ledger.cache.interrupted):
        visits = (Visit(page), Visit(page))
        for visit in visits:
            await visit_alone("Cache, at rest", visit, daemon.endpoints[PLAIN], ledger)
        if not visits[-1].result.startswith("HIT"):
            ledger.fault(f"{page.target} is stuck: it was {', then '.join(each.result for each in visits)}")
    ledger.cache.interrupted.clear()


def check_coverage(ledger: Ledger) -> None:
    for result in NEEDED_RESULTS:
        if not ledger.cache.results[result]:
            ledger.fault(f"no response from the cache was {result}")
    for part, bound in BOUNDS.items():
        if ledger.cache.peaks[part] < LEAST_USED * bound:
            ledger.fault(f"the cache's {part} reached only {ledger.cache.peaks[part] >> 10} KiB")
