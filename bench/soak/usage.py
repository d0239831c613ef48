"""The daemon's memory and descriptors, measured with no clients so that measurements are comparable."""
import asyncio
import os
from dataclasses import dataclass
from typing import Any

from ..footprint import private_bytes, shared_bytes
from .daemon import WORKERS, Daemon
from .ledger import Ledger
from .processes import eventually, session_states

POOL_SECONDS = 5.5  # for idle connections to the backends and the runner to close
# A heap keeps some of what its last bodies used, so it swings by a few of them. Shared memory follows the
# most processes that have run at once, which upgrades raise.
MOST_GROWTH = {"master": 512 << 10, "workers": WORKERS * (4 << 20), "runner": 4 << 20, "shared": 1 << 20}


@dataclass(frozen=True)
class Usage:
    memory: dict[str, int]  # in bytes, by the keys of MOST_GROWTH
    descriptors: dict[str, int]  # by role

    def growth_since(self, earlier: "Usage") -> list[str]:
        """Only what is more than is allowed."""
        return [
            *(f"{part} memory grew by {growth >> 10} KiB" for part, most in MOST_GROWTH.items()
              if (growth := self.memory[part] - earlier.memory[part]) > most),
            *(f"{role} descriptors grew from {earlier.descriptors[role]} to {count}"
              for role, count in self.descriptors.items() if count > earlier.descriptors[role])]


async def count_descriptors(roles: dict[str, list[int]]) -> dict[str, int]:
    """The least of several counts, since a health check comes and goes."""
    counts = []
    for _ in range(5):
        counts.append({role: sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
                       for role, pids in roles.items()})
        await asyncio.sleep(0.13)
    return {role: min(count[role] for count in counts) for role in roles}


def roles_in(status: Any) -> dict[str, list[int]]:
    return {"master": [status["pid"]], "workers": [worker["pid"] for worker in status["workers"]],
            "runner": [status["runner"]["pid"]]}


def still_held(status: Any) -> dict[str, object]:
    processes = {pid for pids in roles_in(status).values() for pid in pids}
    held = {
        "other processes": {pid: state for pid, state in session_states(status["pid"]).items()
                            if pid not in processes or state == "Z"},
        "connections": sum(worker["connections"] for worker in status["workers"]),
        "spool bytes": status["limits"]["spool_bytes"],
        "slots": sum(backend["in_use"] + backend["queue"]["depth"] for backend in status["backends"]),
        "jobs": sum(queue["depth"] + queue["running"] + queue["dead"] for queue in status["jobs"]),
    }
    return {name: amount for name, amount in held.items() if amount}


async def measure_usage(daemon: Daemon, ledger: Ledger) -> Usage:
    async def is_at_rest() -> bool:
        return not still_held(await daemon.status())

    if not await eventually(is_at_rest):
        ledger.fault(f"with no client, proxyd still has {still_held(await daemon.status())}")
    await asyncio.sleep(POOL_SECONDS)
    roles = roles_in(await daemon.status())
    descriptors = await count_descriptors(roles)
    memory = {role: sum(map(private_bytes, pids)) for role, pids in roles.items()}
    return Usage(memory | {"shared": shared_bytes(daemon.pid)}, descriptors)
