"""Uploads that stop one byte short, and so keep their place in the spool."""
import contextlib

from .client import request


def begin_upload(client, size, fields=()):
    """A refusal may cut the sending short; it is then there to be read."""
    with contextlib.suppress(ConnectionError):
        client.send(request("POST", "/", fields, bytes(size))[:-1])
    return client


def finish_upload(client):
    return client.send(b"\0").read_response()
