"""`shutdown_delay`."""
from signal import SIGTERM

from harness import is_listening, wait_until

ROUTES = [{"path": "/ready", "ready": True}, {"respond": {"body": "hello"}}]


def test_during_the_delay_every_worker_serves_and_says_that_it_is_not_ready(start_daemon):
    daemon = start_daemon({"routes": ROUTES, "workers": 2, "shutdown_delay": "1h"})
    assert daemon.get("/ready").status == 200
    daemon.signal(SIGTERM)
    wait_until(lambda: daemon.status()["state"] == "quitting")
    daemon.replace_worker(daemon.worker_pids()[0])
    assert {daemon.get("/ready").status for _ in range(40)} == {503}
    assert {daemon.get().body for _ in range(40)} == {b"hello"}
    assert "quitting" in daemon.ctl("reload").stderr and "quitting" in daemon.ctl("upgrade").stderr
    assert daemon.ctl("reopen").returncode == 0
    daemon.signal(SIGTERM)
    assert daemon.wait_exit() == 0


def test_the_listeners_close_once_the_delay_is_over(start_daemon):
    daemon = start_daemon({"routes": ROUTES, "shutdown_delay": "200ms"})
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
    assert "after shutdown_delay" in daemon.log() and not is_listening(daemon.port)
