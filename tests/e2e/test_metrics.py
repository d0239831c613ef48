"""The metrics page: one view of all workers, whose counters outlast them."""
import shutil
import subprocess

import pytest
from harness import Gate, free_port, replies, request, wait_until

OK = 'requests_total{code="200"}'
ACTIVE = 'connections{state="active"}'
IDLE = 'connections{state="idle"}'


@pytest.fixture
def start(start_daemon):
    def start_with(servers, backend=(), name="app", **settings):
        routes = [{"path": "/metrics", "metrics": True}, {"path": "/made", "respond": {"status": 201}},
                  {"backend": name}]
        backends = {name: {"servers": servers, **dict(backend)}}
        return start_daemon({"backends": backends, "routes": routes, **settings})
    return start_with


def scrape(daemon):
    lines = [line for line in daemon.get("/metrics").body.decode().splitlines() if line[0] != "#"]
    samples = {name.removeprefix("proxyd_"): float(value)
               for name, value in (line.rsplit(" ", 1) for line in lines)}
    assert len(samples) == len(lines)
    return samples


def expect(daemon, wanted):
    """A request is counted just after its last byte has left, so a client can be ahead of the count."""
    seen = {}

    def matches():
        samples = scrape(daemon)
        seen.update({name: samples.get(name) for name in wanted})
        return seen == wanted and samples

    try:
        return wait_until(matches)
    finally:
        assert seen == wanted


def counters(samples):
    return {name: value for name, value in samples.items()
            if name.split("{")[0].endswith(("_total", "_bucket", "_sum", "_count"))}


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_page(start_backend, start):
    daemon = start([start_backend().address], {"slots": 2})
    daemon.get("/")
    page = daemon.get("/metrics").body
    result = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_requests_of_all_workers_add_up(start_backend, start):
    daemon = start([start_backend().address], workers=3)
    for _ in range(30):
        daemon.ask("POST", "/", body=b"1234")
        daemon.get("/made")
    samples = expect(daemon, {
        'requests_total{code="201"}': 30, "request_body_bytes_total": 120,
        'backend_requests_total{backend="app"}': 30, "backend_duration_seconds_count": 30,
        'queue_wait_seconds_bucket{le="+Inf"}': 30, 'workers{state="serving"}': 3})
    assert samples["connections_accepted_total"] > 60
    assert samples["request_duration_seconds_sum"] >= samples["backend_duration_seconds_sum"] > 0
    assert samples["loop_lag_seconds_count"] > 0


def test_counters_outlast_reloads_and_workers_but_gauges_do_not(start_backend, start):
    daemon = start([start_backend().address])
    for _ in range(5):
        daemon.connect().get()
    before = expect(daemon, {IDLE: 5, 'backend_requests_total{backend="app"}': 5})
    daemon.reload()
    daemon.replace_worker(daemon.worker_pids()[0])
    after = expect(daemon, {IDLE: 0, ACTIVE: 1, "config_generation": daemon.status()["generation"]})
    assert after[OK] > before[OK]
    assert [name for name, value in counters(before).items() if after[name] < value] == []


def test_counters_outlast_an_upgrade(start_backend, start):
    daemon = start([start_backend().address])
    daemon.get("/")
    before = expect(daemon, {"backend_duration_seconds_count": 1})
    assert daemon.ctl("upgrade").returncode == 0
    after = expect(daemon, {'workers{state="serving"}': 1, 'workers{state="draining"}': 0})
    assert [name for name, value in counters(before).items() if after[name] < value] == []


def test_slots_queues_and_threads(start_backend, start):
    backend = start_backend(Gate())
    settings = {"slots": 2, "queue": {"size": 3, "timeout": "60s"}, "dispatch": "threads"}
    daemon = start([backend.address], settings, workers=2)
    clients = [daemon.connect().send(request()) for _ in range(6)]
    expect(daemon, {
        'backend_slots{backend="app"}': 2, 'backend_active_requests{backend="app"}': 2,
        'backend_queued_requests{backend="app"}': 3, 'errors_total{reason="queue_full"}': 1,
        'thread_pool_busy_threads{pool="backend"}': 2, ACTIVE: 6})
    backend.script.open()
    assert sorted(client.read_response().status for client in clients) == [200] * 5 + [503]
    expect(daemon, {'backend_active_requests{backend="app"}': 0,
                    'thread_pool_busy_threads{pool="backend"}': 0})


def test_errors_have_reasons_and_no_text_of_the_clients(start_backend, start):
    daemon = start([start_backend(replies(b"nonsense\r\n\r\n")).address], clients={"max_body": 3})
    assert daemon.get("/secret").status == 502
    assert daemon.ask("POST", "/secret", body=b"1234").status == 413
    assert daemon.ask("SECRET", "/%00").status == 400
    samples = expect(daemon, {f'errors_total{{reason="{reason}"}}': 1
                              for reason in ["bad_response", "body_too_large", "bad_request"]})
    assert "secret" not in "".join(samples).lower()


def test_retries_and_the_state_of_servers(start_backend, start):
    dead, live = f"127.0.0.1:{free_port()}", start_backend().address
    daemon = start([dead, live], {"balance": "round_robin", "eject": {"failures": 1, "for": "1h"}})
    assert [daemon.get("/").status for _ in range(4)] == [200] * 4
    expect(daemon, {
        'backend_retries_total{backend="app"}': 1, 'backend_servers{backend="app",state="ejected"}': 1,
        f'backend_server_up{{backend="app",server="{dead}"}}': 0,
        f'backend_server_up{{backend="app",server="{live}"}}': 1})


def test_the_page_is_bounded_however_many_backends_are_used(start_backend, start_daemon):
    address = start_backend().address
    names = [f"b{number}" for number in range(1010)]
    settings = {"servers": [address], "keepalive": 0}
    daemon = start_daemon({
        "backends": dict.fromkeys(["unused", *names], settings),
        "routes": [{"path": "/metrics", "metrics": True},
                   *({"path": f"/{name}", "backend": name} for name in names)]})
    client = daemon.connect()
    for name in names:
        client.get(f"/{name}")
    samples = expect(daemon, {"backends_omitted": 10})
    assert sum(name.startswith("backend_requests_total") for name in samples) == 1000


def test_lines_that_the_master_cannot_log_are_counted(start_daemon):
    dropped = 'log_lines_dropped_total{log="error"}'
    daemon = start_daemon({"routes": [{"metrics": True}], "log": {"error": "/dev/full"}})
    before = scrape(daemon)[dropped]
    for _ in range(5):
        daemon.reload()
    wait_until(lambda: scrape(daemon)[dropped] >= before + 5, "the master's lines to be counted")
