"""The master and its workers: starting, supervising, listening and quitting."""
import concurrent.futures
import contextlib
import os
import pwd
import resource
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM

import pytest
from harness import (Client, Gate, Mode, descriptors, free_port, is_listening, is_running, needs_root,
                     program, replies, request, response, wait_until)
from harness.processes import session_members

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def backend(start_backend):
    return start_backend()


@pytest.fixture
def config(backend):
    return lambda **settings: Mode("auto", "loop").config(backend.address, **settings)


def proc_status(pid):
    rows = (line.partition(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {name: value.split() for name, _, value in rows}


def every_socket_answers(daemon):
    """Enough connections to land on each of a few SO_REUSEPORT sockets."""
    return all(daemon.get().status == 200 for _ in range(40))


def wait_for_successor(daemon, pid):
    def replaced():
        pids = daemon.worker_pids()
        return pid not in pids and len(pids) == daemon.config["workers"] and pids
    return wait_until(replaced, f"a successor to worker {pid}")


def fails_to_start(daemon, **options):
    assert daemon.launch(**options).wait_exit() == 1
    return daemon.log()


def running_copy(path):
    """A launcher that runs `path` in place of the built proxyd."""
    return ["sh", "-c", f'exec {path} "$@"']


@contextlib.contextmanager
def traffic(daemon):
    """Requests on a lasting connection and on new ones, until the block ends. A failure is raised then."""
    done = threading.Event()

    def ask_repeatedly(fields):
        while not done.is_set():
            with Client(daemon.port) as client:
                for _ in range(1000):
                    answer = client.get("/", fields)
                    assert answer.status == 200
                    if done.is_set() or answer.all("Connection") == ["close"]:
                        break

    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask_repeatedly, fields) for fields in ({}, {"Connection": "close"})]
        try:
            yield
        finally:
            done.set()
    for client in clients:
        client.result()


def test_there_is_one_worker_for_each_usable_core(config, new_daemon):
    daemon = new_daemon(config())
    daemon.write_config({"workers": "auto"})
    daemon.start(launcher=["taskset", "-c", min(os.sched_getaffinity(0))])
    assert len(daemon.worker_pids()) == 1


def test_the_master_has_one_thread_and_workers_inherit_nothing_stray(config, start_daemon, folder):
    with open(folder / "secret", "w") as secret:
        daemon = start_daemon(config(workers=2), pass_fds=[secret.fileno()])
    assert proc_status(daemon.pid)["Threads"] == ["1"]
    assert session_members(daemon.pid) == {daemon.pid, *daemon.worker_pids()}
    for pid in daemon.worker_pids():
        assert not [name for name in descriptors(pid) if "secret" in name or ".lock" in name]
        assert Path(f"/proc/{pid}/cmdline").read_text().startswith("proxyd: worker")
        assert proc_status(pid)["Name"] == ["proxyd"]
        assert proc_status(pid)["NoNewPrivs"] == ["1"]


def test_it_starts_with_no_standard_descriptors_and_raises_their_limit(config, start_daemon):
    daemon = start_daemon(config(), launcher=["sh", "-c", 'ulimit -Sn 64; exec "$0" "$@" <&- >&- 2>&-'])
    assert [os.readlink(f"/proc/{daemon.pid}/fd/{fd}") for fd in range(3)] == ["/dev/null"] * 3
    soft, hard = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    assert soft == hard
    assert daemon.get().status == 200


@needs_root
def test_workers_drop_privileges_and_run_the_masters_own_build(config, start_daemon, folder):
    folder.chmod(0o700)
    copy = Path(shutil.copy(program("proxyd"), folder))
    daemon = start_daemon(config(user="nobody"), launcher=running_copy(copy), extra_groups=[0])
    copy.unlink()
    daemon.kill_worker(first := daemon.worker_pids()[0])
    status = proc_status(wait_for_successor(daemon, first)[0])
    assert status["Uid"] == [str(NOBODY.pw_uid)] * 4 and status["Gid"] == [str(NOBODY.pw_gid)] * 4
    assert "0" not in status["Groups"] and int(status["CapEff"][0], 16) == 0
    assert daemon.get().status == 200
    assert (daemon.state_dir / f"spool-{NOBODY.pw_uid}").stat().st_uid == NOBODY.pw_uid


@needs_root
def test_a_missing_user_is_named(config, new_daemon):
    assert "no-such-user" in fails_to_start(new_daemon(config(user="no-such-user")))


