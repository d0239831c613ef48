import math
import socket
from xml.etree import ElementTree

import pytest
from bench import h2load
from bench.catalogue import PEERS
from bench.chart import chart
from bench.cpu import Sample, choose_baseline, row
from bench.model import Outcome, Site, Spread
from bench.paced import Latencies
from bench.scenarios.growth import Cost, Series, by_host, judge
from bench.server import BenchError
from bench.slowhttptest import count_connections
from bench.stage import neutral_config
from bench.steady import parse_log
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


def samples(*seconds):
    return [Sample(Outcome(1_000_000, 0, 10), cpu) for cpu in seconds]


def test_the_baseline_is_the_cheapest_other_proxy():
    assert choose_baseline({"nginx": samples(1, 9, 9), "h2o": samples(8), "proxyd": samples(2)}) == "h2o"
    assert choose_baseline({"proxyd": samples(2), "proxyd-limits": samples(1)}) == "proxyd"


def test_the_ratio_compares_samples_of_the_same_round():
    cells = row("proxyd", samples(2, 9, 3), baseline=samples(4, 10, 12))
    assert cells == ("proxyd", "3.00", "2.00 to 9.00", "0.50", "0.25 to 0.90", "100,000", "30%", "0")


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


def test_bars_are_in_proportion_and_one_that_is_cut_short_says_so():
    ratios = {"a<b": Spread(1, 1, 1), "proxyd": Spread(0.5, 0.4, 0.6), "slow": Spread(9, 8, 10)}
    svg = ElementTree.fromstring(chart({"load": ratios}))
    unit, half, cut = (float(bar.get("width")) for bar in svg.findall("{*}g/{*}rect"))
    assert (half / unit, cut / unit) == (0.5, 2.5)
    assert {"a<b", "0.50", "» 9.00"} <= set(svg.itertext())


def test_growth_fails_what_is_quadratic_or_should_be_flat():
    def passes(seconds, mib, has_flat_cpu=False):
        series = Series("routes", (10, 100, 1000), "starting", by_host, has_flat_cpu)
        return judge(series, [Cost(each, size << 20) for each, size in zip(seconds, mib)], 4 << 20)[1]

    assert passes((1, 10, 120), (4, 7, 34)) and passes((1, 1, 1.5), (4, 4, 4), has_flat_cpu=True)
    assert not passes((1, 2, 101), (4, 4, 4)) and not passes((1, 1, 1), (4, 5, 104))
    assert not passes((1, 1, 3), (4, 4, 4), has_flat_cpu=True)
