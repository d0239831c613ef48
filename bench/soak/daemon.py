"""The proxyd under test, and its config."""
import asyncio
import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from ..server import BenchError, free_port
from ..stage import make_certificate
from .habits import H2, H2C, PLAIN, TLS
from .pages import ROUTE_TTL_SECONDS
from .processes import WAIT_SECONDS, end_session, eventually, spawn
from .user import Endpoint
from .visit import RESULT_FIELD

WORKERS = 2
CACHE_MEMORY, CACHE_DISK = 4 << 20, 16 << 20  # so small that eviction never stops


def config(plain_port: int, tls_port: int, origin_ports: list[int], io: str, edition: int) -> dict[str, Any]:
    """Each edition differs from the last, so that a reload has something to change."""
    backend = {"servers": [f"127.0.0.1:{port}" for port in origin_ports], "slots": 8 + edition % 4,
               "eject": {"for": "1s"}}
    cache = {"ttl": f"{ROUTE_TTL_SECONDS}s"}
    fields = {"X-Edition": str(edition), RESULT_FIELD.decode(): "$cache_status $cache_reason"}
    return {
        "workers": WORKERS,
        "io": io,
        "control": "control.sock",
        "state_dir": "state",
        "log": {"access": "access.log"},
        # Each of these threads has descriptors, so their number is held still.
        "thread_pools": {"backend": {"min": 2, "max": 2}},
        "listeners": [f"127.0.0.1:{plain_port}",
                      {"address": f"127.0.0.1:{tls_port}",
                       "tls": {"certificates": [{"cert": "cert.pem", "key": "key.pem"}]}}],
        "clients": {"per_ip": {"exempt": [], "rate": "1000/s"}},
        "backends": {"app": backend | {"health": {"path": "/health", "timeout": "2s"}},
                     "threaded": backend | {"dispatch": "threads"}},
        "jobs": {"work": {"backend": "app", "visibility_timeout": "3s", "backoff": "100ms", "keep": "1m"}},
        "cache": {"memory": f"{CACHE_MEMORY >> 20}MiB", "disk": f"{CACHE_DISK >> 20}MiB"},
        "route_defaults": {"response_headers": {"set": fields}},
        "routes": [{"path": "/buffered", "backend": "app"},
                   {"path": "/streamed", "backend": "app", "buffer_request": False},
                   {"path": "/threaded", "backend": "threaded"},
                   {"path": "/cached", "backend": "app", "cache": cache},
                   {"path": "/cached-threaded", "backend": "threaded", "cache": cache},
                   {"path": "/cached-by-user", "backend": "app",
                    "cache": cache | {"key": "$host$request_uri $http_cookie"}},
                   {"path": "/job", "job": "work"}],
    }


class Daemon:
    def __init__(self, programs: Path, folder: Path, origin_ports: list[int], io: str, log: Path) -> None:
        plain, tls = free_port(), free_port()
        self.endpoints = {PLAIN: Endpoint(plain, False, False), H2C: Endpoint(plain, False, True),
                          TLS: Endpoint(tls, True, False), H2: Endpoint(tls, True, True)}
        self.log = log
        self.state_dir = folder / "state"
        self._programs = programs
        self._folder = folder
        self._config = partial(config, plain, tls, origin_ports, io)
        self._edition = 0
        make_certificate(folder)
        self.edit_config()
        log.write_text("")
        self._process = spawn([programs / "proxyd", "-c", folder / "proxyd.yaml"], log)
        self.pid = self._process.pid

    def edit_config(self) -> None:
        self._edition += 1
        (self._folder / "proxyd.yaml").write_text(json.dumps(self._config(self._edition)))

    async def control(self, *words: str) -> str:
        command = [str(self._programs / "proxyctl"), "-s", str(self._folder / "control.sock"), *words]
        try:
            result = await asyncio.to_thread(lambda: subprocess.run(command, capture_output=True, text=True,
                                                                    timeout=WAIT_SECONDS))
        except subprocess.TimeoutExpired as error:
            raise BenchError(f"proxyctl {words[0]} hangs; see {self.log}") from error
        if result.returncode != 0:
            raise BenchError(f"proxyctl {words[0]} failed: {result.stderr.strip()}; see {self.log}")
        return result.stdout

    async def status(self) -> Any:
        return json.loads(await self.control("status", "--json"))

    async def wait_ready(self, without: int = 0) -> None:
        """Until every worker and the runner serve, and none of them is the process `without`."""
        async def is_ready() -> bool:
            if self._process.poll() is None and not (self._folder / "control.sock").exists():
                return False
            status = await self.status()
            processes = [*status["workers"], status["runner"]]
            return len(processes) == WORKERS + 1 and all(
                member and member["generation"] and member["pid"] != without for member in processes)

        if not await eventually(is_ready):
            raise BenchError(f"proxyd lacks a worker or its runner; see {self.log}")

    async def quit(self) -> int:
        await self.control("quit")
        return await asyncio.to_thread(self._process.wait, WAIT_SECONDS)

    def close(self) -> None:
        end_session(self._process)
