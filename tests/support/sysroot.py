"""The folder that torchpick takes for / when it reads /sys, /proc, /dev and /etc."""

from __future__ import annotations

from pathlib import Path

NVIDIA, AMD, INTEL = 0x10DE, 0x1002, 0x8086


class Sysroot:
    def __init__(self, path: Path) -> None:
        self.path, self.cards = path, 0
        for folder in ("sys/bus/pci/devices", "proc", "dev", "etc"):
            (path / folder).mkdir(parents=True)

    def write(self, name: str, text: str = "") -> Path:
        path = self.path / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def add_card(self, device: int, vendor=NVIDIA, kind=0x030000, driver="", address="") -> None:
        """The Nth card gets the bus of the stand-in driver's Nth GPU."""
        self.cards += 1
        folder = f"sys/bus/pci/devices/{address or f'0000:{self.cards:02x}:00.0'}"
        self.write(f"{folder}/vendor", f"0x{vendor:04x}\n")
        self.write(f"{folder}/device", f"0x{device:04x}\n")
        self.write(f"{folder}/class", f"0x{kind:06x}\n")
        if driver:
            (self.path / "sys/bus/pci/drivers" / driver).mkdir(parents=True, exist_ok=True)
            (self.path / folder / "driver").symlink_to(f"../../drivers/{driver}")

    def add_kernel_module(self, version: str, open_source: bool = False) -> None:
        module = "Open Kernel Module for x86_64" if open_source else "x86_64 Kernel Module"
        self.write("sys/module/nvidia/version", f"{version}\n")
        self.write(
            "proc/driver/nvidia/version",
            f"NVRM version: NVIDIA UNIX {module}  {version}  Tue Sep 23 10:11:16 UTC 2025\n"
            "GCC version:  gcc version 12.2.0 (Debian 12.2.0-14)\n",
        )

    def mark_container(self) -> None:
        self.write(".dockerenv")

    def mark_wsl(self) -> None:
        self.write("dev/dxg")
        self.write("proc/sys/kernel/osrelease", "6.18.33.2-microsoft-standard-WSL2\n")

    def mark_jetson(self, release: int = 39, revision: str = "2.0") -> None:
        self.write("etc/nv_tegra_release", f"# R{release} (release), REVISION: {revision}\n")
