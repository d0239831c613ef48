"""A pooled connection carries nothing over to the next client: no late bytes, and no login."""
import pytest
from harness import LOOP_DISPATCH, MATRIX, PATIENCE, Gate, echo, replies, response, wait_until
from harness.jobs import jobs_config, submit, wait_for_state

FORGERY = response(b"theirs")
SIZED = {"Content-Length": len(FORGERY)}
CHUNKED = {"Transfer-Encoding": "chunked"}
OFFER = {"Connection": "Upgrade", "Upgrade": "websocket"}
POOLING = {"keepalive": "60s"}
BODILESS = {
    "HEAD with a length": ("HEAD", None, response(None, SIZED)),
    "HEAD with chunks": ("HEAD", None, response(None, CHUNKED)),
    "HEAD with neither": ("HEAD", None, response(None)),
    "204 with a length": ("DELETE", None, response(None, SIZED, 204)),
    "204 with neither": ("POST", b"x", response(None, status=204)),
    "304 with chunks": ("GET", None, response(None, CHUNKED, 304)),
    "304 with neither": ("GET", None, response(None, status=304)),
    "103 with a length": ("GET", None, response(None, SIZED, 103) + response()),
    "GET with a body": ("GET", b"GET /smuggled HTTP/1.1\r\nHost: a\r\n\r\n", response()),
    "DELETE with a body": ("DELETE", b"x", response()),
    "a refused body": ("POST", b"x", response(status=401)),
}


def is_closed(peer):
    return peer.socket.fileno() < 0


def wait_for_close(peer):
    """In less time than the peer would wait before it closed by itself."""
    wait_until(lambda: is_closed(peer), "proxyd to close the connection", timeout=PATIENCE / 2)


def late_forger(first_answer):
    """The latest that stray bytes can come is just as the connection is given its next request."""
    def script(peer, seen):
        peer.send(first_answer if seen.target == "/first" else FORGERY if peer.served else response(b"mine"))
    return script


def test_no_connection_is_reused_where_a_body_could_follow(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, backend=POOLING)
    for name, (method, body, answer) in BODILESS.items():
        backend.script = late_forger(answer)
        client = proxy.connect().begin(method, "/first", body=body)
        while client.read_response(method).status < 200:
            pass
        assert proxy.get("/next").body == b"mine", name


def test_nor_after_an_upgrade_is_declined(start_backend, start_proxy):
    proxy = start_proxy(start_backend(late_forger(response(status=401))), backend=POOLING)
    assert proxy.get("/first", OFFER).status == 401
    assert proxy.get("/next").body == b"mine"


def test_nor_before_a_redirected_upload_has_arrived(start_backend, start_proxy):
    stuck = Gate(lambda peer, _: peer.close())

    def script(peer, seen):
        if seen.target != "/first":
            return peer.send(response(b"mine"))
        peer.read(100_000)
        stuck(peer.send(response(status=302)), seen)

    proxy = start_proxy(start_backend(script, read_body=False, unix=True), backend=POOLING)
    assert proxy.ask("POST", "/first", body=bytes(200_000)).status == 302
    assert proxy.get("/next").body == b"mine"
    stuck.open()


def test_a_length_of_zero_keeps_the_connection(start_backend, start_proxy):
    backend = start_backend(lambda peer, seen: peer.send(response(b"", status=int(seen.target[1:]))))
    client = start_proxy(backend, backend=POOLING).connect()
    for method, status in [("HEAD", 200), ("DELETE", 204), ("GET", 304), ("GET", 200)]:
        assert client.ask(method, f"/{status}").status == status
    wait_until(lambda: client.get("/200") and backend.peers[-1].served > 4, "a connection to serve them all")
    assert not any(map(is_closed, backend.peers))


@LOOP_DISPATCH
def test_such_a_connection_leaves_no_port_in_time_wait(start_backend, start_proxy):
    def script(peer, _request):
        peer.send(response(None, status=304))
        with pytest.raises(ConnectionResetError):
            peer.read_some()
        peer.close()

    backend = start_backend(script)
    assert start_proxy(backend).get().status == 304
    wait_for_close(backend.peers[0])


@LOOP_DISPATCH
def test_a_job_leaves_nothing_for_the_next(start_backend, start_daemon, dispatch):
    backend = start_backend(late_forger(response(None, SIZED, 204)))
    proxy = start_daemon(jobs_config(backend.address, backend=POOLING))
    wait_for_state(proxy, submit(proxy, target="/first"), "done")
    wait_for_state(proxy, job := submit(proxy, target="/next"), "done")
    assert proxy.get(f"/_jobs/{job}/result").body == b"mine"


def test_a_stray_line_costs_the_next_client_nothing(start_backend, start_proxy):
    backend = start_backend(lambda peer, _: peer.send(b"stray\r\n" * peer.served + response(b"mine")))
    client = start_proxy(backend, backend=POOLING).connect()
    assert [client.get().body for _ in range(4)] == [b"mine"] * 4


@LOOP_DISPATCH
def test_the_loop_takes_no_connection_that_threads_left_unwatched(start_backend, start_proxy):
    backend = start_backend()
    proxy = start_proxy(backend, backend={**POOLING, "dispatch": "threads"})
    assert proxy.get().status == 200
    proxy.reload({"backends": {"app": {"dispatch": "loop"}}})
    backend.peers[0].send(FORGERY)
    assert proxy.get("/mine").body == b"/mine"


