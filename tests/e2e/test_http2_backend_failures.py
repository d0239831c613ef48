"""What goes wrong on a backend with `protocol: http2`: refusals, resets, lost connections and bad replies."""
import os

import pytest
from harness import Closed
from harness.frames import (CALM, CANCEL, CONTINUATION, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS,
                            INTERNAL, LARGEST, MAX_STREAMS, NO_ERROR, PUSH, REFUSED, SETTINGS, WINDOW, block,
                            frame, number)
from harness.http2_backend import echo, with_backup
from harness.http2_fixtures import ONE_LOOP
from harness.http2_link import Link
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, over
from harness.queues import pool_status, targets, wait_for_load
from test_tls_backends import TlsBackend

pytest_plugins = ["harness.http2_fixtures"]

BOTH_VERSIONS = over(PLAIN_HTTP1, PLAIN_HTTP2)
REFUSALS = pytest.mark.parametrize("refuse", [lambda stream: stream.reset(REFUSED),
                                              lambda stream: stream.link.go_away(0)],
                                   ids=["REFUSED_STREAM", "GOAWAY"])


def states(proxy):
    return [server["state"] for server in pool_status(proxy)["servers"]]


@REFUSALS
@pytest.mark.parametrize("size", [4, 1 << 20])
def test_a_refused_post_is_sent_again(start_h2, start_h2_proxy, refuse, size):
    server, body = start_h2(), os.urandom(size)
    client = start_h2_proxy(server, buffers={"memory": "1MiB"}).connect().begin("POST", body=body)
    stream = server.take()
    stream.read()
    refuse(stream)
    echo(server.take())
    assert client.read_response().body == body and len(server.requests) == 2


def test_goaway_divides_the_streams(start_h2, start_h2_proxy, dial):
    server = start_h2()
    caller = dial(start_h2_proxy(server))
    asked = [caller.begin("POST", f"/{index}") for index in range(4)]
    held, server.script = [server.take() for _ in asked], echo
    link = held[0].link
    link.go_away(LARGEST).ping()
    assert caller.begin("POST", "/later").status == 200 and server.take().link is not link
    link.go_away(held[1].id)
    assert {server.take().target, server.take().target} == {held[2].target, held[3].target}
    echo(held[0])
    echo(held[1])
    assert [each.read_all() for each in asked] == [b"/0", b"/1", b"/2", b"/3"]
    assert link.wait_closed() and len(server.requests) == 7


@REFUSALS
def test_a_streamed_body_is_sent_again_only_if_none_of_it_has_gone(start_h2, start_h2_proxy, refuse):
    server = start_h2()
    client = start_h2_proxy(server, route={"buffer_request": False}).connect().begin_unsized()
    refuse(server.take())
    stream = server.take()
    client.send_body(b"part")
    assert stream.read() == b"part"
    refuse(stream)
    assert client.read_response().status == 502 and len(server.requests) == 2


@REFUSALS
def test_a_server_that_refuses_everything_is_not_asked_for_ever(start_h2, start_h2_proxy, refuse):
    server = start_h2(refuse)
    proxy = start_h2_proxy(server)
    assert proxy.ask("POST", body=b"x").status in (502, 503, 504) and 2 <= len(server.requests) <= 30


@pytest.mark.parametrize("always", [False, True], ids=["once", "always"])
def test_a_goaway_that_comes_with_the_settings_is_a_refusal(start_h2, start_h2_proxy, monkeypatch, always):
    def greet(link, **options):
        if not always:
            monkeypatch.undo()
        return link.send(frame(SETTINGS), frame(GOAWAY, payload=number(LARGEST) + number(NO_ERROR)))

    server = start_h2(echo)
    proxy = start_h2_proxy(server, backend={"retries": 0})
    monkeypatch.setattr(Link, "greet", greet)
    assert (proxy.ask("POST", body=b"x").status, len(server.peers)) == (502 if always else 200, 2)


def test_a_server_that_allows_no_streams_is_not_flooded_with_connections(start_h2, start_h2_proxy):
    server = start_h2(settings={MAX_STREAMS: 0})
    proxy = start_h2_proxy(server, backend={"connect_timeout": "300ms", "response_timeout": "300ms"})
    assert proxy.get().status in (502, 503, 504) and len(server.peers) <= 30


