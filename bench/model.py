"""What scenarios and peers give the runner."""
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

Command = list[str | Path]


@dataclass(frozen=True)
class Outcome:
    requests: int
    failures: int
    seconds: float
    received_bytes: int = 0  # where the generator tells
    gzip_bytes: int = 0  # the mean size of a compressed body
    fault: str = ""  # what a check of the responses found

    @property
    def complaint(self) -> str:
        """Empty if every response was right."""
        return f"{self.failures:,} requests failed" if self.failures else self.fault


@dataclass(frozen=True)
class Load:
    """Where a scenario sends its requests, from which core, and for how long."""
    url: str
    core: int
    seconds: int
    keys: int = 0  # if set, each request is for one of this many URLs, as `key_url` writes them


@dataclass(frozen=True)
class Site:
    """What a peer is to do: listen on `port` with no access log, and forward to the origin."""
    port: int
    origin_port: int
    folder: Path
    programs: Path  # holds proxyd
    workers: int = 1
    connections: int = 4096  # that each worker needs room for, where that takes a setting
    more_origin_ports: tuple[int, ...] = ()
    slots: int | None = None  # requests at once on each origin
    queue_size: int = 1024
    tls: bool = False  # with HTTP/2 on offer; the folder holds cert.pem and key.pem
    large_bodies: bool = False  # other proxies may be tuned for them; proxyd keeps its defaults
    websockets: bool = False
    gzip: bool = False
    files: bool = False  # serve the folder's www/ in place of the origin
    threads: bool = False  # proxyd's `dispatch: threads`; other proxies ignore it
    php: bool = False  # the origin is PHP-FPM on `fpm_socket`, and runs the scripts in the folder's www/
    grpc: bool = False  # HTTP/2 without TLS, on both sides
    cached: bool = False  # keep the origin's responses
    cache_bounds: dict[str, str] = field(default_factory=dict)  # proxyd's top-level `cache`
    redis_port: int = 0  # for proxyd's `fleet`
    log_format: str = ""  # if set, proxyd writes access.log in the folder

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}/"

    @property
    def page(self) -> str:
        """The path that loads ask for."""
        return "page.php" if self.php else "bench.Pages/Get" if self.grpc else "page"

    @property
    def fpm_socket(self) -> Path:
        return self.folder / "fpm.sock"

    @property
    def origins(self) -> list[str]:
        if self.php:
            return [f"unix:{self.fpm_socket}"]
        return [f"127.0.0.1:{port}" for port in (self.origin_port, *self.more_origin_ports)]


@dataclass(frozen=True)
class Peer:
    name: str
    # Writes a config in the site's folder, and returns a command that stays in the foreground and ends
    # with the config's path.
    prepare: Callable[[Site], Command]
    can_queue: bool = True  # for a site with slots


# In a list of peers, the application with no proxy before it.
GUNICORN_ALONE = "gunicorn"


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: list[float]) -> "Spread":
        return cls(median(values), min(values), max(values))

    def cells(self, style: str = ".2f") -> tuple[str, str]:
        return f"{self.median:{style}}", f"{self.least:{style}} to {self.most:{style}}"


@dataclass(frozen=True)
class Cost:
    microseconds: list[float]  # of CPU for a request, in each round
    fault: str = ""  # the first thing that was wrong with the responses; then the figures mean nothing
    gzip_bytes: int = 0  # the mean size of a compressed body

    @property
    def median(self) -> float:
        return median(self.microseconds)


@dataclass(frozen=True)
class Costs:
    """What each proxy spent on one load."""
    seconds: int  # of each turn
    by_proxy: dict[str, Cost]

    @property
    def rounds(self) -> int:
        return len(next(iter(self.by_proxy.values())).microseconds)

    @property
    def faults(self) -> dict[str, str]:
        return {name: cost.fault for name, cost in self.by_proxy.items() if cost.fault}

    @property
    def baseline(self) -> str | None:
        """The cheapest other proxy that did not fail. Where only proxyd ran, it is the first that ran."""
        names = [name for name in self.by_proxy if not is_proxyd(name)] or list(self.by_proxy)[:1]
        passed = [name for name in names if name not in self.faults]
        return min(passed, key=lambda name: self.by_proxy[name].median) if passed else None

    def ratio(self, name: str, to: str | None = None) -> Spread | None:
        """By default to the baseline. A round's turns are close in time, so it is taken within each round."""
        baseline = to or self.baseline
        if baseline is None or not {name, baseline} <= self.by_proxy.keys() - self.faults.keys():
            return None
        rounds = zip(self.by_proxy[name].microseconds, self.by_proxy[baseline].microseconds)
        return Spread.of([own / other for own, other in rounds])


@dataclass(frozen=True)
class Report:
    method: str  # one line: how the figures were taken
    rows: list[tuple[str, ...]]  # the first names the columns
    passed: bool
    configs: dict[str, str] = field(default_factory=dict)  # by file name
    costs: Costs | None = None  # where CPU per request is compared
    details: str = ""  # Markdown, to follow the table


@dataclass(frozen=True)
class Scenario:
    summary: str
    peers: tuple[str, ...]  # those compared unless --peer says otherwise
    # Takes the names of the peers and the command line's options.
    run: Callable[[list[str], Namespace], Report]
    add_options: Callable[[ArgumentParser], None] = lambda parser: None
    seconds: int = 5  # unless --seconds says otherwise
    rounds: int = 5  # likewise
    only_by_name: bool = False  # too long for a run of them all


def is_proxyd(peer: str) -> bool:
    return peer.startswith("proxyd")


def key_url(url: str, number: int) -> str:
    """wrk.lua writes the same. All have one length, so that more keys do not make longer requests."""
    return f"{url}?{number:09}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
