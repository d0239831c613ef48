"""What every backend has, on one with `protocol: http2`: slots, retries, checks, jobs, reloads and logs."""
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Mode, free_port, is_listening, run, wait_until
from harness.frames import CANCEL, DATA, END_HEADERS, END_STREAM, HEADERS, INTERNAL, REFUSED, block, frame
from harness.http2_backend import echo, with_backup
from harness.http2_fixtures import ONE_LOOP
from harness.jobs import submit, wait_for_state
from harness.queues import alternating_clients, enqueue, is_shed, pool_status, targets, wait_for_load

pytest_plugins = ["harness.http2_fixtures"]


def states(proxy):
    return [server["state"] for server in pool_status(proxy)["servers"]]


def test_slots_count_the_streams_of_all_workers(start_h2, start_h2_proxy):
    server = start_h2()
    proxy = start_h2_proxy(server, backend={"slots": 3, "queue": {"size": 2, "order": "fifo"}}, workers=2)
    clients = alternating_clients(proxy, 6)
    del clients[4]  # Both waiters are on one worker, since a worker that stalls loses its turn to another.
    for client in clients[:3]:
        client.begin()
    held = [server.take() for _ in range(3)]
    wait_for_load(proxy, 3, 0)
    enqueue(proxy, clients[3], "/fourth")
    enqueue(proxy, clients[4], "/fifth")
    assert is_shed(proxy.get()) and (len(server.requests), len(server.links)) == (3, 2)
    for target in "/fourth", "/fifth":
        echo(held.pop(0))
        held.append(server.take())
        assert held[-1].target == target
    for stream in held:
        echo(stream)
    assert [client.read_response().status for client in clients] == [200] * 5
    wait_for_load(proxy, 0, 0)


def test_requests_move_on_from_a_server_that_is_down(start_h2, start_h2_proxy, dial):
    proxy = start_h2_proxy(f"127.0.0.1:{free_port()}", start_h2(echo))
    caller = dial(proxy)
    for _ in range(4):
        assert [each.status for each in [caller.begin("POST") for _ in range(4)]] == [200] * 4
    assert states(proxy) == ["ejected", "up"]


def test_the_only_server_may_restart(start_h2, start_h2_proxy):
    port = free_port()
    proxy = start_h2_proxy(f"127.0.0.1:{port}", backend={"connect_timeout": "20s"})
    clients = [proxy.connect().begin("POST", body=b"x") for _ in range(3)]
    wait_for_load(proxy, 3, 0)
    server = start_h2(echo, port=port)
    assert [client.read_response().status for client in clients] == [200] * 3 and len(server.requests) == 3


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_limits_the_attempts(start_h2, start_h2_proxy, retries):
    servers = [start_h2(lambda stream: stream.reset(INTERNAL)) for _ in range(4)]
    assert start_h2_proxy(*servers, backend={"retries": retries}).get().status == 502
    assert sorted(len(server.requests) for server in servers) == [0] * (3 - retries) + [1] * (1 + retries)


def test_a_server_that_keeps_refusing_is_passed_over(start_h2, start_h2_proxy):
    refusing, willing = start_h2(lambda stream: stream.reset(REFUSED)), start_h2(echo)
    proxy = start_h2_proxy(refusing, backend=with_backup(refusing, willing))
    assert proxy.ask("POST", body=b"x").body == b"x" and len(willing.requests) == 1


def say_busy(stream):
    """In one write, since an answer whose body is slow to follow is not kept."""
    stream.link.send(frame(HEADERS, END_HEADERS, stream.id, block([(":status", "503")])),
                     frame(DATA, END_STREAM, stream.id, b"busy"))


def test_retry_on(start_h2, start_h2_proxy):
    busy, spare = start_h2(say_busy), start_h2(echo)
    proxy = start_h2_proxy(busy, backend={**with_backup(busy, spare), "retry_on": [503], "retries": 1})
    assert (proxy.ask("PUT", body=b"put").body, proxy.ask("POST", body=b"post").body) == (b"put", b"busy")
    spare.script = lambda stream: stream.reset(INTERNAL)
    assert proxy.get().body == b"busy" and len(busy.links) == 1


