"""The configs in conf/examples pass the check, and do what their comments say."""
from pathlib import Path

import pytest
from harness import Client, free_port, replies, response, run
from harness.jobs import submit, wait_for_state
from harness.websocket import echo_tunnel, open_tunnel

EXAMPLES = Path(__file__).resolve().parents[2] / "conf/examples"


@pytest.fixture
def start_example(new_daemon):
    """Runs an example with its addresses and folders replaced."""
    def start(name, changes):
        daemon = new_daemon({})
        text = (EXAMPLES / name).read_text()
        listeners = {'":80"': daemon.port, '":8080"': daemon.port, '":443"': free_port()}
        for old, new in (changes | listeners).items():
            text = text.replace(old, f"127.0.0.1:{new}" if isinstance(new, int) else str(new))
        assert "tls: auto" not in text or "example.com" not in text, "no test may reach a public authority"
        daemon.config_path.write_text(f"{text}\nworkers: 1\ncontrol: control.sock\nstate_dir: state\n")
        return daemon.start()
    return start


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_passes_the_check(path):
    result = run("proxyd", "-t", "-c", path)
    assert result.returncode == 0 and "never match" not in result.stderr and "no effect" not in result.stderr


def test_gunicorn(start_example, start_backend, folder):
    write(folder / "a.css", "css")
    proxy = start_example("gunicorn.yaml", {"unix:/run/app/gunicorn.sock": start_backend(unix=True).address,
                                            "/srv/app/static": folder})
    assert (proxy.get("/static/a.css").body, proxy.get("/page").body) == (b"css", b"/page")


def test_single_page_app(start_example, start_backend, folder):
    write(folder / "index.html", "app")
    write(folder / "assets/a.js", "js")
    proxy = start_example("single-page-app.yaml",
                          {"127.0.0.1:3000": start_backend().port, "/srv/www/current": folder})
    assert [proxy.get(path).body for path in ("/api/x", "/assets/a.js", "/cart/7")] == [b"/x", b"js", b"app"]
    missing = proxy.get("/assets/b.js")
    assert (missing.status, missing["Cache-Control"]) == (404, None)


def test_websocket(start_example, start_backend):
    proxy = start_example("websocket.yaml",
                          {f"127.0.0.1:{port}": start_backend(echo_tunnel).port for port in (3000, 3001)})
    assert open_tunnel(proxy).send(b"ping").read(4) == b"ping"


def test_behind_load_balancer(start_example, start_backend):
    changes = {'":9100"': (operations := free_port()), "127.0.0.1:8000": start_backend().port,
               "10.0.0.0/8": "loopback", "15s": "0s"}
    proxy = start_example("behind-load-balancer.yaml", changes)
    assert (proxy.get("/ready").status, proxy.get("/metrics").status) == (200, 308)
    assert proxy.get("/metrics", {"X-Forwarded-Proto": "https"}).body == b"/metrics"
    with Client(operations) as client:
        assert b"proxyd_requests_total" in client.get("/metrics").body


def test_certbot_can_answer_its_challenge_before_there_is_a_certificate(start_example, folder):
    write(folder / ".well-known/acme-challenge/token", "proof")
    proxy = start_example("certbot.yaml", {"/var/www/acme": folder, "/etc/letsencrypt": folder})
    assert proxy.get("/.well-known/acme-challenge/token").body == b"proof"
    assert proxy.get("/a?b", host="www.example.com")["Location"] == "https://example.com/a?b"


def test_jobs(start_example, gunicorn):
    proxy = start_example("jobs.yaml", {"127.0.0.1:8000": gunicorn.port})
    job_id = submit(proxy, b"hello", target="/upload")
    wait_for_state(proxy, job_id, "done")
    assert proxy.get(f"/_jobs/{job_id}/result").body.startswith(b"5 2cf24dba")
    assert proxy.ask("POST", "/hooks/github", body=b"{}").status == 200


def test_single_sign_on(start_example, start_backend):
    app, service = start_backend(), start_backend(replies(response(fields={"Remote-User": "ann"})))
    trust = "\nclients: {trusted_proxies: loopback}"
    proxy = start_example("single-sign-on.yaml", {"127.0.0.1:8000": app.port, "127.0.0.1:9091": service.port,
                                                  "\nbackends:": trust + "\nbackends:",
                                                  "example.com": "internal"})
    assert proxy.get("/", host="wiki.internal").status == 308 and not service.requests
    for host in ("auth.internal", "wiki.internal"):
        assert proxy.get("/page", {"X-Forwarded-Proto": "https"}, host=host).status == 200
    assert [asked.target for asked in service.requests] == ["/page", "/api/authz/forward-auth"]
    assert app.requests[0]["Remote-User"] == "ann"


def test_canary(start_example, start_backend):
    ports = {"127.0.0.1:8000": start_backend().port, "127.0.0.1:9100": (admin := free_port()),
             "127.0.0.1:8001": start_backend(replies(response(b"new", status=500))).port}
    proxy = start_example("canary.yaml", ports)
    assert proxy.get("/", {"X-Canary": "1"}).body == b"new"
    assert len({proxy.get("/", {"Cookie": "sessionid=7"}).body for _ in range(60)}) == 1
    with Client(admin) as client:
        assert b'route="testers"' in client.get("/metrics").body


def test_maintenance(start_example, start_backend, folder):
    write(folder / "errors/maintenance.html", "back soon")
    write(folder / "maintenance", "")
    proxy = start_example("maintenance.yaml", {"127.0.0.1:8000": start_backend().port, "/srv/app": folder,
                                               "192.0.2.0/24": "127.0.0.2"})
    closed = proxy.get("/cart")
    assert (closed.status, closed.body, closed["Retry-After"]) == (503, b"back soon", "600")
    assert proxy.connect(source="127.0.0.2").get("/cart").body == b"/cart"
    assert proxy.get("/cart", {"Cookie": "bypass=choose-a-long-secret"}).body == b"/cart"


def test_cors(start_example, start_backend):
    proxy = start_example("cors.yaml", {"127.0.0.1:8000": start_backend().port})
    origin = "https://pr-7.preview.example.com"
    allowed = [proxy.get(target, {"Origin": origin})["Access-Control-Allow-Origin"]
               for target in ("/public", "/")]
    assert allowed == ["*", origin]


def test_cloudflare(start_example, start_backend, folder):
    write(folder / "ranges", "127.0.0.1\n")
    app = start_backend()
    proxy = start_example("cloudflare.yaml",
                          {'{address: ":443", tls: true}': '":80"', "127.0.0.1:8000": app.port,
                           "file:cloudflare.txt": f"file:{folder}/ranges"})
    for source in ("127.0.0.1", "127.0.0.2"):
        proxy.connect(source=source).get("/", {"CF-Connecting-IP": "203.0.113.9"})
    assert [asked["X-Real-IP"] for asked in app.requests] == ["203.0.113.9", "127.0.0.2"]


def test_large_uploads(start_example, start_backend, folder):
    write(folder / "a.iso", "image")
    app = start_backend(replies(response(b"", {"X-Accel-Redirect": "/protected/a.iso"})))
    proxy = start_example("large-uploads.yaml", {"127.0.0.1:8000": app.port, "/srv/app/uploads": folder})
    assert proxy.ask("POST", "/upload", {}, bytes(11 << 20)).body == b"image"
    assert len(app.requests[0].body) == 11 << 20
    assert proxy.ask("POST", "/other", {"Content-Length": 11 << 20}).status == 413
