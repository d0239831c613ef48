"""wrk, for as long as a test needs it."""
import contextlib
import re
import secrets
import signal
import subprocess

from .waiting import PATIENCE, wait_until


@contextlib.contextmanager
def running_wrk(url, connections, *options):
    """Runs until the block ends, or for two minutes."""
    command = ["wrk", "-t1", f"-c{connections}", "-d120s", f"--timeout={PATIENCE}s", *options, url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


@contextlib.contextmanager
def lossless_wrk(daemon, connections, *options):
    """The block begins once wrk has had an answer. At its end, checks that no request failed."""
    def logged():
        return sum(f"GET {target} " in line for line in daemon.access_lines(0))

    target = f"/?{secrets.token_hex(4)}"
    with running_wrk(daemon.url + target, connections, *options) as run:
        # With more requests than connections, one was sent after wrk had read an answer.
        wait_until(lambda: logged() > connections, "wrk to be served")
        yield
        run.send_signal(signal.SIGINT)
        report = run.communicate(timeout=PATIENCE)[0]
    assert re.search(r"\b[1-9]\d* requests in", report), report
    assert "Socket errors" not in report and "Non-2xx" not in report, report


@contextlib.contextmanager
def lossless_load(daemon):
    """Runs lossless_wrk twice: on keep-alive connections, and with a new connection per request."""
    with lossless_wrk(daemon, 4), lossless_wrk(daemon, 4, "-H", "Connection: close"):
        yield
