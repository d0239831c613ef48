"""Limits on messages, each at its last good value and one past it. docs/limits.md lists them."""
import struct

import pytest
from harness import LOOP_DISPATCH, chunked, replies, request, response
from harness.protocols import PLAIN_HTTP2, over

pytestmark = [LOOP_DISPATCH, pytest.mark.parametrize("io", ["epoll"])]

CHUNKED = {"Transfer-Encoding": "chunked"}
MAX_HEADER = 64 << 10
BEHIND_A_PROXY = {"trusted_proxies": ["loopback", "private"]}


def padded(make, size):
    """What `make(padding)` gives, with as much padding as makes it `size` bytes."""
    return make("x" * (size - len(make(""))))


def fields(count):
    return [(f"x-{number}", "a") for number in range(count)]


def with_chunk_line(size):
    return request("POST", "/", CHUNKED, None) + padded(lambda pad: f"1;{pad}\r\n".encode(), size) + \
        b"a\r\n" + chunked()


def with_trailers(trailers):
    return request("POST", "/", CHUNKED, None) + b"1\r\na\r\n0\r\n" + trailers


# Each has its limit, the status past it, and a request that measures so much.
REQUESTS = {
    "head bytes": (MAX_HEADER, 431, lambda size: padded(lambda pad: request(fields={"X": pad}), size)),
    "fields": (1024, 431, lambda count: request(fields=fields(count - 1))),
    "connection options": (32, 400, lambda count: request(
        fields={"Connection": ", ".join(name for name, _ in fields(count))})),
    "chunk line": (4096, 400, with_chunk_line),
    "trailer bytes": (MAX_HEADER, 400, lambda size: with_trailers(
        padded(lambda pad: f"X: {pad}\r\n\r\n".encode(), size))),
    "trailer fields": (1024, 400, lambda count: with_trailers(b"X: a\r\n" * count + b"\r\n")),
    "earlier passes": (9, 502, lambda count: request(fields=[("Via", "1.1 proxyd")] * count)),
}


@pytest.mark.parametrize("case", REQUESTS)
def test_a_request(site, case):
    proxy, backend = site
    limit, status, make = REQUESTS[case]
    assert proxy.connect().send(make(limit)).read_response().status == 200
    refusal = proxy.connect().send(make(limit + 1)).read_response()
    assert refusal.status == status and refusal.proxy_error and len(backend.requests) == 1


def test_the_default_max_body_is_judged_before_the_body_comes(site):
    for size, status in ((100 << 20, 100), ((100 << 20) + 1, 413)):
        assert site[0].ask("POST", "/", {"Content-Length": size, "Expect": "100-continue"}).status == status


@over(PLAIN_HTTP2)
def test_an_http2_header_list(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    assert [proxy.get("/", fields(count)).status for count in (1024, 1025)] == [200, 431]
    proxy.reload({"clients": {"max_header": 4096}})
    others = [":method" "GET", ":scheme" "http", ":path" "/", ":authority" "example.test", "x"]
    room = 4096 - sum(len(field) + 32 for field in others)
    assert [proxy.get("/", {"x": "a" * size}).status for size in (room, room + 1)] == [200, 431]


@pytest.mark.parametrize("limit, make", [
    (MAX_HEADER, lambda size: padded(lambda pad: response(b"", {"X": pad}), size)),
    (1024, lambda count: response(b"", fields(count - 1))),
], ids=["bytes", "fields"])
def test_a_responses_head(start_backend, start_proxy, limit, make):
    proxy = start_proxy(start_backend(lambda peer, seen: peer.send(make(int(seen.target[1:])))))
    assert proxy.get(f"/{limit}").status == 200
    refusal = proxy.get(f"/{limit + 1}")
    assert (refusal.status, refusal.proxy_error) == (502, "http_response_header_section_size")


def test_what_a_trusted_proxy_may_say(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients=BEHIND_A_PROXY)
    for past in (0, 1):
        hops = ["192.0.2.1", *(f"10.0.0.{number}" for number in range(1, 32 + past))]
        proxy.get("/", {"X-Forwarded-For": ", ".join(hops), "X-Request-Id": "i" * (128 + past)})
    at, beyond = backend.requests
    assert (at["X-Real-IP"], at["X-Request-Id"]) == ("192.0.2.1", "i" * 128)
    assert beyond["X-Real-IP"] == "10.0.0.1" and "i" not in beyond["X-Request-Id"]


def test_a_proxy_protocol_header(start_backend, start_proxy):
    def header(size):
        addresses = bytes([192, 0, 2, 1, 127, 0, 0, 1, 0, 1, 0, 80])
        padding = size - len(addresses) - 3
        return b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + struct.pack("!H12sBH", size, addresses, 4, padding) + \
            bytes(padding)

    backend = start_backend()
    proxy = start_proxy(backend, clients=BEHIND_A_PROXY)
    proxy.reload({"listeners": [{"address": f"127.0.0.1:{proxy.port}", "proxy_protocol": True}]})
    assert proxy.connect().send(header(4096)).get().status == 200
    assert proxy.connect().send(header(4097) + request()).is_closed()
    assert [seen["X-Real-IP"] for seen in backend.requests] == ["192.0.2.1"]


def test_ranges(start_daemon, mode, folder):
    (folder / "file").write_bytes(bytes(100))
    proxy = start_daemon({"io": mode.io, "routes": [{"files": str(folder)}]})
    for count, status in ((32, 206), (33, 200)):
        ranges = ",".join(f"{2 * number}-{2 * number}" for number in range(count))
        assert proxy.get("/file", {"Range": f"bytes={ranges}"}).status == status


@pytest.mark.parametrize("size, coding", [(255, None), (256, "gzip")])
def test_the_smallest_body_that_is_compressed(start_backend, start_proxy, size, coding):
    backend = start_backend(replies(response(b"x" * size, {"Content-Type": "text/plain"})))
    proxy = start_proxy(backend, route={"compress": True})
    assert proxy.get("/", {"Accept-Encoding": "gzip"})["Content-Encoding"] == coding
