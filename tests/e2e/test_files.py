"""Static files."""
import email
import gzip
import os
import random

import pytest
from harness import EVERY_PROTOCOL, Closed, descriptors, request, wait_until

TEXT = b"0123456789" * 10
LARGE = random.Random(1).randbytes(3_000_000)
OLD = "Sun, 06 Nov 1994 08:49:37 GMT"


def fill(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


@pytest.fixture
def root(folder):
    return fill(folder / "site",
                {"a.txt": TEXT, "index.html": b"home", "docs/index.html": b"docs", "bare/x": b""})


@pytest.fixture
def serve(start_daemon, io, root):
    def start(route=(), **files):
        return start_daemon({"io": io, "routes": [{"files": {"root": str(root), **files}, **dict(route)}]})
    return start


def test_types_methods_and_missing_files(serve, root):
    fill(root, {"a b.PNG": b"png", "m.own": b"own"})
    client = serve(mime_types={"own": "model/own"}).connect()
    for target, media_type, body in [("/a.txt?q", "text/plain; charset=utf-8", TEXT),
                                     ("/a%20b.PNG", "image/png", b"png"), ("/m.own", "model/own", b"own"),
                                     ("/bare/x", "application/octet-stream", b"")]:
        head, reply = client.ask("HEAD", target), client.get(target)
        assert (reply.status, reply["Content-Type"], reply.body) == (200, media_type, body)
        assert (head["Content-Length"], head["ETag"]) == (str(len(body)), reply["ETag"])
    assert [client.get(target).status for target in ("/none", "/a.txt/", "/bare/")] == [404] * 3
    refusal = client.ask("DELETE", "/a.txt")
    assert (refusal.status, refusal["Allow"]) == (405, "GET, HEAD")


def test_folders_redirect_to_their_slash(serve):
    daemon = serve()
    assert (daemon.get("/").body, daemon.get("/docs/").body) == (b"home", b"docs")
    for target, location in [("/docs?a=/b", "/docs/?a=/b"), ("//docs", "/docs/")]:
        reply = daemon.get(target)
        assert (reply.status, reply["Location"]) == (301, location)


def test_a_redirect_keeps_the_stripped_prefix(serve):
    daemon = serve({"path": "/static", "strip_prefix": True})
    for target in ("/static", "/static/docs"):
        assert daemon.get(target)["Location"] == target + "/"


def test_several_roots_an_index_list_and_a_fallback(serve, root, folder):
    second = fill(folder / "second", {"a.txt": b"shadowed", "b.txt": b"b", "bare/start.htm": b"start"})
    daemon = serve(root=[str(root), str(second)], index=["index.html", "start.htm"], fallback="/index.html")
    assert [daemon.get(target).body for target in ("/a.txt", "/b.txt", "/bare/", "/app/7")] == [
        TEXT, b"b", b"start", b"home"]


def test_nothing_hidden_or_outside_is_served(serve, root, folder):
    fill(folder, {"secret": b"no", "site/.env": b"no", "site/.git/x": b"no", "site/.well-known/x": b"ok"})
    for name, target in {"out": "../secret", "up": folder, "env": ".env", "in": "a.txt",
                         "a.txt.gz": "../secret"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "fifo")
    daemon = serve()
    for target in ["/../secret", "/%2e%2e/secret", "/..%2fsecret", "/..%5csecret", "/a.txt%00", "/.env",
                   "/%2eenv", "/.git/x", "/.well-known/../.env", "/out", "/up/secret", "/env", "/fifo",
                   "/" + "n" * 300, f"/{folder}/secret"]:
        assert daemon.get(target).status in (400, 404), target
    assert (daemon.get("/.well-known/x").body, daemon.get("/in").body) == (b"ok", TEXT)
    assert daemon.get("/a.txt", {"Accept-Encoding": "gzip"}).body == TEXT


def test_an_unreadable_file_is_forbidden(serve, root):
    (root / "a.txt").chmod(0)
    reply = serve().get("/a.txt")
    assert (reply.status, reply.proxy_error) == (403, "http_request_denied")


def test_a_linked_root_can_be_switched(serve, folder):
    for release in ("1", "2"):
        os.utime(fill(folder / release, {"v": release.encode()}) / "v", (1, 1))
    (folder / "current").symlink_to("1")
    client = serve(root=str(folder / "current")).connect()
    first = client.get("/v")
    (folder / "next").symlink_to("2")
    (folder / "next").rename(folder / "current")
    assert (first.body, client.get("/v", {"If-None-Match": first["ETag"]}).body) == (b"1", b"2")


@pytest.mark.parametrize("size", [100, 40_000, 2_000_000])
def test_each_change_to_a_busy_file_shows_at_the_next_request(serve, root, folder, size):
    client = serve().connect()

    def check(expected):
        replies = [client.get("/f") for _ in range(3)]
        assert [reply.body if reply.status == 200 else reply.status for reply in replies] == [expected] * 3

    check(404)
    fill(root, {"f": b"1" * size})
    check(b"1" * size)
    fill(root, {"f": b"2" * size})
    check(b"2" * size)
    (fill(root, {"new": b"3" * size}) / "new").rename(root / "f")
    check(b"3" * size)
    (root / "link").symlink_to(fill(folder, {"secret": b"4" * size}) / "secret")
    (root / "link").rename(root / "f")
    check(404)
    root.rename(folder / "old")
    fill(root, {"f": b"5" * size})
    check(b"5" * size)


def test_requests_that_arrive_together_get_their_own_answers(serve, root):
    fill(root, {"f": LARGE, "f.gz": b"packed"})
    daemon = serve()
    cases = [("GET", {}, LARGE), ("GET", {"Accept-Encoding": "gzip"}, b"packed"),
             ("GET", {"Range": "bytes=1048570-1148570"}, LARGE[1048570:1148571])] * 5
    clients = [daemon.connect() for _ in cases]
    for _ in range(3):
        for client, (method, fields, _) in zip(clients, cases):
            client.begin(method, "/f", fields)
        assert [client.read_response().body for client in clients] == [body for _, _, body in cases]


def test_conditions(serve):
    client = serve().connect()
    whole = client.get("/a.txt")
    tag, date, part = whole["ETag"], whole["Last-Modified"], {"Range": "bytes=0-1"}
    for fields, status in [({"If-None-Match": f'"x", W/{tag}'}, 304), ({"If-Modified-Since": date}, 304),
                           ({"If-Modified-Since": OLD}, 200), ({"If-Match": tag}, 200),
                           ({"If-Match": '"x"'}, 412), ({"If-Unmodified-Since": OLD}, 412),
                           ({"If-Range": tag, **part}, 206),
                           ({"If-Range": date, **part}, 206), ({"If-Range": f"W/{tag}", **part}, 200),
                           ({"If-Range": OLD, **part}, 200)]:
        assert client.get("/a.txt", fields).status == status, fields


@EVERY_PROTOCOL
@pytest.mark.parametrize("content", [TEXT, LARGE], ids=["small", "large"])
def test_ranges(serve, root, content):
    fill(root, {"f": content})
    client, size = serve().connect(), len(content)
    assert client.get("/f").body == content
    reply = client.get("/f", {"Range": "bytes=7-"})
    assert (reply.status, reply["Content-Range"]) == (206, f"bytes 7-{size - 1}/{size}")
    assert reply.body == content[7:]
    reply = client.get("/f", {"Range": f"bytes={size}-"})
    assert (reply.status, reply["Content-Range"]) == (416, f"bytes */{size}")
    reply = client.get("/f", {"Range": "bytes=-3,1-4"})
    message = email.message_from_bytes(f"Content-Type: {reply['Content-Type']}\r\n\r\n".encode() + reply.body)
    assert [(part["Content-Range"], part.get_payload(decode=True)) for part in message.get_payload()] == [
        (f"bytes {size - 3}-{size - 1}/{size}", content[-3:]), (f"bytes 1-4/{size}", content[1:5])]


def test_a_file_that_is_not_cached_is_read_from_disk(serve, root):
    with open(root / "f", "wb") as file:
        file.write(LARGE)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert serve().get("/f").body == LARGE


def test_precompressed_variants(serve, root):
    variants = {"gzip": gzip.compress(TEXT), "br": b"brotli", "zstd": b"zstd", None: TEXT}
    fill(root, {"a.txt.gz": variants["gzip"], "a.txt.br": variants["br"], "a.txt.zst": variants["zstd"]})
    daemon, tags = serve(), set()
    for accepted, coding in [("gzip, zstd, br", "br"), ("br;q=0.5, gzip", "gzip"), ("*, br;q=0", "zstd"),
                             ("", None)]:
        reply = daemon.get("/a.txt", {"Accept-Encoding": accepted})
        assert (reply["Content-Encoding"], reply.body) == (coding, variants[coding])
        assert reply["Vary"] == "Accept-Encoding" and reply["Content-Type"].startswith("text/plain")
        tags.add(reply["ETag"])
    assert len(tags) == 4
    assert serve(precompressed=False).get("/a.txt", {"Accept-Encoding": "gzip"}).body == TEXT


def begin_huge_download(daemon, root):
    with open(root / "huge", "wb") as file:
        file.truncate(1 << 30)
    client = daemon.connect().send(request("GET", "/huge"))
    return client, client.read_head()


def test_a_file_that_shrinks_cuts_the_response_off(serve, root):
    daemon = serve()
    client, head = begin_huge_download(daemon, root)
    os.truncate(root / "huge", 0)
    with pytest.raises((Closed, ConnectionResetError)):
        for _ in client.body_pieces(head):
            pass
    daemon.wait_for_log("the file shrank")


def test_an_abandoned_download_closes_its_file(serve, root):
    daemon = serve()
    client, _ = begin_huge_download(daemon, root)

    def is_open():
        return "/huge" in str(descriptors(daemon.worker_pids()[0]))

    assert is_open()
    client.reset()
    wait_until(lambda: not is_open(), "the file to be closed")


@pytest.mark.parametrize("closed", ["home", "home/public"])
def test_a_root_that_workers_cannot_enter_is_logged_as_an_error(start_daemon, folder, cleanup, closed):
    (folder / "home/public").mkdir(parents=True)
    daemon = start_daemon({"routes": [{"files": str(folder / "home/public")}]})
    (folder / closed).chmod(0)
    cleanup.callback((folder / closed).chmod, 0o755)
    assert daemon.get("/login").status == 403
    daemon.wait_for_log(r"\[error\].*may not enter the root")


def test_header_rules_cannot_hide_that_a_file_has_variants(start_daemon, folder):
    for name in ("a.js", "a.js.gz", "b.js"):
        (folder / name).write_text("text")
    route = {"files": str(folder), "response_headers": {"set": {"Vary": "Origin"}}}
    daemon = start_daemon({"routes": [route]})
    assert [daemon.get(path)["Vary"] for path in ("/a.js", "/b.js")] == ["Origin, Accept-Encoding", "Origin"]
