"""Which kernel interface the workers use."""
import resource
from pathlib import Path

import pytest
from harness import WITHOUT_IO_URING, Mode, descriptors, needs_root
from harness.load import lossless_wrk

ON_IO_URING = pytest.mark.parametrize("io", ["io_uring"], indirect=True)


def config(io, backend):
    return Mode(io, "loop").config(backend.address)


def lockable(limits):
    """A launcher with so many bytes of locked memory. `SOFT:` leaves the hard limit as it is."""
    return ["prlimit", f"--memlock={limits}"]


def io_of(daemon):
    """What the worker says it uses, once the kernel has confirmed it."""
    [worker] = daemon.status()["workers"]
    held = Path(f"/proc/{worker['pid']}/maps").read_text() + "".join(descriptors(worker["pid"]))
    assert ("[io_uring]" in held) == (worker["io"] == "io_uring")
    return worker["io"]


def test_a_named_interface_is_used(start_backend, start_daemon, io):
    assert io_of(start_daemon(config(io, start_backend()))) == io


def test_auto_prefers_io_uring(start_backend, start_daemon, io_uring_allowed):
    daemon = start_daemon(config("auto", start_backend()))
    assert io_of(daemon) == ("io_uring" if io_uring_allowed else "epoll")


def test_auto_falls_back_where_io_uring_is_denied_and_says_so(start_backend, start_daemon):
    daemon = start_daemon(config("auto", start_backend()), launcher=WITHOUT_IO_URING)
    assert io_of(daemon) == "epoll"
    assert daemon.get().status == 200
    daemon.wait_for_log("io_uring.*epoll|epoll.*io_uring")


def test_a_named_interface_never_falls_back(start_backend, new_daemon):
    daemon = new_daemon(config("io_uring", start_backend())).launch(launcher=WITHOUT_IO_URING)
    assert daemon.wait_exit() == 1
    assert "io_uring" in daemon.log()


@ON_IO_URING
def test_a_lack_of_locked_memory_is_named(start_backend, start_daemon, io):
    daemon = start_daemon(config("auto", start_backend()), launcher=lockable(0))
    if io_of(daemon) == io:
        pytest.skip("this kernel does not charge rings to locked memory")
    daemon.wait_for_log("epoll.*locked memory.*ulimit -l")
    refusal = daemon.reload({"io": io}, check=False)
    assert refusal.returncode == 1 and "ulimit -l" in refusal.stderr
    assert daemon.get().status == 200


@ON_IO_URING
def test_the_soft_limit_on_locked_memory_is_raised(start_backend, start_daemon, io):
    daemon = start_daemon(config(io, start_backend()), launcher=lockable("0:"))
    assert io_of(daemon) == io


@needs_root
@ON_IO_URING
@pytest.mark.parametrize("user, pages", [("bin", 256), ("sys", 80)])
def test_old_and_new_workers_share_scarce_locked_memory(start_daemon, io, user, pages):
    # The kernel counts by user, so each case has one that nothing else runs as.
    settings = {"io": io, "workers": 8, "user": user, "routes": [{"respond": {"body": "hello"}}]}
    daemon = start_daemon(settings, launcher=lockable(pages * resource.getpagesize()))
    with lossless_wrk(daemon, 400):
        upgrade = daemon.ctl("upgrade")
        assert upgrade.returncode == 0, upgrade.stderr
    assert [worker["io"] for worker in daemon.status()["workers"]] == [io] * 8
