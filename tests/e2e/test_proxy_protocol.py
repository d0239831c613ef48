"""PROXY protocol headers, versions 1 and 2."""
import ipaddress
import struct

import pytest
from harness import LOOP_DISPATCH, request, wait_until

pytestmark = LOOP_DISPATCH
SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"


def v1(source):
    family, target = ("TCP6", "2001:db8::ffff") if ":" in source else ("TCP4", "192.0.2.1")
    return f"PROXY {family} {source} {target} 40000 443\r\n".encode()


def v2_frame(command, family, payload):
    return SIGNATURE + struct.pack("!BBH", command, family, len(payload)) + payload


def v2(source, extensions=b""):
    packed = ipaddress.ip_address(source).packed
    payload = packed + bytes(len(packed)) + struct.pack("!HH", 40000, 443) + extensions
    return v2_frame(0x21, 0x11 if len(packed) == 4 else 0x21, payload)


GOOD = [
    (v1("203.0.113.7"), "203.0.113.7"),
    (v1("2001:db8::7"), "2001:db8::7"),
    (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
    (b"PROXY UNKNOWN ".ljust(105, b"f") + b"\r\n", "127.0.0.1"),
    (v2("203.0.113.7"), "203.0.113.7"),
    (v2("2001:db8::7"), "2001:db8::7"),
    (v2("203.0.113.7", b"\x04" + struct.pack("!H", 3000) + bytes(3000)), "203.0.113.7"),
    (v2_frame(0x20, 0x00, b""), "127.0.0.1"),
    (v2_frame(0x20, 0x11, bytes(range(12))), "127.0.0.1"),
    (v2_frame(0x21, 0x00, b"ignored"), "127.0.0.1"),
]
BAD = [
    b"",
    b"proxy TCP4 203.0.113.7 192.0.2.1 1 2\r\n",
    b"PROXY TCP5 203.0.113.7 192.0.2.1 1 2\r\n",
    b"PROXY TCP4 203.0.113.7 192.0.2.1 1\r\n",
    b"PROXY TCP4 203.0.113.7 192.0.2.1 1 2 3\r\n",
    b"PROXY TCP4 203.0.113.7 192.0.2.1 1 2\n",
    b"PROXY TCP4 203.0.113.7  192.0.2.1 1 2\r\n",
    b"PROXY TCP4 203.0.113.07 192.0.2.1 1 2\r\n",
    b"PROXY TCP4 203.0.113.7\0 192.0.2.1 1 2\r\n",
    b"PROXY TCP4 203.0.113.7 192.0.2.1 65536 2\r\n",
    b"PROXY TCP4 203.0.113.7 nowhere 1 2\r\n",
    b"PROXY TCP4 2001:db8::7 2001:db8::1 1 2\r\n",
    b"PROXY TCP6 203.0.113.7 192.0.2.1 1 2\r\n",
    b"PROXY UNKNOWN ".ljust(106, b"f") + b"\r\n",
    v2_frame(0x11, 0x11, bytes(12)),
    v2_frame(0x22, 0x11, bytes(12)),
    v2_frame(0x21, 0x41, bytes(12)),
    v2_frame(0x21, 0x11, bytes(11)),
    v2_frame(0x21, 0x21, bytes(12)),
]


@pytest.fixture
def start_site(start_backend, new_daemon, mode):
    def start(workers=1, **clients):
        backend = start_backend()
        clients = {"trusted_proxies": ["127.0.0.1"], **clients}
        proxy = new_daemon(mode.config(backend.address, workers=workers, clients=clients))
        proxy.write_config({"listeners": [{"address": f"127.0.0.1:{proxy.port}", "proxy_protocol": True}]})
        return proxy.start(), backend
    return start


def test_the_header_names_the_client_of_every_request(start_site):
    proxy, backend = start_site()
    for header, address in GOOD:
        client = proxy.connect().send(header + request())
        assert client.read_response().status == client.get().status == 200, header
        assert [seen["X-Real-IP"] for seen in backend.requests[-2:]] == [address] * 2, header
    logged = [line.split()[0] for line in proxy.access_lines(2 * len(GOOD))]
    assert logged[::2] == [address for _, address in GOOD]


@pytest.mark.parametrize("header", [v1, v2])
def test_the_header_may_come_a_byte_at_a_time(start_site, header):
    proxy, backend = start_site()
    client = proxy.connect()
    for byte in header("203.0.113.7"):
        assert not client.send(bytes([byte])).has_input(within=0.003)
    assert client.get().status == 200
    assert backend.requests[0]["X-Real-IP"] == "203.0.113.7"


def test_a_missing_or_malformed_header_closes_the_connection(start_site):
    proxy, backend = start_site(header_timeout="10m")
    assert [header for header in BAD if not proxy.connect().send(header + request()).is_closed()] == []
    assert backend.requests == []
    proxy.wait_for_log("PROXY")


def test_an_untrusted_peer_is_closed(start_site):
    proxy, backend = start_site()
    for header in (v1("203.0.113.7"), v2("203.0.113.7"), b""):
        assert proxy.connect(source="127.0.0.2").send(header + request()).is_closed()
    assert backend.requests == []
    proxy.wait_for_log("trusted_proxies")


def test_the_client_named_in_the_header_cannot_name_another(start_site):
    proxy, backend = start_site()
    client = proxy.connect().send(v1("203.0.113.7"))
    assert client.get("/", {"X-Forwarded-For": "198.51.100.1", "X-Forwarded-Proto": "https"}).status == 200
    [seen] = backend.requests
    assert seen["X-Real-IP"] == seen["X-Forwarded-For"] == "203.0.113.7"
    assert seen["X-Forwarded-Proto"] == "http"
    assert client.send(v1("198.51.100.1")).get().status == 400


def test_the_head_deadline_covers_the_header(start_site):
    proxy, _ = start_site(header_timeout="300ms")
    client = proxy.connect_with(v2_frame(0x21, 0x11, bytes(2000))[:16])
    wait_until(lambda: client.send(b"\0").has_input(within=0.05), "the end", timeout=10)
    client.close()
    proxy.wait_for_connections(0)


def test_the_connection_limit_applies_to_the_address_in_the_header(start_site):
    proxy, _ = start_site(workers=2, per_ip={"connections": 2})
    addresses = ["203.0.113.1"] * 3 + ["203.0.113.2", "2001:db8::1", "2001:db8::2", "2001:db8::3"]
    statuses = [proxy.connect().send(v2(address) + request()).read_response().status for address in addresses]
    assert statuses == [200, 200, 429, 200, 200, 200, 429]


def test_a_plain_listener_takes_no_header(site):
    proxy, backend = site
    assert proxy.connect().send(v1("203.0.113.7") + request()).read_response().status == 400
    assert backend.requests == []
