"""The cache with a route's other options, and with every kind of client and backend."""
import contextlib

import pytest
from harness import LOOP_DISPATCH, MATRIX, chunked, replies, response
from harness.caching import (FRESH, HIT, MIB, MISS, STALE, by_target, control, is_hit, is_stored, noise,
                             numbered, second_verdicts, telling, verdict, wait_for_active, wait_until_whole)
from harness.cgi_backend import BOTH_PROTOCOLS, answers, cgi_config, prints
from harness.frames import CANCEL
from harness.http2_fixtures import ONE_LOOP
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, TLS_HTTP2, over
from test_real_clients import curl

pytest_plugins = ["harness.caching", "harness.http2_fixtures"]

LARGE = noise(2 * MIB)
# Each run of it gives another body.
PHP = """<?php
header('Cache-Control: ' . $_GET['control']);
echo bin2hex(random_bytes(8));
"""


@MATRIX
def test_every_client_protocol_and_dispatch(start_cache):
    pages = {"/small": response(b"small", FRESH), "/large": response(LARGE, FRESH),
             "/chunks": response(chunked(b"one ", b"two"), {**FRESH, "Transfer-Encoding": "chunked"}),
             "/stale": response(b"stale", STALE)}
    bodies = dict(zip(pages, [b"small", LARGE, b"one two", b"stale"]))
    proxy, app = start_cache(lambda peer, request: peer.send(
        response(None, FRESH, 304) if "If-None-Match" in request else pages[request.target]))
    client = proxy.connect()
    for _ in range(3):
        assert all(client.get(target).body == body for target, body in bodies.items())
    wait_until_whole(client, "/large")
    assert client.get("/large", {"Range": "bytes=-10"}).body == LARGE[-10:]
    head = client.ask("HEAD", "/large")
    assert (verdict(head), head["Content-Length"], head.body) == (HIT, str(len(LARGE)), b"")
    assert [seen.target for seen in app.requests] == [*bodies, "/stale"]


@LOOP_DISPATCH
def test_streams_of_one_http2_connection_share_a_request(start_cache, dial):
    proxy, app = start_cache(lambda peer, request: None)
    caller = dial(proxy)
    first, *others = [caller.begin() for _ in range(4)]
    app.wait_for_requests()
    wait_for_active(proxy, 1)
    app.peers[0].send(response(None, {**FRESH, "Content-Length": len(LARGE)}) + LARGE[:10])
    assert first.read_exactly(10) == LARGE[:10]
    first.reset(CANCEL)
    app.peers[0].send(LARGE[10:])
    assert all(stream.read_all() == LARGE for stream in others) and len(app.requests) == 1


@ONE_LOOP
@LOOP_DISPATCH
def test_pipelined_and_http_1_0_requests(start_cache):
    proxy, app = start_cache(replies(response(chunked(b"page"), {**FRESH, "Transfer-Encoding": "chunked"})))
    client = proxy.connect()
    for _ in range(20):
        client.begin()
    assert [client.read_response().body for _ in range(20)] == [b"page"] * 20
    old = proxy.get(version="1.0")
    assert (old.body, old["Transfer-Encoding"], len(app.requests)) == (b"page", None, 1)


def test_an_http2_backend(start_h2, start_h2_proxy):
    def script(stream):
        if stream.target == "/cut":
            stream.send_head({":status": 200, **fresh}).send(b"part")
        elif stream.target == "/trailers":
            stream.answer(b"page", {**fresh, "trailer": "x-sum"}, trailers={"x-sum": "1"})
        else:
            stream.answer(LARGE, fresh)

    fresh = {"cache-control": "max-age=600"}
    server = start_h2(script)
    proxy = start_h2_proxy(server, routes=[telling()])
    found = [proxy.get() for _ in range(2)]
    assert is_hit(found[1]) and all(reply.body == LARGE for reply in found) and len(server.requests) == 1
    assert [proxy.get("/trailers", {"TE": "trailers"}).trailers for _ in range(2)] == [[("x-sum", "1")]] * 2
    client = proxy.connect().begin("GET", "/cut")
    pieces = client.body_pieces(client.read_head())
    assert next(pieces) == b"part"
    server.requests[-1].reset(CANCEL)
    with pytest.raises(ConnectionError):
        next(pieces)
    assert not is_stored(proxy, "/cut")


@BOTH_PROTOCOLS
def test_fastcgi_and_uwsgi_backends(start_cgi, start_daemon, protocol):
    server = start_cgi(answers(b"page", STALE))
    proxy = start_daemon(cgi_config(protocol, server.address, route=telling()))
    proxy.get()
    server.script = answers(None, FRESH, 304)
    assert [(verdict(reply), reply.body) for reply in (proxy.get(), proxy.get())] == [
        ("REVALIDATED not_modified", b"page"), (HIT, b"page")]
    assert server.requests[1].variables["HTTP_IF_NONE_MATCH"] == '"v1"'


def test_a_fastcgi_response_needs_its_end_but_no_length(start_cgi, start_daemon):
    output = b"Cache-Control: max-age=600\r\n\r\npage"
    server = start_cgi(prints(output))
    proxy = start_daemon(cgi_config("fastcgi", server.address, route=telling()))
    assert second_verdicts(proxy, ["/"]) == {"/": HIT}
    server.script = lambda peer, request: peer.send(request.output(output))
    with contextlib.suppress(ConnectionError):
        assert proxy.get("/cut").status == 502
    assert not is_stored(proxy, "/cut")


