"""Requests and responses on a backend with `protocol: http2`."""
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EVERY_PROTOCOL, SANITIZED, anonymous_rss, request, wait_until
from harness.frames import (DATA, END_STREAM, HEADERS, INITIAL_WINDOW, MAX_LIST, MAX_STREAMS, NO_ERROR,
                            PADDED, SETTINGS, TABLE_SIZE, frame, setting)
from harness.http2_backend import echo
from harness.http2_fixtures import Http2Node
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, over
from harness.queues import wait_for_load
from harness.websocket import UPGRADE

pytest_plugins = ["harness.http2_fixtures"]

MIB = 1 << 20
BOTH_VERSIONS = over(PLAIN_HTTP1, PLAIN_HTTP2)
BOTH_TRANSPORTS = pytest.mark.parametrize("tls", [False, True], ids=["h2c", "h2"])
STREAMED = {"buffer_request": False, "buffer_response": False}


@EVERY_PROTOCOL
def test_a_request_and_its_response(start_h2, start_h2_proxy, client_protocol):
    server = start_h2(tls=client_protocol.is_tls)
    client = start_h2_proxy(server).connect().begin("PUT", "/a%20b?c", {"X-Mixed-Case": "Yes"}, b"data")
    stream = server.take()
    assert (stream.method, stream.target, stream.read_all()) == ("PUT", "/a%20b?c", b"data")
    expected = {":authority": "example.test", ":scheme": client_protocol.scheme, "x-mixed-case": "Yes",
                "content-length": "4", "x-forwarded-for": "127.0.0.1",
                "x-forwarded-proto": client_protocol.scheme}
    assert expected.items() <= stream.head.items() and "x-request-id" in stream.head
    stream.answer(b"made", [("set-cookie", "a=1"), ("set-cookie", "b=2")], 201)
    answer = client.read_response()
    assert (answer.status, answer.body, answer.all("Set-Cookie")) == (201, b"made", ["a=1", "b=2"])
    assert "Date" in answer


def test_an_http10_client_gets_a_body_that_ends_with_the_connection(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server).connect().send(request(version="1.0", host=None))
    stream = server.take().send_head({":status": 103}).send_head({":status": 200}).send(b"one ")
    head = client.read_head()
    stream.send(b"two").send_head({"x-sum": 7}, end=True)
    assert (head.status, head["Transfer-Encoding"], client.read_to_end()) == (200, None, b"one two")
    assert stream.head.get(":authority") != ""


def test_no_header_of_a_connection_reaches_the_server(start_h2, start_h2_proxy):
    server = start_h2(echo)
    proxy = start_h2_proxy(server, route={"buffer_request": False})
    fields = {"Connection": "x-hop", "X-Hop": "1", "Keep-Alive": "timeout=5", "TE": "gzip, trailers",
              "Proxy-Connection": "keep-alive"}
    client = proxy.connect().begin_unsized(fields=fields).send_body(b"a").end_body()
    assert client.read_response().body == b"a"
    assert proxy.get("/socket", UPGRADE).body == b"/socket"
    for stream in server.requests:
        assert not {"connection", "x-hop", "keep-alive", "proxy-connection", "transfer-encoding",
                    "upgrade"} & stream.head.keys()
        assert stream.head.get("te", "trailers") == "trailers"


def test_a_routes_rules_apply(start_h2, start_h2_proxy):
    server = start_h2(lambda stream: stream.answer(b"a" * 5000, {"content-type": "text/plain", "x-old": 1}))
    proxy = start_h2_proxy(server, route={
        "path": "/api", "strip_prefix": True, "compress": True, "response_headers": {"remove": ["X-Old"]},
        "request_headers": {"set": {"Host": "inner.test", "X-Set": "$scheme"}}})
    answer = proxy.get("/api/x", {"Accept-Encoding": "gzip"})
    assert (answer["Content-Encoding"], answer["X-Old"]) == ("gzip", None)
    head = server.take().head
    assert (head[":path"], head[":authority"], head["x-set"]) == ("/x", "inner.test", "http")
    assert head.get("host", "inner.test") == "inner.test"


def test_a_server_on_a_unix_socket(start_h2, start_h2_proxy, folder):
    assert start_h2_proxy(start_h2(echo, path=folder / "app.sock")).get("/here").body == b"/here"


