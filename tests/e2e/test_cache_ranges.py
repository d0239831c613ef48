"""Conditions and ranges on a cached route."""
import email
import re

import pytest
from harness import LOOP_DISPATCH, replies, response
from harness.caching import (FRESH, HIT, MIB, by_target, http_date, is_hit, noise, numbered, verdict,
                             wait_until_whole)
from harness.http2_fixtures import ONE_LOOP

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

EARLIER, MODIFIED, LATER = (http_date(seconds) for seconds in (-2000, -1000, -500))
VALIDATED = {**FRESH, "ETag": '"v1"', "Last-Modified": MODIFIED}
SMALL, LARGE = noise(50_000), noise(3 * MIB)
BOTH_STORES = pytest.mark.parametrize("body", [SMALL, LARGE], ids=["memory", "disk"])


def file_server(body, fields=VALIDATED):
    """A script that honours a range of the form `FIRST-LAST`, and If-None-Match."""
    def script(peer, request):
        if request["If-None-Match"] == '"v1"':
            peer.send(response(None, fields, 304))
        elif "Range" in request:
            first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", request["Range"]).groups())
            place = {"Content-Range": f"bytes {first}-{last}/{len(body)}"}
            peer.send(response(body[first:last + 1], {**fields, **place}, 206))
        else:
            peer.send(response(body, fields))
    return script


def check_range(reply, body, first, last):
    assert (reply.status, reply["Content-Range"]) == (206, f"bytes {first}-{last}/{len(body)}")
    assert reply.body == body[first:last + 1]


@ONE_LOOP
def test_conditions_are_answered_from_the_store(start_cache):
    proxy, app = start_cache(numbered({**VALIDATED, "Vary": "Accept"}))
    client = proxy.connect()
    client.get()
    for fields, status in [
        ({"If-None-Match": '"v1"'}, 304), ({"If-None-Match": 'W/"v1"'}, 304), ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"v0", "v1"'}, 304), ({"If-None-Match": '"v0"'}, 200),
        ({"If-Modified-Since": MODIFIED}, 304), ({"If-Modified-Since": LATER}, 304),
        ({"If-Modified-Since": EARLIER}, 200), ({"If-Modified-Since": "yesterday"}, 200),
        ({"If-None-Match": '"v0"', "If-Modified-Since": MODIFIED}, 200),
        ({"If-None-Match": '"v1"', "Range": "bytes=0-1"}, 304),
    ]:
        for method in ("GET", "HEAD"):
            reply = client.ask(method, "/", fields)
            assert (reply.status, verdict(reply)) == (status, HIT), (method, fields)
            assert (reply["ETag"], reply["Cache-Control"], reply["Vary"]) == ('"v1"', "max-age=600", "Accept")
    assert len(app.requests) == 1


@ONE_LOOP
def test_a_weak_or_missing_validator_matches_less(start_cache):
    proxy, _ = start_cache(by_target({"/weak": {**FRESH, "ETag": 'W/"v1"'}, "/none": FRESH}))
    assert proxy.get("/weak").body == proxy.get("/none").body == b"answer 1"
    part = {"Range": "bytes=0-1"}
    for target, fields, status in [
        ("/weak", {"If-None-Match": '"v1"'}, 304), ("/weak", {**part, "If-Range": 'W/"v1"'}, 200),
        ("/weak", {**part, "If-Range": '"v1"'}, 200), ("/none", {"If-None-Match": '""'}, 200),
        ("/none", {"If-Modified-Since": MODIFIED}, 200), ("/none", {**part, "If-Range": MODIFIED}, 200),
        ("/none", part, 206),
    ]:
        reply = proxy.get(target, fields)
        assert (reply.status, verdict(reply)) == (status, HIT), (target, fields)


@ONE_LOOP
def test_a_stored_error_ignores_conditions_and_ranges(start_cache):
    proxy, _ = start_cache(numbered(VALIDATED, 404))
    proxy.get()
    for fields in ({"If-None-Match": '"v1"'}, {"Range": "bytes=0-1"}):
        reply = proxy.get("/", fields)
        assert (reply.status, reply.body, verdict(reply)) == (404, b"answer 1", HIT)


