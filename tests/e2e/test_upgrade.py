"""`proxyctl upgrade` and USR2, to good builds and to broken ones."""
import concurrent.futures
import os
import shutil
import socket
import subprocess
from pathlib import Path
from signal import SIGHUP, SIGTERM, SIGUSR2

import pytest
from harness import (PATIENCE, SANITIZED, Gate, Mode, descriptors, free_port, is_listening, is_running,
                     program, replies, request, response, wait_until)
from harness.deploys import Installation, build_faults, refused, upgrade, with_fault
from harness.load import lossless_load
from harness.processes import peak_rss, session_members


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return build_faults(tmp_path_factory.mktemp("faults"))


def another_build(version):
    content = program("proxyd").read_bytes()
    other = "9" + version[1:]
    return content.replace(version.encode() + b"\0", other.encode() + b"\0"), other


@pytest.fixture
def installed(folder):
    return Installation(folder)


@pytest.fixture
def backend(start_backend):
    return start_backend()


@pytest.fixture
def start(installed, backend, start_daemon):
    def start(io="auto", command=installed.path, **settings):
        config = Mode(io, "loop").config(backend.address, **{"workers": 2, **settings})
        script = f'cd {installed.folder}; PATH=.:$PATH exec {command} "$@"'
        return start_daemon(config, launcher=["sh", "-c", script])
    return start


@pytest.fixture
def background(cleanup):
    return cleanup.enter_context(concurrent.futures.ThreadPoolExecutor(8)).submit


def test_another_build_takes_over_under_load(start, installed, io):
    daemon = start(io)
    content, version = another_build(daemon.status()["version"])
    installed.put(content)
    with lossless_load(daemon):
        for workers in (3, 1):
            old = daemon.worker_pids()
            daemon.write_config({"workers": workers})
            assert version in upgrade(daemon)
            assert len(set(daemon.worker_pids()) - set(old)) == workers
            assert all(daemon.get().status == 200 for _ in range(20))
    status = daemon.status()
    assert (status["pid"], status["version"]) == (daemon.pid, version)
    wait_until(lambda: len(session_members(daemon.pid)) == 2, "the old workers to exit")


@pytest.mark.parametrize("command", ["./proxyd", "proxyd"])
def test_a_switched_link_is_followed_however_the_daemon_was_found(start, installed, command):
    daemon = start(command=command)
    installed.link(release := shutil.copy(program("proxyd"), installed.folder / "release-2"))
    daemon.signal(SIGUSR2)
    daemon.wait_for_log("upgraded")
    assert {os.readlink(f"/proc/{daemon.pid}/exe")} == {str(release)}
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0


def test_old_workers_announce_their_close_even_after_a_second_upgrade(start):
    daemon = start(workers=1)
    [old] = daemon.worker_pids()
    client = daemon.connect()
    client.get()
    upgrade(daemon)
    upgrade(daemon)
    assert old in [worker["pid"] for worker in daemon.status()["retired"]]
    assert client.get()["Connection"] == "close"
    client.close()
    wait_until(lambda: not Path(f"/proc/{old}").exists(), "the old worker to be reaped")


def test_a_file_that_cannot_take_over_is_refused_under_load(start, installed):
    daemon = start()
    with lossless_load(daemon):
        for content, mode, reason in [(b"", 0o644, "not an executable file"),
                                      (b"\x7fELF cut short", 0o755, "cannot be executed"),
                                      (b"#!/bin/sh\n", 0o755, "not a proxyd"),
                                      (b"#!/bin/sh\necho no libssl >&2; exit 127\n", 0o755, "no libssl"),
                                      (b"#!/bin/sh\nkill -9 $$\n", 0o755, "SIGKILL")]:
            installed.put(content, mode)
            message = refused(daemon)
            assert reason in message and str(installed.path) in message
        installed.path.unlink()
        assert "cannot be found" in refused(daemon)


def test_a_broken_config_refuses_the_upgrade(start):
    daemon = start()
    daemon.write_config({"wrkers": 1})
    assert f"\n{daemon.config_path}:" in refused(daemon)


def test_a_build_that_passes_the_check_but_whose_workers_crash_is_refused(start, installed, faults):
    daemon = start()
    installed.wrap(first=with_fault(faults, "at_start"), then=with_fault(faults, "at_start"))
    subprocess.run([installed.path, "-t", "-c", daemon.config_path], check=True, capture_output=True)
    with lossless_load(daemon):
        assert "a new worker was killed by SIGKILL" in refused(daemon)
    assert "upgrading to" not in daemon.log()


@pytest.mark.parametrize("fault, reason", [("master", "cannot watch for signals"), ("at_start", "SIGKILL"),
                                           ("once_ready", "SIGALRM")])
def test_the_old_binary_comes_back_from_a_failure_after_the_probe(start, installed, faults, fault, reason):
    installed.put(program("proxyd").read_bytes())
    daemon = start()
    installed.wrap(then=with_fault(faults, fault))
    with lossless_load(daemon):
        assert reason in refused(daemon)
    assert "upgrading to" in daemon.log()
    assert Path(f"/proc/{daemon.pid}/comm").read_text() == "proxyd\n"
    assert b"FAULT=" not in Path(f"/proc/{daemon.pid}/environ").read_bytes()
    installed.link(program("proxyd"))
    upgrade(daemon)


