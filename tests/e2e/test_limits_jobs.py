"""Fixed limits of the job queue that only many jobs reach."""
import json
import subprocess

from harness import PATIENCE, free_port
from harness.jobs import jobs_config, submit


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
