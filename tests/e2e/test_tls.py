"""TLS on listeners: certificates, versions, resumption, and handshakes that go wrong."""
import contextlib
import os
import shutil
import socket
import ssl
import subprocess

import pytest

from harness import LOOP_DISPATCH, Client, free_port, replies, request, response
from harness.certificates import Authority, Certificate

pytestmark = LOOP_DISPATCH

V12, V13 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
BOTH_VERSIONS = pytest.mark.parametrize("version", [V12, V13], ids=["1.2", "1.3"])


@pytest.fixture
def ca(folder):
    return Authority(folder)


@pytest.fixture
def backend(start_backend):
    return start_backend()


@pytest.fixture
def serve(new_daemon, mode, backend):
    """A daemon whose one listener has these certificates. `tls` and `listener` add settings to those."""
    def start(*certificates, tls=(), listener=(), **settings):
        daemon = new_daemon(mode.config(backend.address, **settings))
        tls = {"certificates": [certificate.entry() for certificate in certificates], **dict(tls)}
        address = f"127.0.0.1:{daemon.port}"
        daemon.write_config({"listeners": [{"address": address, "tls": tls, **dict(listener)}]})
        return daemon.start()
    return start


def context(version=None, identity=None, ciphers=None, protocols=None, trusting=None):
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    if trusting:
        made.load_verify_locations(trusting.cert)
    else:
        made.check_hostname, made.verify_mode = False, ssl.CERT_NONE
    if version:
        made.minimum_version = made.maximum_version = version
    if identity:
        made.load_cert_chain(identity.cert, identity.key)
    if ciphers:
        made.set_ciphers(ciphers)
    if protocols:
        made.set_alpn_protocols(protocols)
    return made


@contextlib.contextmanager
def connect(port, name="a.test", settings=None, session=None):
    with Client(port) as client:
        client.socket = (settings or context()).wrap_socket(
            client.socket, server_hostname=name, session=session, suppress_ragged_eofs=False)
        yield client


def shown(proxy, name, settings=None):
    with connect(proxy.port, name, settings) as client:
        return client.socket.getpeercert(binary_form=True)


def visit(port, settings, session=None, name="a.test"):
    """Whether the session was resumed, and the session for next time."""
    with connect(port, name, settings, session) as client:
        assert client.get("/visit").body == b"/visit"
        return client.socket.session_reused, client.socket.session


@BOTH_VERSIONS
def test_bodies_cross_whole_under_a_chain_that_verifies(serve, ca, folder, backend, version):
    proxy = serve(Authority(folder, "Intermediate", ca).issue("a.test"))
    with connect(proxy.port, settings=context(version, trusting=ca)) as client:
        for size in (1, 5000, 16384, 16385, 900_000):
            body = os.urandom(size)
            assert client.ask("POST", body=body).body == body
        client.send(request("GET", "/1") + request("GET", "/2"))
        assert [client.read_response().body for _ in range(2)] == [b"/1", b"/2"]
    assert backend.requests[0]["X-Forwarded-Proto"] == "https"


@BOTH_VERSIONS
@pytest.mark.parametrize("kind, form", [
    ("ed25519", "pkey"), ("rsa-pss -pkeyopt rsa_keygen_bits:2048", "pkey"), ("rsa:2048", "pkey -traditional"),
    ("ec -pkeyopt ec_paramgen_curve:P-384", "pkey -traditional")])
def test_each_kind_and_form_of_key_serves(serve, folder, version, kind, form):
    for command in (f"req -x509 -noenc -subj /CN=a.test -out a.pem -keyout made.key -newkey {kind}",
                    f"{form} -in made.key -out a.key"):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    der = ssl.PEM_cert_to_DER_cert((folder / "a.pem").read_text())
    proxy = serve(Certificate(folder / "a.pem", folder / "a.key", der))
    assert shown(proxy, "a.test", context(version)) == der


def test_the_name_chooses_the_certificate(serve, ca):
    first, wild = ca.issue("first.test"), ca.issue("*.a.test")
    own = ca.issue("own.test", common_name="cn.test")
    exact, shadowed, old = ca.issue("www.a.test"), ca.issue("own.test"), ca.issue(common_name="old.test")
    proxy = serve(first, wild, own)
    proxy.reload({"certificates": [each.entry() for each in (exact, shadowed, old)]})
    expected = {None: first, "other.test": first, "x.a.test": wild, "WWW.A.test": exact, "a.test": first,
                "x.y.a.test": first, "own.test": own, "cn.test": first, "old.test": old}
    assert [name for name, wanted in expected.items() if shown(proxy, name) != wanted.der] == []


