import os
import signal
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from ..gunicorn import threaded_gunicorns_behind
from ..model import Load, Outcome, Report, Scenario
from ..server import LOAD_CORE
from ..wrk import wrk

SERVERS, THREADS, CONNECTIONS, WORK_SECONDS = 3, 16, 24, 0.01


def measure(peer: str, options: Namespace) -> Outcome:
    with (threaded_gunicorns_behind(peer, options.bin, threads=THREADS, servers=SERVERS,
                                    workers=2) as (port, pids), ThreadPoolExecutor(1) as thread):
        load = Load(f"http://127.0.0.1:{port}/work?{WORK_SECONDS}", LOAD_CORE, options.seconds)
        outcome = thread.submit(wrk, load, f"--connections={CONNECTIONS}")
        time.sleep(options.seconds / 2)
        os.killpg(pids[0], signal.SIGKILL)
        return outcome.result()


def run(peers: list[str], options: Namespace) -> Report:
    trials = {peer: measure(peer, options) for peer in peers}
    return Report(
        f"GETs of {WORK_SECONDS * 1000:.0f} ms on {CONNECTIONS} connections for {options.seconds} s; "
        f"one of {SERVERS} servers is killed halfway",
        [("Proxy", "Requests", "Failed"),
         *((peer, f"{outcome.requests:,}", f"{outcome.failures:,}") for peer, outcome in trials.items())],
        all(outcome.failures == 0 for peer, outcome in trials.items() if peer.startswith("proxyd")))


SCENARIO = Scenario("a server is killed under load", ("nginx", "haproxy", "proxyd", "proxyd-threads"), run)
