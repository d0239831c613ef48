"""Passwords from an htpasswd file."""
import json

import pytest
from harness import EVERY_PROTOCOL, request, run, wait_until
from harness.jobs import submit
from harness.passwords import HASHES, PASSWORD, SLOW_HASH, login, write_users

FAST_HASH = HASHES["apr1"]


@pytest.fixture
def app(start_backend):
    return start_backend()


@pytest.fixture
def users(folder):
    return write_users(folder / "users", ann=FAST_HASH, slow=SLOW_HASH)


@pytest.mark.parametrize("encoding, line_end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_every_scheme_in_a_file_as_people_save_it(start_daemon, app, folder, encoding, line_end):
    lines = [f"jörg:{FAST_HASH}:a comment", "", "# the others", f"locked:!{FAST_HASH}",
             *(f"  {scheme}:{text} " for scheme, text in HASHES.items())]
    (folder / "users").write_bytes(line_end.join(lines).encode(encoding))
    proxy = start_daemon({"routes": [{"backend": app.address, "auth": {"basic": str(folder / "users")}}]})
    for user in ("jörg", *HASHES):
        assert [proxy.get("/", login(user, word)).status for word in ("wrong", PASSWORD, "wrong")] == [
            401, 200, 401]
    assert proxy.get("/", login("locked")).status == 401
    assert len(app.requests) == 1 + len(HASHES)


@EVERY_PROTOCOL
def test_only_a_right_login_reaches_the_backend(start_daemon, app, users):
    proxy = start_daemon({"routes": [{"backend": app.address,
                                      "auth": {"basic": {"file": users, "realm": "Ops"}},
                                      "request_headers": {"set": {"X-User": "$remote_user"}}}]})
    token = login("ann")["Authorization"]
    refused = [{}, login("bob"), login("ANN"), login("ann", ""), login("ann", PASSWORD + "\0x"),
               login("ann", "x" * 5000), {"Authorization": "Basic !"}, {"Authorization": "Bearer x"},
               [("Authorization", token), ("Authorization", "Basic cm9vdDp4")]]
    for fields in refused:
        answer = proxy.get("/", fields)
        assert (answer.status, answer.all("WWW-Authenticate")) == (
            401, ['Basic realm="Ops", charset="UTF-8"'])
    assert not app.requests
    assert proxy.ask("POST", "/", {"Authorization": token.replace("Basic", "basic ").rstrip("=")},
                     b"data").body == b"data"
    assert app.requests[0]["X-User"] == "ann"


def test_a_client_cannot_edit_its_name_in_the_log(start_daemon, folder):
    users = write_users(folder / "users", **{"eve@a.test": FAST_HASH})
    proxy = start_daemon({"log": {"format": "$remote_user $uri $http_referer"},
                          "routes": [{"respond": 200, "auth": {"basic": users}}]})
    proxy.get("/eve@x", login("eve@a.test") | {"Referer": "http://eve@b.test/"})
    assert proxy.access_lines() == ["eve@a.test /eve@x http://b.test/"]


def test_a_reload_ends_a_remembered_login(start_daemon, app, users, folder):
    proxy = start_daemon({"routes": [{"backend": app.address, "auth": {"basic": users}}]})
    assert proxy.get("/", login("ann")).status == 200
    write_users(folder / "users", ann="$apr1$other$" + "A" * 22)
    proxy.reload()
    assert proxy.get("/", login("ann")).status == 401


def test_a_login_to_one_file_opens_no_other(start_daemon, app, users, folder):
    others = write_users(folder / "others", bob=FAST_HASH)
    proxy = start_daemon({"routes": [{"path": "/b", "backend": app.address, "auth": {"basic": others}},
                                     {"path": "/to-b", "reroute": "/b", "auth": {"basic": users}},
                                     {"backend": app.address, "auth": {"basic": users}}]})
    assert [proxy.get(target, login("ann")).status for target in ("/", "/b", "/to-b", "/B")] == [
        200, 401, 401, 401]


def test_other_spellings_of_a_path_need_its_password_and_keep_their_route(start_daemon, app, users):
    proxy = start_daemon({"routes": [{"path": "/admin", "strip_prefix": True, "backend": app.address,
                                      "auth": {"basic": users}},
                                     {"backend": app.address}]})
    spellings = ["/ADMIN", "/admin;a/x", "/;a/admin"]
    assert [proxy.get(target).status for target in ("/admin", *spellings)] == [401] * 4 and not app.requests
    assert [proxy.get(target, login("ann")).body.decode() for target in spellings] == spellings
    assert proxy.get("/administer").status == 200


def test_a_flood_of_guesses_holds_up_no_other_address(start_daemon, app, users):
    proxy = start_daemon({"routes": [{"backend": app.address, "auth": {"basic": users}}]})
    guessers = [proxy.connect(source="127.0.0.2") for _ in range(60)]
    for number, client in enumerate(guessers):
        client.send(request(fields=login("slow", f"guess {number}")))
    wait_until(lambda: any(client.has_input() for client in guessers), "the first refusal")
    assert proxy.connect(source="127.0.0.3").get("/", login("slow")).status == 200
    assert sum(client.has_input() for client in guessers) < len(guessers) / 2


def test_an_address_has_a_bounded_line(start_daemon, app, users):
    proxy = start_daemon({"routes": [{"backend": app.address, "auth": {"basic": users}}]})
    assert proxy.get("/", login("ann")).status == 200
    guessers = [proxy.connect() for _ in range(400)]
    # The right guess gets the same answer, or the remembered logins would be a free way to test guesses.
    for client in guessers:
        client.send(request(fields=login("ann", PASSWORD if client in guessers[-10:] else "guess")))
    assert {client.read_response().status for client in guessers[-20:]} >= {429}
    wait_until(lambda: len(proxy.access_lines()) > 100, "the refusals")
    assert len(app.requests) < 5


def test_a_crowd_with_one_new_login_is_checked_once(start_daemon, users):
    proxy = start_daemon({"routes": [{"respond": 200, "auth": {"basic": users}}]})
    clients = [proxy.connect() for _ in range(200)]  # Checking each would pass the 10 s that they may wait.
    for client in clients:
        client.send(request(fields=login("slow")))
    assert {client.read_response().status for client in clients} == {200}


@pytest.mark.parametrize("open_first", [True, False])
def test_a_ticket_needs_the_password_of_its_own_queue(start_daemon, app, users, folder, open_first):
    others = write_users(folder / "others", bob=FAST_HASH)
    routes = [{"path": "/open", "job": "open"}, {"path": "/a", "job": "a", "auth": {"basic": users}},
              {"path": "/b", "job": "b", "auth": {"basic": others}}]
    proxy = start_daemon({"jobs": {name: {"backend": app.address} for name in ("open", "a", "b")},
                          "routes": routes if open_first else routes[::-1]})
    assert proxy.ask("POST", "/a", {}, b"job").status == 401
    logins = {"open": {}, "a": login("ann"), "b": login("bob")}
    for queue, owner in logins.items():
        ticket = f"/_jobs/{submit(proxy, fields=owner, target=f'/{queue}')}"
        wait_until(lambda: json.loads(proxy.get(ticket, owner).body)["state"] == "done", "the job")
        for name, fields in logins.items():
            wanted = 200 if queue in (name, "open") else 401
            assert [proxy.get(ticket + rest, fields).status for rest in ("", "/result")] == [wanted] * 2
            assert (proxy.ask("DELETE", ticket, fields).status == 401) == (wanted == 401)


def test_an_open_route_does_not_open_the_tickets_of_a_protected_one(start_daemon, app, users):
    proxy = start_daemon({"jobs": {"work": {"backend": app.address}}, "routes": [
        {"path": "/hook", "job": "work"}, {"client": "127.0.0.2", "job": "work"},
        {"job": "work", "auth": {"basic": users}}]})
    ticket = f"/_jobs/{submit(proxy, fields=login('ann'))}"
    assert [proxy.get(ticket).status, proxy.get(ticket, login("ann")).status] == [401, 200]
    assert proxy.connect(source="127.0.0.2").get(ticket).status == 200


@pytest.mark.parametrize("auth, content, cause", [
    ("{basic: users}", "ann:hunter2\n", "users:1: this is not a whole hash"),
    ("{basic: users}", f"# staff\nann:{SLOW_HASH[:-1]}\n", "users:2: this is not a whole hash"),
    ("{basic: users}", "hunter2\n", "users:1: expected USER:HASH"),
    ("{basic: missing}", "", "No such file"),
    ("{basic: }", "", "expected a path"),
    ("", "", "needs `basic` or `forward`"),
])
def test_a_mistake_is_named_and_shows_no_password(folder, auth, content, cause):
    (folder / "users").write_text(content)
    (folder / "proxyd.yaml").write_text(f"listeners: 8080\nroutes:\n- respond: 200\n  auth: {auth}\n")
    result = run("proxyd", "-t", "-c", folder / "proxyd.yaml")
    assert result.returncode == 1 and cause in result.stderr and "hunter" not in result.stderr, result.stderr
