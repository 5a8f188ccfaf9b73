"""Shows from the client's side that the caps hold, even for ranges too small to trip a cap."""

from __future__ import annotations

import http.client
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import quote

from .cases import Case
from .server import Server

RANGE = 256 << 10
CONNECTIONS = 8
SECONDS = 2


@dataclass
class CapCheck:
    scope: str
    cap: float  # MB/s
    measured: float

    @property
    def holds(self) -> bool:
        # The server may make up for a twentieth of a second that came before the check.
        return self.measured <= self.cap * 1.03


def pull(server: Server, path: str) -> tuple[int, float]:
    started, total = time.perf_counter(), 0
    connection = http.client.HTTPConnection(server.address)
    while time.perf_counter() - started < SECONDS:
        connection.request("GET", quote(path), headers={"Range": f"bytes=0-{RANGE - 1}"})
        total += len(connection.getresponse().read())
    connection.close()
    return total, time.perf_counter() - started


def check_cap(server: Server, case: Case, path: str) -> CapCheck:
    server.set_limits(case.connection_rate, case.line_rate)
    started = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        pulls = list(pool.map(lambda _: pull(server, path), range(CONNECTIONS)))
    elapsed = time.perf_counter() - started
    server.set_limits()
    if case.connection_rate:
        fastest = max(size / seconds for size, seconds in pulls)
        return CapCheck("the fastest connection", case.connection_rate, fastest / 1e6)
    return CapCheck(
        "the whole line", case.line_rate, sum(size for size, _ in pulls) / elapsed / 1e6
    )
