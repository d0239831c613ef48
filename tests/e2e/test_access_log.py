"""The access log: its two formats, and outputs that block or fill up."""
import base64
import json
import os
import re
import resource
import select
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import LOOP_DISPATCH, OWN_USER, Client, Gate, request, wait_until

TIME = r"\[\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}\]"


def lines_of(proxy, count):
    return [re.sub(TIME, "[TIME]", line) for line in proxy.access_lines(count)]


@LOOP_DISPATCH
def test_each_request_is_one_combined_line(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    client = proxy.connect()
    client.get("/a?b=c", {"Referer": "http://example.test/", "User-Agent": "agent/1.0",
                          "Authorization": "Basic " + base64.b64encode(b"user:secret").decode()})
    client.ask("HEAD")
    assert lines_of(proxy, 2) == [
        '127.0.0.1 - user [TIME] "GET /a?b=c HTTP/1.1" 200 6 "http://example.test/" "agent/1.0"',
        '127.0.0.1 - - [TIME] "HEAD / HTTP/1.1" 200 0 "-" "-"',
    ]


@LOOP_DISPATCH
def test_text_from_a_client_is_escaped(start_backend, start_proxy):
    proxy = start_proxy(start_backend())
    assert proxy.get("/", {"User-Agent": 'a"b\\c\td\xe9\x1b\x7f'}).status == 200
    assert proxy.get("/\x1b[31m").status == 400
    accepted, refused = lines_of(proxy, 2)
    assert accepted.endswith(r'"a\x22b\x5Cc\x09d\xE9\x1B\x7F"')
    assert '" 400 ' in refused and "\x1b" not in refused + proxy.log()


def test_a_client_that_leaves_is_logged_as_499(start_backend, start_proxy):
    backend = start_backend(Gate())
    proxy = start_proxy(backend)
    client = proxy.connect().send(request())
    backend.wait_for_requests()
    client.reset()
    assert lines_of(proxy, 1) == ['127.0.0.1 - - [TIME] "GET / HTTP/1.1" 499 0 "-" "-"']


@LOOP_DISPATCH
def test_no_line_is_lost_or_torn_among_workers_or_at_quit(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), workers=2)
    clients = [proxy.connect().send(request() * 20) for _ in range(10)]
    assert {client.read_response().status for client in clients for _ in range(20)} == {200}
    proxy.close_clients()
    assert proxy.ctl("quit").returncode == 0
    assert proxy.wait_exit() == 0
    assert lines_of(proxy, 0) == ['127.0.0.1 - - [TIME] "GET / HTTP/1.1" 200 1 "-" "-"'] * 200


LONG = request("GET", "/" + "a" * 20000, {"Referer": "http://a/" + '"' * 9000, "User-Agent": "\xff" * 9000})
HOSTILE = [
    b"\r\n\r\nGET\r\n\r\n",
    b"\x16\x03\x01\x02\x00\xff\xfe\r\n\r\n",
    b'GET /"a b"\\ HTTP/1.1\r\n\r\n',
    b"\0\r\n\r\n",
    b" \r\n\r\n",
    b"GET / HTTP/9.9\r\n\r\n",
    b"GET /" + b"a" * 70000,
    LONG,
    request(fields={"Authorization": "Basic " + base64.b64encode(b'a [b] "\n\xc0:secret').decode()}),
    request(fields={"User-Agent": "\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x80\xa8 \xe2\x82"}),
]


def local(log=(), **settings):
    return {"routes": [{"respond": {"body": "ok"}}], "log": dict(log), **settings}


def send_hostile(daemon):
    for data in HOSTILE:
        daemon.connect().send(data).read_response()
    daemon.close_clients()


def quit_daemon(daemon):
    daemon.close_clients()
    assert daemon.ctl("quit").returncode == 0


def records(daemon, count):
    return [json.loads(line.encode("latin-1").decode()) for line in daemon.access_lines(count)]


def dropped(daemon):
    pattern = r'proxyd_log_lines_dropped_total{log="access"} (\d+)'
    return int(re.search(pattern, daemon.get("/").body.decode())[1])


@pytest.fixture
def pipe(cleanup):
    return [cleanup.enter_context(open(end, mode, buffering=0)) for end, mode in zip(os.pipe(), ["rb", "wb"])]


