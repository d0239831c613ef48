"""A page in headless Chromium, which reports what it saw."""
import json
import shutil

from harness import PATIENCE, replies, response, wait_until
from harness.browser import chromium
from harness.protocols import TLS_HTTP2, over
from harness.uvicorn import APPS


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


@over(TLS_HTTP2)
def test_a_login_through_forward_auth(start_daemon, start_backend, folder):
    def page(script):
        form = "<form method=post><input name=user value=ann></form>"
        return response(f"<!doctype html>{form}<script>{script}</script>".encode(),
                        {"Content-Type": "text/html"})

    def single_sign_on(peer, request):
        if request.target == "/verify" and "session=ann" in (request["Cookie"] or ""):
            peer.send(response(b"", {"Remote-User": "ann", "Set-Cookie": "renewed=1; Path=/"}))
        elif request.target == "/verify":
            peer.send(response(b"", {"Location": f"/sso/login?to={request['X-Original-URL']}"}, 302))
        elif request.method == "GET":
            peer.send(page("document.forms[0].submit()"))
        else:
            cookie = f"session={request.body.decode().removeprefix('user=')}; Path=/; Secure; HttpOnly"
            peer.send(response(b"", {"Set-Cookie": cookie, "Location": request.target.split("to=")[1]}, 303))

    def reports():
        return [request for request in app.requests if request.target == "/report"]

    sso = start_backend(single_sign_on)
    report = "fetch('/report', {method: 'POST', headers: {'Remote-User': 'root'}, body: location.href})"
    app = start_backend(replies(page(report)))
    auth = {"forward": {"backend": sso.address, "path": "/verify", "copy_headers": ["Remote-User"]}}
    proxy = start_daemon({"routes": [{"path": "/sso", "backend": sso.address},
                                     {"backend": app.address, "auth": auth}]})

    with chromium(proxy, folder) as browser:
        wait_until(lambda: reports() or browser.poll() is not None, "the report", 3 * PATIENCE)

    report, = reports()
    assert report.body.decode() == f"{proxy.url}/" and "renewed=1" in report["Cookie"]
    assert {request["Remote-User"] for request in app.requests} == {"ann"}
