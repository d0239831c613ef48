"""A real uWSGI."""
import subprocess

from .ports import free_port, is_listening
from .processes import kill_session
from .uvicorn import APPS
from .waiting import wait_until


class Uwsgi:
    """apps/probe.py in `children` processes, at `address` and `unix_address`. `options` go to uWSGI."""
    protocol = "uwsgi"

    def __init__(self, folder, children=2, options=("--buffer-size", "65535")):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.unix_address = f"unix:{folder}/uwsgi.sock"
        self._children = children
        self._log = folder / "uwsgi.log"
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                ["uwsgi-core", "--plugin", "python3", "--master", "--processes", str(children), "--need-app",
                 "--socket", self.address, "--socket", folder / "uwsgi.sock", "--chmod-socket=666",
                 "--wsgi-file", APPS / "probe.py", "--disable-logging", *options],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def wait_ready(self):
        def ready():
            log = self._log.read_text(errors="replace")
            assert self._process.poll() is None, log
            return f"spawned uWSGI worker {self._children} " in log and is_listening(self.port)

        wait_until(ready, "uWSGI to start its workers")

    def close(self):
        kill_session(self._process)
