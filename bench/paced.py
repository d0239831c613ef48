"""Requests at a fixed rate, which does not fall when the server is slow."""
import math
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .server import LOAD_CORE

TIMEOUT_SECONDS = 2
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


@dataclass(frozen=True)
class Latencies:
    seconds: list[float]  # in the order of sending; infinite for a request that failed

    @property
    def served(self) -> int:
        return sum(map(math.isfinite, self.seconds))

    @property
    def p99(self) -> float:
        return sorted(self.seconds)[math.ceil(len(self.seconds) * 99 / 100) - 1]


def timed_request(port: int, body: bytes) -> float:
    """From before connecting until the last byte of a 200 that ends with `body`."""
    began, answer = time.perf_counter(), b""
    try:
        with socket.socket() as connection:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(("127.0.0.1", port))
            connection.sendall(REQUEST)
            while not answer.endswith(body) and (piece := connection.recv(65536)):
                answer += piece
            seconds = time.perf_counter() - began
    except OSError:
        return math.inf
    served = answer.startswith(b"HTTP/1.1 200 ") and answer.endswith(body) and seconds < TIMEOUT_SECONDS
    return seconds if served else math.inf


def paced_requests(port: int, body: bytes, rate: int, seconds: int) -> Latencies:
    """Each on a new connection. There are threads enough for every request that can be waiting."""
    with ThreadPoolExecutor(2 * rate * TIMEOUT_SECONDS, initializer=os.sched_setaffinity,
                            initargs=(0, {LOAD_CORE})) as threads:
        began, results = time.monotonic(), []
        for number in range(rate * seconds):
            time.sleep(max(0.0, began + number / rate - time.monotonic()))
            results.append(threads.submit(timed_request, port, body))
    return Latencies([result.result() for result in results])
