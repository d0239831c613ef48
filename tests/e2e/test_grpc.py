"""gRPC's own client and server, on either side of proxyd."""
import collections
import contextlib
import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import wait_until
from harness.frames import CANCEL
from harness.grpc_calls import OK, accept, begin_call, message, outcome, unary
from harness.grpcio import Code, GrpcClient, GrpcServer, RpcError
from harness.http2_fixtures import ONE_LOOP
from harness.protocols import PLAIN_HTTP2, TLS_HTTP2, over
from harness.queues import pool_status, wait_for_load

pytest_plugins = ["harness.http2_fixtures"]

EXAMPLE = Path(__file__).resolve().parents[2] / "conf/examples/grpc.yaml"
QUICK_CHECKS = {"interval": "20ms", "timeout": "20s", "rise": 1, "fall": 1}


@pytest.fixture(scope="module")
def servers(server_certificate):
    """Two plain servers, and one with TLS."""
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(contextlib.closing(GrpcServer(certificate)))
                   for certificate in (None, None, server_certificate)]
        yield [server.wait_ready() for server in started]


@pytest.fixture
def server(servers, client_protocol):
    """It has TLS if the listener has."""
    return servers[2 if client_protocol.is_tls else 0]


@pytest.fixture
def start_server(cleanup):
    return lambda **options: cleanup.enter_context(contextlib.closing(GrpcServer(**options))).wait_ready()


@pytest.fixture
def client_of(cleanup):
    """Takes a daemon, or a plain server."""
    return lambda target, **options: cleanup.enter_context(
        contextlib.closing(GrpcClient(target.port, getattr(target, "authority_file", None), **options)))


@pytest.fixture
def client(server, start_h2_proxy, client_of):
    return client_of(start_h2_proxy(server))


@pytest.fixture
def outbox():
    """A queue of a call's requests. None ends them."""
    requests = queue.SimpleQueue()
    yield requests
    requests.put(None)


def states(proxy):
    return [server["state"] for server in pool_status(proxy)["servers"]]


@over(PLAIN_HTTP2, TLS_HTTP2)
def test_all_four_kinds_of_call(client, outbox):
    notes = (("note", "text"), ("note-bin", b"\0\xff"))
    call = client.begin("Echo", b"one", metadata=notes)
    assert call.result() == b"one"
    assert set(notes) <= set(call.initial_metadata()) and call.trailing_metadata() == notes
    assert list(client.stream("Split", b"a b c")) == [b"a", b"b", b"c"]
    assert client.ask("Join", iter([b"a", b"b", b"c"])) == b"a b c"
    chat = client.stream("Chat", iter(outbox.get, None))
    for word in b"ping", b"", b"pong":
        outbox.put(word)
        assert next(chat) == word
    outbox.put(None)
    assert list(chat) == [] and chat.code() == Code.OK


@over(PLAIN_HTTP2, TLS_HTTP2)
def test_large_messages_and_many_calls(client):
    large = [os.urandom(size) for size in (5 << 20, 1, 70_000, 1 << 20)]
    chat = client.stream("Chat", iter(large))
    calls = [client.begin("Echo", b"%d" % index) for index in range(150)]
    assert list(chat) == large
    assert [call.result() for call in calls] == [b"%d" % index for index in range(150)]


def test_a_servers_errors_arrive_whole(client):
    early, late = client.begin("Fail", "no café".encode()), client.stream("FailLate", "no café".encode())
    assert next(late) == b"first"
    with pytest.raises(RpcError):
        next(late)
    for call in early, late:
        assert (call.code(), call.details()) == (Code.NOT_FOUND, "no café")
        assert ("note", "kept") in call.trailing_metadata()
    assert client.begin("Missing").code() == Code.UNIMPLEMENTED


def test_a_server_may_finish_before_the_request(client, outbox):
    outbox.put(b"first")
    assert client.ask("First", iter(outbox.get, None)) == b"first"
    for _ in range(10):
        assert client.ask("First", iter([b"first"] + [bytes(100_000)] * 20)) == b"first"


def test_cancellation_by_the_client(server, start_h2_proxy, client_of):
    proxy, direct, name = start_h2_proxy(server, backend={"slots": 1}), client_of(server), os.urandom(8)
    call = client_of(proxy).begin("Hold", name, timeout=None)
    wait_until(lambda: name in direct.ask("Held"), "the call to arrive")
    call.cancel()
    wait_until(lambda: name not in direct.ask("Held"), "the server to learn of it")
    wait_for_load(proxy, 0, 0)


