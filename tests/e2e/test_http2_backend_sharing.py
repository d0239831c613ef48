"""Clients share connections to a backend with `protocol: http2`, and none may harm another by that."""
import signal
import socket
from pathlib import Path

import pytest
from harness import LEEWAY, is_listening, wait_until
from harness.frames import (CALM, CANCEL, INITIAL_WINDOW, INTERNAL, LARGEST, MAX_LIST, NO_ERROR, PROTOCOL,
                            REFUSED)
from harness.grpc_calls import OK, UNAVAILABLE, accept, begin_call, message, outcome, reply, unary
from harness.http2_backend import echo
from harness.http2_fixtures import ONE_LOOP
from harness.queues import pool_status, wait_for_load

pytest_plugins = ["harness.http2_fixtures"]
pytestmark = ONE_LOOP

KIB = 1 << 10
FIRST_WINDOW, CONNECTION_WINDOW = 16 * KIB, 65_535
LARGE_FIELD = {"Cookie": "x" * 8 * KIB}


def states(proxy):
    return [server["state"] for server in pool_status(proxy)["servers"]]


def close_connection(stream):
    stream.link.go_away(stream.id, CALM).drop()


def close_before_stream(stream):
    """As HAProxy does when it cannot decode a head."""
    stream.link.go_away(max(stream.id - 2, 0), PROTOCOL).drop()


def with_trailers(client):
    client.begin_unsized().send_body(b"part")
    client.end_body({"X-Sum": "1"})
    return client


RISKY = {
    "not base64": lambda client: client.begin(fields={"Note-Bin": "!!!"}),
    "base64 with bits left over": lambda client: client.begin(fields={"Note-Bin": "AB"}),
    "trailers": with_trailers,
    "large field": lambda client: client.begin(fields=LARGE_FIELD),
    "large target": lambda client: client.begin(target="/?" + "x" * 7500),
    "large head": lambda client: client.begin(fields={f"X-{index}": "x" * 4 * KIB for index in range(5)}),
    "many fields": lambda client: client.begin(fields={f"X-{index}": "x" for index in range(101)}),
    "target that is not ASCII": lambda client: client.begin(target="/café".encode().decode("latin-1")),
    "control character": lambda client: client.begin(fields={"X-Note": "\vx\f"}),
}


@pytest.mark.parametrize("kind", RISKY)
def test_a_risky_request_has_a_connection_of_its_own(start_h2, start_h2_proxy, kind):
    server = start_h2()
    proxy = start_h2_proxy(server, route={"buffer_request": False}, backend={"retries": 0})
    earlier = proxy.connect().begin("POST", "/earlier")
    shared = server.take()
    client = RISKY[kind](proxy.connect())
    risky, server.script = server.take(), echo
    assert risky.link is not shared.link
    close_connection(risky)
    echo(shared)
    assert (client.read_response().status, earlier.read_response().body) == (502, b"/earlier")


def test_no_later_request_joins_it(start_h2, start_h2_proxy):
    server = start_h2()
    proxy = start_h2_proxy(server)
    client = proxy.connect().begin(fields=LARGE_FIELD)
    risky, server.script = server.take(), echo
    assert proxy.get().status == 200 and server.take().link is not risky.link
    echo(risky)
    assert client.read_response().status == 200 and risky.link.wait_closed()
    assert risky.link.goaway_code == 0 and risky.link.was_reset, "a FIN would leave a port in TIME_WAIT"


@pytest.mark.parametrize("body", [None, b"form"], ids=["GET", "POST"])
def test_a_client_that_cancels_leaves_no_port_in_time_wait(start_h2, start_h2_proxy, body):
    server = start_h2()
    client = start_h2_proxy(server).connect().begin("POST" if body else "GET", "/", LARGE_FIELD, body)
    risky = server.take()
    risky.read_all()
    risky.send_head({":status": 200}).send(b"part")
    assert next(client.body_pieces(client.read_head())) == b"part"
    # The server's kernel then delays its acknowledgement of RST_STREAM, as it does on a busy connection.
    server.peers[0].socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
    client.reset()
    assert risky.link.wait_closed() and risky.link.was_reset


