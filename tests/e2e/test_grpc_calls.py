"""The life of a gRPC call, frame by frame: streaming, deadlines, limits, refusals and reloads."""
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import LEEWAY, SANITIZED, anonymous_rss, is_listening, is_running, wait_until
from harness.frames import CANCEL, DATA, HEADERS, LARGEST, NO_ERROR, REFUSED
from harness.grpc_calls import (DEADLINE_EXCEEDED, GRPC, NOT_FOUND, OK, RESOURCE_EXHAUSTED, UNAVAILABLE,
                                accept, begin_call, echo_messages, finish, message, outcome, read_message,
                                reply, seconds_left, unary)
from harness.http2_backend import echo
from harness.http2_fixtures import ONE_LOOP
from harness.queues import wait_for_load

pytest_plugins = ["harness.http2_fixtures"]

KIB, MIB = 1 << 10, 1 << 20
RULES = {"response_headers": {"set": {"X-Route": "$scheme"}, "remove": ["X-Secret"]}}


@pytest.fixture
def server(start_h2):
    return start_h2()


@pytest.fixture
def caller(server, start_h2_proxy, dial):
    return dial(start_h2_proxy(server))


def exchange(call, stream, word=b"word"):
    """Sends a message each way on a call that has been accepted."""
    call.send(message(word))
    assert read_message(stream) == word
    stream.send(message(word))
    assert read_message(call) == word


@pytest.mark.parametrize("kind", ["application/grpc", "application/grpc+proto"])
def test_a_call_streams_both_ways(server, caller, kind):
    call = begin_call(caller, fields={"content-type": kind, "note-bin": "AP8"})
    stream = accept(server.take())
    assert {"content-type": kind, "te": "trailers", "note-bin": "AP8"}.items() <= stream.head.items()
    assert call.status == 200 and not {"content-length", "grpc-timeout"} & stream.head.keys()
    exchange(call, stream)
    call.send(b"", end=True)
    stream.read_all()
    stream.send(message(b"last")).send_head({"grpc-status": NOT_FOUND, "grpc-message": "a%20b"}, end=True)
    assert read_message(call) == b"last" and call.trailers == {"grpc-status": "5", "grpc-message": "a%20b"}


@pytest.mark.parametrize("route", [{}, {**RULES, "compress": {"types": ["application/*"]}}],
                         ids=["bare", "rules"])
def test_a_reply_of_only_trailers_stays_one_frame(server, start_h2_proxy, dial, route):
    caller = dial(start_h2_proxy(server, route=route))
    for begin in unary, begin_call:
        call = begin(caller, fields={"accept-encoding": "gzip"})
        server.take().answer(b"", {**GRPC, "grpc-status": NOT_FOUND})
        assert (outcome(call), call.frames) == (NOT_FOUND, [HEADERS])


def test_trailers_after_no_message_stay_trailers(server, caller):
    call = unary(caller)
    finish(accept(server.take()), NOT_FOUND)
    assert (outcome(call), call.frames) == (NOT_FOUND, [HEADERS, HEADERS])


@pytest.mark.parametrize("resets", [True, False])
def test_a_server_that_finishes_first_ends_the_call(server, start_h2_proxy, dial, resets):
    proxy = start_h2_proxy(server)
    call = begin_call(dial(proxy)).send(message(b"more to come"))
    stream = reply(server.take())
    if resets:
        stream.reset(NO_ERROR)
    assert (outcome(call), call.body, call.wait_for_reset()) == (OK, message(b"answer"), NO_ERROR)
    wait_for_load(proxy, 0, 0)
    wait_until(lambda: not stream.is_open, "the server's stream to close")


def test_a_finished_reply_waits_for_a_slow_reader(server, start_h2_proxy, dial):
    call, data = begin_call(dial(start_h2_proxy(server), window=100)), os.urandom(10_000)
    stream = reply(server.take(), data)
    stream.reset(NO_ERROR)
    stream.link.ping()
    stream.link.drop()
    assert (outcome(call), call.body) == (OK, message(data))


@pytest.mark.parametrize("leave", [lambda call: call.reset(CANCEL), lambda call: call.link.drop()],
                         ids=["reset", "closed"])
