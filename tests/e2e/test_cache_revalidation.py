"""A stale response is checked with the backend, and a 304 renews it."""
import itertools

import pytest
from harness import LOOP_DISPATCH, replies, response
from harness.caching import (FRESH, HIT, KIB, MIB, STALE, by_target, control, http_date, is_hit, is_stored,
                             let_pass, noise, numbered, restart, verdict)
from harness.http2_fixtures import ONE_LOOP
from harness.queues import alternating_clients

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

REVALIDATED = "REVALIDATED not_modified"
MODIFIED = http_date(-1000)


def not_modified(fields=FRESH):
    return replies(response(None, fields, 304))


@ONE_LOOP
def test_the_backend_is_asked_with_the_stored_validators(start_cache):
    expired = control("max-age=0")
    cases = {"/tag": {**expired, "ETag": '"a"'}, "/weak": {**expired, "ETag": 'W/"a"'},
             "/date": {**expired, "Last-Modified": MODIFIED}, "/no-lifetime": {"ETag": '"a"'},
             "/no-cache": {**control("no-cache, max-age=600"), "ETag": '"a"'}}
    proxy, app = start_cache(by_target(cases))
    assert all(proxy.get(target).body == b"answer 1" for target in cases)
    app.script = not_modified({})
    for target, fields in cases.items():
        app.requests.clear()
        for reply in (proxy.get(target), proxy.get(target)):
            assert (verdict(reply), reply.status, reply.body) == (REVALIDATED, 200, b"answer 1"), target
        assert [(seen["If-None-Match"], seen["If-Modified-Since"]) for seen in app.requests] == [
            (fields.get("ETag"), fields.get("Last-Modified"))] * 2


@pytest.mark.parametrize("size", [100, 2 * MIB], ids=["memory", "disk"])
def test_a_304_updates_the_fields_and_the_lifetime_for_good(start_cache, size):
    old = {**STALE, "X-Kept": "old", "X-Changed": "old", "Content-Type": "text/plain"}
    proxy, app = start_cache(replies(response(noise(size), old)))
    proxy.get()
    restart(proxy)  # A response that is still being written is not renewed.
    app.script = not_modified({**FRESH, "ETag": '"v1"', "X-Changed": "new", "X-Added": "new",
                               "Content-Length": 0})
    renewed, hit = proxy.get(), proxy.get()
    restart(proxy)
    later = proxy.get()
    assert verdict(renewed) == REVALIDATED and is_hit(hit) and is_hit(later) and len(app.requests) == 2
    assert "fwd=stale; fwd-status=304" in renewed["Cache-Status"]
    expected = {**FRESH, "X-Kept": "old", "X-Changed": "new", "X-Added": "new", "Content-Type": "text/plain"}
    for reply in (renewed, hit, later):
        assert {name: reply[name] for name in expected} == expected
        assert reply.body == noise(size) and int(reply["Age"]) < 60


@ONE_LOOP
def test_a_file_whose_head_is_being_rewritten_does_not_look_damaged(start_cache):
    def script(peer, request):
        if "If-None-Match" in request:
            peer.send(response(None, {"X-Padding": "x" * next(lengths)}, 304))
        else:
            peer.send(response(body, {**control("no-cache"), "ETag": '"v1"'}))

    body, lengths = noise(70 * KIB), itertools.cycle([1, 900, 30, 500, 7])
    proxy, _ = start_cache(script, store={"memory": "1MiB"}, workers=2)
    proxy.get()
    restart(proxy)
    clients = alternating_clients(proxy, 4)
    for _ in range(150):
        for client in [client.begin() for client in clients]:
            reply = client.read_response()
            assert verdict(reply) == REVALIDATED and reply.body == body
    assert "damaged" not in proxy.log()


@ONE_LOOP
def test_a_304_that_varies_by_a_new_field_removes_the_response(start_cache):
    proxy, app = start_cache(numbered({**STALE, "Vary": "X-A"}))
    proxy.get()
    app.script = not_modified({**FRESH, "Vary": "X-A, X-B"})
    assert proxy.get().body == b"answer 1"
    app.script = replies(response(b"new", FRESH))
    assert proxy.get().body == b"new" and "If-None-Match" not in app.requests[-1]


