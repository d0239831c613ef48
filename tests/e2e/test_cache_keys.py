"""Which requests share a stored response: the key, Vary, and what skips the cache."""
import gzip

import pytest
from harness import free_port, replies, response
from harness.caching import (FRESH, HIT, MISS, ONE_MODE, STALE, is_stored, numbered, second_verdicts, telling,
                             verdict)
from harness.certificates import Authority
from harness.protocols import TLS_HTTP1

pytest_plugins = ["harness.caching"]
pytestmark = ONE_MODE

LANGUAGE = "Accept-Language"


def mirror(name, fields=FRESH):
    """A script whose body is the request's field."""
    return lambda peer, request: peer.send(response(str(request[name]).encode(), fields))


def varying(name):
    return mirror(name, {**FRESH, "Vary": name})


def test_the_default_key_has_the_host_the_path_and_the_query(start_cache):
    proxy, _ = start_cache()
    places = [("a.test", "/x"), ("b.test", "/x"), ("a.test", "/X"), ("a.test", "/x?a=1"),
              ("a.test", "/x?a=2"), ("a.test", "/x/y"), ("a.test", "/x%2Fy"), ("a.test", "/x%3Fa=1")]
    for expected in (MISS, HIT):
        found = {(host, target): verdict(proxy.get(target, host=host)) for host, target in places}
        assert found == dict.fromkeys(places, expected)
    assert verdict(proxy.get("/x", host="A.Test")) == HIT


def test_the_default_key_has_the_scheme(start_cache, folder):
    authority, port = Authority(folder), free_port()
    proxy, _ = start_cache(mirror("X-Forwarded-Proto"))
    secure = {"address": f"127.0.0.1:{port}", "tls": {"certificates": [authority.issue("localhost").entry()]}}
    proxy.reload({"listeners": [*proxy.config["listeners"], secure]})
    with TLS_HTTP1.connect(port, authority.cert) as client:
        assert [each.get().body for each in (proxy, client, proxy, client)] == [b"http", b"https"] * 2


def test_a_host_with_an_unusual_port_has_its_own_copy(start_cache):
    proxy, app = start_cache(mirror("Host"))
    hosts = ["example.test:1337", "example.test", "example.test:443", "example.test:1338"]
    assert [proxy.get(host=host).body.decode() for host in hosts * 2] == hosts * 2
    assert verdict(proxy.get(host="example.test:80")) == HIT and len(app.requests) == len(hosts)


def test_the_backend_gets_one_spelling_of_a_host(start_cache):
    proxy, app = start_cache()
    assert [verdict(proxy.get(host=host)) for host in ("EXAMPLE.com:80", "example.com")] == [MISS, HIT]
    assert [(seen["Host"], seen["X-Forwarded-Host"]) for seen in app.requests] == [("example.com",) * 2]


def test_an_absolute_target_cannot_store_one_hosts_page_for_another(start_cache):
    proxy, _ = start_cache(mirror("Host"))
    proxy.get("http://a.test/", host="b.test")
    assert [proxy.get(host=host).body for host in ("a.test", "b.test")] == [b"a.test", b"b.test"]


def test_a_key_of_ones_own(start_cache):
    proxy, _ = start_cache(mirror("X-Api-Key"), {"key": "$scheme://$host$uri $http_x_api_key"})
    assert verdict(proxy.get("/?utm=1", {"X-Api-Key": "ann"})) == MISS
    assert verdict(proxy.get("/?utm=2", {"X-Api-Key": "ann"})) == HIT
    assert proxy.get("/?utm=1", {"X-Api-Key": "bob"}).body == b"bob"


def test_a_404_for_another_spelling_of_a_path_does_not_hide_the_page(start_cache):
    proxy, _ = start_cache(numbered(status=lambda request: 200 if request.target == "/a/b" else 404),
                           {"key": "$scheme://$host$uri"})
    for expected in (MISS, HIT):
        found = [proxy.get(target) for target in ("/a%2Fb", "/a//b", "/a/b")]
        assert [reply.status for reply in found] == [404, 404, 200] and verdict(found[2]) == expected


def test_the_parts_of_a_key_cannot_run_into_each_other(start_cache):
    proxy, _ = start_cache(mirror("X-B"), {"key": "$uri$http_x_a$http_x_b"})
    assert proxy.get("/", {"X-A": "1", "X-B": "23"}).body == b"23"
    assert proxy.get("/", {"X-A": "12", "X-B": "3"}).body == b"3"


def test_routes_never_share(start_cache):
    proxy, _ = start_cache(routes=[telling(when={"$http_x_staff": True})])
    bodies = [proxy.get("/", fields).body for fields in ({"X-Staff": "1"}, {}) * 2]
    assert bodies == [b"answer 1", b"answer 2"] * 2


@pytest.mark.parametrize("change, expected", [
    ({"methods": ["GET"]}, MISS), ({"backend": "twin"}, MISS), ({"cache": {"key": "$host$uri"}}, MISS),
    ({"cache": {"ttl": "1m"}, "compress": True}, HIT),
], ids=["matchers", "backend", "key", "others"])
def test_a_route_starts_empty_only_if_it_means_something_else(start_cache, change, expected):
    proxy, app = start_cache()
    assert second_verdicts(proxy, ["/"]) == {"/": HIT}
    proxy.reload({"backends": {"twin": app.address},
                  "routes": [telling(path="/new"), telling(path="/newer"), telling(**change)]})
    assert verdict(proxy.get()) == expected


