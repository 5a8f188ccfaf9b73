"""Times the commands other than install, beside a baseline where there is one."""

from __future__ import annotations

import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .cases import WheelSet
from .installs import warm_up
from .measure import Failure, Row, measure, progress, remove
from .server import Server
from .tools import TARGET, Tool

FLEET = 10_000
FIRST_OP = "import torch; torch.ones(4).add(1).tolist()"


@dataclass
class Command:
    title: str
    arguments: list[str]
    baseline: tuple[str, list[str]] | None = None
    rounds: int = 9
    statuses: tuple[int, ...] = (0,)
    before: Callable[[], None] | None = None


def write_fleet(tool: Tool, path: Path) -> None:
    lines = []
    for gpu, driver in itertools.product(
        ("7.5", "8.0", "8.6", "8.9", "9.0"), ("570.26", "580.95.05")
    ):
        command = [*tool.program, "detect", "--json", "--gpu", gpu, "--driver", driver]
        result = subprocess.run(
            command, env=tool.env(), cwd=tool.folder, capture_output=True, text=True
        )
        if result.returncode:
            raise Failure(f"detect failed: {result.stdout}{result.stderr}")
        lines.append(result.stdout)
    path.write_text("".join(itertools.islice(itertools.cycle(lines), FLEET)))


def planning_commands(tool: Tool, wheels: WheelSet) -> list[Command]:
    python, fleet = ["--python", tool.python], tool.folder / "fleet.jsonl"
    plan = [*wheels.specs, *TARGET, "--backend", wheels.backend, *python]
    # With a uv that does nothing, what is left is the time before the command starts.
    stub = tool.folder / "uv"
    shutil.copy(shutil.which("true") or "/bin/true", stub)
    stub_command = [str(stub), "pip", "install", *python, *wheels.specs]
    downloads = tool.folder / "downloads"
    return [
        Command("detect", ["detect", "--json", *python], statuses=(0, 3)),
        Command("explain --offline", ["explain", "--offline", *TARGET, "--python-version", "3.12"]),
        Command(
            f"explain --offline, {FLEET:,} machines",
            ["explain", "--offline", "--machine", str(fleet)],
            rounds=3,
            before=lambda: write_fleet(tool, fleet),
        ),
        Command("export --format pylock", ["export", "--format", "pylock", *plan]),
        Command(
            "run, until its command starts",
            ["run", *TARGET, "--", *stub_command],
            ("the command alone", stub_command),
        ),
        Command(
            "download",
            ["download", "-d", str(downloads), *plan],
            rounds=1,
            before=lambda: remove(downloads),
        ),
    ]


def wheel_commands(folder: Path, other_folder: Path, server: Server, backend: str) -> list[Command]:
    torch, other = (next(each.glob("torch-*.whl")) for each in (folder, other_folder))
    every = sorted(map(str, folder.glob("*.whl")))
    verifier = [sys.executable, str(Path(__file__).with_name("verify_with_python.py")), *every]
    return [
        Command("inspect, a small wheel", ["inspect", min(every, key=os.path.getsize)]),
        Command("inspect, torch", ["inspect", str(torch)]),
        Command("inspect, torch by URL", ["inspect", f"{server.url}/whl/{backend}/{torch.name}"]),
        Command("diff, two torch releases", ["diff", str(other), str(torch)], statuses=(0, 1)),
        Command(
            "inspect --verify, every wheel",
            ["inspect", "--verify", *every],
            ("zipfile and hashlib", verifier),
            1,
        ),
    ]


def environment_commands(tool: Tool) -> list[Command]:
    target = [*TARGET, "--python", tool.python]
    files = ["find", str(tool.venv), "-type", "f", "!", "-name", "*.pyc"]
    return [
        Command(
            "probe",
            ["probe", *target],
            ("import torch and one op", [tool.python, "-c", FIRST_OP]),
            3,
        ),
        Command(
            "doctor --no-probe",
            ["doctor", "--no-probe", *target],
            ("sha256sum", [*files, "-exec", "sha256sum", "{}", "+"]),
            rounds=1,
        ),
        Command("cache size", ["cache", "size"], ("du", ["du", "-s", str(tool.cache)])),
    ]


def time_command(tool: Tool, server: Server, command: Command, rounds: int) -> list[Row]:
    lines = [("torchpick", [*tool.program, *command.arguments])]
    lines += [command.baseline] if command.baseline else []
    rows = [Row("commands", command.title, name) for name, _ in lines]
    for _, (row, (_, line)) in itertools.product(range(rounds), list(zip(rows, lines))):
        if row.error:
            continue
        try:
            if command.before:
                command.before()
            os.sync()
            server.take_stats()
            row.samples.append(measure(line, tool.env(), command.statuses))
            row.samples[-1].server = server.take_stats()
        except Failure as failure:
            row.error = str(failure)
    for row in rows:
        progress(f"{row.subject}: {row.tool}: {row.error or f'{row.median:.3f} s'}")
    return rows


def run_commands(
    tool: Tool, server: Server, wheels: WheelSet, folders: tuple[Path, Path], only: str, rounds: int
) -> list[Row]:
    try:
        warm_up(tool, wheels)
        # The first import writes bytecode, which neither side should pay for.
        measure([tool.python, "-c", FIRST_OP], tool.env())
    except Failure as failure:
        progress(str(failure))
        return [Row("commands", "install", "torchpick", error=str(failure))]
    commands = wheel_commands(*folders, server, wheels.backend)
    commands += environment_commands(tool) + planning_commands(tool, wheels)
    chosen = [command for command in commands if only in command.title]
    return [
        row for each in chosen for row in time_command(tool, server, each, rounds or each.rounds)
    ]
