#!/usr/bin/env python3
"""Print the published compatibility records as rows of builds.tsv, with corrections applied.

The input is the referencesource.org data set gpu-cuda-pytorch-compatibility. It names no patch
versions, glibc or defaults, so those are taken from builds.tsv where it has the series.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import records_table as table
from records_table import Build, RecordError

LINUX, WINDOWS = "linux-x86_64", "windows-x86_64"


def linux_targets(record: dict[str, str]) -> str:
    """The x86_64 list, from shell text if the record has it. The text is read, never run."""
    if "arch_list_build" not in record:
        return record.get("gpu_architectures", "")
    base = record.get("arch_list_base", "")
    text = re.sub(r"\$\([^)]*aarch64[^)]*\)", "", record["arch_list_build"])
    return re.sub(
        r"\$\{TORCH_CUDA_ARCH_LIST(?://([\d.]+)/)?\}",
        lambda match: base.replace(match[1] or "", ""),
        text,
    )


def kernels(targets: str) -> tuple[str, ...]:
    found = re.findall(r"\d+\.\d[af]?(?:\+PTX)?", targets)
    return table.expand_kernels(target.replace(".", "") for target in found)


def parse_record(record: dict[str, str]) -> list[Build]:
    """A Linux and a Windows build, whose torch is a series such as 2.14."""
    backend = "cu" + "".join(re.findall(r"\d+", record["cuda_build"]))
    pythons = [int(minor) for minor in re.findall(r"3\.(\d+)", record["python_versions"])]
    torch = record["torch_version"]
    if not (re.fullmatch(table.BACKEND, backend) and re.fullmatch(r"\d+\.\d+", torch) and pythons):
        raise ValueError("bad torch_version, cuda_build or python_versions")
    build = Build(torch, backend, LINUX, python=(min(pythons), max(pythons)), source="published")
    return [
        # The published cuDNN holds for Linux; Windows wheels bundle their own.
        replace(
            build, kernels=kernels(linux_targets(record)), cudnn=record.get("cudnn_version") or ""
        ),
        replace(
            build, platform=WINDOWS, kernels=kernels(record.get("windows_gpu_architectures", ""))
        ),
    ]


def read_published(path: Path) -> dict[tuple[str, str, str], Build]:
    builds = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                builds.update({build.key: build for build in parse_record(json.loads(line))})
        except (ValueError, KeyError, TypeError) as error:
            raise RecordError(f"{path}:{number}: not a compatibility record: {error}") from error
    return builds


def corrected(build: Build, row: table.Row) -> Build:
    field = row.text("field", "kernels|cudnn|python")
    sources = dict.fromkeys(build.source.split() + row.text("source").split())
    build = replace(build, source=" ".join(sources))
    if field == "kernels":
        return replace(build, kernels=table.expand_kernels(row.words("value", table.KERNEL)))
    if field == "cudnn":
        return replace(build, cudnn=row.text("value", table.DOTTED))
    return replace(build, python=table.python_range(row.text("value", table.PYTHONS)))


def apply_corrections(builds: dict[tuple[str, str, str], Build], data: Path) -> None:
    sources = table.read_sources(data)
    columns = "torch backends platforms field value source"
    for row in table.read_table(data / "corrections.tsv", columns):
        table.credit(row, sources)
        for key in product(
            row.words("torch", r"\d+\.\d+"),
            row.words("backends", table.BACKEND),
            row.words("platforms", table.PLATFORM),
        ):
            if key in builds:
                builds[key] = corrected(builds[key], row)


def with_patches(build: Build, recorded: list[Build]) -> Iterator[tuple[Build, Build | None]]:
    """The build for each patch version, beside its present record."""
    known = [r for r in recorded if (table.series(r.torch), r.backend, r.platform) == build.key]
    for record in known:
        yield replace(build, torch=record.torch, glibc=record.glibc, flags=record.flags), record
    if not known:
        glibc = 28 if build.platform == LINUX else 0
        yield replace(build, torch=build.torch + ".0", glibc=glibc), None


def differences(build: Build, record: Build | None) -> Iterator[str]:
    if record is None:
        yield f"{build}: not in builds.tsv"
        return
    for field in ("kernels", "cudnn", "python"):
        published, ours = getattr(build, field), getattr(record, field)
        if published and published != ours:
            yield f"{build}: {field} is {ours} in builds.tsv, and {published} as published"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE.jsonl")
    parser.add_argument("--check", action="store_true", help="compare with builds.tsv instead")
    parser.add_argument("--data", type=Path, default=table.DATA, help="the folder of tables")
    args = parser.parse_args()
    try:
        published = read_published(args.file)
        apply_corrections(published, args.data)
        recorded = table.read_builds(args.data)
    except (RecordError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    pairs = [pair for build in published.values() for pair in with_patches(build, recorded)]
    if not args.check:
        print(table.format_builds(build for build, _ in pairs), end="")
        return 0
    problems = [line for build, record in pairs for line in differences(build, record)]
    print("\n".join(problems) or f"{len(pairs)} builds agree")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
