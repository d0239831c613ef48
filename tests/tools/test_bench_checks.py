"""The benchmark must notice a proxy that is cheap because it is wrong."""
import contextlib
import gzip
import itertools
import os
import socket
import socketserver
import threading
from argparse import Namespace
from dataclasses import replace
from urllib.parse import urlsplit

import grpc
import h2.config
import h2.connection
import h2.events
import pytest
from bench.checks import WrongResponse, check_response, check_total, size_range
from bench.cpu import CpuComparison
from bench.model import Load, Outcome, Site, key_url
from bench.origin import requests_at_origin
from bench.probe import Response, fetch, fetch_by_h2
from bench.server import LOAD_CORE
from bench.stage import Proxy, Stage
from bench.turn import checked_turn, fault_at_rest, run_h2load
from bench.workloads import GRPC_PREFIX_BYTES, IN_FLIGHT, WORKLOADS

SMALL, GZIP, H2 = WORKLOADS["small"], WORKLOADS["gzip"], WORKLOADS["h2"]
PHP, GRPC = WORKLOADS["php"], WORKLOADS["grpc"]
GZIPPED = b"Content-Encoding: gzip\r\n"


def reply(body, status=200, fields=b""):
    return b"HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n%s" % (status, fields, len(body), body)


def damaged(body):
    return body[:500] + b"!" + body[501:]


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 2 * IN_FLIGHT


