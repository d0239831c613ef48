"""Daemons that share a Redis order one certificate between them."""
import concurrent.futures
import contextlib
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from harness import LEEWAY, wait_until
from harness.acme_challenges import passes_http, passes_tls_alpn
from harness.acme_protocol import problem
from harness.acme_site import DAY, MINUTE, routes_for, unix_time
from harness.pebble import Pebble

RECORD = "_acme-challenge.a.test"


@pytest.fixture
def redis(start_redis):
    """`url_with("secret", "proxyd")` is for the user that docs/fleet.md gives."""
    server = start_redis(appendonly="no")
    for line in (Path(__file__).parents[2] / "docs/fleet.md").read_text().splitlines():
        if line.startswith("ACL SETUSER"):
            server.ask(*line.replace("PASSWORD", "secret").split())
    return server


@pytest.fixture
def new_fleet(redis, new_https):
    def new(count, *names, **options):
        return [new_https(*names or ["a.test"], **{"fleet": {"redis": redis.url}, "workers": 1, **options})
                for _ in range(count)]
    return new


def together(action, sites):
    with concurrent.futures.ThreadPoolExecutor(len(sites)) as pool:
        return list(pool.map(action, sites))


def start(sites):
    return together(lambda site: site.start(), sites)


def validate_at(acme, sites):
    """A challenge passes only if each of `sites` answers it."""
    acme.checks = {
        "http-01": lambda *proof: all(passes_http(site.port, *proof) for site in sites),
        "tls-alpn-01": lambda *proof: all(passes_tls_alpn(site.tls_port, *proof) for site in sites)}


def common_serial(sites, name="a.test", other_than=None):
    def agreed():
        serials = {site.serial(name) for site in sites}
        return len(serials) == 1 and serials != {other_than} and serials.pop()
    return wait_until(agreed, f"all to serve one certificate for {name}")


def holder_among(sites):
    """Waits until all but one say that this one is ordering."""
    def find():
        labels = [site.entry("a.test").get("ordered_by") for site in sites]
        return labels.count(None) == 1 and sites[labels.index(None)]
    return wait_until(find, "one daemon to hold the lease")


def record_key(redis, name="a.test"):
    return wait_until(lambda: redis.ask("KEYS", f"proxyd:fleet:cert:1:*:name:{name}"), "a record")[0]


def test_one_order_for_the_first_certificate_and_for_each_renewal(acme, new_fleet, redis, clock):
    acme.offers_ari = True
    sites = new_fleet(3, "a.test", "b.test", "localhost", clock=clock,
                      fleet={"redis": redis.url_with("secret", "proxyd")})
    validate_at(acme, sites)
    start(sites)
    first = common_serial(sites)
    common_serial(sites, "b.test")
    assert sorted(acme.validations) == [("a.test", "http-01", True), ("b.test", "http-01", True)]
    assert len(acme.orders) == 2 and len({site.serial("localhost") for site in sites}) == 3
    assert not redis.ask("KEYS", "*cert*localhost")

    held = acme.hold("finalize")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        renewals = pool.submit(together, lambda site: site.renew("a.test"), sites)
        held.wait()
        holder = holder_among(sites)
        waiter = next(site for site in sites if site is not holder)
        label = f"{socket.gethostname()} (pid {holder.process.pid})"
        assert f"a.test: another daemon is ordering it: {label}" in waiter.ctl("certificates").stdout
        held.release()
        renewals.result()
    [second] = {site.serial("a.test") for site in sites}
    assert second != first and len(acme.orders_for("a.test")) == 2

    waiter.renew("a.test")
    third = common_serial(sites, other_than=second)
    assert "replaces" not in acme.orders[-1].request, "another account ordered that certificate"

    clock.advance(85 * DAY)
    common_serial(sites, other_than=third)
    wait_until(lambda: len(acme.issued_for("b.test")) == 2, "the other name's renewal")
    assert not redis.ask("ACL", "LOG")
    assert len(acme.orders) == 6 and all(passed for _, _, passed in acme.validations)


