"""`proxyctl drain` and `enable`, and what `status` says of backends."""
import contextlib
import math
import os
import re
import signal
import subprocess

import pytest

from harness import PATIENCE, Gate, Mode, program, replies, request, response, wait_until

MODE = Mode("auto", "loop")


def app(daemon):
    return daemon.backends()[0]


def states(daemon):
    return [server["state"] for server in app(daemon)["servers"]]


@pytest.fixture
def start_drain(cleanup):
    def start(daemon, server):
        process = cleanup.enter_context(subprocess.Popen(
            [program("proxyctl"), "-s", daemon.control, "drain", "app", server.address],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        cleanup.callback(process.kill)
        wait_until(lambda: states(daemon)[0] == "draining")
        return process
    return start


@pytest.fixture
def busy(start_backend, start_daemon):
    """A daemon, a server that holds one request, and that request's client."""
    held, spare = start_backend(Gate()), start_backend(replies(response(b"spare")))
    servers = [held.address, {"address": spare.address, "backup": True}]
    daemon = start_daemon(MODE.config(held.address, {"servers": servers}, workers=2))
    client = daemon.connect().send(request())
    held.wait_for_requests()
    return daemon, held, client


def test_drain_waits_for_requests_even_on_a_retired_worker(busy, start_drain):
    daemon, held, client = busy
    drain = start_drain(daemon, held)
    daemon.reload({"workers": 1})
    assert {daemon.get().body for _ in range(4)} == {b"spare"}
    assert drain.poll() is None and app(daemon)["servers"][0]["in_use"] == 1
    held.script.open()
    assert client.read_response().status == 200
    assert drain.wait(PATIENCE) == 0 and drain.stdout.read().startswith(f"drained: {held.address}")
    assert states(daemon) == ["drained", "up"]
    assert daemon.ctl("enable", "app", held.address).returncode == 0
    assert daemon.get("/back").body == b"/back"


def test_drain_outlasts_every_worker(busy, start_drain):
    daemon, held, _client = busy
    drain = start_drain(daemon, held)
    for pid in daemon.worker_pids():
        daemon.kill_worker(pid)
    assert drain.wait(PATIENCE) == 0
    daemon.wait_ready().reload()
    assert states(daemon) == ["drained", "up"] and daemon.get().body == b"spare"


def test_enable_fails_a_drain_that_is_waiting(busy, start_drain):
    daemon, held, _client = busy
    drain = start_drain(daemon, held)
    assert daemon.ctl("enable", "app", held.address).returncode == 0
    assert drain.wait(PATIENCE) == 1 and "enabled again" in drain.stdout.read()


def test_an_interrupted_drain_stays_in_force(busy, start_drain):
    daemon, held, _client = busy
    drain = start_drain(daemon, held)
    drain.kill()
    drain.wait()
    held.script.open()
    wait_until(lambda: states(daemon) == ["drained", "up"])


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def test_a_hung_worker_is_passed_over_and_does_not_act_late(start_backend, start_daemon):
    server = start_backend()
    daemon = start_daemon(MODE.config(server.address, workers=2))
    daemon.expect_new_workers()
    with stopped(daemon.worker_pids()[0]):
        assert daemon.ctl("drain", "app", server.address).returncode == 0
        assert states(daemon) == ["drained"]
        assert daemon.ctl("enable", "app", server.address).returncode == 0
    wait_until(lambda: all(worker["responsive"] for worker in daemon.status()["workers"]))
    assert states(daemon) == ["up"]


def test_status_makes_up_no_figures_when_no_worker_answers(start_backend, start_daemon):
    daemon = start_daemon(MODE.config(start_backend().address))
    daemon.expect_new_workers()
    with daemon.paused_worker():
        [described] = daemon.status()["backends"]
    assert "in_use" not in described and described["servers"][0]["state"] == "unknown"


def test_a_server_may_be_spelt_as_in_the_config(start_daemon):
    daemon = start_daemon(MODE.config(None, {"servers": [":81", "[::1]:82", "unix:run/app.sock"]}))
    for index, spelling in [(0, "81"), (0, "http://127.0.0.1:81/"), (1, "[0::1]:82"),
                            (2, "unix:./run/app.sock"), (2, f"unix:{daemon.folder}/run/app.sock")]:
        assert daemon.ctl("drain", "app", spelling).returncode == 0
        assert states(daemon) == ["drained" if at == index else "up" for at in range(3)]
        assert daemon.ctl("enable", "app", spelling).returncode == 0


def test_mistakes_list_the_choices(start_daemon):
    daemon = start_daemon(MODE.config(None, {"servers": [":81", ":82"]}))
    for words, status, message in [
        (["drain", "ap", ":81"], 1, 'there is no backend "ap": choose app'),
        (["enable", "app", ":83"], 1, 'no server "127.0.0.1:83": choose 127.0.0.1:81 or 127.0.0.1:82'),
        (["drain", "app", "web"], 1, 'no server "web": choose 127.0.0.1:81 or 127.0.0.1:82'),
        (["drain", "app"], 2, "SERVER"),
    ]:
        result = daemon.ctl(*words)
        assert result.returncode == status and message in result.stderr
    assert states(daemon) == ["up", "up"]


def test_status_shows_slots_queue_and_load(start_backend, start_daemon):
    server = start_backend(Gate())
    daemon = start_daemon(MODE.config(server.address, {"slots": 2, "queue": {"order": "fifo"}}, workers=2))
    unused = app(daemon)
    assert daemon.ctl("enable", "app", server.address).returncode == 0  # which makes its board
    assert app(daemon) == unused and (unused["slots"], unused["slots_needed"]) == (2, 0)

    clients = [daemon.connect().send(request()) for _ in range(5)]
    wait_until(lambda: (queue := app(daemon)["queue"])["depth"] == 3 and queue["oldest_wait_ms"] > 100)
    assert re.search(r"^app +2 +2 +\d+ +3 +[\d.]+ms ", text := daemon.ctl("status").stdout, re.M), text
    assert re.search(rf"^app +{server.address} +up +1 +2$", text, re.M), text
    server.script.open()
    assert [client.read_response().status for client in clients] == [200] * 5
    load = wait_until(lambda: (now := app(daemon))["in_use"] == 0 and now["service_time_ms"] > 0 and now)
    assert load["arrival_rate"] > 0 and load["queue"]["mean_wait_ms"] > 0
    assert load["slots_needed"] == math.ceil(load["arrival_rate"] * load["service_time_ms"] / 1000)


def test_status_of_many_backends(start_backend, start_daemon):
    server = start_backend()
    backends = {f"b{number}": {"servers": [server.address]} for number in range(1000)}
    daemon = start_daemon({"backends": backends, "routes": [{"backend": "b0"}]})
    assert daemon.ctl("drain", "b987", server.address).returncode == 0
    found = {backend["name"]: backend["servers"][0]["state"] for backend in daemon.backends()}
    assert found == {**dict.fromkeys(backends, "up"), "b987": "drained"}
