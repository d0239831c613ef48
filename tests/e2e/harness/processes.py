"""What /proc says of the processes that a test started."""
import contextlib
import os
import signal
from pathlib import Path

from .waiting import wait_until


def _stat(pid):
    """The fields after the name, or none if the process has ended.

    A zombie counts as running while it has other threads, since those keep its sockets and locks open.
    """
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []
    return [] if fields[:1] == ["Z"] and int(fields[17]) <= 1 else fields


def is_running(pid):
    return bool(_stat(pid))


def is_stopped(pid):
    return _stat(pid)[:1] == ["T"]


def session_members(leader):
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid for pid in pids if _stat(pid)[3:4] == [str(leader)]}


def kill_session(process):
    """Ends a process that was started in a session of its own, and all that it started."""
    def none_left():
        members = session_members(process.pid)
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not members

    # The whole group dies at once. A child that saw its master die first would begin to exit, and
    # LeakSanitizer complains if it is killed during its check.
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    wait_until(none_left, "killed processes to end")
    process.wait()


def descriptors(pid):
    """What each open descriptor names, such as `socket:[123]` or a path."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


def _status_bytes(pid, name):
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{name}:")[2].split()[0]) * 1024


def anonymous_rss(pid):
    """Resident memory in bytes that is neither shared nor a file's."""
    return _status_bytes(pid, "RssAnon")


def peak_rss(pid):
    """Peak resident memory, in bytes."""
    return _status_bytes(pid, "VmHWM")


def peak_data(pid):
    """Peak resident memory in bytes, without the program's code, which is paged in on first use."""
    return peak_rss(pid) - _status_bytes(pid, "RssFile")


def cpu_seconds(pid):
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")
