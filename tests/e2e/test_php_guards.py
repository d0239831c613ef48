"""A route that refuses a script's own URL also refuses the other URLs that run it."""
import pytest
from harness import replies, response
from harness.fpm import check_outcomes, outcome, write_tree
from harness.jobs import submit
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


def test_an_internal_fallback_runs_for_other_paths(start_guarded, php, root):
    proxy = start_guarded({"path": "/index.php", "internal": True, **php})
    check_outcomes(proxy, root, {"/index.php": 404, "/index.php/blog": 404, "/blog/1": INDEX, "/": INDEX})


def test_a_404_for_every_script_lets_a_rewrite_add_the_extension(start_daemon, php, root):
    proxy = start_daemon({"routes": [
        {"path_exact": "/admin.php", "respond": 404}, {"path_regex": r"\.php$", "respond": 404},
        {"path_regex": r"^/(\w+)$", "rewrite": "/$1.php", **php}]})
    check_outcomes(proxy, root, {"/open": "ran open.php", "/open.php": 404, "/admin": 404})


def test_a_script_that_a_rewrite_spells_out_is_not_checked(start_guarded, php, root):
    proxy = start_guarded({"path_exact": "/admin.php", "respond": 403},
                          {"path": "/door", "rewrite": "/admin.php", **php},
                          {"path": "/gate", "rewrite": "/admin.php$uri", **php})
    check_outcomes(proxy, root, {"/admin.php": 403, "/door": "ran admin.php", "/gate/x": "ran admin.php"})


def test_a_changed_path_cannot_run_a_refused_script_or_an_upload(start_guarded, php, root):
    proxy = start_guarded({"path": "/uploads", "files": str(root)},
                          {"path_exact": ["/admin.php", "/admin/index.php"], "respond": 403},
                          {"path_regex": "^/(en|de)(/.*)$", "rewrite": "$2", **php},
                          {"path": "/v1", "strip_prefix": True, **php},
                          {"path_regex": r"^/(\w+)$", "rewrite": "/$1.php", **php})
    expected = {"/admin.php": 403, "/admin.php/x": 403, "/admin/": 403, "/uploads/shell.php": 404,
                "/uploads/shell.php/x": 404, "/uploads/": 404, "/open.php": "ran open.php", "/blog/1": INDEX}
    for prefix in ("/en", "/v1"):
        check_outcomes(proxy, root, {prefix + target: result for target, result in expected.items()})
    check_outcomes(proxy, root, {"/admin": 403, "/open": "ran open.php"})


@pytest.fixture
def start_billing(start_daemon, fpm):
    """A daemon that refuses /billing, and has FPM as the backend `app`."""
    def start(*routes, **others):
        return start_daemon({"backends": {"app": {"servers": [fpm.address], "protocol": "fastcgi"}},
                             "routes": [{"path": "/billing", "respond": 403}, *routes], **others})
    return start


@pytest.mark.parametrize("name", ["index.php", "open.php"])
@pytest.mark.parametrize("way", ["rewrite", "rewrite with the path", "files.reroute", "script",
                                 "script with a variable", "params"])
def test_a_page_stays_refused_however_its_script_is_reached(start_billing, php, root, way, name):
    proxy = start_billing(*{
        "rewrite": [{"rewrite": f"/{name}", **php}],
        "rewrite with the path": [{"rewrite": f"/{name}$uri", **php}],
        "files.reroute": [{"path_exact": f"/{name}", **php},
                          {"files": {"root": str(root), "reroute": f"/{name}"}}],
        "script": [{"backend": "app", "script": f"{root}/{name}"}],
        "script with a variable": [{"backend": "app", "script": f"{root}$arg_site/{name}"}],
        "params": [{"backend": "app", "params": {"SCRIPT_FILENAME": f"{root}/{name}"}}]}[way])
    check_outcomes(proxy, root, {
        **dict.fromkeys(["/billing", f"/{name}/billing", f"/{name}billing", f"/{name}/BILLING/7"], 403),
        **dict.fromkeys(["/blog", f"/{name}/blog", f"/{name}/billings"], f"ran {name}")})


