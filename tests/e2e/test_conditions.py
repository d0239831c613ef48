"""Routes that match on conditions, maps and files, and the variables that they read."""
import re

import pytest
from harness import run, wait_until
from harness.protocols import PLAIN_HTTP1, TLS_HTTP2, over


def says(text, **keys):
    return {"respond": {"body": text}, **keys}


def mistakes_in(folder, text):
    (folder / "proxyd.yaml").write_text(f"listeners: 8080\n{text}")
    result = run("proxyd", "-t", "-c", folder / "proxyd.yaml")
    assert result.returncode == 1, result.stderr
    return result.stderr


def test_workers_tell_true_from_the_text_true(start_daemon):
    proxy = start_daemon({"routes": [says("text", when={"$arg_a": "true"}),
                                     says("set", when={"$arg_a": True}),
                                     says("empty")]})
    assert [proxy.get(target).body for target in ("/?a=true", "/?a=false", "/?a=")] == [
        b"text", b"set", b"empty"]


def test_maps_choose_by_text_then_by_expression_and_may_use_each_other(start_daemon):
    maps = {"label": {"from": "$plan", "values": {"free": "", "~^(?<first>.)": "$first-$plan"}},
            "plan": {"from": "$http_x_key", "default": "free",
                     "values": {"~*^t-(\\d+)": "trial$1", "t-1": "gold", "\\~": "tilde"}}}
    proxy = start_daemon({"maps": maps, "routes": [
        {"respond": 200, "response_headers": {"set": {"X-Plan": "$plan", "X-Label": "$label"}}}]})
    answers = [proxy.get("/", {"X-Key": key}) for key in ("t-1", "T-12", "~", "other")]
    assert [(answer["X-Plan"], answer["X-Label"]) for answer in answers] == [
        ("gold", "g-gold"), ("trial12", "t-trial12"), ("tilde", "t-tilde"), ("free", None)]


def test_a_map_of_redirects_keeps_its_own_urls_and_encodes_the_clients_text(start_daemon):
    moved = {"from": "$uri", "values": {"/old": "https://new.test/a?b=c&d", "~^/u/(.*)": "/users/$1"}}
    proxy = start_daemon({"maps": {"moved": moved},
                          "routes": [{"when": {"$moved": True}, "redirect": "$moved"}, says("rest")]})
    assert proxy.get("/old")["Location"] == "https://new.test/a?b=c&d"
    assert proxy.get("/u/a%0d%0aX:%3fy")["Location"] == "/users/a%0D%0AX:%3Fy"
    assert proxy.get("/other").body == b"rest"


def test_a_group_is_encoded_once_whatever_it_came_from(start_daemon, start_backend):
    maps = {"moved": {"from": "$request_uri", "values": {"~^/old/(.*)": "/new/$1"}},
            "bearer": {"from": "$http_authorization", "values": {"~^Bearer (.*)": "$1"}}}
    proxy = start_daemon({"maps": maps, "routes": [
        {"when": {"$args": "~^id=(?<id>.*)"}, "redirect": "/item?id=$id"},
        {"when": {"$moved": True}, "methods": "GET", "redirect": "$moved",
         "response_headers": {"set": {"X-Token": "$bearer"}}},
        {"rewrite": "$moved", "backend": start_backend().address}]})
    answer = proxy.get("/old/a%20b?x=1&y=2", {"Authorization": "Bearer a b%c"})
    assert (answer["Location"], answer["X-Token"]) == ("/new/a%20b?x=1&y=2", "a b%c")
    assert proxy.ask("PUT", "/old/a%20b?x=1").body == b"/new/a%20b?x=1"
    assert proxy.get("/?id=a%20b")["Location"] == "/item?id=a%20b"


def test_a_routes_group_stays_encoded_inside_a_map_that_has_other_groups(start_daemon, start_backend):
    app = start_backend()
    maps = {"page": {"from": "$arg_v", "values": {"old": "legacy"}, "default": "$1$2"},
            "site": {"from": "$host", "values": {r"~^www\.": "$page", r"~^(a)\.": "$page"}}}
    proxy = start_daemon({"maps": maps, "routes": [
        {"path_regex": "^/p/()(.*)", "backend": app.address, "request_headers": {"set": {"X-Page": "$site"}}},
        {"path_regex": "^/r/(.*)", "redirect": "/n/$site"}]})
    for host in ("www.test", "a.test"):
        proxy.get("/p/a%0d%0aX-User:%20admin", host=host)
    assert [(asked["X-Page"], asked["X-User"]) for asked in app.requests] == [
        ("a%0D%0AX-User:%20admin", None), ("aa%0D%0AX-User:%20admin", None)]
    assert proxy.get("/r/a%3Fb%20c", host="www.test")["Location"] == "/n/a%3Fb%20c"


