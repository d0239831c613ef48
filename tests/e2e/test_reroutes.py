"""Requests that change routes: `reroute`, X-Accel-Redirect, `reroute_on`, and files that are tried."""
import os
import re

import pytest
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, Closed, chunked, free_port, replies, response, wait_until
from harness.passwords import HASHES, login, write_users
from harness.protocols import TLS_HTTP2, over

DIGITS = b"0123456789"


@pytest.fixture
def app(start_backend):
    return start_backend()


@pytest.fixture
def site(folder):
    files = {"private/a b.pdf": DIGITS, "about.html": b"about", "about/team.html": b"team",
             "404.html": b"lost",
             "docs/index.html": b"docs", "secret.html": b"secret"}
    for name, content in files.items():
        (folder / "www" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "www" / name).write_bytes(content)
    return str(folder / "www")


def accel(target, fields=(), body=b""):
    return replies(response(body, {"X-Accel-Redirect": target, **dict(fields)}))


@EVERY_PROTOCOL
def test_a_reroute_keeps_the_method_the_query_and_the_body(start_daemon, app):
    proxy = start_daemon({"routes": [
        {"path": "/new", "internal": True, "backend": app.address,
         "request_headers": {"set": {"X-Was": "$request_uri $uri $id"}}},
        {"path_regex": "^/old/(?<id>.*)", "reroute": "/new$uri"}]})
    assert proxy.ask("PUT", "/old/a%3Fb?q=1", {}, b"data").body == b"data"
    assert (app.requests[0].line, app.requests[0]["X-Was"]) == (
        "PUT /new/old/a%3Fb?q=1 HTTP/1.1", "/old/a%3Fb?q=1 /new/old/a%3Fb a%3Fb")
    assert proxy.get("/new").status == 404
    assert len(proxy.access_lines(2)) == 2


def test_ten_reroutes_pass_and_a_loop_names_its_routes(start_daemon):
    chain = [{"path": f"/{n}", "reroute": f"/{n - 1}"} for n in range(1, 12)]
    proxy = start_daemon({"routes": [{"name": "ping", "path": "/ping", "reroute": "/pong"},
                                     {"name": "pong", "path": "/pong", "respond": 404,
                                      "reroute_on": {404: "/ping", 500: "/0"}},
                                     *chain, {"path": "/0", "respond": 200}]})
    assert [proxy.get(target).status for target in ("/10", "/ping")] == [200, 500]
    proxy.wait_for_log("rerouted too many times.*ping, pong, ping")
    assert proxy.get("/11").status == 500


def test_no_reroute_gets_past_the_targets_rules(start_daemon, app, folder):
    users = write_users(folder / "users", ann=HASHES["apr1"])
    rules = {"allow": {"allow": "10.0.0.0/8"}, "deny": {"deny": "loopback"},
             "auth": {"auth": {"basic": users}}}
    app.script = lambda peer, asked: accel("/in" + asked["X-To"])(peer, asked)
    proxy = start_daemon({"routes": [
        *({"path": f"/in/{name}", "internal": True, "respond": {"body": "secret"}, **rule}
          for name, rule in rules.items()),
        {"path": "/action", "reroute": "/in$http_x_to"}, {"path": "/accel", "backend": app.address},
        {"path": "/status", "respond": 404, "reroute_on": {404: "/in$http_x_to"}},
        {"path": "/files", "files": {"root": str(folder), "reroute": "/in$http_x_to"}},
        {"internal": True, "backend": app.address}]})
    for way in ("/action", "/accel", "/status", "/files"):
        statuses = [proxy.get(way, {"X-To": target}).status
                    for target in ("/allow", "/deny", "/auth", "/DENY", "/Auth")]
        assert statuses == [403, 403, 401, 403, 401], way
        assert proxy.get(way, {"X-To": "/auth"} | login("ann")).body == b"secret"