@pytest.mark.parametrize("method, code, status, runs", [
    ("GET", INTERNAL, 200, 2), ("PUT", CALM, 200, 2), ("GET", NO_ERROR, 200, 2), ("GET", CANCEL, 502, 1),
    ("POST", INTERNAL, 502, 1)])
def test_a_reset_before_the_answer(start_h2, start_h2_proxy, method, code, status, runs):
    server, spare = start_h2(lambda stream: stream.reset(code)), start_h2(echo)
    answer = start_h2_proxy(server, backend=with_backup(server, spare)).ask(
        method, body=None if method == "GET" else b"x")
    assert (answer.status, len(server.requests), len(spare.requests)) == (status, 1, runs - 1)


def test_resets_eject_no_server(start_h2, start_h2_proxy):
    resetting = start_h2(lambda stream: stream.reset(INTERNAL))
    proxy = start_h2_proxy(resetting, start_h2(echo), backend={"balance": "round_robin", "eject": 1})
    assert sorted(proxy.ask("POST", body=b"x").status for _ in range(8)) == [200] * 4 + [502] * 4
    assert "ejected" not in states(proxy) and len(resetting.links) == 1


@BOTH_VERSIONS
@pytest.mark.parametrize("cut", [lambda stream: stream.reset(NO_ERROR), lambda stream: stream.reset(REFUSED),
                                 lambda stream: stream.link.drop()], ids=["NO_ERROR", "REFUSED", "dropped"])
def test_a_response_that_is_cut_short_never_looks_whole(start_h2, start_h2_proxy, cut):
    server = start_h2()
    client = start_h2_proxy(server).connect().begin()
    stream = server.take().send_head({":status": 200}).send(b"part")
    pieces = client.body_pieces(client.read_head())
    assert next(pieces) == b"part"
    cut(stream)
    with pytest.raises(ConnectionError):
        list(pieces)
    assert len(server.requests) == 1


@pytest.mark.parametrize("tls", [False, True], ids=["h2c", "h2"])
def test_each_request_on_a_dropped_connection_has_its_own_fate(start_h2, start_h2_proxy, dial, tls):
    server, spare = start_h2(tls=tls), start_h2(echo, tls=tls)
    proxy = start_h2_proxy(server, backend=with_backup(server, spare))
    caller = dial(proxy)
    get, post, begun = caller.begin("GET", "/get"), caller.begin("POST"), caller.begin("GET", "/begun")
    held, server.script = {stream.target: stream for stream in [server.take() for _ in range(3)]}, echo
    held["/begun"].send_head({":status": 200}).send(b"part")
    assert begun.read() == b"part"
    held["/begun"].link.drop()
    assert (get.read_all(), post.status, begun.wait_for_reset()) == (b"/get", 502, INTERNAL)
    assert targets(server)[3:] + targets(spare) == ["/get"]
    wait_for_load(proxy, 0, 0)


def test_a_post_that_goaway_had_accepted_is_not_sent_again(start_h2, start_h2_proxy):
    server = start_h2()
    client = start_h2_proxy(server).connect().begin("POST", body=b"x")
    stream = server.take()
    stream.link.go_away(stream.id, INTERNAL).drop()
    assert client.read_response().status == 502 and len(server.requests) == 1


def test_an_idle_connection_that_the_server_closed_is_replaced(start_h2, start_h2_proxy):
    server = start_h2(echo)
    proxy = start_h2_proxy(server, backend={"retries": 0})
    for count in range(1, 4):
        assert proxy.get().status == 200 and len(server.links) == count
        server.links[-1].drop()


def test_an_idle_connection_answers_pings_and_closes_on_goaway(start_h2, start_h2_proxy):
    server = start_h2(echo)
    proxy = start_h2_proxy(server)
    assert proxy.get().status == 200
    wait_for_load(proxy, 0, 0)
    [link] = server.links
    link.ping()
    assert proxy.get().status == 200 and server.links == [link]
    wait_for_load(proxy, 0, 0)
    assert link.go_away(LARGEST).wait_closed()


def head(*fields):
    return lambda stream: stream.send_head(fields, end=True)


def raw(kind, flags, payload):
    return lambda stream: stream.link.send(frame(kind, flags, stream.id, payload))