def test_cancellation_by_the_server(client, outbox):
    call = client.stream("Cancel", iter(outbox.get, None))
    outbox.put(b"hello")
    assert next(call) == b"hello"
    outbox.put(b"now")
    with pytest.raises(RpcError):
        next(call)
    assert call.code() == Code.CANCELLED


@ONE_LOOP
def test_a_client_that_cancels_many_calls_loses_no_other(server, start_h2_proxy, client_of, outbox):
    client = client_of(start_h2_proxy(server), expects_goaway=True)
    chat = client.stream("Chat", iter(outbox.get, None), timeout=None)
    outbox.put(b"before")
    assert next(chat) == b"before"
    for _ in range(75):
        calls = [client.stream("Watch") for _ in range(20)]
        assert [next(call) for call in calls] == [b"first"] * 20
        assert all(call.cancel() for call in calls)
    outbox.put(b"after")
    assert next(chat) == b"after"


@ONE_LOOP
def test_binary_metadata_that_is_not_base64_ends_no_other_call(server, start_h2_proxy, client_of, dial,
                                                               outbox):
    proxy = start_h2_proxy(server)
    chat, caller = client_of(proxy).stream("Chat", iter(outbox.get, None)), dial(proxy)
    for value in "!!!", "A", "AB", "AAA==", "AA, AA":
        outbox.put(value.encode())
        assert next(chat) == value.encode()
        outcome(unary(caller, "/shop.Orders/Echo", {"note-bin": value}))
    outbox.put(None)
    assert list(chat) == [] and chat.code() == Code.OK


@ONE_LOOP
def test_nor_do_a_calls_trailers(server, start_h2_proxy, client_of, dial, outbox):
    proxy = start_h2_proxy(server)
    chat = client_of(proxy).stream("Chat", iter(outbox.get, None))
    outbox.put(b"before")
    assert next(chat) == b"before"
    call = begin_call(dial(proxy), "/shop.Orders/Echo").send(message(b"word"))
    assert (outcome(call.send_head({"note": "x" * 20_000}, end=True)), call.body) == (OK, message(b"word"))
    outbox.put(b"after")
    assert next(chat) == b"after"


def test_a_deadline_reaches_the_server(client):
    assert 80 < float(client.ask("TimeLeft", timeout=100)) <= 101  # The library rounds up.
    assert client.begin("Hold", timeout=0.1).code() == Code.DEADLINE_EXCEEDED


def test_the_client_understands_proxyds_own_errors(start_h2, start_h2_proxy, client_of):
    scripted = start_h2()
    client = client_of(start_h2_proxy(scripted, routes=[
        {"path": "/denied", "deny": ["loopback"], "backend": "app"}, {"path": "/cut", "backend": "app"}]))
    calls = [client.begin(method) for method in ("/denied/Call", "/nowhere/Call")]
    assert [call.code() for call in calls] == [Code.PERMISSION_DENIED, Code.UNIMPLEMENTED]
    assert all(call.details() for call in calls)
    for cut, code in (lambda stream: stream.reset(CANCEL), Code.CANCELLED), (
            lambda stream: stream.link.drop(), Code.UNAVAILABLE):
        call = client.stream("/cut/Call")
        stream = accept(scripted.take()).send(message(b"whole") + message(b"half")[:-2])
        assert next(call) == b"whole"
        cut(stream)
        with pytest.raises(RpcError):
            next(call)
        assert call.code() == code


def test_each_call_on_a_connection_is_balanced(servers, start_h2_proxy, client_of):
    client = client_of(start_h2_proxy(*servers[:2], backend={"balance": "round_robin"}))
    ports = collections.Counter(int(client.ask("Port")) for _ in range(10))
    assert ports == {servers[0].port: 5, servers[1].port: 5}


@contextlib.contextmanager
def lossless_calls(client):
    """Calls on four threads, at most 20,000 times on each. Yields a function that waits for more answers."""
    def work():
        for _ in range(20_000):
            if stop.wait(0.002):
                break
            call = client.begin("Echo", request := os.urandom(8))
            outcomes.append(call.result() == request if call.code() == Code.OK else call.details())

    def wait_for_more(count=40):
        goal = len(outcomes) + count
        wait_until(lambda: len(outcomes) >= goal, "more calls to end")

    outcomes, stop = [], threading.Event()
    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work) for _ in range(4)]
        try:
            wait_for_more()
            yield wait_for_more
        finally:
            stop.set()
    assert [worker.result() for worker in workers] and set(outcomes) == {True}


