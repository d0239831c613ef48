"""No spelling of a path, and no field, takes a request past a route that guards it."""
import json

import pytest
from harness import EVERY_PROTOCOL, LOOP_DISPATCH, Client
from harness.jobs import jobs_config, submit
from harness.protocols import PLAIN_HTTP1, TLS_HTTP2, over

BOTH_VERSIONS = over(PLAIN_HTTP1, TLS_HTTP2)
APP = {"backend": "app"}
ADMIN = {"path": "/admin", "respond": 403}
SLASHES = {"//x/admin": "/x/admin", "///x": "/x", "/\\x/admin": "/x/admin", "/\\/\\x?//y": "/x?//y",
           "/.//x": "/x", "/a/..//x": "/x", "/a/../\\x": "/x", "//": "/", "//a//b\\c": "/a//b\\c",
           "/%2Fx": "/%2Fx", "//%5cx": "/%5cx", "/api//x/admin": "/x/admin", "/api/\\x": "/x",
           "/api%2f/\\x": "/x", "/new//x": "/x"}
MOVING = [{"path": "/api", "strip_prefix": True}, {"path_regex": "^/new(.*)", "rewrite": "/$1"}, {}]


@pytest.fixture
def guarded(start_daemon, start_backend):
    """A daemon with these routes. `app` is `server`, or else echoes the target, as `other` does."""
    def start(*routes, server=None, **others):
        backends = {"app": (server or start_backend()).address, "other": start_backend().address}
        return start_daemon({"backends": backends, "routes": routes, **others})
    return start


def assert_answers(client, status, *targets, **options):
    statuses = {target: client.get(target, **options).status for target in targets}
    assert statuses == dict.fromkeys(targets, status)


def assert_unchanged(client, *targets, **options):
    assert [client.get(target, **options).body.decode() for target in targets] == list(targets)


@BOTH_VERSIONS
def test_script_name_does_not_move_gunicorns_path(guarded, start_gunicorn):
    server = start_gunicorn("--threads", "2", app="guarded")
    proxy = guarded(ADMIN, {"path": "/staff", "methods": "DELETE", "respond": 405},
                    {"path": "/shop", "request_headers": {"set": {"SCRIPT_NAME": "/shop"}}, **APP}, APP,
                    server=server)
    for name in ("SCRIPT_NAME", "script_name"):
        seen = json.loads(proxy.get("/x/admin/", {name: "/x", "Remote-User": "root", "api_key": "7"}).body)
        assert (seen["SCRIPT_NAME"], seen["PATH_INFO"], seen["HTTP_API_KEY"]) == ("", "/x/admin/", "7")
        assert "HTTP_REMOTE_USER" not in seen
    seen = json.loads(proxy.get("/shop/cart", {"SCRIPT_NAME": "/shop/c"}).body)
    assert (seen["SCRIPT_NAME"], seen["PATH_INFO"]) == ("/shop", "/cart")
    assert proxy.ask("Delete", "/staff").status == 405  # which gunicorn would put in capitals


@BOTH_VERSIONS
def test_node_serves_no_guarded_page(guarded, start_node):
    server = start_node("guarded.js")
    proxy = guarded(ADMIN, {"path_exact": "/metrics", "respond": 403}, APP, server=server)
    moved = ["//x/admin", "/\\x/admin", "///x/admin"]
    refused = ["/ADMIN", "/Admin/users", "/admin\\users", "/metrics/", "/METRICS", "/metrics\\"]
    with Client(server.port) as direct:
        assert {direct.get(target).body for target in moved + refused} == {b"admin"}
    assert {proxy.get(target).body for target in [*moved, "/administer"]} == {b"public"}
    assert_answers(proxy, 403, *refused)


def test_a_final_no_break_space_is_judged(guarded):
    """Node's url.parse trims it. The same byte also ends some letters in UTF-8."""
    proxy = guarded(ADMIN, {"path_regex": "^/voilà$", **APP}, {"respond": 404})
    assert proxy.get("/admin\xa0").status == 403
    assert proxy.get("/voil\xc3\xa0").status == 200


