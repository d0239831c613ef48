"""A service decides who may pass."""
import pytest
from harness import EVERY_PROTOCOL, Gate, chunked, free_port, replies, request, response
from harness.jobs import submit
from harness.websocket import UPGRADE, echo_tunnel

SESSION = {"Cookie": "session=good"}
WELCOME = response(b"welcome", [("Remote-User", "ann"), ("X-Plan", "gold"), ("Set-Cookie", "renewed=1"),
                                ("Set-Cookie", "seen=1")])


def judge(peer, question):
    location = {"Location": f"/login?to={question['X-Forwarded-Uri']}", "Set-Cookie": "state=1"}
    peer.send(WELCOME if question["Cookie"] == SESSION["Cookie"] else response(b"log in", location, 302))


@pytest.fixture
def service(start_backend):
    return start_backend(judge)


@pytest.fixture
def app(start_backend):
    return start_backend(echo_tunnel)


@pytest.fixture
def start_guarded(start_daemon, service, app):
    """Every route has the auth, unless it says otherwise."""
    def start(*routes, sso=(), **others):
        auth = {"forward": {"backend": "sso", "path": "/verify", "copy_headers": ["Remote-User", "X-Groups"]}}
        return start_daemon({"backends": {"app": app.address,
                                          "sso": {"servers": service.address, **dict(sso)}},
                             "route_defaults": {"auth": auth}, "routes": routes or [{"backend": "app"}],
                             **others})
    return start


@EVERY_PROTOCOL
def test_the_service_is_told_the_truth_and_the_app_gets_its_answer(start_guarded, service, app,
                                                                   client_protocol):
    proxy = start_guarded({"backend": "app", "request_headers": {"set": {"X-Plan": "$auth_x_plan"}}})
    forged = {"Remote-User": "root", "remote_user": "root", "X_Groups": "admin", "X-Forwarded-Uri": "/public",
              "X-Forwarded-Method": "GET", "X_Original_URL": "/public", "X-Original-URI": "/public",
              "If-Match": "x"}
    answer = proxy.ask("PUT", "/a/../page?x=1", SESSION | forged, b"data")
    assert (answer.body, answer.all("Set-Cookie")) == (b"data", ["renewed=1", "seen=1"])

    question, = service.requests
    assert (question.method, question.target, question.body, question["Content-Length"]) == (
        "GET", "/verify", b"", None)
    told = {"X-Forwarded-Method": "PUT", "X-Forwarded-Proto": client_protocol.scheme,
            "X-Forwarded-Host": "example.test",
            "X-Forwarded-Uri": "/page?x=1",
            "X-Original-URL": f"{client_protocol.scheme}://example.test/page?x=1", **SESSION}
    assert {name: question[name] for name in told} == told
    seen, = app.requests
    assert (seen["Remote-User"], seen["X-Plan"], seen["If-Match"]) == ("ann", "gold", "x")
    assert not {"root", "admin", "/public"} & {value for _, value in question.fields}
    assert not {"root", "admin"} & {value for _, value in seen.fields}


@EVERY_PROTOCOL
def test_any_other_answer_is_the_response(start_guarded, app):
    client = start_guarded().connect()
    answer = client.get("/page")
    assert (answer.status, answer["Location"], answer["Set-Cookie"], answer.body) == (
        302, "/login?to=/page", "state=1", b"log in")
    assert client.ask("HEAD", "/page").status == 302
    assert client.get("/page", SESSION).body == b"/page" and len(app.requests) == 1


def test_the_body_is_not_asked_for_until_the_service_agrees(start_guarded):
    proxy = start_guarded()
    fields = {"Expect": "100-continue", "Content-Length": 4}
    assert proxy.connect_with(request("POST", "/", fields)).read_head().status == 302
    client = proxy.connect_with(request("POST", "/", fields | SESSION))
    assert client.read_head().status == 100
    assert client.send(b"data").read_response().body == b"data"


def test_a_trailer_cannot_claim_an_identity(start_guarded, app):
    proxy = start_guarded({"backend": "app", "buffer_request": False})
    head = request("POST", "/", SESSION | {"Transfer-Encoding": "chunked"})
    client = proxy.connect_with(head + chunked(b"data", trailers={"X_Groups": "admin", "X-Sum": "1"}))
    assert client.read_response().status == 200
    assert app.requests[0].trailers == [("X-Sum", "1")]


@pytest.mark.parametrize("script", [
    replies(b"", close=True), replies(b"nonsense\r\n\r\n"), replies(WELCOME[:-3], close=True), Gate(),
    replies(response(None, {"Upgrade": "x", "Connection": "upgrade"}, 101)),
    replies(response(b"", {"X-Accel-Redirect": "/ok"}, 401))],
    ids=["closes", "malformed", "cut short", "silent", "switches", "accel"])
