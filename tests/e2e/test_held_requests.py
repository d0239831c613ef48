"""Requests that a server holds for over a second and then drops, perhaps because they kill it."""
import time

import pytest
from harness import Gate, echo, free_port, request, wait_until
from harness.jobs import jobs_config, submit, wait_for_state
from harness.ports import needs_ipv6
from harness.queues import pool_config, targets

# Over the second that makes a request held.
HOLD = 1.3


def drop_slow(peer, seen):
    if seen.target != "/slow":
        return echo(peer, seen)
    time.sleep(HOLD)
    peer.close()


def hang_up(peer, _request):
    peer.close()


def in_order(first, *others):
    return [first, *({"address": getattr(other, "address", other), "backup": True} for other in others)]


@pytest.mark.parametrize("pooled", [False, True], ids=["new", "pooled"])
def test_a_sole_server_gets_it_once(start_backend, start_daemon, dispatch, pooled):
    backend = start_backend(drop_slow)
    daemon = start_daemon(pool_config([backend], dispatch, keepalive="1m"))
    assert not pooled or daemon.get().status == 200
    assert daemon.get("/slow").proxy_error == "connection_terminated"
    assert targets(backend).count("/slow") == 1 and len(backend.peers) == 1


@pytest.mark.parametrize("script", [drop_slow, hang_up])
def test_it_goes_to_one_more_server_at_most(start_backend, start_daemon, dispatch, script):
    first, others = start_backend(drop_slow), [start_backend(script) for _ in range(3)]
    daemon = start_daemon(pool_config(in_order(first, *others), dispatch, retries=5))
    assert daemon.get("/slow").status == 502
    assert len(first.requests) == 1 and sum(len(other.requests) for other in others) == 1


def test_a_refusal_is_not_its_one_more_sending(start_backend, start_daemon, dispatch):
    first, good = start_backend(drop_slow), start_backend()
    daemon = start_daemon(pool_config(in_order(first, f"127.0.0.1:{free_port()}", good), dispatch,
                                      keepalive="1m"))
    assert daemon.get().status == daemon.get("/slow").status == 200
    assert targets(first) == ["/", "/slow"] and targets(good) == ["/slow"]


@needs_ipv6
def test_the_other_family_is_not_another_server(start_backend, start_daemon):
    port = free_port()
    families = [start_backend(drop_slow, port=port, host=host) for host in ("127.0.0.1", "::1")]
    assert start_daemon(pool_config(families, "loop")).get("/slow").status == 502
    assert sum(len(family.requests) for family in families) == 1


def test_it_does_not_wait_for_a_restart(start_backend, start_daemon, dispatch):
    old = start_backend(lambda peer, seen: None, port=free_port())
    client = start_daemon(pool_config([old], dispatch, connect_timeout="1h")).connect().send(request())
    old.wait_for_requests()
    assert not client.has_input(within=HOLD)
    old.close()
    assert client.read_response().proxy_error == "connection_terminated"


def test_waiting_for_a_thread_is_not_being_held(start_backend, start_daemon):
    scripts = iter([gate := Gate(), hang_up, echo])
    backend = start_backend(lambda peer, seen: next(scripts)(peer, seen))
    config = pool_config([backend], "threads", keepalive="off")
    daemon = start_daemon({**config, "thread_pools": {"backend": {"min": 1, "max": 1}}})
    daemon.connect().send(request("GET", "/busy"))
    wait_until(lambda: gate.held, "the thread to be taken")
    client = daemon.connect().send(request())
    assert not client.has_input(within=HOLD)
    gate.open()
    assert client.read_response().status == 200 and targets(backend) == ["/busy", "/", "/"]


def test_a_job_is_left_to_its_queue(start_backend, start_daemon, dispatch):
    backend = start_backend(drop_slow)
    daemon = start_daemon(jobs_config(backend.address, {"attempts": 1}, (),
                                      {"dispatch": dispatch, "keepalive": "1m"}))
    wait_for_state(daemon, submit(daemon), "done")
    wait_for_state(daemon, submit(daemon, target="/slow", method="PUT"), "dead")
    assert targets(backend) == ["/", "/slow"] and len(backend.peers) == 1


def test_gunicorns_timeout_costs_one_worker(start_gunicorn, start_daemon, folder):
    calls = folder / "calls"
    (folder / "demo_app.py").write_text("import time\n"
                                        "def application(environ, start_response):\n"
                                        "    if environ['PATH_INFO'] == '/slow':\n"
                                        f"        open('{calls}', 'ab', 0).write(b'x')\n"
                                        "        time.sleep(60)\n"
                                        "    start_response('200 OK', [('Content-Length', '0')])\n"
                                        "    return []\n")
    server = start_gunicorn("--pythonpath", folder, "--timeout", "3")
    assert start_daemon(pool_config([server], "loop")).get("/slow").status in (500, 502)
    assert calls.read_text() == "x"
