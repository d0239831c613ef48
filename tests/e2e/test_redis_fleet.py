"""A fleet whose Redis has TLS, or Sentinels."""
import pytest

from harness.caching import numbered
from harness.waiting import wait_until
from test_fleet import share_purge, store, wait_until_heard, wait_until_purged


@pytest.fixture
def start_pair(start_backend, start_daemon):
    def start(**fleet):
        routes = [{"path": "/key", "respond": 200, "rate": "1/h", "burst": 1, "rate_key": "$http_x_key"},
                  {"backend": start_backend(numbered()).address, "cache": True}]
        return [start_daemon({"routes": routes, "fleet": fleet}) for _ in range(2)]
    return start


def expect_sharing(first, second, redis):
    wait_until(lambda: redis.ask("PUBSUB", "NUMSUB", "proxyd:fleet:0")[1] == 2, "both daemons to subscribe")
    wait_until_heard(first, second)
    store(second, "/page")
    share_purge(first, "/page")
    wait_until_purged(second, "/page")
    assert redis.ask("XLEN", "proxyd:fleet:purges") > 0


def test_a_fleet_works_over_tls(start_redis, redis_tls, start_pair):
    redis = start_redis(tls=redis_tls, appendonly="no")
    expect_sharing(*start_pair(redis=redis.url, **redis_tls.keys), redis)


@pytest.mark.parametrize("failure", ["fail_over", "lose_primary"])
def test_a_fleet_follows_a_failover(start_sentinels, start_pair, failure):
    servers = start_sentinels(password="hunter")
    daemons = start_pair(redis=servers.url)
    expect_sharing(*daemons, servers.primary)
    expect_sharing(*daemons, getattr(servers, failure)())
    assert all("hunter" not in daemon.log() + daemon.ctl("status").stdout for daemon in daemons)
