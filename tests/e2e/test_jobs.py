"""What a client sees of jobs: tickets, results, cancelling, idempotency and refusals."""
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EVERY_PROTOCOL, Gate, free_port, replies, response, wait_until
from harness.jobs import job_status, jobs_config, submit, wait_for_state

NO_SUCH_ID = "0" * 32


@pytest.fixture(params=["sqlite", "redis"])
def store(request, start_redis):
    return "sqlite" if request.param == "sqlite" else start_redis().url


@pytest.fixture
def start_queue(start_daemon, store):
    return lambda app, queue=(), **others: start_daemon(
        jobs_config(app.address, {"store": store, **dict(queue)}, **others))


@pytest.fixture
def start_held_queue(start_queue, start_backend):
    """Its one consumer is busy, so that further jobs stay queued."""
    def start(queue=(), **others):
        app = start_backend(Gate())
        proxy = start_queue(app, {"consumers": 1, **dict(queue)}, **others)
        running = submit(proxy, b"first")
        app.wait_for_requests()
        return proxy, app, running
    return start


@EVERY_PROTOCOL
def test_an_upload_goes_from_ticket_to_result(start_daemon, start_backend, io):
    app = start_backend(Gate())
    proxy = start_daemon(jobs_config(app.address, io=io))
    body = os.urandom(5 << 20)
    ticket = proxy.ask("PUT", "/encode?q=1", {"Content-Type": "video/mp4"}, body)
    job_id = json.loads(ticket.body)["id"]
    assert re.fullmatch("[0-9a-f]{32}", job_id) and json.loads(ticket.body)["state"] == "queued"
    assert (ticket.status, ticket["Location"]) == (202, f"/_jobs/{job_id}")
    seen, = app.wait_for_requests()
    assert (seen.method, seen.target, seen["Content-Type"]) == ("PUT", "/encode?q=1", "video/mp4")
    assert (seen["Host"], seen["X-Forwarded-For"], seen.body == body) == ("example.test", "127.0.0.1", True)
    assert job_status(proxy, job_id)["state"] == "running"
    assert proxy.get(f"/_jobs/{job_id}/result").status == 409
    app.script.open()
    assert wait_for_state(proxy, job_id, "done")["attempts"] == 1
    assert proxy.get(f"/_jobs/{job_id}/result").body == body


def test_the_result_replays_status_fields_and_body(start_queue, start_backend):
    fields = [("Content-Type", "text/csv"), ("X-Two", "a"), ("X-Two", "b")]
    proxy = start_queue(start_backend(replies(response(b"\0\xff", fields, 201))))
    job_id = submit(proxy)
    wait_for_state(proxy, job_id, "done")
    client = proxy.connect()
    head = client.ask("HEAD", f"/_jobs/{job_id}/result")
    result = client.get(f"/_jobs/{job_id}/result")
    assert (head.status, head["Content-Length"]) == (201, "2")
    assert (result.status, result.body, result.all("X-Two")) == (201, b"\0\xff", ["a", "b"])
    assert (result["Content-Type"], result["Cache-Control"]) == ("text/csv", "no-store")


def test_an_answer_past_max_result_is_not_kept(start_queue, start_backend):
    proxy = start_queue(start_backend(), {"max_result": 10})
    fits, too_large = submit(proxy, b"x" * 10), submit(proxy, b"x" * 11)
    assert wait_for_state(proxy, fits, "done")["answer"] == "kept"
    assert wait_for_state(proxy, too_large, "done")["answer"] == "too_large"
    assert proxy.get(f"/_jobs/{too_large}/result").status == 410


def test_the_status_shows_nothing_of_the_request(start_held_queue):
    proxy, _, _ = start_held_queue()
    job_id = submit(proxy, b"secret", {"Authorization": "secret", "Cookie": "secret"}, "/secret?secret")
    assert b"secret" not in proxy.get(f"/_jobs/{job_id}").body


def test_only_a_job_that_has_not_started_can_be_cancelled(start_held_queue):
    proxy, app, running = start_held_queue()
    cancelled, last = submit(proxy, b"never"), submit(proxy, b"last")
    assert proxy.ask("DELETE", f"/_jobs/{running}").status == 409
    for _ in range(2):
        answer = proxy.ask("DELETE", f"/_jobs/{cancelled}")
        assert (answer.status, json.loads(answer.body)["state"]) == (200, "cancelled")
    app.script.open()
    wait_for_state(proxy, last, "done")
    assert [seen.body for seen in app.requests] == [b"first", b"last"]


