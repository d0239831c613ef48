"""How long new names take to be certified, and a daemon with many stored certificates to start."""
import contextlib
import json
import os
import socket
import ssl
import subprocess
import time
from argparse import Namespace
from pathlib import Path

from ..model import Report, Scenario, Spread
from ..pebble import Pebble, running_pebble
from ..server import BenchError, scratch_folder
from .reload import UP, Daemon

COLUMNS = ("Task", "Median, s", "Range", "Target, s", "Check")
NEW_NAMES, STORED_NAMES = 100, 1000
TASKS = ((f"Start, and certify {NEW_NAMES} new names", 60),
         (f"Start with {STORED_NAMES:,} stored certificates", 2))
PATIENCE_SECONDS = 300


def names(count: int) -> list[str]:
    return [f"site{number}.test" for number in range(count)]


def configure(daemon: Daemon, pebble: Pebble, count: int) -> None:
    daemon.configure({
        "listeners": [f"127.0.0.1:{daemon.port}", {"address": f"127.0.0.1:{daemon.tls_port}", "tls": "auto"}],
        "acme": {"directory": pebble.directory, "ca": str(pebble.ca)},
        "routes": [UP, *({"host": name, "respond": {"body": name}} for name in names(count))]})


def await_certificates(daemon: Daemon) -> dict[str, str]:
    """Returns the serial of each name, once all have one."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    command: list[str | Path] = [daemon.programs / "proxyctl", "-c", daemon.config, "certificates", "--json"]
    while True:
        listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["certificates"]
        missing = [each for each in listed if each["state"] != "valid"]
        if not missing:
            return {each["name"]: each["serial"] for each in listed}
        if time.monotonic() > deadline:
            raise BenchError(f"{len(missing)} names have no certificate, such as {missing[0]}")
        time.sleep(0.1)


def served_serial(daemon: Daemon, trust: ssl.SSLContext, name: str) -> str:
    """Makes one verified request."""
    with socket.create_connection(("127.0.0.1", daemon.tls_port), timeout=10) as plain, \
            trust.wrap_socket(plain, server_hostname=name) as secure:
        secure.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
        if not secure.recv(4096).startswith(b"HTTP/1.1 200"):
            raise BenchError(f"{name} is not served")
        return str((secure.getpeercert() or {})["serialNumber"])


def measure(programs: Path) -> tuple[float, float]:
    """The seconds for each of the tasks."""
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        daemon = Daemon.new(programs, folder)
        pebble = stack.enter_context(running_pebble(folder, daemon.port, daemon.tls_port))
        trust = ssl.create_default_context(cafile=pebble.root)
        configure(daemon, pebble, NEW_NAMES)
        start = time.monotonic()
        stack.enter_context(daemon.running())
        await_certificates(daemon)
        certifying = time.monotonic() - start
        configure(daemon, pebble, STORED_NAMES)
        daemon.reload()
        serials = await_certificates(daemon)
        stack.close()

        start = time.monotonic()
        stack.enter_context(daemon.running())
        served_serial(daemon, trust, names(STORED_NAMES)[-1])
        await_certificates(daemon)
        starting = time.monotonic() - start
        if any(served_serial(daemon, trust, name) != serial for name, serial in serials.items()):
            raise BenchError("a certificate has changed over a restart")
    return certifying, starting


def run(_peers: list[str], options: Namespace) -> Report:
    rounds = [measure(options.bin) for _ in range(options.rounds)]
    rows: list[tuple[str, ...]] = []
    for (task, target), seconds in zip(TASKS, zip(*rounds)):
        spread = Spread.of(list(seconds))
        rows.append((task, *spread.cells(), str(target), "passed" if spread.median < target else "FAILED"))
    return Report(f"Wall time, over {options.rounds} fresh daemons with 2 workers, which share "
                  f"{len(os.sched_getaffinity(0))} cores with pebble",
                  [COLUMNS, *rows], all(row[-1] == "passed" for row in rows))


SCENARIO = Scenario("time to certify 100 names, and to start with 1,000 stored certificates", ("proxyd",),
                    run,
                    rounds=3)
