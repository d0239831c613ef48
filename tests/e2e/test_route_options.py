"""What a route does to requests and responses on their way, and where its settings come from."""
import json
import re

import pytest
from harness import Client, free_port, replies, response, run


@pytest.fixture
def start_routes(start_backend, start_daemon):
    """Routes that name no action go to one echoing backend."""
    def start(*routes, script=None, **others):
        backend = start_backend(script) if script else start_backend()
        acts = {"backend", "respond", "redirect"}
        routes = [route if acts & set(route) else {**route, "backend": backend.address} for route in routes]
        return start_daemon({"routes": routes, **others}), backend
    return start


def test_strip_prefix_keeps_the_bytes_that_follow(start_routes):
    proxy, _ = start_routes({"path": "/api/v1", "strip_prefix": True})
    expected = {"/api/v1": "/", "/api/v1?": "/?", "/api/v1/queues/%2F/q?a=1;b=2": "/queues/%2F/q?a=1;b=2",
                "/api/v1/x//y": "/x//y", "//%61pi%2f/v1/%61": "/%61", "/api/v1%2Fx": "/x"}
    assert {target: proxy.get(target).body.decode() for target in expected} == expected


def test_rewrite(start_routes):
    proxy, _ = start_routes(
        {"path_regex": "^/u/(.*)$", "rewrite": "/users/$1"},
        {"path_regex": "^/q/(.*)$", "rewrite": "/find?q=${1}"},
        {"path_regex": "^/f(.*)$", "rewrite": "/files/$1"},
        {"rewrite": "/t/$http_x_tenant$request_uri"})
    expected = {"/u/a%20b%3F%25%0D%0A?x=1": "/users/a%20b%3F%25%0D%0A?x=1",
                "/q/a&admin=1?x": "/find?q=a%26admin%3D1&x", "/z?y": "/t/a%20b/z?y"}
    assert {target: proxy.get(target, {"X-Tenant": "a b"}).body.decode() for target in expected} == expected
    assert proxy.get("/f../secret").status == proxy.get("/z", {"X-Tenant": ".."}).status == 400


def test_a_client_cannot_steer_a_new_url(start_routes):
    proxy, _ = start_routes({"path_regex": "^/old(.*)", "redirect": "/$1"},
                            {"rewrite": "/$host$uri?role=user&t=$http_x_t"})
    assert proxy.get("/old/evil.test")["Location"] == "/evil.test"
    assert proxy.get("/a", {"X-T": "1&role=admin"}).body == b"/example.test/a?role=user&t=1%26role%3Dadmin"
    hostless = [proxy.get(host="a%2fb"), proxy.get(host="."), proxy.get(host=None, version="1.0")]
    assert [reply.status for reply in hostless] == [400] * 3
    assert proxy.get("/x/..;/admin").status == 400


@pytest.mark.parametrize("rules", [{"remove": "X-Secret"}, {"set": {"X-Secret": "masked"}}], ids=str)
def test_replaced_headers_are_not_in_hints_either(start_routes, rules):
    hints = response(None, {"X-Secret": "1", "Link": "</a>"}, status=103)
    proxy, _ = start_routes({"response_headers": rules}, script=replies(hints + response()))
    reply = proxy.get()
    assert (reply.status, reply["Link"], reply["X-Secret"]) == (103, "</a>", None)


def test_an_exact_path_may_stand_for_a_folder(start_daemon, folder):
    (folder / "index.html").write_text("home")
    proxy = start_daemon({"routes": {"path_exact": "/home", "rewrite": "/", "files": str(folder)}})
    assert proxy.get("/home").body == b"home"


def test_redirect(start_routes):
    proxy, _ = start_routes({"path": "/old", "redirect": "https://$host$request_uri"},
                            {"redirect": {"to": "/new$uri", "status": 302}})
    moved, found = proxy.get("/old/%0D%0A?q", host="A.test:80"), proxy.get("/a%0D%0ASet-Cookie:%20b")
    assert (moved.status, moved["Location"]) == (308, "https://a.test/old/%0D%0A?q")
    assert (found.status, found["Location"]) == (302, "/new/a%0D%0ASet-Cookie:%20b")