def test_a_call_holds_its_slot_until_it_is_cancelled(server, start_h2_proxy, dial, leave):
    proxy = start_h2_proxy(server, backend={"slots": 1})
    call = unary(dial(proxy))
    for has_begun in False, True:
        stream = server.take()
        if has_begun:
            accept(stream).send(message(b"first"))
            read_message(call)
        waiting = unary(dial(proxy))
        wait_for_load(proxy, 1, 1)
        leave(call)
        assert stream.wait_for_reset() == CANCEL
        call = waiting
    reply(server.take())
    assert outcome(call) == OK


@ONE_LOOP
def test_every_unit_of_grpc_timeout_is_passed_on(server, caller):
    for text, seconds in [("2H", 7200), ("3M", 180), ("40S", 40), ("50000m", 50), ("99999999u", 99.999999),
                          ("99999999H", 99999999 * 3600)]:
        call = unary(caller, fields={"grpc-timeout": text})
        stream = reply(server.take())
        assert min(seconds, 86400) - 20 < seconds_left(stream) <= seconds and outcome(call) == OK
    for text in "1n", "0S":
        assert outcome(unary(caller, fields={"grpc-timeout": text})) == DEADLINE_EXCEEDED


@ONE_LOOP
def test_a_grpc_timeout_that_makes_no_sense_does_no_harm(start_h2, start_h2_proxy, dial):
    caller = dial(start_h2_proxy(start_h2(reply)))
    for text in "", "S", "5", "-1S", "1.5S", "9" * 30 + "H", "5x":
        assert outcome(unary(caller, fields={"grpc-timeout": text})) != DEADLINE_EXCEEDED


def test_the_deadline_ends_a_call_at_any_stage(start_h2, start_h2_proxy, dial):
    def script(stream):
        if stream.target == "/begun":
            accept(stream).send(message(b"first"))

    server = start_h2(script)
    proxy = start_h2_proxy(server, backend={"slots": 2}, log={"format": "$uri $status $grpc_status"})
    caller, started = dial(proxy), time.monotonic()
    calls = [begin_call(caller, target, {"grpc-timeout": f"{LEEWAY}S"}) for target in ("/begun", "/silent")]
    streams = [server.take(), server.take()]
    assert outcome(unary(caller, "/queued", {"grpc-timeout": "50m"})) == DEADLINE_EXCEEDED
    assert [outcome(call) for call in calls] == [DEADLINE_EXCEEDED] * 2
    assert time.monotonic() - started > LEEWAY - 0.1 and calls[0].frames == [HEADERS, DATA, HEADERS]
    assert [stream.wait_for_reset() for stream in streams] == [CANCEL] * 2 and len(server.requests) == 2
    assert sorted(proxy.access_lines(3)) == ["/begun 200 4", "/queued 504 4", "/silent 504 4"]


def test_the_server_is_told_what_is_left_after_the_queue_and_after_a_refusal(server, start_h2_proxy, dial):
    proxy = start_h2_proxy(server, backend={"slots": 1})
    caller = dial(proxy)
    unary(caller)
    first = server.take()
    call = unary(caller, fields={"grpc-timeout": "60S"})
    wait_for_load(proxy, 1, 1)
    time.sleep(0.1)  # The wait under test.
    reply(first)
    refused = server.take()
    time.sleep(0.1)
    refused.reset(REFUSED)
    assert 40 < seconds_left(reply(server.take())) < seconds_left(refused) - 0.05 < 59.9
    assert outcome(call) == OK


def test_a_call_may_be_large_quiet_and_slow(server, start_h2_proxy, dial):
    proxy = start_h2_proxy(server, backend={"response_timeout": "200ms"},
                           clients={"max_body": 100, "io_timeout": "200ms", "min_rate": "1MiB"})
    caller = dial(proxy, window=100)
    unanswered, quiet, unread = (begin_call(caller, f"/{index}") for index in range(3))
    streams = sorted((server.take() for _ in range(3)), key=lambda stream: stream.target)
    exchange(quiet, accept(streams[1]), bytes(1000))
    reply(streams[2], bytes(1000))
    unread.send(b"", end=True)
    time.sleep(0.7)  # The pause under test.
    exchange(quiet, streams[1])
    finish(streams[1])
    reply(streams[0])
    assert [outcome(call) for call in (unanswered, quiet, unread)] == [OK] * 3