@pytest.mark.parametrize("tls", [False, True], ids=["h2c", "h2"])
def test_a_health_check_is_a_get_on_a_new_connection(start_h2, start_h2_proxy, tls):
    server = start_h2(lambda stream: stream.answer(status=500), tls=tls)
    proxy = start_h2_proxy(server, backend={
        "health": {"path": "/up?x", "host": "app.test", "interval": "20ms", "timeout": "20s"}})
    wait_until(lambda: states(proxy) == ["down"])
    server.script = echo
    wait_until(lambda: states(proxy) == ["up"])
    first, second = server.take(), server.take()
    assert {":method": "GET", ":path": "/up?x", ":authority": "app.test",
            "user-agent": "proxyd-health-check"}.items() <= first.head.items()
    assert first.link is not second.link and first.link.wait_closed()


def test_draining_waits_for_streams_and_not_for_the_connection(start_h2, start_h2_proxy):
    server, spare = start_h2(), start_h2(echo)
    proxy = start_h2_proxy(server, backend=with_backup(server, spare))
    client = proxy.connect().begin()
    stream, server.script = server.take(), echo
    with ThreadPoolExecutor(1) as pool:
        drain = pool.submit(proxy.ctl, "drain", "app", server.address)
        wait_until(lambda: states(proxy)[0] == "draining")
        assert proxy.get("/meanwhile").status == 200 and not drain.done()
        echo(stream)
        assert drain.result().returncode == 0 and client.read_response().status == 200
    proxy.ctl("enable", "app", server.address)
    assert proxy.get("/after").status == 200
    assert (targets(server), targets(spare)) == (["/", "/after"], ["/meanwhile"])


def test_a_job_is_delivered(start_h2, start_h2_proxy):
    server, body = start_h2(), bytes(range(256)) * 2000
    proxy = start_h2_proxy(server, jobs={"work": {"backend": "app", "backoff": "10ms"}},
                           routes=[{"job": "work"}])
    job_id = submit(proxy, body)
    server.take().reset(INTERNAL)
    echo(server.take())
    wait_for_state(proxy, job_id, "done")
    assert proxy.get(f"/_jobs/{job_id}/result").body == body


def test_a_service_for_forward_auth(start_h2, start_h2_proxy, start_backend):
    def judge(stream):
        is_known = stream.head.get("cookie") == "good"
        stream.answer(b"verdict", {"remote-user": "ann"}, 200 if is_known else 401)

    service, site = start_h2(judge), start_backend()
    auth = {"forward": {"backend": "app", "path": "/verify", "copy_headers": ["Remote-User"]}}
    proxy = start_h2_proxy(service, routes=[{"backend": site.address, "auth": auth}])
    refused = proxy.ask("POST", "/page", body=b"data")
    assert (refused.status, refused.body) == (401, b"verdict")
    assert proxy.ask("POST", "/page", {"Cookie": "good"}, b"data").body == b"data"
    assert [seen["Remote-User"] for seen in site.requests] == ["ann"]
    assert {(each.method, each.target, each.read_all()) for each in service.requests} == {
        ("GET", "/verify", b"")}


def test_a_response_may_be_rerouted(start_h2, start_h2_proxy):
    def script(stream):
        fields = {"x-accel-redirect": "/protected"} if stream.target == "/download" else {}
        stream.answer(bytes(100_000), fields, 200 if fields else 404)

    proxy = start_h2_proxy(start_h2(script), routes=[
        {"path": "/protected", "internal": True, "respond": {"body": "inner"}},
        {"backend": "app", "reroute_on": {"404": "/protected"}}])
    answers = [proxy.get(target) for target in ("/download", "/missing")]
    assert [(answer.status, answer.body) for answer in answers] == [(200, b"inner"), (404, b"inner")]
    wait_for_load(proxy, 0, 0)