STATUS = (":status", 200)
MALFORMED = {
    "no status": head(("x", "a")),
    "two statuses": head(STATUS, STATUS),
    "long status": head((":status", 2000)),
    "status 101": lambda stream: stream.send_head({":status": 101}),
    "interim that ends": head((":status", 103)),
    "late pseudo-header": head(("x", "a"), STATUS),
    "request's pseudo-header": head(STATUS, (":path", "/")),
    "upper case": head(STATUS, ("X-Big", "a")),
    "colon in a name": head(STATUS, ("x: y", "a")),
    "line break": head(STATUS, ("x", "a\r\nset-cookie: b")),
    "NUL": head(STATUS, ("x", "a\0b")),
    "connection": head(STATUS, ("connection", "close")),
    "transfer-encoding": head(STATUS, ("transfer-encoding", "chunked")),
    "two lengths": head(STATUS, ("content-length", 0), ("content-length", 1)),
    "missing body": head(STATUS, ("content-length", 5)),
}


@ONE_LOOP
@pytest.mark.parametrize("flaw", MALFORMED)
def test_a_malformed_response_retires_its_connection(start_h2, start_h2_proxy, flaw):
    server = start_h2()
    proxy = start_h2_proxy(server)
    bystander = proxy.connect().begin("POST", "/bystander")
    other = server.take()
    client = proxy.connect().begin("POST")
    stream, server.script = server.take(), echo
    MALFORMED[flaw](stream)
    assert client.read_response().status == 502
    assert proxy.get().status == 200 and server.take().link is not stream.link
    echo(other)
    assert bystander.read_response().body == b"/bystander" and other.link.wait_closed()


@pytest.mark.parametrize("damage", [
    raw(DATA, END_STREAM, b"no head"), raw(HEADERS, END_HEADERS, b"\xff\xff\xff\xff\x0f"),
    raw(PUSH, END_HEADERS, number(2) + block([(":method", "GET")])), raw(WINDOW, 0, b"short")],
    ids=["data first", "HPACK", "push", "frame size"])
def test_a_broken_connection_gives_502(start_h2, start_h2_proxy, damage):
    server = start_h2()
    proxy = start_h2_proxy(server)
    client = proxy.connect().begin("POST")
    stream, server.script = server.take(), echo
    stream.link.ping()
    damage(stream)
    assert client.read_response().status == 502
    assert proxy.get().status == 200 and server.take().link is not stream.link


@BOTH_VERSIONS
@pytest.mark.parametrize("fields, finish", [
    ({"content-length": 9}, lambda stream: stream.send(b"", end=True)),
    ({"content-length": 5}, lambda stream: stream.send(b"excess", end=True)),
    ({}, head(("x", "a\r\n\r\nHTTP/1.1 200 OK"))),
    ({}, head(STATUS))], ids=["short", "long", "line break in a trailer", "second status"])
def test_a_malformed_end_cuts_the_response_off(start_h2, start_h2_proxy, fields, finish):
    server = start_h2()
    proxy = start_h2_proxy(server)
    client = proxy.connect().begin()
    stream, server.script = server.take().send_head({":status": 200, **fields}).send(b"part"), echo
    pieces = client.body_pieces(client.read_head())
    assert next(pieces) == b"part"
    finish(stream)
    with pytest.raises((Closed, ConnectionResetError)):
        list(pieces)
    assert proxy.get().status == 200 and server.take().link is not stream.link


