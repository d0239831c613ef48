"""The notify, watchdog and socket activation protocols, with these tests in systemd's place."""
import contextlib
import fcntl
import os
import re
import secrets
import shutil
import socket
from pathlib import Path
from signal import SIGHUP

import pytest

from harness import PATIENCE, Client, free_port, request, wait_until
from harness.protocols import TLS_HTTP1

SERVICE = Path(__file__).resolve().parents[2] / "systemd/proxyd.service"
FIRST_ACTIVATED_FD = 3
SO_PASSCRED_SPACE = socket.CMSG_SPACE(12)


class Manager:
    """The other end of $NOTIFY_SOCKET."""

    def __init__(self, address):
        self.address = address
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self.socket.bind(address.replace("@", "\0"))
        self.senders = set()

    def close(self):
        self.socket.close()

    def receive(self, timeout=PATIENCE):
        self.socket.settimeout(timeout)
        text, [(_, _, credentials)], _, _ = self.socket.recvmsg(4096, SO_PASSCRED_SPACE)
        self.senders.add(memoryview(credentials).cast("i")[0])
        return dict(line.split("=", 1) for line in text.decode().splitlines())

    def next_state(self):
        """READY, RELOADING or STOPPING, passing over the watchdog's messages."""
        [state] = wait_until(lambda: self.receive().keys() - {"WATCHDOG", "STATUS"}, "a change of state")
        return state

    def take_waiting(self):
        messages = []
        with contextlib.suppress(BlockingIOError):
            while True:
                messages.append(self.receive(timeout=0))
        return messages

    def fill_queue(self):
        # A sender's own buffer may fill before the queue does, so go on until a new one is refused at once.
        sent = True
        while sent:
            sent = False
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                with contextlib.suppress(BlockingIOError):
                    while True:
                        sent = sender.sendto(b"STATUS=filler", socket.MSG_DONTWAIT, self.socket.getsockname())

    def environment(self, **others):
        return {**os.environ, "NOTIFY_SOCKET": self.address, **others}


def with_own_pid(variable, redirections=""):
    """A launcher that, like systemd, sets `variable` to the pid that the daemon will have."""
    return ["bash", "-c", f'{variable}=$$ exec "$@" {redirections}', "bash"]


def activate(daemon, sockets):
    """Launches it with `sockets`, a list of (name, socket)."""
    copies = [fcntl.fcntl(one, fcntl.F_DUPFD_CLOEXEC, 100) for _, one in sockets]
    moves = " ".join(f"{to}<&{fd}-" for to, fd in enumerate(copies, FIRST_ACTIVATED_FD))
    names = ":".join(name for name, _ in sockets)
    try:
        return daemon.launch(launcher=with_own_pid("LISTEN_PID", moves), pass_fds=copies,
                             env={**os.environ, "LISTEN_FDS": str(len(copies)), "LISTEN_FDNAMES": names})
    finally:
        for fd in copies:
            os.close(fd)


def succeeds(result):
    assert result.returncode == 0, result.stderr


@pytest.fixture
def manager(cleanup, folder):
    return cleanup.enter_context(contextlib.closing(Manager(str(folder / "notify"))))


@pytest.fixture
def config(start_backend):
    return {"routes": [{"backend": start_backend().address}]}


@pytest.fixture
def notifying(manager, new_daemon, config):
    daemon = new_daemon(config).launch(env=manager.environment())
    assert manager.next_state() == "READY"
    return daemon


@pytest.fixture
def listening(cleanup):
    return cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))


@pytest.fixture
def awaiting(new_daemon, config, listening):
    """A daemon, not yet launched, whose listener `http` has the address that `listening` holds."""
    daemon = new_daemon(config)
    daemon.port = listening.getsockname()[1]
    daemon.write_config({"listeners": [{"address": f"127.0.0.1:{daemon.port}", "name": "http"}]})
    return daemon


def test_ready_means_serving(notifying, manager):
    assert notifying.get().status == 200
    assert notifying.status()["pid"] == notifying.pid
    assert manager.senders == {notifying.pid}


def test_the_notify_socket_may_be_abstract(cleanup, new_daemon, config):
    manager = cleanup.enter_context(contextlib.closing(Manager(f"@proxyd-{secrets.token_hex(8)}")))
    new_daemon(config).launch(env=manager.environment())
    message = manager.receive()
    assert message["READY"] == "1" and message["STATUS"]


def test_a_failed_start_is_never_ready(awaiting, manager):
    assert awaiting.launch(env=manager.environment()).wait_exit() == 1
    assert not any("READY" in message for message in manager.take_waiting())


@pytest.mark.parametrize("change", [
    lambda daemon: daemon.reload(),
    lambda daemon: daemon.signal(SIGHUP) or daemon.wait_ready(),
    lambda daemon: daemon.reload({"workers": 2}),
    lambda daemon: succeeds(daemon.ctl("upgrade")),
], ids=["reload", "hup", "new_workers", "upgrade"])
def test_a_change_is_announced_and_so_is_quitting_after_it(notifying, manager, change):
    change(notifying)
    assert [manager.next_state(), manager.next_state()] == ["RELOADING", "READY"]
    succeeds(notifying.ctl("quit"))
    assert manager.next_state() == "STOPPING"
    assert manager.senders == {notifying.pid}


def test_ready_follows_a_failed_reload(notifying, manager):
    assert notifying.reload({"no_such_key": 1}, check=False).returncode == 1
    assert [manager.next_state(), manager.next_state()] == ["RELOADING", "READY"]


