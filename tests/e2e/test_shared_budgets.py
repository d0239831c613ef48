"""One address fills a worker's budget, and a second address is served all the same."""
import contextlib
import select
import socket
import ssl
import time

import pytest
from harness import LEEWAY, LOOP_DISPATCH, Gate, echo, request, response, wait_until
from harness.frames import LARGEST, REFUSED, RESET, Wire, head, number
from harness.protocols import PLAIN_HTTP1, PLAIN_HTTP2, TLS_HTTP1, over
from harness.queues import clients_by_worker
from harness.stalls import stalling_environment, switched_on

GREEDY, MODEST = "127.0.0.9", "127.0.0.2"
PUBLIC = {"per_ip": {"exempt": []}, "header_timeout": "10m", "io_timeout": "10m"}
BALANCED = {**PUBLIC, "trusted_proxies": ["loopback"]}
LARGE_COOKIE, MIDDLING_COOKIE = {"Cookie": "a" * 60_000}, {"Cookie": "a" * 16_000}
LITTLE_MEMORY = {"memory": "2MiB"}


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
def backend(start_backend, gate):
    """It holds requests for `/held`."""
    yield start_backend(lambda peer, seen: (gate if seen.target == "/held" else echo)(peer, seen))
    gate.open()


@pytest.fixture
def open_wire(start_proxy):
    """It asks for start_proxy so as to be closed before any daemon quits."""
    with contextlib.ExitStack() as stack:
        yield lambda proxy, source: stack.enter_context(
            contextlib.closing(Wire(proxy.port, source))).greet(LARGEST)


@pytest.fixture
def start_with_descriptors(new_daemon, mode, backend):
    def start(count, clients):
        proxy = new_daemon(mode.config(backend.address, clients=clients))
        return proxy.start(launcher=["prlimit", f"--nofile={count}"])
    return start


def hold(proxy, gate, count, fields=(), source=GREEDY):
    """Sends requests one by one, and returns the clients of those that reached the backend."""
    held = []
    for _ in range(count):
        before, client = gate.held, proxy.connect(source=source)
        with contextlib.suppress(ConnectionError):
            client.begin("GET", "/held", fields)
        wait_until(lambda: gate.held > before or client.has_input(), "a request to be held or refused")
        held += [client] * (gate.held > before)
    return held


def fill(proxy, gate, fields=()):
    """Holds requests until one is refused."""
    held = []
    while more := hold(proxy, gate, 1, fields):
        held += more
    return held


def cut_off(clients):
    return [client for client in clients if client.has_input()]


@LOOP_DISPATCH
def test_large_heads(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY)
    held = fill(proxy, gate, LARGE_COOKIE)
    assert proxy.connect(source=MODEST).get("/", MIDDLING_COOKIE).status == 200
    assert wait_until(lambda: cut_off(held), "a request to give way") == held[-1:]
    proxy.wait_for_log(rf"(?=.*{GREEDY}).*needed the memory.*buffers\.memory")
    gate.open()
    assert {client.read_response().status for client in held[:-1]} == {200}


@LOOP_DISPATCH
def test_large_heads_of_streams(backend, gate, start_proxy, open_wire):
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY)
    greedy = open_wire(proxy, GREEDY)
    greedy.send(*(head(stream, "/held", [("cookie", LARGE_COOKIE["Cookie"])]) for stream in range(1, 60, 2)))
    assert greedy.until(RESET).payload == number(REFUSED)
    wire = open_wire(proxy, MODEST).send(head(1, "/", [("cookie", MIDDLING_COOKIE["Cookie"])]))
    assert wire.answer()[0] == 200
    proxy.wait_for_log(rf"(?=.*{GREEDY}).*needed the memory.*buffers\.memory")


@LOOP_DISPATCH
def test_large_heads_behind_a_balancer(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=BALANCED, buffers=LITTLE_MEMORY)
    early = hold(proxy, gate, 1, {**MIDDLING_COOKIE, "X-Forwarded-For": "203.0.113.1"})
    held = hold(proxy, gate, 26, {**LARGE_COOKIE, "X-Forwarded-For": "203.0.113.9"})
    assert proxy.get("/", {**MIDDLING_COOKIE, "X-Forwarded-For": "203.0.113.2"}).status == 200
    assert {client.read_response().status for client in cut_off(held)} == {503}
    assert cut_off(early) == []


