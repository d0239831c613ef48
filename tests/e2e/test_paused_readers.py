"""Live responses go at their reader's pace, and a reader that pauses lasts on the time that it has earned."""
import contextlib
import signal
import threading

import pytest
from harness import LEEWAY, LOOP_DISPATCH, MATRIX, PATIENCE, Closed, echo, response, wait_until
from harness.protocols import EVERY_PROTOCOL, PLAIN_HTTP1, PLAIN_HTTP2, over

MIB = 1 << 20
FILM = 24 * MIB
CLIP = 96 << 10  # More than a small receive buffer takes, and less than the kernel takes from proxyd.
HASTY = {"io_timeout": "200ms"}
BOTH_VERSIONS = over(PLAIN_HTTP1, PLAIN_HTTP2)


def film(peer, seen):
    if seen.target != "/film":
        return echo(peer, seen)
    peer.socket.settimeout(None)
    peer.send(response(bytes(FILM)))


def pause_in_film(proxy, seconds=1):
    """Returns once the client is past `io_timeout`, with the pieces of its body that are left."""
    client = proxy.connect(receive_buffer=65536).begin("GET", "/film")
    pieces, taken = client.body_pieces(client.read_head()), 0
    while taken < MIB:
        taken += len(next(pieces))
    # The wait is the pause under test.
    assert not threading.Event().wait(seconds)
    return lambda: taken + sum(map(len, pieces))


def is_cut_off(finish):
    with pytest.raises((Closed, ConnectionResetError)):
        finish()
    return True


@MATRIX
@pytest.mark.parametrize("kind, route", [
    ("multipart/x-mixed-replace; boundary=f", {}),
    ("text/event-stream", {}),
    ("video/mp4", {"buffer_response": False}),
], ids=["MJPEG", "events", "buffer_response"])
def test_a_backend_feels_a_viewer_that_stalls(start_backend, start_proxy, kind, route):
    stalled = threading.Event()

    def script(peer, _request):
        peer.send(response(None, {"Content-Type": kind}, version="1.0")).socket.settimeout(0.3)
        with contextlib.suppress(TimeoutError):
            for _ in range(64):
                peer.send(bytes(MIB))
            return
        stalled.set()

    proxy = start_proxy(start_backend(script), route=route)
    proxy.connect(receive_buffer=65536).begin().read_head()
    assert stalled.wait(PATIENCE)
    assert proxy.spool_bytes() == 0


@LOOP_DISPATCH
def test_a_quiet_camera_has_until_stream_timeout(start_backend, start_proxy):
    head = response(None, {"Content-Type": "multipart/x-mixed-replace; boundary=f"}, version="1.0")
    proxy = start_proxy(start_backend(lambda peer, _: peer.send(head)), backend={"stream_timeout": "100ms"})
    proxy.connect().begin()
    proxy.wait_for_log("stream_timeout")


@LOOP_DISPATCH
@EVERY_PROTOCOL
def test_a_player_may_pause(start_backend, start_proxy):
    assert pause_in_film(start_proxy(start_backend(film), clients=HASTY))() == FILM


@BOTH_VERSIONS
def test_so_may_one_that_holds_a_slot_until_another_wants_it(start_backend, start_proxy):
    proxy = start_proxy(start_backend(film), clients=HASTY, route={"buffer_response": False},
                        backend={"slots": 1, "queue": {"timeout": PATIENCE}})
    assert pause_in_film(proxy)() == FILM
    finish = pause_in_film(proxy)
    assert proxy.get("/next").body == b"/next" and is_cut_off(finish)
    proxy.wait_for_log("others needed what it held")


@pytest.mark.parametrize("dispatch", ["threads"])
def test_it_gives_up_a_thread_that_another_wants(start_backend, start_proxy):
    proxy = start_proxy(start_backend(film), clients=HASTY, route={"buffer_response": False},
                        thread_pools={"backend": {"min": 1, "max": 1}})
    finish = pause_in_film(proxy)
    assert proxy.get("/next").body == b"/next" and is_cut_off(finish)


@LOOP_DISPATCH
@BOTH_VERSIONS
def test_it_gives_up_its_connection_first(start_backend, start_proxy):
    proxy = start_proxy(start_backend(film), clients=HASTY, max_connections=2)
    idle = proxy.connect()
    assert idle.get().status == 200
    finish = pause_in_film(proxy)
    assert proxy.get("/next").body == b"/next" and is_cut_off(finish)
    assert idle.get().status == 200