@pytest.mark.parametrize("name", ["a.test", None])
def test_rsa_and_ecdsa_serve_side_by_side(serve, ca, name):
    rsa, ecdsa = ca.issue("a.test", kind="rsa"), ca.issue("a.test")
    proxy = serve(rsa, ecdsa)
    assert shown(proxy, name, context(V12, ciphers="aRSA")) == rsa.der
    assert shown(proxy, name, context(V12, ciphers="aECDSA")) == shown(proxy, name, context(V13)) == ecdsa.der


def test_old_versions_and_ciphers_are_refused_and_logged(serve, ca):
    proxy = serve(ca.issue("a.test", kind="rsa"))
    with pytest.raises(ssl.SSLError, match="HANDSHAKE_FAILURE"):
        shown(proxy, "a.test", context(V12, ciphers="AES128-GCM-SHA256:ECDHE-RSA-AES128-SHA256"))
    proxy.wait_for_log(r"the TLS handshake failed: no shared cipher \(see listeners\[\]\.tls\)")
    proxy.config["listeners"][0]["tls"]["min_version"] = "1.3"
    proxy.reload()
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        shown(proxy, "a.test", context(V12))


@pytest.mark.parametrize("http2, chosen", [(True, "h2"), (False, "http/1.1")])
def test_alpn_follows_the_listener(serve, ca, http2, chosen):
    proxy = serve(ca.issue("a.test"), listener={"http2": http2})
    with connect(proxy.port, settings=context(protocols=["http/1.1", "h2"])) as client:
        assert client.socket.selected_alpn_protocol() == chosen


@BOTH_VERSIONS
def test_a_client_certificate_is_demanded_and_outlasts_resumption(serve, ca, folder, backend, version):
    proxy = serve(ca.issue("a.test"), tls={"client_ca": str(ca.cert)},
                  route={"request_headers": {"set": {"X-Subject": "$ssl_client_s_dn"}}})
    stranger, expired = Authority(folder, "Other").issue_client("eve"), ca.issue_client("bob", days=(-2, -1))
    for identity in (None, stranger, expired):
        with pytest.raises(ssl.SSLError, match="ALERT"):
            visit(proxy.port, context(version, identity))
    proxy.wait_for_log("the TLS handshake failed: certificate has expired")
    settings = context(version, ca.issue_client("zoë\nX: 1", "A, B"))
    assert visit(proxy.port, settings, visit(proxy.port, settings)[1])[0]
    assert [each["X-Subject"] for each in backend.requests] == [r"CN=zo\C3\AB\0AX: 1,O=A\, B"] * 2


@BOTH_VERSIONS
def test_sessions_resume_across_workers_reloads_and_upgrades(serve, ca, version):
    proxy, settings = serve(ca.issue("a.test"), workers=2), context(version)
    _, session = visit(proxy.port, settings)
    for change in ("status", "reload", "upgrade"):
        assert proxy.ctl(change).returncode == 0
        for _ in range(6):
            resumed, session = visit(proxy.port, settings, session)
            assert resumed, change


@BOTH_VERSIONS
def test_a_ticket_is_bound_to_its_name_listener_and_client_ca(serve, ca, version):
    proxy, other_port = serve(ca.issue("a.test", "b.test")), free_port()
    [listener] = proxy.config["listeners"]
    proxy.reload({"listeners": [listener, {**listener, "address": f"127.0.0.1:{other_port}"}]})
    settings = context(version, ca.issue_client("alice"))

    def fresh():
        return visit(proxy.port, settings)[1]

    assert visit(proxy.port, settings, fresh())[0]
    assert not visit(proxy.port, settings, fresh(), name="b.test")[0]
    assert not visit(other_port, settings, fresh())[0]
    session = fresh()
    listener["tls"]["client_ca"] = str(ca.cert)
    proxy.reload()
    assert not visit(proxy.port, settings, session)[0]


@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "localhost:{port}", "unix:moved.sock"])
def test_an_open_connection_does_not_outlast_a_new_client_ca(serve, ca, address):
    proxy = serve(ca.issue("a.test"), listener={"name": "web"} if "unix" in address else {})
    with connect(proxy.port) as client:
        assert client.get().status == 200
        proxy.config["listeners"][0]["address"] = address.format(port=proxy.port)
        proxy.config["listeners"][0]["tls"]["client_ca"] = str(ca.cert)
        client.send(request()[:5])  # or a listener that has moved would soon close it as idle
        proxy.reload()
        assert client.send(request()[5:]).read_response().status == 421 and client.is_closed()


