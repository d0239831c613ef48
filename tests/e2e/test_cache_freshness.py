"""What the cache stores, and for how long."""
import re

import pytest
from harness import chunked, replies, response
from harness.caching import (FRESH, HIT, KIB, MIB, MISS, ONE_MODE, ONLY_IF_CACHED, STALE, by_target, control,
                             http_date, is_hit, let_pass, noise, numbered, second_verdicts, telling, verdict)

pytest_plugins = ["harness.caching"]
pytestmark = ONE_MODE

DAY = 86400
CDN = "CDN-Cache-Control"


def status_in_path(request):
    return int(request.target[-3:])


def lifetime_of(hit):
    """To the nearest 10 s, since the age and the time left are both rounded."""
    return round(int(hit["Age"]) + int(re.fullmatch(r"proxyd; hit; ttl=(\d+)", hit["Cache-Status"])[1]), -1)


def check_lifetimes(start_cache, cases, cache=True):
    """Each case is a response's fields and its lifetime."""
    proxy, _ = start_cache(by_target({name: fields for name, (fields, _) in cases.items()}), cache)
    assert second_verdicts(proxy, cases) == dict.fromkeys(cases, HIT)
    assert {name: lifetime_of(proxy.get(name)) for name in cases} == {
        name: lifetime for name, (_, lifetime) in cases.items()}


def test_a_hit_is_the_stored_response_with_an_age(start_cache, clock):
    fields = [*FRESH.items(), ("Content-Type", "text/x-own"), ("Link", "</a>"), ("Link", "</b>"),
              ("Date", http_date(0)), ("Connection", "X-Hop"), ("X-Hop", "1")]
    proxy, app = start_cache(numbered(fields), launch={"env": clock.env})
    first = proxy.get()
    assert (verdict(first), first["Cache-Status"]) == (MISS, "proxyd; fwd=uri-miss; fwd-status=200; stored")
    let_pass(proxy, clock, 500)
    hit = proxy.get()
    assert (verdict(hit), hit.status, hit.body, len(app.requests)) == (HIT, 200, b"answer 1", 1)
    for name in ("Cache-Control", "Content-Type", "Content-Length", "Link", "Date"):
        assert hit.all(name) == first.all(name) != [], name
    assert "X-Hop" not in hit and 500 <= int(hit["Age"]) < 520 and lifetime_of(hit) == 600
    let_pass(proxy, clock, 100)
    app.script = replies(response(b"new", FRESH))
    expired = proxy.get()
    assert (verdict(expired), expired.body, verdict(proxy.get())) == ("EXPIRED stale", b"new", HIT)


def test_the_age_includes_the_time_before_proxyd(start_cache):
    proxy, _ = start_cache(by_target({"/age": {**FRESH, "Age": 200},
                                      "/date": {**FRESH, "Date": http_date(-200)}}))
    for target in ("/age", "/date"):
        proxy.get(target)
        [age] = proxy.get(target).all("Age")
        assert 200 <= int(age) < 220, target


def test_the_cache_is_off_until_a_route_asks(start_cache):
    proxy, _ = start_cache(cache=False)
    assert [proxy.get().body for _ in range(2)] == [b"answer 1", b"answer 2"]
    assert "Cache-Status" not in proxy.get() and not list(proxy.state_dir.glob("cache-*"))
    proxy.reload({"routes": [{"path": "/plain", "backend": "app"}, telling()]})
    assert [proxy.get("/plain").body for _ in range(2)] == [b"answer 1", b"answer 2"]
    assert second_verdicts(proxy, ["/"]) == {"/": HIT}


