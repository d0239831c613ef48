"""What is particular to HTTP/2, frame by frame: flow control, floods, deadlines and GOAWAY."""
import os
import signal
import socket
import subprocess

import pytest
from harness import LEEWAY, LOOP_DISPATCH, PATIENCE, Gate, echo, replies, response, wait_until
from harness.frames import (ACK, CALM, CANCEL, CONTINUATION, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS,
                            INTERNAL, LARGEST, NO_ERROR, PADDED, PING, PREFACE, REFUSED, RESET, SETTINGS,
                            WINDOW, block, frame, head, initial_window, number, post)
from harness.queues import wait_for_load

pytestmark = LOOP_DISPATCH

MIB = 1 << 20


def sized(peer, request):
    """/N gets N bytes."""
    peer.send(response(bytes(int(request.target[1:]))))


def test_a_request_reaches_the_backend_as_http1(start_backend, start_proxy, connect):
    backend = start_backend(replies(response(b"hi", {"X-Mixed-Case": "Yes", "Keep-Alive": "timeout=5"})))
    proxy = start_proxy(backend)
    wire = connect(proxy).send(head(1, "/x?y", [("cookie", "a=1"), ("te", "trailers"), ("cookie", "b=2")]))
    assert wire.answer() == (200, b"hi")
    assert wire.heads[1][0]["x-mixed-case"] == "Yes" and "keep-alive" not in wire.heads[1][0]
    seen = backend.requests[0]
    assert (seen.line, seen["host"], seen["te"]) == ("GET /x?y HTTP/1.1", "a.test", "trailers")
    assert seen.all("cookie") == ["a=1; b=2"]
    assert '"GET /x?y HTTP/2.0" 200' in proxy.access_lines()[0]


def test_the_preface_may_come_a_byte_at_a_time(site, connect):
    wire = connect(site[0], greet=False)
    wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in PREFACE + frame(SETTINGS) + head(1, "/slow"):
        wire.send(bytes([byte]))
    assert wire.answer() == (200, b"/slow")


