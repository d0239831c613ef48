"""Servers that fail: retries, their budget, ejection and restarts."""
import re
import socket
import time

import pytest
from harness import LEEWAY, Gate, echo, free_port, replies, request, response, wait_until
from harness.load import lossless_wrk
from harness.queues import alternating_clients, is_shed, load_of, pool_config, pool_status, targets

NO_EJECTION = {"failures": "off"}


def hang_up(peer, _request):
    peer.close()


def ejections(daemon):
    """How long each was for, in milliseconds."""
    return list(map(int, re.findall(r"is ejected for (\d+) ms", daemon.log())))


@pytest.mark.parametrize("balance", ["least_busy", "round_robin", "ip_hash"])
def test_a_retry_goes_to_another_server(start_backend, start_daemon, dispatch, balance):
    servers = [start_backend(hang_up) for _ in range(3)]
    daemon = start_daemon(pool_config(servers, dispatch, balance=balance, slots=1, eject=NO_EJECTION))
    assert daemon.get("/lost").status == 502
    assert list(map(targets, servers)) == [["/lost"]] * 3
    servers[1].script = echo
    assert [daemon.get().status for _ in range(8)] == [200] * 8


def test_a_post_that_was_sent_goes_to_no_other_server(start_backend, start_daemon, dispatch):
    servers = [start_backend(hang_up) for _ in range(2)]
    assert start_daemon(pool_config(servers, dispatch)).ask("POST", body=b"once").status == 502
    assert sum(len(server.requests) for server in servers) == 1


def test_a_connection_that_replaces_a_closed_one_gets_no_free_retry(start_backend, start_daemon):
    backend = start_backend(lambda peer, seen: echo(peer, seen) if seen.target == "/first" else peer.close())
    daemon = start_daemon(pool_config([backend], "threads", retries=0, keepalive="1m"))
    assert daemon.get("/first").status == 200
    backend.peers[0].socket.shutdown(socket.SHUT_WR)
    assert daemon.get("/second").status == 502
    assert targets(backend) == ["/first", "/second"]


def test_retries_cannot_multiply_an_outage(start_backend, start_daemon, dispatch):
    servers = [start_backend(hang_up) for _ in range(3)]
    client = start_daemon(pool_config(servers, dispatch, eject=NO_EJECTION)).connect()
    began = time.monotonic()
    assert {client.get().status for _ in range(100)} == {502}
    reserve = 16 * (1 + (time.monotonic() - began) / 5)
    assert 100 + 16 <= sum(len(server.requests) for server in servers) <= 100 + 25 + reserve + 8


