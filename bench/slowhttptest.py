"""Slow clients on loopback."""
import contextlib
import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .model import Command
from .server import LOAD_CORE, pinned

# slowhttptest polls all its sockets for each one that it opens, so one process cannot open many quickly.
CONNECTIONS_PER_PROCESS = 500


@dataclass(frozen=True)
class Mode:
    options: tuple[str, ...]
    path: str
    rare_path: str  # for one connection in a hundred
    opened_per_second: int

    def opening_seconds(self, connections: int) -> int:
        """With a second to spare, since slowhttptest falls short of its rate."""
        return math.ceil(connections / self.opened_per_second) + 1


MODES = {
    # All must be open and measured within the shortest head deadline, proxyd's 10 s.
    "header": Mode(("-H", "-i", "3"), "/", "/", 5000),
    "body": Mode(("-B", "-i", "3", "-s", "8192"), "/", "/", 5000),
    # Only a response larger than the kernel's send buffer, up to 4 MiB, holds the sender. If all were that
    # large, the machine would run out of TCP memory whatever the server.
    "read": Mode(("-X", "-n", "3", "-z", "32", "-w", "512", "-y", "1024"), "/medium", "/large", 1000),
}


class Connections(NamedTuple):
    connected: int
    accepted: int


def count_connections(port: int) -> Connections:
    """The server's established sockets. One that is still in the backlog has no inode."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    inodes = {row[2]: row[9] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "01"}
    return Connections(len(inodes), sum(inode != "0" for inode in inodes.values()))


def shares(mode: Mode, connections: int) -> Iterator[tuple[str, int]]:
    """The path and the number of connections for each process."""
    rare = math.ceil(connections / 100)
    yield mode.rare_path, rare
    for opened in range(rare, connections, CONNECTIONS_PER_PROCESS):
        yield mode.path, min(CONNECTIONS_PER_PROCESS, connections - opened)


@contextlib.contextmanager
def slow_clients(port: int, mode: Mode, connections: int, most_seconds: int) -> Iterator[None]:
    """They run at idle priority, so that their own work does not delay the normal clients on their core."""
    with contextlib.ExitStack() as stack:
        for path, share in shares(mode, connections):
            rate = math.ceil(mode.opened_per_second * share / connections)
            command: Command = [
                "chrt", "--idle", "0", "slowhttptest", *mode.options, "-c", str(share), "-r", str(rate),
                "-l", str(most_seconds), "-p", str(most_seconds), "-v", "0",
                "-u", f"http://127.0.0.1:{port}{path}"]
            process = stack.enter_context(subprocess.Popen(
                pinned(LOAD_CORE, command), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
        yield
