"""How proxyd proves that a name is its own, and opens its account."""
import contextlib
import os

import pytest
from harness import Client, request, wait_until
from harness.acme_challenges import PREFIX, connect_as_validator, passes_http, passes_tls_alpn
from harness.acme_jws import encode
from harness.acme_protocol import problem
from harness.acme_site import HELLO, routes_for
from harness.certificates import Authority
from harness.http2_client import Http2Client
from harness.passwords import HASHES, write_users
from harness.ports import free_port


def kinds(acme):
    return [kind for _, kind, _ in acme.validations]


def test_every_worker_answers_http_before_routes_auth_and_rates(acme, start_https, folder, io):
    held = acme.hold("challenge")
    guarded = {"auth": {"basic": write_users(folder / "users", ann=HASHES["sha1"])}, "rate": "1/m"}
    site = start_https("a.test", io=io, workers=3, clients={"per_ip": {"rate": "1/m", "exempt": []}},
                       route_defaults={**guarded, "deny": "127.0.0.1"},
                       routes=[{"scheme": "http", "close": True}, {"host": "a.test", **HELLO}])
    proof = held.wait().order.proof
    assert all(passes_http(site.port, "a.test", proof) for _ in range(30))
    held.release()
    site.wait_for_certificates()
    assert acme.validations == [("a.test", "http-01", True)]


def test_any_other_request_under_the_challenge_path_is_routed(acme, start_https, start_backend):
    held = acme.hold("challenge")
    site = start_https("a.test", routes=[{"scheme": "http", "backend": start_backend().address},
                                         {"host": "a.test", **HELLO}])
    order = held.wait().order
    own = PREFIX + order.token
    for target in (PREFIX, PREFIX + "certbot", own + "x", own[:-1], own + "/more"):
        assert site.get(target, host="a.test").body == target.encode()
    assert site.get(own, host=f"A.test:{site.port}").body == order.proof.encode()
    with Http2Client(Client(site.port), "http") as client:
        assert client.get(own, host="a.test").body == order.proof.encode()
    held.release()
    site.wait_for_certificates()
    wait_until(lambda: site.get(own, host="a.test").body == own.encode(), "the token to be withdrawn")


def test_every_worker_answers_tls_alpn_and_serves_no_http_there(acme, start_https, start_backend, folder, io):
    held, app = acme.hold("challenge"), start_backend()
    site = start_https("a.test", io=io, workers=3, plain=False,
                       routes=[{"host": "a.test", "backend": app.address}],
                       tls={"client_ca": str(Authority(folder).cert), "unknown_name": "reject"})
    proof = held.wait().order.proof
    assert all(passes_tls_alpn(site.tls_port, "a.test", proof) for _ in range(20))
    assert site.shown("a.test") is None
    with connect_as_validator(site.tls_port, "a.test") as client:
        with contextlib.suppress(OSError):
            client.send(request(host="a.test"))
        assert client.is_closed()
    held.release()
    site.wait_for_certificates()
    assert acme.validations == [("a.test", "tls-alpn-01", True)] and not app.requests


def test_offering_the_challenge_protocol_is_no_way_around_client_ca(start_https, start_backend, folder):
    app = start_backend()
    site = start_https("a.test", tls={"client_ca": str(Authority(folder).cert)},
                       routes=[{"host": "a.test", "backend": app.address}])
    site.wait_for_certificates()
    for name in ("a.test", "other.test"):
        with pytest.raises(OSError), connect_as_validator(site.tls_port, name) as client:
            client.get(host="a.test")
    assert not app.requests


def test_visitors_get_the_old_certificate_while_tls_alpn_is_proved(acme, start_https, clock):
    site = start_https("a.test", plain=False, clock=clock)
    old = site.wait_for_certificate("a.test")
    held = acme.hold("challenge")
    clock.advance(0.7 * acme.lifetime)
    assert passes_tls_alpn(site.tls_port, "a.test", held.wait().order.proof)
    assert site.serial("a.test") == old and site.fetch("a.test").body == b"hello"


def test_each_kind_is_tried_at_once_and_the_one_that_worked_is_remembered(acme, start_https, new_hook):
    acme.blocked = {"dns-01", "http-01"}
    site = start_https("a.test", hook=new_hook())
    site.wait_for_certificates()
    assert kinds(acme) == ["dns-01", "http-01", "tls-alpn-01"]
    site.restart().renew("a.test")
    assert kinds(acme)[3:] == ["tls-alpn-01"]
    acme.blocked = {"dns-01", "tls-alpn-01"}
    site.renew("a.test")
    assert (kinds(acme)[4], kinds(acme)[-1]) == ("tls-alpn-01", "http-01")


