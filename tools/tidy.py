"""Runs clang-tidy on every core, skipping files that it has already passed in this or any other checkout."""
import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from includes import includes_of

# The build's own compiler is the judge of warnings.
COMMAND = ["clang-tidy-14", "--quiet", "--extra-arg=-w"]
# misc-unused-alias-decls looks only at the main file, so a file with an alias joins no batch.
NAMESPACE_ALIAS = re.compile(r"\bnamespace \w+ =")


class Compilation(NamedTuple):
    target: str
    flags: tuple[str, ...]


def compilations_in(build: Path) -> dict[Path, Compilation]:
    """A file that two targets compile belongs to the first."""
    found: dict[Path, Compilation] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        _compiler, *flags, _o, output, _c, _source = shlex.split(entry["command"])
        found.setdefault(Path(entry["file"]), Compilation(output.partition(".dir/")[0], tuple(flags)))
    return found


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
        self.compilations = compilations_in(build)

    def fingerprint(self, path: Path) -> str:
        compilation = repr(self.compilations.get(self.root / path)).replace(str(self.root), "")
        digest = hashlib.sha256(repr((self.version, COMMAND, path, compilation)).encode())
        for source in sorted(inputs_of(self.root, path)):
            digest.update(repr((os.path.relpath(source, self.root), source.read_bytes())).encode())
        return digest.hexdigest()

    def batches(self, units: list[Path]) -> list[list[Path]]:
        """Most of a run goes on the standard library, so the files of a target share one. Largest first."""
        batches: dict[Compilation | Path, list[Path]] = defaultdict(list)
        for path in units:
            is_alone = NAMESPACE_ALIAS.search((self.root / path).read_text())
            batches[path if is_alone else self.compilations.get(self.root / path, path)].append(path)
        return sorted(batches.values(), key=len, reverse=True)

    def run(self, batch: list[Path]) -> subprocess.CompletedProcess[str]:
        *others, main = (self.root / path for path in batch)
        with tempfile.NamedTemporaryFile("w", suffix=".h") as prelude:
            for other in others:
                prelude.write(f'#include "{other}"  // NOLINT(bugprone-suspicious-include)\n')
            prelude.flush()
            known = self.compilations.get(main)
            flags = ["--", *known.flags, "-include", prelude.name] if known else ["-p", str(self.build)]
            return subprocess.run([*COMMAND, str(main), *flags], text=True, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT)

    def check(self, batch: list[Path]) -> bool:
        fingerprints = [self.fingerprint(path) for path in batch]
        result = self.run(batch)
        if result.returncode == 0:
            if fingerprints == [self.fingerprint(path) for path in batch]:  # not edited meanwhile
                for fingerprint in fingerprints:
                    (self.passed / fingerprint).touch()
            return True
        # Files that are right by themselves may clash when they are joined.
        if len(batch) > 1 and "[clang-diagnostic-error]" in result.stdout:
            return all([self.check([path]) for path in batch])
        print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout), end="", flush=True)
        return False

    def check_all(self, files: list[Path]) -> bool:
        """A header is checked with the files that include it, or else alone."""
        units = [path for path in files if path.suffix == ".cpp"]
        reached = set[Path]().union(*(inputs_of(self.root, path) for path in units))
        units += [path for path in files if self.root / path not in reached]
        due = [path for path in units if not (self.passed / self.fingerprint(path)).exists()]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return all(list(pool.map(self.check, self.batches(due))))
