"""Limits on how many of a thing proxyd holds, each at its last good value and one past it."""
import contextlib
import os
import socket

import pytest
from harness import (PATIENCE, WITHOUT_IO_URING, Client, Gate, Mode, free_port, is_running, response,
                     wait_until)
from harness.dns import A
from harness.dns_tcp import TcpNameServer
from harness.jobs import jobs_config, submit
from harness.queues import pool_status


def test_interim_responses_that_wait_to_cross_threads(start_backend, start_daemon):
    # In one small write, so that the pool's thread has read them all before it wakes the worker's loop.
    def script(peer, seen):
        hints = (response(None, {"Link": number}, 103) for number in range(int(seen.target[1:])))
        peer.send(b"".join(hints) + response())

    daemon = start_daemon(Mode("auto", "threads").config(start_backend(script).address))
    for count in (32, 33):
        client = daemon.connect().begin("GET", f"/{count}")
        assert [client.read_response()["Link"] for _ in range(32)] == [str(number) for number in range(32)]
        assert client.read_response().status == 200


@pytest.mark.parametrize("ipv4_count, ipv6", [(256, []), (257, []), (256, ["::1"])],
                         ids=["at", "past", "past in two families"])
def test_addresses_of_one_backend(start_daemon, cleanup, ipv4_count, ipv6):
    def resolved():
        servers = pool_status(daemon)["servers"]
        return all(server["state"] == "up" for server in servers) and servers

    addresses = [f"127.0.{1 + number // 200}.{1 + number % 200}" for number in range(ipv4_count)] + ipv6
    dns = cleanup.enter_context(contextlib.closing(TcpNameServer({"app.test": addresses}, ttl=600)))
    config = Mode("auto", "loop").config(f"app.test:{free_port()}", dns={"servers": [dns.address]})
    daemon = start_daemon(config, env={**os.environ, "LOCALDOMAIN": "invalid"})
    used = [server["address"].rpartition(":")[0] for server in wait_until(resolved, "the name to resolve")]
    assert sorted(used) == sorted(addresses[:256])
    assert ("app.test", A) in dns.tcp_queries


def test_servers_on_the_metrics_page(start_daemon, start_backend, folder):
    def use(name):
        assert daemon.get(f"/{name}").status == 200

    def listed_and_omitted():
        lines = daemon.get("/metrics").body.decode().splitlines()
        [omitted] = (line.split()[1] for line in lines if line.startswith("proxyd_backends_omitted "))
        return sum(line.startswith("proxyd_backend_server_up{") for line in lines), int(omitted)

    live = start_backend().address
    spares = [{"address": f"unix:{folder}/{number}.sock", "backup": True} for number in range(249)]
    sizes = {f"b{number}": size for number, size in enumerate([250] * 7 + [249, 1, 1])}
    daemon = start_daemon({
        "backends": {name: {"servers": [live, *spares[:size - 1]]} for name, size in sizes.items()},
        "routes": [{"path": "/metrics", "metrics": True},
                   *({"path": f"/{name}", "backend": name} for name in sizes)]})
    *first, last = sizes
    for name in first:
        use(name)
    assert listed_and_omitted() == (2000, 0)
    use(last)
    assert listed_and_omitted() == (2000, 1)


def test_retired_runners(start_backend, start_daemon, cleanup):
    def retire_with_a_delivery(turn):
        submit(daemon, b"%d" % turn)
        backend.wait_for_requests(turn + 1)
        daemon.reload({"io": "auto" if turn % 2 else "epoll"})

    def retired():
        return {runner["pid"] for runner in daemon.status()["retired_runners"]}

    gates = [Gate(patience=45 * PATIENCE) for _ in range(65)]
    backend = start_backend(lambda peer, request: gates[int(request.body)](peer, request))
    config = jobs_config(backend.address, {"consumers": 100, "visibility_timeout": "1h"})
    daemon = start_daemon(config, launcher=WITHOUT_IO_URING)
    cleanup.callback(lambda: [gate.open() for gate in gates])
    oldest = daemon.status()["runner"]["pid"]
    for turn in range(64):
        retire_with_a_delivery(turn)
    assert len(retired()) == 64 and oldest in retired() and "too many are draining" not in daemon.log()
    retire_with_a_delivery(64)
    daemon.wait_for_log(f"retired job runner {oldest}: too many are draining")
    wait_until(lambda: not is_running(oldest) and len(retired()) == 64, "only the oldest to go")
    assert daemon.log().count("too many are draining") == 1
    daemon.let_leave_in_turn("retired_runners", lambda: gates[len(retired())].open())


def test_a_listeners_backlog(start_daemon, cleanup, folder):
    def is_let_in():
        waiting = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        waiting.setblocking(False)
        return waiting.connect_ex(str(path)) == 0

    # A full Unix listener says so at once, where TCP would only be silent.
    path = folder / "http.sock"
    daemon = start_daemon({"io": "epoll", "listeners": [{"address": f"unix:{path}", "backlog": 4}],
                           "routes": [{"respond": 200}]})
    with daemon.paused_worker():
        assert [is_let_in() for _ in range(6)] == [True] * 5 + [False]  # Linux allows one more.
    daemon.wait_for_connections(5)
    with Client(path) as client:
        assert client.get().status == 200
