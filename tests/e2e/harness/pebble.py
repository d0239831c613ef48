"""Pebble, Let's Encrypt's test authority, and its name server, on loopback only."""
import json
import os
import ssl
import subprocess
import urllib.request

from .certificates import Authority
from .ports import free_port, is_listening
from .processes import kill_session
from .waiting import PATIENCE, wait_until


class Pebble:
    """Every name resolves to 127.0.0.1, where challenges are checked on `http_port` and `tls_port`.

    `eab` maps key IDs to base64url keys, and makes a binding compulsory. `bad_nonces` is the percentage of
    good nonces that are refused. Once it has started, `root` is the file that its certificates chain to.
    """

    def __init__(self, folder, http_port, tls_port, eab=None, lifetime=90 * 86400, bad_nonces=0):
        self._port, self._admin_port, self._dns_port, self._dns_admin_port = (free_port() for _ in range(4))
        self.directory = f"https://127.0.0.1:{self._port}/dir"
        self.root = folder / "pebble-root.pem"
        self._log = folder / "pebble.log"
        self._config = folder / "pebble.json"
        self._processes = []
        self._env = {**os.environ, "PEBBLE_VA_NOSLEEP": "1", "PEBBLE_AUTHZREUSE": "0",
                     "PEBBLE_WFE_NONCEREJECT": str(bad_nonces)}
        authority = Authority(folder)
        self.ca = authority.cert
        own = authority.issue("127.0.0.1")
        self._config.write_text(json.dumps({"pebble": {
            "listenAddress": f"127.0.0.1:{self._port}",
            "managementListenAddress": f"127.0.0.1:{self._admin_port}",
            "certificate": str(own.cert), "privateKey": str(own.key),
            "httpPort": http_port, "tlsPort": tls_port, "certificateValidityPeriod": lifetime,
            "externalAccountBindingRequired": bool(eab), "externalAccountMACKeys": eab or {}}}))

    def settings(self):
        """The config's `acme` section."""
        return {"directory": self.directory, "ca": str(self.ca)}

    def start(self):
        dns = f"127.0.0.1:{self._dns_port}"
        # Each of its listeners binds every interface, unless it is set or emptied.
        self._launch("pebble-challtestsrv", "-dns01", dns, "-management", f"127.0.0.1:{self._dns_admin_port}",
                     "-http01", "", "-https01", "", "-tlsalpn01", "", "-defaultIPv6", "")
        self._launch("pebble", "-strict", "-config", self._config, "-dnsserver", dns)
        wait_until(self._is_ready, "pebble to be ready")
        self.root.write_bytes(self._fetch("/roots/0"))
        return self

    def intermediate(self):
        """The certificate that signs the others, as PEM."""
        return self._fetch("/intermediates/0")

    def dns_commands(self):
        """Shell commands that make a `dns_hook` edit the name server."""
        return f"""if [ "$1" = add ]; then action=set-txt; else action=clear-txt; fi
curl -qsSf --noproxy '*' -d '{{"host": "'"$2"'.", "value": "'"$3"'"}}' \\
    "http://127.0.0.1:{self._dns_admin_port}/$action" || exit 1"""

    def log(self):
        return self._log.read_text(errors="replace")

    def close(self):
        while self._processes:
            kill_session(self._processes.pop())

    def _launch(self, *command):
        with open(self._log, "ab") as log:
            self._processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                                    env=self._env, start_new_session=True))

    def _is_ready(self):
        assert all(process.poll() is None for process in self._processes), f"pebble exited:\n{self.log()}"
        return all(map(is_listening, (self._port, self._admin_port, self._dns_admin_port)))

    def _fetch(self, path):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca)))
        with opener.open(f"https://127.0.0.1:{self._admin_port}{path}", timeout=PATIENCE) as answer:
            return answer.read()
