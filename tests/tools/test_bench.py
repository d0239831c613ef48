import math
import os
import socket

import pytest
from bench import h2load
from bench.application import busy_seconds
from bench.catalogue import PEERS
from bench.footprint import cache_disk_bytes
from bench.model import Outcome, Site
from bench.paced import Latencies
from bench.scenarios.cache_keys import Bound
from bench.scenarios.growth import Cost, Series, by_host, judge
from bench.scenarios.idle import Trial, missed_targets
from bench.scenarios import sizing
from bench.scenarios.overload import Contest
from bench.server import BenchError
from bench.slowhttptest import count_connections
from bench.stage import neutral_config
from bench.steady import parse_log
from bench.visits import Visit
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


def test_h2load_falling_back_to_http1_is_an_error():
    report = """Application protocol: http/1.1
finished in 2.00s, 500.00 req/s, 1.01MB/s
requests: 1003 total, 1003 started, 1003 done, 1000 succeeded, 3 failed, 1 errored, 0 timeout"""
    assert h2load.parse_report(report, "http/1.1") == Outcome(requests=1000, failures=3, seconds=2)
    with pytest.raises(BenchError, match="did not speak h2"):
        h2load.parse_report(report, "h2")


def test_h2load_gives_the_bytes_of_bodies_and_a_redirect_is_a_failure():
    report = """Application protocol: h2
finished in 2.00s, 500.00 req/s, 1.01MB/s
requests: 1000 total, 1000 started, 1000 done, 1000 succeeded, 0 failed, 0 errored, 0 timeout
status codes: 993 2xx, 7 3xx, 0 4xx, 0 5xx
traffic: 1.01MB (1060000) total, 8.79KB (9000) headers (space savings 90.00%), 1000.00KB (1024000) data"""
    assert h2load.parse_report(report, "h2") == Outcome(1000, failures=7, seconds=2, received_bytes=1024000)


def test_a_failed_request_counts_as_the_slowest():
    assert Latencies([0.001] * 99 + [math.inf]).p99 == 0.001
    latencies = Latencies([0.001] * 98 + [math.inf] * 2)
    assert (latencies.served, latencies.p99) == (98, math.inf)


def test_a_connection_in_the_backlog_is_not_counted_as_accepted():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address), socket.create_connection(address), server.accept()[0]:
            assert count_connections(address[1]) == (2, 1)


def test_latency_leaves_out_the_warm_up_and_shows_bursts():
    def timings(sent_us):
        return parse_log("0\t200\t900000\n" + "".join(f"{10**6 + us}\t200\t500\n" for us in sent_us), 1, 0)

    even = timings(range(0, 10**6, 1000))
    assert (even.percentile_ms(100), even.rate, even.evenness) == (0.5, 1000, 1)
    assert timings([0] * 500 + [999_000] * 500).evenness == 0.002


@pytest.mark.parametrize("peer", PEERS)
def test_a_published_config_is_the_same_from_any_folder_and_ports(peer, tmp_path):
    def published(folder, port):
        folder.mkdir()
        (folder / "key.pem").touch()
        site = Site(port, port + 1, folder, tmp_path, tls=True)
        return neutral_config(PEERS[peer].prepare(site)[-1].read_text(), site)

    text = published(tmp_path / "a", 40000)
    assert text == published(tmp_path / "b", 50000)
    assert "8080" in text and "127.0.0.1:9000" in text and str(tmp_path) not in text


@pytest.mark.parametrize("peer", ["nginx", "proxyd"])
def test_php_has_a_unix_socket_and_no_kept_connections(peer, tmp_path):
    site = Site(40000, 0, tmp_path, tmp_path, php=True)
    text = neutral_config(PEERS[peer].prepare(site)[-1].read_text(), site)
    assert "unix:fpm.sock" in text and str(tmp_path) not in text
    assert "keepalive " not in text and "keep_conn" not in text
    assert ("try_files $fastcgi_script_name =404" if peer == "nginx" else '"php"') in text


