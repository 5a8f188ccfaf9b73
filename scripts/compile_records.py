#!/usr/bin/env python3
"""Check the tables in DATA_DIR and write them as the C that records.h declares."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

# The build runs this script, and must leave the source tree as it was.
sys.dont_write_bytecode = True

import records_table as table  # noqa: E402
from records_table import DOTTED, Build, RecordError, Row, numbers  # noqa: E402

if TYPE_CHECKING:
    Fields = dict[str, "str | int | bool"]
    Records = list[tuple[Row, Fields]]

CLAUSE = r".*[^.]"
BLAME = "build|install|driver|shell|busy|compile"
PCI_ID = "[0-9a-f]{4}"
SPECIFIER = r"(<|<=|>|>=|==|!=)\d+(\.\d+)*"
SPECIFIERS = f"{SPECIFIER}(,{SPECIFIER})*"
NAME = "[a-z][a-z0-9-]*"


def require_unique(keyed: Iterable[tuple[Row, Hashable]]) -> None:
    seen: dict[Hashable, Row] = {}
    for row, key in keyed:
        if key in seen:
            row.fail(f"duplicate of {seen[key].place}: {key}")
        seen[key] = row


def require_ascending(rows: Sequence[Row], column: str) -> None:
    for before, row in zip(rows, rows[1:]):
        if numbers(row.cells[column]) <= numbers(before.cells[column]):
            row.fail(f"{column} must be above that of the row before")


def capability(row: Row, column: str = "capability") -> int:
    major, minor = numbers(row.text(column, r"\d{1,2}\.\d"))
    return 10 * major + minor


def cuda(row: Row, column: str, optional: bool = False) -> int:
    major, minor = numbers(row.text(column, r"\d{1,2}\.\d{1,2}", optional) or "0.0")
    return 100 * major + minor


def integer(row: Row, column: str, optional: bool = False) -> int:
    return int(row.text(column, r"\d{1,6}", optional) or "0")


def drivers(row: Row) -> Fields:
    return {column: row.text(column, DOTTED) for column in ("linux_driver", "windows_driver")}


def advice(row: Row) -> Fields:
    return {column: row.text(column, CLAUSE) for column in ("cause", "fix")}


def values(records: Records, field: str) -> set[str | int]:
    return {fields[field] for _, fields in records}


def families(data: Path) -> Records:
    rows = table.read_table(data / "families.tsv", "major linux_driver windows_driver source")
    records: Records = [(row, {"major": integer(row, "major"), **drivers(row)}) for row in rows]
    require_ascending(rows, "major")
    return records


def toolkits(data: Path, majors: set[str | int]) -> Records:
    rows = table.read_table(data / "toolkits.tsv", "cuda linux_driver windows_driver source")
    for row in rows:
        if cuda(row, "cuda") // 100 not in majors:
            row.fail("this toolkit has no row in families.tsv")
    records: Records = [(row, {"cuda": cuda(row, "cuda"), **drivers(row)}) for row in rows]
    for column in ("cuda", "linux_driver", "windows_driver"):
        require_ascending(rows, column)
    return records


def cudnn(data: Path) -> Records:
    rows = table.read_table(data / "cudnn.tsv", "from min_capability max_capability source")
    records: Records = []
    for row in rows:
        low, high = capability(row, "min_capability"), capability(row, "max_capability")
        if low > high:
            row.fail("min_capability is above max_capability")
        records.append(
            (row, {"from": row.text("from", DOTTED), "min_capability": low, "max_capability": high})
        )
    require_ascending(rows, "from")
    return records


def capabilities(data: Path) -> Records:
    columns = "capability generation first_cuda first_branch last_branch jetson platforms source"
    rows = table.read_table(data / "capabilities.tsv", columns)
    records: Records = []
    for row in rows:
        first, last = integer(row, "first_branch", True), integer(row, "last_branch", True)
        if last and first > last:
            row.fail("first_branch is above last_branch")
        fields: Fields = {
            "capability": capability(row),
            "generation": row.text("generation"),
            "first_cuda": cuda(row, "first_cuda", optional=True),
            "first_branch": first,
            "last_branch": last,
            "jetson": row.flag("jetson"),
            "platforms": " ".join(row.words("platforms", table.PLATFORM, optional=True)),
        }
        records.append((row, fields))
    require_ascending(rows, "capability")
    return records


def pci_ranges(data: Path, known: set[str | int]) -> Records:
    records: Records = []
    end = -1
    for row in table.read_table(data / "pci-ranges.tsv", "first last capability source"):
        first, last = (int(row.text(column, PCI_ID), 16) for column in ("first", "last"))
        if not end < first <= last:
            row.fail("ranges must ascend and not overlap")
        if capability(row) not in known | {20}:
            row.fail("this capability is not in capabilities.tsv")
        records.append((row, {"first": first, "last": last, "capability": capability(row)}))
        end = last
    return records


def gpus(data: Path, known: set[str | int], ranges: Records) -> Records:
    rows = table.read_table(data / "gpus.tsv", "name capability pci_ids source")
    records: Records = []
    for row in rows:
        level = capability(row)
        if level not in known:
            row.fail("this capability is not in capabilities.tsv")
        ids = row.words("pci_ids", PCI_ID, optional=True)
        for other, span in ranges:
            inside = [i for i in ids if int(span["first"]) <= int(i, 16) <= int(span["last"])]
            if inside and span["capability"] != level:
                row.fail(f"{other.place} gives {inside[0]} another capability")
        records.append(
            (row, {"name": row.text("name"), "capability": level, "pci_ids": " ".join(ids)})
        )
    require_unique((row, row.text("name").lower().replace(" ", "")) for row in rows)
    return records


def check_build(row: Row, build: Build, known_toolkits: set[str | int]) -> None:
    toolkit = table.cuda_of(build.backend)
    if toolkit and not build.kernels:
        row.fail("a CUDA build needs kernels")
    if toolkit and toolkit not in known_toolkits:
        row.fail(f"{build.backend} needs rows in toolkits.tsv and families.tsv")
    if not toolkit and (build.kernels or build.cudnn or "default" in build.flags):
        row.fail("only a CUDA build has kernels, cuDNN or the default flag")
    if build.python[0] > build.python[1]:
        row.fail("the Python range runs backwards")
    if build.platform.startswith("linux") and not build.glibc:
        row.fail("a Linux build needs glibc")
    if build.platform == "macos-arm64" and build.backend != "cpu":
        row.fail("macOS has only CPU builds")
    if "general" in build.flags and build.backend != "cpu" and "default" not in build.flags:
        row.fail("the general index has only the CPU build or the default one")


def check_release(release: list[tuple[Row, Build]]) -> None:
    defaults = [build.backend for _, build in release if "default" in build.flags]
    if not defaults:
        release[0][0].fail(f"torch {release[0][1].torch} has no default backend")
    for row, build in release:
        if ("default" in build.flags) != (build.backend == defaults[0]):
            row.fail(f"the default of torch {build.torch} is {defaults[0]}, on every platform")
    require_unique(
        (row, f"the general index's {build.torch} on {build.platform}")
        for row, build in release
        if "general" in build.flags
    )


def builds(data: Path, known_toolkits: set[str | int]) -> Records:
    rows = table.read_table(data / "builds.tsv", table.BUILD_COLUMNS)
    found = [(row, build) for row in rows for build in table.expand_builds(row)]
    for before, row in zip(rows, rows[1:]):
        if numbers(row.cells["torch"])[:2] > numbers(before.cells["torch"])[:2]:
            row.fail("the newest torch comes first")
    require_unique((row, str(build)) for row, build in found)
    releases: dict[str, list[tuple[Row, Build]]] = {}
    for row, build in found:
        check_build(row, build, known_toolkits)
        releases.setdefault(build.torch, []).append((row, build))
    for release in releases.values():
        check_release(release)
    found.sort(key=lambda pair: table.build_order(pair[1]))
    return [(row, build_fields(build)) for row, build in found]


def build_fields(build: Build) -> Fields:
    return {
        "torch": build.torch,
        "backend": build.backend,
        "platform": build.platform,
        "kernels": " ".join(build.kernels),
        "cudnn": build.cudnn,
        "python_min": build.python[0],
        "python_max": build.python[1],
        "glibc": build.glibc,
        "is_default": "default" in build.flags,
        "on_general_index": "general" in build.flags,
        "needs_sdist": "sdist" in build.flags,
    }


def companions(data: Path, known_builds: Records) -> Records:
    backends: dict[str, set[str]] = {}
    for _, build in known_builds:
        backends.setdefault(str(build["torch"]), set()).add(str(build["backend"]))
    records: Records = []
    for row in table.read_table(data / "companions.tsv", table.COMPANION_COLUMNS):
        absent = row.words("absent_from", table.BACKEND, optional=True)
        unused = set(absent)
        for torch in row.words("torch", table.RELEASE):
            if torch not in backends:
                row.fail(f"torch {torch} is not in builds.tsv")
            unused -= backends[torch]
            fields: Fields = {
                "torch": torch,
                "name": row.text("name", NAME),
                "version": row.text("version", table.RELEASE),
                "absent_from": " ".join(name for name in absent if name in backends[torch]),
                "same_cuda_minor": row.flag("same_cuda_minor"),
            }
            records.append((row, fields))
        if unused:
            row.fail(f"none of these torch versions has {min(unused)}")
    require_unique((row, (f["torch"], f["name"], f["version"])) for row, f in records)
    records.sort(
        key=lambda r: (numbers(str(r[1]["torch"])), r[1]["name"], numbers(str(r[1]["version"]))),
        reverse=True,
    )
    return records


def forgotten(data: Path) -> Records:
    patterns = {"name": NAME, "versions": SPECIFIERS, "requirement": f"{NAME}({SPECIFIERS})?"}
    rows = table.read_table(data / "forgotten.tsv", "name versions requirement source")
    require_unique((row, tuple(row.cells[column] for column in patterns)) for row in rows)
    return [(row, {c: row.text(c, pattern) for c, pattern in patterns.items()}) for row in rows]


def usual(data: Path) -> Records:
    patterns = {"name": NAME, "needed_by": NAME, "cuda_majors": r"\d+( \d+)*"}
    rows = table.read_table(data / "usual.tsv", "name needed_by cuda_majors source")
    require_unique((row, (row.cells["name"],)) for row in rows)
    return [(row, {c: row.text(c, pattern) for c, pattern in patterns.items()}) for row in rows]


def driver_errors(data: Path) -> Records:
    rows = table.read_table(data / "driver-errors.tsv", "code name cause fix source")
    records: Records = [
        (row, {"code": integer(row, "code"), "name": row.text("name", r"\w+"), **advice(row)})
        for row in rows
    ]
    require_ascending(rows, "code")
    return records


def signatures(data: Path) -> Records:
    patterns = {"signature": ".+", "code": NAME, "blame": BLAME}
    records: Records = []
    for row in table.read_table(data / "signatures.tsv", "signature code blame cause fix source"):
        for earlier, _ in records:
            if earlier.text("signature") in row.text("signature"):
                row.fail(f"this row can never win: {earlier.place} matches first")
        records.append((row, {**{c: row.text(c, p) for c, p in patterns.items()}, **advice(row)}))
    return records


def load(data: Path) -> dict[str, Records]:
    """Every table, by the name of its C type, with sources spelled out."""
    tables = {"Family": families(data), "Capability": capabilities(data), "Cudnn": cudnn(data)}
    known = values(tables["Capability"], "capability")
    tables["Toolkit"] = toolkits(data, values(tables["Family"], "major"))
    tables["Build"] = builds(data, values(tables["Toolkit"], "cuda"))
    tables["Companion"] = companions(data, tables["Build"])
    tables["Forgotten"] = forgotten(data)
    tables["Usual"] = usual(data)
    tables["PciRange"] = pci_ranges(data, known)
    tables["Gpu"] = gpus(data, known, tables["PciRange"])
    tables["DriverError"] = driver_errors(data)
    tables["Signature"] = signatures(data)
    sources = table.read_sources(data)
    for records in tables.values():
        for row, fields in records:
            fields["source"] = table.credit(row, sources)
    return tables


def literal(value: str | int) -> str:
    if isinstance(value, int):
        return str(value).lower()
    for special in '\\"?':  # "?" could start a trigraph
        value = value.replace(special, "\\" + special)
    return f'"{value}"'


def render(data: Path) -> str:
    date = table.read_table(data / "edition.tsv", "date")[0].text("date", r"\d{4}-\d\d-\d\d")
    lines = [
        "// Made by scripts/compile_records.py from data/*.tsv. Do not edit.",
        '#include "records.h"',
        "",
        f"const char records_date[] = {literal(date)};",
    ]
    for kind, records in load(data).items():
        name = "".join("_" + c.lower() if c.isupper() else c for c in kind)[1:]
        lines += ["", f"static const {kind}Record {name}_items[] = {{"]
        for _, fields in records:
            members = ", ".join(f".{field} = {literal(value)}" for field, value in fields.items())
            lines.append(f"    {{{members}}},")
        lines += [
            "};",
            f"const struct {kind}RecordTable {name}_records = {{{name}_items, {len(records)}}};",
        ]
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("output", type=Path, metavar="OUTPUT.c")
    args = parser.parse_args()
    try:
        args.output.write_text(render(args.data), encoding="utf-8")
    except (RecordError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
