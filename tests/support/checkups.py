"""Reads the JSON of `probe` and `doctor`, and runs the commands that they prescribe."""

from __future__ import annotations

import os

from .runner import BINARY, UV

CELLS = [
    *("allocation", "copy", "fill", "add", "reduction", "random", "dot", "gemm-fp32"),
    *("gemm-bf16", "convolution", "runtime-compiled", "backward", "numpy"),
]


def cells(report: dict, status: str, device: str = "cuda:0") -> list[str]:
    rows = report["probe"]["cells"]
    return [row["cell"] for row in rows if (row["status"], row["device"]) == (status, device)]


def codes(report: dict) -> list[str]:
    return [finding["code"] for finding in report["findings"]]


def only_finding(report: dict, code: str, severity: str = "fault") -> dict:
    findings = report["findings"]
    assert [(each["code"], each["severity"]) for each in findings] == [(code, severity)], findings
    return findings[0]


def follow(torchpick, fix: str, **options):
    """Runs a printed fix in a shell, and keeps what it does to the shell's variables."""
    tools = f"{BINARY.parent}:{os.path.dirname(UV)}"
    script = f"saved=$PATH; PATH=$PATH:{tools}; {fix} >&2 && PATH=$saved /usr/bin/env -0"
    result = torchpick.run("/bin/sh", "-c", script, **options)
    variables = dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry)
    torchpick.env = {name: variables[name] for name in variables.keys() - {"PWD", "SHLVL", "_"}}
    return result


def rewrite(path, data: bytes) -> None:
    """Changes a file without changing the cache that it may be linked from."""
    path.unlink()
    path.write_bytes(data)
