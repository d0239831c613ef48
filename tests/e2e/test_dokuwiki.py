"""Debian's DokuWiki behind a `php` route, used in headless Chromium."""
import json
import shutil

import pytest
from harness import PATIENCE, wait_until
from harness.browser import chromium
from harness.fpm import BORROWED
from harness.passwords import HASHES
from harness.protocols import TLS_HTTP2, over
from harness.uvicorn import APPS

DATA = "pages attic media media_attic meta media_meta cache index locks tmp log".split()
# userewrite 2 makes URLs such as /doku.php/page, which DokuWiki works out from the CGI variables.
SETTINGS = {"savedir": "./data", "useacl": 1, "userewrite": 2, "updatecheck": 0, "dnslookups": 0}


def unneeded(parent, names):
    """Other languages are most of the files. Only the package's owner may read the plugin `testing`."""
    if parent.endswith("/lang"):
        return [name for name in names if name != "en"]
    return {"plugins", "tpl", "testing", "preload.php", ".htaccess", "acl.auth.php", "users.auth.php"}


@pytest.fixture
def wiki(folder):
    """Laid out as DokuWiki's own archive is, with its data and its config inside the root."""
    assert (BORROWED / "usr/share/dokuwiki").is_dir(), "DokuWiki is not unpacked; ./dev test fetches it"
    root = folder / "wiki"
    for source, target in [("usr/share/dokuwiki", ""), ("etc/dokuwiki", "conf"),
                           ("var/lib/dokuwiki/lib/plugins", "lib/plugins"),
                           ("var/lib/dokuwiki/lib/tpl", "lib/tpl")]:
        shutil.copytree(BORROWED / source, root / target, ignore=unneeded)
    for name in DATA:
        (root / "data" / name).mkdir(parents=True)
    (root / "conf/local.php").write_text(
        "<?php\n" + "".join(f"$conf['{name}'] = {value!r};\n" for name, value in SETTINGS.items()))
    (root / "conf/users.auth.php").write_text(f"ann:{HASHES['bcrypt']}:Ann:ann@example.test:user\n")
    (root / "conf/acl.auth.php").write_text("* @ALL 0\n* @user 8\n")
    return root


@over(TLS_HTTP2)
def test_logging_in_saving_a_page_and_uploading_a_file(start_daemon, start_fpm, start_backend, wiki, folder):
    fpm, collector = start_fpm(children=3, extensions=["ctype", "xml"]), start_backend()
    shutil.copyfile(APPS / "dokuwiki_user.html", wiki / "user.html")
    proxy = start_daemon({"routes": [
        {"path": "/report", "backend": collector.address},
        {"path": ["/data", "/conf", "/bin", "/inc", "/vendor"], "respond": 403},
        {"php": {"root": str(wiki), "backend": fpm.unix_address}}]})

    with chromium(proxy, folder, "/user.html") as browser:
        try:
            wait_until(lambda: collector.requests or browser.poll() is not None, "the report", 3 * PATIENCE)
        finally:
            print(*proxy.access_lines(0), sep="\n")

    assert collector.requests, f"Chromium exited with {browser.returncode}"
    assert json.loads(collector.requests[0].body) == {
        "before": "Permission Denied", "user": "Ann", "path": "/doku.php/notes:today", "heading": "Héllo",
        "lines": 500, "logoLoaded": True, "styled": True, "upload": "qq-upload-success", "fetchedBack": True}
    assert (wiki / "data/pages/notes/today.txt").read_text().startswith("====== Héllo")
    assert (wiki / "data/media/notes/data.zip").stat().st_size == 300_000

    private = ["/data/pages/notes/today.txt", "/data/media/notes/data.zip", "//data/pages/notes/today.txt",
               "/%64ata%2Fpages/notes/today.txt", "/lib/../conf/mime.conf", "/conf/users.auth.php",
               "/conf/local.php/x", "/lib/exe/fetch.php/notes:data.zip"]
    assert {target: proxy.get(target).status for target in private} == dict.fromkeys(private, 403)
