"""The `grpc-status` of a call that proxyd ends, what the logs say of it, and gRPC health checks."""
import pytest
from harness import free_port, response, wait_until
from harness.frames import CANCEL, HEADERS, INTERNAL, NO_ERROR, PROTOCOL
from harness.grpc_calls import (CANCELLED, GRPC, INTERNAL_ERROR, NOT_FOUND, OK, PERMISSION_DENIED,
                                RESOURCE_EXHAUSTED, UNAUTHENTICATED, UNAVAILABLE, UNIMPLEMENTED, UNKNOWN,
                                accept, begin_call, message, outcome, read_message, reply, unary)
from harness.http2_fixtures import ONE_LOOP
from harness.passwords import HASHES, login, write_users
from harness.queues import pool_status, wait_for_load
from test_metrics import expect

pytest_plugins = ["harness.http2_fixtures"]

LOG = {"format": "$uri $status $grpc_status"}
SERVING = b"\x08\x01"


def check(proxy, call, target, status, code):
    """The call was ended by proxyd before any response, and logged with this HTTP status."""
    assert (outcome(call), call.frames) == (code, [HEADERS]), target
    assert call.head["grpc-message"].isascii() and call.head["grpc-message"]
    wait_until(lambda: any(line.startswith(f"{target} ") for line in proxy.access_lines()), "its log line")
    assert f"{target} {status} {code}" in proxy.access_lines()


@ONE_LOOP
def test_each_status_of_respond(start_h2_proxy, dial):
    codes = {UNIMPLEMENTED: [404, 405, 501], UNAUTHENTICATED: [401], PERMISSION_DENIED: [403],
             RESOURCE_EXHAUSTED: [413, 414, 429, 431], UNAVAILABLE: [408, 502, 503, 504],
             INTERNAL_ERROR: [400, 500], UNKNOWN: [204, 410, 418]}
    pairs = [(status, code) for code, statuses in codes.items() for status in statuses]
    proxy = start_h2_proxy(f"127.0.0.1:{free_port()}", log=LOG,
                           routes=[{"path": f"/{status}", "respond": status} for status, _ in pairs])
    caller = dial(proxy)
    for status, code in pairs:
        check(proxy, unary(caller, f"/{status}"), f"/{status}", status, code)
    assert proxy.get("/403").status == 403 and proxy.ask("POST", "/403", GRPC, b"").status == 403


def test_refusals_by_a_route(start_h2, start_h2_proxy, dial, folder):
    server = start_h2(reply)
    (folder / "page.html").write_text("<p>Forbidden")
    routes = {
        "/password": {"auth": {"basic": write_users(folder / "users", ann=HASHES["sha1"])}},
        "/denied": {"deny": ["loopback"], "error_pages": {"403": str(folder / "page.html")}},
        "/rate": {"rate": "1/m", "rate_key": "all"},
        "/moved": {"redirect": "/elsewhere", "backend": None},
        "/files": {"files": str(folder), "backend": None},
        "/down": {"backend": "down"},
    }
    proxy = start_h2_proxy(
        server, log=LOG, clients={"max_header": "2KiB"},
        backends={"down": {"servers": [f"127.0.0.1:{free_port()}"], "protocol": "http2", "retries": 0}},
        routes=[{key: value for key, value in {"path": path, "backend": "app", **settings}.items() if value}
                for path, settings in routes.items()])
    caller = dial(proxy)
    password = {name.lower(): value for name, value in login("ann").items()}
    assert outcome(unary(caller, "/rate/first")) == outcome(unary(caller, "/password/ok", password)) == OK
    for target, status, code in [
            ("/nowhere", 404, UNIMPLEMENTED), ("/files/page.html", 405, UNIMPLEMENTED),
            ("/password", 401, UNAUTHENTICATED),
            ("/denied", 403, PERMISSION_DENIED), ("/rate", 429, RESOURCE_EXHAUSTED), ("/moved", 308, UNKNOWN),
            ("/down", 502, UNAVAILABLE)]:
        check(proxy, begin_call(caller, target), target, status, code)
    assert outcome(unary(caller, fields={"x-long": "x" * 3000})) == RESOURCE_EXHAUSTED
    assert outcome(unary(caller, fields={"host": "other.test"})) == INTERNAL_ERROR
    assert len(server.requests) == 2


