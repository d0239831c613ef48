"""Compression of what backends and files give."""
import random
import threading
import zlib

import brotli
import pytest
import zstandard
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, PATIENCE, Closed, chunked, replies, request, response

PAGE = b"<p>Some words, again and again.</p>" * 100
LARGE = random.Random(1).randbytes(2_000_000).hex().encode()
HTML = {"Content-Type": "text/html; charset=utf-8"}
CHUNKED = {"Transfer-Encoding": "chunked"}
GZIP = {"Accept-Encoding": "gzip"}
CODINGS = ("gzip", "br", "zstd")


def decoder(coding):
    """A function from each piece of a stream to what it decodes to."""
    return {"gzip": zlib.decompressobj(31).decompress, "br": brotli.Decompressor().process,
            "zstd": zstandard.ZstdDecompressor().decompressobj().decompress}[coding]


def decoded(reply):
    """Fails on a stream that lacks its end."""
    decoders = {"gzip": lambda data: zlib.decompress(data, 31), "br": brotli.decompress,
                "zstd": lambda data: zstandard.decompress(data, len(LARGE))}
    return decoders[reply["Content-Encoding"]](reply.body)


@pytest.fixture
def compressing(start_backend, start_proxy):
    return lambda script, compress=True, **others: start_proxy(
        start_backend(script), route={"compress": compress}, **others)


@LOOP_DISPATCH
def test_q_values_choose_and_the_head_follows(compressing):
    fields = {**HTML, "ETag": '"v"', "Vary": "Cookie", "Accept-Ranges": "bytes"}
    client = compressing(replies(response(PAGE, fields))).connect()
    for accepted, coding in [("gzip, br, zstd", "zstd"), ("gzip, br", "br"), ("br;q=0.9, gzip", "gzip"),
                             ("*, zstd;q=0", "br")]:
        reply = client.get("/", {"Accept-Encoding": accepted})
        assert reply["Content-Encoding"] == coding and decoded(reply) == PAGE
        assert (reply["ETag"], reply["Vary"]) == ('W/"v"', "Cookie, Accept-Encoding")
        assert "Accept-Ranges" not in reply
    for fields in [{}, {"Accept-Encoding": "gzip;q=0"}, {"Accept-Encoding": "gzip;q=0.5, identity"},
                   {**GZIP, "Cache-Control": "no-transform"}]:
        reply = client.get("/", fields)
        assert (reply.body, reply["ETag"], reply["Vary"]) == (PAGE, '"v"', "Cookie, Accept-Encoding")


@LOOP_DISPATCH
def test_what_is_left_alone(compressing):
    cases = [(PAGE, {"Content-Type": "image/png"}, 200), (PAGE, {}, 200), (b"tiny", HTML, 200),
             (PAGE, {**HTML, "Content-Encoding": "br"}, 200),
             (PAGE, {**HTML, "Cache-Control": "public, No-Transform"}, 200),
             (PAGE, {**HTML, "Content-Range": f"bytes 0-{len(PAGE) - 1}/9999"}, 206)]
    client = compressing(lambda peer, seen: peer.send(response(*cases[int(seen.target[1:])]))).connect()
    for number, (body, fields, _) in enumerate(cases):
        reply = client.get(f"/{number}", GZIP)
        assert (reply.body, reply["Content-Encoding"]) == (body, fields.get("Content-Encoding")), fields


def test_large_bodies_arrive_whole_with_their_trailers(compressing):
    answer = response(None, {**HTML, **CHUNKED}) + chunked(LARGE, trailers={"X-Sum": "7"})
    client = compressing(replies(answer)).connect(receive_buffer=65536)
    for coding in CODINGS:
        reply = client.get("/", {"Accept-Encoding": coding, "TE": "trailers"})
        assert decoded(reply) == LARGE and reply.trailers == [("X-Sum", "7")]


