"""A page in headless Chromium, which reports what it saw."""
import base64
import contextlib
import hashlib
import json
import os
import shutil
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from harness import PATIENCE, wait_until
from harness.processes import kill_session
from harness.protocols import TLS_HTTP2, over
from harness.uvicorn import APPS

# No name resolves, so the browser reaches nothing but the address that it is given.
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def key_pin(certificate):
    key = x509.load_der_x509_certificate(certificate.der).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return base64.b64encode(digest).decode()


@contextlib.contextmanager
def chromium(proxy, home):
    """Shows the daemon's front page, trusting only its certificate."""
    command = ["chromium", *FLAGS, f"--user-data-dir={home}/profile",
               f"--ignore-certificate-errors-spki-list={key_pin(proxy.certificate)}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # It does not start as root otherwise.
    browser = subprocess.Popen([*command, proxy.url], stdin=subprocess.DEVNULL, start_new_session=True,
                               env={**os.environ, "HOME": str(home), "TMPDIR": str(home)})
    try:
        yield browser
    finally:
        kill_session(browser)


@over(TLS_HTTP2)
def test_a_page_with_assets_a_websocket_and_an_event_stream(start_daemon, start_backend, uvicorn, folder, io):
    root = shutil.copytree(APPS / "page", folder / "page", copy_function=shutil.copyfile)
    root.chmod(0o755)
    (root / "numbers.json").write_text(json.dumps(list(range(100_000))))
    collector = start_backend()
    proxy = start_daemon({"io": io, "route_defaults": {"compress": True}, "routes": [
        {"path": "/live", "strip_prefix": True, "backend": uvicorn.address},
        {"path": "/report", "backend": collector.address},
        {"files": str(root)}]})

    with chromium(proxy, folder) as browser:
        try:
            wait_until(lambda: collector.requests or browser.poll() is not None, "the report", 3 * PATIENCE)
        finally:
            print(*proxy.access_lines(0), sep="\n")

    assert collector.requests, f"Chromium exited with {browser.returncode}"
    report = json.loads(collector.requests[0].body)
    assert report.pop("encoding", None) in ("zstd", "br"), report
    assert report == {"color": "rgb(0, 102, 68)", "logoWidth": 48, "sum": sum(range(100_000)),
                      "socket": ["https", "héllo"], "events": ["open", "news"], "protocols": ["h2"]}
