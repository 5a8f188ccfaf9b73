"""Runs one case on one set of wheels, with the tools taking turns."""

from __future__ import annotations

import mmap
import os
import subprocess
import sys
from pathlib import Path

from .cases import CASES, Case, WheelSet
from .measure import Failure, Row, Sample, measure, progress, remove
from .server import Server
from .tools import Tool

# As much as an install puts in the page cache, on a machine that has twice that.
TOUCHED_BYTES = min(8 << 30, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)


def prepare_venv(tool: Tool, wheels: WheelSet) -> None:
    tool.new_venv()
    if wheels.already:
        measure(tool.install(wheels.already), tool.env(tool.folder / "other-cache"))


def warm_up(tool: Tool, wheels: WheelSet) -> None:
    prepare_venv(tool, wheels)
    measure(tool.install(wheels.specs), tool.env())


def read_through(folder: Path) -> None:
    """Puts the wheels in the page cache, so that the first tool does not pay for the disk."""
    with open(os.devnull, "wb") as sink:
        for path in folder.glob("*.whl"):
            with open(path, "rb") as file:
                while os.sendfile(sink.fileno(), file.fileno(), None, 1 << 30):
                    pass


def touch_memory() -> None:
    """A virtual machine hands idle pages back to its host, and the next to use one pays for it."""
    # In a child, since this process's peak memory would count as that of the tools it starts.
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    code = f"import mmap; mmap.mmap(-1, {TOUCHED_BYTES}, {flags})"
    subprocess.run([sys.executable, "-c", code], check=True)


def time_install(tool: Tool, server: Server, case: Case, wheels: WheelSet) -> Sample:
    if case.start == "cold":
        remove(tool.cache)
    if case.start != "installed":
        prepare_venv(tool, wheels)
    os.sync()
    if case.start == "cold" and not case.dry_run and not wheels.already:
        touch_memory()
    server.set_limits(case.connection_rate, case.line_rate, case.delay)
    server.take_stats()
    try:
        sample = measure(tool.install(wheels.specs, case.dry_run), tool.env())
        sample.server = server.take_stats()
    finally:
        server.set_limits()
    return sample


def check_result(tool: Tool, wheels: WheelSet, folder: Path) -> None:
    """The folder holds what pip resolved, so a whole install has exactly those packages."""
    wanted = {"-".join(path.name.lower().split("-")[:2]) for path in folder.glob("*.whl")}
    if difference := wanted ^ tool.installed():
        specs = " ".join(wheels.specs)
        raise Failure(f"{specs} came out differently: {', '.join(sorted(difference))}")


def run_case(
    name: str, subject: str, wheels: WheelSet, folder: Path, server: Server, rounds: dict[Tool, int]
) -> list[Row]:
    case = CASES[name]
    rows = {tool: Row(name, subject, tool.name) for tool in rounds}
    for turn in range(max(rounds.values(), default=0)):
        # Alternate the order, so that neither tool always runs on what the other left behind.
        for tool in list(rounds)[:: -1 if turn % 2 else 1]:
            row = rows[tool]
            if row.error or turn >= rounds[tool]:
                continue
            try:
                if case.start == "cold":
                    read_through(folder)
                elif turn == 0:
                    warm_up(tool, wheels)
                row.samples.append(time_install(tool, server, case, wheels))
                if not case.dry_run:
                    check_result(tool, wheels, folder)
                progress(f"{subject:6} {name:10} {tool.name:10} {row.times[-1]:8.3f} s")
            except Failure as failure:
                row.error = str(failure)
                progress(f"{subject:6} {name:10} {tool.name:10} FAILED {failure}")
            if case.start == "cold":
                # Removed before the next sync, these gigabytes need never reach the disk.
                remove(tool.venv, tool.cache)
    return list(rows.values())
