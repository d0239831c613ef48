"""Minimum rates, and whose time counts. The sleeps here set the pace under test."""
import time

import pytest
from harness import LEEWAY, LOOP_DISPATCH, Closed, Gate, chunked, replies, request, response, wait_until

MIB = 1 << 20
DEMANDING = {"io_timeout": LEEWAY, "min_rate": 100_000}


def read_slowly(client, reads):
    """Returns the count of bytes, taken at about 1 MB a second."""
    size = 0
    for _ in range(reads):
        size += len(client.read(50_000))
        time.sleep(0.05)
    return size


@LOOP_DISPATCH
@pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "streamed"])
def test_an_upload_below_the_rate_gets_408(start_backend, start_proxy, buffered):
    proxy = start_proxy(start_backend(), clients=DEMANDING, route={"buffer_request": buffered})
    client = proxy.connect().send(request("POST", "/", {"Content-Length": MIB}))
    wait_until(lambda: client.send(b"a").has_input(within=0.02), "an answer")
    reply = client.read_response()
    assert reply.status == 408 and reply.proxy_error
    proxy.wait_for_log("min_rate")


@LOOP_DISPATCH
def test_a_fast_start_buys_no_time_to_trickle(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients=DEMANDING)
    client = proxy.connect().send(request("POST", "/", {"Content-Length": 16 * MIB}, bytes(8 * MIB)))
    wait_until(lambda: client.send(b"a").has_input(within=0.02), "an answer")
    assert client.read_response().status == 408


@LOOP_DISPATCH
def test_with_no_minimum_rate_any_progress_will_do(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"io_timeout": LEEWAY, "min_rate": "off"})
    client = proxy.connect().send(request("POST", "/", {"Content-Length": 26}))
    for _ in range(26):
        time.sleep(LEEWAY / 20)
        client.send(b"a")
    assert client.read_response().body == b"a" * 26


@LOOP_DISPATCH
def test_a_download_below_the_rate_is_reset(start_backend, start_proxy):
    proxy = start_proxy(start_backend(replies(response(bytes(32 * MIB)))),
                        clients={"io_timeout": LEEWAY, "min_rate": 100 * MIB})
    client = proxy.connect(receive_buffer=65536).send(request())
    with pytest.raises(ConnectionResetError):
        read_slowly(client, 400)
    proxy.wait_for_log("min_rate")


@LOOP_DISPATCH
def test_a_download_that_keeps_the_rate_outlasts_every_timeout(start_backend, start_proxy):
    timeouts = dict.fromkeys(["header_timeout", "idle_timeout", "io_timeout"], LEEWAY)
    proxy = start_proxy(start_backend(replies(response(bytes(16 * MIB)))),
                        clients={**timeouts, "min_rate": 10_000})
    client = proxy.connect(receive_buffer=65536).send(request())
    client.read_head()
    rest = 16 * MIB - read_slowly(client, 30 * LEEWAY)
    assert client.read(rest) == bytes(rest)


def test_a_backend_that_trickles_does_not_count_against_the_reader(start_backend, start_proxy):
    def script(peer, _request):
        peer.send(response(None, {"Transfer-Encoding": "chunked"}))
        for pause in [0.05] * 12 + [0.7]:
            peer.send(chunked(b"a", end=False))
            time.sleep(pause)
        peer.send(chunked())

    proxy = start_proxy(start_backend(script), clients={**DEMANDING, "io_timeout": "500ms"})
    assert proxy.get().body == b"a" * 13


def test_a_backend_that_does_not_read_does_not_count_against_the_upload(start_backend, start_proxy):
    def script(peer, head):
        time.sleep(2.4 * LEEWAY)
        peer.send(response(b"%d" % sum(map(len, peer.body_pieces(head)))))

    proxy = start_proxy(start_backend(script, read_body=False), clients=DEMANDING,
                        route={"buffer_request": False})
    assert proxy.ask("POST", body=bytes(32 * MIB)).body == b"%d" % (32 * MIB)


@LOOP_DISPATCH
def test_a_pipelined_head_has_no_deadline_until_its_turn(start_backend, start_proxy):
    proxy = start_proxy(start_backend(gate := Gate()), clients={"header_timeout": LEEWAY})
    client = proxy.connect_with(request("GET", "/first") + request("GET", "/second")[:-2])
    assert not client.has_input(within=1.4 * LEEWAY)
    gate.open()
    assert client.read_response().body == b"/first"
    assert client.send(b"\r\n").read_response().body == b"/second"


@LOOP_DISPATCH
@pytest.mark.parametrize("start, drip", [(b"GET / HTTP/1.1\r\nX-Slow: ", b"a"), (b"", b"\r\n")],
                         ids=["field", "blank_lines"])
def test_a_later_head_has_a_deadline_too(start_backend, start_proxy, start, drip):
    proxy = start_proxy(start_backend(), clients={"header_timeout": LEEWAY, "idle_timeout": 2 * LEEWAY})
    client = proxy.connect()
    assert client.get().status == 200
    client.send(start)
    wait_until(lambda: client.send(drip).has_input(within=0.05), "the end", timeout=10)
    try:
        assert client.read_response().status in (400, 408)
    except (Closed, ConnectionResetError):
        assert not start
