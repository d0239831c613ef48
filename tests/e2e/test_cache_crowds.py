"""A crowd that asks for one missing or stale response makes one request, over all workers."""
import shutil
import time

import pytest
from harness import LOOP_DISPATCH, PATIENCE, Client, Gate, chunked, echo, replies, response, wait_until
from harness.caching import (FRESH, KIB, MIB, MISS, STALE, ByHand, control, entry_files, hang_up, is_hit,
                             is_stored, noise, numbered, verdict, wait_for_active)
from harness.http2_fixtures import ONE_LOOP
from harness.queues import clients_by_worker

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

COLLAPSED = "HIT collapsed"
SMALL, LARGE = noise(40 * KIB), noise(2 * MIB)
BOTH_STORES = pytest.mark.parametrize("body", [SMALL, LARGE], ids=["memory", "disk"])
# How much of a body is sent before a fault.
START = 20 * KIB
# Seconds. After 10, a waiter would go to the backend anyway.
AT_ONCE = 8


class Crowd:
    """Clients on two workers. `first` and its `neighbours` are on `worker`, and the `distant` are not."""

    def __init__(self, proxy, app):
        self.proxy, self.app, self.backend = proxy, app, app.script
        (self.worker, (self.first, *self.neighbours)), (_, self.distant) = clients_by_worker(proxy, 3).items()
        self.others = self.neighbours + self.distant
        self.all = [self.first, *self.others]

    def gather(self, waiters=None, fields=lambda number: {}):
        """Sends the first request, then the waiters'. Returns the backend's end of the first."""
        waiters = self.others if waiters is None else waiters
        self.first.begin("GET", "/", fields(0))
        peer = self.backend.take()
        for number, client in enumerate(waiters, 1):
            client.begin("GET", "/", fields(number))
        wait_for_active(self.proxy, 1 + len(waiters))
        return peer

    def store_stale(self, fields=()):
        self.gather([]).send(response(b"old", {**STALE, **dict(fields)}))
        self.first.read_response()


@pytest.fixture
def start_crowd(start_cache):
    return lambda **settings: Crowd(*start_cache(ByHand(), workers=2, **settings))


def begin_body(peer, body, clients):
    """Sends the start of a response, and reads it at each client."""
    peer.send(response(None, {**FRESH, "Content-Length": len(body)}) + body[:START])
    for client in clients:
        assert client.read_head()["Content-Length"] == str(len(body)) and client.read(START) == body[:START]


def open_when_full(gate, count):
    wait_until(lambda: gate.held == count, f"{count} requests at the backend at once", timeout=AT_ONCE)
    gate.open()


def check_rest(clients, body):
    assert all(client.read(len(body) - START) == body[START:] for client in clients)


@pytest.mark.parametrize("body", [b"", SMALL, LARGE], ids=["empty", "memory", "disk"])
def test_one_request_serves_a_crowd(start_crowd, body):
    crowd = start_crowd()
    crowd.gather().send(response(body, FRESH))
    found = [client.read_response() for client in crowd.all]
    assert [verdict(reply) for reply in found] == [MISS] + [COLLAPSED] * 5
    assert all(reply.body == body for reply in found) and len(crowd.app.requests) == 1


@pytest.mark.parametrize("answer, first, body", [
    (response(None, FRESH, 304), "REVALIDATED not_modified", b"old"),
    (response(b"new", FRESH), "EXPIRED stale", b"new")], ids=["304", "200"])
def test_one_request_renews_for_a_crowd(start_crowd, answer, first, body):
    crowd = start_crowd()
    crowd.store_stale()
    crowd.gather().send(answer)
    found = [client.read_response() for client in crowd.all]
    assert [(verdict(reply), reply.body) for reply in found] == [(first, body)] + [(COLLAPSED, body)] * 5
    assert len(crowd.app.requests) == 2


@ONE_LOOP
def test_a_304_that_names_less_in_vary_renews_for_a_crowd(start_crowd):
    crowd = start_crowd()
    crowd.store_stale({"Vary": "Origin, X-A"})
    crowd.gather().send(response(None, {**FRESH, "Vary": "Origin"}, 304))
    crowd.app.script = echo
    assert [client.read_response().body for client in crowd.all] == [b"old"] * 6
    assert is_hit(crowd.first.get()) and len(crowd.app.requests) == 2
    assert not is_stored(crowd.first, "/", {"X-A": "other"})


