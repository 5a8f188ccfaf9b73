"""For the tests marked `system`: what they need of the machine, and Debian roots to run in."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def require_tools(*tools: str) -> None:
    for tool in tools:
        if not shutil.which(tool, path=f"{os.environ['PATH']}:{SYSTEM_PATH}"):
            pytest.skip(f"{tool} is not installed")


def require_namespaces() -> None:
    if os.geteuid():
        pytest.skip("needs root")
    require_tools("unshare")
    trial = ["unshare", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "true"]
    if subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this machine allows no new namespaces")


def build_step(*command, env=None) -> str:
    """Runs a tool with the caller's own settings, so that it reaches the usual registries."""
    result = subprocess.run(
        list(map(str, command)),
        env={**os.environ, "PATH": f"{os.environ['PATH']}:{SYSTEM_PATH}", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert not result.returncode, result.stdout
    return result.stdout


@functools.cache
def debian_mirror() -> tuple[str, str]:
    """This machine's Debian release, and the mirror that apt has for it."""
    require_tools("apt-get")
    listed = build_step(
        "apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)", "Label: Debian"
    )
    for line in listed.splitlines():
        release, mirror = line.split()
        if "-" not in release:
            return release, mirror
    pytest.skip("apt knows no Debian mirror; on Debian, run apt-get update")


class Root:
    """A folder to run commands in as if it were the whole system."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def bootstrap(self) -> None:
        release, mirror = debian_mirror()
        build_step(
            "debootstrap", "--variant=minbase", "--include=python3", release, self.path, mirror
        )
        for package in self.path.glob("var/cache/apt/archives/*.deb"):
            package.unlink()
        shutil.copy("/etc/hosts", self.path / "etc")

    def copy(self, path: Path) -> Root:
        """Hard links will do, since apt and the tests replace files and do not edit them."""
        build_step("cp", "--archive", "--link", self.path, path)
        return Root(path)

    def add_driver(self, shims, *gpus: str) -> dict:
        """Copies the stand-in driver in, and returns the variables that switch it on."""
        for library in shims.folder.glob("*/lib*.so.1"):
            shutil.copy(library, self.path / "mnt")
        return {**shims.driver(*gpus), "LD_LIBRARY_PATH": "/mnt"}

    def command(self, *command, env: dict, user="0:0", mounts=None) -> list:
        """The command line that runs `command` inside. The mounts end with it."""
        script = """root=$1; shift; mount -t proc proc "$root/proc"
            while [ "$1" != -- ]; do
              mkdir -p "$root$1"; mount --rbind "$2" "$root$1"; shift 2
            done
            shift; PATH=/usr/sbin:$PATH; exec chroot "$@" """
        pairs = [word for pair in {"/dev": "/dev", **(mounts or {})}.items() for word in pair]
        variables = [f"{name}={value}" for name, value in {"PATH": SYSTEM_PATH, **env}.items()]
        outside = ["unshare", "--mount", "sh", "-ec", script, "sh", self.path, *pairs, "--"]
        return [*outside, f"--userspec={user}", self.path, "env", "-i", *variables, *command]
