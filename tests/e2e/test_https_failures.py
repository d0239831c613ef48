"""An authority that is down, refuses, or talks nonsense."""
import email.utils
import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import SANITIZED, peak_rss, response, wait_until
from harness.acme import ACCOUNT_STEPS, HANG_UP, ORDER_STEPS
from harness.acme_protocol import Answer, problem
from harness.acme_site import DAY, HOUR, MINUTE, routes_for, unix_time
from harness.certificates import Authority

HOSTILE = "sorry\r\n2030-01-01T00:00:00 [error] forged\x1b[2J\x9b\0\"\\ {} %s %n " + "long " * 5000


def with_wrong_types(call):
    answer = call.proceed()
    members = answer.body if isinstance(answer.body, dict) else {}
    return Answer({name: [7] for name in members}, answer.status, {"Replay-Nonce": None})


NONSENSE = {
    "silence": HANG_UP,
    "not-http": b"\0\xffSSH-2.0\r\n\r\n",
    "cut-short": response(b'{"status": ', {"Content-Length": 100}),
    "gateway": response(b"<html>Bad \xff Gateway</html>", status=502),
    "html": response(b"<html>Welcome</html>"),
    "deep": response(b"[" * 50_000),
    "huge": response(b'{"status": "' + b"x" * (32 << 20) + b'"}'),
    "types": with_wrong_types,
}


def waits(site, clock, name, count):
    """The waits after so many failures in a row. The clock is moved to the end of each but the last."""
    found = []
    for _ in range(count):
        due = unix_time(site.wait_for_failure(name)["next_attempt"])
        found.append(due - site.now())
        if len(found) < count:
            clock.move_to(due)
    return found


def about(seconds):
    return pytest.approx(seconds, rel=0.1, abs=4)


def test_the_daemon_serves_while_the_authority_is_down_and_catches_up(acme, start_https, clock):
    acme.close()
    site = start_https("a.test", "localhost", clock=clock)
    assert site.fetch("localhost", root=site.store / "local/root.pem").body == b"hello"
    entry = site.wait_for_failure("a.test")
    assert (entry["state"], entry["error"]["type"], entry["serial"]) == ("failed", "unreachable", None)
    assert unix_time(entry["next_attempt"]) < site.now() + 10 and site.shown("a.test") is None
    acme.start()
    clock.advance(MINUTE)
    assert site.wait_for_certificate("a.test") == acme.issued[0].serial


def test_an_authority_that_is_not_trusted_is_told_nothing(acme, start_https, folder):
    site = start_https("a.test", acme={"ca": str(Authority(folder).cert)})
    error = site.wait_for_failure("a.test")["error"]
    assert error["type"] == "unreachable" and "certificate" in error["message"] and not acme.calls


def test_a_failure_is_told_everywhere_and_forgotten_after_a_success(acme, start_https):
    def failing():
        return {name: value for name, value in site.metrics().items() if "certificate_failures" in name}

    acme.blocked = {"bad.test"}
    site = start_https("bad.test", "good.test")
    site.wait_for_certificate("good.test")
    entry = site.wait_for_failure("bad.test")
    error = entry["error"]
    assert (entry["state"], error["type"]) == ("failed", "connection") and error["advice"]
    site.wait_for_log(r"bad\.test.*likely firewall problem.*check that .*port 443")
    for text in (site.ctl("status").stdout, site.ctl("certificates").stdout):
        for part in ("bad.test", "likely firewall problem", error["advice"]):
            assert part in text
    wanted = {'proxyd_certificate_failures{name="bad.test",error="connection"}': entry["failures"]}
    wait_until(lambda: failing() == wanted, "the failure in the metrics")
    metrics = site.metrics()
    assert [metrics[f'proxyd_automatic_certificates{{state="{state}"}}']
            for state in ("valid", "failed")] == [1, 1]
    expiry = metrics['proxyd_certificate_expiry_timestamp_seconds{name="good.test",file=""}']
    assert expiry == acme.issued[0].end

    acme.blocked = set()
    site.renew("bad.test")
    wait_until(lambda: not failing(), "the failure to leave the metrics")
    assert site.entry("bad.test")["error"] is None


def test_failed_validations_wait_longer_and_longer_and_take_the_kinds_in_turn(acme, start_https, clock):
    acme.blocked = {"a.test"}
    site = start_https("a.test", clock=clock)
    minutes = [1, 10, 30, 60, 120, 240, 360, 360, 360]
    assert waits(site, clock, "a.test", 9) == [about(each * MINUTE) for each in minutes]
    assert [kind for _, kind, _ in acme.validations] == ["http-01", "tls-alpn-01"] * 5


def test_a_server_error_doubles_the_wait_and_the_same_order_goes_on(acme, start_https, clock):
    acme.on("finalize", problem("serverInternal", status=500), times=4)
    site = start_https("a.test", clock=clock)
    assert waits(site, clock, "a.test", 4) == [about(each) for each in (5, 10, 20, 40)]
    clock.advance(MINUTE)
    site.wait_for_certificates()
    assert len(acme.orders) == len(acme.validations) == 1


