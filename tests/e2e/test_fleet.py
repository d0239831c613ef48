"""Daemons that name one Redis share their rates and purges, and go on by themselves without it."""
import json
import socket
import time

import pytest
from harness import PATIENCE, wait_until
from harness.caching import is_stored, numbered, restart, stop
from harness.deploys import upgrade
from harness.slow_relay import SlowRelay

LOG = "proxyd:fleet:purges"
ROUTES = [
    {"path": "/metrics", "metrics": True},
    {"path": "/address", "respond": 200, "rate": "1/h", "burst": 3},
    {"path": "/key", "respond": 200, "rate": "1/h", "burst": 1, "rate_key": "$http_x_key"},
    {"path": "/fast", "respond": 200, "rate": "100/s", "burst": 20},
]
# docs/fleet.md gives these rules.
ACL = ("~proxyd:fleet:* &proxyd:fleet:* "
       "+select +ping +subscribe +publish +xadd +xrange +xrevrange +xlen +get +set +time").split()


@pytest.fixture
def redis(start_redis):
    return start_redis(appendonly="no")


@pytest.fixture
def relay(redis, cleanup):
    slow = SlowRelay(redis.port)
    cleanup.callback(slow.close)
    slow.url = f"redis://127.0.0.1:{slow.port}"
    return slow


@pytest.fixture
def join(redis, start_backend, start_daemon):
    """Starts a daemon of the fleet, and waits until its link is in `state`."""
    app = start_backend(numbered())

    def start(url=redis.url, state="up", cache=True, **others):
        config = {"routes": [*ROUTES, {"backend": app.address, "cache": cache}]}
        settings = {"fleet": {"redis": url}, "clients": {"per_ip": {"exempt": []}}, **others}
        return wait_for(state, start_daemon({**config, **settings}))
    return start


def wait_for(state, *daemons):
    for daemon in daemons:
        wait_until(lambda: daemon.status()["fleet"]["state"] == state, f"the link to be {state}")
    return daemons[0]


def use_key(daemon, key):
    return daemon.get("/key", {"X-Key": key}).status


def wait_until_heard(sender, receiver):
    """Asking about a key would use it up, so each try has a new one. Earlier tokens have then arrived too."""
    keys = []

    def is_heard():
        keys.append(str(time.monotonic_ns()))
        assert use_key(sender, keys[-1]) == 200
        return len(keys) > 2 and use_key(receiver, keys[-3]) == 429

    wait_until(is_heard, "one daemon to pay for another's token")


def fleet_lines(daemon):
    return [line for line in daemon.log().splitlines() if " fleet: " in line]


def store(daemon, *targets):
    for target in targets:
        wait_until(lambda: daemon.get(target).status == 200 and is_stored(daemon, target), "a stored page")


