"""What RFC 9113 and RFC 7541 require a server to accept, and to refuse."""
import hpack
import pytest
from harness import LOOP_DISPATCH
from harness.frames import (ACK, CANCEL, CLOSED, COMPRESSION, CONTINUATION, DATA, ENABLE_PUSH, END_HEADERS,
                            END_STREAM, FLOW_CONTROL, FRAME_SIZE, GOAWAY, HEADERS, INITIAL_WINDOW, LARGEST,
                            MAX_FRAME, MAX_LIST, MAX_STREAMS, PADDED, PING, PREFACE, PRIORITISED, PRIORITY,
                            PROTOCOL, PUSH, RESET, SETTINGS, TABLE_SIZE, WINDOW, block, frame, head, number,
                            post, setting)

pytestmark = LOOP_DISPATCH

PSEUDO = [(":method", "GET"), (":scheme", "http"), (":authority", "a.test"), (":path", "/")]
GET = block(PSEUDO)
UNKNOWN = 0xf0
RESERVED_BIT = 1 << 31
END = frame(DATA, END_STREAM, 1)
UNFINISHED = frame(HEADERS, END_STREAM, 1, GET[:5])
REST = frame(CONTINUATION, END_HEADERS, 1, GET[5:])


def whole(payload, flags=0, stream=1):
    return frame(HEADERS, END_HEADERS | END_STREAM | flags, stream, payload)


def depends(on, weight=16):
    return number(on) + bytes([weight - 1])


def settings(name, value):
    return frame(SETTINGS, payload=setting(name, value))


def cancel(stream=1):
    return frame(RESET, 0, stream, number(CANCEL))


def table_size(size):
    prefix = hpack.hpack.encode_integer(size, 5)
    return bytes([prefix[0] | 0x20, *prefix[1:]])


def huffman_value(coded):
    return b"\0\1x" + bytes([0x80 | len(coded)]) + coded


# Each leaves one whole request on stream 1.
ALLOWED = {
    "unknown frame": frame(UNKNOWN, 0xff, 0, b"abc") + head(),
    "unknown frame on a stream": post() + frame(UNKNOWN, 0, 1, b"abc") + END,
    "unknown flags": whole(GET, 0xd2),
    "reserved bit": whole(GET, stream=RESERVED_BIT | 1),
    "unknown setting": settings(0xff, 1) + head(),
    "no push": settings(ENABLE_PUSH, 0) + settings(MAX_STREAMS, 0) + head(),
    "largest frames": settings(MAX_FRAME, 2**24 - 1) + settings(MAX_LIST, 2**32 - 1) + head(),
    "no table": settings(TABLE_SIZE, 0) + head(),
    "ping answer": frame(PING, ACK, 0, bytes(8)) + head(),
    "padded head": whole(b"\x08" + GET + bytes(8), PADDED),
    "head with a priority": whole(depends(RESERVED_BIT | 3, 256) + GET, PRIORITISED),
    "continuation": UNFINISHED + REST,
    "empty continuation": UNFINISHED + frame(CONTINUATION, 0, 1) + REST,
    "padded data": post() + frame(DATA, PADDED | END_STREAM, 1, b"\x08a" + bytes(8)),
    "padding outside the length": post(fields=[("content-length", "1")])
    + frame(DATA, PADDED | END_STREAM, 1, b"\xffa" + bytes(255)),
    "full frame": post() + frame(DATA, END_STREAM, 1, bytes(16384)),
    "trailers": post() + frame(DATA, 0, 1, b"a") + whole(block([("x", "a")])),
    "priority of an idle stream": frame(PRIORITY, 0, 1, depends(0, 1)) + head(),
    "priority of a later stream": frame(PRIORITY, 0, 3, depends(0)) + head(),
    "priority after the end": head() + frame(PRIORITY, 0, 1, depends(0)),
    "unknown reset code": post() + post(3) + frame(RESET, 0, 3, number(0xff)) + END,
    "host for authority": whole(block([*PSEUDO[:2], PSEUDO[3], ("host", "a.test")])),
    "huffman and indexing": whole(hpack.Encoder().encode([*PSEUDO, ("x", "a"), ("x", "a")])),
    "not indexed": whole(GET + b"\0\1x\1a"),
    "table sizes": whole(table_size(0) + table_size(4096) + GET),
}


@pytest.mark.parametrize("case", ALLOWED)
def test_what_is_allowed_is_answered(site, connect, case):
    assert connect(site[0]).send(ALLOWED[case]).answer()[0] == 200


@pytest.mark.parametrize("late",
                         [frame(WINDOW, 0, 1, number(1)), frame(PRIORITY, 0, 1, depends(0)), cancel()],
                         ids=["window", "priority", "reset"])
def test_frames_that_may_cross_a_response_are_harmless(site, connect, late):
    wire = connect(site[0]).send(head())
    wire.answer()
    assert wire.send(late, head(3)).answer(3)[0] == 200


