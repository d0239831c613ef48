"""The folder that holds SQLite queues."""
from harness.jobs import jobs_config, submit, wait_for_state


def test_a_reload_while_state_dir_cannot_be_used_leaves_the_queues_open(start_daemon, start_backend):
    daemon = start_daemon(jobs_config(start_backend().address))
    before = submit(daemon)
    moved = daemon.state_dir.rename(daemon.folder / "moved")
    daemon.state_dir.touch()
    warnings = daemon.reload().stderr
    daemon.state_dir.unlink()
    moved.rename(daemon.state_dir)
    for job in (before, submit(daemon)):
        wait_for_state(daemon, job, "done")
    assert "jobs stay in the folder that is open" in warnings
