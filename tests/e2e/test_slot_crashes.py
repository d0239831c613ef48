"""A worker that is killed or stopped leaks no slot and no place in the queue, and holds up no other."""
import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from harness import Gate, is_running, request, response, wait_until
from harness.processes import is_stopped
from harness.queues import (check_capacity, clients_by_worker, enqueue, pool_config, targets,
                            wait_for_load)

QUEUE = {"size": 2, "timeout": "60s", "order": "fifo"}


@pytest.fixture
def scene(start_backend, start_daemon, dispatch):
    """Two workers and one slot. It gives the victim's pid, and two clients on each worker."""
    backend = start_backend(Gate())
    daemon = start_daemon(pool_config([backend], dispatch, 2, slots=1, queue=QUEUE))
    (victim, doomed), (_, safe) = clients_by_worker(daemon, 2).items()
    return daemon, backend, victim, doomed, safe


def stop(daemon, pid):
    daemon.kill_worker(pid, SIGSTOP)
    wait_until(lambda: is_stopped(pid) or not is_running(pid), "the worker to stop")


def check_recovery(daemon, backend, victim):
    wait_until(lambda: not is_running(victim) and victim not in daemon.worker_pids(), "the worker to go")
    daemon.wait_ready()
    check_capacity(daemon, backend, slots=1, queue_size=QUEUE["size"])


def test_killed_while_waiting(scene):
    daemon, backend, victim, doomed, (holder, waiter) = scene
    holder.send(request("GET", "/held"))
    backend.wait_for_requests()
    for client in doomed:
        enqueue(daemon, client, "/lost")
    daemon.replace_worker(victim)
    wait_for_load(daemon, 1, 0)
    enqueue(daemon, waiter, "/next")
    backend.script.open()
    assert waiter.read_response().status == 200
    assert targets(backend) == ["/held", "/next"]
    check_recovery(daemon, backend, victim)


def test_killed_with_a_grant_that_it_has_not_heard_of(scene):
    daemon, backend, victim, doomed, (holder, waiter) = scene
    holder.send(request("GET", "/held"))
    backend.wait_for_requests()
    enqueue(daemon, doomed[0], "/lost")
    enqueue(daemon, waiter, "/next")
    stop(daemon, victim)
    backend.script.open()
    assert holder.read_response().status == 200
    daemon.kill_worker(victim)
    assert waiter.read_response().status == 200
    assert targets(backend) == ["/held", "/next"]
    check_recovery(daemon, backend, victim)


@pytest.mark.parametrize("step", ["sent", "answering", "dropped"])
def test_killed_while_holding_a_slot(scene, step):
    daemon, backend, victim, (holder, _), (waiter, _) = scene
    holder.send(request("GET", "/held"))
    backend.wait_for_requests()
    if step == "answering":
        backend.peers[0].send(response(b"half", {"Content-Length": 8}))
        assert holder.read_head().status == 200
    if step == "dropped":
        holder.reset()
    enqueue(daemon, waiter, "/next")
    daemon.kill_worker(victim)
    backend.wait_for_requests(2)
    backend.script.open()
    assert waiter.read_response().status == 200
    check_recovery(daemon, backend, victim)


def test_stopped_while_holding_a_slot_and_waiting_for_another(scene):
    daemon, backend, victim, (holder, doomed), (waiter, _) = scene
    holder.send(request("GET", "/held"))
    backend.wait_for_requests()
    enqueue(daemon, doomed, "/lost")
    enqueue(daemon, waiter, "/next")
    stop(daemon, victim)
    backend.script.open()
    assert waiter.read_response().status == 200
    assert targets(backend) == ["/held", "/next"]
    check_recovery(daemon, backend, victim)


def test_a_short_stop_loses_nothing(scene):
    daemon, backend, victim, (paused, _), (holder, waiter) = scene
    holder.send(request("GET", "/held"))
    backend.wait_for_requests()
    enqueue(daemon, paused)
    enqueue(daemon, waiter)
    stop(daemon, victim)
    backend.script.open()
    assert holder.read_response().status == 200
    daemon.kill_worker(victim, SIGCONT)
    assert [client.read_response().status for client in (paused, waiter)] == [200, 200]
    check_capacity(daemon, backend, slots=1, queue_size=QUEUE["size"])


def test_killed_at_random_under_load(start_backend, start_daemon, dispatch, io):
    backend = start_backend()
    daemon = start_daemon(pool_config([backend], dispatch, 3, io, slots=2, queue={**QUEUE, "size": 4}))
    chance, done = random.Random(4), threading.Event()

    def visit():
        for _ in range(2000):
            with contextlib.suppress(ConnectionError):
                assert daemon.get().status in (200, 503)
            if done.is_set():
                return

    with ThreadPoolExecutor(6) as threads:
        visitors = [threads.submit(visit) for _ in range(6)]
        try:
            for victim in daemon.worker_pids():
                backend.wait_for_requests(len(backend.requests) + chance.randrange(10, 50))
                if chance.random() < 0.5:
                    stop(daemon, victim)
                daemon.kill_worker(victim, SIGKILL)
                wait_until(lambda: victim not in daemon.worker_pids(), "the master to notice")
        finally:
            done.set()
    for visitor in visitors:
        visitor.result()
    daemon.wait_ready()
    check_capacity(daemon, backend, slots=2, queue_size=4)
