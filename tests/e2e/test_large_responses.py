"""Large plain responses go from socket to socket through one pipe, which all of a worker's clients share."""
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import LOOP_DISPATCH, Closed, descriptors, replies, response

pytestmark = LOOP_DISPATCH


def body_for(target):
    """The target is a seed and a size."""
    return random.Random(target).randbytes(int(target.split("/")[-1]))


def by_target(peer, request):
    peer.send(response(body_for(request.target)))


def count_pipes(pid):
    return sum(name.startswith("pipe:") for name in descriptors(pid))


@pytest.mark.parametrize("unix", [False, True])
def test_fast_slow_and_vanishing_clients_each_get_their_own_bytes(start_backend, start_proxy, unix):
    proxy = start_proxy(start_backend(by_target, unix=unix))

    def download(number):
        client = proxy.connect(receive_buffer=[None, 4096, 65536][number % 3])
        for size in (40_000, 262_144, 262_145, 3_000_000):
            target = f"/{number}/{size}"
            assert client.get(target).body == body_for(target)
        client.begin("GET", f"/{number}/3000000").read_head()
        client.close()

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(download, range(9)))


def test_the_bytes_are_counted_and_the_connection_is_reused(start_backend, start_proxy):
    app = start_backend(by_target)
    proxy = start_proxy(app, backend={"keepalive": "1m"}, log={"access": "access.log"})
    client = proxy.connect()
    for _ in range(3):
        assert client.get("/200000").body == body_for("/200000")
    assert all('" 200 200000 "' in line for line in proxy.access_lines(3))
    assert len(app.peers) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may list a worker's descriptors")
def test_one_pipe_serves_every_client(start_backend, start_proxy):
    proxy = start_proxy(start_backend(by_target))
    worker, = proxy.worker_pids()
    before = count_pipes(worker)
    for _ in range(5):
        proxy.connect().get("/2000000")
    assert count_pipes(worker) == before + 2


def test_bytes_past_the_length_reach_no_one(start_backend, start_proxy):
    body = body_for("/200000")
    client = start_proxy(start_backend(replies(response(body) + response(b"forged")))).connect()
    assert [client.get().body == body for _ in range(3)] == [True] * 3


def test_a_body_cut_short_does_not_end_cleanly(start_backend, start_proxy):
    proxy = start_proxy(start_backend(replies(response(bytes(500_000))[:-1], close=True)))
    with pytest.raises((Closed, ConnectionResetError)):
        proxy.get()


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_body_that_ends_by_closing_passes_whole(start_backend, start_proxy, version):
    body = body_for("/1000000")
    proxy = start_proxy(start_backend(replies(response(None, version="1.0") + body, close=True)))
    assert proxy.get(version=version).body == body
