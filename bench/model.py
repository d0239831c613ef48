"""What scenarios and peers give the runner."""
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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
class Scenario:
    summary: str
    response_bytes: int
    drive: Callable[[Load], Outcome]


@dataclass(frozen=True)
class Site:
    """What a peer is to do: listen on `port` with one worker and no access log, and forward to the origin."""
    port: int
    origin_port: int
    folder: Path
    programs: Path  # holds proxyd


@dataclass(frozen=True)
class Peer:
    name: str
    # Writes a config in the site's folder, and returns a command that stays in the foreground.
    prepare: Callable[[Site], Command]
