"""The variables that FastCGI and uwsgi servers get, read from the wire."""
import pytest
from harness import EVERY_PROTOCOL, Client, replies, response
from harness.cgi_backend import BOTH_PROTOCOLS, cgi_config
from harness.fpm import PROBE
from harness.passwords import HASHES, login, write_users

pytestmark = BOTH_PROTOCOLS


@pytest.fixture
def app(start_cgi):
    return start_cgi()


@pytest.fixture
def start(start_daemon, app, protocol):
    return lambda **settings: start_daemon(cgi_config(protocol, app.address, **settings))


@pytest.fixture
def sent(app):
    """Makes a request, and returns its variables."""
    def ask(client, *arguments, **options):
        assert client.ask(*arguments, **options).status == 200
        return app.requests[-1].variables
    return ask


def picked(variables, *names):
    return tuple(map(variables.get, names))


def script_name(protocol):
    return f"/{PROBE.name}" if protocol == "fastcgi" else ""


def test_every_variable(start, app, sent, protocol):
    proxy = start()
    client = proxy.connect(source="127.0.0.2")
    seen = sent(client, "PUT", "/a%20b/%2541?c=%20&d", {"Content-Type": "text/x", "X-Note": "caf\xe9"},
                b"body", host="example.test:81")
    assert len(seen.pop("HTTP_X_REQUEST_ID")) == 32 and seen.pop("SCRIPT_FILENAME", None) == (
        str(PROBE) if protocol == "fastcgi" else None)
    name = script_name(protocol)
    assert seen == {
        "REQUEST_METHOD": "PUT", "QUERY_STRING": "c=%20&d", "REQUEST_URI": "/a%20b/%2541?c=%20&d",
        "SCRIPT_NAME": name, "PATH_INFO": "/a b/%41", "DOCUMENT_URI": f"{name}/a b/%41",
        "CONTENT_TYPE": "text/x", "CONTENT_LENGTH": "4",
        "REMOTE_ADDR": "127.0.0.2", "REMOTE_PORT": str(client.socket.getsockname()[1]),
        "REQUEST_SCHEME": "http", "SERVER_NAME": "example.test", "SERVER_ADDR": "127.0.0.1",
        "SERVER_PORT": str(proxy.port), "SERVER_PROTOCOL": "HTTP/1.1", "GATEWAY_INTERFACE": "CGI/1.1",
        "SERVER_SOFTWARE": "proxyd", "HTTP_HOST": "example.test:81", "HTTP_X_NOTE": "caf\xe9",
        "HTTP_X_FORWARDED_FOR": "127.0.0.2", "HTTP_X_REAL_IP": "127.0.0.2", "HTTP_X_FORWARDED_PROTO": "http",
        "HTTP_X_FORWARDED_HOST": "example.test:81", "HTTP_VIA": "1.1 proxyd"}
    assert (app.requests[0].protocol, app.requests[0].body) == (protocol, b"body")

    bare = sent(proxy, "GET", "/", version="1.0")
    assert picked(bare, "SERVER_PROTOCOL", "QUERY_STRING", "PATH_INFO", "CONTENT_LENGTH", "CONTENT_TYPE") == (
        "HTTP/1.0", "", "/", None, None)
    assert sent(proxy, "GET", "http://other.test/a?b", host="other.test")["REQUEST_URI"] == "/a?b"
    assert sent(proxy, "GET", "/a%0ab")["PATH_INFO"] == "/a\nb"


@EVERY_PROTOCOL
def test_the_scheme_the_version_and_repeated_headers(start, sent, client_protocol):
    fields = [("Cookie", "a=1"), ("X-List", "1"), ("Cookie", "b=2"), ("x-list", "2")]
    seen = sent(start(), "GET", "/", fields)
    assert picked(seen, "REQUEST_SCHEME", "HTTPS", "SERVER_PROTOCOL") == (
        client_protocol.scheme, "on" if client_protocol.is_tls else None,
        "HTTP/2.0" if client_protocol.is_http2 else "HTTP/1.1")
    assert picked(seen, "HTTP_HOST", "HTTP_COOKIE", "HTTP_X_LIST") == ("example.test", "a=1; b=2", "1, 2")


