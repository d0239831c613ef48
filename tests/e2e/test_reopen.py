"""`proxyctl reopen` and USR1."""
from signal import SIGUSR1

import pytest
from harness import descriptors, wait_until


@pytest.fixture
def daemon(start_daemon, folder):
    log = {"access": str(folder / "access.log"), "error": str(folder / "error.log")}
    return start_daemon({"routes": [{"respond": {"body": "hello"}}], "log": log})


def lines_in(folder, pattern):
    return [line for path in folder.glob(pattern) for line in path.read_text().splitlines()]


def test_every_process_moves_to_the_new_files_retired_workers_too(daemon, folder):
    client = daemon.connect()
    client.get("/before")
    daemon.reload({"workers": 2})
    for name in ("access.log", "error.log"):
        (folder / name).rename(folder / f"{name}.1")
    daemon.signal(SIGUSR1)
    wait_until(lambda: any("reopened" in line for line in lines_in(folder, "error.log")))
    client.get("/after")
    wait_until(lambda: any("/after" in line for line in lines_in(folder, "access.log")))
    assert not [name for name in descriptors(daemon.pid) if name.endswith(".1")]
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
    assert ["/before" in line for line in lines_in(folder, "access.log.1")] == [True]


def test_rotation_loses_no_line(daemon, folder):
    client = daemon.connect()
    for turn in range(10):
        for _ in range(50):
            client.get()
        (folder / "access.log").rename(folder / f"access.log.{turn}")
        assert daemon.ctl("reopen").returncode == 0
    client.close()
    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
    assert len(lines_in(folder, "access.log*")) == 500


def test_a_log_that_cannot_be_opened_is_named_and_the_old_one_stays(daemon, folder):
    (folder / "access.log").rename(folder / "access.log.1")
    (folder / "access.log").mkdir()
    result = daemon.ctl("reopen")
    assert result.returncode == 1 and "log.access" in result.stderr and "directory" in result.stderr
    daemon.get("/kept")
    wait_until(lambda: any("/kept" in line for line in lines_in(folder, "access.log.1")))
