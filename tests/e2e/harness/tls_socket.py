"""Client TLS. Unlike ssl.SSLSocket it can half-close, and one thread may write as another reads."""
import contextlib
import select
import ssl
import threading
import time


class TlsSocket:
    """Input that ends without close_notify counts as a reset, since it may have been cut short."""

    def __init__(self, sock, authority_file, alpn):
        context = ssl.create_default_context(cafile=authority_file)
        context.set_alpn_protocols([alpn])
        self._socket = sock
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname="localhost")
        self._lock = threading.Lock()
        self._plain = bytearray()
        self._notified = self._cut = False
        self._shake_hands()
        assert self._tls.selected_alpn_protocol() == alpn

    def __getattr__(self, name):
        return getattr(self._socket, name)

    def sendall(self, data):
        for start in range(0, len(data), 1 << 18):
            with self._lock:
                self._tls.write(data[start:start + (1 << 18)])
            self._flush()

    def shutdown(self, how):
        with self._lock, contextlib.suppress(ssl.SSLWantReadError):
            self._tls.unwrap()
        self._flush()
        self._socket.shutdown(how)

    def recv(self, most):
        while not self._has_news():
            self._receive()
        if self._cut and not self._plain and not self._notified:
            raise ConnectionResetError("TLS ended without close_notify")
        data = bytes(self._plain[:most])
        del self._plain[:most]
        return data

    def has_input(self, within):
        """Records that carry no data, such as session tickets, do not count."""
        deadline, poller = time.monotonic() + within, select.poll()
        poller.register(self._socket, select.POLLIN)
        while not self._has_news() and poller.poll(max(0, deadline - time.monotonic()) * 1000):
            self._receive()
        return self._has_news()

    def _has_news(self):
        return bool(self._plain) or self._notified or self._cut

    def _shake_hands(self):
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self._flush()
                if not (data := self._socket.recv(65536)):
                    raise ConnectionResetError("input ended during the TLS handshake") from None
                self._incoming.write(data)
        self._flush()
        self._decrypt(b"")

    def _flush(self):
        with self._lock:
            records = self._outgoing.read()
        self._socket.sendall(records)

    def _receive(self):
        records = b""
        with contextlib.suppress(ConnectionResetError):
            records = self._socket.recv(1 << 18)
        self._cut = not records
        self._decrypt(records)

    def _decrypt(self, records):
        with self._lock, contextlib.suppress(ssl.SSLWantReadError):
            self._incoming.write(records)
            with contextlib.suppress(ssl.SSLZeroReturnError):
                while data := self._tls.read(16384):
                    self._plain += data
            self._notified = True
