"""Metrics for named routes, backends, certificates and reloads."""
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import Gate, free_port, replies, request, response, wait_until
from harness.certificates import Authority
from test_metrics import expect, scrape

METRICS = {"path": "/metrics", "metrics": True}
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def of_route(name, code="2xx"):
    return f'route_requests_total{{route="{name}",code="{code}"}}'


def of_backend(name, code):
    return f'backend_responses_total{{backend="{name}",code="{code}"}}'


def named(names):
    return {"routes": [METRICS, *({"name": name, "path": f"/{name}", "respond": 200} for name in names)]}


def with_certificates(certificates):
    return {"certificates": [certificate.entry() for certificate in certificates]}


def test_routes_start_at_zero_and_add_up_over_workers_reloads_and_upgrades(start_daemon):
    routes = [METRICS, {"name": "a", "path": "/a", "respond": 200},
              {"name": "a", "path": "/denied", "respond": 200, "deny": "loopback"}, {"respond": 200}]
    daemon = start_daemon({"routes": routes, "workers": 3})
    expect(daemon, {of_route("a"): 0, of_route("a", "5xx"): 0, 'route_errors_total{route="a"}': 0})
    for path in ["/a", "/a", "/denied", "/unnamed"] * 10:
        daemon.get(path)
    counts = {of_route("a"): 20, of_route("a", "4xx"): 10, 'route_errors_total{route="a"}': 10,
              'route_duration_seconds_count{route="a"}': 30,
              'route_duration_seconds_bucket{route="a",le="60"}': 30}
    assert sum(name.startswith("route_errors_total") for name in expect(daemon, counts)) == 1
    daemon.replace_worker(daemon.worker_pids()[0])
    daemon.reload({"routes": [{"name": "b", "path": "/b", "respond": 200}, *routes]})
    assert daemon.ctl("upgrade").returncode == 0
    daemon.get("/b")
    expect(daemon, {**counts, of_route("b"): 1})


def test_each_backend_answers_for_its_own_failures(start_backend, start_daemon):
    held = start_backend(Gate())
    servers = {
        "good": start_backend().address,
        "bad": start_backend(replies(response(status=500))).address,
        "gone": f"127.0.0.1:{free_port()}",
        "cut": start_backend(replies(response(b"whole")[:-1], close=True)).address,
        "accel": start_backend(replies(response(b"", {"X-Accel-Redirect": "/inner"}))).address,
        "held": held.address}
    daemon = start_daemon({
        "backends": {name: {"servers": server, "retries": 0} for name, server in servers.items()},
        "routes": [METRICS, {"path": "/inner", "internal": True, "backend": "bad"},
                   *({"path": f"/{name}", "backend": name} for name in servers)]})
    expect(daemon, {of_backend("gone", "5xx"): 0, 'backend_response_seconds_count{backend="good"}': 0})
    assert [daemon.get(path).status for path in ("/good", "/bad", "/gone", "/accel")] == [200, 500, 502, 500]
    with pytest.raises(ConnectionError):
        daemon.get("/cut")
    client = daemon.connect().send(request("GET", "/held"))
    held.wait_for_requests()
    client.reset()
    responses = {("good", "2xx"): 1, ("bad", "5xx"): 2, ("gone", "5xx"): 1, ("cut", "2xx"): 1,
                 ("accel", "2xx"): 1, ("held", "4xx"): 1}
    samples = expect(daemon, {
        **{of_backend(*labels): count for labels, count in responses.items()},
        **{f'backend_errors_total{{backend="{name}"}}': name in ("gone", "cut") for name in servers},
        'backend_response_seconds_count{backend="bad"}': 2})
    assert sum(count for name, count in samples.items() if name.startswith("backend_responses_total")) == 7


def test_a_failure_counts_even_if_another_route_answers_for_it(start_backend, start_daemon):
    daemon = start_daemon({
        "backends": {"gone": {"servers": f"127.0.0.1:{free_port()}", "retries": 0},
                     "spare": {"servers": start_backend().address}},
        "routes": [METRICS, {"path": "/sorry", "backend": "spare"},
                   {"name": "site", "backend": "gone", "reroute_on": {"502": "/sorry"}}]})
    assert daemon.get("/").body == b"/sorry"
    expect(daemon, {of_backend("gone", "5xx"): 1, of_backend("spare", "2xx"): 1, of_route("site", "5xx"): 1,
                    of_backend("spare", "5xx"): 0, 'backend_errors_total{backend="spare"}': 0})