@ONE_LOOP
def test_refusals_by_forward_auth(start_h2, start_h2_proxy, start_backend, dial):
    server = start_h2(reply)
    judge = start_backend(lambda peer, asked: peer.send(
        response(b"log in", status=int(asked["X-Forwarded-Uri"][1:]))))
    proxy = start_h2_proxy(server, route={"auth": {"forward": judge.address}}, log=LOG)
    caller = dial(proxy)
    for status, code in (401, UNAUTHENTICATED), (403, PERMISSION_DENIED), (302, UNKNOWN):
        check(proxy, begin_call(caller, f"/{status}"), f"/{status}", status, code)
    assert not server.requests


def test_a_call_that_forward_auth_admits_loses_no_message(start_h2, start_h2_proxy, dial):
    server = start_h2()
    proxy = start_h2_proxy(server, route={"auth": {"forward": "app"}})
    call = begin_call(dial(proxy)).send(message(b"early"))
    question = server.take()
    assert (question.method, question.read_all()) == ("GET", b"")
    question.answer()
    stream = server.take()
    assert read_message(stream) == b"early"
    reply(stream)
    assert outcome(call) == OK


@ONE_LOOP
def test_with_grpc_off_a_call_has_the_usual_limits(start_h2, start_h2_proxy, dial):
    server = start_h2(lambda stream: stream.target == "/on" and reply(stream))
    caller = dial(start_h2_proxy(server, clients={"max_body": 100}, routes=[
        {"path": "/on", "backend": "app"}, {"backend": "app", "grpc": False, "response_timeout": "200ms"}]))
    assert outcome(unary(caller, data=bytes(200))) == RESOURCE_EXHAUSTED and not server.requests
    silent = unary(caller, data=b"word")
    assert server.take().head["content-length"] == str(len(message(b"word")))
    assert outcome(silent) != OK and "504" in silent.head["grpc-message"]
    assert outcome(unary(caller, "/on", data=bytes(200))) == OK


def test_a_full_queue_and_a_long_wait(start_h2, start_h2_proxy, dial):
    server = start_h2()
    proxy = start_h2_proxy(server, backend={"slots": 1, "queue": {"size": 0}}, log=LOG)
    caller = dial(proxy)
    unary(caller)
    wait_for_load(proxy, 1, 0)
    check(proxy, unary(caller, "/full"), "/full", 503, UNAVAILABLE)
    proxy.reload({"backends": {"app": {"queue": {"size": 1, "timeout": "50ms"}}}})
    check(proxy, unary(caller, "/late"), "/late", 503, UNAVAILABLE)


def test_a_server_that_accepts_and_never_greets_has_connect_timeout(start_h2, start_h2_proxy, dial):
    proxy = start_h2_proxy(start_h2(accepting=False), backend={"connect_timeout": "200ms", "retries": 0})
    assert outcome(unary(dial(proxy))) == UNAVAILABLE


def test_stream_timeout(start_h2, start_h2_proxy, dial):
    proxy = start_h2_proxy(start_h2(), backend={"stream_timeout": "100ms"}, log=LOG)
    check(proxy, unary(dial(proxy), "/quiet"), "/quiet", 504, UNAVAILABLE)
    proxy.wait_for_log(r"backends\.app\.stream_timeout")


@pytest.mark.parametrize("fail, code", [
    (lambda stream: stream.reset(CANCEL), CANCELLED), (lambda stream: stream.reset(INTERNAL), INTERNAL_ERROR),
    (lambda stream: stream.reset(PROTOCOL), INTERNAL_ERROR),
    (lambda stream: stream.link.drop(), UNAVAILABLE)],
    ids=["CANCEL", "INTERNAL_ERROR", "PROTOCOL_ERROR", "dropped"])
def test_a_server_that_fails_before_and_after_its_head(start_h2, start_h2_proxy, dial, fail, code):
    server = start_h2()
    proxy = start_h2_proxy(server, log=LOG)
    caller = dial(proxy)
    call = unary(caller, "/before")
    fail(server.take())
    check(proxy, call, "/before", 502, code)
    call = begin_call(caller, "/after")
    stream = accept(server.take()).send(message(b"first"))
    assert read_message(call) == b"first"
    fail(stream)
    assert outcome(call) == code and call.trailers["grpc-message"]
    assert proxy.access_lines(2)[1] == f"/after 200 {code}" and len(server.requests) == 2


