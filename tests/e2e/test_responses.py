"""What backends send, and what clients get."""
import email.utils

import pytest
from harness import HTTP1_MATRIX, MATRIX, Closed, chunked, replies, response, wait_until

CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.fixture
def proxy_to(start_backend, start_proxy):
    """A daemon whose backend answers every request with these bytes."""
    return lambda data, close=False, **settings: start_proxy(start_backend(replies(data, close)), **settings)


def test_status_and_fields_pass_but_hop_by_hop_fields_do_not(proxy_to):
    kept = [("X-A", "1"), ("Date", "Sun, 06 Nov 1994 08:49:37 GMT"), ("X-A", "2")]
    hop = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5")]
    reply = proxy_to(response(b"tea", kept + hop, status=418)).get()
    assert (reply.status, reply.body) == (418, b"tea")
    assert [field for field in reply.fields if field[0] in ("X-A", "Date", "X-Hop", "Keep-Alive")] == kept


@MATRIX
def test_a_missing_date_is_added(site):
    assert email.utils.parsedate_to_datetime(site[0].get()["Date"]).tzname() == "UTC"


def test_space_before_a_colon_is_removed(proxy_to):
    assert proxy_to(response(fields={"X-A ": "1"})).get()["X-A"] == "1"


@MATRIX
def test_head_keeps_its_length_and_the_connection(proxy_to):
    client = proxy_to(response(None, {"Content-Length": 1234})).connect()
    assert [client.ask("HEAD")["Content-Length"] for _ in range(3)] == ["1234"] * 3


@MATRIX
def test_204_and_304_have_no_body(start_backend, start_proxy):
    answers = {"/204": response(None, status=204), "/304": response(None, {"Content-Length": 9}, status=304),
               "/200": response()}
    client = start_proxy(start_backend(lambda peer, seen: peer.send(answers[seen.target]))).connect()
    assert [client.get(target).status for target in answers] == [204, 304, 200]


@MATRIX
def test_hints_are_relayed_in_order(proxy_to):
    hints = [response(None, {"Link": link}, status=103) for link in ("</a>", "</b>")]
    client = proxy_to(b"".join(hints) + response()).connect().begin()
    seen = [client.read_response() for _ in range(3)]
    assert [(reply.status, reply["Link"]) for reply in seen] == [(103, "</a>"), (103, "</b>"), (200, None)]


def test_an_http_1_0_client_gets_no_hints(proxy_to):
    hint = response(None, {"Link": "</a>"}, status=103)
    assert proxy_to(hint + response()).get(version="1.0").status == 200


@MATRIX
def test_trailers_are_forwarded_as_trailers(start_backend, start_proxy):
    backend = start_backend(replies(response(chunked(b"one", b"two", trailers={"x-sum": "6"}), CHUNKED)))
    client = start_proxy(backend).connect()
    for _ in range(2):
        reply = client.get("/", {"TE": "trailers", "Connection": "TE"})
        assert (reply.body, reply.trailers, reply["X-Sum"]) == (b"onetwo", [("x-sum", "6")], None)
    assert backend.requests[0]["TE"] == "trailers"


@MATRIX
def test_trailers_leave_out_what_the_route_sets_or_removes(proxy_to):
    body = chunked(b"one", trailers={"x-secret": "1", "x-sum": "3", "x-frame": "any"})
    rules = {"set": {"X-Frame": "none"}, "remove": ["X-Secret"]}
    proxy = proxy_to(response(body, CHUNKED), route={"response_headers": rules})
    assert proxy.get("/", {"TE": "trailers"}).trailers == [("x-sum", "3")]


def test_an_event_streams_trailers_stay_hidden_after_its_config_has_gone(start_backend, start_proxy):
    backend = start_backend(replies(response(None, {**CHUNKED, "Content-Type": "text/event-stream"})))
    proxy = start_proxy(backend, route={"response_headers": {"remove": ["X-Secret"]}})
    client = proxy.connect().begin("GET", "/", {"TE": "trailers"})
    wait_until(client.has_input, "the head")
    proxy.reload()
    backend.peers[0].send(chunked(b"data: 1\n\n", trailers={"x-secret": "1"}))
    reply = client.read_response()
    assert (reply.body, reply.trailers) == (b"data: 1\n\n", [])


