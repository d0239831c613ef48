"""A stale response is sent while it is renewed, or when the backend fails."""
import pytest
from harness import LOOP_DISPATCH, Gate, replies, response, wait_until
from harness.caching import (FRESH, STALE, ByHand, by_target, control, is_hit, let_pass, numbered, telling,
                             verdict)
from harness.http2_fixtures import ONE_LOOP
from harness.queues import alternating_clients

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

UPDATING, IN_PLACE_OF_ERROR = "UPDATING stale_while_revalidate", "STALE stale_if_error"
FAILS = replies(response(b"broken", status=500))


def wait_for_hit(proxy):
    return wait_until(lambda: is_hit(reply := proxy.get()) and reply, "the response to be renewed")


@pytest.mark.parametrize("answer, body", [(response(b"new", FRESH), b"new"),
                                          (response(None, FRESH, 304), b"answer 1")], ids=["200", "304"])
def test_a_crowd_is_answered_at_once_while_one_request_renews(start_cache, answer, body):
    proxy, app = start_cache(numbered(STALE), {"stale_while_revalidate": "10m"}, workers=2)
    clients = alternating_clients(proxy, 4)
    clients[0].get()
    app.script = gate = Gate(replies(answer))
    for client in clients:
        reply = client.get()
        assert (verdict(reply), reply.body) == (UPDATING, b"answer 1") and int(reply["Age"]) >= 100
    proxy.close_clients()
    assert app.wait_for_requests(2)[1]["If-None-Match"] == '"v1"'
    gate.open()
    assert wait_for_hit(proxy).body == body and len(app.requests) == 2


@ONE_LOOP
@pytest.mark.parametrize("method, fields", [("HEAD", {}), ("GET", {"Range": "bytes=0-1"}),
                                            ("GET", {"If-None-Match": '"other"'})], ids=str)
def test_the_background_request_asks_for_the_whole_response(start_cache, method, fields):
    proxy, app = start_cache(numbered(STALE), {"stale_while_revalidate": "10m"},
                             route={"request_headers": {"set": {"X-Route": "own"}}})
    proxy.get()
    app.script = replies(response(b"new", FRESH))
    assert verdict(proxy.ask(method, "/", fields)) == UPDATING
    seen = app.wait_for_requests(2)[1]
    assert (seen.method, seen["Range"], seen["If-None-Match"]) == ("GET", None, '"v1"')
    assert (seen["Host"], seen["X-Route"]) == ("example.test", "own")
    assert wait_for_hit(proxy).body == b"new"


def test_a_failed_renewal_keeps_the_response_and_is_tried_again(start_cache):
    proxy, app = start_cache(numbered(STALE), {"stale_while_revalidate": "10m"})
    proxy.get()
    app.script = FAILS

    def was_tried_again():
        assert proxy.get().body == b"answer 1"
        return len(app.requests) >= 3

    wait_until(was_tried_again)
    app.script = replies(response(b"new", FRESH))
    assert wait_for_hit(proxy).body == b"new"


def test_a_renewal_that_stalls_in_mid_body_holds_up_no_one(start_cache):
    proxy, app = start_cache(numbered(STALE), {"stale_while_revalidate": "10m"})
    proxy.get()
    app.script = held = ByHand()
    assert verdict(proxy.get()) == UPDATING
    peer = held.take().send(response(b"new page", FRESH)[:-4])
    # Each request is a turn of the loop, so the later ones come after the new head.
    for reply in (proxy.get() for _ in range(5)):
        assert (verdict(reply), reply.body) == (UPDATING, b"answer 1")
    peer.send(b"page")
    assert wait_for_hit(proxy).body == b"new page" and len(app.requests) == 2


def test_a_renewal_whose_worker_dies_is_taken_over(start_cache):
    proxy, app = start_cache(numbered(STALE), {"stale_while_revalidate": "10m"})
    proxy.get()
    app.script = held = ByHand()
    assert verdict(proxy.get()) == UPDATING
    held.take()
    app.script = replies(response(b"new", FRESH))
    proxy.replace_worker(*proxy.worker_pids())
    assert wait_for_hit(proxy).body == b"new"


@ONE_LOOP
@pytest.mark.parametrize("setting, used", [("stale_while_revalidate", UPDATING),
                                           ("stale_if_error", IN_PLACE_OF_ERROR)])
def test_how_stale_a_response_may_be(start_cache, setting, used):
    """Each response has been stale for 40 s."""
    directive = setting.replace("_", "-")
    cases = {"/long/plain": ("", True), "/short/plain": ("", False), "/unset/plain": ("", False),
             "/unset/own": (f"{directive}=600", True), "/short/own": (f"{directive}=600", True),
             "/long/own": (f"{directive}=30", False),
             **{f"/long/{each}": (each, False)
                for each in ("must-revalidate", "proxy-revalidate", "no-cache", "s-maxage=60")}}
    table = {target: {**STALE, **control(f"max-age=60, {more}")} for target, (more, _) in cases.items()}
    proxy, app = start_cache(by_target(table), routes=[telling(path="/long", cache={setting: "10m"}),
                                                       telling(path="/short", cache={setting: "30s"})])
    assert all(proxy.get(target).status == 200 for target in cases)
    app.script = FAILS
    found = {target: proxy.get(target) for target in cases}
    assert {target: (verdict(reply) == used, reply.body) for target, reply in found.items()} == {
        target: (is_used, b"answer 1" if is_used else b"broken") for target, (_, is_used) in cases.items()}


@ONE_LOOP
def test_a_response_with_no_validator_is_used_while_stale_too(start_cache, clock):
    proxy, app = start_cache(cache={"stale_if_error": "1h"}, launch={"env": clock.env})
    proxy.get()
    app.script = FAILS
    let_pass(proxy, clock, 600 + 3500)
    assert verdict(proxy.get()) == IN_PLACE_OF_ERROR
    let_pass(proxy, clock, 101)
    assert proxy.get().status == 500


@ONE_LOOP
def test_which_statuses_are_errors(start_cache):
    proxy, app = start_cache(numbered(STALE), {"stale_if_error": "10m"})
    found = {}
    for status in (500, 502, 503, 504, 501, 404, 403):
        app.script = numbered(STALE)
        proxy.get(f"/{status}")
        app.script = replies(response(b"broken", FRESH, status))
        found[status] = [proxy.get(f"/{status}").status for _ in range(2)]
    assert found == {status: [status if status in (501, 404, 403) else 200] * 2 for status in found}


@pytest.mark.parametrize("fault", ["refuses", "closes", "is silent", "is overloaded"])
def test_a_stale_response_stands_in_for_a_backend_that(start_cache, fault):
    proxy, app = start_cache(numbered(STALE), {"stale_if_error": "10m"},
                             backend={"retries": 0, "slots": 1, "queue": {"size": 0}})
    proxy.get()
    app.script = replies(b"", close=True) if fault == "closes" else Gate()
    if fault == "refuses":
        app.close()
    elif fault == "is silent":
        proxy.reload({"backends": {"app": {"response_timeout": "100ms"}}})
    elif fault == "is overloaded":
        proxy.connect().begin("POST", "/busy")
        app.wait_for_requests(2)
    reply = proxy.get()
    assert (verdict(reply), reply.status, reply.body) == (IN_PLACE_OF_ERROR, 200, b"answer 1")
    assert reply.proxy_error is None and proxy.get("/missing").status in (502, 503, 504)
