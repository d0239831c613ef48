"""A `php` route in front of a real FPM: which script runs, which file is served, and what is neither."""
import hashlib
import os
import shutil

import pytest
from harness import Gate, needs_root, wait_until
from harness.cgi_backend import answers
from harness.fpm import SCRIPT, SECRET, check_outcomes, outcome, report, write_tree
from harness.passwords import PASSWORD, login
from harness.websocket import UPGRADE

INDEX = "ran index.php"


@pytest.fixture
def root(folder):
    return write_tree(folder / "public", scripts=["index.php", "a.php", "wp-admin/index.php"],
                      files=["style.css", "docs/index.html", "empty/note.txt"])


@pytest.fixture
def start_php(start_daemon, fpm, root):
    """`settings` go under `php`."""
    def start(route=(), **settings):
        php = {"root": str(root), "backend": fpm.unix_address, **settings}
        return start_daemon({"routes": [{"php": php, **dict(route)}]})
    return start


@pytest.mark.parametrize("address", ["address", "unix_address"])
def test_the_first_row_that_fits_answers(start_daemon, fpm, root, io, address):
    write_tree(root, scripts=["both/index.php", "a b/é.php"], files=["both/index.html"])
    php = {"root": str(root), "backend": getattr(fpm, address)}
    proxy = start_daemon({"io": io, "routes": [{"php": php}]})
    check_outcomes(proxy.connect(), root, {
        "/a.php": "ran a.php", "/a.php?b.css": "ran a.php", "/a.php/b/c": "ran a.php", "/a.php/": "ran a.php",
        "/a.php/style.css": "ran a.php", "/a.php/index.php": "ran a.php", "/%61.ph%70": "ran a.php",
        "/a%20b/%C3%A9.php": "ran a b/é.php", "//x/../a.php": "ran a.php",
        "/": INDEX, "/wp-admin/": "ran wp-admin/index.php", "/both/": "ran both/index.php",
        "/style.css": "sent style.css", "/docs/": "sent docs/index.html",
        "/blog/1": INDEX, "/missing.php": INDEX, "/missing.php/a.php": INDEX, "/empty/": INDEX,
        "/wp-admin/missing": INDEX, "/style.css/x": INDEX, "/" + "n" * 300: INDEX})


def test_other_methods_run_a_script_and_get_no_file_or_redirect(start_php, root):
    proxy = start_php()
    for method in ("POST", "DELETE"):
        check_outcomes(proxy, root, {"/a.php": "ran a.php", "/wp-admin": "ran wp-admin/index.php",
                                     "/style.css": INDEX, "/docs/": INDEX}, method)
    for method in ("GET", "HEAD"):
        moved = proxy.ask(method, "/wp-admin?a=%20")
        assert (moved.status, moved["Location"]) == (301, "/wp-admin/?a=%20")
    client = proxy.connect()
    assert client.ask("HEAD", "/style.css")["Content-Length"] == "9"
    assert "X-Probe" in client.ask("HEAD", "/a.php")
    assert client.get("/style.css", {"Range": "bytes=6-"}).body == b"css"


def test_the_variables_that_name_the_script(start_php, root):
    def names(target):
        seen = report(proxy.get(target))["variables"]
        assert (seen["DOCUMENT_ROOT"], seen["REDIRECT_STATUS"]) == (str(root), "200")
        assert (seen["SCRIPT_FILENAME"], seen["REQUEST_URI"]) == (f"{root}{seen['SCRIPT_NAME']}", target)
        assert seen["DOCUMENT_URI"] == seen["PHP_SELF"] == seen["SCRIPT_NAME"] + seen.get("PATH_INFO", "")
        return seen["SCRIPT_NAME"], seen.get("PATH_INFO")

    proxy = start_php()
    assert names("/a.php?x=%20") == ("/a.php", None)
    assert names("/a.php/b%20c/%2541.php?x") == ("/a.php", "/b c/%41.php")
    assert names("/wp-admin/") == ("/wp-admin/index.php", None)
    assert names("/blog/1?page=2") == ("/index.php", None)


def test_a_site_under_a_prefix(start_php, root):
    proxy = start_php({"path": "/blog", "strip_prefix": True})
    for target, script, rest in [("/blog/a.php/b", "/a.php", "/b"), ("/blog/2027/post", "/index.php", None)]:
        seen = report(proxy.get(target))["variables"]
        assert (seen["REQUEST_URI"], seen["SCRIPT_NAME"], seen["SCRIPT_FILENAME"], seen.get("PATH_INFO")) == (
            target, f"/blog{script}", f"{root}{script}", rest)
    assert proxy.get("/blog/wp-admin")["Location"] == "/blog/wp-admin/"


