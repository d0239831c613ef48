"""proxyctl jobs, and job queues in status and the metrics."""
import json
import re
import shutil
import subprocess

import pytest
from harness import PATIENCE, Gate, free_port, replies, request, response, run, wait_until

NO_JOB = "0" * 32


def answers_as_the_path_says(peer, asked):
    peer.send(response(status=400 if asked.target.startswith("/mail/bad") else 200))


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    return request.getfixturevalue("start_redis")().url if request.param == "redis" else "sqlite"


@pytest.fixture
def start(start_backend, start_daemon):
    """Queue `mail` has a backend. That of `idle` fails each job, which then stays queued for an hour."""
    def start_with(script=answers_as_the_path_says, **mail):
        backend, failing = start_backend(script), start_backend(replies(response(status=500)))
        queues = {"idle": {"backend": failing.address, "backoff": "1h", "max_backoff": "1h"},
                  "mail": {"backend": backend.address, **mail}}
        routes = [{"path": "/metrics", "metrics": True}, {"path": "/idle", "job": "idle"}, {"job": "mail"}]
        return start_daemon({"jobs": queues, "routes": routes, "log": {"access": "off"}}), backend
    return start_with


def jobs(daemon, *words):
    result = daemon.ctl("jobs", *words, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def failure(daemon, *words):
    result = daemon.ctl("jobs", *words)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def ids(daemon, *words):
    return [job["id"] for job in jobs(daemon, "list", *words)["jobs"]]


def reach(daemon, job, state):
    wait_until(lambda: jobs(daemon, "show", job)["state"] == state, f"the job to be {state}")


def submit(daemon, target, state, **options):
    accepted = daemon.ask("POST", target, **{"body": b"x", **options})
    assert accepted.status == 202
    job = json.loads(accepted.body)["id"]
    if state == "queued":
        wait_until(lambda: jobs(daemon, "show", job)["error"], "its first attempt to fail")
    reach(daemon, job, state)
    return job


def figures(daemon, name):
    return next(queue for queue in daemon.status()["jobs"] if queue["name"] == name)


def test_list_filters_by_queue_and_state(start, store):
    daemon, _ = start(store=store)
    assert daemon.ctl("jobs", "list").stdout == "no jobs\n"
    dead = submit(daemon, "/mail/bad", "dead")
    done = submit(daemon, "/mail/good", "done")
    queued = submit(daemon, "/idle", "queued")
    assert sorted(ids(daemon)) == sorted([dead, done, queued])
    assert ids(daemon, "mail") == ids(daemon, "--queue", "mail") == [done, dead]
    assert ids(daemon, "--dead") == ids(daemon, "mail", "--state", "dead") == [dead]
    assert [jobs(daemon, "list", "--limit", limit)["more"] for limit in (1, 2, 3)] == [True, True, False]
    assert len(ids(daemon, "--limit", 2)) == 2
    heading, row = daemon.ctl("jobs", "list", "--dead").stdout.splitlines()
    assert re.fullmatch(rf"{dead} +mail +dead +1 +400 +\S+Z +POST /mail/bad", row)
    assert heading.index("REQUEST") == row.index("POST")


def test_of_a_request_only_a_printable_method_and_path_are_shown(start):
    daemon, _ = start()
    job = submit(daemon, "/mail/bad%1b%5b2J%c2%9b" + "a" * 2000 + "?token=hidden", "dead", body=b"hidden",
                 fields=[("Authorization", "Bearer hidden")])
    for words in (["list"], ["list", "--json"], ["show", job], ["show", job, "--json"]):
        text = daemon.ctl("jobs", *words).stdout
        assert "POST /mail/bad" in text and "hidden" not in text
        assert re.fullmatch(r"[ -~\n]{,1000}", text) and "\\u" not in text


def test_retry_delivers_a_dead_job_again(start, store):
    statuses = [400, 200]
    daemon, _ = start(lambda peer, _: peer.send(response(status=statuses.pop(0))), store=store)
    job = submit(daemon, "/mail", "dead")
    assert daemon.ctl("jobs", "retry", job).stdout == f"retried job {job} of queue mail\n"
    reach(daemon, job, "done")
    assert jobs(daemon, "show", job)["attempts"] == 1
    assert "is done; only a dead" in failure(daemon, "retry", job)


def test_a_queued_job_is_cancelled_and_then_purged(start):
    daemon, _ = start()
    job = submit(daemon, "/idle", "queued")
    assert "no job" in failure(daemon, "cancel", job, "--queue", "mail")
    assert jobs(daemon, "cancel", job)["state"] == "cancelled"
    assert jobs(daemon, "purge", job)["id"] == job
    assert f"no job {job}" in failure(daemon, "show", job)


def test_a_running_job_is_left_alone(start, store):
    gate = Gate()
    daemon, _ = start(gate, store=store)
    job = submit(daemon, "/mail", "running")
    for action in ("retry", "cancel", "purge"):
        assert "is running" in failure(daemon, action, job)
    wait_until(lambda: (figures(daemon, "mail")["running"], figures(daemon, "mail")["consumers"]) == (1, 1))
    gate.open()
    reach(daemon, job, "done")


def test_purge_takes_only_the_dead_unless_told(start, store):
    daemon, _ = start(store=store)
    submit(daemon, "/mail/bad", "dead")
    done = submit(daemon, "/mail/good", "done")
    submit(daemon, "/idle", "queued")
    assert jobs(daemon, "purge", "idle")["count"] == 0
    assert daemon.ctl("jobs", "purge").stdout == "purged 1 dead job\n"
    assert jobs(daemon, "purge", "--state", "queued") == {"count": 1, "state": "queued"}
    assert ids(daemon) == [done]


def test_bulk_commands_take_each_job_once_though_they_die_again(start, store):
    count, abreast = 2050, 25
    daemon, backend = start(store=store)
    clients = [daemon.connect() for _ in range(abreast)]
    for _ in range(count // abreast):
        for client in clients:
            client.send(request("POST", "/mail/bad", body=b"x"))
        assert {client.read_response().status for client in clients} == {202}

    def wait_for_deaths(rounds):
        wait_until(lambda: len(backend.requests) >= rounds * count, "every delivery", 6 * PATIENCE)
        wait_until(lambda: len(ids(daemon, "--dead", "--limit", 5000)) == count, "every job to be dead")

    wait_for_deaths(1)
    assert len(ids(daemon)) == 100
    assert jobs(daemon, "retry", "--all")["count"] == count
    wait_for_deaths(2)
    assert sorted(asked["X-Job-Id"] for asked in backend.requests) == sorted(
        2 * ids(daemon, "--limit", 5000))
    assert jobs(daemon, "purge", "mail")["count"] == count
    assert ids(daemon) == []


def test_what_is_unknown_is_named(start):
    daemon, _ = start()
    assert f"no job {NO_JOB} in any queue" in failure(daemon, "show", NO_JOB)
    assert "32 hexadecimal digits" in failure(daemon, "retry", "mail")
    assert 'no job queue "status"; choose idle or mail' in failure(daemon, "purge", "status")


def test_a_store_that_is_down_is_not_taken_for_an_empty_one(start):
    port = free_port()
    daemon, _ = start(store=f"redis://:hidden@127.0.0.1:{port}")
    for words in (["list", "mail"], ["show", NO_JOB], ["retry", "--all"], ["purge", "mail"]):
        error = failure(daemon, *words)
        assert "queue mail: " in error and "hidden" not in error
    submit(daemon, "/idle", "queued")
    mail = figures(daemon, "mail")
    assert not mail["up"] and f"127.0.0.1:{port}" in mail["store"] and "hidden" not in mail["store"]


def test_a_store_that_is_down_leaves_the_others_to_each_command(start_daemon, start_backend):
    queue = {"backend": start_backend(answers_as_the_path_says).address}
    down = {**queue, "store": f"redis://127.0.0.1:{free_port()}"}
    daemon = start_daemon({"jobs": {"first": down, "mail": queue, "third": down},
                           "routes": [{"job": "mail"}]})
    dead = [submit(daemon, "/mail/bad", "dead") for _ in range(2)]
    for words in (["list", "--limit", 1], ["show", dead[0][:8]]):
        shown = daemon.ctl("jobs", *words)
        assert shown.returncode == 0 and dead[0] in shown.stdout
        assert re.findall(r"warning: .* queue (\w+): .*refused", shown.stderr) == ["first", "third"]
    assert re.search("queue first: .*queue third: .*at least 2", failure(daemon, "retry", "--all"))
    wait_until(lambda: ids(daemon, "--dead") == dead, "the jobs to die again")
    assert "at least 2" in failure(daemon, "purge")
    assert ids(daemon) == []


@pytest.mark.parametrize("words", [
    "", "burn", "show", "cancel", "retry", f"retry --all {NO_JOB}", "list --state lost", "list --limit 0",
    "list --limit=-1", "list a --queue b", "list --dead --state done", "purge --state running",
    f"purge {NO_JOB} --dead", "purge --all", f"show {NO_JOB} {NO_JOB}"])
def test_wrong_usage_needs_no_daemon(folder, words):
    result = run("proxyctl", "-s", folder / "none.sock", "jobs", *words.split())
    assert (result.returncode, result.stdout) == (2, "") and "--help" in result.stderr


def test_without_jobs_there_is_no_sign_of_them(start_daemon):
    daemon = start_daemon({"routes": [{"metrics": True}]})
    assert "no `jobs:`" in failure(daemon, "list")
    status = daemon.status()
    assert (status["runner"], status["retired_runners"], status["jobs"]) == (None, [], [])
    assert b"proxyd_job" not in daemon.get("/").body


def test_status_and_metrics_give_each_queues_figures(start):
    daemon, _ = start()
    for target, state in [("/mail/bad", "dead"), ("/mail/good", "done"), ("/idle", "queued")]:
        submit(daemon, target, state)
    wait_until(lambda: (figures(daemon, "mail")["dead"], figures(daemon, "idle")["depth"]) == (1, 1))
    idle = wait_until(lambda: (seen := figures(daemon, "idle"))["oldest_age_ms"] > 0 and seen)
    assert (idle["store"], idle["up"], idle["dead"]) == ("sqlite", True, 0) and idle["bytes"] > 0
    text = daemon.ctl("status").stdout
    assert f"job runner {daemon.status()['runner']['pid']}: " in text
    wait_until(lambda: re.search(r"^mail +sqlite +up +0 +0s +0 +1 ", daemon.ctl("status").stdout, re.M),
               "the figures to show that nothing is running")

    wanted = {'jobs_queued{queue="idle"} 1', 'jobs_dead{queue="mail"} 1', 'job_store_up{queue="mail"} 1',
              'jobs_accepted_total{queue="mail"} 2', 'jobs_done_total{queue="mail"} 1',
              'jobs_died_total{queue="mail"} 1'}
    wait_until(lambda: wanted <= set(daemon.get("/metrics").body.decode().replace("proxyd_", "").split("\n")))


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_metrics(start):
    page = start()[0].get("/metrics").body
    result = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert b"proxyd_jobs_queued" in page and (result.returncode, result.stdout + result.stderr) == (0, b"")
