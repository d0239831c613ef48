"""On a route with `compress`, each coding of a stored response is made once."""
import pytest
from harness import LOOP_DISPATCH, replies, response, wait_until
from harness.caching import FRESH, STALE, is_hit, is_stored, let_pass, noise, purge, restart, telling, verdict
from harness.http2_fixtures import ONE_LOOP
from test_compression import CODINGS, GZIP, HTML, PAGE, decoded

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

COMPRESS = {"compress": True}
FIELDS = {**HTML, **FRESH, "ETag": '"v1"'}
LARGE = noise(600_000).hex().encode()


def stored_coding(proxy, fields=GZIP):
    """Waits for a hit that has a length, which a body that is compressed on its way would lack."""
    def stored():
        reply = proxy.get("/", fields)
        return is_hit(reply) and "Content-Length" in reply and reply

    return wait_until(stored, "a stored coding")


@pytest.mark.parametrize("body", [PAGE * 30, LARGE], ids=["memory", "disk"])
def test_each_coding_is_stored_beside_the_response(start_cache, body):
    proxy, app = start_cache(replies(response(body, FIELDS)), route=COMPRESS)
    made = {}
    for coding in CODINGS:
        first = proxy.get("/", {"Accept-Encoding": coding})
        made[coding] = stored_coding(proxy, {"Accept-Encoding": coding})
        for reply in (first, made[coding]):
            assert (reply["Content-Encoding"], reply["Vary"], reply["ETag"]) == (
                coding, "Accept-Encoding", 'W/"v1"')
            assert decoded(reply) == body
    restart(proxy)
    for coding in CODINGS:
        reply = proxy.get("/", {"Accept-Encoding": f"identity;q=0.1, {coding}"})
        assert reply.body == made[coding].body and reply["Content-Length"] == str(len(reply.body))
    plain = proxy.get()
    assert (plain.body, plain["ETag"], plain["Vary"]) == (body, '"v1"', "Accept-Encoding")
    assert len(app.requests) == 1


@ONE_LOOP
def test_conditions_ranges_and_no_transform_are_as_on_a_new_response(start_cache):
    proxy, _ = start_cache(replies(response(PAGE, FIELDS)), route=COMPRESS)
    stored = stored_coding(proxy)
    assert proxy.get("/", {**GZIP, "If-None-Match": stored["ETag"]}).status == 304
    part = proxy.get("/", {**GZIP, "Range": "bytes=3-6"})
    assert (part.status, part.body, part["Content-Encoding"]) == (206, PAGE[3:7], None)
    assert proxy.get("/", {**GZIP, "Cache-Control": "no-transform"}).body == PAGE
    proxy.reload({"routes": [telling()]})
    plain = proxy.get("/", GZIP)
    assert is_hit(plain) and plain.body == PAGE


@ONE_LOOP
def test_a_coding_follows_its_response(start_cache, clock):
    def replace(version):
        app.script = replies(response(PAGE + version, {**FIELDS, "Surrogate-Key": "page"}))
        assert decoded(proxy.get("/", GZIP)) == decoded(stored_coding(proxy)) == PAGE + version

    proxy, app = start_cache(route=COMPRESS, launch={"env": clock.env})
    replace(b"first")
    let_pass(proxy, clock, 601)
    replace(b"after it expired")
    purge(proxy, "--tag", "page")
    replace(b"after a purge")
    proxy.ask("PUT", body=b"")
    replace(b"after a write")


@ONE_LOOP
def test_a_coding_has_the_fields_of_a_304(start_cache):
    proxy, app = start_cache(replies(response(PAGE, {**HTML, **STALE, "X-Version": 1})), route=COMPRESS)
    proxy.get("/", GZIP)
    app.script = replies(response(None, STALE, 304))
    assert verdict(proxy.get("/", GZIP)) == "REVALIDATED not_modified"
    app.script = replies(response(None, {**FRESH, "X-Version": 2}, 304))
    for reply in (proxy.get("/", GZIP), stored_coding(proxy)):
        assert (reply["X-Version"], decoded(reply)) == ("2", PAGE)
    assert [seen["If-None-Match"] for seen in app.requests] == [None, '"v1"', '"v1"']


@ONE_LOOP
def test_each_variant_has_its_own_codings(start_cache):
    proxy, _ = start_cache(lambda peer, request: peer.send(
        response(PAGE + request["X-A"].encode(), {**FIELDS, "Vary": "X-A"})), route=COMPRESS)
    for variant in "1212":
        reply = stored_coding(proxy, {**GZIP, "X-A": variant})
        assert (decoded(reply), reply["Vary"]) == (PAGE + variant.encode(), "X-A, Accept-Encoding")


@ONE_LOOP
def test_a_crawler_that_takes_gzip_does_not_push_out_the_popular_pages(start_cache):
    proxy, _ = start_cache(replies(response(noise(6000).hex().encode(), FIELDS)), route=COMPRESS,
                           store={"memory": "1MiB", "disk": "off"})
    client = proxy.connect()
    popular, cold = [f"/popular{number}" for number in range(5)], [f"/{number}" for number in range(500)]
    for target in popular * 4 + cold:
        assert client.get(target, GZIP)["Content-Encoding"] == "gzip"
    assert all(is_stored(client, target) for target in popular) and not is_stored(client, cold[0])
