"""Which names get a certificate, how they are listed, and mistakes in the config."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from cryptography import x509
from harness import free_port, needs_root, program, run
from harness.acme_site import HELLO, unix_time
from harness.certificates import Authority

AUTO = {"address": "127.0.0.1:8443", "tls": "auto"}
EXAMPLE = Path(__file__).resolve().parents[2] / "conf/proxyd.yaml"
KEY = "c2VjcmV0LWtleS1mb3ItdGhlLWJpbmRpbmc"


@pytest.fixture
def check(folder):
    """Runs `proxyd -t`, which contacts nobody."""
    def check_config(flag="-t", **changes):
        config = {"listeners": [AUTO], "routes": [{"host": "a.test", **HELLO}],
                  "control": str(folder / "control.sock"), "state_dir": str(folder / "state"), **changes}
        (folder / "proxyd.yaml").write_text(json.dumps(config, indent=1))
        return run("proxyd", flag, "-c", folder / "proxyd.yaml")
    return check_config


def serial_of(certificate):
    return x509.load_der_x509_certificate(certificate.der).serial_number


def test_each_exact_host_that_https_can_reach_is_ordered_once(acme, new_https, folder):
    site = new_https(acme={"names": ["listed.test", "A.test"]},
                     certificates=[Authority(folder).issue("own.test", "*.own.test").entry()], routes=[
        {"host": "by-scheme.test", "scheme": "http", **HELLO},
        {"host": "by-listener.test", "listener": "plain", **HELLO},
        {"host": "secure.test", "scheme": "https", **HELLO},
        {"host": ["a.test", "B.Test."], "path": "/a", **HELLO},
        {"host": ["a.test", "*.wild.test", "www.*", "~^regex\\.test$"], **HELLO},
        {"host": ["own.test", "www.own.test", "deep.www.own.test"], **HELLO}]).start()
    wanted = ["a.test", "b.test", "deep.www.own.test", "listed.test", "secure.test"]
    assert sorted(name for name, entry in site.entries().items() if entry["source"] == "acme") == wanted
    for name in wanted:
        site.wait_for_certificate(name)
    assert sorted(order.name for order in acme.orders) == wanted


def test_only_automatic_listeners_show_automatic_certificates(new_https, folder):
    own, other, manual = Authority(folder).issue("own.test"), free_port(), free_port()
    site = new_https("a.test", "b.test")
    site.write_config({"listeners": [
        *site.config["listeners"], {"address": f"127.0.0.1:{other}", "tls": "auto"},
        {"address": f"127.0.0.1:{manual}", "tls": {"certificates": [own.entry()]}}]})
    serials = site.start().wait_for_certificates()
    assert site.serial("B.TEST", port=other) == serials["b.test"]
    assert site.serial("b.test", port=manual) == serial_of(own)


def test_what_an_unknown_name_and_a_waiting_name_get(acme, start_https, folder):
    acme.hold("order", "waiting.test")
    site = start_https("z.test", "a.test", "waiting.test")
    first = site.wait_for_certificate("z.test")
    site.wait_for_certificate("a.test")
    assert [site.serial(name) for name in ("unknown.test", None, "waiting.test")] == [first, first, None]

    own = Authority(folder).issue("own.test")
    site.reload({"certificates": [own.entry()]})
    assert [site.serial(name) for name in ("unknown.test", "z.test", "waiting.test")] == [
        serial_of(own), first, None]

    plain, secure = site.config["listeners"]
    site.reload({"listeners": [plain, {**secure, "tls": {"auto": True, "unknown_name": "reject"}}]})
    assert [site.serial(name) for name in ("unknown.test", None, "z.test")] == [None, None, first]


def test_a_certificate_from_a_file_takes_a_name_over_and_gives_it_back(acme, start_https, folder):
    site = start_https("a.test")
    automatic, own = site.wait_for_certificate("a.test"), Authority(folder).issue("a.test")
    site.reload({"certificates": [own.entry()]})
    assert site.serial("a.test") == serial_of(own) and site.renew("a.test", check=False).returncode == 1
    site.reload({"certificates": None})
    assert site.serial("a.test") == automatic and len(acme.orders) == 1


def test_the_list_has_every_certificate_with_its_source_and_dates(acme, start_https, folder):
    own = Authority(folder, "Own CA").issue("own.test")
    site = start_https("a.test", "localhost", certificates=[own.entry()])
    site.wait_for_certificates()
    listed = {entry["name"]: entry for entry in site.listing()["certificates"]}
    assert {name: entry["source"] for name, entry in listed.items()} == {
        "a.test": "acme", "localhost": "local", "own.test": "file"}
    for name, entry in listed.items():
        assert set(entry) >= {"name", "source", "state", "issuer", "serial", "not_before", "not_after",
                              "next_attempt", "file", "failures", "error"}
        assert re.fullmatch("[0-9A-F]+", entry["serial"]) and int(entry["serial"], 16) == site.serial(name)
        assert (entry["state"], entry["failures"], entry["error"]) == ("valid", 0, None)
    entry, [issued] = listed["a.test"], acme.issued
    assert (unix_time(entry["not_before"]), unix_time(entry["not_after"])) == (issued.start, issued.end)
    assert "Scripted CA" in entry["issuer"] and "Own CA" in listed["own.test"]["issuer"]
    assert (listed["own.test"]["file"], listed["own.test"]["next_attempt"]) == (str(own.cert), None)
    table = site.ctl("certificates").stdout
    assert all(re.search(rf"{name}.*{entry['not_after'][:10]}", table)
               for name, entry in listed.items()), table


@pytest.mark.parametrize("changes, said", [
    ({"acme": {"names": ["*.a.test"]}}, "dns_hook"),
    ({"acme": {"dns_hook": "missing"}}, "dns_hook"),
    ({"acme": {"dns_hook": "proxyd.yaml"}}, "executable"),
    ({"acme": {"dns_hook": "."}}, "dns_hook"),
    ({"routes": [HELLO]}, "name"),
    ({"routes": [{"host": "*.a.test", **HELLO}]}, "name"),
    ({"acme": {"directory": "http://ca.test/directory"}}, "https"),
    ({"acme": {"directory": "ca.test"}}, "directory"),
    ({"acme": {"ca": "missing.pem"}}, "missing.pem"),
    ({"acme": {"names": ["../a.test"]}}, "names"),
    ({"acme": {"names": ["a b.test"]}}, "names"),
    ({"acme": {"names": ["a.*.test"], "dns_hook": "/bin/true"}}, "names"),
    ({"acme": {"names": ["a" * 64 + ".test"]}}, "names"),
    ({"acme": {"email": "nobody"}}, "email"),
    ({"acme": {"eab": {"id": "kid-1"}}}, "key"),
    ({"acme": {"eab": {"id": "kid-1", "key": f"{KEY} !"}}}, "base64"),
    ({"acme": {"emial": "admin@a.test"}}, 'did you mean "email"'),
    ({"listeners": [{**AUTO, "tls": "automatic"}]}, "auto")])
def test_a_mistake_is_refused_with_its_place(check, changes, said):
    result = check(**changes)
    assert result.returncode == 1 and KEY not in result.stderr
    assert re.search(rf"proxyd\.yaml:\d+:\d+: .*{re.escape(said)}", result.stderr), result.stderr


def test_a_check_contacts_nobody_and_writes_nothing(check, acme, folder):
    result = check(acme=acme.settings(), routes=[{"host": ["a.test", "localhost"], **HELLO}])
    assert result.returncode == 0 and "warning" not in result.stderr
    assert not acme.calls and os.listdir(folder) == ["proxyd.yaml"]


def test_acme_without_an_automatic_listener_is_a_warning(check):
    result = check(listeners=["127.0.0.1:8080"], acme={"email": "admin@a.test"})
    assert result.returncode == 0 and re.search("warning: .*acme.*auto", result.stderr), result.stderr


def test_the_dump_has_the_default_authority_and_hides_the_binding_key(check):
    result = check("-T", acme={"eab": {"id": "kid-1", "key": KEY}})
    assert result.returncode == 0 and KEY not in result.stdout + result.stderr
    assert "kid-1" in result.stdout and "https://acme-v02.api.letsencrypt.org/directory" in result.stdout


def test_domain_stands_for_both_ports_unless_listen_is_given(folder):
    def dump(*flags):
        result = run("proxyd", "-T", "--domain", "a.test", "--domain", "b.test", "--to", "127.0.0.1:8000",
                     *flags)
        assert result.returncode == 0 and "a.test" in result.stdout, result.stderr
        assert "b.test" in result.stdout
        (folder / "dump.yaml").write_text(result.stdout)
        assert run("proxyd", "-t", "-c", folder / "dump.yaml").returncode == 0
        return set(re.findall(r":(80|443|8443)\b", result.stdout))

    assert dump() == {"80", "443"} and dump("--listen", "127.0.0.1:8443") == {"8443"}


@pytest.mark.parametrize("flags, said", [
    (["--domain", "a.test"], "--to"), (["--domain", "https://a.test/", "--to", "8000"], "a.test"),
    (["--domain", "*.a.test", "--to", "8000"], "acme.names"),
    (["--domain", "a.test", "-c", EXAMPLE], "--domain")])
def test_a_mistake_with_domain_is_explained(flags, said):
    result = run("proxyd", "-t", *flags)
    assert result.returncode in (1, 2) and said in result.stderr, result.stderr


@needs_root
def test_an_ordinary_user_is_told_how_to_open_port_443(private_host, new_https, folder):
    site = new_https("localhost", listeners=[{"address": "127.0.0.1:443", "tls": "auto"}])
    site.folder.chmod(0o777)
    site.launch(launcher=["sh", "-c", f'exec {shutil.copy(program("proxyd"), folder)} "$@"'],
                user=65534, group=65534, extra_groups=[])
    assert site.wait_exit() == 1 and "setcap cap_net_bind_service" in site.log()


def test_a_site_can_move_off_its_own_certificate_with_no_gap(acme, start_https, folder):
    own = Authority(folder).issue("a.test")
    site = start_https("a.test", certificates=[own.entry()])
    assert str(own.cert) in site.renew("a.test", check=False).stderr
    site.reload({"acme": {"names": ["a.test"]}})
    site.wait_for_entry("a.test", lambda entry: entry["state"] == "valid", "to be certified")
    assert site.serial("a.test") == serial_of(own)
    site.reload({"certificates": None})
    assert site.serial("a.test") == acme.issued[0].serial


def test_a_client_that_dials_an_address_gets_its_certificate_among_the_files(start_https, folder):
    first, second = Authority(folder).issue("own.test"), Authority(folder).issue("127.0.0.1")
    site = start_https("127.0.0.1", certificates=[first.entry(), second.entry()])
    assert site.serial(None) == serial_of(second) and not site.entries()


@pytest.mark.parametrize("eab", ["{kid: k, hmac: %s}", "k:%s", "[k, %s]", "{id: k, key: %s!}",
                                 "{id: [], key: '${env:UNSET:-%s}'}", "{id: k, key: %s",
                                 "{id: k, %s}", "\n    id: k\n  key: %s", "\n  eba: [%s]"])
@pytest.mark.parametrize("key", [KEY, "0123456789abcdef" * 2, "aB3/" * 8])
def test_no_mistake_shows_the_binding_key(folder, eab, key):
    (folder / "proxyd.yaml").write_text(
        f"listeners: [{json.dumps(AUTO)}]\nroutes: [{{host: a.test, backend: ':1'}}]\n"
        f"acme:\n  eab: {eab % key}")
    result = run("proxyd", "-t", "-c", folder / "proxyd.yaml")
    assert result.returncode == 1 and key[5:15] not in result.stderr, result.stderr


def test_the_dump_has_the_defaults_of_a_tls_section_and_of_an_empty_acme_section(check):
    assert "unknown_name: default" in check("-T", listeners=[{**AUTO, "tls": {"auto": True}}]).stdout
    assert "acme-v02.api.letsencrypt.org" in check("-T", acme=None).stdout


def test_a_name_that_the_default_authority_cannot_certify_gives_a_warning(check):
    warnings = check(routes=[{"host": ["myhost", "nas.lan", "example.com", "a.internal"], **HELLO}]).stderr
    assert re.findall(r'cannot certify "(.*?)"', warnings) == ["myhost", "nas.lan"]


def test_port_80_stays_plain_beside_domain_and_state_dir_is_a_flag():
    flags = ["-T", "--domain", "localhost", "--to", ":8000", "--listen", "127.0.0.1:80"]
    assert "also needs one for HTTPS" in run("proxyd", *flags).stderr
    dump = run("proxyd", *flags, "--listen", "127.0.0.1:443", "--state-dir", "/srv/state").stdout
    assert re.findall(r"^    tls: ?(.*)", dump, re.M)[:2] == ["false", ""] and "state_dir: /srv/state" in dump