def test_settings_come_first_and_ours_are_acknowledged(site, connect):
    wire = connect(site[0])
    assert wire.read()[:3] == (SETTINGS, 0, 0)
    assert wire.until(SETTINGS) == (SETTINGS, ACK, 0, b"")


def test_a_ping_comes_back_without_its_unknown_flags(site, connect):
    wire = connect(site[0]).send(frame(PING, ACK, 0, b"answered"), frame(PING, 0x16, 0, b"12345678"))
    assert wire.until(PING) == (PING, ACK, 0, b"12345678")


def test_the_last_of_two_values_for_a_setting_holds(site, connect):
    both = frame(SETTINGS, payload=setting(INITIAL_WINDOW, 100) + setting(INITIAL_WINDOW, 1))
    assert connect(site[0]).send(both, head(1, "/abc")).until(DATA).payload == b"/"


@pytest.mark.parametrize("code", [0, 0xff])
def test_a_clients_goaway_lets_its_request_finish(site, connect, code):
    wire = connect(site[0]).send(post(), frame(GOAWAY, 0, 0, number(0) + number(code)), END)
    assert wire.answer()[0] == 200


@pytest.mark.parametrize("stream_frames", [frame(PING, payload=bytes(8)), head()], ids=["ping", "head"])
def test_the_preface_must_end_in_settings(site, connect, stream_frames):
    assert connect(site[0], greet=False).send(PREFACE, stream_frames).error() == (GOAWAY, PROTOCOL)


