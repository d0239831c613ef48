"""How jobs reach the backend: fields, verdicts, backoff, outages, order, load and leases."""
import contextlib
import datetime
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from harness import Gate, free_port, is_listening, replies, response, wait_until
from harness.backend import echo
from harness.certificates import Authority
from harness.client import request
from harness.jobs import job_status, jobs_config, submit, wait_for_state
from harness.processes import kill_session, session_members
from harness.queues import targets, wait_for_load
from test_tls_backends import TlsBackend

QUICK = {"backoff": "10ms"}


@pytest.fixture
def start_queue(start_daemon):
    """`/live` goes straight to the backend, and `/high` and `/low` make jobs of those priorities."""
    def start(server, queue=(), backend=(), **others):
        routes = [{"path": "/live", "backend": "app"},
                  *({"path": f"/{name}", "job": "work", "priority": name} for name in ("high", "low")),
                  {"job": "work"}]
        return start_daemon(jobs_config(getattr(server, "address", server), queue, (), backend,
                                        routes=routes, **others))
    return start


def in_turn(*scripts):
    """Each script takes one request, and the rest are echoed. `times` has when each came."""
    def script(peer, seen):
        script.times.append(time.monotonic())
        (left.pop(0) if left else echo)(peer, seen)
    left, script.times = list(scripts), []
    return script


def answers(status, fields=()):
    return replies(response(b"no", fields, status))


def result_of(proxy, job_id):
    answer = proxy.get(f"/_jobs/{job_id}/result")
    return answer.status, answer.body


def test_the_jobs_own_fields_replace_the_clients(start_queue, start_backend, io, dispatch):
    app = start_backend()
    proxy = start_queue(app, backend={"dispatch": dispatch}, io=io)
    body = bytes(range(256)) * 4096
    job = submit(proxy, body, {"X-Job-Id": "a", "x_job_attempt": "9", "Idempotency_Key": "b"})
    wait_for_state(proxy, job, "done")
    [seen] = app.requests
    assert (seen.all("X-Job-Id"), seen.all("Idempotency-Key"), seen["X-Job-Attempt"]) == ([job], [job], "1")
    assert "x_job_attempt" not in seen and "Idempotency_Key" not in seen
    received = datetime.datetime.strptime(seen["X-Job-Received"], "%Y-%m-%dT%H:%M:%S%z")
    assert abs(received.timestamp() - time.time()) < 60
    assert result_of(proxy, job) == (200, body)

    wait_for_state(proxy, submit(proxy, b"", {"Idempotency-Key": "mine"}), "done")
    assert (app.requests[1].all("Idempotency-Key"), app.requests[1]["Content-Length"]) == (["mine"], "0")


def test_what_may_pass_is_tried_again(start_queue, start_backend, dispatch):
    failures = [answers(408), answers(429), answers(500), lambda peer, _: peer.close(),
                replies(response(b"whole")[:-1], close=True)]
    app = start_backend(in_turn(*failures))
    proxy = start_queue(app, QUICK, {"dispatch": dispatch})
    assert wait_for_state(proxy, submit(proxy), "done")["attempts"] == 6
    assert [seen["X-Job-Attempt"] for seen in app.requests] == list("123456")


@pytest.mark.parametrize("status, state", [(303, "done"), (302, "dead"), (401, "dead")])
def test_other_answers_end_the_job_at_once(start_queue, start_backend, status, state):
    proxy = start_queue(start_backend(answers(status)), QUICK)
    job = submit(proxy)
    assert wait_for_state(proxy, job, state)["attempts"] == 1
    assert result_of(proxy, job) == (status, b"no")


def test_a_poison_job_dies_and_blocks_no_other(start_queue, start_backend):
    app = start_backend(lambda peer, seen: (answers(500) if seen.body == b"poison" else echo)(peer, seen))
    proxy = start_queue(app, {"consumers": 1, "attempts": 2, "backoff": "1h"})
    poison = submit(proxy, b"poison")
    for _ in range(3):
        wait_for_state(proxy, submit(proxy), "done")
    assert wait_for_state(proxy, poison, "queued")["attempts"] == 1

    proxy.reload({"jobs": {"work": QUICK}})
    poison = submit(proxy, b"poison")
    assert wait_for_state(proxy, poison, "dead")["attempts"] == 2
    assert result_of(proxy, poison) == (500, b"no")