@LOOP_DISPATCH
def test_large_heads_leave_streams_their_room(backend, gate, start_proxy, open_wire):
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY)
    held = fill(proxy, gate, LARGE_COOKIE)
    streams = range(1, 200, 2)
    wire = open_wire(proxy, MODEST).send(*map(head, streams))
    assert {wire.answer(stream)[0] for stream in streams} == {200}
    assert cut_off(held) == []


@LOOP_DISPATCH
def test_a_large_head_on_its_way_is_safe_from_a_heavier_address(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY)
    fill(proxy, gate, LARGE_COOKIE)

    def survives():
        text = request(fields=MIDDLING_COOKIE)
        client = proxy.connect(source=MODEST).send(text[:-2])
        hold(proxy, gate, 3, LARGE_COOKIE)
        with contextlib.suppress(ConnectionError):
            return client.send(text[-2:]).read_response().status == 200

    # A machine that stops this process for a second makes it a laggard indeed.
    assert any(survives() for _ in range(3))


@LOOP_DISPATCH
@pytest.mark.parametrize("budget", [{"buffers": LITTLE_MEMORY}, {"max_connections": 12}],
                         ids=["memory", "connections"])
def test_an_upload_that_pauses_is_safe_from_a_heavier_address(backend, gate, start_proxy, budget):
    proxy = start_proxy(backend, clients=PUBLIC, **budget)
    upload = proxy.connect(source=MODEST).begin("POST", "/", {**MIDDLING_COOKIE, "Content-Length": 2})
    hold(proxy, gate, 8, LARGE_COOKIE)
    time.sleep(1.1)  # its pause
    fill(proxy, gate, LARGE_COOKIE)
    assert upload.send_body(b"ab").read_response().body == b"ab"


def ask_at_once(wire, count, target, fields=()):
    streams = range(1, 2 * count, 2)
    wire.send(*(head(stream, target, fields) for stream in streams))
    return streams


@LOOP_DISPATCH
def test_an_honest_burst_of_streams_is_served_whole(backend, gate, start_proxy, open_wire):
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY, max_connections=400,
                        backend={"slots": 4, "queue": {"timeout": "1m"}})
    wires = [open_wire(proxy, f"127.0.2.{last}") for last in range(1, 5)]
    streams = [ask_at_once(wire, 100, "/held", [("cookie", "a" * 7000)]) for wire in wires][0]
    wait_until(lambda: proxy.backends()[0]["queue"]["depth"] == 396, "every stream to wait")
    gate.open()
    assert {wire.answer(stream)[0] for wire in wires for stream in streams} == {200}


@LOOP_DISPATCH
def test_streams(backend, gate, start_proxy, open_wire):
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY, max_connections=10,
                        backends={"slow": {"servers": [backend.address], "slots": 1}},
                        routes=[{"path": "/held", "backend": "slow"}, {"backend": "app"}])
    first, second = open_wire(proxy, GREEDY), open_wire(proxy, GREEDY)
    ask_at_once(first, 128, "/held")
    wait_until(lambda: sum(each["queue"]["depth"] for each in proxy.backends()) == 127, "streams to wait")
    ask_at_once(second, 128, "/held")
    refusal = second.until(RESET)
    # Each connection's first, max_connections, those of 6 KiB in 1 MiB, and the claim that fills the room.
    assert refusal.payload == number(REFUSED) and 128 + refusal.stream // 2 == 2 + 10 + 170 + 1
    wire = open_wire(proxy, MODEST)
    assert {wire.answer(stream)[0] for stream in ask_at_once(wire, 20, "/")} == {200}
    proxy.wait_for_log("needed the place of this HTTP/2 stream")


@LOOP_DISPATCH
@over(PLAIN_HTTP1, PLAIN_HTTP2)
def test_connections(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, max_connections=36)
    held = hold(proxy, gate, 36)
    assert proxy.connect(source=MODEST).get().status == 200
    assert wait_until(lambda: cut_off(held), "a request to give way") == held[-1:]
    proxy.wait_for_log(rf"(?=.*{GREEDY}).*held the most connections.*max_connections")


@LOOP_DISPATCH
def test_an_address_displaces_neither_itself_nor_its_equals(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, max_connections=8)
    held = hold(proxy, gate, 5) + hold(proxy, gate, 3, source=MODEST)
    assert [proxy.connect(source=source).get().status for source in (GREEDY, MODEST)] == [503, 503]
    assert cut_off(held) == []


