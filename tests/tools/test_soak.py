"""The soak's verdicts must be able to fail."""
import asyncio

import pytest
from bench.scenarios.soak import read_logs
from bench.soak.content import Order, WrongBytes, compare
from bench.soak.ledger import Ledger, Tally
from bench.soak.usage import MOST_GROWTH, Usage


def test_both_ends_derive_the_same_bodies_and_no_two_requests_share_one():
    order = Order("buffered", "7", 100, 100, chunked=True)
    assert Order.parse(order.target) == order
    assert len({order.upload(), order.download(), Order("buffered", "8", 100, 100, True).download()}) == 3


@pytest.mark.parametrize("received, complete, complaint", [
    (b"abXd", True, "differs at byte 2"), (b"aX", False, "differs at byte 1"),
    (b"abcde", True, "differs at byte 4"), (b"abc", True, "ended cleanly after 3")])
def test_a_changed_longer_or_silently_shorter_body_is_wrong(received, complete, complaint):
    with pytest.raises(WrongBytes, match=complaint):
        compare("it", received, b"abcd", complete=complete)


@pytest.mark.parametrize("error, kill, tally", [
    (ConnectionError(), True, Tally(near_kill=1)), (ConnectionError(), False, Tally(unexplained=1)),
    (TimeoutError(), True, Tally(unexplained=1)), (WrongBytes(), True, Tally(wrong=1))])
def test_a_kill_excuses_only_a_visible_failure(error, kill, tally):
    ledger = Ledger()

    async def request():
        if kill:
            with ledger.killing():
                pass
        raise error

    assert not asyncio.run(ledger.attempt("kind", request()))
    assert (ledger.tallies["kind"], len(ledger.faults)) == (tally, 1 - tally.near_kill)


def test_one_more_descriptor_or_memory_past_the_allowance_is_growth():
    early = Usage(dict.fromkeys(MOST_GROWTH, 0), {"master": 20})
    assert Usage(MOST_GROWTH, {"master": 20}).growth_since(early) == []
    late = Usage(MOST_GROWTH | {"shared": 1 << 30}, {"master": 21})
    assert late.growth_since(early) == ["shared memory grew by 1048576 KiB",
                                        "master descriptors grew from 20 to 21"]


def test_a_death_that_the_run_did_not_cause_is_a_fault(tmp_path):
    ledger = Ledger()
    ledger.killed_pids.add(11)
    (tmp_path / "log").write_text("[error] 9: worker 11 was killed by SIGKILL\n"
                                  "[error] 9: worker 12 was killed by SIGSEGV\n")
    (tmp_path / "origins").write_text("an upload differs\n")
    read_logs(ledger, tmp_path / "log", tmp_path / "origins")
    assert [fault.split(" ", 1)[1] for fault in ledger.faults] == ["an origin says: an upload differs",
                                                                   "worker 12 was killed by SIGSEGV"]