@EVERY_PROTOCOL
def test_a_protected_download(start_daemon, app, site):
    fields = {"Content-Disposition": "attachment", "Content-Type": "application/x-report",
              "Set-Cookie": "a=1",
              "Cache-Control": "private", "X-Debug": "1", "ETag": '"of the app"'}
    app.script = accel("/private/a b.pdf", fields)
    proxy = start_daemon({"routes": [{"path": "/get", "backend": app.address},
                                     {"path": "/private", "internal": True, "files": site}, {"files": site}]})
    whole = proxy.ask("POST", "/get", {}, b"form")
    assert (whole.status, whole.body, whole["X-Debug"], whole["X-Accel-Redirect"]) == (
        200, DIGITS, None, None)
    assert all(whole.all(name) == [value] for name, value in list(fields.items())[:4])
    part = proxy.get("/get", {"Range": "bytes=2-3", "If-Range": whole["ETag"]})
    assert (part.status, part.body, part["Content-Disposition"]) == (206, b"23", "attachment")
    assert proxy.get("/get", {"Range": "bytes=0-0,5-5"})["Content-Type"].startswith("multipart/byteranges")
    assert proxy.get("/get", {"If-None-Match": whole["ETag"]}).status == 304
    assert proxy.ask("HEAD", "/get")["Content-Length"] == "10"
    assert proxy.get("/private/a%20b.pdf").status == 404  # although the last route has that file

    app.script = accel("/private/a%20b.pdf", {"Content-Type": "text/html; charset=utf-8"})
    assert proxy.get("/get")["Content-Type"] == "application/pdf"
    app.script = accel("/private/missing", fields)
    missing = proxy.get("/get")
    assert (missing.status, missing["Content-Disposition"]) == (404, None)


@pytest.mark.parametrize("target",
                         ["/about.html", "/private/../about.html", "/private/%2e%2e/about.html", "@name", ""])
def test_a_backend_reaches_only_internal_routes(start_daemon, app, site, target):
    app.script = accel(target)
    proxy = start_daemon({"routes": [{"path": "/get", "backend": app.address},
                                     {"path": "/private", "internal": True, "files": site}, {"files": site}]})
    assert proxy.get("/get").status == 502
    proxy.wait_for_log("X-Accel-Redirect")


@pytest.mark.parametrize("body", [{"Content-Length": 0}, {"Content-Length": 100}])
def test_a_download_frees_the_slot_at_once(start_proxy, app, folder, body):
    (folder / "big").write_bytes(bytes(32 << 20))
    app.script = replies(response(None, {"X-Accel-Redirect": "/big", **body}))
    proxy = start_proxy(app, backend={"slots": 1},
                        routes=[{"backend": "app"}, {"internal": True, "files": str(folder)}])
    stalled = [proxy.connect(receive_buffer=4096) for _ in range(3)]
    for client in stalled:
        client.begin()
        assert client.read_head().status == 200
    assert proxy.backends()[0]["in_use"] == 0


@LOOP_DISPATCH
def test_a_streamed_upload_may_end_in_a_download(start_proxy, start_backend, site):
    app = start_backend(lambda peer, asked: (accel("/about.html")(peer, asked), peer.read_to_end()),
                        read_body=False)
    proxy = start_proxy(app, routes=[{"backend": "app", "buffer_request": False},
                                     {"internal": True, "files": site}])
    head = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    client = proxy.connect_with(head + chunked(b"x", end=False))
    assert client.read_response().body == b"about"


@EVERY_PROTOCOL
def test_any_answer_with_a_status_is_replaced(start_daemon, app, site):
    proxy = start_daemon({
        "route_defaults": {"reroute_on": {404: "/404.html", 413: "/404.html",
                                          502: {"to": "/about.html", "status": 503}}},
        "routes": [{"path_exact": ["/404.html", "/about.html"], "internal": True, "files": site,
                    "response_headers": {"on_success": {"Cache-Control": "max-age=60"}}},
                   {"path": "/app", "backend": app.address, "max_body": 10},
                   {"path": "/down", "backend": "down"},
                   {"path": "/spa", "files": site, "reroute_on": {404: {"to": "/about.html", "status": 200}}},
                   {"path": "/raw", "backend": app.address, "reroute_on": {404: "off"}}],
        "backends": {"down": {"servers": f"127.0.0.1:{free_port()}", "retries": 0}}})
    app.script = replies(response(b"the app's own", {"Set-Cookie": "a=1"}, 404))
    answer = proxy.ask("POST", "/app", {"Range": "bytes=0-0", "If-None-Match": "*"}, b"data")
    assert (answer.status, answer.body, answer["Set-Cookie"], answer["ETag"], answer["Cache-Control"]) == (
        404, b"lost", "a=1", None, None)
    answers = [proxy.get(target) for target in ("/unmatched", "/down", "/spa/x",
                                                "/raw")] + [proxy.ask("PUT", "/app", {}, b"x" * 11)]
    assert [(each.status, each.body) for each in answers] == [
        (404, b"lost"), (503, b"about"), (200, b"about"), (404, b"the app's own"), (413, b"lost")]
    assert proxy.ask("HEAD", "/unmatched")["Content-Length"] == "4"


