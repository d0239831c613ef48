"""A name server on loopback for answers that do not fit in a datagram."""
import contextlib
import socket
import threading

from .dns import NameServer, _question
from .waiting import PATIENCE
from .wire import Connection

_LARGEST_DATAGRAM = 512
_TRUNCATED = 0x02


class TcpNameServer(NameServer):
    """Marks a long UDP answer as truncated. `tcp_queries` lists the queries that were repeated over TCP."""

    def __init__(self, *arguments, **options):
        self.tcp_queries = []
        for _ in range(100):
            super().__init__(*arguments, **options)
            with contextlib.suppress(OSError):
                self._listener = socket.create_server(self._socket.getsockname())
                break
            super().close()  # The same port was taken for TCP.
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join(PATIENCE)
        self._listener.close()
        super().close()

    def _answer(self, query, name, kind):
        whole = super()._answer(query, name, kind)
        if len(whole) <= _LARGEST_DATAGRAM:
            return whole
        return whole[:2] + bytes([whole[2] | _TRUNCATED]) + whole[3:6] + bytes(6) + query[12:]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                peer = Connection(self._listener.accept()[0])
                threading.Thread(target=self._serve_peer, args=(peer,), daemon=True).start()

    def _serve_peer(self, peer):
        with peer, contextlib.suppress(OSError):
            while True:
                packet = peer.read(int.from_bytes(peer.read(2), "big"))
                name, kind, end = _question(packet)
                self.tcp_queries.append((name, kind))
                whole = super()._answer(packet[:end], name, kind)
                peer.send(len(whole).to_bytes(2, "big") + whole)