@pytest.mark.parametrize("peer, words", [("nginx", ["grpc_pass", "keepalive 2048"]),
                                         ("haproxy", ["8080 proto h2", "9000 proto h2"]),
                                         ("proxyd", ['"protocol": "http2"'])])
def test_grpc_is_forwarded_in_http2(peer, words, tmp_path):
    site = Site(40000, 40001, tmp_path, tmp_path, grpc=True)
    text = neutral_config(PEERS[peer].prepare(site)[-1].read_text(), site)
    assert all(word in text for word in words)


def test_an_idle_http2_connection_must_take_less_than_in_nginx():
    def missed(**sizes):
        return missed_targets({("h2", peer): Trial(10, 10, 0, size, {}) for peer, size in sizes.items()})

    assert missed(nginx=200, proxyd=200) and not missed(nginx=200, proxyd=199) and not missed(proxyd=200)


def test_the_cache_must_stay_within_its_bound_and_use_it():
    verdicts = [Bound("Memory", 10, with_cache, 64).verdict for with_cache in (74, 75, 20)]
    assert verdicts == ["passed", "FAILED", "FAILED, hardly used"]


def test_the_disk_of_the_cache_is_the_blocks_of_its_own_files(tmp_path):
    stored = [tmp_path / "cache-0/a", tmp_path / "cache-0/00/b"]
    for path in (*stored, tmp_path / "spool-0/c"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(5000))
    assert cache_disk_bytes(tmp_path) == sum(path.stat().st_blocks * 512 for path in stored) >= 10_000


def test_growth_fails_what_is_quadratic_or_should_be_flat():
    def passes(seconds, mib, has_flat_cpu=False):
        series = Series("routes", (10, 100, 1000), "starting", by_host, has_flat_cpu)
        return judge(series, [Cost(each, size << 20) for each, size in zip(seconds, mib)], 4 << 20)[1]

    assert passes((1, 10, 120), (4, 7, 34)) and passes((1, 1, 1.5), (4, 4, 4), has_flat_cpu=True)
    assert not passes((1, 2, 101), (4, 4, 4)) and not passes((1, 1, 1), (4, 5, 104))
    assert not passes((1, 1, 3), (4, 4, 4), has_flat_cpu=True)


def test_busy_time_is_cut_to_the_measured_time_and_counts_unfinished_work():
    before, across_the_start, within, unfinished = "1 1\n2 -1\n", "9 1\n11 -1\n", "12 1\n14 -1\n", "16 1\n"
    assert busy_seconds(before + across_the_start + within + unfinished + "21 1\n", 10, 20) == 1 + 2 + 4


def test_time_at_the_server_leaves_out_settling_and_long_polls():
    log = """0 9 200 /work?0.5 9
6 0 503 /work?0.5 -
9 2 200 /work?0.5 1
12 0.5 500 /fail 0.5
13 5 200 /work?5 5
14 0.1 502 /work?0.5 0.1
19 2 499 /work?0.5 -"""
    assert sizing.Answers.of(log, 10, 20) == sizing.Answers(slowdown=3, refused=1, failed=1)


def test_sizing_fails_each_missed_target():
    def passes(name, use=0.85, slowdown=2.4, refused=0, failed=0):
        answers = sizing.Answers(slowdown, refused, failed)
        return not sizing.Trial(sizing.APPLICATIONS[name], [], use, answers).misses

    assert passes("40", refused=1) and passes("unsaturated", use=0.4)
    assert not any((passes("40", use=0.84), passes("40", slowdown=2.5), passes("40", slowdown=None),
                    passes("40", failed=1), passes("unsaturated", refused=1)))


def test_a_modest_client_must_be_answered_and_soon():
    def holds(status, seconds):
        return Contest([Visit(status, seconds)], [Visit(200, 2.6)]).holds("proxyd")

    assert holds(200, 0.2) and not holds(200, 0.3) and not holds(503, 0.001)
