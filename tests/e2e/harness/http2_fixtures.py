"""Fixtures for backends with `protocol: http2`. A test file names this module in `pytest_plugins`."""
import contextlib
import subprocess

import pytest

from .certificates import Authority
from .daemon import Mode
from .http2_backend import Http2Backend
from .http2_link import Caller
from .node import Node
from .ports import free_port
from .uvicorn import APPS

# Marks a test that mostly waits, or whose subject is not I/O, so that it does not run for each `io`.
ONE_LOOP = pytest.mark.parametrize("io", ["auto"])


class Http2Node(Node):
    """apps/http2.js, with TLS if it has a `certificate`."""

    def __init__(self, certificate=None):
        self.port = free_port()
        self.address = f"{'https://' if certificate else ''}127.0.0.1:{self.port}"
        files = [certificate.cert, certificate.key] if certificate else []
        self._process = subprocess.Popen(["node", APPS / "http2.js", str(self.port), *files],
                                         stdin=subprocess.DEVNULL, start_new_session=True)


@pytest.fixture(scope="session")
def server_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def server_certificate(server_authority):
    return server_authority.issue("127.0.0.1")


@pytest.fixture
def start_h2(cleanup, backends, server_certificate):
    """Takes Http2Backend's arguments, and `tls=True` for a certificate that `start_h2_proxy` trusts."""
    def start(*arguments, tls=False, **options):
        server = Http2Backend(*arguments, certificate=server_certificate if tls else None, **options)
        backends.append(cleanup.enter_context(contextlib.closing(server)))
        return server
    return start


@pytest.fixture
def start_h2_proxy(start_daemon, io, server_authority):
    """A Daemon whose backend `app` has these servers, for each `io`. `settings` go to Mode.config."""
    def start(*servers, backend=(), **settings):
        addresses = [getattr(server, "address", server) for server in servers]
        app = {"servers": addresses, "protocol": "http2", "keepalive": "1m", **dict(backend)}
        if str(addresses[0]).startswith("https:"):
            app.setdefault("tls", {"ca": str(server_authority.cert)})
        return start_daemon(Mode(io, "loop").config(None, app, **settings))
    return start


@pytest.fixture
def dial(cleanup):
    """A Caller of this daemon, which is closed before the daemon quits."""
    return lambda daemon, **options: cleanup.enter_context(
        contextlib.closing(Caller(daemon.port, daemon.authority_file, **options)))