MALFORMED = {
    "line break in a value": head(fields=[("x", "a\r\nx-real-ip: 1")]),
    "NUL in a value": head(fields=[("x", "a\0")]),
    "line feed after a value": head(fields=[("x", "a\n")]),
    "space around a length": post(fields=[("content-length", "1 ")]) + frame(DATA, END_STREAM, 1, b"ab"),
    "space around a coding": head(fields=[("transfer-encoding", " chunked")]),
    "control in a host": head(fields=[("host", "a.test\x01")]),
    "space around te": head(fields=[("te", "gzip ")]),
    "pseudo-field after an odd field": whole(block([*PSEUDO[:3], ("x", "a "), PSEUDO[3]])),
    "colon in a name": head(fields=[("x:y", "a")]),
    "capital in a name": head(fields=[("X", "a")]),
    "space in the method": head(method="GET /admin"),
    "space in the path": head(path="/ HTTP/1.1"),
    "empty path": head(path=""),
    "second path": head(fields=[(":path", "/b")]),
    "extended connect": head(method="CONNECT", fields=[(":protocol", "websocket")]),
    "unknown pseudo-field": head(fields=[(":other", "a")]),
    "status in a request": head(fields=[(":status", "200")]),
    "second method": head(fields=[(":method", "GET")]),
    "second scheme": head(fields=[(":scheme", "http")]),
    "no method": whole(block(PSEUDO[1:])),
    "no scheme": whole(block([PSEUDO[0], *PSEUDO[2:]])),
    "no path": whole(block(PSEUDO[:3])),
    "pseudo-field after a field": whole(block([*PSEUDO[:3], ("x", "a"), PSEUDO[3]])),
    "pseudo-field in trailers": post() + whole(block([(":method", "GET")])),
    "transfer-encoding": head(fields=[("transfer-encoding", "chunked")]),
    "connection": head(fields=[("connection", "close")]),
    "te": head(fields=[("te", "gzip")]),
    "two hosts": head(fields=[("host", "a.test"), ("host", "b.test")]),
    "two lengths": post(fields=[("content-length", "1"), ("content-length", "2")]),
    "length without a body": head(fields=[("content-length", "1")]),
    "short body": post(fields=[("content-length", "2")]) + frame(DATA, END_STREAM, 1, b"a"),
    "long body": post(fields=[("content-length", "1")]) + frame(DATA, END_STREAM, 1, b"ab"),
    "long body in pieces": post(fields=[("content-length", "1")]) + frame(DATA, 0, 1, b"a") * 2,
    "trailers that do not end": post() + frame(HEADERS, END_HEADERS, 1, block([("x", "a")])),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_request_is_reset_and_never_forwarded(site, connect, case):
    wire = connect(site[0]).send(MALFORMED[case])
    assert wire.error() == (RESET, PROTOCOL)
    assert wire.send(head(3, "/next")).answer(3) == (200, b"/next")
    assert [seen.target for seen in site[1].requests] == ["/next"]


VIOLATIONS = {
    "data on an idle stream": (frame(DATA, 0, 1, b"a"), PROTOCOL),
    "reset of an idle stream": (cancel(), PROTOCOL),
    "window of an idle stream": (frame(WINDOW, 0, 1, number(1)), PROTOCOL),
    "continuation on an idle stream": (REST, PROTOCOL),
    "data after the end": (head() + frame(DATA, 0, 1, b"a"), CLOSED),
    "headers after the end": (head() + head(), CLOSED),
    "data after a reset": (post() + cancel() + frame(DATA, 0, 1, b"a"), CLOSED),
    "headers after a reset": (post() + cancel() + head(), CLOSED),
    "even stream": (head(2), PROTOCOL),
    "lower stream": (head(5) + head(3), PROTOCOL),
    "priority depends on itself": (frame(PRIORITY, 0, 1, depends(1)), PROTOCOL),
    "head depends on itself": (whole(depends(1) + GET, PRIORITISED), PROTOCOL),
    "push": (frame(PUSH, END_HEADERS, 1, number(2)), PROTOCOL),

    "ping inside a head": (UNFINISHED + frame(PING, payload=bytes(8)), PROTOCOL),
    "priority inside a head": (UNFINISHED + frame(PRIORITY, 0, 1, depends(0)), PROTOCOL),
    "data inside a head": (UNFINISHED + frame(DATA, 0, 1, b"a"), PROTOCOL),
    "unknown frame inside a head": (UNFINISHED + frame(UNKNOWN), PROTOCOL),
    "same head again": (UNFINISHED + head(), PROTOCOL),
    "head inside a head": (UNFINISHED + head(3), PROTOCOL),
    "continuation of another stream": (UNFINISHED + frame(CONTINUATION, END_HEADERS, 3, GET[5:]), PROTOCOL),
    "continuation of a whole head": (head() + REST, PROTOCOL),
    "continuation of data": (post() + frame(DATA, 0, 1, b"a") + REST, PROTOCOL),

    "data on no stream": (frame(DATA, 0, 0, b"a"), PROTOCOL),
    "head on no stream": (head(0), PROTOCOL),
    "priority on no stream": (frame(PRIORITY, 0, 0, depends(1)), PROTOCOL),
    "reset on no stream": (cancel(0), PROTOCOL),
    "settings on a stream": (frame(SETTINGS, 0, 1), PROTOCOL),
    "ping on a stream": (frame(PING, 0, 1, bytes(8)), PROTOCOL),
    "goaway on a stream": (frame(GOAWAY, 0, 1, bytes(8)), PROTOCOL),

    "long data": (post() + frame(DATA, 0, 1, bytes(16385)), FRAME_SIZE),
    "long head": (whole(GET + block([("x", "a" * 16384)])), FRAME_SIZE),
    "short priority": (post() + frame(PRIORITY, 0, 1, bytes(4)), FRAME_SIZE),
    "short reset": (post() + frame(RESET, 0, 1, bytes(3)), FRAME_SIZE),
    "short setting": (frame(SETTINGS, payload=bytes(3)), FRAME_SIZE),
    "acknowledgement with a payload": (frame(SETTINGS, ACK, 0, bytes(1)), FRAME_SIZE),
    "short ping": (frame(PING, payload=bytes(6)), FRAME_SIZE),
    "short window": (frame(WINDOW, payload=bytes(3)), FRAME_SIZE),
    "data within its padding": (post() + frame(DATA, PADDED, 1, b"\6abcd"), PROTOCOL),
    "head within its padding": (whole(bytes([len(GET) + 1]) + GET, PADDED), PROTOCOL),

    "push neither on nor off": (settings(ENABLE_PUSH, 2), PROTOCOL),
    "frames too small": (settings(MAX_FRAME, 16383), PROTOCOL),
    "frames too large": (settings(MAX_FRAME, 2**24), PROTOCOL),
    "first window too large": (settings(INITIAL_WINDOW, 2**31), FLOW_CONTROL),
    "window grows by nothing": (frame(WINDOW, payload=number(0)), PROTOCOL),
    "stream's window grows by nothing": (post() + frame(WINDOW, 0, 1, number(0)), PROTOCOL),
    "window overflow": (frame(WINDOW, payload=number(LARGEST)), FLOW_CONTROL),

    "index zero": (whole(GET + b"\x80"), COMPRESSION),
    "index past the table": (whole(GET + b"\xc6"), COMPRESSION),
    "name past the table": (whole(GET + b"\x7f\x07\1a"), COMPRESSION),
    "field cut short": (whole(GET + b"\x40"), COMPRESSION),
    "table size after a field": (whole(GET + table_size(1)), COMPRESSION),
    "table too large": (whole(table_size(4097) + GET), COMPRESSION),
    "huffman padded by a byte": (whole(GET + huffman_value(b"\x1f\xff")), COMPRESSION),
    "huffman padded with zeros": (whole(GET + huffman_value(b"\x18")), COMPRESSION),
    "huffman end of string": (whole(GET + huffman_value(b"\xff" * 4)), COMPRESSION),
}


@pytest.mark.parametrize("case", VIOLATIONS)
def test_a_violation_ends_the_connection_with_its_code(site, connect, case):
    frames, code = VIOLATIONS[case]
    wire = connect(site[0]).send(frames)
    assert wire.until(GOAWAY).payload[4:8] == number(code)
    assert wire.read() is None


def test_a_streams_window_that_overflows_costs_only_that_stream(site, connect):
    wire = connect(site[0]).send(post(), frame(WINDOW, 0, 1, number(1)))
    assert wire.error() == (RESET, FLOW_CONTROL)
    assert wire.send(head(3)).answer(3)[0] == 200
