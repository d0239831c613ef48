"""Whether a proxy's responses were right. Each check raises WrongResponse if they were not."""
import gzip
import zlib

from .model import Outcome
from .probe import Response, fetch
from .server import BenchError
from .workloads import IN_FLIGHT, Workload

# zlib's level 4 gives 0.30. Without a bound, a proxy could look cheap by hardly compressing.
MOST_GZIP_RATIO = 0.32
# A proxy may cut a chunked body differently each time.
FRAMING_ALLOWANCE = 0.01
LEAST_FRAMING_BYTES = 32  # It may also give a small one a length in one response, and chunks in the next.
AGEING_BYTES = 2  # A stored response's Age, and the time that it has left, may each differ by a digit.


class WrongResponse(BenchError):
    pass


def check_body(workload: Workload, received: bytes) -> None:
    try:
        body = gzip.decompress(received) if workload.gzip else received
    except (OSError, EOFError, zlib.error):
        raise WrongResponse("a body is not valid gzip") from None
    if len(body) != workload.body_bytes:
        raise WrongResponse(f"a body has {len(body):,} bytes in place of {workload.body_bytes:,}")
    if body != workload.body:
        raise WrongResponse("a body has the right size and the wrong bytes")
    if workload.gzip and len(received) > MOST_GZIP_RATIO * len(body):
        raise WrongResponse(f"a body is compressed only to {len(received) / len(body):.0%}")


def check_call(response: Response) -> None:
    """A call that fails has HTTP status 200 too. With no message, its own status is in the head."""
    status = (response.trailers | response.fields).get(b"grpc-status", b"0").decode("latin-1")
    if status != "0":
        raise WrongResponse(f"a call has grpc-status {status}")
    if b"grpc-status" not in response.trailers:
        raise WrongResponse("a call has no grpc-status in its trailers")
    if response.fields.get(b"content-type") != b"application/grpc":
        raise WrongResponse("a call's answer does not have the type application/grpc")


def check_response(workload: Workload, response: Response) -> None:
    if response.status != 200:
        raise WrongResponse(f"a response has status {response.status}")
    if workload.grpc:
        check_call(response)
    encoding = response.fields.get(b"content-encoding", b"identity").decode("latin-1")
    if encoding != ("gzip" if workload.gzip else "identity"):
        raise WrongResponse(f"a response has the encoding {encoding}")
    check_body(workload, bytes(response.body))


def probe(workload: Workload, url: str, streams: int = 1) -> Response:
    """Returns a response that is right in every byte."""
    responses = fetch(url, workload, streams)
    for response in responses:
        check_response(workload, response)
    return responses[0]


def size_range(workload: Workload, sample: Response) -> tuple[int, int]:
    """What one response adds to a generator's total. h2load counts only bodies, and wrk counts every byte."""
    if workload.h2:
        return workload.body_bytes, workload.body_bytes
    if workload.chunked:
        allowance = max(int(sample.wire_bytes * FRAMING_ALLOWANCE), LEAST_FRAMING_BYTES)
        return workload.body_bytes, sample.wire_bytes + allowance
    allowance = AGEING_BYTES if workload.cached else 0
    return sample.wire_bytes - allowance, sample.wire_bytes + allowance


def check_total(outcome: Outcome, least_each: int, most_each: int) -> None:
    """The total also holds parts of the responses that were in flight at the end."""
    least, most = outcome.requests * least_each, (outcome.requests + IN_FLIGHT) * most_each
    if not least <= outcome.received_bytes <= most:
        raise WrongResponse(f"{outcome.requests:,} responses of {least_each:,} bytes "
                            f"came to {outcome.received_bytes:,}")