@pytest.mark.parametrize("plain", [True, False], ids=["http-01", "tls-alpn-01"])
def test_pebble_validates_at_a_daemon_that_did_not_order(new_fleet, cleanup, folder, plain):
    asked, other = sites = new_fleet(2, plain=plain)
    pebble = cleanup.enter_context(contextlib.closing(Pebble(folder, asked.port, asked.tls_port))).start()
    distrust = asked.config["acme"].get("ca")
    asked.use(pebble).write_config({"acme": {"ca": distrust}})  # so it cannot open an account
    other.use(pebble)
    start(sites)
    common_serial(sites)
    assert asked.fetch("a.test").body == b"hello"
    assert pebble.log().count("Added order") == 1 and "from the fleet" in asked.log()


def test_a_daemon_answers_only_for_names_in_its_config(acme, new_fleet, redis):
    def wait_for_abstention(name):
        lease = members.replace("members", f"lease:{name}")
        wait_until(lambda: "abstains" in redis.ask("HVALS", lease), "the other daemon to abstain")

    holder, other = sites = new_fleet(2, "a.test", "b.test")
    validate_at(acme, sites)
    start(sites)
    common_serial(sites)
    common_serial(sites, "b.test")
    [members] = redis.ask("KEYS", "*:members")

    other.reload({"routes": routes_for("b.test")})
    validate_at(acme, [holder])
    held = acme.hold("challenge")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        renewal = pool.submit(holder.renew, "a.test")
        proof = held.wait().order.proof
        wait_for_abstention("a.test")
        assert passes_http(holder.port, "a.test", proof) and not passes_http(other.port, "a.test", proof)
        held.release()
        renewal.result()

    # The first order for a new name waits for the daemon that gets it later.
    validate_at(acme, sites)
    holder.reload({"routes": routes_for("c.test")})
    wait_for_abstention("c.test")
    other.reload({"routes": routes_for("c.test")})
    common_serial(sites, "c.test")
    assert len(acme.orders) == 4 and all(passed for _, _, passed in acme.validations)


def test_an_order_outlives_a_flush_and_an_upgrade_but_not_its_daemon(acme, new_fleet, redis):
    first, second = sites = new_fleet(2)
    validate_at(acme, sites)
    held = acme.hold("challenge")
    first.start()
    proof = held.wait().order.proof
    second.start()
    wait_until(lambda: passes_http(second.port, "a.test", proof), "the newcomer to answer")
    manager = first.manager_pid()
    os.kill(manager, signal.SIGSTOP)
    [members] = redis.ask("KEYS", "*:members")
    redis.ask("FLUSHALL")
    redis.ask("ZADD", members, int(time.time() * 1000) + 3000, "a silent daemon, which delays the claim")
    wait_until(lambda: redis.ask("KEYS", "*:lease:a.test"), "the other daemon to claim the lease")
    os.kill(manager, signal.SIGCONT)
    wait_until(lambda: passes_http(second.port, "a.test", proof), "the claim to be overruled")
    assert first.ctl("upgrade").returncode == 0
    acme.wait_for_calls("challenge", 2)
    assert len(acme.orders) == 1 and holder_among(sites) is first

    first.kill()
    validate_at(acme, [second])
    acme.behave()
    # To save time, the lease is cut short. A daemon reads what is left of it on each new connection.
    [lease] = redis.ask("KEYS", "*:lease:a.test")
    assert 0 < redis.ask("PTTL", lease) <= 10_000
    redis.ask("PEXPIRE", lease, 1500)
    redis.ask("CLIENT", "KILL", "TYPE", "normal")
    serial = second.wait_for_certificate("a.test")
    assert first.start().wait_for_certificate("a.test") == serial
    assert len(acme.orders) == 2 and len(acme.issued) == 1


def test_daemons_go_on_without_redis_and_then_agree(acme, new_fleet, redis):
    first, second, third = new_fleet(3)
    acme.checks = {}
    redis.pause()
    start([first, second])
    assert first.wait_for_certificate("a.test") != second.wait_for_certificate("a.test")
    assert first.ctl("upgrade").returncode == 0
    first.renew("a.test")
    newest = first.serial("a.test")
    redis.resume()
    assert common_serial([first, second]) == newest

    redis.kill()
    redis.start()
    assert third.start().wait_for_certificate("a.test") == newest
    redis.kill()
    assert third.restart().serial("a.test") == newest
    assert len(acme.orders) == 3
    assert not any("cannot share certificates" in site.log() for site in (first, second, third))


