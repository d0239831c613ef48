"""Ends of messages that are easy to get wrong: bytes past the end, early answers, and closing."""
import time

import pytest
from harness import LEEWAY, Gate, echo, replies, request, response, wait_until

MIB = 1 << 20


def test_bytes_past_a_response_never_reach_the_next_request(start_backend, start_proxy):
    def script(peer, message):
        peer.send(response(b"x" * 50_000) + response(b"stray", status=299))

    client = start_proxy(start_backend(script)).connect().send(request() * 50)
    assert {client.read_response().status for _ in range(50)} == {200}


def test_a_stop_is_visible_in_a_response_that_ends_by_closing(start_backend, start_proxy):
    proxy = start_proxy(start_backend(replies(response(None, version="1.0") + b"part")))
    client = proxy.connect().send(request(version="1.0"))
    client.read_head()
    assert client.read(4) == b"part"
    assert proxy.ctl("stop").returncode == 0
    with pytest.raises(ConnectionResetError):
        client.read_some()


def test_a_late_line_end_does_not_cost_a_closing_client_its_response(start_backend, start_proxy):
    proxy = start_proxy(start_backend(replies(response(b"x" * 100_000))))
    client = proxy.connect(receive_buffer=4096).send(request(fields={"Connection": "close"}))
    proxy.access_lines()
    assert len(client.send(b"\r\n").read_response().body) == 100_000


def test_a_client_that_writes_before_it_reads_gets_a_large_early_answer(start_backend, start_proxy):
    def script(peer, message):
        peer.send(response(b"x" * 9 * MIB, status=413))
        peer.read_to_end()

    proxy = start_proxy(start_backend(script, read_body=False), route={"buffer_request": False})
    reply = proxy.ask("POST", body=b"y" * 28 * MIB)
    assert (reply.status, len(reply.body)) == (413, 9 * MIB)


def test_a_backend_that_reads_steadily_is_making_progress(start_backend, start_proxy):
    def script(peer, message):
        for _ in range(32):
            peer.read(64 << 10)
            time.sleep(LEEWAY / 20)  # the pace under test
        peer.send(response())

    proxy = start_proxy(start_backend(script, read_body=False), backend={"response_timeout": LEEWAY})
    assert proxy.ask("POST", body=b"x" * 2 * MIB).status == 200


def test_a_stale_connection_is_replaced_even_with_no_retries(start_backend, start_proxy):
    backend = start_backend(lambda peer, message: peer.close() if peer.served else echo(peer, message))
    client = start_proxy(backend, backend={"retries": 0, "keepalive": "60s"}).connect()
    assert [client.get().status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("dispatch", ["threads"])
def test_a_client_that_closes_leaves_the_pool_queue(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, thread_pools={"backend": {"max": 1}})
    running = proxy.connect().send(request("GET", "/running"))
    wait_until(lambda: gate.held, "the thread to be busy")
    proxy.connect().send(request("GET", "/gone")).close()
    assert " 499 " in proxy.access_lines()[0]
    gate.open()
    assert running.read_response().status == proxy.get("/last").status == 200
    assert [seen.target for seen in backend.requests] == ["/running", "/last"]
