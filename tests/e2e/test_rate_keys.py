"""A route's rate, counted by `rate_key`."""
from harness import LOOP_DISPATCH
from harness.queues import alternating_clients

pytestmark = LOOP_DISPATCH

LIMITED = {"rate": "1/h", "burst": 5, "rate_key": "$http_x_api_key"}


def admitted(clients, key):
    fields = {"X-API-Key": key} if key else {}
    return [client.get("/", fields).status for client in clients].count(200)


def test_a_key_is_counted_exactly_over_workers_addresses_and_reloads(start_backend, start_daemon, mode):
    daemon = start_daemon(mode.config(start_backend().address, route=LIMITED, workers=2))
    clients = [*alternating_clients(daemon, 2), daemon.connect(source="127.0.0.2")] * 4
    assert [admitted(clients, key) for key in ("secret-a", "secret-b")] == [5, 5]
    daemon.reload()
    answer = daemon.get("/", {"X-API-Key": "secret-a"})
    assert answer.status == 429 and int(answer["Retry-After"]) > 3000
    assert "secret-a" not in daemon.log()


def test_requests_without_the_key_are_counted_by_address(start_backend, start_daemon, mode):
    daemon = start_daemon(mode.config(start_backend().address, route=LIMITED))
    for source in "127.0.0.1", "127.0.0.2":
        assert admitted([daemon.connect(source=source)] * 8, None) == 5
    assert admitted([daemon.connect()] * 8, "a") == 5
