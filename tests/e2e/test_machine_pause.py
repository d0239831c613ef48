"""The master does not blame its children for a time in which the whole machine stood still."""
import concurrent.futures
import contextlib
import os
import threading
from signal import SIGCONT, SIGSTOP

import pytest
from harness import Gate, Mode, wait_until
from harness.deploys import Installation
from harness.jobs import jobs_config
from harness.processes import is_stopped, session_members


def send(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def pause(daemon, seconds):
    """The master stops first and goes on first, so it sees its children at their worst."""
    def stop_all():
        running = [pid for pid in sorted(session_members(daemon.pid)) if not is_stopped(pid)]
        for pid in running:
            send(pid, SIGSTOP)
        return not running

    os.kill(daemon.pid, SIGSTOP)
    wait_until(stop_all, "every process to stop")
    # The wait is the pause under test.
    threading.Event().wait(seconds)
    for pid in (daemon.pid, *session_members(daemon.pid)):
        send(pid, SIGCONT)


@pytest.fixture
def background(cleanup):
    return cleanup.enter_context(concurrent.futures.ThreadPoolExecutor(1)).submit


def test_no_child_is_killed_and_an_upgrade_goes_on(start_daemon, start_backend, folder, background):
    installed = Installation(folder)
    daemon = start_daemon(jobs_config(start_backend().address), launcher=installed.launcher)
    os.mkfifo(folder / "go")
    installed.wrap(first=f"read < {folder}/go")
    upgrading = background(daemon.ctl, "upgrade")
    wait_until((folder / "probed").exists, "the probe")
    pause(daemon, 15.5)  # The probe has 15 s.
    assert daemon.status()["runner"]
    assert not upgrading.done(), upgrading.result().stderr
    (folder / "go").write_text("\n")
    assert upgrading.result().returncode == 0 and "killed" not in daemon.log()


def test_a_pause_does_not_use_up_shutdown_timeout(start_daemon, start_backend):
    backend = start_backend(Gate())
    daemon = start_daemon(Mode("auto", "loop").config(backend.address, shutdown_timeout="4s"))
    client = daemon.connect().begin()
    backend.wait_for_requests()
    daemon.process.terminate()
    daemon.wait_for_log("quitting once")
    pause(daemon, 4)
    assert daemon.status()["state"] == "quitting"
    backend.script.open()
    assert client.read_response().status == 200
    client.close()
    assert daemon.wait_exit() == 0 and "shutdown_timeout has passed" not in daemon.log()