@BOTH_VERSIONS
@pytest.mark.parametrize("route, tls", [({}, False), (STREAMED, True)], ids=["buffered-h2c", "streamed-h2"])
def test_bodies_of_any_size_go_both_ways(start_h2, start_h2_proxy, route, tls):
    server = start_h2(echo, tls=tls)
    client = start_h2_proxy(server, route=route, buffers={"memory": "2MiB"}).connect()
    for size in 1, 16384, 16385, 65536, 5 * MIB:
        body = os.urandom(size)
        assert client.ask("POST", body=body).body == body
    assert client.begin_unsized().send_body(body).end_body().read_response().body == body
    assert server.requests[-1].head.get("content-length") == (None if route else str(len(body)))
    assert len(server.links) == (2 if route else 1), "only a body that may have trailers has its own"


@BOTH_VERSIONS
def test_streamed_bodies_pass_piece_by_piece_with_their_trailers(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server, route=STREAMED).connect().begin_unsized().send_body(b"up")
    stream = server.take()
    assert stream.read() == b"up"
    client.end_body({"X-Sum": "1"})
    assert stream.trailers == {"x-sum": "1"}
    stream.send_head({":status": 200}).send(b"down")
    answer = client.read_head()
    pieces = client.body_pieces(answer)
    assert next(pieces) == b"down"
    stream.send_head({"x-sum": 2}, end=True)
    assert (list(pieces), answer.trailers) == ([], [("x-sum", "2")])


@BOTH_VERSIONS
def test_a_buffered_request_loses_its_trailers_and_its_response_keeps_them(start_h2, start_h2_proxy):
    server = start_h2(lambda stream: stream.answer(stream.read_all(), trailers={"x-sum": 2}))
    client = start_h2_proxy(server).connect()
    answer = client.begin_unsized().send_body(b"abc").end_body({"X-Sum": "1"}).read_response()
    assert (answer.body, answer.trailers, server.take().trailers) == (b"abc", [("x-sum", "2")], {})


@BOTH_VERSIONS
def test_trailers_forge_nothing(start_h2, start_h2_proxy):
    server = start_h2(lambda stream: stream.answer(stream.read_all(), trailers={"x-secret": 1, "x-sum": 2}))
    client = start_h2_proxy(server, route={**STREAMED, "request_headers": {"set": {"X-User": "ann"}},
                                           "response_headers": {"remove": ["X-Secret"]}}).connect()
    forged = {"X-User": "root", "X-Forwarded-For": "192.0.2.1", "Authorization": "a", "X-Sum": "1"}
    answer = client.begin_unsized().send_body(b"abc").end_body(forged).read_response()
    assert (server.take().trailers, answer.trailers) == ({"x-sum": "1"}, [("x-sum", "2")])


@BOTH_VERSIONS
def test_responses_without_a_body_leave_both_connections_in_use(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server).connect()
    for method, status, fields in [("HEAD", 200, {"content-length": 5}), ("HEAD", 200, {}), ("GET", 204, {}),
                                   ("GET", 304, {"content-length": 5}), ("GET", 200, {}), ("POST", 201, {})]:
        client.begin(method)
        stream = server.take().answer(b"", fields, status)
        answer = client.read_response(method)
        assert (answer.status, answer.body, stream.read_all()) == (status, b"", b"")
        assert method == "POST" or stream.frames == [HEADERS]
        assert method != "HEAD" or answer["Content-Length"] == ("5" if fields else None)
    assert len(server.links) == 1


@BOTH_VERSIONS
def test_interim_responses_pass_but_for_100(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server).connect().begin()
    stream = server.take().send_head({":status": 100}).send_head({":status": 103, "link": "</a>"})
    hint = client.read_response()
    assert (hint.status, hint["Link"]) == (103, "</a>")
    stream.answer()
    assert client.read_response().body == b"ok"


def test_large_heads_padding_and_unknown_frames(start_h2, start_h2_proxy):
    server, long = start_h2(settings={TABLE_SIZE: 0}), "x" * 40_000
    client = start_h2_proxy(server).connect().begin(fields={"X-Long": long})
    stream = server.take()
    assert stream.head["x-long"] == long
    stream.send_head({":status": 200, "x-long": long, "content-length": 2})
    stream.link.send(frame(0xEE, 0, stream.id, b"?"),
                     frame(DATA, PADDED | END_STREAM, stream.id, b"\2ok\0\0"))
    answer = client.read_response()
    assert (answer["X-Long"], answer.body) == (long, b"ok")