def test_a_crash_while_serving_leaves_nothing_of_the_new_config(start, installed, faults, start_backend):
    daemon = start(backend={"slots": 4})
    installed.wrap(then=with_fault(faults, "once_serving"))
    other, port = start_backend(replies(response(b"new"))), free_port()
    daemon.write_config({"backends": {"app": {"servers": [other.address]}},
                         "listeners": [*daemon.config["listeners"], f"127.0.0.1:{port}"]})
    assert "SIGALRM" in refused(daemon)
    assert {daemon.get("/old").body for _ in range(20)} == {b"/old"} and not is_listening(port)
    daemon.reload()
    assert {daemon.get().body for _ in range(20)} == {b"new"}


def test_a_taken_port_sends_the_old_binary_back(start, backend):
    daemon = start()
    daemon.write_config({"listeners": [*daemon.config["listeners"], backend.address]})
    assert "in use" in refused(daemon)


def test_a_probe_that_hangs_holds_up_neither_status_nor_quit(start, installed, background):
    daemon = start()
    installed.wrap(first="sleep 60")
    upgrading = background(daemon.ctl, "upgrade")
    wait_until((installed.folder / "probed").exists, "the probe")
    assert daemon.status()["state"] == "running"
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
    assert "quitting" in upgrading.result().stderr
    wait_until(lambda: not session_members(daemon.pid), "the probe to be killed")


def test_a_probe_that_hangs_is_killed_at_its_time_limit(start, installed):
    daemon = start()
    installed.wrap(first="sleep 60")
    assert "within 15 s" in refused(daemon)


def test_a_signal_and_a_death_during_the_exec_are_not_lost(start, installed):
    daemon = start()
    victim = daemon.worker_pids()[0]
    installed.wrap(then=f"kill -KILL {victim}; kill -{SIGHUP:d} $$")
    upgrade(daemon)
    daemon.wait_for_log("reloaded")
    wait_until(lambda: not daemon.status()["retired"], "every old worker to be accounted for")
    assert not is_running(victim) and all(daemon.get().status == 200 for _ in range(20))


def test_a_quit_during_the_exec_is_not_lost(start, installed):
    daemon = start()
    installed.wrap(then=f"kill -{SIGTERM:d} $$")
    assert "quitting" in daemon.ctl("upgrade").stderr
    assert daemon.wait_exit() == 0 and not daemon.control.exists()


def test_commands_take_turns_across_the_exec(start, background):
    daemon = start()
    words = ("upgrade", "reload", "upgrade", "reopen", "status", "reload")
    asked = [background(daemon.ctl, word) for word in words]
    assert [(call.result().returncode, call.result().stderr) for call in asked] == [(0, "")] * len(asked)


def test_a_waiting_drain_and_a_stalled_client_cross_the_exec(start, backend, background, cleanup):
    daemon = start()
    backend.script = gate = Gate()
    client = daemon.connect().send(request())
    backend.wait_for_requests()
    draining = background(daemon.ctl, "drain", "app", backend.address)
    daemon.wait_for_log("out of service")
    stalled = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    stalled.connect(str(daemon.control))
    stalled.send(b"PX")
    upgrade(daemon)
    assert not draining.done()
    gate.open()
    assert client.read_response().status == 200 and draining.result(PATIENCE).returncode == 0


def test_upgrades_leave_nothing_behind_and_the_files_still_go_with_the_daemon(start, folder, new_daemon):
    daemon = start()
    daemon.reload({"listeners": [*daemon.config["listeners"], f"unix:{folder}/in.sock", f":{free_port()}"]})
    held = []
    for _ in range(4):
        upgrade(daemon)
        wait_until(lambda: not daemon.status()["retired"], "the old workers to exit")
        # The last control connection closes a moment after its reply.
        held.append((min(len(descriptors(daemon.pid)) for _ in range(200)), peak_rss(daemon.pid)))
    wait_until(lambda: len(descriptors(daemon.pid)) <= held[0][0], "no more descriptors than at first")
    assert SANITIZED or held[-1][1] - held[0][1] < 1 << 20
    rival = new_daemon({**daemon.config, "listeners": [f"127.0.0.1:{free_port()}"]})
    assert rival.launch().wait_exit() == 1 and "already running" in rival.log()
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
    assert not (folder / "in.sock").exists() and not list(daemon.folder.glob("control.sock*"))


def test_as_pid_1_it_upgrades_and_then_quits_on_a_signal(backend, start_daemon):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine denies pid namespaces")
    daemon = start_daemon(Mode("auto", "loop").config(backend.address), launcher=unshare)
    upgrade(daemon)
    assert daemon.status()["pid"] == 1 and daemon.get().status == 200
    os.kill(int(Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text()), SIGTERM)
    assert daemon.wait_exit() == 0


def test_a_worker_that_a_wrapper_reaped_is_not_waited_for(start, installed):
    daemon = start(shutdown_timeout="1h")
    victim = daemon.worker_pids()[0]
    installed.wrap(then=f"kill -KILL {victim}; while [ -e /proc/{victim} ]; do sleep 0.01; done")
    upgrade(daemon)
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
