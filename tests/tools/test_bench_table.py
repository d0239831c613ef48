"""From each round's figures to the table, the chart and the published page."""
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

from bench.chart import LONGEST, UNIT_WIDTH, chart, x_of
from bench.cpu import Record, Sample, row
from bench.model import Cost, Costs, Outcome, Report, Spread
from bench.publish import publish
from bench.summary import EPOLL, IO_URING, Verdict, judge, losses, summary
from bench.workloads import WORKLOADS

GZIP = WORKLOADS["gzip"]  # against nginx alone, with a target of 0.8
DOCS = Path(__file__).parents[2] / "docs"


def costs(by_proxy, **faults):
    return Costs(1, {name: Cost(rounds, faults.get(name.removeprefix("proxyd-"), ""))
                     for name, rounds in by_proxy.items()})


def cells(text, load):
    line = next(line for line in text.splitlines() if line.startswith("|") and f"`{load}`" in line)
    return [cell.strip() for cell in line.split("|")[3:-1]]


def test_the_baseline_is_the_cheapest_other_proxy_that_did_not_fail():
    figures = {"nginx": [1, 9, 9], "h2o": [8, 8, 8], "proxyd": [2, 2, 2]}
    assert costs(figures).baseline == "h2o"
    assert costs(figures, h2o="wrong").baseline == "nginx"
    assert costs(figures, h2o="wrong", nginx="wrong").baseline is None
    assert costs({"proxyd": [2], "proxyd-limits": [1]}).baseline == "proxyd"


def test_the_ratio_compares_turns_of_the_same_round():
    assert costs({"nginx": [4, 10, 12], "proxyd": [2, 9, 3]}).ratio("proxyd") == Spread(0.5, 0.25, 0.9)


def test_one_bad_turn_fails_a_proxy():
    def shown(*outcomes):
        record = Record()
        for outcome in outcomes:
            record.add(Sample(outcome, 3))
        both = Costs(10, {"nginx": Cost([6] * len(outcomes)), "proxyd": record.cost})
        return record.fault, row("proxyd", record.samples, both)[1:]

    good = Outcome(1_000_000, 0, 10)
    assert shown(good) == ("", ("3.00", "3.00 to 3.00", "0.50", "0.50 to 0.50", "100,000", "30%"))
    assert shown(good, Outcome(9, 2, 10), good) == ("in round 2, 2 requests failed", ("failed", *"-----"))
    assert shown(Outcome(0, 0, 10, fault="it was wrong"))[0] == "in round 1, it was wrong"


def test_a_target_is_met_only_against_every_peer_and_with_right_responses():
    assert judge(GZIP, costs({"nginx": [10], IO_URING: [8]})) is Verdict.MET
    assert judge(GZIP, costs({"nginx": [10], IO_URING: [8.1]})) is Verdict.MISSED
    assert judge(GZIP, costs({"nginx": [10], IO_URING: [1]}, io_uring="wrong")) is Verdict.FAILED
    assert judge(GZIP, costs({"nginx": [10], IO_URING: [1]}, nginx="wrong")) is Verdict.UNKNOWN
    assert judge(WORKLOADS["small"], costs({"nginx": [10], IO_URING: [1]})) is Verdict.UNKNOWN


def test_a_target_may_name_a_peer_that_is_not_the_cheapest():
    grpc, figures = WORKLOADS["grpc"], costs({"nginx": [10], "haproxy": [5], IO_URING: [8]})
    text = summary({"grpc": figures})
    assert cells(text, "grpc")[:6] == ["8.0", "haproxy", "5.0", "1.60 (1.60 to 1.60)", "0.90 of nginx", "yes"]
    assert "nginx took 10.0 µs, and proxyd's ratio to it is 0.80" in text
    assert f'class="target" d="M{x_of(1.8)} ' in chart({"grpc": figures})
    assert "`grpc` (1.60)" in losses({"grpc": figures})
    assert judge(grpc, costs({"nginx": [10], IO_URING: [9.1]})) is Verdict.MISSED
    assert judge(grpc, costs({"nginx": [10], "haproxy": [5], IO_URING: [1]}, nginx="bad")) is Verdict.UNKNOWN


