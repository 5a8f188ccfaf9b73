#!/usr/bin/env python3
"""Fetches sets of real wheels into DIR/SET with pip, from the index that pip is set up to use."""

from __future__ import annotations

import argparse
import fcntl
import subprocess
import sys
from pathlib import Path

WINDOWS = "--no-deps --platform win_amd64"

# Each set is one or more `pip download` command lines.
SETS = {
    "cu130": ["torch==2.14.1 torchvision==0.29.2"],
    "cu128": ["torch==2.8.0 torchvision==0.23.0"],
    "t216": ["torch==2.16.0 torchvision==0.29.2 torchaudio==2.11.1"],
    "t213": ["torch==2.13.0 torchvision==0.28.0"],
    # sentence-transformers and all that it needs besides torch.
    "sentence": [
        "--no-deps sentence-transformers==6.3.0",
        "transformers==5.27.1 huggingface-hub==2.9.0 scikit-learn==1.9.1",
    ],
    "misc": [
        "--no-deps nvidia-cudnn-cu12==8.9.2.26",
        f"{WINDOWS} nvidia-cudnn-cu12==9.5.1.17",
        f"{WINDOWS} nvidia-cudnn-cu12==9.7.0.66",
        "--no-deps --python-version 3.11 torch==2.0.1",
        "--no-deps --python-version 3.11 torch==2.15.0",
        "--no-deps --python-version 3.11 --platform manylinux_2_28_aarch64 torch==2.16.0",
        f"{WINDOWS} --python-version 3.11 torch==2.16.0",
    ],
}


def fetch(root: Path, name: str) -> Path:
    """A set's folder appears only when it is whole."""
    folder, draft = root / name, root / f"{name}.part"
    if folder.is_dir():
        return folder
    root.mkdir(parents=True, exist_ok=True)
    with open(root / f".{name}.lock", "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            pip = [sys.executable, "-m", "pip", "download", "--no-cache-dir", "--only-binary=:all:"]
            for line in SETS[name]:
                subprocess.run(
                    [*pip, "-d", str(draft), *line.split()], check=True, stdout=sys.stderr
                )
            draft.rename(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"{', '.join(SETS)}; default: all")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"no such set: {', '.join(sorted(unknown))}")
    for name in options.sets or SETS:
        print(fetch(options.root, name))


if __name__ == "__main__":
    main()