def test_a_window_that_opens_by_settings(start_h2, start_h2_proxy):
    server = start_h2(echo, {INITIAL_WINDOW: 0})
    client = start_h2_proxy(server).connect()
    assert client.get().status == 200
    client.begin("POST", body=b"x" * 1000)
    server.wait_for_requests(2)
    [link] = server.links
    link.ping()
    assert not server.requests[1].body
    link.send(frame(SETTINGS, payload=setting(INITIAL_WINDOW, 100)))
    assert client.read_response().body == b"x" * 1000


def test_headers_over_the_servers_limit_get_431(start_h2, start_h2_proxy):
    server = start_h2(echo, {MAX_LIST: 2000})
    proxy = start_h2_proxy(server)
    assert [proxy.get("/", {"X-Long": "x" * size}).status for size in (500, 2000, 500)] == [200, 431, 200]
    assert (len(server.requests), len(server.links)) == (2, 1)


@BOTH_VERSIONS
@pytest.mark.parametrize("status", [200, 413])
def test_an_early_answer_that_ends_with_a_harmless_reset(start_h2, start_h2_proxy, status):
    def script(stream):
        stream.answer(b"early", status=status).reset(NO_ERROR)

    server = start_h2(script)
    proxy = start_h2_proxy(server)
    for _ in range(2):
        answer = proxy.ask("POST", body=bytes(MIB))
        assert (answer.status, answer.body) == (status, b"early")
    wait_for_load(proxy, 0, 0)
    assert (len(server.requests), len(server.links)) == (2, 1)


def test_after_an_early_refusal_the_rest_of_the_body_is_not_sent(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server).connect().begin("POST", body=bytes(MIB))
    stream = server.take().answer(b"no", status=403)
    assert client.read_response().status == 403
    stream.wait_for_reset()
    assert not stream.has_ended


@BOTH_VERSIONS
def test_after_an_early_success_the_rest_of_the_body_is_sent(start_h2, start_h2_proxy):
    server, body = start_h2(), os.urandom(MIB)
    client = start_h2_proxy(server).connect().begin("POST", body=body)
    stream = server.take().answer(b"accepted", status=202)
    assert client.read_head().status == 202
    assert stream.read_all() == body


def test_a_body_that_the_client_cuts_short_never_looks_whole(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server, route=STREAMED).connect().begin_unsized().send_body(b"part")
    stream = server.take()
    assert stream.read() == b"part"
    client.close()
    stream.wait_for_reset()
    assert not stream.has_ended


def hold_streams(proxy, server, dial, count):
    """Returns the client's streams and the server's, once `count` are at the server."""
    caller = dial(proxy)
    asked = [caller.begin("GET", f"/{index}") for index in range(count)]
    return asked, [server.take() for _ in asked]


@pytest.mark.parametrize("limit, count, shares", [(1000, 120, [20, 100]), (3, 8, [2, 3, 3])])
def test_streams_share_connections_within_the_limit(start_h2, start_h2_proxy, dial, limit, count, shares):
    server = start_h2(settings={MAX_STREAMS: limit})
    asked, held = hold_streams(start_h2_proxy(server), server, dial, count)
    assert sorted(sum(each.link is link for each in held) for link in {each.link for each in held}) == shares
    for stream in reversed(held):
        echo(stream)
    assert [each.read_all() for each in asked] == [b"/%d" % index for index in range(count)]
    assert len(server.requests) == count


def test_a_first_burst_loses_no_streamed_body_to_a_limit_not_yet_known(start_h2, start_h2_proxy, dial):
    server = start_h2(echo, {MAX_STREAMS: 2})
    proxy = start_h2_proxy(server, route=STREAMED)
    caller = dial(proxy)
    with proxy.paused_worker():
        asked = [caller.begin("POST", end=False).send(b"%d" % index, end=True) for index in range(20)]
    assert [each.read_all() for each in asked] == [b"%d" % index for index in range(20)]
    assert len(server.requests) == 20


