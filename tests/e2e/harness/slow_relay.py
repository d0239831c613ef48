"""A TCP relay that makes a server on loopback seem far away."""
import contextlib
import queue
import socket
import threading
import time


def _spawn(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class SlowRelay:
    """Holds what passes in either direction for `delay` seconds. A test may change that at any time."""

    def __init__(self, server_port, delay=0):
        self.delay = delay
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        _spawn(self._accept)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self._sockets.append(client := self._listener.accept()[0])
                self._sockets.append(server := socket.create_connection(("127.0.0.1", self._server_port)))
                for source, sink in (client, server), (server, client):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    held = queue.SimpleQueue()
                    _spawn(self._read, source, held)
                    _spawn(self._write, held, sink)

    def _read(self, source, held):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                held.put((time.monotonic() + self.delay, data))
        held.put(None)

    @staticmethod
    def _write(held, sink):
        with contextlib.suppress(OSError):
            for due, data in iter(held.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