def test_only_a_kind_that_the_authority_offers_is_used(acme, start_https):
    acme.offered = ["future-07", "tls-alpn-01"]
    site = start_https("a.test")
    site.wait_for_certificates()
    assert kinds(acme) == ["tls-alpn-01"]
    acme.offered = ["dns-01"]
    assert site.renew("a.test", check=False).returncode == 1
    assert site.entry("a.test")["state"] == "failing" and len(acme.validations) == 1


def test_a_name_that_is_proved_already_needs_no_challenge(acme, start_https):
    acme.reuses_authorizations = True
    site = start_https("a.test")
    site.wait_for_certificates()
    site.renew("a.test")
    assert len(acme.calls_to("challenge")) == 1 and site.serial("a.test") == acme.issued[1].serial


@pytest.mark.parametrize("kind", ["http-01", "tls-alpn-01"])
def test_a_public_address_and_a_long_name_are_certified(acme, start_https, kind):
    acme.offered = [kind]
    long_name = f"{'a' * 63}.{'b' * 63}.{'c' * 63}.{'d' * 56}.test"
    site = start_https("203.0.113.7", long_name)
    site.wait_for_certificates()
    assert site.fetch("203.0.113.7").body == site.fetch(long_name).body == b"hello"


def test_names_share_one_account_which_outlasts_a_restart(acme, start_https):
    site = start_https("a.test", "b.test", "c.test", acme={"email": "admin@a.test"})
    site.wait_for_certificates()
    assert len(acme.calls_to("account")) == 1
    site.restart().renew("a.test")
    assert [account["contact"] for account in acme.accounts.values()] == [["mailto:admin@a.test"]]


def test_an_account_that_the_authority_has_lost_is_opened_again(acme, start_https):
    site = start_https("a.test")
    old = site.wait_for_certificate("a.test")
    acme.accounts.clear()
    site.renew("a.test")
    assert len(acme.accounts) == 1 and site.serial("a.test") not in (old, None)


def test_a_wrong_binding_is_reported_and_a_right_one_ends_the_wait(acme, new_https):
    acme.eab = {"kid-1": b"\xfb\xff" * 16}
    wrong, right = encode(b"wrong" * 8), encode(acme.eab["kid-1"])
    site = new_https("a.test", acme={"eab": {"id": "kid-1", "key": wrong}})
    site.start(env={**os.environ, "EAB_KEY": right})
    assert site.wait_for_failure("a.test")["error"]["type"] == "unauthorized"
    site.wait_for_next_attempt("a.test", acme.calls[-1].time + 50, site.now() + 70)
    site.reload({"acme": {"eab": {"key": "${env:EAB_KEY}"}}})
    site.wait_for_certificates()
    stored = "".join(path.read_text() for path in site.store.rglob("*.json"))
    said = site.log() + site.ctl("status", "--json").stdout + stored
    assert wrong not in said and right not in said


def test_a_bad_nonce_is_retried_at_each_step_but_not_for_ever(acme, start_https):
    for step in ("account", "order", "authorization", "challenge", "finalize", "certificate"):
        acme.on(step, problem("badNonce"), times=2)
    acme.on("order", problem("badNonce"), name="b.test")
    site = start_https("a.test", "b.test")
    site.wait_for_certificate("a.test")
    assert len(acme.orders) == 1 and site.entry("a.test")["failures"] == 0
    assert site.wait_for_failure("b.test")["error"]["type"] == "badNonce"
    assert len(acme.calls_to("order", "b.test")) < 50


def test_an_authority_on_loopback_may_be_plain(new_https, start_acme):
    site = new_https("a.test").use(start_acme(scheme="http")).start()
    site.wait_for_certificates()
    assert site.fetch("a.test").body == b"hello"


def test_the_authority_is_resolved_like_a_backend_and_no_proxy_is_used(new_https, start_acme, start_dns):
    dns = start_dns({"ca.test": ["127.0.0.1"]})
    site = new_https("a.test", dns={"servers": [dns.address]}).use(start_acme(host="ca.test"))
    nowhere = f"http://127.0.0.1:{free_port()}"
    site.start(env={**os.environ, "HTTPS_PROXY": nowhere, "https_proxy": nowhere}).wait_for_certificates()
    assert dns.count("ca.test") > 0 and site.fetch("a.test").body == b"hello"


def test_a_client_never_causes_an_order(acme, start_https):
    site = start_https("a.test", routes=[{"host": ["a.test", "*.a.test"], **HELLO}, HELLO])
    first = site.wait_for_certificate("a.test")
    for name in ("b.test", "www.a.test", "new.localhost"):
        assert site.serial(name) == first and site.get(host=name).body == b"hello"
    site.reload({"routes": routes_for("a.test", "later.test")})
    site.wait_for_certificate("later.test")
    assert [order.name for order in acme.orders] == ["a.test", "later.test"]
    assert set(site.entries()) == {"a.test", "later.test"}