def test_a_client_can_set_only_http_variables(start, sent):
    proxy = start(route={"request_headers": {"set": {"X-Role": "guest"}}})
    dropped = ["X_User", "X.User", "X~User", "Proxy", "proxy", "REMOTE_ADDR", "SCRIPT_FILENAME", "PATH_INFO",
               "Remote-User", "Content_Length", "X_Real_IP", "X-Real-IP", "X-Forwarded-For", "X-Role",
               "X-Original-URL", "X-Hop", "UWSGI_SCRIPT"]
    prefixed = ["Remote-Addr", "HTTPS", "Script-Filename", "Uwsgi-File", "Server-Name"]
    honest = sent(proxy, "GET", "/")
    seen = sent(proxy, "GET", "/", {**dict.fromkeys(dropped + prefixed, "forged"), "Connection": "X-Hop"})
    expected = {"HTTP_" + name.upper().replace("-", "_") for name in prefixed}
    assert {name for name, value in seen.items() if "forged" in value} == set(seen) - set(honest) == expected
    assert "REMOTE_USER" not in sent(proxy, "GET", "/", login("root"))


def test_behind_a_trusted_proxy(start, sent):
    proxy = start(clients={"trusted_proxies": ["127.0.0.1"]})
    forwarded = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Proto": "https"}
    names = "REMOTE_ADDR", "REMOTE_PORT", "REQUEST_SCHEME", "HTTPS", "SERVER_PORT"
    assert picked(sent(proxy, "GET", "/", forwarded), *names) == ("203.0.113.7", None, "https", "on", "443")
    assert sent(proxy, "GET", "/", forwarded, host="example.test:8443")["SERVER_PORT"] == "8443"
    stranger = sent(proxy.connect(source="127.0.0.2"), "GET", "/", forwarded)
    assert picked(stranger, "REMOTE_ADDR", "HTTPS", "SERVER_PORT") == ("127.0.0.2", None, str(proxy.port))


def test_on_a_unix_socket(start, sent, folder):
    start(listeners=[f"unix:{folder}/front.sock"])
    with Client(folder / "front.sock") as client:
        assert picked(sent(client, "GET", "/"), "SERVER_PORT", "REMOTE_PORT") == ("80", None)
        assert sent(client, "GET", "/", host="example.test:81")["SERVER_PORT"] == "81"


def test_remote_user(start, start_backend, sent, folder):
    basic = {"basic": write_users(folder / "users", ann=HASHES["bcrypt"])}
    assert sent(start(route={"auth": basic}), "GET", "/", login("ann"))["REMOTE_USER"] == "ann"

    service = start_backend(replies(response(fields={"Remote-User": "bob"})))
    forward = {"backend": service.address, "path": "/verify", "copy_headers": ["Remote-User"]}
    proxy = start(route={"auth": {"forward": forward}})
    forged = {**login("root"), "Remote-User": "root"}
    assert sent(proxy, "GET", "/", forged)["REMOTE_USER"] == "bob"
    service.script = replies(response())
    assert "REMOTE_USER" not in sent(proxy, "GET", "/", forged)


def test_strip_prefix_and_rewrite(start, sent, protocol):
    name = script_name(protocol)
    names = "REQUEST_URI", "SCRIPT_NAME", "PATH_INFO", "DOCUMENT_URI", "QUERY_STRING"
    proxy = start(route={"path": "/git", "strip_prefix": True})
    assert picked(sent(proxy, "GET", "/git/a%20b?c"), *names) == (
        "/git/a%20b?c", f"/git{name}", "/a b", f"/git{name}/a b", "c")
    proxy = start(route={"path_regex": r"^/u/(\d+)$", "rewrite": "/users?id=$1"})
    assert picked(sent(proxy, "GET", "/u/7?c"), *names) == (
        "/users?id=7&c", name, "/users", f"{name}/users", "id=7&c")


def test_params(start, sent):
    defaults = {"params": {"STAGE": "test", "REGION": "north"}}
    params = {"REGION": "south", "EMPTY": "", "WHO": "$remote_addr $arg_a", "SERVER_SOFTWARE": "other",
              "HTTPS": "on", "HTTP_X_ROLE": "guest"}
    seen = sent(start(route={"params": params}, route_defaults=defaults), "GET", "/?a=1", {"X-Role": "root"})
    assert picked(seen, "STAGE", *params) == ("test", "south", "", "127.0.0.1 1", "other", "on", "guest")


def test_431_for_what_the_protocol_cannot_carry(start, app, sent, protocol):
    proxy = start(clients={"max_header": "256KiB"})
    sizes = {f"X-{size}": "v" * size for size in (0, 127, 128, 255, 256, 60_000)}
    seen = sent(proxy, "GET", "/", sizes)
    assert {name: seen[f"HTTP_X_{name[2:]}"] for name in sizes} == sizes
    half = "v" * 40_000
    for fields in ({"X-A": "v" * 65_536}, [("Cookie", half), ("Cookie", half)]):
        assert proxy.get("/", fields).status == 431
    assert proxy.get("/?" + "q" * 66_000).status == 431
    assert len(app.requests) == 1
    assert proxy.get("/", {"X-A": half, "X-B": half}).status == (200 if protocol == "fastcgi" else 431)