def is_connected_to(server):
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return any(row[2].endswith(f":{server.port:04X}") and row[3] == "01" for row in rows)


def test_an_accepted_upload_arrives_whole_though_its_client_leaves(start_h2, start_h2_proxy):
    """The kernel has the end of the body, and a reset would discard it."""
    server = start_h2(lambda stream: stream.send_head({":status": 200}).send(b"part"), pauses_at_head=True,
                      receive_buffer=4096)
    body = bytes(30_000)
    proxy = start_h2_proxy(server, backend={"keepalive": "0s"})
    client = proxy.connect().begin("POST", body=body)
    assert client.read_head().status == 200
    client.reset()
    wait_until(lambda: not is_connected_to(server), "proxyd to end the connection")
    stream = server.take()
    stream.link.reading.set()
    assert stream.link.wait_closed() and (stream.body, stream.has_ended) == (body, True)


def start_slow_reader(start_h2):
    """Its windows are open, but it reads no body until told to. So the body waits in proxyd's kernel."""
    return start_h2(settings={INITIAL_WINDOW: LARGEST}, pauses_at_head=True, receive_buffer=4096)


def unsent_to(server):
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return sum(int(row[4].partition(":")[0], 16) for row in rows if row[2].endswith(f":{server.port:04X}"))


def answer_early(server, proxy, body, end):
    client = proxy.connect().begin("POST", body=body)
    stream = server.take()
    wait_until(lambda: unsent_to(server) > len(body) - 8 * KIB, "the kernel to take the body")
    stream.send_head({":status": 202}).send(b"part", end)
    assert client.read_head().status == 202
    client.reset()
    return stream


@pytest.mark.parametrize("end", [True, False], ids=["answered", "answering"])
def test_a_quit_waits_for_the_end_of_an_accepted_upload(start_h2, start_h2_proxy, end):
    server, body = start_slow_reader(start_h2), bytes(66 * KIB)
    proxy = start_h2_proxy(server)
    stream = answer_early(server, proxy, body, end)
    wait_for_load(proxy, 1, 0)
    proxy.signal(signal.SIGTERM)
    wait_until(lambda: not is_listening(proxy.port), "the listener to close")
    stream.link.reading.set()
    assert stream.read_all() == body
    if not end:
        stream.send(b"", end=True)
    assert proxy.wait_exit() == 0 and "[error]" not in proxy.log()


def test_an_accepted_upload_that_the_server_never_takes_is_logged(start_h2, start_h2_proxy):
    server = start_slow_reader(start_h2)
    proxy = start_h2_proxy(server, backend={"response_timeout": f"{LEEWAY}s"})
    stream = answer_early(server, proxy, bytes(66 * KIB), end=True)
    proxy.wait_for_log("has only part of a request: the backend answered early, and stopped reading")
    wait_for_load(proxy, 0, 0)
    stream.link.reading.set()


def test_a_quiet_response_is_not_waited_for_once_its_client_has_left(start_h2, start_h2_proxy):
    server, body = start_slow_reader(start_h2), bytes(66 * KIB)
    proxy = start_h2_proxy(server, backend={"eject": 1, "response_timeout": "1m"})
    stream = answer_early(server, proxy, body, end=False)
    stream.link.reading.set()
    assert stream.read_all() == body and stream.wait_for_reset() == CANCEL
    wait_for_load(proxy, 0, 0)
    assert states(proxy) == ["up"] and "[error]" not in proxy.log()


def test_a_server_may_decline_the_end_of_an_upload_that_is_on_its_way(start_h2, start_h2_proxy):
    server = start_slow_reader(start_h2)
    proxy = start_h2_proxy(server, backend={"response_timeout": "1m"})
    stream = answer_early(server, proxy, bytes(66 * KIB), end=True)
    stream.reset(NO_ERROR)
    wait_for_load(proxy, 0, 0)
    stream.link.drop()
    assert "[error]" not in proxy.log()


