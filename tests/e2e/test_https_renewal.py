"""When a certificate is renewed, and what a renewal leaves alone."""
import concurrent.futures
import ssl
import threading

import pytest
from harness import Client, wait_until
from harness.acme import HANG_UP
from harness.acme_protocol import Answer, problem
from harness.acme_site import DAY, HOUR, MINUTE, unix_time


def two_thirds(issued):
    return issued.start + (issued.end - issued.start) * 2 / 3


def wait_for_thirds(site, issued):
    return site.wait_for_next_attempt(issued.name, two_thirds(issued) - 5, two_thirds(issued) + 5)


def test_a_certificate_is_renewed_with_a_new_key_when_a_third_is_left(acme, start_https, clock):
    site = start_https("a.test", clock=clock)
    old = site.wait_for_certificate("a.test")
    due = wait_for_thirds(site, acme.issued[0])
    clock.move_to(due - HOUR)
    assert site.restart().serial("a.test") == old
    clock.move_to(due)
    new = site.wait_for_certificate("a.test", other_than=old)
    first, second = acme.issued
    assert new == second.serial and acme.calls_to("order")[1].time >= due - 1
    assert first.key.public_numbers() != second.key.public_numbers()
    wait_for_thirds(site, second)


def test_a_renewal_closes_nothing_fails_no_handshake_and_reads_no_config(acme, start_https, clock, io):
    def visit():
        while not done.is_set():
            assert site.fetch("a.test").body == b"hello"

    site = start_https("a.test", clock=clock, io=io, workers=2)
    old = site.wait_for_certificate("a.test")
    wait_until(lambda: {site.serial("a.test") for _ in range(10)} == {old}, "every worker to have it")
    workers, done = site.worker_pids(), threading.Event()
    site.config_path.write_text("listeners: [broken")
    with site.connect_tls("a.test") as client, concurrent.futures.ThreadPoolExecutor() as pool:
        assert client.get(host="a.test").status == 200
        visits = pool.submit(visit)
        try:
            clock.advance(61 * DAY)
            site.wait_for_certificate("a.test", other_than=old)
        finally:
            done.set()
        visits.result()
        site.renew("a.test")
        assert {site.serial("a.test") for _ in range(20)} == {acme.issued[2].serial}
        answer = client.get(host="a.test")
    assert answer.body == b"hello" and answer["Connection"] != "close"
    assert site.worker_pids() == workers and "proxyd.yaml:" not in site.log()


def test_a_session_resumes_across_the_renewal_of_another_name(start_https):
    def visit(session=None):
        with Client(site.tls_port) as client:
            client.socket = context.wrap_socket(client.socket, server_hostname="a.test", session=session)
            assert client.get(host="a.test").status == 200
            return client.socket.session, client.socket.session_reused

    site = start_https("a.test", "b.test")
    site.wait_for_certificates()
    context = ssl.create_default_context(cafile=site.root)
    session, _ = visit()
    site.renew("b.test")
    assert visit(session)[1]


def test_renew_changes_only_its_name_and_gives_the_reason_for_a_failure(acme, start_https):
    site = start_https("a.test", "b.test")
    old = site.wait_for_certificates()
    site.renew("a.test")
    new = site.serial("a.test")
    assert new == acme.issued[2].serial and site.serial("b.test") == old["b.test"]

    acme.on("order", problem("rejectedIdentifier", "policy forbids this name"))
    result = site.renew("a.test", check=False)
    assert result.returncode == 1 and "policy forbids this name" in result.stderr
    assert site.entry("a.test")["state"] == "failing" and site.serial("a.test") == new

    result = site.renew("unknown.test", check=False)
    assert result.returncode == 1 and "unknown.test" in result.stderr
    assert not acme.calls_to("order", "unknown.test")


def test_renew_joins_an_order_in_progress(acme, start_https):
    held = acme.hold("finalize")
    site = start_https("a.test")
    held.wait()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        renewals = [pool.submit(site.renew, "a.test") for _ in range(3)]
        assert not concurrent.futures.wait(renewals, 1).done
        assert site.entry("a.test")["state"] == "pending" and len(acme.orders) == 1
        held.release()
        assert [renewal.result().returncode for renewal in renewals] == [0] * 3
    assert site.fetch("a.test").body == b"hello"


def test_each_name_is_renewed_at_its_own_moment_in_the_suggested_window(acme, start_https, clock):
    acme.offers_ari = True
    site = start_https("a.test", "b.test", "c.test", "d.test", clock=clock)
    old = site.wait_for_certificates()
    clock.advance(MINUTE)
    due = {each.name: site.wait_for_next_attempt(each.name, each.start + 72 * DAY, each.start + 81 * DAY)
           for each in acme.issued}
    assert max(due.values()) - min(due.values()) > MINUTE
    site.restart()
    assert {name: site.wait_for_next_attempt(name, at, at) for name, at in due.items()} == due
    clock.move_to(max(due.values()))
    for name in site.names:
        site.wait_for_certificate(name, other_than=old[name])
        replaced = [order.request.get("replaces") for order in acme.orders_for(name)]
        assert replaced == [None, acme.issued_for(name)[0].id]


