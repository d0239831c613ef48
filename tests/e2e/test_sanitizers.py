"""A sanitized run is clean only if a report would have been seen."""
import os
import subprocess
from signal import SIGSEGV

import pytest
from harness import PATIENCE, SANITIZED, is_running, program, wait_until
from harness.processes import kill_session

pytestmark = pytest.mark.skipif(not SANITIZED, reason="needs a sanitized build")


@pytest.mark.parametrize("sanitizer, defect, report", [
    ("address", "overrun", "heap-buffer-overflow"),
    ("address", "leak", "detected memory leaks"),
    ("undefined", "overflow", "signed integer overflow"),
    ("thread", "race", "data race"),
])
def test_each_kind_of_report_fails_a_test(sanitizer_reports, sanitizer, defect, report):
    if sanitizer not in os.environ["PROXYD_SANITIZE"]:
        pytest.skip("for another sanitizer")
    subprocess.run([program("defects"), defect], stderr=subprocess.DEVNULL, timeout=PATIENCE)
    with pytest.raises(AssertionError, match=report):
        sanitizer_reports.check()


def test_reports_arrive_from_a_worker_and_from_the_master(start_backend, start_daemon, sanitizer_reports):
    daemon = start_daemon({"routes": [{"backend": start_backend().address}]}, stderr=subprocess.DEVNULL)
    for pid in (*daemon.worker_pids(), daemon.pid):
        daemon.kill_worker(pid, SIGSEGV)
        wait_until(lambda: not is_running(pid), "the process to end")
        with pytest.raises(AssertionError, match=rf"(?s)report\.{pid}:.*Sanitizer: SEGV"):
            sanitizer_reports.check()
    kill_session(daemon.process)
    daemon.process = None
