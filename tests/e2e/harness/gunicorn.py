import subprocess
import sys
from pathlib import Path

from .client import Client
from .ports import free_port, is_listening
from .processes import kill_session
from .uvicorn import APPS
from .waiting import wait_until

TOOLS = Path(__file__).resolve().parents[3] / "tools"


class Gunicorn:
    """The demo application, or the module `app` in apps/, under gunicorn. `options` go to gunicorn."""

    def __init__(self, *options, app="demo_app"):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        folders = f"{TOOLS},{APPS}"
        command = [sys.executable, "-m", "gunicorn", "--bind", self.address, "--pythonpath", folders]
        self._process = subprocess.Popen([*command, *options, f"{app}:application"], stdin=subprocess.DEVNULL,
                                         start_new_session=True)

    def wait_ready(self):
        wait_until(lambda: is_listening(self.port), "gunicorn to listen")
        with Client(self.port) as client:
            assert client.get().status == 200

    def close(self):
        kill_session(self._process)