def test_a_replaced_refusal_keeps_its_challenge_and_does_not_loop(start_daemon, folder):
    auth = {"basic": write_users(folder / "users", ann=HASHES["apr1"])}
    proxy = start_daemon({"route_defaults": {"auth": auth, "reroute_on": {401: "/page$uri"}},
                          "routes": [{"path": "/page/a", "auth": "off", "respond": {"body": "please"}},
                                     {"respond": 200}]})
    for target, body in (("/a", b"please"), ("/b", b"401")):
        answer = proxy.get(target)
        assert (answer.status, len(answer.all("WWW-Authenticate"))) == (
            401, 1) and answer.body.startswith(body)


def test_a_client_cannot_reach_an_internal_path_through_a_wider_route(start_daemon, app, site):
    proxy = start_daemon({"maps": {"page": {"from": "$arg_p", "values": {"a": "/private/a b.pdf"}}},
                          "routes": [
        {"path_regex": "^/en(/.*)", "reroute": "$1"}, {"path": "/map", "reroute": "$page"},
        {"path": "/ops/health", "backend": app.address},
        {"path": "/www", "strip_prefix": True, "files": {"root": site, "try": ["$uri", "$uri.html"]}},
        {"path": ["/private", "/www/secret.html"], "internal": True, "files": site},
        {"path": "/ops", "internal": True, "backend": app.address}, {"backend": app.address}]})
    hidden = ["/ops/x", "/OPS/x", "/ops;a/x", "/en/ops/x", "/www/secret.html", "/www/secret"]
    assert [proxy.get(target).status for target in hidden] == [404] * len(hidden) and not app.requests
    assert [proxy.get(target).body
            for target in ("/en/private/a%20b.pdf", "/map?p=a", "/ops/health", "/www/about")] == [
        b"/private/a%20b.pdf", DIGITS, b"/ops/health", b"about"]


def test_a_rerouting_expression_is_checked_for_other_spellings(start_daemon, app):
    proxy = start_daemon({"routes": [{"path_regex": r"^/[^/]*\.css$", "reroute": "/x$uri"},
                                     {"path": "/admin", "respond": 403},
                                     {"path": "/x", "internal": True, "strip_prefix": True,
                                      "backend": app.address}]})
    assert [proxy.get(target).status for target in ("/a.css", "/admin;.css")] == [200, 403]


def test_a_page_whose_server_fails_is_asked_for_once(start_daemon, app):
    app.script = replies(b"", close=True)
    proxy = start_daemon({"backends": {"app": {"servers": app.address, "retries": 0}},
                          "routes": [{"backend": "app", "reroute_on": {502: "/down.html"}}]})
    assert proxy.get("/").status == 502 and [asked.target for asked in app.requests] == ["/", "/down.html"]


def test_the_targets_rate_and_the_first_routes_cors_apply(start_daemon, app, site):
    app.script = accel("/private/a b.pdf")
    proxy = start_daemon({"clients": {"per_ip": {"exempt": []}}, "routes": [
        {"path": "/private", "internal": True, "files": site, "rate": "1/h"},
        {"backend": app.address, "cors": "*"}]})
    answers = [proxy.get("/", {"X-Accel-Mapping": "/=/private/", "X_Sendfile_Type": "X-Accel-Redirect"})
               for _ in range(2)]
    assert [(each.status, each["Access-Control-Allow-Origin"]) for each in answers] == [
        (200, "*"), (429, "*")]
    assert "X-Accel-Mapping" not in app.requests[0] and "X_Sendfile_Type" not in app.requests[0]


