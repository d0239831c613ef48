"""What becomes of open connections when a reload removes or changes their listener."""
import pytest
from harness import EVERY_PROTOCOL, Closed, Gate, free_port, request, response, wait_until
from harness.certificates import Authority
from harness.protocols import PLAIN_HTTP2, over
from harness.websocket import echo_tunnel, open_tunnel

# So that only the reload can be what closes a connection.
PATIENT = {"idle_timeout": "1h", "header_timeout": "1h", "trusted_proxies": ["127.0.0.1"]}


@pytest.fixture
def serve(new_daemon, io):
    """The daemon's own listener comes second, after one that stays. `listener` adds to its settings."""
    def start(app, listener=(), **settings):
        proxy = new_daemon({"io": io, "clients": PATIENT, "routes": [{"backend": app.address}], **settings})
        [own] = proxy.config["listeners"]
        own = own if isinstance(own, dict) else {"address": own}
        proxy.write_config({"listeners": [f"unix:{proxy.folder}/other.sock", {**own, **dict(listener)}]})
        return proxy.start()
    return start


def remove_listener(proxy, **changes):
    proxy.reload({"listeners": proxy.config["listeners"][:1], **changes})


def change_listener(proxy, **changes):
    other, own = proxy.config["listeners"]
    proxy.reload({"listeners": [other, {**own, **changes}]})


@EVERY_PROTOCOL
def test_connections_finish_their_request_and_close(serve, start_backend):
    app = start_backend()
    proxy = serve(app)
    idle = proxy.connect()
    assert idle.get().status == 200
    app.script = Gate()
    busy = proxy.connect().begin("GET", "/busy")
    app.wait_for_requests(2)
    remove_listener(proxy)
    assert idle.is_closed()
    app.script.open()
    assert busy.read_response().body == b"/busy"
    assert busy.is_closed() and busy.is_last


def test_nothing_pipelined_follows_a_response_that_had_begun(serve, start_backend):
    app = start_backend(lambda peer, _: peer.send(response(None, {"Content-Length": 2}) + b"a"))
    proxy = serve(app)
    client = proxy.connect().send(request() * 2)
    client.read_head()
    remove_listener(proxy)
    app.peers[0].send(b"b")
    assert client.read_to_end() == b"ab" and len(app.requests) == 1


@over(PLAIN_HTTP2)
def test_a_busy_http2_connection_opens_no_further_stream(serve, start_backend):
    app = start_backend(Gate())
    proxy = serve(app)
    client = proxy.connect().begin("GET", "/busy")
    app.wait_for_requests()
    remove_listener(proxy)
    proxy.status()  # by which the worker has ended the turn of the reload
    client.begin("GET", "/late")
    app.script.open()
    with pytest.raises(Closed):
        client.read_response()
    assert [seen.target for seen in app.requests] == ["/busy"]


def test_a_head_that_had_begun_is_served(serve, start_backend):
    proxy = serve(start_backend())
    client = proxy.connect().send(request()[:5])
    proxy.wait_for_connections(1)
    remove_listener(proxy)
    assert client.send(request()[5:]).read_response().status == 200
    assert client.is_last and client.is_closed()


@pytest.mark.parametrize("stage", ["head", "proxy header", "handshake"])
def test_a_connection_that_stays_silent_is_closed(serve, start_backend, folder, stage):
    tls = {"certificates": [Authority(folder).issue("a.test").entry()]}
    settings = {"head": {}, "proxy header": {"proxy_protocol": True}, "handshake": {"tls": tls}}
    proxy = serve(start_backend(), settings[stage])
    client = proxy.connect()
    proxy.wait_for_connections(1)
    remove_listener(proxy)
    assert client.is_closed()


def test_a_tunnel_lasts_until_drain_timeout(serve, start_backend):
    proxy = serve(start_backend(echo_tunnel))
    listeners, spared = proxy.config["listeners"], open_tunnel(proxy)
    remove_listener(proxy)
    proxy.reload({"listeners": listeners})
    cut = open_tunnel(proxy)
    remove_listener(proxy, drain_timeout="50ms")
    assert cut.is_closed()
    proxy.wait_for_log("closed 1 of the connections that outlasted the listener")
    assert spared.send(b"ping").read(4) == b"ping"


@pytest.mark.parametrize("change", ["narrower", "moved", "tls", "proxy_protocol"])
def test_connections_do_not_outlast_a_stricter_listener(new_daemon, start_backend, folder, change):
    proxy = new_daemon({"clients": PATIENT, "routes": [{"backend": start_backend().address}]})
    own = {"address": f"{'' if change == 'narrower' else '127.0.0.1'}:{proxy.port}", "name": "admin"}
    proxy.write_config({"listeners": [own]})
    idle, busy = proxy.start().connect(), proxy.connect()
    assert busy.send(request()[:5]) and idle.get().status == 200
    changes = {"narrower": {"address": f"127.0.0.1:{proxy.port}"},
               "moved": {"address": f"127.0.0.1:{free_port()}"},
               "tls": {"tls": {"certificates": [Authority(folder).issue("a.test").entry()]}},
               "proxy_protocol": {"proxy_protocol": True}}
    proxy.reload({"listeners": [{**own, **changes[change]}]})
    assert busy.send(request()[5:]).read_response().status == 200 and busy.is_last
    assert idle.is_closed()


def test_connections_follow_a_listener_that_is_widened_and_renamed(serve, start_backend):
    proxy = serve(start_backend(), {"name": "admin"})
    client = proxy.connect()
    client.get()
    change_listener(proxy, address=f"localhost:{proxy.port}")
    proxy.write_config({"routes": [{"listener": "public", "respond": 201}, {"respond": 202}]})
    change_listener(proxy, name="public")
    assert client.get().status == 201 and not client.is_last


def test_a_retired_worker_closes_its_idle_connections_too(serve, start_backend):
    proxy = serve(start_backend())
    client = proxy.connect()
    client.get()
    remove_listener(proxy, workers=2)
    assert client.is_closed()
    wait_until(lambda: not proxy.status()["retired"], "the retired worker to exit")
