"""Copies the records from one folder to another, claiming Pascal and no Hopper for 2.14.1+cu130."""

import shutil
import sys
from pathlib import Path

ROW = "\n2.14.1\tcu130\tlinux-x86_64\t"
TRUE, WRONG = "75 80 86 90 100 120\t9.24.0.43", "60 75 80 86 100 120\t9.10.2.21"

source, copy = map(Path, sys.argv[1:])
shutil.copytree(source, copy, dirs_exist_ok=True)
text = (source / "builds.tsv").read_text()
assert ROW + TRUE in text
(copy / "builds.tsv").write_text(text.replace(ROW + TRUE, ROW + WRONG))