@ONE_LOOP
def test_a_call_that_ends_with_no_status_never_looks_successful(start_h2, start_h2_proxy, dial):
    server = start_h2()
    caller = dial(start_h2_proxy(server))
    for end in lambda stream: stream.send(b"", end=True), lambda stream: stream.reset(NO_ERROR):
        call = unary(caller)
        stream = accept(server.take()).send(message(b"first"))
        read_message(call)
        end(stream)
        assert call.trailers.get("grpc-status") != "0"


@ONE_LOOP
def test_a_servers_own_http_error_is_passed_on(start_h2, start_h2_proxy, dial):
    server = start_h2(lambda stream: stream.answer(b"busy", status=503))
    call = unary(dial(start_h2_proxy(server, backend={"retry_on": [503]})))
    assert (call.status, call.read_all(), len(server.requests)) == (503, b"busy", 1)


@ONE_LOOP
def test_logs_and_metrics(start_h2, start_h2_proxy, dial):
    server = start_h2()
    proxy = start_h2_proxy(server, log=LOG, routes=[
        {"path": "/metrics", "metrics": True, "access_log": False}, {"path": "/no", "respond": 403},
        {"name": "api", "backend": "app"}])
    caller = dial(proxy)
    for target, answer in {"/ok": reply, "/late": lambda stream: reply(stream, status=NOT_FOUND),
                           "/early": lambda stream: stream.answer(b"", {**GRPC, "grpc-status": 9})}.items():
        call = unary(caller, target)
        answer(server.take())
        outcome(call)
    outcome(unary(caller, "/no"))
    page = caller.begin("GET", "/page")
    server.take().answer()
    page.read_all()
    assert sorted(proxy.access_lines(5)) == ["/early 200 9", "/late 200 5", "/no 403 7", "/ok 200 0",
                                             "/page 200 -"]
    expect(proxy, {'requests_total{code="403"}': 1, 'route_requests_total{route="api",code="2xx"}': 4,
                   'route_duration_seconds_count{route="api"}': 4})


FAILED_CHECKS = {
    "NOT_SERVING": lambda stream: reply(stream, b"\x08\x02"),
    "no status": lambda stream: reply(stream, b""),
    "an error after SERVING": lambda stream: reply(stream, SERVING, UNAVAILABLE),
    "UNIMPLEMENTED": lambda stream: stream.answer(b"", {**GRPC, "grpc-status": UNIMPLEMENTED}),
    "no message": lambda stream: stream.answer(b"", {**GRPC, "grpc-status": OK}),
    "no trailers": lambda stream: stream.answer(message(SERVING), GRPC),
    "half a message": lambda stream: stream.answer(message(SERVING)[:-1], GRPC, trailers={"grpc-status": OK}),
    "a web page": lambda stream: stream.answer(b"fine"),
    "a reset": lambda stream: stream.reset(CANCEL),
}


@pytest.mark.parametrize("service", [True, "shop.Orders", "s" * 200], ids=["server", "service", "long name"])
def test_only_serving_passes_a_health_check(start_h2, start_h2_proxy, service):
    server = start_h2()
    proxy = start_h2_proxy(server, backend={
        "health": {"grpc": service, "interval": "10ms", "timeout": "60s", "rise": 1, "fall": 1}})
    stream = server.take()
    assert {":method": "POST", ":path": "/grpc.health.v1.Health/Check", "te": "trailers",
            **GRPC}.items() <= stream.head.items()
    asked = {True: b"", "shop.Orders": b"\x0a\x0bshop.Orders", "s" * 200: b"\x0a\xc8\x01" + b"s" * 200}
    assert stream.read_all() == message(asked[service])

    def verdict(answer):
        """It is on the board by the time that the next check comes."""
        nonlocal stream
        answer(stream)
        stream = server.take()
        return pool_status(proxy)["servers"][0]["state"]

    for name, answer in FAILED_CHECKS.items() if service is True else []:
        assert verdict(answer) == "down", name
        assert verdict(lambda stream: reply(stream, SERVING)) == "up"