def share_purge(daemon, *words):
    result = daemon.ctl("cache", "purge", *words, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["fleet"]


def wait_until_purged(daemon, target):
    wait_until(lambda: not is_stored(daemon, target), f"{target} to be purged")


def wait_for_cursor(redis):
    """Waits until a cache has carried out the whole log."""
    newest = redis.ask("XREVRANGE", LOG, "+", "-", "COUNT", 1)[0][0]
    wait_until(lambda: newest in [redis.ask("GET", key) for key in redis.ask("KEYS", "*:cursor:*")],
               "the cursor to be saved")


def test_rates_are_shared_by_address_and_by_key_within_one_database(redis, join):
    redis.ask("ACL", "SETUSER", "edge", "on", ">hush", *ACL)
    url = redis.url_with("hush", "edge", database=2)
    per_ip = {"per_ip": {"exempt": ["127.0.0.1"], "rate": "1/h", "burst": 6}}
    first, second, outsider = join(url, workers=2, clients=per_ip), join(url, clients=per_ip), join()
    redis.ask("PUBLISH", "proxyd:fleet:2", "not a message")

    assert [first.connect(source="127.0.0.2").get("/address").status for _ in range(2)] == [200, 200]
    assert use_key(first, "a secret") == 200
    wait_until_heard(first, second)
    client = second.connect(source="127.0.0.2")
    assert [client.get("/address").status for _ in range(2)] == [200, 429]
    assert [client.get("/").status for _ in range(3)] == [200, 200, 429]
    assert second.connect(source="127.0.0.3").get("/address").status == 200
    assert (use_key(second, "a secret"), use_key(outsider, "a secret")) == (429, 200)

    store(second, "/page")
    assert share_purge(first, "/page") == "sent"
    wait_until_purged(second, "/page")
    assert "over the whole fleet" in first.ctl("explain", "http://a.test/key").stdout
    assert f"fleet redis://127.0.0.1:{redis.port}/2: up\n" in first.ctl("status").stdout
    assert fleet_lines(first) == fleet_lines(second) == []


def test_one_rate_holds_under_even_and_uneven_load(join):
    clients = [join(cache=False).connect() for _ in range(3)]
    began, admitted = time.monotonic(), 0
    for turns in (clients, [clients[0]] * 20 + [clients[1]]):
        end = time.monotonic() + 1.5
        while time.monotonic() < end:
            admitted += sum(client.get("/fast").status == 200 for client in turns)
    assert admitted == pytest.approx(20 + 100 * (time.monotonic() - began), rel=0.15)


def test_a_distant_redis_hears_of_every_token(relay, join):
    sender, receiver = join(relay.url), join(relay.url)
    relay.delay = 0.3
    keys, end = [], time.monotonic() + 2.5
    while time.monotonic() < end:
        keys.append(f"key {len(keys)}")
        assert use_key(sender, keys[-1]) == 200
        time.sleep(0.05)
    relay.delay = 0
    wait_until_heard(sender, receiver)
    assert {use_key(receiver, key) for key in keys} == {429}


def test_rates_are_shared_while_redis_refuses_purges(redis, join):
    redis.ask("ACL", "SETUSER", "edge", "on", ">hush", *ACL, "-xrevrange")
    sender, reader = join(), join(redis.url_with("hush", "edge"))
    store(reader, "/page")
    redis.ask("CONFIG", "SET", "maxmemory", 1)
    assert share_purge(sender, "/page") == "pending"
    for daemon, other, cause in (sender, reader, "OOM"), (reader, sender, "NOPERM"):
        daemon.wait_for_log(f"purges wait, but rates are still shared: .*{cause}")
        wait_until_heard(daemon, other)
        assert cause in daemon.status()["fleet"]["error"]

    redis.ask("CONFIG", "SET", "maxmemory", 0)
    redis.ask("ACL", "SETUSER", "edge", "+xrevrange")
    wait_until_purged(reader, "/page")
    for daemon in sender, reader:
        daemon.wait_for_log("Redis no longer refuses purges")
        status = daemon.status()["fleet"]
        assert (status["error"], status["outages"], len(fleet_lines(daemon))) == (None, 0, 2)


def test_a_restarted_cache_serves_nothing_that_was_purged_meanwhile(redis, relay, join):
    sender, cached = join(cache=False), join(relay.url, cache={"ttl": "10m"})
    store(cached, "/missed", "/kept")
    stop(cached)
    share_purge(sender, "/missed")
    relay.delay = 0.05
    assert cached.start().get("/missed").body == b"answer 2"
    wait_until(lambda: cached.get("/kept").body == b"answer 1", "the cache to be used")

    stop(cached)
    redis.pause()
    assert wait_for("down", cached.start()).get("/kept").body == b"answer 1"


def test_an_outage_is_logged_once_and_purges_wait_for_its_end(redis, join):
    first, second = join(), join()
    for daemon in first, second:
        store(daemon, "/gone", "/kept")
    redis.pause()
    late = join(state="down")
    wait_for("down", first, second)
    assert [use_key(daemon, "k") for daemon in (first, first, second)] == [200, 429, 200]
    assert share_purge(first, "/gone") == "pending" and not is_stored(first, "/gone")
    assert "not sent yet" in first.ctl("cache", "purge", "--tag", "t").stdout
    assert "down, 2 purges pending" in first.ctl("status").stdout
    assert b"\nproxyd_fleet_up 0\n" in first.get("/metrics").body
    store(first, "/gone")
    first.reload()
    first.replace_worker(first.worker_pids()[0])
    upgrade(first)
    stop(late)

    redis.kill()
    redis.start()
    wait_until_purged(second, "/gone")
    wait_until_heard(second, first)
    for daemon in first, second:
        daemon.wait_for_log("fleet: rejoined")
        assert len(fleet_lines(daemon)) == 2 and is_stored(daemon, "/kept")
    assert is_stored(first, "/gone")
    assert first.status()["fleet"] == {"redis": redis.url, "state": "up", "error": None, "outages": 1,
                                       "purges_pending": 0}


def test_a_cache_on_disk_catches_up_after_a_restart(redis, join):
    sender, cached = join(cache=False), join(cache={"ttl": "10m"})
    store(cached, "/old", "/missed", "/kept")
    assert share_purge(sender, "/old") == "sent"
    wait_until_purged(cached, "/old")
    wait_for_cursor(redis)
    store(cached, "/old")

    stop(cached)
    fill = """for i = 1, ARGV[1] do
        redis.call('XADD', KEYS[1], 'MAXLEN', 4096, '*', 'kind', 'tag', 'text', i) end"""
    redis.ask("EVAL", fill, 1, LOG, 70)
    share_purge(sender, "--prefix", "/miss")
    cached.start()
    wait_for_cursor(redis)
    assert [is_stored(cached, target) for target in ("/old", "/missed", "/kept")] == [True, False, True]

    redis.ask("FLUSHALL")
    share_purge(sender, "/old")
    wait_until_purged(cached, "/old")
    wait_for_cursor(redis)
    restart(cached)
    assert is_stored(wait_for("up", cached), "/kept")

    stop(cached)
    redis.ask("EVAL", fill, 1, LOG, 4097)
    wait_until_purged(cached.start(), "/kept")


def test_reloads_add_change_and_remove_the_fleet(redis, join):
    first, second = join(), join(redis.url_with(None, database=1))
    second.reload({"fleet": {"redis": redis.url}})
    wait_until_heard(first, second)
    second.reload({"fleet": None})
    wait_until(lambda: redis.ask("PUBSUB", "NUMSUB", "proxyd:fleet:0", "proxyd:fleet:1")[1::2] == [1, 0])
    assert "fleet" not in second.status()
    assert "fleet" not in second.ctl("cache", "purge", "--all").stdout

    store(second, "/page")
    share_purge(first, "/page")
    second.reload({"fleet": {"redis": redis.url}, "workers": 2})
    wait_until_purged(second, "/page")
    wait_until_heard(second, first)
    assert fleet_lines(second) == []


def test_quitting_does_not_wait_for_a_name_server(private_host, start_daemon, cleanup):
    silent = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.8", 53))
    silent.settimeout(PATIENCE)
    private_host.resolv_conf.write_text("nameserver 127.0.0.8\noptions timeout:30 attempts:5\n")
    daemon = start_daemon({"routes": ROUTES, "fleet": {"redis": "redis://redis.test"}},
                          launcher=private_host.launcher)
    assert b"redis" in silent.recv(512)
    assert use_key(daemon, "k") == 200 and daemon.status()["fleet"]["state"] == "joining"
    stop(daemon)
    assert "shutdown_timeout" not in daemon.log()
