"""The cache never shows one user another's page."""
import contextlib

import pytest
from harness import Client, chunked, replies, response
from harness.caching import (FRESH, HIT, MIB, MISS, ONE_MODE, STALE, by_target, control, http_date, is_stored,
                             noise, numbered, restart, second_verdicts, telling, verdict)
from harness.certificates import Authority
from harness.passwords import HASHES, login, write_users
from harness.protocols import TLS_HTTP1, over
from test_tls import connect, context

pytest_plugins = ["harness.caching"]
pytestmark = ONE_MODE

TTL = {"ttl": "10m"}
PUBLIC = control("public, max-age=600")
ANN, BOB = {"Cookie": "session=ann"}, {"Cookie": "session=bob"}
TOKEN = {"Authorization": "Bearer ann"}
REFUSED = "MISS credentials"


def keyed_by(path, variables, **route):
    return telling(path=path, cache={**TTL, "key": f"$host$request_uri {variables}"}, **route)


def check_own_copies(ask_as_ann, ask_as_bob):
    bodies = [ask().body for ask in (ask_as_ann, ask_as_bob) * 2]
    assert bodies == [b"answer 1", b"answer 2"] * 2


@pytest.fixture
def basic(folder):
    return {"basic": write_users(folder / "users", ann=HASHES["sha1"], bob=HASHES["sha1"])}


@pytest.fixture
def forward(start_backend):
    """Lets in whoever has X-Session, and names them unless that is `guest`."""
    def judge(peer, question):
        user = question["X-Session"]
        named = {} if user == "guest" else {"Remote-User": user, "Set-Cookie": f"renewed={user}"}
        peer.send(response(b"", named) if user else response(b"log in", status=401))

    return {"forward": {"backend": start_backend(judge).address, "copy_headers": ["Remote-User"]}}


def test_set_cookie_reaches_only_the_client_that_it_was_sent_to(start_cache):
    shared = {"/public": PUBLIC, "/s-maxage": control("s-maxage=600"),
              "/named": control('max-age=600, no-cache="Set-Cookie"')}
    cases = {**shared, "/max-age": FRESH, "/ttl": {}}
    cookies = [("Set-Cookie", "session=secret"), ("set-cookie", "second=secret")]
    proxy, _ = start_cache(by_target({key: [*value.items(), *cookies] for key, value in cases.items()}), TTL)
    for target in cases:
        assert proxy.get(target).all("Set-Cookie") == ["session=secret", "second=secret"]
    assert [target for target in cases if is_stored(proxy, target)] == list(shared)
    assert [proxy.get(target)["Set-Cookie"] for target in shared] == [None] * 3
    restart(proxy)
    kept = b"".join(path.read_bytes() for path in proxy.state_dir.rglob("*") if path.is_file())
    assert b"answer 1" in kept and b"secret" not in kept


def test_a_field_that_private_or_no_cache_names_is_not_shared(start_cache):
    cases = {f"/{name}": {**control(f'max-age=600, {name}="X-User"'), "X-User": "ann"}
             for name in ("private", "no-cache")}
    proxy, _ = start_cache(by_target(cases))
    for target in cases:
        first, second = proxy.get(target), proxy.get(target)
        assert (first["X-User"], second["X-User"], verdict(second)) == ("ann", None, HIT)


def test_authorization_stores_and_is_given_only_what_the_response_allows(start_cache):
    allowed = {"/public": PUBLIC, "/s-maxage": control("s-maxage=600"),
               "/must-revalidate": control("max-age=600, must-revalidate")}
    proxy, _ = start_cache(by_target({**allowed, "/max-age": FRESH}))
    assert second_verdicts(proxy, [*allowed, "/max-age"], TOKEN) == {
        **dict.fromkeys(allowed, HIT), "/max-age": "MISS authorization"}
    assert all(is_stored(proxy, target) for target in allowed)
    bodies = [proxy.get("/max-age", fields).body for fields in ({}, TOKEN, {})]
    assert bodies == [b"answer 3", b"answer 4", b"answer 3"]


