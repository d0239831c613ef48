"""What `proxyd -t` and a reload say of certificates, keys and authorities."""
import base64
import re
import subprocess

import pytest

from harness import run
from harness.certificates import Authority, Certificate

LISTENER = """\
listeners:
  - address: 127.0.0.1:8443
    tls:
      certificates:
        - cert: {cert}
          key: {key}
routes: [{{backend: 8000}}]
"""
AT_CERT, AT_KEY = "c.yaml:5:17: ", "c.yaml:6:16: "


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True).stdout


@pytest.fixture
def authority(folder):
    return Authority(folder)


@pytest.fixture
def good(authority):
    return authority.issue("a.test")


@pytest.fixture
def check(folder):
    """Gives the exit status and all that was said, which never holds a line of any key."""
    def check(text=LISTENER, **files):
        (folder / "c.yaml").write_text(text.format(**files) if files else text)
        result = run("proxyd", "-t", "-c", folder / "c.yaml")
        said = result.stdout + result.stderr
        for key in folder.glob("*.key"):
            assert not any(line in said for line in re.findall(r"[\w+/]{16}", key.read_text("latin-1")))
        return result.returncode, said
    return check


def assert_says(outcome, status, position, *words):
    assert outcome[0] == status, outcome[1]
    assert any(position in line and all(str(word) in line for word in words)
               for line in outcome[1].splitlines()), outcome[1]


@pytest.mark.parametrize("kind", ["ecdsa", "rsa"])
def test_a_sound_pair_passes_in_each_usual_form(check, folder, authority, kind):
    pair = Authority(folder, "Intermediate", authority).issue("a.test", kind=kind)
    traditional, both = folder / "traditional.key", folder / "both.pem"
    traditional.write_bytes(openssl("pkey", "-in", pair.key, "-traditional"))
    text = b"A comment\n" + pair.key.read_bytes() + pair.cert.read_bytes()
    both.write_bytes(text.replace(b"\n", b"\r\n"))
    for cert, key in (pair.cert, pair.key), (pair.cert, traditional), (both, both):
        status, said = check(cert=cert, key=key)
        assert status == 0 and "warning" not in said, said


@pytest.mark.parametrize("kind", ["ecdsa", "rsa"])
def test_a_key_of_another_certificate_names_both(check, authority, good, kind):
    other = authority.issue("a.test", kind=kind)
    assert_says(check(cert=good.cert, key=other.key), 1, AT_KEY, "does not match", good.cert, other.key)


def test_each_of_many_keys_is_judged_alone(check, authority):
    pairs = [authority.issue("a.test", kind=kind) for kind in ("ecdsa", "rsa", "ecdsa", "ecdsa", "rsa")]
    pairs[3] = Certificate(pairs[3].cert, pairs[2].key, b"")
    lines = "".join(f"  - {pair.entry()}\n" for pair in pairs)
    outcome = check(f"listeners: 8080\nroutes: [{{backend: 8000}}]\ncertificates:\n{lines}")
    assert_says(outcome, 1, "c.yaml:7:", "does not match")
    assert outcome[1].count("c.yaml:") == 1


def test_swapped_files(check, good):
    outcome = check(cert=good.key, key=good.cert)
    assert_says(outcome, 1, AT_CERT, "has no certificate", "swapped")
    assert_says(outcome, 1, AT_KEY, "has no private key", "swapped")


def test_files_that_are_not_pem(check, folder, good):
    nonsense = base64.b64encode(b"no certificate").decode()
    bad = folder / "bad"
    for contents, words in [
        (good.der, "looks like DER"),
        (b"hello\n", "is not PEM"),
        (b"", "is empty"),
        (good.cert.read_bytes() + good.cert.read_bytes()[:200], "block 2 is damaged or cut short"),
        (f"-----BEGIN CERTIFICATE-----\n{nonsense}\n-----END CERTIFICATE-----\n".encode(), "is damaged"),
    ]:
        bad.write_bytes(contents)
        assert_says(check(cert=bad, key=good.key), 1, AT_CERT, bad, words)
    for contents, words in [
        (openssl("pkey", "-in", good.key, "-outform", "DER"), "looks like DER"),
        (f"-----BEGIN PRIVATE KEY-----\n{nonsense}\n-----END PRIVATE KEY-----\n".encode(), "is damaged"),
    ]:
        bad.write_bytes(contents)
        assert_says(check(cert=good.cert, key=bad), 1, AT_KEY, bad, words)


