"""What is special to a queue in Redis: sharing it, logging in, and a server that fails."""
import json
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.backend import Gate
from harness.jobs import job_status, jobs_config, submit, wait_for_state
from harness.processes import kill_session
from harness.waiting import wait_until

PASSWORD = "p@ss:w/rd 100%"


@pytest.fixture
def start_queue(start_daemon):
    """A daemon whose queue is at `url`. /live goes straight to the backend."""
    def start(backend, url, **queue):
        config = jobs_config(backend.address, queue={"store": url, **queue})
        config["routes"].insert(0, {"path": "/live", "backend": "app"})
        return start_daemon(config)
    return start


def expect_refusal(daemon, log_pattern):
    assert daemon.ask("POST", "/", body=b"job").status == 503
    daemon.wait_for_log(log_pattern)
    assert daemon.get("/live").status == 200


def expect_recovery(daemon):
    def accepted():
        answer = daemon.ask("POST", "/", body=b"job")
        assert answer.status in (202, 503)
        return answer.status == 202 and json.loads(answer.body)["id"]

    wait_for_state(daemon, wait_until(accepted, "a job to be accepted"), "done")


def test_either_daemon_answers_for_any_ticket(start_redis, start_backend, start_queue):
    redis, backend = start_redis(), start_backend()
    first, second = start_queue(backend, redis.url), start_queue(backend, redis.url)
    for taker, other in ((first, second), (second, first)):
        job = submit(taker, b"\0payload")
        wait_for_state(other, job, "done")
        assert other.get(f"/_jobs/{job}/result").body == b"\0payload"
    assert len(backend.requests) == 2


def test_no_job_is_lost_when_a_daemon_is_killed_in_mid_delivery(start_redis, start_backend, start_queue):
    redis, gate = start_redis(), Gate()
    backend = start_backend(gate)
    doomed, survivor = (start_queue(backend, redis.url, consumers=1, visibility_timeout="2s") for _ in "ab")
    jobs = {submit((doomed, survivor)[n % 2], b"%d" % n): b"%d" % n for n in range(20)}
    backend.wait_for_requests(2)
    kill_session(doomed.process)
    gate.open()

    attempts = [wait_for_state(survivor, job, "done")["attempts"] for job in jobs]
    assert max(attempts) > 1
    assert {job: survivor.get(f"/_jobs/{job}/result").body for job in jobs} == jobs
    assert redis.ask("XLEN", "proxyd:{work}:stream:normal") == 0
    assert redis.ask("XPENDING", "proxyd:{work}:stream:normal", "proxyd")[0] == 0


def test_one_key_sent_to_both_daemons_at_once_makes_one_job(start_redis, start_backend, start_queue):
    redis, backend = start_redis(), start_backend()
    daemons = [start_queue(backend, redis.url) for _ in range(2)]
    with ThreadPoolExecutor(100) as pool:
        [job] = set(pool.map(lambda daemon: submit(daemon, fields={"Idempotency-Key": "k"}), daemons * 50))
    wait_for_state(daemons[0], job, "done")
    assert len(backend.requests) == 1
    assert redis.ask("KEYS", "proxyd:{work}:job:*") == [f"proxyd:{{work}}:job:{job}"]


def expect_no_trace_of(password, daemon):
    commands = (["status"], ["status", "--json"], ["jobs"], ["jobs", "list", "work"])
    results = [daemon.ctl(*words) for words in commands]
    shown = daemon.log() + "".join(result.stdout + result.stderr for result in results)
    assert password not in shown and urllib.parse.quote(password, safe="") not in shown


@pytest.mark.parametrize("user", ["", "ann"])
def test_a_password_is_decoded_and_never_shown(start_redis, start_backend, start_queue, user):
    redis = start_redis(password="another" if user else PASSWORD)
    redis.ask("ACL", "SETUSER", "ann", "on", f">{PASSWORD}", "~proxyd:*", "+@all", "-@dangerous")
    daemon = start_queue(start_backend(), redis.url_with(PASSWORD, user, database=2))
    job = submit(daemon)
    wait_for_state(daemon, job, "done")
    assert redis.ask("EXISTS", f"proxyd:{{work}}:job:{job}", database=2) == 1
    expect_no_trace_of(PASSWORD, daemon)