def test_retry_after_is_obeyed_past_max_backoff(start_queue, start_backend):
    script = in_turn(answers(503, {"Retry-After": "1"}))
    proxy = start_queue(start_backend(script), {**QUICK, "max_backoff": "20ms"})
    wait_for_state(proxy, submit(proxy), "done")
    assert script.times[1] - script.times[0] > 0.99


def test_an_outage_uses_no_attempts(start_queue, start_backend, dispatch):
    port = free_port()
    proxy = start_queue(f"127.0.0.1:{port}", {"attempts": 1}, {"dispatch": dispatch, "connect_timeout": "1m"})
    jobs = [submit(proxy) for _ in range(4)]
    proxy.wait_for_log("job queue work: jobs are waiting for backend app: cannot connect")
    assert [wait_for_state(proxy, job, "queued")["attempts"] for job in jobs] == [0] * 4

    gate = Gate()
    start_backend(gate, port=port)
    wait_until(lambda: gate.held == 4, "the others to follow a probe that is still running")
    gate.open()
    assert [wait_for_state(proxy, job, "done")["attempts"] for job in jobs] == [1] * 4


def test_a_failed_handshake_uses_no_attempts(start_queue, cleanup, folder, dispatch):
    authority = Authority(folder)
    app = cleanup.enter_context(contextlib.closing(TlsBackend(authority.issue("localhost"), echo)))
    proxy = start_queue(f"https://localhost:{app.port}", {"attempts": 1}, {"dispatch": dispatch})
    job = submit(proxy)
    proxy.wait_for_log("jobs are waiting for backend app")
    wait_until(lambda: len(app.names) >= 2, "a second handshake")
    proxy.reload({"backends": {"app": {"tls": {"ca": str(authority.cert)}}}})
    assert wait_for_state(proxy, job, "done")["attempts"] == len(app.requests) == 1


def test_priority_orders_jobs(start_queue, start_backend):
    app = start_backend(Gate())
    proxy = start_queue(app, {"consumers": 1})
    submit(proxy, target="/first")
    app.wait_for_requests()
    for target in ("/low", "/normal", "/high"):
        submit(proxy, target=target)
    app.script.open()
    app.wait_for_requests(4)
    assert targets(app) == ["/first", "/high", "/normal", "/low"]


@pytest.mark.parametrize("consumers, slots, most", [(3, "off", 3), (8, 5, 2), (8, 1, 1)])
def test_consumers_and_half_the_slots_bound_deliveries(start_queue, start_backend, consumers, slots, most):
    gate = Gate()
    proxy = start_queue(start_backend(gate), {"consumers": consumers}, {"slots": slots})
    jobs = [submit(proxy) for _ in range(10)]
    wait_until(lambda: gate.held == most)
    assert [job_status(proxy, job)["state"] for job in jobs].count("running") == most
    gate.open()
    for job in jobs:
        wait_for_state(proxy, job, "done")
    assert gate.most_held == most


def test_a_job_waits_for_a_slot_in_its_store(start_queue, start_backend):
    app = start_backend(Gate())
    proxy = start_queue(app, backend={"slots": 1, "queue": {"timeout": "1m"}})
    clients = [proxy.connect().send(request("GET", "/live"))]
    app.wait_for_requests()
    unwanted, low, _ = (submit(proxy, target=target) for target in ("/unwanted", "/low", "/high"))
    clients.append(proxy.connect().send(request("GET", "/live")))
    wait_for_load(proxy, 1, 1)
    assert proxy.ask("DELETE", f"/_jobs/{unwanted}").status == 200
    app.script.open()
    assert [client.read_response().status for client in clients] == [200, 200]
    assert wait_for_state(proxy, low, "done")["attempts"] == 1
    assert targets(app) == ["/live", "/live", "/high", "/low"]


def test_a_job_that_breaks_its_handler_is_not_resent_and_ejects_no_server(start_queue, start_backend):
    apps = [start_backend(lambda peer, _: peer.close()) for _ in range(2)]
    proxy = start_queue(apps[0], {"attempts": 12, "max_backoff": "10ms", **QUICK},
                        {"servers": [app.address for app in apps]})
    wait_for_state(proxy, submit(proxy, method="PUT"), "dead")
    assert sorted(int(seen["X-Job-Attempt"]) for app in apps for seen in app.requests) == list(range(1, 13))
    assert "ejected" not in proxy.log()


