"""The folder of certificates: who may read it, and what happens when it is damaged or out of reach."""
import json
import os
import pwd
import shutil

import pytest
from harness import needs_root, wait_until
from harness.acme import ACCOUNT_STEPS, ORDER_STEPS
from harness.acme_site import HOUR, MINUTE, routes_for

GARBAGE = b"\xff\0 not what was written"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def set_aside(path):
    return [each.read_bytes() for each in path.parent.glob(f"{path.name}.damaged-*")]


def test_the_files_are_the_documented_ones_and_private(new_https):
    site = new_https("a.test", "localhost").start(umask=0)
    site.wait_for_certificates()
    assert json.loads(site.stored("format.json").read_text()) in ({"version": 1}, {"format": 1})
    for pattern in ("*/account.json", "*/names/a.test.json", "local/root.pem"):
        assert site.stored(pattern).stat().st_mode & 0o022 == 0
    owner = os.stat(f"/proc/{site.manager_pid()}").st_uid
    for pattern in ("*/account.key", "*/names/a.test.pem", "local/root.key", "local/names/localhost.pem"):
        path = site.stored(pattern)
        assert (path.stat().st_mode & 0o777, path.stat().st_uid) == (0o600, owner), path
    assert (site.store.stat().st_mode & 0o777, site.store.stat().st_uid) == (0o700, owner)
    text = site.stored("*/names/a.test.pem").read_text()
    assert (text.count("BEGIN CERTIFICATE"), text.count("PRIVATE KEY")) == (2, 2)
    assert "PRIVATE KEY" not in site.log() + json.dumps([site.status(), site.listing()])


def test_stored_certificates_serve_from_the_start_with_the_authority_down(acme, start_https):
    site = start_https("a.test", "b.test", workers=2)
    serials = site.wait_for_certificates()
    acme.close()
    assert site.ctl("quit").returncode == 0 and site.wait_exit() == 0
    site.start()
    assert {name: site.serial(name) for name in site.names} == serials
    assert {entry["state"] for entry in site.entries().values()} == {"valid"}


@pytest.mark.parametrize("step", ACCOUNT_STEPS + ORDER_STEPS)
def test_a_kill_at_any_step_leads_to_exactly_one_certificate(acme, start_https, clock, step):
    acme.is_slow = step == "poll"
    held = acme.hold(step, acts_first=True, times=1)
    site = start_https("a.test", clock=clock)
    held.wait()
    site.kill()
    clock.advance(MINUTE)
    serial = site.start().wait_for_certificate("a.test")
    assert [issued.serial for issued in acme.issued] == [serial] and len(acme.accounts) == 1
    # If the answer that names an order is lost, nothing can find that order again.
    assert len(acme.orders) == (2 if step == "order" else 1)
    assert not list(site.store.rglob("*.damaged-*"))


def test_a_name_that_comes_back_has_its_certificate_at_once(acme, start_https):
    site = start_https("a.test", "b.test", tls={"unknown_name": "reject"})
    serials = site.wait_for_certificates()
    site.reload({"routes": routes_for("a.test")})
    assert site.shown("b.test") is None and set(site.entries()) == {"a.test"}
    site.reload({"routes": routes_for("a.test", "b.test")})
    assert site.serial("b.test") == serials["b.test"] and len(acme.orders) == 2


@pytest.mark.parametrize("pattern, replaced", [
    ("format.json", []), ("*/account.key", []), ("*/account.json", []), ("*/names/a.test.json", []),
    ("*/names/a.test.pem", ["a.test"]), ("local/root.pem", []), ("local/root.key", ["localhost"]),
    ("local/names/localhost.pem", ["localhost"])])
def test_a_damaged_file_is_set_aside_and_replaced(start_https, pattern, replaced):
    site = start_https("a.test", "localhost")
    old = site.wait_for_certificates()
    site.kill()
    path = site.stored(pattern)
    path.write_bytes(GARBAGE)
    new = site.start().wait_for_certificates()
    assert [name for name in site.names if new[name] != old[name]] == replaced
    site.renew("a.test")
    assert set_aside(path) == [GARBAGE] and path.read_bytes() != GARBAGE
    site.wait_for_log(f"{path.name}.damaged-")
    assert site.fetch("a.test").body == site.fetch("localhost", root=site.store / "local/root.pem").body


