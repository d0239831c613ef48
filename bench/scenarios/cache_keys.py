"""Whether a million keys take the cache past its bounds, or make a hit cost more."""
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

from ..cpu import CpuComparison
from ..footprint import cache_disk_bytes, memory_bytes
from ..h2load import h2load
from ..model import Report, Scenario, is_proxyd, key_url, positive
from ..origin import requests_at_origin
from ..report import table
from ..server import BenchError, scratch_folder
from ..stage import Proxy, Stage
from ..workloads import IN_FLIGHT, WORKLOADS, Workload

MIB = 1 << 20
BATCH_KEYS, BATCH_SECONDS = 50_000, 60  # for one run of h2load, which holds every request in memory

EVICTED = WORKLOADS["cache-hit"]
WORKERS, MEMORY_MIB, DISK_MIB = 2, 64, 128
SAMPLE_SECONDS = 1
LEAST_USED = 0.5  # of each bound. A cache that stored nothing would stay within them too.

KEPT = replace(EVICTED, body_bytes=256)
FEW_KEYS = 10_000
KEYS_PER_MIB = 400  # so that the index has room to spare
MOST_COST_RATIO = 1.25


@dataclass(frozen=True)
class Bound:
    name: str
    without_cache: int
    with_cache: int
    setting: int

    @property
    def verdict(self) -> str:
        added = self.with_cache - self.without_cache
        if added < LEAST_USED * self.setting:
            return "FAILED, hardly used"
        return "passed" if added <= self.setting else "FAILED"

    @property
    def row(self) -> tuple[str, ...]:
        sizes = (self.without_cache, self.setting, self.with_cache, self.without_cache + self.setting)
        return (self.name, *(f"{size / MIB:.1f}" for size in sizes), self.verdict)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--keys", type=positive, default=10**6, help="in cache-keys (default: 1000000)")


def ask_for_each(proxy: Proxy, workload: Workload, keys: int) -> None:
    """h2load takes each connection through the whole list, so there is one connection, with many streams."""
    before = requests_at_origin(proxy.site.origin_port)
    with scratch_folder() as folder:
        for first in range(0, keys, BATCH_KEYS):
            batch = range(first, min(first + BATCH_KEYS, keys))
            (folder / "urls").write_text("".join(f"{key_url(proxy.url, number)}\n" for number in batch))
            outcome = h2load(proxy.load(BATCH_SECONDS), "h2c", f"--input-file={folder}/urls",
                             f"--requests={len(batch)}", f"--max-concurrent-streams={IN_FLIGHT}")
            if (outcome.requests, outcome.received_bytes) != (len(batch), len(batch) * workload.body_bytes):
                raise BenchError(f"{len(batch):,} new keys got {outcome.requests:,} responses, "
                                 f"with {outcome.received_bytes:,} bytes")
    if (asked := requests_at_origin(proxy.site.origin_port) - before) != keys:
        raise BenchError(f"{keys:,} new keys made {asked:,} requests to the origin")


def peak_usage(peer: str, programs: Path, keys: int, cached: bool) -> tuple[int, int]:
    """The most memory and disk that a fresh daemon takes while each key is asked for once."""
    with ThreadPoolExecutor(1) as thread, Stage(programs, EVICTED.body_bytes) as stage:
        proxy = stage.start_proxy(peer, stage.start_origin(EVICTED), workers=WORKERS, cached=cached,
                                  cache_bounds={"memory": f"{MEMORY_MIB}MiB", "disk": f"{DISK_MIB}MiB"})
        asking, memory, disk, is_over = thread.submit(ask_for_each, proxy, EVICTED, keys), 0, 0, False
        while not is_over:
            is_over = bool(wait([asking], SAMPLE_SECONDS).done)
            memory = max(memory, memory_bytes(proxy.pid))
            disk = max(disk, cache_disk_bytes(proxy.site.folder / "state"))
        asking.result()
    return memory, disk


def measure_bounds(peer: str, options: Namespace) -> list[Bound]:
    plain, cached = (peak_usage(peer, options.bin, options.keys, cached) for cached in (False, True))
    return [Bound("Memory", plain[0], cached[0], MEMORY_MIB * MIB),
            Bound("Disk", plain[1], cached[1], DISK_MIB * MIB)]


def compare_hits(peer: str, options: Namespace) -> Report:
    """The two daemons differ only in how many keys they hold."""
    bounds = {"memory": f"{max(MEMORY_MIB, options.keys // KEYS_PER_MIB)}MiB", "disk": "off"}
    with Stage(options.bin, KEPT.body_bytes) as stage:
        proxies = []
        for keys in (FEW_KEYS, options.keys):
            proxy = stage.start_proxy(peer, stage.start_origin(KEPT), cached=True, cache_bounds=bounds)
            ask_for_each(proxy, KEPT, keys)
            proxies.append(replace(proxy, name=f"proxyd, {keys:,} keys", keys=keys))
        report = CpuComparison(KEPT).compare(proxies, options)
    ratio = report.costs.ratio(proxies[-1].name) if report.costs else None
    if ratio is None or ratio.median <= MOST_COST_RATIO:
        return report
    return replace(report, passed=False, details=f"- The ratio misses its target of {MOST_COST_RATIO:.2f}.")


def run(peers: list[str], options: Namespace) -> Report:
    if len(peers) != 1 or not is_proxyd(peers[0]):
        raise BenchError("cache-keys takes one peer, which is a proxyd")
    if options.keys <= FEW_KEYS:
        raise BenchError(f"--keys must be more than {FEW_KEYS:,}")
    bounds, hits = measure_bounds(peers[0], options), compare_hits(peers[0], options)
    columns = ("Peak", "MiB without the cache", "The cache's bound", "MiB with it", "At most", "Check")
    details = (f"Hits of {KEPT.body_bytes} bytes on random keys. {hits.method}.", table(hits.rows),
               hits.details)
    return Report(f"{options.keys:,} keys of {EVICTED.body_bytes >> 10} KiB, each asked for once, "
                  f"on {WORKERS} workers", [columns, *(bound.row for bound in bounds)],
                  hits.passed and all(bound.verdict == "passed" for bound in bounds),
                  details="\n\n".join(filter(None, details)))


SCENARIO = Scenario("the cache's memory, disk and cost of a hit, with a million keys", ("proxyd",), run,
                    add_options, seconds=1, rounds=11)
