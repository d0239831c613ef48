"""What docs/backends.md and docs/jobs.md say holds for FastCGI and uwsgi servers too."""
import json
import os
import subprocess

import pytest
from harness import Gate, free_port, program, run, wait_until
from harness.cgi_backend import BOTH_PROTOCOLS, answers, cgi_config
from harness.fpm import PROBE, report
from harness.jobs import submit, wait_for_state
from harness.queues import pool_status, targets, wait_for_load

pytestmark = BOTH_PROTOCOLS
HEALTH = {"path": "/healthz?deep", "interval": "20ms", "timeout": "10s", "rise": 1, "fall": 1}


@pytest.fixture
def start(start_daemon, protocol):
    return lambda *servers, **settings: start_daemon(
        cgi_config(protocol, *(getattr(server, "address", server) for server in servers), **settings))


def wait_for_states(proxy, *states):
    wait_until(lambda: tuple(server["state"] for server in pool_status(proxy)["servers"]) == states,
               f"the servers to be {states}")


def with_backup(first, second):
    return first, {"address": second.address, "backup": True}


def test_retries(start, start_cgi, io):
    dropping, sound = start_cgi(lambda peer, _: peer.close()), start_cgi()
    body, settings = os.urandom(300_000), {"eject": {"failures": 100}, "retry_on": [503]}
    proxy = start(*with_backup(dropping, sound), io=io, backend=settings)
    assert proxy.ask("PUT", "/again", {}, body).status == 200
    assert proxy.ask("POST", "/once", {}, body).status == 502
    dropping.script = answers(b"busy", status=503)
    assert proxy.get("/busy").status == 200
    assert (targets(dropping), targets(sound)) == (["/again", "/once", "/busy"], ["/again", "/busy"])
    assert sound.requests[0] == dropping.requests[0] and sound.requests[0].body == body


def test_a_server_that_refuses_connections_is_ejected(start, start_cgi):
    sound = start_cgi()
    proxy = start(*with_backup(f"127.0.0.1:{free_port()}", sound), backend={"eject": {"for": "5m"}})
    assert [proxy.ask("POST", "/", {}, b"form").status for _ in range(3)] == [200] * 3
    assert [request.body for request in sound.requests] == [b"form"] * 3
    wait_for_states(proxy, "ejected", "up")


def test_each_request_has_a_connection_of_its_own(start, start_cgi, io):
    def answer_and_wait(peer, request):
        answers()(peer, request)
        closed.append(peer.is_closed())

    closed, app = [], start_cgi(answer_and_wait)
    client = start(app, io=io, backend={"keepalive": "5m"}).connect()
    assert [client.get().body for _ in range(3)] == [b"ok"] * 3
    wait_until(lambda: closed == [True] * 3, "proxyd to close each connection")
    assert not any(request.keeps_connection for request in app.requests)


def test_health_checks(start, start_cgi, protocol):
    first, second = start_cgi(answers(b"first")), start_cgi(answers(b"second"))
    proxy = start(first, second, backend={"health": {**HEALTH, "host": "app.test"}})
    seen = first.wait_for_requests()[0].variables
    assert [seen[name] for name in ("REQUEST_METHOD", "REQUEST_URI", "QUERY_STRING", "HTTP_HOST")] == [
        "GET", "/healthz?deep", "deep", "app.test"]
    assert (first.requests[0].protocol, seen["HTTP_USER_AGENT"]) == (protocol, "proxyd-health-check")
    assert protocol == "uwsgi" or seen["SCRIPT_FILENAME"] == str(PROBE)
    first.script = answers(status=500)
    wait_for_states(proxy, "down", "up")
    assert {proxy.get().body for _ in range(4)} == {b"second"}
    first.script = answers()
    wait_for_states(proxy, "up", "up")


def test_health_checks_of_a_real_server(start, cgi_server):
    proxy = start(cgi_server, backend={"health": {**HEALTH, "path": "/?do=reply&status=500"}})
    wait_for_states(proxy, "down")
    proxy.reload({"backends": {"app": {"health": {"path": "/healthz"}}}})
    wait_for_states(proxy, "up")
    assert proxy.get().status == 200


def test_draining(start, start_cgi):
    gate = Gate(answers(b"first"))
    first, second = start_cgi(gate), start_cgi(answers(b"second"))
    proxy = start(*with_backup(first, second))
    client = proxy.connect().begin()
    first.wait_for_requests()
    with subprocess.Popen([program("proxyctl"), "-s", proxy.control, "drain", "app", first.address]) as drain:
        wait_for_states(proxy, "draining", "up")
        assert proxy.get().body == b"second" and drain.poll() is None
        gate.open()
    assert drain.returncode == 0 and client.read_response().body == b"first"
    assert proxy.ctl("enable", "app", first.address).returncode == 0
    assert proxy.get().body == b"first"