@LOOP_DISPATCH
def test_connections_behind_a_balancer(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=BALANCED, max_connections=8)
    held = hold(proxy, gate, 7, {"X-Forwarded-For": "203.0.113.9"})
    others = hold(proxy, gate, 1, {"X-Forwarded-For": "203.0.113.1"})
    assert proxy.get().status == 200
    assert held[-1].read_response().status == 503 and cut_off(held[:-1] + others) == []


@LOOP_DISPATCH
def test_a_new_connection_is_safe_from_a_heavy_address(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, max_connections=8)
    hold(proxy, gate, 7)

    def survives():
        with proxy.new_client(source=MODEST) as client, contextlib.suppress(ConnectionError):
            proxy.wait_for_connections(8)
            proxy.connect(source=GREEDY).get()
            return client.get().status == 200

    assert any(survives() for _ in range(3))


@LOOP_DISPATCH
def test_a_new_connection_is_safe_from_a_heavy_address_behind_a_balancer(backend, gate, new_daemon, mode):
    def connect(source):
        return proxy.connect().send(f"PROXY TCP4 {source} 127.0.0.1 1234 80\r\n".encode())

    def survives():
        with connect("203.0.113.2") as client, contextlib.suppress(ConnectionError):
            proxy.wait_for_connections(8)
            time.sleep(0.05)  # its round trip
            assert connect("203.0.113.9").get().status == 200
            return client.get().status == 200

    proxy = new_daemon(mode.config(backend.address, clients=BALANCED, max_connections=8))
    proxy.write_config({"listeners": [{"address": f"127.0.0.1:{proxy.port}", "proxy_protocol": True}]})
    proxy.start()
    for _ in range(7):
        connect("203.0.113.9").begin("GET", "/held")
    wait_until(lambda: gate.held == 7, "the requests to be held")
    assert any(survives() for _ in range(3))


@LOOP_DISPATCH
def test_connections_that_are_all_in_another_worker(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, workers=2)
    [crowded, _] = clients_by_worker(proxy, 6, source=GREEDY).values()
    held = [client.begin("GET", "/held") for client in crowded]
    wait_until(lambda: gate.held == 6, "the requests to be held")
    proxy.close_clients(but=held)
    proxy.wait_for_connections(6)
    for places in range(6, 2, -1):  # so that one is likely to land in the other worker
        proxy.reload({"max_connections": places})
        with proxy.new_client(source=MODEST) as client:
            assert client.get().status == 200
        proxy.wait_for_connections(places - 1)


@LOOP_DISPATCH
def test_a_newcomer_gets_503_when_busy_requests_hold_every_descriptor(gate, start_with_descriptors):
    proxy = start_with_descriptors(96, {})
    held = fill(proxy, gate)
    crowd = [proxy.connect().begin("GET", "/held") for _ in range(40)]
    newcomer = proxy.connect().begin()
    assert newcomer.has_input(within=2 * LEEWAY)
    reply = newcomer.read_response()
    assert reply.status == 503 and "Retry-After" in reply
    proxy.wait_for_log("no file descriptor left")
    gate.open()
    assert {client.read_response().status for client in held} == {200}
    assert {client.read_response().status for client in crowd} <= {200, 503}
    assert proxy.get().status == 200


@LOOP_DISPATCH
def test_descriptors(gate, start_with_descriptors):
    proxy = start_with_descriptors(96, PUBLIC)
    fill(proxy, gate)
    assert len(hold(proxy, gate, 4, source=MODEST)) == 4
    assert proxy.connect(source=MODEST).ask("POST", body=bytes(2 << 20)).status == 200
    proxy.wait_for_log(rf"(?=.*{GREEDY}).*held the most file descriptors")


@LOOP_DISPATCH
@pytest.mark.parametrize("clients", [PUBLIC, BALANCED], ids=["direct", "balanced"])
def test_descriptors_held_by_the_streams_of_one_connection(gate, start_with_descriptors, open_wire, clients):
    proxy = start_with_descriptors(96, clients)
    wire = open_wire(proxy, GREEDY)
    streams = ask_at_once(wire, 100, "/held", [("x-forwarded-for", "203.0.113.9")])
    assert wire.answer(streams[-1])[0] == 503
    assert proxy.connect(source=MODEST).get("/", {"X-Forwarded-For": "203.0.113.2"}).status == 200
    assert wire.until(RESET).stream == 1


def client_hello():
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, False, "localhost").do_handshake()
    return outgoing.read()


