"""The four ways in which a client can speak to proxyd, and marks that run a test over them."""
import dataclasses

import pytest

from .client import Client
from .http2_client import Http2Client
from .tls_socket import TlsSocket


@dataclasses.dataclass(frozen=True)
class Protocol:
    scheme: str
    version: str

    is_tls = property(lambda self: self.scheme == "https")
    is_http2 = property(lambda self: self.version == "2")

    def __str__(self):
        return f"{'tls' if self.is_tls else 'plain'}-{'h2' if self.is_http2 else 'h1'}"

    def connect(self, port, authority_file, **options):
        """`options` go to Client."""
        client = Client(port, **options)
        if self.is_tls:
            client.socket = TlsSocket(client.socket, authority_file, "h2" if self.is_http2 else "http/1.1")
        return Http2Client(client, self.scheme) if self.is_http2 else client


PLAIN_HTTP1, TLS_HTTP1 = Protocol("http", "1.1"), Protocol("https", "1.1")
PLAIN_HTTP2, TLS_HTTP2 = Protocol("http", "2"), Protocol("https", "2")
_ALL = [PLAIN_HTTP1, TLS_HTTP1, PLAIN_HTTP2, TLS_HTTP2]


def over(*protocols):
    return pytest.mark.parametrize("client_protocol", protocols, ids=str)


def _with_dispatch(protocols):
    """`threads` changes only the backend's side, so the first and the last protocol stand for all."""
    pairs = [(each, "loop") for each in protocols] + [(protocols[0], "threads"), (protocols[-1], "threads")]
    return pytest.mark.parametrize("client_protocol, dispatch", pairs, ids=str)


MATRIX = _with_dispatch(_ALL)
HTTP1_MATRIX = _with_dispatch([PLAIN_HTTP1, TLS_HTTP1])
# For a test that has no backend, or is marked LOOP_DISPATCH.
EVERY_PROTOCOL = over(*_ALL)
