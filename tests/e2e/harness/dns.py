"""A name server on loopback that says what a test tells it to."""
import ipaddress
import socket
import struct
import threading

from .waiting import PATIENCE

A, AAAA = 1, 28
SERVFAIL, _NAME_ERROR = 2, 3
_HEADER = struct.Struct("!6H")


def _question(packet):
    """The name, the type, and where the question ends."""
    labels, at = [], _HEADER.size
    while size := packet[at]:
        labels.append(packet[at + 1:at + 1 + size].decode().lower())
        at += 1 + size
    return ".".join(labels), int.from_bytes(packet[at + 1:at + 3], "big"), at + 5


class NameServer:
    """`names` maps each name to its addresses. Queries of the types in `ignored` get no answer.

    `failures` maps a name and a type to a response code, or to None for no answer.
    """

    def __init__(self, names=(), ttl=1, host="127.0.0.1", port=0):
        self.names = dict(names)
        self.ttl = ttl
        self.ignored = set()
        self.failures = {}
        self.queries = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((host, port))
        self.address = "%s:%d" % self._socket.getsockname()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def count(self, name, kind=A):
        return self.queries.count((name, kind))

    def close(self):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join(PATIENCE)
        self._socket.close()

    def _serve(self):
        while True:
            packet, client = self._socket.recvfrom(4096)
            if not packet:
                return
            name, kind, end = _question(packet)
            if kind not in self.ignored and self.failures.get((name, kind), 0) is not None:
                self._socket.sendto(self._answer(packet[:end], name, kind), client)
            self.queries.append((name, kind))

    def _answer(self, query, name, kind):
        failure = self.failures.get((name, kind))
        known = None if failure else self.names.get(name)
        packed = [ipaddress.ip_address(address).packed for address in known or ()]
        records = [struct.pack("!HHHIH", 0xC000 | _HEADER.size, kind, 1, self.ttl, len(data)) + data
                   for data in packed if len(data) == {A: 4, AAAA: 16}.get(kind)]
        flags = 0x8180 | (failure or (_NAME_ERROR if known is None else 0))
        header = _HEADER.pack(int.from_bytes(query[:2], "big"), flags, 1, len(records), 0, 0)
        return header + query[_HEADER.size:] + b"".join(records)