def test_a_php_route(start_daemon, fpm, folder):
    (folder / "index.php").write_text(PHP)
    (folder / "style.css").write_text("old")
    php = {"root": str(folder), "backend": fpm.unix_address}
    proxy = start_daemon({"routes": [{"php": php, "cache": {"ttl": "10m"}}]})
    for path in ("/index.php", "/pretty/path"):
        shared, own = ({proxy.get(f"{path}?control={each}").body for _ in range(3)}
                       for each in ("max-age=600", "private"))
        assert (len(shared), len(own)) == (1, 3)
    assert proxy.get("/style.css").body == b"old"
    (folder / "style.css").write_text("newer")
    assert proxy.get("/style.css").body == b"newer"


@ONE_LOOP
@LOOP_DISPATCH
def test_the_application_is_asked_for_each_protected_download(start_cache, folder):
    (folder / "report").write_bytes(b"report")
    files = {"path": "/private", "internal": True, "strip_prefix": True, "files": str(folder)}
    proxy, app = start_cache(numbered({**FRESH, "X-Accel-Redirect": "/private/report"}), routes=[files])
    assert [proxy.get("/download").body for _ in range(2)] == [b"report"] * 2
    app.script = numbered({}, 403)
    assert proxy.get("/download").status == 403 and len(app.requests) == 3


@ONE_LOOP
@LOOP_DISPATCH
def test_an_internal_route_caches_by_the_path_that_it_was_given(start_cache):
    def script(peer, request):
        peer.send(response(request.target.encode(), FRESH) if request.target.startswith("/files")
                  else response(b"", {"X-Accel-Redirect": f"/files/{request['X-User']}"}))

    proxy, app = start_cache(script, False, routes=[telling(path="/files", internal=True)])
    bodies = [proxy.get("/avatar", {"X-User": user}).body for user in ("ann", "bob") * 2]
    assert bodies == [b"/files/ann", b"/files/bob"] * 2 and len(app.requests) == 6


@ONE_LOOP
@LOOP_DISPATCH
def test_a_stored_error_gets_its_error_page(start_cache):
    page = {"path": "/lost", "internal": True, "respond": {"body": "lost"}}
    proxy, app = start_cache(numbered(FRESH, 404), route={"reroute_on": {404: "/lost"}}, routes=[page])
    assert [(reply.status, reply.body) for reply in (proxy.get(), proxy.get())] == [(404, b"lost")] * 2
    assert len(app.requests) == 1


@ONE_LOOP
@LOOP_DISPATCH
def test_response_headers_and_cors_apply_to_each_response_and_are_not_stored(start_cache):
    origins = ["https://a.test", "https://b.test"]
    headers = {"set": {"X-Asked-By": "$http_origin", **control("no-store")}, "remove": ["X-Inner"]}
    proxy, app = start_cache(
        by_target({"/": {**FRESH, "X-Inner": "1"}, "/kind": control("private")}),
        route={"response_headers": headers, "cors": {"origins": origins}},
        routes=[telling(path="/kind", response_headers={"set": control("public, max-age=600")})])
    for origin, expected in zip(origins, (MISS, HIT)):
        reply = proxy.get("/", {"Origin": origin})
        assert (verdict(reply), reply["Cache-Control"], reply["X-Inner"]) == (expected, "no-store", None)
        assert reply["Access-Control-Allow-Origin"] == reply["X-Asked-By"] == origin
    assert second_verdicts(proxy, ["/kind"]) == {"/kind": "MISS private"}
    proxy.reload({"routes": [telling()]})
    bare = proxy.get()
    assert (verdict(bare), bare["Cache-Control"], bare["X-Inner"]) == (HIT, "max-age=600", "1")
    assert "X-Asked-By" not in bare and "Access-Control-Allow-Origin" not in bare


@ONE_LOOP
@LOOP_DISPATCH
def test_another_caches_status_comes_first_and_early_hints_are_not_stored(start_cache):
    hints = response(None, {"Link": "</a.css>"}, 103)
    proxy, _ = start_cache(replies(hints + response(b"page", {**FRESH, "Cache-Status": "inner; hit"})))
    client = proxy.connect()
    assert client.get().status == 103
    for reply, own in ((client.read_response(), "fwd="), (client.get(), "hit")):
        assert reply.body == b"page" and reply["Cache-Status"].startswith(f"inner; hit, proxyd; {own}")


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2, TLS_HTTP2)
def test_curl_and_gunicorn(gunicorn, start_proxy):
    """The demo application's page shows the fields of the request that made it."""
    def visit(name, *options):
        return curl(proxy, "/", "--user-agent", name, "--compressed", *options)

    proxy = start_proxy(gunicorn, route={"cache": {"ttl": "10m"}, "compress": True}, workers=2)
    page = visit("ann")
    assert "User-Agent: ann" in page and visit("bob") == page and visit("bob", "--range", "0-4") == "Hello"
    assert "proxyd; hit" in visit("bob", "--head")
    assert "User-Agent: eve" in visit("eve", "--cookie", "session=1") and visit("bob") == page
    visit("ann", "--data", "change")
    assert "User-Agent: bob" in visit("bob")


def test_node(start_node, start_proxy):
    proxy = start_proxy(start_node("guarded.js"), route=telling(cache={"ttl": "10m"}))
    found = [proxy.get(target) for target in ("/", "/admin") * 2]
    assert [(is_hit(reply), reply.body) for reply in found] == [
        (False, b"public"), (False, b"admin"), (True, b"public"), (True, b"admin")]
