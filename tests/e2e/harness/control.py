"""A control socket client. Under a sanitizer, starting proxyctl takes longer than most tests."""
import json
import socket
import struct

from .wire import Connection

_HEADER = struct.Struct("=4sIII")


def frame(fields, size=None):
    """`size` is a length to claim in place of the true one."""
    return _HEADER.pack(b"PXD1", 0, len(fields) if size is None else size, 0) + fields


def ask_status(path):
    """What `proxyctl status --json` prints. Raises OSError if no daemon answers."""
    with Connection(socket.socket(socket.AF_UNIX)) as client:
        client.socket.connect(str(path))
        client.send(frame(b'{"command": "status"}'))
        _, _, size, _ = _HEADER.unpack(client.read(_HEADER.size))
        reply = json.loads(client.read(size))
    if not reply["ok"]:
        raise ConnectionError(reply["error"])
    return reply["result"]