@ONE_LOOP
def test_a_stale_404_is_asked_for_without_conditions(start_cache):
    proxy, app = start_cache(numbered({**STALE, "Last-Modified": MODIFIED}, 404), {"stale_if_error": "10m"})
    proxy.get()
    app.script = replies(response(b"here", FRESH))
    reply, seen = proxy.get(), app.requests[1]
    assert (verdict(reply), reply.body) == ("EXPIRED stale", b"here")
    assert (seen["If-None-Match"], seen["If-Modified-Since"]) == (None, None)


@ONE_LOOP
def test_a_bare_304_starts_the_stored_lifetime_again(start_cache, clock):
    proxy, app = start_cache(numbered({**FRESH, "ETag": '"v1"'}), launch={"env": clock.env})
    proxy.get()
    app.script = not_modified({})
    let_pass(proxy, clock, 700)
    renewed, hit = proxy.get(), proxy.get()
    assert (verdict(renewed), verdict(hit), hit["Cache-Control"]) == (REVALIDATED, HIT, "max-age=600")
    assert int(hit["Age"]) < 20


@ONE_LOOP
def test_a_new_response_replaces_the_stale_one(start_cache):
    proxy, app = start_cache(numbered({**STALE, "X-Old": "1"}))
    proxy.get()
    app.script = replies(response(b"new", FRESH))
    changed, hit = proxy.get(), proxy.get()
    assert (verdict(changed), changed.body, verdict(hit), hit.body) == ("EXPIRED stale", b"new", HIT, b"new")
    assert "X-Old" not in hit and "ETag" not in hit
    assert changed["Cache-Status"] == "proxyd; fwd=stale; fwd-status=200; stored"


@ONE_LOOP
@pytest.mark.parametrize("directive", ["private", "no-store"])
def test_a_page_that_stops_being_shared_stays_with_the_client_that_asked(start_cache, directive):
    proxy, app = start_cache(numbered(STALE))
    fields = control(f"max-age=600, {directive}")
    assert proxy.get("/304").body == proxy.get("/200").body == b"answer 1"
    app.script = not_modified(fields)
    assert proxy.get("/304").body == b"answer 1" and not is_stored(proxy, "/304")
    app.script = replies(response(b"mine", fields))
    reply = proxy.get("/200")
    assert (verdict(reply), reply.body) == (f"EXPIRED {directive.replace('-', '_')}", b"mine")
    assert not is_stored(proxy, "/200")


@ONE_LOOP
def test_a_cookie_in_a_304_is_only_for_the_client_that_asked(start_cache):
    proxy, app = start_cache(numbered(STALE))
    proxy.get()
    app.script = not_modified({**control("public, max-age=600"), "Set-Cookie": "session=ann"})
    ann, bob = proxy.get(), proxy.get()
    assert (ann["Set-Cookie"], bob["Set-Cookie"], verdict(bob)) == ("session=ann", None, HIT)


@ONE_LOOP
def test_a_clients_own_condition_is_checked_against_the_renewed_response(start_cache):
    proxy, app = start_cache(numbered(STALE))
    proxy.get()
    app.script = not_modified(STALE)
    other, same = (proxy.get("/", {"If-None-Match": tag}) for tag in ('"v0"', '"v1"'))
    assert (other.status, other.body, same.status) == (200, b"answer 1", 304)
    assert [seen["If-None-Match"] for seen in app.requests[1:]] == ['"v1"'] * 2


@ONE_LOOP
def test_a_304_to_a_clients_condition_renews_no_response_that_lacks_a_validator(start_cache, clock):
    def script(peer, request):
        peer.send(response(None, FRESH, 304) if "If-None-Match" in request else response(b"new", FRESH))

    proxy, app = start_cache(launch={"env": clock.env})
    proxy.get()
    let_pass(proxy, clock, 601)
    app.script = script
    assert proxy.get("/", {"If-None-Match": '"new"'}).body != b"answer 1"
    assert proxy.get().body == b"new"
