"""The YAML examples in the manual pass the check, and those in docs/guide.md do what it says."""
import os
import re
from pathlib import Path

import pytest
from harness import Client, free_port, replies, request, response, run, wait_until
from harness.certificates import Authority
from harness.passwords import HASHES, login, write_users
from harness.protocols import TLS_HTTP1

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = ["guide", "access", "cache", "clients", "files", "grpc", "http2", "https", "operations", "php",
         "reroutes", "routes", "tls"]


def examples(page):
    """Each YAML block of the page, with the heading above it."""
    parts = re.findall(r"^#+ ([^\n]*)|^```(\w+)\n(.*?)^```", (DOCS / f"{page}.md").read_text(), re.M | re.S)
    heading = None
    for title, language, text in parts:
        heading = title or heading
        if language == "yaml":
            yield heading, text


GUIDE = dict(examples("guide"))


def top_level_keys(text):
    return dict(re.findall(r"^(\w+):(.*?)(?=^\w|\Z)", text, re.M | re.S))


def whole_config(example):
    """An example shows only the top-level keys that differ from the guide's first config."""
    keys = top_level_keys(GUIDE["Write a config file"]) | top_level_keys(example)
    if "routes" not in top_level_keys(example):
        first_backend = re.search(r"^  (\w+):", keys["backends"], re.M)[1]
        keys["routes"] = keys["routes"].replace("backend: app", f"backend: {first_backend}")
    return "".join(f"{key}:{value}" for key, value in keys.items())


@pytest.fixture
def start_guide(new_daemon, start_backend, folder):
    """Runs the example under a heading, with its addresses and folders replaced."""
    def start(heading, changes=()):
        daemon = new_daemon({})
        text = whole_config(GUIDE[heading])
        places = {'":80"': daemon.port, '":443"': free_port(), "127.0.0.1:8000": start_backend().port,
                  "127.0.0.1:9100": free_port(), "/var/log/proxyd": daemon.folder, "/srv/app/static": folder}
        for old, new in (places | dict(changes)).items():
            text = text.replace(old, f"127.0.0.1:{new}" if isinstance(new, int) else str(new))
        assert "tls: auto" not in text or "example.com" not in text, "no test may reach a public authority"
        daemon.config_path.write_text(f"{text}\nworkers: 1\ncontrol: control.sock\nstate_dir: state\n")
        return daemon.start()
    return start


@pytest.mark.parametrize("example", [pytest.param(text, id=f"{page}: {heading}")
                                     for page in PAGES for heading, text in examples(page)])
def test_each_passes_the_check(example, folder):
    authority = Authority(folder)
    (folder / "down.html").write_text("down")
    (folder / "cloudflare.txt").write_text("192.0.2.0/24\n")
    write_users(folder / "users.htpasswd", ann=HASHES["bcrypt"])
    files = authority.issue("example.com").entry() | {"client_ca": authority.cert}
    text = re.sub(r"\b(cert|key|client_ca): [\w./-]+", lambda match: f"{match[1]}: {files[match[1]]}",
                  whole_config(example)).replace("/usr/local/bin/dns-hook", "/bin/true")
    (folder / "proxyd.yaml").write_text(text.replace("/srv/www", str(folder)))
    result = run("proxyd", "-t", "-c", folder / "proxyd.yaml", env={**os.environ, "EAB_KEY": "c2VjcmV0"})
    assert result.returncode == 0, result.stderr
    assert "never match" not in result.stderr and "no effect" not in result.stderr


def test_limits(start_guide):
    proxy = start_guide("Limit clients", {"burst: 100}": "burst: 100, exempt: []}"})
    assert proxy.get("/admin").status == 403
    assert [proxy.get("/search").status for _ in range(5)] == [200] * 5
    assert 429 in [proxy.get("/search").status for _ in range(10)]


def test_a_load_balancer(start_guide):
    proxy = start_guide("Run behind a load balancer", {"15s": "0s", "10.0.0.0/8": "loopback"})
    assert proxy.get("/ready").status == 200
    proxy.get("/", {"X-Forwarded-For": "203.0.113.7"})
    assert proxy.access_lines()[0].startswith("203.0.113.7 ")


