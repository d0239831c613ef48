"""FastCGI itself: `script`, odd and malformed replies, stderr, and requests that have no route."""
import json
import re
import struct

import pytest
from harness import EVERY_PROTOCOL, Gate, wait_until
from harness.cgi_backend import END_REQUEST, STDERR, STDOUT, answers, cgi_config, prints
from harness.fpm import report, write_tree
from harness.jobs import submit, wait_for_state
from harness.queues import pool_status, wait_for_load

HEAD = b"Content-Type: text/plain\r\n\r\n"


@pytest.fixture
def app(start_cgi):
    return start_cgi()


@pytest.fixture
def start(start_daemon, app):
    return lambda **settings: start_daemon(cgi_config("fastcgi", app.address, **settings))


def sends(make):
    """A script that sends `make(request)` and closes."""
    return lambda peer, request: peer.send(make(request))


def warns(*texts):
    def script(peer, request):
        peer.send(b"".join(request.record(STDERR, text) for text in texts))
        answers()(peer, request)
    return script


def test_script_is_sent_as_it_is(start, app):
    proxy = start(route={"script": "/nowhere/$http_x_site/run"})
    assert proxy.get("/page", {"X-Site": "a..b"}).status == 200
    assert app.requests[0].variables["SCRIPT_FILENAME"] == "/nowhere/a..b/run"
    assert [proxy.get("/", {"X-Site": site}).status for site in ("..", "a/../..", "../b")] == [400] * 3
    assert len(app.requests) == 1


def test_a_script_that_ends_in_the_path_is_named_by_it(start, app):
    start(route={"script": "/srv/cgi$uri"}).get("/tools/a%20b.cgi?c")
    seen = app.requests[0].variables
    assert (seen["SCRIPT_FILENAME"], seen["SCRIPT_NAME"], seen.get("PATH_INFO", "")) == (
        "/srv/cgi/tools/a b.cgi", "/tools/a b.cgi", "")


def test_the_status_comes_from_the_headers(start, app):
    client = start().connect()
    for output, status, body in [
            (HEAD + b"a", 200, b"a"), (HEAD, 200, b""), (b"X-A: 1\n\na\n\nb", 200, b"a\n\nb"),
            (b"Status: 404 Not Found\r\n\r\na", 404, b"a"), (b"X-A: 1\r\nstatus:418\r\n\r\n", 418, b""),
            (b"Location: http://example.test/next\r\n\r\n", 302, b""),
            (b"Location: /new\r\nStatus: 201 Created\r\n\r\n", 201, b""),
            (b"Status: 204\r\n\r\nstray", 204, b""), (b"Content-Length: 2\r\n\r\nabstray", 200, b"ab")]:
        app.script = prints(output)
        answer = client.get()
        assert (answer.status, answer.body, answer["Status"]) == (status, body, None), output
    app.script = prints(b"Set-Cookie: a=1\r\nConnection: close\r\nSet-Cookie: b=2\r\n\r\nbody")
    assert client.ask("HEAD").all("Set-Cookie") == ["a=1", "b=2"]
    assert client.get().body == b"body" and not client.is_last


def test_records_may_be_cut_and_padded_in_any_way(start, app, io):
    def tiny_records(request):
        return b"".join(request.record(STDOUT, bytes([byte]), byte) + request.record(STDERR, b"")
                        for byte in HEAD + b"\xffbody") + request.end()

    def byte_by_byte(peer, request):
        for byte in request.record(STDOUT, HEAD + b"\xffbody", 3) + request.end():
            peer.send(bytes([byte]))

    def no_empty_record(request):
        return request.output(HEAD + b"\xffbody") + request.record(END_REQUEST, bytes(8))

    def stays_open(peer, request):
        peer.send(request.output(HEAD + b"\xffbody") + request.end(exit_status=1)).is_closed()

    client = start(io=io).connect()
    for app.script in (sends(tiny_records), byte_by_byte, sends(no_empty_record), stays_open):
        assert client.get().body == b"\xffbody"
    largest = bytes(range(255)) * 257
    app.script = sends(lambda r: r.output(HEAD) + r.record(STDOUT, largest, 255) * 3 + r.end())
    assert client.get().body == largest * 3


