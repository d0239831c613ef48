"""Servers with addresses in both families, and addresses to which there is no way."""
import socket
import subprocess

import pytest
from harness import LEEWAY, Gate, free_port, request, wait_until
from harness.ports import needs_ipv6
from harness.queues import pool_config, pool_status, wait_for_load

pytestmark = needs_ipv6

BOTH = ["127.0.0.1", "::1"]
NO_ROUTE = [f"2001:db8::{number}" for number in range(1, 5)]
HEALTH = {"path": "/up", "interval": "20ms", "timeout": "20s", "fall": 1, "rise": 1}


@pytest.fixture
def start(private_host, start_daemon):
    return lambda *arguments, **settings: start_daemon(pool_config(*arguments, **settings),
                                                       launcher=private_host.launcher)


def name(host, *addresses):
    host.hosts.write_text("".join(f"{address} app.test\n" for address in addresses))


def states(daemon):
    servers = pool_status(daemon)["servers"]
    return {server["address"].rpartition(":")[0]: server["state"] for server in servers}


@pytest.mark.parametrize("host", ["localhost", "app.test"])
def test_a_server_on_both_families_has_one_set_of_slots(private_host, start, start_backend, host):
    gate, port, ipv4 = Gate(), free_port(), "127.0.0.1" if host == "localhost" else "127.0.0.2"
    if host != "localhost":
        name(private_host, ipv4, "::1")
    for address in (ipv4, "::1"):
        start_backend(gate, port=port, host=address)
    daemon = start([f"{host}:{port}"], "loop", 2, slots=2)
    clients = [daemon.connect().send(request()) for _ in range(5)]
    wait_for_load(daemon, 2, 3)
    assert pool_status(daemon)["slots"] == 2 and states(daemon) == {ipv4: "up"}
    gate.open()
    assert [client.read_response().status for client in clients] == [200] * 5 and gate.most_held <= 2


@pytest.mark.parametrize("address", BOTH)
def test_localhost_on_one_family(start, start_backend, dispatch, address):
    backend = start_backend(host=address)
    spare = {"address": start_backend(unix=True).address, "backup": True}
    daemon = start([f"localhost:{backend.port}", spare], dispatch, retries=0, health=HEALTH, keepalive="off")
    clients = [daemon.connect().send(request("POST", body=b"once")) for _ in range(8)]
    assert [client.read_response().body for client in clients] == [b"once"] * 8
    backend.wait_for_requests(8 + 3)
    assert [seen.method for seen in backend.requests].count("POST") == 8
    assert states(daemon) == {"127.0.0.1": "up", "unix": "up"} and "is down" not in daemon.log()
    assert daemon.ctl("drain", "app", backend.address).returncode == 0
    assert states(daemon)["127.0.0.1"] == "drained"
    backend.close()
    assert daemon.ctl("enable", "app", f"localhost:{backend.port}").returncode == 0
    wait_until(lambda: states(daemon)["127.0.0.1"] == "down", "the checks to fail")


def test_a_server_may_restart_on_the_other_family(start, start_backend, dispatch):
    port = free_port()
    daemon = start([f"localhost:{port}"], dispatch, connect_timeout="20s", keepalive="off")
    for address in ("::1", "127.0.0.1"):
        client = daemon.connect().send(request("POST", body=b"once"))
        assert not client.has_input(within=0.1)
        backend = start_backend(port=port, host=address)
        assert client.read_response().body == b"once"
        backend.close()


def test_a_name_that_gains_an_ipv4_address_stays_drained(private_host, start, start_backend):
    name(private_host, "::1")
    backend = start_backend(host="::1")
    daemon = start([f"app.test:{backend.port}"], "loop")
    assert daemon.get().status == 200 and daemon.ctl("drain", "app", backend.address).returncode == 0
    name(private_host, *BOTH)
    daemon.wait_for_log("resolves to 127.0.0.1, ::1")
    assert states(daemon) == {"[::1]": "drained"} and daemon.get().status == 503


