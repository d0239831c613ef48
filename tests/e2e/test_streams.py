"""WebSocket tunnels and event streams."""
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import HTTP1_MATRIX, LEEWAY, MATRIX, Closed, chunked, replies, request, response, wait_until
from harness.websocket import SWITCH, UPGRADE, echo_tunnel, open_tunnel

EVENTS = response(None, {"Content-Type": "text/event-stream; charset=utf-8", "Transfer-Encoding": "chunked"})


@HTTP1_MATRIX
def test_the_handshake_passes_with_the_bytes_right_behind_it(start_backend, start_proxy):
    def script(peer, _request):
        peer.send(SWITCH + b"greeting").send(peer.read(5))

    backend = start_backend(script)
    client = start_proxy(backend).connect().send(request("GET", "/", UPGRADE) + b"eager")
    reply = client.read_response()
    assert reply.status == 101 and "Sec-WebSocket-Accept" in reply
    assert client.read(13) == b"greetingeager"
    for message in (reply, backend.requests[0]):
        assert (message["Connection"].lower(), message["Upgrade"]) == ("upgrade", "websocket")


@HTTP1_MATRIX
def test_a_tunnel_carries_bulk_both_ways_at_once(start_backend, start_proxy):
    client = open_tunnel(start_proxy(start_backend(echo_tunnel)))
    data = random.Random(1).randbytes(16_000_000)
    with ThreadPoolExecutor() as pool:
        pool.submit(client.send, data)
        assert client.read(len(data)) == data


@HTTP1_MATRIX
def test_the_clients_fin_is_passed_on(start_backend, start_proxy):
    client = open_tunnel(start_proxy(start_backend(echo_tunnel)))
    client.send(b"last ").half_close()
    assert client.read_to_end() == b"last bye"


@HTTP1_MATRIX
def test_the_backends_fin_is_passed_on(start_backend, start_proxy):
    def script(peer, seen):
        peer.send(SWITCH + b"done").half_close()
        seen.body = peer.read_to_end()

    backend = start_backend(script)
    client = open_tunnel(start_proxy(backend))
    assert client.read_to_end() == b"done"
    client.send(b"still heard").half_close()
    assert wait_until(lambda: backend.requests[0].body) == b"still heard"


def test_a_refused_upgrade_opens_no_tunnel(start_backend, start_proxy):
    backend = start_backend(replies(response(b"no", status=403)))
    client = start_proxy(backend).connect().send(request("GET", "/", UPGRADE) + request("GET", "/next"))
    assert [client.read_response().status for _ in range(2)] == [403, 403]
    assert backend.requests[1]["Via"] == "1.1 proxyd"


def test_no_upgrade_leads_to_http2(start_backend, start_proxy):
    backend = start_backend(replies(response(None, {"Connection": "Upgrade", "Upgrade": "h2c"}, status=101)))
    assert start_proxy(backend).get("/", {"Connection": "Upgrade", "Upgrade": "h2c"}).status == 502
    assert "Upgrade" not in backend.requests[0]


def test_a_quiet_tunnel_lives_until_stream_timeout(start_backend, start_proxy):
    proxy = start_proxy(start_backend(echo_tunnel), clients={"idle_timeout": "200ms", "io_timeout": "200ms"},
                        backend={"response_timeout": LEEWAY})
    lasting = open_tunnel(proxy)
    proxy.reload({"backends": {"app": {"stream_timeout": LEEWAY + 1}}})
    assert open_tunnel(proxy).is_closed()
    assert lasting.send(b"ping").read(4) == b"ping"


def open_events(proxy):
    client = proxy.connect().begin()
    head = client.read_head()
    assert head.status == 200
    return client, client.body_pieces(head)


@MATRIX
def test_the_head_and_each_event_arrive_at_once(start_backend, start_proxy):
    backend = start_backend(replies(EVENTS))
    _, events = open_events(start_proxy(backend))
    for event in (b"data: 1\n\n", b"data: 2\n\n"):
        backend.peers[0].send(chunked(event, end=False))
        received = b""
        while len(received) < len(event):
            received += next(events)
        assert received == event
    backend.peers[0].send(chunked())
    assert list(events) == []


@MATRIX
def test_a_quiet_event_stream_lives_until_stream_timeout(start_backend, start_proxy):
    proxy = start_proxy(start_backend(replies(EVENTS)), backend={"response_timeout": LEEWAY})
    lasting, _ = open_events(proxy)
    proxy.reload({"backends": {"app": {"stream_timeout": LEEWAY + 1}}})
    with pytest.raises((Closed, ConnectionResetError)):
        list(open_events(proxy)[1])
    assert not lasting.has_input()


@MATRIX
def test_an_event_stream_is_dropped_when_its_client_leaves(start_backend, start_proxy):
    backend = start_backend(replies(EVENTS))
    client, _ = open_events(start_proxy(backend))
    client.abandon()
    wait_until(lambda: backend.peers[0].socket.fileno() < 0, "proxyd to close the stream", timeout=10)
