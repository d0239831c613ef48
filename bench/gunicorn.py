"""gunicorn, alone or behind a peer."""
import contextlib
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from .application import PAGE
from .catalogue import PEERS
from .model import GUNICORN_ALONE, Command, Site
from .server import LOAD_CORE, PROXY_CORE, free_port, scratch_folder, serving


def gunicorn_command(port: int, *options: str) -> Command:
    return [sys.executable, "-P", "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "--workers", "4",
            "--graceful-timeout", "1", "--pythonpath", Path(__file__).resolve().parents[1],
            *options, "bench.application:application"]


@contextlib.contextmanager
def gunicorn_behind(peer: str, programs: Path, workers: int) -> Iterator[int]:
    """Yields the port for clients. The peer may use every descriptor that it is allowed."""
    with contextlib.ExitStack() as stack:
        def start(command: Command, core: int, port: int) -> None:
            stack.enter_context(serving(command, core, f"http://127.0.0.1:{port}/", len(PAGE)))

        port = free_port()
        start(gunicorn_command(port), LOAD_CORE, port)
        if peer != GUNICORN_ALONE:
            descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
            site = Site(free_port(), port, stack.enter_context(scratch_folder()), programs, workers,
                        connections=min(descriptors, 65536))
            port = site.port
            start(PEERS[peer].prepare(site), PROXY_CORE, port)
        yield port


@contextlib.contextmanager
def threaded_gunicorns_behind(peer: str, programs: Path, *, threads: int, servers: int = 1, workers: int = 1,
                              queue_size: int = 1024) -> Iterator[tuple[int, list[int]]]:
    """Yields the port for clients, and each server's pid. Each thread is a slot, if the peer can queue."""
    with contextlib.ExitStack() as stack:
        def start(command: Command, core: int, port: int) -> int:
            return stack.enter_context(serving(command, core, f"http://127.0.0.1:{port}/", len(PAGE)))

        ports, pids = [], []
        for _ in range(servers):
            ports.append(port := free_port())
            pids.append(start(gunicorn_command(port, "--workers=1", f"--threads={threads}"), LOAD_CORE, port))
        site = Site(free_port(), ports[0], stack.enter_context(scratch_folder()), programs, workers,
                    more_origin_ports=tuple(ports[1:]), slots=threads if PEERS[peer].can_queue else None,
                    queue_size=queue_size)
        start(PEERS[peer].prepare(site), PROXY_CORE, site.port)
        yield site.port, pids
