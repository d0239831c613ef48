"""Upgrades to protocols other than WebSocket, and upgrades of requests that have a body."""
import random

import pytest
from harness import HTTP1_MATRIX, MATRIX, chunked, request, response, wait_until
from harness.jobs import jobs_config, submit

CHUNKED = {"Transfer-Encoding": "chunked"}


def offer(protocols):
    return {"Connection": "Upgrade", "Upgrade": protocols}


def switch_to(protocol):
    """A script that switches, and then echoes all that it has not read yet."""
    def script(peer, _request):
        peer.send(response(None, offer(protocol), status=101))
        while data := peer.read_some():
            peer.send(data)
    return script


@HTTP1_MATRIX
def test_a_post_may_switch_to_any_protocol_on_offer(start_backend, start_proxy):
    backend = start_backend(switch_to("SPDY/3.1"))
    proxy = start_proxy(backend, route={"request_headers": {"set": {"X-Offer": "$http_upgrade"}}})
    for body in (None, b"body"):
        client = proxy.connect().send(request("POST", "/exec", offer("h2c, tcp, SPDY/3.1"), body) + b"eager")
        reply, seen = client.read_response(), backend.requests[-1]
        assert (reply.status, reply["Connection"], reply["Upgrade"]) == (101, "Upgrade", "SPDY/3.1")
        assert (seen["Connection"], seen.body) == (("Upgrade, close", body) if body else ("Upgrade", b""))
        assert seen["Upgrade"] == seen["X-Offer"] == "tcp, SPDY/3.1"
        assert client.send(b"ping").read(9) == b"eagerping"


@HTTP1_MATRIX
def test_a_buffered_body_goes_first_though_the_101_overtakes_it(start_backend, start_proxy):
    proxy = start_proxy(start_backend(switch_to("tcp"), read_body=False))
    body = random.Random(1).randbytes(16_000_000)
    client = proxy.connect().send(request("POST", "/", offer("tcp"), body) + b"after")
    assert client.read_response().status == 101
    assert client.read(len(body) + 5) == body + b"after"
    wait_until(lambda: not proxy.spool_files(), "the body to be freed")


@HTTP1_MATRIX
@pytest.mark.parametrize("framing, first, rest", [
    ({"Content-Length": 6}, b"one", b"two"),
    (CHUNKED, chunked(b"one", end=False), chunked(b"two", trailers={"X-Sum": "6"})),
], ids=["length", "chunked"])
def test_a_streamed_body_goes_on_after_the_101(start_backend, start_proxy, framing, first, rest):
    proxy = start_proxy(start_backend(switch_to("tcp"), read_body=False), route={"buffer_request": False})
    client = proxy.connect().begin("POST", "/", {**offer("tcp"), **framing}, first)
    assert client.read_response().status == 101
    client.send(rest + b"after").half_close()
    assert client.read_to_end() == first + rest + b"after"


@HTTP1_MATRIX
def test_what_follows_a_declined_offer_is_another_request(start_backend, start_proxy):
    backend = start_backend()
    client = start_proxy(backend).connect()
    client.send(request("POST", "/", offer("tcp"), b"body") + request("GET", "/next"))
    assert [client.read_response().body for _ in range(2)] == [b"body", b"/next"]
    assert [(seen["Upgrade"], seen["Via"]) for seen in backend.requests] == [
        ("tcp", "1.1 proxyd"), (None, "1.1 proxyd")]


def test_a_101_for_what_was_not_offered_is_a_502(start_backend, start_proxy):
    proxy = start_proxy(start_backend(switch_to("TLS/1.2")))
    for protocols in ("tcp", "tcp, TLS/1.2"):
        assert proxy.get("/", offer(protocols)).proxy_error == "http_upgrade_failed"


@MATRIX
def test_only_a_426_keeps_its_upgrade_and_only_in_http1(start_backend, start_proxy, client_protocol):
    def script(peer, seen):
        peer.send(response(b"no", offer("websocket"), status=int(seen.target[1:])))

    client = start_proxy(start_backend(script)).connect()
    assert client.get("/200")["Upgrade"] is None
    reply = client.get("/426")
    assert (reply.status, reply["Upgrade"]) == (426, None if client_protocol.is_http2 else "websocket")
    if not client_protocol.is_http2:
        assert reply["Connection"] == "Upgrade"
        assert client.get("/426", {"Connection": "close"})["Connection"] == "Upgrade, close"


def test_an_offer_goes_to_the_backend_though_a_file_matches(start_backend, start_proxy, folder):
    (folder / "www").mkdir()
    (folder / "www" / "a.txt").write_text("file")
    proxy = start_proxy(start_backend(switch_to("tcp")), route={"files": str(folder / "www")})
    assert [proxy.get("/a.txt", offer(protocol)).status for protocol in ("tcp", "h2c")] == [101, 200]


def test_a_job_keeps_no_offer(start_backend, start_daemon):
    app = start_backend()
    submit(start_daemon(jobs_config(app.address)), fields=offer("tcp"))
    assert "Upgrade" not in app.wait_for_requests()[0]
