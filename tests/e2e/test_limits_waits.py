"""Fixed limits on time. Each test waits one out, and checks that it did not end sooner."""
import os
import shutil
import threading
import time

import pytest
from harness import PATIENCE, descriptors, free_port, is_running, program, request, run, wait_until
from harness.jobs import jobs_config, submit
from harness.protocols import PLAIN_HTTP2, over
from harness.stalls import preloading, stalling_environment, switched_on

# After a whole request and a short response, proxyd would close without reading on.
UNFINISHED_UPLOAD = request("POST", "/", {"Content-Length": 1 << 20})
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
EMPTY_SETTINGS = bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
DATA_ON_NO_STREAM = bytes(9)


def failed_reload(daemon, changes):
    """What proxyctl says, which takes 30 s."""
    daemon.write_config(changes)
    began = time.monotonic()
    result = run("proxyctl", "-s", daemon.control, "reload", timeout=30 + 2 * PATIENCE)
    assert result.returncode != 0 and time.monotonic() - began >= 30, result
    return result.stderr


@pytest.mark.parametrize("last_words", [
    UNFINISHED_UPLOAD,
    HTTP2_PREFACE + EMPTY_SETTINGS + DATA_ON_NO_STREAM,
], ids=["http1", "http2"])
def test_a_client_that_sends_on_after_its_last_response_is_closed_after_30_s(start_daemon, last_words):
    def is_refused(client):
        try:
            client.send(b"x")
        except ConnectionError:
            return True
        return False

    def seconds_read():
        began = time.monotonic()
        client = daemon.connect().send(last_words)
        assert client.read_to_end()
        wait_until(lambda: is_refused(client), "the worker to close", 30 + PATIENCE)
        return time.monotonic() - began

    daemon = start_daemon({"routes": [{"respond": 200}]})
    # A machine that keeps either side waiting for 2 s makes a silence, which rightly ends it sooner.
    assert any(seconds_read() >= 30 for _ in range(5))


def test_a_client_that_is_silent_after_its_last_response_is_closed_after_2_s(start_daemon):
    def sockets():
        return {name for name in descriptors(worker) if name.startswith("socket:")}

    daemon = start_daemon({"clients": {"header_timeout": "off"}, "routes": [{"respond": 200}]})
    [worker] = daemon.worker_pids()
    began = time.monotonic()
    before, client = sockets(), daemon.connect()
    own = wait_until(lambda: sockets() - before, "the worker to accept")
    assert client.send(UNFINISHED_UPLOAD).read_response()["Connection"] == "close"
    wait_until(lambda: not own & sockets(), "the worker to close")
    assert time.monotonic() - began >= 2


@over(PLAIN_HTTP2)
def test_those_limits_do_not_cut_off_a_reader_that_pauses_before_the_end(start_daemon):
    body = "x" * (96 << 10)
    daemon = start_daemon({"clients": {"idle_timeout": "1s"}, "routes": [{"respond": {"body": body}}]})
    client = daemon.connect(receive_buffer=8192).begin()
    daemon.access_lines()
    # The wait is the pause under test.
    assert not threading.Event().wait(35)
    assert client.read_response().body == body.encode()


def test_a_reload_fails_if_workers_take_30_s_to_prepare(start_daemon, folder):
    daemon = start_daemon({"routes": [{"respond": {"body": "old"}}]}, env=stalling_environment(folder))
    workers = daemon.worker_pids()
    with switched_on(folder / "config"):
        complaint = failed_reload(daemon, {"workers": 2, "routes": [{"respond": {"body": "new"}}]})
    assert "the workers were not ready within 30 s" in complaint
    assert daemon.worker_pids() == workers and daemon.get().body == b"old"
    daemon.reload()
    wait_until(lambda: daemon.get().body == b"new", "the new config")


def test_a_file_that_has_begun_is_cut_off_once_the_disk_pool_has_been_full_for_30_s(start_daemon, folder):
    (folder / "slow").mkdir()
    (folder / "slow/index.html").write_text("page")
    (folder / "large").touch()
    os.truncate(folder / "large", 256 << 20)
    daemon = start_daemon({"thread_pools": {"disk": {"max": 1, "queue": 1}},
                           "clients": {"io_timeout": "10m", "min_rate": "off"},
                           "routes": [{"path": "/large", "files": str(folder)},
                                      {"files": str(folder / "slow")}]}, env=stalling_environment(folder))
    assert daemon.get("/none").status == 404  # It follows what the worker itself reads at its start.
    began = time.monotonic()
    reader = daemon.connect(receive_buffer=65536).begin("GET", "/large")
    head = reader.read_head()
    assert head.status == 200
    reader.socket.settimeout(30 + PATIENCE)
    with switched_on(folder / "disk"):
        others = [daemon.connect().begin() for _ in range(3)]
        wait_until(lambda: any(client.has_input() for client in others), "the pool to be full")
        with switched_on(folder / "uncached"), pytest.raises(ConnectionError):
            for _ in reader.body_pieces(head):
                pass
    assert time.monotonic() - began >= 30
    assert sorted(client.read_response().status for client in others) == [200, 200, 503]


def test_a_file_gets_503_once_the_disk_has_kept_it_waiting_for_60_s(start_daemon, folder):
    (folder / "slow").mkdir()
    (folder / "slow/index.html").write_text("page")
    daemon = start_daemon({"routes": [{"files": str(folder / "slow")}]}, env=stalling_environment(folder))
    began = time.monotonic()
    with switched_on(folder / "disk"):
        client = daemon.connect().begin()
        client.socket.settimeout(60 + PATIENCE)
        assert client.read_response().status == 503
    assert time.monotonic() - began >= 60
    daemon.wait_for_log("the disk did not answer in time")
    assert daemon.get().body == b"page"


def test_a_runner_that_cannot_close_its_store_fails_the_reload_and_is_killed_after_60_s(start_daemon, folder):
    env = {**preloading(shutil.copy(program("faulty_disk.so"), folder)), "FAULTY_DISK": str(folder)}
    daemon = start_daemon(jobs_config(f"127.0.0.1:{free_port()}"), env=env)
    job = submit(daemon)
    runner = daemon.status()["runner"]["pid"]
    began = time.monotonic()
    with switched_on(folder / "hold"):
        complaint = failed_reload(daemon, {"io": "epoll"})
        assert "the config was adopted, but no job runner was serving it within 30 s" in complaint
        wait_until(lambda: not is_running(runner), "the runner to be killed", 30 + PATIENCE)
    assert time.monotonic() - began >= 60
    daemon.wait_for_log(f"job runner {runner} did not close its stores within 60 s, and was killed")
    wait_until(lambda: daemon.get(f"/_jobs/{job}").status == 200, "the next runner to open the store")