@pytest.mark.skipif(not shutil.which("goaccess"), reason="needs goaccess")
def test_goaccess_reads_every_line(new_daemon, folder):
    daemon = new_daemon(local())
    daemon.write_config({"listeners": [*daemon.config["listeners"], f"unix:{folder}/in.sock"]})
    send_hostile(daemon.start())
    with Client(folder / "in.sock") as client:
        client.get()
    daemon.access_lines(len(HOSTILE) + 1)
    subprocess.run(["goaccess", daemon.folder / "access.log", "--no-global-config", "--log-format=COMBINED",
                    "-o", folder / "report.json"], check=True, stdin=subprocess.DEVNULL)
    general = json.loads((folder / "report.json").read_text(errors="replace"), strict=False)["general"]
    assert (general["valid_requests"], general["failed_requests"]) == (len(HOSTILE) + 1, 0)


def test_json_describes_the_request(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, log={"format": "json"})
    proxy.ask("POST", "/a?b", {"Referer": "r", "User-Agent": 'caf\xc3\xa9 "\\\t\xff'}, body=b"12345")
    [record] = records(proxy, 1)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record.pop("time"))
    assert re.fullmatch("[0-9a-f]{32}", record.pop("request_id"))
    timings = record.pop("timings")
    assert timings["backend"] > 0
    assert timings.pop("total") == pytest.approx(sum(timings.values()), abs=1e-5)
    assert record == {
        "client": "127.0.0.1", "user": None, "method": "POST", "target": "/a?b", "protocol": "HTTP/1.1",
        "host": "example.test", "status": 200, "bytes_in": 5, "bytes_out": 5, "referer": "r",
        "user_agent": 'caf\xe9 "\\\t\ufffd', "route": None, "backend": "app", "server": backend.address,
        "error": None}


def test_json_says_why_a_request_failed_and_where_its_time_went(start_backend, start_proxy):
    proxy = start_proxy(start_backend(Gate()), backend={"response_timeout": "100ms"},
                        clients={"header_timeout": "500ms"}, log={"format": "json"})
    assert proxy.connect_with(request()).read_response().status == 504
    assert proxy.connect_with(b"GET / HT").read_response().status == 408
    slow_backend, slow_client = records(proxy, 2)
    assert slow_backend["error"] == {
        "type": "http_response_timeout", "reason": "response_timeout",
        "cause": "the backend made no progress", "setting": "backends.app.response_timeout"}
    assert slow_backend["timings"]["backend"] >= 0.09
    assert slow_client["timings"]["client"] == slow_client["timings"]["total"] > 0


def test_a_reload_changes_the_format_and_json_survives_any_bytes(start_daemon):
    daemon = start_daemon(local())
    daemon.reload({"log": {"format": "json"}})
    send_hostile(daemon)
    assert len(records(daemon, len(HOSTILE))) == len(HOSTILE)


def test_long_lines_of_several_workers_stay_whole_in_a_pipe(start_daemon, pipe):
    daemon = start_daemon(local({"access": "stdout", "format": "json"}, workers=2), stdout=pipe[1])
    pipe[1].close()
    with ThreadPoolExecutor() as threads:
        text = threads.submit(pipe[0].read)
        try:
            clients = [daemon.connect() for _ in range(10)]
            for client in clients * 20:
                client.send(LONG).read_response()
        finally:
            quit_daemon(daemon)
    lines = text.result().splitlines(keepends=True)
    assert [json.loads(line)["status"] for line in lines] == [200] * 200
    assert max(map(len, lines)) <= select.PIPE_BUF


def test_a_blocked_log_drops_lines_and_stalls_nothing(start_daemon, pipe):
    daemon = start_daemon(local({"access": "stdout"}, routes=[{"metrics": True}]), stdout=pipe[1])
    client = daemon.connect()
    wait_until(lambda: [client.send(LONG).read_response() for _ in range(100)]
               and dropped(daemon), "lines to be dropped")
    daemon.wait_for_log("the access log is blocked")
    daemon.reload({"log": {"access": str(daemon.folder / "access.log")}})
    wait_until(lambda: daemon.get("/later") and "/later" in "".join(daemon.access_lines(0)), "the new log")


def test_a_blocked_error_log_stalls_neither_master_nor_worker(start_daemon, pipe):
    daemon = start_daemon(local(), stderr=pipe[1])
    poller = select.poll()
    poller.register(pipe[1], select.POLLOUT)
    while poller.poll(0):
        pipe[1].write(b"x" * select.PIPE_BUF)
    daemon.reload()
    assert daemon.get("/%00").status == 400
    assert daemon.get("/").status == 200


def test_a_full_log_is_left_with_whole_lines(start_daemon):
    daemon = start_daemon(local({"format": "json"}, routes=[{"metrics": True}], user=OWN_USER))
    [worker] = daemon.worker_pids()
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    wait_until(lambda: dropped(daemon), "lines to be dropped")
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.get("/later")
    quit_daemon(daemon)
    assert records(daemon, 1)[-1]["target"] == "/later"