@ONE_LOOP
@pytest.mark.parametrize("backend", ["old", {"app": 1, "old": 1}], ids=["http1", "mixed"])
def test_no_call_is_exempt_where_a_backend_has_http1(server, start_h2_proxy, start_backend, dial, backend):
    old = start_backend()
    proxy = start_h2_proxy(server, backends={"old": old.address}, routes=[{"backend": backend}],
                           clients={"max_body": 100, "io_timeout": "200ms"})
    caller = dial(proxy)
    with proxy.paused_worker():
        large = [unary(caller, data=bytes(200)) for _ in range(8)]
    assert {outcome(call) for call in large} == {RESOURCE_EXHAUSTED}
    assert outcome(begin_call(caller)) == UNAVAILABLE and not server.requests and not old.requests


@ONE_LOOP
def test_only_a_call_is_exempt(start_h2, start_h2_proxy, dial):
    proxy = start_h2_proxy(start_h2(echo), clients={"max_body": 100})
    caller = dial(proxy)
    for method, kind in [("PUT", "application/grpc"), ("POST", "application/grpc-web"),
                         ("POST", "application/grpc-web+proto"), ("POST", "application/grpcx")]:
        assert caller.begin(method, "/", {"content-type": kind}, False).send_last(bytes(200)).status == 413
    assert proxy.ask("POST", "/", GRPC, bytes(200)).status == 413
    web = caller.begin("POST", "/", {"content-type": "application/grpc-web", "grpc-timeout": "1n"}, False)
    assert web.send(message(b"x"), end=True).read_all() == message(b"x")


@ONE_LOOP
def test_stream_timeout_counts_messages_either_way_but_no_pings(server, start_h2_proxy, dial):
    caller = dial(start_h2_proxy(server, backend={"stream_timeout": f"{LEEWAY}s"}))
    up, down, pinged, unanswered = (begin_call(caller, f"/{index}") for index in range(4))
    streams = sorted((server.take() for _ in range(4)), key=lambda stream: stream.target)
    for stream in streams[:3]:
        accept(stream)

    def tick():
        up.send(message(b"up"))
        streams[1].send(message(b"down"))
        caller.ping()
        streams[2].link.ping()
        return pinged.has_ended and unanswered.has_ended

    wait_until(tick, "the silent calls to end")
    for stream in streams[:2]:
        finish(stream)
    assert [outcome(call) for call in (up, down, pinged, unanswered)] == [OK, OK, UNAVAILABLE, UNAVAILABLE]
    assert [stream.wait_for_reset() for stream in streams[2:]] == [CANCEL] * 2


def test_stalled_calls_hold_up_no_other_and_take_little_memory(server, start_h2_proxy, dial):
    proxy = start_h2_proxy(server)
    caller, [worker] = dial(proxy, window=64 * KIB), proxy.worker_pids()
    before = anonymous_rss(worker)
    calls = [begin_call(caller, f"/{index}") for index in range(8)]
    streams = sorted((accept(server.take()) for _ in calls), key=lambda stream: stream.target)
    with ThreadPoolExecutor(16) as pool:
        assert max(pool.map(lambda stream: stream.fill(32 * MIB), calls + streams)) < 8 * MIB
        assert SANITIZED or anonymous_rss(worker) - before < 16 * MIB
        assert proxy.spool_bytes() == 0
        server.script, large = echo_messages, os.urandom(2 * MIB)
        other = begin_call(caller)
        pool.submit(other.send, large, True)
        assert (outcome(other), other.body) == (OK, large) and len(server.links) == 1
    calls[0].send(b"", end=True)
    assert len(streams[0].read_all()) == calls[0].sent
    finish(streams[0])
    assert (outcome(calls[0]), len(calls[0].body)) == (OK, streams[0].sent)


def test_a_client_that_stops_reading_its_connection_is_cut_off(server, start_h2_proxy, dial):
    proxy = start_h2_proxy(server, clients={"io_timeout": "200ms", "min_rate": "100MiB"})
    caller = dial(proxy, window=LARGEST, receive_buffer=16384)
    unary(caller)
    stream = accept(server.take())
    caller.reading.clear()
    with pytest.raises(ConnectionError):
        stream.send(bytes(32 * MIB))
    assert stream.reset_code == CANCEL


@ONE_LOOP
def test_a_call_that_is_not_read_gives_way_when_its_slot_is_needed(server, start_h2_proxy, dial):
    proxy = start_h2_proxy(server, backend={"slots": 1}, clients={"io_timeout": "200ms"})
    unary(dial(proxy, window=100))
    stream, server.script = accept(server.take()), reply
    stream.fill(32 * MIB)
    assert outcome(unary(dial(proxy))) == OK and stream.wait_for_reset() == CANCEL


