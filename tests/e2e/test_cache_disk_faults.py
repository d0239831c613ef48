"""A damaged file or a full disk is a miss, never an error or wrong bytes."""
import os
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import OWN_USER, wait_until
from harness.caching import KIB, MIB, ONE_MODE, entry_files, is_stored, purge, restart, stop, wait_until_whole
from test_cache_store import LARGE, SMALL, body_of, fetch, series, sized, wait_for_files

pytest_plugins = ["harness.caching"]
pytestmark = ONE_MODE


def flip(position):
    def damage(path):
        data = bytearray(path.read_bytes())
        data[position if isinstance(position, int) else int(position * len(data))] ^= 1
        path.write_bytes(data)
    return damage


DAMAGE = {
    "first byte": flip(0), "middle": flip(0.5), "head": flip(-60), "last byte": flip(-1),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "extended": lambda path: path.write_bytes(path.read_bytes() + b"more"),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize("size", [10 * KIB, 100 * KIB], ids=["for memory", "for disk"])
def test_files_that_were_damaged_while_stopped_are_misses(start_cache, size):
    proxy, _ = start_cache(sized, store={"memory": "1MiB"})
    targets = series(size, len(DAMAGE) + 1)
    fetch(proxy, targets)
    stop(proxy)
    _, *files = entry_files(proxy)
    for path, damage in zip(files, DAMAGE.values(), strict=True):
        damage(path)
    proxy.start()
    assert len(fetch(proxy, targets)) == 1 and fetch(proxy, targets) == targets
    wait_until(lambda: not set(files) & set(entry_files(proxy)), "the damaged files to go")


def test_a_file_that_is_damaged_after_a_hit_is_a_miss(start_cache):
    proxy, _ = start_cache(sized, store={"memory": "1MiB"})
    target = f"/{300 * KIB}"
    for name, damage in DAMAGE.items():
        assert [fetch(proxy, [target]) for _ in range(2)] == [[], [target]], name
        restart(proxy)
        assert fetch(proxy, [target]) == [target]
        damage(*entry_files(proxy))
    assert fetch(proxy, [target]) == []


def test_one_responses_file_does_not_pass_for_anothers(start_cache):
    proxy, _ = start_cache(sized)
    targets = series(10 * KIB, 2)
    fetch(proxy, targets)
    stop(proxy)
    shutil.copyfile(*entry_files(proxy))
    proxy.start()
    assert len(fetch(proxy, targets)) == 1


def test_damage_under_a_reader_gives_it_no_wrong_byte(start_cache):
    target = f"/{12 * MIB}"
    proxy, _ = start_cache(sized)
    fetch(proxy, [target])
    wait_for_files(proxy, 12 * MIB)
    slow = proxy.connect(receive_buffer=64 * KIB).begin("GET", target)
    head = slow.read_head()
    with entry_files(proxy)[0].open("r+b") as file:
        file.seek(11 * MIB)
        file.write(bytes(100))
    assert b"".join(slow.body_pieces(head)) == body_of(target)


def raise_format(path):
    """The state file starts with 48 bytes and their checksum. The format's number is the 21st byte."""
    data = bytearray(path.read_bytes())
    assert struct.unpack_from("Q", data, 48) == (zlib.crc32(data[:48]),)
    data[20] += 1
    struct.pack_into("Q", data, 48, zlib.crc32(data[:48]))
    path.write_bytes(data)


@pytest.mark.parametrize("change", [raise_format, flip(0.5), Path.unlink],
                         ids=["another format", "damaged", "deleted"])
def test_a_store_whose_state_cannot_be_read_starts_empty(start_cache, change):
    proxy, _ = start_cache(sized)
    fetch(proxy, [SMALL, LARGE])
    stop(proxy)
    old = entry_files(proxy)
    assert len(old) == 2
    change(*proxy.state_dir.glob("cache-*/state"))
    proxy.start()
    assert [fetch(proxy, [SMALL, LARGE]) for _ in range(2)] == [[], [SMALL, LARGE]]
    wait_until(lambda: not any(path.exists() for path in old), "the old files to go")


def test_a_folder_that_is_removed_causes_no_error(start_cache):
    proxy, _ = start_cache(sized)
    fetch(proxy, [SMALL, LARGE])
    wait_for_files(proxy, 10 * KIB, 2 * MIB)
    wait_until_whole(proxy, LARGE)
    shutil.rmtree(*proxy.state_dir.glob("cache-*"))
    assert fetch(proxy, [SMALL, LARGE]) == [SMALL]
    purge(proxy, "--all")
    assert [fetch(proxy, [SMALL]) for _ in range(2)] == [[], [SMALL]]


def test_a_write_that_fails_in_mid_body_is_a_miss(start_cache):
    proxy, _ = start_cache(sized, user=OWN_USER)
    [worker] = proxy.worker_pids()
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (MIB, resource.RLIM_INFINITY))
    assert fetch(proxy, [LARGE]) == [] and not is_stored(proxy, LARGE)
    wait_until(lambda: not entry_files(proxy), "the partial file to go")
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: fetch(proxy, [LARGE]), "the response to be stored")


def test_a_full_disk_stops_neither_responses_nor_the_memory_nor_a_purge(start_cache, folder):
    mount = ["unshare", "--mount", "--propagation=private", "sh", "-c",
             f'mount -t tmpfs -o size=1m,mode=755 small {folder} && exec "$@"', "-"]
    if subprocess.run([*mount, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not mount a file system")
    proxy, _ = start_cache(sized, state_dir=str(folder / "state"), launch={"launcher": mount})
    targets = series(200 * KIB, 8)
    assert [fetch(proxy, targets) for _ in range(2)] == [[], targets]
    assert fetch(proxy, [LARGE]) == [] and not is_stored(proxy, LARGE)
    purge(proxy, "--all")
    assert fetch(proxy, targets) == []
