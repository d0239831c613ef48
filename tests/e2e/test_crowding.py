"""Running out of connections, descriptors and table entries."""
import ipaddress
import time

import pytest
from harness import (LOOP_DISPATCH, SANITIZED, Gate, cpu_seconds, echo, peak_data, replies, request,
                     response, wait_until)
from harness.uploads import begin_upload

pytestmark = LOOP_DISPATCH
MIB = 1 << 20
PATIENT = {"header_timeout": "10m", "io_timeout": "10m"}
UNFINISHED = b"GET / HTTP/1.1\r\nX-Slow: "


def idle_client(proxy):
    client = proxy.connect()
    assert client.get().status == 200
    return client


def dropped(clients):
    return [number for number, client in enumerate(clients) if client.has_input()]


@pytest.fixture
def start_with_descriptors(new_daemon, mode):
    def start(count, server):
        proxy = new_daemon(mode.config(server.address, clients=PATIENT))
        return proxy.start(launcher=["prlimit", f"--nofile={count}"])
    return start


def test_a_newcomer_displaces_the_connection_that_is_idle_longest(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), max_connections=8)
    clients = [idle_client(proxy) for _ in range(8)]
    assert dropped(clients) == []
    assert clients[0].get().status == 200
    clients += [idle_client(proxy) for _ in range(2)]
    assert clients[1].is_closed() and clients[2].is_closed()
    assert dropped(clients) == [1, 2]
    assert proxy.status()["limits"]["connections_evicted"] == 2
    proxy.wait_for_log("max_connections")


def test_trickling_does_not_save_an_unfinished_head(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), max_connections=4, clients=PATIENT)
    slow = proxy.connect().send(UNFINISHED)
    proxy.wait_for_connections(1)
    others = [idle_client(proxy) for _ in range(3)]
    slow.send(b"a")
    assert others[2].get().status == proxy.get().status == 200
    assert slow.has_input(within=5) and dropped(others) == []


def test_a_stalled_upload_in_a_retired_worker_gives_way(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), max_connections=1, clients=PATIENT)
    stalled = proxy.connect().begin("POST", "/", {"Content-Length": 1000, "Expect": "100-continue"})
    assert stalled.read_head().status == 100
    assert proxy.ctl("upgrade").returncode == 0
    wait_until(lambda: proxy.get().status == 200, "a newcomer to get in")
    assert stalled.has_input(within=5)


def test_a_steady_reader_does_not_give_way(start_backend, start_proxy):
    def survives():
        with proxy.connect(receive_buffer=2048).begin() as reader:
            began = time.monotonic()
            reader.read(1)
            while time.monotonic() - began < 1.5:
                reader.read(500)
                time.sleep(0.02)  # its pace
            kept = proxy.get().status == 503
        proxy.wait_for_connections(0)
        return kept

    proxy = start_proxy(start_backend(replies(response(bytes(MIB)))), max_connections=1, clients=PATIENT)
    # A machine that stops this process for a second makes it a laggard indeed.
    assert any(survives() for _ in range(3))


def test_the_limit_holds_over_workers_and_every_newcomer_gets_in(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), workers=3, max_connections=2)
    clients = [idle_client(proxy) for _ in range(30)]
    wait_until(lambda: len(dropped(clients)) >= 28, "all but two to be closed")


def test_a_flood_of_unfinished_heads_keeps_nobody_out(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), workers=2, max_connections=50, clients=PATIENT)
    flood = []
    for _ in range(10):
        flood += [proxy.connect().send(UNFINISHED) for _ in range(40)]
        assert proxy.get().status == 200
    wait_until(lambda: len(dropped(flood)) >= 350, "the flood to be cut to the limit")


def test_requests_in_flight_are_never_displaced(start_backend, start_proxy):
    proxy = start_proxy(start_backend(gate := Gate()), workers=2, max_connections=4)
    busy = [proxy.connect().send(request()) for _ in range(4)]
    wait_until(lambda: gate.held == 4, "every connection to be busy")
    reply = proxy.get()
    assert reply.status == 503 and "Retry-After" in reply and reply.proxy_error
    proxy.wait_for_log("max_connections")
    gate.open()
    assert [client.read_response().status for client in busy] == [200] * 4
    assert proxy.get().status == 200


