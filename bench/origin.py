"""Builds origin.cpp or grpc_origin.cpp, and writes the response that it is to give."""
import atexit
import contextlib
import http.client
import shutil
import subprocess
import tempfile
from email.utils import formatdate
from functools import cache
from pathlib import Path

from .model import Command
from .server import BenchError
from .workloads import Workload

CHUNK_BYTES = 4096
LIFETIME_SECONDS = 86400  # of a response that is to be cached


@cache
def origin_program(name: str, *libraries: str) -> Path:
    """It is compiled here so that `--bin` can name any build of proxyd, such as an installed one."""
    folder = Path(tempfile.mkdtemp(prefix="proxyd-bench-"))
    atexit.register(shutil.rmtree, folder)
    result = subprocess.run(["c++", "-std=c++20", "-O2", "-o", folder / name,
                             Path(__file__).with_name(f"{name}.cpp"), *libraries],
                            capture_output=True, text=True)
    if result.returncode != 0:
        raise BenchError(f"the origin does not compile: {result.stderr.strip()}")
    return folder / name


def in_chunks(body: bytes) -> bytes:
    pieces = [body[start:start + CHUNK_BYTES] for start in range(0, len(body), CHUNK_BYTES)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def response(workload: Workload) -> bytes:
    caching = f"public, max-age={LIFETIME_SECONDS}" if workload.cached else "no-store"
    lines = ["HTTP/1.1 200 OK", "Server: origin", f"Date: {formatdate(usegmt=True)}",
             "Content-Type: application/json", f"Cache-Control: {caching}",
             "Transfer-Encoding: chunked" if workload.chunked else f"Content-Length: {workload.body_bytes}",
             *(["Connection: close"] if workload.origin_closes else []), ""]
    head = "".join(f"{line}\r\n" for line in lines).encode()
    return head + (in_chunks(workload.body) if workload.chunked else workload.body)


def origin_command(folder: Path, port: int, workload: Workload) -> Command:
    (folder / "response").write_bytes(workload.body if workload.grpc else response(workload))
    (folder / "upload").write_bytes(workload.upload)
    files = (folder / "response", folder / "upload")
    if workload.grpc:
        return [origin_program("grpc_origin", "-lnghttp2"), str(port), *files]
    return [origin_program("origin"), str(port), "close" if workload.origin_closes else "keep", *files]


def requests_at_origin(port: int) -> int:
    """Since origin.cpp started."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", "/count")
        return int(connection.getresponse().read())
