"""Connections to backends: pooling, retries and failures."""
import threading
import types

import pytest
from harness import PATIENCE, Gate, descriptors, echo, free_port, replies, request, response, wait_until


@pytest.fixture
def start_pooling_proxy(start_proxy):
    """One thread and a long keep-alive, so that each request meets the connection of the one before."""
    def start(server, **settings):
        return start_proxy(server, backend={"keepalive": "60s", **settings},
                           thread_pools={"backend": {"min": 1, "max": 1}})
    return start


def hang_up(peer, _request):
    peer.close()


def hang_up_on_reuse(peer, seen):
    (hang_up if peer.served else echo)(peer, seen)


@pytest.mark.parametrize("unix", [False, True], ids=["tcp", "unix"])
def test_clients_share_a_pooled_connection(start_backend, start_pooling_proxy, unix):
    backend = start_backend(unix=unix)
    proxy = start_pooling_proxy(backend)
    assert [proxy.get("/", {"Connection": "close"}).status for _ in range(10)] == [200] * 10
    assert len(backend.peers) == 1


@pytest.mark.parametrize("answer, settings", [
    (response(fields={"Connection": "close"}), {}),
    (response(version="1.0"), {}),
    (response() + response(b"unasked"), {}),
    (response(), {"keepalive": "off"}),
], ids=["close", "HTTP/1.0", "extra bytes", "keepalive off"])
def test_a_connection_is_not_reused_after(start_backend, start_pooling_proxy, answer, settings):
    backend = start_backend(replies(answer))
    client = start_pooling_proxy(backend, **settings).connect()
    assert [client.get().body for _ in range(3)] == [b"ok"] * 3
    assert len(backend.peers) == 3


def test_an_idle_connection_is_closed_after_keepalive(start_backend, start_proxy):
    backend = start_backend()
    assert start_proxy(backend, backend={"keepalive": "100ms"}).get().status == 200
    wait_until(lambda: backend.peers[0].socket.fileno() < 0, "proxyd to close the connection", timeout=10)


def test_a_post_avoids_a_connection_that_closed_in_the_pool(start_backend, start_pooling_proxy):
    closed = threading.Event()

    def script(peer, _request):
        peer.send(response()).close()
        closed.set()

    proxy = start_pooling_proxy(start_backend(script))
    assert proxy.get().status == 200
    assert closed.wait(PATIENCE)
    assert proxy.ask("POST", body=b"once").status == 200


@pytest.mark.parametrize("method, body", [("GET", None), ("PUT", b"x" * 3_000_000)], ids=["GET", "PUT"])
def test_an_idempotent_request_is_sent_again(start_backend, start_pooling_proxy, method, body):
    backend = start_backend(hang_up_on_reuse)
    proxy = start_pooling_proxy(backend)
    assert proxy.get("/first").status == 200
    assert proxy.ask(method, "/second", body=body).body == (body or b"/second")
    assert [seen.target for seen in backend.requests] == ["/first", "/second", "/second"]


def test_a_post_is_delivered_once(start_backend, start_pooling_proxy):
    backend = start_backend(hang_up_on_reuse)
    proxy = start_pooling_proxy(backend)
    assert proxy.get("/first").status == 200
    reply = proxy.ask("POST", "/pay", body=b"100")
    assert (reply.status, reply.proxy_error) == (502, "connection_terminated")
    assert [seen.target for seen in backend.requests] == ["/first", "/pay"]


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_are_bounded(start_backend, start_proxy, retries):
    backend = start_backend(hang_up)
    assert start_proxy(backend, backend={"retries": retries}).get().status == 502
    assert len(backend.requests) == 1 + retries


def test_a_server_that_is_down_gives_502_until_it_is_up(start_backend, start_proxy):
    port = free_port()
    proxy = start_proxy(types.SimpleNamespace(address=f"127.0.0.1:{port}"), backend={"connect_timeout": "1s"})
    reply = proxy.get()
    assert (reply.status, reply.proxy_error) == (502, "connection_refused")
    proxy.wait_for_log(f"127.0.0.1:{port}")
    start_backend(port=port)
    assert proxy.get().status == 200


def test_even_a_post_goes_to_another_server_if_nothing_was_sent(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, backend={"servers": [f"127.0.0.1:{free_port()}", backend.address]})
    assert [proxy.ask("POST", body=b"once").status for _ in range(4)] == [200] * 4
    assert len(backend.requests) == 4


def test_requests_wait_for_a_unix_server_with_a_full_backlog(start_backend, start_proxy):
    backend = start_backend(unix=True, backlog=1, accepting=False)
    proxy = start_proxy(backend, backend={"connect_timeout": "20s"})
    clients = [proxy.connect().send(request("POST", body=b"%d" % number)) for number in range(50)]
    assert not clients[-1].has_input(within=0.2)
    backend.accept_connections()
    assert [client.read_response().body for client in clients] == [b"%d" % number for number in range(50)]


def test_clients_that_reset_leave_no_descriptor_behind(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, backend={"keepalive": "off"})
    [worker] = proxy.worker_pids()

    def sockets():
        return sum(target.startswith("socket:") for target in descriptors(worker))

    before = sockets()
    clients = [proxy.connect().send(request()) for _ in range(20)]
    backend.wait_for_requests(20)
    for client in clients:
        client.reset()
    gate.open()
    wait_until(lambda: sockets() <= before, "the worker to close its sockets")
