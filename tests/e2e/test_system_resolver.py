"""Names resolve as they do for other programs, by a resolv.conf and a hosts file of the test's own."""
import subprocess
import sys

import pytest
from harness import PATIENCE, wait_until
from harness.dns import A, AAAA, SERVFAIL
from harness.queues import pool_config, pool_status


@pytest.fixture
def start(private_host, start_daemon):
    def start_with(resolv_conf, name="app"):
        private_host.resolv_conf.write_bytes(resolv_conf.encode())
        return start_daemon(pool_config([f"{name}:80"], "loop"), launcher=private_host.launcher)
    return start_with


def wait_for_address(daemon, address):
    wait_until(lambda: [server["address"] for server in pool_status(daemon)["servers"]] == [f"{address}:80"],
               f"the server to be {address}")


@pytest.mark.parametrize("resolv_conf, name, found", [
    ("search .", "app", "app"),
    ("search . one.test", "app", "app"),
    ("search none.test . one.test\noptions ndots:5", "app.two.test", "app.two.test"),
    ("search broken.test two.test", "app", "app.two.test"),
    ("search broken.test", "app", "app"),
    ("search test", "app.one", "app.one.test"),
    ("search none.test\ttwo.test.", "app", "app.two.test"),
    ("search one.test\ndomain two.test", "app", "app.two.test"),
    ("search one.test", "app.", "app"),
    ("search one.test\noptions ndots:0", "app", "app"),
    ("search six.test one.test", "app", "app.six.test"),
    ("nameserver 127.0.0.9\nnameserver 127.0.0.1\nsearch broken.test one.test", "app", "app.one.test"),
])
def test_the_search_finds_what_glibc_finds(private_host, start, start_dns, resolv_conf, name, found):
    dns = start_dns({"app": ["127.0.0.2"], "app.one.test": ["127.0.0.3"], "app.two.test": ["127.0.0.4"],
                     "app.six.test": ["::1"]}, port=53)
    dns.failures = {(full, kind): SERVFAIL for full in ("app.broken.test", "app.one") for kind in (A, AAAA)}
    daemon = start(resolv_conf + "\n", name)
    [address] = dns.names[found]
    wait_for_address(daemon, f"[{address}]" if ":" in address else address)
    ask = f"import socket; print(socket.getaddrinfo({name!r}, 80)[0][4][0])"
    glibc = subprocess.check_output([*private_host.launcher, sys.executable, "-ISc", ask], timeout=PATIENCE)
    assert glibc.decode().strip() == address


def test_a_file_with_crlf_and_comments(start, start_dns):
    start_dns({"app.two.test": ["127.0.0.2"]}, host="127.0.0.8", port=53)
    daemon = start("; ours\r\nnameserver 127.0.0.8 # near\r\nsearch one.test two.test\r\n")
    wait_for_address(daemon, "127.0.0.2")


def test_changes_to_the_files_need_no_reload(private_host, start, start_dns):
    start_dns({"app.one.test": ["127.0.0.2"], "app.two.test": ["127.0.0.3"]}, ttl=600,
              host="127.0.0.8", port=53)
    daemon = start("nameserver 127.0.0.9\nsearch one.test\n")
    daemon.wait_for_log("cannot resolve app")
    private_host.resolv_conf.write_text("nameserver 127.0.0.8\nsearch one.test\n")
    wait_for_address(daemon, "127.0.0.2")
    private_host.resolv_conf.write_text("nameserver 127.0.0.8\nsearch two.test\n")
    wait_for_address(daemon, "127.0.0.3")
    private_host.hosts.write_text("127.0.0.4 app\n")
    wait_for_address(daemon, "127.0.0.4")


@pytest.mark.parametrize("failing, left", [(A, "[::1]"), (AAAA, "127.0.0.1")])
def test_one_family_may_fail(start, start_dns, failing, left):
    start_dns({"app": ["127.0.0.1", "::1"]}, port=53).failures = {("app", failing): SERVFAIL}
    wait_for_address(start("search .\n"), left)


def test_a_silent_domain_does_not_lead_to_the_next_ones_host(start, start_dns):
    dns = start_dns({"app.two.test": ["127.0.0.2"], "app": ["127.0.0.3"]}, port=53)
    dns.failures = {("app.one.test", kind): None for kind in (A, AAAA)}
    wait_for_address(start("search one.test two.test\noptions timeout:1\n"), "127.0.0.3")