def test_the_table_says_when_it_overflows_and_makes_room_for_new_names(start_daemon):
    daemon = start_daemon(named(["kept", *(f"first{number}" for number in range(1004))]))
    for path in ("/kept", "/first0", "/first1003"):
        assert daemon.get(path).status == 200
    expect(daemon, {'series_omitted{kind="route"}': 5, of_route("first0"): 1, of_route("first1003"): None})
    for prefix in ("second", "third"):
        daemon.reload(named([*(f"{prefix}{number}" for number in range(999)), "kept"]))
        daemon.get(f"/{prefix}998")
        samples = expect(daemon, {'series_omitted{kind="route"}': 0, of_route("kept"): 1,
                                  of_route(f"{prefix}998"): 1})
        assert sum(count for name, count in samples.items() if name.startswith("route_requests_total")) == 2


def test_explain_needs_no_page(start_daemon):
    daemon = start_daemon({"routes": [{"name": "scrape", **METRICS}]})
    result = daemon.ctl("explain", f"{daemon.url}/metrics")
    assert result.returncode == 0 and "scrape" in result.stdout


def test_failed_reloads(start_daemon):
    def state():
        samples = scrape(daemon)
        return samples["config_reload_failures_total"], samples["config_last_reload_successful"]

    daemon = start_daemon(named([]))
    assert state() == (0, 1)
    assert daemon.reload({"no_such_key": 1}, check=False).returncode == 1
    assert daemon.ctl("reopen").returncode == 0 and state() == (1, 0)
    daemon.reload({"no_such_key": None})
    assert state() == (1, 1)


def test_certificate_expiry_follows_reloads(start_daemon, folder):
    def days_left():
        pattern = r'certificate_expiry_timestamp_seconds\{name="(.*)",file="(.*)"\}'
        return {found.groups(): round((value - time.time()) / 86400) for name, value in scrape(daemon).items()
                if (found := re.fullmatch(pattern, name))}

    authority = Authority(folder)
    shared, own = authority.issue("a.test", "b.test", days=(-1, 30)), authority.issue(common_name="c.test")
    daemon = start_daemon(named([]))
    listeners = [{"address": f"127.0.0.1:{free_port()}", "tls": with_certificates([own])} for _ in range(2)]
    daemon.reload({"listeners": daemon.config["listeners"] + listeners, **with_certificates([shared])})
    assert days_left() == {("a.test", str(shared.cert)): 30, ("c.test", str(own.cert)): 90}
    renewed = authority.issue("a.test", days=(-1, 60))
    renewed.cert.replace(shared.cert)
    renewed.key.replace(shared.key)
    daemon.reload()
    assert days_left()["a.test", str(shared.cert)] == 60


def test_the_page_has_the_certificates_that_expire_first(start_daemon, folder):
    authority = Authority(folder)
    usual, soon = authority.issue("usual.test"), authority.issue("soon.test", days=(-1, 20))
    copies = [{"cert": str(shutil.copy(usual.cert, folder / f"{number}.pem")), "key": str(usual.key)}
              for number in range(1002)]
    daemon = start_daemon(named([]))
    listener = {"address": f"127.0.0.1:{free_port()}", "tls": True}
    daemon.reload({"listeners": [*daemon.config["listeners"], listener],
                   "certificates": [*copies, soon.entry()]})
    names = [name for name in expect(daemon, {"certificates_omitted": 3}) if "expiry" in name]
    assert len(names) == 1000 and any("soon.test" in name for name in names)


@needs_promtool
def test_promtool_accepts_the_page(start_backend, start_daemon, folder):
    listener = {"address": f"127.0.0.1:{free_port()}",
                "tls": with_certificates([Authority(folder).issue(common_name='caf\xe9 "\\')])}
    automatic = {"address": f"127.0.0.1:{free_port()}", "tls": "auto"}
    acme = {"directory": f"https://127.0.0.1:{free_port()}/", "names": ["a.localhost", "failing.test"]}
    daemon = start_daemon({"routes": [METRICS, {"name": "app", "backend": start_backend().address}]})
    daemon.reload({"listeners": [*daemon.config["listeners"], listener, automatic], "acme": acme})
    wait_until(lambda: b'name="failing.test"' in daemon.get("/metrics").body, "the name to fail")
    daemon.get("/")
    page = daemon.get("/metrics").body
    result = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")

    manual = (Path(__file__).resolve().parents[2] / "docs/monitoring.md").read_text()
    blocks = manual[manual.index("### Routes and backends"):manual.index("### Reasons")].split("```")
    queries, alerts = blocks[1].strip().split("\n\n"), blocks[3].removeprefix("yaml")
    records = "".join(f"      - {{record: canary{number}, expr: '{' '.join(query.split())}'}}\n"
                      for number, query in enumerate(queries))
    (folder / "rules.yml").write_text(alerts + records)
    subprocess.run(["promtool", "check", "rules", folder / "rules.yml"], check=True)
    assert all(name.encode() in page for name in re.findall(r"proxyd_\w+", alerts + records))
