"""Virtual environments made in a millisecond, and checks of what is in them."""

from __future__ import annotations

import csv
import importlib.util
import os
import platform
import stat
import sys
from pathlib import Path

from .catalog import file_sha256, normalize
from .wheels import record_hash

BASE_PYTHON = Path(sys._base_executable).resolve()
PYTHON_NAME = f"python{sys.version_info.major}.{sys.version_info.minor}"


def snapshot(root: Path, ignore=("__pycache__", ".lock")) -> dict[str, str]:
    """Each path under `root` and what it is, for comparing two trees or two moments."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in ignore]
        for path in (Path(folder, name) for name in folders + files if name not in ignore):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                what = f"link {os.readlink(path)}"
            elif stat.S_ISDIR(mode):
                what = "folder"
            else:
                what = f"{'program' if mode & 0o100 else 'file'} {file_sha256(path)}"
            found[str(path.relative_to(root))] = what
    return found


class Venv:
    def __init__(self, path: Path) -> None:
        """Describes an environment; create() makes it."""
        self.path, self.bin = path, path / "bin"
        self.python, self.site = self.bin / "python", path / "lib" / PYTHON_NAME / "site-packages"
        self.own = {"bin", "lib", "lib64", "include", "pyvenv.cfg", ".gitignore", "CACHEDIR.TAG"}
        self.own |= {f"lib/{PYTHON_NAME}", f"lib/{PYTHON_NAME}/site-packages"}
        self.own |= {f"include/{PYTHON_NAME}", f"bin/{PYTHON_NAME}", "bin/python", "bin/python3"}
        self.own |= {"bin/activate", "bin/activate.csh", "bin/activate.fish", "bin/Activate.ps1"}

    def create(self, pip: bool = False, system_site: bool = False) -> Venv:
        self.site.mkdir(parents=True)
        self.bin.mkdir()
        self.python.symlink_to(BASE_PYTHON)
        for name in ("python3", PYTHON_NAME):
            (self.bin / name).symlink_to("python")
        (self.path / "pyvenv.cfg").write_text(
            f"home = {BASE_PYTHON.parent}\nversion = {platform.python_version()}\n"
            f"include-system-site-packages = {str(system_site).lower()}\n"
        )
        if pip:
            self.lend_pip()
        return self

    def pip_folder(self) -> Path:
        """A folder that holds the test runner's pip and none of its other packages."""
        folder = self.path.parent / "lent-pip"
        if not folder.exists():
            folder.mkdir()
            (folder / "pip").symlink_to(Path(importlib.util.find_spec("pip").origin).parent)
        return folder

    def lend_pip(self) -> None:
        """Makes bin/pip and `python -m pip` work without installing pip."""
        (self.site / "lent-pip.pth").write_text(f"{self.pip_folder()}\n")
        (self.bin / "pip").write_text(
            f"#!{self.python}\nfrom pip._internal.cli.main import main\nraise SystemExit(main())\n"
        )
        (self.bin / "pip").chmod(0o755)
        self.own |= {"bin/pip", str((self.site / "lent-pip.pth").relative_to(self.path))}

    def installed(self) -> dict[str, str]:
        """Normalized name to version."""
        stems = (path.stem.partition("-") for path in self.site.glob("*.dist-info"))
        return {normalize(name): version for name, _, version in stems}

    def snapshot(self) -> dict[str, str]:
        return snapshot(self.path)

    def problems(self) -> list[str]:
        """Files that differ from their RECORD, and files and folders that no RECORD explains."""
        problems, owned = [], set(self.own)
        for info in sorted(self.site.glob("*.dist-info")):
            if not (info / "RECORD").exists():
                problems.append(f"no RECORD: {info.name}")
                continue
            for name, digest, size in csv.reader((info / "RECORD").read_text().splitlines()):
                path = Path(os.path.normpath(self.site / name))
                relative = Path(os.path.relpath(path, self.path))
                owned.update(map(str, [relative, *relative.parents]))
                if not path.is_file():
                    problems.append(f"missing: {relative}")
                elif digest and (digest, size) != (
                    record_hash(path.read_bytes()),
                    str(path.stat().st_size),
                ):
                    problems.append(f"changed: {relative}")
                elif not digest and path.name != "RECORD" and path.suffix != ".pyc":
                    problems.append(f"no hash: {relative}")
        return problems + [f"stray: {name}" for name in sorted(set(self.snapshot()) - owned)]

    def assert_whole(self) -> None:
        problems = self.problems()
        assert not problems, "\n".join(problems)