def test_a_piece_of_the_target_cannot_change_the_shape_of_the_new_one(start_daemon, start_backend):
    app = {"backend": start_backend().address}
    maps = {"user": {"from": "$request_uri", "values": {"~^/u/([^?]*)": "$1"}},
            "lang": {"from": "$request_uri", "values": {"~^/de/": "de"}}}
    proxy = start_daemon({"maps": maps, "routes": [
        {"path": "/u", "rewrite": "/p?role=guest&name=$user", **app},
        {"path": "/de", "rewrite": "/index?lang=$lang", **app},
        {"when": {"$request_uri": "~^/all/(?<rest>.*)"}, "rewrite": "/new/$rest", **app},
        {"when": {"$request_uri": "~[?&]doc=(?<doc>[^&]*)"}, "rewrite": "/d/$doc.thumb", **app},
        {"when": {"$args": "~id=(?<id>[^&]*)"}, "rewrite": "/i/$id.thumb", **app}]})
    wanted = {"/u/x%20y&role=admin": "/p?role=guest&name=x%20y%26role%3Dadmin",
              "/de/x?page=2": "/index?lang=de&page=2", "/all/a?b=1": "/new/a?b=1",
              "/?doc=s?": "/d/s%3F.thumb?doc=s?", "/?id=s?": "/i/s%3F.thumb?id=s?"}
    assert {target: proxy.get(target).body.decode() for target in wanted} == wanted


@over(PLAIN_HTTP1, TLS_HTTP2)
def test_variables_have_the_meaning_that_nginx_gives_them(start_daemon, start_backend, client_protocol):
    trace = "0af7651916cd43dd8448eb211c80319c"
    secure = client_protocol.is_tls
    wanted = {"$arg_b": "x%20y", "$arg_none": None, "$cookie_sid": "7", "${cookie_a.b}": "8", "$is_args": "?",
              "$query_string": "ab=1&b=x%20y", "$remote_user": "ann", "$server_name": "*.test",
              "$server_protocol": "HTTP/2.0" if secure else "HTTP/1.1", "$route": "main", "$trace_id": trace,
              "$ssl_protocol": "TLSv1.3" if secure else None, "$status": "200", "$upstream_status": "200",
              "$sent_http_content_length": "15", "$upstream_http_content_length": "15"}
    patterns = {"$remote_port": r"\d+", "$request_time": r"\d+\.\d{3}", "$upstream_addr": r"127\.0\.0\.1:\d+",
                "$time_iso8601": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d",
                "$time_local": r"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}"}
    names = {variable: f"X-{index}" for index, variable in enumerate([*wanted, *patterns])}
    proxy = start_daemon({"routes": [{
        "name": "main", "host": "*.test", "backend": start_backend().address,
        "response_headers": {"set": {name: variable for variable, name in names.items()}}}]})
    answer = proxy.get("/p?ab=1&b=x%20y", [
        ("Cookie", "xsid=1; a.b=8"), ("Cookie", "sid=7"), ("Authorization", "Basic YW5uOnB3"),
        ("traceparent", f"00-{trace}-b7ad6b7169203331-01")])
    assert {variable: answer[names[variable]] for variable in wanted} == wanted
    assert all(re.fullmatch(pattern, answer[names[variable]])
               for variable, pattern in patterns.items()), answer


def test_a_file_switches_a_route_with_no_reload(start_daemon, folder):
    flag = folder / "maintenance"
    proxy = start_daemon({"routes": [{"when_file": str(flag), "unless": {"$cookie_staff": "1"},
                                      "respond": 503},
                                     says("up")]})
    assert proxy.get("/").status == 200
    flag.touch()
    wait_until(lambda: proxy.get("/").status == 503, "the maintenance route")
    assert proxy.get("/", {"Cookie": "staff=1"}).status == 200
    flag.unlink()
    wait_until(lambda: proxy.get("/").status == 200, "the usual route")


def test_each_path_of_a_list_is_stripped_and_guarded(start_daemon, start_backend):
    app = start_backend().address
    proxy = start_daemon({"routes": [{"path": ["/admin", "/staff"], "respond": 403},
                                     {"path_prefix": "/secret", "when": {"$arg_key": False}, "close": True},
                                     {"path": ["/a", "/long"], "strip_prefix": True, "backend": app},
                                     {"path_prefix": "/img", "strip_prefix": True, "backend": app},
                                     {"backend": app}]})
    assert [proxy.get(target).body for target in ("/a/x", "/long/x", "/imgs/x")] == [b"/x", b"/x", b"/s/x"]
    assert [proxy.get(target).status for target in ("/STAFF", "/staff;a/x", "/img../x")] == [403, 403, 400]
    assert proxy.connect_with(b"GET /SECRETS HTTP/1.1\r\nHost: a\r\n\r\n").read_to_end() == b""
    assert proxy.get("/SECRETS?key=1").status == 200


