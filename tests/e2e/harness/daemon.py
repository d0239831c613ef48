"""proxyd and proxyctl, run as an operator would run them."""
import contextlib
import dataclasses
import json
import os
import pwd
import re
import subprocess
import sys
from pathlib import Path
from signal import SIGABRT, SIGCONT, SIGKILL, SIGSTOP, SIGUSR2

import pytest

from .certificates import Authority
from .control import ask_status
from .ports import free_port
from .processes import descriptors, is_running, is_stopped, kill_session
from .protocols import PLAIN_HTTP1
from .waiting import PATIENCE, wait_until

# Marks a test that does not depend on `dispatch`, so that it runs once for each `io`.
LOOP_DISPATCH = pytest.mark.parametrize("dispatch", ["loop"])
# Setting `user` to this lets a test change a worker's resource limits.
OWN_USER = pwd.getpwuid(os.geteuid()).pw_name
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")
# A `launcher` for a daemon with dozens of workers, whose rings would use up other tests' locked memory.
WITHOUT_IO_URING = [sys.executable, "-I", Path(__file__).with_name("without_io_uring.py")]

# A sanitizer writes to standard error only if it cannot open its own file, as when no descriptor is left.
_SANITIZER = re.compile(r"Sanitizer|runtime error:|ERROR: Can't open file")
_CRASH = re.compile(r"internal error at|terminate called|Assertion '|"
                    r"SIG(SEGV|ABRT|BUS|ILL|FPE)|Segmentation fault|Aborted|signal (4|6|7|8|11)\b")
_RETIRES_WORKERS = ("workers", "io", "user")


def program(name):
    default = Path(__file__).resolve().parents[3] / "build/test/bin"
    return Path(os.environ.get("PROXYD_BIN", default)).resolve() / name


def run(name, *arguments, **options):
    """Runs proxyd or proxyctl to its end. `options` go to subprocess.run."""
    result = subprocess.run([program(name), *map(str, arguments)], stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, **{"timeout": 2 * PATIENCE, **options})
    assert not _SANITIZER.search(result.stderr) and result.returncode != -SIGABRT, result.stderr
    return result