def test_refused_connections_are_outside_the_budget(start_backend, start_daemon, dispatch):
    servers = [f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", start_backend()]
    client = start_daemon(pool_config(servers, dispatch, balance="round_robin", eject=NO_EJECTION)).connect()
    assert {client.get().status for _ in range(100)} == {200}


def test_failures_in_any_worker_eject_a_server_for_all(start_backend, start_daemon, dispatch):
    bad, good = start_backend(hang_up), start_backend()
    daemon = start_daemon(pool_config([bad, good], dispatch, 2, balance="round_robin", eject={"for": "60s"}))
    assert {client.get().status for client in alternating_clients(daemon, 2) * 15} == {200}
    assert len(bad.requests) == 3
    daemon.reload()
    assert {daemon.get().status for _ in range(4)} == {200}
    assert len(bad.requests) == 3


def test_an_error_status_is_an_answer(start_backend, start_daemon, dispatch):
    servers = [start_backend(replies(response(status=500))), start_backend()]
    client = start_daemon(pool_config(servers, dispatch, balance="round_robin")).connect()
    assert sorted(client.get().status for _ in range(10)) == [200] * 5 + [500] * 5


def test_ejection_backs_off_and_ends(start_backend, start_daemon, dispatch):
    bad = start_backend(hang_up)
    daemon = start_daemon(pool_config([bad, start_backend()], dispatch, balance="round_robin",
                                      eject={"failures": 1, "for": "20ms"}))
    client = daemon.connect()

    def after_a_request(condition):
        assert client.get().status == 200
        return condition()

    wait_until(lambda: after_a_request(lambda: len(bad.requests) >= 6), "six failures")
    wait_until(lambda: len(ejections(daemon)) >= 6, "six ejections in the log")
    assert ejections(daemon)[:6] == [20, 40, 80, 160, 320, 320]
    bad.script = replies(response(b"back"))
    wait_until(lambda: client.get().body == b"back", "the server to return")
    assert [client.get().body for _ in range(10)].count(b"back") == 5


@pytest.mark.parametrize("count", [1, 3])
def test_the_last_server_is_never_ejected(start_backend, start_daemon, dispatch, count):
    servers = [start_backend(hang_up) for _ in range(count)]
    daemon = start_daemon(pool_config(servers, dispatch, eject={"failures": 1, "for": "60s"}))
    assert {daemon.get().status for _ in range(5)} == {502}
    assert [server["state"] for server in pool_status(daemon)["servers"]].count("ejected") == count - 1
    for server in servers:
        server.script = echo
    assert daemon.get().status == 200


def test_an_ejected_server_is_used_once_the_last_one_fails(start_backend, start_daemon, dispatch):
    """A rolling restart: the first server is back, though still ejected, when the second goes down."""
    first, second = start_backend(hang_up), start_backend(port=free_port())
    daemon = start_daemon(pool_config([first, second], dispatch, balance="round_robin",
                                      eject={"failures": 1, "for": "60s"}))
    assert {daemon.get().status for _ in range(3)} == {200}
    first.script = echo
    second.close()
    assert [daemon.get().status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("slots", ["off", 2])
@pytest.mark.parametrize("unix", [False, True], ids=["tcp", "unix"])
def test_a_restarting_sole_server_shows_no_502(start_backend, start_daemon, folder, dispatch, unix, slots):
    place = {"path": folder / "app.sock"} if unix else {"port": free_port()}
    old = start_backend(**place)
    daemon = start_daemon(pool_config([old], dispatch, slots=slots, connect_timeout="20s"))
    assert daemon.get().status == 200
    old.close()
    clients = [daemon.connect().send(request("POST", body=b"%d" % number)) for number in range(30)]
    assert not clients[0].has_input(within=0.1)
    if unix:
        place["path"].unlink()
        assert not clients[0].has_input(within=0.1)
        # Like gunicorn, it is open to workers from the moment at which it has its name.
        new = start_backend(path=folder / "new.sock")
        (folder / "new.sock").rename(place["path"])
    else:
        new = start_backend(**place)
    assert [client.read_response().body for client in clients] == [b"%d" % number for number in range(30)]
    assert len(new.requests) == 30


def test_a_sole_server_is_waited_for_until_connect_timeout(start_daemon, dispatch):
    daemon = start_daemon(pool_config([f"127.0.0.1:{free_port()}"], dispatch, connect_timeout="300ms"))
    began = time.monotonic()
    assert daemon.get().proxy_error == "connection_refused"
    assert time.monotonic() - began >= 0.25
    daemon.reload({"backends": {"app": {"retries": 0, "connect_timeout": "1h"}}})
    assert daemon.get().proxy_error == "connection_refused"


def test_a_request_that_queued_for_long_also_waits_for_a_restart(start_backend, start_daemon, dispatch):
    old = start_backend(lambda peer, seen: None, port=free_port())
    daemon = start_daemon(pool_config([old], dispatch, slots=1, connect_timeout=LEEWAY))
    daemon.connect().send(request())
    old.wait_for_requests()
    client = daemon.connect().send(request())
    assert not client.has_input(within=1.1 * LEEWAY)
    old.close()
    assert not client.has_input(within=0.05)
    start_backend(port=old.port)
    assert client.read_response().status == 200


def test_a_client_that_leaves_during_a_restart_is_never_sent(start_backend, start_daemon, dispatch):
    port = free_port()
    daemon = start_daemon(pool_config([f"127.0.0.1:{port}"], dispatch, slots=1, connect_timeout="10s"))
    leaver = daemon.connect().send(request("GET", "/gone"))
    assert not leaver.has_input(within=0.1)
    leaver.close()
    assert " 499 " in daemon.access_lines()[0]
    backend = start_backend(port=port)
    assert daemon.get("/wanted").status == 200
    assert targets(backend) == ["/wanted"]


def test_the_queue_keeps_its_size_during_a_restart(start_backend, start_daemon, dispatch):
    port = free_port()
    daemon = start_daemon(pool_config([f"127.0.0.1:{port}"], dispatch, slots=1, queue={"size": 2},
                                      connect_timeout="10s"))
    clients = []
    for _ in range(8):
        clients.append(daemon.connect().send(request()))
        clients[-1].has_input(within=0.02)
    backend = start_backend(Gate(), port=port)
    wait_until(lambda: sum(load_of(daemon)) + sum(client.has_input() for client in clients) == 8,
               "each request to be placed or refused")
    assert load_of(daemon) == (1, 2)
    backend.script.open()
    assert sum(is_shed(client.read_response()) for client in clients) == 5


def test_a_server_that_dies_with_many_gets_in_hand_fails_none(start_backend, start_daemon):
    servers = [start_backend(lambda peer, seen: None), start_backend(gate := Gate()), start_backend(gate)]
    daemon = start_daemon(pool_config(servers, "loop"))
    clients = [daemon.connect().send(request()) for _ in range(300)]
    servers[0].wait_for_requests(100)
    servers[0].close()
    wait_until(lambda: gate.held + sum(client.has_input() for client in clients) == 300, "the retries")
    gate.open()
    assert [client.read_response().status for client in clients].count(200) == 300


def test_killing_one_of_three_servers_fails_no_get(start_gunicorn, start_daemon, folder, dispatch):
    """The answers have no body: gunicorn could die after the head, and then no retry is allowed."""
    (folder / "demo_app.py").write_text("def application(environ, start_response):\n"
                                        "    start_response('200 OK', [('Content-Length', '0')])\n"
                                        "    return []\n")
    servers = [start_gunicorn("--pythonpath", folder, "--threads", "4") for _ in range(3)]
    daemon = start_daemon(pool_config(servers, dispatch, 2, slots=4, queue={"order": "fifo"}))
    with lossless_wrk(daemon, 32):
        daemon.access_lines(50)
        servers[0].close()
        wait_until(lambda: ejections(daemon), "the dead server's ejection")
        daemon.access_lines(len(daemon.access_lines()) + 500)
    reply = daemon.get()
    assert (reply.status, reply.body) == (200, b"")
