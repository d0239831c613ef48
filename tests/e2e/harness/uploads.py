"""Uploads that stop one byte short, and so keep their place in the spool."""
import contextlib

from .client import request
from .waiting import wait_until

_KEPT_IN_MEMORY = 128 << 10


def begin_upload(client, size, fields=()):
    """A refusal may cut the sending short; it is then there to be read."""
    with contextlib.suppress(ConnectionError):
        client.send(request("POST", "/", fields, bytes(size))[:-1])
    return client


def wait_until_spooled(proxy, size):
    """Until all is on disk that will go there, so that the upload claims no more of any budget."""
    wait_until(lambda: proxy.spool_bytes() >= size - 1 - _KEPT_IN_MEMORY, "the upload to reach the disk")


def finish_upload(client):
    return client.send(b"\0").read_response()
