"""Limits on the config, each at its last good value and one past it."""
import contextlib
import json
import os

import pytest
from harness import run

MIB = 1 << 20
SMALLEST = {"listeners": ["127.0.0.1:8080"], "routes": [{"respond": 200}]}
QUEUE = {"backend": "127.0.0.1:8000"}


def with_keys(**keys):
    return json.dumps(SMALLEST | keys) + "\n"


def of_size(_folder, size):
    return with_keys().ljust(size - 1) + "\n"


def with_depth(_folder, depth):
    return with_keys(**{"x-deep": json.loads("[" * (depth - 1) + "]" * (depth - 1))})


def with_included_files(folder, count):
    (folder / "empty").touch()
    for number in range(count):
        with contextlib.suppress(FileExistsError):
            os.link(folder / "empty", f"{folder}/{number}.part")
    return with_keys(include="*.part")


def with_included_bytes(folder, size):
    (folder / "a.part").write_text("\n" * 100)
    (folder / "b.part").write_text("\n".rjust(size - 100))
    return with_keys(include="*.part")


def with_error_page(folder, size):
    (folder / "page.html").write_bytes(b"x" * size)
    return with_keys(route_defaults={"error_pages": {"502": "page.html"}})


# Each has its limit, words of the refusal, and a config that measures so much.
CONFIGS = {
    "file": (16 * MIB, "16 MiB", of_size),
    "depth": (64, "nest more than 64", with_depth),
    "included files": (20_000, "20000 files", with_included_files),
    "included bytes": (16 * MIB, "16 MiB", with_included_bytes),
    "named file": (16 * MIB, "16 MiB in one file", with_error_page),
    "servers": (256, "256 servers at most", lambda _, count: with_keys(
        backends={"app": [f"127.0.0.1:{8000 + number}" for number in range(count)]})),
    "backend name": (128, "up to 128", lambda _, size: with_keys(backends={"a" * size: "127.0.0.1:8000"})),
    "queues": (256, "256 queues at most", lambda _, count: with_keys(
        jobs={f"q{number}": QUEUE for number in range(count)})),
    "queue name": (64, "up to 64", lambda _, size: with_keys(jobs={"a" * size: QUEUE})),
    "socket path": (107, "107", lambda _, size: with_keys(control="/".ljust(size, "a"))),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_a_config(folder, case):
    def check(amount):
        (folder / "proxyd.yaml").write_text(make(folder, amount))
        return run("proxyd", "-t", "-c", folder / "proxyd.yaml")

    limit, words, make = CONFIGS[case]
    accepted, refused = check(limit), check(limit + 1)
    assert accepted.returncode == 0, accepted.stderr
    assert refused.returncode == 1 and words in refused.stderr


def test_the_files_that_a_config_names_have_a_limit_in_all(folder):
    pages = {400 + number: f"{number}.html" for number in range(17)}
    for name in pages.values():
        with open(folder / name, "wb") as page:
            page.truncate(1 if name == "16.html" else 16 * MIB)
    (folder / "proxyd.yaml").write_text(with_keys(route_defaults={"error_pages": pages}))
    refused = run("proxyd", "-t", "-c", folder / "proxyd.yaml")
    assert refused.returncode == 1 and refused.stderr.count("is too large") == 1
    assert "16.html is too large" in refused.stderr
