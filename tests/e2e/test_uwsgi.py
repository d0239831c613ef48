"""The uwsgi protocol itself: WebSockets, uWSGI's limits, and odd and malformed replies."""
import contextlib

import pytest
from harness import replies
from harness.cgi_backend import answers, cgi_config
from harness.fpm import report
from harness.protocols import PLAIN_HTTP1, TLS_HTTP1, over
from harness.queues import pool_status, wait_for_load
from harness.websocket import UPGRADE


@over(PLAIN_HTTP1, TLS_HTTP1)
def test_a_websocket(start_daemon, uwsgi, io):
    proxy = start_daemon(cgi_config("uwsgi", uwsgi.unix_address, io=io, backend={"slots": 1}))
    client = proxy.connect()
    switch = client.get("/?do=websocket", UPGRADE)
    assert (switch.status, switch["Sec-WebSocket-Accept"]) == (101, "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
    assert proxy.get().status == 200, "the tunnel holds the slot"
    client.send(b"\x81\x85\0\0\0\0hello")  # A text frame, masked with zeros.
    assert client.read(7) == b"\x81\x05HELLO"
    assert client.is_closed()


def test_a_declined_websocket_is_an_ordinary_response(start_daemon, uwsgi):
    client = start_daemon(cgi_config("uwsgi", uwsgi.address)).connect()
    assert report(client.get("/", UPGRADE))["variables"]["HTTP_UPGRADE"] == "websocket"
    assert client.get("/?do=reply").body == b"reply"


def test_the_server_is_told_that_its_client_has_left(start_daemon, start_cgi):
    app = start_cgi(lambda peer, _: peer.is_closed())
    proxy = start_daemon(cgi_config("uwsgi", app.address, backend={"slots": 1}))
    client = proxy.connect().begin()
    app.wait_for_requests()
    client.reset()
    wait_for_load(proxy, 0, 0)
    assert " 499 " in proxy.access_lines()[0]


def test_an_application_under_a_prefix(start_daemon, uwsgi):
    proxy = start_daemon(cgi_config("uwsgi", uwsgi.address, route={"path": "/shop", "strip_prefix": True}))
    seen = report(proxy.get("/shop/caf%C3%A9?a"))["variables"]
    assert (seen["SCRIPT_NAME"], seen["PATH_INFO"], seen["QUERY_STRING"]) == ("/shop", "/café", "a")


@pytest.mark.parametrize("address", ["address", "unix_address"])
def test_a_request_over_the_default_buffer_gets_431(start_daemon, start_uwsgi, address):
    proxy = start_daemon(cgi_config("uwsgi", getattr(start_uwsgi(children=1, options=()), address)))
    assert proxy.get("/", {"Cookie": "a=" + "b" * 3000}).status == 200
    for method, body in [("GET", None), ("POST", b"form"), ("PUT", bytes(1 << 20))] * 2:
        assert proxy.ask(method, "/", {"Cookie": "a=" + "b" * 5000}, body).status == 431
    proxy.wait_for_log("buffer-size")
    assert pool_status(proxy)["servers"][0]["state"] == "up"


def test_large_cookies_cannot_eject_a_server(start_daemon, start_uwsgi):
    server = start_uwsgi(children=1, options=())
    proxy = start_daemon(cgi_config("uwsgi", server.address, server.unix_address))
    assert {proxy.get("/", {"Cookie": "a=" + "b" * 5000}).status for _ in range(10)} == {431}
    assert [each["state"] for each in pool_status(proxy)["servers"]] == ["up", "up"]


def start_pair(start_daemon, *addresses):
    """One failure would eject either server."""
    return start_daemon(cgi_config("uwsgi", *addresses, backend={"eject": {"failures": 1}}))


def states(proxy):
    return [each["state"] for each in pool_status(proxy)["servers"]]


def test_a_request_over_max_vars_or_limit_post_ejects_nothing(start_daemon, start_uwsgi):
    server = start_uwsgi(children=1, options=("--buffer-size", "65535", "--limit-post", "100000"))
    proxy = start_pair(start_daemon, server.address, server.unix_address)
    many = {f"a{number}": "1" for number in range(120)}
    assert {proxy.get("/", many).status for _ in range(4)} == {431}
    proxy.wait_for_log("max-vars")
    assert {proxy.ask("POST", "/", {}, bytes(100_001)).status for _ in range(4)} == {502}
    proxy.wait_for_log("limit-post")
    assert states(proxy) == ["up", "up"]
    assert report(proxy.ask("POST", "/", {}, bytes(100_000)))["size"] == 100_000


# Reads no body and states no length. With a query, it first waits for some of the body to arrive.
IGNORES_BODY = """
import select, uwsgi
def application(environ, start_response):
    if environ["QUERY_STRING"]:
        select.select([uwsgi.connection_fd()], [], [], 20)
    start_response("200 OK", [])
    return [b"page"]
"""


@pytest.fixture
def start_ignoring(start_uwsgi, folder):
    (folder / "app.py").write_text(IGNORES_BODY)
    return lambda *options: start_uwsgi(children=1, options=("--wsgi-file", folder / "app.py", *options))


def test_an_unread_body_ejects_nothing(start_daemon, start_ignoring):
    server = start_ignoring()
    proxy = start_pair(start_daemon, server.address, server.unix_address)
    for _ in range(4):
        with contextlib.suppress(ConnectionError):
            proxy.ask("POST", "/?wait", {}, bytes(20_000))
    proxy.wait_for_log("post-buffering")
    assert states(proxy) == ["up", "up"]


@pytest.mark.parametrize("address, options", [("address", ("--post-buffering", "65536")),
                                              ("unix_address", ())], ids=["post-buffering", "unix"])
def test_the_remedies_for_an_unread_body(start_daemon, start_ignoring, address, options):
    client = start_daemon(cgi_config("uwsgi", getattr(start_ignoring(*options), address))).connect()
    for size in (3, 20_000, 200_000, 2 << 20):
        assert client.ask("POST", "/" if options or size == 3 else "/?wait", {}, bytes(size)).body == b"page"


def test_each_way_of_framing_a_response(start_daemon, start_cgi, io):
    app = start_cgi()
    client = start_daemon(cgi_config("uwsgi", app.address, io=io)).connect()
    for data in (b"HTTP/1.1 200 OK\r\n\r\nbody", b"HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\nbodystray",
                 b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n",
                 b"HTTP/2.0 200 OK\r\nConnection: close\r\n\r\nbody"):
        app.script = replies(data)
        assert client.get().body == b"body" and not client.is_last, data


def test_a_malformed_response_gives_502(start_daemon, start_cgi, io):
    app = start_cgi()
    proxy = start_daemon(cgi_config("uwsgi", app.address, io=io, backend={"retries": 0, "slots": 1}))
    for data in (b"", b"\0\4\0\0oops\r\n\r\n", b"HTTP/1.1 200 OK\r\nX-A: 1", b"HTTP/1.1 fine\r\n\r\n",
                 b"HTTP/1.1 200 OK\r\nno colon\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n",
                 b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"):
        app.script = replies(data)
        assert proxy.get().status == 502, data
    app.script = answers()
    assert proxy.get().body == b"ok"
    wait_for_load(proxy, 0, 0)