@BOTH_STORES
def test_a_conditional_miss_fills_the_store(start_cache, body):
    proxy, app = start_cache(file_server(body))
    client = proxy.connect()
    assert client.get("/", {"If-None-Match": '"v1"'}).status == 304
    assert client.get().body == body and len(app.requests) == 1


@BOTH_STORES
def test_ranges_are_answered_from_the_store(start_cache, body):
    proxy, app = start_cache(file_server(body))
    client, end = proxy.connect(), len(body) - 1
    client.get()
    wait_until_whole(client, "/")
    for text, first, last in [("0-0", 0, 0), ("1000-40000", 1000, 40000), ("-100", end - 99, end),
                              ("7-", 7, end), (f"{end}-{2 * end}", end, end)]:
        check_range(client.get("/", {"Range": f"bytes={text}"}), body, first, last)
    beyond = client.get("/", {"Range": f"bytes={len(body)}-"})
    assert (beyond.status, beyond["Content-Range"]) == (416, f"bytes */{len(body)}")
    for validator in ('"v1"', MODIFIED):
        check_range(client.get("/", {"Range": "bytes=5-9", "If-Range": validator}), body, 5, 9)
    for fields in ({"Range": "bytes=5-9", "If-Range": '"v0"'}, {"Range": "lines=5-9"}, {}):
        assert client.get("/", fields).body == body
    assert len(app.requests) == 1


@BOTH_STORES
def test_several_ranges_are_answered_in_parts(start_cache, body):
    proxy, app = start_cache(file_server(body, {**VALIDATED, "Content-Type": "video/mp4"}))
    proxy.get()
    wait_until_whole(proxy, "/")
    reply = proxy.get("/", {"Range": "bytes=10-19,-5"})
    message = email.message_from_bytes(f"Content-Type: {reply['Content-Type']}\r\n\r\n".encode() + reply.body)
    assert (reply.status, message.get_content_type(), len(app.requests)) == (206, "multipart/byteranges", 1)
    assert [(part["Content-Type"], part.get_payload(decode=True)) for part in message.get_payload()] == [
        ("video/mp4", body[10:20]), ("video/mp4", body[-5:])]


def test_an_early_range_of_a_missing_response_fetches_the_whole(start_cache):
    proxy, app = start_cache(file_server(LARGE))
    check_range(proxy.get("/", {"Range": f"bytes={MIB - 1}-{MIB + 9}"}), LARGE, MIB - 1, MIB + 9)
    whole = proxy.get()
    assert is_hit(whole) and whole.body == LARGE and [seen["Range"] for seen in app.requests] == [None]


def test_a_late_range_goes_to_the_backend_and_the_whole_follows(start_cache):
    proxy, app = start_cache(file_server(LARGE))
    late = f"bytes={MIB}-{MIB + 9}"
    check_range(proxy.get("/", {"Range": late}), LARGE, MIB, MIB + 9)
    wait_until_whole(proxy, "/")
    assert proxy.get().body == LARGE and [seen["Range"] for seen in app.requests] == [late, None]


def test_a_range_of_a_response_that_cannot_be_stored_is_still_a_range(start_cache):
    proxy, _ = start_cache(file_server(LARGE, {"Cache-Control": "private"}))
    for first in (100, 100, 2 * MIB):
        check_range(proxy.get("/", {"Range": f"bytes={first}-{first + 9}"}), LARGE, first, first + 9)


@ONE_LOOP
def test_a_backend_that_ignores_ranges_needs_no_second_try(start_cache):
    proxy, app = start_cache(replies(response(SMALL, FRESH)))
    for _ in range(2):
        check_range(proxy.get("/", {"Range": "bytes=5-9"}), SMALL, 5, 9)
    assert len(app.requests) == 1


@ONE_LOOP
def test_a_suffix_range_fills_the_store_if_the_backend_ignores_it(start_cache):
    proxy, app = start_cache(replies(response(SMALL, FRESH)))
    check_range(proxy.get("/", {"Range": "bytes=-100"}), SMALL, len(SMALL) - 100, len(SMALL) - 1)
    wait_until_whole(proxy, "/")
    assert proxy.get().body == SMALL and app.requests[0]["Range"] == "bytes=-100"
