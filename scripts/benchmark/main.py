"""Times torchpick against uv and pip on real wheels served on loopback.

Writes results.json, results.md and chart.svg. Exits 1 if a command failed, a cap leaked or a
"must" was missed. It needs about 14 GB for the wheels and 25 GB to work in, or 35 GB with
the case "scale".
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from real_wheels import fetch

from .caps import CapCheck, check_cap
from .cases import CASES, SETS
from .chart import chart
from .commands import run_commands
from .installs import run_case
from .measure import Row, remove
from .report import grouped, install_rows, markdown, verdict
from .scale import run_scale
from .server import REPOSITORY, Server
from .tools import Tool, fetch_newest, running_pip, version_of

TOOLS = ("torchpick", "uv", "pip")


def names_from(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}")
        return text.split(",")

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    cases = [*CASES, "commands"]
    add(
        "--cases",
        type=names_from([*cases, "scale"]),
        default=cases,
        help=",".join(cases) + "; or scale",
    )
    for option, known in (("sets", list(SETS)), ("tools", TOOLS)):
        add(f"--{option}", type=names_from(known), default=known, help=",".join(known))
    add("--rounds", type=int, default=0, help="default: 1 to 9, by the case")
    add("--pip-everywhere", action="store_true", help="default: pip runs once, in the case cold")
    add("--command", default="", metavar="TEXT", help="only the commands with TEXT in their title")
    binary = os.environ.get("TORCHPICK_BINARY", REPOSITORY / "build/torchpick")
    add("--binary", type=absolute, default=str(binary))
    add("--uv", type=absolute, help="use this uv and the running pip; default: fetch the newest")
    wheels = os.environ.get("TORCHPICK_WHEELS", REPOSITORY / "build/wheels")
    add("--wheels", type=absolute, default=str(wheels), help="default: TORCHPICK_WHEELS")
    add(
        "--out", type=absolute, default=str(REPOSITORY / "build/bench"), help="default: build/bench"
    )
    options = parser.parse_args()
    if "torchpick" in options.tools and not options.binary.exists():
        parser.error(f"{options.binary} is missing: build it first")
    return options


def absolute(text: str) -> Path:
    return Path(text).resolve()


def find_programs(options: argparse.Namespace, work: Path) -> dict[str, list[str]]:
    programs = {"torchpick": [str(options.binary)]}
    if options.uv:
        programs |= {"uv": [str(options.uv)], "pip": running_pip()}
    elif {"uv", "pip"} & set(options.tools):
        programs |= fetch_newest(work / "programs")
    return {name: programs[name] for name in TOOLS if name in options.tools}


def describe_setting(programs: dict[str, list[str]]) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "cpu": f"{cores} cores of {model[1] if model else platform.machine()}",
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": f"Linux {platform.release()}",
        "python": f"Python {platform.python_version()}",
        **{name: version_of(program) for name, program in programs.items()},
    }


def rounds_for(options: argparse.Namespace, case: str, tools: list[Tool]) -> dict[Tool, int]:
    rounds = dict.fromkeys(tools, options.rounds or CASES[case].rounds)
    for tool in tools:
        # The cap alone sets the time of a tool that takes each wheel over one connection.
        if tool.name != "torchpick" and CASES[case].connection_rate:
            rounds[tool] = options.rounds or 1
        if tool.name == "pip" and not options.pip_everywhere:
            rounds[tool] = (options.rounds or 1) if case == "cold" else 0
    return {tool: count for tool, count in rounds.items() if count}


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work / "tools"
        self.programs = find_programs(options, work)
        self.setting = describe_setting(self.programs)
        self.rows: list[Row] = []
        self.checks: list[CapCheck] = []

    def tools(self, server: Server, backend: str) -> list[Tool]:
        remove(self.work)
        return [
            Tool(name, program, self.work / name, server.url, backend)
            for name, program in self.programs.items()
        ]

    def run_set(self, name: str) -> None:
        wheels = SETS[name]
        folder = fetch(self.options.wheels, wheels.folder)
        cases = [case for case in CASES if case in self.options.cases]
        with closing(Server(wheels.backend, folder)) as server:
            if not self.checks:
                path = f"/whl/{wheels.backend}/{next(folder.glob('torch-*.whl')).name}"
                capped = [CASES[c] for c in cases if CASES[c].connection_rate or CASES[c].line_rate]
                self.checks = [check_cap(server, case, path) for case in capped]
            tools = self.tools(server, wheels.backend)
            for case in cases:
                rounds = rounds_for(self.options, case, tools)
                self.rows += run_case(case, name, wheels, folder, server, rounds)
                self.write()

    def run_commands(self) -> None:
        wheels = SETS["cu130"]
        folders = fetch(self.options.wheels, "cu130"), fetch(self.options.wheels, "cu128")
        with closing(Server(wheels.backend, folders[0])) as server:
            tool = self.tools(server, wheels.backend)[0]
            self.rows += run_commands(
                tool, server, wheels, folders, self.options.command, self.options.rounds
            )

    def write(self) -> str:
        document = {
            "setting": self.setting,
            "caps": [asdict(check) for check in self.checks],
            "rows": [{**asdict(r), "median": r.median if r.is_timed else None} for r in self.rows],
        }
        text = markdown(self.setting, self.rows, self.checks)
        (self.options.out / "results.json").write_text(json.dumps(document, indent=1) + "\n")
        (self.options.out / "results.md").write_text(text)
        (self.options.out / "chart.svg").write_text(chart(self.rows))
        return text

    def passed(self) -> bool:
        missed = any("MISSED" in verdict(t) for t in grouped(install_rows(self.rows)).values())
        failed = any(row.error for row in self.rows)
        return not missed and not failed and all(check.holds for check in self.checks)


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="work-", dir=options.out) as work:
        bench = Bench(options, Path(work))
        if set(options.cases) & set(CASES):
            for name in options.sets:
                bench.run_set(name)
        if "commands" in options.cases and "torchpick" in options.tools:
            bench.run_commands()
        if "scale" in options.cases:
            bench.rows += run_scale([str(options.binary)], Path(work) / "scale")
    sys.stdout.write(bench.write())
    return 0 if bench.passed() else 1