def test_request_headers(start_routes):
    values = {"Host": "inner.test", "X-User": "$http_authorization", "X-Empty": "$http_absent",
              "X-Real-IP": "hidden", "X-Id": "$request_id $msec",
              "X-All": "$scheme $remote_addr $request_method $server_port $args $http_host $$"}
    proxy, backend = start_routes(
        {"request_headers": {"remove": ["Authorization", "Via"], "add": {"Tag": "b"}, "set": values}})
    proxy.get("/?a=1", [("Authorization", "me"), ("X_User", "forged"), ("X-Empty", "x"), ("Tag", "a")])
    [seen] = backend.requests
    assert (seen["Host"], seen["X-User"], seen["X-Real-IP"]) == ("inner.test", "me", "hidden")
    assert seen["Tag"] == "a, b"
    assert not any(name in seen for name in ("Authorization", "Via", "X_User", "X-Empty"))
    assert seen["X-All"] == f"http 127.0.0.1 GET {proxy.port} a=1 example.test $"
    assert re.fullmatch(seen["X-Request-Id"] + r" \d+\.\d{3}", seen["X-Id"])


def test_response_headers_merge_with_the_defaults_and_cover_errors(start_routes):
    proxy, _ = start_routes(
        {"path": "/a", "response_headers": {"set": {"b": "route"}, "add": {"Set-Cookie": ["x=2", "y=3"]}}},
        {"path": "/bare", "response_headers": {"remove": "A"}},
        {"path": "/no", "deny": "loopback"},
        script=replies(response(fields={"Server": "app", "Set-Cookie": "w=1", "A": "app"})),
        route_defaults={"response_headers": {"remove": "server", "set": {"A": "1", "B": "2"},
                                             "on_success": {"Cache-Control": "public"}}})
    reply = proxy.get("/a")
    assert [reply[name] for name in ("A", "B", "Server", "Cache-Control")] == ["1", "route", None, "public"]
    assert reply.all("Set-Cookie") == ["w=1", "x=2", "y=3"]
    assert proxy.get("/bare")["A"] is None
    errors = [proxy.get("/no"), proxy.get("/nowhere"), proxy.get(host=None)]
    assert [error.status for error in errors] == [403, 404, 400]
    assert all((error["A"], error["Cache-Control"]) == ("1", None) for error in errors)


def test_allow_and_deny_follow_the_real_client(start_routes):
    proxy, _ = start_routes({"allow": ["private", "2001:db8::/32"], "deny": "10.9.0.0/16"},
                            clients={"trusted_proxies": "loopback"})
    expected = {"10.1.1.1": 200, "2001:db8::1": 200, "10.9.1.1": 403, "10.1.1.1, 203.0.113.7": 403}
    assert {chain: proxy.get("/", {"X-Forwarded-For": chain}).status for chain in expected} == expected


def test_each_route_has_its_own_rate_which_outlasts_a_reload(start_routes):
    proxy, _ = start_routes({"path": "/a", "rate": "1/h", "burst": 2}, {"path": "/b", "rate": "1/h"}, {},
                            workers=2, clients={"per_ip": {"exempt": []}})
    assert [proxy.get(path).status for path in ("/a", "/a", "/b", "/b", "/c")] == [200, 200, 200, 429, 200]
    proxy.reload({"routes": [{"path": "/new", "respond": 204}, *proxy.config["routes"]]})
    refused = proxy.get("/a")
    assert refused.status == 429 and int(refused["Retry-After"]) > 3000
    with Client(proxy.port, source="127.0.0.2") as other:
        assert other.get("/a").status == 200


