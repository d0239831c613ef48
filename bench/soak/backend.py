"""One origin process, which can be killed and started again on the same port."""
import asyncio
import sys
from pathlib import Path

from ..server import BenchError
from .processes import eventually, reserve_port, spawn

ROOT = Path(__file__).resolve().parents[2]


class Backend:
    def __init__(self, complaints: Path) -> None:
        self._complaints = complaints
        self._holder = reserve_port()
        self.port: int = self._holder.getsockname()[1]
        self.start()

    def start(self) -> None:
        self._process = spawn(["env", "--chdir", ROOT, sys.executable, "-B", "-m", "bench.soak.origin",
                               str(self.port)], self._complaints)

    async def wait_ready(self) -> None:
        if not await eventually(self._listens):
            raise BenchError(f"an origin does not start: {self._complaints.read_text()}")

    async def kill(self) -> None:
        self._process.kill()
        await asyncio.to_thread(self._process.wait)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._holder.close()

    async def _listens(self) -> bool:
        try:
            _, writer = await asyncio.open_connection("127.0.0.1", self.port)
        except ConnectionRefusedError:
            return False
        writer.close()
        return True