def test_draining(start_guide, start_backend):
    first, second = start_backend(), start_backend()
    proxy = start_guide("Deploy without failed requests",
                        {"127.0.0.1:8000": first.port, "127.0.0.1:8001": second.port})
    assert proxy.ctl("drain", "app", first.address).returncode == 0
    assert proxy.get("/page").body == b"/page"
    assert proxy.ctl("enable", "app", first.address).returncode == 0


def test_the_complete_config(start_guide, folder):
    (folder / "site.css").write_text("css")
    https, admin = free_port(), free_port()
    proxy = start_guide("The complete config",
                        {'":443"': https, "127.0.0.1:9100": admin, "example.com": "localhost"})
    assert proxy.get("/a?b", host="localhost")["Location"] == f"https://localhost:{https}/a?b"
    with Client(admin) as client:
        assert b"proxyd_requests_total" in client.get("/metrics", host="localhost").body
    with TLS_HTTP1.connect(https, proxy.state_dir / "certificates/local/root.pem") as client:
        bodies = [client.get(path, host="localhost").body for path in ("/static/site.css", "/metrics")]
        assert bodies == [b"css", b"/metrics"]


def test_a_password(start_guide, folder):
    users = write_users(folder / "users", ann=HASHES["bcrypt"])
    proxy = start_guide("Ask for a password", {"users.htpasswd": users})
    assert [proxy.get("/admin").status, proxy.get("/admin", login("ann")).status, proxy.get("/").status] == [
        401, 200, 200]


def test_single_sign_on(start_guide, start_backend):
    service = start_backend(replies(response(b"login page", status=401)))
    proxy = start_guide("Add single sign-on", {"127.0.0.1:9091": service.port})
    assert (proxy.get("/").status, service.requests[0].target) == (401, "/api/authz/forward-auth")
    service.script = replies(response())
    assert proxy.get("/page").body == b"/page"


def test_an_api_for_other_sites(start_guide):
    proxy = start_guide("Let other sites call your API")
    answers = [proxy.get("/api", {"Origin": "https://app.example.com", "X-API-Key": key})
               for key in "a" * 50 + "b"]
    assert {answer["Access-Control-Allow-Origin"] for answer in answers} == {"https://app.example.com"}
    assert 429 in [answer.status for answer in answers] and answers[-1].status == 200


def test_large_uploads(start_guide):
    proxy = start_guide("Take large uploads")
    asking = {"Content-Length": 4 << 30, "Expect": "100-continue"}
    statuses = [proxy.connect_with(request("PUT", target, asking)).read_head().status
                for target in ("/upload", "/stream", "/")]
    assert statuses == [100, 100, 413]


def test_cloudflare(start_guide, folder):
    (folder / "ranges").write_text("127.0.0.0/8\n")
    proxy = start_guide("Run behind Cloudflare", {"cloudflare.txt": folder / "ranges"})
    proxy.get("/", {"CF-Connecting-IP": "203.0.113.9"})
    assert proxy.access_lines()[0].startswith("203.0.113.9 ")


def test_a_canary(start_guide, start_backend):
    proxy = start_guide("Try a release on a few users",
                        {"127.0.0.1:8001": start_backend(replies(response(b"new"))).port})
    assert proxy.get("/", {"X-Canary": "1"}).body == b"new"
    client = proxy.connect()
    assert 1 <= [client.get("/", {"Cookie": f"sessionid={n}"}).body for n in range(200)].count(b"new") <= 30


def test_maintenance(start_guide, folder):
    (folder / "maintenance.html").write_text("back soon")
    proxy = start_guide("Close for maintenance", {"/srv/app/maintenance": folder / "closed"})
    assert proxy.get("/").status == 200
    (folder / "closed").touch()
    wait_until(lambda: proxy.get("/").status == 503, "the site to close")
    assert proxy.ask("POST", "/cart", {}, b"form").body == b"back soon"
    assert proxy.get("/", {"Cookie": "bypass=choose-a-long-secret"}).status == 200