@pytest.mark.parametrize("text, line, cause", [
    ("routes:\n- respond: 200\n  when: {$arg_a: '~('}", 4, "not an RE2 expression"),
    ("routes:\n- respond: 200\n  when:\n    $nothing: 1", 5, "unknown variable"),
    ("routes:\n- respond: 200\n  when: {arg_a: 1}", 4, "not a variable"),
    ("routes:\n- respond: 200\n  when: {$arg_a: }", 4, "needs a value"),
    ("routes:\n- respond: 200\n  when: {$status: 200}", 4, "no value until the response"),
    ("routes:\n- respond: 200\n  host: '~*('", 4, "not an RE2 expression"),
    ("routes:\n- respond: 200\n  when: {$cookie_my-name: true}", 4, "write ${cookie_my-name}"),
    ("routes:\n- respond: 200\n  when: {$http_x-canary: 1}", 4, "write _ for each -"),
    ("routes:\n- respond: 403\n  unless: {$auth_groups: a}", 4, "`internal: true`"),
    ("routes:\n- respond: 200\n  when: {$remote_addr: 10.0.0.0/8}", 4, "write `client`"),
    ("routes:\n- respond: 200\n  when_file: /srv/$host", 4, "takes no variables"),
    ("routes:\n- files: {root: /, try: $uri $uri/}", 3, "write a list"),
    ("routes:\n- files: {root: /, try: [$uri, '/index.php?$args']}", 3, "files.reroute"),
    ("routes:\n- {respond: 200, access_log: flase}", 3, "not `true` or `false`"),
    ("routes:\n- {respond: 200, rate: 1/s, rate_key: http_x_key}", 3, "has no $"),
    ("routes:\n- respond: 200\n  path: []", 3, "is empty"),
    ("routes:\n- respond: 200\n  client: []", 3, "is empty"),
    ("routes:\n- redirect: /$2\n  path_regex: ['(a)(b)', '(c)']", 3, "that many groups"),
    ("maps:\n  a: {from: $b, values: {}}\n  b: {from: x, values: {y: $a}}\nroutes: {respond: 200}", 4,
     "cycle: $a uses $b uses $a"),
    ("maps:\n  host: {from: $uri, values: {}}\nroutes: {respond: 200}", 3, "has a variable with that name"),
    ("maps:\n  a:\n    from: $uri\n    values:\n      '~[': x\nroutes: {respond: 200}", 6,
     "not an RE2 expression"),
    ("maps:\n  plan: {from: $uri, values: {}}\nroutes: {redirect: $plna}", 4, "did you mean $plan?"),
])
def test_a_mistake_names_its_line(folder, text, line, cause):
    message = mistakes_in(folder, text)
    assert f"proxyd.yaml:{line}:" in message and cause in message, message


def test_maps_that_would_take_too_long_are_a_mistake(folder):
    doubling = "".join(f"  m{n}: {{from: $m{n + 1}$m{n + 1}, values: {{}}}}\n" for n in range(20))
    text = f"maps:\n{doubling}  m20: {{from: $uri, values: {{}}}}\nroutes: {{respond: 200}}"
    assert "lookups" in mistakes_in(folder, text)


@pytest.mark.parametrize("routes, warning", [
    ("{path_regex: '(?<host>.+)', redirect: /$host}", "like one of proxyd's own variables"),
    ("{respond: 200, rate: 1/s, rate_key: $http_x-api-key}", "write _ for each -"),
    ("{respond: 200, when: {$arg_a: '!=1'}}", "under `unless`"),
    ("{respond: 404, reroute_on: {404: /err/404.html}}, {path: /err, internal: true, respond: 200}",
     "no reroute of the config"),
    ("{path: /dl, internal: true, strip_prefix: true, files: www/priv}, {files: www}",
     "to everyone, under /priv"),
    ("{path: /dl, internal: true, strip_prefix: true, files: www/priv}, {files: www/priv}", "under /:"),
    ("{host: b.test, path: /priv, internal: true, strip_prefix: true, files: www/priv}, {files: www}",
     "under /priv"),
    ("{path: /dl, internal: true, strip_prefix: true, files: www/priv}, {client: loopback, files: www}",
     None),
    ("{path: /priv, respond: 404}, {path: /dl, internal: true, strip_prefix: true, files: www/priv}, "
     "{files: www}", None),
    ("{path_regex: '^/r/(?P<route>.*)', redirect: /n/$1}", None),
    ("{backend: a:1, request_headers: {set: {X-A: $http_x_id-proxy, X-B: $http_tenant.internal}}}", None),
    ("{backend: a:1}, {path: /dl, internal: true, respond: 200}", None),
    ("{path: /priv, internal: true, strip_prefix: true, files: www/priv}, {files: www}", None),
])
def test_a_likely_slip_gets_a_warning(folder, routes, warning):
    (folder / "www/priv").mkdir(parents=True)
    (folder / "proxyd.yaml").write_text(f"listeners: 8080\nroutes: [{routes}]")
    result = run("proxyd", "-t", "-c", folder / "proxyd.yaml")
    assert result.returncode == 0 and (warning in result.stderr
                                       if warning else "warning" not in result.stderr), result.stderr


def test_routes_for_different_clients_have_their_own_counts(start_daemon):
    proxy = start_daemon({"routes": [{"client": source, "rate": "1/h", "rate_key": "$host", "respond": 200}
                                     for source in ("127.0.0.2", "127.0.0.3")]})
    sources = ("127.0.0.2", "127.0.0.3", "127.0.0.2")
    assert [proxy.connect(source=source).get("/").status for source in sources] == [200, 200, 429]
