"""Jobs in a Redis that Sentinels watch, through real failovers."""
import contextlib
import json
import threading

import pytest

from harness.jobs import jobs_config, submit, wait_for_state
from harness.redis import Redis
from harness.waiting import wait_until

MOST_JOBS = 3000


@contextlib.contextmanager
def steady_submits(daemon):
    """Yields the growing list of the jobs that were accepted."""
    accepted, statuses, stop = [], set(), threading.Event()

    def run():
        while not stop.wait(0.02) and len(accepted) < MOST_JOBS:
            answer = daemon.ask("POST", "/", body=b"job")
            statuses.add(answer.status)
            if answer.status == 202:
                accepted.append(json.loads(answer.body)["id"])

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield accepted
    finally:
        stop.set()
        thread.join()
    assert statuses <= {202, 503}


def holds(redis, job):
    return redis.ask("EXISTS", f"proxyd:{{work}}:job:{job}") == 1


def expect_no_loss(daemon, fail_over):
    with steady_submits(daemon) as accepted:
        wait_until(lambda: len(accepted) >= 5, "jobs on the old primary")
        primary = fail_over()
        enough = len(accepted) + 5
        wait_until(lambda: len(accepted) >= enough, "jobs on the new primary")
    assert [job for job in accepted if not holds(primary, job)] == []
    for job in accepted:
        wait_for_state(daemon, job, "done")


@pytest.fixture
def start_queue(start_backend, start_daemon):
    def start(url, **queue):
        queue = {"store": url, "visibility_timeout": "1s", **queue}
        return start_daemon(jobs_config(start_backend().address, queue=queue))
    return start


def test_no_job_is_lost_when_the_primary_is_killed(start_sentinels, redis_tls, start_queue):
    servers = start_sentinels(sentinels=3, tls=redis_tls, password="hunter1", sentinel_password="hunter@2")
    servers.sentinels[0].pause()
    daemon = start_queue(servers.url, **redis_tls.keys)
    expect_no_loss(daemon, servers.lose_primary)
    daemon.wait_for_log("no replica acknowledges new jobs")
    assert "hunter" not in daemon.log() + json.dumps(daemon.status())


@pytest.mark.parametrize("replicas", [1, 2])
def test_no_job_is_lost_on_an_old_primary_that_stays_up(start_sentinels, start_queue, replicas):
    servers = start_sentinels(replicas=replicas, sentinels=2, password="hunter", sentinel_password="hunter")
    expect_no_loss(start_queue(servers.url), servers.fail_over)


def test_a_primary_that_hangs_is_left_by_users_with_few_rights(start_sentinels, start_queue):
    servers = start_sentinels(password="hunter", sentinel_password="hunter")
    servers.sentinels[0].ask("ACL", "SETUSER", "sam", "on", ">hush", "+sentinel|get-master-addr-by-name",
                             "+sentinel|master")
    for server in servers.servers:
        server.ask("ACL", "SETUSER", "ann", "on", ">hunter", "~proxyd:*", "+@all", "-@dangerous")
    daemon = start_queue(servers.url.replace("//:", "//ann:") + "?sentinel_user=sam&sentinel_password=hush")
    expect_no_loss(daemon, lambda: servers.lose_primary(Redis.pause))


def test_a_queue_that_is_not_durable_follows_and_the_new_primary_is_checked(start_sentinels, start_queue):
    servers = start_sentinels()
    servers.servers[1].ask("CONFIG", "SET", "appendfsync", "everysec")
    lax, strict = start_queue(servers.url, durable=False), start_queue(servers.url)
    submit(lax)
    submit(strict)
    primary = servers.fail_over()
    lax.wait_for_log(f"the Sentinels have replaced it with 127.0.0.1:{primary.port}")
    lax.wait_for_log("its store is back")
    assert holds(primary, submit(lax))
    strict.wait_for_log(f"primary 127.0.0.1:{primary.port}: new jobs get 503, since the server answers")
    assert strict.ask("POST", "/", body=b"job").status == 503


def test_a_job_needs_a_replica_or_the_word_of_the_sentinels(start_sentinels, start_queue):
    servers = start_sentinels()
    replica, sentinel = servers.servers[1], servers.sentinels[0]
    daemon = start_queue(servers.url)
    assert holds(replica, submit(daemon))

    sentinel.kill()
    assert holds(replica, submit(daemon))

    replica.pause()
    assert daemon.ask("POST", "/", body=b"job").status == 503
    daemon.wait_for_log("no replica has the write, and too few Sentinels answer")

    sentinel.start()
    daemon.wait_for_log("its store is back")
    submit(daemon)
    daemon.wait_for_log("no replica acknowledges new jobs")


def test_what_is_wrong_with_the_sentinels_is_named(start_sentinels, start_backend, start_daemon):
    servers = start_sentinels(sentinel_password="hunter")
    sentinel, (primary, replica) = servers.sentinels[0], servers.servers
    sentinel.ask("SENTINEL", "MONITOR", "stale", "127.0.0.1", replica.port, 2)
    address = f"127.0.0.1:{sentinel.port}"
    cases = {"none": (f"{address}/main", "it needs a password: add .sentinel_password"),
             "other": (f":hunter2@{address}/main", "does not take the login of Redis"),
             "wrong": (f"{address}/main?sentinel_password=hunter2", "cannot log in: WRONGPASS"),
             "name": (f"{address}/typo?sentinel_password=hunter", "knows no primary by this name"),
             "stale": (f"{address}/stale?sentinel_password=hunter", f"{replica.port}: it is not a primary"),
             "redis": (f"127.0.0.1:{primary.port}/main", "it is not a Sentinel")}
    backend = start_backend().address
    daemon = start_daemon({"routes": [{"job": "none"}], "jobs": {
        name: {"backend": backend, "store": f"redis+sentinel://{url}"} for name, (url, _) in cases.items()}})
    for name, (_, complaint) in cases.items():
        daemon.wait_for_log(f"job queue {name}: its store is unavailable: .*{complaint}")
    assert "hunter" not in daemon.log()