@pytest.mark.parametrize("password, complaint", [(PASSWORD, "WRONGPASS"), (None, "NOAUTH")])
def test_a_wrong_or_missing_password_gives_503(start_redis, start_backend, start_queue, password, complaint):
    redis = start_redis(password="another")
    daemon = start_queue(start_backend(), redis.url_with(password))
    expect_refusal(daemon, complaint)
    expect_no_trace_of(PASSWORD, daemon)


def test_a_server_that_quotes_the_password_does_not_get_it_logged(start_redis, start_backend, start_queue):
    redis = start_redis(rename_command=["AUTH", "hidden"])
    daemon = start_queue(start_backend(), redis.url_with(PASSWORD))
    expect_refusal(daemon, "cannot log in: ERR unknown command")
    expect_no_trace_of(PASSWORD, daemon)


def test_a_server_that_does_not_sync_gives_503_but_serves_its_tickets(start_redis, start_backend,
                                                                      start_queue):
    redis = start_redis()
    daemon = start_queue(start_backend(), redis.url)
    job = wait_for_state(daemon, submit(daemon), "done")["id"]
    assert "append" not in daemon.log()
    redis.ask("CONFIG", "SET", "appendonly", "no")
    expect_refusal(daemon, "new jobs get 503.*set appendonly yes and appendfsync always.*durable: false")
    assert daemon.get(f"/_jobs/{job}/result").body == b"job"
    daemon.reload({"jobs": {"work": {"durable": False}}})
    submit(daemon)
    daemon.reload({"jobs": {"work": {"durable": True}}})
    assert daemon.ask("POST", "/", body=b"job").status == 503
    redis.ask("CONFIG", "SET", "appendonly", "yes")
    expect_recovery(daemon)


def test_status_says_why_a_server_refuses_jobs(start_redis, start_backend, start_daemon):
    config = jobs_config(start_backend().address, {"store": start_redis(appendonly="no").url})
    config["routes"].insert(0, {"path": "/metrics", "metrics": True})
    daemon = start_daemon(config)
    assert "appendonly no" in wait_until(lambda: daemon.status()["jobs"][0]["refusing"], "the cause")
    text = daemon.ctl("status").stdout
    assert " refusing " in text and "work: new jobs get 503, since the server does not persist" in text
    assert b'job_store_refusing{queue="work"} 1' in daemon.get("/metrics").body
    daemon.reload({"jobs": {"work": {"durable": False}}})
    wait_until(lambda: daemon.status()["jobs"][0]["refusing"] is None, "the refusal to end")
    assert "refusing" not in daemon.ctl("status").stdout


def test_a_server_that_started_empty_takes_jobs_during_a_rewrite(start_redis, start_backend, start_queue):
    redis, backend = start_redis(), start_backend()
    earlier = start_queue(backend, redis.url)
    submit(earlier)
    redis.ask("CONFIG", "SET", "rdb-key-save-delay", 100_000_000, "auto-aof-rewrite-min-size", 1)
    wait_until(lambda: "aof_rewrite_in_progress:1" in redis.ask("INFO"), "the rewrite")
    assert "aof_base_size:0" in redis.ask("INFO")
    submit(start_queue(backend, redis.url))
    redis.ask("CONFIG", "SET", "auto-aof-rewrite-min-size", "64mb")  # Now it looks like a BGREWRITEAOF.
    submit(earlier)


def test_a_server_that_is_down_at_start(start_redis, start_backend, start_queue):
    redis = start_redis()
    redis.kill()
    daemon = start_queue(start_backend(), redis.url)
    expect_refusal(daemon, rf"127\.0\.0\.1:{redis.port}.*Connection refused")
    redis.start()
    expect_recovery(daemon)


