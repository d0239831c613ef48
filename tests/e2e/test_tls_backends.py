"""https:// servers."""
import concurrent.futures
import contextlib
import os
import re
import ssl
import threading

import pytest

from harness import (PATIENCE, Backend, Closed, Gunicorn, Mode, echo, is_listening, replies, request,
                     response,
                     wait_until)
from harness.certificates import Authority
from harness.dns import NameServer
from harness.jobs import jobs_config, submit, wait_for_state
from harness.queues import alternating_clients
from harness.websocket import SWITCH, open_tunnel

MODE = Mode("auto", "loop")


class TlsBackend(Backend):
    """`names` has each connection's SNI, and `handshakes` says of each that succeeded whether it resumed."""

    def __init__(self, certificate, script):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate.cert, certificate.key)
        self.context.set_alpn_protocols(["h2", "http/1.1"])
        self.context.sni_callback = lambda _socket, name, _context: self.names.append(name)
        self.names, self.handshakes = [], []
        super().__init__(script)
        self.url = f"https://{self.address}"

    def _serve(self, peer):
        with contextlib.suppress(OSError):
            peer.socket = self.context.wrap_socket(peer.socket, server_side=True)
            self.handshakes.append(peer.socket.session_reused)
            super()._serve(peer)


@pytest.fixture
def authority(folder):
    return Authority(folder)


@pytest.fixture
def start_tls(cleanup, backends, authority):
    def start(script=echo, certificate=None):
        server = TlsBackend(certificate or authority.issue("127.0.0.1"), script)
        backends.append(cleanup.enter_context(contextlib.closing(server)))
        return server
    return start


@pytest.fixture
def start_before(start_daemon, authority):
    """A daemon that trusts `authority`. `settings` are the backend's."""
    def start(url, mode=MODE, tls=(), others=(), **settings):
        tls = {"ca": str(authority.cert), **dict(tls)}
        return start_daemon(mode.config(url, {"tls": tls, "keepalive": "1m", **settings}, **dict(others)))
    return start


def states(daemon):
    return [server["state"] for server in daemon.backends()[0]["servers"]]


def test_requests_share_one_connection(start_tls, start_before, mode):
    server = start_tls(lambda peer, asked: peer.send(
        response(asked.body, {"X-Protocol": peer.socket.selected_alpn_protocol()})))
    client = start_before(server.url, mode).connect()
    for size in 0, 1, 16384, 3_000_000, 5:
        body = os.urandom(size)
        answer = client.ask("POST", body=body)
        assert (answer.status, answer["X-Protocol"]) == (200, "http/1.1") and answer.body == body
    assert server.handshakes == [False] and server.names == [None]


def test_many_at_once(start_tls, start_before, mode):
    daemon = start_before(start_tls().url, mode, others={"workers": 2})
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        bodies = list(pool.map(lambda number: daemon.get(f"/{number}").body, range(100)))
    assert bodies == [b"/%d" % number for number in range(100)]


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_new_connections_resume(start_tls, start_before, mode, version):
    server = start_tls()
    server.context.maximum_version = ssl.TLSVersion[version]
    daemon = start_before(server.url, mode, keepalive="off")
    assert [daemon.get().status for _ in range(3)] == [200] * 3
    assert server.handshakes == [False, True, True]


def test_a_pooled_connection_that_the_server_closed_is_replaced(start_tls, start_before, mode):
    daemon = start_before(start_tls(replies(response(), close=True)).url, mode, retries=0)
    assert [daemon.get().status for _ in range(4)] == [200] * 4


def test_the_name_is_sent_and_checked(cleanup, start_tls, start_before, authority):
    dns = cleanup.enter_context(contextlib.closing(NameServer({"app.test": ["127.0.0.1"]})))
    server = start_tls(certificate=authority.issue("app.test", "*.apps.test"))
    daemon = start_before(f"https://app.test.:{server.port}", others={"dns": {"servers": [dns.address]}})
    assert daemon.get().status == 200
    daemon.reload({"backends": {"app": {"tls": {"name": "one.apps.test"}}}})
    assert daemon.get().status == 200
    assert server.names == ["app.test", "one.apps.test"]


@pytest.mark.parametrize("flaw, reason, setting", [
    ("issuer", "unable to get local issuer", "ca"), ("name", "IP address mismatch", "name"),
    ("dates", "has expired", "verify")])
def test_a_bad_certificate_gets_no_request(start_tls, start_before, folder, authority, dispatch,
                                           flaw, reason, setting):
    issuer = Authority(folder, "Other") if flaw == "issuer" else authority
    server = start_tls(certificate=issuer.issue("a.test" if flaw == "name" else "127.0.0.1",
                                                days=(-2, -1 if flaw == "dates" else 90)))
    daemon = start_before(server.url, Mode("auto", dispatch))
    answer = daemon.get()
    assert (answer.status, answer.proxy_error) == (502, "tls_certificate_error") and not server.requests
    daemon.wait_for_log(rf"{reason}.*see backends\.app\.tls\.{setting}\); server {server.address}")
    daemon.reload({"backends": {"app": {"tls": {"verify": False, "ca": None}}}})
    assert daemon.get().status == 200


