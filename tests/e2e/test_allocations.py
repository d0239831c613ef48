"""Once it is warm, a worker serves plain HTTP/1.1 without the heap."""
import os
import shutil
import struct
import subprocess
import sys

import pytest
from harness import LOOP_DISPATCH, PATIENCE, SANITIZED, program

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer brings its own allocator")

WARM_UP = 200
REQUESTS = 2000
# Timers and the log's thread may allocate by the clock, and a pool grows when it meets a new peak.
STRAYS = REQUESTS // 100
BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64)", "Accept": "text/html,*/*;q=0.8",
           "Accept-Encoding": "gzip, br", "Referer": "http://example.test/", "Cookie": "session=" + "5" * 32}
TARGET = "/Articles;v=1/a-name-too-long-for-a-short-string?page=2"
PER_IP = {"exempt": [], "connections": 1000, "rate": "100000/s", "burst": 100000}
SETTINGS = {
    "bare": {"log": {"access": "off"}},
    "templated": {"log": {"format": '$remote_addr $time_local "$request" $status $sent_http_date $route'},
                  "routes": [{"path": "/metrics", "metrics": True}, {"name": "all", "backend": "app"}]},
    "own_log": {"route_defaults": {"access_log": {"path": "route.log", "format": {"uri": "$uri"}}}},
    "logged": {},
    "limited": {"log": {"format": "json"}, "backend": {"slots": 4}, "clients": {"per_ip": PER_IP}},
    "keyed": {"backend": {"balance": {"hash": "$cookie_session"}},
              "routes": [{"backend": {"app": 1, "127.0.0.1:1": 0}, "rate": "100000/s",
                          "rate_key": "$host $cookie_session"}]},
    "guarded": {"routes": [{"path": "/admin", "respond": 403}, {"path_regex": r"\.php$", "respond": 404},
                           {"backend": "app"}]},
}


class Heap:
    """Reads the counts of tests/shims/counted_heap.cpp, from a folder that the workers' user can write."""

    def __init__(self, folder):
        self.counts = folder / "counts"
        self.counts.mkdir()
        self.counts.chmod(0o777)
        self.env = {**os.environ, "COUNTED_HEAP": str(self.counts),
                    "LD_PRELOAD": str(shutil.copy(program("counted_heap.so"), folder))}

    def allocations(self, pid):
        return struct.unpack("Q", (self.counts / str(pid)).read_bytes())[0]


@pytest.fixture
def heap(folder):
    return Heap(folder)


def get(_proxy, client):
    return client.get(TARGET, BROWSER)


def post(_proxy, client):
    return client.ask("POST", TARGET, BROWSER, body=b"x" * 1024)


def get_on_a_new_connection(proxy, _client):
    return proxy.get(TARGET, {**BROWSER, "Connection": "close"})


@LOOP_DISPATCH
@pytest.mark.parametrize("settings", SETTINGS)
def test_a_warm_worker_does_not_allocate_for_requests(heap, start_backend, start_daemon, mode, settings):
    proxy = start_daemon(mode.config(start_backend().address, **SETTINGS[settings]), env=heap.env)
    [worker] = proxy.worker_pids()

    def allocations_during(action):
        before = heap.allocations(worker)
        action()
        return heap.allocations(worker) - before

    def repeat(ask, times):
        with proxy.new_client() as client:
            assert all(ask(proxy, client).status == 200 for _ in range(times))

    counts = {}
    for ask in (get, post, get_on_a_new_connection):
        repeat(ask, WARM_UP)
        counts[ask.__name__] = allocations_during(lambda: repeat(ask, REQUESTS))
    print(counts)
    assert max(counts.values()) <= STRAYS, counts
    if settings not in ("bare", "own_log"):
        proxy.access_lines(len(counts) * (WARM_UP + REQUESTS))
    assert allocations_during(proxy.reload) > STRAYS, "the counter missed the building of a snapshot"


@pytest.mark.parametrize("call", [
    "malloc(8)", "calloc(1, 8)", "realloc(None, 8)", "aligned_alloc(64, 64)", "memalign(64, 64)", "valloc(8)",
    "posix_memalign(ctypes.byref(ctypes.c_void_p()), 64, 64)",
    pytest.param("_Znwm(8)", id="new"), pytest.param("_ZnwmSt11align_val_t(64, 64)", id="aligned new")])
def test_the_counter_sees_each_way_to_allocate(heap, call):
    def allocations(times):
        script = f"import ctypes\nlibrary = ctypes.CDLL(None)\nfor _ in range({times}): library.{call}"
        env = {**heap.env, "LD_PRELOAD": heap.env["LD_PRELOAD"] + " libstdc++.so.6"}
        with subprocess.Popen([sys.executable, "-S", "-c", script], env=env) as process:
            assert process.wait(PATIENCE) == 0
        return heap.allocations(process.pid)

    assert allocations(REQUESTS) - allocations(0) == pytest.approx(REQUESTS, abs=STRAYS)
