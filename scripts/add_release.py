#!/usr/bin/env python3
"""Add or update the rows of builds.tsv and companions.tsv from real wheels.

A wheel with no local version in its name is taken to come from the general index, unless
--from-torch-index is given. Nothing is written unless the tables stay valid.
"""

from __future__ import annotations

import argparse
import datetime
import operator
import re
import shutil
import sys
import tempfile
import zipfile
from dataclasses import dataclass, replace
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

import compile_records
import records_table as table
from records_table import Build, RecordError, numbers

PLATFORM_TAGS = {
    r"(many)?linux\w*_x86_64": "linux-x86_64",
    r"(many)?linux\w*_aarch64": "linux-aarch64",
    r"win_amd64": "windows-x86_64",
    r"macosx\w*_arm64": "macos-arm64",
}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}


@dataclass(frozen=True)
class Wheel:
    path: Path
    name: str
    version: str
    local: str
    python_tag: str
    platform_tag: str
    metadata: Message
    version_py: str
    cuda_config: str

    def requirement(self, name: str) -> str | None:
        """What follows the name in the first Requires-Dist that matches, without its marker."""
        for line in self.metadata.get_all("Requires-Dist", []):
            if match := re.match(rf"(?:{name})(?![\w.-])([^;]*)", line):
                return match[1]
        return None


def read_wheel(path: Path) -> Wheel:
    pattern = rf"(torch\w*)-({table.RELEASE})(?:\+([\w.]+))?(?:-\d\w*)?-([\w.]+)-\w+-([\w.]+)\.whl"
    match = re.fullmatch(pattern, path.name.replace("%2B", "+"))
    if not match:
        raise RecordError(f"{path}: not the name of a released wheel of torch or a companion")
    name, version, local, python_tag, platform_tag = match.groups("")
    try:
        with zipfile.ZipFile(path) as archive:

            def member(pattern: str) -> str:
                found = [n for n in archive.namelist() if re.fullmatch(pattern, n)]
                return archive.read(found[0]).decode(errors="replace") if found else ""

            metadata = HeaderParser().parsestr(member(r"[^/]+\.dist-info/METADATA"))
            version_py = member(rf"{name}/version\.py")
            config = member(r"torch/include/ATen/cuda/CUDAConfig\.h")
    except zipfile.BadZipFile as error:
        raise RecordError(f"{path}: {error}") from error
    return Wheel(path, name, version, local, python_tag, platform_tag, metadata, version_py, config)


def backend_of(wheel: Wheel) -> str:
    if not wheel.version_py:
        raise RecordError(f"{wheel.path}: it has no torch/version.py")
    fields = dict(re.findall(r"(?m)^(\w+)(?::[^=\n]+)? = ['\"](.*)['\"]", wheel.version_py))
    backend = wheel.local or fields.get("__version__", "").partition("+")[2]
    if not backend and not fields.keys() & {"hip", "xpu"}:
        backend = "cu" + fields["cuda"].replace(".", "") if "cuda" in fields else "cpu"
    if not re.fullmatch(table.BACKEND, backend):
        raise RecordError(f"{wheel.path}: not an official backend: {backend!r}")
    return backend


def platform_of(wheel: Wheel) -> str:
    for pattern, platform in PLATFORM_TAGS.items():
        if re.fullmatch(pattern, wheel.platform_tag.split(".")[0]):
            return platform
    raise RecordError(f"{wheel.path}: the records do not cover {wheel.platform_tag}")


def glibc_of(wheel: Wheel, known: Build | None) -> int:
    if "linux" not in wheel.platform_tag:
        return 0
    if match := re.search(r"manylinux_2_(\d+)", wheel.platform_tag):
        return int(match[1])
    # The older tags do not state the real floor.
    return known.glibc if known else 17


def pythons_of(wheel: Wheel, known: Build | None) -> tuple[int, int]:
    """Classifiers lag behind the wheels that exist, so a recorded range only ever widens."""
    minors = [int(minor) for minor in re.findall(r"cp3(\d+)", wheel.python_tag)]
    if known:
        minors += known.python
    else:
        classifiers = "\n".join(wheel.metadata.get_all("Classifier", []))
        minors += [int(minor) for minor in re.findall(r"Python :: 3\.(\d+)", classifiers)]
    floor = [int(n) for n in re.findall(r">= ?3\.(\d+)", wheel.metadata.get("Requires-Python", ""))]
    if not minors + floor:
        raise RecordError(f"{wheel.path}: it names no Python version")
    return floor[0] if floor else min(minors), max(minors + floor)