def test_an_open_connection_outlasts_a_move_that_keeps_the_client_ca(serve, ca):
    proxy = serve(ca.issue("a.test"), tls={"client_ca": str(ca.cert)})
    with connect(proxy.port, settings=context(identity=ca.issue_client("me"))) as client:
        assert client.get().status == 200
        proxy.config["listeners"][0]["address"] = f"localhost:{proxy.port}"
        proxy.reload()
        assert client.get().status == 200


def test_an_open_connection_follows_its_listeners_name_before_its_port(serve, ca):
    proxy = serve(ca.issue("a.test"), listener={"name": "web"}, tls={"client_ca": str(ca.cert)})
    with connect(proxy.port, settings=context(identity=ca.issue_client("me"))) as client:
        assert client.get().status == 200
        [web] = proxy.config["listeners"]
        other_tls = {**web["tls"], "client_ca": str(ca.issue("b.test").cert)}
        client.send(request()[:5])
        proxy.reload({"listeners": [{**web, "address": "unix:moved.sock"},
                                    {"address": f"localhost:{proxy.port}", "tls": other_tls}]})
        assert client.send(request()[5:]).read_response().status == 200 and client.is_last


def test_a_reload_takes_replaced_files_unless_they_are_bad(serve, ca):
    old, new = ca.issue("a.test"), ca.issue("a.test")
    proxy = serve(old)
    with connect(proxy.port) as client:
        shutil.copy(new.cert, old.cert)
        assert old.key.name in proxy.reload(check=False).stderr
        assert shown(proxy, "a.test") == old.der
        shutil.copy(new.key, old.key)
        proxy.reload()
        assert shown(proxy, "a.test") == new.der
        assert client.get().status == 200


def test_an_optional_certificate_serves_once_it_exists(serve, ca, folder):
    entry = {"cert": str(folder / "later.pem"), "key": str(folder / "later.key"), "optional": True}
    proxy = serve(tls={"certificates": [entry]})
    with pytest.raises(ssl.SSLError):
        shown(proxy, "a.test")
    proxy.wait_for_log("the listener has no certificate")
    issued = ca.issue("a.test")
    issued.cert.rename(entry["cert"])
    issued.key.rename(entry["key"])
    proxy.reload()
    assert shown(proxy, "a.test") == issued.der


def test_plain_http_gets_a_readable_400(serve, ca):
    with Client(serve(ca.issue("a.test")).port) as client:
        answer = client.ask("POST", body=bytes(20_000))
    assert answer.status == 400 and b"https://" in answer.body


def test_a_stalled_handshake_times_out(serve, ca):
    proxy = serve(ca.issue("a.test"), clients={"header_timeout": "200ms"})
    assert proxy.connect_with(b"\x16\x03\x01\x02\x00\x01").is_closed()
    proxy.wait_for_log("the TLS handshake took too long")


def test_a_stalled_handshake_gives_way(serve, ca):
    proxy = serve(ca.issue("a.test"), max_connections=1, clients={"header_timeout": "1m"})
    with Client(proxy.port) as stalled:
        stalled.send(b"\x16\x03")
        proxy.wait_for_connections(1)
        visit(proxy.port, context())
        assert stalled.is_closed()


def test_a_refused_connection_is_sent_nothing(serve, ca):
    proxy = serve(ca.issue("a.test"), clients={"per_ip": {"connections": 1}, "trusted_proxies": []})
    with connect(proxy.port), Client(proxy.port) as second:
        assert second.read_to_end() == b""


def test_the_handshake_may_share_a_packet_with_the_proxy_header(serve, ca, backend):
    proxy = serve(ca.issue("a.test"), listener={"proxy_protocol": True},
                  clients={"trusted_proxies": ["127.0.0.1"]})
    with Client(proxy.port) as client:
        client.socket.send(b"PROXY TCP4 192.0.2.7 192.0.2.1 1234 443\r\n", socket.MSG_MORE)
        client.socket = context().wrap_socket(client.socket)
        assert client.get().status == 200
    assert backend.requests[0]["X-Real-IP"] == "192.0.2.7"


@pytest.mark.parametrize("size", [5, 300_000])
def test_a_whole_close_delimited_response_ends_with_close_notify(serve, ca, backend, size):
    backend.script = replies(response(None) + bytes(size), close=True)
    with connect(serve(ca.issue("a.test")).port) as client:
        assert client.get(version="1.0").body == bytes(size)


