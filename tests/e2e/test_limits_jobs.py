"""Limits of the job queue that only many jobs or readers reach."""
import json
import subprocess

import pytest
from harness import PATIENCE, free_port, replies, response, wait_until
from harness.jobs import jobs_config, submit, wait_for_state

RESULT = bytes(range(251)) * 32_000


def start_with_no_backend(start_daemon):
    return start_daemon(jobs_config(f"127.0.0.1:{free_port()}", log={"access": "off"}))


def test_submissions_past_a_workers_links_wait_their_turn(start_daemon):
    daemon = start_with_no_backend(start_daemon)
    clients = [daemon.connect() for _ in range(300)]
    daemon.wait_for_connections(len(clients))
    with daemon.paused_worker():
        for client in clients:
            client.begin("POST", body=b"job")
    assert len({client.read_response()["Location"] for client in clients} - {None}) == len(clients)


def test_a_listing_stops_at_5000_and_says_so(start_daemon):
    def listing():
        found = json.loads(daemon.ctl("jobs", "list", "--state", "queued", "--limit", 6000, "--json").stdout)
        return len(found["jobs"]), found["more"]

    daemon = start_with_no_backend(start_daemon)
    subprocess.run(["h2load", "--h1", "-c100", "-n5000", daemon.url], check=True, timeout=4 * PATIENCE)
    for _ in range(10):  # more than may be out for delivery
        submit(daemon)
    assert listing() == (5000, True)


@pytest.fixture
def start_with_result(start_daemon, start_backend):
    """The daemon, and the path of a large result."""
    def start(**settings):
        app = start_backend(replies(response(RESULT)))
        daemon = start_daemon(jobs_config(app.address, {"max_result": "8MiB"}, **settings))
        job = wait_for_state(daemon, submit(daemon), "done")
        return daemon, f"/_jobs/{job['id']}/result"
    return start


def ask_without_reading(daemon, target, count):
    return [daemon.connect(receive_buffer=4096).begin("GET", target) for _ in range(count)]


def test_results_past_a_clients_spool_go_at_its_pace_and_hold_up_nobody(start_with_result):
    small_share = {"exempt": [], "spool": "1MiB"}
    daemon, target = start_with_result(clients={"io_timeout": "10m", "per_ip": small_share})
    readers = [daemon.connect(receive_buffer=65536).begin("GET", target) for _ in range(12)]
    wait_until(lambda: all(reader.has_input() for reader in readers), "their results to begin")
    assert daemon.connect(source="127.0.0.2").get(target).body == RESULT
    assert daemon.spool_bytes() < len(RESULT)
    assert all(reader.read_response().body == RESULT for reader in readers)


def test_results_that_wait_for_their_readers_hold_up_no_submission(start_with_result):
    daemon, target = start_with_result(clients={"io_timeout": "10m"}, buffers={"disk": "1MiB"})
    readers = ask_without_reading(daemon, target, 300)
    daemon.wait_for_connections(len(readers))
    wait_until(lambda: sum(reader.has_input() for reader in readers) >= 8, "the runner's memory to be taken")
    submit(daemon)
    assert "did not answer in time" not in daemon.log()
