"""One address cannot keep another from a backend's queue, slots or retries."""
import queue

import pytest
from harness import PATIENCE, Gate, echo, request, response, wait_until
from harness.queues import enqueue, is_shed, pool_config, pool_status, targets, wait_for_load

GREEDY, OTHER = "127.0.0.9", "127.0.0.2"


@pytest.fixture
def start_full(start_backend, start_daemon):
    """The greedy address holds the only slot, until `backend.script.open()`."""
    def start(script=None, **queue_settings):
        backend = start_backend(script or Gate())
        settings = {"timeout": "60s", **queue_settings}
        daemon = start_daemon(pool_config([backend], "loop", workers=2, slots=1, queue=settings))
        daemon.connect(source=GREEDY).send(request("GET", "/held"))
        backend.wait_for_requests()
        return daemon, backend
    return start


def line_up(daemon, source, *paths):
    return [enqueue(daemon, daemon.connect(source=source), path) for path in paths]


def order_of(daemon):
    return pool_status(daemon)["queue"]["order"]


def test_addresses_take_turns(start_full):
    daemon, backend = start_full()
    clients = line_up(daemon, GREEDY, "/a1", "/a2", "/a3") + line_up(daemon, OTHER, "/b1", "/b2")
    backend.script.open()
    assert [client.read_response().status for client in clients] == [200] * 5
    assert targets(backend)[1:] == ["/a1", "/b1", "/a2", "/b2", "/a3"]


@pytest.mark.parametrize("settings, expected", [
    ({"fair_by": "$arg_user"}, "a1 b1 c1 d1 a2 c2 a3"),
    ({"fair_by": "off"}, "a1 a2 a3 b1 c1 c2 d1"),
    ({"fair_by": "$arg_user", "order": "fifo"}, "a1 a2 a3 b1 c1 c2 d1"),
])
def test_turns_go_by_the_key_and_by_the_address_where_it_is_empty(start_full, settings, expected):
    daemon, backend = start_full(**settings)
    clients = (line_up(daemon, GREEDY, "/a1?user=a", "/a2?user=a") + line_up(daemon, OTHER, "/a3?user=a") +
               line_up(daemon, GREEDY, "/b1?user=b", "/c1", "/c2") + line_up(daemon, OTHER, "/d1"))
    backend.script.open()
    assert {client.read_response().status for client in clients} == {200}
    assert [target[1:3] for target in targets(backend)[1:]] == expected.split()


@pytest.mark.parametrize("order, size", [("adaptive", 0), ("adaptive", 1), ("fifo", 3)])
def test_a_full_queue_refuses_the_address_that_holds_most(start_full, order, size):
    daemon, backend = start_full(order=order, size=size)
    waiters = line_up(daemon, GREEDY, *["/greedy"] * size)
    assert is_shed(daemon.connect(source=GREEDY).get())
    other = daemon.connect(source=OTHER).send(request("GET", "/other"))
    assert all(is_shed(last.read_response()) for last in waiters[-1:])
    wait_for_load(daemon, 1, max(size, 1))
    assert is_shed(daemon.connect(source=GREEDY).get())
    backend.script.open()
    assert other.read_response().status == 200
    assert targets(backend)[1:] == ["/greedy"] * (size - 1) + ["/other"]


def wait_for_newest_first(daemon, lose_waiters):
    """The order turns back a second after the last loss, so a slow machine may need more of them."""
    wait_until(lambda: (lose_waiters(), order_of(daemon) == "newest_first")[1], "the order to turn")


def test_the_order_turns_only_while_waiters_leave(start_full):
    daemon, _ = start_full()
    line_up(daemon, GREEDY, "/stays")

    def leave():
        clients = [daemon.connect(source=GREEDY).send(request()) for _ in range(10)]
        wait_for_load(daemon, 1, 11)
        for client in clients:
            client.close()
        wait_for_load(daemon, 1, 1)

    wait_for_newest_first(daemon, leave)
    wait_until(lambda: order_of(daemon) == "oldest_first", "the order to turn back")


def test_the_order_turns_when_waiters_time_out(start_full):
    daemon, _ = start_full()
    line_up(daemon, GREEDY, "/stays")
    daemon.reload({"backends": {"app": {"queue": {"timeout": "50ms"}}}})
    wait_for_newest_first(daemon, lambda: daemon.connect(source=GREEDY).get())


@pytest.mark.parametrize("is_early, order", [(False, "newest_first"), (True, "oldest_first")])
def test_a_fin_after_the_grant_is_a_departure_and_one_before_it_is_not(start_full, is_early, order):
    at_work = queue.Queue()
    daemon, _ = start_full(lambda peer, _request: at_work.put(peer))
    clients = line_up(daemon, GREEDY, *["/"] * 14)
    for client in clients if is_early else ():
        client.half_close()
        wait_until(client.has_input, "the byte that tests for a departure")
    peer = at_work.get(timeout=PATIENCE)
    for client in clients[:12]:
        peer.send(response(fields={"Connection": "close"}))
        peer = at_work.get(timeout=PATIENCE)
        if not is_early:
            client.half_close()
            daemon.status()  # Each worker has then had a turn.
    assert order_of(daemon) == order


def endless_or_echo(peer, seen):
    if seen.target == "/events":
        peer.send(response(None, {"Content-Type": "text/event-stream"}) + b"data: 1\n\n")
    elif seen.target == "/upload":
        peer.read(100)
    else:
        echo(peer, seen)


@pytest.mark.parametrize("head", [request("GET", "/events"),
                                  request("POST", "/upload", {"Content-Length": 100})],
                         ids=["live response", "streamed upload"])
def test_an_address_that_streams_in_every_slot_gives_one_up(start_backend, start_daemon, dispatch, head):
    backend = start_backend(endless_or_echo, read_body=False)
    config = pool_config([backend], dispatch, workers=2, route={"buffer_request": False},
                         slots=3, queue={"timeout": "2s"})
    daemon = start_daemon({**config, "clients": {"per_ip": {"exempt": []}}})
    holders = [daemon.connect(source=GREEDY).send(head) for _ in range(3)]
    backend.wait_for_requests(len(holders))
    assert daemon.connect(source=OTHER).get("/other").body == b"/other"
    daemon.wait_for_log("its address held most of the slots")
    wait_for_load(daemon, 2, 0)


def test_an_exempt_address_keeps_every_slot_that_it_streams_in(start_backend, start_daemon):
    backend = start_backend(endless_or_echo, read_body=False)
    daemon = start_daemon(pool_config([backend], "loop", slots=3, queue={"timeout": "600ms"}))
    holders = [daemon.connect(source=GREEDY).begin("GET", "/events") for _ in range(3)]
    backend.wait_for_requests(len(holders))
    assert is_shed(daemon.connect(source=OTHER).get("/other"))
    wait_for_load(daemon, 3, 0)


def test_the_failures_of_one_address_leave_another_its_retries(start_backend, start_daemon):
    def drop_poison_and_first_tries(peer, seen):
        if seen.target == "/poison" or targets(backend).count(seen.target) < 3:
            peer.close()
        else:
            peer.send(response(fields={"Connection": "close"}))

    backend = start_backend(drop_poison_and_first_tries)
    daemon = start_daemon(pool_config([backend], "loop"))
    for _ in range(40):
        assert daemon.connect(source=GREEDY).get("/poison").status == 502
    assert targets(backend).count("/poison") < 100  # The budget is spent.
    assert [daemon.connect(source=OTHER).get(f"/{number}").status for number in range(3)] == [200] * 3