def test_a_killed_worker_gives_its_places_back(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), max_connections=4)
    for _ in range(4):
        idle_client(proxy)
    proxy.replace_worker(proxy.worker_pids()[0])
    assert dropped([idle_client(proxy) for _ in range(4)]) == []


def test_a_reload_moves_the_limit(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), max_connections=2)
    proxy.reload({"max_connections": 20})
    clients = [idle_client(proxy) for _ in range(20)]
    assert dropped(clients) == []
    proxy.reload({"max_connections": 5})
    assert proxy.get().status == 200
    assert clients[0].is_closed()


@pytest.mark.parametrize("opening", [b"", UNFINISHED], ids=["silent", "unfinished"])
def test_a_newcomer_gets_in_at_the_descriptor_limit(start_backend, start_with_descriptors, opening):
    proxy = start_with_descriptors(128, start_backend())
    flood = [proxy.connect().send(opening) for _ in range(300)]
    assert [proxy.get().status for _ in range(5)] == [200] * 5
    assert flood[0].has_input() and not flood[-1].has_input()


def test_idle_connections_make_way_for_spool_files_and_backends(start_backend, start_with_descriptors):
    gate = Gate()
    proxy = start_with_descriptors(128, start_backend(
        lambda peer, seen: gate(peer, seen) if seen.target == "/held" else echo(peer, seen)))
    for _ in range(128):
        idle_client(proxy)
    uploads = [begin_upload(proxy.connect(), 2 * MIB) for _ in range(15)]
    held = [proxy.connect().send(request("GET", "/held")) for _ in range(25)]
    wait_until(lambda: gate.held + len(dropped(held)) == 25, "each request to be held or refused")
    turned_away = dropped(uploads + held)
    gate.open()
    assert turned_away == []


def test_emfile_does_not_spin_and_passes(start_backend, start_with_descriptors):
    proxy = start_with_descriptors(64, start_backend(gate := Gate()))
    [worker] = proxy.worker_pids()
    clients = [proxy.connect().send(request()) for _ in range(15)]
    wait_until(lambda: gate.held == 15, "requests that hold two descriptors each")
    clients += [proxy.connect().send(request()) for _ in range(60)]
    proxy.wait_for_log("Too many open files")
    before = cpu_seconds(worker)
    time.sleep(0.5)  # the period under test
    assert cpu_seconds(worker) - before < 0.2
    gate.open()
    assert {client.read_response().status for client in clients[:15]} == {200}
    proxy.close_clients()
    wait_until(lambda: proxy.get().status == 200, "service to resume")


def test_slow_uploads_that_hold_every_place_keep_nobody_out(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), max_connections=4)
    for _ in range(4):
        client = proxy.connect().send(request("POST", "/", {"Content-Length": MIB, "Expect": "100-continue"}))
        assert client.read_response().status == 100
    wait_until(lambda: proxy.get().status == 200, "a stalled upload to give way", timeout=5)


def test_a_crowd_of_addresses_causes_no_growth_and_frees_no_claim(start_backend, start_proxy):
    gate = Gate(patience=300)
    backend = start_backend(lambda peer, seen: gate(peer, seen) if seen.body else peer.send(response()))
    clients = {"trusted_proxies": ["loopback"], "per_ip": {"rate": "1/m", "burst": 9, "requests": 1}}
    proxy = start_proxy(backend, max_connections=16, log={"access": "off"}, clients=clients,
                        backend={"response_timeout": "off"})
    holder = {"X-Forwarded-For": "203.0.113.1"}
    proxy.connect().send(request("POST", "/", holder, b"held"))
    wait_until(lambda: gate.held, "the request to be held")
    client, addresses = proxy.connect(), ipaddress.ip_network("2001:db8::/32").subnets(new_prefix=64)

    def evictions_after_more():
        client.send(b"".join(request(fields={"X-Forwarded-For": next(addresses)[1]}) for _ in range(500)))
        assert {client.read_response().status for _ in range(500)} == {200}
        return proxy.status()["limits"]["rate_evictions"]

    wait_until(lambda: evictions_after_more() > 500, "the table to fill", timeout=120)
    [worker] = proxy.worker_pids()
    before = peak_data(worker)
    wait_until(lambda: evictions_after_more() > 4500, "more evictions", timeout=120)
    assert SANITIZED or peak_data(worker) - before < 128 << 10
    assert proxy.get("/", holder).status == 429
    gate.open()
