import math
import socket

import pytest
from bench.cpu import Sample, row
from bench.model import Outcome
from bench.paced import Latencies
from bench.server import BenchError
from bench.slowhttptest import count_connections
from bench.wrk import parse_report


def test_every_kind_of_wrk_failure_is_counted():
    report = """  1200 requests in 1.50m, 1.21MB read
  Socket errors: connect 1, read 20, write 0, timeout 300
  Non-2xx or 3xx responses: 4000
Requests/sec:     13.33"""
    assert parse_report(report) == Outcome(requests=1200, failures=4321, seconds=90)


def test_a_run_with_no_request_is_an_error():
    with pytest.raises(BenchError, match="refused"):
        parse_report("unable to connect to 127.0.0.1:1 Connection refused")


def test_the_ratio_compares_samples_of_the_same_round():
    def samples(*seconds):
        return [Sample(Outcome(1_000_000, 0, 10), cpu) for cpu in seconds]

    cells = row("proxyd", samples(2, 9, 3), baseline=samples(4, 10, 12))
    assert cells == ("proxyd", "3.00", "2.00 to 9.00", "0.50", "100,000", "30%", "0")


def test_a_failed_request_counts_as_the_slowest():
    assert Latencies([0.001] * 99 + [math.inf]).p99 == 0.001
    latencies = Latencies([0.001] * 98 + [math.inf] * 2)
    assert (latencies.served, latencies.p99) == (98, math.inf)


def test_a_connection_in_the_backlog_is_not_counted_as_accepted():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address), socket.create_connection(address), server.accept()[0]:
            assert count_connections(address[1]) == (2, 1)
