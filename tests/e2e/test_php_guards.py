"""A route that refuses a script's own URL also refuses the other URLs that run it."""
import pytest
from harness import replies, response
from harness.fpm import check_outcomes, outcome, write_tree
from harness.passwords import HASHES, login, write_users

INDEX = "ran index.php"
STAFF = "127.0.0.2"


@pytest.fixture
def root(folder):
    return write_tree(folder / "public", files=["uploads/photo.jpg"], scripts=[
        "index.php", "admin.php", "admin/index.php", "open.php", "uploads/shell.php", "uploads/index.php"])


@pytest.fixture
def php(fpm, root):
    return {"php": {"root": str(root), "backend": fpm.address}}


@pytest.fixture
def start_guarded(start_daemon, php):
    return lambda *routes: start_daemon({"routes": [*routes, php]})


def test_a_files_route_keeps_uploads_from_running(start_guarded, root):
    proxy = start_guarded({"path": "/uploads", "files": str(root)})
    spellings = ["/uploads/shell.php", "/uploads/shell.php/x", "/uploads/", "//uploads//shell.php",
                 "/%75ploads/shell.php", "/uploads%2Fshell.php", "/x/../uploads/shell.php",
                 "/open.php/../uploads/shell.php", "/UPLOADS/shell.php", "/uploads;a/shell.php",
                 "/uploads%5Cshell.php", "/%2Fuploads/shell.php", "/%5Cuploads/shell.php"]
    for method in ("GET", "POST"):
        found = {target: outcome(proxy.ask(method, target), root) for target in spellings}
        assert set(found.values()) <= {INDEX, 403, 404, 405}, found
    check_outcomes(proxy, root, {"/uploads/photo.jpg": "sent uploads/photo.jpg", "/uploads/shell.php": 404})


@pytest.mark.parametrize("rule", [{"allow": [STAFF]}, {"deny": ["127.0.0.1"]}], ids=["allow", "deny"])
def test_an_address_rule_covers_path_info_and_the_folder(start_guarded, php, root, rule):
    proxy = start_guarded({"path_exact": ["/admin.php", "/admin/index.php"], **rule, **php})
    scripts = {"/admin.php": "admin.php", "/admin.php/x": "admin.php", "/admin.php/": "admin.php",
               "/%61dmin.php/x/y.css": "admin.php", "/admin.php%2Fx": "admin.php",
               "/admin/": "admin/index.php", "/admin//": "admin/index.php",
               "/admin/index.php/x": "admin/index.php"}
    check_outcomes(proxy, root, {**dict.fromkeys(scripts, 403), "/open.php/x": "ran open.php", "/": INDEX})
    check_outcomes(proxy, root, {"/admin": 403, "/admin.php/x": 403}, "POST")
    check_outcomes(proxy.connect(source=STAFF), root,
                   {target: f"ran {script}" for target, script in scripts.items()})


def test_respond_and_close(start_guarded, root):
    proxy = start_guarded({"path_regex": r"^/admin\.php$", "respond": 410},
                          {"path_exact": "/admin/index.php", "respond": 404},
                          {"path_exact": "/open.php", "close": True})
    check_outcomes(proxy, root, {"/admin.php/x": 410, "/admin/": 404, "/admin/index.php/x": 404})
    assert proxy.connect().begin("GET", "/open.php/x").is_closed()


def test_a_password(start_guarded, php, root, folder):
    auth = {"basic": write_users(folder / "users", ann=HASHES["bcrypt"])}
    proxy = start_guarded({"path_exact": ["/admin.php", "/admin/index.php"], "auth": auth, **php})
    for fields in ({}, login("ann", "wrong")):
        check_outcomes(proxy, root, {"/admin.php/x": 401, "/admin/": 401}, "GET", fields)
    assert proxy.get("/admin/")["WWW-Authenticate"].startswith("Basic ")
    check_outcomes(proxy, root, {"/admin.php/x": "ran admin.php", "/admin/": "ran admin/index.php"},
                   "GET", login("ann"))


def test_forward_auth(start_guarded, start_backend, php, root):
    service = start_backend(replies(response(b"who?", status=401)))
    auth = {"forward": {"backend": service.address, "path": "/verify"}}
    proxy = start_guarded({"path_exact": "/admin.php", "auth": auth, **php})
    check_outcomes(proxy, root, {"/admin.php/x": 401, "/open.php/x": "ran open.php"})
    service.script = replies(response())
    check_outcomes(proxy, root, {"/admin.php/x": "ran admin.php"})


def test_a_guard_on_a_page_covers_it_behind_the_script(start_guarded, php, root):
    proxy = start_guarded({"path": "/billing", "allow": [STAFF], **php})
    targets = ["/billing", "/index.php/billing", "/index.php/billing/7", "/index.php//billing",
               "/index.php/%62illing", "/index.php/BILLING", "/%69ndex.php/billing",
               # Symfony, and so Laravel, removes the script's name even if no slash follows it.
               "/index.phpbilling", "/index%2ephpbilling/7"]
    check_outcomes(proxy, root, {**dict.fromkeys(targets, 403), "/index.php/billings": INDEX})
    check_outcomes(proxy.connect(source=STAFF), root, dict.fromkeys(targets, INDEX))


def test_guards_apply_under_a_stripped_prefix(start_daemon, php, root):
    proxy = start_daemon({"routes": [
        {"path_exact": ["/app/admin.php", "/app/admin/index.php", "/app/billing"], "respond": 403},
        {"path": "/app", "strip_prefix": True, **php}]})
    check_outcomes(proxy, root, {"/app/admin.php/x": 403, "/app/admin/": 403, "/app/index.php/billing": 403,
                                 "/app/index.phpbilling": 403, "/app/open.php/x": "ran open.php"})


def test_an_internal_script_is_not_run_for_a_client(start_guarded, php, root):
    proxy = start_guarded({"path_exact": ["/admin.php", "/admin/index.php"], "internal": True, **php},
                          {"path": "/door", "reroute": "/admin.php"})
    for target in ("/admin.php", "/admin.php/x", "/admin/", "/admin/index.php", "/admin/index.php/x"):
        assert outcome(proxy.get(target), root) in (404, INDEX), target
    check_outcomes(proxy, root, {"/door": "ran admin.php",
                                 "/open.php?do=reply&X-Accel-Redirect=/admin.php": "ran admin.php"})


def test_only_a_404_for_the_fallback_lets_it_run_for_other_paths(start_guarded, root):
    check_outcomes(start_guarded({"path_regex": r"\.php$", "respond": 404}), root, {
        "/index.php": 404, "/open.php": 404, "/open.php/x": 404, "/admin/": 404, "/blog/1": INDEX,
        "/": INDEX})
    check_outcomes(start_guarded({"path_exact": "/index.php", "respond": 403}), root, {
        "/index.php": 403, "/blog/1": 403, "/": 403, "/open.php": "ran open.php"})