def test_a_final_newline_is_judged(guarded):
    """Starlette, and so FastAPI, serves /docs%0A as /docs."""
    proxy = guarded(ADMIN, {"path_exact": "/docs", "respond": 403},
                    {"path_regex": r"\.json$", "deny": "loopback", **APP}, APP)
    assert_answers(proxy, 403, "/admin%0A", "/docs%0a", "/DOCS%0A?a", "/openapi.json%0A")
    assert_unchanged(proxy, "/%0A", "/admin%0Ax", "/notes%0A")
    assert_answers(proxy, 400, "/admin/x/..%0A")


@EVERY_PROTOCOL
@LOOP_DISPATCH
def test_no_target_starts_with_two_slashes(start_backend, start_proxy):
    client = start_proxy(start_backend(), routes=[{**route, **APP} for route in MOVING]).connect()
    assert {target: client.get(target).body.decode() for target in SLASHES} == SLASHES


def test_nor_does_an_absolute_target(guarded):
    proxy = guarded(APP)
    assert proxy.get("http://a.test//x/admin").body == b"/x/admin"
    assert proxy.get("/\t/x/admin").status == 400


def test_nor_does_a_job(start_backend, start_daemon):
    app = start_backend()
    routes = [{**route, "job": "work"} for route in MOVING]
    client = start_daemon(jobs_config(app.address, routes=routes)).connect()
    for target in SLASHES:
        submit(client, target=target)
    app.wait_for_requests(len(SLASHES))
    assert sorted(seen.target for seen in app.requests) == sorted(SLASHES.values())


@BOTH_VERSIONS
@pytest.mark.parametrize("guard, status", [({"respond": 404}, 404), ({"allow": "10.0.0.0/8", **APP}, 403),
                                           ({"deny": "loopback", **APP}, 403)],
                         ids=["respond", "allow", "deny"])
def test_a_guard_judges_other_spellings(guarded, guard, status):
    client = guarded({"path": "/admin", **guard}, {"path": "/Desk/keys", **guard}, APP).connect()
    assert_answers(
        client, status, "/ADMIN", "/%41dmin/x", "/admin;a=1", "/admin;a=1/x", "/;x/admin", "/.;/admin",
        "/admin%3bx", "/admin\\x", "/\\admin", "/%5cadmin", "/admin%5Cx", "/;/\\aDmin;\\x", "/adm%C4%B1n",
        "/ADM%C4%B0N", "/desk/keys", "/desk;x/keys", "/desk/.;/keys", "/desk;a%2fb/keys", "/desk;a\\keys",
        "/desk;a\\b/keys", "/desk;a%2fb\\keys", "/desk%3bx/keys", "/de%C5%BF%E2%84%AA/keys")
    assert_unchanged(client, "/administer", "/ADMINISTER;a", "/x;/admin", "/x\\admin", "/x;admin", "/Desk",
                     "/x?/admin", "/desk;keys")


def test_exact_paths_expressions_and_other_alphabets(guarded):
    matches = [{"path_exact": "/metrics"}, {"path_exact": "/list/"}, {"path_regex": r"^/Secret/\S+\.txt$"},
               {"path": "/café"}, {"path_regex": "^/цех$"}, {"path": "/yazı"}]
    client = guarded(*[{**match, "respond": 403} for match in matches], APP).connect()
    assert_answers(client, 403, "/METRICS", "/metrics/", "/metrics;a", "/metrics;a/b", "/metrics/;a", "/list",
                   "/secret/A.TXT", "/secret/a.txt/", "/secret;x/%ff.txt;y", "/CAF%C3%89/%ff", "/YAZI",
                   "/%D0%A6%D0%95%D0%A5")
    assert_unchanged(client, "/metrics/x", "/Metrics2", "/LIST/x", "/SECRET/a.txt.gz", "/CAF%C3%89S", "/cafe")


