"""Shares between backends, hashing by a key, and servers without weight."""
import collections

import pytest
from harness import LOOP_DISPATCH, Gate, replies, request, response
from harness.jobs import jobs_config, submit, wait_for_state
from harness.queues import alternating_clients, pool_config, wait_for_load

pytestmark = LOOP_DISPATCH

BY_COOKIE = {"hash": "$cookie_id"}


@pytest.fixture
def servers(start_backend):
    """Each answers with its own letter."""
    return [start_backend(replies(response(letter))) for letter in (b"a", b"b", b"c")]


def homes(client, count=300):
    """Who answers each of so many users."""
    return [client.get("/", {"Cookie": f"x=1; id=user{number}"}).body.decode() for number in range(count)]


def tally(client, count):
    return collections.Counter(client.get().body.decode() for _ in range(count))


def split(servers, *shares, **options):
    backend = {server.address: share for server, share in zip(servers, shares)}
    return {"routes": [{"backend": backend, **options}]}


@pytest.mark.parametrize("options", [{}, {"split_by": "$cookie_id"}], ids=["no key", "empty key"])
def test_requests_follow_the_shares(servers, start_daemon, mode, options):
    daemon = start_daemon({"io": mode.io, **split(servers, "80%", "20%", 0, **options)})
    counts = tally(daemon.connect(), 600)
    assert 60 < counts["b"] < 180 and counts["a"] + counts["b"] == 600


def test_a_user_stays_on_one_side_and_moves_only_to_a_growing_canary(servers, start_daemon, mode):
    config = {"io": mode.io, "workers": 2, **split(servers, 90, 10, split_by="$cookie_id")}
    daemon = start_daemon(config)
    one, other = alternating_clients(daemon, 2)
    before = homes(one)
    assert 10 < before.count("b") < 60
    assert homes(other) == before == homes(start_daemon(config).connect())
    daemon.reload(split(servers[1::-1], 50, 50, split_by="$cookie_id"))
    after = homes(daemon.connect())
    assert 110 < after.count("b") < 190 and ("b", "a") not in zip(before, after)


def test_a_key_keeps_its_server_and_only_a_missing_servers_keys_move(servers, start_daemon, mode):
    daemon = start_daemon(pool_config(servers, mode.dispatch, 2, mode.io, balance=BY_COOKIE))
    one, other = alternating_clients(daemon, 2)
    before = homes(one)
    assert homes(other) == before == homes(daemon.connect(source="127.0.0.2"))
    assert min(map(before.count, "abc")) > 50
    entries = [servers[0].address, servers[1].address, {"address": servers[2].address, "weight": 0}]
    daemon.reload({"backends": {"app": {"servers": entries}}})
    after = homes(daemon.connect())
    assert "c" not in after and all(was in (now, "c") for was, now in zip(before, after))


def test_requests_without_the_key_are_spread(servers, start_daemon, mode):
    daemon = start_daemon(pool_config(servers, mode.dispatch, io=mode.io, balance=BY_COOKIE))
    assert tally(daemon.connect(), 30) == {"a": 10, "b": 10, "c": 10}


def test_a_key_waits_for_its_own_server_and_a_request_without_one_does_not(start_backend, start_daemon, mode):
    servers = [start_backend(Gate()) for _ in range(2)]
    daemon = start_daemon(pool_config(servers, mode.dispatch, io=mode.io, balance=BY_COOKIE, slots=1))
    clients = [daemon.connect() for _ in range(4)]
    for client, fields, load in zip(clients, [{"Cookie": "id=1"}] * 2 + [{}] * 2,
                                    [(1, 0), (1, 1), (2, 1), (2, 2)]):
        client.send(request(fields=fields))
        wait_for_load(daemon, *load)
    for server in servers:
        server.wait_for_requests()
    own, spare = sorted(servers, key=lambda server: "Cookie" not in server.requests[0])
    spare.script.open()
    assert [client.read_response().status for client in clients[2:]] == [200, 200]
    wait_for_load(daemon, 1, 1)
    own.script.open()
    assert [client.read_response().status for client in clients[:2]] == [200, 200]
    assert [seen["Cookie"] for seen in own.requests] == ["id=1"] * 2


def test_many_keys_from_one_address_get_one_share_of_the_queue(start_backend, start_daemon, mode):
    server = start_backend(Gate())
    daemon = start_daemon(pool_config([server], mode.dispatch, io=mode.io, balance=BY_COOKIE, slots=1))
    for number, source in enumerate(["127.0.0.2"] * 6 + ["127.0.0.3"]):
        daemon.connect(source=source).send(request(fields={"Cookie": f"id={number}"}))
        wait_for_load(daemon, 1, number)
    server.script.open()
    server.wait_for_requests(7)
    assert "id=6" in [seen["Cookie"] for seen in server.requests[:3]]


def test_jobs_have_no_key_and_are_spread(servers, start_daemon, mode):
    backend = {"servers": [server.address for server in servers], "balance": BY_COOKIE}
    daemon = start_daemon(jobs_config(servers[0].address, backend=backend, io=mode.io))
    for _ in range(3):
        wait_for_state(daemon, submit(daemon, fields={"Cookie": "id=1"}), "done")
    assert [len(server.requests) for server in servers] == [1, 1, 1]


@pytest.mark.parametrize("balance", ["least_busy", "round_robin", "ip_hash", BY_COOKIE], ids=str)
def test_a_server_without_weight_gets_nothing(servers, start_daemon, mode, balance):
    idle = {"address": servers[0].address, "weight": 0}
    daemon = start_daemon(pool_config([idle, servers[1]], mode.dispatch, io=mode.io, balance=balance))
    assert set(homes(daemon.connect(), 20)) == {"b"}
    daemon.reload({"backends": {"app": {"servers": [idle, {"address": servers[2].address, "backup": True}]}}})
    assert daemon.get().body == b"c"
    daemon.reload({"backends": {"app": {"servers": [idle]}}})
    assert daemon.get().status == 503 and not servers[0].requests
