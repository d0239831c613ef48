"""Behind `./dev lint` and `./dev format`: checks the files named, or the whole project."""
import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from includes import layer_mistakes
from tidy import Tidy

ROOT = Path(__file__).resolve().parents[1]
EVERYTHING = ["src", "tests", "fuzz", "bench", "tools", "packaging", "dev", ".ci"]


def files_under(paths: list[Path]) -> list[Path]:
    found = (file for path in paths for file in [path, *path.rglob("*")] if file.is_file())
    return sorted({file.relative_to(ROOT) for file in found})


def is_shell(path: Path) -> bool:
    with open(ROOT / path, "rb") as file:
        first = file.readline(100)
    return first.startswith((b"#!", b"# shellcheck shell=")) and first.rstrip().endswith(b"sh")


def command(*words: str) -> Callable[[list[Path]], bool]:
    return lambda files: subprocess.run([*words, *files], cwd=ROOT).returncode == 0


def check_layers(files: list[Path]) -> bool:
    mistakes = list(layer_mistakes(ROOT, files))
    for mistake in mistakes:
        print(mistake)
    return not mistakes


def lint(files: list[Path], build: Path) -> bool:
    cpp = [path for path in files if path.suffix in (".cpp", ".h")]
    python = [path for path in files if path.suffix == ".py"]
    checks: list[tuple[str, Callable[[list[Path]], bool], list[Path]]] = [
        ("clang-format", command("clang-format-14", "--dry-run", "--Werror"), cpp),
        ("layers", check_layers, cpp),
        ("shellcheck", command("shellcheck"), [path for path in files if is_shell(path)]),
        ("flake8", command(sys.executable, "-m", "flake8"), python),
        ("mypy", command(sys.executable, "-m", "mypy", "--no-error-summary"),
         [path for path in python if path.parts[0] != "tests"]),
        ("clang-tidy", lambda paths: Tidy(ROOT, build).check_all(paths), cpp),
    ]
    clean = True
    for name, check, subjects in checks:
        if subjects:
            passed = check(subjects)
            print(f"{name}: {'ok' if passed else 'FAILED'}", flush=True)
            clean &= passed
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=lambda text: Path(text).resolve(), help="files or folders")
    parser.add_argument("--build", type=Path, default=ROOT / "build/lint", help="has compile_commands.json")
    parser.add_argument("--format", action="store_true", help="only rewrite C++ in the project's format")
    options = parser.parse_args()
    for path in options.paths:
        if not path.exists() or ROOT not in path.parents:
            parser.error(f"{path} is not a file or folder inside the project")
    files = files_under(options.paths or [ROOT / name for name in EVERYTHING])
    if options.format:
        cpp = [path for path in files if path.suffix in (".cpp", ".h")]
        return 0 if not cpp or command("clang-format-14", "-i")(cpp) else 1
    return 0 if lint(files, options.build) else 1


if __name__ == "__main__":
    sys.exit(main())
