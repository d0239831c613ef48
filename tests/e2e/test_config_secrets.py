"""What is said of a config shows no value that came from the environment."""
import os

import pytest
from harness import run


@pytest.fixture
def environment(folder):
    (folder / "hunter2").write_text("not a folder")
    return {**os.environ, "WORD": "hunter2", "ABSENT": f"{folder}/Hunter2/deeper",
            "FILE": f"{folder}/hunter2"}


MISTAKES = [{"clients": {"max_body": "${env:WORD}"}},
            {"certificates": [{"cert": "${env:FILE}", "key": "${env:ABSENT}"}]},
            {"log": {"access": "${env:ABSENT}/access.log"}},
            {"listeners": ["unix:${env:ABSENT}/socket"]},
            {"user": "${env:WORD}", "log": {"error": "${env:FILE}/error.log"}}]


def expect_as_written(text):
    assert "${env:" in text and "hunter2" not in text.lower(), text


@pytest.mark.parametrize("changes", [*MISTAKES, {"control": "${env:FILE}/control"}])
def test_a_failed_start_shows_the_text_as_written(new_daemon, environment, changes):
    daemon = new_daemon({"routes": [{"respond": 200}], **changes})
    result = run("proxyd", "-c", daemon.config_path, env=environment)
    assert result.returncode != 0
    expect_as_written(result.stderr)


def test_a_check_and_a_reload_show_the_text_as_written(start_daemon, environment):
    daemon = start_daemon({"routes": [{"respond": 200}]}, env=environment)
    sound = daemon.config
    warned_of = {"state_dir": "${env:FILE}/state", "routes": [{"files": "${env:ABSENT}"}]}
    for changes in [*MISTAKES[:4], warned_of]:
        daemon.config = sound
        expect_as_written(daemon.reload(changes, check=False).stderr)
        expect_as_written(run("proxyd", "-t", "-c", daemon.config_path, env=environment).stderr)
    expect_as_written(daemon.log())