def test_all_under_the_status_path_is_proxyds_own(start_held_queue):
    proxy, _, job_id = start_held_queue()
    for path in ("", "/", "/x", f"/{NO_SUCH_ID}", f"/{NO_SUCH_ID}/result", f"/{job_id}/x", f"/{job_id}0"):
        assert proxy.get("/_jobs" + path).status == 404, path
    assert proxy.get(f"/x/..//%5Fjobs/{job_id}?a").status == 200
    refused = proxy.ask("POST", f"/_jobs/{job_id}", body=b"x")
    assert (refused.status, refused["Allow"]) == (405, "GET, HEAD, DELETE")
    assert proxy.ask("DELETE", f"/_jobs/{job_id}/result").status == 405


def test_tickets_are_served_only_where_the_route_is(start_daemon, start_backend):
    config = jobs_config(start_backend().address)
    config["jobs"]["other"] = {"backend": "app"}
    config["routes"] = [
        {"host": "example.test", "path": "/first", "job": "other", "response_headers": {"set": {"X-A": "1"}}},
        {"host": "*.test", "path": "/up", "methods": "POST", "job": "work", "deny": "127.0.0.9"},
        {"respond": 418}]
    proxy = start_daemon(config)
    ticket = f"/_jobs/{submit(proxy, target='/up')}"
    assert (proxy.get(ticket).status, proxy.get(ticket)["X-A"]) == (200, "1")
    assert proxy.get(ticket, host="example.org").status == 418
    assert proxy.get(f"/_jobs/{submit(proxy, target='/first')}", host="other.test").status == 404
    assert proxy.connect(source="127.0.0.9").get(ticket, host="other.test").status == 403


def test_a_webhook_gets_200_and_no_ticket(start_queue, start_backend):
    app = start_backend()
    proxy = start_queue(app, {"status_path": "off", "accept_status": 200, "idempotency_header": "X-Delivery"},
                        route={"path": "/hook", "strip_prefix": True,
                               "request_headers": {"set": {"A": "$uri"}}})
    first, again = (proxy.ask("POST", "/hook/push", {"X-Delivery": "7"}, b"{}") for _ in range(2))
    job_id = json.loads(first.body)["id"]
    assert (first.status, first["Location"], json.loads(again.body)["id"]) == (200, None, job_id)
    seen, = app.wait_for_requests()
    assert (seen.target, seen["A"], seen["X-Delivery"], seen["Idempotency-Key"]) == (
        "/push", "/hook/push", "7", "7")
    assert proxy.get(f"/_jobs/{job_id}").status == 404


def test_on_request_queues_only_for_those_who_prefer_it(start_daemon, start_backend):
    proxy = start_daemon(jobs_config(start_backend().address, route={"async": "on_request"}))
    direct = proxy.ask("POST", "/", {"Prefer": "not-respond-async"}, b"now")
    assert (direct.status, direct.body, direct["Vary"]) == (200, b"now", "Prefer")
    queued = proxy.ask("POST", "/", {"Prefer": "wait=0, Respond-Async"}, b"later")
    assert (queued.status, queued["Preference-Applied"]) == (202, "respond-async")


@pytest.mark.parametrize("rule, sent", [("Origin", ["Origin", "Prefer"]), ("A, prefer", ["A, prefer"])])
def test_a_rule_that_sets_vary_keeps_prefer(start_daemon, start_backend, rule, sent):
    route = {"async": "on_request", "response_headers": {"set": {"Vary": rule}}}
    proxy = start_daemon(jobs_config(start_backend().address, route=route))
    for fields in ({}, {"Prefer": "respond-async"}):
        answer = proxy.ask("POST", "/", fields, b"x")
        assert [value for name, value in answer.fields if name.lower() == "vary"] == sent


def test_a_direct_request_cannot_pass_for_a_delivery(start_daemon, start_backend):
    app = start_backend()
    proxy = start_daemon(jobs_config(app.address, route={"async": "on_request"}))
    forged = {"X-Job-Id": NO_SUCH_ID, "X_Job_Attempt": "1", "X-Job-Received": "now"}
    assert proxy.ask("POST", "/", {**forged, "Idempotency-Key": "own"}).status == 200
    assert [app.requests[0][name] for name in (*forged, "Idempotency-Key")] == [None, None, None, "own"]


def test_a_direct_requests_trailers_cannot_pass_for_a_delivery(start_daemon, start_backend):
    app = start_backend()
    proxy = start_daemon(jobs_config(app.address, route={"async": "on_request", "buffer_request": False}))
    client = proxy.connect().send(b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
                                  b"1\r\na\r\n0\r\nX-Job-Id: forged\r\nX-Sum: 1\r\n\r\n")
    assert client.read_response().status == 200
    assert [(name.lower(), value) for name, value in app.requests[0].trailers] == [("x-sum", "1")]


def test_a_dead_jobs_target_is_escaped_in_the_log(start_daemon, start_backend):
    proxy = start_daemon(jobs_config(start_backend(replies(response(status=400))).address))
    client = proxy.connect().send(b"POST /dead\xc2\x9b2J\xff HTTP/1.1\r\nHost: a\r\n\r\n")
    assert client.read_response().status == 202
    proxy.wait_for_log(r"(?i)POST /dead\\xC2\\x9B2J\\xFF is dead")


