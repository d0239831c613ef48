"""Well-formed requests, in every shape that HTTP allows."""
import random

import pytest
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, MATRIX, Gate, chunked, echo, request, response

CHUNKED = {"Transfer-Encoding": "chunked"}


@MATRIX
def test_any_method_is_forwarded(site):
    proxy, backend = site
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "M-SEARCH", "purge"]
    client = proxy.connect()
    assert [client.ask(method, body=method.encode()).body.decode() for method in methods] == methods
    assert [seen.line for seen in backend.requests] == [f"{method} / HTTP/1.1" for method in methods]


@MATRIX
def test_bodies_of_every_size_pass_intact(site):
    client = site[0].connect()
    for size in (1, 255, 4095, 4096, 4097, 65536, 262143, 262145, 3_000_001):
        body = random.Random(size).randbytes(size)
        assert client.ask("POST", body=body).body == body, size


@MATRIX
def test_an_empty_post_keeps_its_length(site):
    proxy, backend = site
    assert proxy.ask("POST", body=b"").status == 200
    assert backend.requests[0]["Content-Length"] == "0"


@LOOP_DISPATCH
def test_a_request_may_arrive_a_byte_at_a_time(site):
    client = site[0].connect()
    for byte in request("POST", "/slow", CHUNKED, chunked(b"one ", b"two", trailers={"X-Sum": "1"})):
        assert not client.has_input(within=0.001)
        client.send(bytes([byte]))
    assert client.read_response().body == b"one two"


def test_pipelined_requests_are_answered_in_order(site):
    client = site[0].connect()
    shapes = [
        lambda text: request("GET", text.decode()),
        lambda text: request("POST", body=text),
        lambda text: request("PUT", "/", CHUNKED, chunked(text[:1], text[1:])),
    ]
    texts = [b"/%d" % number for number in range(90)]
    client.send(b"".join(shapes[number % 3](text) for number, text in enumerate(texts)))
    assert [client.read_response().body for _ in texts] == texts


@LOOP_DISPATCH
def test_a_blank_line_before_a_request_is_ignored(site):
    assert site[0].connect().send(b"\r\n" + request("GET", "/after")).read_response().body == b"/after"


@LOOP_DISPATCH
def test_connection_close_ends_the_connection_and_what_follows(site):
    proxy, backend = site
    client = proxy.connect().send(request(fields={"Connection": "close"}) + request("GET", "/ignored"))
    assert client.read_response()["Connection"] == "close"
    assert client.is_closed()
    assert [seen.target for seen in backend.requests] == ["/"]


def test_a_half_closed_client_gets_the_full_response(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    client = start_proxy(backend).connect().send(request("POST", body=b"x" * 100_000))
    client.half_close()
    backend.wait_for_requests()
    gate.open()
    assert client.read_response().body == b"x" * 100_000
    assert client.is_closed()


def test_a_chunked_upload_arrives_decoded_with_a_length(site):
    proxy, backend = site
    body = b'5;name="quoted;value"\r\nhello\r\n00A\r\n, chunked!\r\n' + chunked(trailers={"X-Sum": "1"})
    assert proxy.ask("POST", "/", CHUNKED, body).status == 200
    [seen] = backend.requests
    assert (seen.body, seen["Content-Length"]) == (b"hello, chunked!", "15")
    assert "Transfer-Encoding" not in seen and "X-Sum" not in seen


def test_the_backend_gets_only_complete_requests(start_backend, start_proxy):
    backend = start_backend(read_body=False)
    proxy = start_proxy(backend)
    client = proxy.connect().send(request("POST", "/partial", body=b"x" * 100_000)[:-1])
    assert proxy.get("/first").status == 200
    client.half_close()
    client.read_to_end()
    assert proxy.get("/second").status == 200
    assert [seen.target for seen in backend.requests] == ["/first", "/second"]


@MATRIX
def test_a_streamed_upload_goes_on_as_it_arrives_with_its_trailers(start_backend, start_proxy):
    def script(peer, seen):
        for piece in peer.body_pieces(seen):
            seen.body += piece
            if seen.body == b"first":
                peer.send(response(None, status=103))
        echo(peer, seen)

    backend = start_backend(script, read_body=False)
    client = start_proxy(backend, route={"buffer_request": False}).connect()
    client.begin_unsized().send_body(b"first")
    assert client.read_response().status == 103
    client.send_body(b" second").end_body({"x-sum": "12"})
    assert client.read_response().body == b"first second"
    assert backend.requests[0].trailers == [("x-sum", "12")]


@MATRIX
def test_trailers_cannot_forge_what_the_route_sets_or_removes(start_backend, start_proxy):
    rules = {"set": {"X-User": "guest"}, "remove": ["X-Admin"]}
    proxy = start_proxy(backend := start_backend(), route={"buffer_request": False, "request_headers": rules})
    client = proxy.connect()
    client.begin_unsized().send_body(b"body").end_body({"x_user": "root", "x-admin": "1", "x-sum": "4"})
    assert client.read_response().status == 200
    assert (backend.requests[0]["X-User"], backend.requests[0].trailers) == ("guest", [("x-sum", "4")])


@MATRIX
@pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "streamed"])
def test_expect_gets_100_at_once(start_backend, start_proxy, buffered):
    client = start_proxy(start_backend(), route={"buffer_request": buffered}).connect()
    assert client.ask("POST", "/", {"Expect": "100-Continue", "Content-Length": 4}).status == 100
    assert client.send_body(b"body").read_response().body == b"body"


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_expect_gets_the_final_status_when_that_is_known(site):
    assert site[0].ask("POST", "/", {"Expect": "100-continue", "Content-Length": 1 << 40}).status == 413


def test_an_http_1_0_request_needs_no_host_and_closes(site):
    proxy, backend = site
    client = proxy.connect()
    assert client.get("/old", version="1.0", host=None).body == b"/old"
    assert client.is_closed()
    assert backend.requests[0].line == "GET /old HTTP/1.1" and "Host" in backend.requests[0]


@LOOP_DISPATCH
def test_an_http_1_0_client_may_ask_for_keep_alive(site):
    client = site[0].connect()
    for _ in range(2):
        assert client.get("/", {"Connection": "Keep-Alive"}, version="1.0")["Connection"] == "keep-alive"


@LOOP_DISPATCH
def test_an_http_1_0_client_gets_no_100(site):
    assert site[0].ask("POST", "/", {"Expect": "100-continue"}, b"body", version="1.0").status == 200


@MATRIX
def test_the_target_goes_on_byte_for_byte(site):
    proxy, backend = site
    targets = ["/api/queues/%2F/q", "/?a=1;b=2", "/a?", "/a//b/", "/%41%2f%7e+b", "/a?b=/../c",
               "/a..b/...", "/?q=[1]|{2}"]
    assert [proxy.get(target).status for target in targets] == [200] * len(targets)
    assert [seen.target for seen in backend.requests] == targets


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_dot_segments_are_resolved(site):
    resolved = {"/a/../b": "/b", "/a/./b": "/a/b", "/a/%2e%2E/b?c=..": "/b?c=..", "/a/b/..": "/a/"}
    assert {target: site[0].get(target).body.decode() for target in resolved} == resolved


@LOOP_DISPATCH
def test_an_absolute_target_overrides_host(site):
    proxy, backend = site
    assert proxy.get("http://target.test:81/path?query", host="other.test").status == 200
    assert (backend.requests[0].target, backend.requests[0]["Host"]) == ("/path?query", "target.test:81")


@MATRIX
def test_options_may_ask_about_the_whole_server(site):
    assert site[0].ask("OPTIONS", "*").body == b"*"
