"""A backend that answers with success before it has read the request still gets all of it."""
import hashlib
import random
import subprocess
import threading

import pytest
from harness import LOOP_DISPATCH, MATRIX, PATIENCE, chunked, echo, is_listening, response, wait_until
from harness.jobs import job_status, jobs_config, submit, wait_for_state
from harness.protocols import TLS_HTTP2, over
from harness.queues import wait_for_load
from harness.uploads import begin_upload, wait_until_spooled

BODY = random.Random(1).randbytes(15_000_000)
DIGEST = hashlib.sha256(BODY).hexdigest().encode()
ACCEPTED = response(b"accepted", status=202)
BUFFERED_OR_NOT = pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "streamed"])


class Early:
    """A script that answers at once, and reads the body when told to."""

    def __init__(self, answer=ACCEPTED, rest=b""):
        self.answer, self.rest = answer, rest
        self.may_read = threading.Event()
        self.bodies = []

    def __call__(self, peer, seen):
        if seen.method == "GET":
            return echo(peer, seen)
        peer.send(self.answer)
        self.may_read.wait(PATIENCE)
        self.bodies.append(b"".join(peer.body_pieces(seen)))
        self.trailers = seen.trailers
        peer.send(self.rest)

    def read(self):
        self.may_read.set()
        return wait_until(lambda: self.bodies, "the whole body")[0]


@MATRIX
@pytest.mark.parametrize("then", ["asks again", "resets"])
def test_the_body_is_sent_whatever_the_client_does_next(start_backend, start_proxy, then):
    proxy = start_proxy(start_backend(early := Early(), read_body=False), backend={"slots": 2})
    client = proxy.connect()
    assert client.ask("POST", body=BODY).body == b"accepted"
    if then == "resets":
        client.reset()
    else:
        assert client.get("/next").body == b"/next"
    wait_for_load(proxy, 1, 0)
    assert early.read() == BODY
    wait_for_load(proxy, 0, 0)
    wait_until(lambda: proxy.spool_bytes() == 0, "the spool to be freed")


@LOOP_DISPATCH
def test_an_accepted_body_neither_gives_way_nor_shields_another(start_backend, start_proxy):
    early = Early(response(None, {"Content-Length": 2}, 202), rest=b"ok")
    proxy = start_proxy(start_backend(early, read_body=False), buffers={"disk": "24MiB"})
    assert proxy.connect(source="127.0.0.2").begin("POST", body=BODY).read_head().status == 202
    accepted = proxy.spool_bytes()
    unfinished = begin_upload(proxy.connect(source="127.0.0.3"), 8 << 20)
    wait_until_spooled(proxy, accepted + (8 << 20))
    begin_upload(proxy.connect(source="127.0.0.4"), 3 << 20)
    assert unfinished.read_response().status == 503
    assert early.read() == BODY


def test_a_client_may_leave_after_only_the_head(start_backend, start_proxy):
    early = Early(response(None, {"Content-Length": 2}, 202), rest=b"ok")
    proxy = start_proxy(start_backend(early, read_body=False))
    client = proxy.connect().begin("POST", body=BODY)
    assert client.read_head().status == 202
    client.reset()
    proxy.wait_for_connections(0)
    assert early.read() == BODY


@LOOP_DISPATCH
def test_a_backend_may_close_its_own_half_first(start_backend, start_proxy):
    def script(peer, seen):
        peer.send(response(None, status=202) + b"accepted").half_close()
        seen.body = b"".join(peer.body_pieces(seen))

    backend = start_backend(script, read_body=False)
    assert start_proxy(backend).ask("POST", body=BODY).body == b"accepted"
    assert wait_until(lambda: backend.requests[0].body) == BODY


@MATRIX
@pytest.mark.parametrize("answer", [response(b"", status=202),
                                    response(chunked(b"ok"), {"Transfer-Encoding": "chunked"}, 202)],
                         ids=["empty", "chunked"])
