"""The service shop.Orders and gRPC's health service, on raw bytes. SIGTERM stops it gracefully."""
import argparse
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"  # A HealthCheckResponse, whose field 1 is the status.

parser = argparse.ArgumentParser()
parser.add_argument("port")
parser.add_argument("--tls", nargs=2, type=Path, metavar=("CERT", "KEY"))
parser.add_argument("--option", action="append", default=[])
arguments = parser.parse_args()

health = {b"": SERVING, b"shop.Orders": SERVING}
held = set()


def echo(request, context):
    """Also returns the metadata whose names start with `note`, both before and after the message."""
    notes = [(name, value) for name, value in context.invocation_metadata() if name.startswith("note")]
    context.send_initial_metadata(notes)
    context.set_trailing_metadata(notes)
    return request


def fail(request, context):
    context.set_trailing_metadata([("note", "kept")])
    context.abort(grpc.StatusCode.NOT_FOUND, request.decode())


def fail_late(request, context):
    yield b"first"
    fail(request, context)


def hold(request, context):
    """Lasts until the call ends in some other way. Meanwhile `Held` lists its request."""
    ended = threading.Event()
    held.add(request)
    if context.add_callback(ended.set):
        ended.wait()
    held.discard(request)
    return b""


def watch(_request, context):
    yield b"first"
    hold(b"watch", context)


def cancel(requests, context):
    yield next(requests)
    next(requests)
    context.cancel()


def set_health(request, _context):
    service, _, state = request.partition(b"=")
    health[service] = SERVING if state == b"up" else NOT_SERVING
    return b""


def check(request, context):
    service = request[2:]  # After the tag and the length of field 1.
    return health.get(service) or context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")


unary = grpc.unary_unary_rpc_method_handler
ORDERS = {
    "Echo": unary(echo),
    "Split": grpc.unary_stream_rpc_method_handler(lambda request, _: iter(request.split())),
    "Join": grpc.stream_unary_rpc_method_handler(lambda requests, _: b" ".join(requests)),
    "Chat": grpc.stream_stream_rpc_method_handler(lambda requests, _: requests),
    "First": grpc.stream_unary_rpc_method_handler(lambda requests, _: next(requests)),
    "Fail": unary(fail),
    "FailLate": grpc.unary_stream_rpc_method_handler(fail_late),
    "Hold": unary(hold),
    "Watch": grpc.unary_stream_rpc_method_handler(watch),
    "Held": unary(lambda *_: b" ".join(held.copy())),
    "Cancel": grpc.stream_stream_rpc_method_handler(cancel),
    "TimeLeft": unary(lambda _, context: b"%f" % context.time_remaining()),
    "Port": unary(lambda *_: arguments.port.encode()),
    "SetHealth": unary(set_health),
}

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
options = [(name, int(value)) for name, value in (each.split("=") for each in arguments.option)]
server = grpc.server(ThreadPoolExecutor(32), options=[("grpc.max_receive_message_length", -1), *options])
server.add_generic_rpc_handlers([
    grpc.method_handlers_generic_handler("shop.Orders", ORDERS),
    grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": unary(check)})])
if arguments.tls:
    cert, key = (path.read_bytes() for path in arguments.tls)
    server.add_secure_port(f"127.0.0.1:{arguments.port}", grpc.ssl_server_credentials([(key, cert)]))
else:
    server.add_insecure_port(f"127.0.0.1:{arguments.port}")
server.start()
signal.sigwait([signal.SIGTERM])
server.stop(grace=20).wait()
