"""Whole features over every protocol. Tests marked MATRIX in the other files complete the picture."""
import concurrent.futures
import gzip
import random
import threading
import zlib
from signal import SIGTERM

import brotli
import pytest
import zstandard
from harness import (EVERY_PROTOCOL, LOOP_DISPATCH, MATRIX, Gate, chunked, echo, is_listening, replies,
                     response, wait_until)
from harness.queues import is_shed, wait_for_load

NOISE = random.Random(1).randbytes(3_000_000)
TEXT = b"".join(b"line %d\n" % number for number in range(100_000))
DECODERS = {"gzip": gzip.decompress, "br": brotli.decompress,
            "zstd": lambda data: zstandard.ZstdDecompressor().stream_reader(data).read()}


@MATRIX
def test_cookies_reach_the_backend_on_one_line(site, client_protocol):
    proxy, backend = site
    crumbs = ["a=1", "b=2", "c=3"] if client_protocol.is_http2 else ["a=1; b=2; c=3"]
    assert proxy.get("/", [("Cookie", crumb) for crumb in crumbs]).status == 200
    assert backend.requests[0].all("Cookie") == ["a=1; b=2; c=3"]


@MATRIX
@pytest.mark.parametrize("body", [b"", b"small", NOISE], ids=["empty", "small", "large"])
def test_an_upload_without_a_length_is_given_one(site, body):
    proxy, backend = site
    client = proxy.connect().begin_unsized().send_body(body[:3]).send_body(body[3:]).end_body()
    assert client.read_response().status == 200
    [seen] = backend.requests
    assert (seen["Content-Length"], seen["Transfer-Encoding"]) == (str(len(body)), None)
    assert seen.body == body


@MATRIX
def test_a_large_streamed_upload_and_its_answer_pass_intact(start_backend, start_proxy):
    client = start_proxy(start_backend(), route={"buffer_request": False}).connect()
    assert client.ask("PUT", body=NOISE).body == NOISE
    assert client.begin_unsized().send_body(NOISE).end_body().read_response().body == NOISE


@LOOP_DISPATCH
@EVERY_PROTOCOL
def test_size_limits_are_named_and_spare_the_backend(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, clients={"max_body": 1000, "max_header": "4KiB"})
    refusals = [proxy.ask("POST", body=bytes(1001)),
                proxy.connect().begin_unsized().send_body(bytes(1001)).read_response(),
                proxy.get("/", {"X-Large": "x" * 5000})]
    assert [reply.status for reply in refusals] == [413, 413, 431]
    assert all(reply.proxy_error and reply.body for reply in refusals) and backend.requests == []
    proxy.wait_for_log("max_body")
    proxy.wait_for_log("max_header")
    assert proxy.ask("POST", "/", {"X-Large": "x" * 3000}, bytes(1000)).status == 200


@MATRIX
def test_slots_queue_shed_and_forget_a_client_that_left(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, backend={"slots": 1, "queue": {"size": 2}})
    clients = []
    for waiting, target in enumerate(["/first", "/gone", "/last"]):
        clients.append(proxy.connect().begin("GET", target))
        wait_for_load(proxy, 1, waiting)
    assert is_shed(proxy.get())
    clients.pop(1).abandon()
    wait_for_load(proxy, 1, 1)
    gate.open()
    assert [client.read_response().body for client in clients] == [b"/first", b"/last"]
    assert (len(backend.requests), gate.most_held) == (2, 1)
    wait_for_load(proxy, 0, 0)


@EVERY_PROTOCOL
def test_files_whole_in_part_and_unchanged(start_daemon, folder, io):
    (folder / "noise.bin").write_bytes(NOISE)
    (folder / "index.html").write_text("home")
    client = start_daemon({"io": io, "routes": [{"files": str(folder)}]}).connect()
    assert (client.get().body, client.get("/missing").status) == (b"home", 404)
    whole = client.get("/noise.bin")
    assert whole.body == NOISE
    assert client.ask("HEAD", "/noise.bin")["Content-Length"] == "3000000"
    assert client.get("/noise.bin", {"If-None-Match": whole["ETag"]}).status == 304
    part = client.get("/noise.bin", {"Range": "bytes=1000001-2000000", "If-Range": whole["ETag"]})
    assert (part.status, part["Content-Range"]) == (206, "bytes 1000001-2000000/3000000")
    assert part.body == NOISE[1_000_001:2_000_001]
    assert client.get("/noise.bin", {"Range": "bytes=3000000-"}).status == 416
    assert client.get("/noise.bin", {"Range": "bytes=-5"}).body == NOISE[-5:]


