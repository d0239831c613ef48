"""An origin that reads a request of any size to its end, which nginx does not before a fixed answer."""
import contextlib
import re
import socketserver
import threading
from collections.abc import Iterator

PIECE = memoryview(bytes(1 << 20))


class Sink(socketserver.StreamRequestHandler):
    """The target `/N` is answered with N bytes."""
    disable_nagle_algorithm = True

    def handle(self) -> None:
        pending = b""
        with contextlib.suppress(OSError):
            while piece := self.connection.recv(len(PIECE)):
                head, end, pending = (pending + piece).partition(b"\r\n\r\n")
                if not end:
                    pending = head
                    continue
                length = re.search(rb"(?i)\r\ncontent-length: (\d+)", head)
                self.discard(int(length[1]) - len(pending) if length else 0)
                self.answer(int(head.split(b" ", 2)[1][1:]))
                pending = b""

    def discard(self, size: int) -> None:
        while size > 0 and (piece := self.connection.recv(min(size, len(PIECE)))):
            size -= len(piece)

    def answer(self, size: int) -> None:
        self.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for offset in range(0, size, len(PIECE)):
            self.connection.sendall(PIECE[:size - offset])


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextlib.contextmanager
def sink() -> Iterator[int]:
    """Yields its port."""
    with Server(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.socket.getsockname()[1]
        finally:
            server.shutdown()