@HTTP1_MATRIX
def test_an_http_1_0_client_gets_no_chunks(proxy_to):
    proxy = proxy_to(response(chunked(b"one", b"two", trailers={"X-Sum": "6"}), CHUNKED))
    reply = proxy.get("/", {"Connection": "keep-alive"}, version="1.0")
    assert (reply.body, reply["Transfer-Encoding"]) == (b"onetwo", None)


def test_an_http_1_0_backend_may_end_its_body_by_closing(proxy_to):
    client = proxy_to(response(None, version="1.0") + b"x" * 300_000, close=True).connect()
    for _ in range(2):
        assert client.get().body == b"x" * 300_000


@MATRIX
def test_bytes_go_out_as_they_arrive(start_backend, start_proxy):
    backend = start_backend(replies(response(b"early", {"Content-Length": 9})))
    client = start_proxy(backend).connect().begin()
    pieces = client.body_pieces(client.read_head())
    assert next(pieces) == b"early"
    backend.peers[0].send(b"late")
    assert list(pieces) == [b"late"]


@MATRIX
@pytest.mark.parametrize("start", [
    response(b"part", {"Content-Length": 100}),
    response(chunked(b"part", end=False), CHUNKED),
], ids=["length", "chunked"])
def test_a_body_cut_short_never_ends_cleanly(start_backend, start_proxy, start):
    backend = start_backend(replies(start))
    check_cut_short(backend, start_proxy(backend).connect().begin())


@HTTP1_MATRIX
def test_a_body_cut_short_resets_an_http_1_0_client(start_backend, start_proxy):
    backend = start_backend(replies(response(chunked(b"part", end=False), CHUNKED)))
    check_cut_short(backend, start_proxy(backend).connect().begin(version="1.0"))


def check_cut_short(backend, client):
    wait_until(client.has_input, "the response to begin")
    backend.peers[0].half_close()
    with pytest.raises((Closed, ConnectionResetError)):
        client.read_response()


def test_malformed_responses_give_502(start_backend, start_proxy):
    answers = {
        "/not-http": b"SSH-2.0-OpenSSH\r\n\r\n",
        "/bad-status": b"HTTP/1.1 20 OK\r\n\r\n",
        "/two-lengths": response(b"ok", [("Content-Length", 2), ("Content-Length", 1)]),
        "/bad-length": response(b"ok", {"Content-Length": "2x"}),
        "/nul": response(fields={"X-A": "a\0b"}),
        "/cr": response(fields={"X-A": "a\rb"}),
        "/unasked-101": response(None, {"Connection": "upgrade", "Upgrade": "websocket"}, status=101),
    }
    backend = start_backend(lambda peer, seen: peer.send(answers[seen.target]))
    proxy = start_proxy(backend)
    for target in answers:
        reply = proxy.get(target)
        assert reply.status == 502 and reply.proxy_error, target
    assert len(backend.peers) == len(backend.requests) == len(answers)


@MATRIX
def test_a_head_cut_short_gives_502(proxy_to):
    reply = proxy_to(b"HTTP/1.1 200 OK\r\nContent-Le", close=True).get()
    assert (reply.status, reply.proxy_error) == (502, "http_response_incomplete")


@MATRIX
def test_large_cookies_pass_each_on_its_own_line_up_to_the_limit(proxy_to):
    cookies = [f"c{number}={'x' * 4000}" for number in range(6)]
    proxy = proxy_to(response(fields=[("Set-Cookie", cookie) for cookie in cookies]))
    assert proxy.get().all("Set-Cookie") == cookies
    proxy.reload({"backends": {"app": {"max_header": "16KiB"}}})
    reply = proxy.get()
    assert (reply.status, reply.proxy_error) == (502, "http_response_header_section_size")
    proxy.wait_for_log("max_header")


def test_x_accel_redirect_is_a_logged_502(proxy_to):
    proxy = proxy_to(response(b"", {"X-Accel-Redirect": "/protected/file"}))
    assert proxy.get().status == 502
    proxy.wait_for_log("X-Accel-Redirect")
