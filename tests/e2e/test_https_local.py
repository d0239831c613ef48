"""Names that proxyd signs itself, and `--domain`."""
import os
import shutil
import ssl
import subprocess
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from harness import PATIENCE, program
from harness.acme_site import DAY, routes_for, unix_time
from harness.certificates import Authority

LOCAL = ["localhost", "app.localhost", "db.corp.internal", "printer.local", "nas.home.arpa", "127.0.0.1",
         "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "::1", "fd00::7", "fe80::7"]


def curl(root, url):
    return subprocess.run(["curl", "-qsS", "--noproxy", "*", "--ipv4", "--cacert", root, url],
                          capture_output=True, text=True, timeout=PATIENCE)


def root_of(site):
    return site.store / "local/root.pem"


def test_local_names_verify_from_the_start_and_the_authority_hears_nothing(acme, start_https):
    site = start_https("localhost", acme={"names": LOCAL})
    for name in LOCAL[:6]:
        with site.connect_tls(name, root_of(site)) as client:
            assert client.get(host="localhost").body == b"hello"
    assert curl(root_of(site), f"https://localhost:{site.tls_port}/").stdout == "hello"
    listing = site.listing()
    assert listing["local_root"] == str(root_of(site))
    assert listing["local_root"] in site.ctl("certificates").stdout
    assert {each["name"]: (each["source"], each["state"]) for each in listing["certificates"]} == (
        dict.fromkeys(LOCAL, ("local", "valid")))
    files = list(site.store.glob("local/names/*.pem"))
    verified = subprocess.run(["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile",
                               root_of(site), *files], capture_output=True, text=True)
    assert verified.stdout.count(": OK") == len(LOCAL), verified.stderr
    assert not acme.calls


def test_names_that_only_look_local_go_to_the_authority(acme, start_https):
    site = start_https("localhost.test", "a.internal.test", "172.32.0.1")
    wanted = set(site.names)
    acme.wait_for_calls("certificate", len(wanted))
    assert {order.name for order in acme.orders} == wanted and site.listing()["local_root"] is None


def test_the_root_and_its_certificates_outlast_a_restart_and_a_reload_adds_more(start_https):
    site = start_https("localhost")
    serial, root = site.serial("localhost"), root_of(site).read_bytes()
    assert site.restart().serial("localhost") == serial is not None
    site.reload({"routes": routes_for("localhost", "new.localhost")})
    assert site.fetch("new.localhost", root=root_of(site)).body == b"hello"
    assert site.serial("localhost") == serial and root_of(site).read_bytes() == root


def test_a_local_certificate_lasts_thirty_days_and_is_renewed_under_the_same_root(start_https, clock):
    site = start_https("localhost", clock=clock)
    old, root = site.wait_for_certificate("localhost"), root_of(site).read_bytes()
    assert unix_time(site.entry("localhost")["not_after"]) - site.now() == pytest.approx(30 * DAY, abs=DAY)
    clock.advance(21 * DAY)
    new = site.wait_for_certificate("localhost", other_than=old)
    site.renew("localhost")
    assert site.serial("localhost") not in (old, new)
    assert root_of(site).read_bytes() == root and site.fetch("localhost", root=root_of(site)).status == 200


def test_a_root_lasts_ten_years_and_is_then_replaced(start_https, clock):
    def root_end():
        return unix_time(f"{x509.load_pem_x509_certificate(root_of(site).read_bytes()).not_valid_after}Z")

    site = start_https("localhost", clock=clock)
    old = site.wait_for_certificate("localhost")
    assert root_end() - time.time() == pytest.approx(3652 * DAY, abs=5 * DAY)
    clock.move_to(root_end() + DAY)
    site.wait_for_certificate("localhost", other_than=old)
    assert root_end() > site.now() and site.fetch("localhost", root=root_of(site)).status == 200


def test_the_root_is_worthless_for_a_public_name(start_https, folder):
    class LocalRoot(Authority):
        def __init__(self):
            super().__init__(folder)
            self._key = load_pem_private_key(site.stored("local/root.key").read_bytes(), None)
            self._subject = x509.load_pem_x509_certificate(root_of(site).read_bytes()).subject

    def verify(name):
        return subprocess.run(["openssl", "verify", "-CAfile", root_of(site), LocalRoot().issue(name).cert],
                              capture_output=True, text=True)

    site = start_https("localhost")
    assert verify("other.internal").returncode == 0
    for name in ("example.com", "notlocalhost", "internal.example.com", "203.0.113.7", "2001:db8::7"):
        assert "subtree violation" in verify(name).stderr, name


def test_a_client_that_dials_an_address_gets_the_certificate_for_it(start_https):
    site = start_https("localhost", "127.0.0.1")
    assert curl(root_of(site), f"https://127.0.0.1:{site.tls_port}/").stdout == "hello"
    with pytest.raises(ssl.SSLCertVerificationError):
        site.fetch("other.localhost", root=root_of(site))


def test_domain_serves_https_from_flags_alone(new_daemon, start_backend, folder):
    daemon, app = new_daemon({}), start_backend()
    # As root it would make the system's state_dir.
    as_user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    for path in (folder, daemon.folder):
        path.chmod(0o777)
    daemon.start(["--domain", "localhost", "--domain", "app.localhost", "--listen",
                  f"127.0.0.1:{daemon.port}",
                  "--to", app.address, "--workers", 1, "--control", daemon.control],
                 launcher=["sh", "-c", f'exec {shutil.copy(program("proxyd"), folder)} "$@"'],
                 env={**os.environ, "XDG_STATE_HOME": str(folder / "state")}, **as_user)
    root = folder / "state/proxyd/certificates/local/root.pem"
    assert str(root) in daemon.ctl("certificates").stdout and daemon.ctl("reload").returncode == 0
    for name in ("localhost", "app.localhost"):
        assert curl(root, f"https://{name}:{daemon.port}/hello").stdout == "/hello"
    assert app.requests[0]["X-Forwarded-Proto"] == "https" and len(daemon.status()["listeners"]) == 1


def test_a_root_that_was_made_while_the_clock_was_ahead_is_valid(start_https, clock):
    clock.shift(400 * DAY)
    site = start_https("localhost", clock=clock)
    root = x509.load_pem_x509_certificate((site.store / "local/root.pem").read_bytes())
    assert root.not_valid_before.year <= 2020


def test_a_root_whose_files_were_removed_is_written_again(start_https):
    site = start_https("localhost")
    root = (site.store / "local/root.pem").read_text()
    shutil.rmtree(site.store / "local")
    site.renew("localhost")
    assert (site.restart().store / "local/root.pem").read_text() == root