def test_a_listener_can_do_without(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    proxy.reload({"listeners": [{"address": f"127.0.0.1:{proxy.port}", "http2": False}]})
    assert proxy.connect().send(PREFACE).read_response().status == 505


def test_head_keeps_its_length_and_has_no_body(site, connect):
    wire = connect(site[0]).send(head(1, "/four", method="HEAD"))
    assert wire.answer() == (200, b"") and wire.heads[1][0]["content-length"] == "5"


def test_interim_responses_and_trailers_pass_both_ways(start_backend, start_proxy, connect):
    backend = start_backend(replies(
        response(None, {"Link": "</a>"}, 103) + response(None, {"Transfer-Encoding": "chunked"})
        + b"2\r\nok\r\n0\r\nX-Sum: 2\r\n\r\n"))
    wire = connect(start_proxy(backend, route={"buffer_request": False}))
    wire.send(post(fields=[("expect", "100-continue")])).until(HEADERS)
    wire.send(frame(DATA, 0, 1, b"abc"), frame(HEADERS, END_HEADERS | END_STREAM, 1, block([("x-sum", "1")])))
    assert wire.answer() == (200, b"ok")
    assert [each.get(":status") for each in wire.heads[1]] == ["100", "103", "200", None]
    assert wire.heads[1][-1] == {"x-sum": "2"}
    assert (backend.requests[0].body, backend.requests[0].trailers) == (b"abc", [("x-sum", "1")])


def test_a_body_cut_short_is_a_reset(start_backend, start_proxy, connect):
    unfinished = response(None, {"Transfer-Encoding": "chunked"}) + b"2\r\nok\r\n"
    backend = start_backend(replies(unfinished, close=True))
    wire = connect(start_proxy(backend)).send(head())
    assert wire.error() == (RESET, INTERNAL) and not wire.ended


def test_an_early_response_is_followed_by_a_harmless_reset(start_backend, start_proxy, connect):
    wire = connect(start_proxy(start_backend(), clients={"max_body": 10}))
    wire.send(post(), frame(DATA, 0, 1, bytes(11)))
    assert wire.answer()[0] == 413 and wire.error() == (RESET, NO_ERROR)
    assert wire.send(frame(DATA, 0, 1, b"crossed"), head(3)).answer(3)[0] == 200


REFUSED_REQUESTS = {
    "other host": (head(fields=[("host", "b.test")]), 400),
    "fragment": (head(path="/a#b"), 400),
    "expectation": (head(fields=[("expect", "more")]), 417),
    "large list": (head(fields=[(f"x-{n}", "a" * 8000) for n in range(9)]), 431),
    "many fields": (head(fields=[("x", "a")] * 1025), 431),
    "connect": (frame(HEADERS, END_HEADERS, 1, block([(":method", "CONNECT"), (":authority", "a:1")])), 501),
}


@pytest.mark.parametrize("case", REFUSED_REQUESTS)
def test_a_refused_request_costs_only_its_stream(site, connect, case):
    frames, status = REFUSED_REQUESTS[case]
    wire = connect(site[0]).send(frames, head(3, "/next"))
    assert wire.answer(1)[0] == status and wire.answer(3) == (200, b"/next")
    assert [seen.target for seen in site[1].requests] == ["/next"]


FLOODS = {
    "pings": frame(PING, payload=bytes(8)) * 2000,
    "settings": frame(SETTINGS) * 2000,
    "unknown frames": frame(0xf0) * 2000,
    "empty data": post() + frame(DATA, 0, 1) * 2000,
    "only padding": post() + frame(DATA, PADDED, 1, b"\1\0") * 2000,
    "continuations": frame(HEADERS, 0, 1) + frame(CONTINUATION, 0, 1) * 2000,
    "resets": b"".join(post(n) + frame(RESET, 0, n, number(CANCEL)) for n in range(1, 1600, 2)),
    "provoked resets": b"".join(head(n, fields=[("X", "a")]) for n in range(1, 1600, 2)),
}


@pytest.mark.parametrize("case", FLOODS)
def test_a_flood_ends_the_connection(site, connect, case):
    wire = connect(site[0]).send(FLOODS[case])
    assert wire.until(GOAWAY).payload[4:8] == number(CALM)
    assert wire.read() is None
    site[0].wait_for_log(r"see listeners\[\]\.http2")


def test_streams_past_the_limit_are_refused(site, connect):
    wire = connect(site[0]).send(*(post(n) for n in range(1, 259, 2)))
    assert wire.until(RESET) == (RESET, 0, 257, number(REFUSED))


def test_streams_count_against_the_workers_memory(start_backend, start_proxy, connect):
    proxy = start_proxy(start_backend(), buffers={"memory": "1MiB"})
    heavy = [post(n, fields=[("x", "a" * 30000)]) for n in range(1, 200, 2)]
    first = connect(proxy).send(*heavy, frame(PING, payload=bytes(8)))
    first.until(PING)
    assert connect(proxy).send(*heavy[:4]).error() == (RESET, REFUSED)
    assert connect(proxy).send(head()).answer()[0] == 200


@pytest.fixture
def crowd_memory(start_proxy, connect):
    """Stream 1 begins first. Then more streamed bodies come than memory holds, and all end."""
    def start(server, backend, **buffers):
        proxy = start_proxy(server, backend=backend, route={"buffer_request": False},
                            buffers={"memory": "256KiB", **buffers})
        wire = connect(proxy).send(post(1), frame(PING, payload=bytes(8)))
        wire.until(PING)
        bodies = {stream: os.urandom(48_000) for stream in range(3, 19, 2)}
        wire.send(*map(post, bodies), frame(PING, payload=bytes(8))).until(PING)
        for stream, body in bodies.items():
            wire.send(*(frame(DATA, 0, stream, body[at:at + 16_000]) for at in range(0, len(body), 16_000)))
        wire.send(*(frame(DATA, END_STREAM, stream, b"end") for stream in (1, *bodies)))
        return wire, {stream: body + b"end" for stream, body in {1: b"", **bodies}.items()}
    return start


ONE_SLOT = {"slots": 1, "queue": {"timeout": "10m"}}


def test_queued_uploads_that_fill_memory_do_not_stall_the_slots_holder(start_backend, crowd_memory):
    backend = start_backend()
    wire, bodies = crowd_memory(backend, ONE_SLOT)
    assert all(wire.answer(stream) == (200, body) for stream, body in bodies.items())


def test_queued_uploads_that_fill_the_disk_too_are_refused(start_backend, crowd_memory):
    backend = start_backend()
    wire, bodies = crowd_memory(backend, ONE_SLOT, disk="10KiB")
    while wire.ended != set(bodies):
        wire.read()
    statuses = {stream: int(wire.heads[stream][-1][":status"]) for stream in bodies}
    assert statuses[1] == 200 and set(statuses.values()) == {200, 503}
    assert all(wire.bodies[stream] == bodies[stream] for stream in bodies if statuses[stream] == 200)


def test_uploads_that_a_busy_server_does_not_take_stall_no_other(start_backend, crowd_memory):
    backend = start_backend(backlog=0, accepting=False)
    wire, _ = crowd_memory(backend, {"connect_timeout": "10m"})
    assert wire.send(frame(PING, payload=b"is read?")).until(PING).payload == b"is read?"


def test_uploads_set_aside_get_no_more_window_until_they_are_sent(start_backend, start_proxy, connect):
    proxy = start_proxy(start_backend(), backend=ONE_SLOT, route={"buffer_request": False},
                        buffers={"memory": "256KiB"})
    ping, streams, piece = frame(PING, payload=bytes(8)), range(3, 19, 2), os.urandom(16_000)
    wire = connect(proxy).send(post(1), ping)
    wire.until(PING)
    wire.send(*map(post, streams), ping).until(PING)
    wire.send(*(frame(DATA, 0, stream, piece) * 4 for stream in streams))
    wait_until(proxy.spool_bytes, "bodies to be set aside")
    for _ in range(2):
        wire.send(ping)
        while (got := wire.read()).kind != PING:
            assert got.kind != WINDOW or got.stream not in streams
    wire.send(frame(DATA, END_STREAM, 1))
    waiting = set(streams)
    while waiting:
        if (stream := wire.until(WINDOW).stream) in waiting:
            waiting.remove(stream)
            wire.send(frame(DATA, END_STREAM, stream, piece))
    assert all(wire.answer(stream) == (200, piece * 5) for stream in streams)


def test_a_whole_body_keeps_its_slot_though_its_stream_is_reset_unended(start_backend, start_proxy, connect):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, backend=ONE_SLOT, route={"buffer_request": False})
    wire = connect(proxy).send(post(1, fields=[("content-length", "2")]), frame(DATA, 0, 1, b"ab"))
    backend.wait_for_requests()
    wire.send(frame(RESET, 0, 1, number(CANCEL)), head(3, "/next"))
    wait_for_load(proxy, 1, 1)
    gate.open()
    assert wire.answer(3) == (200, b"/next")