def build_of(wheel: Wheel, builds: dict[tuple[str, str, str], Build], general: bool) -> Build:
    backend, platform = backend_of(wheel), platform_of(wheel)
    known = builds.get((wheel.version, backend, platform))
    flags = set(known.flags if known else ())
    if general:
        flags.add("general")
    if wheel.requirement("rocm") is not None:
        flags.add("sdist")
    kernels: tuple[str, ...] = ()
    cudnn = known.cudnn if known else ""
    if table.cuda_of(backend):
        line = "".join(re.findall(r"#define NVCC_FLAGS_EXTRA.*", wheel.cuda_config))
        codes = " ".join(re.findall(r"code=([^;]+)", line))
        kernels = table.sort_kernels(re.findall(r"(?:sm|compute)_\d+[af]?", codes))
        if not kernels:
            raise RecordError(f"{wheel.path}: its CUDAConfig.h lists no kernels")
        # Windows wheels repeat the Linux pin under a marker, but bundle their own cuDNN.
        pin = re.search(table.DOTTED, wheel.requirement(r"nvidia-cudnn-cu\d+") or "")
        if pin and platform.startswith("linux"):
            cudnn = pin[0]
    python, glibc = pythons_of(wheel, known), glibc_of(wheel, known)
    return Build(
        wheel.version, backend, platform, kernels, cudnn, python, glibc, frozenset(flags), "wheel"
    )


def with_defaults(builds: list[Build]) -> list[Build]:
    """The CUDA backend on the general index is its release's default, on every platform."""
    defaults = {(b.torch, b.backend) for b in builds if "general" in b.flags and b.kernels}
    return [
        replace(b, flags=b.flags | {"default"}) if (b.torch, b.backend) in defaults else b
        for b in builds
    ]


def add_companion(rows: list[list[str]], wheel: Wheel, releases: set[str]) -> None:
    clauses = re.findall(r"([=!<>]=|[<>]) ?(\d[\d.]*)", wheel.requirement("torch") or "")
    if not clauses:
        raise RecordError(
            f"{wheel.path}: it does not say which torch it needs; add its row by hand"
        )
    served = {
        torch
        for torch in releases
        if all(COMPARISONS[op](numbers(torch), (*numbers(v), 0, 0)[:3]) for op, v in clauses)
    }
    if not served:
        raise RecordError(f"{wheel.path}: no recorded torch suits it")
    row = next((row for row in rows if row[1:3] == [wheel.name, wheel.version]), None)
    if row is None:
        # Only its code says how strictly it checks CUDA, so begin with the strict answer.
        row = ["", wheel.name, wheel.version, "", "yes", "wheel"]
        rows.append(row)
    row[0] = " ".join(sorted(served.union(row[0].split()), key=numbers, reverse=True))
    print(f"{wheel.name} {wheel.version} for torch {row[0]}")


def updated_tables(data: Path, wheels: list[Wheel], from_torch_index: bool) -> dict[str, str]:
    builds = {build.key: build for build in table.read_builds(data)}
    for wheel in wheels:
        if wheel.name == "torch":
            build = build_of(wheel, builds, general=not wheel.local and not from_torch_index)
            builds[build.key] = build
            print(f"torch {build}")
    rows = table.read_table(data / "companions.tsv", table.COMPANION_COLUMNS)
    companions = [list(row.cells.values()) for row in rows]
    for wheel in wheels:
        if wheel.name != "torch":
            add_companion(companions, wheel, {build.torch for build in builds.values()})
    companions.sort(key=lambda row: (row[1], numbers(row[2])), reverse=True)
    return {
        "builds.tsv": table.format_builds(with_defaults(list(builds.values()))),
        "companions.tsv": table.format_table(table.COMPANION_COLUMNS, companions),
        "edition.tsv": table.format_table("date", [[datetime.date.today().isoformat()]]),
    }


def write_if_valid(data: Path, tables: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(shutil.copytree(data, Path(scratch, "data")))
        for name, text in tables.items():
            (draft / name).write_text(text, encoding="utf-8")
        try:
            compile_records.load(draft)
        except RecordError as error:
            reason = str(error).replace(f"{draft}/", "")
            raise RecordError(f"nothing was written, because of the new {reason}") from error
    for name, text in tables.items():
        (data / name).write_text(text, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, nargs="+", metavar="WHEEL")
    parser.add_argument("--data", type=Path, default=table.DATA, help="the folder of tables")
    parser.add_argument(
        "--from-torch-index", action="store_true", help="no wheel comes from the general index"
    )
    args = parser.parse_args()
    try:
        wheels = [read_wheel(path) for path in args.wheels]
        write_if_valid(args.data, updated_tables(args.data, wheels, args.from_torch_index))
    except (RecordError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
