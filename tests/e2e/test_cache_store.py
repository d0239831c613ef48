"""The store keeps its bounds and its popular responses, through reloads, upgrades and restarts."""
import contextlib
import zlib

import pytest
from harness import (LOOP_DISPATCH, SANITIZED, anonymous_rss, is_running, program, replies, response,
                     wait_until)
from harness.caching import (FRESH, HIT, KIB, MIB, MISS, ByHand, is_hit, is_stored, noise, numbered, restart,
                             second_verdicts, stop, verdict, wait_until_whole)
from harness.deploys import Installation, upgrade
from harness.http2_fixtures import ONE_LOOP
from harness.queues import alternating_clients

pytest_plugins = ["harness.caching"]
pytestmark = LOOP_DISPATCH

SMALL, LARGE = f"/{10 * KIB}", f"/{2 * MIB}"


def body_of(target):
    """A target is a size, with any query."""
    return noise(int(target[1:].partition("?")[0]), zlib.crc32(target.encode()))


def sized(peer, request):
    peer.send(response(body_of(request.target), FRESH))


def fetch(client, targets):
    """Checks the bodies, and returns the targets that were hits."""
    found = {target: client.get(target) for target in targets}
    assert all(reply.body == body_of(target) for target, reply in found.items())
    return [target for target, reply in found.items() if is_hit(reply)]


def series(size, count, name=""):
    return [f"/{size}?{name}{number}" for number in range(count)]


def file_sizes(proxy):
    sizes = []
    for path in proxy.state_dir.glob("cache-*/*"):
        with contextlib.suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return sizes


def wait_for_files(proxy, *sizes):
    """Waits until responses of these sizes are whole on disk."""
    wait_until(lambda: all(any(size < found < size * 1.01 + KIB for found in file_sizes(proxy))
                           for size in sizes), "the responses to be on disk")


def upgrade_fully(proxy):
    """An old worker may accept one more connection after the command has returned."""
    old = proxy.worker_pids()
    upgrade(proxy)
    wait_until(lambda: not any(map(is_running, old)), "the old workers to exit")


@pytest.mark.parametrize("disk", ["1GiB", "off"])
def test_bodies_of_every_size_come_back_whole_on_every_worker(start_cache, disk):
    targets = [f"/{size + more}" for size in (1, KIB, 16 * KIB, 256 * KIB, MIB) for more in (-1, 0, 1)]
    targets.append(f"/{5 * MIB + 7}")
    proxy, app = start_cache(sized, store={"disk": disk}, workers=2)
    one, other = alternating_clients(proxy, 2)
    assert (fetch(one, targets), fetch(other, targets), fetch(one, targets)) == ([], targets, targets)
    assert len(app.requests) == len(targets) and bool(file_sizes(proxy)) == (disk != "off")


