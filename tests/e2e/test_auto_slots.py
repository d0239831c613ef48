"""`slots: auto` before a server with a fixed number of threads. The simulation judges how well it does."""
import contextlib
import threading
import time

from harness import Gate, echo, request, wait_until
from harness.queues import is_shed, pool_config, pool_status, wait_for_load


def with_threads(count):
    threads = threading.Semaphore(count)

    def script(peer, seen):
        with threads:
            time.sleep(0.03)  # the application's work
        echo(peer, seen)
    return script


@contextlib.contextmanager
def callers(daemon, count):
    """Each makes one request after another. Gives the set of statuses that they have seen."""
    statuses, stop = set(), threading.Event()

    def call(client):
        while not stop.is_set():
            statuses.add(client.get().status)

    threads = [threading.Thread(target=call, args=[daemon.connect()]) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield statuses
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_each_server_gets_its_own_estimate_which_outlasts_a_reload(start_backend, start_daemon):
    backends = [start_backend(with_threads(2)), start_backend(with_threads(12))]
    config = pool_config(backends, "loop", workers=2, slots="auto", queue={"timeout": "60s"})
    config["routes"].insert(0, {"path": "/metrics", "metrics": True})
    daemon = start_daemon(config)
    assert {(server["slots"], server["capacity"]) for server in pool_status(daemon)["servers"]} == {(8, None)}

    def has_found_both():
        small, large = (server["capacity"] or 0 for server in pool_status(daemon)["servers"])
        return 1 <= small <= 4 and 8 <= large <= 18

    with callers(daemon, 60) as statuses:
        wait_until(has_found_both, "both capacities", timeout=60)
    assert statuses == {200}
    daemon.reload()
    assert all(server["capacity"] for server in pool_status(daemon)["servers"])
    text = daemon.ctl("status").stdout
    assert " auto " in text and "CAPACITY" in text
    assert daemon.get("/metrics").body.count(b"proxyd_backend_server_capacity{") == 2


def test_long_polls_are_not_refused_whatever_the_queue_is(start_backend, start_daemon):
    gate = Gate()
    settings = {"slots": "auto", "queue": {"size": 0, "timeout": "200ms"}}
    daemon = start_daemon(pool_config([start_backend(gate)], "loop", workers=2, **settings))
    clients = [daemon.connect().send(request()) for _ in range(100)]
    wait_until(lambda: gate.held == 100, "every poll to arrive")
    gate.open()
    assert {client.read_response().status for client in clients} == {200}


def test_the_bounds_hold(start_backend, start_daemon):
    gate = Gate()
    settings = {"slots": {"min": 12, "max": 20}, "queue": {"size": 2, "timeout": "60s"}}
    daemon = start_daemon(pool_config([start_backend(gate)], "loop", workers=2, **settings))
    assert pool_status(daemon)["slots"] == 12
    clients = [daemon.connect().send(request()) for _ in range(22)]
    wait_for_load(daemon, 20, 2)
    assert is_shed(daemon.get())
    gate.open()
    assert {client.read_response().status for client in clients} == {200}
    assert gate.most_held <= 20
