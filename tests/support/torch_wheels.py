"""Stand-in wheels of torch, torchvision, torchaudio and triton for a Build."""

from __future__ import annotations

from pathlib import Path

from .nvidia_wheels import NCCL_LIBRARY, library, nvidia_dependencies
from .releases import RELEASES, Build, numbers
from .wheels import Wheel

STANDIN = Path(__file__).parent / "standin"
GIT_VERSION = "0123456789abcdef0123456789abcdef01234567"


def source(name: str) -> str:
    return (STANDIN / name).read_text()


def release_row(build: Build) -> tuple[str, str, str, str]:
    """A release that the world lacks goes with the newest one's companions."""
    return RELEASES.get(build.torch, RELEASES["2.15.0"])


def needs_nvidia_wheels(build: Build) -> bool:
    return bool(build.cuda) and build.is_linux and (build.general or build.since("2.2"))


def triton_wheel(build: Build) -> Wheel | None:
    if build.backend == "cpu" or not build.is_linux:
        return None
    name = "triton" if build.cuda else "triton-" + build.backend.rstrip("0123456789.")
    version = release_row(build)[3]
    ptxas = {"3.9.0": "13.4", "3.8.0": "13.3"}.get(version, "12.8")
    files = {
        "triton/__init__.py": f"__version__ = '{version}'\n",
        "triton/backends/nvidia/bin/ptxas": (
            f"#!/bin/sh\necho 'Cuda compilation tools, release {ptxas}, V{ptxas}.0'\n"
        ),
    }
    tag = f"{build.python}-{build.python}-manylinux2014_{build.platform.split('-')[1]}"
    return Wheel(name, version, files, tag=tag, executable=("triton/backends/nvidia/bin/ptxas",))


def requirements(build: Build) -> list[str]:
    linux = nvidia_dependencies(build)[0] if needs_nvidia_wheels(build) else []
    if triton := triton_wheel(build):
        linux.append(f"{triton.name}{'~=' if build.since('2.14') else '=='}{triton.version}")
    marker = 'platform_system == "Linux"'
    if not build.since("2.9"):
        marker += ' and platform_machine == "x86_64"'
    if not build.since("2.2"):
        linux = ["{} (=={}) ".format(*pin.split("==")) for pin in linux]
    common = ["filelock", "typing-extensions>=4.10.0", "sympy>=1.13.3", "jinja2"]
    return [*common, *(f"{pin}; {marker}" for pin in linux), 'optree>=0.13.0; extra == "optree"']


def version_py(build: Build) -> str:
    hip = build.backend[4:] + ".0" if build.backend.startswith("rocm") else None
    optional = {"cuda": build.cuda, "hip": hip}
    if build.since("2.6"):
        optional["xpu"] = "20250303" if build.backend == "xpu" else None
    if build.since("2.10"):
        optional["rocm"] = hip
    annotation = ": Optional[str]" if build.since("2.2") else ""
    lines = ["from typing import Optional", ""] if annotation else []
    label = "" if build.platform == "macos-arm64" else f"+{build.backend}"
    lines += [f"__version__ = '{build.torch}{label}'", "debug = False"]
    lines += [f"{name}{annotation} = {value!r}" for name, value in optional.items()]
    return "\n".join(lines) + f"\ngit_version = '{GIT_VERSION}'\n"


def cuda_config_h(build: Build) -> str:
    # A real ROCm header can carry a meaningless CUDA architecture.
    kernels = build.kernels.split() if build.cuda else ["sm_50"]
    flags = ";".join(f"-gencode;arch=compute_{k.split('_')[1]},code={k}" for k in kernels)
    return (
        f"#pragma once\n\n#define AT_CUDNN_ENABLED() {int(bool(build.cuda))}\n"
        f"#define AT_ROCM_ENABLED() {int(not build.cuda)}\n#define AT_MAGMA_ENABLED() 1\n\n"
        f'#define NVCC_FLAGS_EXTRA "{flags}"\n'
    )


