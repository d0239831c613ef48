"""Bad input gets its status and a closed connection, and reaches no backend."""
import contextlib

import pytest
from harness import LOOP_DISPATCH, chunked, replies, request, response

CHUNKED = {"Transfer-Encoding": "chunked"}


def with_lines(*lines):
    return b"POST / HTTP/1.1\r\nHost: a\r\n" + b"".join(line + b"\r\n" for line in lines) + b"\r\n0\r\n\r\n"


REFUSED = {
    "two lengths": (400, with_lines(b"Content-Length: 5", b"Content-Length: 0")),
    "a list of lengths": (400, with_lines(b"Content-Length: 5, 0")),
    "length with chunked": (400, with_lines(b"Content-Length: 5", b"Transfer-Encoding: chunked")),
    "signed length": (400, with_lines(b"Content-Length: +1")),
    "negative length": (400, with_lines(b"Content-Length: -1")),
    "empty length": (400, with_lines(b"Content-Length:")),
    "overflowing length": (400, with_lines(b"Content-Length: 18446744073709551621")),
    "chunked not last": (400, with_lines(b"Transfer-Encoding: chunked, gzip")),
    "chunked in HTTP/1.0": (400, request("POST", "/", CHUNKED, chunked(), version="1.0")),
    "unknown coding": (501, with_lines(b"Transfer-Encoding: rot13, chunked")),
    "space before a colon": (400, with_lines(b"Content-Length : 5")),
    "no colon": (400, with_lines(b"Nonsense")),
    "no name": (400, with_lines(b": value")),
    "NUL in a value": (400, with_lines(b"X-A: a\0b")),
    "CR in a value": (400, with_lines(b"X-A: a\rb")),
    "bare LF in a field": (400, with_lines(b"X-A: a\nX-B: b")),
    "mixed line ends": (400, b"GET / HTTP/1.1\nHost: a\r\n\n"),
    "control in a coding": (400, with_lines(b"Transfer-Encoding: \vchunked")),
    "control in the target": (400, request("GET", "/a\x01")),
    "folded line": (400, with_lines(b"X-A: a", b" b")),
    "two hosts": (400, with_lines(b"Host: b")),
    "no host": (400, request(host=None)),
    "invalid host": (400, request(host="a b/c")),
    "space in the target": (400, request("GET", "/a b")),
    "relative target": (400, request("GET", "a")),
    "hidden dot segment": (400, request("GET", "/admin/..%2fpublic")),
    "encoded NUL": (400, request("GET", "/a%00b")),
    "bad method": (400, request("G(T")),
    "no version": (400, b"GET /\r\n\r\n"),
    "TLS hello": (400, b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n"),
    "HTTP/2.0": (505, request(version="2.0")),
    "CONNECT": (501, request("CONNECT", "example.test:443", host="example.test:443")),
    "unknown expectation": (417, request("POST", "/", {"Expect": "miracles"}, b"body")),
    "chunk size not hexadecimal": (400, request("POST", "/", CHUNKED, b"0x1\r\na\r\n0\r\n\r\n")),
    "overflowing chunk size": (400, request("POST", "/", CHUNKED, b"10000000000000001\r\na\r\n0\r\n\r\n")),
    "chunk longer than its size": (400, request("POST", "/", CHUNKED, b"1\r\nab\r\n0\r\n\r\n")),
    "bare LF in a chunk line": (400, request("POST", "/", CHUNKED, b"1;a\nb\r\n0\r\n\r\n")),
    "long target": (414, request("GET", "/" + "a" * 70_000)),
    "long field": (431, request(fields={"Cookie": "a" * 70_000})),
    "many fields": (431, request(fields=[("X-A", "a" * 100)] * 1000)),
}


@pytest.mark.parametrize("case", REFUSED)
@LOOP_DISPATCH
def test_refusal(site, case):
    proxy, backend = site
    status, data = REFUSED[case]
    client = proxy.connect().send(data + request("GET", "/smuggled"))
    reply = client.read_response()
    assert reply.status == status
    assert reply.proxy_error and reply["Content-Type"].startswith("text/plain") and 0 < len(reply.body) < 500
    assert client.is_closed()
    assert proxy.get("/next").status == 200
    assert [seen.target for seen in backend.requests] == ["/next"]


@LOOP_DISPATCH
def test_a_bad_request_waits_its_turn_in_a_pipeline(site):
    client = site[0].connect().send(request() + request(host=None))
    assert [client.read_response().status for _ in range(2)] == [200, 400]


@LOOP_DISPATCH
def test_a_refused_head_request_gets_no_body(site):
    client = site[0].connect()
    assert client.ask("HEAD", "/", {"Content-Length": 1 << 40}).status == 413
    assert client.read_to_end() == b""


@LOOP_DISPATCH
def test_max_header(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"max_header": "2KiB"})
    assert proxy.get("/", {"Cookie": "a" * 1900}).status == 200
    assert proxy.get("/", {"Cookie": "a" * 2100}).status == 431
    assert proxy.get("/" + "a" * 2100).status == 414
    proxy.wait_for_log("max_header")


@LOOP_DISPATCH
def test_max_body_is_exact_in_either_framing(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients={"max_body": 1000})
    for size, status in ((1000, 200), (1001, 413)):
        assert proxy.ask("POST", body=b"x" * size).status == status
        assert proxy.ask("POST", "/", CHUNKED, chunked(b"x" * 500, b"x" * (size - 500))).status == status
    assert len(backend.requests) == 2
    proxy.wait_for_log("max_body")


@LOOP_DISPATCH
def test_a_route_may_have_its_own_max_body(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"max_body": 10}, route={"max_body": 100})
    assert [proxy.ask("POST", body=b"x" * size).status for size in (100, 101)] == [200, 413]


@LOOP_DISPATCH
def test_a_client_that_is_still_sending_reads_its_refusal(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"max_body": "1KiB"})
    assert proxy.ask("POST", body=bytes(12_000_000)).status == 413


def test_a_backends_early_refusal_of_a_streamed_upload_is_passed_on(start_backend, start_proxy):
    backend = start_backend(replies(response(b"too large", status=413), close=True), read_body=False)
    client = start_proxy(backend, route={"buffer_request": False}).connect()
    with contextlib.suppress(ConnectionError):
        client.send(request("POST", body=bytes(28_000_000)))
    reply = client.read_response()
    assert (reply.status, reply.body, reply.proxy_error) == (413, b"too large", None)
