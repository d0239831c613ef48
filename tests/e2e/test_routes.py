"""Which route takes a request, and the actions that need no backend."""
import pytest
from harness import EVERY_PROTOCOL, Client, free_port, run


def says(word, **match):
    return {**match, "respond": {"body": word}}


@pytest.fixture
def check(new_daemon):
    """Runs `proxyd -t` on a config with these routes."""
    return lambda *routes: run("proxyd", "-t", "-c", new_daemon({"routes": routes}).config_path)


@EVERY_PROTOCOL
def test_hosts(start_daemon, io):
    proxy = start_daemon({"io": io, "routes": [
        says("admin", path="/admin"), says("exact", host=["Example.com.", "[::1]"]),
        says("wild", host="*.example.com"), says("late", host="a.example.com"), says("other")]})
    expected = {"example.com": "exact", "EXAMPLE.com.:8080": "exact", "[::1]": "exact", "[::1]:80": "exact",
                "a.example.com": "wild", "a.b.example.com.": "wild", "aexample.com": "other",
                ".example.com": "other", "example.com.evil": "other"}
    assert {host: proxy.get(host=host).body.decode() for host in expected} == expected
    assert proxy.get("/admin", host="example.com").body == b"admin"


def test_an_absolute_target_chooses_the_host(start_daemon):
    proxy = start_daemon({"routes": [says("exact", host="example.com"), says("other")]})
    assert proxy.get("http://example.com/", host="elsewhere").body == b"exact"


@EVERY_PROTOCOL
def test_paths(start_daemon, io):
    proxy = start_daemon({"io": io, "routes": [
        says("api", path="/api/"), says("exact", path_exact="/a%20b"),
        says("regex", path_regex=r"^/x.*\.php$")]})
    expected = {"/api": "api", "/api/x?q": "api", "//api": "api", "/%61pi": "api", "/y/../api": "api",
                "/api%2fx": "api", "/apix": None, "/a%20b?q": "exact", "/a%20b/": None,
                "/x%0a%ff.php": "regex", "/x.php/y": None}
    replies = {target: proxy.get(target) for target in expected}
    assert {target: r.body.decode() if r.status == 200 else None for target, r in replies.items()} == expected
    assert replies["/apix"].status == 404 and replies["/apix"].proxy_error


def test_methods_listeners_and_schemes(start_daemon):
    public, private = free_port(), free_port()
    start_daemon({
        "listeners": [f"127.0.0.1:{public}", {"address": f"127.0.0.1:{private}", "name": "inside"}],
        "clients": {"trusted_proxies": "127.0.0.2"},
        "routes": [says("inside", listener="inside"), says("secure", scheme="https"),
                   says("read", methods="get"), says("write!")]})
    with Client(public) as plain, Client(private) as inside, Client(public, source="127.0.0.2") as balancer:
        assert (plain.get().body, plain.ask("POST").body) == (b"read", b"write!")
        assert inside.get().body == b"inside"
        assert plain.ask("HEAD")["Content-Length"] == "4"
        claim = {"X-Forwarded-Proto": "https"}
        assert (plain.get("/", claim).body, balancer.get("/", claim).body) == (b"read", b"secure")


def test_respond(start_daemon, io):
    large = "x" * 3_000_000
    client = start_daemon({"io": io, "routes": [
        {"path": "/none", "respond": 204}, says(large, path="/large"), {"path": "/ready", "ready": True},
        {"respond": {"status": 418, "body": "tea"}}]}).connect()
    none = client.get("/none")
    assert none.status == 204 and "Content-Length" not in none
    assert client.get("/large").body == large.encode() and client.get("/ready").status == 200
    assert client.ask("POST", body=b"unwanted").body == b"tea"
    withheld = client.ask("PUT", "/", {"Expect": "100-continue", "Content-Length": 5})
    assert withheld.status == 418 and client.is_closed()


@pytest.mark.parametrize("first, second, hidden", [
    ({}, {"path": "/a"}, True),
    ({"path": "/a"}, {"path_exact": "/a/b", "host": "x.test"}, True),
    ({"host": "*.x.test"}, {"host": ["a.x.test", "*.b.x.test"]}, True),
    ({"methods": ["GET", "PUT"]}, {"methods": "HEAD", "path_regex": "a"}, True),
    ({"path": "/a"}, {"path": "/ab"}, False),
    ({"host": "a.x.test"}, {"host": ["a.x.test", "b.x.test"]}, False),
    ({"methods": "GET"}, {}, False),
    ({"path_exact": "/a"}, {"path": "/a"}, False),
])
def test_a_route_that_can_never_match_is_a_warning(check, first, second, hidden):
    result = check(says("1", **first), says("2", **second))
    assert (result.returncode, "can never match" in result.stderr) == (0, hidden)


@pytest.mark.parametrize("route, words", [
    ({"path": "/a"}, "needs an action"),
    (says("", ready=True), "cannot have both"),
    (says("", path="/a", path_exact="/a"), "cannot have both"),
    (says("", path="a"), "must start with /"),
    (says("", host="a.test:80"), "has a port"),
    (says("", path_regex="("), "RE2"),
    (says("", listener="nowhere"), "of a listener"),
    ({"respond": {"status": 204, "body": "x"}}, "cannot have a body"),
])
def test_mistakes(check, route, words):
    result = check(route)
    assert result.returncode == 1 and words in result.stderr