def test_the_first_source_of_a_lifetime_decides(start_cache):
    modified = {"Last-Modified": http_date(-6000)}
    expires = {**modified, "Date": http_date(0), "Expires": http_date(400)}
    both = {**expires, **control("max-age=300, s-maxage=200")}
    check_lifetimes(start_cache, cache={"ttl": "500s"}, cases={
        "/cdn": ({**both, CDN: "max-age=100"}, 100),
        "/cdn-over-no-store": ({**control("no-store, private"), CDN: "max-age=100"}, 100),
        "/cdn-without-a-lifetime": ({**FRESH, "Expires": http_date(400), CDN: "public"}, 500),
        "/cdn-malformed": ({**both, CDN: "max-age=100, &&&"}, 200),
        "/s-maxage": (both, 200),
        "/max-age": ({**expires, **control("MAX-AGE=300")}, 300),
        "/two-lines": ([("Cache-Control", "max-age=300"), ("Cache-Control", "s-maxage=200")], 200),
        "/expires": (expires, 400),
        "/expires-by-a-fast-clock": ({"Date": http_date(DAY), "Expires": http_date(DAY + 400)}, 400),
        "/ttl": (modified, 500),
    })


def test_with_no_ttl_the_lifetime_is_a_tenth_of_the_time_since_the_last_change(start_cache):
    check_lifetimes(start_cache, {"/recent": ({"Last-Modified": http_date(-6000)}, 600),
                                  "/old": ({"Last-Modified": http_date(-400 * DAY)}, DAY)})


def test_ttl_covers_only_its_statuses(start_cache):
    covered = [200, 203, 204, 300, 301, 308, 404, 410]
    others = [201, 302, 307, 403, 405, 500, 503]
    proxy, _ = start_cache(numbered({}, status_in_path), {"ttl": "10m"},
                           routes=[telling(path="/map", cache={"ttl": {"3xx": "10m", 403: "1m"}})])
    for prefix, expected in (("", covered), ("/map", [300, 301, 302, 307, 308, 403])):
        found = second_verdicts(proxy, [f"{prefix}/{status}" for status in covered + others])
        assert found == {target: HIT if int(target[-3:]) in expected else "MISS no_lifetime"
                         for target in found}
    hits = [proxy.get("/map/302"), proxy.get("/map/403")]
    assert [(hit.status, lifetime_of(hit)) for hit in hits] == [(302, 600), (403, 60)]


def test_a_stated_lifetime_covers_every_status_but_the_answers_to_a_range_or_a_condition(start_cache):
    proxy, _ = start_cache(numbered(FRESH, status_in_path))
    expected = {**dict.fromkeys(["/201", "/302", "/403", "/500"], HIT),
                **dict.fromkeys(["/206", "/304", "/412", "/416"], "MISS status")}
    assert second_verdicts(proxy, expected) == expected


def test_what_is_not_stored_says_why(start_cache):
    cases = {
        "/no-store": (control("max-age=600, no-store"), "no_store"),
        "/cdn-no-store": ({**FRESH, CDN: "no-store"}, "no_store"),
        "/private": (control("max-age=600, private"), "private"),
        "/cdn-private": ({**FRESH, CDN: "private"}, "private"),
        "/zero": (control("max-age=0"), "no_lifetime"),
        "/no-cache": (control("no-cache"), "no_lifetime"),
        "/pragma": ({"Pragma": "no-cache"}, "no_lifetime"),
        "/used-up": ({**FRESH, "Age": 600}, "no_lifetime"),
        "/expired": ({"Expires": http_date(-10)}, "no_lifetime"),
        "/bad-expires": ({"Expires": "0"}, "no_lifetime"),
        "/cookie": ({**FRESH, "Set-Cookie": "a=1"}, "set_cookie"),
        "/vary": ({**FRESH, "Vary": "Accept, *"}, "vary"),
        "/events": ({**FRESH, "Content-Type": "text/event-stream"}, "streaming"),
        "/unbuffered": ({**FRESH, "X-Accel-Buffering": "no"}, "streaming"),
    }
    proxy, app = start_cache(by_target({target: case[0] for target, case in cases.items()}), {"ttl": "10m"})
    assert second_verdicts(proxy, cases) == {target: f"MISS {case[1]}" for target, case in cases.items()}
    assert len(app.requests) == 2 * len(cases)
    assert proxy.get("/cookie")["Cache-Status"] == "proxyd; fwd=uri-miss; fwd-status=200; detail=set_cookie"