def test_a_full_notify_queue_blocks_nothing_and_the_last_state_arrives(notifying, manager):
    manager.fill_queue()
    notifying.reload()
    assert notifying.get().status == 200
    wait_until(lambda: manager.next_state() == "READY", "READY")


def test_the_watchdog_is_fed_before_and_after_an_upgrade(manager, new_daemon, config):
    def await_feedings():
        manager.take_waiting()
        for _ in range(3):
            wait_until(lambda: manager.receive() == {"WATCHDOG": "1"}, "the watchdog to be fed")

    daemon = new_daemon(config).start(launcher=with_own_pid("WATCHDOG_PID"),
                                      env=manager.environment(WATCHDOG_USEC="90000"))
    await_feedings()
    succeeds(daemon.ctl("upgrade"))
    await_feedings()
    assert manager.senders == {daemon.pid}


def test_the_watchdog_of_another_process_is_not_fed(manager, start_daemon, config):
    environment = manager.environment(WATCHDOG_USEC="3000", WATCHDOG_PID=str(os.getpid()))
    daemon = start_daemon(config, env=environment)
    daemon.reload()
    messages = manager.take_waiting()
    assert messages and not any("WATCHDOG" in message for message in messages)


def test_an_activated_socket_serves_from_before_the_start_through_every_change(awaiting, listening, io):
    awaiting.write_config({"io": io})
    early = awaiting.connect()
    early.send(request("GET", "/"))
    activate(awaiting, [("http", listening)]).wait_ready()
    assert early.read_response().status == 200
    early.close()

    awaiting.reload()
    assert awaiting.get().status == 200
    awaiting.reload({"workers": 2})
    assert awaiting.get().status == 200
    succeeds(awaiting.ctl("upgrade"))
    assert awaiting.get().status == 200
    awaiting.reload()
    assert awaiting.get().status == 200


def test_a_connection_made_between_two_daemons_waits_for_the_second(awaiting, listening):
    activate(awaiting, [("http", listening)]).wait_ready()
    succeeds(awaiting.ctl("quit"))
    assert awaiting.wait_exit() == 0
    client = awaiting.connect()
    client.send(request("GET", "/"))
    activate(awaiting, [("http", listening)]).wait_ready()
    assert client.read_response().status == 200


def test_a_listener_takes_every_socket_of_its_name_whatever_its_address(awaiting, listening, folder, cleanup):
    local = cleanup.enter_context(socket.create_server(str(folder / "http.sock"), family=socket.AF_UNIX))
    awaiting.write_config({"listeners": [{"address": f"127.0.0.1:{free_port()}", "name": "http"}]})
    activate(awaiting, [("http", listening), ("http", local)]).wait_ready()
    assert awaiting.get().status == 200
    with Client(folder / "http.sock") as client:
        assert client.ask("GET").status == 200
    succeeds(awaiting.ctl("quit"))
    assert (folder / "http.sock").is_socket(), "the file is systemd's"


def test_a_socket_of_another_name_goes_to_the_listener_with_its_address(awaiting, listening):
    activate(awaiting, [("proxyd.socket", listening)]).wait_ready()
    assert awaiting.get().status == 200


def test_a_socket_that_no_listener_takes_gives_a_warning(new_daemon, config, listening):
    daemon = activate(new_daemon(config), [("spare", listening)]).wait_ready()
    daemon.wait_for_log("'spare' from systemd.* is not served")
    assert daemon.get().status == 200


def test_a_socket_that_does_not_listen_is_refused_by_name(awaiting, cleanup):
    datagrams = cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    assert activate(awaiting, [("http", datagrams)]).wait_exit() == 1
    assert "'http' from systemd is not a listening stream socket" in awaiting.log()


def test_sockets_meant_for_another_process_are_left_alone(start_daemon, config):
    daemon = start_daemon(config, env={**os.environ, "LISTEN_FDS": "1", "LISTEN_PID": str(os.getpid())})
    assert daemon.get().status == 200


def confined():
    """A launcher that leaves only the unit's capabilities."""
    names = re.search(r"^CapabilityBoundingSet=(.*)", SERVICE.read_text(), re.MULTILINE)[1]
    kept = ",".join(name.lower().replace("cap_", "+") for name in names.split())
    return ["setpriv", "--no-new-privs", f"--bounding-set=-all,{kept}"]


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root and setpriv")
def test_the_units_capabilities_are_enough(start_daemon, config, io):
    settings = {"io": io, "user": "nobody", "log": {"slow_callback": "off"}}
    daemon = start_daemon({**config, **settings}, umask=0o027, launcher=confined())
    succeeds(daemon.ctl("upgrade"))
    daemon.reload()
    body = bytes(20 << 20)  # more than a worker keeps in memory
    assert daemon.ask("POST", body=body).status == 200
    assert "warn" not in daemon.log()
    succeeds(daemon.ctl("stop"))


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root and setpriv")
def test_the_units_capabilities_are_enough_for_certificates_and_a_change_of_user(new_daemon):
    port = free_port()
    daemon = new_daemon({"user": "nobody", "listeners": [{"address": f"127.0.0.1:{port}", "tls": "auto"}],
                         "routes": [{"host": "localhost", "respond": {"body": "hello"}}]})
    daemon.state_dir.mkdir(0o755)  # as StateDirectory= leaves it
    daemon.start(umask=0o027, launcher=confined())
    daemon.reload({"user": "daemon"})
    succeeds(daemon.ctl("certificates", "renew", "localhost"))
    with TLS_HTTP1.connect(port, daemon.state_dir / "certificates/local/root.pem") as client:
        assert client.get("/", host="localhost").body == b"hello"
    assert "[error]" not in daemon.log()