@ONE_LOOP
def test_one_request_serves_a_crowd_though_it_takes_longer_than_the_lifetime(start_crowd):
    crowd = start_crowd()
    peer = crowd.gather()
    crowd.app.script = echo
    time.sleep(1.1)
    peer.send(response(b"slow", control("max-age=1")))
    assert [client.read_response().body for client in crowd.all] == [b"slow"] * 6
    assert len(crowd.app.requests) == 1


@pytest.mark.parametrize("is_chunked", [False, True], ids=["length", "chunks"])
def test_waiters_get_each_piece_as_it_arrives_even_if_they_come_late(start_crowd, is_chunked):
    def expect(client, piece):
        received = b""
        while len(received) < len(piece):
            received += next(streams[client])
        assert received == piece

    def join(client):
        streams[client] = client.body_pieces(client.read_head())

    pieces, streams = [b"first", SMALL, b"x", LARGE, b"last"], {}
    framing = {"Transfer-Encoding": "chunked"} if is_chunked else {"Content-Length": len(b"".join(pieces))}
    crowd = start_crowd()
    early, late = [crowd.neighbours[0], crowd.distant[0]], [crowd.neighbours[1], *crowd.distant[1:]]
    peer = crowd.gather(early).send(response(None, {**FRESH, **framing}))
    for count, piece in enumerate(pieces, 1):
        peer.send(chunked(piece, end=False) if is_chunked else piece)
        for client in list(streams) or [crowd.first, *early]:
            if count == 1:
                join(client)
            expect(client, piece)
        if count in (2, 3, 4):
            join(client := late.pop().begin())
            expect(client, b"".join(pieces[:count]))
    peer.send(chunked() if is_chunked else b"")
    assert [list(stream) for stream in streams.values()] == [[]] * 6
    assert crowd.proxy.get().body == b"".join(pieces) and len(crowd.app.requests) == 1


def test_each_waiter_has_its_own_range_and_condition(start_crowd):
    crowd = start_crowd()
    peer = crowd.gather([])
    ranged, conditional, _ = crowd.distant
    ranged.begin("GET", "/", {"Range": "bytes=2-4"})
    conditional.begin("GET", "/", {"If-None-Match": '"v1"'})
    wait_for_active(crowd.proxy, 3)
    peer.send(response(b"0123456789", {**FRESH, "ETag": '"v1"'}))
    assert (ranged.read_response().body, conditional.read_response().status) == (b"234", 304)
    assert len(crowd.app.requests) == 1


@ONE_LOOP
def test_head_waits_for_a_get(start_crowd):
    crowd = start_crowd()
    peer = crowd.gather([])
    head = crowd.distant[0].begin("HEAD")
    wait_for_active(crowd.proxy, 2)
    crowd.app.script = echo
    peer.send(response(b"0123456789", FRESH))
    assert (head.read_response("HEAD")["Content-Length"], len(crowd.app.requests)) == ("10", 1)


def test_a_waiter_gets_only_its_own_variant(start_crowd):
    fields = {**FRESH, "Vary": "X-A"}
    crowd = start_crowd()
    peer = crowd.gather(fields=lambda number: {"X-A": number % 3})
    crowd.app.script = lambda peer, request: peer.send(response(request["X-A"].encode(), fields))
    peer.send(response(b"0", fields))
    assert [client.read_response().body for client in crowd.all] == [b"0", b"1", b"2"] * 2
    assert sorted(seen["X-A"] for seen in crowd.app.requests) == ["0", "1", "2"]


@ONE_LOOP
def test_a_waiter_gets_no_cookie_of_the_first_client(start_crowd):
    crowd = start_crowd()
    crowd.gather().send(response(b"page", {**control("public, max-age=600"), "Set-Cookie": "session=ann"}))
    assert [client.read_response()["Set-Cookie"] for client in crowd.all] == ["session=ann"] + [None] * 5


