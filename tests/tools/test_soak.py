"""The soak's verdicts must be able to fail."""
import asyncio
import math
import os
import socket
import time
from types import SimpleNamespace

import pytest
from bench.scenarios.soak import read_logs
from bench.soak import origin, visit
from bench.soak.content import IDENTITY_FIELD, Order, WrongBytes, compare
from bench.soak.ledger import Ledger, Tally
from bench.soak.pages import EDITION_SECONDS, MADE_FIELD, USER_FIELD, Page
from bench.soak.processes import owner_of_connection
from bench.soak.readers import NEWS, visit_alone
from bench.soak.store import BOUNDS, NEEDED_RESULTS, check_coverage, check_keys, note_usage
from bench.soak.usage import MOST_GROWTH, Usage
from bench.soak.user import Endpoint
from bench.soak.visit import LATE_SECONDS, Visit
from bench.soak.wire import Reply

PAGE, ANN, MADE = Page("varied", "account", "0", 100), b"user=ann", 1000.0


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


def answered(fields=(), body=PAGE.body(ANN, MADE)):
    right = {IDENTITY_FIELD: PAGE.target.encode(), USER_FIELD: ANN, MADE_FIELD: b"%f" % MADE,
             b"set-cookie": b"visit=7"}
    return Visit(PAGE, ANN, name=b"7", reply=Reply(200, right | dict(fields), bytearray(body)))


def with_server(serve, action):
    """`action` takes the endpoint of a server that calls `serve` for each connection."""
    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            return await action(Endpoint(server.sockets[0].getsockname()[1], False, False))

    return asyncio.run(run())


@pytest.mark.parametrize("wrong, complaint", [
    (answered({IDENTITY_FIELD: b"/cached/other"}), "got the head of"),
    (answered({USER_FIELD: b"user=bob"}), "leaked from the user"),
    (answered({USER_FIELD: b""}), "leaked from the user"),
    (answered({b"set-cookie": b"visit=6"}), "leaked the cookie"),
    (answered(body=PAGE.body(b"user=bob", MADE)), "differs at byte"),
    (answered(body=PAGE.body(ANN, MADE)[:50] + PAGE.body(ANN, MADE + EDITION_SECONDS)[50:]), "at byte 50"),
    (answered(body=PAGE.body(ANN, MADE)[:-1]), "ended cleanly"),
], ids=["key", "user", "anonymous", "cookie", "body", "spliced", "short"])
def test_a_page_must_be_the_one_for_this_request_and_user(wrong, complaint):
    answered().check(MADE, -math.inf, complete=True)
    with pytest.raises(WrongBytes, match=complaint):
        wrong.check(MADE, -math.inf, complete=True)


def test_a_page_must_not_outlast_its_lifetime_or_a_purge():
    last_moment = MADE + PAGE.kind.usable_seconds + LATE_SECONDS
    answered().check(last_moment, MADE, complete=True)
    with pytest.raises(WrongBytes, match="s old"):
        answered().check(last_moment + 1, MADE, complete=True)
    with pytest.raises(WrongBytes, match="before it was purged"):
        answered().check(MADE + 1, MADE + 0.5, complete=True)


@pytest.mark.parametrize("kind, named", [(0, 1), (1, 3), (2, 2), (3, 6)], ids=["url", "prefix", "tag", "all"])
def test_a_purge_holds_for_the_pages_that_it_names(kind, named):
    ledger = Ledger()
    ledger.cache.purged_at[NEWS[0].purges[kind]] = time.monotonic()
    assert sum(math.isfinite(ledger.cache.last_purge(page)) for page in NEWS) == named


def test_no_kill_excuses_a_page_that_does_not_come(monkeypatch):
    async def stay_silent(reader, writer):
        with ledger.killing():
            await reader.read()
        writer.close()

    ledger = Ledger()
    monkeypatch.setattr(visit, "STUCK_SECONDS", 0.05)
    assert not with_server(stay_silent, lambda endpoint: visit_alone("kind", Visit(PAGE), endpoint, ledger))
    assert ledger.tallies["kind"] == Tally(unexplained=1) and "is stuck" in ledger.faults[0]


def test_a_key_that_is_right_but_never_a_hit_is_stuck(monkeypatch):
    ledger = Ledger()
    monkeypatch.setattr("bench.soak.store.NEWS", [])
    ledger.cache.interrupted.append(Page("lasting", "archive", "1", 1000, chunked=True))
    with_server(origin.on_connection,
                lambda endpoint: check_keys(SimpleNamespace(endpoints={"plain": endpoint}), ledger))
    assert ledger.tallies["Cache, at rest"] == Tally(right=2)
    assert len(ledger.faults) == 1 and "is stuck" in ledger.faults[0]


@pytest.mark.parametrize("part", BOUNDS)
def test_a_byte_past_a_bound_is_a_fault(part):
    ledger = Ledger()
    note_usage(ledger, part, BOUNDS[part])
    assert ledger.faults == []
    note_usage(ledger, part, BOUNDS[part] + 1)
    assert len(ledger.faults) == 1 and "past its bound" in ledger.faults[0]


def test_a_run_that_never_tried_the_cache_fails():
    ledger = Ledger()
    check_coverage(ledger)
    assert len(ledger.faults) == len(NEEDED_RESULTS) + len(BOUNDS)


def test_a_connection_leads_to_the_process_that_has_it():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ports = client.getsockname()[1], client.getpeername()[1]
            assert owner_of_connection([os.getpid()], *ports) == os.getpid()
            assert owner_of_connection([os.getpid()], *reversed(ports)) is None  # It was not accepted.