def test_a_rolling_restart_loses_no_call(start_server, start_h2_proxy, client_of):
    """Each server is drained first, since one that stops cancels the calls that it has not yet begun."""
    pair = [start_server(), start_server()]
    proxy = start_h2_proxy(*pair)
    with lossless_calls(client_of(proxy)) as wait_for_more:
        for server in pair:
            assert proxy.ctl("drain", "app", server.address).returncode == 0
            server.stop()
            server.launch().wait_ready()
            assert proxy.ctl("enable", "app", server.address).returncode == 0
            wait_for_more()
    assert states(proxy) == ["up", "up"]


def test_a_server_that_keeps_retiring_its_connections_loses_no_call(start_server, start_h2_proxy, client_of):
    proxy = start_h2_proxy(start_server(options={"grpc.max_connection_age_ms": 250}))
    with lossless_calls(client_of(proxy)) as wait_for_more:
        wait_for_more(1500)
    assert states(proxy) == ["up"]


def test_the_only_server_may_restart_gracefully(start_server, start_h2_proxy, client_of, outbox):
    server = start_server()
    proxy = start_h2_proxy(server, backend={"connect_timeout": "20s"})
    client = client_of(proxy)
    chat = client.stream("Chat", iter(outbox.get, None))
    outbox.put(b"before")
    assert next(chat) == b"before"
    with ThreadPoolExecutor(1) as pool:
        stopped = pool.submit(server.stop)
        server.wait_closed()
        outbox.put(b"during")
        outbox.put(None)
        assert list(chat) == [b"during"]
        stopped.result()
    wait_for_load(proxy, 0, 0)
    call = client.begin("Echo", b"after")
    wait_for_load(proxy, 1, 0)
    server.launch()
    assert call.result() == b"after"


def test_reloads_and_an_upgrade_lose_no_call(server, start_h2_proxy, client_of):
    proxy = start_h2_proxy(server)
    with lossless_calls(client_of(proxy, expects_goaway=True)) as wait_for_more:
        for slots in 2, 3:
            proxy.reload({"backends": {"app": {"slots": slots}}})
            wait_for_more()
        assert proxy.ctl("upgrade").returncode == 0
        wait_for_more()


@pytest.mark.parametrize("grpc, service", [(True, b""), ("shop.Orders", b"shop.Orders")])
def test_health_checks(cleanup, servers, start_h2_proxy, client_of, grpc, service):
    proxy = start_h2_proxy(*servers[:2], backend={"health": {"grpc": grpc, **QUICK_CHECKS}})
    client, direct = client_of(proxy), client_of(servers[0])
    cleanup.callback(direct.ask, "SetHealth", service + b"=up")
    direct.ask("SetHealth", service + b"=down")
    wait_until(lambda: states(proxy) == ["down", "up"])
    assert {int(client.ask("Port")) for _ in range(4)} == {servers[1].port}
    direct.ask("SetHealth", service + b"=up")
    wait_until(lambda: states(proxy) == ["up", "up"])


@ONE_LOOP
def test_a_check_over_tls_fails_while_the_service_is_unknown(servers, start_h2_proxy):
    proxy = start_h2_proxy(servers[2], backend={"health": {"grpc": "shop.Missing", **QUICK_CHECKS}})
    wait_until(lambda: states(proxy) == ["down"])
    proxy.reload({"backends": {"app": {"health": {"grpc": "shop.Orders"}}}})
    wait_until(lambda: states(proxy) == ["up"])


def test_the_example(servers, new_daemon, start_backend, client_of):
    proxy, text = new_daemon({}), EXAMPLE.read_text()
    for old, new in {'":8080"': f"127.0.0.1:{proxy.port}", "127.0.0.1:8000": start_backend().address,
                     "127.0.0.1:50051": servers[0].address, "127.0.0.1:50052": servers[1].address}.items():
        assert old in text
        text = text.replace(old, new)
    proxy.config_path.write_text(f"{text}\nworkers: 1\ncontrol: control.sock\nstate_dir: state\n")
    client = client_of(proxy.start())
    assert {int(client.ask("Port")) for _ in range(6)} == {servers[0].port, servers[1].port}
    assert list(client.stream("Chat", iter([b"a", b"b"]))) == [b"a", b"b"]
    assert client.begin("Fail").code() == Code.NOT_FOUND
    assert proxy.get("/page").body == b"/page"
    assert proxy.wait_for_log(r"/shop\.Orders/Fail .* 200 grpc=5 ")
