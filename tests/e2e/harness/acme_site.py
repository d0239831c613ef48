"""A daemon with `tls: auto`, and what a test asks of its certificates."""
import datetime
import functools
import json
import ssl
import time
import urllib.parse

from cryptography import x509

from . import acme_challenges as challenges
from .client import Client
from .daemon import Daemon, merged
from .ports import free_port
from .processes import kill_session
from .waiting import wait_until

MINUTE, HOUR, DAY = 60, 3600, 86400
HELLO = {"respond": {"body": "hello"}}
_X509_V_FLAG_NO_CHECK_TIME = 0x200000


def unix_time(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def routes_for(*names):
    return [{"path": "/metrics", "metrics": True}, {"host": list(names), **HELLO}]


class HttpsSite(Daemon):
    """It says hello for `names`, on a plain listener at `port` and an automatic one at `tls_port`.

    It orders from `authority`, an AcmeServer, which really checks its challenges. With a `clock`, both go by
    that. `tls` adds settings to the automatic listener, and `plain=False` leaves the other one out.
    """

    def __init__(self, folder, authority, names, clock=None, hook=None, tls=None, plain=True, **config):
        super().__init__(folder, {"acme": {"directory": authority.directory}})
        self.names = names
        self.tls_port = free_port()
        self.store = self.state_dir / "certificates"
        self.env = clock and clock.env
        self.now = clock.now if clock else time.time
        self._hook = hook
        self.use(authority)
        secure = {"address": f"127.0.0.1:{self.tls_port}", "tls": {"auto": True, **tls} if tls else "auto"}
        listeners = [{"address": f"127.0.0.1:{self.port}", "name": "plain"}] * plain + [secure]
        acme = {"dns_hook": str(hook.path)} if hook else {}
        self.write_config(merged({"listeners": listeners, "routes": routes_for(*names), "acme": acme},
                                 config))

    def use(self, authority):
        """Writes an AcmeServer or a Pebble into the config."""
        self.root = authority.root
        self.write_config({"acme": authority.settings()})
        if hasattr(authority, "checks"):
            authority.now = self.now
            authority.checks = {"http-01": functools.partial(challenges.passes_http, self.port),
                                "tls-alpn-01": functools.partial(challenges.passes_tls_alpn, self.tls_port),
                                "dns-01": functools.partial(challenges.passes_dns, self._records)}
        return self

    def write_config(self, changes=()):
        directory = urllib.parse.urlsplit(merged(self.config, dict(changes))["acme"]["directory"])
        assert directory.hostname == "127.0.0.1" or directory.hostname.endswith(".test"), \
            "no test may reach a public authority"
        super().write_config(changes)

    def launch(self, *arguments, **options):
        return super().launch(*arguments, **{"env": self.env, **options})

    def kill(self):
        """Kills every process of the daemon."""
        kill_session(self.process)

    def restart(self):
        self.kill()
        return self.start()

    def manager_pid(self):
        return (self.status()["certificate_manager"] or {}).get("pid")

    def listing(self):
        result = self.ctl("certificates", "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def entries(self):
        return {entry["name"]: entry for entry in self.status()["certificates"]}

    def entry(self, name):
        return self.entries()[name]

    def renew(self, name, check=True):
        result = self.ctl("certificates", "renew", name)
        assert not check or result.returncode == 0, result.stderr
        return result

    def wait_for_entry(self, name, condition, what):
        def reached():
            seen[:] = [self.entries().get(name)]
            return seen[0] and condition(seen[0]) and seen[0]

        seen = []
        try:
            return wait_until(reached, f"{name} {what}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}: {seen}") from None

    def wait_for_certificate(self, name, other_than=None):
        """Waits until a valid certificate is served, and returns its serial number."""
        def is_served(entry):
            serial = entry["state"] == "valid" and int(entry["serial"], 16)
            return serial and serial != other_than and serial == self.serial(name.replace("*", "any"))

        return int(self.wait_for_entry(name, is_served, "to have a certificate")["serial"], 16)

    def wait_for_certificates(self):
        return {name: self.wait_for_certificate(name) for name in self.names}

    def wait_for_failure(self, name):
        """Waits until an attempt has failed and the next one is still to come. Returns the name's entry."""
        def is_waiting(entry):
            return entry["error"] and entry["next_attempt"] and unix_time(entry["next_attempt"]) > self.now()

        return self.wait_for_entry(name, is_waiting, "to fail")

    def wait_for_next_attempt(self, name, earliest, latest):
        """Waits until the next attempt is planned between two Unix times, and returns its time."""
        def is_planned(entry):
            return entry["next_attempt"] and earliest <= unix_time(entry["next_attempt"]) <= latest

        what = f"to be due in {earliest - self.now():.0f} to {latest - self.now():.0f} s"
        return unix_time(self.wait_for_entry(name, is_planned, what)["next_attempt"])

    def connect_tls(self, name, root=None, identity=None, port=None):
        """With a `root`, verifies all but the dates, since the daemon's clock may have been moved."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if root:
            context.load_verify_locations(root)
            context.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        client = Client(port or self.tls_port)
        client.socket = context.wrap_socket(client.socket, server_hostname=name)
        return client

    def fetch(self, name, target="/", root=None, **options):
        """One request over a verified connection."""
        with self.connect_tls(name, root or self.root, **options) as client:
            return client.get(target, host=name)

    def shown(self, name, **options):
        """The certificate that a client gets, or None if its handshake fails."""
        try:
            with self.connect_tls(name, **options) as client:
                return x509.load_der_x509_certificate(client.socket.getpeercert(binary_form=True))
        except (ssl.SSLError, ConnectionResetError):
            return None

    def serial(self, name, **options):
        certificate = self.shown(name, **options)
        return certificate and certificate.serial_number

    def stored(self, pattern):
        """The one file that matches, in the folder of certificates."""
        [path] = self.store.glob(pattern)
        return path

    def metrics(self):
        lines = [line for line in self.get("/metrics").body.decode().splitlines() if line[0] != "#"]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def _records(self, record):
        return self._hook.values(record) if self._hook else []
