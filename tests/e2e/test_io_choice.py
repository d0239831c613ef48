"""Which kernel interface the workers use."""
import sys
from pathlib import Path

from harness import Mode, descriptors

WITHOUT_IO_URING = [sys.executable, "-I", Path(__file__).parent / "harness/without_io_uring.py"]


def config(io, backend):
    return Mode(io, "loop").config(backend.address)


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
