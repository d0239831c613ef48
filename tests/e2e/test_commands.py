"""The command lines of proxyd and proxyctl, and the control socket between them."""
import concurrent.futures
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, Mode, free_port, is_listening, needs_root, program, run
from harness.control import frame
from harness.sanitizers import sanitizer_environment


@pytest.fixture
def backend(start_backend):
    return start_backend()


@pytest.fixture
def config(backend):
    return Mode("epoll", "loop").config(backend.address)


@pytest.fixture
def daemon(start_daemon, config):
    return start_daemon(config)


def control_client(daemon):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(daemon.control))
    client.settimeout(PATIENCE)
    return client


def run_as(uid, folder, name, *arguments):
    """With no XDG variables, and from a copy, since the build may be in a private folder."""
    return subprocess.run([shutil.copy(program(name), folder), *map(str, arguments)], user=uid, group=uid,
                          extra_groups=[], env=sanitizer_environment(), cwd=folder, capture_output=True,
                          text=True, timeout=PATIENCE)


@pytest.mark.parametrize("name", ["proxyd", "proxyctl"])
def test_help_and_version(name):
    usage, version = run(name, "--help"), run(name, "--version")
    assert usage.returncode == 0 and "--config" in usage.stdout
    assert version.returncode == 0 and re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", version.stdout)


@pytest.mark.parametrize("words, named", [
    (["proxyd", "-t", "--lisen"], "--lisen"),
    (["proxyd", "-t", "stray"], "stray"),
    (["proxyd", "-t", "-c", ""], "empty"),
    (["proxyd", "-t", "--listen", "127.0.0.1:1"], "--to"),
    (["proxyd", "-t", "--listen", "127.0.0.1:99999", "--to", "127.0.0.1:1"], "99999"),
    (["proxyd", "-t", "--listen", "127.0.0.1:1", "--to", "127.0.0.1:2", "--io", "poll"], "--io"),
    (["proxyctl", "-s", "none"], "command"),
    (["proxyctl", "-s", "none", "restart"], "restart"),
    (["proxyctl", "-s", "none", "reload", "--json"], "--json"),
    (["proxyctl", "-s", "none", "reload", "quit"], "quit"),
    (["proxyctl", "-s", "none", "-c", "none", "status"], "--socket"),
])
def test_wrong_usage_exits_2(words, named, folder):
    result = run(*words, cwd=folder)
    assert (result.returncode, result.stdout) == (2, "") and named in result.stderr


def test_a_check_binds_nothing_and_writes_nothing(new_daemon, config):
    unstarted = new_daemon(config)
    with socket.create_server(("127.0.0.1", unstarted.port)):
        result = run("proxyd", "-t", "-c", unstarted.config_path)
    assert result.returncode == 0 and "OK" in result.stdout
    assert list(unstarted.folder.iterdir()) == [unstarted.config_path]


@pytest.mark.parametrize("flags", [["-t"], []])
def test_a_bad_or_missing_file_exits_1(folder, flags):
    path = folder / "proxyd.yaml"
    missing = run("proxyd", *flags, "-c", path)
    assert missing.returncode == 1 and str(path) in missing.stderr
    path.write_text("wrokers: 2\n")
    bad = run("proxyd", *flags, "-c", path)
    assert bad.returncode == 1 and f"{path}:1:1:" in bad.stderr


def test_a_daemon_runs_and_reloads_from_flags_alone(new_daemon, start_backend, folder):
    daemon, servers, other_port = new_daemon({}), [start_backend(), start_backend()], free_port()
    # As root it would make the system's state_dir.
    as_user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    for path in (folder, daemon.folder):
        path.chmod(0o777)
    daemon.start(["--listen", f"127.0.0.1:{daemon.port}", "--listen", f"127.0.0.1:{other_port}",
                  "--to", servers[0].address, "--to", servers[1].address,
                  "--workers", 1, "--io", "epoll", "--control", daemon.control],
                 launcher=["sh", "-c", f'exec {shutil.copy(program("proxyd"), folder)} "$@"'],
                 env={**os.environ, "XDG_STATE_HOME": str(folder / "state")}, **as_user)
    assert daemon.ctl("reload").returncode == 0
    assert daemon.get("/hello").body == b"/hello" and is_listening(other_port)
    [described] = daemon.status()["backends"]
    assert [server["address"] for server in described["servers"]] == [server.address for server in servers]
    assert any(path.is_dir() for path in folder.glob("state/proxyd/spool-*"))
    daemon.wait_for_log('"GET /hello HTTP/1.1" 200')


def test_status(daemon, backend):
    daemon.connect().get()
    status = json.loads(daemon.ctl("status", "--json").stdout)
    [worker] = status["workers"]
    assert (status["pid"], status["generation"], status["retired"]) == (daemon.pid, 1, [])
    assert status["version"] in run("proxyd", "--version").stdout
    assert (worker["io"], worker["connections"]) == ("epoll", 1)
    assert status["listeners"] == [{"address": f"127.0.0.1:{daemon.port}"}]
    [app] = status["backends"]
    assert (app["name"], [server["address"] for server in app["servers"]]) == ("app", [backend.address])
    assert f"worker {worker['pid']}: epoll, 1 connection, " in daemon.ctl("status").stdout


