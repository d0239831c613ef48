"""`proxyd -T`."""
import os
import re
from pathlib import Path

import pytest
from harness import run
from harness.certificates import Authority

CONF = Path(__file__).resolve().parents[2] / "conf"


def causes(warnings):
    return sorted(re.sub(r"^warning: \S+:\d+:\d+: |line \d+", "", line) for line in warnings.splitlines())


@pytest.mark.parametrize("path", sorted(CONF.rglob("*.yaml")), ids=lambda path: path.stem)
def test_the_dump_of_each_example_loads_with_the_same_warnings(path, folder):
    first = run("proxyd", "-T", "-c", path)
    assert first.returncode == 0 and first.stderr == run("proxyd", "-t", "-c", path).stderr
    # The dump goes in another folder, so that folder needs whatever relative paths name.
    for neighbour in path.parent.iterdir():
        (folder / neighbour.name).symlink_to(neighbour)
    (folder / "dump.yaml").write_text(first.stdout)
    second = run("proxyd", "--dump", "-c", folder / "dump.yaml")
    assert second.returncode == 0, second.stderr
    assert causes(second.stderr) == causes(first.stderr.replace(str(path.parent), str(folder)))
    assert second.stdout.split("\n", 1)[1] == first.stdout.split("\n", 1)[1]


def test_a_daemon_behaves_the_same_with_the_dump(new_daemon, folder):
    (folder / "more.yaml").write_text("""routes:
      - {when: {$arg_a: "true"}, respond: {body: "caf\\u00e9\\u200b\\t'\\"\\\\\\n"}}
      - {when: {$arg_a: true}, respond: {body: "${env:DUMP_BODY}"}, response_headers: {set: {X-B: b}}}""")
    daemon = new_daemon({"include": str(folder / "more.yaml"), "routes": [{"respond": 404}],
                         "route_defaults": {"response_headers": {"set": {"X-A": "a"}}}})
    env = {**os.environ, "DUMP_BODY": "from-the-environment"}
    dump = run("proxyd", "-T", "-c", daemon.config_path, env=env).stdout
    assert "from-the-environment" not in dump and "include" not in dump
    daemon.config_path.write_text(dump)
    daemon.start(env=env)
    assert daemon.get("/?a=true").body.decode() == "caf\u00e9\u200b\t'\"\\\n"
    other = daemon.get("/?a=1")
    assert (other.body, other["X-A"], other["X-B"]) == (b"from-the-environment", "a", "b")
    assert daemon.get("/").status == 404


def test_a_key_file_is_named_but_not_printed(new_daemon, folder):
    certificate = Authority(folder).issue("a.test")
    daemon = new_daemon({"listeners": [{"address": ":443", "tls": True}], "routes": [{"respond": 200}],
                         "certificates": certificate.entry()})
    dump = run("proxyd", "-T", "-c", daemon.config_path).stdout
    assert str(certificate.key) in dump and "min_version" in dump
    assert not any(line in dump for line in certificate.key.read_text().splitlines())


def test_flags_become_a_file(folder):
    result = run("proxyd", "-T", "--listen", ":8080", "--to", "127.0.0.1:8000", "--workers", "3", cwd=folder)
    assert (result.returncode, result.stderr) == (0, "")
    assert "\nworkers: 3\n" in result.stdout and "address: 127.0.0.1:8000\n" in result.stdout
    (folder / "dump.yaml").write_text(result.stdout)
    check = run("proxyd", "-t", "-c", folder / "dump.yaml")
    assert (check.returncode, check.stderr) == (0, "")


def test_a_mistake_prints_no_config(folder):
    (folder / "bad.yaml").write_text("listeners: ':80'\nroutes: [{respnd: 200}]\n")
    result = run("proxyd", "-T", "-c", folder / "bad.yaml")
    assert (result.returncode, result.stdout) == (1, "") and "respnd" in result.stderr
    assert run("proxyd", "-T", "--listen", ":80").returncode == 2