MALFORMED = {
    "nothing": lambda r: b"",
    "half a record header": lambda r: r.output(HEAD)[:4],
    "half a record": lambda r: r.output(HEAD)[:-6],
    "noise": lambda r: b"\xff" * 64,
    "another version": lambda r: r.record(STDOUT, HEAD, version=2) + r.end(),
    "another request": lambda r: struct.pack(">BBHHBx", 1, STDOUT, r.id + 1, len(HEAD), 0) + HEAD + r.end(),
    "no output": lambda r: r.end(),
    "only stderr": lambda r: r.record(STDERR, b"oops") + r.end(),
    "overloaded": lambda r: r.end(protocol_status=2),
    "a head that does not end": lambda r: r.output(b"X-A: 1\r\n") + r.end(),
    "a head that is too large": lambda r: r.output(b"X-A: " + b"a" * 70_000 + b"\r\n\r\n") + r.end(),
    **{name: lambda r, head=head: r.output(head + b"\r\n\r\nbody") + r.end() for name, head in {
        "no colon": b"PHP Warning", "a NUL": b"X-A: 1\0", "a bare CR": b"X-A: 1\rX-B: 2",
        "a folded line": b"X-A: 1\r\n 2", "a word for a status": b"Status: fine",
        "a short status": b"Status: 20", "a long status": b"Status: 2000", "a switch": b"Status: 101",
        "a bad length": b"Content-Length: -1", "two lengths": b"Content-Length: 4\r\nContent-Length: 3",
    }.items()},
}


def test_a_malformed_response_gives_502(start, app, io):
    proxy, statuses = start(io=io, backend={"retries": 0, "slots": 1}), {}
    for name, make in MALFORMED.items():
        app.script = sends(make)
        statuses[name] = proxy.get().status
    assert statuses == dict.fromkeys(MALFORMED, 502)
    app.script = answers()
    assert proxy.get().body == b"ok"


@EVERY_PROTOCOL
def test_a_response_that_ends_early_is_cut_off(start, app):
    def script(peer, request):
        peer.send(request.output(head + b"part"))
        wait_until(lambda: heads, "the client to have the head")
        peer.send(ending(request))

    proxy, app.script = start(), script
    for head, ending in [(HEAD, lambda r: b""), (HEAD, lambda r: r.output(b"more")[:-1]),
                         (HEAD, lambda r: b"\xff" * 16), (b"Content-Length: 9\r\n\r\n", lambda r: r.end())]:
        heads, client = [], proxy.connect()
        heads.append(client.begin().read_head())
        with pytest.raises(ConnectionError):
            list(client.body_pieces(heads[0]))
    wait_for_load(proxy, 0, 0)


def test_a_page_shorter_than_its_length_ejects_nothing(start_daemon, app, start_cgi):
    def in_two_parts(peer, request):
        peer.send(request.output(short))
        wait_until(lambda: heads, "the client to have the head")
        peer.send(request.end())

    short, other = b"Content-Length: 9\r\n\r\npart", start_cgi()
    proxy = start_daemon(cgi_config("fastcgi", app.address, other.address,
                                    backend={"eject": {"failures": 1}}))
    app.script = other.script = prints(short)
    assert [proxy.get().status for _ in range(4)] == [502] * 4
    app.script = other.script = in_two_parts
    for _ in range(4):
        heads, client = [], proxy.connect()
        heads.append(client.begin().read_head())
        with pytest.raises(ConnectionError):
            list(client.body_pieces(heads[0]))
    proxy.wait_for_log("less than its Content-Length")
    assert [server["state"] for server in pool_status(proxy)["servers"]] == ["up", "up"]