def test_gunicorns_late_bodies_reach_nobody(start_gunicorn, start_proxy):
    proxy = start_proxy(start_gunicorn("--threads", "4", app="careless"))
    for method, target in [("HEAD", "/late/200?sized"), ("HEAD", "/late/200"), ("GET", "/late/204?sized"),
                           ("GET", "/late/204"), ("GET", "/late/304")]:
        assert proxy.ask(method, target).status == int(target[6:9])
        assert proxy.get("/").body == b"mine", target


def test_nor_do_nodes(start_node, start_proxy):
    proxy = start_proxy(start_node("careless.js"))
    assert proxy.ask("HEAD", "/late/200").status == 200
    assert proxy.get("/slow").body == b"mine"


def logs_in_connections(peer, seen):
    """In two steps, which must come on one connection."""
    credentials = seen["Authorization"] or ""
    if credentials.endswith(" hello"):
        peer.greeted = True
    elif credentials and getattr(peer, "greeted", False):
        peer.user = credentials.split()[1].encode()
    user = getattr(peer, "user", None)
    body = user or b"who?"
    head = response(None, {"Content-Length": len(body)}, 200 if user else 401)
    peer.send(head if seen.method == "HEAD" else head + body)


def log_in(client, user, scheme="NTLM", fields=()):
    assert client.get("/", {"Authorization": f"{scheme} hello", **dict(fields)}).status == 401
    assert client.get("/", {"Authorization": f"{scheme} {user}", **dict(fields)}).body == user.encode()
    return client


@MATRIX
def test_a_login_belongs_to_its_client_and_closes_with_it(start_backend, start_proxy):
    backend = start_backend(logs_in_connections)
    proxy = start_proxy(backend, backend=POOLING)
    alice, bob = log_in(proxy.connect(), "alice"), log_in(proxy.connect(), "bob", "negotiate")
    assert proxy.get().status == 401
    assert [client.get().body for client in (alice, bob, alice)] == [b"alice", b"bob", b"alice"]
    alice.close()
    wait_for_close(backend.peers[0])
    assert bob.get().body == b"bob" and proxy.get().status == 401


def test_a_login_keeps_to_its_server_whatever_the_keepalive(start_backend, start_proxy):
    backends = [start_backend(logs_in_connections) for _ in range(3)]
    proxy = start_proxy(backends[0], backend={"servers": [each.address for each in backends], "slots": 2,
                                              "balance": "round_robin", "keepalive": "off"})
    client = log_in(proxy.connect(), "alice")
    assert [client.get().body for _ in range(4)] == [b"alice"] * 4
    [used] = (each for each in backends if each.requests)
    assert proxy.ctl("drain", "app", used.address).returncode == 0
    assert client.get().status == 401
    log_in(client, "alice")


@LOOP_DISPATCH
def test_a_login_may_be_made_with_head(start_backend, start_proxy):
    client = start_proxy(start_backend(logs_in_connections)).connect()
    statuses = [client.ask("HEAD", "/", {"Authorization": f"NTLM {step}"}).status for step in ("hello", "al")]
    assert statuses == [401, 200]


@LOOP_DISPATCH
@pytest.mark.parametrize("fields, body", [(OFFER, None), ({}, b"{}")], ids=["offer", "body"])
def test_or_with_an_offer_or_a_body(start_backend, start_proxy, fields, body):
    client = start_proxy(start_backend(logs_in_connections)).connect()
    for step, status in (("hello", 401), ("al", 200)):
        assert client.ask("GET", "/", {**fields, "Authorization": f"NTLM {step}"}, body).status == status


@LOOP_DISPATCH
def test_clients_on_one_connection_of_a_balancer_share_no_login(start_backend, start_proxy):
    proxy = start_proxy(start_backend(logs_in_connections), clients={"trusted_proxies": ["loopback"]})
    alice, other = ({"X-Forwarded-For": address} for address in ("203.0.113.1", "203.0.113.2"))
    balancer = log_in(proxy.connect(), "alice", fields=alice)
    assert balancer.get("/", other).status == 401
    assert balancer.get("/", alice).body == b"alice"


@LOOP_DISPATCH
def test_a_client_keeps_at_most_eight_logins(start_backend, start_proxy):
    backend = start_backend(replies(response()))
    balancer = start_proxy(backend, clients={"trusted_proxies": ["loopback"]}).connect()
    for number in range(9):
        assert not any(map(is_closed, backend.peers))
        balancer.get("/", {"X-Forwarded-For": f"203.0.113.{number}", "Authorization": "NTLM a"})
    wait_for_close(backend.peers[0])
    assert not any(map(is_closed, backend.peers[1:]))


@LOOP_DISPATCH
def test_a_jobs_login_is_closed(start_backend, start_daemon, dispatch):
    backend = start_backend(echo)
    proxy = start_daemon(jobs_config(backend.address, backend=POOLING))
    wait_for_state(proxy, submit(proxy, fields={"Authorization": "Negotiate abc"}), "done")
    wait_for_close(backend.peers[0])


def test_a_login_to_node_is_private(start_node, start_proxy):
    proxy = start_proxy(start_node("careless.js"))
    client = proxy.connect()
    assert client.get("/login", {"Authorization": "NTLM alice"}).body == b"alice"
    assert proxy.get("/login").status == 401
    assert client.get("/login").body == b"alice"