def test_a_request_whose_client_leaves_keeps_its_slot_until_the_answer(start, start_cgi, io):
    gate = Gate(answers())
    app = start_cgi(gate)
    proxy = start(app, io=io, backend={"slots": 1})
    leaver = proxy.connect().begin()
    app.wait_for_requests()
    leaver.reset()
    proxy.wait_for_connections(0)
    waiter = proxy.connect().begin()
    wait_for_load(proxy, 1, 1)
    gate.open()
    assert waiter.read_response().status == 200 and " 499 " in proxy.access_lines()[0]
    wait_for_load(proxy, 0, 0)


def test_a_client_that_leaves_ends_a_live_response(start, start_cgi, protocol, io):
    def stream(peer, request):
        event = b"Content-Type: text/event-stream\r\n\r\ndata: 1\n\n"
        peer.send(request.output(event) if protocol == "fastcgi" else b"HTTP/1.1 200 OK\r\n" + event)
        closed.append(peer.is_closed())

    closed, app = [], start_cgi(stream)
    client = start(app, io=io).connect().begin()
    assert next(client.body_pieces(client.read_head())) == b"data: 1\n\n"
    client.reset()
    assert wait_until(lambda: closed, "the server's connection to end") == [True]


def test_a_reload_lets_held_and_queued_requests_finish(start, start_cgi, protocol):
    gate = Gate(answers())
    app = start_cgi(gate)
    proxy = start(app, backend={"slots": 1, "queue": {"timeout": "60s"}},
                  route={"params": {"RELEASE": "old"}})
    clients = [proxy.connect().begin() for _ in range(2)]
    wait_for_load(proxy, 1, 1)
    proxy.reload({"routes": cgi_config(protocol, route={"params": {"RELEASE": "new"}})["routes"]})
    gate.open()
    assert [client.read_response().status for client in clients] + [clients[0].get().status] == [200] * 3
    assert [request.variables["RELEASE"] for request in app.requests] == ["old", "old", "new"]


def test_a_reload_that_changes_the_protocol(start_daemon, start_cgi, protocol, io):
    """The address stays, so a connection that was kept in HTTP could be reused by mistake."""
    app = start_cgi()
    plain = {"backends": {"app": {"servers": [app.address], "keepalive": "5m", "protocol": None}},
             "routes": [{"backend": "app"}]}
    proxy = start_daemon({"io": io, "backends": {"app": {"servers": [app.address], "keepalive": "5m"}},
                          "routes": plain["routes"]})
    other = "uwsgi" if protocol == "fastcgi" else "fastcgi"
    client = proxy.connect()
    assert client.get().body == b"ok"
    for config in (cgi_config(protocol, app.address), cgi_config(other, app.address), plain):
        proxy.reload(config)
        assert client.get().body == b"ok"
    assert [getattr(request, "protocol", "http") for request in app.requests] == [
        "http", protocol, other, "http"]


def job_config(protocol, server, **route):
    config = cgi_config(protocol, server.address, jobs={"work": {"backend": "app", "backoff": "10ms"}})
    config["routes"].insert(0, {"path": "/work", "job": "work", **route})
    return config


def test_a_job_keeps_the_variables_that_it_was_accepted_with(start_daemon, cgi_server, protocol):
    def config(release):
        script = {"script": str(PROBE)} if protocol == "fastcgi" else {}
        return job_config(protocol, cgi_server, params={"RELEASE": f"{release} $arg_a"}, **script)

    proxy = start_daemon(config("old"))
    assert proxy.ctl("drain", "app", cgi_server.address).returncode == 0
    job_id = submit(proxy.connect(source="127.0.0.2"), bytes(200_000), {"X_Forged": "1"}, "/work/x?a=1")
    proxy.reload(config("new"))
    assert proxy.ctl("enable", "app", cgi_server.address).returncode == 0
    wait_for_state(proxy, job_id, "done")
    seen = report(proxy.get(f"/_jobs/{job_id}/result"))
    expected = {"RELEASE": "old 1", "REMOTE_ADDR": "127.0.0.2", "REQUEST_METHOD": "POST",
                "REQUEST_URI": "/work/x?a=1", "CONTENT_LENGTH": "200000", "HTTP_X_JOB_ID": job_id,
                "HTTP_X_FORGED": None}
    assert {name: seen["variables"].get(name) for name in expected} == expected and seen["size"] == 200_000


