"""The hardware and the versions behind a run's figures."""
import os
import platform
import re
import subprocess
from pathlib import Path

from .fpm import FPM
from .h2load import CIPHER


def version(program: str | Path, *options: str) -> str:
    try:
        result = subprocess.run([program, *options], capture_output=True, text=True, timeout=10)
    except FileNotFoundError:
        return f"{Path(program).name} (not installed)"
    found = re.search(r"\d+\.\d+\.\d+", result.stdout + result.stderr)
    return f"{Path(program).name} {found[0] if found else '(version unknown)'}"


def describe_setting(programs: Path) -> str:
    """As a Markdown list."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    proxies = (version(programs / "proxyd", "--version"), version("nginx", "-v"), version("haproxy", "-v"),
               version("h2o", "--version"))
    return "\n".join((
        f"- Machine: {model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
        f"- System: {platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}",
        f"- Proxies: {', '.join(proxies)}",
        f"- PHP: {version(FPM, '--version')}",
        f"- Load: {version('wrk', '--version')} and {version('h2load', '--version')}, over loopback",
        f"- TLS under load: version 1.3, {CIPHER}, an ECDSA P-256 certificate, "
        f"{version('openssl', 'version')}",
    ))
