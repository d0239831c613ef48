"""Reads #include lines, and checks them against the layer order in src/CMakeLists.txt."""
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

# The C++ library's headers have no suffix. These are the C library's and the kernel's.
SYSTEM_HEADER = re.compile(
    r"[a-z_]+|(sys|linux|asm|netinet|arpa|net)/.*|[a-z]*intrin\.h|arm_neon\.h|"
    r"(dirent|errno|fcntl|grp|limits|netdb|poll|pthread|pwd|sched|signal|spawn|std\w+|string|time|unistd)\.h")
# This third-party header is cheap to compile, since it only declares.
JSON_FORWARD = "nlohmann/json_fwd.hpp"


class Include(NamedTuple):
    line: int
    name: str
    quoted: bool


def includes_of(path: Path) -> Iterator[Include]:
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if match := re.match(r'\s*#\s*include\s*([<"])([^>"]+)', line):
            yield Include(number, match[2], match[1] == '"')


def layer_rows(root: Path) -> dict[str, int]:
    """Each layer's row, counted from the top."""
    rows = (root / "src/CMakeLists.txt").read_text().partition("set(layer_rows")[2].partition(")")[0]
    return {layer: index for index, row in enumerate(re.findall(r'"([^"]*)"', rows)) for layer in row.split()}


def layer_of(file: PurePath, rows: dict[str, int]) -> str | None:
    """The nearest folder above `file` that has a row. `file` is relative to src/."""
    return next((str(folder) for folder in file.parents if str(folder) in rows), None)


def objection(path: Path, layer: str, include: Include, rows: dict[str, int]) -> str | None:
    other = layer_of(PurePath(include.name), rows)
    if not include.quoted and other is None:
        if path.suffix == ".h" and not SYSTEM_HEADER.fullmatch(include.name) and include.name != JSON_FORWARD:
            return f"<{include.name}> is third-party, so only a .cpp file may include it"
        return None
    if other is None or ".." in include.name:
        return f'"{include.name}" must be named from src/, as "core/base/text.h" is'
    if other != layer and rows[other] >= rows[layer]:
        return f"{layer}/ may not include {include.name}: {other}/ is not in a row above it"
    return None


def layer_mistakes(root: Path, files: list[Path]) -> Iterator[str]:
    """`files` are relative to `root`. Only those under src/ have a layer."""
    rows = layer_rows(root)
    for path in files:
        if path.parts[0] != "src":
            continue
        if (layer := layer_of(path.relative_to("src"), rows)) is None:
            yield f"{path}: its folder is in no row of src/CMakeLists.txt"
            continue
        for include in includes_of(root / path):
            if reason := objection(path, layer, include, rows):
                yield f"{path}:{include.line}: {reason}"
