"""Bodies larger than memory."""
import random
import select
import threading
import zlib

import pytest
from harness import MATRIX, SANITIZED, Gate, peak_rss, request, response, wait_until

MIB = 1 << 20
SMALL_MEMORY = {"memory": "1MiB"}


def blocks(mebibytes):
    """Each differs from the rest, so that a checksum notices any that is lost, repeated or out of place."""
    filler = random.Random(1).randbytes(MIB - 8)
    return (number.to_bytes(8, "big") + filler for number in range(mebibytes))


def checksum(pieces):
    size = crc = 0
    for piece in pieces:
        size, crc = size + len(piece), zlib.crc32(piece, crc)
    return size, crc


def send_blocks(connection, mebibytes):
    return checksum(block for block in blocks(mebibytes) if connection.send(block))


def test_an_upload_spills_to_a_file_that_has_no_name(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), buffers=SMALL_MEMORY)
    body = b"".join(blocks(8))
    client = proxy.connect().send(request("POST", body=body)[:-1])
    wait_until(lambda: proxy.spool_files(), "a spool file")
    assert [path for path in proxy.state_dir.rglob("*") if path.is_file() and path.stat().st_size] == []
    assert client.send(body[-1:]).read_response().body == body
    wait_until(lambda: not proxy.spool_files(), "the spool files to close")


@MATRIX
def test_an_abandoned_upload_gives_its_file_back(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), buffers=SMALL_MEMORY)
    client = proxy.connect().begin("POST", "/", {"Content-Length": 9 * MIB}, bytes(8 * MIB))
    wait_until(lambda: proxy.spool_files(), "a spool file")
    client.abandon()
    wait_until(lambda: not proxy.spool_files(), "the spool file to close")


@pytest.mark.parametrize("method, may_be_retried", [("POST", False), ("PUT", True)])
def test_a_sent_upload_is_kept_only_for_a_retry(start_backend, start_proxy, method, may_be_retried):
    gate = Gate()
    proxy = start_proxy(start_backend(gate), buffers=SMALL_MEMORY)
    body = b"".join(blocks(8))
    client = proxy.connect().send(request(method, body=body))
    wait_until(lambda: gate.held, "the backend to have the body")
    wait_until(lambda: bool(proxy.spool_files()) == may_be_retried, "the spool file to stay or go")
    gate.open()
    assert client.read_response().body == body


@MATRIX
def test_a_fast_reader_that_stops_holds_no_backend(start_backend, start_proxy):
    sent = []

    def script(peer, _request):
        sent.append(send_blocks(peer.send(response(None, {"Content-Length": 24 * MIB})), 24))

    proxy = start_proxy(start_backend(script), buffers=SMALL_MEMORY)
    client = proxy.connect(receive_buffer=65536)
    first = checksum(client.body_pieces(client.begin().read_head()))
    client.begin()
    wait_until(lambda: len(sent) == 2, "the backend to finish while the client reads nothing")
    assert [first, checksum(client.body_pieces(client.read_head()))] == sent


@MATRIX
def test_a_slow_reader_holds_no_backend(start_backend, start_proxy):
    sent = []

    def script(peer, _request):
        sent.append(send_blocks(peer.send(response(None, {"Content-Length": 48 * MIB})), 48))

    proxy = start_proxy(start_backend(script), buffers=SMALL_MEMORY)
    client = proxy.connect(receive_buffer=65536).begin()
    wait_until(lambda: sent, "the backend to finish while the client reads nothing")
    assert checksum(client.body_pieces(client.read_head())) == sent[0]


def test_x_accel_buffering_makes_the_backend_wait_for_the_client(start_backend, start_proxy):
    sent = []

    def script(peer, _request):
        peer.send(response(None, {"X-Accel-Buffering": "no"}))
        size, poller = 0, select.poll()
        poller.register(peer.socket, select.POLLOUT)
        while size < 128 * MIB and poller.poll(300):
            size += peer.socket.send(bytes(65536))
        sent.append(size)
        peer.close()

    proxy = start_proxy(start_backend(script), buffers=SMALL_MEMORY)
    client = proxy.connect(receive_buffer=65536).send(request())
    [size] = wait_until(lambda: sent, "the backend to be held up")
    assert size < 128 * MIB and proxy.spool_files() == []
    assert client.read_response().body == bytes(size)


@pytest.mark.parametrize("dispatch, mebibytes", [("loop", 2048), ("threads", 256)])
def test_huge_bodies_pass_intact_through_a_small_worker(start_backend, start_proxy, mebibytes):
    length = {"Content-Length": mebibytes * MIB}
    sums, finished = {}, threading.Event()

    def script(peer, seen):
        try:
            sums["upload"] = checksum(peer.body_pieces(seen))
            sums["download"] = send_blocks(peer.send(response(None, length)), mebibytes)
        finally:
            finished.set()

    proxy = start_proxy(start_backend(script, read_body=False),
                        clients={"max_body": "off", "io_timeout": "10m"})
    client = proxy.connect().send(request("PUT", "/", length))
    uploaded = send_blocks(client, mebibytes)
    if mebibytes > 1024:
        wait_until(lambda: "upload" in sums, "the upload to arrive", 300)
        wait_until(lambda: 1020 * MIB < proxy.spool_bytes() <= 1024 * MIB, "a lead of 1 GiB", 120)
        assert not finished.wait(0.5) and proxy.spool_bytes() <= 1024 * MIB
    else:
        assert finished.wait(300)  # Reading nothing meanwhile makes proxyd spool the whole download.
    downloaded = checksum(client.body_pieces(client.read_head()))
    assert finished.wait(300)
    assert (sums["upload"], sums["download"]) == (uploaded, downloaded)
    if not SANITIZED:
        assert peak_rss(proxy.worker_pids()[0]) < 64 * MIB