def test_an_ipv6_address_that_leaves_its_name_gets_no_more(private_host, start, start_backend):
    name(private_host, *BOTH)
    daemon = start([f"app.test:{start_backend(host='::1').port}"], "loop", retries=0)
    assert daemon.get().status == 200
    name(private_host, "127.0.0.1")
    wait_until(lambda: daemon.get().status == 502, "the address to be given up")


@pytest.mark.parametrize("balance", ["least_busy", "round_robin", "ip_hash"])
def test_addresses_of_a_name_with_no_route_are_left_out(private_host, start, start_backend, balance):
    name(private_host, *NO_ROUTE, "127.0.0.1")
    daemon = start([f"app.test:{start_backend().port}"], "loop", balance=balance, retries=0, slots=3)
    assert [daemon.connect(source=f"127.0.0.{number}").get().status for number in range(2, 12)] == [200] * 10
    assert states(daemon) == {"127.0.0.1": "up"} and pool_status(daemon)["slots"] == 3


def test_a_family_whose_packets_are_lost_uses_up_no_more_than_one_retry(private_host, start, start_backend,
                                                                        cleanup):
    port = start_backend().port
    name(private_host, *NO_ROUTE, "127.0.0.1")
    for address in NO_ROUTE:
        subprocess.run(["ip", "address", "add", address, "dev", "lo", "nodad"], check=True)
        # With its backlog full, a listener answers nothing.
        cleanup.enter_context(socket.create_server((address, port), family=socket.AF_INET6, backlog=0))
        cleanup.enter_context(socket.create_connection((address, port)))
    daemon = start([f"app.test:{port}"], "loop", connect_timeout=LEEWAY, retries=1, balance="round_robin")
    clients = [daemon.connect().send(request()) for _ in range(5)]
    assert [client.read_response().status for client in clients] == [200] * 5


def test_an_address_is_used_once_it_has_a_route(private_host, start, start_dns):
    start_dns({"app.test": ["127.0.0.1", "192.0.2.1"]}, ttl=600, port=53)
    daemon = start(["app.test:80"], "loop")
    wait_until(lambda: list(states(daemon)) == ["127.0.0.1"], "the first answer")
    private_host.add_address("192.0.2.1")
    wait_until(lambda: len(states(daemon)) == 2, "the route to be noticed")


@pytest.mark.parametrize("balance", ["least_busy", "round_robin", "ip_hash"])
def test_an_unreachable_server_costs_no_retry_and_is_tried_once(start, start_backend, dispatch, balance):
    unreachable = [*(f"[{address}]:80" for address in NO_ROUTE), "192.0.2.1:80", "[fe80::1]:80"]
    daemon = start([*unreachable, start_backend()], dispatch, balance=balance, retries=0, eject={"for": "1h"})
    daemon.reload({"routes": [{"path": "/metrics", "metrics": True}, {"backend": "app"}]})
    assert [daemon.connect(source=f"127.0.0.{number}").get().status for number in range(2, 32)] == [200] * 30
    [retries] = (line for line in daemon.get("/metrics").body.splitlines()
                 if line.startswith(b"proxyd_backend_retries_total"))
    assert 0 < int(retries.split()[-1]) <= len(unreachable)


def test_an_unreachable_server_does_not_end_the_wait_for_a_restart(start, start_backend):
    port = free_port()
    daemon = start(["192.0.2.1:80", f"127.0.0.1:{port}"], "loop", connect_timeout="20s")
    client = daemon.connect().send(request())
    assert not client.has_input(within=0.2)
    start_backend(port=port)
    assert client.read_response().status == 200


def test_with_no_route_to_any_address_the_answer_says_so(private_host, start):
    name(private_host, *NO_ROUTE)
    assert start(["app.test:80", "192.0.2.1:80"], "loop").get().proxy_error == "destination_ip_unroutable"
