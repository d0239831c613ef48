"""A server whose attempts fail is not called up, though it stays in service."""
import re

import pytest
from harness import echo, free_port, replies, request, response, wait_until


def serve(start_daemon, address, **backend):
    return start_daemon({"backends": {"app": {"servers": [address], "retries": 0, **backend}},
                         "routes": [{"path": "/metrics", "metrics": True}, {"backend": "app"}]})


def server_of(daemon):
    return daemon.backends()[0]["servers"][0]


def test_a_sole_server_that_refuses_is_failing_until_it_answers(start_backend, start_daemon):
    port = free_port()
    daemon = serve(start_daemon, address := f"127.0.0.1:{port}")
    assert daemon.get().status == 502
    server = server_of(daemon)
    assert (server["state"], server["last_error"]["type"]) == ("failing", "connection_refused")
    age_ms = server["last_error"]["age_ms"]
    wait_until(lambda: server_of(daemon)["last_error"]["age_ms"] > age_ms, "the error to age")
    text = daemon.ctl("status").stdout
    assert re.search(r"(?s) failing .*last error \d+s ago: cannot connect: .*refused", text)
    page = daemon.get("/metrics").body.decode()
    labels = f'backend="app",server="{address}"'
    assert 'backend_servers{backend="app",state="failing"} 1\n' in page
    assert f"backend_server_up{{{labels}}} 0\n" in page
    assert f'backend_server_error_age_seconds{{{labels},error="connection_refused"}} ' in page
    start_backend(port=port)
    assert daemon.get().status == 200
    assert server_of(daemon)["state"] == "up"
    assert "last error" not in daemon.ctl("status").stdout


@pytest.mark.parametrize("scheme, settings, error", [
    ("", {"response_timeout": "50ms", "eject": {"failures": "off"}}, "http_response_timeout"),
    ("https://", {"connect_timeout": "50ms"}, "connection_timeout"),
], ids=["no answer", "no handshake"])
def test_a_silent_server_is_failing(start_backend, start_daemon, scheme, settings, error):
    daemon = serve(start_daemon, scheme + start_backend(accepting=False).address, **settings)
    assert daemon.get().status == 504
    server = server_of(daemon)
    assert (server["state"], server["last_error"]["type"]) == ("failing", error)


def test_one_request_that_fails_does_not_make_its_server_failing(start_backend, start_daemon):
    backend = start_backend(lambda peer, seen: peer.close() if seen.target == "/poison" else echo(peer, seen))
    daemon = serve(start_daemon, backend.address, retries=2)
    assert [daemon.get(path).status for path in ("/", "/poison")] == [200, 502]
    assert server_of(daemon)["state"] == "up"
    assert daemon.get("/poison").status == 502
    wait_until(lambda: server_of(daemon)["state"] == "failing", "a second without an answer")


def test_a_server_that_cuts_off_every_response_is_failing(start_backend, start_daemon):
    def cut_off(peer, seen):
        if seen.target == "/whole":
            return echo(peer, seen)
        peer.send(response(b"0123456789")[:-5])
        peer.close()

    daemon = serve(start_daemon, start_backend(cut_off).address)
    for _ in range(2):
        daemon.connect().send(request()).read_to_end()
    wait_until(lambda: server_of(daemon)["state"] == "failing", "a second without a whole response")
    assert daemon.get("/whole").status == 200
    assert server_of(daemon)["state"] == "up"


def test_a_backup_that_fails_every_retry_is_failing(start_backend, start_daemon):
    backend = start_backend(lambda peer, seen: peer.close() if seen.target == "/drop" else echo(peer, seen))
    servers = [f"127.0.0.1:{free_port()}", {"address": backend.address, "backup": True}]
    daemon = serve(start_daemon, None, servers=servers, retries=1, eject={"failures": "off"})
    assert [daemon.get(path).status for path in ("/", "/drop", "/drop")] == [200, 502, 502]
    wait_until(lambda: daemon.backends()[0]["servers"][1]["state"] == "failing", "a second without an answer")


@pytest.mark.parametrize("status, has_hint", [(400, True), (421, True), (500, False)])
def test_a_check_that_may_have_the_wrong_host_names_it(start_backend, start_daemon, status, has_hint):
    backend = start_backend(replies(response(status=status)))
    daemon = serve(start_daemon, backend.address, health={"path": "/healthz", "interval": "10ms", "fall": 1})
    hint = f" for Host: {backend.address}; if the server expects another Host, set health.host" * has_hint
    daemon.wait_for_log(rf"(?m)is down after .*: status {status}{re.escape(hint)}$")
    assert server_of(daemon)["last_error"]["message"] == f"check of /healthz: status {status}{hint}"
