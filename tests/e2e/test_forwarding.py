"""The fields that a backend sees."""
import pytest
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, MATRIX, run
from harness.jobs import jobs_config, submit
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, over
from harness.websocket import UPGRADE, echo_tunnel

FORGED = {"X-Forwarded-For": "10.0.0.1", "X-Forwarded-Proto": "https", "X-Forwarded-Host": "forged.test",
          "X-Real-IP": "10.0.0.1", "X-Request-Id": "forged", "Forwarded": "for=10.0.0.1"}
RELAYED = {"Forwarded": "for=10.0.0.1", "X-Forwarded-Prefix": "/p", "X-Forwarded-Port": "1",
           "X-Forwarded-Ssl": "on", "X-Forwarded-Protocol": "ssl", "Client-IP": "10.0.0.1",
           "Remote-User": "root"}
MOVERS = ["SCRIPT_NAME", "Script-Name", "script.name", "PATH_INFO", "Path-Info", "REMOTE_USER", "Remote-User",
          "Proxy", "PROXY", "X-Original-URL", "x_original_url", "X-Rewrite-URL", "X_Rewrite-Url", "Client-IP",
          "X-Script-Name"]
HARMLESS = ["api_key", "script_names", "proxy-id", "remote_username"]
MOVERS_AND_OTHERS = dict.fromkeys(MOVERS + HARMLESS, "marked")


def marked(fields):
    return [name for name, value in fields if value == "marked"]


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


@LOOP_DISPATCH
def test_each_request_has_its_own_id(site):
    assert len({seen_for(site)["X-Request-Id"] for _ in range(20)}) == 20


@EVERY_PROTOCOL
@LOOP_DISPATCH
@pytest.mark.parametrize("spell", [str, str.upper, lambda name: name.replace("-", "_")],
                         ids=["plain", "upper", "underscores"])
def test_a_client_cannot_forge_them(site, client_protocol, spell):
    forged = {**FORGED, "X-Forwarded-Proto": "http" if client_protocol.is_tls else "https"}
    seen = seen_for(site, fields={spell(name): value for name, value in forged.items()})
    assert_own_values(seen, client_protocol)
    assert not {value for _, value in seen.fields} & set(forged.values())


@LOOP_DISPATCH
def test_a_client_cannot_remove_them(site):
    assert_own_values(seen_for(site, fields={"Connection": ", ".join([*FORGED, "Host", "Via"])}))


def test_a_client_cannot_remove_the_length(site):
    assert seen_for(site, "POST", "/", {"Connection": "Content-Length"}, b"body").body == b"body"


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_host_is_kept_as_written(site):
    for host in ("Example.COM.", "example.com:8080", "[::1]", "[::1]:8080"):
        assert seen_for(site, host=host)["Host"] == host


@LOOP_DISPATCH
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
@LOOP_DISPATCH
def test_max_forwards_counts_down_and_stops_at_zero(site, method):
    proxy, backend = site
    assert seen_for(site, method, "/", {"Max-Forwards": 3})["Max-Forwards"] == "2"
    assert proxy.ask(method, "/", {"Max-Forwards": 0}).status < 500
    assert len(backend.requests) == 1


@LOOP_DISPATCH
def test_max_forwards_means_nothing_to_other_methods(site):
    assert seen_for(site, "GET", "/", {"Max-Forwards": 0})["Max-Forwards"] == "0"


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_behind_trusted_peers_the_client_is_the_rightmost_untrusted_address(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients={"trusted_proxies": ["loopback", "10.0.0.0/8"]})
    chains = [["198.51.100.9, 203.0.113.7"], ["198.51.100.9", "203.0.113.7, 10.1.2.3"]]
    for lines in chains:
        seen = seen_for((proxy, backend), fields=[("X-Forwarded-For", line) for line in lines])
        assert seen["X-Real-IP"] == "203.0.113.7"
        assert seen["X-Forwarded-For"].startswith("203.0.113.7")
    assert [line.split()[0] for line in proxy.access_lines(2)] == ["203.0.113.7"] * 2


@LOOP_DISPATCH
def test_only_a_listed_peer_is_believed(start_backend, start_proxy):
    backend = start_backend()
    listed = [name for name in FORGED if name != "X-Real-IP"]
    proxy = start_proxy(backend, clients={"trusted_proxies": ["127.0.0.2"], "trusted_fields": listed})
    for source in ("127.0.0.2", "127.0.0.1"):
        assert proxy.connect(source=source).get("/", FORGED).status == 200
    trusted, untrusted = backend.requests
    believed = ["X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP", "X-Request-Id", "Forwarded"]
    assert [trusted[name] for name in believed] == [FORGED[name] for name in believed]
    assert_own_values(untrusted)
    assert "Forwarded" not in untrusted


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_fields_that_move_the_path_or_the_user_are_dropped(start_backend, start_proxy):
    backend = start_backend(echo_tunnel)
    proxy = start_proxy(backend, clients={"trusted_proxies": ["127.0.0.2"]}, route={"buffer_request": False})
    for source in ("127.0.0.1", "127.0.0.2"):
        client = proxy.connect(source=source).begin_unsized(fields=MOVERS_AND_OTHERS).send_body(b"a")
        assert client.end_body(MOVERS_AND_OTHERS).read_response().status == 200
        seen = backend.requests[-1]
        assert marked(seen.fields) == marked(seen.trailers) == HARMLESS


