"""Responses leave the cache on `proxyctl cache purge`, and after an unsafe method."""
import json
import struct

import pytest
from harness import LOOP_DISPATCH, PATIENCE, Client, program, replies, request, response, wait_until
from harness.caching import (FRESH, HIT, KIB, MIB, MISS, STALE, ByHand, is_hit, is_stored, noise, numbered,
                             purge, restart, second_verdicts, telling, verdict, wait_until_whole)
from harness.control import frame
from harness.deploys import Installation, upgrade
from harness.http2_fixtures import ONE_LOOP
from harness.processes import kill_session
from harness.queues import alternating_clients

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

PAGES = {
    "a.test/news/1": {"Surrogate-Key": "front article-1"},
    "a.test/news/1?page=2": {"Cache-Tag": "article-1,list"},
    "a.test/news/17": {"Surrogate-Key": "article-17"},
    "a.test/newsletter": {"Cache-Tag": "list, front"},
    "b.test/news/1": {"Surrogate-Key": "article-1"},
}
PURGES = [
    (["https://a.test/news/1"], {"a.test/news/1"}),
    (["http://a.test/news/1?page=2"], {"a.test/news/1?page=2"}),
    (["--prefix", "https://a.test/news/"], {"a.test/news/1", "a.test/news/1?page=2", "a.test/news/17"}),
    (["--tag", "article-1"], {"a.test/news/1", "a.test/news/1?page=2", "b.test/news/1"}),
    (["--tag", "front"], {"a.test/news/1", "a.test/newsletter"}),
    (["--tag", "article"], set()),
    (["--all"], set(PAGES)),
]
TAGGED = {**FRESH, "Surrogate-Key": "page"}
# Each names /page, if its response is TAGGED.
EVERY_KIND = [["http://example.test/page"], ["--prefix", "http://example.test/pa"], ["--tag", "page"],
              ["--all"]]


def tagged_pages():
    return numbered(lambda seen: {**FRESH, **PAGES[seen["Host"] + seen.target]})


def fill(client):
    assert all(client.get(page[6:], host=page[:6]).status == 200 for page in PAGES)
    assert missing(client) == set()


def missing(client):
    return {page for page in PAGES if not is_stored(client, page[6:], host=page[:6])}


def answers_writes_with(status, fields=()):
    return numbered(lambda seen: FRESH if seen.method == "GET" else fields,
                    lambda seen: 200 if seen.method == "GET" else status)


def test_a_purge_holds_on_every_worker_and_takes_only_what_it_names(start_cache):
    proxy, _ = start_cache(tagged_pages(), workers=2)
    clients = alternating_clients(proxy, 2)
    for words, named in PURGES:
        for client in clients:
            fill(client)
        purge(proxy, *words)
        assert [missing(client) for client in clients] == [named] * 2, words


@ONE_LOOP
@pytest.mark.parametrize("words, named", [PURGES[0], PURGES[2], PURGES[3], PURGES[-1]],
                         ids=["url", "prefix", "tag", "all"])
def test_a_purge_holds_after_a_crash_and_spares_what_is_stored_later(start_cache, words, named):
    proxy, _ = start_cache(tagged_pages())
    fill(proxy)
    restart(proxy)
    purge(proxy, *words)
    kill_session(proxy.process)
    proxy.start()
    assert missing(proxy) == named
    fill(proxy)
    restart(proxy)
    assert missing(proxy) == set()


@ONE_LOOP
def test_a_url_stands_for_every_variant_port_and_route(start_cache):
    proxy, _ = start_cache(numbered({**FRESH, "Vary": "X-A"}), routes=[
        telling(when={"$http_x_a": "by-path"}, cache={"key": "$uri"}),
        telling(when={"$http_x_a": "by-user"}, cache={"key": "$host$request_uri $http_x_a"})])
    copies = [(variant, host) for variant in ("1", "2", "by-path", "by-user")
              for host in ("example.test", "example.test:8080")]
    for variant, host in copies:
        proxy.get("/a%20b?q=1", {"X-A": variant}, host=host)
    assert all(is_stored(proxy, "/a%20b?q=1", {"X-A": variant}, host=host) for variant, host in copies)
    purge(proxy, "https://Example.Test:8443/a%20b?q=1")
    assert not any(is_stored(proxy, "/a%20b?q=1", {"X-A": variant}, host=host) for variant, host in copies)