def test_requests_that_are_safe_still_share(start_h2, start_h2_proxy, dial):
    server = start_h2(echo, settings={MAX_LIST: 64 * KIB})
    proxy = start_h2_proxy(server)
    for fields in LARGE_FIELD, LARGE_FIELD, *({"Note-Bin": each} for each in ("", "AA", "AA==", "AP8=")):
        assert proxy.get(fields=fields).status == 200 and server.take()
    server.script = None
    call = begin_call(dial(proxy)).send(message(b"word")).send_head({"note": "dropped"}, end=True)
    stream = server.take()
    assert (stream.trailers, stream.body) == ({}, message(b"word"))
    reply(stream)
    assert outcome(call) == OK and len(server.links) == 1


def test_a_dropped_request_is_retried_on_a_connection_of_its_own(start_h2, start_h2_proxy, dial):
    server = start_h2(lambda stream: stream.link is server.links[0] and stream.id == 3 and stream.link.drop())
    caller = dial(start_h2_proxy(server))
    asked = [caller.begin(target=target) for target in ("/fatal", "/other")]
    assert server.take().link is server.take().link
    again = {stream.target: stream for stream in (server.take(), server.take())}
    server.script = echo
    assert caller.begin(target="/later").read_all() == b"/later"
    assert [len(link.streams) for link in server.links] == [2, 1, 1, 1]
    close_connection(again["/fatal"])
    echo(again["/other"])
    assert asked[1].read_all() == b"/other"


def test_so_is_a_request_that_a_goaway_with_an_error_refused(start_h2, start_h2_proxy):
    server = start_h2()
    proxy = start_h2_proxy(server)
    client = proxy.connect().begin("POST", "/fatal")
    close_before_stream(server.take())
    again, server.script = server.take(), echo
    assert proxy.get().status == 200 and server.take().link is not again.link
    echo(again)
    assert client.read_response().body == b"/fatal"


def test_a_lost_connection_counts_once_towards_ejection(start_h2, start_h2_proxy, dial):
    server, spare = start_h2(accept), start_h2()
    proxy = start_h2_proxy(server, backend={
        "servers": [server.address, {"address": spare.address, "backup": True}],
        "eject": {"failures": 2, "for": "1m"}})
    caller = dial(proxy)
    calls = [begin_call(caller) for _ in range(6)]
    assert {call.status for call in calls} == {200}
    server.links[0].drop()
    assert {outcome(call) for call in calls} == {UNAVAILABLE}
    wait_until(lambda: states(proxy) == ["failing", "up"])
    server.script = lambda stream: stream.link.drop()
    assert outcome(begin_call(caller)) == UNAVAILABLE
    wait_until(lambda: states(proxy) == ["ejected", "up"])


@pytest.mark.parametrize("close", [close_connection, close_before_stream], ids=["accepted", "refused"])
def test_a_request_that_servers_answer_by_closing_ejects_none(start_h2, start_h2_proxy, close):
    proxy = start_h2_proxy(start_h2(close), start_h2(close), backend={"eject": 1})
    assert [proxy.get(fields=LARGE_FIELD).status for _ in range(3)] == [502] * 3
    assert "ejected" not in states(proxy)


def test_a_server_that_asks_for_calm_gets_no_more_streams_there(start_h2, start_h2_proxy):
    """Node resets every new stream on a connection whose unread responses fill its memory."""
    server = start_h2()
    proxy = start_h2_proxy(server)
    earlier = proxy.connect().begin("POST", "/earlier")
    held = server.take()
    server.script = lambda stream: stream.reset(CALM) if stream.link is held.link else echo(stream)
    assert [proxy.ask("POST", body=b"x").status for _ in range(3)][1:] == [200, 200]
    echo(held)
    assert earlier.read_response().body == b"/earlier"


def test_a_server_that_refuses_the_stream_that_its_goaway_accepts_is_not_asked_for_ever(start_h2,
                                                                                        start_h2_proxy):
    def refuse(stream):
        stream.link.go_away(stream.id)
        stream.reset(REFUSED)

    server = start_h2(refuse)
    proxy = start_h2_proxy(server, backend={"retries": 0})
    assert proxy.get().status in (502, 503, 504) and 2 <= len(server.requests) <= 30