@pytest.mark.parametrize("has_script", [True, False], ids=["script", "fallback"])
def test_a_job_cannot_run_a_refused_page(start_billing, php, root, has_script):
    route = {"methods": "POST", "job": "work", **({"script": f"{root}/index.php"} if has_script else {})}
    proxy = start_billing(route, {"php": {**php["php"], "backend": "app"}}, jobs={"work": {"backend": "app"}})
    check_outcomes(proxy, root, {"/index.php/billing": 403, "/index.phpbilling": 403}, "POST")
    submit(proxy, target="/index.php/reports")


def test_a_page_stays_refused_behind_a_fallback_in_a_folder(start_billing, php, root):
    write_tree(root, scripts=["app/index.php"])
    proxy = start_billing({"php": {**php["php"], "fallback": "app/index.php"}})
    refused = ["/app/billing", "/app/index.php/billing", "/app/index.phpbilling", "/x/app/index.php/billing",
               "/app/billing/app/index.php",
               # Symfony cuts off as many bytes as SCRIPT_NAME has, if the file's name is anywhere.
               "/xxxxindex.php/billing"]
    check_outcomes(proxy, root, {**dict.fromkeys(refused, 403),
                                 **dict.fromkeys(["/blog", "/app/blog"], "ran app/index.php")})


def test_an_escaped_question_mark_ends_the_name_of_a_page(start_billing, php, root):
    check_outcomes(start_billing(php), root, {
        "/index.php/billing%3F": 403, "/index.php/billing%3fx/y": 403, "/index.php/blog%3F/billing": INDEX})


def test_other_spellings_of_an_internal_page(start_guarded, php, root):
    proxy = start_guarded({"path": "/private", "internal": True, **php})
    hidden = ["/private", "/PRIVATE", "/index.php/private", "/index.phpprivate", "/index.php/PRIVATE",
              "/index.php/private;a", "/index.php/private%5Cx", "/index.php/private%3F"]
    check_outcomes(proxy, root, {**dict.fromkeys(hidden, 404), "/index.php/privateer": INDEX})


def test_a_last_route_that_refuses_the_rest_takes_no_page(start_daemon, php, root):
    proxy = start_daemon({"routes": [{"path": "/index.php", **php}, {"respond": 404}]})
    check_outcomes(proxy, root, {"/index.php/blog": INDEX, "/blog": 404})


def test_a_page_stays_refused_behind_a_rewrite_to_a_folder(start_billing, php, root):
    write_tree(root, scripts=["app/index.php"])
    check_outcomes(start_billing({"rewrite": "/app/index.php", **php}), root, {
        "/app/billing": 403, "/app/index.php/billing": 403, "/app/blog": "ran app/index.php"})


def test_a_files_route_that_reroutes_keeps_uploads_from_running(start_guarded, php, root):
    proxy = start_guarded({"path": "/uploads", "files": {"root": str(root), "reroute": "/index.php"}},
                          {"path_regex": "^/en(/.*)$", "rewrite": "$1", **php})
    check_outcomes(proxy, root, {"/uploads/shell.php": INDEX, "/en/uploads/shell.php": 404})


def test_a_404_for_every_script_leaves_later_guards_in_force(start_daemon, php, root):
    proxy = start_daemon({"routes": [
        {"path_regex": r"\.php$", "respond": 404}, {"path": "/admin", "respond": 403},
        {"path": "/uploads", "files": str(root)}, {"path_regex": "^/en(/.*)$", "rewrite": "$1.php", **php}]})
    check_outcomes(proxy, root, {"/en/admin/index": 403, "/en/uploads/shell": 404,
                                 "/en/open": "ran open.php"})


def test_a_later_route_for_the_rest_of_a_folder_takes_no_script_or_page(start_daemon, php, root):
    write_tree(root, scripts=["pages/about.php", "w/index.php"])
    proxy = start_daemon({"routes": [
        {"path_regex": r"^/pages/(\w+)$", "rewrite": "/pages/$1.php", **php},
        {"path": "/pages", "files": str(root)},
        {"path": "/w/index.php", **php}, {"path": "/w", "respond": 404}]})
    check_outcomes(proxy, root, {"/pages/about": "ran pages/about.php", "/w/Main": 404,
                                 "/w/index.php/Main": "ran w/index.php"})


def test_a_later_files_route_keeps_uploads_from_running(start_guarded, php, root):
    proxy = start_guarded({"path_regex": "^/en(/.*)$", "rewrite": "$1", **php},
                          {"path": "/v1", "strip_prefix": True, **php},
                          {"path": "/uploads", "files": str(root)})
    check_outcomes(proxy, root, {f"{prefix}/uploads/shell.php": 404 for prefix in ("", "/en", "/v1")})