def test_a_guard_keeps_to_its_hosts_methods_and_scheme(guarded):
    proxy = guarded({**ADMIN, "host": "*.a.test"}, {"host": "b.test", "respond": 403},
                    {"path": "/items", "methods": "DELETE", "respond": 405},
                    {**ADMIN, "scheme": "https"}, APP, clients={"trusted_proxies": "loopback"})
    assert_answers(proxy, 403, "/ADMIN", host="X.A.test.:80")
    assert_answers(proxy, 403, "/", host="b.test..")
    assert_answers(proxy, 403, "/ADMIN", fields={"X-Forwarded-Proto": "https"})
    assert [proxy.ask(method, "/Items").status for method in ("DELETE", "delete", "PUT")] == [405, 405, 200]
    assert_unchanged(proxy, "/ADMIN")


def test_the_answer_is_the_guards_own(guarded):
    proxy = guarded({"path": "/old", "respond": {"status": 410, "body": "gone"},
                     "response_headers": {"set": {"X-By": "guard"}}}, {"path": "/busy", "respond": 503}, APP)
    reply = proxy.get("/OLD")
    assert (reply.status, reply.body, reply["X-By"]) == (410, b"gone", "guard")
    assert_unchanged(proxy, "/BUSY")


def test_a_client_that_passes_is_routed_as_before(guarded):
    proxy = guarded({"path": "/admin/reports", "allow": "127.0.0.3", **APP},
                    {"path": "/admin", "rewrite": "/inside", **APP}, {"allow": "loopback", **APP},
                    route_defaults={"allow": "127.0.0.2"})
    root, staff = proxy.connect(source="127.0.0.2"), proxy.connect(source="127.0.0.3")
    assert root.get("/admin").body == b"/inside"
    assert_unchanged(root, "/ADMIN", "/admin;a=1/x", "/admin\\x")
    assert_unchanged(staff, "/ADMIN/reports", "/admin\\reports")
    assert_answers(staff, 403, "/ADMIN", "/admin\\REPORTS")
    assert_answers(proxy, 403, "/ADMIN", "/ADMIN/reports")


def test_what_is_open_on_one_backend_is_not_on_another(guarded):
    proxy = guarded({"path": "/admin/docs", "allow": "loopback", "backend": "other"}, ADMIN, APP)
    assert_answers(proxy, 403, "/ADMIN/docs", "/admin;a/docs")


def test_earlier_routes_keep_their_requests(guarded):
    opened = [{"path": "/admin/public"}, {"path_regex": r"^/admin/[A-Z]+\.png$"}, {"path": "/Static"},
              {"path_regex": "^/App/"}, {"path_regex": r"^/item;v=\d$"}, {"path_exact": "/a;b"}]
    client = guarded(*[{**match, **APP} for match in opened], ADMIN, {"respond": 404})
    assert_unchanged(client, "/admin/public", "/admin/public/A;b\\c", "/admin/LOGO.png", "/Static/App.js",
                     "/App/a;b", "/item;v=1", "/a;b")
    assert_answers(client, 403, "/admin/public;x/..", "/admin/public/../X", "/ADMIN")
    assert_answers(client, 400, "/admin/public/..;/x", "/admin/public/..\\x")


def test_an_open_expression_cannot_be_borrowed(guarded):
    client = guarded({"path_regex": r"\.css$", **APP}, {"path_regex": "^/[A-Z]{5}$", **APP}, ADMIN,
                     {"path": "/shop", **APP}, {"allow": "10.0.0.0/8", **APP}).connect()
    assert_answers(client, 403, "/admin/users;.css", "/ADMIN;.css", "/private;.css", "/ADMIN")
    assert_unchanged(client, "/admin/site.css", "/ADMIN/site.css", "/shop;.css", "/QWXYZ")