@pytest.mark.parametrize("retry_after, interval", [(None, 6 * HOUR), (2 * HOUR, 2 * HOUR)])
def test_a_window_that_moves_into_the_past_is_seen_at_the_next_look(acme, start_https, clock, retry_after,
                                                                    interval):
    acme.offers_ari, acme.ari_retry_after = True, retry_after
    site = start_https("a.test", clock=clock)
    old = site.wait_for_certificate("a.test")
    clock.advance(MINUTE)
    site.wait_for_next_attempt("a.test", site.now() + 71 * DAY, site.now() + 81 * DAY)
    acme.windows[old] = (site.now() - 2 * HOUR, site.now() - HOUR)
    clock.advance(interval - 10 * MINUTE)
    site.restart()
    assert site.ctl("certificates").returncode == 0 and len(acme.calls_to("renewal_info")) == 1
    clock.advance(20 * MINUTE)
    assert site.wait_for_certificate("a.test", other_than=old) == acme.issued[1].serial


def test_an_order_is_sent_again_without_replaces_if_that_is_refused(acme, start_https):
    acme.offers_ari = True
    site = start_https("a.test")
    site.wait_for_certificates()
    acme.on("order", problem("alreadyReplaced", status=409), times=1)
    site.renew("a.test")
    assert [call.payload.get("replaces") for call in acme.calls_to("order")] == [
        None, acme.issued[0].id, None]


def test_useless_renewal_information_leaves_the_rule_of_thirds(acme, start_https, clock):
    def window(start, end):
        return Answer({"suggestedWindow": {"start": start, "end": end}})

    answers = {"down.test": problem("serverInternal", status=500), "unknown.test": Answer(status=404),
               "silent.test": HANG_UP, "text.test": Answer(b"<html>"), "types.test": window(1, None),
               "dates.test": window("soon", "later"),
               "backwards.test": window("2021-01-02T00:00:00Z", "2021-01-01T00:00:00Z")}
    acme.offers_ari = True
    for name, answer in answers.items():
        acme.on("renewal_info", answer, name)
    site = start_https(*answers, clock=clock)
    old = site.wait_for_certificates()
    clock.advance(MINUTE)
    for name in answers:
        acme.wait_for_calls("renewal_info", name=name)
    for issued in list(acme.issued):
        wait_for_thirds(site, issued)
    assert site.wait_for_certificates() == old and len(acme.calls_to("renewal_info")) <= 4 * len(answers)
    clock.advance(61 * DAY)
    assert all(site.wait_for_certificate(name, other_than=old[name]) for name in answers)


def test_a_window_after_the_expiry_does_not_let_the_certificate_lapse(acme, start_https, clock):
    acme.offers_ari = True
    acme.on("renewal_info", Answer({"suggestedWindow": {"start": "2999-01-01T00:00:00Z",
                                                        "end": "2999-01-02T00:00:00Z"}}))
    site = start_https("a.test", clock=clock)
    old = site.wait_for_certificate("a.test")
    clock.advance(MINUTE)
    acme.wait_for_calls("renewal_info")
    clock.move_to(acme.issued[0].end - HOUR)
    assert site.wait_for_certificate("a.test", other_than=old) == acme.issued[1].serial


def test_certificates_that_are_due_on_arrival_cause_no_loop(acme, start_https, clock):
    acme.certify = lambda order, key: acme.issuer.certify(order.name, key, acme.now() - 80 * DAY,
                                                          acme.now() + 10 * DAY)
    site = start_https("a.test", clock=clock)
    last = acme.wait_for_calls("certificate", 2)[-1]
    due = site.wait_for_next_attempt("a.test", last.time + MINUTE - 2, last.time + 10 * DAY)
    site.restart().wait_for_next_attempt("a.test", due, due)
    assert len(acme.orders) == 2 and site.serial("a.test") == acme.issued[1].serial


def test_a_new_profile_applies_from_the_next_renewal(acme, start_https):
    acme.profiles = {"classic": 90 * DAY, "shortlived": 160 * HOUR}
    site = start_https("a.test", acme={"profile": "classic"})
    old = site.wait_for_certificate("a.test")
    site.reload({"acme": {"profile": "shortlived"}})
    assert site.serial("a.test") == old
    site.renew("a.test")
    assert [order.request["profile"] for order in acme.orders] == ["classic", "shortlived"]
    wait_for_thirds(site, acme.issued[1])

    site.reload({"acme": {"profile": "unheard-of"}})
    result = site.renew("a.test", check=False)
    assert result.returncode == 1 and "profile" in result.stderr and len(acme.orders) == 2


def test_a_certificate_serves_while_renewals_fail_but_not_once_it_has_expired(acme, start_https, clock):
    site = start_https("a.test", "localhost", clock=clock)
    old = site.wait_for_certificate("a.test")
    acme.on("order", problem("serverInternal", status=500))
    clock.move_to(acme.issued[0].end - HOUR)
    assert site.wait_for_failure("a.test")["state"] == "failing"
    assert site.serial("a.test") == old == site.restart().serial("a.test")

    clock.advance(2 * HOUR)
    site.wait_for_entry("a.test", lambda entry: entry["state"] == "failed", "to expire")
    wait_until(lambda: site.shown("a.test") is None, "the certificate to be withdrawn")
    assert site.restart().shown("a.test") is None

    acme.behave()
    clock.advance(2 * HOUR)
    site.wait_for_certificate("a.test", other_than=old)
    entry = site.entry("a.test")
    assert (entry["failures"], entry["error"], unix_time(entry["not_after"])) == (0, None, acme.issued[1].end)