@needs_root
def test_no_link_is_followed_in_a_folder_that_workers_can_write(config, start_daemon, folder):
    theirs, ours = folder / "theirs", folder / "ours"
    for path in (theirs, ours):
        path.mkdir()
    os.chown(theirs, NOBODY.pw_uid, NOBODY.pw_gid)
    (theirs / f"spool-{NOBODY.pw_uid}").symlink_to(ours)
    (theirs / "access.log").symlink_to(ours / "file")
    daemon = start_daemon(config(user="nobody", state_dir=str(theirs)))
    daemon.wait_for_log("state_dir.*symbolic link")
    refusal = daemon.reload({"log": {"access": str(theirs / "access.log")}}, check=False)
    assert refusal.returncode == 1 and "symbolic link" in refusal.stderr
    assert ours.stat().st_uid == 0 and not list(ours.iterdir())


def test_an_unusable_state_dir_is_only_a_warning(config, start_daemon, folder):
    (folder / "file").touch()
    daemon = start_daemon(config(state_dir=str(folder / "file/state")))
    daemon.wait_for_log("state_dir")
    assert daemon.get().status == 200


def test_a_successor_serves_the_connections_that_queued_for_a_dead_worker(config, start_daemon, io):
    daemon = start_daemon(config(io=io))
    [worker] = daemon.worker_pids()
    os.kill(worker, SIGSTOP)
    wait_until(lambda: proc_status(worker)["State"][0] == "T")
    client = daemon.connect().send(request("GET", "/queued"))
    daemon.kill_worker(worker)
    assert client.read_response().body == b"/queued"
    daemon.wait_for_log(f"worker {worker} was killed by SIGKILL")


def test_workers_that_keep_dying_young_are_started_ever_more_slowly(config, start_daemon):
    daemon = start_daemon(config())

    def backed_off_twice():
        for pid in session_members(daemon.pid) - {daemon.pid}:
            with contextlib.suppress(ProcessLookupError):
                daemon.kill_worker(pid)
        return "starts in 200 ms" in daemon.log()

    wait_until(backed_off_twice)
    assert daemon.get().status == 200


def test_a_worker_that_is_sent_sigterm_finishes_its_requests_and_is_replaced(config, backend, start_daemon):
    backend.script = gate = Gate()
    daemon = start_daemon(config())
    client = daemon.connect().send(request())
    backend.wait_for_requests()
    daemon.expect_new_workers()
    os.kill(worker := daemon.worker_pids()[0], SIGTERM)
    wait_for_successor(daemon, worker)
    gate.open()
    assert client.read_response().status == 200


def test_workers_follow_a_dead_master_and_what_it_leaves_blocks_no_start(config, start_daemon, folder):
    daemon = start_daemon(config(workers=2, listeners=[f"unix:{folder}/front.sock"]))
    workers = daemon.worker_pids()
    os.kill(workers[0], SIGSTOP)
    daemon.signal(SIGKILL)
    daemon.wait_exit()
    wait_until(lambda: session_members(daemon.pid) == set(), "the workers to exit")
    assert daemon.control.exists() and "not running" in daemon.ctl("status").stderr
    daemon.start()
    with Client(folder / "front.sock") as client:
        assert client.get().status == 200


def test_a_hangup_of_the_whole_group_is_one_reload(config, start_daemon):
    daemon = start_daemon(config())
    workers = daemon.worker_pids()
    os.killpg(daemon.pid, SIGHUP)
    daemon.wait_for_log("reloaded")
    assert (daemon.status()["generation"], daemon.worker_pids()) == (2, workers)


def test_as_pid_1_it_reaps_strangers_and_quits(config, start_daemon):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine denies pid namespaces")
    daemon = start_daemon(config(), launcher=[*unshare, "sh", "-c", 'sleep 1000 & exec "$0" "$@"'])
    daemon.expect_new_workers()
    assert daemon.status()["pid"] == 1
    [stranger] = [pid for pid in session_members(daemon.pid) if proc_status(pid)["Name"] == ["sleep"]]
    os.kill(stranger, SIGKILL)
    wait_until(lambda: not Path(f"/proc/{stranger}").exists(), "the stranger to be reaped")
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0


def test_a_port_that_another_daemon_has_is_not_shared(config, start_daemon, new_daemon):
    address = f"127.0.0.1:{start_daemon(config()).port}"
    assert f"cannot listen on {address}: Address already in use" in fails_to_start(
        new_daemon(config(listeners=[address])))