@ONE_LOOP
@pytest.mark.parametrize("memory, largest", [("64MiB", MIB), ("4MiB", 256 * KIB)])
def test_a_small_response_is_in_memory_and_a_larger_one_on_disk_alone(start_cache, memory, largest):
    sizes = [largest, largest * 5 // 4]
    targets = [f"/{size}" for size in sizes]
    proxy, _ = start_cache(sized, store={"memory": memory})
    fetch(proxy, targets)
    wait_for_files(proxy, *sizes)
    wait_until_whole(proxy, targets[1])
    for path in proxy.state_dir.glob("cache-*/*-*"):
        path.unlink()
    assert fetch(proxy, targets) == targets[:1]


@ONE_LOOP
def test_the_files_stay_within_disk(start_cache):
    proxy, _ = start_cache(sized, store={"memory": "1MiB", "disk": "4MiB"})
    client, targets = proxy.connect(), series(300 * KIB, 40)
    for target in targets:
        fetch(client, [target])
        wait_until(lambda: sum(file_sizes(proxy)) <= 4 * MIB, "the files to fit")
    assert 6 <= sum(is_stored(client, target) for target in targets) <= 13
    proxy.reload({"cache": {"disk": "1MiB"}})
    wait_until(lambda: sum(file_sizes(proxy)) <= MIB, "the files to fit the new bound")


@ONE_LOOP
def test_the_responses_stay_within_memory(start_cache):
    proxy, _ = start_cache(sized, store={"memory": "2MiB", "disk": "off"})
    client, targets = proxy.connect(), series(100 * KIB, 200)
    [worker] = proxy.worker_pids()
    fetch(client, targets[:40])
    before = anonymous_rss(worker)
    fetch(client, targets[40:])
    assert SANITIZED or anonymous_rss(worker) - before < 2 * MIB
    assert 12 <= sum(is_stored(client, target) for target in targets) <= 20 and is_stored(client, targets[-1])


@ONE_LOOP
def test_what_leaves_memory_is_still_on_disk(start_cache):
    proxy, _ = start_cache(sized, store={"memory": "1MiB"})
    client, targets = proxy.connect(), series(50 * KIB, 40)
    for count, target in enumerate(targets, 1):
        fetch(client, [target])
        wait_until(lambda: sum(size > 50 * KIB for size in file_sizes(proxy)) > count, "its file")
    assert fetch(client, targets) == targets


@ONE_LOOP
@pytest.mark.parametrize("store, size, count", [
    ({"memory": "1MiB", "disk": "off"}, 20 * KIB, 150), ({"memory": "1MiB", "disk": "3MiB"}, 80 * KIB, 100),
    ({"memory": "1MiB", "disk": "off"}, 1, 800)], ids=["memory", "disk", "index"])
def test_a_crawler_does_not_push_out_the_popular_pages(start_cache, store, size, count):
    proxy, _ = start_cache(sized, store=store)
    client, popular, cold = proxy.connect(), series(size, 8, "popular"), series(size, count)
    assert [fetch(client, popular) for _ in range(3)] == [[], popular, popular]
    fetch(client, cold)
    assert fetch(client, popular) == popular and not is_stored(client, cold[0])


@ONE_LOOP
def test_tiny_responses_that_fill_the_index_do_not_push_out_popular_files(start_cache):
    """The popular ones have over nine tenths of the bytes, and hardly any of the index."""
    proxy, app = start_cache(replies(response(bytes(8 * MIB), FRESH)), store={"memory": "1MiB"})
    client, popular, cold = proxy.connect(), series(8 * MIB, 10), series(1, 1400)
    assert all(verdict(client.get(target)) == MISS for target in popular)
    for target in popular * 3:
        wait_until_whole(client, target)
    app.script = sized
    fetch(client, cold)
    assert all(is_stored(client, target, {"Range": "bytes=-1"}) for target in popular)
    assert not is_stored(client, cold[0])


@ONE_LOOP
@pytest.mark.parametrize("disk, room", [("1GiB", 1100), (0, 550)])
def test_how_many_responses_the_index_has_room_for(start_cache, disk, room):
    proxy, _ = start_cache(sized, store={"memory": "1MiB", "disk": disk})
    client, targets = proxy.connect(), series(1, room * 5 // 4)
    fetch(client, targets)
    assert 0.85 < sum(is_stored(client, target) for target in targets) / room < 1.15


@ONE_LOOP
def test_responses_that_are_still_arriving_can_leave_no_room(start_cache):
    proxy, app = start_cache(by_hand := ByHand(), store={"disk": "4MiB"})
    *arriving, last = series(3 * MIB // 2, 3)
    for target in arriving:
        client = proxy.connect().begin("GET", target)
        by_hand.take().send(response(body_of(target), FRESH)[:KIB])
        client.read_head()
    app.script = sized
    reply = proxy.get(last)
    assert verdict(reply) == "MISS no_room" and reply.body == body_of(last)


@ONE_LOOP
def test_memory_is_set_aside_for_a_response_when_its_head_arrives(start_cache):
    proxy, _ = start_cache(by_hand := ByHand(), store={"memory": "4MiB", "disk": "off"})
    targets, begun = series(700 * KIB, 4), []
    for target in targets:
        client = proxy.connect().begin("GET", target)
        peer = by_hand.take().send(response(body_of(target), FRESH)[:1 - 700 * KIB])
        begun.append((target, peer, client, client.read_head()))
    assert [verdict(head) for *_, head in begun] == [MISS] * 2 + ["MISS no_room"] * 2
    for target, peer, client, head in begun:
        peer.send(body_of(target)[1:])
        assert b"".join(client.body_pieces(head)) == body_of(target)
    assert [is_stored(proxy, target) for target in targets] == [True, True, False, False]


def test_readers_of_one_file_wait_for_a_full_disk_pool(start_cache):
    proxy, app = start_cache(sized, thread_pools={"disk": {"max": 1, "queue": 8}})
    fetch(proxy, [LARGE])
    wait_until_whole(proxy, LARGE)
    clients, body = [proxy.connect() for _ in range(30)], body_of(LARGE)
    proxy.wait_for_connections(len(clients))
    with proxy.paused_worker():
        for client in clients:
            client.begin("GET", LARGE)
    assert all(client.read_response().body == body for client in clients) and len(app.requests) == 1


def test_a_reader_keeps_a_response_that_has_left_the_store(start_cache):
    target = f"/{12 * MIB}"
    proxy, _ = start_cache(sized, store={"disk": "25MiB"})
    fetch(proxy, [target])
    slow = proxy.connect(receive_buffer=64 * KIB).begin("GET", target)
    head = slow.read_head()
    assert is_hit(head) and proxy.ask("PUT", target, body=b"").status == 200
    fetch(proxy, series(5 * MIB, 3))
    assert b"".join(slow.body_pieces(head)) == body_of(target)


@pytest.mark.parametrize("disk", ["1GiB", "off"])
def test_the_store_outlasts_reloads_upgrades_and_workers(start_cache, disk):
    proxy, _ = start_cache(sized, store={"disk": disk})
    assert [fetch(proxy, [SMALL, LARGE]) for _ in range(2)][1] == [SMALL, LARGE]
    wait_until_whole(proxy, LARGE)
    for change in (proxy.reload, lambda: proxy.replace_worker(*proxy.worker_pids()),
                   lambda: proxy.reload({"workers": 2}), lambda: upgrade_fully(proxy)):
        change()
        assert fetch(proxy, [SMALL, LARGE]) == [SMALL, LARGE]


@ONE_LOOP
def test_a_reload_that_turns_the_cache_on_again_starts_it_empty(start_cache):
    proxy, _ = start_cache(sized)
    fetch(proxy, [SMALL, LARGE])
    wait_for_files(proxy, 10 * KIB, 2 * MIB)
    routes = proxy.config["routes"]
    proxy.reload({"routes": [routes[0], {"backend": "app"}]})
    proxy.reload({"routes": routes})
    assert [fetch(proxy, [SMALL, LARGE]) for _ in range(2)] == [[], [SMALL, LARGE]]


def test_a_response_that_arrives_during_a_reload_is_stored(start_cache):
    proxy, _ = start_cache(by_hand := ByHand())
    client = proxy.connect().begin("GET", LARGE)
    peer = by_hand.take()
    proxy.reload()
    peer.send(response(body_of(LARGE), FRESH))
    assert client.read_response().body == body_of(LARGE) and fetch(proxy, [LARGE]) == [LARGE]


@ONE_LOOP
@pytest.mark.parametrize("disk", ["1GiB", "off"])
@pytest.mark.parametrize("change", ["restart", "memory", "layout"])
def test_only_what_is_on_disk_outlasts_a_new(start_cache, folder, change, disk):
    installed = Installation(folder)
    proxy, _ = start_cache(sized, store={"disk": disk}, launch={"launcher": installed.launcher})
    fetch(proxy, [SMALL, LARGE])
    if change == "restart":
        restart(proxy)
    else:
        wait_for_files(proxy, *([] if disk == "off" else [10 * KIB, 2 * MIB]))
        if change == "memory":
            proxy.reload({"cache": {"memory": "32MiB"}})
        else:
            installed.link(program("proxyd_other_layout"))
            upgrade_fully(proxy)
    assert fetch(proxy, [SMALL, LARGE]) == ([] if disk == "off" else [SMALL, LARGE])
    assert fetch(proxy, [SMALL, LARGE]) == [SMALL, LARGE]


@ONE_LOOP
def test_a_restart_keeps_variants_and_counts_the_time_in_between(start_cache, clock):
    proxy, _ = start_cache(numbered(lambda request: {"Cache-Control": f"max-age={request.target[1:]}",
                                                     "Vary": "X-A"}), launch={"env": clock.env})
    assert [proxy.get("/600", {"X-A": each}).body for each in "12"] == [b"answer 1", b"answer 2"]
    proxy.get("/100")
    stop(proxy)
    clock.advance(200)
    proxy.start(env=clock.env)
    found = [proxy.get("/600", {"X-A": each}) for each in "21"]
    assert [(verdict(reply), reply.body) for reply in found] == [(HIT, b"answer 2"), (HIT, b"answer 1")]
    assert int(found[0]["Age"]) >= 200 and proxy.get("/100").body == b"answer 2"


@ONE_LOOP
def test_a_second_daemon_caches_in_memory_only(start_cache):
    first, _ = start_cache(sized)
    fetch(first, [SMALL])
    wait_for_files(first, 10 * KIB)
    files = sorted(file_sizes(first))
    second, _ = start_cache(state_dir=str(first.state_dir))
    second.wait_for_log("memory only")
    assert verdict(second.get(SMALL)) == MISS and second_verdicts(second, ["/"]) == {"/": HIT}
    stop(second)
    assert sorted(file_sizes(first)) == files
    restart(first)
    assert fetch(first, [SMALL]) == [SMALL]
