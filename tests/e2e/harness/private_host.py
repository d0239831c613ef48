"""A network that has only loopback, and a hosts file and resolv.conf of the test's own."""
import ctypes
import fcntl
import os
import socket
import struct

import pytest

_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _SIOCSIFADDR, _SIOCSIFNETMASK = 0x8914, 0x8916, 0x891C
_IFF_UP = 1
_libc = ctypes.CDLL(None, use_errno=True)


def _set_interface(request, name, value):
    with socket.socket() as handle:
        fcntl.ioctl(handle, request, struct.pack("16s24s", name.encode(), value))


class PrivateHost:
    """Until close(), this thread and everything that it starts are in an isolated network namespace.

    A daemon that is started with `launcher` sees `hosts` and `resolv_conf` in /etc. Write them in place.
    """

    def __init__(self, folder):
        self.hosts, self.resolv_conf = folder / "hosts", folder / "resolv.conf"
        self.hosts.write_text("127.0.0.1 localhost\n::1 localhost\n")
        self.resolv_conf.write_text("search .\n")
        mounts = f"mount --bind {self.hosts} /etc/hosts && mount --bind {self.resolv_conf} /etc/resolv.conf"
        script = mounts + ' && exec "$@"'
        self.launcher = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "-"]
        self._outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        if _libc.unshare(_CLONE_NEWNET) != 0:
            os.close(self._outside)
            pytest.skip("this user may not make namespaces")
        _set_interface(_SIOCSIFFLAGS, "lo", struct.pack("H", _IFF_UP))

    def add_address(self, ipv4):
        for request, value in ((_SIOCSIFADDR, ipv4), (_SIOCSIFNETMASK, "255.255.255.255")):
            _set_interface(request, "lo:1", struct.pack("HH4s", socket.AF_INET, 0, socket.inet_aton(value)))

    def close(self):
        assert _libc.setns(self._outside, _CLONE_NEWNET) == 0
        os.close(self._outside)
