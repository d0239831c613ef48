"""proxyctl top, in tmux."""
import os
import re
import shlex
import shutil
import subprocess
from signal import SIGCONT, SIGSTOP

import pytest
from harness import Gate, free_port, program, replies, request, response, run, wait_until

LOCAL = {"routes": [{"respond": {"body": "ok"}}]}


class Screen:
    """A tmux of its own, which runs top and then shows its exit status."""

    def __init__(self, folder, control, variables):
        self.socket = folder / "tmux.sock"
        top = shlex.join(["env", *variables, str(program("proxyctl")), "-s", str(control), "top"])
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c",
                  f"trap : INT; {top}; echo exit=$?; read line")

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words], check=True,
                              capture_output=True, encoding="utf-8").stdout

    def close(self):
        """A leak check can spin for ever if the terminal hangs up during it, so top quits first."""
        self.tmux("send-keys", "q")
        try:
            self.wait_for("exit=")
        finally:
            self.tmux("kill-server")

    def text(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, pattern, meanwhile=lambda: None):
        try:
            wait_until(lambda: (meanwhile(), re.search(pattern, self.text()))[1], repr(pattern))
        finally:
            print(self.text())

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))


@pytest.fixture
def open_top(cleanup, folder):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")

    def open_screen(control, *variables):
        screen = Screen(folder, control, ["LC_ALL=C.UTF-8", *variables])
        cleanup.callback(screen.close)
        return screen
    return open_screen


def test_it_shows_rates_slots_queues_and_errors(start_backend, start_daemon, open_top):
    app = {"servers": [start_backend(Gate()).address], "slots": 1, "queue": {"size": 2, "timeout": "60s"}}
    daemon = start_daemon({"backends": {"app": app}, "routes": [{"backend": "app"}]})
    for _ in range(3):
        daemon.connect().send(request())
    screen = open_top(daemon.control)
    screen.wait_for(r"app +1/1 .* 1/1 +2 ")
    screen.wait_for(r"(?s)Requests +[1-9][\d.k]*/s[^\n]*█.*queue_full", lambda: daemon.get("/"))
    assert str(daemon.worker_pids()[0]) in screen.text() and "cache" not in screen.text().lower()
    screen.tmux("send-keys", "q")
    screen.wait_for(r"\Aexit=0")


def test_it_shows_a_failing_server_with_its_last_error(start_daemon, open_top):
    app = {"servers": [address := f"127.0.0.1:{free_port()}"], "retries": 0}
    daemon = start_daemon({"backends": {"app": app}, "routes": [{"backend": "app"}]})
    assert daemon.get().status == 502
    open_top(daemon.control).wait_for(rf"(?s)app +0/1 .*{address} +failing +\d+s  app: cannot connect")


def test_it_shows_job_queues(start_backend, start_daemon, open_top):
    gate = Gate()
    queues = {"mail": {"backend": start_backend(gate).address, "consumers": 1}}
    daemon = start_daemon({"jobs": queues, "routes": [{"job": "mail"}]})
    for _ in range(3):
        daemon.ask("POST", "/", body=b"x")
    open_top(daemon.control).wait_for(r"JOBS +RUNNING .*\nmail +1 +0 +0 +\d+s +2 ")
    gate.open()


def test_it_shows_the_caches_hits_and_reasons(start_backend, start_daemon, open_top):
    backend = start_backend(replies(response(b"page", {"Cache-Control": "max-age=600"})))
    daemon = start_daemon({"cache": {"disk": "off"}, "routes": [{"backend": backend.address, "cache": True}]})
    daemon.get("/")
    open_top(daemon.control).wait_for(
        r"(?s)Cache hits +100% .*\ncached +1 +memory +\d.* disk +off +evicted 0/s\n"
        r".*\nCACHE +TOTAL +PER S *\nfresh +\d+ +[1-9].*\nuri_miss +1 +0 ", lambda: daemon.get("/"))


def test_it_fits_any_size_and_keeps_to_ascii_in_the_c_locale(start_daemon, open_top):
    daemon = start_daemon(LOCAL)
    screen = open_top(daemon.control, "LC_ALL=C")
    screen.wait_for("Requests .*#", lambda: daemon.get("/"))
    assert screen.text().isascii()
    screen.resize(2, 2)
    screen.wait_for(r"\Ap~\nRe")
    screen.resize(150, 40)
    screen.wait_for(r"\A.{143}q quits")
    screen.tmux("send-keys", "C-c")
    screen.wait_for("exit=0")


def test_it_waits_for_a_daemon_that_has_gone_or_hangs(start_daemon, open_top):
    daemon = start_daemon(LOCAL)
    screen = open_top(daemon.control)
    screen.wait_for(f"proxyd {daemon.pid} ")
    assert daemon.ctl("quit").returncode == 0
    screen.wait_for("proxyd is not running")
    daemon.start()
    screen.wait_for(f"proxyd {daemon.pid} .*\nRequests")
    os.kill(daemon.pid, SIGSTOP)
    try:
        screen.wait_for("waiting for the daemon")
        screen.tmux("send-keys", "q")
        screen.wait_for("exit=0")
    finally:
        os.kill(daemon.pid, SIGCONT)


def test_without_a_daemon_it_names_the_socket(folder, open_top):
    open_top(folder / "none.sock").wait_for(r"not running.*none\.sock\nexit=1")


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_it_refuses_a_terminal_that_it_cannot_draw_on(folder, open_top, kind):
    open_top(folder / "none.sock", f"TERM={kind}").wait_for(f"TERM is {kind}\nexit=1")


def test_it_needs_a_terminal(folder):
    result = run("proxyctl", "-s", folder / "none.sock", "top")
    assert (result.returncode, result.stdout) == (1, "")
    assert "needs a terminal" in result.stderr


def test_a_store_that_refuses_jobs_is_marked(start_daemon, start_redis, open_top):
    queue = {"backend": f"127.0.0.1:{free_port()}", "store": start_redis(appendonly="no").url}
    daemon = start_daemon({"jobs": {"work": queue}, "routes": [{"job": "work"}]})
    open_top(daemon.control).wait_for(r"refusing: work.*\n +the server does not persist its data")
