"""A worker that was paused blames no client for that time, and reads before it times anything out."""
import time

from harness import LEEWAY, LOOP_DISPATCH, Client, Gate, echo, wait_until
from harness.protocols import PLAIN_HTTP1, TLS_HTTP2, over
from harness.tls_socket import TlsSocket

TIMEOUT = f"{LEEWAY}s"


@LOOP_DISPATCH
@over(PLAIN_HTTP1, TLS_HTTP2)
def test_what_arrived_in_a_pause_is_served(start_backend, start_proxy):
    gate = Gate()
    backend = start_backend(lambda peer, seen: (gate if seen.target == "/held" else echo)(peer, seen))
    proxy = start_proxy(backend, backend={"response_timeout": TIMEOUT},
                        clients={"header_timeout": TIMEOUT, "idle_timeout": TIMEOUT, "io_timeout": TIMEOUT})
    fresh, used, silent, uploading, waiting = (proxy.connect() for _ in range(5))
    assert used.get().status == 200
    uploading.begin("POST", "/", {"Content-Length": 2})
    waiting.begin("GET", "/held")
    wait_until(lambda: gate.held, "the request to be held")
    with proxy.paused_worker():
        fresh.begin()
        used.begin()
        gate.open()
        time.sleep(LEEWAY + 0.3)  # the pause under test
    assert [client.read_response().status for client in (fresh, used, waiting)] == [200] * 3
    assert silent.has_input(within=2 * LEEWAY)
    assert uploading.send_body(b"ab").read_response().body == b"ab"


@LOOP_DISPATCH
@over(TLS_HTTP2)
def test_a_handshake_that_a_pause_held_up_has_time_to_finish(start_backend, start_proxy):
    proxy = start_proxy(start_backend(), clients={"header_timeout": TIMEOUT})
    with Client(proxy.port) as client:
        proxy.wait_for_connections(1)
        with proxy.paused_worker():
            time.sleep(LEEWAY + 0.5)  # the pause under test
        time.sleep(0.6)  # a round trip that outlasts the grace period
        client.socket = TlsSocket(client.socket, proxy.authority_file, "http/1.1")
        assert client.get().status == 200
