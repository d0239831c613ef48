"""What the logs say of a request that is refused, or whose response fails."""
import json
import re
import subprocess

import pytest
from harness import LOOP_DISPATCH, Gate, Mode, replies, response, wait_until
from harness.frames import PING, frame
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, over
from harness.stalls import preloading

JSON_LOG = {"format": "json"}


def test_a_refusal_names_its_limit_its_host_and_its_request_id(start_backend, start_daemon):
    proxy = start_daemon(Mode("auto", "loop").config(
        start_backend().address, log=JSON_LOG, jobs={"mail": {"backend": "app", "max_body": 30}},
        clients={"max_body": "1k", "max_header": "2k", "per_ip": {"exempt": []}},
        routes=[{"path": "/route", "backend": "app", "max_body": 20}, {"path": "/job", "job": "mail"},
                {"path": "/app", "backend": "app"}, {"path": "/rated", "respond": 200, "rate": "1/h"}]))
    assert proxy.get("/rated").status == 200
    host = "shop.example"
    cases = [
        ("/app", host, 1025, "(see clients.max_body); it has 1025 bytes; the limit is 1KiB (1024 bytes)"),
        ("/route", host, 21, "(see routes[].max_body); it has 21 bytes; the limit is 20 bytes"),
        ("/job", host, 31, "(see jobs.mail.max_body); it has 31 bytes; the limit is 30 bytes"),
        ("/rated", host, 0, "(see routes[].rate); the limit is 1 in 1h, with a burst of 1"),
        ("/none", host, 0, 'request "POST /none HTTP/1.1"; host "shop.example"'),
        ("/app", "a" * 3000, 0, "(see clients.max_header); the limit is 2KiB"),
        ("/none", 'a"\x1b[2J', 0, "400 http_request_error"),
    ]
    for count, (target, host, size, expected) in enumerate(cases, 2):
        assert proxy.ask("POST", target, body=bytes(size), host=host).status >= 400
        request_id = json.loads(proxy.access_lines(count)[-1])["request_id"]
        assert expected in proxy.wait_for_log(rf".*; request ID {request_id}\n").group()
    assert "\x1b" not in proxy.log()


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_an_encoder_that_fails_is_an_error(start_backend, start_daemon, mode, folder):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "broken.so"],
                   input="long libdeflate_deflate_compress(void) { return 0; }", text=True, check=True)
    backend = start_backend(replies(response(b"text " * 2000, {"Content-Type": "text/plain"})))
    routes = [{"path": "/metrics", "metrics": True}, {"backend": "app", "compress": True}]
    proxy = start_daemon(mode.config(backend.address, routes=routes, log=JSON_LOG),
                         env=preloading(folder / "broken.so"))
    with pytest.raises(ConnectionError):
        proxy.get("/", {"Accept-Encoding": "gzip"})
    proxy.wait_for_log(r"\[error\].* cannot compress the response")
    assert "cannot compress" in proxy.access_lines()[0]
    assert re.search(rb'errors_total\{reason="internal"\} 1\n', proxy.get("/metrics").body)


def begin_unfinished_response(start_backend, start_proxy, **settings):
    half = response(None, {"Content-Length": 8 << 20}) + bytes(4 << 20)
    proxy = start_proxy(start_backend(replies(half)), log=JSON_LOG, **settings)
    client = proxy.connect(receive_buffer=65536).begin()
    assert client.read_head().status == 200
    return proxy, client


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_a_response_that_a_quit_cuts_off_is_an_error(start_backend, start_proxy):
    proxy, _ = begin_unfinished_response(start_backend, start_proxy, shutdown_timeout="50ms")
    proxy.ctl("quit")
    assert proxy.wait_exit() == 0 and "stopped waiting" in proxy.access_lines()[0]


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_so_is_one_that_has_not_begun(start_backend, start_proxy):
    gate = Gate(replies(response()))
    proxy = start_proxy(start_backend(gate), log=JSON_LOG, shutdown_timeout="50ms")
    client = proxy.connect().begin()
    wait_until(lambda: gate.held, "the request to reach its server")
    proxy.ctl("quit")
    assert proxy.wait_exit() == 0
    client.close()
    gate.open()
    line = proxy.access_lines()[0]
    assert json.loads(line)["status"] == 503 and "stopped waiting" in line


@LOOP_DISPATCH
def test_so_is_one_whose_connection_another_needs(start_backend, start_proxy):
    proxy, _ = begin_unfinished_response(start_backend, start_proxy, max_connections=1,
                                         clients={"io_timeout": "200ms"})
    wait_until(lambda: proxy.connect().begin().read_head().status == 200, "the reader to give way")
    wait_until(lambda: "others needed its connection" in "".join(proxy.access_lines()), "the reason")


@LOOP_DISPATCH
@over(PLAIN_HTTP2)
def test_so_is_one_whose_client_breaks_the_protocol(start_backend, start_proxy):
    proxy, client = begin_unfinished_response(start_backend, start_proxy)
    client.send_raw(frame(PING, payload=b"short"))
    assert "http_request_error" in proxy.access_lines()[0]
