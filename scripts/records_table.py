"""Read and write the tables in data/. Shared by the scripts that compile and maintain them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NoReturn

DATA = Path(__file__).resolve().parent.parent / "data"
PLATFORMS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-arm64")
PLATFORM = "|".join(PLATFORMS)
BACKEND = r"cpu|xpu|cu[1-9]\d{2}|rocm\d+(\.\d+){1,2}"
RELEASE = r"\d+\.\d+\.\d+"
DOTTED = r"\d+(\.\d+)*"
KERNEL = r"[1-9]\d{1,2}[af]?(\+PTX|PTX)?"
PYTHONS = r"3\.\d+-3\.\d+"
BUILD_COLUMNS = "torch backends platforms kernels cudnn python glibc flags source"
COMPANION_COLUMNS = "torch name version absent_from same_cuda_minor source"


class RecordError(Exception):
    """Bad input, with its place in the message."""


@dataclass(frozen=True)
class Row:
    """One line of a table. An empty cell is written "-" and read as ""."""

    place: str
    cells: dict[str, str]

    def fail(self, message: str) -> NoReturn:
        raise RecordError(f"{self.place}: {message}")

    def text(self, column: str, pattern: str = ".+", optional: bool = False) -> str:
        value = self.cells[column]
        if not (optional and not value) and not re.fullmatch(pattern, value):
            self.fail(f"bad {column}: {value or '-'!r}")
        return value

    def words(self, column: str, pattern: str, optional: bool = False) -> list[str]:
        words = self.text(column, optional=optional).split()
        for word in words:
            if not re.fullmatch(pattern, word):
                self.fail(f"bad {column}: {word!r}")
            if words.count(word) > 1:
                self.fail(f"{word} is twice in {column}")
        return words

    def flag(self, column: str) -> bool:
        return self.text(column, "yes|no") == "yes"


def read_table(path: Path, columns: str) -> list[Row]:
    names = columns.split()
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    if not lines or lines[0].split("\t") != names:
        raise RecordError(f"{path}:1: the columns must be: {columns}")
    rows = []
    for number, line in enumerate(lines[1:], 2):
        if not line:
            continue
        cells = line.split("\t")
        row = Row(f"{path}:{number}", {n: "" if c == "-" else c for n, c in zip(names, cells)})
        if len(cells) != len(names):
            row.fail(f"{len(cells)} cells, expected {len(names)}")
        for name, cell in zip(names, cells):
            if not re.fullmatch(r"[!-~]+( [!-~]+)*", cell):
                row.fail(f"{name} must be ASCII words with single spaces, or - for none")
        rows.append(row)
    if not rows:
        raise RecordError(f"{path}:1: the table has no rows")
    return rows


def format_table(columns: str, rows: Iterable[Sequence[str]]) -> str:
    return "".join("\t".join(c or "-" for c in row) + "\n" for row in [columns.split(), *rows])


def read_sources(data: Path) -> dict[str, str]:
    sources = {}
    for row in read_table(data / "sources.tsv", "key description"):
        key = row.text("key", "[a-z][a-z-]*")
        if key in sources:
            row.fail(f"duplicate source: {key}")
        sources[key] = row.text("description")
    return sources


def credit(row: Row, sources: dict[str, str]) -> str:
    keys = row.words("source", ".+")
    for key in keys:
        if key not in sources:
            row.fail(f"{key} is not in sources.tsv")
    return "; ".join(sources[key] for key in keys)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def series(torch: str) -> str:
    """2.14.1 belongs to 2.14."""
    return ".".join(torch.split(".")[:2])


def cuda_of(backend: str) -> int:
    """1302 for cu132, and 0 for a backend that is not CUDA."""
    return int(backend[2:-1]) * 100 + int(backend[-1]) if backend.startswith("cu") else 0


def sort_kernels(kernels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(kernels), key=lambda k: (k.startswith("compute"), numbers(k), k)))


def expand_kernels(words: Iterable[str]) -> tuple[str, ...]:
    """90 is sm_90, 90PTX is compute_90, and 90+PTX is both."""
    kernels = []
    for word in words:
        target = word.rstrip("+PTX")
        if word != target + "PTX":
            kernels.append("sm_" + target)
        if word != target:
            kernels.append("compute_" + target)
    return sort_kernels(kernels)


def shorten_kernels(kernels: Sequence[str]) -> str:
    words = {}
    for kernel in sort_kernels(kernels):
        kind, target = kernel.split("_")
        words[target] = target + ("" if kind == "sm" else "+PTX" if target in words else "PTX")
    return " ".join(words.values())


def python_range(text: str) -> tuple[int, int]:
    _, oldest, _, newest = numbers(text)
    return oldest, newest


@dataclass(frozen=True)
class Build:
    torch: str
    backend: str
    platform: str
    kernels: tuple[str, ...] = ()
    cudnn: str = ""
    python: tuple[int, int] = (0, 0)
    glibc: int = 0
    flags: frozenset[str] = frozenset()
    source: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.torch, self.backend, self.platform

    def __str__(self) -> str:
        return f"{self.torch}+{self.backend} on {self.platform}"


def build_order(build: Build) -> tuple[object, ...]:
    """Newest torch first; then CUDA, CPU, ROCm and XPU, each newest first."""
    return (
        [-n for n in numbers(build.torch)],
        ("cu", "cp", "ro", "xp").index(build.backend[:2]),
        [-n for n in numbers(build.backend)],
        PLATFORMS.index(build.platform),
    )


def expand_builds(row: Row) -> list[Build]:
    """Every combination of the row's versions, backends and platforms."""
    glibc = row.text("glibc", r"2\.\d+", optional=True)
    shared = Build(
        "",
        "",
        "",
        kernels=expand_kernels(row.words("kernels", KERNEL, optional=True)),
        cudnn=row.text("cudnn", DOTTED, optional=True),
        python=python_range(row.text("python", PYTHONS)),
        flags=frozenset(row.words("flags", "default|general|sdist", optional=True)),
        source=row.text("source"),
    )
    return [
        replace(
            shared,
            torch=torch,
            backend=backend,
            platform=platform,
            glibc=numbers(glibc)[1] if glibc and platform.startswith("linux") else 0,
        )
        for torch, backend, platform in product(
            row.words("torch", RELEASE),
            row.words("backends", BACKEND),
            row.words("platforms", PLATFORM),
        )
    ]


def read_builds(data: Path) -> list[Build]:
    rows = read_table(data / "builds.tsv", BUILD_COLUMNS)
    return [build for row in rows for build in expand_builds(row)]


def _merge(rows: list[list[str]], column: int) -> list[list[str]]:
    """Join the rows of one series that differ only in that column."""
    merged: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        key = (series(row[0]), *row[:column], *row[column + 1 :])
        if key in merged:
            merged[key][column] += " " + row[column]
        else:
            merged[key] = list(row)
    return list(merged.values())


def format_builds(builds: Iterable[Build]) -> str:
    """The text of builds.tsv, in as few rows as the builds allow."""
    rows = [
        [
            *build.key,
            shorten_kernels(build.kernels),
            build.cudnn,
            f"3.{build.python[0]}-3.{build.python[1]}",
            f"2.{build.glibc}" if build.glibc else "",
            " ".join(sorted(build.flags)),
            build.source,
        ]
        for build in sorted(builds, key=build_order)
    ]
    return format_table(BUILD_COLUMNS, _merge(_merge(_merge(rows, 2), 0), 1))
