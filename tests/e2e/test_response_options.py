"""CORS, `bandwidth`, and changes to a backend's Location and cookies."""
import time

import pytest
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, replies, response, run, wait_until
from harness.passwords import HASHES, write_users

ORIGIN = "https://app.test"
PREFLIGHT = {"Origin": ORIGIN, "Access-Control-Request-Method": "PUT",
             "Access-Control-Request-Headers": "x-a, x-b"}


@pytest.fixture
def app(start_backend):
    return start_backend()


def cors_fields(answer):
    return {name[len("Access-Control-"):]: value for name, value in answer.fields
            if name.startswith("Access-Control-")}


def test_a_preflight_is_answered_before_auth_by_the_route_for_its_method(start_daemon, app, folder):
    auth = {"basic": write_users(folder / "users", ann=HASHES["apr1"])}
    proxy = start_daemon({"routes": [
        {"path": "/fixed", "backend": app.address,
         "cors": {"origins": ORIGIN, "methods": ["get"], "headers": [], "max_age": "5s"}},
        {"methods": "PUT", "backend": app.address, "auth": auth,
         "cors": {"origins": ORIGIN, "credentials": True}}]})
    answer = proxy.ask("OPTIONS", "/", PREFLIGHT)
    assert (answer.status, cors_fields(answer)) == (204, {
        "Allow-Origin": ORIGIN, "Allow-Credentials": "true", "Allow-Methods": "PUT",
        "Allow-Headers": "x-a, x-b", "Max-Age": "7200"})
    assert cors_fields(proxy.ask("OPTIONS", "/fixed", PREFLIGHT)) == {
        "Allow-Origin": ORIGIN, "Allow-Methods": "GET", "Max-Age": "5"}
    foreign = proxy.ask("OPTIONS", "/", PREFLIGHT | {"Origin": "https://other.test"})
    assert (foreign.status, cors_fields(foreign)) == (403, {})
    refused = proxy.ask("PUT", "/", {"Origin": ORIGIN})
    assert (refused.status, refused["Access-Control-Allow-Origin"]) == (401, ORIGIN)
    assert not app.requests
    assert proxy.ask("OPTIONS", "/fixed").status == 200  # not a preflight


def test_only_listed_origins_are_allowed_whatever_the_backend_says(start_daemon, app):
    app.script = replies(response(fields={"Access-Control-Allow-Origin": "*",
                                          "Access-Control-Expose-Headers": "X-A", "Vary": "Cookie"}))
    origins = ["HTTPS://App.test:443/", "https://*.cdn.test", r"~http://localhost:\d+"]
    proxy = start_daemon({"routes": [{"path": "/public", "backend": app.address,
                                      "cors": {"origins": "*", "expose": ["X-B"]}},
                                     {"backend": app.address, "cors": origins}]})
    for origin in (ORIGIN, "https://a.b.cdn.test", "http://localhost:3000"):
        assert cors_fields(proxy.get("/", {"Origin": origin})) == {
            "Allow-Origin": origin, "Expose-Headers": "X-A"}
    for origin in ("http://app.test", f"{ORIGIN}.evil.test", f"{ORIGIN}:8443", "https://cdn.test",
                   "https://xcdn.test", "null",
                   "https://evil.test/.cdn.test", "http://localhost:1.evil.test", None):
        answer = proxy.get("/", {"Origin": origin} if origin else {})
        assert (cors_fields(answer), answer["Vary"]) == ({}, "Cookie, Origin"), origin
    assert cors_fields(proxy.get("/public")) == {"Allow-Origin": "*", "Expose-Headers": "X-B"}


@pytest.mark.parametrize("option, cause", [
    ("cors: {origins: '*', credentials: true}", "any site"), ("cors: app.test", "needs its scheme"),
    ("cors: https://app.test/page", "no path"), ("cookies: {flags: [secured]}", "is not Secure"),
    ("cookies: {path: {app: /}}", "must start with /"), ("rewrite_location: on", "is not `auto`"),
    ("reroute_on: {600: /a}", "not a status"), ("bandwidth: fast", "bandwidth")])
def test_mistakes(folder, option, cause):
    (folder / "proxyd.yaml").write_text(f"listeners: 8080\nroutes:\n- backend: a:1\n  {option}\n")
    result = run("proxyd", "-t", "-c", folder / "proxyd.yaml")
    assert result.returncode == 1
    assert "proxyd.yaml:4:" in result.stderr and cause in result.stderr, result.stderr


