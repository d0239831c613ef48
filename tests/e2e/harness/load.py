"""wrk, on lasting connections and on new ones."""
import contextlib
import re
import signal
import subprocess

from .waiting import PATIENCE


@contextlib.contextmanager
def lossless_load(daemon):
    """Runs until the block ends, or for two minutes, and then checks that no request failed."""
    command = ["wrk", "-t1", "-c4", "-d120s", f"--timeout={PATIENCE}s", daemon.url]
    with contextlib.ExitStack() as stack:
        runs = []
        for extra in ([], ["-H", "Connection: close"]):
            run = subprocess.Popen([*command, *extra], stdout=subprocess.PIPE, text=True)
            runs.append(stack.enter_context(run))
            stack.callback(run.kill)
        yield
        for run in runs:
            run.send_signal(signal.SIGINT)
            report = run.communicate(timeout=PATIENCE)[0]
            assert re.search(r"\b[1-9]\d* requests in", report), report
            assert "Socket errors" not in report and "Non-2xx" not in report, report