def test_the_socket_is_found_by_flag_file_or_environment(daemon, folder):
    def pid(*words, named=folder / "none"):
        result = run("proxyctl", *words, "--json", env={**os.environ, "PROXYD_CONTROL": str(named)})
        return json.loads(result.stdout)["pid"]

    daemon.write_config({"wrokers": 2})
    assert pid("-c", daemon.config_path, "status") == daemon.pid
    assert pid("status", "-s", daemon.control) == daemon.pid
    assert pid("status", named=daemon.control) == daemon.pid


@pytest.mark.parametrize("command", ["status", "reload", "quit", "stop"])
def test_with_no_daemon_the_socket_is_named(folder, command):
    result = run("proxyctl", "-s", folder / "none", command)
    assert result.returncode == 1 and "not running" in result.stderr and str(folder / "none") in result.stderr


def test_a_failed_reload_gives_the_reason_and_changes_nothing(daemon):
    good, port = dict(daemon.config), free_port()
    for changes, reason in [({"wrokers": 2}, "proxyd.yaml:"),
                            ({"control": str(daemon.folder / "other.sock")}, "restart"),
                            ({"log": {"access": str(daemon.folder / "no/access.log")}}, "log.access")]:
        daemon.config = good
        result = daemon.reload({"listeners": [f"127.0.0.1:{port}"], **changes}, check=False)
        assert result.returncode == 1 and reason in result.stderr
        assert daemon.status()["generation"] == 1 and daemon.get().status == 200 and not is_listening(port)


def test_reloads_at_once_all_succeed(daemon):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert [result.returncode for result in pool.map(daemon.ctl, ["reload"] * 8)] == [0] * 8
    assert 2 <= daemon.status()["generation"] <= 9


def test_a_reload_opens_the_logs_again(daemon):
    (daemon.folder / "access.log").rename(daemon.folder / "access.log.1")
    daemon.reload({"log": {"error": str(daemon.folder / "error.log")}})
    daemon.get("/after")
    assert "/after" in daemon.access_lines()[0]
    assert "generation 2" in (daemon.folder / "error.log").read_text()


def test_a_daemon_can_start_as_soon_as_quit_returns(daemon):
    assert daemon.ctl("quit").returncode == 0
    assert daemon.process.poll() == 0
    assert daemon.start().get().status == 200


@pytest.mark.parametrize("data", [b"status\n" * 9, frame(b"{"), frame(b"", size=1 << 31), frame(b"[" * 9999)],
                         ids=["text", "malformed", "huge", "deep"])
def test_a_malformed_control_client_is_dropped(daemon, data):
    with control_client(daemon) as client, contextlib.suppress(ConnectionResetError):
        client.sendall(data)
        assert client.recv(100) == b""
    assert daemon.status()["pid"] == daemon.pid


def test_a_request_may_have_16_kib(daemon):
    def reply_to(size):
        with control_client(daemon) as client, contextlib.suppress(ConnectionResetError):
            client.sendall(frame(b'{"command": "dance"}'.ljust(size)))
            return client.recv(1000)

    assert b"no command" in reply_to(16384) and not reply_to(16385)


def test_an_unknown_command_is_named(daemon):
    with control_client(daemon) as client:
        client.sendall(frame(b'{"command": "dance"}'))
        assert b"no command 'dance'" in client.recv(1000)


def test_stalled_control_clients_lock_no_one_out(daemon, cleanup):
    for _ in range(200):
        cleanup.enter_context(control_client(daemon)).sendall(b"PX")
    assert daemon.status()["pid"] == daemon.pid
    assert len(os.listdir(f"/proc/{daemon.pid}/fd")) < 160


@needs_root
def test_only_the_owner_may_control_the_daemon(daemon, folder):
    assert daemon.control.stat().st_mode & 0o777 == 0o600
    for mode, reason in ((0o600, "Permission denied"), (0o666, "owner")):
        daemon.control.chmod(mode)
        result = run_as(65534, folder, "proxyctl", "-s", daemon.control, "stop")
        assert result.returncode == 1 and reason in result.stderr
    assert daemon.get().status == 200


@needs_root
def test_a_folder_in_tmp_that_someone_else_made_is_not_used(folder, cleanup):
    uid = 3_000_000 + (port := free_port())
    (squatted := Path(f"/tmp/proxyd-{uid}")).mkdir()
    cleanup.callback(shutil.rmtree, squatted)
    squatted.chmod(0o777)
    for words in (["proxyd", "--listen", f"127.0.0.1:{port}", "--to", f"127.0.0.1:{free_port()}"],
                  ["proxyctl", "status"]):
        result = run_as(uid, folder, *words)
        assert result.returncode == 1 and f"{squatted} is not a private folder" in result.stderr
    assert not list(squatted.iterdir())
