"""What workers and the job runner do when the master is killed."""
import concurrent.futures
import configparser
import json
import os
import threading
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGKILL, SIGSTOP

import pytest
from harness import Client, Gate, Mode, echo, is_listening, is_running, request, wait_until
from harness.jobs import jobs_config, submit, wait_for_state
from harness.processes import is_stopped, kill_session, session_members
from harness.protocols import PLAIN_HTTP1, TLS_HTTP2, over
from harness.queues import clients_by_worker, enqueue, wait_for_load
from harness.stalls import stalling_environment, switched_on

MODE = Mode("auto", "loop")


@pytest.fixture
def gate(start_daemon):
    yield (gate := Gate())
    gate.open()


@pytest.fixture
def backend(start_backend, gate):
    """It holds the requests for /held until the gate opens."""
    return start_backend(lambda peer, seen: (gate if seen.target == "/held" else echo)(peer, seen))


@pytest.fixture
def kill_master(cleanup):
    """Gives a function that waits until the rest of that daemon has exited."""
    def kill(daemon):
        process = daemon.process
        cleanup.callback(kill_session, process)
        daemon.signal(SIGKILL)
        daemon.wait_exit()
        return lambda: wait_until(lambda: not session_members(process.pid), "the orphans to exit")
    return kill


def stop(pid):
    os.kill(pid, SIGSTOP)
    wait_until(lambda: is_stopped(pid), "the process to stop")


@over(PLAIN_HTTP1, TLS_HTTP2)
def test_what_workers_hold_is_served_while_a_new_daemon_starts(start_daemon, backend, gate, kill_master, io):
    daemon = start_daemon(Mode(io, "loop").config(backend.address, {"slots": 1}, workers=2))
    unix = daemon.folder / "front.sock"
    daemon.reload({"listeners": [*daemon.config["listeners"], f"unix:{unix}"]})
    upload = daemon.connect().begin_unsized()
    upload.send_body(b"first ")
    in_flight = daemon.connect().begin("GET", "/held")
    wait_for_load(daemon, 1, 0)
    queued = daemon.connect().begin("GET", "/queued")
    wait_for_load(daemon, 1, 1)
    wait_for_orphans = kill_master(daemon)
    assert daemon.start().get().status == 200
    with Client(unix) as client:
        assert client.get().status == 200
    upload.send_body(b"half")
    upload.end_body()
    gate.open()
    bodies = [client.read_response().body for client in (in_flight, queued, upload)]
    assert bodies == [b"/held", b"/queued", b"first half"]
    daemon.close_clients()
    wait_for_orphans()


def test_the_accept_queue_is_served_even_by_a_worker_that_was_stopped(start_daemon, backend, kill_master, io):
    daemon = start_daemon(Mode(io, "loop").config(backend.address))
    stop(daemon.worker_pids()[0])
    clients = [daemon.connect().send(request()) for _ in range(100)]
    kill_master(daemon)
    assert {client.read_response().status for client in clients} == {200}
    wait_until(lambda: not is_listening(daemon.port), "the port to be freed")


def test_retired_workers_finish_too_until_shutdown_timeout(start_daemon, backend, gate, kill_master):
    daemon = start_daemon(MODE.config(backend.address, shutdown_timeout="200ms"))
    client = daemon.connect().begin("GET", "/held")
    backend.wait_for_requests()
    daemon.reload({"workers": 2})
    kill_master(daemon)()
    assert client.is_closed() and gate.held == 1
    assert "shutdown_timeout has passed; connections closed: 1" in daemon.log()


def test_a_death_in_a_quit_or_a_reload_loses_nothing(start_daemon, backend, gate, kill_master, folder):
    daemon = start_daemon(MODE.config(backend.address), env=stalling_environment(folder))
    client = daemon.connect().begin("GET", "/held")
    backend.wait_for_requests()
    with switched_on(folder / "config"):
        daemon.write_config({"workers": 2})
        daemon.signal(SIGHUP)
        wait_until(lambda: len(session_members(daemon.pid)) == 4, "the new workers to start")
        after_reload = kill_master(daemon)
        wait_until(lambda: not is_listening(daemon.port), "the port to be freed")
    second = daemon.start().connect().begin("GET", "/held")
    backend.wait_for_requests(2)
    daemon.process.terminate()
    daemon.wait_for_log("quitting once")
    after_quit = kill_master(daemon)
    gate.open()
    assert (client.read_response().status, second.read_response().status) == (200, 200)
    daemon.close_clients()
    after_reload()
    after_quit()


def test_the_slot_of_a_worker_that_dies_later_is_freed(start_daemon, backend, kill_master):
    daemon = start_daemon(MODE.config(backend.address, {"slots": 1}, workers=2))
    (victim, [holder]), (_, [waiter]) = clients_by_worker(daemon, 1).items()
    holder.begin("GET", "/held")
    wait_for_load(daemon, 1, 0)
    enqueue(daemon, waiter)
    kill_master(daemon)
    daemon.kill_worker(victim)
    assert waiter.read_response().status == 200


def test_a_worker_that_hangs_with_a_lock_kills_itself(start_daemon, backend, kill_master, folder):
    daemon = start_daemon(MODE.config(backend.address, {"slots": 1}), env=stalling_environment(folder))
    [worker] = daemon.worker_pids()
    stop(daemon.pid)
    (folder / "hang").touch()
    daemon.connect().begin()
    wait_until(lambda: not (folder / "hang").exists(), "the worker to hang")
    kill_master(daemon)
    wait_until(lambda: not is_running(worker), "the worker to die")


