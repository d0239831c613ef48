"""Limits for each address. Every address in 127.0.0.0/8 is a different client once none is exempt."""
import time

import pytest
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, Client, Gate, replies, request, response, wait_until
from harness.load import running_wrk
from harness.uploads import begin_upload, finish_upload, wait_until_spooled

pytestmark = LOOP_DISPATCH
MIB = 1 << 20
GREEDY, OTHER, BALANCER = "127.0.0.2", "127.0.0.3", "127.0.0.4"
# So slow a refill that only the burst is seen.
FIVE_REQUESTS = {"rate": "1/m", "burst": 5}


@pytest.fixture
def start_limited(start_backend, start_proxy):
    def start(per_ip, backend=None, trusted=(), **settings):
        clients = {"per_ip": {"exempt": [], **per_ip}, "trusted_proxies": list(trusted)}
        return start_proxy(backend or start_backend(), **{"workers": 3, "clients": clients, **settings})
    return start


def admitted(proxy, source, tries):
    """The connections that were served, which stay open. The rest must have been refused with 429."""
    kept = []
    for _ in range(tries):
        client = proxy.connect(source=source)
        if (reply := client.get()).status == 200:
            kept.append(client)
        else:
            assert reply.status == 429 and reply.proxy_error
            client.close()
    return kept


def forwarded(proxy, *addresses):
    return [proxy.connect(source=BALANCER).get("/", {"X-Forwarded-For": address}).status
            for address in addresses]


def hold_requests(proxy, gate, tries, source=GREEDY, fields=()):
    """Returns the clients whose requests reached the gate, and the answers to the others."""
    before = gate.held
    clients = [proxy.connect(source=source).begin(fields=fields) for _ in range(tries)]
    wait_until(lambda: gate.held - before + sum(client.has_input() for client in clients) == tries,
               "each request to be held or refused")
    held = [client for client in clients if not client.has_input()]
    return held, [client.read_response() for client in clients if client not in held]


def test_connections_are_exact_over_workers_and_come_back(start_limited):
    proxy = start_limited({"connections": 10})
    kept = admitted(proxy, GREEDY, 30)
    assert len(kept) == 10
    assert len(admitted(proxy, OTHER, 10)) == 10
    proxy.wait_for_log(r"per_ip\.connections")
    kept[0].close()
    kept[1].reset()
    proxy.wait_for_connections(18)
    assert len(admitted(proxy, GREEDY, 10)) == 2


def test_silent_connections_count_and_one_too_many_is_closed(start_limited):
    proxy = start_limited({"connections": 3})
    for _ in range(3):
        proxy.connect(source=GREEDY)
    proxy.wait_for_connections(3)
    extra = proxy.connect(source=GREEDY)
    assert extra.read_response().status == 429 and extra.is_closed()


def test_a_killed_worker_gives_back_its_connections_and_no_others(start_limited):
    proxy = start_limited({"connections": 20})
    assert len(admitted(proxy, GREEDY, 20)) == 20
    victim = max(proxy.status()["workers"], key=lambda worker: worker["connections"])
    proxy.replace_worker(victim["pid"])
    assert len(admitted(proxy, GREEDY, 30)) == victim["connections"]


def test_connection_counts_survive_a_reload_that_changes_the_limit(start_limited):
    proxy = start_limited({"connections": 5})
    kept = admitted(proxy, GREEDY, 5)
    proxy.reload({"clients": {"per_ip": {"connections": 8}}})
    assert len(admitted(proxy, GREEDY, 10)) == 3
    proxy.reload({"clients": {"per_ip": {"connections": 2}}})
    assert admitted(proxy, GREEDY, 3) == []
    assert [client.get().status for client in kept] == [200] * 5


@pytest.mark.parametrize("change", [{"workers": 2}, {"max_connections": 5000}], ids=["workers", "table"])
def test_counts_survive_a_reload_of_what_holds_them(start_backend, start_limited, change):
    proxy = start_limited({"requests": 5}, start_backend(gate := Gate()), max_connections=100)
    hold_requests(proxy, gate, 3)
    proxy.reload(change)
    assert len(hold_requests(proxy, gate, 6)[0]) == 2


