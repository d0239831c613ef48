"""gRPC's own library: a server in a process of its own, and a client in this one. Messages are raw bytes."""
import os
import subprocess
import sys

from .ports import free_port, is_listening
from .processes import kill_session
from .uvicorn import APPS
from .waiting import PATIENCE, wait_until

# Its fork handlers can hang, and tests fork only to run another program.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import grpc  # noqa: E402

Code, RpcError = grpc.StatusCode, grpc.RpcError


class GrpcServer:
    """apps/grpc_service.py. With a `certificate` it speaks TLS. `options` are the library's, as numbers."""

    def __init__(self, certificate=None, options=()):
        self.port = free_port()
        self.address = f"{'https://' if certificate else ''}127.0.0.1:{self.port}"
        self._arguments = [f"--option={name}={value}" for name, value in dict(options).items()]
        if certificate:
            self._arguments += ["--tls", certificate.cert, certificate.key]
        self.launch()

    def launch(self):
        self._process = subprocess.Popen(
            [sys.executable, APPS / "grpc_service.py", str(self.port), *self._arguments],
            stdin=subprocess.DEVNULL, start_new_session=True)
        return self

    def wait_ready(self):
        def ready():
            assert self._process.poll() is None, "the gRPC server exited"
            return is_listening(self.port)

        wait_until(ready, "the gRPC server to listen")
        return self

    def wait_closed(self):
        wait_until(lambda: not is_listening(self.port), "the gRPC server to stop listening")

    def stop(self):
        """Lets its calls finish."""
        self._process.terminate()
        assert self._process.wait(PATIENCE) == 0

    def close(self):
        kill_session(self._process)


class GrpcClient:
    """One connection, with TLS if it has an `authority_file`. It never retries a call, unless it
    `expects_goaway`. The library fails a call that it has not yet sent when any GOAWAY comes, so such a
    client keeps the library's default, and sends again a call that no server has seen.
    """

    def __init__(self, port, authority_file=None, expects_goaway=False):
        target = f"ipv4:127.0.0.1:{port}"
        options = [("grpc.enable_http_proxy", 0), ("grpc.enable_retries", int(expects_goaway)),
                   ("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        if authority_file:
            credentials = grpc.ssl_channel_credentials(authority_file.read_bytes())
            options.append(("grpc.ssl_target_name_override", "localhost"))
            self._channel = grpc.secure_channel(target, credentials, options)
        else:
            self._channel = grpc.insecure_channel(target, options)

    def close(self):
        self._channel.close()

    def begin(self, method, request=b"", **options):
        """A future of the one response. `request` is a message, or an iterator of them."""
        kind = self._channel.unary_unary if isinstance(request, bytes) else self._channel.stream_unary
        return kind(_path(method)).future(request, **{"timeout": PATIENCE, **options})

    def ask(self, *arguments, **options):
        return self.begin(*arguments, **options).result()

    def stream(self, method, request=b"", **options):
        """An iterator of the responses."""
        kind = self._channel.unary_stream if isinstance(request, bytes) else self._channel.stream_stream
        return kind(_path(method))(request, **{"timeout": PATIENCE, **options})


def _path(method):
    return method if method.startswith("/") else f"/shop.Orders/{method}"