@pytest.mark.parametrize("form", [[], ["-traditional"]])
def test_an_encrypted_key_is_refused_without_a_prompt(check, folder, good, form):
    locked = folder / "locked.key"
    locked.write_bytes(openssl("pkey", "-in", good.key, "-aes128", "-passout", "pass:test", *form))
    outcome = check(cert=good.cert, key=locked)
    assert_says(outcome, 1, AT_KEY, locked, "is encrypted")
    assert "Enter" not in outcome[1]


def test_a_weak_key(check, folder):
    cert, key = folder / "weak.pem", folder / "weak.key"
    openssl("req", "-x509", "-newkey", "rsa:512", "-nodes", "-subj", "/CN=a.test",
            "-out", cert, "-keyout", key)
    assert_says(check(cert=cert, key=key), 1, AT_CERT, "512 bits", "too weak")


@pytest.mark.parametrize("days, words", [((-9, -1), "expired on"), ((1, 90), "not yet valid"),
                                         ((-1, 13.9), "expires soon")])
def test_dates_are_warnings(check, authority, days, words):
    pair = authority.issue("a.test", days=days)
    assert_says(check(cert=pair.cert, key=pair.key), 0, AT_CERT, "warning", pair.cert, words)


@pytest.mark.parametrize("last_day", [14.1, 2_000_000])
def test_a_later_expiry_is_no_warning(check, authority, last_day):
    pair = authority.issue("a.test", days=(-1, last_day))
    status, said = check(cert=pair.cert, key=pair.key)
    assert status == 0 and "warning" not in said, said


def test_authority_files_need_a_certificate(check, good):
    outcome = check(f"certificates: [{good.entry()}]\n"
                    f"listeners: {{address: 8443, tls: {{client_ca: {good.key}}}}}\n"
                    f"backends: {{app: {{servers: 'https://a.test', tls: {{ca: {good.key}}}}}}}\n"
                    "routes: [{backend: app}]\n")
    assert_says(outcome, 1, "c.yaml:2:", "client_ca", "has no certificate")
    assert_says(outcome, 1, "c.yaml:3:", "tls.ca", "has no certificate")


def test_a_tls_listener_needs_a_certificate(check, good):
    bare = "listeners: {address: 8443, tls: true}\nroutes: [{backend: 8000}]\n"
    awaited = {"cert": "later.pem", "key": "later.key", "optional": True}
    assert_says(check(bare), 1, "c.yaml:1:33: ", "needs a certificate")
    assert_says(check(f"{bare}certificates: [{awaited}]"), 0,
                "c.yaml:1:33: ", "warning", "no certificate yet")
    status, said = check(f"{bare}certificates: [{awaited}, {good.entry()}]")
    assert status == 0 and "no certificate yet" not in said, said


def test_backend_settings_that_do_nothing_or_cannot_work(check, authority):
    def backend(server, tls):
        return check(f"backends: {{app: {{servers: '{server}', tls: {tls}}}}}\n"
                     "listeners: 8080\nroutes: [{backend: app}]\n")

    assert_says(backend("a.test:443", {"verify": False}), 0, "c.yaml:1:", "warning", "https://")
    assert_says(backend("https://a.test", {"verify": False, "ca": str(authority.cert)}), 0,
                "c.yaml:1:", "no effect")
    assert_says(backend("https://a.test", {"name": "a.test:443"}), 1, "c.yaml:1:", "leave out")


def test_a_reload_refuses_a_half_renewed_pair(start_backend, start_daemon, authority, good):
    daemon = start_daemon({"certificates": [good.entry()], "routes": [{"backend": start_backend().address}]})
    good.cert.write_bytes(authority.issue("a.test").cert.read_bytes())
    result = daemon.reload(check=False)
    assert result.returncode != 0 and "does not match" in result.stderr
    assert daemon.get().status == 200
