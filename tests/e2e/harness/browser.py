"""Headless Chromium."""
import base64
import contextlib
import hashlib
import os
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .processes import kill_session

# No name resolves, so the browser reaches nothing but the address that it is given.
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def key_pin(certificate):
    key = x509.load_der_x509_certificate(certificate.der).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return base64.b64encode(digest).decode()


@contextlib.contextmanager
def chromium(proxy, home, path=""):
    """Shows a page of the daemon's, trusting only its certificate."""
    command = ["chromium", *FLAGS, f"--user-data-dir={home}/profile",
               f"--ignore-certificate-errors-spki-list={key_pin(proxy.certificate)}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # It does not start as root otherwise.
    browser = subprocess.Popen([*command, proxy.url + path], stdin=subprocess.DEVNULL, start_new_session=True,
                               env={**os.environ, "HOME": str(home), "TMPDIR": str(home)})
    try:
        yield browser
    finally:
        kill_session(browser)
