"""Every wait ends. The limits under test are short, and the others are far beyond the harness's patience."""
import time

import pytest
from harness import (EVERY_PROTOCOL, LEEWAY, LOOP_DISPATCH, MATRIX, Client, Closed, Gate, chunked, replies,
                     response, wait_until)

EVERY_TIMEOUT = dict.fromkeys(["header_timeout", "idle_timeout", "io_timeout"], LEEWAY)


@LOOP_DISPATCH
def test_trickled_bytes_do_not_extend_the_head_deadline(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"header_timeout": "300ms"})
    client = proxy.connect_with(b"GET / HTTP/1.1\r\nX-Slow: ")
    wait_until(lambda: client.send(b"a").has_input(within=0.05), "an answer", timeout=5)
    reply = client.read_response()
    assert reply.status == 408 and reply.proxy_error
    assert client.is_closed()
    proxy.wait_for_log("header_timeout")


@LOOP_DISPATCH
def test_a_connection_that_sends_nothing_is_closed_silently(start_backend, start_proxy):
    assert start_proxy(start_backend(), clients={"header_timeout": "200ms"}).connect().read_to_end() == b""


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_an_idle_connection_is_closed_silently(start_backend, start_proxy):
    client = start_proxy(start_backend(), clients={"header_timeout": "1m", "idle_timeout": LEEWAY}).connect()
    assert client.get().status == 200
    assert client.is_closed()


@MATRIX
def test_a_stalled_upload_gets_408(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients={"io_timeout": "200ms", "min_rate": "off"})
    assert proxy.ask("POST", "/", {"Content-Length": 10}, b"half").status == 408
    assert backend.requests == []
    proxy.wait_for_log("io_timeout")


@MATRIX
def test_a_stalled_download_is_dropped(start_backend, start_proxy):
    # At this rate, what the client's buffers take earns it a tenth of a second.
    proxy = start_proxy(start_backend(replies(response(bytes(16_000_000)))),
                        clients={"io_timeout": "200ms", "min_rate": "10MiB"})
    client = proxy.connect(receive_buffer=4096).begin()
    proxy.access_lines(1)
    with pytest.raises((Closed, ConnectionResetError)):
        client.read_response()


@MATRIX
@pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "streamed"])
def test_a_steady_upload_outlasts_every_timeout(start_backend, start_proxy, buffered):
    proxy = start_proxy(start_backend(), clients=EVERY_TIMEOUT, backend={"response_timeout": LEEWAY},
                        route={"buffer_request": buffered})
    client = proxy.connect().begin("POST", "/", {"Content-Length": 150_000})
    for _ in range(30):
        time.sleep(LEEWAY / 20)  # 50 KB a second
        client.send_body(bytes(5000))
    assert client.read_response().body == bytes(150_000)


@MATRIX
def test_waiting_for_the_backend_does_not_count_against_the_client(start_backend, start_proxy):
    proxy = start_proxy(start_backend(gate := Gate()), clients=EVERY_TIMEOUT)
    client = proxy.connect().begin()
    assert not client.has_input(within=1.4 * LEEWAY)
    gate.open()
    assert client.read_response().status == 200


@MATRIX
@pytest.mark.parametrize("owner", ["backend", "route"])
def test_a_silent_backend_gives_504_and_no_retry(start_backend, start_proxy, owner):
    backend = start_backend(Gate())
    proxy = start_proxy(backend, **{owner: {"response_timeout": "300ms"}})
    reply = proxy.get()
    assert (reply.status, reply.proxy_error) == (504, "http_response_timeout")
    assert len(backend.wait_for_requests()) == 1
    proxy.wait_for_log("response_timeout")


@MATRIX
def test_a_backend_that_stalls_in_mid_body_aborts_the_response(start_backend, start_proxy):
    backend = start_backend(replies(response(chunked(b"part", end=False), {"Transfer-Encoding": "chunked"})))
    proxy = start_proxy(backend, backend={"response_timeout": LEEWAY})
    with pytest.raises((Closed, ConnectionResetError)):
        proxy.get()
    proxy.wait_for_log("response_timeout")


def test_a_backend_that_never_accepts_gives_504(start_backend, start_proxy, cleanup):
    backend = start_backend(backlog=0, accepting=False)
    cleanup.enter_context(Client(backend.port))  # fills the backlog
    proxy = start_proxy(backend, backend={"connect_timeout": "200ms", "retries": 0})
    reply = proxy.get()
    assert (reply.status, reply.proxy_error) == (504, "connection_timeout")
    proxy.wait_for_log("connect_timeout")