def test_jobs_outlast_a_server_that_is_killed(start_redis, start_backend, start_queue):
    redis, gate = start_redis(), Gate()
    backend = start_backend(gate)
    daemon = start_queue(backend, redis.url, consumers=1, visibility_timeout="2s")
    jobs = [submit(daemon) for _ in range(5)]
    backend.wait_for_requests()
    redis.kill()
    gate.open()
    expect_refusal(daemon, "the connection failed")
    assert daemon.get(f"/_jobs/{jobs[0]}").status == 503
    redis.start()
    expect_recovery(daemon)
    for job in jobs:
        wait_for_state(daemon, job, "done")


@pytest.mark.parametrize("fail, recover", [("kill", "start"), ("pause", "resume")])
@pytest.mark.parametrize("ends_meanwhile", [False, True])
def test_an_outage_longer_than_a_lease_repeats_no_delivery(start_redis, start_backend, start_queue, fail,
                                                           recover, ends_meanwhile):
    redis, gate = start_redis(), Gate()
    backend = start_backend(gate)
    daemon = start_queue(backend, redis.url, visibility_timeout="1s")
    jobs = [submit(daemon) for _ in range(3)]
    backend.wait_for_requests(3)
    getattr(redis, fail)()
    if ends_meanwhile:
        gate.open()
    time.sleep(1.5)  # the length of the outage
    getattr(redis, recover)()
    wait_until(lambda: daemon.get(f"/_jobs/{jobs[0]}").status == 200, "the store to be back")
    jobs.append(submit(daemon))
    wait_until(lambda: any(seen["X-Job-Id"] == jobs[-1] for seen in backend.requests), "leasing to go on")
    gate.open()
    for job in jobs:
        wait_for_state(daemon, job, "done")
    assert len(backend.requests) == 4


@pytest.fixture
def stranded(start_redis, start_backend, start_queue):
    """A daemon whose only consumer has an outcome for a server that has gone."""
    redis, backend = start_redis(), start_backend(gate := Gate())
    daemon = start_queue(backend, redis.url, consumers=1)
    daemon.reload({"shutdown_timeout": "100ms"})
    submit(daemon)
    backend.wait_for_requests()
    redis.kill()
    gate.open()
    return daemon


def test_outcomes_for_a_dead_store_hold_up_no_job_in_the_next(stranded):
    stranded.reload({"jobs": {"work": {"store": "sqlite"}}})
    wait_for_state(stranded, submit(stranded), "done")


def test_a_quit_says_how_many_outcomes_were_not_stored(stranded):
    stranded.ctl("quit")
    stranded.wait_exit()
    assert "job outcomes that no store has taken: 1; those jobs will be delivered again" in stranded.log()


def test_a_queue_that_vanishes_is_reported(start_redis, start_backend, start_queue):
    redis = start_redis(appendonly="no")
    daemon = start_queue(start_backend(), redis.url, durable=False)
    expect_recovery(daemon)
    assert "vanished" not in daemon.log()
    redis.kill()
    redis.start()
    daemon.wait_for_log("job queue work: its keys have vanished")
    expect_recovery(daemon)
    redis.ask("FLUSHALL")
    wait_until(lambda: daemon.log().count("vanished") == 2, "the flush to be reported")


def test_a_server_that_hangs(start_redis, start_backend, start_queue):
    redis = start_redis()
    daemon = start_queue(start_backend(), redis.url, visibility_timeout="2s")
    wait_for_state(daemon, submit(daemon), "done")
    redis.pause()
    waiting = daemon.connect().begin("POST", "/", body=b"job")
    assert daemon.get("/live").status == 200
    assert waiting.read_response().status == 503
    daemon.wait_for_log("no answer in 5 s")
    redis.resume()
    expect_recovery(daemon)


def test_a_server_that_is_out_of_memory(start_redis, start_backend, start_queue):
    redis = start_redis()
    daemon = start_queue(start_backend(), redis.url)
    job = submit(daemon)
    wait_for_state(daemon, job, "done")
    redis.ask("CONFIG", "SET", "maxmemory", 1)
    expect_refusal(daemon, "out of memory")
    redis.ask("CONFIG", "SET", "maxmemory", 0)
    expect_recovery(daemon)
    assert job_status(daemon, job)["state"] == "done"
