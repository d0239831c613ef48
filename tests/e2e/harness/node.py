import subprocess

from .ports import free_port, is_listening
from .processes import kill_session
from .uvicorn import APPS
from .waiting import wait_until


class Node:
    """A script in apps/ under Node. It is given the port to listen on as its argument."""

    def __init__(self, script):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._process = subprocess.Popen(["node", APPS / script, str(self.port)], stdin=subprocess.DEVNULL,
                                         start_new_session=True)

    def wait_ready(self):
        wait_until(lambda: is_listening(self.port), "Node to listen")

    def close(self):
        kill_session(self._process)