def test_a_broken_close_delimited_response_does_not(serve, ca, backend):
    backend.script = replies(response(None, {"Transfer-Encoding": "chunked"}) + b"4\r\npart\r\n")
    with connect(serve(ca.issue("a.test")).port) as client:
        client.send(request(version="1.0")).read_head()
        assert client.read(4) == b"part"
        backend.peers[0].half_close()
        with pytest.raises((ssl.SSLError, ConnectionResetError)):
            client.read_to_end()


@BOTH_VERSIONS
def test_unknown_names_can_be_rejected(serve, ca, version):
    proxy = serve(ca.issue("a.test", "*.b.test"), tls={"unknown_name": "reject"})
    for name in "a.test", "A.Test", "x.b.test":
        assert shown(proxy, name, context(version))
    for name in "c.test", "b.test", None:
        with pytest.raises(ssl.SSLError, match="unrecognized name|UNRECOGNIZED_NAME"):
            shown(proxy, name, context(version))


@BOTH_VERSIONS
def test_a_session_does_not_get_an_unknown_name_past_reject(serve, ca, version):
    proxy, settings = serve(ca.issue("a.test")), context(version)
    known, unknown = (visit(proxy.port, settings, name=name)[1] for name in ("a.test", "c.test"))
    [listener] = proxy.config["listeners"]
    proxy.reload({"listeners": [{**listener, "tls": {**listener["tls"], "unknown_name": "reject"}}]})
    assert visit(proxy.port, settings, known)[0]
    with pytest.raises(ssl.SSLError):
        visit(proxy.port, settings, unknown, "c.test")


def agreed(proxy, settings):
    """The cipher and the protocol."""
    with connect(proxy.port, settings=settings) as client:
        return client.socket.cipher()[0], client.socket.selected_alpn_protocol()


def system_has_cipher(name):
    listed = subprocess.run(["openssl", "ciphers", "ALL"], capture_output=True, text=True, check=True)
    return name in listed.stdout.strip().split(":")


DHE = "DHE-RSA-AES128-GCM-SHA256"


@pytest.mark.parametrize("ciphers, for_12, for_13", [
    ("ECDHE-RSA-AES256-GCM-SHA384:!RC4", "ECDHE-RSA-AES256-GCM-SHA384", "TLS_AES_128_GCM_SHA256"),
    ("TLS_AES_256_GCM_SHA384", "ECDHE-RSA-AES128-GCM-SHA256", "TLS_AES_256_GCM_SHA384"),
    (["TLS_AES_256_GCM_SHA384", "ECDHE-RSA-CHACHA20-POLY1305"], "ECDHE-RSA-CHACHA20-POLY1305",
     "TLS_AES_256_GCM_SHA384"),
    pytest.param(["TLS_AES_256_GCM_SHA384", DHE], DHE, "TLS_AES_256_GCM_SHA384",
                 marks=pytest.mark.skipif(not system_has_cipher(DHE), reason="this OpenSSL has no DHE")),
])
def test_each_version_takes_its_own_ciphers_from_the_list(serve, ca, ciphers, for_12, for_13):
    proxy = serve(ca.issue("a.test", kind="rsa"), tls={"ciphers": ciphers})
    for version, cipher in (V12, for_12), (V13, for_13):
        assert agreed(proxy, context(version, ciphers="ALL", protocols=["h2"])) == (cipher, "h2")


def test_an_older_cipher_works_but_not_for_http2(serve, ca):
    proxy = serve(ca.issue("a.test"), tls={"ciphers": "ECDHE-ECDSA-AES128-SHA"})
    settings = context(V12, ciphers="ALL", protocols=["h2", "http/1.1"])
    assert agreed(proxy, settings) == ("ECDHE-ECDSA-AES128-SHA", "http/1.1")
    with connect(proxy.port, settings=settings) as client:
        body = os.urandom(1_000_000)
        assert client.ask("POST", body=body).body == body


def test_a_bad_cipher_list_is_a_mistake(serve, ca):
    proxy = serve(ca.issue("a.test"))
    [listener] = proxy.config["listeners"]
    for ciphers, cause in [("HIGH:ECDHE-RSA-AES129-GCM", 'at "ECDHE-RSA-AES129-GCM"'),
                           ("TLS_AES_128_GCM", 'at "TLS_AES_128_GCM"'),
                           ("!TLS_AES_128_GCM_SHA256", "that are wanted"),
                           ("HIGH:!ALL", "selects no cipher"),
                           ([], "selects no cipher")]:
        changed = {**listener, "tls": {**listener["tls"], "ciphers": ciphers}}
        error = proxy.reload({"listeners": [changed]}, check=False).stderr
        assert "listeners.tls.ciphers" in error and cause in error