def test_a_streamed_body_goes_on_after_the_answer(start_backend, start_proxy, answer):
    backend = start_backend(early := Early(answer), read_body=False)
    proxy = start_proxy(backend, route={"buffer_request": False})
    early.may_read.set()
    client = proxy.connect().begin_unsized().send_body(BODY[:1000])
    assert client.read_response().status == 202 and not client.is_last
    client.send_body(BODY[1000:2_000_000]).end_body({"x-sum": "1"})
    assert client.get("/next").body == b"/next"
    assert early.read() == BODY[:2_000_000] and early.trailers == [("x-sum", "1")]


@LOOP_DISPATCH
@over(TLS_HTTP2)
@pytest.mark.parametrize("answer", [ACCEPTED, response(b"", status=202)], ids=["sized", "empty"])
def test_curl_finishes_a_streamed_body_over_http2(start_backend, start_proxy, answer):
    backend = start_backend(early := Early(answer), read_body=False)
    proxy = start_proxy(backend, route={"buffer_request": False})
    early.may_read.set()
    curl = ["curl", "-sS", "--http2", "--noproxy", "*", "-m", str(PATIENCE), "--cacert", proxy.authority_file,
            "--data-binary", "@-", proxy.url]
    result = subprocess.run(curl, input=BODY, capture_output=True)
    assert result.returncode == 0 and answer.endswith(b"\r\n\r\n" + result.stdout), result.stderr
    assert early.read() == BODY


@MATRIX
def test_a_streamed_body_that_the_backend_refuses_is_dropped(start_backend, start_proxy):
    backend = start_backend(lambda peer, _: peer.send(ACCEPTED), read_body=False)
    proxy = start_proxy(backend, route={"buffer_request": False}, backend={"slots": 1})
    client = proxy.connect().begin("POST", "/", {"Content-Length": 100}).send_body(b"part")
    assert client.read_response().status == 202
    backend.peers[0].reset()
    client.send_body(b"\r\n\r\n")
    assert " 202 " in proxy.access_lines()[0]
    wait_for_load(proxy, 0, 0)


def test_a_refusal_ends_the_upload(start_backend, start_proxy):
    early = Early(response(status=413))
    proxy = start_proxy(start_backend(early, read_body=False), backend={"slots": 1})
    assert proxy.ask("POST", body=BODY).status == 413
    wait_for_load(proxy, 0, 0)
    early.may_read.set()


def test_a_backend_that_never_reads_has_until_response_timeout(start_backend, start_proxy):
    proxy = start_proxy(start_backend(early := Early(), read_body=False),
                        backend={"slots": 1, "response_timeout": "2s"})
    assert proxy.ask("POST", body=BODY).status == 202
    proxy.wait_for_log("has only part of a request: .*stopped reading")
    wait_for_load(proxy, 0, 0)
    early.may_read.set()


@LOOP_DISPATCH
def test_a_quit_waits_for_the_upload(start_backend, start_proxy):
    proxy = start_proxy(start_backend(early := Early(), read_body=False))
    assert proxy.ask("POST", body=BODY).status == 202
    proxy.process.terminate()
    wait_until(lambda: not is_listening(proxy.port), "the quit to begin")
    assert early.read() == BODY
    assert proxy.wait_exit() == 0


@pytest.fixture
def start_queue(start_daemon, dispatch):
    return lambda server: start_daemon(jobs_config(server.address, {"backoff": "10ms"},
                                                   backend={"dispatch": dispatch}))


@pytest.mark.parametrize("status", [202, 303])
def test_a_job_is_not_done_until_its_body_has_arrived(start_backend, start_queue, status):
    backend = start_backend(early := Early(response(b"accepted", status=status)), read_body=False)
    proxy = start_queue(backend)
    job = submit(proxy, BODY)
    backend.wait_for_requests()
    assert {job_status(proxy, job)["state"] for _ in range(20)} == {"running"}
    assert early.read() == BODY
    assert wait_for_state(proxy, job, "done")["attempts"] == 1
    assert proxy.get(f"/_jobs/{job}/result").body == b"accepted"


