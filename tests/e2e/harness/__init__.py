"""Real sockets and processes for end-to-end tests. The fixtures that own them are in conftest.py."""
from .backend import Backend, Gate, Peer, echo, replies, response
from .client import Client, chunked, request
from .daemon import LOOP_DISPATCH, OWN_USER, WITHOUT_IO_URING, Daemon, Mode, needs_root, program, run
from .gunicorn import Gunicorn
from .node import Node
from .ports import free_port, is_listening
from .processes import anonymous_rss, cpu_seconds, descriptors, is_running, peak_data, peak_rss
from .protocols import EVERY_PROTOCOL, HTTP1_MATRIX, MATRIX
from .sanitizers import SANITIZED
from .uvicorn import Uvicorn
from .waiting import LEEWAY, PATIENCE, wait_until
from .wire import Closed, Message

__all__ = [
    "Backend", "Client", "Closed", "Daemon", "EVERY_PROTOCOL", "Gate", "Gunicorn", "HTTP1_MATRIX",
    "LEEWAY", "LOOP_DISPATCH", "MATRIX", "Message", "Mode", "Node", "OWN_USER", "PATIENCE", "Peer",
    "SANITIZED", "Uvicorn", "WITHOUT_IO_URING", "anonymous_rss", "chunked", "cpu_seconds", "descriptors",
    "echo", "free_port", "is_listening", "is_running", "needs_root", "peak_data", "peak_rss", "program",
    "replies", "request", "response", "run", "wait_until",
]
