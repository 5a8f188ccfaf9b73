"""Builds every stand-in wheel, and decides which index and folder lists it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from .catalog import GENERAL, ROOT, Catalog, Entry
from .nvidia_wheels import nvidia_dependencies
from .releases import Build, all_builds
from .torch_wheels import companion_wheels, needs_nvidia_wheels, torch_wheel, triton_wheel
from .wheels import Wheel

ARRAY = "class array(list):\n    def tolist(self):\n        return list(self)\n"


def pure_wheel(name: str, version: str, requires=(), module: str = "", code: str = "") -> Wheel:
    module = module or name.lower().replace("-", "_")
    files = {f"{module}/__init__.py": f"__version__ = '{version}'\n{code}"}
    return Wheel(name, version, files, list(requires))


def common_wheels() -> list[Wheel]:
    sympy = pure_wheel("sympy", "1.14.0", ["mpmath<1.4,>=1.1.0"], code="def main():\n    pass\n")
    sympy.files["{data}/data/share/man/man1/isympy.1"] = ".TH isympy 1\n"
    sympy.scripts = {"isympy": "sympy:main"}
    return [
        sympy,
        pure_wheel("mpmath", "1.3.0"),
        pure_wheel("mpmath", "1.4.0"),
        pure_wheel("filelock", "3.32.3"),
        pure_wheel("typing_extensions", "4.16.0"),
        pure_wheel("Jinja2", "3.1.6", ["MarkupSafe>=2.0", 'Babel>=2.7 ; extra == "i18n"']),
        pure_wheel("MarkupSafe", "3.0.3"),
        pure_wheel("pillow", "12.0.0", module="PIL"),
        pure_wheel("numpy", "1.26.4", code=ARRAY),
        pure_wheel("numpy", "2.4.6", code=ARRAY),
    ]


def general_only_wheels() -> list[Wheel]:
    return [
        pure_wheel("needs-torch", "1.0", ["torch>=2.0"]),
        pure_wheel("needs-vision", "1.0", ["torch", "torchvision"]),
        pure_wheel("pins-torch", "1.0", ["torch==2.8.0"]),
        pure_wheel("unrelated", "1.0"),
    ]


def dependency_wheels(build: Build) -> list[Wheel]:
    nvidia = nvidia_dependencies(build)[1] if needs_nvidia_wheels(build) else []
    return nvidia + ([triton_wheel(build)] if build.cuda and build.is_linux else [])


def build_world(root: Path) -> Catalog:
    written, listed = {}, {}

    def publish(wheel: Wheel, folder: str, shelf: str = "", **fields) -> None:
        key = (shelf or folder, wheel.filename)
        if key not in written:
            written[key] = Entry.read(wheel.write(root / key[0]), folder)
        listed[folder, wheel.filename] = replace(written[key], folder=folder, **fields)

    builds = all_builds()
    for build in builds:
        folder = GENERAL if build.general else build.backend
        for wheel in [torch_wheel(build), *companion_wheels(build)]:
            publish(wheel, folder, host="outside" if build.general else "files")
        for wheel in dependency_wheels(build):
            publish(wheel, GENERAL, host="outside")
            if wheel.name == "triton":
                publish(wheel, ROOT, GENERAL, host="files")
            elif not build.general:
                publish(wheel, folder, GENERAL, host="outside", sidecar=False)
        if not build.cuda and triton_wheel(build):
            publish(triton_wheel(build), folder, host="files", sha256="")
    for wheel in common_wheels():
        publish(wheel, GENERAL, host="outside")
        if wheel.name in ("Jinja2", "MarkupSafe"):
            publish(wheel, ROOT, GENERAL, host="pages", sidecar=False)
            continue
        for backend in {build.backend for build in builds}:
            publish(wheel, backend, GENERAL, host="outside")
    for wheel in general_only_wheels():
        publish(wheel, GENERAL, host="outside")
    # Old files in the root are on every folder's page, so a page with links proves nothing.
    for name, version in [("torch", "1.7.1"), ("torchvision", "0.8.2"), ("torchaudio", "0.7.2")]:
        old = replace(pure_wheel(name, version), tag="cp38-cp38-manylinux2014_aarch64")
        publish(old, ROOT, host="pages", sha256="", sidecar=False)
    publish(pure_wheel("filelock", "3.32.3"), "rocm10.1", GENERAL, host="outside")
    return Catalog(list(listed.values()))
