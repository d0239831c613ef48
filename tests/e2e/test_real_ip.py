"""`clients.real_ip_header`, and address lists in files."""
import pytest
from harness import LOOP_DISPATCH, chunked, request

pytestmark = LOOP_DISPATCH

PROXY, STRANGER = "127.0.0.2", "127.0.0.3"


@pytest.fixture
def app(start_backend):
    return start_backend()


def seen_from(proxy, app, source, fields):
    assert proxy.connect(source=source).get("/", fields).status == 200
    return app.requests[-1]


@pytest.mark.parametrize("name", ["CF-Connecting-IP", "X-Real-IP", "Client-IP"])
def test_the_header_is_believed_only_from_a_trusted_proxy(app, start_proxy, name):
    proxy = start_proxy(app, clients={"trusted_proxies": PROXY, "real_ip_header": name})
    disguise = name.replace("-", "_")
    fields = {name.lower(): "203.0.113.7", disguise: "198.51.100.1", "X-Forwarded-For": "198.51.100.2"}

    seen = seen_from(proxy, app, PROXY, fields)
    assert seen.all(name) == seen.all("X-Real-IP") == ["203.0.113.7"] and disguise not in seen
    assert seen["X-Forwarded-For"] == f"203.0.113.7, {PROXY}"

    seen = seen_from(proxy, app, STRANGER, fields)
    assert seen["X-Real-IP"] == seen["X-Forwarded-For"] == STRANGER and disguise not in seen
    assert seen.all(name) == ([STRANGER] if name == "X-Real-IP" else [])

    for unusable in {name: "unknown"}, {"X-Forwarded-For": "198.51.100.2"}:
        seen = seen_from(proxy, app, PROXY, unusable)
        assert seen["X-Real-IP"] == PROXY and "unknown" not in seen.all(name)


def test_a_trailer_cannot_stand_in_for_the_header(app, start_proxy):
    proxy = start_proxy(app, route={"buffer_request": False},
                        clients={"trusted_proxies": PROXY, "real_ip_header": "CF-Connecting-IP"})
    client = proxy.connect(source=STRANGER)
    client.send(request("POST", fields={"Transfer-Encoding": "chunked"}) +
                chunked(b"data", trailers=[("cf_connecting_ip", "203.0.113.7"), ("X-Sum", "1")]))
    assert client.read_response().body == b"data"
    assert app.requests[0].trailers == [("X-Sum", "1")]


def test_naming_x_forwarded_for_trusts_it(app, start_proxy):
    proxy = start_proxy(app, clients={"trusted_proxies": PROXY, "trusted_fields": []})
    fields = {"X-Forwarded-For": "203.0.113.7"}
    assert seen_from(proxy, app, PROXY, fields)["X-Real-IP"] == PROXY
    proxy.reload({"clients": {"real_ip_header": "X-Forwarded-For"}})
    assert seen_from(proxy, app, PROXY, fields)["X-Real-IP"] == "203.0.113.7"


def test_a_file_of_addresses_is_read_again_at_each_reload(app, new_daemon, mode):
    proxy = new_daemon(mode.config(app.address, route={"deny": "file:denied.txt"}))
    denied = proxy.folder / "denied.txt"
    many = "".join(f"10.{n >> 9}.{n >> 1 & 255}.{n % 2 * 128}/26\n" for n in range(100_000))

    def statuses():
        return [proxy.connect(source=source).get().status for source in (PROXY, STRANGER)]

    denied.write_text(f"# scrapers\n{many}{PROXY}\n")
    denied.chmod(0o600)
    proxy.start()
    assert statuses() == [403, 200]
    denied.write_text(f"{STRANGER}/32\r\n", encoding="utf-16")
    proxy.reload()
    assert statuses() == [200, 403]
    denied.write_text(f"{PROXY}\n<html>\n")
    assert f'{denied}:2: "<html>" is not an IP address' in proxy.reload(check=False).stderr
    assert statuses() == [200, 403]
