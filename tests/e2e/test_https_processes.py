"""The certificate manager among the other processes: kills, reloads and upgrades."""
import concurrent.futures
import contextlib
import os
import pwd
from pathlib import Path
from signal import SIGHUP, SIGKILL, SIGSTOP

import pytest
from harness import is_running, needs_root, wait_until
from harness.acme_challenges import passes_http, passes_tls_alpn
from harness.acme_protocol import problem
from harness.acme_site import HELLO, routes_for
from harness.deploys import upgrade
from harness.processes import session_members


def managers(site):
    found = []
    for pid in session_members(site.pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"proxyd: certificate manager"):
                found.append(pid)
    return found


def proc_status(pid, name):
    return Path(f"/proc/{pid}/status").read_text().partition(f"\n{name}:")[2].split("\n")[0].split()


def test_there_is_a_manager_only_while_a_name_needs_one(new_https):
    site = new_https("a.test")
    automatic = {key: site.config[key] for key in ("listeners", "routes")}
    plain = {"listeners": automatic["listeners"][:1], "routes": [HELLO]}
    site.write_config(plain)
    assert site.start().manager_pid() is None and not managers(site)
    assert site.listing() == {"certificates": [], "local_root": None} and not site.store.exists()
    site.reload(automatic)
    site.wait_for_certificates()
    assert managers(site) == [site.manager_pid()]
    site.reload(plain)
    wait_until(lambda: not managers(site) and site.manager_pid() is None, "the manager to exit")
    assert site.get(host="a.test").body == b"hello" and not site.entries()


def test_a_killed_manager_is_replaced_and_its_order_goes_on(acme, start_https):
    held = acme.hold("finalize", "b.test", acts_first=True, times=1)
    site = start_https("a.test", "b.test")
    serial = site.wait_for_certificate("a.test")
    held.wait()
    os.kill(old := site.manager_pid(), SIGKILL)
    assert site.serial("a.test") == serial
    assert site.wait_for_certificates()["a.test"] == serial
    assert site.manager_pid() != old and len(acme.orders) == len(acme.issued) == 2


def test_renew_returns_when_the_manager_dies_under_it(acme, start_https):
    site = start_https("a.test")
    old = site.wait_for_certificate("a.test")
    held = acme.hold("certificate", times=1)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        renewal = pool.submit(site.renew, "a.test", check=False)
        held.wait()
        os.kill(site.manager_pid(), SIGKILL)
        result = renewal.result()
    assert result.stderr if result.returncode else site.serial("a.test") != old
    assert site.wait_for_certificate("a.test", other_than=old) == acme.issued[1].serial


def test_a_stopped_manager_holds_up_no_worker_and_no_status(start_https):
    site = start_https("a.test")
    serial = site.wait_for_certificate("a.test")
    os.kill(manager := site.manager_pid(), SIGSTOP)
    try:
        site.replace_worker(site.worker_pids()[0])
        assert site.serial("a.test") == serial and site.entry("a.test")["state"] == "valid"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(manager, SIGKILL)


@pytest.mark.parametrize("kind", ["http-01", "tls-alpn-01"])
def test_a_new_worker_has_the_certificates_and_the_challenges(acme, start_https, kind):
    acme.offered = [kind]
    held = acme.hold("challenge", "b.test")
    site = start_https("a.test", "b.test")
    serial, proof = site.wait_for_certificate("a.test"), held.wait().order.proof
    passes, port = (passes_http, site.port) if kind == "http-01" else (passes_tls_alpn, site.tls_port)
    for change in (lambda: site.replace_worker(site.worker_pids()[0]), site.reload,
                   lambda: site.reload({"workers": 2})):
        change()
        assert all(site.serial("a.test") == serial and passes(port, "b.test", proof) for _ in range(5))


@pytest.mark.parametrize("event", ["restart", "upgrade", "manager's death"])
def test_a_validation_in_progress_still_finds_its_proof(acme, start_https, event):
    acme.postpones = True
    site = start_https("a.test")
    proof = acme.wait_for_calls("challenge")[0].order.proof
    old = site.manager_pid()
    {"restart": site.restart, "upgrade": lambda: upgrade(site),
     "manager's death": lambda: os.kill(old, SIGKILL)}[event]()
    wait_until(lambda: site.manager_pid() not in (old, None), "another manager")
    acme.wait_for_calls("authorization", len(acme.calls_to("authorization")) + 2)
    assert passes_http(site.port, "a.test", proof)
    acme.postpones = False
    site.wait_for_certificates()
    assert acme.validations == [("a.test", "http-01", True)]


def test_a_storm_of_reloads_orders_nothing_twice(acme, start_https):
    held = acme.hold("challenge", "held.test")
    acme.on("order", problem("rejectedIdentifier"), "refused.test")
    site = start_https("a.test", "held.test", "refused.test")
    serial = site.wait_for_certificate("a.test")
    site.wait_for_failure("refused.test")
    added = []
    for number in range(10):
        added.append(f"n{number}.test")
        site.reload({"routes": routes_for(*site.names, *added)})
        for _ in range(3):
            os.kill(site.pid, SIGHUP)
            assert site.serial("a.test") == serial
        site.ctl("reload")
    held.release()
    for name in (*added, "held.test"):
        site.wait_for_certificate(name)
    assert sorted(call.name for call in acme.calls_to("order")) == sorted([*site.names, *added])