@EVERY_PROTOCOL
@pytest.mark.parametrize("target", ["/file", "/buffered", "/unbuffered"])
def test_bandwidth_is_never_exceeded(start_daemon, app, folder, target):
    body = bytes(range(256)) * 1200
    (folder / "file").write_bytes(body)
    app.script = replies(response(body))
    proxy = start_daemon({"route_defaults": {"bandwidth": "1MB/s"}, "routes": [
        {"path": "/file", "files": str(folder)}, {"path": "/buffered", "backend": app.address},
        {"backend": app.address, "buffer_response": False}]})
    began = time.monotonic()
    assert proxy.get(target).body == body
    assert time.monotonic() - began > 0.2


@LOOP_DISPATCH
def test_bandwidth_starts_after_some_bytes_and_does_not_hold_the_backend(start_proxy, app):
    app.script = replies(response(bytes(4 << 20)))
    proxy = start_proxy(app, backend={"slots": 1}, route={"bandwidth": {"rate": 100, "after": "1MiB"}})
    client = proxy.connect()
    client.begin()
    assert client.read_head().status == 200 and len(client.read(1 << 20)) == 1 << 20
    wait_until(lambda: proxy.backends()[0]["in_use"] == 0, "the slot")
    assert len(client.read_some()) < 10_000


def test_a_location_that_names_the_server_is_mended(start_daemon, app):
    app.script = lambda peer, asked: peer.send(response(b"", {"Location": asked["X-To"],
                                                              "Refresh": f"5; URL='{asked['X-To']}'"}, 302))
    own = f"http://{app.address}"
    proxy = start_daemon({"routes": [
        {"path": "/off", "backend": app.address, "rewrite_location": "off"},
        {"path": "/map", "backend": app.address,
         "rewrite_location": {"http://inner/": "$scheme://$host/x/", r"~^http://(\w+)\.inner(/.*)": "/$1$2",
                              "/": "/map/"}},
        {"path": "/tool", "strip_prefix": True, "backend": app.address}]})
    cases = [("/tool/", f"{own}/a%20b?c=d#e", "http://example.test/tool/a%20b?c=d#e"),
             ("/tool/", f"//localhost:{app.port}", "http://example.test/tool/"),
             ("/map", "http://inner/a", "http://example.test/x/a"),
             ("/map", "http://eu.inner/a%20b?c", "/eu/a%20b?c"),
             ("/map", "/a", "/map/a"), ("/map", f"{own}//other.test", "http://example.test//other.test")]
    kept = [("/tool/", url)
            for url in ("/login", f"{own}1/", f"{own}@other.test/", "https://other.test/", f"/?next={own}/")]
    for target, sent, wanted in cases + [(target, url, url) for target, url in [*kept, ("/off", own),
                                                                                ("/map", "//other.test/")]]:
        answer = proxy.get(target, {"X-To": sent})
        assert (answer["Location"], answer["Refresh"]) == (wanted, f"5; URL='{wanted}'")


def test_cookies_get_the_public_path_domain_and_flags(start_daemon, app):
    changes = {"a=Path=/; path=/; SameSite=None": "a=Path=/; path=/tool",
               "b=1;Path=/v1/x": "b=1; Path=/api/x",
               "c=1; Path=/v10; Domain=.Inner": "c=1; Path=/tool/v10; Domain=example.test",
               "d=1; Domain=gone; secure": "d=1",
               "__Host-e=1; Path=/; Expires=Wed, 21 Oct 2099 07:28:00 GMT":
                   "__Host-e=1; Path=/; Expires=Wed, 21 Oct 2099 07:28:00 GMT"}
    app.script = replies(response(fields=[("Set-Cookie", cookie) for cookie in changes]))
    cookies = {"path": {"/v1/": "/api/", "/": "/tool"}, "domain": {"inner": "$host", "gone": ""},
               "flags": ["secure", "samesite=lax"]}
    proxy = start_daemon({"routes": [{"backend": app.address, "cookies": cookies}]})
    assert proxy.get("/").all("Set-Cookie") == [f"{cookie}; Secure; SameSite=Lax"
                                                for cookie in changes.values()]