def test_an_intermediate_or_the_certificate_itself_may_be_trusted(start_tls, start_before, folder, authority):
    intermediate = Authority(folder, "Intermediate", authority)
    certificate = intermediate.issue("127.0.0.1")
    (folder / "own.pem").write_text(ssl.DER_cert_to_PEM_cert(certificate.der))
    server = start_tls(certificate=certificate)
    for ca in authority.cert, intermediate.cert, folder / "own.pem":
        assert start_before(server.url, tls={"ca": str(ca)}).get().status == 200


def test_a_url_in_a_route_trusts_the_system(start_tls, start_daemon, authority):
    server = start_tls()
    config = {"routes": [{"path": "/plain", "backend": server.address}, {"backend": server.url}]}
    assert start_daemon(config).get().proxy_error == "tls_certificate_error"
    daemon = start_daemon(config, env={**os.environ, "SSL_CERT_FILE": str(authority.cert)})
    assert (daemon.get().status, daemon.get("/plain").status) == (200, 502)


def test_a_server_that_does_not_speak_tls(start_before, mode):
    class Plain(Backend):
        def _serve(self, peer):
            with peer, contextlib.suppress(OSError):
                peer.read_some()
                peer.send(response(status=400)).read_to_end()

    with contextlib.closing(Plain()) as server:
        daemon = start_before(f"https://{server.address}", mode)
        answer = daemon.get()
    assert (answer.status, answer.proxy_error) == (502, "tls_protocol_error")
    daemon.wait_for_log(r"does not speak TLS.*see backends\.app\.servers")


def test_a_server_that_wants_a_client_certificate(start_tls, start_before):
    server = start_tls()
    server.context.verify_mode = ssl.CERT_REQUIRED
    assert start_before(server.url).get().status == 502 and not server.requests


def test_the_handshake_counts_toward_connect_timeout(start_backend, start_before, mode):
    silent = start_backend(accepting=False)
    answer = start_before(f"https://{silent.address}", mode, connect_timeout="200ms").get()
    assert (answer.status, answer.proxy_error) == (504, "connection_timeout")


def test_even_a_post_moves_on_from_a_bad_handshake(start_tls, start_backend, start_before, authority, mode):
    bad, good, plain = start_tls(certificate=authority.issue("a.test")), start_tls(), start_backend()
    daemon = start_before(bad.url, mode, servers=[bad.url, good.url, plain.address], balance="round_robin",
                          eject={"failures": 2, "for": "1m"})
    assert [daemon.ask("POST", body=b"once").body for _ in range(9)] == [b"once"] * 9
    assert good.requests and plain.requests and len(good.requests + plain.requests) == 9
    assert states(daemon) == ["ejected", "up", "up"]


def test_nothing_is_reused_once_the_authority_changes(start_tls, start_before, folder, authority, mode):
    server = start_tls()
    daemon = start_before(server.url, mode)
    assert daemon.get().status == 200
    authority.cert.write_bytes(Authority(folder, "Other").cert.read_bytes())
    daemon.reload()
    assert daemon.get().proxy_error == "tls_certificate_error" and len(server.requests) == 1


def test_a_reload_changes_the_scheme(start_tls, start_before):
    server = start_tls()
    daemon = start_before(server.address)
    for address, status in (server.address, 502), (server.url, 200), (server.address, 502):
        daemon.reload({"backends": {"app": {"servers": [address]}}})
        assert daemon.get().status == status


@pytest.mark.parametrize("notifies", [True, False])
def test_a_body_without_a_length_needs_close_notify(start_tls, start_before, mode, notifies):
    head_arrived = threading.Event()

    def script(peer, _request):
        peer.send(response(None) + b"body")
        head_arrived.wait(PATIENCE)
        if notifies:
            peer.socket.unwrap()
        peer.close()

    daemon = start_before(start_tls(script).url, mode)
    client = daemon.connect().send(request())
    head = client.read_head()
    head_arrived.set()
    if notifies:
        assert b"".join(client.body_pieces(head)) == b"body"
    else:
        with pytest.raises((Closed, ConnectionResetError)):
            list(client.body_pieces(head))
        daemon.wait_for_log("close_notify")


def test_a_tunnel_keeps_what_follows_the_101(start_tls, start_before, mode):
    greeting = os.urandom(100_000)

    def script(peer, _request):
        peer.send(SWITCH + greeting)
        while data := peer.read_some():
            peer.send(data)

    client = open_tunnel(start_before(start_tls(script).url, mode))
    assert client.read(len(greeting)) == greeting
    assert client.send(b"ping").read(4) == b"ping"
    client.half_close()
    assert client.is_closed()


def test_events_are_not_held_back(start_tls, start_before, mode):
    heard = threading.Event()

    def script(peer, _request):
        peer.send(response(None, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}))
        peer.send(b"3\r\none\r\n")
        assert heard.wait(PATIENCE)
        peer.send(b"3\r\ntwo\r\n0\r\n\r\n")

    client = start_before(start_tls(script).url, mode).connect().send(request())
    events = client.body_pieces(client.read_head())
    assert next(events) == b"one"
    heard.set()
    assert list(events) == [b"two"]