def test_an_order_that_the_authority_has_forgotten_is_replaced(acme, start_https, clock):
    def forgetful(call):
        return problem("malformed", "no such order", 404) if call.order.number == 0 else call.proceed()

    acme.on("finalize", problem("serverInternal", status=500), times=1)
    site = start_https("a.test", clock=clock)
    site.wait_for_failure("a.test")
    site.kill()
    for step in ORDER_STEPS[1:]:
        acme.on(step, forgetful)
    site.start()
    wait_until(lambda: clock.advance(10) or acme.issued, "another order")
    assert site.wait_for_certificate("a.test") == acme.orders[-1].issued.serial


def test_a_wait_outlasts_restarts_and_reloads_but_not_new_settings(acme, start_https):
    acme.on("order", problem("rejectedIdentifier"), "a.test", times=1)
    site = start_https("a.test")
    before = site.wait_for_failure("a.test")
    site.restart().reload({"routes": routes_for("a.test", "b.test")})
    site.wait_for_certificate("b.test")
    assert site.entry("a.test") == before and len(acme.calls_to("order", "a.test")) == 1
    site.reload({"acme": {"email": "admin@a.test"}})
    site.wait_for_certificates()


@pytest.mark.parametrize("step, form", [("order", "seconds"), ("order", "date"), ("finalize", "seconds"),
                                        ("account", "date"), ("directory", "seconds")])
def test_nothing_ends_a_retry_after(acme, start_https, clock, step, form):
    end = int(clock.now()) + 3 * HOUR
    retry_after = 3 * HOUR if form == "seconds" else email.utils.formatdate(end, usegmt=True)
    acme.on(step, problem("rateLimited", "too many already", 429, retry_after), times=1)
    site = start_https("a.test", clock=clock)
    assert site.wait_for_failure("a.test")["error"]["type"] == "rateLimited"
    due = site.wait_for_next_attempt("a.test", end - 1, end + MINUTE)

    clock.move_to(due - 5 * MINUTE)
    site.restart().reload()
    site.reload({"acme": {"email": "admin@a.test"}})
    result = site.renew("a.test", check=False)
    assert result.returncode == 1 and "too many already" in result.stderr
    assert len(acme.calls_to(step)) == 1 and not acme.issued

    clock.move_to(due)
    assert site.wait_for_certificate("a.test") == acme.issued[0].serial


def test_an_odd_retry_after_gives_a_sensible_wait_and_holds_up_no_other_name(acme, start_https):
    too_long = {"year.test": 365 * DAY, "far.test": "Fri, 31 Dec 9999 23:59:59 GMT"}
    useless = {"zero.test": 0, "minus.test": -5, "word.test": "soon", "vast.test": "9" * 30,
               "past.test": "Thu, 01 Jan 1970 00:00:00 GMT"}
    for name, retry_after in {**too_long, **useless}.items():
        acme.on("order", problem("rateLimited", status=429, retry_after=retry_after), name)
    site = start_https(*too_long, *useless)
    due = {name: unix_time(site.wait_for_failure(name)["next_attempt"]) for name in site.names}
    assert all(abs(due[name] - site.now() - 7 * DAY) < MINUTE for name in too_long), due
    assert max(due.values()) < site.now() + 7 * DAY + MINUTE
    site.reload({"routes": routes_for(*site.names, "good.test")})
    site.wait_for_certificate("good.test")
    assert all(len(acme.calls_to("order", name)) <= 3 for name in site.names)


def test_a_poll_waits_for_its_retry_after(acme, start_https):
    def patiently(call):
        answer = call.proceed()
        answer.fields["Retry-After"] = 2
        return answer

    acme.is_slow = True
    acme.on("finalize", patiently)
    start_https("a.test").wait_for_certificates()
    assert acme.calls_to("poll")[-1].time - acme.calls_to("finalize")[0].time > 1.9


def test_names_that_hang_at_each_step_delay_no_other(acme, start_https):
    acme.is_slow = True
    holds = {f"{step}.test": acme.hold(step, f"{step}.test") for step in ORDER_STEPS}
    site = start_https(*holds)
    for hold in holds.values():
        hold.wait()
    site.reload({"routes": routes_for(*holds, "good.test")})
    site.wait_for_certificate("good.test")
    assert {site.entry(name)["state"] for name in holds} == {"pending"}
    assert [site.shown(name) for name in holds] == [None] * len(holds)
    acme.behave()
    site.wait_for_certificates()
    assert len(acme.orders) == len(holds) + 1


@pytest.mark.parametrize("step", ACCOUNT_STEPS)
def test_nonsense_while_opening_the_account_is_reported_and_outlived(acme, start_https, step):
    acme.on(step, HANG_UP)
    site = start_https("a.test")
    site.wait_for_failure("a.test")
    manager = site.manager_pid()
    for kind, script in NONSENSE.items():
        acme.on(step, script)
        count = len(acme.calls_to(step))
        assert site.renew("a.test", check=False).returncode == 1, kind
        assert site.entry("a.test")["error"]["type"] in ("bad_answer", "unreachable"), kind
        assert len(acme.calls_to(step)) > count, kind
    acme.behave()
    site.renew("a.test")
    assert site.manager_pid() == manager and site.fetch("a.test").body == b"hello"