@contextlib.contextmanager
def stand_in(answer, targets=None):
    """Yields a load. `answer` takes the number of a request on its connection, where a probe's is 0."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            numbers = itertools.count()
            with contextlib.suppress(OSError):
                for line in self.rfile:
                    if targets is not None and line.startswith(b"GET "):
                        targets.add(line.split()[1].decode())
                    if line == b"\r\n":
                        self.wfile.write(answer(next(numbers)))

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Load(f"http://127.0.0.1:{server.server_address[1]}/page", LOAD_CORE, 1)
        finally:
            server.shutdown()


@contextlib.contextmanager
def origin_for(workload):
    with Stage(None, workload.body_bytes) as stage:
        yield Load(f"http://127.0.0.1:{stage.start_origin(workload)}/page", LOAD_CORE, 1)


@pytest.mark.parametrize("name, thorough", [("small", False), ("chunked", False), ("closing-backend", False),
                                            ("upload", True), ("grpc", False), ("grpc", True)])
def test_right_responses_pass(name, thorough):
    with origin_for(WORKLOADS[name]) as load:
        outcome = checked_turn(WORKLOADS[name], load, thorough)
    assert outcome.requests > 0 and outcome.complaint == ""


@pytest.mark.parametrize("wrong, thorough, complaint", [
    (reply(SMALL.body, 502), False, "requests failed"),
    (reply(SMALL.body[:-1]), False, "came to"),
    (reply(SMALL.body, 302), True, "status other than 200"),
    (reply(damaged(SMALL.body)), True, "wrong bytes"),
], ids=["error", "short", "redirect", "damaged"])
def test_a_response_that_is_wrong_only_under_load_fails_the_turn(wrong, thorough, complaint):
    with stand_in(lambda number: wrong if number == 1 else reply(SMALL.body)) as load:
        assert fault_at_rest(SMALL, load.url) == ""
        assert complaint in checked_turn(SMALL, load, thorough).complaint


def test_a_damaged_body_is_found_at_rest_and_in_a_measured_turn():
    with stand_in(lambda _: reply(damaged(SMALL.body))) as load:
        assert "wrong bytes" in fault_at_rest(SMALL, load.url)
        assert "wrong bytes" in checked_turn(SMALL, load).complaint


def test_every_response_must_be_compressed():
    packed = gzip.compress(GZIP.body, 4)
    with stand_in(lambda _: reply(packed, fields=GZIPPED)) as load:
        outcome = checked_turn(GZIP, load)
    assert (outcome.complaint, outcome.gzip_bytes) == ("", len(packed))
    with stand_in(lambda number: reply(GZIP.body) if number == 1 else reply(packed, fields=GZIPPED)) as load:
        assert "not in the encoding" in checked_turn(GZIP, load).complaint


@pytest.mark.parametrize("body, complaint", [
    (gzip.compress(GZIP.body)[:-1], "not valid gzip"),
    (gzip.compress(damaged(GZIP.body)), "wrong bytes"),
    (gzip.compress(GZIP.body[:-1]), "in place of"),
    (gzip.compress(GZIP.body, 0), "compressed only to 100%"),
], ids=["cut", "damaged", "short", "stored"])
def test_a_compressed_body_is_unpacked_and_compared(body, complaint):
    with pytest.raises(WrongResponse, match=complaint):
        check_response(GZIP, Response(200, {b"content-encoding": b"gzip"}, body))


def test_the_origin_refuses_an_upload_that_is_short_or_damaged():
    post = WORKLOADS["post"]
    with origin_for(post) as load:
        assert fetch(load.url, post)[0].status == 200
        assert fetch(load.url, replace(post, upload_bytes=post.upload_bytes - 1))[0].status == 400
        with socket.create_connection(("127.0.0.1", urlsplit(load.url).port), 10) as connection:
            connection.sendall(b"POST / HTTP/1.1\r\nContent-Length: 2048\r\n\r\n" + damaged(post.upload))
            assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_a_cache_that_lets_requests_through_fails():
    hit = WORKLOADS["cache-hit"]
    with origin_for(hit) as load:
        port = urlsplit(load.url).port
        before = requests_at_origin(port)
        fetch(load.url, hit)
        assert requests_at_origin(port) == before + 1
        no_cache = Proxy("none", Site(port, port, None, None), os.getpid())
        report = CpuComparison(hit).compare([no_cache], Namespace(seconds=1, rounds=1))
    assert not report.passed and "requests reached the origin" in report.details


def test_a_load_of_keys_asks_for_each_of_them_and_no_other():
    targets = set()
    with stand_in(lambda _: reply(SMALL.body), targets) as load:
        assert checked_turn(SMALL, replace(load, keys=12)).complaint == ""
    assert targets == {"/page", *(key_url("/page", number) for number in range(12))}


def test_a_total_allows_only_for_the_responses_in_flight():
    def check(total):
        check_total(Outcome(1000, 0, 1, total), *size_range(H2, Response()))

    least, most = 1000 * H2.body_bytes, (1000 + IN_FLIGHT) * H2.body_bytes
    check(least)
    check(most)
    for total in (least - 1, most + 1):
        with pytest.raises(WrongResponse):
            check(total)


def test_a_small_page_may_have_a_length_or_chunks_but_may_not_be_missing():
    def check(bytes_each):
        check_total(Outcome(10**5, 0, 1, 10**5 * bytes_each), *size_range(PHP, Response(wire_bytes=1200)))

    check(1200)
    check(1220)
    for bytes_each in (200, 1300):
        with pytest.raises(WrongResponse):
            check(bytes_each)


def test_a_real_grpc_client_takes_the_stand_in_for_a_server():
    with origin_for(GRPC) as load:
        with grpc.insecure_channel(urlsplit(load.url).netloc, [("grpc.enable_http_proxy", 0)]) as channel:
            call, question = channel.unary_unary("/bench.Pages/Get"), GRPC.upload[GRPC_PREFIX_BYTES:]
            assert call(question, timeout=10) == GRPC.body[GRPC_PREFIX_BYTES:]
            for wrong in (question[:-1], question + b"!", question[:-1] + b"!"):
                with pytest.raises(grpc.RpcError) as failure:
                    call(wrong, timeout=10)
                assert failure.value.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_calls_that_fail_with_http_200_fail_the_probe_and_the_total():
    refused = replace(GRPC, upload_bytes=GRPC.upload_bytes - 1)
    with origin_for(GRPC) as load:
        assert "grpc-status 3" in fault_at_rest(refused, load.url)
        outcome = run_h2load(refused, load)
    assert outcome.failures == 0
    with pytest.raises(WrongResponse, match="came to 0"):
        check_total(outcome, *size_range(GRPC, Response()))


@pytest.mark.parametrize("change, complaint", [
    ({"trailers": {b"grpc-status": b"14"}}, "grpc-status 14"),
    ({"trailers": {}}, "no grpc-status"),
    ({"fields": {b"content-type": b"text/html"}}, "type"),
    ({"body": damaged(GRPC.body)}, "wrong bytes"),
], ids=["error", "no trailers", "type", "damaged"])
def test_a_call_needs_its_type_its_message_and_status_0(change, complaint):
    right = Response(200, {b"content-type": b"application/grpc"}, GRPC.body, {b"grpc-status": b"0"})
    check_response(GRPC, right)
    with pytest.raises(WrongResponse, match=complaint):
        check_response(GRPC, replace(right, **change))


def test_http2_streams_are_compared_one_by_one():
    def serve():
        server = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        server.initiate_connection()
        with contextlib.suppress(OSError):
            while piece := far.recv(65536):
                for event in server.receive_data(piece):
                    if isinstance(event, h2.events.RequestReceived):
                        server.send_headers(event.stream_id, [(":status", "200")])
                        body = H2.body if event.stream_id == 1 else damaged(H2.body)
                        server.send_data(event.stream_id, body, end_stream=True)
                far.sendall(server.data_to_send())

    near, far = socket.socketpair()
    thread = threading.Thread(target=serve)
    with far:
        with near:
            thread.start()
            near.settimeout(10)
            right, wrong = fetch_by_h2(near, urlsplit("https://localhost/page"), H2, streams=2)
        thread.join()
    check_response(H2, right)
    with pytest.raises(WrongResponse, match="wrong bytes"):
        check_response(H2, wrong)