def test_every_kind_of_damage_to_a_certificate_is_noticed(start_https):
    def key_of(text):
        return text[text.index("-----BEGIN PRIVATE"):text.index("END PRIVATE KEY-----") + 21]

    damages = {"empty.test": lambda text: "", "half.test": lambda text: text[:len(text) // 2],
               "keyless.test": lambda text: text.replace(key_of(text), ""), "key-only.test": key_of,
               "other-key.test": lambda text: text.replace(key_of(text), key_of(sound)),
               "other-name.test": lambda text: sound, "huge.test": lambda text: "x" * (20 << 20)}
    site = start_https(*damages, "sound.test")
    old = site.wait_for_certificates()
    site.kill()
    sound = site.stored("*/names/sound.test.pem").read_text()
    paths = {name: site.stored(f"*/names/{name}.pem") for name in damages}
    for name, path in paths.items():
        path.write_text(damages[name](path.read_text()))
    assert site.start().serial("sound.test") == old["sound.test"]
    for name, path in paths.items():
        site.wait_for_certificate(name, other_than=old[name])
        assert len(set_aside(path)) == 1 and site.fetch(name).body == b"hello"


def test_odd_json_beside_a_certificate_costs_no_order(acme, start_https):
    def with_values(value):
        return lambda text: json.dumps(dict.fromkeys(json.loads(text), value))

    damages = {"empty.test": lambda text: "", "list.test": lambda text: "[]",
               "null.test": lambda text: "null",
               "deep.test": lambda text: "[" * 50_000, "lists.test": with_values([[]]),
               "words.test": with_values("word")}
    site = start_https(*damages)
    old = site.wait_for_certificates()
    site.kill()
    for name, damage in damages.items():
        path = site.stored(f"*/names/{name}.json")
        path.write_text(damage(path.read_text()))
    assert site.start().wait_for_certificates() == old
    site.renew("words.test")
    assert len(acme.orders) == len(damages) + 1


def test_a_folder_of_a_later_version_is_left_alone(acme, start_https):
    site = start_https("a.test")
    site.wait_for_certificates()
    site.kill()
    path = site.stored("format.json")
    path.write_text(path.read_text().replace("1", "2"))
    site.stored("*/names/a.test.pem").write_bytes(GARBAGE)
    before = contents(site.store)
    site.write_config({"routes": routes_for("a.test", "b.test", "localhost")})
    error = site.start().wait_for_entry("b.test", lambda entry: entry["error"], "to fail")["error"]
    assert error["type"] == "storage" and "version" in error["message"]
    assert site.renew("a.test", check=False).returncode == 1 and site.get("/metrics").status == 200
    assert contents(site.store) == before and len(acme.orders) == 1


def test_nothing_is_ordered_while_the_folder_cannot_be_written(acme, start_https):
    site = start_https("a.test")
    old = site.wait_for_certificate("a.test")
    names = site.stored("*/names/a.test.pem").parent
    names.chmod(0o500)
    try:
        result = site.renew("a.test", check=False)
        assert result.returncode == 1 and "Permission denied" in result.stderr
        assert site.entry("a.test")["error"]["type"] == "storage"
        assert len(acme.orders) == 1 and site.serial("a.test") == old
    finally:
        names.chmod(0o700)
    site.renew("a.test")
    assert site.restart().serial("a.test") == acme.issued[1].serial


def test_a_certificate_that_could_not_be_stored_is_not_ordered_again(acme, start_https, clock):
    held = acme.hold("certificate")
    site = start_https("a.test", clock=clock)
    held.wait()
    names = site.stored("*/names/a.test.json").parent
    names.chmod(0o500)
    try:
        held.release()
        site.wait_for_log("Permission denied")
    finally:
        names.chmod(0o700)
    wait_until(lambda: clock.advance(10) or (names / "a.test.pem").exists(), "the certificate to be stored")
    assert [site.restart().serial("a.test")] == [issued.serial for issued in acme.issued]


@pytest.mark.parametrize("pattern", ["certificates", "certificates/*/names"])
def test_a_folder_that_is_removed_comes_back(acme, start_https, clock, pattern):
    site = start_https("a.test", clock=clock)
    old = site.wait_for_certificate("a.test")
    for path in site.state_dir.glob(pattern):
        shutil.rmtree(path)
    assert site.serial("a.test") == old
    site.reload()
    site.renew("a.test")
    assert site.stored("format.json").is_file() and site.stored("*/account.key").is_file()
    assert site.restart().serial("a.test") == acme.issued[-1].serial != old


def test_an_unusable_state_dir_stops_only_the_orders(acme, start_https, folder):
    (folder / "file").touch()
    site = start_https("a.test", state_dir=str(folder / "file/state"))
    assert site.wait_for_entry("a.test", lambda entry: entry["error"],
                               "to fail")["error"]["type"] == "storage"
    assert site.get("/metrics").status == 200 and not acme.orders
    site.reload({"state_dir": str(folder / "state")})
    site.wait_for_certificates()


def test_a_second_daemon_gets_the_folder_only_after_the_first(acme, start_https, clock):
    first = start_https("a.test")
    serial = first.wait_for_certificate("a.test")
    second = start_https("a.test", "b.test", state_dir=str(first.state_dir), clock=clock)
    assert second.wait_for_entry("b.test", lambda entry: entry["error"],
                                 "to fail")["error"]["type"] == "storage"
    assert len(acme.orders) == 1
    first.kill()
    clock.advance(HOUR)
    assert second.wait_for_certificates() == {"a.test": serial, "b.test": acme.issued[1].serial}


@needs_root
def test_root_follows_no_link_that_the_user_could_have_made(new_https, folder):
    site, nobody = new_https("localhost", user="nobody"), pwd.getpwnam("nobody")
    site.state_dir.mkdir()
    os.chown(site.state_dir, nobody.pw_uid, nobody.pw_gid)
    site.store.symlink_to(folder)
    site.start().wait_for_entry("localhost", lambda entry: entry["error"], "to fail")
    assert (folder.stat().st_uid, folder.stat().st_mode & 0o777) == (0, 0o755) and not list(folder.iterdir())


@needs_root
def test_a_second_daemon_with_another_user_does_not_take_the_folder(start_https):
    first = start_https("localhost", user="nobody")
    second = start_https("b.localhost", state_dir=str(first.state_dir), user="daemon")
    second.wait_for_entry("b.localhost", lambda entry: entry["error"], "to fail")
    first.renew("localhost")
    assert {path.owner() for path in first.store.rglob("*")} == {"nobody"}


@needs_root
def test_root_gives_the_user_a_restored_backup_but_no_other_files(new_https):
    site = new_https("localhost", user="nobody")
    (site.store / "lost+found").mkdir(parents=True)
    (site.store / "mail.key").write_text("secret")
    site.start().wait_for_log("has files that are not proxyd's")
    assert (site.store / "mail.key").owner() == "root"

    (site.store / "mail.key").unlink()
    serial = site.restart().wait_for_certificate("localhost")
    site.kill()
    for path in site.store.rglob("*"):
        os.chown(path, 0, 0)
    assert site.start().wait_for_certificate("localhost") == serial
