"""What real authorities do that RFC 8555 would not lead one to expect."""
import pytest
from harness import response, wait_until
from harness.acme_protocol import problem
from harness.acme_site import DAY, HOUR, MINUTE, unix_time

MISSING = problem("malformed", "not found", 404)


def until_certified(site, clock, name):
    """Moves the clock past each wait."""
    def is_valid():
        entry = site.entry(name)
        if entry["error"] and unix_time(entry["next_attempt"]) > clock.now():
            clock.move_to(unix_time(entry["next_attempt"]) + 1)
        return entry["state"] == "valid"

    wait_until(is_valid, f"{name} to be certified")


@pytest.mark.parametrize("step", ["authorization", "finalize", "certificate"])
def test_a_404_from_a_lagging_replica_costs_no_order(acme, start_https, clock, step):
    acme.on(step, MISSING, times=1)
    until_certified(start_https("a.test", clock=clock), clock, "a.test")
    assert (len(acme.orders), len(acme.issued)) == (1, 1)


@pytest.mark.parametrize("answer", [MISSING, problem("unauthorized", status=403)], ids=["404", "403"])
def test_certificates_that_keep_going_missing_are_ordered_only_twice(acme, start_https, clock, answer):
    acme.on("certificate", answer)
    site, start = start_https("a.test", clock=clock), clock.now()
    while clock.now() < start + HOUR:
        clock.move_to(unix_time(site.wait_for_failure("a.test")["next_attempt"]) + 1)
    site.wait_for_failure("a.test")
    assert len(acme.issued) == 2
    acme.behave()
    site.renew("a.test")
    assert site.serial("a.test") == acme.issued[1].serial


def test_an_order_that_is_not_ready_because_it_is_valid_is_downloaded(acme, start_https):
    acme.on("finalize", lambda call: call.proceed() and problem("orderNotReady", "it is valid", 403), times=1)
    assert start_https("a.test").wait_for_certificate("a.test") == acme.issued[0].serial


def test_an_order_that_was_issued_before_a_long_stop_is_downloaded(acme, start_https, clock):
    held = acme.hold("certificate", times=1)
    site = start_https("a.test", clock=clock)
    held.wait()
    site.kill()
    held.release()
    clock.advance(2 * DAY)
    acme.on("poll", problem("serverInternal", status=503), times=1)
    until_certified(site.start(), clock, "a.test")
    assert len(acme.issued) == 1


def test_a_challenge_that_stays_pending_with_an_error_is_answered_again(acme, start_https):
    """step-ca does this."""
    def fails_and_stays_pending(call):
        answer = call.proceed()
        for challenge in answer.body["challenges"]:
            challenge["error"] = problem("connection", "could not connect").body
        return answer

    acme.on("challenge", lambda call: problem("malformed"), times=2)
    acme.on("authorization", fails_and_stays_pending, times=3)
    start_https("a.test").wait_for_certificate("a.test")
    assert len(acme.orders) == 1 and len(acme.calls_to("challenge")) == 3


def test_an_authority_that_is_busy_for_every_name_is_left_alone(acme, start_https):
    acme.on("order", problem("rateLimited", "busy", 503, retry_after=10 * MINUTE))
    site = start_https(*(f"n{number}.test" for number in range(100)))
    wait_until(lambda: all(entry["error"] for entry in site.entries().values()), "every name to wait")
    assert len(acme.calls_to("order")) < 50
    assert min(unix_time(entry["next_attempt"])
               for entry in site.entries().values()) > site.now() + 9 * MINUTE


def test_a_short_lived_certificate_is_retried_before_it_expires(acme, start_https, clock):
    acme.lifetime = 12 * HOUR
    site = start_https("a.test", clock=clock)
    site.wait_for_certificate("a.test")
    acme.blocked = {"a.test"}
    clock.advance(8 * HOUR + MINUTE)
    while (due := unix_time(site.wait_for_failure("a.test")["next_attempt"])) < acme.issued[0].end:
        clock.move_to(due + 1)
    assert due < acme.issued[0].end + 30 * MINUTE and clock.now() > acme.issued[0].end - 30 * MINUTE