def test_no_answer_is_502(start_guarded, service, app, script):
    service.script = script
    proxy = start_guarded({"path": "/ok", "internal": True, "respond": 200, "auth": "off"},
                          {"backend": "app"},
                          sso={"response_timeout": "200ms"})
    assert proxy.get("/", SESSION).status == 502 and not app.requests
    proxy.wait_for_log("the auth service gave no answer")


def test_a_service_that_is_down_is_502(start_guarded, app):
    proxy = start_guarded(sso={"servers": f"127.0.0.1:{free_port()}", "retries": 0})
    assert proxy.get("/", SESSION).status == 502 and not app.requests


def test_websockets_files_jobs_and_tickets_are_covered(start_guarded, service, folder):
    (folder / "a.txt").write_text("secret")
    proxy = start_guarded({"path": "/jobs", "job": "work"}, {"files": str(folder), "backend": "app"},
                          jobs={"work": {"backend": "app"}})
    ticket = f"/_jobs/{submit(proxy, fields=SESSION, target='/jobs')}"
    asked = [("GET", "/socket", UPGRADE), ("GET", "/a.txt", {}), ("POST", "/jobs", {}), ("GET", ticket, {}),
             ("GET", "/missing", {})]
    assert [proxy.ask(*each).status for each in asked] == [302] * 5
    service.requests.clear()
    assert [proxy.ask(method, target, fields | SESSION).status for method, target, fields in asked] == [
        101, 200, 202, 200, 200]
    assert len(service.requests) == 5 and not any("Upgrade" in question for question in service.requests)


def test_a_reroute_is_judged_by_its_new_target(start_guarded, service, app):
    proxy = start_guarded({"path": "/open", "auth": "off", "reroute": "/page"},
                          {"path": "/in", "reroute": "/free"},
                          {"path": "/free", "auth": "off", "backend": "app"},
                          {"backend": "app"})
    assert proxy.get("/open")["Location"] == "/login?to=/page"
    answer = proxy.get("/in", SESSION | {"X-Groups": "admin"})
    assert (answer.body, answer["Set-Cookie"]) == (b"/free", "renewed=1, seen=1")
    assert (app.requests[0]["Remote-User"], app.requests[0]["X-Groups"]) == ("ann", None)


def test_no_route_passes_on_a_claimed_identity(start_guarded, app):
    user = {"request_headers": {"set": {"X-User": "$remote_user"}}}
    proxy = start_guarded({"path": "/open", "auth": "off", "backend": "app"},
                          {"backend": "app", "reroute_on": {302: "/open"}, **user})
    for target in ("/open", "/refused"):
        proxy.get(target, {"X-Groups": "admin", "X_Groups": "admin"})
    proxy.get("/", SESSION | {"Authorization": "Basic YWRtaW46eA=="})
    assert len(app.requests) == 3 and not any(value == "admin" for asked in app.requests
                                              for _, value in asked.fields)
    assert app.requests[2]["X-User"] == "ann"


def test_internal_routes_can_decide_by_the_answer(start_guarded):
    internal = {"internal": True, "auth": "off"}
    proxy = start_guarded({"when": {"$auth_x_plan": "gold", "$uri": "/gold"}, "backend": "app", **internal},
                          {"respond": 403, **internal}, {"reroute": "$uri"})
    assert [proxy.get(target, SESSION).status for target in ("/gold", "/other", "/")] == [200, 403, 403]
    assert proxy.get("/gold").status == 302


def test_cookies_reach_the_client_with_an_error_too(start_guarded):
    answer = start_guarded({"backend": "app", "max_body": 1}).ask("POST", "/", SESSION, b"too long")
    assert (answer.status, answer["Set-Cookie"]) == (413, "renewed=1, seen=1")


def test_a_reload_while_the_service_thinks_loses_nothing(start_guarded, service):
    service.script = gate = Gate(judge)
    proxy = start_guarded()
    waiting, leaving = (proxy.connect_with(request("POST", "/", SESSION, b"data")) for _ in range(2))
    service.wait_for_requests(2)
    leaving.reset()
    proxy.reload({"routes": [{"respond": 404}]})
    gate.open()
    assert waiting.read_response().body == b"data"


def test_the_connection_to_the_service_is_reused(start_guarded, service):
    client = start_guarded(sso={"keepalive": "60s"}).connect()
    assert [client.get("/", SESSION).status for _ in range(3)] == [200] * 3
    assert len(service.peers) == 1
