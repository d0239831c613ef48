"""A route's rate, counted by `rate_key`."""
from harness import LOOP_DISPATCH, replies, response
from harness.passwords import HASHES, login, write_users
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


def test_a_user_is_counted_only_after_the_login(start_backend, start_daemon, mode, folder):
    users = write_users(folder / "users", ann=HASHES["apr1"], bob=HASHES["apr1"])
    route = {"auth": {"basic": users}, "rate": "1/h", "rate_key": "$remote_user"}
    daemon = start_daemon(mode.config(start_backend().address, route=route))
    logins = [login("ann", "wrong"), login("ann", "wrong"), login("ann"), login("ann"), login("bob")]
    assert [daemon.get("/", fields).status for fields in logins] == [401, 401, 200, 429, 200]


def test_a_reroute_counts_once_at_its_target_but_an_error_page_does_not(start_backend, start_daemon, mode):
    missing = start_backend(replies(response(b"", status=404)))
    daemon = start_daemon({"io": mode.io, "routes": [
        {"path": "/page", "respond": {"status": 200, "body": "page"}, "rate": "1/h", "burst": 2,
         "rate_key": "everyone"},
        {"path": "/old", "reroute": "/page"},
        {"backend": missing.address, "reroute_on": {"404": "/page"}}]})
    assert [daemon.get(path).status for path in ("/x", "/old", "/old", "/old")] == [404, 200, 200, 429]
    assert daemon.get("/x").body == b"page"
