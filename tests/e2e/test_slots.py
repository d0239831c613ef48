"""Slots and the queue: how many, in what order, and for how long."""
import time
from pathlib import Path

import pytest
from harness import Client, Gate, echo, replies, request, response, wait_until
from harness.queues import (alternating_clients, check_capacity, enqueue, is_shed, load_of, pool_config,
                            targets, wait_for_load)
from harness.websocket import SWITCH, UPGRADE, echo_tunnel, open_tunnel


@pytest.fixture
def start_full(start_backend, start_daemon, dispatch):
    """A daemon whose only slot is taken by /held, until `backend.script.open()`."""
    def start(workers=1, io="auto", idle=0, **queue):
        backend = start_backend(Gate())
        queue = {"order": "fifo", "timeout": "60s", **queue}
        daemon = start_daemon(pool_config([backend], dispatch, workers, io, slots=1, queue=queue, retries=0))
        holder, *clients = alternating_clients(daemon, 1 + idle)
        holder.send(request("GET", "/held"))
        backend.wait_for_requests()
        return daemon, backend, clients
    return start


def serve(backend, clients):
    backend.script.open()
    assert [client.read_response().status for client in clients] == [200] * len(clients)
    return targets(backend)[1:]


def set_priority(daemon, priority):
    """Requests that are waiting keep the priority with which they came."""
    daemon.reload({"routes": [{"backend": "app", "priority": priority}]})


def test_a_burst_fills_the_slots_and_the_queue_exactly(start_backend, start_daemon, dispatch, io):
    backend = start_backend(gate := Gate())
    queue = {"size": 48, "timeout": "60s"}
    daemon = start_daemon(pool_config([backend], dispatch, 4, io, slots=16, queue=queue))
    clients = [daemon.connect() for _ in range(200)]
    for client in clients:
        client.send(request())
    wait_until(lambda: sum(client.has_input() for client in clients) >= 136, "the refusals")
    backend.wait_for_requests(16)
    assert load_of(daemon) == (16, 48)
    gate.open()
    answers = [client.read_response() for client in clients]
    assert (sum(answer.status == 200 for answer in answers), sum(map(is_shed, answers))) == (64, 136)
    assert (gate.most_held, len(backend.requests)) == (16, 64)


def test_slots_are_for_each_server(start_backend, start_daemon, dispatch):
    servers = [start_backend(Gate()) for _ in range(2)]
    daemon = start_daemon(pool_config(servers, dispatch, 2, slots=2, balance="round_robin"))
    clients = [daemon.connect().send(request()) for _ in range(7)]
    wait_for_load(daemon, 4, 3)
    servers[1].wait_for_requests(2)
    servers[0].script.open()
    servers[0].wait_for_requests(5)
    servers[1].script.open()
    assert [client.read_response().status for client in clients] == [200] * 7
    assert [len(server.requests) for server in servers] == [5, 2]


def test_fifo_holds_across_workers_however_long_the_wait(start_full):
    daemon, backend, clients = start_full(workers=3, idle=6)
    for number, client in enumerate(clients):
        enqueue(daemon, client, f"/{number}")
    assert not clients[0].has_input(within=1.1)
    assert serve(backend, clients) == [f"/{number}" for number in range(6)]


def test_adaptive_serves_callers_that_wait_in_order(start_full):
    daemon, backend, clients = start_full(workers=2, idle=4, order="adaptive")
    for number, client in enumerate(clients):
        enqueue(daemon, client, f"/{number}")
    assert not clients[0].has_input(within=1.1)
    assert serve(backend, clients) == ["/0", "/1", "/2", "/3"]


def test_a_queue_of_none_refuses_at_once(start_full):
    daemon, backend, _ = start_full(size=0)
    assert is_shed(daemon.get())
    daemon.wait_for_log(r"queue\.size")
    assert targets(backend) == ["/held"]


def test_a_wait_that_times_out_gives_503_and_frees_its_place(start_full):
    daemon, backend, _ = start_full(size=1, timeout="200ms")
    client = daemon.connect()
    for _ in range(2):
        began = time.monotonic()
        assert is_shed(client.get("/late"))
        assert time.monotonic() - began >= 0.15
    daemon.wait_for_log(r"queue\.timeout")
    backend.script.open()
    wait_for_load(daemon, 0, 0)
    assert targets(backend) == ["/held"]


def test_higher_priority_goes_first(start_full):
    daemon, backend, clients = start_full(workers=2, idle=6)
    for number, priority in enumerate(["low", "normal", "high"]):
        set_priority(daemon, priority)
        enqueue(daemon, clients[2 * number], f"/{priority}-1")
        enqueue(daemon, clients[2 * number + 1], f"/{priority}-2")
    assert serve(backend, clients) == ["/high-1", "/high-2", "/normal-1", "/normal-2", "/low-1", "/low-2"]