@MATRIX
def test_files_and_backends_are_compressed_but_ranges_are_not(start_backend, start_proxy, folder):
    (folder / "file.txt").write_bytes(TEXT)
    backend = start_backend(replies(response(TEXT, {"Content-Type": "text/plain"})))
    client = start_proxy(backend, route={"files": str(folder), "compress": True}).connect()
    for target in ("/file.txt", "/page"):
        for encoding, decode in DECODERS.items():
            reply = client.get(target, {"Accept-Encoding": encoding})
            assert reply["Content-Encoding"] == encoding and "accept-encoding" in reply["Vary"].lower()
            assert len(reply.body) < len(TEXT) / 2 and decode(reply.body) == TEXT
        assert client.get(target).body == TEXT
    assert client.get("/file.txt", {"Accept-Encoding": "gzip", "Range": "bytes=0-4999"}).body == TEXT[:5000]


@MATRIX
def test_compression_holds_nothing_back_and_hides_no_truncation(start_backend, start_proxy):
    fields = {"Content-Type": "text/html", "Transfer-Encoding": "chunked"}
    backend = start_backend(replies(response(chunked(TEXT[:5000], end=False), fields)))
    client = start_proxy(backend, route={"compress": True}).connect()
    pieces = client.body_pieces(client.begin("GET", "/", {"Accept-Encoding": "gzip"}).read_head())
    decoder, received = zlib.decompressobj(wbits=31), b""
    while received != TEXT[:5000]:
        received += decoder.decompress(next(pieces))
    backend.peers[0].half_close()
    with pytest.raises(ConnectionError):
        list(pieces)


@LOOP_DISPATCH
@EVERY_PROTOCOL
@pytest.mark.parametrize("command", ["reload", "upgrade", "quit"])
def test_requests_at_every_stage_outlive(start_backend, start_proxy, command):
    gate = Gate()
    backend = start_backend(lambda peer, seen: (gate if seen.target == "/held" else echo)(peer, seen))
    proxy = start_proxy(backend)
    uploading = proxy.connect().begin("PUT", "/", {"Content-Length": len(NOISE)}, NOISE[:1_000_000])
    waiting = proxy.connect().begin("GET", "/held")
    downloading = proxy.connect(receive_buffer=65536).begin("PUT", body=NOISE)
    backend.wait_for_requests(2)
    if command == "quit":
        proxy.signal(SIGTERM)
        wait_until(lambda: not is_listening(proxy.port), "the listener to close")
    else:
        assert proxy.ctl(command).returncode == 0
        assert proxy.get("/new").body == b"/new"
    gate.open()
    assert waiting.read_response().body == b"/held"
    assert downloading.read_response().body == NOISE
    assert uploading.send_body(NOISE[1_000_000:]).read_response().body == NOISE
    if command == "quit":
        proxy.close_clients()
        assert proxy.wait_exit() == 0


def ask_until(done, proxy, answered, requests_per_connection):
    """Never retries, and leaves a connection early only when told to."""
    while not done.is_set():
        with proxy.new_client() as client:
            for number in range(requests_per_connection):
                assert client.ask("POST", body=b"%d" % number).body == b"%d" % number
                answered.append(number)
                if client.is_last or done.is_set():
                    break


@LOOP_DISPATCH
@EVERY_PROTOCOL
def test_busy_clients_lose_nothing_to_a_reload_or_an_upgrade(start_backend, start_proxy):
    proxy, done, answered = start_proxy(start_backend()), threading.Event(), []
    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask_until, done, proxy, answered, count) for count in (1, 100_000)]
        try:
            for command in ("status", "reload", "upgrade"):
                assert proxy.ctl(command).returncode == 0
                goal = len(answered) + 20
                wait_until(lambda: len(answered) >= goal or any(each.done() for each in clients), "answers")
        finally:
            done.set()
    for client in clients:
        client.result()