@ONE_LOOP
def test_a_purged_response_is_not_used_while_stale(start_cache):
    proxy, app = start_cache(cache={"stale_while_revalidate": "1h", "stale_if_error": "1h"})
    for words in EVERY_KIND:
        app.script = numbered({**TAGGED, **STALE})
        proxy.get("/page")
        purge(proxy, *words)
        app.script = replies(response(b"broken", status=500))
        assert proxy.get("/page").body == b"broken" and "If-None-Match" not in app.requests[-1], words


@pytest.mark.parametrize("size, sent", [(1000, 0), (1000, 500), (2 * MIB, 500)],
                         ids=["before the head", "memory", "disk"])
def test_a_purge_takes_a_response_that_is_still_arriving(start_cache, size, sent):
    old = response(noise(size), TAGGED)
    proxy, app = start_cache(workers=2)
    first, later = alternating_clients(proxy, 2)
    for words in EVERY_KIND:
        purge(proxy, "--all")
        app.script = by_hand = ByHand()
        first.begin("GET", "/page")
        peer = by_hand.take().send(old[:sent])
        assert not sent or first.has_input(within=PATIENCE)
        purge(proxy, *words)
        app.script = replies(response(b"new", TAGGED))
        later.begin("GET", "/page")
        peer.send(old[sent:])
        reply = first.read_response()
        assert reply.body == noise(size), words
        if not sent and words == EVERY_KIND[0]:
            assert verdict(reply) == "MISS superseded"
        assert [later.read_response().body, first.get("/page").body] == [b"new"] * 2, words


def test_a_304_that_is_on_its_way_does_not_undo_a_purge(start_cache):
    proxy, app = start_cache()
    for words in EVERY_KIND:
        app.script = numbered({**TAGGED, **STALE})
        proxy.get("/page")
        app.script = by_hand = ByHand()
        client = proxy.connect().begin("GET", "/page")
        peer = by_hand.take()
        purge(proxy, *words)
        app.script = replies(response(b"new"))
        peer.send(response(None, FRESH, 304))
        assert client.read_response().status == 200 and not is_stored(proxy, "/page"), words


@ONE_LOOP
def test_a_purged_url_frees_its_file_and_a_tag_does_when_it_is_next_asked_for(start_cache):
    def large_files():
        return sum(path.stat().st_size >= 2 * MIB for path in proxy.state_dir.rglob("*"))

    proxy, _ = start_cache(replies(response(noise(2 * MIB), TAGGED)))
    assert proxy.get("/a").status == proxy.get("/b").status == 200
    wait_until(lambda: large_files() == 2, "both files")
    purge(proxy, "http://example.test/a")
    wait_until(lambda: large_files() == 1, "the first file to go")
    purge(proxy, "--tag", "page")
    assert not is_stored(proxy, "/b")
    wait_until(lambda: large_files() == 0, "the second file to go")


@ONE_LOOP
def test_a_response_that_nobody_asked_for_during_4096_purges_counts_as_purged(start_cache):
    def purge_other_tags(count):
        """Starting proxyctl so often would take too long. A batch wakes the daemon less often."""
        order = json.dumps({"command": "cache", "details": {"kind": "tag", "value": "other"}}).encode()
        for done in range(0, count, 32):
            for control in [Client(proxy.control).send(frame(order)) for _ in range(min(32, count - done))]:
                with control:
                    [size] = struct.unpack("=8xI4x", control.read(16))
                    assert json.loads(control.read(size))["ok"]

    proxy, _ = start_cache(store={"disk": "off"})
    assert proxy.get("/asked").status == proxy.get("/forgotten").status == 200
    purge_other_tags(4095)
    assert is_stored(proxy, "/asked")
    purge_other_tags(1)
    assert is_stored(proxy, "/asked") and not is_stored(proxy, "/forgotten")