@pytest.mark.parametrize("step", ORDER_STEPS)
def test_nonsense_during_an_order_is_reported_and_outlived(acme, start_https, clock, step):
    acme.is_slow = step == "poll"
    scripts = {f"{kind}.test": script for kind, script in NONSENSE.items()}
    if step == "challenge":  # A client need not read the body of this answer, if its status is good.
        scripts = {name: scripts[name] for name in ("silence.test", "not-http.test", "gateway.test")}
    for name, script in scripts.items():
        acme.on(step, script, name)
    site = start_https(*scripts, "good.test", clock=clock)
    site.wait_for_certificate("good.test")
    manager = site.manager_pid()
    for name in scripts:
        entry = site.wait_for_failure(name)
        assert entry["error"]["type"] in ("bad_answer", "unreachable", "bad_certificate"), entry
        assert site.shown(name) is None
    assert SANITIZED or peak_rss(manager) < 32 << 20

    acme.behave()
    wait_until(lambda: clock.advance(10) or {each["state"] for each in site.entries().values()} == {"valid"},
               "every name to recover")
    assert site.manager_pid() == manager
    if step != "certificate":
        assert len(acme.issued) == len(site.names)


def test_a_token_that_is_not_base64url_is_refused(acme, start_https):
    def with_token(token):
        def script(call):
            answer = call.proceed()
            for challenge in answer.body["challenges"]:
                challenge["token"] = token
            return answer
        return script

    tokens = {"path.test": "../../index.html", "markup.test": "<script>\r\n", "empty.test": ""}
    for name, token in tokens.items():
        acme.on("authorization", with_token(token), name)
    site = start_https(*tokens)
    assert {site.wait_for_failure(name)["error"]["type"] for name in tokens} == {"bad_answer"}
    assert not acme.calls_to("challenge")


def test_a_secure_authority_cannot_send_the_client_to_a_plain_url(acme, start_https, start_backend):
    def downgrade(call):
        answer = call.proceed()
        answer.body["finalize"] = f"http://{plain.address}/finalize"
        return answer

    plain = start_backend()
    for step in ("order", "poll"):
        acme.on(step, downgrade)
    site = start_https("a.test")
    assert site.wait_for_failure("a.test")["error"]["type"] == "bad_answer" and not plain.peers


def test_hostile_text_from_the_authority_forges_nothing(acme, start_https):
    def invalid(call):
        answer = call.proceed()
        for part in (answer.body, *answer.body["challenges"]):
            part.update(status="invalid", error=problem("dns", HOSTILE).body)
        return answer

    acme.on("order", problem("rejectedIdentifier", HOSTILE), "detail.test")
    acme.on("order", problem(HOSTILE), "type.test")
    acme.on("order", problem("compound", subproblems=[problem("caa", HOSTILE).body, 7]), "parts.test")
    acme.on("authorization", invalid, "challenge.test")
    site = start_https("detail.test", "type.test", "parts.test", "challenge.test")
    errors = {name: site.wait_for_failure(name)["error"] for name in site.names}
    assert "sorry" in errors["detail.test"]["message"] and len(json.dumps(errors)) < 20_000
    wait_until(lambda: sum("certificate_failures" in name for name in site.metrics()) == 4, "the metrics")
    texts = [site.renew("detail.test", check=False).stderr, site.ctl("status").stdout,
             site.ctl("certificates").stdout, site.get("/metrics").body.decode(), site.log()]
    for text in texts:
        assert not set(text) & set("\r\x1b\x9b\0") and "\n2030-01-01" not in text
    site.restart().wait_for_failure("type.test")
    assert not list(site.store.rglob("*.damaged-*"))


def test_a_wrong_certificate_never_replaces_a_good_one(acme, start_https):
    def wrongly(order, key):
        now, other_key = acme.now(), ec.generate_private_key(ec.SECP256R1()).public_key()
        return acme.issuer.certify(*{"key.test": (order.name, other_key, now, now + DAY),
                                     "name.test": ("other.test", key, now, now + DAY),
                                     "expired.test": (order.name, key, now - 2 * DAY, now - DAY),
                                     "early.test": (order.name, key, now + 30 * DAY,
                                                    now + 90 * DAY)}[order.name])

    site = start_https("key.test", "name.test", "expired.test", "early.test")
    old = site.wait_for_certificates()
    acme.certify = wrongly
    for name in site.names:
        assert site.renew(name, check=False).returncode == 1, name
        entry = site.entry(name)
        assert (entry["state"], entry["error"]["type"]) == ("failing", "bad_certificate")
    site.restart()
    assert {name: site.serial(name) for name in site.names} == old and len(acme.issued) == 8
    del acme.certify
    site.renew("key.test")
    assert site.serial("key.test") == acme.issued[-1].serial