@pytest.mark.parametrize("refuse", [lambda stream: stream.reset(REFUSED),
                                    lambda stream: stream.link.go_away(0)], ids=["REFUSED_STREAM", "GOAWAY"])
def test_a_refused_call_is_sent_again_from_its_start(server, caller, refuse):
    start = os.urandom(256 * KIB)
    call = begin_call(caller).send(start[:100])
    stream = server.take()
    call.send(start[100:])
    stream.read_exactly(len(start))
    refuse(stream)
    again = server.take()  # Until proxyd has seen the refusal, one more byte would make the call too large.
    call.send(b"rest", end=True)
    assert again.read_all() == start + b"rest"
    reply(again)
    assert outcome(call) == OK and len(server.requests) == 2


@ONE_LOOP
def test_unless_it_is_too_large(server, caller):
    call = begin_call(caller).send(bytes(256 * KIB + 1))
    stream = server.take()
    stream.read_exactly(call.sent)
    stream.reset(REFUSED)
    assert outcome(call) == UNAVAILABLE and len(server.requests) == 1


@ONE_LOOP
def test_or_too_old(server, caller):
    call = begin_call(caller).send(bytes(10))
    stream = server.take()
    stream.read_exactly(call.sent)
    # Another call's deadline shows that the time has passed on proxyd's own clock.
    assert outcome(begin_call(caller, "/clock", {"grpc-timeout": "2200m"})) == DEADLINE_EXCEEDED
    stream.reset(REFUSED)
    assert outcome(call) == UNAVAILABLE and [each.target for each in server.requests[1:]] == ["/clock"]


@pytest.mark.parametrize("route", [{}, RULES], ids=["bare", "rules"])
def test_a_call_outlasts_reloads(server, start_h2_proxy, dial, route):
    proxy = start_h2_proxy(server, route=route, log={"format": "$uri $status $grpc_status"})
    caller = dial(proxy)
    begun, stream = begin_call(caller, "/begun"), accept(server.take())
    unanswered, other = begin_call(caller, "/unanswered"), server.take()
    exchange(begun, stream)
    for changes in {"backends": {"app": {"slots": 9}}}, {"backends": None, "routes": [{"respond": 404}]}, {}:
        proxy.reload(changes)
        exchange(begun, stream)
    stream.send_head({"grpc-status": NOT_FOUND, "x-secret": "s", "note": "n"}, end=True)
    reply(other)
    assert (outcome(begun), outcome(unanswered), begun.trailers["note"]) == (NOT_FOUND, OK, "n")
    assert unanswered.head.get("x-route") == ("http" if route else None)
    assert ("x-secret" in begun.trailers) == (not route)
    assert sorted(proxy.access_lines(2)) == ["/begun 200 5", "/unanswered 200 0"]


def test_a_call_outlasts_an_upgrade_and_a_quit(server, start_h2_proxy, dial):
    proxy = start_h2_proxy(server)
    [old] = proxy.worker_pids()
    first, old_stream = begin_call(dial(proxy)), accept(server.take())
    assert proxy.ctl("upgrade").returncode == 0
    first.link.wait(lambda: first.link.goaway_code is not None, "GOAWAY")
    exchange(first, old_stream)
    finish(old_stream)
    assert outcome(first) == OK
    first.link.close()
    wait_until(lambda: not is_running(old), "the old worker to exit")
    second, stream = begin_call(dial(proxy)), accept(server.take())
    proxy.signal(signal.SIGTERM)
    wait_until(lambda: not is_listening(proxy.port), "the listener to close")
    exchange(second, stream)
    finish(stream)
    assert outcome(second) == OK
    second.link.close()
    assert proxy.wait_exit() == 0


@ONE_LOOP
@pytest.mark.parametrize("command, limit", [("upgrade", "drain_timeout"), ("quit", "shutdown_timeout")])
def test_but_only_for_so_long(server, start_h2_proxy, dial, command, limit):
    proxy = start_h2_proxy(server, **{limit: "100ms"})
    call, stream = begin_call(dial(proxy)), accept(server.take())
    exchange(call, stream)
    assert proxy.ctl(command).returncode == 0
    assert call.link.wait_closed() and stream.link.wait_closed()
    assert call.blocks[-1].get("grpc-status") != "0"
    assert command != "quit" or proxy.wait_exit() == 0
