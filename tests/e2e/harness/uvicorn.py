import subprocess
import sys
from pathlib import Path

from .ports import free_port, is_listening
from .processes import kill_session
from .waiting import wait_until

APPS = Path(__file__).resolve().parents[1] / "apps"


class Uvicorn:
    """apps/live.py under uvicorn."""

    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        options = ["--host", "127.0.0.1", "--port", str(self.port), "--app-dir", APPS, "--ws", "wsproto",
                   "--lifespan", "off", "--log-level", "warning"]
        self._process = subprocess.Popen([sys.executable, "-m", "uvicorn", *options, "live:application"],
                                         stdin=subprocess.DEVNULL, start_new_session=True)

    def wait_ready(self):
        wait_until(lambda: is_listening(self.port), "uvicorn to listen")

    def close(self):
        kill_session(self._process)