def test_index_and_fallback(start_php, root):
    write_tree(root, scripts=["app.php", "wp-admin/app.php"])
    check_outcomes(start_php(index="app.php"), root, {
        "/": "ran app.php", "/wp-admin/": "ran wp-admin/app.php", "/blog": "ran app.php"})
    check_outcomes(start_php(fallback="/a.php"), root, {"/": INDEX, "/blog": "ran a.php"})
    check_outcomes(start_php(fallback="off"), root, {"/": INDEX, "/blog": 404, "/missing.php": 404})
    proxy = start_php()
    (root / "index.php").unlink()
    check_outcomes(proxy, root, {"/": 404, "/blog": 404, "/index.php": 404, "/a.php": "ran a.php"})
    assert "cannot find the script" not in proxy.log()


def test_an_uploaded_image_is_never_run(start_php, start_daemon, fpm, root):
    uploads = ["up/photo.jpg", "up/shell.php.jpg", "up/folder.php/photo.jpg", "up/photo.jpgphp"]
    write_tree(root, scripts=uploads)
    careless = start_daemon({"backends": {"fpm": {"servers": [fpm.address], "protocol": "fastcgi"}},
                             "routes": [{"backend": "fpm", "script": f"{root}$uri"}]})
    assert outcome(careless.get("/up/photo.jpg/x.php"), root) == "ran up/photo.jpg", "FPM is too careful"

    client = start_php().connect()
    endings = ["/x.php", "/.php", "/index.php", "/", "%2Fx.php", "%20.php", ";.php", "%3F.php", "%23.php",
               "%0a.php", "%5Cx.php", ".php", "/x.php/y"]
    check_outcomes(client, root, {f"/{name}{ending}": INDEX for name in uploads for ending in endings})
    check_outcomes(client, root, {f"/{name}": INDEX for name in [*uploads, "up/folder.php"]}, "POST")
    assert client.get("/up/photo.jpg?x.php").body == SCRIPT.encode()
    assert client.get("/up/photo.jpg%00.php").status == 400


def test_source_is_never_served(start_php, root):
    hidden = ["b.PHP", "b.pHp", "b.php5", "b.phtml", "b.phar", "b.phps", "a.php~", "a.php.bak", "a.php.gz",
              ".a.php.swp", ".env", ".b.php", ".git/config", ".git/hook.php", "x/.cache/index.php", "b.inc",
              "b.INC", "b.module", "b.install", "b.theme", "b.engine", "b.profile", "b.ctp"]
    write_tree(root, scripts=hidden, files=["jquery.php.js", ".well-known/security.txt"])
    (root / "source.txt").symlink_to("a.php")
    (root / "include.txt").symlink_to("b.inc")
    proxy = start_php()
    spellings = ["A.PHP", "a.php.", "a.php%20", "a.php%09", "a.php;", "a.php%3F", "a.php%5C", "a.php::$DATA",
                 "a%252ephp", "a.php%ff", "%5Cx/a.php", "b.in%63", "b.inc/", "%2eenv", "x/.cache/",
                 ".git/hook.php/x", "source.txt", "include.txt"]
    check_outcomes(proxy, root, {f"/{name}": INDEX for name in hidden + spellings})
    check_outcomes(proxy, root, {"/jquery.php.js": "sent jquery.php.js",
                                 "/.well-known/security.txt": "sent .well-known/security.txt"})
    for fields in ({"Accept-Encoding": "gzip"}, {"Range": "bytes=0-"}, {"If-None-Match": "*"}):
        check_outcomes(proxy, root, {"/a.php": "ran a.php", "/a.php/.": "ran a.php"}, "GET", fields)


def test_source_is_not_served_while_fpm_is_down(start_daemon, root):
    backend = {"servers": [f"unix:{root}/missing.sock"], "protocol": "fastcgi", "retries": 0}
    proxy = start_daemon({"backends": {"fpm": backend},
                          "routes": [{"php": {"root": str(root), "backend": "fpm"}}]})
    check_outcomes(proxy, root, {"/a.php": 502, "/": 502, "/blog": 502, "/style.css": "sent style.css"})


def test_a_line_break_in_the_path_is_only_data(start_php, root):
    """A server that splits the path with a regular expression sends an empty PATH_INFO here."""
    proxy = start_php()
    seen = report(proxy.get("/a.php/b%0ac%0d.php?" + "Q" * 1800))["variables"]
    assert (seen["SCRIPT_FILENAME"], seen["PATH_INFO"]) == (f"{root}/a.php", "/b\nc\r.php")
    check_outcomes(proxy, root, {"/a.php%0a": INDEX, "/a.php%0a/b": INDEX, "/a%0a.php": INDEX, "/%0a": INDEX})
    write_tree(root, scripts=["line\r\nX-Forged: 1/index.php"])
    assert "X-Forged" not in proxy.get("/line%0d%0aX-Forged:%201")


