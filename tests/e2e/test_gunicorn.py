"""The main job, with real programs on both sides."""
import hashlib
import random
import re
import subprocess

import pytest
from harness import PATIENCE


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def curl(*arguments, **options):
    return output_of("curl", "--disable", "--noproxy", "*", "--fail", "-sS", *arguments, **options)


@pytest.mark.parametrize("worker", ["sync", "gthread"])
def test_curl_and_wrk(start_gunicorn, start_proxy, worker):
    proxy = start_proxy(start_gunicorn("--worker-class", worker), workers=2)

    assert "X-Forwarded-For: 127.0.0.1\n" in curl("-H", "X_Forwarded_For: 10.0.0.1", proxy.url)

    body = random.Random(1).randbytes(3_000_000)
    answer = curl("--upload-file", "-", f"{proxy.url}/upload", input=body)  # chunked, after Expect
    assert answer.split() == [str(len(body)), hashlib.sha256(body).hexdigest()]

    report = output_of("wrk", "-t1", "-c16", "-d1s", f"--timeout={PATIENCE}s", proxy.url)
    assert int(re.search(r"(\d+) requests in", report)[1]) > 0
    assert "Socket errors" not in report and "Non-2xx" not in report, report
