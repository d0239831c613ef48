"""Pebble, Let's Encrypt's test authority, with a name server that resolves every name to loopback."""
import contextlib
import json
import os
import socket
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .model import Command
from .server import BenchError, free_port

START_SECONDS = 20


@dataclass(frozen=True)
class Pebble:
    directory: str
    ca: Path  # of its own HTTPS
    root: Path  # of what it issues


@contextlib.contextmanager
def _listening(command: Command, port: int, log: Path) -> Iterator[None]:
    # Pebble would otherwise sleep for up to 15 s before each validation.
    environment = {**os.environ, "PEBBLE_VA_NOSLEEP": "1"}
    with log.open("a") as output, subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output,
                                                   stderr=output, env=environment) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command[0]} does not listen: {log.read_text().strip()}")
                time.sleep(0.02)
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def running_pebble(folder: Path, http_port: int, tls_port: int) -> Iterator[Pebble]:
    """It looks for the answers to its challenges on those two ports."""
    port, admin_port, dns_port, dns_admin_port = (free_port() for _ in range(4))
    pebble = Pebble(f"https://127.0.0.1:{port}/dir", folder / "pebble.pem", folder / "pebble-root.pem")
    key, config, log = folder / "pebble.key", folder / "pebble.json", folder / "pebble.log"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", "/CN=pebble", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", key, "-out", pebble.ca], check=True, capture_output=True)
    config.write_text(json.dumps({"pebble": {
        "listenAddress": f"127.0.0.1:{port}", "managementListenAddress": f"127.0.0.1:{admin_port}",
        "certificate": str(pebble.ca), "privateKey": str(key), "httpPort": http_port, "tlsPort": tls_port}}))
    dns = f"127.0.0.1:{dns_port}"
    # Each of the name server's listeners binds every interface, unless it is set or emptied.
    with _listening(["pebble-challtestsrv", "-dns01", dns, "-management", f"127.0.0.1:{dns_admin_port}",
                     "-http01", "", "-https01", "", "-tlsalpn01", "", "-defaultIPv6", ""],
                    dns_admin_port, log), \
            _listening(["pebble", "-strict", "-config", config, "-dnsserver", dns], admin_port, log):
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=pebble.ca))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
        pebble.root.write_bytes(opener.open(f"https://127.0.0.1:{admin_port}/roots/0").read())
        yield pebble
