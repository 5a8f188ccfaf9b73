"""Stand-ins for NVIDIA's wheels, with the real names, paths and collisions."""

from __future__ import annotations

from .binaries import elf, pe
from .releases import Build, numbers
from .wheels import Wheel

# backend: cuda-toolkit, cuBLAS, runtime, NVRTC
TOOLKITS = {
    "cu117": ("11.7.1", "11.10.3.66", "11.7.99", "11.7.99"),
    "cu118": ("11.8.0", "11.11.3.6", "11.8.89", "11.8.89"),
    "cu121": ("12.1.1", "12.1.3.1", "12.1.105", "12.1.105"),
    "cu124": ("12.4.1", "12.4.5.8", "12.4.127", "12.4.127"),
    "cu126": ("12.6.3", "12.6.4.1", "12.6.77", "12.6.85"),
    "cu128": ("12.8.1", "12.8.4.1", "12.8.90", "12.8.93"),
    "cu129": ("12.9.1", "12.9.1.4", "12.9.79", "12.9.86"),
    "cu130": ("13.0.3.0", "13.1.1.3", "13.0.96", "13.0.88"),
    "cu132": ("13.2.2", "13.4.3.11", "13.2.86", "13.2.86"),
    "cu134": ("13.4.1", "13.6.0.2", "13.4.49", "13.4.49"),
}
COMPONENTS = {"cublas": "cublas", "cudart": "cuda-runtime", "nvrtc": "cuda-nvrtc"}
NCCL = {11: "2.21.5", 12: "2.29.3", 13: "2.30.7"}
NCCL_LIBRARY = "nvidia/nccl/lib/libnccl.so.2"
TOOLKIT_MARKER = (
    "(sys_platform == 'linux' and platform_machine == 'aarch64' or sys_platform == 'linux' and "
    "platform_machine == 'x86_64' or sys_platform == 'win32' and platform_machine == 'AMD64')"
)


def library(platform: str, kernels: str = "", text: str = "") -> bytes:
    if platform.startswith("windows"):
        return pe(kernels, text.encode())
    return elf(kernels, text.encode(), "x86_64" if platform.endswith("x86_64") else "aarch64")


def nvidia_wheel(name: str, version: str, files: dict, family: int, platform: str) -> Wheel:
    if family < 13:
        files = {"nvidia/__init__.py": "", **files}
    machine = platform.split("-")[1]
    tag = f"manylinux2014_{machine}.manylinux_2_17_{machine}"
    tag = "win_amd64" if platform.startswith("windows") else tag
    return Wheel(name, version, files, tag=f"py3-none-{tag}", requires_python=">=3")


def component_name(component: str, family: int) -> str:
    return f"nvidia-{component}" + (f"-cu{family}" if family < 13 else "")


def cudnn_headers(version: str, max_sm: str | None = None) -> dict:
    """`max_sm` is like "12.0"; "" leaves the macros out, and None takes the real value."""
    major, minor, patch = release = numbers(version)[:3]
    if max_sm is None:
        steps = [((9, 11), "12.1"), ((9, 7), "12.0"), ((8, 6), "9.0"), ((0,), "")]
        max_sm = next(value for first, value in steps if release >= first)
    main = (
        "/**\n * \\file: The master cuDNN version file.\n */\n\n"
        "#ifndef CUDNN_VERSION_H_\n#define CUDNN_VERSION_H_\n\n"
        f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n"
        f"#define CUDNN_PATCHLEVEL {patch}\n\n#define CUDNN_VERSION (CUDNN_MAJOR * "
        f"{10000 if major > 8 else 1000} + CUDNN_MINOR * 100 + CUDNN_PATCHLEVEL)\n\n"
    )
    if max_sm:
        main += f"#define CUDNN_MAX_SM_MAJOR_NUMBER {numbers(max_sm)[0]}\n"
        main += f"#define CUDNN_MAX_SM_MINOR_NUMBER {numbers(max_sm)[1]}\n"
        main += "#define CUDNN_MAX_DEVICE_VERSION (CUDNN_MAX_SM_MAJOR_NUMBER * 100 + "
        main += "CUDNN_MAX_SM_MINOR_NUMBER * 10)\n\n"
    headers = {"version": main + "#endif /* CUDNN_VERSION_H */\n"}
    old_parts = [f"{part}_{use}" for part in ("adv", "cnn", "ops") for use in ("infer", "train")]
    for part in ["adv", "cnn", "graph", "ops"] if major > 8 else old_parts:
        macro = f"CUDNN_{part.upper()}"
        headers[part] = (
            f'#include "cudnn_version.h"\n\n#define {macro}_MAJOR {major}\n'
            f"#define {macro}_MINOR {minor}\n#define {macro}_PATCH {patch}\n"
        )
    return {
        f"nvidia/cudnn/include/cudnn_{part}{twin}.h": text
        for part, text in headers.items()
        for twin in ("", f"_v{major}")
    }