def test_vary_keeps_variants_apart(start_cache):
    proxy, app = start_cache(numbered([*FRESH.items(), ("Vary", "accept-language"), ("Vary", "X-A, X-B")]))
    variants = [{LANGUAGE: "en"}, {LANGUAGE: "de"}, {}, {"X-A": ""}, {"X-A": "1"}, {"X-B": "1"},
                {"X-A": "1", "X-B": "1"}, {"X-A": "1, 2"}]
    assert [verdict(proxy.get("/", each)) for each in variants] == [MISS] + ["MISS vary_miss"] * 7
    for number, fields in enumerate(variants, 1):
        assert proxy.get("/", {**fields, "X-Other": number}).body == b"answer %d" % number
    assert proxy.get("/", [("X-A", "1"), ("X-A", "2")]).body == b"answer 8" and len(app.requests) == 8
    assert "fwd=vary-miss" in proxy.get("/", {LANGUAGE: "fr"})["Cache-Status"]


def test_a_key_has_up_to_64_variants(start_cache):
    proxy, _ = start_cache(varying("X-A"))
    client = proxy.connect()
    for count in (64, 80):
        assert all(client.get("/", {"X-A": number}).body == b"%d" % number for number in range(count))
        assert sum(is_stored(client, "/", {"X-A": number}) for number in range(count)) == 64


def test_vary_goes_by_the_fields_that_the_backend_gets(start_cache):
    proxy, app = start_cache(varying("X-Plan"),
                             route={"request_headers": {"set": {"X-Plan": "$http_x_tier"}}},
                             routes=[telling(path="/removed", request_headers={"remove": ["X-Plan"]})])
    asked = [("gold", "1"), ("free", "1"), ("gold", "2")]
    assert [proxy.get("/", {"X-Tier": tier, "X-Plan": own}).body for tier, own in asked] == [
        b"gold", b"free", b"gold"]
    assert [proxy.get("/removed", {"X-Plan": own}).body for own in "12"] == [b"None"] * 2
    assert len(app.requests) == 3


def test_vary_sees_the_fields_that_proxyd_adds_or_drops(start_cache):
    proxy, app = start_cache(varying("X-Forwarded-For"))
    sources = ["127.0.0.2", "127.0.0.3"] * 2
    assert [proxy.connect(source=each).get().body.decode() for each in sources] == sources
    app.script = varying("X-A")
    assert proxy.get("/hop", {"X-A": "1", "Connection": "X-A"}).body == b"None"
    assert proxy.get("/hop", {"X-A": "1"}).body == b"1"


def test_a_stale_variant_is_checked_and_renewed_alone(start_cache):
    proxy, app = start_cache(lambda peer, request: peer.send(response(
        request[LANGUAGE].encode(), {**STALE, "Vary": LANGUAGE, "ETag": f'"{request[LANGUAGE]}"'})))
    assert [proxy.get("/", {LANGUAGE: each}).body for each in ("en", "de")] == [b"en", b"de"]
    app.script = replies(response(None, FRESH, 304))
    assert proxy.get("/", {LANGUAGE: "en"}).body == b"en" and app.requests[-1]["If-None-Match"] == '"en"'
    assert [is_stored(proxy, "/", {LANGUAGE: each}) for each in ("en", "de")] == [True, False]


def test_an_encoded_response_varies_without_saying_so(start_cache):
    packed = gzip.compress(b"page")

    def script(peer, request):
        peer.send(response(packed, {**FRESH, "Content-Encoding": "gzip"}) if "Accept-Encoding" in request
                  else response(b"page", FRESH))

    proxy, _ = start_cache(script)
    assert second_verdicts(proxy, ["/"], {"Accept-Encoding": "gzip"}) == {"/": HIT}
    assert proxy.get("/", {"Accept-Encoding": "gzip"}).body == packed and proxy.get().body == b"page"


def test_a_request_that_matches_bypass_neither_reads_nor_writes(start_cache):
    proxy, _ = start_cache(cache={"bypass": [{"$http_x_preview": "1"}, {"$cookie_staff": True}]})
    asked = [{"X-Preview": "1"}, {}, {"Cookie": "staff=ann"}, {"X-Preview": "0"}]
    found = [proxy.get("/", fields) for fields in asked]
    assert [(verdict(reply), reply.body) for reply in found] == [
        ("BYPASS rule", b"answer 1"), (MISS, b"answer 2"), ("BYPASS rule", b"answer 3"), (HIT, b"answer 2")]
    assert "fwd=bypass" in found[0]["Cache-Status"]


def test_some_requests_rule_the_cache_out(start_cache):
    proxy, app = start_cache(numbered({"Cache-Control": "public, max-age=600"}))
    proxy.get("/stored")
    cases = [({}, b"body"), *((fields, None) for fields in (
        {"Upgrade": "websocket", "Connection": "Upgrade"}, {"If-Match": '"a"'},
        {"If-Unmodified-Since": "Sat, 01 Jan 2000 00:00:00 GMT"}, {"Accept": "text/event-stream"},
        {"X-HTTP-Method-Override": "DELETE"}, {"X-HTTP-Method": "DELETE"}, {"X-Method-Override": "DELETE"},
        {"Authorization": "NTLM abcd"}, {"Authorization": "Negotiate abcd"}))]
    for fields, body in cases:
        for target in ("/stored", "/missing"):
            assert verdict(proxy.get(target, fields, body)) == "BYPASS request", fields
    for method, target in (("OPTIONS", "/stored"), ("POST", "/missing")):
        assert verdict(proxy.ask(method, target)) == "BYPASS method"
    assert len(app.requests) == 3 + 2 * len(cases)
    assert proxy.get("/stored").body == b"answer 1" and not is_stored(proxy, "/missing")
