"""What is done to proxyd and its backends while the clients run."""
import asyncio
import os
import random
import signal
from dataclasses import dataclass
from pathlib import Path

from .backend import Backend
from .daemon import Daemon
from .ledger import Ledger
from .processes import eventually

RELOAD, UPGRADE = "reloads", "upgrades"
KILL_WORKER, KILL_RUNNER, KILL_BACKEND = "workers killed", "runners killed", "backends killed"
BACKEND_DOWN_SECONDS = 0.5


@dataclass(frozen=True)
class Rig:
    daemon: Daemon
    backends: list[Backend]
    ledger: Ledger

    async def cause(self, event: str) -> None:
        actions = {RELOAD: self._reload, UPGRADE: self._upgrade, KILL_WORKER: self._kill_worker,
                   KILL_RUNNER: self._kill_runner, KILL_BACKEND: self._kill_backend}
        await actions[event]()
        self.ledger.events[event] += 1

    async def _reload(self) -> None:
        self.daemon.edit_config()
        await self.daemon.control("reload")

    async def _upgrade(self) -> None:
        await self.daemon.control("upgrade")
        await self.daemon.wait_ready()

    async def _kill_worker(self) -> None:
        pid = random.choice((await self.daemon.status())["workers"])["pid"]
        with self.ledger.killing():
            await self._kill_child(pid)
        await self.daemon.wait_ready(without=pid)

    async def _kill_runner(self) -> None:
        """This excuses no failure: requests are to wait for the next runner."""
        pid = (await self.daemon.status())["runner"]["pid"]
        await self._kill_child(pid)
        await self.daemon.wait_ready(without=pid)

    async def _kill_backend(self) -> None:
        backend = random.choice(self.backends)
        with self.ledger.killing():
            await backend.kill()
        await asyncio.sleep(BACKEND_DOWN_SECONDS)
        backend.start()
        await backend.wait_ready()

    async def _kill_child(self, pid: int) -> None:
        async def is_reaped() -> bool:
            return not Path(f"/proc/{pid}").exists()

        self.ledger.killed_pids.add(pid)
        os.kill(pid, signal.SIGKILL)
        if not await eventually(is_reaped):
            self.ledger.fault(f"the killed process {pid} is still a zombie")