def test_the_log_names_a_server_that_answers_in_http(start, app):
    app.script = lambda peer, _: peer.send(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
    proxy = start()
    assert proxy.get().status == 502
    proxy.wait_for_log("the server answered in HTTP")


def test_another_server_on_a_unix_socket_gets_no_fin(start_daemon, start_cgi, io):
    """Some drop the request at one."""
    gate = Gate(answers())
    app = start_cgi(gate, unix=True)
    proxy = start_daemon(cgi_config("fastcgi", app.address, io=io))
    clients = [proxy.connect().begin(), proxy.connect().begin("POST", "/", {}, bytes(300_000))]
    app.wait_for_requests(2)
    wait_for_load(proxy, 2, 0)
    readable = any(peer.has_input() for peer in app.peers)
    gate.open()
    assert not readable and [client.read_response().body for client in clients] == [b"ok"] * 2


def test_fpm_on_a_unix_socket_does_not_wait_for_proxyd_to_close(start_daemon, start_fpm, folder, io):
    config = cgi_config("fastcgi", start_fpm(children=1).unix_address, io=io)
    proxy, other = start_daemon(config), start_daemon(config)
    client = proxy.connect().begin("POST", f"/?do=hold&folder={folder}", {}, bytes(1000))
    wait_until(lambda: list(folder.glob("held-*")), "the script to start")
    with proxy.paused_worker():
        (folder / "release").touch()
        assert other.get("/?do=reply").body == b"reply"
    assert report(client.read_response())["size"] == 1000


def test_stderr_is_logged_with_the_request_id_and_escaped(start_daemon, fpm):
    proxy = start_daemon(cgi_config("fastcgi", fpm.address))
    seen = report(proxy.get("/?do=log&text=begin%1b[2J%0d%0a2027-01-01+[error]+forged%07%7f+finish"))
    proxy.wait_for_log("finish")
    lines = [line for line in proxy.log().split("\n") if re.search("begin|forged|finish", line)]
    for line in lines:
        assert re.match(r"\S+ \[warn", line) and seen["variables"]["HTTP_X_REQUEST_ID"] in line
    assert not re.search(rb"[\x00-\x09\x0b-\x1f\x7f]", (proxy.folder / "output.log").read_bytes())


def test_stderr_after_the_output_is_logged_too(start, app):
    app.script = sends(lambda r: r.output(HEAD + b"body") + r.record(STDERR, b"afterthought") + r.end())
    proxy = start()
    assert proxy.get().body == b"body"
    proxy.wait_for_log("afterthought")


def test_a_request_may_log_16_kib(start, app):
    proxy = start()
    for app.script in (warns(*[b"~" * 50_000] * 4), warns(b"marker")):
        assert proxy.get().body == b"ok"
    proxy.wait_for_log("marker")
    assert 15_000 <= proxy.log().count("~") <= 16 << 10
    request_id = app.requests[0].variables["HTTP_X_REQUEST_ID"]
    assert all(request_id in line for line in proxy.log().split("\n") if "~" in line)


def test_lines_from_stderr_are_rate_limited(start, app):
    app.script = warns(b"noise\n" * 50)
    proxy = start()
    client = proxy.connect()
    assert {client.get().status for _ in range(100)} == {200}
    proxy.access_lines(100)
    proxy.wait_for_log("noise")
    assert sum("noise" in line for line in proxy.log().split("\n")) <= 40


@pytest.fixture
def start_php(start_daemon, folder):
    """A `php` route to the backend `app`, after any other `routes`."""
    def start(server, backend=(), routes=(), **others):
        root = write_tree(folder, scripts=["index.php", "tools/check.php"])
        routes = [*routes, {"php": {"root": str(root), "backend": "app"}}]
        return start_daemon(cgi_config("fastcgi", server.address, backend=backend, routes=routes, **others))
    return start


@pytest.mark.parametrize("path, script", [("/tools/check.php?a", "tools/check.php"), ("/up", "index.php")])
def test_a_health_check_finds_its_script(start_php, app, folder, path, script):
    varying = {"path": "/cgi", "backend": "app", "script": "/srv$uri"}
    start_php(app, {"health": {"path": path, "interval": "20ms"}}, [varying])
    seen = app.wait_for_requests()[0].variables
    assert (seen["SCRIPT_FILENAME"], seen["REQUEST_URI"]) == (f"{folder}/{script}", path)


@pytest.mark.parametrize("has_route", [False, True], ids=["alone", "with a php route"])
def test_fpm_answers_its_ping_path(start_daemon, fpm, folder, has_route):
    def wait_for(state):
        wait_until(lambda: pool_status(proxy)["servers"][0]["state"] == state, f"FPM to be {state}")

    (folder / "index.php").write_text("<?php http_response_code(500);")
    route = {"php": {"root": str(folder), "backend": "app"}} if has_route else {"respond": 500}
    health = {"path": "/other", "interval": "20ms", "timeout": "10s", "rise": 1, "fall": 1}
    proxy = start_daemon(cgi_config("fastcgi", fpm.address, backend={"health": health}, routes=[route]))
    wait_for("down")
    proxy.reload({"backends": {"app": {"health": {"path": "/ping"}}}})
    wait_for("up")
    assert proxy.get("/ping").status == 500, "a client reached FPM's own page"


def test_a_job_runs_its_own_script_or_the_fallback_whatever_its_path(start_php, fpm, folder):
    write_tree(folder, scripts=["photo.jpg"])
    routes = [{"path": "/fixed", "job": "work", "script": f"{folder}/tools/check.php"},
              {"methods": "POST", "job": "work"}]
    proxy = start_php(fpm, routes=routes, jobs={"work": {"backend": "app"}})
    others = dict.fromkeys(["/reports/7", "/tools/check.php", "/photo.jpg/x.php"], "index.php")
    for target, script in {"/fixed/x": "tools/check.php", **others}.items():
        job_id = submit(proxy, target=target)
        wait_for_state(proxy, job_id, "done")
        assert report(proxy.get(f"/_jobs/{job_id}/result"))["file"] == f"{folder}/{script}"


def test_forward_auth_finds_its_script(start_php, app, start_backend, folder):
    auth = {"forward": {"backend": "app", "path": "/tools/check.php"}}
    proxy = start_php(app, routes=[{"path": "/other", "backend": start_backend().address, "auth": auth}])
    assert proxy.get("/other").body == b"/other"
    assert app.requests[0].variables["SCRIPT_FILENAME"] == f"{folder}/tools/check.php"


@pytest.mark.parametrize("path, script", [("/auth/check", "/index.php"), ("/tools/check.php",) * 2])
def test_forward_auth_gives_the_script_its_own_name(start_php, app, folder, path, script):
    """A framework that is told that /auth/check is its script serves its home page, and so admits anyone."""
    auth = {"forward": {"backend": "app", "path": path}}
    assert start_php(app, routes=[{"path": "/a", "respond": 204, "auth": auth}]).get("/a").status == 204
    expected = {"REQUEST_URI": path, "SCRIPT_NAME": script, "SCRIPT_FILENAME": f"{folder}{script}",
                "PATH_INFO": None}
    assert {name: app.requests[0].variables.get(name) for name in expected} == expected


def test_explain_names_the_script_of_a_php_route(start_php, app, folder):
    proxy = start_php(app, routes=[{"path_exact": "/index.php", "respond": 403}])
    assert f"{folder}/tools/check.php" in proxy.ctl("explain", "/tools/check.php/x").stdout
    assert json.loads(proxy.ctl("explain", "--json", "/index.php/x").stdout)["response"]["status"] == 403
    assert not app.peers