@ONE_LOOP
@pytest.mark.parametrize("build", ["proxyd", "proxyd_other_layout"])
def test_a_purge_holds_on_a_worker_that_an_upgrade_has_retired(start_cache, folder, build):
    installed = Installation(folder)
    proxy, _ = start_cache(launch={"launcher": installed.launcher})
    old = proxy.connect()
    assert old.get().body == b"answer 1"
    old.send(request()[:5])
    installed.link(program(build))
    upgrade(proxy)
    purge(proxy, "--all")
    reply = old.send(request()[5:]).read_response()
    assert (reply.body, verdict(reply)) == (b"answer 2", MISS if build == "proxyd" else "BYPASS unavailable")


@ONE_LOOP
def test_an_unsafe_method_that_succeeds_purges_its_url(start_cache):
    proxy, app = start_cache()
    cases = {("POST", 200): True, ("PUT", 201): True, ("PATCH", 204): True, ("DELETE", 303): True,
             ("POST", 403): False, ("PUT", 500): False, ("OPTIONS", 200): False}
    for (method, status), purges in cases.items():
        app.script = answers_writes_with(status)
        assert second_verdicts(proxy, ["/page", "/page?2"]) == {"/page": HIT, "/page?2": HIT}
        assert proxy.ask(method, "/page", body=b"").status == status
        assert (is_stored(proxy, "/page"), is_stored(proxy, "/page?2")) == (not purges, True), method


@ONE_LOOP
@pytest.mark.parametrize("name", ["Location", "Content-Location"])
def test_it_purges_the_locations_on_its_own_host(start_cache, name):
    proxy, app = start_cache()
    for location, named in [("/news/17", {"a.test/news/17"}), ("1?page=2", {"a.test/news/1?page=2"}),
                            ("http://a.test/news/1#top", {"a.test/news/1"}),
                            ("../newsletter", {"a.test/newsletter"}),
                            ("http://b.test/news/1", set()), ("//b.test/news/1", set())]:
        app.script = answers_writes_with(201, {name: location})
        fill(proxy)
        proxy.ask("POST", "/news/edit", body=b"", host="a.test")
        assert missing(proxy) == named, location


def test_a_write_on_a_route_without_cache_holds_on_every_worker(start_cache):
    proxy, _ = start_cache(answers_writes_with(204), routes=[{"methods": ["POST"], "backend": "app"}],
                           workers=2)
    writer, reader = alternating_clients(proxy, 2)
    for turn in range(10):
        assert reader.get().body == writer.get().body == b"answer %d" % (2 * turn + 1)
        assert writer.ask("POST", body=b"").status == 204
    restart(proxy)
    assert not is_stored(proxy, "/")


def test_a_write_purges_a_response_that_is_still_arriving(start_cache):
    proxy, app = start_cache(by_hand := ByHand())
    reader = proxy.connect().begin()
    peer = by_hand.take()
    app.script = answers_writes_with(204)
    assert proxy.ask("POST", body=b"").status == 204
    peer.send(response(b"old", FRESH))
    assert reader.read_response().body == b"old" and not is_stored(proxy, "/")


@ONE_LOOP
@pytest.mark.parametrize("change", ["restart", "memory"])
def test_a_write_holds_in_a_new_store_though_a_reader_kept_the_file(start_cache, change):
    proxy, app = start_cache(replies(response(bytes(12 * MIB), FRESH)), shutdown_timeout="200ms")
    proxy.get()
    wait_until_whole(proxy, "/")
    assert is_hit(proxy.connect(receive_buffer=4 * KIB).begin().read_head())
    app.script = replies(response(b"new", FRESH))
    assert proxy.ask("POST", body=b"").status == 200
    if change == "restart":
        proxy.process.terminate()
        assert proxy.wait_exit() == 0
        proxy.start()
    else:
        proxy.reload({"cache": {"memory": "32MiB"}})
    reply = proxy.get()
    assert (verdict(reply), reply["Content-Length"]) == (MISS, "3")
