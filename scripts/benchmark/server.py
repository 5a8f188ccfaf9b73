"""Drives the tests' loopback index, in a process of its own."""

from __future__ import annotations

import http.client
import json
import os
import subprocess
import sys
from pathlib import Path

from .measure import Failure

REPOSITORY = Path(__file__).resolve().parents[2]


class Server:
    def __init__(self, backend: str, folder: Path) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", "support.serve", f"{backend}={folder}"],
            env={**os.environ, "PYTHONPATH": str(REPOSITORY / "tests")},
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.process.stdout
        self.url = str(self.process.stdout.readline()).strip()
        if not self.url:
            raise Failure("the server did not start")
        self.address = self.url.removeprefix("http://")

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def ask(self, path: str) -> bytes:
        connection = http.client.HTTPConnection(self.address)
        connection.request("GET", path, headers={"Connection": "close"})
        body = connection.getresponse().read()
        connection.close()
        return body

    def set_limits(
        self, connection_rate: float = 0, line_rate: float = 0, delay: float = 0
    ) -> None:
        self.ask(f"/_limits/{connection_rate}/{line_rate}/{delay}")

    def take_stats(self) -> dict[str, float]:
        """The totals since the last call."""
        stats: dict[str, float] = json.loads(self.ask("/_stats"))
        return stats