@EVERY_PROTOCOL
def test_requests_in_flight_are_exact_over_workers_and_come_back(start_backend, start_limited):
    proxy = start_limited({"requests": 5}, start_backend(gate := Gate()))
    held, refusals = hold_requests(proxy, gate, 20)
    assert len(held) == 5
    assert all(reply.status == 429 and int(reply["Retry-After"]) >= 1 for reply in refusals)
    assert len(hold_requests(proxy, gate, 5, OTHER)[0]) == 5
    proxy.wait_for_log(r"per_ip\.requests")
    gate.open()
    assert {client.read_response().status for client in held} == {200}
    assert {client.get().status for client in held * 3} == {200}


@EVERY_PROTOCOL
def test_an_abandoned_request_is_given_back(start_backend, start_limited):
    proxy = start_limited({"requests": 1}, start_backend(gate := Gate()))
    [client], _ = hold_requests(proxy, gate, 1)
    client.reset()
    proxy.wait_for_connections(0)
    assert len(hold_requests(proxy, gate, 3)[0]) == 1


def test_a_killed_worker_gives_back_its_requests(start_backend, start_limited):
    proxy = start_limited({"requests": 12}, start_backend(gate := Gate()))
    hold_requests(proxy, gate, 12)
    victim = max(proxy.status()["workers"], key=lambda worker: worker["connections"])
    proxy.replace_worker(victim["pid"])
    assert len(hold_requests(proxy, gate, 20)[0]) == victim["connections"]


@EVERY_PROTOCOL
def test_the_rate_is_exact_over_workers_and_outlives_reloads_and_workers(start_limited):
    proxy = start_limited(FIVE_REQUESTS)
    assert len(admitted(proxy, GREEDY, 20)) == len(admitted(proxy, OTHER, 5)) == 5
    proxy.wait_for_log(r"per_ip\.rate")
    proxy.reload()
    proxy.replace_worker(proxy.worker_pids()[0])
    proxy.close_clients()
    assert admitted(proxy, GREEDY, 10) == []
    assert 1 < int(proxy.connect(source=GREEDY).get()["Retry-After"]) <= 60


def test_the_rate_refills_however_often_it_refuses(start_limited):
    proxy = start_limited({"rate": "4/s", "burst": 1})

    def status():
        with Client(proxy.port) as client:
            return client.get().status

    wait_until(lambda: status() == 429, "a refusal")
    wait_until(lambda: status() == 200, "the rate to refill")


def test_a_high_rate_is_not_exceeded_when_workers_race(start_backend, start_limited):
    backend = start_backend()
    proxy = start_limited({"rate": "500/s", "burst": 10}, backend, workers=4, log={"access": "off"})
    began = time.monotonic()
    with running_wrk(proxy.url, 64):
        backend.wait_for_requests(500)
    assert len(backend.requests) <= 10 + 500 * (time.monotonic() - began)


def test_the_default_burst_is_at_least_one(start_limited):
    assert len(admitted(start_limited({"rate": "2/m"}), GREEDY, 5)) == 1


def test_the_body_of_a_refused_request_is_not_taken_for_a_request(start_backend, start_limited):
    backend = start_backend()
    client = start_limited({"rate": "1/m"}, backend, trusted=[BALANCER]).connect(source=BALANCER)
    assert client.get("/first", {"X-Forwarded-For": "203.0.113.1"}).status == 200
    hidden = request("GET", "/hidden", {"X-Forwarded-For": "203.0.113.2"})
    assert client.ask("POST", "/", {"X-Forwarded-For": "203.0.113.1"}, hidden).status == 429
    client.half_close()
    assert client.read_to_end() == b""
    assert [seen.target for seen in backend.requests] == ["/first"]