def test_health_checks_and_drain(start_tls, start_before, authority):
    bad, good = start_tls(certificate=authority.issue("a.test")), start_tls()
    health = {"path": "/up", "interval": "50ms", "timeout": PATIENCE}
    daemon = start_before(bad.url, servers=[bad.url, good.url], health=health)
    daemon.wait_for_log(f"{bad.address} is down.*certificate does not verify")
    good.wait_for_requests(2)
    assert states(daemon) == ["down", "up"] and not any(good.handshakes)
    assert daemon.ctl("drain", "app", good.url).returncode == 0
    assert daemon.get().status == 503
    assert daemon.ctl("enable", "app", good.address).returncode == 0
    assert daemon.get().status == 200


@pytest.mark.parametrize("worker", ["sync", "gthread"])
def test_gunicorn(cleanup, start_before, authority, dispatch, worker):
    pair = authority.issue("127.0.0.1")
    server = cleanup.enter_context(contextlib.closing(
        Gunicorn("--certfile", pair.cert, "--keyfile", pair.key, "--worker-class", worker)))
    wait_until(lambda: is_listening(server.port), "gunicorn to listen")
    daemon = start_before(f"https://{server.address}", Mode("auto", dispatch), keepalive="1s",
                          connect_timeout=PATIENCE)  # It listens before it has a worker to shake hands.
    assert [daemon.get().status for _ in range(5)] == [200] * 5


def test_uploads_outlast_a_reload_that_brings_tls(start_backend, start_tls, authority, start_daemon):
    daemon = start_daemon(MODE.config(start_backend().address, workers=2))
    uploaders = alternating_clients(daemon, 2)
    for client in uploaders:
        client.begin("POST", "/", {"Content-Length": 2, "Expect": "100-continue"})
        assert client.read_head().status == 100
    daemon.reload({"backends": {"app": {"servers": [start_tls().url], "tls": {"ca": str(authority.cert)}}}})
    assert daemon.get().status == 200  # It puts the new server before all workers.
    assert [client.send(b"ab").read_response().body for client in uploaders] == [b"ab"] * 2


@pytest.fixture
def strict_server(start_tls, authority):
    """It demands a client certificate, answers with its name, and lists (target, name) in `callers`."""
    def greet(peer, asked):
        name = dict(part[0] for part in peer.socket.getpeercert()["subject"])["commonName"]
        server.callers.append((asked.target, name))
        peer.send(response(name.encode()))
    server = start_tls(greet)
    server.callers = []
    server.context.load_verify_locations(authority.cert)
    server.context.verify_mode = ssl.CERT_REQUIRED
    return server


def test_a_client_certificate_is_presented_and_replaced(strict_server, start_before, authority, folder, mode):
    first, second = (Authority(folder, "Issuer", authority).issue_client(name, kind=kind)
                     for name, kind in (("first", "ecdsa"), ("second", "rsa")))
    proxy = start_before(strict_server.url, mode)
    assert proxy.get().status == 502
    proxy.reload({"backends": {"app": {"tls": first.entry()}}})
    assert [proxy.get().body for _ in range(2)] == [b"first"] * 2
    first.cert.write_bytes(second.cert.read_bytes())
    first.key.write_bytes(second.key.read_bytes())
    proxy.reload()
    assert proxy.get().body == b"second"


def test_each_backend_presents_its_own_certificate(strict_server, start_daemon, authority):
    backends = {name: {"servers": strict_server.url,
                       "tls": {"ca": str(authority.cert), **authority.issue_client(name).entry()}}
                for name in "ab"}
    proxy = start_daemon({"backends": backends,
                          "routes": [{"path": f"/{name}", "backend": name} for name in backends]})
    assert [proxy.get(path).body for path in ("/a", "/b")] == [b"a", b"b"]


def test_checks_and_jobs_present_the_certificate(strict_server, start_daemon, authority):
    tls = {"ca": str(authority.cert), **authority.issue_client("proxyd").entry()}
    proxy = start_daemon(jobs_config(strict_server.url, backend={"tls": tls, "health": {"interval": "50ms"}}))
    wait_for_state(proxy, submit(proxy, target="/job"), "done")
    wait_until(lambda: set(strict_server.callers) == {("/job", "proxyd"), ("/healthz", "proxyd")})


def test_a_lone_or_mismatched_certificate_is_a_mistake(strict_server, start_before, authority):
    one, other = authority.issue_client("one"), authority.issue_client("other")
    proxy = start_before(strict_server.url)
    for cert, key, cause in [(str(one.cert), None, "`cert` needs `key`"),
                             (None, str(one.key), "`key` needs `cert`"),
                             (str(one.cert), str(other.key), "backends.app.tls.key: ")]:
        error = proxy.reload({"backends": {"app": {"tls": {"cert": cert, "key": key}}}}, check=False).stderr
        assert cause in error and re.search(r"proxyd\.yaml:\d+", error)
