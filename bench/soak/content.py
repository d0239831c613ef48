"""Every body follows from its request's target, so either end can tell a wrong byte or someone else's."""
import hashlib
from dataclasses import dataclass

IDENTITY_FIELD = b"x-soak-identity"  # repeats the target, in both directions


class WrongBytes(Exception):
    """No kill excuses this."""


@dataclass(frozen=True)
class Order:
    """What a client sends, and what it asks the origin to answer."""
    route: str
    name: str  # of no other request in the run
    upload_bytes: int
    download_bytes: int
    chunked: bool = False  # both bodies go without a length

    @classmethod
    def parse(cls, target: str) -> "Order":
        _, route, name, upload, download, framing = target.split("/")
        return cls(route, name, int(upload), int(download), framing == "chunked")

    @property
    def target(self) -> str:
        framing = "chunked" if self.chunked else "sized"
        return f"/{self.route}/{self.name}/{self.upload_bytes}/{self.download_bytes}/{framing}"

    def upload(self) -> bytes:
        return hashlib.shake_128(f"up {self.target}".encode()).digest(self.upload_bytes)

    def download(self) -> bytes:
        return hashlib.shake_128(f"down {self.target}".encode()).digest(self.download_bytes)


def compare(what: str, received: bytes | bytearray, expected: bytes, *, complete: bool) -> None:
    """A body that was visibly cut short must still be right as far as it goes."""
    if not expected.startswith(received):
        offset = next((at for at, (got, due) in enumerate(zip(received, expected)) if got != due),
                      len(expected))
        raise WrongBytes(f"{what} differs at byte {offset} of {len(expected)}")
    if complete and len(received) < len(expected):
        raise WrongBytes(f"{what} ended cleanly after {len(received)} bytes of {len(expected)}")


def pieces(body: bytes, size: int) -> list[bytes]:
    return [body[at:at + size] for at in range(0, len(body), size)]
