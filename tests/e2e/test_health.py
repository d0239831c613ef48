"""Active health checks."""
import contextlib
import os
import queue
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LOOP_DISPATCH, PATIENCE, echo, replies, response, wait_until

pytestmark = LOOP_DISPATCH

HEALTH = {"path": "/healthz", "interval": "10ms", "timeout": "60s", "rise": 2, "fall": 3}


class Examinee:
    """A script that holds each check until the test gives it a status, and echoes all else."""

    def __init__(self):
        self.checks = queue.Queue()
        self.held = None

    def __call__(self, peer, request):
        if request.target == "/healthz":
            self.checks.put(peer)
        else:
            echo(peer, request)

    def await_check(self):
        self.held = self.held or self.checks.get(timeout=PATIENCE)

    def answer(self, *statuses):
        """Returns once the next check has come, by when the last verdict is on the board."""
        for status in statuses:
            self.await_check()
            self.held.send(response(status=status))
            self.held = None
        self.await_check()


def states(daemon):
    return [server["state"] for server in daemon.backends()[0]["servers"]]


@pytest.fixture
def examinee():
    return Examinee()


def test_fall_and_rise_count_checks_in_a_row(start_backend, start_proxy, examinee):
    first, second = start_backend(examinee), start_backend(replies(response(b"second")))
    daemon = start_proxy(first, backend={"servers": [first.address, second.address], "health": HEALTH})
    examinee.answer(500, 404, 200, 500, 500)
    assert states(daemon) == ["failing", "up"]
    examinee.answer(503)
    assert states(daemon) == ["down", "up"]
    assert {daemon.get().body for _ in range(6)} == {b"second"}
    examinee.answer(500, 200, 500, 200)
    assert states(daemon) == ["down", "up"]
    examinee.answer(302)
    assert states(daemon) == ["up", "up"]
    daemon.wait_for_log(f"{first.address} is up after 2 passed checks")
    assert daemon.log().count(f"{first.address} is down after 3 failed checks of /healthz: status 503") == 1


def test_the_count_of_checks_outlasts_the_worker_that_makes_them(start_backend, start_proxy, examinee):
    daemon = start_proxy(start_backend(examinee), backend={"health": HEALTH})
    examinee.answer(500, 500)
    daemon.expect_new_workers()
    os.kill(daemon.worker_pids()[0], signal.SIGKILL)
    examinee.held = None
    examinee.answer(500)
    assert states(daemon) == ["down"]


def test_a_server_that_an_outgoing_worker_marked_down_comes_back(start_backend, start_proxy, examinee):
    backend = start_backend(examinee)
    daemon = start_proxy(backend, backend={"health": {**HEALTH, "fall": 1}})
    examinee.await_check()
    with ThreadPoolExecutor() as threads:
        upgrade = threads.submit(daemon.ctl, "upgrade")
        by_old, examinee.held = examinee.held, None
        examinee.await_check()  # by the new worker, during its trial
        with contextlib.suppress(OSError):
            by_old.send(response(status=500))
        assert upgrade.result().returncode == 0
    backend.script = echo
    examinee.held.send(response())
    wait_until(lambda: states(daemon) == ["up"], "the server to come back")


def test_one_check_at_a_time_whatever_the_workers_and_reloads(start_backend, start_proxy, examinee):
    backend = start_backend(examinee)
    daemon = start_proxy(backend, backend={"slots": 1, "health": {**HEALTH, "host": "probe.test"}}, workers=3)
    for _ in range(3):
        examinee.await_check()
        assert daemon.get().status == 200  # the check holds no slot
        daemon.reload()
        examinee.answer(500)
    assert states(daemon) == ["down"]
    checks = [request for request in backend.requests if request.target == "/healthz"]
    assert [(check.method, check["Host"]) for check in checks] == [("GET", "probe.test")] * 4


@pytest.mark.parametrize("succession", ["killed", "retired"])
def test_a_successor_starts_from_the_known_state(start_backend, start_proxy, examinee, succession):
    daemon = start_proxy(start_backend(examinee), backend={"health": HEALTH})
    examinee.answer(500, 500, 500)
    if succession == "killed":
        daemon.replace_worker(*daemon.worker_pids())
    else:
        daemon.reload({"workers": 2})
    examinee.held = None
    examinee.answer(200)
    assert states(daemon) == ["down"]
    examinee.answer(200)
    assert states(daemon) == ["up"]


@pytest.mark.parametrize("data, timeout, cause", [
    (b"", "50ms", "no complete answer within 50ms"),
    (response(None, {"Content-Length": 9}), "50ms", "no complete answer within 50ms"),
    (b"nonsense\r\n\r\n", "60s", ""),
], ids=["silent", "stalled", "malformed"])
def test_bad_answers_fail(start_backend, start_proxy, data, timeout, cause):
    daemon = start_proxy(start_backend(replies(data)), backend={"health": {**HEALTH, "timeout": timeout}})
    daemon.wait_for_log(f"is down after 3 failed checks of /healthz: {cause}")
    assert states(daemon) == ["down"]


def test_an_endless_body_is_cut_short_and_passes(start_backend, start_proxy):
    backend = start_backend(replies(response(None, {"Content-Length": 1 << 40}) + b"x" * 100_000), unix=True)
    daemon = start_proxy(backend, backend={"health": HEALTH})
    assert backend.wait_for_requests(5)[0]["Host"] == "localhost"
    assert states(daemon) == ["up"]


def test_without_checks_a_server_is_up_again(start_backend, start_proxy):
    daemon = start_proxy(start_backend(replies(response(status=418))), backend={"health": HEALTH})
    wait_until(lambda: states(daemon) == ["down"])
    daemon.reload({"backends": {"app": {"health": None}}})
    assert states(daemon) == ["up"] and daemon.get().status == 418
