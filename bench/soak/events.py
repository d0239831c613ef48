"""What is done to proxyd and its backends while the clients run."""
import asyncio
import os
import random
import signal
from dataclasses import dataclass
from pathlib import Path

from .backend import Backend
from .daemon import Daemon
from .habits import PLAIN
from .ledger import Ledger
from .pages import PORTS_FIELD
from .processes import eventually, owner_of_connection
from .readers import CROWD, new_page, visit_alone
from .store import RESUMED
from .visit import Visit

RELOAD, UPGRADE = "reloads", "upgrades"
KILL_WORKER, KILL_RUNNER, KILL_BACKEND = "workers killed", "runners killed", "backends killed"
KILL_FILLER = "workers killed in mid-fill"
BACKEND_DOWN_SECONDS = 0.5
FILL_MILLISECONDS, FILL_ATTEMPTS = 1000, 3


@dataclass(frozen=True)
class Rig:
    daemon: Daemon
    backends: list[Backend]
    ledger: Ledger

    async def cause(self, event: str) -> None:
        actions = {RELOAD: self._reload, UPGRADE: self._upgrade, KILL_WORKER: self._kill_worker,
                   KILL_RUNNER: self._kill_runner, KILL_BACKEND: self._kill_backend,
                   KILL_FILLER: self._kill_filler}
        await actions[event]()
        self.ledger.events[event] += 1

    async def _reload(self) -> None:
        self.daemon.edit_config()
        await self.daemon.control("reload")

    async def _upgrade(self) -> None:
        await self.daemon.control("upgrade")
        await self.daemon.wait_ready()

    async def _kill_worker(self) -> None:
        await self._replace_worker(random.choice(await self._workers()))

    async def _kill_filler(self) -> None:
        for _ in range(FILL_ATTEMPTS):
            if await self._interrupt_fill():
                return
        self.ledger.fault("no crowd got part of a page while it was being filled")

    async def _interrupt_fill(self) -> bool:
        """Kills the worker that is fetching a page for a crowd. On a busy machine, that may be too late."""
        page, workers = new_page(0.5, FILL_MILLISECONDS), await self._workers()
        visits, endpoint = [Visit(page) for _ in range(CROWD)], self.daemon.endpoints[PLAIN]
        crowd = asyncio.gather(*(visit_alone("Cache, crowds", visit, endpoint, self.ledger)
                                 for visit in visits))
        while not crowd.done() and not any(visit.reply.body for visit in visits):
            await asyncio.sleep(0.01)
        furthest, filler = max((visit.reply for visit in visits), key=lambda reply: len(reply.body)), None
        if furthest.status == 200 and len(furthest.body) < page.size:
            filler = owner_of_connection(workers, *map(int, furthest.fields[PORTS_FIELD].split()))
        if filler is None:
            await crowd
            return False
        await self._replace_worker(filler)
        self.ledger.cache.interrupted.append(page)
        self.ledger.cache.results[RESUMED] += sum(
            is_right and visit.reply.fields[PORTS_FIELD] == furthest.fields[PORTS_FIELD]
            for visit, is_right in zip(visits, await crowd))
        return True

    async def _workers(self) -> list[int]:
        return [worker["pid"] for worker in (await self.daemon.status())["workers"]]

    async def _replace_worker(self, pid: int) -> None:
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
