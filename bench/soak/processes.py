"""Starting the run's servers so that none can outlive it, and what /proc says of them."""
import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from ..model import Command

WAIT_SECONDS = 30


def spawn(command: Command, output: Path) -> subprocess.Popen[bytes]:
    """In a session of its own. The kernel ends it if this process is killed."""
    with open(output, "ab") as file:
        return subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.DEVNULL,
                                stdout=file, stderr=file, start_new_session=True)


def session_states(leader: int) -> dict[int, str]:
    """By pid, including orphans. A zombie's is Z."""
    states = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
            if int(session) == leader:
                states[int(stat.parent.name)] = state
    return states


def end_session(process: subprocess.Popen[bytes]) -> None:
    for pid in session_states(process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()


def owner_of_connection(pids: list[int], own_port: int, other_port: int) -> int | None:
    """The one of these processes that has this end of a TCP connection."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    sockets = {f"socket:[{row[9]}]" for row in rows
               if row[1].endswith(f":{own_port:04X}") and row[2].endswith(f":{other_port:04X}")}
    for pid in pids:
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(link) in sockets:
                    return pid
    return None


def reserve_port() -> socket.socket:
    """Refuses connections while its server is down, and keeps the port from any other program."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


async def eventually(condition: Callable[[], Awaitable[bool]]) -> bool:
    deadline = time.monotonic() + WAIT_SECONDS
    while not await condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.1)
    return True