def test_a_lone_queued_upload_leaves_its_connection_usable(start_backend, start_proxy, connect, folder):
    (folder / "file").write_text("text")
    routes = [{"path": "/file", "files": str(folder)}, {"backend": "app", "buffer_request": False}]
    gate = Gate()
    proxy = start_proxy(start_backend(gate), backend=ONE_SLOT, buffers={"memory": "64KiB"}, routes=routes)
    proxy.connect().begin()
    wait_until(lambda: gate.held, "the slot to be taken")
    wire = connect(proxy).send(post(1), *[frame(DATA, 0, 1, bytes(16_000))] * 4)
    for _ in range(3):
        wire.send(frame(PING, payload=bytes(8))).until(PING)
    wire.send(frame(RESET, 0, 1, number(CANCEL)), head(3, "/file"))
    assert wire.answer(3) == (200, b"text")


def test_a_body_that_nobody_will_read_is_not_spooled(start_proxy, start_backend, connect, folder):
    (folder / "file").write_text("text")
    proxy = start_proxy(start_backend(), buffers={"memory": "1KiB"}, routes=[{"files": str(folder)}])
    wire = connect(proxy).send(head(1, "/file", end=False), frame(DATA, END_STREAM, 1, bytes(3000)))
    assert wire.answer() == (200, b"text")


