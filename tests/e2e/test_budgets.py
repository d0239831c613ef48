"""`buffers.memory` and `buffers.disk`, and a disk that fails."""
import contextlib
import random
import resource
import time
from pathlib import Path

import pytest
from harness import LOOP_DISPATCH, OWN_USER, SANITIZED, peak_data, request, response, wait_until
from harness.processes import kill_session
from harness.uploads import begin_upload, finish_upload, wait_until_spooled

KIB, MIB = 1 << 10, 1 << 20
BODY = random.Random(3).randbytes(24 * MIB)
measures_memory = pytest.mark.skipif(SANITIZED, reason="a sanitizer multiplies memory use")


def sized(peer, seen):
    """A script that answers `/N` with N bytes, and any other target with none."""
    peer.send(response(BODY[:int(seen.target[1:] or 0)]))


def begin_download(proxy, size=len(BODY), receive_buffer=65536):
    return proxy.connect(receive_buffer=receive_buffer).send(request("GET", f"/{size}"))


def warm_worker(proxy):
    """Its pid and size, once it has served a request."""
    assert proxy.ask("POST", "/1000", body=bytes(1000)).status == 200
    [worker] = proxy.worker_pids()
    return worker, peak_data(worker)


def limit_file_size(proxy, size):
    resource.prlimit(proxy.worker_pids()[0], resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@measures_memory
@LOOP_DISPATCH
@pytest.mark.parametrize("count, size", [(60, 900 * KIB), (1000, 30 * KIB)])
def test_slow_uploads_stay_within_the_memory_budget(start_backend, start_proxy, count, size):
    proxy = start_proxy(start_backend(sized), buffers={"memory": "4MiB"})
    worker, before = warm_worker(proxy)
    allowed = 4 * MIB + count * 8 * KIB
    uploads = []
    while len(uploads) < count:
        uploads += [begin_upload(proxy.connect(), size) for _ in range(min(count, 100))]
        # A worker that is kept waiting would get them all at once, which the next test covers.
        assert proxy.get().status == 200
    wait_until(lambda: proxy.spool_bytes() >= count * size - allowed, "the bodies to reach the disk")
    assert {finish_upload(client).status for client in uploads[::20]} == {200}
    assert peak_data(worker) - before <= allowed


@measures_memory
@LOOP_DISPATCH
def test_uploads_that_begin_at_once_stay_within_the_memory_budget(start_backend, start_proxy):
    count, size = 3000, 16 * KIB
    proxy = start_proxy(start_backend(sized), buffers={"memory": "1MiB"})
    worker, before = warm_worker(proxy)
    allowed = MIB + count * (8 + 3) * KIB
    clients = [proxy.connect() for _ in range(count)]
    proxy.wait_for_connections(count)
    with proxy.paused_worker():
        uploads = [begin_upload(client, size) for client in clients]
    wait_until(lambda: proxy.spool_bytes() >= count * size - allowed, "the bodies to reach the disk")
    assert {finish_upload(client).status for client in uploads[::20]} == {200}
    assert peak_data(worker) - before <= allowed


@measures_memory
def test_slow_readers_stay_within_the_memory_budget(start_backend, start_proxy, dispatch):
    proxy = start_proxy(backend := start_backend(sized), buffers={"memory": "8MiB"})
    worker, before = warm_worker(proxy)
    readers = [begin_download(proxy, 5 * MIB) for _ in range(40)]
    wait_until(lambda: sum(peer.served for peer in backend.peers) == 41, "the backend to finish")
    assert readers[0].read_response().body == BODY[:5 * MIB]
    # The first readers may fill the budget before the later ones have their threads.
    for_each_thread = 128 * KIB if dispatch == "threads" else 0
    assert peak_data(worker) - before <= 8 * MIB + 40 * (8 * KIB + for_each_thread)


@measures_memory
@pytest.mark.parametrize("dispatch", ["threads"])
def test_slow_readers_that_hold_threads_stay_within_the_memory_budget(start_backend, start_proxy):
    proxy = start_proxy(start_backend(sized), buffers={"memory": "4MiB"}, route={"buffer_response": False})
    worker, before = warm_worker(proxy)
    readers = [begin_download(proxy, 8 * MIB) for _ in range(60)]
    wait_until(lambda: all(reader.has_input() for reader in readers), "every response to begin")
    assert all(reader.read_response().body == BODY[:8 * MIB] for reader in readers[::20])
    assert peak_data(worker) - before <= 4 * MIB + 60 * (8 + 128) * KIB


def most_queued_in_kernel(proxy):
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return max(int(row[4].partition(":")[0], 16) for row in rows if row[1].endswith(f":{proxy.port:04X}"))


@LOOP_DISPATCH
def test_a_file_that_is_not_read_takes_little_kernel_memory(start_backend, start_proxy, folder):
    (folder / str(8 * MIB)).write_bytes(BODY[:8 * MIB])
    proxy = start_proxy(start_backend(), routes=[{"files": str(folder)}])
    begin_download(proxy, 8 * MIB, receive_buffer=1024)
    wait_until(lambda: most_queued_in_kernel(proxy) > 64 * KIB, "the socket to fill")
    assert proxy.get(f"/{8 * MIB}").body == BODY[:8 * MIB]
    assert most_queued_in_kernel(proxy) <= 256 * KIB


@LOOP_DISPATCH
def test_a_client_that_reads_nothing_is_given_little_kernel_memory(start_backend, start_proxy):
    """TCP memory has one limit for the whole machine, and past it every connection suffers."""
    proxy = start_proxy(backend := start_backend(sized))
    begin_download(proxy, 8 * MIB, receive_buffer=1024)
    wait_until(lambda: sum(peer.served for peer in backend.peers), "the backend to finish")
    assert most_queued_in_kernel(proxy) <= 256 * KIB


@measures_memory
@LOOP_DISPATCH
def test_large_unfinished_heads_stay_within_the_memory_budget(start_backend, start_proxy):
    proxy = start_proxy(start_backend(sized), buffers={"memory": "4MiB"})
    worker, before = warm_worker(proxy)
    for _ in range(400):
        proxy.connect().send(b"GET / HTTP/1.1\r\nX-Large: " + b"a" * 60_000)
    assert {proxy.get().status for _ in range(20)} == {200}
    assert peak_data(worker) - before <= 4 * MIB + 400 * 8 * KIB


@LOOP_DISPATCH
def test_large_unfinished_heads_give_way_before_an_upload_with_a_large_head(start_backend, start_proxy):
    proxy = start_proxy(start_backend(sized), buffers={"memory": "4MiB"})
    began = time.monotonic()
    upload = begin_upload(proxy.connect(), 1000, {"Cookie": "a" * 9000})
    proxy.wait_for_connections(1)
    for _ in range(100):
        proxy.connect().send(b"GET / HTTP/1.1\r\nX-Large: " + b"a" * 60_000)
    wait_until(lambda: proxy.status()["limits"]["connections_evicted"] > 20, "heads to give way")
    with contextlib.suppress(ConnectionError):
        upload.send(b"\0")
    wait_until(upload.has_input, "the upload's outcome")
    if time.monotonic() - began > 1:
        pytest.skip("this machine was so slow that the upload lagged, and so could give way too")
    assert upload.read_response().status == 200


@LOOP_DISPATCH
def test_the_disk_budget_holds_over_workers_and_comes_back(start_backend, start_proxy):
    backend = start_backend(sized)
    proxy = start_proxy(backend, workers=3, buffers={"disk": "10MiB"})
    first = begin_upload(proxy.connect(), 8 * MIB)
    wait_until_spooled(proxy, 8 * MIB)
    proxy.reload()
    for _ in range(6):
        reply = begin_upload(proxy.connect(), 5 * MIB).read_response()
        assert reply.status == 503 and "Retry-After" in reply
    proxy.wait_for_log(r"buffers\.disk")
    assert backend.requests == []
    assert proxy.ask("POST", body=b"small").status == finish_upload(first).status == 200
    wait_until(lambda: proxy.spool_bytes() == 0, "the spool to empty")
    assert proxy.ask("POST", body=bytes(8 * MIB)).status == 200


def test_downloads_past_the_disk_budget_wait_and_leave_room_for_uploads(start_backend, start_proxy):
    proxy = start_proxy(start_backend(sized), workers=2, buffers={"disk": "16MiB"})
    readers = [begin_download(proxy) for _ in range(3)]
    wait_until(lambda: proxy.spool_bytes() > 9 * MIB, "the downloads to fill their share")
    assert max(proxy.spool_bytes() for _ in range(10)) <= 12 * MIB
    assert proxy.ask("POST", body=bytes(3 * MIB)).status == 200
    assert all(client.read_response().body == BODY for client in readers)
    wait_until(lambda: proxy.spool_bytes() == 0, "the spool to empty")


@LOOP_DISPATCH
def test_an_upload_that_cannot_be_written_gets_503(start_backend, start_proxy):
    backend = start_backend(sized)
    proxy = start_proxy(backend, user=OWN_USER)
    limit_file_size(proxy, 2 * MIB)
    reply = begin_upload(proxy.connect(), 8 * MIB).read_response()
    assert reply.status == 503 and "Retry-After" in reply
    assert backend.requests == []
    proxy.wait_for_log("File too large")
    wait_until(lambda: proxy.spool_bytes() == 0, "the spool to empty")
    limit_file_size(proxy, resource.RLIM_INFINITY)
    assert proxy.ask("POST", body=BODY).status == 200 and backend.requests[0].body == BODY


def test_a_download_that_cannot_be_written_waits_and_arrives_whole(start_backend, start_proxy):
    proxy = start_proxy(start_backend(sized), user=OWN_USER)
    limit_file_size(proxy, 2 * MIB + 1234)
    client = begin_download(proxy)
    wait_until(lambda: proxy.spool_bytes() > 2 * MIB, "a write past the limit")
    assert client.read_response().body == BODY


@LOOP_DISPATCH
def test_a_crash_leaves_no_file_and_no_claim(start_backend, start_proxy):
    proxy = start_proxy(start_backend(sized))

    def files():
        return {path for path in proxy.state_dir.rglob("*") if path.is_file()}

    def fill_spool():
        begin_upload(proxy.connect(), 4 * MIB)
        begin_download(proxy)
        wait_until(lambda: len(proxy.spool_files()) == 2, "two spool files")

    before = files()
    fill_spool()
    proxy.replace_worker(proxy.worker_pids()[0])
    assert proxy.spool_bytes() == 0 and files() == before
    fill_spool()
    kill_session(proxy.process)
    assert files() == before