def test_path_info_that_an_earlier_route_matches_gets_no_script_past_a_later_one(start_guarded, php, root,
                                                                                 folder):
    assets = {"path_regex": r"\.(css|js)$", **php}
    proxy = start_guarded(assets, {"path": "/uploads", "files": str(root)},
                          {"path": ["/admin", "/admin.php"], "allow": [STAFF], **php})
    for method in ("GET", "POST"):
        check_outcomes(proxy, root, {"/uploads/shell.php/x.css": 404, "/admin/index.php/x.css": 403,
                                     "/admin.php/x.css": 403, "/open.php/x.css": "ran open.php"}, method)
    check_outcomes(proxy.connect(source=STAFF), root, {"/admin.php/x.css": "ran admin.php"})
    auth = {"basic": write_users(folder / "users", ann=HASHES["bcrypt"])}
    proxy = start_guarded(assets, {"auth": auth, **php})
    check_outcomes(proxy, root, {"/admin.php/x.css": 401})
    check_outcomes(proxy, root, {"/admin.php/x.css": "ran admin.php"}, "GET", login("ann"))


def test_matching_a_later_guard_in_another_way_does_not_lift_it(start_guarded, php, root):
    proxy = start_guarded({"path_regex": "^/en(/.*)$", "rewrite": "$1", **php},
                          {"path_regex": r"^/short/(\w+)", "rewrite": "/$1.php", **php},
                          {"path_prefix": "/index.php", **php},
                          {"path_regex": r"^/(admin\.php|billing)|\.sql$", "respond": 403})
    refused = ["/en/admin.php/x.sql", "/short/admin.sql", "/index.php/billing/x.sql",
               "/index.phpbilling/x.sql"]
    check_outcomes(proxy, root, {**dict.fromkeys(refused, 403), "/en/open.php/x.sql": "ran open.php",
                                 "/short/open.sql": "ran open.php"})


@pytest.mark.parametrize("match", [{"path": "/index.php/api"}, {"path_regex": r"^/index\.php/api"}],
                         ids=["path", "path_regex"])
@pytest.mark.parametrize("rest", [{}, {"path_regex": r"\.php"}], ids=["any path", "any script"])
def test_a_route_that_names_a_script_and_its_page_runs_before_a_last_refusal(start_daemon, php, root, match,
                                                                             rest):
    proxy = start_daemon({"routes": [{**match, **php}, {**rest, "respond": 403}]})
    check_outcomes(proxy, root, {"/index.php/api/users": INDEX, "/index.php/blog": 403})


@pytest.mark.parametrize("match, rewrite, end", [
    (r"^(.+)\.\d+\.(css|js)$", "$1.$2", "/x.1.css"), ("^(.+)/$", "$1", "/"), (r"^(.+)\.webp$", "$1", ".webp"),
    (r"^[\w/]+/\w+\.\w+/thumb\.jpg$", None, "/thumb.jpg")])
def test_nor_does_any_other_end_of_the_path(start_guarded, php, root, match, rewrite, end):
    proxy = start_guarded({"path_regex": match, **({"rewrite": rewrite} if rewrite else {}), **php},
                          {"path": "/uploads", "files": str(root)}, {"path": "/admin", "respond": 403})
    write_tree(root, scripts=["app/open.php"])
    check_outcomes(proxy, root, {f"/uploads/shell.php{end}": 404, f"/admin/index.php{end}": 403,
                                 f"/app/open.php{end}": "ran app/open.php"})


def test_nor_does_the_name_of_an_uploaded_folder(start_guarded, php, root):
    write_tree(root, scripts=["uploads/x.css/index.php"])
    proxy = start_guarded({"path_regex": r"\.css$", **php}, {"path": "/uploads", "files": str(root)})
    check_outcomes(proxy, root, {"/uploads/x.css": 404}, "POST")


@pytest.mark.parametrize("first", [{"path_exact": "/index.php"}, {"path_regex": r"\.php$"}])
def test_path_info_may_have_a_route_of_its_own(start_daemon, php, root, first):
    proxy = start_daemon({"routes": [{**first, **php}, {"path_regex": r"\.php/", **php}, {"respond": 404}]})
    check_outcomes(proxy, root, {"/index.php/Main": INDEX, "/Main": 404})