def test_a_job_comes_again_if_its_backend_dies_while_reading(start_backend, start_queue):
    def script(peer, seen):
        peer.send(ACCEPTED)
        if seen["X-Job-Attempt"] == "1":
            peer.read(len(BODY) // 3)
            return peer.reset()
        seen.body = b"".join(peer.body_pieces(seen))

    backend = start_backend(script, read_body=False)
    proxy = start_queue(backend)
    assert wait_for_state(proxy, submit(proxy, BODY), "done")["attempts"] == 2
    assert wait_until(lambda: backend.requests[1].body) == BODY


def test_a_job_is_done_if_its_backend_declines_the_body(start_backend, start_queue):
    def script(peer, _request):
        peer.send(response(b"seen it before", {"Connection": "close"})).read(2_000_000)
        peer.close()

    proxy = start_queue(start_backend(script, read_body=False))
    assert wait_for_state(proxy, submit(proxy, BODY), "done")["attempts"] == 1


@LOOP_DISPATCH
def test_an_attempt_that_timed_out_may_be_answered_after_a_reload(start_backend, start_daemon, dispatch):
    """Its status is compared with `success`, so a sanitizer would see that list being read once freed."""
    may_answer = threading.Event()
    backend = start_backend(lambda peer, _: may_answer.wait(PATIENCE) and peer.send(response(status=404)))
    queue = {"timeout": "500ms", "attempts": 1}
    proxy = start_daemon(jobs_config(backend.address, queue, backend={"slots": 1}))
    wait_for_state(proxy, submit(proxy), "dead")
    proxy.reload({"jobs": {"work": {"attempts": 2}}})
    may_answer.set()
    wait_for_load(proxy, 0, 0)


@pytest.fixture(params=["gunicorn", "node"])
def real_server(request, start_gunicorn, start_node):
    is_node = request.param == "node"
    return start_node("careless.js") if is_node else start_gunicorn("--threads", "4", app="careless")


@BUFFERED_OR_NOT
def test_real_servers_get_all_that_curl_sends(real_server, start_proxy, buffered):
    proxy = start_proxy(real_server, route={"buffer_request": buffered})
    curl = ["curl", "-sS", "--noproxy", "*", "-m", str(PATIENCE), "--data-binary", "@-", f"{proxy.url}/early"]
    assert subprocess.run(curl, input=BODY, capture_output=True).stdout == b"accepted"
    assert wait_until(lambda: proxy.get("/uploads").body, "the upload to end") == DIGEST


@LOOP_DISPATCH
def test_node_gets_it_all_with_keepalive_off(start_node, start_proxy):
    proxy = start_proxy(start_node("careless.js"), backend={"keepalive": "off"})
    assert proxy.ask("POST", "/early", body=BODY).status == 202
    assert wait_until(lambda: proxy.get("/uploads").body, "the upload to end") == DIGEST


@pytest.mark.parametrize("target", ["/storing?sized", "/storing"])
def test_node_has_time_to_read_what_its_kernel_holds(start_node, start_proxy, target):
    proxy = start_proxy(start_node("careless.js"))
    with proxy.connect().begin("POST", target, body=BODY) as client:
        assert client.read_head().status == 202
    assert wait_until(lambda: proxy.get("/uploads").body, "the upload to end") == DIGEST


def test_real_servers_get_all_of_a_job(real_server, start_queue):
    proxy = start_queue(real_server)
    wait_for_state(proxy, submit(proxy, BODY, target="/early"), "done")
    proxy.reload({"routes": [{"backend": "app"}]})
    assert wait_until(lambda: proxy.get("/uploads").body, "the upload to end") == DIGEST