@ONE_LOOP
@pytest.mark.parametrize("with_cookie", [0, 1], ids=["the first", "the waiters"])
def test_ttl_shares_nothing_between_waiters_with_and_without_cookies(start_crowd, with_cookie):
    crowd = start_crowd(cache={"ttl": "10m"})
    peer = crowd.gather(fields=lambda number: {"Cookie": "a=1"} if min(number, 1) == with_cookie else {})
    crowd.app.script = replies(response(b"theirs"))
    peer.send(response(b"the first's"))
    assert [client.read_response().body for client in crowd.all] == [b"the first's"] + [b"theirs"] * 5


def test_a_key_that_cannot_be_stored_does_not_queue_until_it_can(start_crowd):
    private = response(b"own", control("private"))
    crowd = start_crowd()
    peer = crowd.gather()
    crowd.app.script = Gate(replies(private))
    peer.send(response(b"the first's", control("private")))
    open_when_full(crowd.app.script, 5)
    assert [client.read_response().body for client in crowd.all] == [b"the first's"] + [b"own"] * 5

    crowd.app.script = Gate(replies(private))
    for client in crowd.all:
        client.begin()
    open_when_full(crowd.app.script, 6)
    assert [verdict(client.read_response()) for client in crowd.all] == ["MISS private"] * 6

    crowd.app.script = numbered()
    assert crowd.first.get().status == crowd.first.ask("PUT", body=b"").status == 200
    crowd.app.script = crowd.backend
    crowd.gather().send(response(b"shared", FRESH))
    assert [client.read_response().body for client in crowd.all] == [b"shared"] * 6


@ONE_LOOP
def test_a_variant_that_cannot_be_stored_does_not_stop_the_others_from_queueing(start_crowd):
    crowd = start_crowd()
    crowd.store_stale({"Vary": "X-A"})
    crowd.first.begin("GET", "/", {"X-A": "own"})
    crowd.backend.take().send(response(b"own", {**control("private"), "Vary": "X-A"}))
    assert verdict(crowd.first.read_response()) == "MISS private"
    peer = crowd.gather()
    assert len(crowd.app.requests) == 3
    peer.send(response(b"new", {**FRESH, "Vary": "X-A"}))
    assert [client.read_response().body for client in crowd.all] == [b"new"] * 6


@ONE_LOOP
def test_a_response_that_is_checked_each_time_does_not_queue(start_crowd):
    crowd = start_crowd()
    crowd.gather([]).send(response(b"page", {**control("no-cache"), "ETag": '"v1"'}))
    crowd.first.read_response()
    crowd.gather([]).send(response(None, status=304))
    crowd.first.read_response()
    crowd.app.script = Gate(replies(response(None, status=304)))
    for client in crowd.all:
        client.begin()
    open_when_full(crowd.app.script, 6)
    assert [client.read_response().body for client in crowd.all] == [b"page"] * 6


def test_after_a_failure_one_waiter_asks_and_after_two_they_all_do(start_crowd):
    crowd = start_crowd(backend={"retries": 0, "eject": "off"})
    hang_up(crowd.gather())
    assert crowd.first.read_response().status == 502
    second = crowd.backend.take()
    wait_for_active(crowd.proxy, 5)
    assert len(crowd.app.requests) == 2
    crowd.app.script = Gate()
    hang_up(second)
    open_when_full(crowd.app.script, 4)
    assert sorted(client.read_response().status for client in crowd.others) == [200] * 4 + [502]


@ONE_LOOP
def test_a_crowd_gets_the_stale_response_if_the_renewal_fails(start_crowd):
    crowd = start_crowd(cache={"stale_if_error": "10m"})
    crowd.store_stale()
    peer = crowd.gather()
    crowd.app.script = replies(response(b"broken", status=503))
    peer.send(response(b"broken", status=503))
    assert [client.read_response().body for client in crowd.all] == [b"old"] * 6