def test_a_job_that_keeps_killing_proxyd_dies(start_queue, start_backend):
    app = start_backend(Gate())
    proxy = start_queue(app, {"attempts": 1, "visibility_timeout": "500ms"})
    job = submit(proxy)
    for attempt in range(1, 5):
        app.wait_for_requests(attempt)
        kill_session(proxy.process)
        wait_until(lambda: not is_listening(proxy.port), "the kernel to close the listener")
        proxy.start()
    assert "attempts ran out" in wait_for_state(proxy, job, "dead")["error"]
    assert len(app.requests) == 4


def test_a_long_job_runs_once(start_queue, start_backend):
    def work(peer, seen):
        time.sleep(3)
        echo(peer, seen)
    app = start_backend(work)
    proxy = start_queue(app, {"visibility_timeout": "2s"}, {"response_timeout": "200ms"})
    assert wait_for_state(proxy, submit(proxy), "done")["attempts"] == len(app.requests) == 1


def test_timeout_bounds_an_answer_that_keeps_coming(start_queue, start_backend, dispatch):
    over = threading.Event()

    def trickle(peer, _seen):
        peer.send(response(None, {"Content-Length": 100000}))
        while not over.wait(0.02):
            peer.send(b"x")
    proxy = start_queue(start_backend(trickle), {"timeout": "300ms", "attempts": 2, **QUICK},
                        {"dispatch": dispatch})
    status = wait_for_state(proxy, submit(proxy), "dead")
    over.set()
    assert status["attempts"] == 2 and "timeout of 300ms" in status["error"]


@pytest.mark.parametrize("size, is_kept", [(1024, True), (1025, False)])
def test_an_answer_past_max_result_still_acknowledges(start_queue, start_backend, size, is_kept):
    proxy = start_queue(start_backend(), {"max_result": "1KiB"})
    job = submit(proxy, b"x" * size)
    assert wait_for_state(proxy, job, "done")["attempts"] == 1
    assert (result_of(proxy, job) == (200, b"x" * size)) == is_kept


def test_ip_hash_sends_a_job_where_its_client_goes(start_queue, start_backend):
    apps = [start_backend() for _ in range(3)]
    proxy = start_queue(apps[0], backend={"servers": [app.address for app in apps], "balance": "ip_hash"})
    for host in range(2, 8):
        client = proxy.connect(source=f"127.0.0.{host}")
        client.get("/live")
        wait_for_state(proxy, submit(client), "done")
    for app in apps:
        clients = [seen["X-Real-IP"] for seen in app.requests]
        assert clients[::2] == clients[1::2]


def test_a_queue_whose_store_changes_finishes_against_the_old_one(start_queue, start_backend, start_redis):
    app = start_backend(Gate())
    proxy = start_queue(app, {"consumers": 1})
    old = submit(proxy)
    app.wait_for_requests()
    proxy.reload({"jobs": {"work": {"store": start_redis().url}}})
    new = submit(proxy)
    app.script.open()
    wait_for_state(proxy, new, "done")
    proxy.reload({"jobs": {"work": {"store": "sqlite"}}})
    assert wait_for_state(proxy, old, "done")["attempts"] == 1
    assert (len(app.requests), app.script.most_held) == (2, 1)


def test_a_removed_queue_finishes_its_attempt(start_queue, start_backend):
    app = start_backend(Gate())
    proxy = start_queue(app)
    before = {key: proxy.config[key] for key in ("jobs", "routes")}
    job = submit(proxy)
    app.wait_for_requests()
    proxy.reload({"jobs": None, "routes": [{"backend": "app"}]})
    app.script.open()
    proxy.reload(before)
    assert wait_for_state(proxy, job, "done")["attempts"] == len(app.requests) == 1


def test_a_consumer_lets_go_of_a_job_that_another_has_taken(start_queue, start_backend, start_redis):
    app = start_backend(Gate())
    queue = {"store": start_redis().url, "visibility_timeout": "1s"}
    first = start_queue(app, queue)
    job = submit(first)
    app.wait_for_requests()
    [runner] = (pid for pid in session_members(first.pid)
                if Path(f"/proc/{pid}/comm").read_text() == "proxyd-jobs\n")
    second = start_queue(app, queue)
    os.kill(runner, signal.SIGSTOP)
    app.wait_for_requests(2)
    os.kill(runner, signal.SIGCONT)
    wait_until(lambda: app.peers[0].has_input(), "the first attempt to be dropped")
    app.script.open()
    assert wait_for_state(second, job, "done")["attempts"] >= 2
