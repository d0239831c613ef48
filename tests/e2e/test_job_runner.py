"""The job runner's life: starts, reloads, upgrades, crashes and quits."""
import collections
import concurrent.futures
import contextlib
import os
import pwd
import threading
from pathlib import Path
from signal import SIGKILL, SIGSTOP, SIGTERM

import pytest
from harness import OWN_USER, PATIENCE, Gate, descriptors, echo, is_running, program, wait_until
from harness.jobs import job_status, jobs_config, submit, wait_for_state
from harness.processes import session_members

AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change users")


class Application:
    """Holds the jobs whose body is `long` until the gate opens, and counts deliveries by body."""

    def __init__(self):
        self.gate = Gate()
        self.bodies = []

    def __call__(self, peer, request):
        self.bodies.append(request.body)
        (self.gate if request.body == b"long" else echo)(peer, request)


@pytest.fixture
def app(start_backend):
    app = Application()
    app.address = start_backend(app).address
    yield app
    app.gate.open()


@pytest.fixture
def start(app, start_daemon, folder):
    """The daemon is started through the link `folder/proxyd`, so that a test can deploy another build."""
    def start(queue=(), **settings):
        (folder / "proxyd").symlink_to(program("proxyd"))
        config = jobs_config(app.address, {"consumers": 4, **dict(queue)}, **settings)
        return start_daemon(config, launcher=["sh", "-c", f'exec {folder}/proxyd "$@"'])
    return start


def runners(daemon):
    found = set()
    for pid in session_members(daemon.pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"proxyd: job runner"):
                found.add(pid)
    return found


def the_runner(daemon):
    return wait_until(lambda: len(found := runners(daemon)) == 1 and found.pop(), "exactly one job runner")


def store_holders(daemon):
    def holds(pid):
        with contextlib.suppress(OSError):
            return any(target.startswith(f"{daemon.state_dir}/jobs/") for target in descriptors(pid))
    return set(filter(holds, session_members(daemon.pid)))


def begin_long_job(daemon, app):
    job = submit(daemon, b"long")
    wait_until(lambda: app.gate.held, "the delivery to begin")
    return job


def upgrade(daemon):
    result = daemon.ctl("upgrade")
    assert result.returncode == 0, result.stderr


@contextlib.contextmanager
def submissions(daemon):
    """Submits throughout. Every request must get 202, and every job must be done in the end."""
    jobs, over = [], threading.Event()

    def stream():
        while len(jobs) < 5000 and not over.wait(0.02):
            jobs.append(submit(daemon, b"job %d" % len(jobs)))

    def see_progress():
        before = len(jobs)
        wait_until(lambda: len(jobs) > before + 2 or streaming.done(), "more jobs to be accepted")

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        streaming = pool.submit(stream)
        try:
            see_progress()
            yield
            see_progress()
        finally:
            over.set()
        streaming.result()
    for job in jobs:
        wait_for_state(daemon, job, "done")


def test_reloads_add_and_remove_the_runner(app, start_daemon):
    plain = {"jobs": None, "routes": [{"backend": "app"}]}
    daemon = start_daemon({**jobs_config(app.address), **plain})
    assert session_members(daemon.pid) == {daemon.pid, *daemon.worker_pids()}
    assert not (daemon.state_dir / "jobs").exists()
    sockets = map(str.split, Path("/proc/net/unix").read_text().splitlines())
    datagram_sockets = {f"socket:[{fields[6]}]" for fields in sockets if fields[4] == "0002"}
    assert not datagram_sockets & set(descriptors(daemon.pid))
    for _ in range(2):
        daemon.reload(jobs_config(app.address))
        assert len(runners(daemon)) == 1
        wait_for_state(daemon, submit(daemon), "done")
        daemon.reload(plain)
        wait_until(lambda: not runners(daemon), "the runner to go")
    assert (daemon.state_dir / "jobs").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP, SIGTERM], ids=["killed", "hung", "terminated"])
def test_a_lost_runner_loses_no_job_and_fails_no_request(start, number):
    daemon = start({"visibility_timeout": "2s"})
    with submissions(daemon):
        lost = the_runner(daemon)
        os.kill(lost, number)
        wait_until(lambda: not is_running(lost), "the runner to go")
    assert f"job runner {lost} " in daemon.log()


def test_a_long_delivery_finishes_once_across_reloads_and_upgrades(start, app):
    daemon = start(io="auto")
    first = the_runner(daemon)
    job = begin_long_job(daemon, app)
    with submissions(daemon):
        daemon.reload({"workers": 2})
        assert runners(daemon) == {first}
        for change in (lambda: daemon.reload({"io": "epoll"}), *[lambda: upgrade(daemon)] * 3):
            change()
            [holder] = wait_until(lambda: store_holders(daemon), "the store to be opened")
            assert holder != first
        status = daemon.status()
        assert is_running(first)
        assert not runners(daemon) & {entry["pid"] for entry in status["workers"] + status["retired"]}
    app.gate.open()
    assert wait_for_state(daemon, job, "done")["attempts"] == 1
    assert set(collections.Counter(app.bodies).values()) == {1}
    assert the_runner(daemon) != first


