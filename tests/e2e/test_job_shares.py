"""One address, inside its limits, leaves a job queue to the others."""
import json
from signal import SIGHUP

import pytest

from harness import Gate, free_port, replies, response, wait_until
from harness.jobs import jobs_config, submit, wait_for_state

PUBLIC = {"per_ip": {"exempt": []}}
GREEDY, MODEST = "127.0.0.9", "127.0.0.2"


def post(daemon, source, body=b"job", fields=()):
    with daemon.new_client(source=source) as client:
        return client.ask("POST", "/", fields, body)


def test_dead_jobs_fill_only_their_own_addresss_share(start_daemon, start_backend):
    app = start_backend(replies(response(status=401)))
    daemon = start_daemon(jobs_config(app.address, {"max_store": "1MiB"}, clients=PUBLIC))
    body, key = b"x" * 100_000, {"Idempotency-Key": "k"}
    first = post(daemon, GREEDY, body, key)
    wait_for_state(daemon, submit(daemon.connect(source=GREEDY), body), "dead")
    refused = post(daemon, GREEDY, body)
    assert (refused.status, refused["Retry-After"]) == (429, "5")
    daemon.wait_for_log(rf"429 .*its share of the job store.*jobs\.work\.max_store.*client {GREEDY}")
    assert post(daemon, GREEDY, body, key)["Location"] == first["Location"]
    assert post(daemon, MODEST, body).status == 202

    never = post(daemon, MODEST, 3 * body)
    assert never.status == 413 and "Retry-After" not in never
    daemon.wait_for_log(r"413 .*jobs\.work\.max_store\); it has 300000 bytes; the limit is 1MiB.* a quarter")
    assert daemon.ctl("jobs", "purge").returncode == 0
    assert post(daemon, GREEDY, body).status == 202


def test_a_share_is_the_real_clients_and_common_to_a_redis(start_redis, start_daemon):
    clients = {"per_ip": {"exempt": ["192.0.2.7"]}, "trusted_proxies": ["127.0.0.1"]}
    config = jobs_config(f"127.0.0.1:{free_port()}", {"size": 16, "store": start_redis().url},
                         clients=clients)
    daemons = [start_daemon(config), start_daemon(config)]

    def statuses(*addresses):
        return [daemons[n % 2].ask("POST", "/", {"X-Forwarded-For": address}, b"job").status
                for n, address in enumerate(addresses)]

    assert statuses(*(f"2001:db8::{n}" for n in range(5))) == [202] * 4 + [429]
    assert statuses("2001:db8:0:1::1", "192.0.2.1", *["192.0.2.7"] * 5) == [202] * 7


def test_a_backlog_holds_up_no_other_addresss_job(start_daemon, start_backend):
    app = start_backend(gate := Gate())
    daemon = start_daemon(jobs_config(app.address, {"consumers": 1}))
    greedy = daemon.connect(source=GREEDY)
    for _ in range(20):
        submit(greedy)
    job = submit(daemon.connect(source=MODEST), b"modest")
    gate.open()
    wait_for_state(daemon, job, "done")
    assert b"modest" in [request.body for request in app.requests[:3]]


def test_a_flood_of_submissions_takes_turns_for_the_links(start_daemon):
    daemon = start_daemon(jobs_config(f"127.0.0.1:{free_port()}", clients=PUBLIC, log={"access": "off"}))
    flood = [daemon.connect(source=GREEDY) for _ in range(512)]
    modest = daemon.connect(source=MODEST)
    daemon.wait_for_connections(len(flood) + 1)
    with daemon.paused_worker():
        for client in flood:
            client.begin("POST", body=b"job")
        modest.begin("POST", "/modest", body=b"job")
    assert {client.read_response().status for client in (modest, *flood)} == {202}
    stored = json.loads(daemon.ctl("jobs", "list", "--limit", 600, "--json").stdout)["jobs"]
    assert [job["request"] for job in stored].index("POST /modest") < 480


@pytest.fixture
def start_with_result(start_daemon, start_backend):
    """The daemon, and the path of that result. With no disk to spool it to, it goes at its reader's pace."""
    def start(result, io):
        app = start_backend(replies(response(result)))
        daemon = start_daemon(jobs_config(app.address, io=io, clients={**PUBLIC, "io_timeout": "10m"},
                                          buffers={"disk": "1MiB"}))
        return daemon, f"/_jobs/{wait_for_state(daemon, submit(daemon), 'done')['id']}/result"
    return start


def stall_readers(daemon, target, count, begun):
    readers = [daemon.connect(source=GREEDY, receive_buffer=65536).begin("GET", target) for _ in range(count)]
    wait_until(lambda: sum(reader.has_input() for reader in readers) >= begun, "their results to begin")
    return readers


def test_slow_readers_give_way_in_the_runner_and_still_get_their_results(start_with_result, io):
    result = bytes(range(251)) * 64_000
    daemon, target = start_with_result(result, io)
    readers = stall_readers(daemon, target, 5, begun=5)
    assert daemon.connect(source=MODEST).get(target).body == result
    assert all(reader.read_response().body == result for reader in readers)


def test_a_slow_reader_holds_up_no_new_runner_and_resumes_there(start_with_result):
    result = bytes(range(251)) * 64_000
    daemon, target = start_with_result(result, "auto")
    [reader] = stall_readers(daemon, target, 1, begun=1)
    first = daemon.status()["runner"]["pid"]
    daemon.write_config({"io": "epoll"})
    daemon.signal(SIGHUP)

    def is_replaced():
        runner = daemon.status()["runner"]
        return runner and runner["pid"] != first and runner["generation"]

    wait_until(is_replaced, "the next runner", timeout=25)  # A reader that stalls loses its link after 30 s.
    assert post(daemon, MODEST).status == 202
    assert reader.read_response().body == result


def test_slow_readers_give_up_a_workers_links(start_with_result):
    result = bytes(range(251)) * 32_000
    daemon, target = start_with_result(result, "epoll")
    stall_readers(daemon, target, 200, begun=8)
    assert daemon.connect(source=MODEST).get(target).body == result


def test_a_result_that_is_purged_under_a_slow_reader_is_cut_off(start_with_result):
    daemon, target = start_with_result(bytes(16_000_000), "epoll")
    readers = stall_readers(daemon, target, 6, begun=6)
    daemon.connect(source=MODEST).get(target)
    assert daemon.ctl("jobs", "purge", "--state", "done").returncode == 0
    with pytest.raises(ConnectionError):
        for reader in readers:
            reader.read_response()
    daemon.wait_for_log("the result was removed while it was being read")


@pytest.mark.parametrize("queue, clients, reason", [
    ({"size": 4}, {}, "job_queue_full"), ({"max_store": "1MiB"}, {}, "job_store_full"),
    ({"size": 4}, PUBLIC, "per_ip_jobs"), ({"max_store": "1MiB"}, PUBLIC, "per_ip_jobs")])
def test_a_refused_job_is_counted_under_its_own_reason(start_daemon, start_backend, queue, clients, reason):
    routes = [{"path": "/metrics", "metrics": True}, {"job": "work"}]
    daemon = start_daemon(jobs_config(start_backend(Gate()).address, queue, clients=clients, routes=routes))
    wait_until(lambda: post(daemon, GREEDY, b"x" * 100_000).status != 202, "a refusal")
    errors = [line for line in daemon.get("/metrics").body.decode().splitlines()
              if line.startswith("proxyd_errors_total") and not line.endswith(" 0")]
    assert errors == [f'proxyd_errors_total{{reason="{reason}"}} 1']