def test_a_second_daemon_on_one_control_socket_is_refused(config, start_daemon, new_daemon):
    first = start_daemon(config())
    log = fails_to_start(new_daemon(config(control=str(first.control))))
    assert "already running" in log and str(first.control) in log
    assert first.status()["pid"] == first.pid


def test_a_unix_listener_is_open_to_all_and_goes_with_the_daemon(config, start_daemon, folder):
    path = folder / "front.sock"
    daemon = start_daemon(config(workers=2, listeners=[f"unix:{path}"]))
    daemon.reload({"workers": 1})
    assert path.stat().st_mode & 0o777 == 0o666
    with Client(path) as client:
        assert client.get().status == 200
    assert daemon.ctl("quit").returncode == 0
    assert not path.exists() and not list(daemon.folder.glob("control*"))


def test_a_unix_listener_replaces_neither_a_file_nor_a_live_socket(config, new_daemon, start_backend, folder):
    (folder / "file").write_text("precious")
    assert "not a socket" in fails_to_start(new_daemon(config(listeners=[f"unix:{folder}/file"])))
    assert (folder / "file").read_text() == "precious"
    live = start_backend(unix=True).address
    assert "in use" in fails_to_start(new_daemon(config(listeners=[live])))
    assert Path(live.removeprefix("unix:")).exists()


def test_a_reload_moves_between_one_address_and_all(config, start_daemon):
    daemon = start_daemon(config(workers=2))
    for host, is_wide in (("", True), ("127.0.0.1", False), ("localhost", False)):
        daemon.reload({"listeners": [f"{host}:{daemon.port}"]})
        assert every_socket_answers(daemon)

        def reaches_another_address():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.2", daemon.port)) == 0
        wait_until(lambda: reaches_another_address() == is_wide)


def test_a_bare_port_takes_ipv6_too(config, start_daemon):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    start_daemon(config(listeners=[f":{(port := free_port())}"]))
    with socket.create_connection(("::1", port)) as client:
        client.sendall(request())
        assert client.recv(12) == b"HTTP/1.1 200"


def test_a_reload_adds_and_removes_listeners(config, start_daemon, io):
    daemon = start_daemon(config(workers=2, io=io))
    client = daemon.connect()
    assert client.get().status == 200
    daemon.reload({"listeners": [f"127.0.0.1:{(port := free_port())}"]})
    with Client(port) as newcomer:
        assert newcomer.get().status == 200
    wait_until(lambda: not is_listening(daemon.port), "the old port to close")
    assert client.is_closed()


@pytest.mark.skipif(not shutil.which("ss"), reason="needs iproute2")
def test_a_reload_changes_the_backlog(config, start_daemon):
    daemon = start_daemon(config(workers=2))
    daemon.reload({"listeners": [{"address": f"127.0.0.1:{daemon.port}", "backlog": 77}]})
    rows = subprocess.check_output(["ss", "-Hltn", f"sport = :{daemon.port}"], text=True).splitlines()
    assert [row.split()[2] for row in rows] == ["77", "77"]


def test_changing_the_workers_fails_no_request(config, start_daemon, io):
    daemon = start_daemon(config(workers=2, io=io))
    with traffic(daemon):
        for changes in ({"workers": 4}, {"workers": 1}, {"workers": 3}, {"io": "auto"}):
            before = daemon.worker_pids()
            daemon.reload(changes)
            assert len(set(daemon.worker_pids()) - set(before)) == daemon.config["workers"]
            assert every_socket_answers(daemon)
    wait_until(lambda: len(session_members(daemon.pid)) == 4, "the retired workers to exit")


def test_a_retired_worker_announces_the_close_of_an_idle_connection(config, start_daemon):
    daemon = start_daemon(config())
    [old] = daemon.worker_pids()
    client = daemon.connect()
    client.get()
    daemon.reload({"workers": 2})
    assert [(worker["pid"], worker["connections"]) for worker in daemon.status()["retired"]] == [(old, 1)]
    assert client.get()["Connection"] == "close"
    client.close()
    wait_until(lambda: not is_running(old), "the retired worker to exit")


