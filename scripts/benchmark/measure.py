"""Times one command, and sums up several timings."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

DEADLINE = 900


class Failure(Exception):
    """A command failed, or did other work than its rivals, so its time means nothing."""


@dataclass
class Sample:
    seconds: float
    cpu_seconds: float
    user_seconds: float
    peak_memory: int  # bytes, of its largest process; never below this script's own
    server: dict[str, float] = field(default_factory=dict)


@dataclass
class Row:
    group: str  # a case, or "commands"
    subject: str  # a set, or a command
    tool: str
    samples: list[Sample] = field(default_factory=list)
    error: str = ""

    @property
    def is_timed(self) -> bool:
        return bool(self.samples) and not self.error

    @property
    def times(self) -> list[float]:
        return [sample.seconds for sample in self.samples]

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    def served(self, key: str) -> float:
        return statistics.median(sample.server.get(key, 0) for sample in self.samples)

    def most(self, key: str) -> float:
        return max(sample.server.get(key, 0) for sample in self.samples)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def remove(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            shutil.rmtree(path)


def measure(
    command: Sequence[str], env: Mapping[str, str], statuses: Sequence[int] = (0,)
) -> Sample:
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            env=env,
            cwd=env["HOME"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        watchdog = threading.Timer(DEADLINE, process.kill)
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            errors.seek(0)
            tail = errors.read().decode(errors="replace")[-1500:]
            raise Failure(f"exit {process.returncode}: {' '.join(command)[:400]}\n{tail}")
    return Sample(seconds, usage.ru_utime + usage.ru_stime, usage.ru_utime, usage.ru_maxrss * 1024)