def test_error_pages_are_for_errors_that_proxyd_makes(start_routes, folder):
    for name in ("down.html", "gone.json"):
        (folder / name).write_text(name)
    proxy, _ = start_routes(
        {"path": "/down", "backend": "down", "error_pages": {"502": str(folder / "down.html")}},
        {"path": "/app"},
        script=replies(response(b"the app's own", status=404)),
        backends={"down": {"servers": f"127.0.0.1:{free_port()}", "retries": 0}},
        route_defaults={"error_pages": {"404": str(folder / "gone.json")}})
    down, gone = proxy.get("/down"), proxy.get("/gone")
    assert (down.status, down.body, down["Content-Type"]) == (502, b"down.html", "text/html; charset=utf-8")
    assert (gone.body, gone["Content-Type"]) == (b"gone.json", "application/json") and down.proxy_error
    assert proxy.get("/app").body == b"the app's own"


def test_access_log_can_be_off_for_a_route(start_routes):
    proxy, _ = start_routes({"path": "/quiet", "access_log": False}, {})
    assert proxy.get("/quiet").status == proxy.get("/loud").status == 200
    [line] = proxy.access_lines()
    assert "/loud" in line


def test_included_routes_come_first_and_a_reload_finds_new_files(new_daemon, start_backend):
    daemon = new_daemon({"include": "sites/*.yaml", "routes": [{"respond": {"body": "main"}}]})
    (sites := daemon.folder / "sites").mkdir()
    (sites / "20.yaml").write_text("routes: [{path: /a, backend: app}]\n"
                                   f"backends: {{app: '{start_backend().address}'}}\n")
    (sites / "empty.yaml").write_text("# nothing yet\n")
    assert (daemon.start().get("/a/b").body, daemon.get("/").body) == (b"/a/b", b"main")
    (sites / "10.yaml").write_text("routes: {path: /a/b, respond: {body: first}}\n")
    daemon.reload()
    assert daemon.get("/a/b").body == b"first"
    (sites / "30.yaml").write_text("workers: 1\nbackends: {app: 1}\nroutes: [{pth: /}]\n")
    said = daemon.reload(check=False).stderr
    assert all(f"30.yaml:{place}" in said for place in ("1:1:", "2:12:", "3:11:")), said


def test_ten_thousand_hosts(start_daemon):
    routes = [{"host": [f"s{n}.test", f"*.s{n}.test"], "respond": {"body": str(n)}} for n in range(10_000)]
    proxy = start_daemon({"routes": routes})
    assert (proxy.get(host="s9999.test").body, proxy.get(host="a.s17.test").body) == (b"9999", b"17")


@pytest.mark.parametrize("settings, words", [
    ({"request_headers": {"set": {"A": "$hots"}}}, r"did you mean \$host"),
    ({"request_headers": {"set": {"A": "a\r\nB: b"}}}, "line break"),
    ({"request_headers": {"set": {"Content-Length": "0"}}}, "proxyd writes it itself"),
    ({"response_headers": {"add": {"A b": "c"}}}, "not a header's name"),
    ({"path_regex": "(a)", "rewrite": "/$2"}, r"uses \$2"),
    ({"path": "/a", "rewrite": "/b", "strip_prefix": True}, "cannot have both"),
    ({"host": []}, "is empty"),
    ({"error_pages": {"502": "absent.html"}}, "absent.html"),
])
def test_mistakes(folder, settings, words):
    path = folder / "c.json"
    path.write_text(json.dumps({"listeners": 80, "routes": {"backend": 81, **settings}}))
    result = run("proxyd", "-t", "-c", path)
    assert result.returncode == 1 and re.search(words, result.stderr), result.stderr


def test_respond_without_a_body_sends_the_error_page(start_daemon, folder):
    (folder / "down.html").write_text("<p>Back soon")
    daemon = start_daemon({"route_defaults": {"error_pages": {503: str(folder / "down.html")}},
                           "routes": [{"path": "/own", "respond": {"status": 503, "body": "own"}},
                                      {"respond": 503}]})
    page = daemon.get()
    assert (page.status, page.body) == (503, b"<p>Back soon")
    assert page["Content-Type"] == "text/html; charset=utf-8"
    assert daemon.get("/own").body == b"own"