@pytest.mark.parametrize("later", ["path", "path_regex"])
@pytest.mark.parametrize("match, rewrite, upload, admin", [
    ("^(.+)/$", "$1", "/uploads/", "/admin/"),
    (r"^(.+)\.webp$", "$1", "/uploads/.webp", "/admin/.webp"),
    (r"^(.+)\.\d+\.(\w+)$", "$1.$2", "/uploads/shell.1.php", "/admin/index.1.php"),
    (r"^/(\w+)/(\w+)$", "/$1/$2.php", "/uploads/shell", "/admin/index"),
    (r"/thumb_.*\.jpg$", None, "/uploads/thumb_a.php/x.jpg", "/admin/thumb_a.php/x.jpg")])
def test_a_route_for_any_folder_runs_nothing_in_one_that_a_later_route_names(start_guarded, php, root, later,
                                                                             match, rewrite, upload, admin):
    write_tree(root, scripts=["uploads/thumb_a.php", "admin/thumb_a.php", "app/thumb_a.php", "app/index.php"])
    start = "^" if later == "path_regex" else ""
    proxy = start_guarded({"path_regex": match, **({"rewrite": rewrite} if rewrite else {}), **php},
                          {later: f"{start}/uploads", "files": str(root)},
                          {later: f"{start}/admin", "respond": 403})
    check_outcomes(proxy, root, {upload: 404, admin: 403})
    assert outcome(proxy.get(admin.replace("admin", "app")), root).startswith("ran app/")


def test_a_route_for_one_folder_runs_nothing_in_a_guarded_folder_inside_it(start_guarded, php, root):
    write_tree(root, scripts=["app/uploads/index.php", "app/shop/index.php"])
    proxy = start_guarded({"path_regex": "^(/app/.+)/$", "rewrite": "$1", **php},
                          {"path": "/app/uploads", "files": str(root)})
    check_outcomes(proxy, root, {"/app/uploads/": 404, "/app/shop/": "ran app/shop/index.php"})


@pytest.mark.parametrize("later", [{"path": "/uploads"}, {}], ids=["folder", "any path"])
def test_an_earlier_redirect_does_not_let_an_uploaded_folder_run(start_daemon, php, root, later):
    write_tree(root, scripts=["uploads/x.css/index.php"])
    proxy = start_daemon({"routes": [{"path_regex": "^(.+)/$", "redirect": "$1"},
                                     {"path_regex": r"\.css$", **php}, {**later, "respond": 403}]})
    check_outcomes(proxy, root, {"/uploads/x.css": 403}, "POST")


def test_short_urls_run_before_a_last_refusal(start_daemon, php, root):
    write_tree(root, scripts=["api/users/index.php", "sites/example.com/index.php"])
    proxy = start_daemon({"routes": [{"path_regex": r"^/(\w+)/(\d+)$", "rewrite": "/$1.php/$2", **php},
                                     {"path_regex": r"^/api/\w+$", **php},
                                     {"path_regex": "^/sites/[^/]+/?$", **php}, {"respond": 404}]})
    check_outcomes(proxy, root, {"/api/users": "ran api/users/index.php", "/open/7": "ran open.php",
                                 "/sites/example.com": "ran sites/example.com/index.php", "/open.php": 404},
                   "POST")


def test_short_urls_do_not_pass_a_last_address_rule(start_daemon, php, root):
    proxy = start_daemon({"routes": [{"path_regex": r"^/(\w+)/(\d+)$", "rewrite": "/$1.php/$2", **php},
                                     {"allow": [STAFF], **php}]})
    check_outcomes(proxy, root, {"/admin/7": 403})
    check_outcomes(proxy.connect(source=STAFF), root, {"/admin/7": "ran admin.php"})


@pytest.mark.parametrize("later, place",
                         [("/uploads/", "uploads/uploads"), ("^/[a-z]+-files/", "user-files")])
def test_a_later_route_may_name_a_folder_loosely(start_guarded, php, root, later, place):
    write_tree(root, scripts=[f"{place}/thumb_a/index.php"])
    proxy = start_guarded({"path_regex": r"/thumb_\w+$", **php}, {"path_regex": later, "respond": 403})
    check_outcomes(proxy, root, {f"/{place}/thumb_a": 403}, "POST")
