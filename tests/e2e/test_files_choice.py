"""Which file a path gets: stale variants, PHP sources, and links."""
import os
import shutil

import pytest
from harness import replies, response, wait_until


def build(top, entries):
    """Bytes make a file, and anything else a link."""
    for name, value in entries.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(value) if isinstance(value, bytes) else (top / name).symlink_to(value)
    return top


def date(top, times):
    for name, seconds in times.items():
        os.utime(top / name, (1e9 + seconds,) * 2)


def serving(root, route=(), **files):
    return {"routes": [{"files": {"root": str(root), **files}, **dict(route)}]}


@pytest.fixture
def to_app(start_backend):
    return {"backend": start_backend(replies(response(body=b"app"))).address}


def test_a_stale_variant_is_ignored(start_daemon, folder):
    root = build(folder / "site", {"index.html": b"plain", "index.html.br": b"br", "index.html.zst": b"zst",
                                   "index.html.gz": b"gz"})
    date(root, {"index.html": 0, "index.html.br": -60, "index.html.zst": -4, "index.html.gz": -3})
    client = start_daemon(serving(root, fallback="/index.html")).connect()
    every = {"Accept-Encoding": "br, zstd, gzip"}
    for target in ("/index.html", "/", "/by/fallback"):
        assert client.get(target, every).body == b"gz"
        reply = client.get(target, {"Accept-Encoding": "br, zstd"})
        assert (reply.body, reply["Content-Encoding"], reply["Vary"]) == (b"plain", None, "Accept-Encoding")
    cached = client.get("/", every)
    date(root, {"index.html": 100})
    for condition in ({"If-None-Match": cached["ETag"]}, {"If-Modified-Since": cached["Last-Modified"]}):
        assert client.get("/", {**every, **condition}).body == b"plain"


def test_a_file_written_over_with_the_same_time_and_size_gets_another_etag(start_daemon, folder):
    root = build(folder / "site", {"v": b"1"})
    date(root, {"v": 0})
    client = start_daemon(serving(root)).connect()
    tag, changed = client.get("/v")["ETag"], (root / "v").stat().st_ctime_ns

    def write_over():
        date(build(root, {"v": b"2"}), {"v": 0})
        return (root / "v").stat().st_ctime_ns != changed

    wait_until(write_over, "the file system's clock to tick")
    assert client.get("/v", {"If-None-Match": tag}).body == b"2"


def test_php_sources_count_as_missing(start_daemon, folder, to_app):
    sources = ["config.php", "a.PHP", "a.php7", "a.phtml", "a.phar", "config.php.gz", "config.php~",
               "config.php.bak", "index.php", "both/index.php"]
    honest = ["jquery.php.js", "manual.php.html", "lib.php/a.css", "both/index.html"]
    root = build(folder / "site", {**dict.fromkeys(sources, b"secret"), **dict.fromkeys(honest, b"ok"),
                                   "notes.txt": "config.php", "jquery.php.js.gz": "config.php.gz"})
    index = ["index.php", "index.html"]
    client = start_daemon(serving(root, to_app, index=index)).connect()
    for name in [*sources, "config%2ep%68p", "config.php?a.js", "config.php/", "notes.txt", ""]:
        assert client.get("/" + name, {"Accept-Encoding": "gzip"}).body == b"app", name
    for name in [*honest, "both/"]:
        assert client.get("/" + name, {"Accept-Encoding": "gzip"}).body == b"ok", name

    daemon = start_daemon(serving(root, fallback="/index.php", mime_types={".PHAR": "application/x-phar"}))
    assert (daemon.get("/config.php").status, daemon.get("/a.phar").body) == (404, b"secret")
    daemon.wait_for_log(r'tried "\S+/config.php": it is PHP source.*files.mime_types')


@pytest.mark.parametrize("mount", ["", "conf/"])
def test_a_kubernetes_volume_is_served(start_daemon, folder, mount):
    root = folder / "site"
    volume = build(root / mount, {"..2026_01_01.1/a.json": b"1", "..2026_01_01.1/deep/index.html": b"deep",
                                  "..data": "..2026_01_01.1", "a.json": "..data/a.json",
                                  "deep": "..data/deep", ".git/config": b"no", "git": ".git",
                                  "..2026_01_01.1/.env": b"no", "env": "..data/.env"})
    client = start_daemon(serving(root)).connect()
    assert [client.get(f"/{mount}{name}").body for name in ("a.json", "deep/")] == [b"1", b"deep"]
    for name in ("..data/a.json", "..2026_01_01.1/a.json", "git/config", "env"):
        assert client.get(f"/{mount}{name}").status == 404, name
    build(volume, {"..2026_01_02.2/a.json": b"2", "..data_tmp": "..2026_01_02.2"})
    (volume / "..data_tmp").rename(volume / "..data")
    shutil.rmtree(volume / "..2026_01_01.1")
    assert client.get(f"/{mount}a.json").body == b"2"


def test_links_may_lead_into_the_folders_of_links_to(new_daemon):
    daemon = new_daemon(serving("current/public", links_to=["current/storage/public"]))
    build(daemon.folder, {"current": "releases/1", "releases/1/storage": "../../common",
                          "releases/1/public/storage": daemon.folder / "releases/1/storage/public",
                          "releases/1/public/up": "..", "common/key": b"no", "common/public/a.png": b"png",
                          "common/public/.env": b"no", "common/public/b.php": b"no",
                          "common/public/key": "../key"})
    client = daemon.start().connect()
    assert client.get("/storage/a.png").body == b"png"
    for target in ("/a.png", "/storage/.env", "/storage/b.php", "/storage/key", "/storage/../key",
                   "/up/storage/public/a.png", f"{daemon.folder}/common/public/a.png"):
        assert client.get(target).status == 404, target


def test_the_log_names_the_path_tried_and_why_it_failed(start_daemon, folder):
    root = build(folder / "site", {"broken": "nowhere", "closed": b""})
    (root / "closed").chmod(0)
    daemon = start_daemon(serving(root))
    for target, words in [("/no%22ne%0a", r'no\\x22ne\\x0[aA]": it does not exist'),
                          ("/.env", r'\.env": a name in it starts with a dot'),
                          ("/broken", 'broken": a link in it is broken'),
                          ("/", '": it is a folder with no index')]:
        assert daemon.get(target).body == b"404 Not Found: no such file\n"
        daemon.wait_for_log(f'404 .*tried "{root}/{words}')
    assert daemon.get("/closed").status == 403
    daemon.wait_for_log(f'Permission denied.*tried "{root}/closed"')


def test_a_link_out_is_a_rationed_warning_and_a_plain_miss_is_none(start_daemon, folder, to_app):
    build(folder, {"site/storage": "../storage", "storage/a.png": b"png"})
    daemon = start_daemon(serving(folder / "site", to_app))
    client = daemon.connect()
    for target in ["/page"] + ["/storage/a.png"] * 100:
        assert client.get(target).body == b"app"
    daemon.wait_for_log(rf'\[warn.*"{folder}/site/storage/a.png".*"{folder}/storage".*files.links_to')
    assert "/page" not in daemon.log() and daemon.log().count("links_to") < 50
