"""The memory and the disk that proxyd takes, as the kernel counts them."""
import contextlib
import os
from pathlib import Path

from .server import family

BLOCK_BYTES = 512  # the unit of st_blocks


def private_bytes(pid: int) -> int:
    lines = (line.split() for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(words[1]) << 10 for words in lines if words[0] in ("Anonymous:", "Swap:"))


def shared_bytes(master: int) -> int:
    """The pages of the sparse memory file that have been used."""
    for link in Path(f"/proc/{master}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith("/memfd:proxyd "):
                return link.stat().st_blocks * BLOCK_BYTES
    raise FileNotFoundError("the master has no shared memory")


def memory_bytes(master: int) -> int:
    """Of all its processes. Unlike the PSS, this has the shared pages that none of them has mapped."""
    return sum(map(private_bytes, family(master))) + shared_bytes(master)


def cache_files(state_dir: Path) -> dict[tuple[str, int], int]:
    """The space that each takes, by its path and inode."""
    files = {}
    for top in state_dir.glob("cache-*"):
        for path in (f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names):
            with contextlib.suppress(FileNotFoundError):
                found = os.stat(path)
                files[path, found.st_ino] = found.st_blocks * BLOCK_BYTES
    return files


def cache_disk_bytes(state_dir: Path) -> int:
    """One pass could count both an evicted file and its successor. What two passes find was there at once."""
    first, second = cache_files(state_dir), cache_files(state_dir)
    return sum(min(size, second.get(file, 0)) for file, size in first.items())