def test_a_reload_that_one_worker_refuses_is_rolled_back_on_all(config, start_daemon, start_backend):
    daemon = start_daemon(config(workers=2, user=pwd.getpwuid(os.geteuid()).pw_name))
    starved = daemon.worker_pids()[1]
    usual = resource.prlimit(starved, resource.RLIMIT_NOFILE)
    resource.prlimit(starved, resource.RLIMIT_NOFILE, (3, usual[1]))
    added, other = free_port(), start_backend(replies(response(b"new")))
    refusal = daemon.reload({"listeners": [*daemon.config["listeners"], f"127.0.0.1:{added}"],
                             "backends": {"app": {"servers": [other.address]}}},
                            check=False)
    resource.prlimit(starved, resource.RLIMIT_NOFILE, usual)
    assert refusal.returncode == 1 and "descriptors" in refusal.stderr
    assert {daemon.get("/old").body for _ in range(20)} == {b"/old"} and not is_listening(added)
    daemon.reload()
    assert {daemon.get().body for _ in range(20)} == {b"new"}


def test_a_hung_worker_hangs_neither_status_nor_reload(config, start_daemon, start_backend):
    daemon = start_daemon(config(workers=2))
    hung, healthy = daemon.worker_pids()
    daemon.expect_new_workers()
    os.kill(hung, SIGSTOP)
    wait_until(lambda: proc_status(hung)["State"][0] == "T")
    assert not daemon.status()["workers"][0]["responsive"]
    daemon.reload({"backends": {"app": {"servers": [start_backend(replies(response(b"new"))).address]}}})
    assert hung not in daemon.worker_pids() and healthy in daemon.worker_pids()
    assert {daemon.get().body for _ in range(20)} == {b"new"}


def test_quit_takes_the_connections_that_were_still_queued(config, start_daemon, io):
    daemon = start_daemon(config(io=io))
    [worker] = daemon.worker_pids()
    os.kill(worker, SIGSTOP)
    clients = [daemon.connect().send(request()) for _ in range(50)]
    daemon.signal(SIGTERM)
    daemon.wait_for_log("quitting")
    os.kill(worker, SIGCONT)
    assert [client.read_response().status for client in clients] == [200] * 50
    daemon.close_clients()
    assert daemon.wait_exit() == 0


@pytest.fixture
def busy_daemon(config, backend, start_daemon):
    """Starts a daemon with three requests held at its backend."""
    def start(**settings):
        backend.script = Gate()
        daemon = start_daemon(config(workers=2, **settings))
        clients = [daemon.connect().send(request()) for _ in range(3)]
        backend.wait_for_requests(3)
        daemon.expect_new_workers()
        return daemon, clients
    return start


@pytest.mark.parametrize("number", [SIGTERM, SIGQUIT, SIGINT])
def test_a_signal_to_the_whole_group_quits_gracefully(busy_daemon, backend, io, number):
    daemon, clients = busy_daemon(io=io)
    os.killpg(daemon.pid, number)
    wait_until(lambda: not is_listening(daemon.port), "the port to close")
    assert daemon.status()["state"] == "quitting"
    backend.script.open()
    assert [client.read_response().status for client in clients] == [200] * 3
    daemon.close_clients()
    assert daemon.wait_exit() == 0 and session_members(daemon.pid) == set()


def test_quit_does_not_wait_long_for_idle_connections_even_on_retired_workers(config, start_daemon):
    daemon = start_daemon(config(shutdown_timeout="1h"))
    daemon.connect().get()
    daemon.reload({"workers": 2})
    daemon.connect().get()
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0


def test_at_shutdown_timeout_the_rest_are_closed_and_counted(busy_daemon):
    daemon, _ = busy_daemon(shutdown_timeout="100ms")
    result = daemon.ctl("quit")
    assert result.returncode == 0 and daemon.wait_exit() == 0
    assert result.stderr == "warning: shutdown_timeout has passed: closed 3 connections\n"
    assert "shutdown_timeout has passed: closed 3 connections" in daemon.log()


def test_a_second_signal_stops_at_once(busy_daemon):
    daemon, _ = busy_daemon(shutdown_timeout="1h")
    daemon.signal(SIGINT)
    daemon.wait_for_log("quitting")
    daemon.signal(SIGINT)
    assert daemon.wait_exit() == 0
    assert "closed 3 connections" in daemon.log()


def test_stop_returns_once_the_daemon_has_gone(busy_daemon):
    daemon, _ = busy_daemon(shutdown_timeout="1h")
    assert daemon.ctl("stop").returncode == 0
    assert daemon.process.poll() == 0 and session_members(daemon.pid) == set()