@LOOP_DISPATCH
@BOTH_VERSIONS
@pytest.mark.parametrize("settings", [
    {"buffers": {"disk": "40MiB"}, "clients": {"io_timeout": LEEWAY}},
    {"clients": {"io_timeout": LEEWAY, "per_ip": {"spool": "40MiB", "exempt": []}}},
], ids=["disk", "share"])
def test_it_gives_up_its_spool_to_an_upload(start_backend, start_proxy, settings):
    backend = start_backend(film)
    proxy = start_proxy(backend, **settings)
    finish = pause_in_film(proxy, 2 * LEEWAY)
    wait_until(lambda: proxy.spool_bytes() > 18 * MIB, "the film to be spooled")
    backend.script = lambda peer, _: peer.send(response())
    assert proxy.ask("POST", body=bytes(FILM)).status == 200 and is_cut_off(finish)


@LOOP_DISPATCH
def test_it_does_so_even_if_its_backend_has_failed(start_backend, start_proxy):
    half = response(None, {"Content-Length": 2 * FILM}) + bytes(FILM)
    backend = start_backend(lambda peer, _: peer.send(half))
    proxy = start_proxy(backend, buffers={"disk": "40MiB"}, clients={"io_timeout": "1s"})
    proxy.connect(receive_buffer=65536).begin().read_head()
    wait_until(lambda: proxy.spool_bytes() > 18 * MIB, "the film to be spooled")
    backend.peers[0].half_close()
    proxy.wait_for_log("closed the connection in mid-response")
    backend.script = lambda peer, _: peer.send(response())
    wait_until(lambda: proxy.ask("POST", body=bytes(FILM)).status == 200, "room for an upload")


def leave_clip_in_kernel(start_daemon, fields=(), **settings):
    """Returns once proxyd has written all of a response, of which the client has taken only a part."""
    daemon = start_daemon({"routes": [{"respond": {"body": "x" * CLIP}}], **settings})
    client = daemon.connect(receive_buffer=8192).begin(fields=fields)
    daemon.access_lines()
    return daemon, client


@pytest.mark.parametrize("ending", ["idle_timeout", "close", "quit"])
def test_a_pause_may_come_just_before_the_end(start_daemon, ending):
    daemon, client = leave_clip_in_kernel(start_daemon, {"Connection": "close"} if ending == "close" else (),
                                          clients={"idle_timeout": "200ms"} if ending != "quit" else {})
    if ending == "quit":
        daemon.signal(signal.SIGQUIT)
    assert not threading.Event().wait(2 + LEEWAY)
    # A closed socket would answer this with a reset.
    client.send(b"\r\n")
    assert len(client.read_response().body) == CLIP and client.is_closed()


def test_a_half_closed_client_keeps_its_place_for_the_last_bytes_until_it_resets(start_daemon):
    daemon, client = leave_clip_in_kernel(start_daemon)
    client.half_close()
    assert not threading.Event().wait(1)
    daemon.wait_for_connections(1)
    client.reset()
    daemon.wait_for_connections(0)


@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_the_last_bytes_wait_only_for_the_time_that_was_earned(start_daemon):
    clients = {"idle_timeout": "200ms", "io_timeout": LEEWAY, "min_rate": "1MiB"}
    daemon, _ = leave_clip_in_kernel(start_daemon, clients=clients)
    daemon.wait_for_log("the client stopped reading")
    daemon.wait_for_connections(0)


def test_a_pause_before_the_end_gives_way_first_too(start_daemon):
    daemon, _ = leave_clip_in_kernel(start_daemon, {"Connection": "close"}, clients=HASTY, max_connections=2)
    idle = daemon.connect()
    assert idle.get().status == 200
    assert not threading.Event().wait(2 + LEEWAY)
    daemon.wait_for_connections(2)
    assert daemon.get().status == 200 and idle.get().status == 200


@over(PLAIN_HTTP2)
def test_a_client_that_has_it_all_is_not_waited_for(start_daemon):
    daemon, client = leave_clip_in_kernel(start_daemon, clients={"idle_timeout": LEEWAY})
    assert len(client.read_response().body) == CLIP
    client.go_deaf()
    daemon.wait_for_connections(0)
    assert "stopped reading" not in daemon.log()