def test_the_latest_route_that_names_a_log_decides(start_daemon, folder):
    log = {"path": str(folder / "own.log"), "format": "$request_uri\n"}
    proxy = start_daemon({"route_defaults": {"access_log": False}, "routes": [
        {"path": "/plain", "respond": 200}, {"path": "/off", "respond": 200, "access_log": False},
        {"path": "/on", "respond": 200, "access_log": log},
        {"path": "/a", "reroute": "/off", "access_log": log},
        {"path": "/b", "reroute": "/plain", "access_log": log}, {"path": "/c", "reroute": "/on"}]})
    for target in ("/a", "/b", "/c"):
        proxy.get(target)
    wait_until(lambda: (folder / "own.log").read_text() == "/b\n/c\n", "two lines")


def test_close_sends_nothing(start_daemon):
    proxy = start_daemon({"routes": [{"close": True}]})
    assert proxy.connect_with(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").read_to_end() == b""
    assert '" 444 0 ' in proxy.access_lines()[0]


@over(TLS_HTTP2)
def test_close_resets_only_its_stream(start_daemon):
    client = start_daemon({"routes": [{"path": "/x", "close": True}, {"respond": 200}]}).connect()
    with pytest.raises((Closed, ConnectionError)):
        client.get("/x")
    assert client.get("/").status == 200


def test_files_are_tried_in_order_under_the_stripped_path(start_daemon, app, site):
    tried = {"root": site, "try": ["$uri", "$uri.html", "/$arg_page"]}
    proxy = start_daemon({"routes": [{"path": "/app", "internal": True, "backend": app.address},
                                     {"path_exact": "/s/secret.html", "deny": "loopback", "files": site},
                                     {"path": "/s", "strip_prefix": True,
                                      "files": tried | {"reroute": "/app$uri"}}]})
    for _ in range(2):  # The second round finds the names in the kernel's cache.
        assert [proxy.get(target).body
                for target in ("/s/about", "/s/about/team", "/s/docs/", "/s/x?page=about.html")] == [
            b"about", b"team", b"docs", b"about"]
        assert proxy.get("/s/docs")["Location"] == "/s/docs/"
        for target in ("/s/missing?a=1", "/s/secret", "/s/x?page=../www/about.html",
                       "/s/x?page=/secret.html"):
            assert proxy.get(target).body == f"/app{target}".encode()
    assert proxy.ask("POST", "/s/about", {}, b"form").body == b"form"


def test_a_listing_escapes_names_and_shows_only_what_can_be_fetched(start_daemon, folder, site):
    root = folder / "www/about"
    shown = ['<img src=x onerror="a">.txt', "javascript:a", "50% #1?", "é"]
    for name in (*shown, ".env", "config.php", "new\nline"):
        (root / name).write_text("x")
    (root / "sub").mkdir()
    (root / "outside").symlink_to("/etc/passwd")
    (root / "inside").symlink_to("team.html")
    os.mkfifo(root / "pipe")
    proxy = start_daemon({"routes": [{"path": "/plain", "strip_prefix": True, "files": site},
                                     {"files": {"root": site, "listing": True}}]})
    for _ in range(2):
        assert proxy.get("/about")["Location"] == "/about/"
        page = proxy.get("/about/").body.decode()
        links = re.findall(r'href="\./([^"]*)"', page)
        assert len(links) == len(shown) + 4 and links[0] == "sub/"
        assert "<img" not in page and "&lt;img" in page
        assert {proxy.get(f"/about/{link}").status for link in links} == {200}
    assert proxy.get("/docs/").body == b"docs" and b"about.html" in proxy.get("/").body
    assert [proxy.get(target).status for target in ("/plain/about/", "/nothing/")] == [404, 404]
    assert proxy.ask("HEAD", "/about/")["Content-Length"] == str(len(page.encode()))
