"""The installers, each with its own environment and cache, and their command lines."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

from .measure import remove

TARGET = ["--gpu", "9.0", "--driver", "580.95.05"]


def fetch_newest(folder: Path) -> dict[str, list[str]]:
    """The command that starts each of the newest uv and pip."""
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--quiet"]
    remove(folder)
    subprocess.run([*pip, "--target", str(folder), "uv", "pip"], check=True, stdout=sys.stderr)
    return {
        "uv": [str(folder / "bin/uv")],
        "pip": [sys.executable, str(folder / "pip/__pip-runner__.py")],
    }


def running_pip() -> list[str]:
    spec = importlib.util.find_spec("pip")
    assert spec and spec.origin, "this Python has no pip"
    return [sys.executable, str(Path(spec.origin).with_name("__pip-runner__.py"))]


def version_of(program: Sequence[str]) -> str:
    output = subprocess.run([*program, "--version"], capture_output=True, text=True).stdout
    return " ".join(output.split()[:2])


class Tool:
    def __init__(self, name: str, program: list[str], folder: Path, url: str, backend: str) -> None:
        self.name, self.program, self.folder = name, program, folder
        self.url, self.backend = url, backend
        self.venv, self.cache = folder / "venv", folder / "cache"
        self.python = str(self.venv / "bin/python")
        self.sources = ["--torch-index", f"{url}/whl", "--index-url", f"{url}/simple"]
        folder.mkdir(parents=True, exist_ok=True)

    def env(self, cache: Path | None = None) -> dict[str, str]:
        """Nothing of the caller's, so that no setting can lead a tool off loopback."""
        return {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "XDG_CACHE_HOME": str(cache or self.cache),
            "LC_ALL": "C.UTF-8",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "UV_NO_CONFIG": "1",
            "TORCHPICK_TORCH_INDEX": f"{self.url}/whl",
            "TORCHPICK_INDEX_URL": f"{self.url}/simple",
        }

    def install(self, specs: Sequence[str], dry_run: bool = False) -> list[str]:
        wanted = ["install", *specs, *(["--dry-run"] if dry_run else [])]
        python, index = ["--python", self.python], ["--index-url", f"{self.url}/simple"]
        if self.name == "uv":
            return [*self.program, "pip", *wanted, *python, *index]
        if self.name == "pip":
            # The other two write no bytecode either.
            return [self.python, self.program[-1], *wanted, *index, "--no-compile"]
        target = [*TARGET, "--backend", self.backend]
        return [*self.program, *wanted, *python, *target, *self.sources, "--no-probe"]

    def new_venv(self) -> None:
        remove(self.venv)
        venv.create(self.venv, symlinks=True)

    def installed(self) -> set[str]:
        return {path.stem.lower() for path in self.venv.glob("lib/*/site-packages/*.dist-info")}