@pytest.mark.parametrize("cache, fields", [(TTL, {}), (True, {"Last-Modified": http_date(-10 ** 6)})],
                         ids=["ttl", "last-modified"])
def test_a_lifetime_that_was_not_stated_does_not_apply_to_credentials(start_cache, cache, fields):
    proxy, _ = start_cache(numbered(fields), cache)
    for target, credentials in (("/cookie", ANN), ("/token", TOKEN)):
        bodies = [proxy.get(target, each).body for each in (credentials, credentials, {}, credentials, {})]
        assert bodies == [b"answer 1", b"answer 2", b"answer 3", b"answer 4", b"answer 3"]


def test_a_stated_lifetime_applies_to_cookies(start_cache):
    proxy, _ = start_cache(by_target({"/stated": FRESH, "/unstated": {}, "/public": control("public")}), TTL)
    assert second_verdicts(proxy, ["/stated", "/unstated", "/public"], ANN) == {
        "/stated": HIT, "/unstated": REFUSED, "/public": REFUSED}
    assert verdict(proxy.get("/stated", BOB)) == HIT


def test_a_users_page_does_not_stand_in_for_an_error(start_cache):
    settings = {"stale_if_error": "1h", "stale_while_revalidate": "1h"}
    proxy, app = start_cache(numbered({"ETag": '"same"'}), settings)
    proxy.get("/", ANN)
    app.script = replies(response(b"broken", status=500))
    assert [proxy.get("/", fields).body for fields in (BOB, {})] == [b"broken"] * 2


def test_a_renewal_with_authorization_does_not_replace_the_shared_page(start_cache):
    proxy, app = start_cache(numbered({**STALE, **control("public, max-age=60")}))
    proxy.get()
    app.script = lambda peer, request: peer.send(response(str(request["Authorization"]).encode(), FRESH))
    assert [proxy.get("/", fields).body for fields in (TOKEN, {})] == [b"Bearer ann", b"None"]


def test_ttl_applies_if_the_application_gets_no_cookies(start_cache):
    proxy, app = start_cache(numbered({}), TTL, route={"request_headers": {"remove": ["Cookie"]}})
    assert [verdict(proxy.get("/", fields)) for fields in (ANN, BOB, {})] == [MISS, HIT, HIT]
    assert "Cookie" not in app.requests[0]


def test_ttl_applies_if_the_key_has_every_cookie(start_cache):
    proxy, _ = start_cache(numbered({}), routes=[keyed_by("/all", "$http_cookie"),
                                                 keyed_by("/named", "$cookie_session $cookie_theme")])
    for target in ("/all", "/named"):
        check_own_copies(lambda: proxy.get(target, ANN), lambda: proxy.get(target, BOB))
        assert not is_stored(proxy, target)
        assert second_verdicts(proxy, [target], {"Cookie": "theme=dark; session=ann"}) == {target: HIT}
        assert not is_stored(proxy, target, {**ANN, **TOKEN})
    for fields in ({"Cookie": "session=ann; admin=1"}, {"Cookie": "session=ann; session=bob"},
                   [("Cookie", "session=ann"), ("Cookie", "admin=1")], {"Cookie": "session=ann; nameless"}):
        assert verdict(proxy.get("/named", fields)) == REFUSED, fields


def test_ttl_applies_if_the_key_has_the_login(start_cache, basic):
    proxy, app = start_cache(numbered(control("public")), TTL, route={"auth": basic}, routes=[
        keyed_by("/field", "$http_authorization"), keyed_by("/checked", "$remote_user", auth=basic),
        keyed_by("/unchecked", "$remote_user")])
    for target in ("/field", "/checked"):
        check_own_copies(lambda: proxy.get(target, login("ann")), lambda: proxy.get(target, login("bob")))
    for target in ("/unchecked", "/unkeyed"):
        assert [proxy.get(target, login("ann")).body for _ in range(2)] == [b"answer 1", b"answer 2"]
    app.script = numbered({})
    assert verdict(proxy.get("/field/not-public", login("ann"))) == "MISS authorization"


