"""Plain requests for a name that has automatic HTTPS."""
from harness import Client
from harness.acme_site import HELLO
from harness.certificates import Authority
from harness.http2_client import Http2Client

PROXY, STRANGER = "127.0.0.2", "127.0.0.3"


def test_a_plain_request_is_sent_to_the_same_url_on_the_secure_port(start_https, start_backend, io):
    app = start_backend()
    site = start_https(io=io, routes=[{"host": ["localhost", "127.0.0.1", "[::1]"], "path": "/app",
                                       "backend": app.address}])
    port, client = site.tls_port, site.connect()
    for target in ("/app", "/app/a%20b%2Fc?d=%0D%0A&e", "/no-route", "/app?"):
        answer = client.get(target, host="localhost")
        assert (answer.status, answer["Location"]) == (308, f"https://localhost:{port}{target}")
    assert client.get("//other.test/x", host="localhost")["Location"].startswith(f"https://localhost:{port}/")
    for host, kept in {f"LocalHost:{site.port}": "localhost", "localhost.": "localhost",
                       "127.0.0.1:80": "127.0.0.1", "[::1]:80": "[::1]"}.items():
        assert client.get("/app", host=host)["Location"] == f"https://{kept}:{port}/app"
    assert site.ask("POST", "/app", body=b"secret", host="localhost").status == 308
    assert site.get("http://localhost/app?a",
                    host="localhost")["Location"] == f"https://localhost:{port}/app?a"
    with Http2Client(Client(site.port), "http") as client:
        assert client.get("/app?a", host="localhost")["Location"] == f"https://localhost:{port}/app?a"
    assert not app.requests


def test_only_the_names_that_an_automatic_listener_serves_are_redirected(acme, start_https, folder):
    acme.hold("order")
    site = start_https(acme={"names": ["listed.localhost"]},
                       certificates=[Authority(folder).issue("own.test").entry()],
                       routes=[{"host": ["pending.test", "own.test", "*.wild.test"], **HELLO}, HELLO])
    statuses = {"pending.test": 308, "listed.localhost": 308, "own.test": 308, "a.wild.test": 200,
                "other.test": 200, "www.pending.test": 200}
    assert {name: site.get(host=name).status for name in statuses} == statuses
    assert site.get(host=None, version="1.0").status == 200


def test_a_route_for_plain_requests_keeps_them(start_https):
    site = start_https(routes=[
        {"scheme": "http", "path": "/by-scheme", "respond": 201},
        {"listener": "plain", "path": "/by-listener", "respond": 202},
        {"scheme": "http", "path": "/own", "redirect": "https://$host$request_uri"},
        {"path": "/any-host", "respond": 203}, {"host": "localhost", **HELLO}])
    statuses = {"/by-scheme": 201, "/by-listener": 202, "/any-host": 308, "/": 308}
    assert {target: site.get(target, host="localhost").status for target in statuses} == statuses
    assert site.get("/own?a", host="localhost")["Location"] == "https://localhost/own?a"
    assert site.fetch("localhost", "/by-scheme", site.store / "local/root.pem").body == b"hello"


def test_no_password_is_asked_for_before_the_redirect(start_https, folder):
    (folder / "users").write_text("ann:{SHA}NMfTLf4kql4x98PMVl16orqGin0=\n")
    site = start_https("localhost", route_defaults={"auth": {"basic": str(folder / "users")}})
    assert site.get(host="localhost").status == 308
    assert site.fetch("localhost", root=site.store / "local/root.pem").status == 401


def test_a_trusted_proxy_that_ended_tls_is_not_redirected(start_https):
    def status(source, scheme):
        return site.connect(source=source).get("/", {"X-Forwarded-Proto": scheme}, host="localhost").status

    site = start_https("localhost", clients={"trusted_proxies": PROXY})
    assert [status(PROXY, "https"), status(PROXY, "http"), status(STRANGER, "https")] == [200, 308, 308]
    forwarded = {"X-Forwarded-Proto": "http", "X-Forwarded-For": "203.0.113.7"}
    answer = site.connect(source=PROXY).get("/a", forwarded, host="localhost")
    assert answer["Location"] == "https://localhost/a"


def test_the_redirect_is_logged_and_explained(start_https):
    site = start_https("localhost")
    site.get("/a", host="localhost")
    assert '"GET /a HTTP/1.1" 308' in site.access_lines()[0]
    explained = site.ctl("explain", f"http://localhost:{site.port}/a")
    assert explained.returncode == 0 and f"https://localhost:{site.tls_port}/a" in explained.stdout


def test_port_443_is_left_out_of_the_url(private_host, start_https):
    site = start_https("localhost", listeners=["127.0.0.1:80", {"address": "127.0.0.1:443", "tls": "auto"}])
    with Client(80) as client:
        assert client.get("/a?b", host="localhost:80")["Location"] == "https://localhost/a?b"
    assert site.fetch("localhost", root=site.store / "local/root.pem", port=443).body == b"hello"