def test_a_response_needs_a_length_or_chunks_and_no_trailers(start_cache):
    chunks = {**FRESH, "Transfer-Encoding": "chunked"}
    scripts = {
        "/chunks": replies(response(chunked(b"one ", b"two"), chunks)),
        "/empty": replies(response(b"", FRESH)),
        "/close": replies(response(None, FRESH) + b"one two", close=True),
        "/trailer": replies(response(chunked(b"one", trailers={"X-Sum": 1}), {**chunks, "Trailer": "X-Sum"})),
    }
    proxy, _ = start_cache(lambda peer, request: scripts[request.target](peer, request))
    assert second_verdicts(proxy, scripts) == {"/chunks": HIT, "/empty": HIT, "/close": "MISS no_length",
                                               "/trailer": "MISS streaming"}
    assert [proxy.get(target).body for target in scripts] == [b"one two", b"", b"one two", b"one"]
    assert proxy.get("/trailer", {"TE": "trailers"}).trailers == [("X-Sum", "1")]


@pytest.mark.parametrize("store, fits, too_large", [
    ({"max_object": "100KiB"}, 100 * KIB, 100 * KIB + 1),
    ({"disk": "4MiB"}, 3 * MIB // 2, 2 * MIB + 1),
    ({"disk": "off", "memory": "4MiB"}, 5 * MIB // 4, 2 * MIB + 1),
], ids=["max_object", "disk", "memory"])
def test_a_response_that_is_too_large_is_passed_on_whole(start_cache, store, fits, too_large):
    def script(peer, request):
        body = noise(int(request.target[1:].removesuffix("?chunks")))
        peer.send(response(chunked(body), {**FRESH, "Transfer-Encoding": "chunked"})
                  if "chunks" in request.target else response(body, FRESH))

    proxy, app = start_cache(script, store=store)
    for form in ("/{}", "/{}?chunks"):
        app.requests.clear()
        assert all(proxy.get(form.format(too_large)).body == noise(too_large) for _ in range(2))
        assert len(app.requests) == 2
    assert verdict(proxy.get(f"/{too_large}")) == "MISS too_large"
    assert proxy.get(f"/{fits}").body == noise(fits) and is_hit(proxy.get(f"/{fits}"))


def test_head_is_answered_from_a_get_and_never_the_other_way(start_cache):
    proxy, app = start_cache()
    client = proxy.connect()
    assert client.ask("HEAD").status == 200
    body = client.get().body
    assert body.startswith(b"answer ") and app.requests[-1].method == "GET"
    app.requests.clear()
    head = client.ask("HEAD")
    assert (verdict(head), head["Content-Length"]) == (HIT, str(len(body)))
    assert client.get().body == body and not app.requests


def test_a_client_cannot_force_a_request_to_the_application(start_cache):
    proxy, app = start_cache(numbered({**FRESH, "Age": 100}))
    proxy.get()
    for fields in (control("no-cache"), control("max-age=0"), {"Pragma": "no-cache"}):
        assert verdict(proxy.get("/", fields)) == HIT, fields
    assert len(app.requests) == 1


def test_a_clients_no_store_is_obeyed(start_cache):
    proxy, _ = start_cache()
    assert verdict(proxy.get("/", control("no-store"))) == "MISS no_store"
    assert [proxy.get().body for _ in range(2)] == [b"answer 2"] * 2


def test_only_if_cached_never_reaches_the_application(start_cache):
    proxy, app = start_cache(by_target({"/fresh": FRESH, "/stale": STALE}))
    assert [proxy.get(target).status for target in ("/fresh", "/stale")] == [200, 200]
    statuses = [proxy.get(target, ONLY_IF_CACHED).status for target in ("/fresh", "/stale", "/missing")]
    assert (statuses, len(app.requests)) == ([200, 504, 504], 2)