def shut_window(server, proxy):
    """Returns a client whose upload has used up its connection's window, and the upload's stream."""
    client = proxy.connect().begin("POST", body=bytes(100_000))
    stream, server.script = server.take(), echo
    stream.link.wait(lambda: len(stream.body) == CONNECTION_WINDOW, "the window to shut")
    return client, stream


def test_an_upload_that_shuts_the_connections_window_blocks_no_other(start_h2, start_h2_proxy):
    server = start_h2(opens_window=False)
    proxy = start_h2_proxy(server)
    _, unread = shut_window(server, proxy)
    assert [proxy.ask("POST", body=b"word").body for _ in range(3)] == [b"word"] * 3
    assert proxy.get().status == 200
    assert [stream.method for stream in unread.link.streams.values()] == ["POST", "GET"]
    assert len(server.links) == 2


def test_nor_does_a_window_that_stays_shut_after_the_upload_has_gone(start_h2, start_h2_proxy):
    server = start_h2(opens_window=False)
    proxy = start_h2_proxy(server)
    client, unread = shut_window(server, proxy)
    client.reset()
    assert unread.wait_for_reset() == CANCEL
    wait_for_load(proxy, 0, 0)
    asking = proxy.connect().begin("POST", body=b"word")
    assert server.take().link is not unread.link and asking.read_response().body == b"word"


def test_quiet_streams_give_up_their_large_windows(start_h2, start_h2_proxy, dial):
    def download(size):
        call, stream = begin_call(caller), accept(server.take())
        stream.send(bytes(size))
        call.read_exactly(size)
        stream.link.ping()
        return stream

    server = start_h2()
    caller = dial(start_h2_proxy(server))
    quiet = [download(2 * FIRST_WINDOW) for _ in range(16)]
    assert all(max(stream.grants) > FIRST_WINDOW for stream in quiet)
    active = download(900 * KIB)
    assert active.link is quiet[0].link and max(active.grants) > 2 * FIRST_WINDOW


def test_a_silent_server_is_pinged_and_loses_its_calls_only_if_it_does_not_answer(start_h2, start_h2_proxy,
                                                                                  dial):
    """Three servers are silent at once, since each takes over 5 s."""
    frozen, slow, late = start_h2(), start_h2(), start_h2()
    patience = {"response_timeout": "2s", "connect_timeout": "2s"}
    proxies = [start_h2_proxy(server, backend=settings)
               for server, settings in ((slow, patience), (late, {}), (frozen, patience))]
    calls = [unary(dial(proxy)) for proxy in proxies]
    on_slow, on_late, on_frozen = slow.take(), late.take(), frozen.take()
    on_late.link.answers_pings = on_frozen.link.answers_pings = False
    on_frozen.link.ping()  # Its last frame comes after the request, but is no response.

    wait_until(lambda: on_slow.link.pings_received and on_late.link.pings_received, "pings")
    late.script = echo
    assert proxies[1].get().status == 200 and late.take().link is not on_late.link

    assert outcome(calls[2]) != OK and on_frozen.link.wait_closed()
    proxies[2].wait_for_log("stopped answering, even to a PING")
    reply(on_slow)
    reply(on_late)
    assert [outcome(call) for call in calls[:2]] == [OK, OK]
    assert [stream.link.pings_received for stream in (on_slow, on_late, on_frozen)] == [1, 1, 1]


@pytest.mark.parametrize("fail, cause", [
    (lambda stream: stream.reset(INTERNAL), "reset the stream: INTERNAL_ERROR"),
    (lambda stream: stream.reset(0xABCD), "reset the stream: unknown"),
    (lambda stream: stream.link.go_away(stream.id, PROTOCOL).drop(), "GOAWAY: PROTOCOL_ERROR")],
    ids=["RST_STREAM", "unknown code", "GOAWAY"])
def test_the_log_names_the_servers_error_code(start_h2, start_h2_proxy, fail, cause):
    server = start_h2(fail)
    proxy = start_h2_proxy(server)
    assert proxy.ask("POST").status == 502
    proxy.wait_for_log(f"{cause}; server {server.address}")
