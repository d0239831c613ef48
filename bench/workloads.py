"""The loads on which CPU per request is compared, and proxyd's target for each."""
import random
from dataclasses import dataclass
from functools import cache

from .browser import FIELDS

KIB = 1024
IN_FLIGHT = 128  # requests at once
STREAMS = 8  # on each HTTP/2 connection
GRPC_FIELDS = ("content-type: application/grpc", "te: trailers", "user-agent: grpc-go/1.64.0",
               "grpc-accept-encoding: gzip")
GRPC_PREFIX_BYTES = 5


@cache
def text(size: int) -> bytes:
    """Made-up words, some much commoner than others. gzip shrinks them to 30%, as it does a web page."""
    chance = random.Random(size)
    words = [bytes(chance.choices(b'acdehilnorst"/:<=>', k=chance.randint(3, 16))) for _ in range(700)]
    chosen = (chance.choice(words[:chance.randint(1, len(words))]) for _ in range(size // 4 + 1))
    return b" ".join(chosen)[:size]


def grpc_message(size: int) -> bytes:
    """The size includes the prefix, which says that the message is not compressed and gives its length."""
    length = size - GRPC_PREFIX_BYTES
    return length.to_bytes(GRPC_PREFIX_BYTES, "big") + text(length)


@dataclass(frozen=True)
class Workload:
    summary: str
    target: float  # the most CPU that proxyd may use for a request, as a ratio to the cheapest peer's
    body_bytes: int = KIB
    upload_bytes: int = 0
    tls: bool = False
    h2: bool = False
    client_closes: bool = False
    origin_closes: bool = False
    chunked: bool = False
    gzip: bool = False
    files: bool = False
    threads: bool = False
    php: bool = False
    grpc: bool = False
    cached: bool = False
    more_fields: tuple[str, ...] = ()
    # The other proxies that do the same job. HAProxy serves no files, and nginx is the one that buffers
    # whole uploads as proxyd does.
    rivals: tuple[str, ...] = ("nginx", "haproxy", "h2o")
    target_peer: str | None = None  # the one that the target is a ratio to, in place of the cheapest
    # Of a turn. The requests that are in flight as it ends cost CPU and are not counted, so a slow load
    # needs longer.
    seconds: int = 1

    @property
    def target_text(self) -> str:
        return f"{self.target:.2f}" + (f" of {self.target_peer}" if self.target_peer else "")

    @property
    def body(self) -> bytes:
        return grpc_message(self.body_bytes) if self.grpc else text(self.body_bytes)

    @property
    def upload(self) -> bytes:
        return grpc_message(self.upload_bytes) if self.grpc else text(self.upload_bytes)

    @property
    def fields(self) -> list[tuple[str, str]]:
        """Of each request."""
        lines = (GRPC_FIELDS if self.grpc else FIELDS) + self.more_fields
        fields = dict(line.split(": ", 1) for line in lines)
        fields |= {"Accept-Encoding": "gzip"} if self.gzip else {}
        fields |= {"Connection": "close"} if self.client_closes else {}
        return list(fields.items())

    @property
    def settings(self) -> dict[str, bool]:
        """Fields of Site."""
        return {"tls": self.tls, "gzip": self.gzip, "files": self.files, "threads": self.threads,
                "php": self.php, "grpc": self.grpc, "cached": self.cached,
                "large_bodies": max(self.body_bytes, self.upload_bytes) > 16 * KIB}

    @property
    def peers(self) -> tuple[str, ...]:
        """The rivals, in the tunings that suit the load."""
        tunings = {"haproxy": ("haproxy-splice", "haproxy-buffers")} if self.settings["large_bodies"] else {}
        return tuple(peer for rival in self.rivals for peer in tunings.get(rival, (rival,)))


NGINX, FILE_SERVERS = ("nginx",), ("nginx", "h2o")

WORKLOADS = {
    "small": Workload("1 KiB, keep-alive", 0.72),
    "post": Workload("2 KiB POST", 0.75, upload_bytes=2 * KIB),
    "churn": Workload("1 KiB, new client connection", 0.85, client_closes=True),
    "closing-backend": Workload("1 KiB, new backend connection", 0.8, origin_closes=True),
    "large": Workload("256 KiB", 0.9, 256 * KIB),
    "chunked": Workload("64 KiB in 4 KiB chunks", 0.9, 64 * KIB, chunked=True),
    "upload": Workload("100 KiB POST", 0.9, upload_bytes=100 * KIB, rivals=NGINX),
    "gzip": Workload("32 KiB, gzipped by the proxy", 0.8, 32 * KIB, gzip=True, rivals=NGINX, seconds=2),
    "tls": Workload("1 KiB, TLS", 0.75, tls=True),
    "handshake": Workload("1 KiB, new TLS connection", 0.85, tls=True, client_closes=True),
    "tls-large": Workload("256 KiB, TLS", 0.85, 256 * KIB, tls=True),
    "h2": Workload("1 KiB, HTTP/2", 0.8, tls=True, h2=True),
    "h2-large": Workload("256 KiB, HTTP/2", 0.9, 256 * KIB, tls=True, h2=True),
    "file": Workload("4 KiB file", 0.9, 4 * KIB, files=True, rivals=FILE_SERVERS),
    "file-large": Workload("1 MiB file", 1.0, 1024 * KIB, files=True, rivals=FILE_SERVERS),
    "file-h2": Workload("32 KiB file, HTTP/2", 0.9, 32 * KIB, tls=True, h2=True, files=True,
                        rivals=FILE_SERVERS),
    "php": Workload("1 KiB page from PHP-FPM", 0.9, chunked=True, php=True, rivals=NGINX),
    "grpc": Workload("1 KiB, unary gRPC call", 0.9, upload_bytes=128, h2=True, grpc=True,
                     rivals=("nginx", "haproxy"), target_peer="nginx"),
    "cache-hit": Workload("4 KiB from the cache", 0.8, 4 * KIB, cached=True, rivals=("nginx", "haproxy")),
    "threads": Workload("1 KiB, `dispatch: threads`", 1.6, threads=True),
    "threads-large": Workload("256 KiB, `dispatch: threads`", 2.5, 256 * KIB, threads=True),
}
