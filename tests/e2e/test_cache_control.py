"""What an operator sees of the cache: `proxyctl cache purge`, status, the metrics, the log and explain."""
import concurrent.futures
import json
import os
import re
import shutil
import subprocess
import time
from signal import SIGCONT, SIGSTOP

import pytest
from harness import response, run, wait_until
from harness.caching import FRESH, is_stored
from harness.stalls import preloading, switched_on
from test_job_durability import Disk
from test_metrics import expect, scrape

FIELDS = {"/cookie": {**FRESH, "Set-Cookie": "a=b"}, "/tagged": {**FRESH, "Cache-Tag": "stop"}}
METRICS = {"path": "/metrics", "metrics": True}


def pages(peer, request):
    peer.send(response(bytes(20_000), FIELDS.get(request.target, FRESH)))


@pytest.fixture
def start(start_backend, start_daemon):
    def start_with(route=(("cache", True),), launch=(), **settings):
        config = {"backends": {"app": {"servers": [start_backend(pages).address]}},
                  "routes": [METRICS, {"backend": "app", **dict(route)}], **settings}
        return start_daemon(config, **dict(launch))
    return start_with


def store(daemon, *targets):
    for target in targets:
        daemon.get(target)
        wait_until(lambda: "; hit" in daemon.get(target)["Cache-Status"], f"{target} to be stored")


def test_each_form_of_purge_says_what_it_took(start):
    daemon = start(workers=2)
    stored = ["/one?token=secret", "/news/a", "/tagged", "/other"]
    store(daemon, *stored)
    for words, text in [(["example.test/one?token=secret"], "example.test/one?token=secret"),
                        (["--prefix", "/news/"], "everything that starts with /news/"),
                        (["--tag", "stop"], "everything with the tag stop"), (["--all"], "everything")]:
        result = daemon.ctl("cache", "purge", *words)
        assert (result.returncode, result.stdout, result.stderr) == (0, f"purged: {text}\n", "")
        assert not is_stored(daemon, stored.pop(0))
        assert all(is_stored(daemon, target) for target in stored)
    daemon.wait_for_log(r"proxyctl purged from the cache: example\.test/one\?\.\.\.")
    assert "secret" not in daemon.log()


def test_a_purge_prints_json(start):
    daemon = start()
    longest = "/" + '"' * 7999
    for words, kind, value in [(["--all"], "all", None), (["/caf\xe9"], "url", "/caf\xe9"),
                               (["quit"], "url", "quit"), (["--prefix", longest], "prefix", longest)]:
        result = daemon.ctl("cache", "purge", *words, "--json")
        assert json.loads(result.stdout) == {"kind": kind, "value": value}


