"""How uploads, downloads and addresses share the spool, and how it recovers from a folder that fails."""
import contextlib
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import LOOP_DISPATCH, Gate, Mode, chunked, replies, request, response, wait_until
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, over
from harness.queues import clients_by_worker
from harness.uploads import begin_upload, finish_upload, wait_until_spooled

MIB = 1 << 20
GREEDY, OTHER = "127.0.0.2", "127.0.0.3"
FILM = random.Random(5).randbytes(24 * MIB)
GAVE_WAY = "this address held most of it"


def film_or_ok(peer, seen):
    peer.send(response(FILM if seen.target == "/film" else b"ok"))


def share_of(spool):
    return {"per_ip": {"exempt": [], "spool": spool}}


@pytest.fixture
def start(start_backend, start_daemon):
    def start(script=film_or_ok, launcher=(), **settings):
        config = Mode("auto", "loop").config(start_backend(script).address, **settings)
        return start_daemon(config, launcher=launcher)
    return start


def upload(proxy, size, source=OTHER):
    return finish_upload(begin_upload(proxy.connect(source=source), size)).status


def answer_to_head(proxy, size):
    head = request("PUT", "/", {"Content-Length": size, "Expect": "100-continue"})
    return proxy.connect().send(head).read_head().status


@pytest.mark.parametrize("settings, name", [
    ({"clients": share_of("4MiB")}, "clients.per_ip.spool"),
    ({"buffers": {"disk": "4MiB"}}, "buffers.disk"),
], ids=["share", "disk"])
def test_an_upload_that_can_never_fit_gets_413(start, settings, name):
    proxy = start(**settings)
    assert answer_to_head(proxy, 4 * MIB + 1) == 413
    proxy.wait_for_log(rf"413 .*\(see {name}\); it has 4194305 bytes; the limit is 4MiB")
    assert upload(proxy, 4 * MIB) == 200
    wait_until(lambda: proxy.spool_bytes() == 0, "the spool to empty")
    client = proxy.connect().begin_unsized("POST")
    with contextlib.suppress(ConnectionError):
        client.send(chunked(bytes(5 * MIB)))
    assert client.read_response().status == 413
    proxy.wait_for_log("it has at least")


def test_an_upload_that_needs_no_spool_is_not_refused(start):
    proxy = start(clients=share_of("2MiB"), buffers={"disk": 0}, routes=[
        {"path": "/streamed", "backend": "app", "buffer_request": False}, {"backend": "app"}])
    assert proxy.ask("POST", "/streamed", body=bytes(8 * MIB)).status == 200
    assert proxy.ask("POST", body=bytes(MIB)).status == 200


def test_an_exempt_address_is_not_held_to_the_share(start):
    assert upload(start(clients={"per_ip": {"spool": "2MiB"}}), 4 * MIB) == 200


def test_the_default_share_has_room_for_max_body(start):
    proxy = start(clients={"max_body": "4g", "per_ip": {"exempt": []}})
    assert [answer_to_head(proxy, (4 << 30) + more) for more in (0, 1)] == [100, 413]


def test_downloads_leave_half_of_the_share_to_uploads(start):
    proxy = start(clients=share_of("8MiB"))
    for _ in range(2):
        proxy.connect(source=GREEDY, receive_buffer=65536).begin("GET", "/film").read_head()
    wait_until(lambda: proxy.spool_bytes() > 2 * MIB, "the downloads to reach the disk")
    assert upload(proxy, 4 * MIB, GREEDY) == 200


def test_an_upload_frees_its_file_once_it_is_being_answered(start):
    proxy = start(replies(response(None, {"Content-Type": "text/event-stream"}, version="1.0")))
    assert proxy.connect().begin("POST", body=bytes(3 * MIB)).read_head().status == 200
    assert proxy.spool_bytes() == 0


def bytes_on_device(proxy):
    [worker] = proxy.worker_pids()
    total = 0
    for link in Path(f"/proc/{worker}/fd").iterdir():
        with contextlib.suppress(OSError):
            total += link.stat().st_blocks * 512 if os.readlink(link).startswith(f"{proxy.state_dir}/") else 0
    return total


def test_a_download_gives_back_what_has_been_read(start):
    proxy = start()
    client = proxy.connect(receive_buffer=65536).begin("GET", "/film")
    pieces, body = client.body_pieces(client.read_head()), bytearray()
    wait_until(lambda: bytes_on_device(proxy) > 20 * MIB, "the film to be spooled")
    while len(body) < 18 * MIB:
        body += next(pieces)
    wait_until(lambda: max(proxy.spool_bytes(), bytes_on_device(proxy)) < 8 * MIB, "the space to come back")
    assert body + b"".join(pieces) == FILM


def test_a_second_address_is_served_from_another_worker(start):
    proxy = start(workers=2, buffers={"disk": "16MiB"}, clients={"trusted_proxies": ["127.0.0.1"]})
    theirs, ours = clients_by_worker(proxy, 3).values()
    for count, client in enumerate(theirs, 1):
        begin_upload(client, 5 * MIB, {"X-Forwarded-For": f"2001:db8::{count}"})
        wait_until_spooled(proxy, count * 5 * MIB - (count - 1) * (129 << 10))
    assert finish_upload(begin_upload(ours[0], 4 * MIB, {"X-Forwarded-For": "203.0.113.1"})).status == 200
    proxy.wait_for_log(GAVE_WAY)
    wait_until(lambda: any(client.has_input() for client in theirs), "one upload to be refused")
    statuses = [(client.read_response() if client.has_input() else finish_upload(client)).status
                for client in theirs]
    assert sorted(statuses) == [200, 200, 503]


