"""A time of day that a test can move."""
import math
import shutil
import struct
import time

from .daemon import program
from .stalls import preloading


class Clock:
    """Drives tests/shims/shifted_clock.cpp in the programs that are started with `env`.

    Every user must be able to reach `folder`.
    """

    def __init__(self, folder):
        self._seconds = 0
        self._file = folder / "shift"
        self._file.write_bytes(bytes(8))
        self._file.chmod(0o644)
        self.env = {**preloading(shutil.copy(program("shifted_clock.so"), folder)),
                    "SHIFTED_CLOCK": str(self._file)}

    def now(self):
        return time.time() + self._seconds

    def shift(self, seconds):
        """Sets the distance from the true time."""
        self._seconds = seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", seconds))

    def advance(self, seconds):
        self.shift(self._seconds + math.ceil(seconds))

    def move_to(self, moment):
        self.advance(moment - self.now())
