"""`recycle` and `drain_timeout`."""
import time

import pytest
from harness import SANITIZED, WITHOUT_IO_URING, Closed, Gate, Mode, is_running, request, wait_until
from harness.load import lossless_load


def test_workers_are_replaced_in_turn_with_no_failed_request(start_backend, start_daemon, io):
    config = Mode(io, "loop").config(start_backend().address, workers=2, recycle={"requests": 10})
    daemon = start_daemon(config)
    daemon.expect_new_workers()
    seen, began = set(), time.monotonic()

    def several_have_served():
        assert len(pids := daemon.worker_pids()) == 2
        seen.update(pids)
        return len(seen) >= 6

    with lossless_load(daemon):
        wait_until(several_have_served, "four successors")
        daemon.reload()
    assert daemon.log().count("has reached recycle.requests") <= 2 * (time.monotonic() - began) + 2


def test_a_reload_brings_the_limit_to_a_running_worker(start_backend, start_daemon):
    daemon = start_daemon(Mode("auto", "loop").config(start_backend().address))
    daemon.expect_new_workers()
    [worker] = daemon.worker_pids()
    for _ in range(3):
        daemon.get()
    daemon.reload({"recycle": {"requests": 3}})
    wait_until(lambda: not is_running(worker), "the worker to go")
    assert daemon.get().status == 200


@pytest.mark.skipif(SANITIZED, reason="a new worker is already over the limit")
def test_a_worker_that_has_grown_is_replaced_and_finishes_its_requests(start_backend, start_daemon):
    backend = start_backend()
    daemon = start_daemon(Mode("auto", "loop").config(backend.address, recycle={"memory": "8MiB"},
                                                      buffers={"memory": "256MiB"}))
    daemon.expect_new_workers()
    [worker] = daemon.worker_pids()
    uploads = [daemon.connect().send(request("POST", "/", body=b"x" * 900_000)[:-1]) for _ in range(16)]
    daemon.wait_for_log(f"worker {worker} has passed recycle.memory")
    assert [client.send(b"x").read_response().status for client in uploads] == [200] * 16


def test_a_limit_that_a_new_worker_is_already_over_is_a_warning_and_no_spin(start_backend, start_daemon):
    backend = start_backend()
    routes = [{"path": f"/{number}", "backend": backend.address} for number in range(5000)]
    launched = time.monotonic()
    daemon = start_daemon({"routes": routes, "recycle": {"memory": "1MiB"}})
    daemon.expect_new_workers()
    daemon.wait_for_log("recycle.memory is below")
    began = time.monotonic()
    while time.monotonic() - began < 1:
        assert daemon.get("/0").status == 200
    assert daemon.log().count("being replaced") <= (time.monotonic() - launched) // 10


def test_drain_timeout_ends_a_retired_worker(start_backend, start_daemon):
    backend = start_backend(Gate())
    daemon = start_daemon(Mode("auto", "loop").config(backend.address, drain_timeout="200ms"))
    [worker] = daemon.worker_pids()
    client = daemon.connect().send(request())
    backend.wait_for_requests()
    daemon.reload({"workers": 2})
    daemon.wait_for_log(f"retired worker {worker}: drain_timeout has passed")
    with pytest.raises((Closed, ConnectionError)):
        client.read_response()


def test_the_number_of_draining_workers_is_bounded(start_daemon):
    def lasting_client():
        # The worker that has just retired may still take one, and close it.
        client = daemon.connect()
        return client.get()["Connection"] != "close" and client

    config = {"routes": [{"respond": {"body": "hello"}}], "clients": {"idle_timeout": "off"}}
    daemon = start_daemon(config, launcher=WITHOUT_IO_URING)
    [oldest] = daemon.worker_pids()
    clients = []
    for turn in range(65):
        clients.append(wait_until(lasting_client, "a connection that stays"))
        daemon.reload({"io": "auto" if turn % 2 else "epoll"})
    daemon.wait_for_log(f"retired worker {oldest}: too many workers are draining")
    wait_until(lambda: len(daemon.status()["retired"]) == 64, "the oldest to go")
    daemon.let_leave_in_turn("retired", lambda: clients.pop().close())
