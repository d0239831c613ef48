"""With `dispatch: threads`, the worker's backend pool bounds the requests that a backend sees at once."""
import pytest
from harness import Gate, request, wait_until
from harness.websocket import echo_tunnel, open_tunnel

pytestmark = pytest.mark.parametrize("dispatch", ["threads"])


def pool(threads, queue):
    return {"backend": {"max": threads, "queue": queue}}


def wait_for_answers(clients, count):
    wait_until(lambda: sum(client.has_input() for client in clients) >= count, f"{count} answers")
    return [client for client in clients if client.has_input()]


def test_two_threads_send_two_requests_at_once_and_a_full_queue_gives_503(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, thread_pools=pool(threads=2, queue=3))
    running = [proxy.connect().send(request()) for _ in range(2)]
    wait_until(lambda: gate.held == 2, "both threads to be busy")
    others = [proxy.connect().send(request()) for _ in range(8)]
    refused = wait_for_answers(others, 5)
    assert len(refused) == 5
    for reply in (client.read_response() for client in refused):
        assert reply.status == 503 and reply.proxy_error and int(reply["Retry-After"]) >= 0
    gate.open()
    served = [client for client in running + others if client not in refused]
    assert [client.read_response().status for client in served] == [200] * 5
    assert (gate.most_held, len(backend.requests)) == (2, 5)
    proxy.wait_for_log("thread_pools")


def test_a_queued_request_whose_client_has_gone_is_never_sent(start_backend, start_proxy):
    backend = start_backend(gate := Gate())
    proxy = start_proxy(backend, thread_pools=pool(threads=1, queue=1))
    running = proxy.connect().send(request("GET", "/running"))
    backend.wait_for_requests()
    rivals = [proxy.connect().send(request("GET", "/gone")) for _ in range(2)]
    wait_for_answers(rivals, 1)  # One is refused, so the other is in the queue.
    for client in rivals:
        client.reset()
    proxy.access_lines(2)
    gate.open()
    assert running.read_response().status == 200
    wait_until(lambda: proxy.get("/last").status == 200, "room in the queue")
    assert [seen.target for seen in backend.requests] == ["/running", "/last"]


def test_slow_uploads_and_tunnels_hold_no_thread(start_backend, start_proxy):
    proxy = start_proxy(start_backend(echo_tunnel), thread_pools=pool(threads=1, queue=8))
    for _ in range(3):
        proxy.connect().send(request("POST", body=b"unfinished")[:-1])
    tunnels = [open_tunnel(proxy) for _ in range(3)]
    assert proxy.get().status == 200
    assert [tunnel.send(b"ping").read(4) for tunnel in tunnels] == [b"ping"] * 3