def test_damage_in_redis_is_repaired_and_a_reload_joins_or_leaves(acme, new_fleet, redis):
    [first] = new_fleet(1, fleet={})
    serial = first.start().wait_for_certificate("a.test")
    first.reload({"fleet": {"redis": redis.url}})
    key = record_key(redis)
    sound = redis.ask("HGET", key, "certificate")
    for damage in (["HSET", key, "certificate", sound.replace("MII", "MIJ", 1), "failure", "{"],
                   ["SET", key, "another type"]):
        redis.ask(*damage)
        [newcomer] = new_fleet(1)
        assert newcomer.start().wait_for_certificate("a.test") == serial
        assert redis.ask("HGET", key, "certificate") == sound
        if damage[0] == "HSET":  # Either daemon may be the first to read it.
            wait_until(lambda: "its checksum is wrong" in first.log() + newcomer.log(), "a warning")
        newcomer.kill()
    assert len(acme.orders) == 1

    first.reload({"fleet": {"redis": redis.url_with(None, database=1)}})
    wait_until(lambda: redis.ask("HGET", key, "certificate", database=1) == sound, "the other database")
    first.reload({"fleet": {"redis": None}})
    wait_until(lambda: len(redis.ask("CLIENT", "LIST").splitlines()) == 1, "the daemon to leave Redis")


def test_only_the_holder_runs_the_hook_and_a_wildcard_waits_for_its_name(acme, new_fleet, new_hook):
    hooks = [new_hook(), new_hook()]
    [first], [second] = (new_fleet(1, "a.test", hook=hook) for hook in hooks)
    acme.checks = {"dns-01": lambda name, proof: sum(len(hook.values(RECORD)) for hook in hooks) == 1}
    held = acme.hold("challenge", "a.test")
    first.start()
    held.wait()
    second.write_config({"acme": {"names": ["*.a.test"]}})
    second.start()
    acme.wait_for_calls("account", 2)
    time.sleep(LEEWAY)  # for an order that must not come
    assert len(acme.orders) == 1 and not hooks[1].values(RECORD)
    held.release()
    second.wait_for_certificate("*.a.test")
    common_serial([first, second])
    assert acme.validations == [("a.test", "dns-01", True), ("*.a.test", "dns-01", True)]


def test_a_refusal_is_logged_once_and_the_daemon_orders_by_itself(acme, new_fleet, redis):
    redis.ask("ACL", "SETUSER", "narrow", "on", ">secret", "+@all", "&*", "~other:*")
    [site] = new_fleet(1, fleet={"redis": redis.url_with("secret", "narrow")})
    site.start().wait_for_certificates()
    [line] = [line for line in site.log().splitlines() if "cannot share certificates" in line]
    assert "NOPERM" in line


def test_a_failure_holds_back_all_and_then_another_daemon_tries(acme, new_fleet, clock):
    sites = new_fleet(3, clock=clock)
    acme.checks = dict.fromkeys(["http-01", "tls-alpn-01"], lambda name, proof: False)
    start(sites)
    for site in sites:
        entry = site.wait_for_entry("a.test", lambda entry: entry["failures"] == 2, "to fail twice")
        assert "tls-alpn-01 failed" in entry["error"]["message"]
        assert unix_time(entry["next_attempt"]) > time.time() + MINUTE / 2
    [broken] = {order.account for order in acme.orders}
    assert len(acme.validations) == 2

    acme.checks = {}
    acme.on("order", problem("rateLimited", status=429, retry_after=DAY), times=1)
    clock.advance(2 * MINUTE)
    for site in sites:
        site.wait_for_next_attempt("a.test", clock.now() + DAY - MINUTE, clock.now() + DAY + MINUTE)
        assert "the next attempt is at" in site.renew("a.test", check=False).stderr
    assert [call.account == broken for call in acme.calls_to("order")] == [True, True, False]

    clock.advance(DAY + MINUTE)
    common_serial(sites)
    assert len(acme.calls_to("order")) == 4

    # One daemon's failure is no reason for the others to replace a certificate that is not due.
    acme.on("order", problem("rateLimited", status=429, retry_after=DAY), times=1)
    failed, *others = sites
    assert failed.renew("a.test", check=False).returncode != 0
    for site in others:
        site.wait_for_failure("a.test")
    failed.kill()
    clock.advance(DAY + MINUTE)
    for site in others:
        site.wait_for_entry("a.test", lambda entry: not entry["error"], "to forget the failure")
    assert len(acme.calls_to("order")) == 5
