"""Proxies that stay up through a whole scenario, and the configs that they were given."""
import contextlib
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .catalogue import PEERS
from .fpm import fpm_command, fpm_listens
from .model import Command, Load, Site
from .origin import origin_command
from .probe import fetch
from .server import LOAD_CORE, PROXY_CORE, BenchError, answers, free_port, running, scratch_folder
from .workloads import Workload, text

Item = TypeVar("Item")


@dataclass(frozen=True)
class Proxy:
    name: str
    site: Site
    pid: int
    keys: int = 0  # that its loads ask for

    @property
    def url(self) -> str:
        return self.site.url + self.site.page

    def load(self, seconds: int) -> Load:
        return Load(self.url, LOAD_CORE, seconds, self.keys)


def neutral_config(config: str, site: Site) -> str:
    """The same from run to run: paths are relative, the proxy is on 8080 and the origin on 9000."""
    ports = {str(site.port): "8080", str(site.origin_port): "9000"}
    config = re.sub(r'(127\.0\.0\.1:|"port": )(\d+)', lambda found: found[1] + ports.get(found[2], found[2]),
                    config.replace(f"{site.folder}/", ""))
    return "".join(f"{line.rstrip()}\n" for line in config.splitlines() if line.strip())


def in_turns(items: list[Item], rounds: int) -> Iterator[list[Item]]:
    """Every other round goes backwards, so that a steady drift in the machine's speed favours no one."""
    return (items[::-1] if number % 2 else items for number in range(rounds))


def make_certificate(folder: Path) -> None:
    """Writes cert.pem and key.pem."""
    subprocess.run(["openssl", "req", "-x509", "-noenc", "-subj", "/CN=localhost", "-newkey", "ec",
                    "-pkeyopt", "ec_paramgen_curve:prime256v1", "-keyout", "key.pem", "-out", "cert.pem"],
                   cwd=folder, check=True, capture_output=True)


class Stage(contextlib.ExitStack):
    """Stops every server that it started on leaving the `with`."""

    def __init__(self, programs: Path, body_bytes: int) -> None:
        super().__init__()
        self.configs: dict[str, str] = {}
        self._programs = programs
        self._body_bytes = body_bytes
        self._certificate: Path | None = None

    def start_origin(self, workload: Workload) -> int:
        """Returns its port. Each proxy gets its own, as one would lack the descriptors for all the pools."""
        port = free_port()
        command = origin_command(self.enter_context(scratch_folder()), port, workload)
        self._start(command, LOAD_CORE, f"http://127.0.0.1:{port}/", workload)
        return port

    def start_proxy(self, name: str, origin_port: int, workload: Workload | None = None,
                    **settings: Any) -> Proxy:
        """The proxy may refuse any request but the workload's. `settings` are fields of Site."""
        folder = self.enter_context(scratch_folder())
        site = Site(free_port(), origin_port, folder, self._programs, **settings)
        if site.tls:
            shutil.copytree(self._certificate_folder(), folder, dirs_exist_ok=True)
        if site.files:
            (folder / "www").mkdir()
            (folder / "www" / site.page).write_bytes(text(self._body_bytes))
        if site.php:
            fpm = fpm_command(site, text(self._body_bytes))
            self.enter_context(running(fpm, LOAD_CORE, lambda: fpm_listens(site)))
        command = PEERS[name].prepare(site)
        config = Path(command[-1])
        self.configs[name + config.suffix] = neutral_config(config.read_text(), site)
        return Proxy(name, site, self._start(command, PROXY_CORE, site.url + site.page, workload))

    def start_for(self, workload: Workload, name: str, connections: int) -> Proxy:
        """Starts a proxy and its origin."""
        origin_port = 0 if workload.php else self.start_origin(workload)
        return self.start_proxy(name, origin_port, workload, connections=connections, **workload.settings)

    def _start(self, command: Command, core: int, url: str, workload: Workload | None) -> int:
        """Returns the server's pid, once it gives a body of the right size."""
        def is_ready() -> bool:
            if workload and workload.grpc:
                with contextlib.suppress(BenchError):
                    return len(fetch(url, workload)[0].body) == self._body_bytes
                return False
            needed_fields = workload.fields if workload and (workload.more_fields or workload.php) else []
            return answers(url, self._body_bytes, needed_fields)

        return self.enter_context(running(command, core, is_ready))

    def _certificate_folder(self) -> Path:
        if self._certificate is None:
            self._certificate = self.enter_context(scratch_folder())
            make_certificate(self._certificate)
        return self._certificate