def test_a_chunked_upload_is_stored_whole_and_a_broken_one_not_at_all(start_queue, start_backend):
    app = start_backend()
    proxy = start_queue(app, route={"buffer_request": False})
    proxy.connect().begin_unsized().send_body(b"half").abandon()
    ticket = proxy.connect().begin_unsized().send_body(b"ab").send_body(b"cd").end_body().read_response()
    wait_for_state(proxy, json.loads(ticket.body)["id"], "done")
    assert [(seen.body, seen["Content-Length"]) for seen in app.requests] == [(b"abcd", "4")]


def test_100_requests_at_once_with_one_key_make_one_job(start_queue, start_backend):
    app = start_backend()
    proxy = start_queue(app, workers=2)
    with ThreadPoolExecutor(100) as pool:
        job_id, = set(pool.map(lambda _: submit(proxy, b"pay", {"Idempotency-Key": '"k"'}), range(100)))
    wait_for_state(proxy, job_id, "done")
    again = proxy.ask("POST", "/", {"Idempotency-Key": "k"}, b"pay")
    assert (again.status, json.loads(again.body)) == (202, {"id": job_id, "state": "done"})
    assert [seen["Idempotency-Key"] for seen in app.requests] == ['"k"']


def test_a_key_with_another_request_gets_422(start_queue, start_backend):
    proxy, key = start_queue(start_backend()), {"Idempotency-Key": "k"}
    submit(proxy, b"pay", key, "/a")
    for method, target, body in (("PUT", "/a", b"pay"), ("POST", "/a?b", b"pay"), ("POST", "/a", b"pay2")):
        assert proxy.ask(method, target, key, body).status == 422


def test_a_key_is_scoped_to_its_user(start_queue, start_backend):
    proxy = start_queue(start_backend(), route={"request_headers": {"set": {"Authorization": "shared"}}})
    users = [{}, {"Authorization": "a"}, {"Authorization": "b"}, {"Cookie": "a"}, {"Cookie": "b"}]
    ids = [submit(proxy, fields={"Idempotency-Key": "k", **user}) for user in users]
    assert len(set(ids)) == len(users)
    assert submit(proxy, fields={"Idempotency-Key": "k", "Authorization": "a", "Cookie": "z"}) == ids[1]


def test_a_finished_job_and_its_key_go_after_keep(start_queue, start_backend):
    proxy, key = start_queue(start_backend(), {"keep": "50ms"}), {"Idempotency-Key": "k"}
    job_id = submit(proxy, fields=key)
    wait_until(lambda: proxy.get(f"/_jobs/{job_id}").status == 404, "the job to expire")
    assert submit(proxy, fields=key) != job_id


def test_low_priority_is_refused_first_as_the_queue_fills(start_held_queue):
    proxy, app, _ = start_held_queue(
        {"size": 4}, routes=[{"path": "/low", "job": "work", "priority": "low"}, {"job": "work"}])
    answers = [proxy.ask("POST", target, body=b"x") for target in ["/low"] * 4 + ["/"] * 2]
    assert [answer.status for answer in answers] == [202, 202, 202, 503, 202, 503]
    assert int(answers[-1]["Retry-After"]) > 0
    proxy.wait_for_log(r"too many jobs are waiting \(see jobs.work.size\)")
    app.script.open()
    wait_until(lambda: proxy.ask("POST", "/low", body=b"x").status == 202, "room in the queue")


def test_max_body_and_max_store(start_held_queue):
    proxy, _, _ = start_held_queue({"max_body": 40_000, "max_store": 100_000})
    sizes = (40_001, 40_000, 40_000, 40_000, 100)
    assert [proxy.ask("POST", "/", body=b"x" * size).status for size in sizes] == [413, 202, 202, 503, 202]
    proxy.wait_for_log("jobs.work.max_store")


def test_more_large_bodies_than_the_runner_holds_at_once(start_daemon):
    proxy = start_daemon(jobs_config(f"127.0.0.1:{free_port()}"))
    body = bytes(12 << 20)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: submit(proxy, body), range(8)))) == 8


def test_a_key_goes_with_the_target_that_the_client_sent(start_queue, start_backend):
    rewrites = {"/a": "/hook", "/b": "/hook", "/c": "/hook/$request_id"}
    proxy = start_queue(start_backend(), routes=[{"path": path, "job": "work", "rewrite": rewrite}
                                                 for path, rewrite in rewrites.items()])
    one, other = {"Idempotency-Key": "one"}, {"Idempotency-Key": "other"}
    submit(proxy, fields=one, target="/a")
    assert proxy.ask("POST", "/b", one, b"job").status == 422
    assert submit(proxy, fields=other, target="/c") == submit(proxy, fields=other, target="/c")