def test_a_start_after_a_crash_waits_for_the_port(start_daemon, start_backend, backend, kill_master):
    daemon = start_daemon(MODE.config(backend.address))
    kill_master(daemon)()
    holder = start_backend(port=daemon.port)
    stale = daemon.control.stat().st_ctime_ns
    daemon.launch()

    def has_claimed_control():
        try:
            return daemon.control.stat().st_ctime_ns != stale
        except FileNotFoundError:
            return False

    wait_until(has_claimed_control, "the new master to reach its listeners")
    holder.close()
    assert daemon.wait_ready().get().status == 200


def begin_submission(daemon):
    """A job whose body has not ended."""
    client = daemon.connect().begin_unsized(fields={"Expect": "100-continue"})
    assert client.read_head().status == 100
    return client


def end_submission(client):
    client.send_body(b"late")
    client.end_body()
    answer = client.read_response()
    assert answer.status == 202, answer
    client.close()
    return json.loads(answer.body)["id"]


@pytest.mark.parametrize("restart_at_once", [False, True])
def test_deliveries_and_submissions_are_recorded(start_daemon, backend, gate, kill_master, restart_at_once):
    daemon = start_daemon(jobs_config(backend.address, {"consumers": 4, "visibility_timeout": "1h"}))
    jobs = [submit(daemon, target="/held")]
    backend.wait_for_requests()
    daemon.reload({"io": "epoll"})  # The first delivery is now a retired runner's.
    jobs.append(submit(daemon, target="/held"))
    backend.wait_for_requests(2)
    late = begin_submission(daemon)
    wait_for_orphans = kill_master(daemon)
    if restart_at_once:
        wait_for_state(daemon.start(), submit(daemon), "done")
    gate.open()
    jobs.append(end_submission(late))
    wait_for_orphans()
    if not restart_at_once:
        daemon.start()
    assert [wait_for_state(daemon, job, "done")["attempts"] for job in jobs] == [1, 1, 1]
    assert len(backend.requests) == 3 + restart_at_once


def test_a_handoff_socket_that_comes_late_is_still_found(start_daemon, backend, gate, kill_master, folder):
    state = folder / ("long" * 30)
    daemon = start_daemon(jobs_config(backend.address, {"visibility_timeout": "1h"}, state_dir=str(state)))
    job = submit(daemon, target="/held")
    backend.wait_for_requests()
    handoff = state / "jobs/runner.sock"
    handoff.touch()  # As a runner that was killed leaves it.
    wait_for_orphans = kill_master(daemon)
    daemon.wait_for_log("this job runner has lost its master")
    assert handoff.is_socket() and handoff.stat().st_mode & 0o777 == 0o600
    hidden = handoff.rename(state / "jobs/hidden")
    daemon.start()
    wait_until(lambda: (daemon.status()["runner"] or {}).get("generation"), "the new runner to commit")
    hidden.rename(handoff)
    submit(daemon)
    assert not handoff.exists()
    gate.open()
    wait_for_orphans()
    assert wait_for_state(daemon, job, "done")["attempts"] == 1


def test_a_death_between_two_runners_leaves_one_to_record(start_daemon, backend, gate, kill_master):
    daemon = start_daemon(jobs_config(backend.address, {"visibility_timeout": "1h"}))
    job = submit(daemon, target="/held")
    backend.wait_for_requests()
    runner = daemon.status()["runner"]["pid"]
    stop(runner)
    [worker] = daemon.worker_pids()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(daemon.reload, {"io": "epoll"}, check=False)
        wait_until(lambda: not is_running(worker), "the new config to be adopted")
        wait_for_orphans = kill_master(daemon)
    gate.open()
    wait_for_orphans()
    assert wait_for_state(daemon.start(), job, "done")["attempts"] == 1


def test_a_delivery_that_outlasts_shutdown_timeout_is_due_again(start_daemon, backend, gate, kill_master):
    daemon = start_daemon(jobs_config(backend.address, {"visibility_timeout": "1h"}, shutdown_timeout="1ms"))
    job = submit(daemon, target="/held")
    backend.wait_for_requests()
    kill_master(daemon)()
    gate.open()
    wait_for_state(daemon.start(), job, "done")


def test_a_pause_does_not_use_up_the_orphans_shutdown_timeout(start_daemon, backend, gate, kill_master):
    config = jobs_config(backend.address, shutdown_timeout="3s")
    config["routes"].insert(0, {"methods": "GET", "path": "/held", "backend": "app"})
    daemon = start_daemon(config)
    job = submit(daemon, target="/held")
    client = daemon.connect().begin("GET", "/held")
    backend.wait_for_requests(2)
    orphans = [*daemon.worker_pids(), daemon.status()["runner"]["pid"]]
    wait_for_orphans = kill_master(daemon)
    wait_until(lambda: daemon.log().count("has lost its master") == 2, "both to notice")
    for pid in orphans:
        stop(pid)
    # The first wait is the pause under test, and the second outlasts the grace that any deadline gets.
    threading.Event().wait(4)
    for pid in orphans:
        os.kill(pid, SIGCONT)
    threading.Event().wait(0.7)
    gate.open()
    assert client.read_response().status == 200
    daemon.close_clients()
    wait_for_orphans()
    assert wait_for_state(daemon.start(), job, "done")["attempts"] == 1


def test_systemd_leaves_the_workers_of_a_dead_master_alone():
    unit = configparser.ConfigParser(strict=False)
    unit.read(Path(__file__).resolve().parents[2] / "systemd/proxyd.service")
    assert unit["Service"]["KillMode"] == "process"
