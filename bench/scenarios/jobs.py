import json
import os
import re
import socket
import subprocess
import time
from argparse import Namespace
from pathlib import Path

from ..model import Command, Report, Scenario
from ..server import LOAD_CORE, PROXY_CORE, BenchError, family, free_port, pinned, scratch_folder, serving

CLIENTS, JOB_BYTES, DEPTHS = 128, 1024, (10_000, 25_000, 50_000, 100_000)
ENOUGH_RATIO, ENOUGH_RATE, MOST_GROWTH = 10, 10_000, 4 << 20


def one_sync_per_job(folder: Path, seconds: int) -> float:
    """Jobs a second, for a program that does nothing but append each to a file and sync that."""
    jobs, began = 0, time.monotonic()
    with open(folder / "probe", "wb", buffering=0) as file:
        while (spent := time.monotonic() - began) < seconds:
            file.write(b"x" * JOB_BYTES)
            os.fdatasync(file.fileno())
            jobs += 1
    return jobs / spent


def proxyd_command(programs: Path, folder: Path, port: int, backend_port: int) -> Command:
    (folder / "proxyd.yaml").write_text(json.dumps({
        "workers": 1,
        "control": "control.sock",
        "state_dir": "state",
        "shutdown_timeout": "1s",
        "log": {"access": "off"},
        "listeners": [f"127.0.0.1:{port}"],
        "backends": {"app": {"servers": [f"127.0.0.1:{backend_port}"]}},
        "jobs": {"work": {"backend": "app", "size": DEPTHS[-1]}},
        "routes": [{"path": "/up", "respond": {"status": 200, "body": "up"}}, {"job": "work"}],
    }))
    return [programs / "proxyd", "-c", folder / "proxyd.yaml"]


def submit(url: str, body: Path, count: int) -> tuple[int, float]:
    """How many of exactly `count` jobs were accepted, and in how many seconds."""
    command = pinned(LOAD_CORE, ["h2load", "--h1", f"-c{CLIENTS}", f"-n{count}", "-d", body, url])
    began = time.monotonic()
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    accepted = re.search(r"status codes: (\d+) 2xx", result.stdout)
    if accepted is None:
        raise BenchError(f"h2load failed: {result.stdout}{result.stderr}")
    return int(accepted[1]), time.monotonic() - began


def resident_bytes(pid: int) -> int:
    pages = sum(int(Path(f"/proc/{member}/statm").read_text().split()[1]) for member in family(pid))
    return pages * os.sysconf("SC_PAGE_SIZE")


def run(_peers: list[str], options: Namespace) -> Report:
    rows: list[tuple[str, ...]] = [("Jobs stored", "Accepted a second", "Times one sync per job", "Memory")]
    stored, spent, memory = 0, 0.0, []
    # The backend never answers, so jobs wait.
    with scratch_folder() as folder, socket.create_server(("127.0.0.1", 0)) as backend:
        baseline = one_sync_per_job(folder, options.seconds)
        (folder / "body").write_bytes(b"x" * JOB_BYTES)
        port = free_port()
        url = f"http://127.0.0.1:{port}/"
        command = proxyd_command(options.bin, folder, port, backend.getsockname()[1])
        with serving(command, PROXY_CORE, f"{url}up", 2) as pid:
            for before, depth in zip((0, *DEPTHS), DEPTHS):
                accepted, seconds = submit(url, folder / "body", depth - before)
                stored, spent, rate = stored + accepted, spent + seconds, accepted / seconds
                memory.append(resident_bytes(pid))
                rows.append((f"{stored:,}", f"{rate:,.0f}", f"{rate / baseline:.1f}",
                             f"{memory[-1] / 2**20:.1f} MiB"))
    fast = stored / spent >= min(ENOUGH_RATE, ENOUGH_RATIO * baseline)
    return Report(f"{CLIENTS} clients post jobs of {JOB_BYTES} bytes to a SQLite queue; "
                  f"one sync per job gives {baseline:,.0f} a second on the same disk",
                  rows, stored == DEPTHS[-1] and fast and max(memory) - memory[0] <= MOST_GROWTH)


SCENARIO = Scenario("accepting durable jobs, and memory as they pile up", ("proxyd",), run)
