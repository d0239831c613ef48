"""A real redis-server on loopback."""
import os
import signal
import socket
import ssl
import subprocess
import urllib.parse

from .certificates import Authority
from .ports import free_port
from .processes import is_stopped, kill_session
from .waiting import PATIENCE, wait_until


class RedisError(Exception):
    pass


def _read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("redis-server hung up")
    kind, rest = line[:1], line[1:-2].decode()
    if kind == b"-":
        raise RedisError(rest)
    if kind == b"+":
        return rest
    if kind == b":":
        return int(rest)
    if rest == "-1":
        return None
    if kind == b"*":
        return [_read_reply(stream) for _ in range(int(rest))]
    return stream.read(int(rest) + 2)[:-2].decode("latin-1")


def _exchange(stream, words):
    encoded = [str(word).encode() for word in words]
    stream.write(b"*%d\r\n" % len(encoded) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded))
    stream.flush()
    return _read_reply(stream)


class RedisTls:
    """A CA, with a certificate for servers that have one of `names`, and another for their clients."""

    def __init__(self, folder, names=("127.0.0.1", "localhost")):
        self.authority = Authority(folder)
        self.server = self.authority.issue(*names)
        self.client = self.authority.issue_client("proxyd")

    @property
    def keys(self):
        """What a queue or `fleet` needs beside its URL."""
        return {"redis_ca": str(self.authority.cert), "redis_cert": str(self.client.cert),
                "redis_key": str(self.client.key)}

    def server_settings(self, port):
        return {"port": 0, "tls_port": port, "tls_cert_file": self.server.cert,
                "tls_key_file": self.server.key, "tls_ca_cert_file": self.authority.cert,
                "tls_replication": "yes", "tls_client_cert_file": self.client.cert,
                "tls_client_key_file": self.client.key}

    def wrap(self, connection):
        context = ssl.create_default_context(cafile=self.authority.cert)
        context.check_hostname = False
        context.load_cert_chain(self.client.cert, self.client.key)
        return context.wrap_socket(connection)


class Redis:
    """It syncs every write, unless `settings` say otherwise; in their names, `_` stands for `-`.

    It keeps its port and its data when it is killed and started again. With a RedisTls as `tls`, the port has
    TLS, and by default it demands a client certificate.
    """

    def __init__(self, folder, password=None, env=None, tls=None, **settings):
        self.port = free_port()
        self.password = password
        self.tls = tls
        self.process = None
        self._arguments = []
        self._env = env
        self._log = folder / "redis.log"
        self._log.touch()
        self._settings = {"bind": "127.0.0.1", "port": self.port, "dir": folder, "logfile": self._log,
                          "save": "", "appendonly": "yes", "appendfsync": "always",
                          "requirepass": password or "", **(tls.server_settings(self.port) if tls else {}),
                          **settings}

    @property
    def url(self):
        return self.url_with(self.password)

    def url_with(self, password, user="", database=0):
        login = f"{user}:{urllib.parse.quote(password, safe='')}@" if password else ""
        return f"redis{'s' if self.tls else ''}://{login}127.0.0.1:{self.port}/{database}"

    def start(self):
        options = []
        for name, value in self._settings.items():
            options += [f"--{name.replace('_', '-')}", *(value if isinstance(value, list) else [str(value)])]
        self.process = subprocess.Popen(["redis-server", *self._arguments, *options],
                                        stdin=subprocess.DEVNULL, start_new_session=True, env=self._env)
        wait_until(self._is_ready, "redis-server to be ready")
        return self

    def _is_ready(self):
        assert self.process.poll() is None, f"redis-server exited:\n{self._log.read_text()}"
        try:
            return self.ask("PING") == "PONG"
        except (ConnectionError, RedisError):
            return False

    def ask(self, *words, database=0):
        """One command on a connection of its own."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as plain:
            connection = self.tls.wrap(plain) if self.tls else plain
            with connection, connection.makefile("rwb") as stream:
                if self.password:
                    _exchange(stream, ["AUTH", self.password])
                if database:
                    _exchange(stream, ["SELECT", database])
                return _exchange(stream, words)

    def pause(self):
        os.kill(self.process.pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(self.process.pid), "redis-server to stop")

    def resume(self):
        os.kill(self.process.pid, signal.SIGCONT)

    def kill(self):
        if self.process is not None:
            kill_session(self.process)
            self.process = None

    def close(self):
        self.kill()
