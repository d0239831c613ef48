"""Retries after a status, and the times that a backend's trace reports."""
import os
import re
import time

import pytest
from harness import MATRIX, Gate, chunked, echo, free_port, replies, request, response
from harness.queues import wait_for_load

BUSY = response(b"busy", {"X-From": "app"}, 503)


@pytest.fixture
def start_pair(start_daemon, mode):
    """`first` gets every request first, and `second` only its retries."""
    def start(first, second, route=(), **settings):
        servers = [first.address, {"address": getattr(second, "address", second), "backup": True}]
        backend = {"servers": servers, "retry_on": [502, 503], "keepalive": "1m", **settings}
        return start_daemon(mode.config(None, backend, route))
    return start


@MATRIX
def test_another_server_gets_the_whole_request(start_backend, start_pair):
    first, second = start_backend(replies(BUSY)), start_backend()
    client = start_pair(first, second).connect()
    assert [client.get("/a").body for _ in range(3)] == [b"/a"] * 3
    assert len(first.requests) == 3 and len(first.peers) == 1
    body = os.urandom(3_000_000)
    answer = client.ask("PUT", body=body)
    assert answer.status == 200 and answer.body == body and "X-From" not in answer


def test_an_answer_that_comes_before_the_body_is_read_is_retried(start_backend, start_pair):
    def refuse_at_once(peer, _request):
        peer.send(BUSY)
        peer.read_to_end()
    body = os.urandom(20_000_000)
    proxy = start_pair(start_backend(refuse_at_once, read_body=False), start_backend())
    assert proxy.ask("PUT", body=body).body == body


@pytest.mark.parametrize("method, status, route, settings", [
    ("POST", 503, {}, {}),
    ("PUT", 500, {}, {}),
    ("PUT", 503, {"buffer_request": False}, {}),
    ("PUT", 503, {}, {"retries": 0}),
], ids=["not idempotent", "not listed", "streamed", "no retries"])
def test_without_a_safe_retry_the_answer_is_the_clients(start_backend, start_pair, method, status, route,
                                                        settings):
    page = os.urandom(300_000)
    second = start_backend()
    proxy = start_pair(start_backend(replies(response(page, status=status))), second, route, **settings)
    answer = proxy.ask(method, body=b"data")
    assert answer.status == status and answer.body == page and not second.requests


@pytest.mark.parametrize("size", [4, 300_000])
def test_the_last_answer_arrives_whole_when_retries_run_out(start_backend, start_pair, size):
    first, second = (start_backend(replies(response(letter * size, status=503))) for letter in (b"a", b"b"))
    answer = start_pair(first, second, retries=2).get()
    assert answer.status == 503 and answer.body == b"a" * size
    assert (len(first.requests), len(second.requests)) == (2, 1)


@MATRIX
def test_the_answer_is_kept_in_case_the_retry_gets_none(start_backend, start_pair):
    data = response(None, {"Transfer-Encoding": "chunked", "X-From": "app"}, 503) + chunked(b"bu", b"sy")
    proxy = start_pair(start_backend(replies(data)), f"127.0.0.1:{free_port()}", slots=1)
    client = proxy.connect()
    for _ in range(2):
        answer = client.get()
        assert (answer.status, answer["X-From"], answer.body) == (503, "app", b"busy")
    wait_for_load(proxy, 0, 0)


def test_the_only_server_is_asked_again(start_backend, start_proxy):
    server = start_backend(lambda *asked: (replies(BUSY) if len(server.requests) < 3 else echo)(*asked))
    assert start_proxy(server, backend={"retry_on": "5xx"}).get("/a").body == b"/a"


@pytest.mark.parametrize("close", [False, True], ids=["stalled", "cut off"])
def test_an_unfinished_answer_does_not_hold_up_the_retry(start_backend, start_pair, close):
    first = start_backend(replies(response(None, {"Content-Length": 100}, 503) + b"bu", close))
    assert start_pair(first, start_backend()).get("/a").body == b"/a"


def test_the_budget_keeps_retries_from_multiplying_an_outage(start_backend, start_proxy):
    server = start_backend(replies(BUSY))
    client = start_proxy(server, backend={"retry_on": 503}).connect()
    assert {client.get().body for _ in range(200)} == {b"busy"}
    assert 216 <= len(server.requests) < 320


def test_a_client_that_leaves_during_the_retry_leaves_no_slot_taken(start_backend, start_pair):
    second = start_backend(Gate())
    proxy = start_pair(start_backend(replies(BUSY)), second, slots=1)
    client = proxy.connect()
    client.send(request())
    second.wait_for_requests()
    client.reset()
    proxy.wait_for_connections(0)
    second.script.open()
    wait_for_load(proxy, 0, 0)


def test_the_times_to_connect_and_to_the_head_are_known(start_backend, start_proxy):
    def think(peer, seen):
        time.sleep(0.3)
        echo(peer, seen)
    times = {"set": {"X-Times": "$upstream_connect_time $upstream_header_time"}}
    client = start_proxy(start_backend(think), route={"response_headers": times}).connect()
    for _ in range(2):
        connected, head = map(float, re.findall(r"\d+\.\d+", client.get()["X-Times"]))
        assert head >= 0.29 and head - connected >= 0.25