def test_higher_priority_pushes_the_lowest_out_of_a_full_queue(start_full):
    daemon, backend, (normal, low, high, higher) = start_full(workers=2, idle=4, size=2)
    enqueue(daemon, normal, "/normal")
    set_priority(daemon, "low")
    enqueue(daemon, low, "/low")
    assert is_shed(daemon.get("/low-too"))
    set_priority(daemon, "high")
    high.send(request("GET", "/high-1"))
    assert is_shed(low.read_response())
    higher.send(request("GET", "/high-2"))
    assert is_shed(normal.read_response())
    assert is_shed(daemon.get("/high-3"))
    assert serve(backend, [high, higher]) == ["/high-1", "/high-2"]


def test_a_client_that_leaves_the_queue_is_never_sent(start_full, io):
    daemon, backend, (*leavers, stayer) = start_full(workers=2, io=io, idle=3)
    for client in leavers:
        enqueue(daemon, client, "/gone")
    enqueue(daemon, stayer, "/wanted")
    leavers[0].close()
    leavers[1].reset()
    wait_for_load(daemon, 1, 1)
    assert serve(backend, [stayer]) == ["/wanted"]


def test_one_that_only_half_closes_keeps_its_place(start_full, io):
    daemon, backend, [client] = start_full(io=io, idle=1)
    enqueue(daemon, client, "/wanted").half_close()
    wait_until(client.has_input, "the byte that tests for a departure")
    assert serve(backend, [client]) == ["/wanted"]


def test_nor_is_one_whose_streamed_body_has_not_been_read(start_full, io):
    daemon, backend, (*leavers, stayer) = start_full(io=io, idle=3)
    daemon.reload({"routes": [{"backend": "app", "buffer_request": False}]})
    for client in leavers:
        client.send(request("POST", "/gone", body=b"pay"))
    wait_for_load(daemon, 1, len(leavers))
    leavers[0].close()
    leavers[1].reset()
    wait_for_load(daemon, 1, 0)
    assert serve(backend, [enqueue(daemon, stayer, "/wanted")]) == ["/wanted"]


@pytest.mark.parametrize("body", [b"pay", b""], ids=["streamed", "none"])
def test_a_reset_drops_a_request_that_waits_to_connect(start_backend, start_daemon, dispatch, io, body):
    backend = start_backend(backlog=0, accepting=False)
    daemon = start_daemon(pool_config([backend], dispatch, io=io, route={"buffer_request": False},
                                      slots=1, connect_timeout="10m"))
    with Client(backend.port):  # It fills the backlog.
        leaver = daemon.connect().send(request("POST", "/gone", body=body))
        wait_for_load(daemon, 1, 0)
        leaver.reset()
        wait_for_load(daemon, 0, 0)


def test_a_client_that_leaves_while_a_unix_backlog_is_full_is_dropped(start_backend, start_daemon, dispatch):
    backend = start_backend(unix=True, backlog=0, accepting=False)
    daemon = start_daemon(pool_config([backend], dispatch, slots=1, connect_timeout="10m"))
    with Client(Path(backend.address.removeprefix("unix:"))):  # It fills the backlog.
        leaver = daemon.connect().begin()
        wait_for_load(daemon, 1, 0)
        leaver.close()
        wait_for_load(daemon, 0, 0)


def test_a_client_that_left_before_its_request_was_read_is_never_sent(start_full, io):
    daemon, backend, (leaver, stayer) = start_full(io=io, idle=2)
    with daemon.paused_worker():
        leaver.send(request("GET", "/gone")).close()
    assert " 499 " in daemon.access_lines()[0]
    assert serve(backend, [enqueue(daemon, stayer, "/wanted")]) == ["/wanted"]


def test_an_unfinished_upload_takes_no_slot(start_backend, start_daemon, dispatch):
    daemon = start_daemon(pool_config([start_backend()], dispatch, slots=1, queue={"size": 0}))
    uploader = daemon.connect().send(request("POST", fields={"Content-Length": 4}, body=b"ab"))
    assert daemon.get().status == 200
    assert uploader.send(b"cd").read_response().body == b"abcd"


def test_a_dropped_request_keeps_its_slot_until_the_answer_begins(start_backend, start_daemon, dispatch, io):
    backend = start_backend(gate := Gate(replies(response(None, {"Content-Length": 100}))))
    daemon = start_daemon(pool_config([backend], dispatch, io=io, slots=1))
    leaver = daemon.connect().send(request("GET", "/dropped"))
    backend.wait_for_requests()
    leaver.reset()
    daemon.wait_for_connections(0)
    waiter = enqueue(daemon, daemon.connect(), "/next")
    assert targets(backend) == ["/dropped"]
    backend.script = echo
    gate.open()
    assert waiter.read_response().body == b"/next"


@pytest.fixture
def start_with_dropped(start_backend, start_daemon, dispatch):
    """The server is at work on a request whose client has gone."""
    def start(**settings):
        backend = start_backend(gate := Gate())
        daemon = start_daemon({**pool_config([backend], dispatch, slots=1), **settings})
        leaver = daemon.connect().begin()
        backend.wait_for_requests()
        leaver.reset()
        daemon.wait_for_connections(0)
        return daemon, gate
    return start


