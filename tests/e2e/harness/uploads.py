"""Uploads that stop one byte short, and so keep their place in the spool."""
import contextlib

from .client import request
from .waiting import wait_until

_KEPT_IN_MEMORY = 128 << 10


def begin_upload(client, size, fields=()):
    """proxyd may refuse the upload part-way. The caller can then read the refusal."""
    with contextlib.suppress(ConnectionError):
        client.send(request("POST", "/", fields, bytes(size))[:-1])
    return client


def wait_until_spooled(proxy, size):
    """Waits until the upload has spooled all that it will, so that it claims no more of any budget."""
    wait_until(lambda: proxy.spool_bytes() >= size - 1 - _KEPT_IN_MEMORY, "the upload to reach the disk")


def finish_upload(client):
    return client.send(b"\0").read_response()