def test_a_download_that_found_no_room_is_spooled_once_there_is_some(start):
    proxy = start(buffers={"disk": "40MiB"})
    hog = begin_upload(proxy.connect(source=GREEDY), 39 * MIB)
    wait_until_spooled(proxy, 39 * MIB)
    reader = proxy.connect(source=GREEDY, receive_buffer=65536).begin("GET", "/film")
    pieces, body = reader.body_pieces(reader.read_head()), bytearray()
    while len(body) < 4 * MIB:
        body += next(pieces)
    hog.reset()
    wait_until(lambda: proxy.backends()[0]["in_use"] == 0, "the film to leave its server")
    assert body + b"".join(pieces) == FILM


def test_a_smaller_holder_never_gives_way(start):
    proxy = start(buffers={"disk": "8MiB"})
    small = begin_upload(proxy.connect(source=OTHER), 3 * MIB)
    wait_until_spooled(proxy, 3 * MIB)
    assert begin_upload(proxy.connect(source=GREEDY), 8 * MIB).read_response().status == 503
    assert finish_upload(small).status == 200


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_a_download_that_gives_way_is_seen_to_be_cut_short(start_backend, start_proxy):
    proxy = start_proxy(start_backend(film_or_ok), buffers={"disk": "32MiB"})
    reader = proxy.connect(source=GREEDY, receive_buffer=65536).begin("GET", "/film")
    wait_until(lambda: proxy.spool_bytes() > 20 * MIB, "the film to be spooled")
    assert proxy.connect(source=OTHER).ask("POST", body=bytes(14 * MIB)).status == 200
    proxy.wait_for_log(GAVE_WAY)
    with pytest.raises(ConnectionError):
        reader.read_response()


def test_a_queued_upload_gives_way_after_one_that_its_server_has_read(start):
    gate = Gate(replies(response()))
    proxy = start(gate, buffers={"disk": "12MiB"}, backend={"slots": 1, "queue": {"timeout": "5m"}})
    served = proxy.connect(source=GREEDY).begin("PUT", body=bytes(3 * MIB))  # kept, since it may be retried
    wait_until(lambda: gate.held, "the first upload to reach its server")
    queued = proxy.connect(source=GREEDY).begin("POST", body=bytes(8 * MIB))
    wait_until_spooled(proxy, 10 * MIB)
    other = proxy.connect(source=OTHER).begin("POST", body=bytes(6 * MIB))
    assert queued.read_response().status == 503
    gate.open()
    assert served.read_response().status == other.read_response().status == 200


def test_the_largest_holder_gives_way_on_a_full_file_system_too(start, folder):
    private = ["unshare", "--mount", "--propagation=private"]
    if subprocess.run([*private, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make namespaces")
    script = f'mount -t tmpfs -o size=8m,mode=755 none {folder} && exec "$@"'
    proxy = start(launcher=[*private, "sh", "-c", script, "-"], state_dir=str(folder))
    assert begin_upload(proxy.connect(source=GREEDY), 12 * MIB).read_response().status == 503
    proxy.wait_for_log("No space left")
    wait_until(lambda: subprocess.getoutput(f"stat -f -c %a /proc/{proxy.pid}/root{folder}") == "2048",
               "the file system to empty")
    greedy = begin_upload(proxy.connect(source=GREEDY), 7 * MIB)
    wait_until_spooled(proxy, 7 * MIB)
    assert upload(proxy, 3 * MIB) == 200 and greedy.read_response().status == 503


def spool_folder(proxy):
    [path] = proxy.state_dir.glob("spool-*")
    return path


def test_the_spool_recovers_from_a_reload_while_it_was_read_only(start):
    proxy = start()
    spool_folder(proxy).chmod(0o500)
    assert "cannot write" in proxy.reload().stderr
    assert begin_upload(proxy.connect(), 3 * MIB).read_response().status == 503
    spool_folder(proxy).chmod(0o700)
    assert upload(proxy, 3 * MIB) == 200
    proxy.wait_for_log("can be used again")


def test_it_recovers_from_a_start_without_its_folder(start, folder):
    (folder / "state").touch()
    proxy = start(state_dir=str(folder / "state"))
    assert begin_upload(proxy.connect(), 3 * MIB).read_response().status == 503
    (folder / "state").unlink()
    assert upload(proxy, 3 * MIB) == 200


def test_a_folder_that_is_deleted_or_remade_fails_no_upload(start):
    proxy = start()
    spool_folder(proxy).rmdir()
    assert upload(proxy, 3 * MIB) == 200
    shutil.rmtree(proxy.state_dir)
    proxy.state_dir.mkdir()
    assert upload(proxy, 3 * MIB) == 200
    shutil.rmtree(proxy.state_dir)
    assert upload(proxy, 3 * MIB) == 200
