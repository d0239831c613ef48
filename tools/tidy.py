"""Runs clang-tidy on every core, skipping files that it has already passed in this or any other checkout."""
import hashlib
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from includes import includes_of

# The build's own compiler is the judge of warnings.
COMMAND = ["clang-tidy-14", "--quiet", "--extra-arg=-w"]


def inputs_of(root: Path, path: Path) -> set[Path]:
    """A file, the project's headers that it reaches, and the configs that govern it."""
    found, waiting = {root / path}, [root / path]
    while waiting:
        current = waiting.pop()
        for include in includes_of(current):
            for folder in (current.parent, root / "src", root / "tests/unit"):
                header = (folder / include.name).resolve()
                if header not in found and header.is_file():
                    found.add(header)
                    waiting.append(header)
    configs = (root / folder / ".clang-tidy" for folder in path.parents)
    return found | {config for config in configs if config.is_file()}


class Tidy:
    def __init__(self, root: Path, build: Path) -> None:
        self.root = root
        self.build = build
        self.passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "proxyd/tidy"
        self.passed.mkdir(parents=True, exist_ok=True)
        self.version = subprocess.check_output([COMMAND[0], "--version"], text=True).strip().splitlines()[0]
        entries = json.loads((build / "compile_commands.json").read_text())
        self.flags = {Path(entry["file"]): entry["command"].replace(str(root), "") for entry in entries}

    def fingerprint(self, path: Path) -> str:
        invocation = (self.version, COMMAND, path, self.flags.get(self.root / path))
        digest = hashlib.sha256(repr(invocation).encode())
        for source in sorted(inputs_of(self.root, path)):
            digest.update(repr((os.path.relpath(source, self.root), source.read_bytes())).encode())
        return digest.hexdigest()

    def check(self, path: Path) -> bool:
        fingerprint = self.fingerprint(path)
        if (self.passed / fingerprint).exists():
            return True
        result = subprocess.run([*COMMAND, "-p", self.build, self.root / path], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode != 0:
            print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout), end="", flush=True)
        elif fingerprint == self.fingerprint(path):  # not edited meanwhile
            (self.passed / fingerprint).touch()
        return result.returncode == 0

    def check_all(self, files: list[Path]) -> bool:
        """A header is checked with the files that include it, or else alone."""
        units = [path for path in files if path.suffix == ".cpp"]
        reached = set[Path]().union(*(inputs_of(self.root, path) for path in units))
        units += [path for path in files if self.root / path not in reached]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return all(list(pool.map(self.check, units)))
