"""A server on loopback, pinned to one core, and the CPU that it uses."""
import contextlib
import os
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .model import Command

LOAD_CORE, PROXY_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
# A system's openssl.cnf may prefer a curve that costs several times as much as the one that browsers use.
OPENSSL_DEFAULTS = {"OPENSSL_CONF": os.devnull}


class BenchError(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def pinned(core: int, command: Command) -> Command:
    return ["taskset", "--cpu-list", str(core), *command]


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="proxyd-bench-") as name:
        os.chmod(name, 0o755)  # Under root, workers run as another user.
        yield Path(name)


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members.extend(child for child, parent in parents.items() if parent == member)
    return members


def cpu_seconds(pid: int) -> float:
    """User and kernel time of a process and its descendants, including threads that have ended."""
    # This is the clock that clock_getcpuclockid(3) names. /proc counts only whole ticks.
    return sum(time.clock_gettime((~member << 3) | 2) for member in family(pid))


def proportional_bytes(pid: int) -> int:
    """The PSS of a process and its descendants, in which a page that they share counts once."""
    lines = (line.split() for member in family(pid)
             for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines())
    return sum(int(words[1]) << 10 for words in lines if words[0] == "Pss:")


def trusting_context() -> ssl.SSLContext:
    """For our own servers, whose certificate is self-signed."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_ecdh_curve("prime256v1")  # A system may prefer a curve that costs the proxy far more.
    return context


def answers(url: str, body_bytes: int, fields: Sequence[tuple[str, str]] = ()) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=trusting_context()))
    try:
        with direct.open(urllib.request.Request(url, headers=dict(fields)), timeout=2) as reply:
            return len(reply.read()) == body_bytes
    except OSError:
        return False


def serving(command: Command, core: int, url: str, body_bytes: int,
            fields: Sequence[tuple[str, str]] = ()) -> contextlib.AbstractContextManager[int]:
    """Yields the server's pid once a request for `url` with these fields gives a body of the right size."""
    return running(command, core, lambda: answers(url, body_bytes, fields))


@contextlib.contextmanager
def running(command: Command, core: int, is_ready: Callable[[], bool]) -> Iterator[int]:
    """Yields the server's pid once it is ready."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(pinned(core, command), stdin=subprocess.DEVNULL, stdout=output,
                                   stderr=output, start_new_session=True, env=os.environ | OPENSSL_DEFAULTS)
        try:
            deadline = time.monotonic() + 10
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    raise BenchError(f"{command[0]} does not answer: {output.read().strip()}")
                time.sleep(0.05)
            yield process.pid
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
