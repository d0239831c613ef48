"""How long a very large config takes to check, to start and to reload."""
import contextlib
import datetime
import json
import os
import ssl
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from ..model import Report, Scenario
from ..server import BenchError, answers, free_port, scratch_folder

COLUMNS = ("Config", "proxyd -t, s", "Start, s", "Reload, s", "Reload, all changed, s", "Check")
MOST_SECONDS = 5
ROUTES, BACKENDS, CERTIFICATES = 100_000, 1000, 5000
# An RSA key takes a tenth of a second to make, so certificates take turns with a few.
RSA_KEYS = 8
PATIENCE_SECONDS = 60
DAY = datetime.timedelta(days=1)
UP = {"path_exact": "/up", "respond": {"body": "up"}}

Settings = dict[str, object]
PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


def as_block_yaml(value: object, indent: str = "") -> str:
    """The text that follows a key's colon."""
    if isinstance(value, dict):
        return "".join(f"\n{indent}{key}:{as_block_yaml(item, indent + '  ')}" for key, item in value.items())
    if isinstance(value, list):
        return "".join(f"\n{indent}- {as_block_yaml(item, indent + '  ').lstrip()}" for item in value)
    return f" '{value}'" if str(value).startswith("^") else f" {value}"


@dataclass(frozen=True)
class Daemon:
    """proxyd with two workers, free to use every core."""
    programs: Path
    folder: Path
    port: int
    tls_port: int

    @classmethod
    def new(cls, programs: Path, folder: Path) -> "Daemon":
        return cls(programs, folder, free_port(), free_port())

    @property
    def config(self) -> Path:
        return self.folder / "proxyd.yaml"

    def configure(self, settings: Settings, render: Callable[[object], str] = as_block_yaml) -> None:
        listeners: list[Settings] = [{"address": f"127.0.0.1:{self.port}"}]
        if "certificates" in settings:
            listeners.append({"address": f"127.0.0.1:{self.tls_port}", "tls": "true"})
        self.config.write_text(render({"workers": 2, "control": "control.sock", "state_dir": "state",
                                       "log": {"access": "off"}, "listeners": listeners, **settings}))

    def check(self) -> None:
        self._run("proxyd", "-t", "-c", self.config)

    def reload(self) -> None:
        self._run("proxyctl", "--socket", self.folder / "control.sock", "reload")

    @contextlib.contextmanager
    def running(self) -> Iterator[int]:
        """Yields the master's pid once the daemon has started."""
        log = self.folder / "output"
        with log.open("w") as output, subprocess.Popen(
                [self.programs / "proxyd", "-c", self.config], stdin=subprocess.DEVNULL, stdout=output,
                stderr=output) as process:
            try:
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not answers(f"http://127.0.0.1:{self.port}/up", len("up")):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise BenchError(f"proxyd does not answer: {log.read_text().strip()}")
                    time.sleep(0.02)
                yield process.pid
            finally:
                process.terminate()
                try:
                    process.wait(10)
                except subprocess.TimeoutExpired:
                    process.kill()

    def _run(self, program: str, *arguments: str | Path) -> None:
        done = subprocess.run([self.programs / program, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            raise BenchError(f"{program} failed: {done.stderr.strip()}")


def many_routes(count: int, edition: int = 0) -> Settings:
    """Of each 20 routes, 8 match by host, 6 by prefix, 5 by exact path and 1 by regex."""
    def route(number: int) -> Settings:
        kind, name = number % 20, f"{edition}-{number}"
        match = ({"host": f"site{name}.example.test"} if kind < 8
                 else {"path": f"/section{name}/items"} if kind < 14
                 else {"path_exact": f"/page{name}.html"} if kind < 19
                 else {"path_regex": f"^/user{name}/([0-9]+)/(posts|likes)$"})
        return {**match, "backend": f"app{number % BACKENDS}"}

    backends = {f"app{number}": {"servers": [f"127.0.0.1:{20_000 + number}"]} for number in range(BACKENDS)}
    return {"backends": backends, "routes": [UP, *map(route, range(count))]}


def new_ec_key() -> PrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def certify(name: str, key: PrivateKey, issuer: str, issuer_key: PrivateKey) -> bytes:
    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    builder = x509.CertificateBuilder(named(issuer), named(name), key.public_key(),
                                      x509.random_serial_number(), now - DAY, now + 90 * DAY)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def write_certificates(folder: Path, count: int, is_rsa: bool = False) -> list[Settings]:
    """Writes new keys, and new certificates that are followed by an intermediate."""
    issuer_key = new_ec_key()
    chain = certify("issuer.test", issuer_key, "root.test", new_ec_key())
    rsa_keys = [rsa.generate_private_key(65537, 2048) for _ in range(RSA_KEYS if is_rsa else 0)]
    for number in range(count):
        key = rsa_keys[number % RSA_KEYS] if is_rsa else new_ec_key()
        leaf = certify(f"site{number}.test", key, "issuer.test", issuer_key)
        (folder / f"{number}.pem").write_bytes(leaf + chain)
        (folder / f"{number}.key").write_bytes(key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return [{"cert": f"{number}.pem", "key": f"{number}.key"} for number in range(count)]


def write_routes(render: Callable[[object], str], daemon: Daemon, edition: int) -> None:
    daemon.configure(many_routes(ROUTES, edition), render)


def write_sites(is_rsa: bool, daemon: Daemon, _edition: int) -> None:
    certificates = write_certificates(daemon.folder, CERTIFICATES, is_rsa)
    daemon.configure({"certificates": certificates, "routes": [UP]})


# Each writes a config and its files. Two editions have no route or certificate in common.
CONFIGS: dict[str, Callable[[Daemon, int], None]] = {
    f"{ROUTES:,} routes, YAML": partial(write_routes, as_block_yaml),
    f"{ROUTES:,} routes, JSON": partial(write_routes, partial(json.dumps, indent=1)),
    f"{CERTIFICATES:,} certificates, ECDSA": partial(write_sites, False),
    f"{CERTIFICATES:,} certificates, RSA": partial(write_sites, True),
}


def seconds_for(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def require_current_certificate(daemon: Daemon) -> None:
    first = daemon.folder / "0.pem"
    if first.exists() and not first.read_text().startswith(
            ssl.get_server_certificate(("127.0.0.1", daemon.tls_port), timeout=10)):
        raise BenchError("proxyd shows an old certificate after a reload")


def measure(write: Callable[[Daemon, int], None], programs: Path) -> list[float]:
    """The figures of one row."""
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        daemon = Daemon.new(programs, folder)
        write(daemon, 0)
        figures = [seconds_for(daemon.check), seconds_for(lambda: stack.enter_context(daemon.running())),
                   seconds_for(daemon.reload)]
        write(daemon, 1)
        figures.append(seconds_for(daemon.reload))
        require_current_certificate(daemon)
    return figures


def run(_peers: list[str], options: Namespace) -> Report:
    rows: list[tuple[str, ...]] = []
    for name, write in CONFIGS.items():
        rounds = [measure(write, options.bin) for _ in range(options.rounds)]
        figures = [median(column) for column in zip(*rounds)]
        rows.append((name, *(f"{each:.2f}" for each in figures),
                     "passed" if max(figures) < MOST_SECONDS else "FAILED"))
    return Report(f"Wall time, as medians of {options.rounds} fresh daemons with 2 workers on "
                  f"{len(os.sched_getaffinity(0))} cores; each must be under {MOST_SECONDS} s",
                  [COLUMNS, *rows], all(row[-1] == "passed" for row in rows))


SCENARIO = Scenario("time to load 100,000 routes or 5,000 certificates", ("proxyd",), run, rounds=3)
