"""An HTTP/2 server that does exactly what a test says, with one thread per stream."""
import contextlib
import ssl
import threading

from .backend import Backend
from .frames import INITIAL_WINDOW, LARGEST, MAX_STREAMS, PREFACE, REFUSED
from .http2_link import Link
from .tls_socket import TlsSocket
from .waiting import wait_until
from .wire import Connection


def echo(stream):
    """Answers with the request's body, or its target if it has none."""
    stream.answer(stream.read_all() or stream.target.encode())


def with_backup(server, spare):
    """The only server gets no retry of a request that it held for 1 s, as it may on a busy machine."""
    return {"servers": [server.address, {"address": spare.address, "backup": True}]}


class _AcceptedTls(TlsSocket):
    def __init__(self, sock, context):
        self._socket = sock
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._lock = threading.Lock()
        self._plain = bytearray()
        self._notified = self._cut = False
        self._shake_hands()


class Http2Backend(Backend):
    """Calls `script(stream)` once a request's head is in. With no script, a test uses take() and answers.

    `requests` has the streams, and `links` the connections. With a `certificate` it speaks TLS.
    Without `opens_window`, a connection takes only its first 65,535 bytes of bodies.
    With `pauses_at_head`, it reads nothing after a request's head until a test sets the link's `reading`.
    """

    def __init__(self, script=None, settings=(), certificate=None, alpn=("h2",), opens_window=True,
                 pauses_at_head=False, **options):
        self.links = []
        self._opens_window = opens_window
        self._pauses_at_head = pauses_at_head
        self._settings = {INITIAL_WINDOW: 1 << 18, **dict(settings)}
        self._taken = 0
        self._context = None
        if certificate:
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._context.load_cert_chain(certificate.cert, certificate.key)
            self._context.set_alpn_protocols(alpn)
        super().__init__(script, **options)
        if certificate:
            self.address = f"https://{self.address}"

    def take(self):
        """Waits for the next stream that take() has not yet returned."""
        self._taken += 1
        wait_until(lambda: len(self.requests) >= self._taken, f"stream number {self._taken} at the backend")
        return self.requests[self._taken - 1]

    def _serve(self, peer):
        with self._noting_failures(), peer:
            connection = Connection(_AcceptedTls(peer.socket, self._context)) if self._context else peer
            link = Link(connection, self._settings, self._begin).greet(opens_window=self._opens_window)
            assert connection.read(len(PREFACE)) == PREFACE
            self.links.append(link)
            link.run()

    def _begin(self, stream):
        link = stream.link
        if sum(each.is_open for each in link.streams.values()) > self._settings.get(MAX_STREAMS, LARGEST):
            assert not link.has_acknowledged, "more streams than the limit that the client acknowledged"
            return stream.reset(REFUSED)
        if self._pauses_at_head:
            link.reading.clear()
        script = self.script  # A test may replace it as soon as it sees the request.
        self.requests.append(stream)
        if script:
            thread = threading.Thread(target=self._run, args=(script, stream), daemon=True)
            thread.start()
            self._threads.append(thread)

    def _run(self, script, stream):
        with self._noting_failures():
            script(stream)

    @contextlib.contextmanager
    def _noting_failures(self):
        try:
            yield
        except OSError:
            pass
        except Exception as failure:
            self._failures.append(failure)
