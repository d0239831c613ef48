"""Fixtures and scripts for routes with `cache`. A test file names this module in `pytest_plugins`."""
import collections
import email.utils
import random
import re
import socket
import threading
import time

import pytest

from .backend import response
from .daemon import LOOP_DISPATCH, merged
from .http2_fixtures import ONE_LOOP
from .waiting import wait_until

KIB, MIB = 1 << 10, 1 << 20
FRESH = {"Cache-Control": "max-age=600"}
# It has been stale for 40 s when it arrives, and is stored for its validator.
STALE = {"Cache-Control": "max-age=60", "Age": 100, "ETag": '"v1"'}
ONLY_IF_CACHED = {"Cache-Control": "only-if-cached"}
HIT, MISS = "HIT fresh", "MISS uri_miss"
# Marks tests of the cache's rules, which depend on neither `io` nor `dispatch`.
ONE_MODE = [ONE_LOOP, LOOP_DISPATCH]


def http_date(seconds_from_now):
    return email.utils.formatdate(time.time() + seconds_from_now, usegmt=True)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def control(directives):
    return {"Cache-Control": directives}


def numbered(fields=FRESH, status=200):
    """A script whose bodies are `answer 1`, `answer 2` and so on, counted for each target.

    `fields` and `status` may be functions of the request.
    """
    counts, lock = collections.Counter(), threading.Lock()

    def script(peer, request):
        with lock:
            counts[request.target] += 1
            body = b"answer %d" % counts[request.target]
        own_fields, code = (each(request) if callable(each) else each for each in (fields, status))
        data = response(None if code in (204, 304) else body, own_fields, code)
        peer.send(data.removesuffix(body) if request.method == "HEAD" else data)
    return script


def by_target(table):
    """Like numbered(), with the fields that `table` has for the request's target."""
    return numbered(lambda request: table[request.target])


class ByHand:
    """A script that leaves each answer to the test."""

    def __init__(self):
        self._peers = []
        self._taken = 0

    def __call__(self, peer, _request):
        self._peers.append(peer)

    def take(self):
        """Waits for the next request, and returns the connection to answer it on."""
        self._taken += 1
        wait_until(lambda: len(self._peers) >= self._taken, f"request number {self._taken} at the backend")
        return self._peers[self._taken - 1]


def hang_up(peer):
    """Unlike close(), this works while another thread is reading."""
    peer.socket.shutdown(socket.SHUT_RDWR)


def telling(backend="app", cache=True, **settings):
    """A cached route whose responses have a verdict()."""
    headers = {"response_headers": {"set": {"X-Cache": "$cache_status $cache_reason"}}}
    return merged({"backend": backend, "cache": cache, **headers}, settings)


def verdict(reply):
    return reply["X-Cache"]


def is_hit(reply):
    """A request that closely follows a miss may still join it, so the reason can be `collapsed`."""
    return verdict(reply) in (HIT, "HIT collapsed")


def second_verdicts(proxy, targets, fields=()):
    """Maps each target to the verdict on the second of two requests."""
    with proxy.new_client() as client:
        return {target: [verdict(client.get(target, fields)) for _ in range(2)][1] for target in targets}


def is_stored(client, target, fields=(), **options):
    """Asks without changing what is stored. `client` may be a daemon."""
    return client.get(target, {**ONLY_IF_CACHED, **dict(fields)}, **options).status != 504


def wait_until_whole(client, target, fields=()):
    """A client may have all of a response before the disk has. Only a whole one gives its last byte."""
    wait_until(lambda: is_stored(client, target, {"Range": "bytes=-1", **dict(fields)}), "a whole response")


def let_pass(proxy, clock, seconds):
    """Advances the clock, and waits until the only worker has noticed, which takes up to a second."""
    clock.advance(seconds)
    moment = int(clock.now())
    wait_until(lambda: email.utils.parsedate_to_datetime(proxy.get("/metrics")["Date"]).timestamp() >= moment,
               "the worker to read the clock")


def wait_for_active(proxy, count):
    """Waits until exactly `count` connections have a request in progress."""
    def active():
        page = proxy.get("/metrics").body
        return int(re.search(rb'proxyd_connections\{state="active"\} (\d+)', page)[1]) - 1

    wait_until(lambda: active() == count, f"{count} requests in progress")


def entry_files(proxy):
    return sorted(path for path in proxy.state_dir.glob("cache-*/*") if path.name != "state")


def purge(proxy, *words):
    result = proxy.ctl("cache", "purge", *words)
    assert result.returncode == 0, result.stderr


def stop(proxy):
    proxy.close_clients()
    proxy.check_health()
    proxy.process.terminate()
    assert proxy.wait_exit() == 0
    proxy.expect_new_workers()


def restart(proxy):
    stop(proxy)
    proxy.start()


@pytest.fixture
def start_cache(start_backend, start_daemon, mode):
    """A daemon and its backend, `app`, which runs `script`.

    `cache` and `route` are for the last route, and `routes` come before it. `store` is the top-level `cache`.
    `launch` goes to Daemon.launch, and `others` to Mode.config.
    """
    def start(script=None, cache=True, route=(), routes=(), store=None, launch=(), **others):
        app = start_backend(script or numbered())
        routes = [{"path": "/metrics", "metrics": True}, *routes, telling(cache=cache, **dict(route))]
        config = mode.config(app.address, routes=routes, cache=store, **others)
        return start_daemon(config, **dict(launch)), app
    return start