def torch_libraries(build: Build) -> dict:
    windows = build.platform.startswith("windows")
    pattern = "torch/lib/{}.dll" if windows else "torch/lib/lib{}.so"
    files = {pattern.format("torch_python"): library(build.platform, text=build.kernels)}
    files[pattern.format("torch_cpu")] = library(build.platform, text=build.torch)
    if build.cuda:
        files[pattern.format("torch_cuda")] = library(build.platform, build.kernels)
    if build.cuda and not needs_nvidia_wheels(build):
        major = numbers(build.cudnn)[0]
        name = f"cudnn64_{major}.dll" if windows else f"libcudnn.so.{major}"
        files[f"torch/lib/{name}"] = library(build.platform, text=f"cuDNN {build.cudnn}")
    return files


def torch_wheel(build: Build) -> Wheel:
    needed = []
    if needs_nvidia_wheels(build):
        needed = [f"nvidia/cudnn/lib/libcudnn.so.{numbers(build.cudnn)[0]}", NCCL_LIBRARY]
    files = {
        "torch/__init__.py": source("fake_torch.py"),
        "torch/_machine.py": source("fake_machine.py"),
        "torch/_build.py": f"KERNELS = {build.kernels.split()}\nLIBRARIES = {needed}\n",
        "torch/version.py": version_py(build),
        "torch/distributed/__init__.py": "",
        "torch/distributed/run.py": "def main():\n    print('usage: torchrun [-h] script')\n",
        "torch/bin/torch_shm_manager": "#!/bin/sh\n",
        **torch_libraries(build),
    }
    if build.kernels:
        files["torch/include/ATen/cuda/CUDAConfig.h"] = cuda_config_h(build)
    floors = [("2.15", ">=3.11"), ("2.9", ">=3.10"), ("2.6", ">=3.9.0"), ("0", ">=3.8.0")]
    return Wheel(
        "torch",
        build.torch + build.label,
        files,
        requirements(build),
        build.tag,
        next(floor for first, floor in floors if build.since(first)),
        scripts={"torchrun": "torch.distributed.run:main"},
        executable=("torch/bin/torch_shm_manager",),
    )


def companion(build: Build, name: str, version: str, extension: str, requires: list) -> Wheel:
    suffix = ".pyd" if build.platform.startswith("windows") else ".so"
    kernels = build.kernels if build.cuda else ""
    files = {
        f"{name}/__init__.py": source(f"fake_{name}.py"),
        f"{name}/version.py": (
            f"__version__ = '{version}+{build.backend}'\ngit_version = '{GIT_VERSION}'\n"
        ),
        f"{name}/{extension}{suffix}": library(build.platform, kernels, f"<{build.backend}>"),
    }
    any_python = version in ("0.29.2", "2.11.1")
    tag = f"py3-none-{build.platform_tag}" if any_python else build.tag
    return Wheel(name, version + build.label, files, requires, tag)


def torchvision_wheel(build: Build, version: str = "") -> Wheel:
    version = version or release_row(build)[1]
    stable_abi = numbers(version) >= (0, 29, 1)
    pin = ">=2.14.0" if stable_abi else f"=={build.torch}"
    requires = ["numpy", f"torch ({pin})", "pillow (!=8.3.*,>=5.3.0)", "scipy ; extra == 'scipy'"]
    extension = "_C_stable" if version == "0.29.2" else "_C"
    wheel = companion(build, "torchvision", version, extension, requires)
    wheel.requires_python = ">=3.10,!=3.14.1" if build.since("2.9") else ">=3.8"
    return wheel


def torchaudio_wheel(build: Build, version: str = "") -> Wheel:
    version = version or release_row(build)[2]
    requires = {"2.11.0": [], "2.11.1": ["torch>=2.11"]}.get(version, [f"torch=={build.torch}"])
    return companion(build, "torchaudio", version, "lib/libtorchaudio", requires)


def companion_wheels(build: Build) -> list[Wheel]:
    wheels = [torchvision_wheel(build)]
    if build.torch == "2.14.1" and not build.general:
        wheels.append(torchvision_wheel(build, "0.29.2"))
    if (release_row(build)[2], build.backend) != ("2.11.0", "cu132"):
        wheels.append(torchaudio_wheel(build))
    return wheels