def test_a_job_is_retried(start_daemon, start_cgi, protocol):
    statuses = iter([500, 200])
    app = start_cgi(lambda peer, request: answers(status=next(statuses))(peer, request))
    proxy = start_daemon(job_config(protocol, app))
    wait_for_state(proxy, submit(proxy, b"task", target="/work"), "done")
    assert [(request.variables["HTTP_X_JOB_ATTEMPT"], request.body) for request in app.requests] == [
        ("1", b"task"), ("2", b"task")]
    assert protocol == "uwsgi" or app.requests[0].variables["SCRIPT_FILENAME"] == str(PROBE)


def test_a_job_outlives_a_change_of_protocol(start_daemon, start_cgi, protocol):
    app = start_cgi()
    config = job_config(protocol, app)
    proxy = start_daemon({**config, "backends": {"app": {"servers": [app.address]}},
                          "routes": config["routes"][:1]})
    assert proxy.ctl("drain", "app", app.address).returncode == 0
    job_id = submit(proxy, b"task", target="/work")
    proxy.reload(config)
    assert proxy.ctl("enable", "app", app.address).returncode == 0
    wait_for_state(proxy, job_id, "done")
    assert [(request.protocol, request.target, request.body) for request in app.requests] == [
        (protocol, "/work", b"task")]


def test_as_the_service_of_forward_auth(start_daemon, start_cgi, start_backend, protocol):
    service, app = start_cgi(answers(b"who?", {"Location": "/login"}, 302)), start_backend()
    config = cgi_config(protocol, service.address, route={"path": "/login"})
    forward = {"backend": "app", "path": "/verify", "copy_headers": ["Remote-User"]}
    config["routes"].append({"backend": app.address, "auth": {"forward": forward}})
    proxy = start_daemon(config)
    refused = proxy.ask("POST", "/page?a", {"Cookie": "s=1"}, b"form")
    assert (refused.status, refused["Location"], refused.body) == (302, "/login", b"who?")
    expected = {"REQUEST_METHOD": "GET", "REQUEST_URI": "/verify", "HTTP_X_FORWARDED_URI": "/page?a",
                "HTTP_COOKIE": "s=1", "REMOTE_ADDR": "127.0.0.1", "CONTENT_LENGTH": None,
                "SCRIPT_FILENAME": str(PROBE) if protocol == "fastcgi" else None}
    assert {name: service.requests[0].variables.get(name) for name in expected} == expected
    service.script = answers(fields={"Remote-User": "ann"})
    assert proxy.ask("POST", "/page", {}, b"form").body == b"form"
    assert [request["Remote-User"] for request in app.requests] == ["ann"]


def test_the_access_log(start, start_cgi):
    app = start_cgi(answers(b"missing", status=404))
    proxy = start(app, log={"format": "json"})
    proxy.ask("POST", "/a?b", {}, b"form")
    line = json.loads(proxy.access_lines()[0])
    expected = {"target": "/a?b", "status": 404, "bytes_in": 4, "bytes_out": 7, "backend": "app",
                "server": app.address, "request_id": app.requests[0].variables["HTTP_X_REQUEST_ID"],
                "error": None}
    assert {name: line[name] for name in expected} == expected


def test_the_log_names_a_socket_that_may_not_be_used(start, start_cgi):
    app = start_cgi(unix=True)
    os.chmod(app.address.removeprefix("unix:"), 0)
    proxy = start(app)
    assert proxy.get().status == 502
    proxy.wait_for_log("cannot connect: Permission denied")


def test_explain_shows_the_variables_and_sends_nothing(new_daemon, start_cgi, protocol):
    app, environment = start_cgi(), {**os.environ, "SECRET": "hunter2"}
    route = {"path": "/app", "strip_prefix": True, "params": {"STAGE": "canary", "DB": "${env:SECRET}"}}
    proxy = new_daemon(cgi_config(protocol, app.address, route=route)).start(env=environment)
    for where in (["-s", proxy.control], ["-c", proxy.config_path]):
        text, data = (run("proxyctl", "explain", *where, *form, "http://example.test/app/x", env=environment)
                      for form in ([], ["--json"]))
        for result in (text, data):
            assert result.returncode == 0 and "hunter2" not in result.stdout, result
            assert all(word in result.stdout for word in ("REQUEST_URI", "STAGE", "canary")), result.stdout
        assert json.loads(data.stdout)["destination"] == "app"
    assert not app.peers
