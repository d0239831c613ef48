"""Which of several servers gets a request."""
import pytest
from harness import Gate, free_port, replies, request, response, wait_until
from harness.queues import alternating_clients, pool_config, wait_for_load


@pytest.fixture
def servers(start_backend):
    """Each answers with its own letter."""
    return [start_backend(replies(response(letter))) for letter in (b"a", b"b", b"c")]


def weighted(servers, *weights):
    return [{"address": server.address, "weight": weight} for server, weight in zip(servers, weights)]


def letters(clients):
    return "".join(client.get().body.decode() for client in clients)


def homes(daemon, count=90):
    """The server of each of so many client addresses."""
    def home(number):
        with daemon.connect(source=f"127.0.1.{number + 1}") as client:
            return letters([client])
    return list(map(home, range(count)))


def test_round_robin_takes_turns_over_all_workers(servers, start_daemon, dispatch):
    daemon = start_daemon(pool_config(servers, dispatch, 2, balance="round_robin"))
    served = letters(alternating_clients(daemon, 2) * 6)
    assert sorted(served[:3]) == ["a", "b", "c"] and served == served[:3] * 4


def test_round_robin_follows_weights(servers, start_daemon, dispatch):
    daemon = start_daemon(pool_config(weighted(servers, 3, 2, 1), dispatch, balance="round_robin"))
    served = letters([daemon.connect()] * 60)
    assert [served.count(letter) for letter in "abc"] == [30, 20, 10]


def test_least_busy_avoids_a_server_that_another_worker_keeps_busy(start_backend, start_daemon, dispatch):
    servers = [start_backend(Gate()) for _ in range(2)]
    daemon = start_daemon(pool_config(servers, dispatch, 2))
    holder, *clients = alternating_clients(daemon, 3)
    holder.send(request())
    busy = wait_until(lambda: next((server for server in servers if server.requests), None))
    servers[1 - servers.index(busy)].script.open()
    assert [client.get().status for client in clients * 5] == [200] * 10
    assert len(busy.requests) == 1


def test_least_busy_follows_weights(start_backend, start_daemon, dispatch):
    servers = [start_backend(Gate()) for _ in range(2)]
    daemon = start_daemon(pool_config(weighted(servers, 3, 1), dispatch, 2))
    for _ in range(12):
        daemon.connect().send(request())
    wait_until(lambda: sum(len(server.requests) for server in servers) == 12, "every request to arrive")
    assert [len(server.requests) for server in servers] == [9, 3]


def test_least_busy_shares_a_light_load(servers, start_daemon, dispatch):
    daemon = start_daemon(pool_config(servers, dispatch))
    assert set(letters([daemon.connect()] * 60)) == set("abc")


def test_ip_hash_moves_only_the_clients_of_a_server_that_goes(servers, start_daemon, dispatch):
    daemon = start_daemon(pool_config(servers, dispatch, 2, balance="ip_hash"))
    before = homes(daemon)
    assert min(map(before.count, "abc")) >= 10
    daemon.reload({"backends": {"app": {"servers": [servers[2].address, servers[1].address]}}})
    moves = set(zip(before, homes(daemon)))
    assert moves == {("a", "b"), ("a", "c"), ("b", "b"), ("c", "c")}


def test_ip_hash_follows_weights(servers, start_daemon):
    daemon = start_daemon(pool_config(weighted(servers, 9, 1), "loop", balance="ip_hash"))
    assert 150 <= homes(daemon, 200).count("a") < 200


@pytest.mark.parametrize("balance", ["least_busy", "round_robin", "ip_hash"])
def test_a_backup_serves_only_while_the_others_are_down(start_backend, start_daemon, dispatch, balance):
    port, backup = free_port(), start_backend(replies(response(b"b")))
    entries = [{"address": backup.address, "backup": True}, f"127.0.0.1:{port}"]
    client = start_daemon(pool_config(entries, dispatch, balance=balance, eject={"for": "50ms"})).connect()
    assert letters([client] * 5) == "bbbbb"
    start_backend(replies(response(b"a")), port=port)
    wait_until(lambda: letters([client]) == "a", "the first server to return")
    assert letters([client] * 5) == "aaaaa"


def test_a_backup_does_not_take_the_overflow(start_backend, start_daemon, dispatch):
    first, backup = start_backend(Gate()), start_backend()
    entries = [first, {"address": backup.address, "backup": True}]
    daemon = start_daemon(pool_config(entries, dispatch, slots=1))
    for _ in range(3):
        daemon.connect().send(request())
    wait_for_load(daemon, 1, 2)
    assert backup.requests == []
