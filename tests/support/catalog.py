"""The files that an index lists."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import zipfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

GENERAL = "simple"  # the folder name that stands for the general index
ROOT = ""  # files directly in /whl/
TORCH_FAMILY = ("torch", "torchvision", "torchaudio", "triton")


def normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_metadata(path: Path) -> str:
    """Empty for a file that is not a sound wheel: tests publish those too."""
    try:
        with zipfile.ZipFile(path) as archive:
            pattern = re.compile(r"[^/]+\.dist-info/METADATA")
            return archive.read(next(filter(pattern.fullmatch, archive.namelist()))).decode()
    except Exception:
        return ""


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class Entry:
    path: str
    filename: str
    folder: str  # GENERAL, ROOT, "cu130" or "nightly/cu130"
    sha256: str  # as advertised; "" for none
    metadata: str
    host: str = "files"  # where the link points: "pages" (root-relative), "files" or "outside"
    sidecar: bool = True  # PEP 658
    metadata_sha256: str = ""  # as advertised, if not the true one
    yanked: str = ""  # the reason

    @classmethod
    def read(cls, path: Path, folder: str) -> Entry:
        return cls(str(path), path.name, folder, file_sha256(path), read_metadata(path))

    @property
    def project(self) -> str:
        return normalize(self.filename.split("-")[0])

    @property
    def location(self) -> str:
        """The unquoted path of its URL."""
        if self.host == "outside":
            return f"/packages/{self.folder}/{self.filename}"
        return "/".join(filter(None, ["/whl", self.folder, self.filename]))


class Catalog:
    """Never changed in place, so every test can share the world's."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.by_location = {entry.location: entry for entry in entries}
        self.folders = {entry.folder for entry in entries} - {GENERAL, ROOT}

    def listed_in(self, folder: str) -> list[Entry]:
        if folder == GENERAL:
            return [entry for entry in self.entries if entry.folder == GENERAL]
        if folder == ROOT:
            return [e for e in self.entries if e.folder != GENERAL and "/" not in e.folder]
        shared = (folder,) if "/" in folder else (folder, ROOT)
        return [entry for entry in self.entries if entry.folder in shared]

    def matching(self, pattern: str, folder: str | None = None) -> list[Entry]:
        return [
            e for e in self.entries if re.search(pattern, e.filename) and folder in (None, e.folder)
        ]

    def save(self, path: Path) -> None:
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_text(json.dumps([asdict(entry) for entry in self.entries]))
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Catalog:
        return cls([Entry(**fields) for fields in json.loads(path.read_text())])


def scan_folder(folder: Path) -> list[Entry]:
    """Hashing gigabytes takes seconds, so the result is kept beside the wheels."""
    paths, memo = sorted(folder.resolve().glob("*.whl")), folder / ".catalog.json"
    if memo.exists() and all(path.stat().st_mtime < memo.stat().st_mtime for path in paths):
        entries = Catalog.load(memo).entries
        if [entry.path for entry in entries] == list(map(str, paths)):
            return entries
    catalog = Catalog([Entry.read(path, GENERAL) for path in paths])
    with contextlib.suppress(OSError):
        catalog.save(memo)
    return catalog.entries


def real_catalog(folders: list[tuple[str, Path]]) -> Catalog:
    """Lists each (backend, folder of wheels) under whl/BACKEND/ and on the general index."""
    listed = {}
    for backend, folder in folders:
        for entry in scan_folder(folder):
            host = "files" if entry.project in TORCH_FAMILY else "outside"
            listed[backend, entry.filename] = replace(entry, folder=backend, host=host)
            listed[GENERAL, entry.filename] = replace(entry, host="outside")
    return Catalog(list(listed.values()))
