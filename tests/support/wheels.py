"""Makes wheels, true by default, with a knob for each oddity that real ones have."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import random
import re
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

TOO_LARGE = 0xFFFFFFFF


def record_hash(data: bytes, algorithm: str = "sha256") -> str:
    digest = base64.urlsafe_b64encode(hashlib.new(algorithm, data).digest())
    return f"{algorithm}=" + digest.rstrip(b"=").decode()


def noise(size: int, seed: str = "") -> bytes:
    """Incompressible bytes, the same in every run."""
    return random.Random(seed).randbytes(size)


@dataclass
class Member:
    name: str
    data: bytes
    mode: int = 0o100644


def write_zip(members, *, stored=False, zip64=False, descriptors=False) -> bytes:
    """Takes names and modes as they are given, which zipfile would not."""
    body, directory = bytearray(), bytearray()
    for member in members:
        name, size, crc = member.name.encode(), len(member.data), zlib.crc32(member.data)
        method = 0 if stored or member.name.endswith("/") else 8
        packed = zlib.compress(member.data, 1)[2:-4] if method else member.data
        flags = (8 if descriptors else 0) | (0 if name.isascii() else 0x800)
        head = struct.pack("<5H", 45 if zip64 else 20, flags, method, 0, 0x5821)
        offset = len(body)

        known = (0, 0, 0) if descriptors else (crc, len(packed), size)
        extra = struct.pack("<HHQQ", 1, 16, known[2], known[1]) if zip64 else b""
        sums = (known[0], TOO_LARGE, TOO_LARGE) if zip64 else known
        body += b"PK\3\4" + head + struct.pack("<3I2H", *sums, len(name), len(extra))
        body += name + extra + packed
        if descriptors:
            body += b"PK\7\x08" + struct.pack("<IQQ" if zip64 else "<3I", crc, len(packed), size)

        extra = struct.pack("<HH3Q", 1, 24, size, len(packed), offset) if zip64 else b""
        sums = (crc, TOO_LARGE, TOO_LARGE) if zip64 else (crc, len(packed), size)
        directory += b"PK\1\2\x2d\3" + head + struct.pack("<3I2H", *sums, len(name), len(extra))
        directory += struct.pack(
            "<3H2I", 0, 0, 0, member.mode << 16, TOO_LARGE if zip64 else offset
        )
        directory += name + extra
    return bytes(body + directory) + end_records(len(members), len(directory), len(body), zip64)


def end_records(count: int, size: int, offset: int, zip64: bool) -> bytes:
    if not zip64 and count < 0xFFFF:
        return b"PK\5\6" + struct.pack("<4H2IH", 0, 0, count, count, size, offset, 0)
    end = b"PK\6\6" + struct.pack("<Q2H2I4Q", 44, 45, 45, 0, 0, count, count, size, offset)
    locator = b"PK\6\7" + struct.pack("<IQI", 0, offset + size, 1)
    return end + locator + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2)


@dataclass
class Wheel:
    name: str
    version: str
    # Path to text or bytes. "{data}" and "{info}" stand for the .data and .dist-info folders.
    # A METADATA, WHEEL or RECORD given here replaces the generated one; None leaves it out.
    files: dict = field(default_factory=dict)
    requires: list = field(default_factory=list)
    tag: str = "py3-none-any"
    requires_python: str = ""
    scripts: dict = field(default_factory=dict)  # console scripts: name to "module:function"
    executable: tuple = ()  # keys of `files`
    build: str = ""  # the file name's build tag
    wheel_tag: str = ""  # what WHEEL claims, if not `tag`
    stale: tuple = ()  # paths whose RECORD rows have the wrong hash and size
    unlisted: tuple = ()  # paths with no RECORD row
    padding: int = 0  # incompressible bytes, in a member of their own
    extra_members: list = field(default_factory=list)  # of Member: unchecked, and not in RECORD
    directories: bool = False
    stored: bool = False
    zip64: bool = False
    descriptors: bool = False

    @property
    def stem(self) -> str:
        return f"{re.sub(r'[-_.]+', '_', self.name)}-{self.version}"

    @property
    def filename(self) -> str:
        return "-".join(filter(None, [self.stem, self.build, self.tag])) + ".whl"

    def expand(self, path: str) -> str:
        path = path.replace("{data}", f"{self.stem}.data")
        return path.replace("{info}", f"{self.stem}.dist-info")

    def metadata(self) -> str:
        lines = ["Metadata-Version: 2.1", f"Name: {self.name}", f"Version: {self.version}"]
        if self.requires_python:
            lines.append(f"Requires-Python: {self.requires_python}")
        extras = re.findall(r"""extra == ["']([^"']+)""", " ".join(self.requires))
        lines += [f"Provides-Extra: {extra}" for extra in sorted(set(extras))]
        lines += [f"Requires-Dist: {requirement}" for requirement in self.requires]
        return "\n".join(lines) + "\n\nA stand-in for tests.\n"

    def bookkeeping(self) -> dict:
        pythons, abi, platforms = (self.wheel_tag or self.tag).split("-")
        wheel = "Wheel-Version: 1.0\nGenerator: stand-in\n"
        wheel += f"Root-Is-Purelib: {'true' if platforms == 'any' else 'false'}\n"
        for python in pythons.split("."):
            wheel += "".join(f"Tag: {python}-{abi}-{each}\n" for each in platforms.split("."))
        files = {"{info}/METADATA": self.metadata(), "{info}/WHEEL": wheel}
        if self.scripts:
            rows = "".join(f"{name} = {target}\n" for name, target in self.scripts.items())
            files["{info}/entry_points.txt"] = "[console_scripts]\n" + rows
        return files

    def record(self, members) -> bytes:
        stale, unlisted = set(map(self.expand, self.stale)), set(map(self.expand, self.unlisted))
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        for member in members:
            data = member.data + b"stale" if member.name in stale else member.data
            if member.name not in unlisted:
                writer.writerow([member.name, record_hash(data), len(data)])
        writer.writerow([self.expand("{info}/RECORD"), "", ""])
        return text.getvalue().encode()

    def members(self) -> list[Member]:
        files = dict(self.files)
        if self.padding:
            files[f"{self.stem.split('-')[0]}/padding.bin"] = noise(self.padding, self.filename)
        for path, text in self.bookkeeping().items():
            files.setdefault(path, text)
        members = [
            Member(
                self.expand(path),
                data.encode() if isinstance(data, str) else data,
                0o100755 if path in self.executable else 0o100644,
            )
            for path, data in files.items()
            if data is not None
        ]
        if "{info}/RECORD" not in files:
            members.append(Member(self.expand("{info}/RECORD"), self.record(members)))
        if self.directories:
            folders = {m.name.rpartition("/")[0] for m in members} - {""}
            members = [Member(f"{name}/", b"", 0o40755) for name in sorted(folders)] + members
        return self.extra_members + members

    def to_bytes(self) -> bytes:
        return write_zip(
            self.members(), stored=self.stored, zip64=self.zip64, descriptors=self.descriptors
        )

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / self.filename
        path.write_bytes(self.to_bytes())
        return path