def test_they_are_dropped_from_handshakes_and_jobs(start_backend, start_daemon):
    app = start_backend(echo_tunnel)
    routes = [{"path": "/socket", "backend": "app"}, {"job": "work"}]
    proxy = start_daemon(jobs_config(app.address, routes=routes))
    assert proxy.get("/socket", {**UPGRADE, **MOVERS_AND_OTHERS}).status == 101
    submit(proxy, fields=MOVERS_AND_OTHERS)
    app.wait_for_requests(2)
    assert [marked(seen.fields) for seen in app.requests] == [HARMLESS] * 2


@pytest.mark.parametrize("action", [{"backend": "app"}, {"job": "work"}], ids=str)
def test_a_route_may_set_them(start_backend, start_daemon, action):
    app = start_backend()
    rules = {"set": {"SCRIPT_NAME": "/shop", "X-Original-URL": "$http_x_original_url"}, "add": {"Proxy": "a"}}
    proxy = start_daemon(jobs_config(app.address, routes=[{**action, "request_headers": rules}]))
    proxy.ask("POST", "/", {"SCRIPT_NAME": "/x", "X-Original-URL": "/y", "Proxy": "b"}, b"")
    app.wait_for_requests()
    [seen] = app.requests
    assert [seen[name] for name in ("SCRIPT_NAME", "X-Original-URL", "Proxy")] == ["/shop", "/y", "a"]


@pytest.fixture
def balanced(start_backend, start_daemon):
    """A daemon that trusts its tests' clients, and its backend."""
    def start(**clients):
        backend = start_backend()
        return start_daemon({"clients": {"trusted_proxies": ["loopback"], **clients},
                             "routes": [{"backend": backend.address}]}), backend
    return start


@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_a_balancer_is_believed_only_in_trusted_fields(balanced):
    seen = seen_for(balanced(), fields={**FORGED, **RELAYED})
    believed = ["X-Forwarded-Proto", "X-Real-IP", "X-Request-Id"]
    assert [seen[name] for name in believed] == [FORGED[name] for name in believed]
    assert seen["X-Forwarded-Host"] == "example.test"
    assert [name for name in RELAYED if name in seen] == []


def test_the_usual_fields_can_be_left_out(balanced):
    seen = seen_for(balanced(trusted_fields=[]), fields=FORGED)
    assert_own_values(seen)
    assert seen["X-Request-Id"] != "forged"


def test_listed_fields_pass_in_any_case_but_no_other_spelling(balanced):
    site = balanced(trusted_fields=[name.upper() for name in RELAYED])
    disguised = {name.replace("-", "_"): "marked" for name in RELAYED if "-" in name}
    seen = seen_for(site, fields={**RELAYED, **disguised, "Connection": ", ".join(RELAYED)})
    assert {name: seen[name] for name in RELAYED} == RELAYED and not marked(seen.fields)


def test_the_last_value_is_the_balancers(balanced):
    site = balanced(trusted_fields=["X-Forwarded-Proto", "X-Forwarded-Host", "X-Request-Id"])
    own = {"X-Forwarded-Proto": "http", "X-Forwarded-Host": "real.test", "X-Request-Id": "real"}
    on_two_lines = [*FORGED.items(), *own.items()]
    on_one = {name: f"{FORGED[name]}, {value}" for name, value in own.items()}
    # A list of schemes names each hop's in turn, so the client's is the first.
    for fields, expected in ((on_two_lines, own), (on_one, {**own, "X-Forwarded-Proto": "https"})):
        seen = seen_for(site, fields=fields)
        assert {name: seen[name] for name in own} == expected


@pytest.mark.parametrize("name, words", [
    ("X-Forwaded-Host", "needs no trust"), ("X-Real-IP", "always written"), ("X-Forwarded-*", "name each"),
    ("REMOTE_USER", "whoever sends it"), ("X-Original-URL", "request_headers"), ("a b", "not a header")])
def test_a_trusted_field_must_have_an_effect(new_daemon, name, words):
    daemon = new_daemon({"clients": {"trusted_fields": [name]}, "routes": [{"respond": 200}]})
    result = run("proxyd", "-t", "-c", daemon.config_path)
    assert result.returncode == 1 and words in result.stderr