def test_a_retired_worker_stays_for_a_dropped_requests_slot(start_with_dropped):
    daemon, gate = start_with_dropped()
    assert daemon.ctl("upgrade").returncode == 0
    waiter = daemon.connect().begin()
    wait_for_load(daemon, 1, 1)
    gate.open()
    assert waiter.read_response().status == 200 and gate.most_held == 1
    wait_until(lambda: not daemon.status()["retired"], "the old worker to exit")


def test_a_quit_does_not_wait_for_a_dropped_request(start_with_dropped):
    daemon, _ = start_with_dropped(shutdown_timeout="10m")
    assert daemon.ctl("upgrade").returncode == 0
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0


def test_a_dropped_request_counts_against_its_address_while_it_has_a_slot(start_with_dropped):
    daemon, gate = start_with_dropped(clients={"per_ip": {"requests": 1, "exempt": []}})
    assert daemon.get().status == 429
    gate.open()
    wait_until(lambda: daemon.get().status == 200, "the count to come back")


def test_a_dropped_request_keeps_its_slot_until_it_times_out(start_backend, start_daemon, dispatch):
    backend = start_backend(lambda peer, seen: None)
    daemon = start_daemon(pool_config([backend], dispatch, slots=1, response_timeout="500ms", retries=0))
    began = time.monotonic()
    leaver = daemon.connect().send(request("GET", "/dropped"))
    backend.wait_for_requests()
    leaver.reset()
    daemon.connect().send(request("GET", "/next"))
    backend.wait_for_requests(2)
    assert time.monotonic() - began >= 0.45
    assert targets(backend) == ["/dropped", "/next"]


def test_a_slow_reader_holds_no_slot(start_backend, start_daemon, dispatch):
    body = b"x" * (16 << 20)
    backend = start_backend(replies(response(body)))
    daemon = start_daemon(pool_config([backend], dispatch, slots=1))
    slow = daemon.connect(receive_buffer=4096).send(request())
    backend.wait_for_requests()
    backend.script = echo
    assert daemon.get("/next").body == b"/next"
    assert slow.read_head().status == 200


def test_a_tunnel_gives_its_slot_back(start_backend, start_daemon, dispatch):
    backend = start_backend(echo_tunnel)
    daemon = start_daemon(pool_config([backend], dispatch, slots=1, queue={"size": 1}))
    tunnels = [open_tunnel(daemon) for _ in range(3)]
    assert [tunnel.send(b"ping").read(4) for tunnel in tunnels] == [b"ping"] * 3
    tunnels[0].reset()
    check_capacity(daemon, backend, slots=1, queue_size=1)


@pytest.mark.parametrize("answer", [SWITCH + b"early", response(None, status=103) + response(), b"?\r\n\r\n"],
                         ids=["101", "103", "malformed"])
def test_any_answer_ends_a_dropped_handshake(start_backend, start_daemon, dispatch, answer):
    backend = start_backend(gate := Gate(replies(answer)))
    daemon = start_daemon(pool_config([backend], dispatch, slots=1, queue={"size": 1}))
    leaver = daemon.connect().send(request("GET", "/socket", UPGRADE))
    backend.wait_for_requests()
    leaver.reset()
    daemon.wait_for_connections(0)
    daemon.reload()
    gate.open()
    check_capacity(daemon, backend, slots=1, queue_size=1)


@pytest.mark.parametrize("answer", [b"", b"nonsense\r\n\r\n"], ids=["closed", "malformed"])
def test_a_failed_request_gives_its_slot_back(start_backend, start_daemon, dispatch, answer):
    backend = start_backend(replies(answer, close=True))
    daemon = start_daemon(pool_config([backend], dispatch, slots=2, queue={"size": 1}))
    assert [daemon.get().status for _ in range(3)] == [502] * 3
    check_capacity(daemon, backend, slots=2, queue_size=1)


def test_slots_follow_a_reload(start_full):
    daemon, backend, clients = start_full(workers=2, idle=4)
    for client in clients:
        enqueue(daemon, client)
    daemon.reload()
    assert load_of(daemon) == (1, 4)
    daemon.reload({"backends": {"app": {"slots": 3}}})
    backend.wait_for_requests(3)
    daemon.reload({"backends": {"app": {"slots": 2, "queue": {"size": 1}}}})
    assert load_of(daemon) == (3, 2)
    serve(backend, clients)
    check_capacity(daemon, backend, slots=2, queue_size=1)


def test_old_and_new_workers_share_the_slots(start_full):
    daemon, backend, [old] = start_full(idle=1)
    enqueue(daemon, old, "/old")
    daemon.reload({"workers": 2})
    daemon.wait_ready()
    new = enqueue(daemon, daemon.connect(), "/new")
    assert serve(backend, [old, new]) == ["/old", "/new"]
    assert backend.script.most_held == 1


def test_waiters_move_to_the_server_that_a_reload_brings(start_full, start_backend):
    daemon, backend, [waiter] = start_full(idle=1)
    enqueue(daemon, waiter, "/moved")
    successor = start_backend()
    daemon.reload({"backends": {"app": {"servers": [successor.address]}}})
    assert waiter.read_response().status == 200
    assert (targets(backend), targets(successor)) == (["/held"], ["/moved"])
