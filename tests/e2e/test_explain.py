"""`proxyctl explain` says what the daemon would do, and does none of it."""
import json
import os
import re

import pytest
from harness import run
from harness.passwords import HASHES, write_users

CONFIG = """\
listeners: [{address: "127.0.0.1:PORT"}]
workers: 1
control: control.sock
state_dir: state
jobs: {work: {backend: APP}}
routes:
  - {host: other.test, respond: 200}
  - {name: beta, when: {$cookie_beta: "${env:SECRET}"}, redirect: /beta}
  - {path: /admin, allow: loopback, auth: {basic: users}, backend: APP}
  - {path: /old, reroute: /api/new}
  - {path: /jobs, job: work}
  - {path: /drop, close: true}
  - name: api
    path: [/v1, /api]
    strip_prefix: true
    backend: APP
    rate: 1/h
    rate_key: $host
    request_headers: {set: {Authorization: "Bearer ${env:SECRET}", X-Route: "$route:${env:SECRET}", \
X-Key: literal}}
  - {name: site, files: www, backend: APP}
"""
ENVIRONMENT = {**os.environ, "SECRET": "hunter2"}


@pytest.fixture
def app(start_backend):
    return start_backend()


@pytest.fixture
def proxy(new_daemon, app):
    daemon = new_daemon({})
    write_users(daemon.folder / "users", ann=HASHES["apr1"])
    (daemon.folder / "www").mkdir()
    (daemon.folder / "www/a.css").write_text("a")
    daemon.config_path.write_text(CONFIG.replace("PORT", str(daemon.port)).replace("APP", app.address))
    return daemon


@pytest.fixture(params=["daemon", "file"])
def explain(request, proxy):
    where = ["-s", proxy.start(env=ENVIRONMENT).control] if request.param == "daemon" else [
        "-c", proxy.config_path]

    def ask(*words, text=False):
        result = run("proxyctl", "explain", *where, *words, *([] if text else ["--json"]), env=ENVIRONMENT)
        assert result.returncode == 0 and not re.search("hunter2|literal", result.stdout), result
        return result.stdout if text else json.loads(result.stdout)
    return ask


def test_the_route_the_reasons_and_the_limits(explain, proxy, app):
    said = explain("http://example.test/api/x?y")
    assert said["route"] == {"name": "api", "file": str(proxy.config_path), "line": 13}
    assert (said["action"], said["target"], said["destination"]) == ("backend", "/x?y", app.address)
    assert [(route["line"], route["reason"]) for route in said["skipped"][:3]] == [
        (7, "the host is not other.test"), (8, "`when` fails: $cookie_beta is empty, not ${env:SECRET}"),
        (9, "the path is not under /admin")]
    assert {"rate", "max_body"} <= set(said["limits"])
    text = explain("example.test/old", text=True)
    assert f"route: {proxy.config_path}:10\n" in text and "\nthen /api/new\n" in text
    assert "  GET /new\n  Host: example.test\n" in text
    assert not app.requests


def test_each_kind_of_outcome(explain, app):
    def outcome(*words):
        said = explain(*words)
        return said["action"], said["response"] and said["response"]["status"]
    assert outcome("-H", "Host: other.test", "/") == ("respond", 200)
    assert outcome("http://example.test/ADMIN") == ("refuse", 403)
    assert outcome("--from", "127.0.0.1", "http://example.test/admin") == ("backend", None)
    assert outcome("-X", "POST", "-H", "Content-Length: 999999999", "/api") == ("refuse", 413)
    assert [outcome("-X", "POST", "/jobs"), outcome("/_jobs/1"), outcome("/drop")] == [
        ("job", None), ("ticket", None), ("close", None)]
    assert [outcome("/a.css"), outcome("/b.css")] == [("files", 200), ("backend", None)]
    assert {"name": "Content-Length", "value": "10"} in explain("-X", "PUT", "-H", "Content-Length: 10",
                                                                "/api")["request"]["headers"]
    guarded = explain("/ADMIN")
    assert [(step["route"]["line"], step["is_guard"]) for step in guarded["steps"]] == [
        (9, True), (20, False)]
    assert "auth.basic" in guarded["steps"][0]["limits"] and not app.requests


def test_the_backend_then_gets_what_was_shown_and_no_rate_was_spent(proxy, app):
    proxy.start(env=ENVIRONMENT)
    proxy.config_path.write_text("routes: [")  # The daemon explains the config that it runs.
    said = json.loads(proxy.ctl("explain", "--json", "-X", "PUT", "-H", "X-A: 1", "-H", "X-Real-IP: 1.2.3.4",
                                "--from", "127.0.0.1", "http://example.test/v1/a b").stdout)["request"]
    assert proxy.ask("PUT", "/v1/a%20b", {"X-A": "1", "X-Real-IP": "1.2.3.4"}).status == 200
    sent = app.requests[0]
    differing = {"X-Request-Id": None, "Authorization": "Bearer ${env:SECRET}", "X-Route": None,
                 "X-Key": None}
    shown = [(field["name"], field["value"]) for field in said["headers"]]
    assert (said["method"], said["target"], dict(shown)["Authorization"]) == (
        sent.method, sent.target, differing["Authorization"])
    assert [each for each in shown if each[0] not in differing] == [
        each for each in sent.fields if each[0] not in differing]


def test_no_secret_of_the_config_is_shown(folder):
    (folder / "proxyd.yaml").write_text("""
listeners: 8080
maps: {api_key: {from: $host, values: {prod.test: s3cret}}}
routes:
  - {when: {$http_x_caller: Bearer s3cret}, respond: 200}
  - {when: {$args: token=s3cret}, respond: 200}
  - {when: {$api_key: false}, respond: 200}
  - host: ${env:STAGE}.test
    rewrite: /x?token=s3cret&a=1
    backend: 127.0.0.1:1
    request_headers:
      set:
        X-Api-Key: sk-prod-s3cret
        X-Token: ${env:NO_TOKEN:-s3cret-2}
        X-Up: Bearer s3cret
        X-Auth-Request-Redirect: $request_uri
        X-Site: a ${env:shop_name:-shop} $request_method
        X-Other: b ${env:shop_name:-shop} $request_method
""")
    result = run("proxyctl", "explain", "--json", "-c", folder / "proxyd.yaml", "http://prod.test/?key=mine",
                 env={**os.environ, "STAGE": "prod"})
    assert "s3cret" not in result.stdout
    said = json.loads(result.stdout)["request"]
    shown = {field["name"]: field["value"] for field in said["headers"]}
    assert said["target"] == "/x?token=(hidden)&a=1&key=mine"
    assert [shown[name] for name in ("X-Token", "X-Auth-Request-Redirect", "X-Site")] == [
        "${env:NO_TOKEN}", "/?key=mine", "a ${env:shop_name} GET"]


@pytest.mark.parametrize("words, cause", [
    (["ftp://a/"], "is not a URL"), (["-H", "no colon", "/"], "is not a header"),
    (["-H", "A: 1\r\nB: 2", "/"], "is not a header"),
    (["--from", "host", "/"], "not an IP address"), (["-X", "A B", "/"], "not a method"),
    (["--listener", "x", "/"], "no listener"),
    (["-H", "Content-Length: x", "/"], "would refuse this request with 400")])
def test_a_bad_question_is_named(proxy, words, cause):
    result = run("proxyctl", "-c", proxy.config_path, "explain", *words, env=ENVIRONMENT)
    assert result.returncode == 1 and cause in result.stderr, result
