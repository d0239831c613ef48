"""Access logs whose format is a template, or a map of templates."""
import json
import select
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import LOOP_DISPATCH, MATRIX, request
from harness.jobs import jobs_config, submit
from harness.websocket import echo_tunnel, open_tunnel
from test_access_log import HOSTILE, LONG, local, pipe, quit_daemon, records, send_hostile  # noqa: F401

VARIABLES = """host scheme request_uri uri args is_args arg_a request_method request server_protocol
    remote_addr remote_port server_port ssl_protocol ssl_client_s_dn http_host http_user_agent http_referer
    cookie_a request_id trace_id msec time_local time_iso8601 route server_name remote_user auth_a status
    body_bytes_sent request_time sent_http_location upstream_addr upstream_status upstream_queue_time
    upstream_connect_time upstream_header_time upstream_response_time upstream_http_upgrade 1""".split()
EVERYTHING = {name: f"${name}" for name in VARIABLES}


@MATRIX
def test_a_text_template(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), route={"name": "api"},
                        log={"format": '$remote_addr $host "$uri" $status $route $http_x_note $http_x_none'})
    proxy.get("/a%0Ab", {"X-Note": 'a"b'})
    assert proxy.access_lines() == [r'127.0.0.1 example.test "/a\x0Ab" 200 api a\x22b -']


def test_a_map_is_valid_json_even_for_requests_that_cannot_be_parsed(start_daemon):
    daemon = start_daemon(local({"format": EVERYTHING}))
    send_hostile(daemon)
    lines = records(daemon, len(HOSTILE))
    assert {line["status"] for line in lines} >= {200, 400, 414}
    for line in lines:
        assert list(line) == VARIABLES and line["remote_addr"] == "127.0.0.1"
        assert isinstance(line["request_time"], float) and line["upstream_status"] is None


@pytest.mark.parametrize("log_format", [EVERYTHING, " ".join(EVERYTHING.values())], ids=["json", "text"])
def test_long_lines_stay_whole_in_a_pipe(start_daemon, pipe, log_format):  # noqa: F811
    daemon = start_daemon(local({"access": "stdout", "format": log_format}, workers=2), stdout=pipe[1])
    pipe[1].close()
    with ThreadPoolExecutor() as threads:
        text = threads.submit(pipe[0].read)
        try:
            for client in [daemon.connect() for _ in range(10)] * 5:
                client.send(LONG).read_response()
        finally:
            quit_daemon(daemon)
    lines = text.result().splitlines(keepends=True)
    assert len(lines) == 50 and max(map(len, lines)) <= select.PIPE_BUF
    assert all(json.loads(line)["status"] == 200 if log_format == EVERYTHING else b" 200 " in line
               for line in lines)


@LOOP_DISPATCH
def test_a_tunnel_that_outlasts_its_config_keeps_its_values(start_backend, start_proxy):
    proxy = start_proxy(start_backend(echo_tunnel), log={"format": EVERYTHING},
                        route={"name": "live", "host": "example.test", "path_regex": "^(/)"})
    tunnel = open_tunnel(proxy)
    proxy.reload({"routes": [{"respond": 404}]})
    proxy.reload()
    tunnel.close()
    [line] = records(proxy, 1)
    wanted = {"status": 101, "route": "live", "server_name": "example.test", "1": "/",
              "upstream_http_upgrade": "websocket"}
    assert {name: line[name] for name in wanted} == wanted


def test_no_variable_shows_a_jobs_id(start_backend, start_daemon):
    maps = {name: {"from": f"${source}", "values": {"~_jobs/(.*)": "$1"}}
            for name, source in [("made", "sent_http_location"), ("asked", "uri"), ("sent", "http_x_url")]}
    proxy = start_daemon(jobs_config(start_backend().address, maps=maps,
                                     log={"format": {**EVERYTHING, **{name: f"${name}" for name in maps}}}))
    job = submit(proxy)
    ticket = f"/_jobs/{job}"
    proxy.get(ticket)
    proxy.get("/other", {"Referer": f"http://example.test{ticket}"})
    proxy.get("/other", {"X-Url": ticket})
    made, asked, referred, sent = lines = records(proxy, 4)
    assert job[8:] not in json.dumps(lines)
    short = job[:8] + "..."
    assert (made["made"], asked["asked"], sent["sent"]) == (short, short, short)
    assert referred["http_referer"].endswith(short) and all(len(line["request_id"]) == 32 for line in lines)


def test_no_variable_shows_userinfo(start_daemon):
    maps = {"site": {"from": "$http_referer", "values": {"~//([^/]+)": "$1"}}}
    proxy = start_daemon({"maps": maps, "routes": [{"redirect": "http://carol:hunter2@c.test/"}],
                          "log": {"format": {**EVERYTHING, "site": "$site"}}})
    proxy.get("/", {"Referer": "http://carol:hunter2@a.test/"})
    proxy.connect().send(request("GET", "http://carol:hunter2@b.test/")).read_response()
    proxy.get("/", host="carol:hunter2@b.test")
    proxy.close_clients()
    lines = records(proxy, 3)
    assert "carol" not in json.dumps(lines) and "hunter2" not in json.dumps(lines)
    assert (lines[0]["site"], lines[0]["sent_http_location"]) == ("a.test", "http://c.test/")