@pytest.mark.parametrize("method, status", [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_a_body_that_must_not_be_never_reaches_the_client(start_h2, start_h2_proxy, method, status):
    server = start_h2()
    client = start_h2_proxy(server, backend={"retries": 0}).connect().begin(method)
    stream, server.script = server.take(), echo
    stream.link.send(frame(HEADERS, END_HEADERS, stream.id, block([(":status", str(status))])),
                     frame(DATA, END_STREAM, stream.id, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"))
    assert client.read_response(method).status in (status, 502)
    assert client.is_last or client.get("/next").body == b"/next"


def test_a_head_over_max_header_gets_502(start_h2, start_h2_proxy):
    server = start_h2(lambda stream: stream.answer(fields={"x-long": "x" * int(stream.target[1:])}))
    proxy = start_h2_proxy(server, backend={"max_header": "4KiB"})
    assert [proxy.get(f"/{size}").status for size in (3000, 5000, 3000)] == [200, 502, 200]


def test_but_one_within_it_may_come_in_many_frames(start_h2, start_h2_proxy):
    server, long = start_h2(), "x" * 3000
    client = start_h2_proxy(server).connect().begin()
    stream, fields = server.take(), block([(":status", "200"), ("x-long", long)])
    pieces = [frame(CONTINUATION, 0, stream.id, fields[at:at + 10]) for at in range(0, len(fields), 10)]
    stream.link.send(frame(HEADERS, END_STREAM, stream.id), *pieces,
                     frame(CONTINUATION, END_HEADERS, stream.id))
    assert client.read_response()["X-Long"] == long


def test_an_http1_server_is_named_as_the_mistake(gunicorn, start_h2_proxy):
    proxy = start_h2_proxy(gunicorn)
    assert proxy.get().status == 502
    proxy.wait_for_log(rf"backends\.app\.protocol.*server {gunicorn.address}")


@pytest.mark.parametrize("alpn", [["http/1.1"], []], ids=["http/1.1", "no ALPN"])
def test_so_is_a_tls_server_that_does_not_choose_h2(cleanup, server_certificate, start_h2_proxy, alpn):
    server = TlsBackend(server_certificate, lambda *_: None)
    cleanup.callback(server.close)
    server.context.set_alpn_protocols(alpn)
    proxy = start_h2_proxy(server.url)
    assert proxy.get().status == 502 and not server.requests
    proxy.wait_for_log(rf"backends\.app\.protocol.*server {server.address}")


def test_a_tls_server_is_verified(start_h2, start_h2_proxy):
    server = start_h2(echo, tls=True)
    answer = start_h2_proxy(server, backend={"tls": {}}).get()
    assert (answer.status, answer.proxy_error) == (502, "tls_certificate_error") and not server.requests


def test_response_timeout_ends_only_its_own_stream(start_h2, start_h2_proxy):
    server = start_h2()
    proxy = start_h2_proxy(server, routes=[{"path": "/hasty", "backend": "app", "response_timeout": "200ms"},
                                           {"backend": "app"}])
    patient = proxy.connect().begin()
    other = server.take()
    assert proxy.get("/hasty").status == 504 and server.take().wait_for_reset() == CANCEL
    echo(other)
    assert patient.read_response().status == 200 and len(server.requests) == 2


@BOTH_VERSIONS
def test_a_client_that_leaves_has_its_stream_reset(start_h2, start_h2_proxy):
    server = start_h2()
    proxy = start_h2_proxy(server)
    for has_begun in False, True:
        client = proxy.connect().begin()
        stream = server.take()
        if has_begun:
            stream.send_head({":status": 200}).send(b"part")
            client.read_head()
        client.reset()
        assert stream.wait_for_reset() == CANCEL
    wait_for_load(proxy, 0, 0)
    assert len(server.links) == 1


def test_the_first_client_may_leave_while_others_wait_for_its_connection(start_h2, start_h2_proxy, dial):
    server = start_h2(echo, tls=True, accepting=False)
    proxy = start_h2_proxy(server, backend={"connect_timeout": "20s"})
    caller = dial(proxy)
    first, second = caller.begin("POST", "/first"), caller.begin("POST", "/second")
    wait_for_load(proxy, 2, 0)
    first.reset(CANCEL)
    wait_for_load(proxy, 1, 0)
    server.accept_connections()
    assert second.read_all() == b"/second" and targets(server) == ["/second"]


def test_with_slots_it_keeps_its_stream_until_the_answer(start_h2, start_h2_proxy, dial):
    server = start_h2()
    proxy = start_h2_proxy(server, backend={"slots": 1})
    caller = dial(proxy)
    leaving = caller.begin()
    stream, server.script = server.take(), echo
    leaving.reset(CANCEL)
    waiting = caller.begin()
    wait_for_load(proxy, 1, 1)
    stream.link.ping()
    assert stream.is_open
    stream.send_head({":status": 200})
    assert (stream.wait_for_reset(), waiting.status) == (CANCEL, 200)


def test_a_connection_is_retired_after_100_resets(start_h2, start_h2_proxy, dial):
    server = start_h2(lambda stream: stream.send_head({":status": 200}).send(b"part"))
    caller = dial(start_h2_proxy(server))
    for _ in range(101):
        asked = caller.begin()
        asked.read()
        asked.reset(CANCEL)
        assert server.take().wait_for_reset() == CANCEL
    assert [len(link.streams) for link in server.links] == [100, 1] and server.links[0].wait_closed()