def test_a_client_cannot_choose_the_script_or_its_settings(start_php, root):
    write_tree(root, scripts=["photo.jpg"])
    forged = {"SCRIPT_FILENAME": f"{root}/photo.jpg", "Script-Filename": f"{root}/photo.jpg",
              "PHP_VALUE": f"auto_prepend_file={root}/style.css", "PHP-Admin-Value": "engine=0"}
    seen = report(start_php().get("/a.php?-d+auto_prepend_file%3dstyle.css", forged))
    assert seen["file"] == f"{root}/a.php"
    assert not {"PHP_VALUE", "HTTP_PHP_VALUE", "PHP_ADMIN_VALUE"} & set(seen["variables"])


def test_links(start_php, root, folder):
    write_tree(folder, scripts=["common/s.php", "common/index.php", "outside/o.php", "public/.hidden/h.php"],
               files=["common/s.txt", "outside/o.txt"])
    for name, target in {"inside.php": "a.php", "common": "../common", "outside": "../outside",
                         "o.php": folder / "outside/o.php", "h.php": ".hidden/h.php"}.items():
        (root / name).symlink_to(target)
    refused = dict.fromkeys(["/outside/o.php", "/outside/o.txt", "/o.php", "/o.php/x", "/h.php"], INDEX)
    check_outcomes(start_php(), root, {
        **refused, "/inside.php": "ran a.php", "/common/s.php": INDEX, "/common/": INDEX})
    check_outcomes(start_php(links_to=[str(folder / "common")]), folder, {
        **dict.fromkeys(refused, "ran public/index.php"), "/common/s.php/x": "ran common/s.php",
        "/common/": "ran common/index.php", "/common/s.txt": "sent common/s.txt"})


def test_a_link_with_the_name_of_a_script_does_not_run_an_image(start_php, root):
    write_tree(root, scripts=["up/photo.jpg"])
    for name in ("link.php", "empty/index.php"):
        (root / name).symlink_to(root / "up/photo.jpg")
    (root / "near.php").symlink_to("up/photo.jpg")
    (root / "far.php").symlink_to("near.php")
    targets = ["/link.php", "/link.php/x", "/near.php", "/far.php", "/empty/"]
    check_outcomes(start_php(), root, dict.fromkeys(targets, INDEX), "POST")


@needs_root
def test_proxyd_need_not_be_able_to_read_a_script(start_php, root):
    for name in ("a.php", "index.php", "wp-admin/index.php", "style.css"):
        (root / name).chmod(0o600)
    check_outcomes(start_php(), root, {"/a.php": "ran a.php", "/wp-admin/": "ran wp-admin/index.php",
                                       "/blog": INDEX, "/style.css": 403})


def test_a_deploy_that_switches_the_root_takes_effect_at_once(start_daemon, start_fpm, folder):
    """FPM's only child would remember where the link used to lead."""
    php = {"root": f"{folder}/current", "backend": start_fpm(children=1).address}
    proxy = start_daemon({"routes": [{"php": php}]})
    for release in ("1", "2"):
        (folder / "next").symlink_to(write_tree(folder / release, scripts=["index.php", "a.php"]))
        (folder / "next").replace(folder / "current")
        check_outcomes(proxy, folder, {"/blog": f"ran {release}/index.php", "/a.php": f"ran {release}/a.php"})
        assert report(proxy.get())["variables"]["DOCUMENT_ROOT"] == f"{folder}/{release}"


def test_script_root(start_php, root, folder):
    inside = shutil.copytree(root, folder / "container")
    write_tree(inside, scripts=["only-there.php"])
    proxy = start_php(script_root=str(inside))
    check_outcomes(proxy, inside, {"/a.php/x": "ran a.php", "/only-there.php": INDEX})
    assert report(proxy.get())["variables"]["DOCUMENT_ROOT"] == str(inside)

    write_tree(root, scripts=["only-here.php"])
    missing = proxy.get("/only-here.php")
    assert missing.status == 404 and SECRET not in missing.body
    proxy.wait_for_log(r"cannot find the script.*script_root")


