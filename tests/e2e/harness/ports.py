import random
import socket
from pathlib import Path

import pytest

_claims = []


def free_port():
    """A port that nothing listens on, and that stays this process's own until it exits.

    It is below the range that the kernel gives to outgoing connections. Test processes keep out of each
    other's way by holding an abstract Unix socket named after the port.
    """
    first_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    for _ in range(1000):
        port = random.SystemRandom().randrange(10000, max(first_ephemeral, 20000))
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0proxyd-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise AssertionError("no port is free")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not _has_ipv6(), reason="this machine has no IPv6 loopback")
