"""The fields that a backend sees."""
import pytest
from harness import MATRIX
from harness.protocols import PLAIN_HTTP1

FORGED = {"X-Forwarded-For": "10.0.0.1", "X-Forwarded-Proto": "https", "X-Forwarded-Host": "forged.test",
          "X-Real-IP": "10.0.0.1", "X-Request-Id": "forged", "Forwarded": "for=10.0.0.1"}


def seen_for(site, *arguments, **options):
    proxy, backend = site
    assert proxy.ask(*arguments, **options).status == 200
    return backend.requests[-1]


def assert_own_values(seen, protocol=PLAIN_HTTP1):
    assert seen["X-Forwarded-For"] == seen["X-Real-IP"] == "127.0.0.1"
    assert seen["X-Forwarded-Proto"] == protocol.scheme
    assert seen["Host"] == seen["X-Forwarded-Host"] == "example.test"
    assert seen["Via"] == f"{protocol.version} proxyd"
    assert len(seen.all("X-Request-Id")) == 1


@MATRIX
def test_proxyd_says_who_asked_and_for_what(site, client_protocol):
    assert_own_values(seen_for(site), client_protocol)


def test_each_request_has_its_own_id(site):
    assert len({seen_for(site)["X-Request-Id"] for _ in range(20)}) == 20


@MATRIX
@pytest.mark.parametrize("spell", [str, str.upper, lambda name: name.replace("-", "_")],
                         ids=["plain", "upper", "underscores"])
def test_a_client_cannot_forge_them(site, client_protocol, spell):
    forged = {**FORGED, "X-Forwarded-Proto": "http" if client_protocol.is_tls else "https"}
    seen = seen_for(site, fields={spell(name): value for name, value in forged.items()})
    assert_own_values(seen, client_protocol)
    assert not {value for _, value in seen.fields} & set(forged.values())


def test_a_client_cannot_remove_them(site):
    assert_own_values(seen_for(site, fields={"Connection": ", ".join([*FORGED, "Host", "Via"])}))


def test_a_client_cannot_remove_the_length(site):
    assert seen_for(site, "POST", "/", {"Connection": "Content-Length"}, b"body").body == b"body"


@MATRIX
def test_host_is_kept_as_written(site):
    for host in ("Example.COM.", "example.com:8080", "[::1]", "[::1]:8080"):
        assert seen_for(site, host=host)["Host"] == host


def test_via_is_appended(site):
    assert seen_for(site, fields={"Via": "1.0 first"})["Via"] == "1.0 first, 1.1 proxyd"


def test_hop_by_hop_fields_stop_here(site):
    private = {"X-Hop": "1", "Keep-Alive": "timeout=5", "Proxy-Connection": "keep-alive", "Upgrade": "h2c",
               "TE": "gzip"}
    seen = seen_for(site, fields={"Connection": "keep-alive, x-hop", **private})
    assert [name for name in private if name in seen] == []
    assert "x-hop" not in (seen["Connection"] or "")


def test_other_fields_keep_their_values_and_order(site):
    fields = [("X-A", "1"), ("X-B", "caf\xe9\tau lait"), ("X-A", "2"), ("X-Empty", ""), ("X_Under", "score")]
    assert [field for field in seen_for(site, fields=fields).fields if field in fields] == fields


@pytest.mark.parametrize("method", ["OPTIONS", "TRACE"])
def test_max_forwards_counts_down_and_stops_at_zero(site, method):
    proxy, backend = site
    assert seen_for(site, method, "/", {"Max-Forwards": 3})["Max-Forwards"] == "2"
    assert proxy.ask(method, "/", {"Max-Forwards": 0}).status < 500
    assert len(backend.requests) == 1


def test_max_forwards_means_nothing_to_other_methods(site):
    assert seen_for(site, "GET", "/", {"Max-Forwards": 0})["Max-Forwards"] == "0"


@MATRIX
def test_behind_trusted_peers_the_client_is_the_rightmost_untrusted_address(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients={"trusted_proxies": ["loopback", "10.0.0.0/8"]})
    chains = [["198.51.100.9, 203.0.113.7"], ["198.51.100.9", "203.0.113.7, 10.1.2.3"]]
    for lines in chains:
        seen = seen_for((proxy, backend), fields=[("X-Forwarded-For", line) for line in lines])
        assert seen["X-Real-IP"] == "203.0.113.7"
        assert seen["X-Forwarded-For"].startswith("203.0.113.7")
    assert [line.split()[0] for line in proxy.access_lines(2)] == ["203.0.113.7"] * 2


def test_only_a_listed_peer_is_believed(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients={"trusted_proxies": ["127.0.0.2"]})
    for source in ("127.0.0.2", "127.0.0.1"):
        assert proxy.connect(source=source).get("/", FORGED).status == 200
    trusted, untrusted = backend.requests
    believed = ["X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP", "X-Request-Id", "Forwarded"]
    assert [trusted[name] for name in believed] == [FORGED[name] for name in believed]
    assert_own_values(untrusted)
