import contextlib
import resource
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from ..idlers import BODY, KINDS, Kind, count_open, holding_origin
from ..model import Report, Scenario, is_proxyd, positive
from ..server import proportional_bytes
from ..stage import Stage

COLUMNS = ("Kind", "Proxy", "Opened", "Still open", "Bytes each", "MiB before", "MiB in all")
SETTLING_SECONDS = 3


@dataclass(frozen=True)
class Trial:
    opened: int
    held: int
    bytes_before: int
    bytes_after: int
    configs: dict[str, str]

    @property
    def bytes_each(self) -> float:
        return (self.bytes_after - self.bytes_before) / self.opened

    def cells(self) -> tuple[str, ...]:
        return (f"{self.opened:,}", f"{self.held:,}", f"{self.bytes_each:,.0f}",
                f"{self.bytes_before / 2**20:.1f}", f"{self.bytes_after / 2**20:.1f}")


def wanted(kind: Kind, options: Namespace) -> int:
    return int(options.idle_tls if kind.alpn else options.idle)


def measure(peer: str, kind: Kind, options: Namespace) -> Trial:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    sockets_each = 2 if kind.is_tunnel else 1
    count = min(wanted(kind, options), descriptors * 3 // 4, descriptors * 9 // 10 // sockets_each)
    with Stage(options.bin, len(BODY)) as stage, contextlib.ExitStack() as sockets:
        origin_port = sockets.enter_context(holding_origin())  # closed first, or a proxy waits for tunnels
        # nginx allocates its table of connections at the start, so it gets little more than it needs.
        proxy = stage.start_proxy(peer, origin_port, tls=kind.alpn is not None,
                                  websockets=kind.is_tunnel, connections=count * sockets_each * 11 // 10 + 16)
        before = proportional_bytes(proxy.pid)
        opened = [sockets.enter_context(kind.open(proxy.site.port)) for _ in range(count)]
        time.sleep(SETTLING_SECONDS)
        trial = Trial(count, count_open(opened), before, proportional_bytes(proxy.pid), stage.configs)
    return trial


def missed_targets(trials: dict[tuple[str, str], Trial]) -> list[str]:
    """There are none to miss unless nginx ran too."""
    nginx = trials.get(("h2", "nginx"))
    return [f"{peer} misses its target: an HTTP/2 connection must take less than in nginx."
            for (kind, peer), trial in trials.items()
            if nginx and kind == "h2" and is_proxyd(peer) and trial.bytes_each >= nginx.bytes_each]


def run(peers: list[str], options: Namespace) -> Report:
    trials = {(name, peer): measure(peer, kind, options) for name, kind in KINDS.items() for peer in peers}
    fewer = any(trial.opened < wanted(KINDS[name], options) for (name, _), trial in trials.items())
    missed = missed_targets(trials)
    return Report(
        f"PSS of all the proxy's processes, with connections that made one request each: {options.idle:,} "
        f"without TLS and {options.idle_tls:,} with it"
        + (", or fewer where the limit on descriptors requires it" if fewer else ""),
        [COLUMNS, *((*names, *trial.cells()) for names, trial in trials.items())],
        all(trial.held == trial.opened for trial in trials.values()) and not missed,
        {f"{kind}-{name}": text for (kind, _), each in trials.items() for name, text in each.configs.items()},
        details="\n".join(missed))


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("idle")
    group.add_argument("--idle", type=positive, default=10_000, help="connections (default: 10000)")
    group.add_argument("--idle-tls", type=positive, default=2000,
                       help="connections with TLS, whose handshakes are slow (default: 2000)")


SCENARIO = Scenario("memory for idle connections", ("nginx", "proxyd"), run, add_options)