def test_a_limit_that_falls_is_obeyed(start_h2, start_h2_proxy, dial):
    server = start_h2()
    proxy = start_h2_proxy(server)
    [asked], [first] = hold_streams(proxy, server, dial, 1)
    first.link.send(frame(SETTINGS, payload=setting(MAX_STREAMS, 1))).ping()
    server.script = echo
    assert proxy.get().status == 200 and server.take().link is not first.link
    echo(first)
    assert asked.status == 200


def test_keepalive_closes_only_a_connection_with_no_stream(start_h2, start_h2_proxy, dial):
    server = start_h2(settings={MAX_STREAMS: 1})
    proxy = start_h2_proxy(server, backend={"keepalive": "100ms"})
    asked, (done, busy) = hold_streams(proxy, server, dial, 2)
    echo(done)
    done.link.wait_closed()
    echo(busy)
    assert [each.status for each in asked] == [200, 200] and busy.link.wait_closed()


@pytest.mark.parametrize("route", [{"buffer_response": False}, {}], ids=["live", "spool full"])
def test_slow_clients_stall_no_other_stream(start_h2, start_h2_proxy, route):
    server, large = start_h2(echo), os.urandom(2 * MIB)
    proxy = start_h2_proxy(server, route=route, buffers={"memory": "4MiB", "disk": "4MiB"})
    assert proxy.ask("POST", body=large).body == large
    [worker] = proxy.worker_pids()
    before, server.script = anonymous_rss(worker), None
    server.take()
    slow = [proxy.connect(receive_buffer=16384).begin("GET", f"/{index}") for index in range(10)]
    streams = sorted((server.take().send_head({":status": 200}) for _ in slow), key=lambda each: each.target)
    with ThreadPoolExecutor(len(streams)) as pool:
        assert max(pool.map(lambda stream: stream.fill(32 * MIB), streams)) < 16 * MIB
    assert SANITIZED or anonymous_rss(worker) - before < 12 * MIB
    server.script = lambda stream: stream.answer(large)
    assert proxy.get().body == large and len(server.links) == 1
    threading.Thread(target=streams[0].send, args=(large, True), daemon=True).start()
    assert slow[0].read_response().body == bytes(streams[0].sent - len(large)) + large


def test_the_spool_frees_the_server_from_a_slow_client(start_h2, start_h2_proxy):
    body = os.urandom(8 * MIB)
    server = start_h2(lambda stream: stream.answer(body))
    proxy = start_h2_proxy(server, buffers={"memory": "1MiB"})
    client = proxy.connect(receive_buffer=16384).begin()
    stream = server.take()
    wait_until(lambda: stream.sent == len(body), "the server to send it all")
    wait_for_load(proxy, 0, 0)
    assert client.read_response().body == body


def test_an_upload_that_the_server_leaves_unread_stalls_no_other(start_h2, start_h2_proxy):
    server, body = start_h2(), os.urandom(2 * MIB)
    proxy = start_h2_proxy(server)
    client = proxy.connect().begin("POST", body=body)
    unread, server.script = server.take(), echo
    assert proxy.ask("POST", body=body).body == body and len(server.links) == 1
    echo(unread)
    assert client.read_response().body == body


@pytest.fixture
def node(cleanup, server_certificate, tls):
    server = Http2Node(server_certificate if tls else None)
    cleanup.callback(server.close)
    server.wait_ready()
    return server


@BOTH_TRANSPORTS
def test_node(node, start_h2_proxy, dial):
    proxy, body = start_h2_proxy(node, route=STREAMED), os.urandom(2 * MIB)
    stream = dial(proxy).begin("POST", "/echo", end=False)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: stream.send(body).send_head({"x-sum": 1}, end=True))
        assert (stream.read_all(), stream.trailers) == (body, {"x-sum": "1"})
    client = proxy.connect()
    assert (client.get("/hints")["Link"], client.read_response().body) == ("</a.css>", b"page")


@BOTH_TRANSPORTS
def test_no_post_is_lost_or_run_twice_as_node_closes_its_connections(node, start_h2_proxy):
    proxy, names = start_h2_proxy(node), [str(index) for index in range(150)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda name: proxy.ask("POST", f"/once?{name}", body=b"x"), names))
    assert [answer.body.decode() for answer in answers] == names
    seen = json.loads(proxy.get("/runs").body)
    assert seen["runs"] == dict.fromkeys(names, 1) and seen["sessions"] > 10
