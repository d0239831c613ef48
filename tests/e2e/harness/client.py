import socket

from .waiting import PATIENCE
from .wire import Connection, encode


def request(method="GET", target="/", fields=(), body=None, version="1.1", host="example.test"):
    """The bytes of a request. `host=None` leaves Host out."""
    fields = list(fields.items() if isinstance(fields, dict) else fields)
    if host is not None:
        fields.insert(0, ("Host", host))
    return encode(f"{method} {target} HTTP/{version}", fields, body)


def chunked(*pieces, trailers=(), end=True):
    data = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
    return data + encode("0", trailers, None) if end else data


class Client(Connection):
    """One connection to a port on 127.0.0.1, or to the path of a Unix socket.

    Http2Client has the same methods, except for those of Connection that send or read raw bytes.
    """
    is_last = False  # Whether proxyd has said that it takes no more requests here.
    _is_chunking = False

    def __init__(self, address, source=None, receive_buffer=None):
        is_tcp = isinstance(address, int)
        super().__init__(socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX))
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        if source:
            self.socket.bind((source, 0))
        self.socket.settimeout(PATIENCE)
        self.socket.connect(("127.0.0.1", address) if is_tcp else str(address))

    def begin(self, *arguments, **options):
        """Sends `request(...)`. If its Content-Length promises more, send the rest with send_body."""
        self._is_chunking = False
        return self.send(request(*arguments, **options))

    def begin_unsized(self, method="POST", target="/", fields=(), **options):
        """Sends the head of a request whose body lasts until end_body."""
        self.begin(method, target, {**dict(fields), "Transfer-Encoding": "chunked"}, **options)
        self._is_chunking = True
        return self

    def send_body(self, data):
        return self.send(chunked(data, end=False) if data and self._is_chunking else data)

    def end_body(self, trailers=()):
        return self.send(chunked(trailers=trailers))

    def abandon(self):
        """Gives up the request as a browser would."""
        self.close()

    def read_response(self, method="GET"):
        """The next response, which may be an interim one."""
        message = self.read_head()
        assert message.line.startswith("HTTP/1.1 "), message
        self.is_last = message["Connection"] == "close"
        if method != "HEAD" and message.status >= 200 and message.status not in (204, 304):
            message.body = b"".join(self.body_pieces(message, until_close=True))
        return message

    def ask(self, method="GET", *arguments, **options):
        """Sends `request(...)` and reads its response."""
        return self.begin(method, *arguments, **options).read_response(method)

    def get(self, *arguments, **options):
        return self.ask("GET", *arguments, **options)