def merged(base, changes):
    """Maps merge key by key, None removes a key, and anything else replaces."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


@dataclasses.dataclass(frozen=True)
class Mode:
    """A combination of the settings `io` and `dispatch`."""
    io: str
    dispatch: str

    def config(self, server, backend=(), route=(), **others):
        """One route to one backend, `app`. `backend` and `route` add settings to those."""
        app = {"servers": [server], "dispatch": self.dispatch, **dict(backend)}
        routes = [{"backend": "app", **dict(route)}]
        return merged({"io": self.io, "backends": {"app": app}, "routes": routes}, others)


class Daemon:
    """`config` is merged over one worker, one listener on `port`, and private paths in `folder`.

    That listener and the daemon's clients speak `protocol`.
    """

    def __init__(self, folder, config, protocol=PLAIN_HTTP1):
        self.folder = folder
        self.port = free_port()
        self.protocol = protocol
        self.url = f"{protocol.scheme}://127.0.0.1:{self.port}"
        self.authority_file = self.certificate = None
        listener = f"127.0.0.1:{self.port}"
        if protocol.is_tls:
            authority = Authority(folder)
            self.authority_file = authority.cert
            self.certificate = authority.issue("localhost", "127.0.0.1", "example.test")
            listener = {"address": listener, "tls": {"certificates": [self.certificate.entry()]}}
        self.control = folder / "control.sock"
        self.state_dir = folder / "state"
        self.config_path = folder / "proxyd.yaml"
        self.config = merged({
            "workers": 1,
            "control": str(self.control),
            "state_dir": str(self.state_dir),
            "log": {"access": str(folder / "access.log")},
            "listeners": [listener],
        }, config)
        self.process = None
        self._workers = set()
        self._clients = []
        self._crash_expected = False
        self._signalled = False
        self.write_config()

    @property
    def pid(self):
        return self.process.pid

    def launch(self, arguments=None, launcher=(), **options):
        """Starts proxyd without waiting. `arguments` replace `-c FILE`; `options` go to subprocess.Popen."""
        arguments = ["-c", self.config_path] if arguments is None else arguments
        with open(self.folder / "output.log", "ab") as output:
            self.process = subprocess.Popen(
                [*map(str, [*launcher, program("proxyd"), *arguments])], start_new_session=True,
                **{"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **options})
        return self

    def wait_ready(self):
        def ready():
            assert self.process.poll() is None, f"proxyd exited with {self.process.returncode}:\n{self.log()}"
            try:
                workers = self.status()["workers"]
            except OSError:
                return None
            wanted = self.config.get("workers")
            enough = len(workers) >= (wanted if isinstance(wanted, int) else 1)
            return enough and all(worker["io"] and worker["responsive"] for worker in workers) and workers

        self._workers = {worker["pid"] for worker in wait_until(ready, "proxyd to be ready")}
        return self

    def start(self, *arguments, **options):
        return self.launch(*arguments, **options).wait_ready()

    def ctl(self, *words):
        if "upgrade" in words:
            self.expect_new_workers()
        return run("proxyctl", "-s", self.control, *words)

    def status(self):
        return ask_status(self.control)

    def backends(self):
        """Waits for the backends' full status. `status` omits their counts if no worker answers in time."""
        def known():
            backends = self.status()["backends"]
            return all("in_use" in backend for backend in backends) and backends

        return wait_until(known, "a worker to describe the backends")

    def worker_pids(self):
        return [worker["pid"] for worker in self.status()["workers"]]

    def wait_for_connections(self, count):
        """Waits until the workers hold exactly `count` connections in total."""
        def reached():
            workers = self.status()["workers"]
            is_fresh = all(worker["responsive"] for worker in workers)
            return is_fresh and sum(worker["connections"] for worker in workers) == count

        wait_until(reached, f"{count} connections")

    def spool_bytes(self):
        return self.status()["limits"]["spool_bytes"]

    def spool_files(self):
        return [target for worker in self.worker_pids() for target in descriptors(worker)
                if target.startswith(f"{self.state_dir}/") and target.endswith(" (deleted)")]

    def replace_worker(self, pid):
        """Kills the worker, and waits until its replacement is ready."""
        self.kill_worker(pid)
        wait_until(lambda: pid not in self.worker_pids(), "the master to notice")
        self.wait_ready()

    @contextlib.contextmanager
    def paused_worker(self):
        """Stops the only worker, so that everything sent meanwhile arrives in one turn of its loop."""
        [pid] = self.worker_pids()
        os.kill(pid, SIGSTOP)
        try:
            wait_until(lambda: is_stopped(pid), "the worker to stop")
            yield
        finally:
            os.kill(pid, SIGCONT)

    def write_config(self, changes=()):
        """Merges `changes` into the config and its file."""
        before, self.config = self.config, merged(self.config, dict(changes))
        if any(before.get(key) != self.config.get(key) for key in _RETIRES_WORKERS):
            self.expect_new_workers()
        self.config_path.write_text(json.dumps(self.config, indent=1))

    def reload(self, changes=(), check=True):
        self.write_config(changes)
        result = self.ctl("reload")
        assert not check or result.returncode == 0, result.stderr
        return result

    def signal(self, number):
        """Sends the signal to the master."""
        if number == SIGUSR2:
            self.expect_new_workers()
        self._signalled = True
        self.process.send_signal(number)

    def kill_worker(self, pid, number=SIGKILL):
        self.expect_new_workers()
        self._crash_expected |= number not in (SIGKILL, SIGSTOP, SIGCONT)
        os.kill(pid, number)

    def expect_new_workers(self):
        """Without this call, a worker that is gone at the end counts as a crash and fails the test."""
        self._workers = set()

    def wait_exit(self):
        return self.process.wait(2 * PATIENCE)

    def new_client(self, **options):
        return self.protocol.connect(self.port, self.authority_file, **options)

    def connect(self, **options):
        """A client that is closed with the daemon."""
        self._clients.append(self.new_client(**options))
        return self._clients[-1]

    def connect_with(self, data):
        """A plain client whose first bytes arrive before it is accepted, so no timeout can fire first."""
        with self.paused_worker():
            return self.connect().send(data)

    def ask(self, *arguments, **options):
        """One request on a connection of its own."""
        with self.new_client() as client:
            return client.ask(*arguments, **options)

    def get(self, *arguments, **options):
        return self.ask("GET", *arguments, **options)

    def log(self):
        """Standard output and error, and the error log if that is a file."""
        paths = [self.folder / "output.log", self.folder / str(self.config.get("log", {}).get("error"))]
        return "".join(path.read_text(errors="replace") for path in paths if path.is_file())

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.log()), f"{pattern!r} in the log")

    def access_lines(self, at_least=1):
        def lines():
            return (self.folder / "access.log").read_bytes().decode("latin-1").split("\n")[:-1]

        wait_until(lambda: len(lines()) >= at_least, f"{at_least} lines in the access log")
        return lines()

    def let_leave_in_turn(self, kind, free_one):
        """Calls `free_one` until status lists no process under `kind`, and waits for one to go each time.

        Dozens of leak checks at once can take longer than the watchdog allows, and it would kill them.
        """
        for left in reversed(range(len(self.status()[kind]))):
            free_one()
            wait_until(lambda: len(self.status()[kind]) <= left, "a retired process to exit")

    def close_clients(self, but=()):
        for client in reversed(self._clients):
            if client not in but:
                client.close()
        self._clients = list(but)

    def check_health(self):
        log = self.log()
        assert not _SANITIZER.search(log), f"a sanitizer reported:\n{log}"
        assert self._crash_expected or not _CRASH.search(log), f"a process crashed:\n{log}"
        if self.process.poll() is None and not self._signalled:
            assert all(map(is_running, self._workers)), f"a worker died:\n{log}"

    def close(self):
        """Quits gracefully, so that leaks are reported, and fails if any process misbehaved."""
        self.close_clients()
        if self.process is None:
            return
        try:
            self.check_health()
            if self.process.poll() is None and not self._signalled:
                self.process.terminate()
                assert self.wait_exit() == 0, f"proxyd did not quit cleanly:\n{self.log()}"
            assert self.process.returncode in (None, 0, 1, 2, -SIGKILL), self.log()
            self.check_health()
        finally:
            kill_session(self.process)