def test_a_response_follows_its_window(site, connect):
    wire = connect(site[0], window=0).send(head(1, "/abc"))
    wire.until(HEADERS)
    assert wire.send(initial_window(1)).until(DATA).payload == b"/"
    assert wire.send(initial_window(0), frame(WINDOW, 0, 1, number(2))).until(DATA).payload == b"a"
    assert wire.send(frame(WINDOW, 0, 1, number(2))).answer() == (200, b"/abc")


def test_a_stalled_stream_holds_up_no_other_and_is_reset_alone(start_backend, start_proxy, connect):
    proxy = start_proxy(start_backend(sized), clients={"io_timeout": LEEWAY})
    wire = connect(proxy, window=1000).send(head(1, f"/{4 * MIB}"), head(3, "/900"))
    assert wire.answer(3) == (200, bytes(900))
    assert wire.until(RESET) == (RESET, 0, 1, number(CANCEL))
    assert wire.send(head(5, "/5")).answer(5)[0] == 200
    proxy.wait_for_log("clients.io_timeout")


def test_an_end_that_waits_for_a_window_has_a_deadline(start_backend, start_proxy, connect):
    backend = start_backend(replies(response(None, {"Transfer-Encoding": "chunked"})))
    wire = connect(start_proxy(backend, clients={"io_timeout": LEEWAY}), window=0).send(head(1))
    wire.until(HEADERS)
    backend.peers[0].send(b"0\r\n\r\n")
    assert wire.until(RESET).stream == 1


def test_bodies_sent_to_a_file_cannot_stop_the_clock(start_daemon, connect, folder):
    (folder / "a").write_bytes(bytes(100))
    proxy = start_daemon({"routes": {"files": str(folder)}, "buffers": {"memory": "1MiB"},
                          "clients": {"io_timeout": LEEWAY}})
    wire = connect(proxy, window=0)
    for stream in range(1, 60, 2):
        wire.send(head(stream, "/a", end=False), frame(DATA, 0, stream, bytes(16000)) * 3)
    assert wire.until(RESET).payload == number(CANCEL)


def test_a_huge_response_holds_up_no_other(start_backend, start_proxy, connect):
    backend = start_backend(sized)
    wire = connect(start_proxy(backend)).send(head(1, f"/{64 * MIB}"))
    wire.until(DATA)
    wire.send(head(3, f"/{MIB}"))
    backend.wait_for_requests(2)
    assert len(wire.answer(3)[1]) == MIB and 1 not in wire.ended
    assert len(wire.answer(1)[1]) == 64 * MIB


@pytest.mark.parametrize("shut", ["socket", "window"])
def test_a_client_that_takes_nothing_is_closed(start_backend, start_proxy, connect, shut):
    proxy = start_proxy(start_backend(sized), clients={"io_timeout": "500ms", "min_rate": "10MiB"})
    wire = connect(proxy, greet=shut == "socket")
    if shut == "window":
        wire.send(PREFACE, initial_window(LARGEST))
    wire.send(head(1, f"/{16 * MIB}"))
    proxy.wait_for_log("clients.(io_timeout|min_rate)")
    proxy.wait_for_connections(0)