@ONE_LOOP
@pytest.mark.parametrize("has_length", [True, False], ids=["length", "chunks"])
def test_a_crowd_gets_all_of_a_response_that_the_disk_refuses(start_crowd, has_length):
    crowd = start_crowd()
    assert not is_stored(crowd.first, "/")
    shutil.rmtree(*crowd.proxy.state_dir.glob("cache-*"))
    whole = response(LARGE, FRESH)
    if not has_length:
        whole = response(None, {**FRESH, "Transfer-Encoding": "chunked"}) + chunked(LARGE)
    peer = crowd.gather()
    # A waiter that wakes after the failure asks for itself. One that had begun could not go on with this.
    other = noise(len(LARGE), seed=1)
    crowd.app.script = replies(response(other, FRESH))
    peer.send(whole)
    assert all(client.read_response().body in (LARGE, other) for client in crowd.all)
    assert not is_stored(crowd.first, "/")


def test_a_waiter_takes_over_when_the_first_client_leaves(start_crowd):
    crowd = start_crowd()
    crowd.gather()
    began = time.monotonic()
    crowd.first.reset()
    crowd.backend.take().send(response(SMALL, FRESH))
    assert all(client.read_response().body == SMALL for client in crowd.others)
    assert len(crowd.app.requests) == 2 and time.monotonic() - began < AT_ONCE


@BOTH_STORES
def test_a_response_that_has_begun_is_read_to_its_end_for_those_who_stay(start_crowd, body):
    crowd = start_crowd()
    peer = crowd.gather()
    begin_body(peer, body, crowd.all)
    staying = [crowd.neighbours[0], crowd.distant[0]]
    for client in set(crowd.all) - set(staying):
        client.reset()
    wait_for_active(crowd.proxy, 2)
    peer.send(body[START:])
    check_rest(staying, body)
    assert crowd.proxy.get().body == body and len(crowd.app.requests) == 1


def test_a_response_that_nobody_stays_for_is_dropped(start_cache):
    proxy, _ = start_cache(by_hand := ByHand())
    client = proxy.connect().begin()
    begin_body(peer := by_hand.take(), SMALL, [client])
    client.reset()
    wait_until(lambda: peer.socket.fileno() < 0, "proxyd to close the connection", timeout=AT_ONCE)
    assert not is_stored(proxy, "/")


@ONE_LOOP
@pytest.mark.parametrize("waiters_leave_by", [[], [Client.reset] * 2, [Client.close] * 2],
                         ids=["no waiters", "waiters reset", "waiters close"])
def test_a_stalled_response_whose_clients_have_left_holds_up_no_one(start_cache, waiters_leave_by):
    def stalls(peer, request):
        peer.send(response(SMALL, FRESH)[:START - len(SMALL)])
        assert peer.is_closed()
        saw_the_end(peer, request)

    saw_the_end = Gate(lambda peer, _: peer.close(), patience=AT_ONCE)
    proxy, app = start_cache(stalls)
    clients = {proxy.connect(): leave for leave in [Client.close, *waiters_leave_by]}
    for client in clients:
        assert client.begin().read_head().status == 200 and client.read(START) == SMALL[:START]
    for client, leave in clients.items():
        leave(client)
    wait_until(lambda: saw_the_end.held, "proxyd to end the connection", timeout=AT_ONCE)
    app.script = replies(response(SMALL, FRESH))
    reply = proxy.get()
    assert (verdict(reply), reply.body) == (MISS, SMALL)
    saw_the_end.open()


def test_a_first_client_that_half_closes_does_not_end_the_response_for_the_others(start_cache):
    """The backend closes when it sees a FIN."""
    proxy, app = start_cache(by_hand := ByHand())
    with proxy.paused_worker():
        first = proxy.connect().begin()
        first.half_close()
    peer = by_hand.take()
    app.script = replies(response(SMALL, FRESH))
    begin_body(peer, SMALL, [first])
    time.sleep(1.5)  # Without a cache, the FIN would have been passed on by now.
    waiters = [proxy.connect().begin() for _ in range(2)]
    assert all(is_hit(client.read_head()) and client.read(START) == SMALL[:START] for client in waiters)
    peer.send(SMALL[START:])
    check_rest([first, *waiters], SMALL)
    assert proxy.get().body == SMALL and len(app.requests) == 1


