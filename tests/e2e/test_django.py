"""A real Django under gunicorn, served under a prefix."""
import os

import pytest

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def shop(start_daemon, start_gunicorn, folder):
    django = start_gunicorn(app="django_site")
    return start_daemon({"routes": [
        {"path": "/private", "internal": True, "strip_prefix": True, "files": str(folder)},
        # With this Host, Django puts its own address in absolute URLs.
        {"path": "/shop", "strip_prefix": True, "backend": django.address,
         "request_headers": {"set": {"Host": django.address}},
         "rewrite_location": {"/": "/shop/"}, "cookies": {"path": {"/": "/shop"}}}]})


def log_in(shop):
    answer = shop.ask("POST", "/shop/login/", FORM, b"user=ann")
    return answer, {"Cookie": answer["Set-Cookie"].split(";")[0]}


def test_redirects_and_cookies_stay_under_the_prefix(shop):
    assert shop.get("/shop/login?next=1")["Location"] == "/shop/login/?next=1"
    answer, session = log_in(shop)
    assert answer["Location"] == "http://example.test/shop/" and "; Path=/shop;" in answer["Set-Cookie"] + ";"
    assert shop.get("/shop/", session).body == b"hello ann"


def test_a_protected_download(shop, folder):
    content = os.urandom(300_000)
    (folder / "résumé 1.pdf").write_bytes(content)
    name = "r%C3%A9sum%C3%A9%201.pdf"
    assert [shop.get(f"{place}/{name}").status for place in ("/shop/download", "/private")] == [403, 404]
    _, session = log_in(shop)
    whole = shop.get(f"/shop/download/{name}", session)
    assert whole.body == content
    assert (whole["Content-Type"], whole["Content-Disposition"], whole["Vary"]) == (
        "application/pdf", "attachment", "Cookie")
    part = shop.get(f"/shop/download/{name}", session | {"Range": "bytes=1000-"})
    assert (part.status, part.body) == (206, content[1000:])