def test_a_404_from_a_script_is_not_taken_for_a_missing_script(start_php):
    proxy = start_php()
    answer = proxy.get("/a.php?do=reply&status=404")
    assert (answer.status, answer.body) == (404, b"reply")
    proxy.get("/a.php?do=log&text=done")
    proxy.wait_for_log("done")
    assert "cannot find the script" not in proxy.log()


def test_php_parses_forms_uploads_and_cookies(start_php):
    proxy, content = start_php(), os.urandom(300_000)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    client = proxy.connect().begin_unsized("POST", "/a.php", form).send_body(b"a=1&").send_body(b"b=%C3%A9")
    assert report(client.end_body().read_response())["form"] == {"a": "1", "b": "é"}
    body = b'--edge\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n%b\r\n--edge--\r\n'
    fields = [("Content-Type", "multipart/form-data; boundary=edge"), ("Cookie", "a=1"), ("Cookie", "b=2")]
    seen = report(client.ask("POST", "/upload", fields, body % content))
    assert seen["uploads"] == {"f": hashlib.sha256(content).hexdigest()}
    assert seen["cookies"] == {"a": "1", "b": "2"}


def test_php_value_may_have_several_lines(start_php, start_fpm, root):
    """An FPM child keeps these settings, so this test has its own."""
    (root / "ini.php").write_text("<?php echo ini_get('precision'), ' ', ini_get('user_agent');")
    params = {"PHP_VALUE": "precision=7\nuser_agent=$host\n"}
    proxy = start_php({"params": params}, backend=start_fpm(children=1).address)
    assert proxy.get("/ini.php").body == b"7 example.test"


def test_php_gets_the_password(start_php):
    seen = report(start_php().get("/a.php", login("ann")))["variables"]
    assert (seen["PHP_AUTH_USER"], seen["PHP_AUTH_PW"], seen.get("REMOTE_USER")) == ("ann", PASSWORD, None)


def test_a_script_may_finish_its_response_and_carry_on(start_php, folder):
    assert start_php().get(f"/a.php?do=finish&folder={folder}").body == b"finished"
    wait_until(lambda: list(folder.glob("held-*")), "the script to carry on")


def test_a_websocket_request_reaches_the_script_without_its_upgrade(start_php):
    client = start_php().connect()
    assert "HTTP_UPGRADE" not in report(client.get("/a.php", UPGRADE))["variables"]
    assert client.get("/style.css").body == b"style.css"


def test_request_uri_after_a_rewrite_or_a_reroute(start_daemon, fpm, root):
    def seen(target):
        variables = report(proxy.get(target))["variables"]
        return variables["REQUEST_URI"], variables["QUERY_STRING"]

    php = {"root": str(root), "backend": fpm.address}
    proxy = start_daemon({"routes": [
        {"path": "/front", "rewrite": "/a.php?page=1", "php": php},
        {"path": "/old", "rewrite": "/new", "php": php},
        {"path": "/moved", "reroute": "/elsewhere"},
        {"path": "/legacy", "reroute": "/a.php"},
        {"path": "/inner", "internal": True, "rewrite": "/a.php", "php": php},
        {"path": "/closed", "respond": 403, "reroute_on": {"403": {"to": "/index.php", "status": 200}}},
        {"php": php}]})
    assert seen("/front/x?b") == ("/front/x?b", "page=1&b")
    assert seen("/legacy/x?b") == ("/legacy/x?b", "b")
    assert seen("/old/x?b") == ("/new?b", "b")
    assert seen("/moved/x?b") == ("/elsewhere?b", "b")
    assert seen("/closed/x") == ("/index.php", "")
    assert seen("/secret?do=reply&X-Accel-Redirect=/inner%3Fc") == ("/a.php?c", "c")


def test_a_busy_worker_still_sees_each_new_script(start_cgi, start_daemon, folder):
    """With many requests at PHP, lookups that come close together wait for each other."""
    gate, root = Gate(answers()), folder / "busy"
    app = start_cgi(gate)
    write_tree(root, ["index.php"])
    proxy = start_daemon({"routes": [{"php": {"root": str(root), "backend": app.address}}]})
    clients = [proxy.connect().begin("GET", "/new.php") for _ in range(20)]
    wait_until(lambda: gate.held == 20, "the first requests to reach PHP")
    write_tree(root, ["new.php"])
    with proxy.paused_worker():
        clients += [proxy.connect().begin("GET", "/new.php") for _ in range(20)]
    wait_until(lambda: gate.held == 40, "the later requests to reach PHP")
    gate.open()
    assert [client.read_response().status for client in clients] == [200] * 40
    assert [each.variables["SCRIPT_NAME"] for each in app.requests] == ["/index.php"] * 20 + ["/new.php"] * 20
