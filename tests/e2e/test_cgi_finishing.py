"""A FastCGI script that goes on working once it has sent all of its Content-Length."""
import json
import os
import time

import pytest
from harness import LEEWAY, Gate, wait_until
from harness.cgi_backend import STDERR, cgi_config
from harness.jobs import submit, wait_for_state
from harness.protocols import PLAIN_HTTP1, TLS_HTTP2, over
from harness.queues import load_of, pool_status, wait_for_load

PAGE = b"Content-Length: 4\r\n\r\npage"
# PHP ends a script that prints once its connection has closed.
WORKS_ON = """<?php
header('Content-Length: 4');
echo 'page';
flush();
// The script's file goes when the test ends, and other tests share this process.
for ($turn = 0; $turn < 3000 && file_exists(__FILE__) && !file_exists(__DIR__ . '/release'); ++$turn) {
    usleep(10000);
}
for ($turn = 0; $turn < 100; ++$turn) {
    echo 'stray';
    flush();
}
touch(__DIR__ . '/done');
"""


class WorksOn(Gate):
    """Prints `output` at once, and sends `ending(request)` after open()."""

    def __init__(self, output=PAGE, ending=lambda request: request.end()):
        super().__init__(lambda peer, request: peer.send(ending(request)))
        self._output = output

    def __call__(self, peer, request):
        peer.send(request.output(self._output))
        super().__call__(peer, request)


@pytest.fixture
def start(start_daemon, start_cgi, cleanup):
    def start(script, backend=(), **others):
        config = cgi_config("fastcgi", start_cgi(script).address, backend={"slots": 1, **dict(backend)},
                            **others)
        proxy = start_daemon(config)
        if isinstance(script, Gate):
            cleanup.callback(script.open)
        return proxy
    return start


@over(PLAIN_HTTP1, TLS_HTTP2)
@pytest.mark.parametrize("address", ["address", "unix_address"])
def test_the_response_ends_at_once_and_the_script_runs_to_its_end(start_daemon, fpm, folder, io, address):
    (folder / "index.php").write_text(WORKS_ON)
    proxy = start_daemon(cgi_config("fastcgi", getattr(fpm, address), io=io, backend={"slots": 1}, routes=[
        {"path": "/next", "respond": 204}, {"php": {"root": str(folder), "backend": "app"}}]))
    client = proxy.connect()
    assert client.ask("POST", "/", {}, b"form").body == b"page"
    assert client.get("/next").status == 204
    proxy.close_clients()
    proxy.wait_for_connections(0)
    assert load_of(proxy) == (1, 0) and not (folder / "done").exists()
    (folder / "release").touch()
    wait_for_load(proxy, 0, 0)
    assert (folder / "done").exists()


@pytest.mark.parametrize("method, output", [("GET", PAGE), ("HEAD", PAGE), ("GET", b"Status: 204\r\n\r\n")],
                         ids=["page", "HEAD", "204"])
def test_the_next_request_waits_for_the_slot(start, method, output):
    script = WorksOn(output, lambda request: request.record(STDERR, b"afterthought") + request.end())
    proxy = start(script, {"queue": {"timeout": "60s"}}, log={"format": "json"})
    client = proxy.connect()
    status = client.ask(method).status
    line = json.loads(proxy.access_lines()[0])
    assert (line["status"], line["error"], line["backend"]) == (status, None, "app")
    client.begin()
    wait_for_load(proxy, 1, 1)
    proxy.reload({"backends": {"app": {"response_timeout": "50s"}}})
    script.open()
    assert client.read_response().status == status
    proxy.wait_for_log("afterthought")
    wait_for_load(proxy, 0, 0)
    assert len(proxy.access_lines(2)) == 2


@pytest.mark.parametrize("ending", [b"", b"\xff" * 16], ids=["closes", "sends noise"])
def test_a_failure_after_the_response_frees_the_slot_and_ejects_nothing(start_daemon, start_cgi, ending):
    script = WorksOn(ending=lambda _: ending)
    proxy = start_daemon(cgi_config("fastcgi", start_cgi(script).address, start_cgi(script).address,
                                    backend={"slots": 1, "eject": {"failures": 1}}))
    assert proxy.get().body == b"page"
    script.open()
    wait_for_load(proxy, 0, 0)
    assert [server["state"] for server in pool_status(proxy)["servers"]] == ["up", "up"]
    assert "[error]" not in proxy.log()


def test_a_silent_script_loses_its_slot_at_the_response_timeout(start):
    proxy = start(WorksOn(), {"response_timeout": f"{LEEWAY}s"})
    assert proxy.get().body == b"page"
    wait_for_load(proxy, 0, 0)


