"""Compiles the C stand-ins, and gives the environment variables that switch them on."""

from __future__ import annotations

import os
import signal
import subprocess
from pathlib import Path

SOURCES = Path(__file__).parent / "native"
LIBRARIES = {
    "cuda.c": "cuda/libcuda.so.1",
    "nvml.c": "nvml/libnvidia-ml.so.1",
    "fail_at.c": "fail_at.so",
}
ALL_CHANGES = "rename,link,mkdir,unlink,write"


def gpu_uuid(slot: int) -> str:
    return "GPU-" + "-".join(f"{0xA0 + slot:02x}" * count for count in (4, 2, 2, 2, 6))


class Shims:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def compile(self) -> None:
        for source, name in LIBRARIES.items():
            output = self.folder / name
            output.parent.mkdir(exist_ok=True)
            flags = [
                "-shared",
                "-fPIC",
                "-D_GNU_SOURCE",
                "-Wall",
                "-Wextra",
                "-Werror",
                f"-Wl,-soname,{output.name}",
            ]
            command = [os.environ.get("CC", "cc"), *flags, SOURCES / source, "-o", output, "-ldl"]
            subprocess.run(command, check=True)

    def driver(self, *gpus: str, driver="580.95.05", cuda="", fault="", nvml=True) -> dict:
        """Each GPU is "name:6.1", or only "6.1"."""
        folders = ["cuda", "nvml"] if nvml else ["cuda"]
        return {
            "LD_LIBRARY_PATH": ":".join(str(self.folder / name) for name in folders),
            "STANDIN_GPUS": ";".join(
                gpu if ":" in gpu else f"NVIDIA Stand-in:{gpu}" for gpu in gpus
            ),
            "STANDIN_DRIVER": driver,
            "STANDIN_CUDA": cuda,
            "STANDIN_FAULT": fault,
        }

    def fail_at(
        self,
        groups=ALL_CHANGES,
        n=0,
        *,
        errno=0,
        sig=signal.SIGKILL,
        onward=False,
        log=None,
        path=None,
    ) -> dict:
        """Sends `sig` before call `n`, or fails it with `errno`. An `n` of 0 only logs."""
        last = 2**31 if onward else n
        return {
            "LD_PRELOAD": str(self.folder / "fail_at.so"),
            "FAIL_AT": f"{groups} {n} {last} {0 if errno else int(sig)} {errno}",
            "FAIL_AT_LOG": log,
            "FAIL_AT_PATH": path,
        }