def test_spooled_uploads_are_limited_over_workers_and_come_back(start_backend, start_limited):
    proxy = start_limited({"spool": "10MiB"}, start_backend(replies(response())))
    first = begin_upload(proxy.connect(source=GREEDY), 8 * MIB)
    wait_until_spooled(proxy, 8 * MIB)
    for _ in range(5):
        reply = begin_upload(proxy.connect(source=GREEDY), 5 * MIB).read_response()
        assert reply.status == 429 and "Retry-After" in reply
    proxy.wait_for_log(r"per_ip\.spool")
    assert finish_upload(begin_upload(proxy.connect(source=OTHER), 8 * MIB)).status == 200
    assert finish_upload(first).status == 200
    wait_until(lambda: proxy.spool_bytes() == 0, "the spool to empty")
    assert finish_upload(begin_upload(proxy.connect(source=GREEDY), 8 * MIB)).status == 200


def test_a_killed_worker_gives_back_its_spooled_bytes(start_backend, start_limited):
    proxy = start_limited({"spool": "10MiB"}, start_backend(replies(response())), workers=1)
    begin_upload(proxy.connect(source=GREEDY), 8 * MIB)
    wait_until_spooled(proxy, 8 * MIB)
    proxy.replace_worker(proxy.worker_pids()[0])
    assert finish_upload(begin_upload(proxy.connect(source=GREEDY), 8 * MIB)).status == 200


def test_a_download_past_the_spool_limit_is_held_back_and_arrives_whole(start_backend, start_limited):
    body = bytes(range(251)) * 100_000
    proxy = start_limited({"spool": "4MiB"}, start_backend(replies(response(body))))
    client = proxy.connect(source=GREEDY, receive_buffer=65536).send(request())
    wait_until(lambda: proxy.spool_bytes() > MIB, "the download to reach the disk")
    assert max(proxy.spool_bytes() for _ in range(10)) <= 4 * MIB
    assert client.read_response().body == body


def test_loopback_is_exempt_by_default(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"per_ip": {"connections": 1, "rate": "1/m"}})
    assert len(admitted(proxy, GREEDY, 5)) == 5


def test_only_listed_addresses_are_exempt(start_limited):
    proxy = start_limited({"connections": 2, **FIVE_REQUESTS, "exempt": [OTHER]})
    assert [len(admitted(proxy, source, 8)) for source in (GREEDY, OTHER)] == [2, 8]


def test_private_clients_behind_a_proxy_are_exempt_by_default(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"trusted_proxies": [BALANCER], "per_ip": {"rate": "1/m"}})
    assert forwarded(proxy, *["10.1.2.3"] * 2, *["203.0.113.1"] * 2) == [200, 200, 200, 429]


def test_ipv6_counts_by_its_first_64_bits(start_limited):
    proxy = start_limited({"rate": "1/m"}, trusted=[BALANCER])
    assert forwarded(proxy, "2001:db8:0:1::1", "2001:db8:0:1:ffff::2", "2001:db8:0:2::1") == [200, 429, 200]


def test_a_mapped_address_counts_as_its_ipv4_address(start_limited):
    proxy = start_limited({"rate": "1/m"}, trusted=[BALANCER])
    assert forwarded(proxy, "::ffff:203.0.113.1", "::ffff:203.0.113.2", "203.0.113.1") == [200, 200, 429]


def test_behind_a_trusted_proxy_requests_count_and_connections_do_not(start_backend, start_limited):
    proxy = start_limited({"connections": 2, "requests": 3}, start_backend(gate := Gate()), [BALANCER])
    for address in ("203.0.113.1", "203.0.113.2"):
        held, _ = hold_requests(proxy, gate, 6, BALANCER, {"X-Forwarded-For": address})
        assert len(held) == 3


def test_a_forged_address_escapes_no_limit(start_limited):
    proxy = start_limited({"rate": "1/m"}, trusted=[OTHER])
    assert forwarded(proxy, "203.0.113.1", "203.0.113.2", "10.0.0.1") == [200, 429, 429]