def test_a_proxy_that_failed_has_no_figure_in_the_table_or_the_chart():
    loads = {"gzip": costs({"nginx": [10], IO_URING: [1], EPOLL: [5]}, io_uring="a body was plain")}
    text = summary(loads)
    assert cells(text, "gzip") == ["failed", "nginx", "10.0", "-", "0.80", "failed", "5.0",
                                   "0.50 (0.50 to 0.50)"]
    assert f"{IO_URING} failed: a body was plain" in text
    svg = ElementTree.fromstring(chart(loads))
    assert [bar.get("class") for bar in svg.findall("{*}g/{*}rect")] == ["epoll"]
    assert f"{IO_URING}: failed" in svg.itertext()


def test_the_losses_are_the_loads_that_cost_more_or_failed():
    loads = {"post": costs({"nginx": [10], IO_URING: [9], EPOLL: [11]}),
             "gzip": costs({"nginx": [10], IO_URING: [5], EPOLL: [5]}, epoll="wrong")}
    assert losses(loads).splitlines() == ["- On io_uring, proxyd loses none of the loads.",
                                          "- On epoll, proxyd loses `post` (1.10), `gzip` (failed)."]


def test_compressed_sizes_are_shown_side_by_side():
    sizes = Costs(1, {"nginx": Cost([2], gzip_bytes=9800), IO_URING: Cost([1], gzip_bytes=9900)})
    assert f"32,768 bytes became 9,800 from nginx, 9,900 from {IO_URING}" in summary({"gzip": sizes})


def test_bars_are_in_proportion_and_one_that_is_cut_short_says_so():
    svg = ElementTree.fromstring(chart({"small": costs({"nginx": [2], IO_URING: [1], EPOLL: [18]})}))
    assert [float(bar.get("width")) / UNIT_WIDTH for bar in svg.findall("{*}g/{*}rect")] == [0.5, LONGEST]
    assert {"small", "0.50", "» 9.00"} <= set(svg.itertext())


def test_publishing_replaces_only_what_was_measured(tmp_path):
    def published(load, microseconds):
        figures = costs({"nginx": [10], IO_URING: [microseconds]})
        publish(tmp_path, "the machine", {load: Report("", [], True, {"nginx.conf": load}, figures)})
        return page.read_text()

    page = tmp_path / "performance.md"
    page.write_text("Before\n<!-- bench loads -->\nstale\n<!-- end -->\n"
                    "<!-- bench idle -->\nkept\n<!-- end -->\nAfter\n")
    published("gzip", 9)
    published("post", 5)
    text = published("gzip", 7)
    assert (cells(text, "post")[0], cells(text, "gzip")[0]) == ("5.0", "7.0")
    assert text.startswith("Before\n") and text.endswith("kept\n<!-- end -->\nAfter\n")
    assert "stale" not in text
    assert "[`post`](performance/small)" in text
    assert (tmp_path / "performance/small/nginx.conf").read_text() == "post"
    assert {"post", "0.70"} <= set(ElementTree.parse(tmp_path / "performance/cpu.svg").getroot().itertext())


def test_publishing_php_and_grpc_keeps_every_other_figure_and_config(tmp_path):
    def others(docs):
        text = (docs / "performance.md").read_text()
        kept = json.loads((docs / "performance/loads.json").read_text())
        loads = {name: (cells(text, name), kept[name]) for name in kept if name not in reports}
        configs = {path.relative_to(docs): path.read_text() for path in docs.glob("performance/*/*")
                   if path.parent.name not in reports}
        return loads, configs, text[text.index("## Many connections"):]

    report = Report("", [], True, {"nginx.conf": "new"}, costs({"nginx": [10], IO_URING: [7]}))
    reports = {"php": report, "grpc": report}
    shutil.copy(DOCS / "performance.md", tmp_path)
    shutil.copytree(DOCS / "performance", tmp_path / "performance")
    publish(tmp_path, "the machine", reports)
    assert others(tmp_path) == others(DOCS)
    for name in reports:
        assert cells((tmp_path / "performance.md").read_text(), name)[0] == "7.0"
        assert (tmp_path / "performance" / name / "nginx.conf").read_text() == "new"


def test_the_page_has_a_place_for_the_table_and_a_row_for_each_measured_load():
    text = (DOCS / "performance.md").read_text()
    assert all(f"<!-- bench {name} -->" in text for name in ("loads", "losses", "setting"))
    assert all(f"`{name}`" in text for name in WORKLOADS)
    for name in json.loads((DOCS / "performance/loads.json").read_text()):
        assert cells(text, name)[4] == WORKLOADS[name].target_text