@pytest.mark.parametrize("buffered", [True, False], ids=["buffered", "unbuffered"])
def test_a_first_client_that_reads_nothing_holds_up_no_one(start_cache, buffered):
    body = noise(MIB) * 12
    proxy, app = start_cache(replies(response(body, FRESH)), route={"buffer_response": buffered})
    slow = proxy.connect(receive_buffer=64 * KIB).begin()
    assert slow.has_input(within=PATIENCE)
    assert proxy.get().body == body and slow.read_response().body == body and len(app.requests) == 1


def test_a_waiter_takes_over_when_the_worker_dies_before_the_head(start_crowd):
    crowd = start_crowd()
    crowd.gather()
    began = time.monotonic()
    crowd.proxy.kill_worker(crowd.worker)
    crowd.backend.take().send(response(SMALL, FRESH))
    assert all(client.read_response().body == SMALL for client in crowd.distant)
    assert len(crowd.app.requests) == 2 and time.monotonic() - began < AT_ONCE


@BOTH_STORES
@pytest.mark.parametrize("fault", ["the worker dies", "the backend closes"])
def test_waiters_go_on_where_they_were_if(start_crowd, body, fault):
    crowd = start_crowd()
    peer = crowd.gather()
    begin_body(peer, body, crowd.all)
    crowd.app.script = replies(response(body, FRESH))
    if fault == "the worker dies":
        crowd.proxy.kill_worker(crowd.worker)
    else:
        hang_up(peer)
        check_rest(crowd.neighbours, body)
    check_rest(crowd.distant, body)
    assert crowd.distant[0].get().body == body and len(crowd.app.requests) == 2


def test_a_waiter_that_was_given_the_whole_for_its_range_goes_on_with_the_whole(start_crowd):
    def honours_the_range(peer, request):
        part = response(SMALL[5:10], {**FRESH, "Content-Range": f"bytes 5-9/{len(SMALL)}"}, 206)
        peer.send(part if "Range" in request else response(SMALL, FRESH))

    crowd = start_crowd()
    start = response(None, {**FRESH, "Transfer-Encoding": "chunked"}) + chunked(SMALL[:START], end=False)
    crowd.gather([]).send(start)
    crowd.first.read_head()
    ranged = crowd.distant[0].begin("GET", "/", {"Range": "bytes=5-9"})
    head = ranged.read_head()
    assert head.status == 200
    crowd.app.script = honours_the_range
    crowd.proxy.kill_worker(crowd.worker)
    assert b"".join(ranged.body_pieces(head)) == SMALL


@pytest.mark.parametrize("new", [response(b"?" + SMALL[1:], FRESH), response(SMALL + b"more", FRESH),
                                 response(SMALL, FRESH, 404)], ids=["bytes", "length", "status"])
def test_waiters_are_cut_off_if_the_new_response_differs(start_crowd, new):
    crowd = start_crowd()
    begin_body(crowd.gather(), SMALL, crowd.all)
    crowd.app.script = replies(new)
    crowd.proxy.kill_worker(crowd.worker)
    assert all(client.is_closed() for client in crowd.distant)
    crowd.proxy.wait_ready()
    assert new.endswith(crowd.proxy.get().body)


def test_a_fill_that_dies_with_no_waiter_leaves_nothing_behind(start_cache):
    proxy, app = start_cache(by_hand := ByHand())
    client = proxy.connect().begin()
    begin_body(by_hand.take(), LARGE, [client])
    proxy.replace_worker(*proxy.worker_pids())
    assert not is_stored(proxy, "/")
    wait_until(lambda: not entry_files(proxy), "its file to go")
    app.script = replies(response(SMALL, FRESH))
    assert verdict(proxy.get()) == MISS and is_hit(proxy.get())


@ONE_LOOP
def test_a_second_request_joins_after_10_s_and_no_one_waits_past_20_s(start_crowd):
    crowd = start_crowd()
    began = time.monotonic()
    crowd.gather()
    crowd.app.script = Gate()
    crowd.app.wait_for_requests(2)
    assert 9 < time.monotonic() - began < 14
    gate, crowd.app.script = crowd.app.script, echo
    wait_until(lambda: sum(client.has_input() for client in crowd.others) == 4, "the others to be answered")
    assert 19 < time.monotonic() - began < 24 and gate.held == 1
    gate.open()
    assert [client.read_response().status for client in crowd.others] == [200] * 5