def test_the_window_is_still_watched_after_a_renewal_by_hand_has_failed(acme, start_https, clock):
    acme.offers_ari = True
    site = start_https("a.test", clock=clock)
    site.wait_for_certificate("a.test")
    acme.wait_for_calls("renewal_info")
    acme.on("order", problem("rateLimited", status=429, retry_after=2 * DAY))
    assert site.renew("a.test", check=False).returncode == 1
    clock.advance(7 * HOUR)
    acme.wait_for_calls("renewal_info", 2)


def test_an_account_that_exists_needs_no_binding(acme, start_https):
    site = start_https("a.test")
    site.wait_for_certificate("a.test")
    site.kill()
    site.stored("*/account.json").unlink()
    acme.eab = {"id": b"now required"}
    site.start().renew("a.test")
    assert len(acme.accounts) == 1


def test_one_renewal_by_hand_costs_one_certificate_though_a_replica_lags(acme, start_https, clock):
    site = start_https("a.test", clock=clock)
    site.wait_for_certificate("a.test")
    acme.on("certificate", MISSING, times=2)
    assert site.renew("a.test", check=False).returncode == 1
    until_certified(site, clock, "a.test")
    assert len(acme.issued) == 2


@pytest.mark.parametrize("answer", [response(b"<html>", status=403), problem("unauthorized", status=403)],
                         ids=["page", "problem"])
def test_an_issued_order_outlasts_a_refusal_to_show_it(acme, start_https, clock, answer):
    acme.on("certificate", problem("serverInternal", status=500), times=1)
    site = start_https("a.test", clock=clock)
    site.wait_for_failure("a.test")
    acme.on("poll", answer, times=1)
    until_certified(site, clock, "a.test")
    assert len(acme.issued) == 1


@pytest.mark.parametrize("by_hand", [False, True])
def test_one_broken_order_does_not_let_a_certificate_expire(acme, start_https, clock, by_hand):
    acme.lifetime = DAY
    acme.on("finalize",
            lambda call: problem("serverInternal", status=500) if call.order.number == 1 else call.proceed())
    site = start_https("a.test", clock=clock)
    site.wait_for_certificate("a.test")
    clock.advance(17 * HOUR)
    site.wait_for_failure("a.test")
    if by_hand:
        site.renew("a.test")
    else:
        clock.advance(4 * HOUR)
        until_certified(site, clock, "a.test")
    assert len(acme.issued) == 2 and clock.now() < acme.issued[0].end


def test_an_authority_that_refuses_is_asked_again_before_the_expiry(acme, start_https, clock):
    acme.lifetime = DAY
    site = start_https("a.test", clock=clock)
    site.wait_for_certificate("a.test")
    site.kill()
    acme.on("directory", problem("unauthorized", status=403))
    clock.move_to(acme.issued[0].end - 30)
    site.start().wait_for_next_attempt("a.test", acme.issued[0].end - 25, acme.issued[0].end)
    assert site.entry("a.test")["state"] == "failing"


@pytest.mark.parametrize("by_hand", [False, True])
def test_downloads_that_keep_failing_do_not_use_up_the_weekly_limit(acme, start_https, clock, by_hand):
    acme.lifetime = DAY
    site = start_https("a.test", clock=clock)
    site.wait_for_certificate("a.test")
    acme.on("certificate", problem("serverInternal", status=500))
    clock.advance(17 * HOUR)
    for _ in range(8):
        site.wait_for_failure("a.test")
        if by_hand:
            assert site.renew("a.test", check=False).returncode == 1
        else:
            clock.advance(HOUR + MINUTE)
    site.wait_for_failure("a.test")
    assert len(acme.issued) == 3


def test_a_renewal_by_hand_keeps_an_order_that_has_got_further(acme, start_https, clock):
    acme.on("authorization", problem("serverInternal", status=500), times=1)
    site = start_https("a.test", clock=clock)
    site.wait_for_failure("a.test")
    acme.on("certificate", MISSING, times=1)
    site.renew("a.test", check=False)
    until_certified(site, clock, "a.test")
    assert len(acme.issued) == 1
