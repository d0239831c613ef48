"""A real PHP-FPM, and folders of scripts for it."""
import json
import os
import shutil
import subprocess
from pathlib import Path

from .ports import free_port, is_listening
from .processes import kill_session
from .uvicorn import APPS
from .waiting import wait_until

BORROWED = Path(__file__).resolve().parents[3] / "build/borrowed"
PROBE = APPS / "probe.php"
SECRET = b"the database password"
# Reports how it was run. A response that has SECRET in it has given the source away.
SCRIPT = f"<?php /* {SECRET.decode()} */ require '{PROBE}';"

# With no limit on extensions, FPM runs whatever file it is told to, so only proxyd protects an upload.
_POOL = """
[{name}]
listen = {listen}
listen.mode = 0666
pm = static
pm.max_children = {children}
ping.path = /ping
security.limit_extensions =
"""
_SETTINGS = ["display_errors=0", "log_errors=1", "post_max_size=64M", "upload_max_filesize=64M",
             "date.timezone=UTC"]


class Fpm:
    """Two pools of `children` each, at `address` and `unix_address`. It reads no php.ini."""
    protocol = "fastcgi"

    def __init__(self, folder, children=2, extensions=()):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._socket = folder / "fpm.sock"
        self.unix_address = f"unix:{self._socket}"
        self._log = folder / "fpm.log"
        self._log.touch()
        pools = [_POOL.format(name=name, listen=listen, children=children)
                 for name, listen in (("unix", self._socket), ("tcp", self.address))]
        (folder / "fpm.conf").write_text(f"[global]\nerror_log = {self._log}\n{''.join(pools)}")
        program = shutil.which("php-fpm8.2", path=f"{os.environ['PATH']}:/usr/sbin:{BORROWED}/usr/sbin")
        assert program, "there is no php-fpm8.2; ./dev test fetches it"
        settings = [*_SETTINGS, f"upload_tmp_dir={folder}", f"session.save_path={folder}",
                    *(f"extension={name}" for name in extensions)]
        self._process = subprocess.Popen(
            [program, "--nodaemonize", "--allow-to-run-as-root", "--no-php-ini", "--fpm-config",
             folder / "fpm.conf", *(f"-d{setting}" for setting in settings)],
            stdin=subprocess.DEVNULL, start_new_session=True)

    def wait_ready(self):
        def ready():
            assert self._process.poll() is None, self._log.read_text()
            return self._socket.exists() and is_listening(self.port)

        wait_until(ready, "FPM to listen")

    def close(self):
        kill_session(self._process)


def write_tree(root, scripts=(), files=()):
    """Each of `scripts` holds SCRIPT, whatever its extension, and each of `files` holds its own name."""
    for name, text in [*((name, SCRIPT) for name in scripts), *((name, name) for name in files)]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def report(reply):
    """What probe.php or probe.py says: its `variables` and `pid`, and the body's `size` and `sha256`."""
    assert reply.status == 200 and "X-Probe" in reply, (reply, reply.body[:200])
    return json.loads(reply.body)


def outcome(reply, root):
    """`ran NAME` for the script under `root` that ran, `sent NAME` for a file, or else the status."""
    assert SECRET not in reply.body, "the source was served"
    if "X-Probe" in reply:
        return f"ran {Path(report(reply)['file']).relative_to(root)}"
    return f"sent {reply.body.decode()}" if reply.status == 200 else reply.status


def check_outcomes(client, root, expected, method="GET", fields=()):
    """`expected` maps each target to its outcome. `client` may be a daemon."""
    found = {target: outcome(client.ask(method, target, fields), root) for target in expected}
    assert found == expected
