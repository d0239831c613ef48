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


def gunicorn_command(port: int) -> Command:
    return [sys.executable, "-P", "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "--workers", "4",
            "--graceful-timeout", "1", "--pythonpath", Path(__file__).resolve().parents[1],
            "bench.application:application"]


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
