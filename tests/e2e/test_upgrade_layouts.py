"""Upgrades between builds that lay out shared memory differently."""
import concurrent.futures
import contextlib
import os
import ssl
from pathlib import Path
from signal import SIGSTOP

import pytest
from harness import (PATIENCE, Client, Gate, Mode, descriptors, echo, free_port, is_running, program, replies,
                     response, wait_until)
from harness.caching import FRESH, is_stored
from harness.deploys import Installation, build_faults, refused, upgrade, with_fault
from harness.dns import A, AAAA
from harness.jobs import submit, wait_for_state
from harness.load import lossless_load
from harness.processes import session_members
from harness.protocols import TLS_HTTP1, over
from harness.queues import clients_by_worker, enqueue, wait_for_load

OTHER = "proxyd_other_layout"


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return build_faults(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def installed(folder):
    return Installation(folder)


@pytest.fixture
def start(installed, start_daemon):
    """A daemon before these servers, with the other build already at its path."""
    def start(*servers, backend=(), **settings):
        entries = [getattr(server, "address", server) for server in servers]
        config = Mode("auto", "loop").config(None, {"servers": entries, **dict(backend)}, **settings)
        daemon = start_daemon(config, launcher=installed.launcher)
        installed.link(program(OTHER))
        return daemon
    return start


@pytest.fixture
def background(cleanup):
    return cleanup.enter_context(concurrent.futures.ThreadPoolExecutor(4)).submit


@pytest.fixture
def trial(installed, faults, background):
    """Begins an upgrade, and keeps the new workers serving beside the old ones until the block ends."""
    @contextlib.contextmanager
    def hold(daemon):
        mark, port = installed.folder / "hold", free_port()
        mark.touch()
        installed.wrap(then=with_fault(faults, "slow_runner") + f" HOLD={mark}", build=OTHER)
        daemon.write_config({"jobs": {"work": {"backend": "app"}},
                             "listeners": [*daemon.config["listeners"], f"127.0.0.1:{port}"]})
        upgrading = background(daemon.ctl, "upgrade")
        try:
            wait_until(lambda: answers(port), "the new workers to serve")
            yield upgrading, port
        finally:
            mark.unlink()
    return hold


def answers(port):
    with contextlib.suppress(ConnectionRefusedError), Client(port) as client:
        return client.get().status == 200


def segment_of(pid):
    [inode] = {line.split()[4] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
               if line.endswith("/memfd:proxyd (deleted)")}
    return inode


def states(daemon):
    return [server["state"] for server in daemon.backends()[0]["servers"]]


def command(daemon, *words):
    result = daemon.ctl(*words)
    assert result.returncode == 0, result.stderr


def holding(gate):
    """A script that holds only the requests for /held."""
    return lambda peer, request: (gate if request.target == "/held" else echo)(peer, request)


@pytest.fixture
def gate(start):
    yield (gate := Gate())
    gate.open()


def test_a_drain_holds_through_a_rollback_and_two_upgrades_under_load(start, installed, faults,
                                                                      start_backend):
    drained, serving = start_backend(), start_backend()
    daemon = start(drained, serving, backend={"slots": 4}, workers=2)
    command(daemon, "drain", "app", drained.address)
    first = segment_of(daemon.pid)
    with lossless_load(daemon):
        installed.wrap(then=with_fault(faults, "once_ready"), build=OTHER)
        assert "SIGALRM" in refused(daemon) and segment_of(daemon.pid) == first
        for build in (OTHER, "proxyd"):
            before = segment_of(daemon.pid)
            installed.link(program(build))
            upgrade(daemon)
            assert {segment_of(pid) for pid in daemon.worker_pids()} == {segment_of(daemon.pid)} != {before}
    assert not drained.requests and states(daemon) == ["drained", "up"]
    assert sum("memfd:proxyd " in name for name in descriptors(daemon.pid)) == 1
    command(daemon, "enable", "app", drained.address)
    wait_until(lambda: daemon.get().status == 200 and drained.requests, "the enabled server to get a request")
    wait_until(lambda: len(session_members(daemon.pid)) == 3, "the old workers to exit")


def test_the_same_layout_keeps_its_segment_and_its_slots(start, installed, start_backend, gate):
    daemon = start(start_backend(holding(gate)), backend={"slots": 1})
    installed.link(program("proxyd"))
    daemon.connect().begin("GET", "/held")
    wait_for_load(daemon, 1, 0)
    before = segment_of(daemon.pid)
    upgrade(daemon)
    assert segment_of(daemon.pid) == before
    enqueue(daemon, daemon.connect())


def test_drain_reaches_and_waits_for_the_workers_of_every_segment(start, installed, start_backend, gate,
                                                                  background):
    busy, spare = start_backend(holding(gate)), start_backend(replies(response(b"spare")))
    daemon = start(busy, {"address": spare.address, "backup": True})
    held, idle = daemon.connect().begin("GET", "/held"), [daemon.connect()]
    assert idle[0].get().status == 200
    upgrade(daemon)
    idle.append(daemon.connect())
    assert idle[1].get().status == 200
    draining = background(daemon.ctl, "drain", "app", busy.address)
    daemon.wait_for_log("out of service")
    installed.link(program("proxyd"))
    upgrade(daemon)
    assert [client.get().body for client in (*idle, daemon)] == [b"spare"] * 3
    assert not draining.done()
    gate.open()
    assert held.read_response().status == 200 and draining.result(PATIENCE).returncode == 0


def test_a_drain_that_comes_during_the_upgrade_is_not_lost(start, start_backend, trial, background):
    first, second = start_backend(), start_backend()
    daemon = start(first, second)
    with trial(daemon) as (upgrading, _):
        draining = background(daemon.ctl, "drain", "app", first.address)
        assert states(daemon) == ["up", "up"]
    assert upgrading.result().returncode == 0 and draining.result().returncode == 0
    assert states(daemon) == ["drained", "up"]


def test_a_purge_that_comes_during_the_upgrade_is_not_lost(start, start_backend, trial, background):
    daemon = start(start_backend(replies(response(b"page", FRESH))), route={"cache": True})
    with trial(daemon) as (upgrading, port), Client(port) as of_new_worker:
        wait_until(lambda: of_new_worker.get("/") and is_stored(of_new_worker, "/"), "the page to be stored")
        purging = background(daemon.ctl, "cache", "purge", "--all")
        with pytest.raises(concurrent.futures.TimeoutError):
            purging.result(timeout=0.3)
    assert upgrading.result().returncode == 0 and purging.result().returncode == 0
    with Client(port) as client:
        assert not is_stored(client, "/")


def test_servers_that_are_down_or_ejected_stay_out(start, start_backend):
    sick, dead = start_backend(replies(response(status=500))), f"127.0.0.1:{free_port()}"
    well = start_backend()
    daemon = start(sick, well, backend={"health": {"path": "/health", "interval": "10ms", "fall": 1}},
                   backends={"flaky": {"servers": [dead, well.address], "eject": {"for": "1h"}}},
                   routes=[{"path": "/flaky", "backend": "flaky"}, {"backend": "app"}])

    def all_states():
        return {backend["name"]: [server["state"] for server in backend["servers"]]
                for backend in daemon.backends()}

    expected = {"app": ["down", "up"], "flaky": ["ejected", "up"]}
    wait_until(lambda: daemon.get("/flaky") and all_states() == expected, "both servers to be taken out")
    daemon.write_config({"backends": {"app": {"health": {"interval": "1h", "fall": 100}}}})
    upgrade(daemon)
    assert all_states() == expected


def test_names_keep_their_addresses_and_their_drains_while_dns_is_down(start, start_backend, start_dns):
    backend = start_backend()
    dns = start_dns({"kept.test": ["127.0.0.1"], "one.test": ["127.0.0.2"]})
    daemon = start(*(f"{name}.test:{backend.port}" for name in ("kept", "one", "later")),
                   dns={"servers": [dns.address]})
    wait_until(lambda: states(daemon) == ["up", "up", "unresolved"], "the names to resolve")
    command(daemon, "drain", "app", f"127.0.0.2:{backend.port}")
    command(daemon, "drain", "app", f"later.test:{backend.port}")
    dns.failures = {(name, kind): 2 for name in dns.names for kind in (A, AAAA)}
    upgrade(daemon)
    assert states(daemon) == ["up", "drained", "unresolved"] and daemon.get().status == 200
    dns.names.update({"one.test": ["127.0.0.3"], "later.test": ["127.0.0.4"]})
    dns.failures = {}
    wait_until(lambda: states(daemon) == ["up", "up", "drained"], "the new addresses")


@over(TLS_HTTP1)
def test_tls_sessions_still_resume(start, start_backend):
    def visit(session=None):
        with Client(daemon.port) as client:
            client.socket = context.wrap_socket(client.socket, server_hostname="localhost", session=session)
            assert client.get().status == 200
            return client.socket.session_reused, client.socket.session

    daemon = start(start_backend())
    context = ssl.create_default_context(cafile=daemon.authority_file)
    _, session = visit()
    upgrade(daemon)
    assert visit(session)[0]


def test_stored_jobs_and_deliveries_cross_and_drain_waits_for_those(start, start_backend, gate, background):
    backend = start_backend(holding(gate))
    daemon = start(backend, jobs={"work": {"backend": "app", "consumers": 1}}, routes=[{"job": "work"}])
    running = submit(daemon, target="/held")
    backend.wait_for_requests()
    stored = submit(daemon)
    upgrade(daemon)
    wait_for_state(daemon, stored, "done")
    wait_until(lambda: not daemon.status()["retired"], "the old worker to exit")
    draining = background(daemon.ctl, "drain", "app", backend.address)
    daemon.wait_for_log("out of service")
    assert not concurrent.futures.wait([draining], 0.2).done
    gate.open()
    assert wait_for_state(daemon, running, "done")["attempts"] == 1 and draining.result().returncode == 0


def test_in_the_old_segment_a_hung_worker_is_killed_and_its_slot_freed(start, start_backend, gate):
    daemon = start(start_backend(holding(gate)), backend={"slots": 1, "queue": {"timeout": "1m"}}, workers=2)
    (hung, [holder]), (_, [waiter]) = clients_by_worker(daemon, 1).items()
    holder.begin("GET", "/held")
    wait_for_load(daemon, 1, 0)
    enqueue(daemon, waiter)
    upgrade(daemon)
    daemon.kill_worker(hung, SIGSTOP)
    assert waiter.read_response().status == 200
    assert not is_running(hung) and daemon.log().count("was killed") == 1


def test_a_rollback_lets_new_workers_finish_and_clears_the_seats_of_old_ones(start, start_backend, gate,
                                                                             trial):
    backend = start_backend(holding(gate))
    daemon = start(backend, backend={"slots": 1}, workers=2)
    victim, [holder] = clients_by_worker(daemon, 1).popitem()
    holder.begin("GET", "/held")
    wait_for_load(daemon, 1, 0)
    with trial(daemon) as (upgrading, port), Client(port) as client:
        client.begin("GET", "/held")
        wait_until(lambda: gate.held == 2, "a new worker's request")
        daemon.kill_worker(victim)
        wait_until(lambda: not Path(f"/proc/{victim}").exists(), "the new master to reap it")
        [runner] = (pid for pid in session_members(daemon.pid)
                    if b"job runner" in Path(f"/proc/{pid}/cmdline").read_bytes())
        daemon.kill_worker(runner)
        assert "a new job runner was killed" in upgrading.result().stderr
        assert os.readlink(f"/proc/{daemon.pid}/exe") == str(program("proxyd"))
        wait_for_load(daemon, 0, 0)
        gate.open()
        assert client.read_response().status == 200
    daemon.wait_ready()
    wait_until(lambda: session_members(daemon.pid) == {daemon.pid, *daemon.worker_pids()}, "the new to exit")
    assert all(daemon.get().status == 200 for _ in range(10))


def test_the_upgrade_fails_if_no_old_worker_is_left_to_name_the_drains(start, installed, start_backend):
    drained = start_backend()
    daemon = start(drained, start_backend())
    command(daemon, "drain", "app", drained.address)
    installed.wrap(then=f"kill -KILL {daemon.worker_pids()[0]}", build=OTHER)
    assert "no old worker said which servers are drained" in daemon.ctl("upgrade").stderr
    assert states(daemon.wait_ready()) == ["drained", "up"]