def test_an_endless_answer_to_head_loses_its_slot_at_the_response_timeout(start):
    def endless(peer, request):
        peer.send(request.output(b"Content-Type: text/event-stream\r\n\r\n"))
        while True:
            peer.send(request.output(b"data: 1\n\n"))
            time.sleep(0.01)  # The stream's pace. Sending fails once the connection has closed.

    proxy = start(endless, {"response_timeout": f"{LEEWAY}s"})
    assert proxy.ask("HEAD").status == 200
    wait_for_load(proxy, 0, 0)


def test_a_client_may_leave_while_its_answer_is_held_for_a_retry(start):
    def script(peer, request):
        peer.send(request.output(b"Status: 503\r\n" + PAGE + b"stray") + request.record(STDERR, b"answered"))
        peer.is_closed()

    proxy = start(script, {"retry_on": [503], "response_timeout": f"{LEEWAY}s"})
    client = proxy.connect().begin()
    proxy.wait_for_log("answered")
    client.reset()
    wait_for_load(proxy, 0, 0)
    proxy.check_health()


def test_a_job_is_done_when_its_script_ends(start):
    script = WorksOn()
    proxy = start(script, jobs={"work": {"backend": "app"}}, routes=[{"job": "work", "script": "/a.cgi"}])
    job_id = submit(proxy)
    wait_until(lambda: script.held, "the script to have sent its page")
    wait_for_state(proxy, job_id, "running")
    script.open()
    wait_for_state(proxy, job_id, "done")
    assert proxy.get(f"/_jobs/{job_id}/result").body == b"page"


@over(PLAIN_HTTP1, TLS_HTTP2)
def test_the_response_ends_while_the_script_has_yet_to_read_a_large_body(start_daemon, fpm, folder, io):
    (folder / "index.php").write_text(WORKS_ON.replace(
        "touch(__DIR__ . '/done')", "file_put_contents(__DIR__ . '/done', file_get_contents('php://input'))"))
    proxy = start_daemon(cgi_config("fastcgi", fpm.unix_address, io=io, backend={"slots": 1},
                                    routes=[{"php": {"root": str(folder), "backend": "app"}}]))
    body = os.urandom(2 << 20)
    assert proxy.ask("PUT", "/", {}, body).body == b"page"
    assert len(proxy.access_lines()) == 1 and load_of(proxy) == (1, 0)
    proxy.close_clients()
    (folder / "release").touch()
    wait_for_load(proxy, 0, 0)
    assert (folder / "done").read_bytes() == body and "[error]" not in proxy.log()


@over(TLS_HTTP2)
@pytest.mark.parametrize("status", [200, 403])
def test_a_whole_response_stands_if_the_body_is_never_read(start_daemon, fpm, folder, status):
    (folder / "index.php").write_text(WORKS_ON.replace("<?php", f"<?php http_response_code({status});"))
    proxy = start_daemon(cgi_config("fastcgi", fpm.unix_address,
                                    backend={"slots": 1, "response_timeout": f"{LEEWAY}s"},
                                    routes=[{"php": {"root": str(folder), "backend": "app"}}]))
    answer = proxy.ask("PUT", "/", {}, bytes(2 << 20))
    assert (answer.status, answer.body) == (status, b"page")
    wait_for_load(proxy, 0, 0)
    if status == 200:
        proxy.wait_for_log("has only part of a request")
    assert proxy.log().count("[error]") == (status == 200)


def test_stray_output_earns_no_time_while_the_body_is_unread(start_daemon, fpm, folder):
    (folder / "index.php").write_text(WORKS_ON.replace("<?php", "<?php http_response_code(403);").replace(
        "usleep(10000);", "usleep(10000); echo 'stray'; flush();"))
    proxy = start_daemon(cgi_config("fastcgi", fpm.unix_address,
                                    backend={"slots": 1, "response_timeout": f"{LEEWAY}s"},
                                    routes=[{"php": {"root": str(folder), "backend": "app"}}]))
    assert proxy.ask("PUT", "/", {}, bytes(2 << 20)).body == b"page"
    wait_for_load(proxy, 0, 0)


def test_the_script_counts_as_its_clients_request_until_it_ends(start):
    script = WorksOn()
    proxy = start(script, {"slots": 2}, clients={"per_ip": {"requests": 1, "exempt": []}})
    assert proxy.get().body == b"page"
    assert proxy.get().status == 429
    script.open()
    wait_for_load(proxy, 0, 0)
    assert proxy.get().body == b"page"
