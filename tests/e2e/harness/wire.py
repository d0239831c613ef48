"""HTTP/1 as bytes. Reading is strict, so that a test also checks the framing of whatever proxyd sends."""
import contextlib
import ctypes
import dataclasses
import re
import select
import socket
import struct

from .tls_socket import TlsSocket
from .waiting import PATIENCE

_SO_ATTACH_FILTER = 26
_BPF_RETURN = 6


class Closed(ConnectionError):
    """The other side ended its output before the message was complete."""


@dataclasses.dataclass
class Message:
    line: str
    fields: list
    body: bytes = dataclasses.field(default=b"", repr=False)
    trailers: list = dataclasses.field(default_factory=list)

    method = property(lambda self: self.line.split(" ")[0])
    target = property(lambda self: self.line.split(" ")[1])
    status = property(lambda self: int(self.line.split(" ")[1]))

    def all(self, name):
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def __contains__(self, name):
        return bool(self.all(name))

    def __getitem__(self, name):
        """The field's lines as one list, or None."""
        return ", ".join(self.all(name)) if name in self else None

    @property
    def proxy_error(self):
        """The error that proxyd names in Proxy-Status, or None."""
        match = re.search(r"proxyd; ?error=(\w+)", self["Proxy-Status"] or "")
        return match and match[1]


def encode(line, fields, body):
    """`fields` is a dict or pairs. A body gets a Content-Length unless the fields already frame it."""
    fields = list(fields.items() if isinstance(fields, dict) else fields)
    framed = any(name.lower() in ("content-length", "transfer-encoding") for name, _ in fields)
    if body is not None and not framed:
        fields.append(("Content-Length", len(body)))
    lines = [line, *(f"{name}: {value}" for name, value in fields), "", ""]
    return "\r\n".join(lines).encode("latin-1") + (body or b"")


class Connection:
    def __init__(self, sock):
        self.socket = sock
        self._input = bytearray()
        sock.settimeout(PATIENCE)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def go_deaf(self):
        """Drops every packet from now on, as a phone does that has lost its signal."""
        accept_nothing = ctypes.create_string_buffer(struct.pack("HBBI", _BPF_RETURN, 0, 0, 0))
        program = struct.pack("HP", 1, ctypes.addressof(accept_nothing))
        self.socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)

    def has_input(self, within=0):
        """Whether bytes, or the end of input, arrive within so many seconds."""
        if isinstance(self.socket, TlsSocket):
            return bool(self._input) or self.socket.has_input(within)
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(self._input or poller.poll(within * 1000))

    def read_some(self, most=1 << 20):
        """Empty at the end of input."""
        if not self._input:
            return self.socket.recv(most)
        data = bytes(self._input[:most])
        del self._input[:most]
        return data

    def read(self, size):
        return b"".join(self._pieces(size))

    def read_to_end(self):
        return b"".join(iter(self.read_some, b""))

    def is_closed(self):
        """Waits for the next input, and says whether it is the end, clean or not."""
        with contextlib.suppress(ConnectionResetError):
            return self.read_some() == b""
        return True

    def read_line(self):
        while (end := self._input.find(b"\r\n")) < 0:
            if not (data := self.socket.recv(65536)):
                raise Closed(f"input ended after {bytes(self._input[:200])!r}")
            self._input += data
        line = self.read(end + 2)[:-2].decode("latin-1")
        assert not re.search("[\r\n\0]", line), f"control character in {line!r}"
        return line

    def read_head(self):
        return Message(self.read_line(), self._read_fields())

    def body_pieces(self, message, until_close=False):
        """Yields the decoded body as it arrives, and then fills in the trailers."""
        if "Transfer-Encoding" in message:
            assert message["Transfer-Encoding"] == "chunked" and "Content-Length" not in message, message
            while size := int(self.read_line(), 16):
                yield from self._pieces(size)
                assert self.read_line() == ""
            message.trailers = self._read_fields()
        elif "Content-Length" in message:
            yield from self._pieces(int(message["Content-Length"]))
        elif until_close:
            yield from iter(self.read_some, b"")

    def _pieces(self, size):
        while size:
            if not (data := self.read_some(min(size, 1 << 20))):
                raise Closed(f"input ended {size} bytes early")
            size -= len(data)
            yield data

    def _read_fields(self):
        fields = []
        while line := self.read_line():
            match = re.fullmatch(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+):(.*)", line)
            assert match, f"malformed field {line!r}"
            fields.append((match[1], match[2].strip(" \t")))
        return fields
