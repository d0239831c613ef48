"""What traffic sees of a reload."""

from harness import LOOP_DISPATCH, MATRIX, SANITIZED, Client, Gate, replies, response, wait_until
from harness.processes import peak_rss, session_members
from harness.websocket import echo_tunnel, open_tunnel


def to(backend):
    return {"backends": {"app": {"servers": [backend.address]}}}


@MATRIX
def test_a_connection_stays_open_and_follows_the_new_config(start_backend, start_proxy):
    old, new = (start_backend(replies(response(body))) for body in (b"old", b"new"))
    proxy = start_proxy(old)
    client = proxy.connect()
    assert client.get().body == b"old"
    proxy.reload(to(new))
    assert [client.get().body for _ in range(2)] == [b"new", b"new"]


@MATRIX
def test_a_request_in_flight_finishes_as_it_began(start_backend, start_proxy):
    old = start_backend(gate := Gate())
    proxy = start_proxy(old)
    client = proxy.connect().begin("GET", "/old")
    old.wait_for_requests()
    proxy.reload(to(start_backend(replies(response(b"new")))))
    assert proxy.get().body == b"new"
    gate.open()
    assert client.read_response().body == b"/old"


def test_tunnels_outlive_a_hundred_reloads_that_leave_nothing_behind(start_backend, start_proxy):
    proxy = start_proxy(start_backend(echo_tunnel))
    [worker] = proxy.worker_pids()
    tunnels, memory = [], []
    for number in range(100):
        tunnels.append(open_tunnel(proxy))
        proxy.reload({"clients": {"max_body": 1000 + number}})
        memory.append(peak_rss(proxy.pid) + peak_rss(worker))
    assert [tunnel.send(b"ping").read(4) for tunnel in tunnels] == [b"ping"] * 100
    assert session_members(proxy.pid) == {proxy.pid, worker}
    if not SANITIZED:
        assert memory[-1] - memory[20] < 2 << 20


@LOOP_DISPATCH
def test_a_taken_port_fails_the_whole_reload(start_backend, start_proxy):
    proxy = start_proxy(start_backend(replies(response(b"old"))))
    occupant = start_backend()
    result = proxy.reload({"listeners": [*proxy.config["listeners"], occupant.address], **to(occupant)},
                          check=False)
    assert result.returncode == 1
    assert occupant.address in result.stderr and "in use" in result.stderr
    assert proxy.get().body == b"old"


def test_a_unix_listener_whose_file_was_removed_is_made_again(start_daemon, folder):
    path = folder / "http.sock"
    daemon = start_daemon({"listeners": [f"unix:{path}"], "routes": [{"respond": {"body": "here"}}]})
    path.unlink()
    for _ in range(2):
        daemon.reload()
        with Client(path) as client:
            assert client.get().body == b"here"
    assert daemon.ctl("quit").returncode == 0 and not path.exists()


def test_a_config_is_not_prepared_on_the_pool_that_traffic_can_fill(start_daemon):
    daemon = start_daemon({"routes": [{"metrics": True}]})
    wait_until(lambda: b"proxyd_loop_lag_seconds_count 0\n" not in daemon.get().body, "a first sample")
    assert b'proxyd_thread_pool_threads{pool="cpu"} 0\n' in daemon.get().body
    for _ in range(10):
        daemon.reload({"thread_pools": {"cpu": {"max": 1, "queue": 0}}})
