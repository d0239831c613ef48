"""Clients that leave while the backend is at work, and those that only close their own half."""
import signal
import threading

import pytest
from harness import (HTTP1_MATRIX, LEEWAY, LOOP_DISPATCH, MATRIX, PATIENCE, Closed, Gate, chunked, response,
                     wait_until)
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, over
from harness.queues import pool_status, wait_for_load

CHUNKED = {"Transfer-Encoding": "chunked"}


def waits_for_fin(start=b"", rest=b""):
    """A script that sends `start`, waits for the end of its input, sends `rest` and closes."""
    def script(peer, _request):
        peer.send(start)
        try:
            assert peer.read_some() == b""
        finally:
            script.told.set()
        peer.send(rest).close()
    script.told = threading.Event()
    return script


def logged_status(proxy):
    return int(proxy.access_lines()[0].split('" ')[1].split()[0])


@MATRIX
@pytest.mark.parametrize("slots", ["off", 1])
def test_the_backend_is_told_when_a_long_poll_is_left(start_backend, start_proxy, slots):
    backend = start_backend(script := waits_for_fin())
    proxy = start_proxy(backend, backend={"slots": slots})
    client = proxy.connect().begin()
    backend.wait_for_requests()
    client.abandon()
    assert script.told.wait(PATIENCE)
    assert logged_status(proxy) == 499
    wait_for_load(proxy, 0, 0)
    assert len(backend.requests) == 1 and "[error]" not in proxy.log()


@MATRIX
@pytest.mark.parametrize("leave", ["abandon", "reset"])
def test_it_is_told_in_mid_response_too(start_backend, start_proxy, leave):
    proxy = start_proxy(start_backend(script := waits_for_fin(response(None, CHUNKED))))
    client = proxy.connect().begin("POST", body=b"{}")
    client.read_head()
    getattr(client, leave)()
    assert script.told.wait(PATIENCE)
    assert logged_status(proxy) == 499 and "[error]" not in proxy.log()


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_a_download_that_is_left_keeps_its_status(start_backend, start_proxy):
    start = response(None, {"Content-Length": 32 << 20}) + bytes(16 << 20)
    proxy = start_proxy(start_backend(waits_for_fin(start)))
    client = proxy.connect(receive_buffer=65536).begin()
    client.read_head()
    wait_until(lambda: proxy.spool_bytes() > 8 << 20, "the download to be spooled")
    client.reset()
    assert logged_status(proxy) == 200


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_so_does_one_that_is_not_spooled(start_backend, start_proxy):
    def script(peer, _request):
        peer.send(response(None, {"Content-Length": 1 << 30})).socket.settimeout(LEEWAY)
        with pytest.raises(TimeoutError):
            for _ in range(1024):
                peer.send(bytes(1 << 20))
        stalled.set()

    stalled = threading.Event()
    proxy = start_proxy(start_backend(script), route={"buffer_response": False})
    client = proxy.connect(receive_buffer=65536).begin()
    assert stalled.wait(PATIENCE)
    client.reset()
    assert logged_status(proxy) == 200


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_so_does_a_response_that_a_quit_cuts_off(start_backend, start_proxy):
    proxy = start_proxy(start_backend(waits_for_fin(response(None, CHUNKED))), shutdown_timeout="100ms")
    proxy.connect().begin().read_head()
    proxy.signal(signal.SIGQUIT)
    assert logged_status(proxy) == 200


def test_a_backend_may_say_farewell_to_the_fin(start_backend, start_proxy):
    events = response(None, {**CHUNKED, "Content-Type": "text/event-stream"})
    proxy = start_proxy(start_backend(gate := Gate(waits_for_fin(events, chunked(b"bye", end=False)))))
    client = proxy.connect().begin()
    client.half_close()
    gate.open()  # A FIN that follows the head is the usual end of an event stream, and is logged as 200.
    assert b"bye" in client.read_to_end()
    assert logged_status(proxy) == 499 and "[error]" not in proxy.log()


@LOOP_DISPATCH
def test_clients_that_leave_get_no_server_ejected(start_backend, start_proxy):
    backends = [start_backend(waits_for_fin()) for _ in range(2)]
    proxy = start_proxy(backends[0], backend={"servers": [each.address for each in backends],
                                              "eject": {"failures": 1}})
    clients = [proxy.connect().begin() for _ in range(2)]
    for client in clients:
        client.half_close()
    assert [client.read_response().status for client in clients] == [499, 499]
    assert [server["state"] for server in pool_status(proxy)["servers"]] == ["up", "up"]
    assert [len(each.requests) for each in backends] == [1, 1]


@HTTP1_MATRIX
def test_one_that_has_gone_stops_counting_though_the_backend_works_on(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, clients={"per_ip": {"requests": 1, "exempt": []}})
    client = proxy.connect().begin()
    backend.wait_for_requests()
    client.close()
    assert logged_status(proxy) == 499
    backend.script = lambda peer, _: peer.send(response())
    assert proxy.get().status == 200
    gate.open()


@HTTP1_MATRIX
def test_an_answer_that_finds_its_client_gone_is_logged_as_499(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend)
    client = proxy.connect().begin()
    backend.wait_for_requests()
    client.close()
    proxy.status()  # which takes the worker a turn
    gate.open()
    assert logged_status(proxy) == 499


@pytest.mark.parametrize("start, rest", [
    (b"", response(None, status=103) + response(b"late")),
    (b"", response(None, version="1.0") + b"late"),
    (response(None, {**CHUNKED, "Content-Type": "text/event-stream"}), chunked(b"late")),
], ids=["sized", "to the close", "events"])
def test_a_half_closed_client_gets_what_the_backend_sends(start_backend, start_proxy, start, rest):
    proxy = start_proxy(start_backend(waits_for_fin(start, rest)))
    client = proxy.connect().begin()
    client.half_close()
    while (reply := client.read_response()).status < 200:
        pass
    assert (reply.status, reply.body) == (200, b"late") and client.is_closed()
    assert logged_status(proxy) == 200


@LOOP_DISPATCH
def test_a_body_that_the_fin_cuts_short_does_not_look_whole(start_backend, start_proxy):
    backend = start_backend(waits_for_fin(response(None, version="1.0") + b"part"))
    client = start_proxy(backend).connect().begin()
    client.half_close()
    with pytest.raises((Closed, ConnectionResetError)):
        client.read_response()


@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_node_drops_a_poll_that_was_left(start_node, start_proxy):
    proxy = start_proxy(start_node("careless.js"), backend={"slots": 4})
    client = proxy.connect().begin("GET", "/poll")
    wait_until(lambda: proxy.get("/polls").body == b"1", "the poll to begin")
    client.abandon()
    wait_until(lambda: proxy.get("/polls").body == b"0", "Node to drop it")
