"""The torch builds of the stand-in world. Kept apart from data/, so that each checks the other."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"

# torch, the general index's backend, torchvision, torchaudio, triton
RELEASES = {
    "2.0.1": ("cu117", "0.15.2", "2.0.2", "2.0.0"),
    "2.2.2": ("cu121", "0.17.2", "2.2.2", "2.2.0"),
    "2.5.1": ("cu124", "0.20.1", "2.5.1", "3.1.0"),
    "2.6.0": ("cu124", "0.21.0", "2.6.0", "3.2.0"),
    "2.7.1": ("cu126", "0.22.1", "2.7.1", "3.3.1"),
    "2.8.0": ("cu128", "0.23.0", "2.8.0", "3.4.0"),
    "2.9.1": ("cu128", "0.24.1", "2.9.1", "3.5.1"),
    "2.10.0": ("cu128", "0.25.0", "2.10.0", "3.6.0"),
    "2.11.0": ("cu130", "0.26.0", "2.11.0", "3.6.0"),
    "2.12.0": ("cu130", "0.27.0", "2.11.0", "3.7.0"),
    "2.13.0": ("cu130", "0.28.0", "2.11.0", "3.7.1"),
    "2.14.1": ("cu130", "0.29.1", "2.11.0", "3.8.0"),
    "2.15.0": ("cu132", "0.29.2", "2.11.1", "3.9.0"),
}

KEPLER_ON = "37 50 60 70 75 80 86 90"
MAXWELL_ON = "50 60 70 75 80 86 90"
VOLTA_ON = "70 75 80 86 90 100 120"
TURING_ON = "75 80 86 90 100 120"
PTX = " compute_120"
GFX = "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1200 gfx1201"

# Linux x86_64: torch versions, backends, kernels, cuDNN
CUDA_BUILDS = [
    ("2.0.1", "cu117", "37 50 60 70 75 80 86", "8.5.0.96"),
    ("2.0.1 2.2.2", "cu118", KEPLER_ON, "8.7.0.84"),
    ("2.5.1 2.6.0 2.7.1", "cu118", KEPLER_ON, "9.1.0.70"),
    ("2.2.2", "cu121", MAXWELL_ON, "8.9.2.26"),
    ("2.5.1", "cu121", MAXWELL_ON, "9.1.0.70"),
    ("2.5.1 2.6.0", "cu124", MAXWELL_ON, "9.1.0.70"),
    ("2.6.0 2.7.1", "cu126", MAXWELL_ON, "9.5.1.17"),
    ("2.8.0 2.9.1 2.10.0 2.11.0 2.12.0 2.13.0 2.14.1", "cu126", MAXWELL_ON, "9.10.2.21"),
    ("2.7.1", "cu128", TURING_ON + PTX, "9.7.1.26"),
    ("2.8.0 2.9.1 2.10.0", "cu128", VOLTA_ON, "9.10.2.21"),
    ("2.11.0", "cu128 cu130", TURING_ON, "9.19.0.56"),
    ("2.8.0 2.9.1 2.10.0", "cu129", VOLTA_ON + PTX, "9.10.2.21"),
    ("2.11.0", "cu129", TURING_ON + PTX, "9.17.1.4"),
    ("2.13.0", "cu129", TURING_ON, "9.20.0.48"),
    ("2.9.1", "cu130", TURING_ON + PTX, "9.13.0.50"),
    ("2.10.0", "cu130", TURING_ON + PTX, "9.15.1.9"),
    ("2.12.0 2.13.0", "cu130 cu132", TURING_ON, "9.20.0.48"),
    ("2.14.1", "cu130 cu132", TURING_ON, "9.24.0.43"),
    ("2.15.0", "cu132 cu134", TURING_ON, "9.26.0.51"),
]

# Where the list differs from Linux x86_64: (platform, CUDA major) to kernels
OTHER_KERNELS = {
    ("linux-aarch64", 12): "80 90",
    ("linux-aarch64", 13): "80 90 100 110 120",
    ("windows-x86_64", 12): "50 60 61 70 75 80 86 90",
}


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("+")[0].split(".") if part.isdigit())


def kernel_names(short: str) -> str:
    return " ".join(f"sm_{word}" if word[0].isdigit() else word for word in short.split())


@dataclass(frozen=True)
class Build:
    torch: str
    backend: str
    kernels: str = ""  # "sm_75 sm_80 compute_120"
    cudnn: str = ""
    platform: str = "linux-x86_64"
    python: str = PYTHON
    general: bool = False  # as published on the general index: no local label

    @property
    def cuda(self) -> str | None:
        return f"{self.backend[2:-1]}.{self.backend[-1]}" if self.backend.startswith("cu") else None

    @property
    def family(self) -> int:
        return numbers(self.cuda)[0] if self.cuda else 0

    @property
    def is_linux(self) -> bool:
        return self.platform.startswith("linux")

    @property
    def label(self) -> str:
        return "" if self.general or self.platform == "macos-arm64" else f"+{self.backend}"

    @property
    def platform_tag(self) -> str:
        if not self.is_linux:
            return "win_amd64" if self.platform.startswith("windows") else "macosx_14_0_arm64"
        if self.since("2.7") or (self.torch, self.backend) == ("2.6.0", "cu126"):
            return "manylinux_2_28_" + self.platform.split("-")[1]
        return "manylinux1_x86_64" if self.general else "linux_x86_64"

    @property
    def tag(self) -> str:
        return f"{self.python}-{self.python}-{self.platform_tag}"

    def since(self, version: str) -> bool:
        return numbers(self.torch) >= numbers(version)


def linux_builds() -> list[Build]:
    builds = [Build(torch, "cpu") for torch in RELEASES]
    builds += [Build("2.14.1", "rocm7.2", GFX), Build("2.14.1", "xpu"), Build("2.15.0", "xpu")]
    for versions, backends, kernels, cudnn in CUDA_BUILDS:
        for torch in versions.split():
            builds += [
                Build(torch, each, kernel_names(kernels), cudnn) for each in backends.split()
            ]
    return builds


def on_every_platform(build: Build) -> list[Build]:
    platforms = ["linux-x86_64"]
    if build.cuda or build.backend == "cpu":
        platforms += ["linux-aarch64", "windows-x86_64"]
    if build.backend == "cpu":
        platforms.append("macos-arm64")
    return [
        replace(
            build,
            platform=platform,
            python=python,
            kernels=kernel_names(OTHER_KERNELS.get((platform, build.family), build.kernels)),
        )
        for platform in platforms
        for python in sorted({PYTHON, "cp312"})
    ]


def all_builds() -> list[Build]:
    builds = []
    for build in linux_builds():
        builds += on_every_platform(build) if build.since("2.14") else [build]
    defaults = [b for b in builds if b.backend == (RELEASES[b.torch][0] if b.is_linux else "cpu")]
    return builds + [replace(build, general=True) for build in defaults]


def find_build(torch: str, backend: str, /, **changes) -> Build:
    """A Linux x86_64 build of the world, with any fields changed (`torch` too)."""
    return replace(
        next(b for b in linux_builds() if (b.torch, b.backend) == (torch, backend)), **changes
    )
