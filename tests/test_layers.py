"""The shape of the source tree, as docs/architecture.md gives it."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = re.findall(r"^\| `src/(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
SOURCES = sorted(ROOT.glob("src/*/*.[ch]"))


def test_every_folder_is_a_documented_layer():
    assert {path.parent.name for path in SOURCES} == set(LAYERS)


def test_a_folder_includes_only_from_those_below_it():
    upward = [
        f"{path.relative_to(ROOT)} includes {folder}/"
        for path in SOURCES
        for folder in re.findall(r'#include "(\w+)/', path.read_text())
        if LAYERS.index(folder) < LAYERS.index(path.parent.name)
    ]
    assert upward == []


def test_only_base_includes_the_operating_systems_headers():
    system = re.compile(
        r"#include <(sys/\w+|linux/\w+|unistd|fcntl|dirent|dlfcn|pthread|signal)\.h>"
    )
    outside = [path for path in SOURCES if path.parent.name != "base"]
    assert [path.name for path in outside if system.search(path.read_text())] == []
