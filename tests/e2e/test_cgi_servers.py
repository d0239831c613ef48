"""Bodies, connections and failures, with a real FPM and a real uWSGI."""
import hashlib
import os
import signal

import pytest
from harness import EVERY_PROTOCOL, wait_until
from harness.cgi_backend import BOTH_PROTOCOLS, cgi_config
from harness.fpm import report
from harness.protocols import PLAIN_HTTP1, TLS_HTTP2, over
from harness.queues import alternating_clients, enqueue, is_shed, pool_status, wait_for_load

pytestmark = BOTH_PROTOCOLS


@pytest.fixture
def start(start_daemon, cgi_server, protocol):
    def start(unix=False, **settings):
        return start_daemon(cgi_config(protocol, cgi_server.unix_address if unix else cgi_server.address,
                                       **settings))
    return start


class Holding:
    """Requests that the probe holds until release()."""

    def __init__(self, folder):
        self._folder = folder
        self.target = f"/?do=hold&folder={folder}"
        self.stream_target = f"/?do=stream&folder={folder}"

    def pids(self):
        return [int(path.name.removeprefix("held-")) for path in self._folder.glob("held-*")]

    def wait(self, count):
        wait_until(lambda: len(self.pids()) == count, f"{count} requests to be held")
        return self.pids()

    def release(self):
        (self._folder / "release").touch()


@pytest.fixture
def holding(folder):
    return Holding(folder)


def digest(seen):
    return seen["variables"].get("CONTENT_LENGTH"), seen["size"], seen["sha256"]


def digest_of(body):
    return str(len(body)), len(body), hashlib.sha256(body).hexdigest()


@EVERY_PROTOCOL
@pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "streamed"])
def test_a_body_of_unknown_length_gets_one(start, buffered):
    client, body = start(route={"buffer_request": buffered}).connect(), os.urandom(200_000)
    client.begin_unsized("POST", "/", {"Trailer": "X-Sum"}).send_body(body[:7]).send_body(body[7:])
    seen = report(client.end_body({"X-Sum": "1"}).read_response())
    assert digest(seen) == digest_of(body)
    assert not {"HTTP_X_SUM", "HTTP_TRAILER", "HTTP_TRANSFER_ENCODING"} & set(seen["variables"])
    assert report(client.begin_unsized().end_body().read_response())["size"] == 0
    for size in (1, 65_528, 65_535, 65_536, 131_071):
        assert digest(report(client.ask("PUT", "/", {}, body[:size]))) == digest_of(body[:size])


@over(PLAIN_HTTP1, TLS_HTTP2)
@pytest.mark.parametrize("unix", [False, True], ids=["tcp", "unix"])
def test_a_large_body_both_ways(start, io, unix):
    """The probe answers while it reads, and the sockets cannot hold the whole body."""
    body = os.urandom(12 << 20)
    answer = start(unix, io=io).ask("PUT", "/?do=echo", {}, body)
    assert answer.status == 200 and digest_of(answer.body) == digest_of(body)


@pytest.mark.parametrize("unix", [False, True], ids=["tcp", "unix"])
def test_a_body_of_known_length_is_streamed(start, io, holding, unix):
    proxy, body = start(unix, io=io, route={"buffer_request": False}), os.urandom(3 << 20)
    client = proxy.connect().begin("PUT", holding.target, {"Content-Length": len(body)}).send_body(body[:100])
    holding.wait(1)
    holding.release()
    assert digest(report(client.send_body(body[100:]).read_response())) == digest_of(body)


@pytest.mark.parametrize("unix", [False, True], ids=["tcp", "unix"])
def test_an_answer_that_ignores_the_body_arrives(start, io, unix):
    client = start(unix, io=io).connect()
    for status in (403, 200):
        answer = client.ask("PUT", f"/?do=reply&status={status}", {}, bytes(6 << 20))
        assert (answer.status, answer.body) == (status, b"reply")


def test_statuses_and_responses_without_a_body(start):
    client = start().connect()
    moved = client.get("/?do=reply&status=303&Location=/next&Set-Cookie=a%3D1")
    assert (moved.status, moved["Location"], moved["Set-Cookie"]) == (303, "/next", "a=1")
    assert "Status" not in moved and moved.proxy_error is None
    assert client.ask("HEAD", "/?do=reply")["Content-Length"] == "5"
    for status in (204, 304, 500):
        assert client.get(f"/?do=reply&status={status}").status == status
    assert client.get("/?do=reply").body == b"reply" and not client.is_last


