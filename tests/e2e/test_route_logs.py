"""A route's own access log, and the route's name in the logs."""
import json
import os
import stat
from pathlib import Path

from harness import Gate, descriptors, replies, request, response, run, wait_until

LOG = {"format": "$route $uri"}


def lines(daemon, name, count=1):
    path = daemon.folder / name
    wait_until(lambda: path.read_text().count("\n") >= count, f"{count} lines in {name}")
    return path.read_text().splitlines()


def log_threads(pid):
    return [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")].count("log\n")


def test_each_form_chooses_a_file_and_a_format(start_daemon):
    forms = {"inherited": None, "main": True, "none": False, "path": "a.log", "same": {"path": "./a.log"},
             "format": {"format": "main $uri"}, "both": {"path": "a.log", "format": {"uri": "$uri"}}}
    routes = [{"path": f"/{name}", "respond": 200, **({} if form is None else {"access_log": form})}
              for name, form in forms.items()]
    daemon = start_daemon({"log": LOG, "route_defaults": {"access_log": "default.log"}, "routes": routes})
    client = daemon.connect()
    for name in [*forms, "unmatched"]:
        client.get(f"/{name}")
    assert lines(daemon, "default.log", 2) == ["- /inherited", "- /unmatched"]
    assert lines(daemon, "access.log", 2) == ["- /main", "main /format"]
    assert lines(daemon, "a.log", 3) == ["- /path", "- /same", '{"uri":"/both"}']
    assert stat.S_IMODE((daemon.folder / "a.log").stat().st_mode) & 0o137 == 0
    assert descriptors(daemon.worker_pids()[0]).count(str(daemon.folder / "a.log")) == 1


def test_many_logs_share_a_thread_and_need_no_main_log(start_daemon):
    routes = [{"path": f"/{number}", "respond": 200, "access_log": f"{number}.log"} for number in range(256)]
    daemon = start_daemon({"log": {**LOG, "access": "off"}, "routes": routes})
    client = daemon.connect()
    for number in range(256):
        client.get(f"/{number}")
    assert all(lines(daemon, f"{number}.log") == [f"- /{number}"] for number in range(256))
    assert log_threads(daemon.worker_pids()[0]) == 2, "one is the error log's"
    daemon.reload()
    assert daemon.ctl("reopen").returncode == 0


def test_a_log_is_reopened_and_outlasts_workers_and_upgrades(start_daemon):
    daemon = start_daemon({"log": LOG, "routes": [{"respond": 200, "access_log": "a.log"}]})
    daemon.get("/first")
    lines(daemon, "a.log")
    (daemon.folder / "a.log").rename(daemon.folder / "old.log")
    assert daemon.ctl("reopen").returncode == 0
    daemon.get("/reopened")
    lines(daemon, "a.log")
    daemon.replace_worker(daemon.worker_pids()[0])
    daemon.get("/replaced")
    lines(daemon, "a.log", 2)
    assert daemon.ctl("upgrade").returncode == 0
    daemon.get("/upgraded")
    assert lines(daemon, "a.log", 3) == ["- /reopened", "- /replaced", "- /upgraded"]
    assert lines(daemon, "old.log") == ["- /first"]


def test_a_log_stays_open_through_an_upgrade_that_is_rolled_back(start_daemon, start_backend):
    daemon = start_daemon({"log": LOG, "routes": [{"respond": 200, "access_log": "a.log"}]})
    daemon.write_config({"listeners": [*daemon.config["listeners"], start_backend().address]})
    assert "in use" in daemon.ctl("upgrade").stderr
    daemon.replace_worker(daemon.worker_pids()[0])
    daemon.get("/after")
    assert lines(daemon, "a.log") == ["- /after"]


def test_a_removed_log_gets_its_last_requests_and_then_closes(start_backend, start_daemon):
    gate = Gate()
    backend = start_backend(gate)
    daemon = start_daemon({"log": LOG, "routes": [{"backend": backend.address, "access_log": "a.log"}]})
    client = daemon.connect().send(request("GET", "/slow"))
    backend.wait_for_requests()
    daemon.reload({"routes": [{"respond": 200}]})
    gate.open()
    assert client.read_response().status == 200 and lines(daemon, "a.log") == ["- /slow"]
    for pid in (daemon.pid, *daemon.worker_pids()):
        wait_until(lambda: str(daemon.folder / "a.log") not in descriptors(pid), "the log to close")


def test_a_log_that_cannot_be_opened_refuses_the_reload(start_daemon):
    daemon = start_daemon({"log": LOG, "routes": [{"respond": 200, "access_log": "a.log"}]})
    result = daemon.reload({"routes": [{"respond": 201, "access_log": "missing/b.log"}]}, check=False)
    assert result.returncode == 1 and "access_log" in result.stderr and "missing" in result.stderr
    assert "missing/b.log does not exist" in run("proxyd", "-t", "-c", daemon.config_path).stderr
    assert daemon.get("/kept").status == 200 and lines(daemon, "a.log") == ["- /kept"]


def test_a_stalled_pipe_holds_up_no_file(start_daemon, folder, cleanup):
    os.mkfifo(folder / "pipe")
    reader = os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    daemon = start_daemon({"log": LOG, "routes": [
        {"path": "/pipe", "respond": 200, "access_log": str(folder / "pipe")},
        {"respond": 200, "access_log": "a.log"}]})
    cleanup.callback(os.close, reader)
    client = daemon.connect()
    for _ in range(100):
        client.get("/pipe/" + "x" * 2000)
    client.get("/file")
    assert lines(daemon, "a.log") == ["- /file"]


def test_a_rerouted_request_keeps_its_name_and_its_log(start_backend, start_daemon):
    def to(target):
        return start_backend(replies(response(b"", {"X-Accel-Redirect": target}))).address

    daemon = start_daemon({"log": LOG, "route_defaults": {"access_log": "default.log"}, "routes": [
        {"name": "one", "path": "/1", "backend": to("/plain")},
        {"name": "two", "path": "/2", "backend": to("/plain"), "access_log": "two.log"},
        {"name": "three", "path": "/3", "backend": to("/own"), "access_log": "two.log"},
        {"path": "/plain", "internal": True, "respond": 200},
        {"name": "own", "path": "/own", "internal": True, "respond": 200, "access_log": True}]})
    assert [daemon.get(path).status for path in ("/1", "/2", "/3")] == [200] * 3
    assert [lines(daemon, name) for name in ("default.log", "two.log", "access.log")] == [
        ["one /plain"], ["two /plain"], ["own /own"]]


def test_the_json_log_and_error_lines_name_the_route(start_daemon):
    daemon = start_daemon({"log": {"format": "json"}, "route_defaults": {"deny": "loopback"},
                           "routes": [{"name": "admin", "path": "/admin", "respond": 200}, {"respond": 200}]})
    client = daemon.connect()
    assert [client.get(path).status for path in ("/admin", "/other")] == [403, 403]
    assert [json.loads(line)["route"] for line in daemon.access_lines(2)] == ["admin", None]
    daemon.wait_for_log(r'"GET /admin .*; route admin; request ID')
    daemon.wait_for_log(r'"GET /other .*; route \S+/proxyd.yaml:\d+; request ID')