@ONE_LOOP
def test_an_event_stream_is_live_and_has_stream_timeout(start_h2, start_h2_proxy):
    server = start_h2(lambda stream: stream.send_head({":status": 200, "content-type": "text/event-stream"}))
    proxy = start_h2_proxy(server, backend={"stream_timeout": "200ms"})
    assert proxy.connect().begin().read_head().status == 200 and server.take().wait_for_reset() == CANCEL
    proxy.wait_for_log("stream_timeout")


@pytest.mark.parametrize("scheme", ["NTLM", "Negotiate"])
def test_a_login_for_a_connection_gets_one_of_its_own(start_h2, start_h2_proxy, scheme):
    server = start_h2(echo)
    client = start_h2_proxy(server).connect()
    for fields in {}, {"Authorization": f"{scheme} TlRMTVNTUAAB"}, {}:
        assert client.get("/", fields).status == 200
    before, login, after = (stream.link for stream in server.requests)
    assert before is after and login is not before and login.wait_closed()


def test_a_reload_may_change_the_protocol_under_a_request(start_h2, start_h2_proxy, start_backend):
    server, other = start_h2(), start_backend()
    proxy = start_h2_proxy(server, backend={"keepalive": "100ms"})
    client = proxy.connect().begin("GET", "/old")
    stream = server.take()
    proxy.reload({"backends": {"app": {"servers": [other.address], "protocol": "http1"}}})
    assert proxy.get("/new").body == b"/new"
    echo(stream)
    assert client.read_response().body == b"/old" and stream.link.wait_closed()


def test_a_reload_drops_tls_connections(start_h2, start_h2_proxy):
    proxy = start_h2_proxy(start_h2(echo, tls=True))
    assert proxy.get().status == 200
    proxy.reload({"backends": {"app": {"tls": {"name": "other.test"}}}})
    assert proxy.get().proxy_error == "tls_certificate_error"


def test_a_quit_waits_for_streams_and_not_for_idle_connections(start_h2, start_h2_proxy):
    server = start_h2()
    proxy = start_h2_proxy(server, shutdown_timeout="10m")
    client = proxy.connect().begin()
    stream = server.take()
    proxy.signal(signal.SIGTERM)
    wait_until(lambda: not is_listening(proxy.port), "the listener to close")
    echo(stream)
    assert client.read_response().status == 200
    client.close()
    assert proxy.wait_exit() == 0


@ONE_LOOP
def test_the_access_log(start_h2, start_h2_proxy):
    server = start_h2(lambda stream: stream.answer(stream.read_all() * 2, status=201))
    proxy = start_h2_proxy(server, log={"format": "json"})
    proxy.ask("POST", body=b"abc")
    expected = {"status": 201, "bytes_in": 3, "bytes_out": 6, "server": server.address, "error": None,
                "request_id": server.take().head["x-request-id"]}
    assert expected.items() <= json.loads(proxy.access_lines()[0]).items()


@pytest.mark.parametrize("settings, named", [
    ({"protocol": "http2", "dispatch": "threads"}, ["dispatch", "protocol"]),
    ({"health": {"grpc": True}}, ["grpc", "http2"]),
    ({"protocol": "http1", "health": {"grpc": "shop.Orders"}}, ["grpc", "http2"]),
    ({"protocol": "grpc"}, ["protocol", "http2"])], ids=["threads", "health", "service", "unknown"])
def test_config_mistakes(new_daemon, settings, named):
    daemon = new_daemon(Mode("auto", "loop").config(f"127.0.0.1:{free_port()}", settings))
    result = run("proxyd", "-t", "-c", daemon.config_path)
    complaint = result.stderr.splitlines()[0]
    assert result.returncode != 0 and all(word in complaint for word in named), result.stderr