def test_x_accel_redirect(start_daemon, cgi_server, protocol, folder):
    (folder / "a.txt").write_text("download")
    config = cgi_config(protocol, cgi_server.address)
    config["routes"].insert(0, {"path": "/a.txt", "internal": True, "files": str(folder)})
    answer = start_daemon(config).get("/?do=reply&X-Accel-Redirect=/a.txt&Content-Disposition=attachment")
    assert (answer.body, answer["Content-Disposition"]) == (b"download", "attachment")


def test_x_accel_buffering(start, holding):
    proxy = start()
    client = proxy.connect().begin("GET", holding.stream_target)
    head = client.read_head()
    assert "X-Accel-Buffering" not in head and client.read(5) == b"first"
    holding.release()
    assert client.read(5) == b"later"


def test_no_idle_connection_pins_a_child(start, io):
    """There are two children. If each worker kept a connection, the second daemon would get no answer."""
    proxy = start(io=io, workers=2, backend={"keepalive": "5m"})
    for client in alternating_clients(proxy, 4) * 2:
        assert client.get("/?do=reply").body == b"reply"
    assert start().get("/?do=reply").body == b"reply"


def test_slots_and_the_queue(start, io, holding):
    proxy = start(io=io, workers=2, backend={"slots": 2, "queue": {"size": 2}})
    clients = alternating_clients(proxy, 4)
    for client in clients[:2]:
        client.begin("GET", holding.target)
    holding.wait(2)
    for client in clients[2:]:
        enqueue(proxy, client)
    assert is_shed(proxy.get())
    holding.release()
    assert [client.read_response().status for client in clients] == [200] * 4
    wait_for_load(proxy, 0, 0)


def test_response_timeout(start, holding):
    proxy = start(backend={"response_timeout": "100ms"})
    answer = proxy.get(holding.target)
    assert (answer.status, answer.proxy_error) == (504, "http_response_timeout")
    holding.wait(1)
    wait_for_load(proxy, 0, 0)


def test_a_killed_child(start_daemon, start_fpm, start_uwsgi, protocol, holding):
    server = start_fpm(children=4) if protocol == "fastcgi" else start_uwsgi(children=4)
    proxy = start_daemon(cgi_config(protocol, server.address, backend={"slots": 4}))
    killed = set()

    def kill_the_holder():
        [pid] = wait_until(lambda: set(holding.pids()) - killed, "a child to hold the request")
        killed.add(pid)
        os.kill(pid, signal.SIGKILL)

    client = proxy.connect().begin("POST", holding.target, {}, b"pay")
    kill_the_holder()
    assert client.read_response().status == 502

    client = proxy.connect().begin("GET", holding.stream_target)
    head = client.read_head()
    kill_the_holder()
    with pytest.raises(ConnectionError):
        list(client.body_pieces(head))

    wait_for_load(proxy, 0, 0)
    assert report(proxy.get())["pid"] not in killed and set(holding.pids()) == killed
    assert pool_status(proxy)["servers"][0]["state"] == "up"


def test_the_server_takes_every_request_that_gets_no_431(start, protocol):
    proxy = start(clients={"max_header": "256KiB"})
    client, passes, fails = proxy.connect(), 60_000, 66_000
    while fails - passes > 1:
        size = (passes + fails) // 2
        answer = client.get("/", {"X-Big": "v" * size})
        if answer.status == 431:
            client, fails = proxy.connect(), size
        else:
            assert len(report(answer)["variables"]["HTTP_X_BIG"]) == size
            passes = size
    assert passes > (65_500 if protocol == "fastcgi" else 64_500) and "buffer-size" not in proxy.log()


def test_the_log_names_a_missing_protocol(start_daemon, cgi_server):
    proxy = start_daemon({"routes": [{"backend": cgi_server.address}]})
    assert proxy.get().status == 502
    proxy.wait_for_log("as a FastCGI or uwsgi server does when it gets HTTP")