def test_a_name_that_leaves_and_returns_during_its_order_is_issued_once(acme, start_https):
    held = acme.hold("finalize", "b.test", acts_first=True)
    site = start_https("a.test", "b.test")
    held.wait()
    for _ in range(3):
        site.reload({"routes": routes_for("a.test")})
        site.reload({"routes": routes_for("a.test", "b.test")})
    held.release()
    site.wait_for_certificates()
    assert len(acme.orders_for("b.test")) == 1


def test_a_refused_reload_orders_nothing(acme, start_https, start_backend):
    site = start_https("a.test")
    serial = site.wait_for_certificate("a.test")
    taken = [*site.config["listeners"], start_backend().address]
    assert site.reload({"listeners": taken, "routes": routes_for("b.test")}, check=False).returncode == 1
    assert site.serial("a.test") == serial and set(site.entries()) == {"a.test"}
    site.renew("a.test")
    assert [order.name for order in acme.orders] == ["a.test"] * 2


def test_an_upgrade_fails_no_handshake_and_finishes_the_order(acme, start_https):
    held = acme.hold("finalize", "b.test", acts_first=True)
    site = start_https("a.test", "b.test", "localhost")
    serials = {name: site.wait_for_certificate(name) for name in ("a.test", "localhost")}
    held.wait()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        upgrading = pool.submit(upgrade, site)
        while not upgrading.done():
            assert {name: site.serial(name) for name in serials} == serials
        upgrading.result()
    assert {name: site.serial(name) for name in serials} == serials
    held.release()
    site.wait_for_certificates()
    wait_until(lambda: managers(site) == [site.manager_pid()], "one manager")
    assert len(acme.orders) == 2
    site.renew("a.test")
    assert site.serial("a.test") == acme.issued[2].serial


@needs_root
def test_the_manager_has_no_privileges_and_follows_a_change_of_user(acme, start_https):
    site = start_https("a.test", "localhost", user="nobody")
    serials = site.wait_for_certificates()
    for user in ("nobody", "daemon"):
        site.reload({"user": user})
        assert {name: site.serial(name) for name in site.names} == serials
        site.renew("a.test")
        serials["a.test"] = acme.issued[-1].serial
        uid, manager = pwd.getpwnam(user).pw_uid, site.manager_pid()
        assert proc_status(manager, "Uid") == [str(uid)] * 4 and int(proc_status(manager, "CapEff")[0],
                                                                     16) == 0
        assert {path.stat().st_uid for path in (site.store, *site.store.rglob("*"))} == {uid}
    assert len(acme.accounts) == 1 and len(acme.orders) == 3


def test_a_new_state_dir_is_used_from_the_reload_on(acme, start_https, folder):
    site = start_https("a.test")
    site.wait_for_certificates()
    old_file = site.stored("*/names/a.test.pem")
    old_text = old_file.read_text()
    site.reload({"state_dir": str(folder / "state")})
    site.renew("a.test")
    assert list(folder.glob("state/certificates/*/names/a.test.pem")) and old_file.read_text() == old_text
    assert site.restart().serial("a.test") == acme.issued[-1].serial


def test_the_old_certificate_serves_until_a_new_authority_has_issued(acme, start_acme, start_https):
    site = start_https("a.test")
    old = site.wait_for_certificate("a.test")
    acme.offers_ari = True
    other = start_acme("Other CA")
    other.offers_ari, held = True, other.hold("finalize", acts_first=True)
    site.use(other).reload()
    held.wait()
    assert site.serial("a.test") == old == site.restart().serial("a.test")
    held.release()
    assert site.wait_for_certificate("a.test", other_than=old) == other.issued[0].serial
    assert site.fetch("a.test").body == b"hello" and "Other CA" in site.entry("a.test")["issuer"]

    site.use(acme).reload()
    assert site.serial("a.test") == old and len(acme.orders) == len(other.orders) == 1


def test_a_quit_does_not_wait_for_the_authority(acme, start_https):
    held = acme.hold("order")
    site = start_https("a.test")
    held.wait()
    manager = site.manager_pid()
    assert site.ctl("quit").returncode == 0 and site.process.wait(5) == 0 and not is_running(manager)


def test_the_manager_exits_with_a_killed_master_and_frees_the_folder(acme, start_https):
    held = acme.hold("certificate", times=1)
    site = start_https("a.test")
    held.wait()
    site.process.kill()
    try:
        wait_until(lambda: not managers(site), "the manager to exit")
    finally:
        site.kill()
    assert [site.start().wait_for_certificate("a.test")] == [issued.serial for issued in acme.issued]


def test_a_challenge_stays_up_while_a_new_manager_finds_its_order(acme, start_https):
    answer = acme.hold("challenge")
    site = start_https("a.test")
    path = f"/.well-known/acme-challenge/{answer.wait().order.token}"
    directory = acme.hold("directory")
    os.kill(site.manager_pid(), SIGKILL)
    directory.wait()
    site.reload()  # It returns once the workers have all that the manager has said.
    assert site.get(path, host="a.test").status == 200
    acme.behave()