@pytest.mark.parametrize("words, complaint", [
    ([], "exactly one of"), (["purge"], "exactly one of"), (["purge", "/a", "--all"], "exactly one of"),
    (["purge", "--prefix", "/a", "--tag", "b"], "exactly one of"), (["purge", "/a", "/b"], "expected: /b"),
    (["purge", "--tag", "a", "--tag", "b"], "--tag"), (["purge", ""], "is empty"),
    (["purge", "--prefix", ""], "is empty"), (["purge", "ftp://example.test/"], "is not a URL"),
    (["purge", "--tag", "a,b"], "is not one tag"), (["purge", "/" + "a" * 8000], "longer than 8000 bytes"),
    (["purge", os.fsdecode(b"/caf\xe9")], "is not UTF-8"), (["purge", "/a\x1b[2J"], "control character"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_wrong_usage_needs_no_daemon(folder, words, complaint):
    result = run("proxyctl", "-s", folder / "none.sock", "cache", *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr and len(result.stderr) < 300
    assert re.fullmatch(r"[ -~\n]*", result.stderr)


def test_a_purge_waits_for_a_slow_disk_without_piling_up_syncs(start, folder):
    disk = Disk(folder)
    env = {**preloading(disk.env["LD_PRELOAD"]), "FAULTY_DISK": str(folder)}
    daemon = start(launch={"env": env}, workers=2)
    store(daemon, "/page")
    before, began = disk.syncs(), time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with switched_on(folder / "hold"):
            purging = pool.submit(daemon.ctl, "cache", "purge", "--all")
            wait_until(lambda: disk.syncs() >= before + 3, "the purge to be repeated twice")
            assert time.monotonic() - began >= 0.4 + 0.8
            assert not purging.done() and not is_stored(daemon, "/page")
        assert purging.result().returncode == 0


def test_a_purge_goes_round_a_worker_that_hangs(start):
    daemon = start(workers=2)
    for pid in daemon.worker_pids():
        store(daemon, "/page")
        os.kill(pid, SIGSTOP)
        try:
            assert daemon.ctl("cache", "purge", "/page").returncode == 0
        finally:
            os.kill(pid, SIGCONT)
        assert not is_stored(daemon, "/page")


def test_status_the_metrics_and_the_log_agree_on_hits_misses_and_why(start):
    daemon = start(workers=2, log={"format": "json"}, cache={"memory": "8MiB", "disk": "16MiB"})
    requests = [("GET", "/page")] * 4 + [("GET", "/cookie"), ("POST", "/form")]
    for count, (method, target) in enumerate(requests, 1):
        daemon.ask(method, target)
        lines = daemon.access_lines(count)
    assert [json.loads(line)["cache"] for line in lines] == [
        {"status": status, "reason": reason} for status, reason in
        [("MISS", "uri_miss"), *[("HIT", "fresh")] * 3, ("MISS", "set_cookie"), ("BYPASS", "method")]]

    wait_until(lambda: list(daemon.state_dir.glob("cache-*/*-*")), "the response to reach the disk")
    cache = daemon.status()["cache"]
    assert {name: count for name, count in cache["statuses"].items() if count} == {
        "HIT": 3, "MISS": 2, "BYPASS": 1}
    assert {name: count for name, count in cache["reasons"].items() if count} == {
        "fresh": 3, "uri_miss": 1, "set_cookie": 1, "method": 1}
    assert [cache[key] for key in ("hits", "misses", "entries", "evictions")] == [3, 2, 1, 0]
    assert 20_000 < cache["memory_bytes"] < cache["memory_limit"] == 8 << 20
    assert 20_000 < cache["disk_bytes"] < cache["disk_limit"] == 16 << 20

    expect(daemon, {
        **{f'cache_requests_total{{status="{name}"}}': count for name, count in cache["statuses"].items()},
        **{f'cache_reasons_total{{reason="{name}"}}': count for name, count in cache["reasons"].items()},
        **{f'cache_bytes{{tier="{tier}"}}': cache[f"{tier}_bytes"] for tier in ("memory", "disk")},
        **{f'cache_limit_bytes{{tier="{tier}"}}': cache[f"{tier}_limit"] for tier in ("memory", "disk")},
        "cache_entries": 1, "cache_evictions_total": 0})
    assert "cache" not in json.loads(daemon.access_lines(len(requests) + 1)[-1])
    assert re.search(r"\n3 +2 +60\.0% +1 +0\.0/8\.0MiB +0\.\d/16\.0MiB +0\n"
                     r"by status: 3 HIT, 2 MISS, 1 BYPASS\n"
                     r"by reason: 3 fresh, 1 uri_miss, 1 method, 1 set_cookie\n", daemon.ctl("status").stdout)


def test_evictions_are_counted_and_the_figures_follow_a_reload(start):
    daemon = start(cache={"memory": "1MiB", "disk": "off"})
    with daemon.new_client() as client:
        for number in range(60):
            client.get(f"/{number}")
    cache = wait_until(lambda: (cache := daemon.status()["cache"])["misses"] == 60 and cache, "60 misses")
    assert cache["evictions"] == 60 - cache["entries"] > 0 and cache["disk_limit"] == 0
    daemon.reload({"cache": {"memory": "2MiB"}})
    after = daemon.status()["cache"]
    assert [after[key] for key in ("memory_limit", "entries", "misses", "evictions")] == [
        2 << 20, 0, 60, cache["evictions"]]


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_metrics(start):
    page = start().get("/metrics").body
    result = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert b"proxyd_cache_entries" in page and (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_nothing_shows_while_no_route_has_a_cache(start):
    def check():
        assert "cache" not in daemon.status() and "CACHE" not in daemon.ctl("status").stdout
        assert [name for name in scrape(daemon) if name.startswith("cache")] == []
        result = daemon.ctl("cache", "purge", "--all")
        assert (result.returncode, result.stderr) == (1, "proxyctl: no route has `cache`\n")

    daemon = start(route={}, cache={"memory": "8MiB"})
    check()
    assert list(daemon.state_dir.glob("cache*")) == []
    daemon.reload({"routes": [METRICS, {"backend": "app", "cache": True}]})
    assert daemon.status()["cache"]["memory_limit"] == 8 << 20
    daemon.reload({"routes": [METRICS, {"backend": "app"}]})
    check()


def test_explain_and_the_dump_show_a_cache_from_route_defaults(folder):
    def note(path, target, *words):
        result = run("proxyctl", "-c", path, "explain", "--json", f"http://example.test{target}", *words)
        return json.loads(result.stdout)["steps"][0]["limits"].get("cache")

    written, dumped = folder / "written.yaml", folder / "dumped.yaml"
    written.write_text(json.dumps({
        "listeners": [":80"], "route_defaults": {"cache": {"ttl": "1m", "bypass": {"$arg_preview": "1"}}},
        "routes": [{"path": "/local", "respond": 200},
                   {"path": "/off", "backend": "127.0.0.1:1", "cache": False},
                   {"path": "/own", "backend": "127.0.0.1:1", "cache": {"key": "$uri"}},
                   {"backend": "127.0.0.1:1"}]}))
    dump = run("proxyd", "-T", "-c", written)
    assert (dump.returncode, dump.stderr) == (0, "")
    dumped.write_text(dump.stdout)
    assert run("proxyd", "-T", "-c", dumped).stdout == dump.stdout
    for path in (written, dumped):
        assert note(path, "/local") is None and note(path, "/off") is None
        assert note(path, "/own?preview=1") == "by $uri"
        assert note(path, "/") == "by $scheme and $host and $request_uri"
        assert "meets `bypass`" in note(path, "/?preview=1")
        assert "has credentials" in note(path, "/", "-H", "Cookie: a=b")
