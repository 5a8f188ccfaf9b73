"""Times a cold install at the usual entries, links and bytes, and at ten times each."""

from __future__ import annotations

import base64
import hashlib
import io
import itertools
import os
import zipfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from .measure import Failure, Row, measure, progress, remove
from .server import Server
from .tools import Tool

USUAL = {"entries": 17_500, "links": 4_000, "bytes": 3_000_000_000}
VERSION = "2.14.1+cpu"
INFO = f"torch-{VERSION}.dist-info"
ZEROS = bytes(1_000_000)


class SparseFile(io.FileIO):
    """Leaves holes for the zeros, so that the wheel itself takes no room."""

    def write(self, data: object) -> int:
        if data is ZEROS:
            self.seek(len(ZEROS), os.SEEK_CUR)
            return len(ZEROS)
        assert isinstance(data, bytes)
        return super().write(data)


def add_member(archive: zipfile.ZipFile, name: str, blocks: Iterable[bytes]) -> str:
    """Returns its RECORD row."""
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=name.endswith(".bin")) as member:
        for block in blocks:
            member.write(block)
            digest.update(block)
    return f"{name},sha256={base64.urlsafe_b64encode(digest.digest()).decode().rstrip('=')},\n"


def write_torch(folder: Path, entries: int, size: int) -> None:
    texts = {
        "torch/version.py": f"__version__ = '{VERSION}'\ncuda = None\n",
        f"{INFO}/METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {VERSION}\n",
        f"{INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    texts |= {f"torch/include/ops/{n // 400}/op_{n}_dispatch.h": f"{n}" for n in range(entries)}
    path = folder / f"torch-{VERSION}-py3-none-any.whl"
    with SparseFile(path, "w") as file, zipfile.ZipFile(file, "w") as archive:
        rows = [add_member(archive, name, [text.encode()]) for name, text in texts.items()]
        rows += [add_member(archive, "torch/zeros.bin", itertools.repeat(ZEROS, size // 10**6))]
        archive.writestr(f"{INFO}/RECORD", "".join(rows) + f"{INFO}/RECORD,,\n")


def write_links(path: Path, count: int) -> None:
    names = (f"torch-1.{n}-cp312-cp312-manylinux_2_28_x86_64.whl" for n in range(count))
    path.write_text("".join(f'<a href="{name}#sha256={"ab" * 32}">x</a>\n' for name in names))


def time_one(program: list[str], work: Path, kind: str, amount: int) -> Row:
    row, links = Row("scale", f"{amount:,} {kind}", "torchpick"), work / "links.html"
    sizes = dict.fromkeys(USUAL, 0) | {kind: amount}
    work.mkdir(parents=True)
    # In a child, since this process's peak memory would count as that of the tool.
    with ProcessPoolExecutor(1) as child:
        child.submit(write_torch, work, sizes["entries"], sizes["bytes"]).result()
    write_links(links, sizes["links"] + 1)
    with closing(Server("cpu", work)) as server:
        tool = Tool("torchpick", program, work / "tool", server.url, "cpu")
        tool.new_venv()
        options = ["--cpu", "--no-probe", "--python", tool.python, "--find-links", str(links)]
        try:
            row.samples.append(measure([*program, "install", *options, *tool.sources], tool.env()))
        except Failure as failure:
            row.error = str(failure)
    remove(work)
    progress(f"{row.subject}: {row.error or f'{row.median:.3f} s'}")
    return row


def run_scale(program: list[str], work: Path) -> list[Row]:
    return [
        time_one(program, work, kind, amount * times)
        for kind, amount in USUAL.items()
        for times in (1, 10)
    ]
