"""The stretches of a run. A new process hides a leak, so the first two and the last two start none."""
import asyncio
import itertools
import time
from dataclasses import dataclass

from .events import KILL_BACKEND, KILL_FILLER, KILL_RUNNER, KILL_WORKER, RELOAD, UPGRADE, Rig
from .habits import HABITS, keep_requesting, rest
from .jobs import keep_submitting
from .processes import session_states
from .purges import keep_purging
from .readers import READINGS, keep_crowding
from .store import check_coverage, check_keys, keep_measuring
from .usage import Usage, measure_usage
from .websocket import keep_conversing

WEBSOCKETS = 6
# For each job client. Large jobs that now and then coincided would raise the runner's peak late in a run.
LARGE_JOB_SHARES = (0.2, 0, 0, 0, 0, 0)
EVENT_SECONDS = 1.5  # the mean wait between two


@dataclass(frozen=True)
class Stretch:
    name: str
    percent: int  # of the run
    events: tuple[str, ...]  # in turn
    no_larger_than: tuple[str, ...] = ()  # earlier stretches


GENTLE = (RELOAD, KILL_BACKEND, RELOAD, RELOAD)
STRETCHES = (
    Stretch("warm-up", 10, GENTLE),
    Stretch("steady", 22, GENTLE, no_larger_than=("warm-up",)),
    Stretch("upgrades", 11, (UPGRADE, RELOAD)),
    Stretch("everything", 15, (KILL_FILLER, UPGRADE, KILL_RUNNER, KILL_WORKER, RELOAD, KILL_BACKEND)),
    Stretch("kills", 10, (KILL_FILLER, KILL_RUNNER, KILL_WORKER, KILL_FILLER, KILL_BACKEND, RELOAD)),
    Stretch("second warm-up", 10, GENTLE),
    Stretch("second steady", 22, GENTLE, no_larger_than=("second warm-up", "steady")),
)


async def keep_disturbing(rig: Rig, events: tuple[str, ...], until: float) -> None:
    for event in itertools.cycle(events):
        await rest(EVENT_SECONDS)
        if time.monotonic() > until:
            return
        await rig.cause(event)


async def run_stretch(rig: Rig, stretch: Stretch, until: float) -> None:
    common = (rig.daemon.endpoints, rig.ledger, until)
    await asyncio.gather(keep_disturbing(rig, stretch.events, until),
                         *(keep_requesting(habit, *common) for habit in HABITS for _ in range(habit.clients)),
                         *(keep_conversing(*common) for _ in range(WEBSOCKETS)),
                         *(keep_submitting(share, *common) for share in LARGE_JOB_SHARES),
                         *(each.keep_on(*common) for each in READINGS for _ in range(each.habit.clients)),
                         keep_crowding(*common),
                         keep_purging(rig.daemon, rig.ledger, until),
                         keep_measuring(rig.daemon, rig.ledger, until))


async def run_plan(rig: Rig, seconds: float) -> dict[str, Usage]:
    """Gives the usage after each stretch. Those take a few seconds each, on top of `seconds`."""
    await asyncio.gather(rig.daemon.wait_ready(), *(backend.wait_ready() for backend in rig.backends))
    usages: dict[str, Usage] = {}
    for stretch in STRETCHES:
        await run_stretch(rig, stretch, time.monotonic() + seconds * stretch.percent / 100)
        await check_keys(rig.daemon, rig.ledger)
        usages[stretch.name] = usage = await measure_usage(rig.daemon, rig.ledger)
        for earlier in stretch.no_larger_than:
            for growth in usage.growth_since(usages[earlier]):
                rig.ledger.fault(f"from {earlier} to {stretch.name}, {growth}")
        print(f"  {stretch.name}: {len(rig.ledger.faults)} faults so far", flush=True)
    check_coverage(rig.ledger)
    if status := await rig.daemon.quit():
        rig.ledger.fault(f"proxyd quit with status {status}")
    if left := session_states(rig.daemon.pid):
        rig.ledger.fault(f"proxyd left processes behind: {left}")
    return usages