def cudnn_wheel(version, family, platform="linux-x86_64", max_sm=None) -> Wheel:
    major = numbers(version)[0]
    kernels = "sm_75 sm_80 sm_86 sm_90"
    if numbers(version) < (9, 11):
        kernels = "sm_50 sm_60 sm_70 " + kernels
    if numbers(version) >= (9, 7):
        kernels += " sm_100 sm_120"
    files = cudnn_headers(version, max_sm)
    binary = library(platform, kernels, f"cuDNN {version} for CUDA {family}")
    if platform.startswith("windows"):
        files = {path: text.replace("\n", "\r\n") for path, text in files.items()}
        files[f"nvidia/cudnn/bin/cudnn64_{major}.dll"] = binary
    else:
        files[f"nvidia/cudnn/lib/libcudnn.so.{major}"] = binary
    wheel = nvidia_wheel(f"nvidia-cudnn-cu{family}", version, files, family, platform)
    wheel.requires = [component_name("cublas", family)]
    return wheel


def component_wheels(build: Build) -> list[Wheel]:
    wheels, family = [], build.family
    for (extra, component), version in zip(COMPONENTS.items(), TOOLKITS[build.backend][1:]):
        folder = "cu13" if family >= 13 else component.replace("-", "_")
        binary = library(build.platform, text=f"{component} {version} for CUDA {family}")
        files = {f"nvidia/{folder}/lib/lib{extra}.so.{family}": binary}
        name = component_name(component, family)
        wheels.append(nvidia_wheel(name, version, files, family, build.platform))
    return wheels


def nvidia_dependencies(build: Build) -> tuple[list[str], list[Wheel]]:
    """What a Linux CUDA build requires of NVIDIA's, and the wheels that satisfy it."""
    family, components = build.family, component_wheels(build)
    files = {NCCL_LIBRARY: library(build.platform, text=f"NCCL for CUDA {family}")}
    pinned = [
        cudnn_wheel(build.cudnn, family, build.platform),
        nvidia_wheel(f"nvidia-nccl-cu{family}", NCCL[family], files, family, build.platform),
    ]
    pins = [f"{wheel.name}=={wheel.version}" for wheel in pinned]
    if not build.since("2.11"):
        return [f"{w.name}=={w.version}" for w in components] + pins, components + pinned
    version = TOOLKITS[build.backend][0]
    requires = [
        f"{wheel.name}=={wheel.version}.*; {TOOLKIT_MARKER} and extra == '{extra}'"
        for name, wheel in zip(COMPONENTS, components)
        for extra in ("all", name)
    ]
    # No index has this one: an extra that torch does not ask for must not be followed.
    requires.append(f"nvidia-cuda-nvcc=={version}.*; {TOOLKIT_MARKER} and extra == 'nvcc'")
    toolkit = Wheel("cuda-toolkit", version, requires=requires, tag="py2.py3-none-any")
    wanted = f"cuda-toolkit[{','.join(COMPONENTS)}]=={version.removesuffix('.0')}"
    return [wanted, *pins], [toolkit, *components, *pinned]
