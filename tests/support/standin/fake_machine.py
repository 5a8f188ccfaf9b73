"""Installed as torch/_machine.py: the GPUs that the stand-in torch sees, and how it fails."""

import os
import signal
import sys
import time

from . import _build, version

NO_KERNEL = (
    "CUDA error: no kernel image is available for execution on the device\n"
    "CUDA kernel errors might be asynchronously reported at some other API call, "
    "so the stacktrace below might be incorrect."
)
BACKEND = version.__version__.partition("+")[2]
CUDA = tuple(map(int, version.cuda.split("."))) if version.cuda else None
DRIVER_FLOORS = {11: 450, 12: 525, 13: 580}
FIRST_COMPILER = {(10, 3): (12, 9), (10, 7): (13, 4), (11, 0): (13, 0), (12, 1): (12, 9)}


def gpus():
    """(name, capability) of each visible GPU, by the same rules as the stand-in driver."""
    rows = [row.rpartition(":") for row in os.environ.get("STANDIN_GPUS", "").split(";") if row]
    cards = [(name, tuple(map(int, capability.split(".")))) for name, _, capability in rows]
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return cards
    visible = []
    for word in os.environ["CUDA_VISIBLE_DEVICES"].split(","):
        found = [
            card
            for i, card in enumerate(cards)
            if word == str(i)
            or (
                word[:4] == "GPU-"
                and (f"{0xA0 + i:02x}" * 16).startswith(word[4:].replace("-", ""))
            )
        ]
        if len(found) != 1:
            break
        visible += found
    return visible


def open_device(device):
    """The device's capability, or the error that torch gives for it."""
    if not CUDA:
        raise AssertionError("Torch not compiled with CUDA enabled")
    if "STANDIN_GPUS" not in os.environ:
        raise RuntimeError("Found no NVIDIA driver on your system.")
    if int(os.environ.get("STANDIN_DRIVER", "580").split(".")[0]) < DRIVER_FLOORS.get(CUDA[0], 0):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")
    cards, index = gpus(), int(str(device).rpartition(":")[2].replace("cuda", "0"))
    if not cards:
        raise RuntimeError("No CUDA GPUs are available")
    if index >= len(cards):
        raise RuntimeError("CUDA error: invalid device ordinal")
    return cards[index][1]


def covers(kernel, capability):
    kind, _, number = kernel.partition("_")
    built = divmod(int(number.rstrip("af")), 10)
    if kind == "compute":
        return built <= capability
    if number.endswith("a"):
        return built == capability
    return built[0] == capability[0] and built[1] <= capability[1]


def inject(operation, device):
    """Applies STANDIN_TORCH_FAULT. True if the result should be wrong."""
    for fault in os.environ.get("STANDIN_TORCH_FAULT", "").split("|"):
        target, _, effect = fault.partition("=")
        name, _, where = target.partition("@")
        if name != operation or where not in ("", device, BACKEND):
            continue
        action, _, message = effect.partition(":")
        if action == "wrong":
            return True
        if action == "hang":
            time.sleep(600)
        if action == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if action == "no-compiler":
            message = (
                "Failed to find C compiler. Please specify via CC environment variable "
                "or set triton.knobs.build.impl."
            )
        if action == "no-python-h":
            print(
                "main.c:5:10: fatal error: Python.h: No such file or directory",
                file=sys.stderr,
                flush=True,
            )
            message = (
                "CalledProcessError: Command '['gcc', 'main.c']' returned non-zero exit status 1."
            )
        raise (ImportError if operation == "import" else RuntimeError)(message)
    return False


def launch(operation, device, own_kernel=True):
    """Copies and cuBLAS work on any GPU; torch's own kernels only on those it was built for."""
    if device.startswith("cuda"):
        capability = open_device(device)
        if own_kernel and not any(covers(kernel, capability) for kernel in _build.KERNELS):
            raise RuntimeError(NO_KERNEL)
        if operation == "prod" and CUDA < FIRST_COMPILER.get(capability, (0, 0)):
            raise RuntimeError("nvrtc: error: invalid value for --gpu-architecture (-arch)")
    return inject(operation, device)


def load_libraries():
    """Fails as the dynamic loader does when an NVIDIA library is gone or of another family."""
    for relative in _build.LIBRARIES:
        paths = [os.path.join(folder, relative) for folder in sys.path]
        path = next(filter(os.path.exists, paths), None)
        if path is None:
            name = os.path.basename(relative)
            raise ImportError(f"{name}: cannot open shared object file: No such file or directory")
        with open(path, "rb") as file:
            if "nccl" in relative and f"for CUDA {CUDA[0]}".encode() not in file.read():
                raise ImportError("libtorch_cuda.so: undefined symbol: ncclCommWindowDeregister")
    inject("import", "cpu")