def test_an_upload_that_nothing_reads_gets_no_more_window(start_backend, start_proxy, connect):
    gate = Gate()
    proxy = start_proxy(start_backend(gate), backend={"slots": 1}, route={"buffer_request": False})
    wire = connect(proxy).send(head(1))
    wait_until(lambda: gate.held)
    wire.send(post(3), frame(DATA, 0, 3, bytes(16000)) * 4)
    for _ in range(2):
        wire.send(frame(PING, payload=bytes(8)))
        while (got := wire.read()).kind != PING:
            assert (got.kind, got.stream) != (WINDOW, 3)
    gate.open()
    assert wire.until(WINDOW).stream == 3
    assert wire.send(frame(DATA, END_STREAM, 3)).answer(3) == (200, bytes(64000))


def test_a_stalled_upload_gets_408(start_backend, start_proxy, connect):
    wire = connect(start_proxy(start_backend(), clients={"io_timeout": "300ms"})).send(post())
    assert wire.answer()[0] == 408


@pytest.mark.parametrize("frames", [PREFACE[:20], PREFACE + frame(SETTINGS) + frame(HEADERS, 0, 1)],
                         ids=["preface", "head"])
def test_what_is_unfinished_times_out(start_backend, start_proxy, connect, frames):
    proxy = start_proxy(start_backend(), clients={"header_timeout": "300ms"})
    with proxy.paused_worker():
        wire = connect(proxy, greet=False).send(frames)
    assert wire.error() == (GOAWAY, NO_ERROR) and wire.read() is None
    proxy.wait_for_log("clients.header_timeout")


def test_pings_do_not_keep_an_idle_connection(start_backend, start_proxy, connect):
    proxy = start_proxy(start_backend(), clients={"idle_timeout": "500ms"})
    with proxy.paused_worker():
        wire = connect(proxy).send(head())
    wire.answer()
    ping = frame(PING, payload=bytes(8))
    last = wait_until(lambda: (got := wire.send(ping).until(PING, GOAWAY)).kind == GOAWAY and got)
    assert last.payload == number(1) + number(NO_ERROR)


def test_quit_says_goaway_twice_and_loses_no_request(start_backend, start_proxy, connect):
    gate = Gate()
    proxy = start_proxy(start_backend(gate))
    wire = connect(proxy).send(head(1, "/before"))
    wait_until(lambda: gate.held)
    proxy.signal(signal.SIGTERM)
    assert wire.until(GOAWAY, PING).payload == number(LARGEST) + number(NO_ERROR)
    # gRPC's client writes a ping's answer ahead of the requests that it has already queued.
    wire.send(head(3, "/crossed"), frame(PING, ACK, 0, wire.until(PING).payload), head(5, "/overtaken"))
    wire.send(frame(PING, ACK, 0, wire.until(GOAWAY, PING).payload))
    assert wire.until(GOAWAY).payload == number(5) + number(NO_ERROR)
    gate.open()
    assert [wire.answer(stream) for stream in (1, 3, 5)] == [
        (200, b"/before"), (200, b"/crossed"), (200, b"/overtaken")]
    assert wire.read() is None
    wire.close()
    assert proxy.wait_exit() == 0


@pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "streamed"])
def test_h2load_sends_large_bodies_side_by_side(start_backend, start_proxy, folder, buffered):
    body = os.urandom(3 * MIB)
    (folder / "body").write_bytes(body)
    backend = start_backend(echo)
    proxy = start_proxy(backend, route={"buffer_request": buffered}, buffers={"memory": "2MiB"})
    output = subprocess.run(["h2load", "-n12", "-c2", "-m6", "-d", folder / "body", proxy.url],
                            capture_output=True, text=True, timeout=PATIENCE).stdout
    assert "12 2xx" in output and f"({12 * len(body)}) data" in output
    assert all(seen.body == body for seen in backend.requests)
