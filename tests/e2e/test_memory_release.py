"""Memory that a config or a peak of load needed goes back to the system."""
import contextlib

import pytest

from harness import LOOP_DISPATCH, SANITIZED, anonymous_rss, request, wait_until
from harness.frames import head
from harness.processes import session_members

pytestmark = [LOOP_DISPATCH, pytest.mark.skipif(SANITIZED, reason="a sanitizer brings its own allocator")]

MIB = 1 << 20
FEW = [{"respond": 200}]
MANY = [{"host": f"site{number}.test", "respond": 200} for number in range(10_000)]


class Growth:
    """The memory that some processes have taken since this was made."""

    def __init__(self, pids):
        self._before = {pid: anonymous_rss(pid) for pid in pids}

    def of(self, pid):
        return anonymous_rss(pid) - self._before[pid]

    def wait_until_under(self, size):
        wait_until(lambda: max(map(self.of, self._before)) < size, "memory to go back")


def test_every_process_gives_back_a_large_config(start_backend, start_daemon, mode):
    backend = start_backend().address
    daemon = start_daemon(mode.config(backend, routes=FEW, jobs={"work": {"backend": backend}}))
    processes = session_members(daemon.pid)
    assert len(processes) == 3
    growth = Growth(processes)
    for _ in range(2):
        daemon.reload({"routes": MANY})
    assert growth.of(daemon.worker_pids()[0]) > 8 * MIB
    daemon.reload({"routes": FEW})
    growth.wait_until_under(2 * MIB)


def test_the_master_gives_back_a_config_that_it_refused(start_backend, start_daemon, mode):
    daemon = start_daemon(mode.config(start_backend().address, routes=FEW))
    growth = Growth([daemon.pid])
    assert daemon.reload({"routes": [*MANY, {"backend": "unknown"}]}, check=False).returncode == 1
    growth.wait_until_under(2 * MIB)


def test_a_worker_gives_back_what_a_crowd_needed_while_others_stay(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), buffers={"memory": "256MiB"})
    [worker] = proxy.worker_pids()
    growth = Growth([worker])
    head = request("POST", fields={"Content-Length": MIB})
    with contextlib.ExitStack() as crowd:
        for _ in range(100):
            crowd.enter_context(proxy.new_client()).send(head + bytes(MIB // 8))
        wait_until(lambda: growth.of(worker) > 10 * MIB, "the bodies to be in memory")
        latecomer = proxy.connect()
        assert latecomer.get().status == 200
    growth.wait_until_under(3 * MIB)
    assert latecomer.get().status == 200


def test_idle_http2_connections_shrink_and_still_serve(start_backend, start_proxy, connect):
    proxy = start_proxy(start_backend(), clients={"per_ip": {"connections": "off"}})
    growth = Growth(proxy.worker_pids())
    wires = [connect(proxy) for _ in range(300)]
    for stream in (1, 3):
        assert all(wire.send(head(stream, "/a")).answer(stream)[0] == 200 for wire in wires)
        growth.wait_until_under(len(wires) * 16 * 1024)
