"""Servers that are given by name."""
import os

import pytest

from harness import LEEWAY, LOOP_DISPATCH, PATIENCE, wait_until
from harness.dns import A, AAAA
from harness.ports import needs_ipv6
from harness.queues import pool_config, wait_for_load

pytestmark = LOOP_DISPATCH

NAME = "app.test"


@pytest.fixture
def backend(start_backend):
    return start_backend()


@pytest.fixture
def start_named(start_daemon, mode, backend):
    def start(dns, name=NAME, search="", settings=(), **others):
        config = mode.config(f"{name}:{backend.port}", settings, dns={"servers": [dns.address]}, **others)
        return start_daemon(config, env={**os.environ, "LOCALDOMAIN": search or ".",
                                         "RES_OPTIONS": "ndots:1 timeout:1"})
    return start


def servers(daemon):
    return {server["address"].rpartition(":")[0]: server["state"]
            for server in daemon.backends()[0]["servers"]}


def wait_for_addresses(daemon, *addresses):
    wait_until(lambda: set(servers(daemon)) == set(addresses), f"the servers to be {addresses}")


def wait_for_more_lookups(dns, more, kind=A):
    wanted = dns.count(NAME, kind) + more
    wait_until(lambda: dns.count(NAME, kind) >= wanted, f"{more} more lookups")


@needs_ipv6
def test_each_address_is_a_server_and_changes_are_followed(start_dns, start_named, backend):
    dns = start_dns({NAME: ["127.0.0.1"]})
    daemon = start_named(dns, settings={"slots": 3}, workers=2)
    assert daemon.get("/a").body == b"/a"
    dns.names[NAME] = ["127.0.0.3", "::1", "127.0.0.2"]
    wait_for_addresses(daemon, "127.0.0.2", "127.0.0.3", "[::1]")
    [app] = daemon.backends()
    assert app["slots"] == 9 and {server["source"] for server in app["servers"]} == {f"{NAME}:{backend.port}"}
    dns.names[NAME] = ["::1", "127.0.0.2", "127.0.0.3"]
    wait_for_more_lookups(dns, 2)
    assert daemon.log().count("resolves to 127.0.0.2, 127.0.0.3, ::1") == 1


def test_one_lookup_serves_every_worker_and_every_reload(start_dns, start_named):
    dns = start_dns({NAME: ["127.0.0.1"]}, ttl=600)
    daemon = start_named(dns, workers=3)
    for _ in range(5):
        assert [daemon.get().status for _ in range(4)] == [200] * 4
        daemon.reload()
    assert dns.queries == [(NAME, A), (NAME, AAAA)]


def test_a_name_that_does_not_resolve_yet(start_dns, start_named):
    dns = start_dns()
    daemon = start_named(dns)
    answer = daemon.get()
    assert answer.status == 502 and servers(daemon) == {NAME: "unresolved"}
    wait_for_more_lookups(dns, 2)
    assert daemon.log().count(f"cannot resolve {NAME}: there is no such name") == 1
    dns.names[NAME] = ["127.0.0.1"]
    wait_for_addresses(daemon, "127.0.0.1")
    assert daemon.get().status == 200


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_backup_stands_in_only_for_a_lookup_that_takes_long(start_dns, start_backend, start_daemon, backend,
                                                              dispatch, is_answered):
    dns = start_dns({NAME: ["127.0.0.1"]})
    dns.ignored = {A, AAAA}
    spare = start_backend()
    entries = [f"{NAME}:{backend.port}", {"address": spare.address, "backup": True}]
    config = pool_config(entries, dispatch, connect_timeout=PATIENCE if is_answered else 2 * LEEWAY)
    daemon = start_daemon({**config, "dns": {"servers": [dns.address]}},
                          env={**os.environ, "LOCALDOMAIN": ".", "RES_OPTIONS": "timeout:30"})
    client = daemon.connect().begin()
    if is_answered:
        wait_for_load(daemon, 0, 1)
        dns.ignored = set()
    assert client.read_response().status == 200
    assert (len(backend.requests), len(spare.requests)) == (is_answered, not is_answered)


def test_the_last_good_addresses_outlast_failure_and_the_worker(start_dns, start_named):
    dns = start_dns({NAME: ["127.0.0.1"]})
    daemon = start_named(dns)
    assert daemon.get().status == 200
    dns.names.clear()
    daemon.wait_for_log("no such name; still using 127.0.0.1")
    assert daemon.get().status == 200
    dns.ignored = {A, AAAA}
    daemon.replace_worker(*daemon.worker_pids())
    assert daemon.get().status == 200
    daemon.wait_for_log("no name server answered in time; still using 127.0.0.1")
    assert daemon.get().status == 200


@needs_ipv6
@pytest.mark.parametrize("lost", [A, AAAA])
def test_a_lost_answer_for_one_family_loses_no_address(start_dns, start_named, lost):
    dns = start_dns({NAME: ["127.0.0.2", "127.0.0.3", "::1"]})
    daemon = start_named(dns)
    wait_for_addresses(daemon, "127.0.0.2", "127.0.0.3", "[::1]")
    dns.ignored = {lost}
    if lost == A:
        dns.names[NAME] = ["::1", "::ffff:127.0.0.4"]
        wait_for_addresses(daemon, "127.0.0.2", "127.0.0.3", "127.0.0.4", "[::1]")
    else:
        dns.names[NAME] = ["127.0.0.2", "127.0.0.4"]
        wait_for_addresses(daemon, "127.0.0.2", "127.0.0.4", "[::1]")


def test_both_families_come_from_one_search_domain(start_dns, start_named):
    dns = start_dns({"app.two.test": ["127.0.0.1"], "app.three.test": ["::1"]})
    daemon = start_named(dns, "app", search="one.test two.test three.test")
    assert daemon.get().status == 200 and servers(daemon) == {"127.0.0.1": "up"}


def test_a_name_with_only_ipv6(start_dns, start_named):
    wait_for_addresses(start_named(start_dns({NAME: ["::1"]})), "[::1]")


def test_localhost_needs_no_name_server(start_dns, start_named):
    dns = start_dns()
    assert start_named(dns, "localhost").get().status == 200 and dns.queries == []


def test_a_reload_changes_the_name_server(start_dns, start_named):
    daemon = start_named(start_dns({NAME: ["127.0.0.2"]}, ttl=600))
    wait_for_addresses(daemon, "127.0.0.2")
    daemon.reload({"dns": {"servers": [start_dns({NAME: ["127.0.0.1"]}).address]}})
    wait_for_addresses(daemon, "127.0.0.1")


def test_checks_and_drains_follow_the_addresses(start_dns, start_named, backend):
    dns = start_dns({NAME: ["127.0.0.1"]})
    daemon = start_named(dns, settings={"health": {"path": "/up", "interval": "20ms", "timeout": "20s"}})
    assert backend.wait_for_requests()[0]["Host"] == f"{NAME}:{backend.port}"
    dns.names[NAME] = ["127.0.0.1", "127.0.0.2"]
    wait_until(lambda: servers(daemon) == {"127.0.0.1": "up", "127.0.0.2": "down"})
    assert daemon.ctl("drain", "app", backend.address).returncode == 0
    assert servers(daemon) == {"127.0.0.1": "drained", "127.0.0.2": "down"}
    assert daemon.ctl("drain", "app", f"http://APP.test:{backend.port}").returncode == 0
    dns.names[NAME] = ["127.0.0.3"]
    wait_until(lambda: servers(daemon) == {"127.0.0.3": "drained"})
