"""Automatic HTTPS against pebble, an authority that shares no code with these tests."""
import contextlib
import os
import secrets
import ssl
import subprocess

import pytest
from harness import PATIENCE, replies, response, wait_until
from harness.acme_jws import encode
from harness.browser import FLAGS, key_pin
from harness.certificates import Authority, Certificate
from harness.pebble import Pebble
from harness.ports import free_port
from harness.processes import kill_session


@pytest.fixture
def start_pebble(cleanup, folder):
    """Makes `site` order from a new pebble. `options` go to Pebble."""
    def start(site, **options):
        pebble = Pebble(folder, **{"http_port": site.port, "tls_port": site.tls_port, **options})
        cleanup.enter_context(contextlib.closing(pebble)).start()
        cleanup.callback(lambda: print(pebble.log()))
        site.use(pebble)
        return pebble
    return start


def test_several_workers_prove_several_names_by_http_despite_bad_nonces(new_https, start_pebble):
    site = new_https("a.test", "www.a.test", "b.test", workers=3, acme={"email": "admin@a.test"})
    start_pebble(site, tls_port=free_port(), bad_nonces=10)
    serials = site.start().wait_for_certificates()
    assert len(set(serials.values())) == 3
    assert all(site.fetch(name).body == b"hello" for name in site.names)

    site.renew("a.test")
    [renewed] = {site.serial("a.test") for _ in range(20)}
    assert renewed not in (None, serials["a.test"]) and site.fetch("a.test").body == b"hello"


def test_tls_alpn_needs_no_plain_listener_and_no_client_certificate(new_https, start_pebble, folder):
    clients = Authority(folder)
    site = new_https("a.test", plain=False, workers=2, tls={"client_ca": str(clients.cert)})
    start_pebble(site)
    site.start().wait_for_certificates()
    assert site.fetch("a.test", identity=clients.issue_client("ann")).body == b"hello"
    with pytest.raises(OSError):
        site.fetch("a.test")


def test_a_closed_plain_port_leads_to_tls_alpn(new_https, start_pebble):
    site = new_https("a.test")
    pebble = start_pebble(site, http_port=free_port())
    site.start().wait_for_certificates()
    assert site.fetch("a.test").body == b"hello" and "Attempting to validate w/ HTTP" in pebble.log()


def test_a_name_that_cannot_be_reached_shows_what_pebble_said(new_https, start_pebble):
    site = new_https("a.test")
    start_pebble(site, http_port=free_port(), tls_port=free_port())
    entry = site.start().wait_for_failure("a.test")
    assert entry["state"] == "failed" and entry["error"]["type"] in ("connection", "unauthorized")
    assert "connect" in entry["error"]["message"] and entry["error"]["advice"]


def test_a_hook_proves_a_wildcard_and_its_base_name(new_https, start_pebble, new_hook):
    site = new_https("a.test", "*.a.test")
    hook = new_hook(start_pebble(site, http_port=free_port(), tls_port=free_port()).dns_commands())
    site.write_config({"acme": {"names": ["*.a.test"], "dns_hook": str(hook.path)}})
    site.start().wait_for_certificates()
    assert site.fetch("a.test").body == site.fetch("www.a.test").body == b"hello"
    wait_until(lambda: not hook.values(), "the records to be removed")


def test_an_account_is_opened_only_with_the_right_binding(new_https, start_pebble):
    key = encode(secrets.token_bytes(32))
    site = new_https("a.test")
    start_pebble(site, eab={"kid-1": key})
    assert site.start().wait_for_failure("a.test")["error"]["type"] == "externalAccountRequired"
    site.reload({"acme": {"eab": {"id": "kid-1", "key": key}}})
    site.wait_for_certificates()
    assert site.fetch("a.test").body == b"hello" and key not in site.log()


def test_chromium_follows_the_redirect_and_loads_a_page(new_https, start_pebble, start_backend, folder):
    def reports():
        return [request for request in app.requests if request.target == "/report"]

    script = "fetch('/report', {method: 'POST', body: `${location.href} ${isSecureContext}`})"
    page = f"<!doctype html><script>{script}</script>".encode()
    app = start_backend(replies(response(page, {"Content-Type": "text/html"})))
    site = new_https("app.test", routes=[{"host": "app.test", "backend": app.address}])
    issuer = ssl.PEM_cert_to_DER_cert(start_pebble(site).intermediate().decode())
    site.start().wait_for_certificates()

    # The browser accepts only a chain that has pebble's intermediate, and can resolve no other name.
    command = ["chromium", *(flag for flag in FLAGS if not flag.startswith("--host-resolver-rules")),
               "--host-resolver-rules=MAP app.test 127.0.0.1, MAP * ~NOTFOUND",
               f"--ignore-certificate-errors-spki-list={key_pin(Certificate(None, None, issuer))}",
               f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0),
               f"http://app.test:{site.port}/page?a"]
    browser = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True,
                               env={**os.environ, "HOME": str(folder), "TMPDIR": str(folder)})
    try:
        wait_until(lambda: reports() or browser.poll() is not None, "the report", 3 * PATIENCE)
    finally:
        kill_session(browser)
    assert [report.body.decode() for report in reports()] == [f"https://app.test:{site.tls_port}/page?a true"]
    assert site.fetch("app.test").body == page
