"""What is installed, and under which conditions."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class WheelSet:
    folder: str  # a set of real_wheels.py
    backend: str
    specs: tuple[str, ...]
    already: tuple[str, ...] = ()  # installed before the clock starts


@dataclass(frozen=True)
class Case:
    title: str
    must: float  # speed as a multiple of uv's
    aim: float
    rounds: int
    start: str = "cold"  # "cold", "warm" (a full cache) or "installed"
    connection_rate: float = 0  # MB/s
    line_rate: float = 0
    delay: float = 0  # ms a request
    dry_run: bool = False


SETS = {
    "cu130": WheelSet("cu130", "cu130", ("torch==2.14.1", "torchvision")),
    "cu128": WheelSet("cu128", "cu128", ("torch==2.8.0", "torchvision")),
    "t216": WheelSet("t216", "cu132", ("torch==2.16.0", "torchvision", "torchaudio")),
    # Held out: report it, but do not tune on it.
    "t213": WheelSet("t213", "cu130", ("torch==2.13.0", "torchvision")),
    # torchvision, NumPy and Pillow, 33 MB, into an environment that has torch.
    "small": WheelSet("cu128", "cu128", ("torch==2.8.0", "torchvision"), ("torch==2.8.0",)),
}

CASES = {
    "capped": Case("Cold, each connection capped at 12 MB/s", 4, 7, 3, connection_rate=12),
    "cold": Case("Cold, no cap", 1, 1.3, 5),
    "line": Case("Cold, the whole line capped at 200 MB/s", 0.97, 1, 1, line_rate=200),
    "warm": Case("A new environment from a warm cache", 1, 1.5, 5, start="warm"),
    "installed": Case("Already installed", 1, 2, 9, start="installed"),
    "dry-run": Case("`--dry-run`, cold, with 50 ms of delay", 1, 2, 5, delay=50, dry_run=True),
}
