import subprocess
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from ..h2load import h2load_command, parse_report
from ..model import Load, Report, Scenario, Site
from ..peers.proxyd import prepare
from ..server import (LOAD_CORE, PROXY_CORE, BenchError, cpu_seconds, family, free_port, scratch_folder,
                      serving)
from ..sink import sink

COLUMNS = ("What grows", "Sizes", "CPU for", "CPU, ms", "Worst step", "MiB added", "Worst step", "Check")
# How far past proportion a step may go. Ten times a quadratic cost would go ten times past it.
TOLERANCE = 2
# Less memory than this is lost in the allocator's own steps.
LEAST_BYTES = 512 << 10
SLOTS, MIB = 8, 1 << 20

Route = dict[str, object]


@dataclass(frozen=True)
class Work:
    """A config, and the load on it. With no requests, the work is to start."""
    routes: list[Route] = field(default_factory=lambda: [{"backend": "origin"}])
    requests: int = 0
    connections: int = SLOTS
    target: str = "0"
    fields: tuple[str, ...] = ()
    upload_bytes: int = 0
    is_http2: bool = False


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Series:
    name: str
    sizes: tuple[int, ...]
    unit: str  # what one figure for CPU pays for
    work: Callable[[int], Work]
    has_flat_cpu: bool = False


def many_fields(count: int, is_http2: bool = False) -> Work:
    fields = tuple(f"x-field-{number}: {number:08}" for number in range(count))
    return Work(requests=1000, fields=fields, is_http2=is_http2)


def by_host(count: int, requests: int = 0) -> Work:
    routes: list[Route] = [{"host": f"s{number}.test", "respond": 200} for number in range(count)]
    return Work(routes, requests, fields=(f":authority: s{count - 1}.test",))


def by_path(count: int, requests: int = 0) -> Work:
    routes: list[Route] = [{"path": f"/p{number:05}", "respond": 200} for number in range(count)]
    return Work(routes, requests, target=f"p{count - 1:05}/page")


ROUTES = (10, 100, 1000, 10_000)
SERIES = (
    Series("Header fields", (10, 100, 1000), "1,000 requests", many_fields),
    Series("Header fields, HTTP/2", (10, 100, 1000), "1,000 requests", partial(many_fields, is_http2=True)),
    Series("Bytes in one field", (600, 6000, 60_000), "1,000 requests",
           lambda size: Work(requests=1000, fields=(f"x-large: {'x' * size}",))),
    Series("Routes by host", ROUTES, "starting", by_host),
    Series("Routes by host", (10, 10_000), "10,000 requests", partial(by_host, requests=10_000), True),
    Series("Routes by path", ROUTES, "starting", by_path),
    Series("Routes by path", ROUTES, "10,000 requests", partial(by_path, requests=10_000)),
    Series("MiB in an upload", (2, 20, 200), "a request",
           lambda size: Work(requests=1, connections=1, upload_bytes=size * MIB)),
    Series("MiB in a download", (2, 20, 200), "a request",
           lambda size: Work(requests=1, connections=1, target=str(size * MIB))),
    Series("Connections", (100, 1000, 10_000), "a request on each",
           lambda count: Work(requests=count, connections=count)),
)


def peak_bytes(pid: int) -> int:
    """Of a process and its descendants, without code, which is paged in as it is first used."""
    signs = {"VmHWM:": 1, "RssFile:": -1}
    lines = (line.split() for member in family(pid)
             for line in Path(f"/proc/{member}/status").read_text().splitlines())
    return sum(signs[words[0]] * int(words[1]) << 10 for words in lines if words[0] in signs)


def send(work: Work, site: Site) -> None:
    options = [f"-n{work.requests}", f"-c{work.connections}", *(f"--header={line}" for line in work.fields)]
    if work.upload_bytes:
        with open(site.folder / "body", "wb") as body:
            body.truncate(work.upload_bytes)
        options.append(f"--data={body.name}")
    load = Load(site.url + work.target, LOAD_CORE, seconds=60)
    command = h2load_command(load, "h2" if work.is_http2 else "http/1.1", *options)
    try:
        report = subprocess.run(command, capture_output=True, text=True, timeout=load.seconds).stdout
    except subprocess.TimeoutExpired:
        raise BenchError(f"h2load did not finish with {load.url}") from None
    if parse_report(report, "h2c" if work.is_http2 else "http/1.1").requests != work.requests:
        raise BenchError(f"some requests failed: {report}")


def measure_once(work: Work, programs: Path, origin_port: int) -> Cost:
    with scratch_folder() as folder:
        site = Site(free_port(), origin_port, folder, programs)
        queue = {"size": "off", "timeout": "off"}
        command = prepare(site, clients={"max_body": "off"},
                          backends={"origin": {"servers": site.origins, "slots": SLOTS, "queue": queue}},
                          routes=[{"path": "/up", "respond": {"body": "up"}}, *work.routes])
        with serving(command, PROXY_CORE, f"{site.url}up", len("up")) as pid:
            if not work.requests:
                return Cost(cpu_seconds(pid), peak_bytes(pid))
            before = cpu_seconds(pid)
            send(work, site)
            return Cost(cpu_seconds(pid) - before, peak_bytes(pid))


def measure(work: Work, options: Namespace, origin_port: int) -> Cost:
    costs = [measure_once(work, options.bin, origin_port) for _ in range(options.rounds)]
    return Cost(median(cost.seconds for cost in costs), int(median(cost.peak_bytes for cost in costs)))


def steps(figures: list[float]) -> list[float]:
    return [larger / smaller for smaller, larger in zip(figures, figures[1:])]


def keeps_within(figures: list[float], allowed: list[float]) -> bool:
    return all(step <= TOLERANCE * most for step, most in zip(steps(figures), steps(allowed)))


def judge(series: Series, costs: list[Cost], idle_bytes: int) -> tuple[tuple[str, ...], bool]:
    """Its row, and whether it passed."""
    sizes: list[float] = list(series.sizes)
    seconds = [cost.seconds for cost in costs]
    added = [max(cost.peak_bytes - idle_bytes, 0) for cost in costs]
    memory: list[float] = [max(each, LEAST_BYTES) for each in added]
    passed = (keeps_within(seconds, [1] * len(sizes) if series.has_flat_cpu else sizes)
              and keeps_within(memory, sizes))
    return (series.name, " / ".join(f"{size:,}" for size in sizes), series.unit,
            " / ".join(f"{each * 1000:.0f}" for each in seconds), f"{max(steps(seconds)):.1f}",
            " / ".join(f"{each / MIB:.1f}" for each in added), f"{max(steps(memory)):.1f}",
            "passed" if passed else "FAILED"), passed


def run(_peers: list[str], options: Namespace) -> Report:
    with sink() as port:
        idle = measure(Work(), options, port)
        verdicts = [judge(series, [measure(series.work(size), options, port) for size in series.sizes],
                          idle.peak_bytes) for series in SERIES]
    return Report(f"Medians of {options.rounds} fresh daemons for each size; memory is the peak, less the "
                  f"{idle.peak_bytes / MIB:.1f} MiB of an idle daemon",
                  [COLUMNS, *(row for row, _ in verdicts)], all(passed for _, passed in verdicts))


SCENARIO = Scenario("CPU and memory as headers, routes, bodies and connections grow tenfold", ("proxyd",),
                    run, rounds=3)
