"""Fairness between the clients of one worker, what a loop says of itself, and warnings that stay few."""
import contextlib
import os
import socket
import threading
from signal import SIGSTOP

import pytest
from harness import LOOP_DISPATCH, PATIENCE, chunked, echo, request, response, wait_until

BLOCK = bytes(1 << 18)


class Hog:
    """Sends `opening`, and then `repeated` without end, while it reads all that comes."""

    def __init__(self, client, opening, repeated):
        self.moved = 0
        self._client = client.send(opening)
        self._threads = [threading.Thread(target=self._repeat, args=(client.read_some,))]
        if repeated:
            self._threads.append(
                threading.Thread(target=self._repeat, args=(lambda: client.send(repeated) and repeated,)))
        for thread in self._threads:
            thread.start()

    def _repeat(self, step):
        with contextlib.suppress(OSError):
            while data := step():
                self.moved += len(data)

    def close(self):
        with contextlib.suppress(OSError):
            self._client.socket.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join(PATIENCE)
        self._client.reset()


def endless(peer, seen):
    if seen.target == "/download":
        peer.send(response(None, {"Content-Length": 1 << 50}))
        while True:
            peer.send(BLOCK)
    for _ in peer.body_pieces(seen):
        pass
    echo(peer, seen)


HOGS = {
    "pipeline": (b"", request() * 1000),
    "pipeline_that_proxyd_answers": (b"", request("OPTIONS", "/", {"Max-Forwards": 0}) * 1000),
    "upload": (request("PUT", "/", {"Content-Length": 1 << 50}), BLOCK),
    "tiny_chunks": (request("PUT", "/", {"Transfer-Encoding": "chunked"}), chunked(b"a", end=False) * 10_000),
    "download": (request("GET", "/download"), b""),
}


@LOOP_DISPATCH
@pytest.mark.parametrize("kind", HOGS)
def test_others_make_progress_beside_a_client_that_never_stops(start_backend, start_proxy, kind):
    proxy = start_proxy(start_backend(endless, read_body=False), log={"access": "off"},
                        clients={"max_body": "off"}, route={"buffer_request": False},
                        buffers={"disk": "64MiB"})
    with contextlib.closing(Hog(proxy.connect(), *HOGS[kind])) as hog:
        wait_until(lambda: hog.moved > 100_000, "the hog to start")
        assert {proxy.get("/other").body for _ in range(10)} == {b"/other"}
        moved = hog.moved
        wait_until(lambda: hog.moved > moved, "the hog to go on")


@LOOP_DISPATCH
def test_a_deep_pipeline_takes_turns_with_other_clients(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    deep, other = proxy.connect(), proxy.connect()
    proxy.wait_for_connections(2)
    with proxy.paused_worker():
        deep.send(request("OPTIONS", "/deep", {"Max-Forwards": 0}) * 500)
        other.send(request("OPTIONS", "/other", {"Max-Forwards": 0}))
    assert len({deep.read_response().status for _ in range(500)}) == 1
    assert ["/other" in line for line in proxy.access_lines(501)].index(True) < 100


@LOOP_DISPATCH
def test_status_shows_each_loop_working_and_resting(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), log={"access": "off", "slow_callback": "off"})

    def loop():
        return proxy.status()["workers"][0]["loop"]

    with contextlib.closing(Hog(proxy.connect(), *HOGS["pipeline_that_proxyd_answers"])):
        wait_until(lambda: 20 < (now := loop())["utilisation_percent"] <= 100 and now["lag_us"] > 0, "load")
    wait_until(lambda: loop()["utilisation_percent"] < 10, "rest")
    assert loop()["slow_callbacks"] == 0


@LOOP_DISPATCH
def test_a_slow_callback_is_named_and_counted_but_seldom_logged(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), log={"slow_callback": "1us"})
    wait_until(lambda: proxy.get() and proxy.status()["workers"][0]["loop"]["slow_callbacks"] > 200,
               "many slow callbacks")
    proxy.wait_for_log(r"slow callback: \w+::\w+.*log\.slow_callback")
    assert proxy.log().count("slow_callback") < 30


@LOOP_DISPATCH
def test_a_worker_that_stops_turning_is_replaced_and_an_idle_one_is_not(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), workers=2)
    stuck, idle = proxy.worker_pids()
    proxy.expect_new_workers()
    os.kill(stuck, SIGSTOP)
    wait_until(lambda: not os.path.exists(f"/proc/{stuck}"), "the master to kill it")
    assert idle in proxy.wait_ready().worker_pids()
    assert {proxy.get().status for _ in range(10)} == {200}


@LOOP_DISPATCH
@pytest.mark.parametrize("clients, data", [
    ({}, b"not HTTP\r\n\r\n"),
    ({"per_ip": {"exempt": [], "rate": "1/m"}}, request()),
    ({"per_ip": {"exempt": [], "connections": 1}}, request()),
], ids=["malformed", "rate", "connections"])
def test_a_client_cannot_flood_the_error_log(start_backend, start_proxy, clients, data):
    proxy = start_proxy(start_backend(), clients=clients, log={"slow_callback": "off"})
    assert proxy.connect().get().status == 200
    before = proxy.log().count("\n")
    for _ in range(200):
        with proxy.connect() as client:
            assert client.send(data).read_response().status in (400, 429)
    wait_until(lambda: proxy.log().count("\n") > before, "a warning")
    assert proxy.log().count("\n") - before < 30


@LOOP_DISPATCH
def test_forwarding_fields_from_an_unlisted_private_peer_cause_one_warning(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), workers=3)
    assert {proxy.get("/", {"X-Forwarded-For": "203.0.113.1"}).status for _ in range(30)} == {200}
    assert proxy.ctl("quit").returncode == 0
    assert proxy.log().count("trusted_proxies") == 1
