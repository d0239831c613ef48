"""The access log, in nginx's combined format."""
import base64
import re

from harness import Gate, request

TIME = r"\[\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}\]"


def lines_of(proxy, count):
    return [re.sub(TIME, "[TIME]", line) for line in proxy.access_lines(count)]


def test_each_request_is_one_combined_line(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    client = proxy.connect()
    client.get("/a?b=c", {"Referer": "http://example.test/", "User-Agent": "agent/1.0",
                          "Authorization": "Basic " + base64.b64encode(b"user:secret").decode()})
    client.ask("HEAD")
    assert lines_of(proxy, 2) == [
        '127.0.0.1 - user [TIME] "GET /a?b=c HTTP/1.1" 200 6 "http://example.test/" "agent/1.0"',
        '127.0.0.1 - - [TIME] "HEAD / HTTP/1.1" 200 0 "-" "-"',
    ]


def test_text_from_a_client_is_escaped(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    assert proxy.get("/", {"User-Agent": 'a"b\\c\td\xe9'}).status == 200
    assert proxy.get("/\x1b[31m").status == 400
    accepted, refused = lines_of(proxy, 2)
    assert accepted.endswith(r'"a\x22b\x5Cc\x09d\xE9"')
    assert '" 400 ' in refused and "\x1b" not in refused + proxy.log()


def test_a_client_that_leaves_is_logged_as_499(start_backend, start_proxy):
    backend = start_backend(Gate())
    proxy = start_proxy(backend)
    client = proxy.connect().send(request())
    backend.wait_for_requests()
    client.reset()
    assert lines_of(proxy, 1) == ['127.0.0.1 - - [TIME] "GET / HTTP/1.1" 499 0 "-" "-"']


def test_no_line_is_lost_or_torn_among_workers_or_at_quit(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), workers=2)
    clients = [proxy.connect().send(request() * 20) for _ in range(10)]
    assert {client.read_response().status for client in clients for _ in range(20)} == {200}
    proxy.close_clients()
    assert proxy.ctl("quit").returncode == 0
    assert proxy.wait_exit() == 0
    assert lines_of(proxy, 0) == ['127.0.0.1 - - [TIME] "GET / HTTP/1.1" 200 1 "-" "-"'] * 200