@pytest.mark.parametrize("coding", CODINGS)
def test_the_head_and_each_event_arrive_at_once(compressing, coding):
    events = [b"data: 1\n\n", b"data: " + LARGE[:50_000] + b"\n\n", b"data: 3\n\n"]
    wanted = threading.Semaphore(0)

    def script(peer, _request):
        peer.send(response(None, {"Content-Type": "text/event-stream", **CHUNKED}))
        for event in events:
            assert wanted.acquire(timeout=PATIENCE)
            peer.send(chunked(event, end=False))

    client = compressing(script, {"types": ["text/event-stream"]}).connect()
    head = client.send(request("GET", "/", {"Accept-Encoding": coding})).read_head()
    assert head["Content-Encoding"] == coding
    pieces, decode = client.body_pieces(head), decoder(coding)
    for event in events:
        wanted.release()
        text = b""
        while len(text) < len(event):
            text += decode(next(pieces))
        assert text == event


def test_a_truncated_body_does_not_end_cleanly(compressing):
    daemon = compressing(replies(response(PAGE, HTML)[:-1], close=True))
    with pytest.raises((Closed, ConnectionResetError)):
        daemon.get("/", GZIP)


@EVERY_PROTOCOL
def test_files_agree_in_get_head_and_304(start_daemon, io, folder):
    (folder / "a.txt").write_bytes(LARGE)
    client = start_daemon({"io": io, "routes": [{"files": str(folder), "compress": True}]}).connect()
    reply, head = client.get("/a.txt", GZIP), client.ask("HEAD", "/a.txt", GZIP)
    assert decoded(reply) == LARGE and reply["ETag"].startswith("W/")
    assert (head["Content-Encoding"], head["Content-Length"]) == ("gzip", None)
    cached = client.get("/a.txt", {**GZIP, "If-None-Match": reply["ETag"]})
    assert cached.status == 304
    for other in (head, cached):
        assert (other["ETag"], other["Vary"]) == (reply["ETag"], "Accept-Encoding")
    assert client.get("/a.txt", {**GZIP, "Range": "bytes=0-999"}).body == LARGE[:1000]


@LOOP_DISPATCH
@pytest.mark.parametrize("coding, framing, size", [
    ("gzip", {}, 32_000), ("br", {}, 32_000), ("zstd", {}, 32_000),
    ("gzip", CHUNKED, 200_000), ("br", CHUNKED, 200_000)])
def test_every_response_of_a_crowd_is_compressed(compressing, coding, framing, size):
    body, crowd = LARGE[:size], 128
    halves = chunked(body[:size // 2], body[size // 2:])
    wire = response(None, {**HTML, **framing}) + halves if framing else response(body, HTML)
    # zstd waits only a second for the rest of a body that has begun.
    pause_at = len(wire) - size if coding == "zstd" else len(wire) // 2
    all_have_begun = threading.Barrier(crowd, timeout=PATIENCE)

    def script(peer, seen):
        peer.send(wire[:pause_at])
        all_have_begun.wait()
        peer.send(wire[pause_at:])

    daemon = compressing(script)
    clients = [daemon.connect().begin("GET", "/", {"Accept-Encoding": coding}) for _ in range(crowd)]
    for reply in [client.read_response() for client in clients]:
        assert reply["Content-Encoding"] == coding and decoded(reply) == body and len(reply.body) < 0.7 * size


@LOOP_DISPATCH
def test_zstd_stays_within_the_memory_budget(compressing):
    daemon = compressing(replies(response(None, {**HTML, **CHUNKED})), buffers={"memory": "12MiB"})
    heads = [daemon.connect().begin("GET", "/", {"Accept-Encoding": accepted}).read_head()
             for accepted in ["zstd", "zstd", "zstd, br", "zstd, br, gzip", "zstd"]]
    codings = [head["Content-Encoding"] for head in heads]
    assert codings == ["zstd", "zstd", "br", "gzip", None]


@LOOP_DISPATCH
def test_gzip_stands_in_as_memory_fills(compressing):
    daemon = compressing(replies(response(None, {**HTML, **CHUNKED})))
    asking = request("GET", "/", {"Accept-Encoding": "br, gzip"})
    codings = [daemon.connect().send(asking).read_head()["Content-Encoding"] for _ in range(8)]
    assert codings == ["br"] + ["gzip"] * 7
