"""A 202 means that the job is on the disk, and a store that cannot promise that gives 503."""
import contextlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import PATIENCE, free_port, program, replies, response, wait_until
from harness.jobs import job_status, jobs_config, submit, wait_for_state

VERSION_1 = Path(__file__).resolve().parents[1] / "fixtures/jobs-v1.sqlite"


class Disk:
    """Drives tests/shims/faulty_disk.cpp, from a folder that the runner's user can reach."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "syncs").touch()
        (folder / "syncs").chmod(0o666)
        self.env = {**os.environ, "FAULTY_DISK": str(folder),
                    "LD_PRELOAD": str(shutil.copy(program("faulty_disk.so"), folder))}

    def syncs(self):
        return (self.folder / "syncs").stat().st_size

    @contextlib.contextmanager
    def fault(self, name):
        (self.folder / name).touch()
        try:
            yield
        finally:
            (self.folder / name).unlink()


@pytest.fixture
def disk(folder):
    return Disk(folder)


def config(server=None, **queue):
    """Unless it is given, the backend is down, so that jobs wait."""
    routes = [{"path": "/other", "respond": {"status": 200}}, {"job": "work"}]
    return jobs_config(server or f"127.0.0.1:{free_port()}", queue, routes=routes)


def store_of(daemon):
    return daemon.state_dir / "jobs/work.sqlite"


def start_on(daemon, contents):
    """Lets the daemon make its folder, and starts it again with `contents` as its store."""
    submit(daemon.start())
    daemon.process.terminate()
    assert daemon.wait_exit() == 0
    store_of(daemon).write_bytes(contents)
    return daemon.start()


def post(daemon):
    return daemon.ask("POST", "/", (), b"job")


def assert_only_jobs_are_refused(daemon, cause):
    answer = post(daemon)
    assert answer.status == 503 and "Retry-After" in answer
    daemon.wait_for_log(f"work.sqlite: .*{cause}")
    assert daemon.get("/other").status == 200


def wait_for_recovery(daemon):
    wait_until(lambda: post(daemon).status == 202, "jobs to be accepted again")


def test_202_waits_for_a_sync_that_many_share(start_daemon, start_backend, disk):
    silent = start_backend(accepting=False)
    daemon = start_daemon(config(silent.address, consumers=1, timeout="3s"), env=disk.env)
    wait_for_state(daemon, submit(daemon), "running")
    clients = [daemon.connect() for _ in range(100)]
    with disk.fault("hold"):
        before = disk.syncs()
        for client in clients:
            client.begin("POST", "/", (), b"job")
        wait_until(lambda: disk.syncs() > before, "a sync to begin")
        assert daemon.get("/other").status == 200
        assert not clients[0].has_input(within=0.3)
        assert not any(client.has_input() for client in clients)
    assert [client.read_response().status for client in clients] == [202] * 100
    assert disk.syncs() - before <= 20


def test_a_queue_that_is_not_durable_waits_for_no_sync(start_daemon, disk):
    daemon = start_daemon(config(durable=False), env=disk.env)
    submit(daemon)
    with disk.fault("fail"):
        submit(daemon)
        daemon.reload({"jobs": {"work": {"durable": True}}})
        assert post(daemon).status == 503


def test_a_sync_that_hangs_gives_503_at_the_time_limit(start_daemon, disk):
    daemon = start_daemon(config(), env=disk.env)
    submit(daemon)
    with disk.fault("hold"):
        client = daemon.connect().begin("POST", body=b"job")
        assert client.has_input(within=2 * PATIENCE) and client.read_response().status == 503
    submit(daemon)


@pytest.mark.parametrize("fault, cause", [("fail", "cannot sync"), ("full", "the disk is full")])
def test_a_failing_disk_gives_503_until_it_works_again(start_daemon, disk, fault, cause):
    daemon = start_daemon(config(), env=disk.env)
    earlier = submit(daemon)
    with disk.fault(fault):
        for _ in range(3):
            assert_only_jobs_are_refused(daemon, cause)
    wait_for_recovery(daemon)
    assert job_status(daemon, earlier)["state"] in ("queued", "running")


def newer_store(folder):
    path = shutil.copy(VERSION_1, folder)
    with contextlib.closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA user_version = 2")
    return Path(path).read_bytes()


@pytest.mark.parametrize("make, cause", [
    (lambda _: b"", "damaged"),
    (lambda _: VERSION_1.read_bytes()[:8192], "damaged"),
    (newer_store, "version 2, which is newer"),
], ids=["empty", "truncated", "newer"])
def test_a_store_that_cannot_be_used_is_left_alone_until_it_is_restored(new_daemon, folder, make, cause):
    contents = make(folder)
    daemon = start_on(new_daemon(config(keep="off")), contents)
    assert_only_jobs_are_refused(daemon, cause)
    assert store_of(daemon).read_bytes() == contents
    store_of(daemon).write_bytes(VERSION_1.read_bytes())
    wait_for_recovery(daemon)
    assert job_status(daemon, "4" * 32)["state"] == "dead"


def test_a_deleted_store_is_replaced_only_once_its_lock_is_deleted(start_daemon):
    daemon = start_daemon(config())
    job = submit(daemon)
    for path in (store_of(daemon), store_of(daemon).with_suffix(".sqlite-wal")):
        path.unlink()
    assert_only_jobs_are_refused(daemon, "work.lock to start empty")
    assert daemon.get(f"/_jobs/{job}").status == 503
    daemon.wait_for_log(r"GET /_jobs/[0-9a-f]{8}\.\.\.")
    assert job not in daemon.log()
    store_of(daemon).with_suffix(".lock").unlink()
    wait_for_recovery(daemon)


def test_a_reload_warns_that_the_whole_folder_has_gone(start_daemon):
    daemon = start_daemon(config())
    submit(daemon)
    assert "removed or replaced" not in daemon.reload().stderr
    store_of(daemon).parent.rename(daemon.state_dir / "elsewhere")
    assert "jobs was removed or replaced" in daemon.reload().stderr


def test_a_missing_request_fails_only_its_own_job(new_daemon, start_backend, folder):
    path = shutil.copy(VERSION_1, folder)
    broken = "1" * 32
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        store.execute("DELETE FROM requests WHERE job = (SELECT number FROM jobs WHERE id = ?)", [broken])
    daemon = start_on(new_daemon(config(start_backend().address)), Path(path).read_bytes())
    assert "damaged" in wait_for_state(daemon, broken, "dead")["error"]
    wait_for_state(daemon, "2" * 32, "done")
    assert daemon.ctl("jobs", "purge", broken).returncode == 0
    assert daemon.get(f"/_jobs/{broken}").status == 404


def test_a_version_1_store_is_delivered_and_replayed(new_daemon, start_backend):
    backend = start_backend()
    daemon = start_on(new_daemon(config(backend.address, keep="off")), VERSION_1.read_bytes())
    for job_id in ("1" * 32, "2" * 32):
        wait_for_state(daemon, job_id, "done")
    assert {b"queued body", b"running body"} <= {request.body for request in backend.requests}
    result = daemon.get(f"/_jobs/{'3' * 32}/result")
    assert (result.status, result["Content-Type"], result.body) == (201, "text/plain", b"the answer")
    again = daemon.ask("POST", "/done", [("Idempotency-Key", "first")], b"done body")
    assert json.loads(again.body)["id"] == "3" * 32


def test_the_files_are_private(start_daemon):
    daemon = start_daemon(config(), umask=0)
    submit(daemon)
    folder = store_of(daemon).parent
    assert folder.stat().st_mode & 0o077 == 0
    assert {path.name: path.stat().st_mode & 0o777 for path in folder.glob("work.*")} == {
        "work.sqlite": 0o600, "work.sqlite-wal": 0o600, "work.lock": 0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the job runner as another user")
def test_the_runner_need_not_be_able_to_walk_to_its_folder(start_daemon, folder):
    folder.chmod(0o700)
    daemon = start_daemon({**config(), "state_dir": str(folder / "state")})
    submit(daemon)
    assert (folder / "state/jobs/work.sqlite").stat().st_uid != 0


def test_a_finished_jobs_request_is_wiped_from_the_file(start_backend, start_daemon):
    proxy = start_daemon(jobs_config(start_backend(replies(response())).address))
    wait_for_state(proxy, submit(proxy, b"a secret" * 10_000), "done")
    assert proxy.ctl("quit").returncode == 0 and proxy.wait_exit() == 0
    files = list((proxy.state_dir / "jobs").iterdir())
    assert files and not any(b"a secret" in path.read_bytes() for path in files)
