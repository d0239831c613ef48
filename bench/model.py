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


@dataclass(frozen=True)
class Load:
    """Where a scenario sends its requests, from which core, and for how long."""
    url: str
    core: int
    seconds: int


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

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}/"

    @property
    def origins(self) -> list[str]:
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
class Report:
    method: str  # one line: how the figures were taken
    rows: list[tuple[str, ...]]  # the first names the columns
    passed: bool
    configs: dict[str, str] = field(default_factory=dict)  # by file name
    ratios: dict[str, Spread] = field(default_factory=dict)  # of CPU per request, by peer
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


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