def test_drain_timeout_bounds_a_retired_runner(start, app):
    daemon = start(drain_timeout="200ms")
    first = the_runner(daemon)
    job = begin_long_job(daemon, app)
    daemon.reload({"io": "epoll"})
    daemon.wait_for_log(f"retired job runner {first}: drain_timeout has passed")
    wait_until(lambda: app.bodies.count(b"long") == 2, "the job to be delivered again")
    app.gate.open()
    wait_for_state(daemon, job, "done")


def test_a_build_whose_runner_crashes_fails_the_upgrade(start, folder):
    daemon = start()
    first = the_runner(daemon)
    # Its master starts a runner with arguments that are refused.
    broken = program("proxyd").read_bytes().replace(b"proxyd: job runner", b"proxyd: job\0runner")
    (folder / "proxyd").unlink()
    (folder / "proxyd").write_bytes(broken)
    (folder / "proxyd").chmod(0o755)
    with submissions(daemon):
        result = daemon.ctl("upgrade")
    assert result.returncode == 1 and "a new job runner exited" in result.stderr, result.stderr
    assert the_runner(daemon) == first


@AS_ROOT
def test_the_stores_follow_a_change_of_user(start, app, folder):
    daemon = start(user="nobody")
    job = begin_long_job(daemon, app)
    jobs, outsider = daemon.state_dir / "jobs", folder / "outsider"
    stores = list(jobs.iterdir())
    outsider.touch()
    (jobs / "soft").symlink_to(outsider)
    os.link(outsider, jobs / "hard")
    with submissions(daemon):
        daemon.reload({"user": "daemon"})
    app.gate.open()
    assert wait_for_state(daemon, job, "done")["attempts"] == 1
    uid = pwd.getpwnam("daemon").pw_uid
    assert {path.stat().st_uid for path in [jobs, *stores] if path.exists()} == {uid}
    assert outsider.stat().st_uid == 0
    status = Path(f"/proc/{the_runner(daemon)}/status").read_text()
    assert f"Uid:\t{uid}\t{uid}\t{uid}" in status and "CapEff:\t0000000000000000" in status

    assert daemon.ctl("quit").returncode == 0 and daemon.wait_exit() == 0
    daemon.write_config({"user": "nobody"})
    assert job_status(daemon.start(), job)["state"] == "done"


def test_a_linked_jobs_folder_is_refused_with_a_warning(app, new_daemon, folder):
    daemon = new_daemon(jobs_config(app.address, user=OWN_USER))
    daemon.state_dir.mkdir()
    (folder / "elsewhere").mkdir()
    (daemon.state_dir / "jobs").symlink_to(folder / "elsewhere")
    daemon.start().wait_for_log("queues stored in SQLite cannot take jobs")
    assert daemon.ask("POST", "/", body=b"job").status == 503
    assert not list((folder / "elsewhere").iterdir())


@pytest.mark.parametrize("retired", [False, True], ids=["current", "retired"])
def test_quit_waits_for_a_delivery(start, app, retired):
    daemon = start()
    job = begin_long_job(daemon, app)
    if retired:
        daemon.reload({"io": "epoll"})
    daemon.expect_new_workers()
    daemon.process.terminate()
    wait_until(lambda: session_members(daemon.pid) == {daemon.pid, *runners(daemon)}, "the workers to go")
    assert len(runners(daemon)) == 1 + retired
    app.gate.open()
    assert daemon.wait_exit() == 0
    assert job_status(daemon.start(), job)["state"] == "done"
    assert app.bodies == [b"long"]


@pytest.mark.parametrize("retired", [False, True], ids=["current", "retired"])
def test_a_delivery_cut_by_shutdown_timeout_is_made_at_the_next_start(start, app, retired):
    daemon = start({"visibility_timeout": f"{int(10 * PATIENCE)}s"}, shutdown_timeout="200ms")
    job = begin_long_job(daemon, app)
    if retired:
        daemon.reload({"io": "epoll"})
    result = daemon.ctl("quit")
    assert "shutdown_timeout has passed: cut 1 job delivery" in result.stdout + result.stderr
    assert daemon.wait_exit() == 0
    app.gate.open()
    wait_for_state(daemon.start(), job, "done")


def test_the_runner_exits_if_the_master_dies(start):
    daemon = start()
    runner = the_runner(daemon)
    daemon.signal(SIGKILL)
    wait_until(lambda: not is_running(runner), "the runner to exit")