def test_a_login_is_a_credential_even_if_the_application_does_not_get_it(start_cache, basic):
    headers = {"set": {"X-User": "$remote_user"}, "remove": ["Authorization"]}
    proxy, _ = start_cache(numbered(control("public")), TTL,
                           route={"auth": basic, "request_headers": headers})
    assert [proxy.get("/", login(user)).body for user in ("ann", "bob")] == [b"answer 1", b"answer 2"]


def test_forward_auth_is_a_credential(start_cache, forward):
    def ask(target, user):
        return proxy.get(target, {"X-Session": user})

    proxy, _ = start_cache(numbered({}), TTL, route={"auth": forward},
                           routes=[keyed_by("/keyed", "$remote_user", auth=forward)])
    check_own_copies(lambda: ask("/keyed", "ann"), lambda: ask("/keyed", "bob"))
    for target, user in (("/unkeyed", "ann"), ("/keyed", "guest")):
        assert [verdict(ask(target, user)) for _ in range(2)] == [REFUSED] * 2


@over(TLS_HTTP1)
def test_a_client_certificate_is_a_credential(start_cache, folder):
    def ask(target, identity):
        with connect(proxy.port, "localhost", context(identity=identity)) as client:
            return client.get(target)

    authority = Authority(folder)
    ann, bob = authority.issue_client("ann"), authority.issue_client("bob")
    proxy, _ = start_cache(numbered({}), TTL, routes=[keyed_by("/keyed", "$ssl_client_s_dn")])
    proxy.config["listeners"][0]["tls"]["client_ca"] = str(authority.cert)
    proxy.reload()
    check_own_copies(lambda: ask("/keyed", ann), lambda: ask("/keyed", bob))
    assert [verdict(ask("/unkeyed", each)) for each in (ann, ann, bob)] == [REFUSED] * 3


def test_auth_is_checked_before_a_hit(start_cache, basic, forward):
    proxy, app = start_cache(numbered(PUBLIC), route={"auth": forward},
                             routes=[telling(path="/basic", auth=basic)])
    assert [verdict(proxy.get("/basic", login(user))) for user in ("ann", "bob")] == [MISS, HIT]
    assert [proxy.get("/basic", fields).status for fields in ({}, login("ann", "wrong"))] == [401, 401]
    ann, bob = (proxy.get("/", {"X-Session": user}) for user in ("ann", "bob"))
    assert (ann["Set-Cookie"], bob["Set-Cookie"], verdict(bob)) == ("renewed=ann", "renewed=bob", HIT)
    assert proxy.get().body == b"log in" and len(app.requests) == 2


def test_addresses_and_rates_are_checked_before_a_hit(start_cache):
    proxy, app = start_cache(route={"allow": ["127.0.0.0/30"], "deny": ["127.0.0.2"]},
                             routes=[telling(path="/rate", rate="1/m", burst=2)],
                             clients={"per_ip": {"exempt": []}})
    assert second_verdicts(proxy, ["/", "/rate"]) == {"/": HIT, "/rate": HIT}
    assert proxy.get("/rate").status == 429
    for source, status in (("127.0.0.2", 403), ("127.0.0.3", 200), ("127.0.0.4", 403)):
        with Client(proxy.port, source=source) as client:
            assert client.get().status == status
    assert len(app.requests) == 2


@pytest.mark.parametrize("size", [1000, 2 * MIB], ids=["memory", "disk"])
def test_a_response_that_was_cut_short_is_not_stored(start_cache, size):
    body, chunks = noise(size), {**FRESH, "Transfer-Encoding": "chunked"}
    broken = {"/length": response(body, FRESH)[:-1], "/chunks": response(chunked(body, end=False), chunks),
              "/last-line": response(chunked(body), chunks)[:-2]}
    proxy, app = start_cache()
    for target, data in broken.items():
        app.script = replies(data, close=True)
        with contextlib.suppress(ConnectionError):
            assert proxy.get(target).status == 502
        app.script = replies(response(b"whole", FRESH))
        assert proxy.get(target).body == b"whole"
