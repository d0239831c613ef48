"""Limits on how long proxyd waits for a part of itself, or of the machine, that has stalled."""
import os

import pytest
from harness import Client, is_running, wait_until
from harness.queues import check_capacity, clients_by_worker, pool_config
from harness.stalls import stalling_environment, switched_on


@pytest.fixture
def start_stalling(start_daemon, folder):
    env = stalling_environment(folder)
    return lambda config: start_daemon(config, env=env)


def test_a_worker_that_stalls_with_a_lock_is_killed_alone(start_stalling, start_backend, folder):
    backend = start_backend()
    daemon = start_stalling(pool_config([backend], "loop", workers=2, slots=2, queue={"size": 2}))
    clients = {pid: client for pid, [client] in clients_by_worker(daemon, 1).items()}
    daemon.expect_new_workers()
    (folder / "lock").touch()
    for client in clients.values():
        client.begin()
    daemon.wait_for_log("held a shared lock for 1 s")
    wait_until(lambda: not all(map(is_running, clients)), "the holder to die")
    [survivor] = filter(is_running, clients)
    assert clients[survivor].read_response().status == 200
    check_capacity(daemon.wait_ready(), backend, slots=2, queue_size=2)


def test_a_file_gets_503_once_the_disk_pool_and_its_queue_are_full(start_stalling, folder):
    (folder / "slow").mkdir()
    (folder / "slow/index.html").write_text("page")
    daemon = start_stalling({"thread_pools": {"disk": {"max": 1, "queue": 1}},
                             "routes": [{"path": "/other", "respond": 200}, {"files": str(folder / "slow")}]})
    assert daemon.get("/none").status == 404  # It follows what the worker itself reads at its start.
    (folder / "disk").touch()
    try:
        clients = [daemon.connect().begin() for _ in range(3)]
        [refused] = wait_until(lambda: [client for client in clients if client.has_input()], "a refusal")
        assert refused.read_response().status == 503
        assert daemon.get("/other").status == 200
    finally:
        (folder / "disk").unlink()
    assert [client.read_response().body for client in clients if client is not refused] == [b"page"] * 2
    daemon.wait_for_log(r"thread_pools\.disk")


def test_a_file_that_leaves_the_page_cache_is_read_off_the_loop(start_stalling, folder):
    content = os.urandom(3_000_000)
    (folder / "large").write_bytes(content)
    client = start_stalling({"routes": [{"files": str(folder)}]}).connect()
    assert [client.get("/large").body for _ in range(2)] == [content] * 2
    with switched_on(folder / "uncached"):
        assert client.get("/large").body == content


def test_a_cached_file_is_served_while_another_waits_for_the_disk(start_stalling, folder):
    for name in ("slow", "quick"):
        (folder / name).mkdir()
        (folder / name / "page").write_text(name)
    routes = [{"host": name, "files": str(folder / name)} for name in ("slow", "quick")]
    daemon = start_stalling({"thread_pools": {"disk": {"max": 1, "queue": 1}}, "routes": routes})
    assert daemon.get("/page", host="quick").body == b"quick"
    with switched_on(folder / "disk"):
        waiting = [daemon.connect().begin("GET", "/page", host="slow") for _ in range(3)]
        wait_until(lambda: any(client.has_input() for client in waiting), "the disk pool to be full")
        assert daemon.get("/page", host="quick").body == b"quick"
    assert sorted(client.read_response().status for client in waiting) == [200, 200, 503]


def test_a_control_client_that_sends_nothing_is_closed(start_daemon):
    daemon = start_daemon({"routes": [{"respond": 200}]})
    with Client(daemon.control) as client:
        assert client.is_closed()