@LOOP_DISPATCH
@over(TLS_HTTP1)
def test_handshakes_take_turns_by_address(backend, start_proxy, cleanup):
    proxy = start_proxy(backend, clients=PUBLIC)
    sockets = [cleanup.enter_context(socket.create_connection(("127.0.0.1", proxy.port), None, (source, 0)))
               for source in [GREEDY] * 100 + [MODEST]]
    proxy.wait_for_connections(len(sockets))
    hello, answers = client_hello(), cleanup.enter_context(select.epoll())
    with proxy.paused_worker():
        for each in sockets:
            answers.register(each, select.EPOLLIN | select.EPOLLONESHOT)
            each.sendall(hello)
    order = []  # epoll reports sockets in the order in which they became ready.
    while sockets[-1].fileno() not in order:
        order += [descriptor for descriptor, _ in answers.poll()]
    assert order.index(sockets[-1].fileno()) < 50


@pytest.mark.parametrize("dispatch", ["threads"])
def test_backend_threads_and_their_queue(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, thread_pools={"backend": {"max": 1, "queue": 8}})
    greedy = [proxy.connect(source=GREEDY).begin("GET", "/held") for _ in range(10)]
    [refused] = wait_until(lambda: cut_off(greedy), "the queue to fill")
    assert refused.read_response().status == 503
    modest = proxy.connect(source=MODEST).begin("GET", "/modest")
    assert proxy.connect(source=GREEDY).get("/held").status == 503
    gate.open()
    assert modest.read_response().status == 200
    assert [seen.target for seen in backend.requests].index("/modest") <= 2


@pytest.mark.parametrize("dispatch", ["threads"])
def test_backend_threads_that_are_held_for_long(backend, gate, start_proxy):
    proxy = start_proxy(backend, clients=PUBLIC, thread_pools={"backend": {"max": 3}},
                        backend={"queue": {"timeout": f"{LEEWAY}s"}})
    held = hold(proxy, gate, 3)
    assert proxy.connect(source=MODEST).get().status == 200
    assert held[0].read_response().status == 503
    proxy.wait_for_log("held most of the threads")


@LOOP_DISPATCH
def test_encoders(start_backend, start_proxy):
    def script(peer, seen):
        peer.send(response(None, {"Content-Type": "text/plain", "Content-Length": 1 << 20}) + b"a" * 2000)

    def coding_for(source):
        client = proxy.connect(source=source).begin("GET", "/", {"Accept-Encoding": "gzip, zstd"})
        return client.read_head()["Content-Encoding"]

    proxy = start_proxy(start_backend(script), clients=PUBLIC, route={"compress": True})
    codings = [coding_for(GREEDY) for _ in range(50)]
    assert codings[0] == "zstd" and set(codings[10:]) == {"gzip"}
    assert coding_for(MODEST) == "zstd"


def test_disk_threads_and_their_queue(new_daemon, folder, io):
    (folder / "slow").mkdir()
    (folder / "slow/page").write_text("page")
    proxy = new_daemon({"io": io, "clients": PUBLIC, "thread_pools": {"disk": {"max": 1, "queue": 4}},
                        "routes": [{"files": str(folder / "slow")}]})
    proxy.start(env=stalling_environment(folder))
    with switched_on(folder / "disk"):
        greedy = [proxy.connect(source=GREEDY).begin("GET", "/page") for _ in range(6)]
        wait_until(lambda: cut_off(greedy), "the queue to fill")
        modest = proxy.connect(source=MODEST).begin("GET", "/page")
        assert proxy.connect(source=GREEDY).get("/page").status == 503
    assert modest.read_response().body == b"page"


@LOOP_DISPATCH
@over(PLAIN_HTTP2)
@pytest.mark.parametrize("is_buffered", [True, False], ids=["buffered", "streamed"])
def test_memory_for_bodies(start_backend, backend, start_proxy, is_buffered):
    stalled = start_backend(accepting=False)
    proxy = start_proxy(backend, clients=PUBLIC, buffers=LITTLE_MEMORY,
                        backends={"stalled": {"servers": [stalled.address], "slots": 1}},
                        routes=[{"path": "/stalled", "backend": "stalled", "buffer_request": False},
                                {"backend": "app", "buffer_request": is_buffered}])
    for _ in range(48):
        proxy.connect(source=GREEDY).begin_unsized("POST", "/stalled").send_body(bytes(60_000))
    wait_until(proxy.spool_bytes, "memory to run so short that streamed bodies are spooled")
    body = bytes(range(256)) * 2000
    assert proxy.connect(source=MODEST).ask("POST", body=body).body == body
