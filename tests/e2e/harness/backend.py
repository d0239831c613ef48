"""Application servers that do exactly what a test says, with one thread per connection."""
import contextlib
import os
import socket
import threading

from .waiting import PATIENCE, wait_until
from .wire import Connection, encode


def response(body=b"ok", fields=(), status=200, version="1.1"):
    """The bytes of a response. `body=None` adds no Content-Length."""
    return encode(f"HTTP/{version} {status} Scripted", fields, body)


def replies(data, close=False):
    """A script that answers every request with these bytes."""
    def script(peer, _request):
        peer.send(data)
        if close:
            peer.close()
    return script


def echo(peer, request):
    """The default script: answers with the request's body, or its target if it has none."""
    body = request.body or request.target.encode("latin-1")
    peer.send(response(None, {"Content-Length": len(body)}) + (b"" if request.method == "HEAD" else body))


class Gate:
    """A script that holds every request until open(), and then passes it to `answer`.

    It reads nothing meanwhile, so it keeps holding the request when proxyd forwards a departed client's FIN.
    """

    def __init__(self, answer=echo, patience=3 * PATIENCE):
        self._answer = answer
        self._patience = patience
        self._opened = threading.Event()
        self._lock = threading.Lock()
        self.held = self.most_held = 0

    def __call__(self, peer, request):
        with self._lock:
            self.held += 1
            self.most_held = max(self.most_held, self.held)
        self._opened.wait(self._patience)
        with self._lock:
            self.held -= 1
        self._answer(peer, request)

    def open(self):
        self._opened.set()


class Peer(Connection):
    """A connection from proxyd. `served` counts its earlier requests."""
    served = 0


class Backend:
    """Calls `script(peer, request)` for each request, and reads the next unless the script closed the peer.

    With `read_body=False` the script gets only the head, and reads the rest itself. With `accepting=False`
    connections wait in the backlog until accept_connections().
    """

    def __init__(self, script=echo, path=None, port=0, backlog=512, read_body=True, accepting=True,
                 host="127.0.0.1", receive_buffer=None):
        self.script = script
        self.requests = []
        self.peers = []
        self._read_body = read_body
        self._failures = []
        self._threads = []
        if path:
            self._listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=backlog)
            os.chmod(path, 0o666)
            self.address = f"unix:{path}"
        else:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._listener = socket.create_server((host, port), family=family, backlog=backlog)
            self.port = self._listener.getsockname()[1]
            self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        if receive_buffer:
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        if accepting:
            self.accept_connections()

    def accept_connections(self):
        self._acceptor.start()

    def wait_for_requests(self, count=1):
        wait_until(lambda: len(self.requests) >= count, f"{count} requests at the backend")
        return self.requests

    def close(self):
        """Re-raises the first exception from a script, other than a lost connection."""
        if isinstance(self.script, Gate):
            self.script.open()
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        if self._acceptor.is_alive():
            self._acceptor.join(PATIENCE)
        self._listener.close()
        for peer in self.peers:
            with contextlib.suppress(OSError):
                peer.socket.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join(PATIENCE)
        if self._failures:
            raise self._failures.pop(0)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                peer = Peer(self._listener.accept()[0])
                self.peers.append(peer)
                self._threads.append(threading.Thread(target=self._serve, args=(peer,), daemon=True))
                self._threads[-1].start()

    def _serve(self, peer):
        try:
            while True:
                request = peer.read_head()
                if self._read_body:
                    request.body = b"".join(peer.body_pieces(request))
                script = self.script  # A test may replace it as soon as it sees the request.
                self.requests.append(request)
                script(peer, request)
                peer.served += 1
        except OSError:
            pass
        except Exception as failure:
            self._failures.append(failure)
        finally:
            peer.close()