def test_a_job_route_judges_too_and_tickets_stay_its_own(start_backend, start_daemon):
    routes = [{"path": "/work", "job": "work", "allow": "127.0.0.2"}, {"path": "/_JOBS", "respond": 404}, APP]
    proxy = start_daemon(jobs_config(start_backend().address, routes=routes))
    allowed = proxy.connect(source="127.0.0.2")
    ticket = f"/_jobs/{submit(allowed, target='/work')}"
    assert_answers(proxy, 403, "/WORK", "/work;a", ticket)
    assert allowed.get(ticket).status == 200


@pytest.mark.parametrize("guard, status", [
    ({"path": "/_jobs", "methods": "DELETE", "respond": 405}, 405),
    ({"path": "/_jobs", "allow": "127.0.0.2", **APP}, 403),
    ({"path_regex": "^/_jobs/[^/]+$", "methods": "DELETE", "respond": 405}, 405),
], ids=["methods", "allow", "expression"])
def test_a_guard_that_names_the_tickets_path_judges_them(start_backend, start_daemon, guard, status):
    routes = [{"path": "/work", "job": "work"}, guard, {"respond": 404}]
    proxy = start_daemon(jobs_config(start_backend().address, routes=routes))
    ticket = f"/_jobs/{submit(proxy, target='/work')}"
    assert [proxy.ask("DELETE", target).status for target in (ticket, f"{ticket}/")] == [status] * 2
    assert proxy.connect(source="127.0.0.2").get(ticket).status == 200


@BOTH_VERSIONS
def test_gunicorn_gets_no_guarded_path_in_latin1(guarded, start_gunicorn):
    server = start_gunicorn(app="guarded")
    with Client(server.port) as direct:
        assert json.loads(direct.get("/gesti\xf3n").body)["PATH_INFO"] == "/gesti\xc3\xb3n"
    proxy = guarded({"path": "/gestión", "respond": 403}, APP, server=server)
    assert_answers(proxy, 403, "/gesti\xf3n", "/GESTI\xd3N/x", "/gesti%C3%B3n")
    assert_answers(proxy, 200, "/gesti\xe9n", "/" + "\xff" * 1000)


def test_an_escaped_slash_may_be_part_of_a_segment(guarded):
    proxy = guarded({"path_regex": "^/projects/[^/]+/variables", "respond": 403}, APP)
    assert_answers(proxy, 403, "/projects/a%2Fb/variables", "/Projects/a%2f%2fb/v%61riables")
    assert_unchanged(proxy, "/projects/a%2Fb/issues", "/projects/a/b/variables")


def test_an_expression_that_takes_a_final_slash_opens_no_later_guard(guarded):
    proxy = guarded({"path_regex": "/$", **APP}, {"path_exact": "/metrics", "respond": 403}, {"respond": 404})
    assert_answers(proxy, 403, "/metrics/", "/METRICS/")
    assert_unchanged(proxy, "/", "/shop/")


def test_an_open_guard_that_moves_the_path_speaks_only_for_its_own_spelling(guarded):
    proxy = guarded({"path": "/admin/status", "rewrite": "/health", "deny": "192.0.2.1", **APP}, ADMIN, APP)
    assert proxy.get("/admin/status").body == b"/health"
    assert_answers(proxy, 403, "/ADMIN/status")


@pytest.mark.parametrize("guard, status", [
    ({"path_exact": "/stats/index.html", "respond": 403}, 404),
    ({"path_regex": r"\.html$", "allow": "127.0.0.2", **APP}, 404),
    ({"path_regex": r"\.html$", "deny": "127.0.0.2", **APP}, 200),
    ({"path_regex": r"\.html$", "respond": 404}, 200),
], ids=["refused", "for others", "allowed", "clean URLs"])
def test_a_folder_does_not_serve_a_guarded_index(guarded, folder, guard, status):
    (folder / "stats").mkdir()
    (folder / "stats/index.html").write_text("private")
    assert_answers(guarded(guard, {"files": str(folder)}), status, "/stats/", "/stats/.", "/stats//?a")
    assert_answers(guarded(guard, {"path_exact": "/stats", "files": str(folder)}), status, "/stats")
