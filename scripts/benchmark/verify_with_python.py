"""The baseline for `inspect --verify`: hashes each wheel, and each member against RECORD."""

from __future__ import annotations

import base64
import csv
import hashlib
import sys
import zipfile
from typing import IO


def digest(file: IO[bytes]) -> str:
    state = hashlib.sha256()
    while block := file.read(1 << 20):
        state.update(block)
    return "sha256=" + base64.urlsafe_b64encode(state.digest()).rstrip(b"=").decode()


def verify(path: str) -> None:
    with open(path, "rb") as file:
        digest(file)
    with zipfile.ZipFile(path) as archive:
        record = min((n for n in archive.namelist() if n.endswith(".dist-info/RECORD")), key=len)
        for name, wanted, *_ in filter(
            None, csv.reader(archive.read(record).decode().splitlines())
        ):
            if wanted and digest(archive.open(name)) != wanted:
                print(f"{path}: {name} differs from RECORD")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        verify(argument)
