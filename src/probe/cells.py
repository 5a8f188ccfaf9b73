"""Runs in the user's interpreter: launches torch's kernels and checks what they compute.

argv[1] is a JSON request. Each result is one JSON line on stdout. Python 3.7 or newer.
"""

from __future__ import annotations

import sys

# Modules in the working directory must stand in for neither torch nor the standard library.
sys.path = [entry for entry in sys.path if entry]

import glob  # noqa: E402
import importlib.util  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import select  # noqa: E402
import signal  # noqa: E402
import warnings  # noqa: E402
from typing import Any, Callable  # noqa: E402

HUNG = "the cell hung and was stopped"
torch: Any = None


class Skip(Exception):
    """The cell cannot run here; the argument says why."""


def expect(got: Any, wanted: Any, tolerance: float = 0.0) -> None:
    if isinstance(wanted, list):
        if len(got) != len(wanted):
            raise ArithmeticError(f"wrong result: {len(got)} values, expected {len(wanted)}")
        for pair in zip(got, wanted):
            expect(pair[0], pair[1], tolerance)
    elif not abs(got - wanted) <= tolerance:
        raise ArithmeticError(f"wrong result: got {got}, expected {wanted}")


def matrix(size: int, seed: int) -> list[list[float]]:
    """Entries of -1, 0 and 1, so that sums are exact in TF32 and BF16 too."""
    return [[float((r * seed + c * c + r * c) % 3 - 1) for c in range(size)] for r in range(size)]


def dot(left: Any, right: Any) -> float:
    return float(sum(a * b for a, b in zip(left, right)))


RAMP = [float(i) for i in range(1024)]


def allocation(device: str) -> None:
    expect(torch.empty(1024, dtype=torch.uint8, device=device).numel(), 1024)


def copy(device: str) -> None:
    expect(torch.tensor(RAMP).to(device).tolist(), RAMP)


def fill(device: str) -> None:
    expect(torch.empty(1024, dtype=torch.uint8, device=device).fill_(7).tolist(), [7] * 1024)


def add(device: str) -> None:
    ramp = torch.tensor(RAMP).to(device)
    expect(torch.add(ramp, ramp).tolist(), [2 * x for x in RAMP])


def reduction(device: str) -> None:
    expect(torch.sum(torch.tensor(RAMP).to(device)).tolist(), sum(RAMP))


def random(device: str) -> None:
    torch.manual_seed(1)
    values = torch.rand(4096, device=device).tolist()
    expect([sum(values) / 4096, min(values), max(values)], [0.5, 0.0, 1.0], 0.05)


def dot_product(device: str) -> None:
    ramp = torch.tensor(RAMP[:32]).to(device)
    expect(torch.dot(ramp, ramp).tolist(), dot(RAMP[:32], RAMP[:32]))


def gemm(device: str, dtype: Any) -> None:
    left, right = matrix(16, 1), matrix(16, 2)
    operands = [torch.tensor(m, dtype=dtype).to(device) for m in (left, right)]
    wanted = [[dot(row, column) for column in zip(*right)] for row in left]
    expect(torch.mm(*operands).tolist(), wanted)


def gemm_fp32(device: str) -> None:
    gemm(device, torch.float32)


def gemm_bf16(device: str) -> None:
    if device != "cpu" and torch.cuda.get_device_capability(device) < (8, 0):
        raise Skip("BF16 needs compute capability 8.0")
    gemm(device, torch.bfloat16)


def convolution(device: str) -> None:
    if device != "cpu" and not torch.backends.cudnn.is_available():
        raise Skip("this torch was built without cuDNN")
    image, kernel = matrix(8, 1), matrix(3, 2)
    result = torch.conv2d(torch.tensor([[image]]).to(device), torch.tensor([[kernel]]).to(device))
    wanted = [
        [sum(dot(image[r + k][c : c + 3], kernel[k]) for k in range(3)) for c in range(6)]
        for r in range(6)
    ]
    expect(result.tolist(), [[wanted]], 1e-2)


def runtime_compiled(device: str) -> None:
    # On a GPU, torch compiles an integer product with NVRTC at first use.
    expect(torch.prod(torch.tensor([2, 3, 5, 7]).to(device)).tolist(), 210)


def backward(device: str) -> None:
    leaf = torch.tensor(RAMP[:8]).to(device).requires_grad_()
    torch.sum(torch.mul(leaf, leaf)).backward()
    expect(leaf.grad.tolist(), [2 * x for x in RAMP[:8]])


def numpy_round_trip(device: str) -> None:
    if importlib.util.find_spec("numpy") is None:
        raise Skip("NumPy is not installed")
    array = importlib.import_module("numpy").array(RAMP)
    expect(torch.from_numpy(array).to(device).to("cpu").numpy().tolist(), RAMP)


def torchvision(device: str) -> None:
    # Importing torchvision takes as long as importing torch, so only --full does it.
    spec: Any = importlib.util.find_spec("torchvision")
    libraries = glob.glob(os.path.join(glob.escape(os.path.dirname(spec.origin)), "_C*.so"))
    if REQUEST["full"] or not libraries:
        importlib.import_module("torchvision")
    else:
        torch.ops.load_library(libraries[0])
    boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
    scores = torch.tensor([0.8, 0.9, 0.7])
    expect(torch.ops.torchvision.nms(boxes.to(device), scores.to(device), 0.5).tolist(), [1, 2])


def torchaudio(device: str) -> None:
    lfilter = importlib.import_module("torchaudio").functional.lfilter
    pulse, poles, zeros = (
        torch.tensor(values).to(device) for values in ([1.0, 0.0, 0.0], [1.0, -0.5], [1.0, 0.0])
    )
    expect(lfilter(pulse, poles, zeros).tolist(), [1.0, 0.5, 0.25], 1e-5)


def compiled(device: str) -> None:
    if not hasattr(torch, "compile"):
        raise Skip("torch.compile came with torch 2.0")
    ramp = torch.add(torch.tensor(RAMP).to(device), 0)
    expect(torch.compile(lambda x: torch.add(x, x))(ramp).tolist(), [2 * x for x in RAMP])


CELLS: dict[str, Callable[[str], None]] = {
    "allocation": allocation,
    "copy": copy,
    "fill": fill,
    "add": add,
    "reduction": reduction,
    "random": random,
    "dot": dot_product,
    "gemm-fp32": gemm_fp32,
    "gemm-bf16": gemm_bf16,
    "convolution": convolution,
    "runtime-compiled": runtime_compiled,
    "backward": backward,
    "numpy": numpy_round_trip,
    "torchvision": torchvision,
    "torchaudio": torchaudio,
    "compile": compiled,
}


def emit(descriptor: int, **fields: Any) -> None:
    os.write(descriptor, (json.dumps(fields) + "\n").encode())


def describe(error: BaseException) -> str:
    # Triton's compiler errors reach only stderr, which the caller reads too.
    return f"{type(error).__name__}: {error}"[:1500]


def emit_libraries() -> None:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        paths = {line.split(None, 5)[-1].strip() for line in maps}
    for path in sorted(paths):
        if os.path.basename(path).startswith(("libcu", "libnv", "libnccl")):
            emit(RESULTS, event="library", path=path)


def run_cell(name: str, device: str) -> dict[str, str]:
    try:
        CELLS[name](device)
        if device != "cpu":
            torch.cuda.synchronize(device)
    except Skip as skip:
        return {"status": "skip", "detail": str(skip)}
    except Exception as error:
        return {"status": "fail", "detail": describe(error)}
    return {"status": "pass", "detail": ""}


class Lane:
    """One device's cells, in a forked child. A new child takes over after each failure."""

    def __init__(self, device: str, names: list[str]) -> None:
        self.device, self.names, self.pending = device, names, b""
        self.failed, self.hangs = False, 0
        self.start()

    def start(self) -> None:
        self.pipe, writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self.run_until_failure(writer)
            finally:
                os._exit(0)
        os.close(writer)

    def run_until_failure(self, writer: int) -> None:
        for name in self.names:
            signal.alarm(REQUEST["cell_seconds"] * (5 if name == "compile" else 1))
            result = run_cell(name, self.device)
            if result["status"] == "fail" or name == self.names[-1]:
                emit_libraries()
            emit(writer, **result)
            if result["status"] == "fail":
                return

    def record(self, result: dict[str, str]) -> None:
        emit(RESULTS, event="cell", device=self.device, cell=self.names.pop(0), **result)
        self.failed = result["status"] == "fail"
        self.hangs = self.hangs + 1 if result["detail"] == HUNG else 0

    def advance(self) -> bool:
        """Takes what the child has written. False once every cell has a result."""
        data = os.read(self.pipe, 65536)
        *lines, self.pending = (self.pending + data).split(b"\n")
        for line in lines:
            self.record(json.loads(line))
        if data:
            return True
        os.close(self.pipe)
        status = os.waitpid(self.pid, 0)[1]
        if self.names and not self.failed:
            self.record({"status": "fail", "detail": describe_death(status)})
        if self.hangs >= 2:
            # A GPU that has stopped answering would cost a whole deadline for each cell.
            while self.names:
                self.record({"status": "skip", "detail": "two cells in a row hung"})
        self.failed = False
        if self.names:
            self.start()
        return bool(self.names)


def describe_death(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return f"the process exited with status {os.WEXITSTATUS(status)}"
    if os.WTERMSIG(status) == signal.SIGALRM:
        return HUNG
    return f"the process crashed with {signal.Signals(os.WTERMSIG(status)).name}"


def import_torch() -> bool:
    global torch
    signal.alarm(REQUEST["import_seconds"])
    try:
        torch = importlib.import_module("torch")
        emit(RESULTS, event="import", version=str(torch.__version__))
    except Exception as error:
        emit(RESULTS, event="import", error=describe(error))
        return False
    finally:
        signal.alarm(0)
        emit_libraries()
    return True


def main() -> None:
    if not import_torch():
        return
    companions = ("torchvision", "torchaudio")
    names = [
        name
        for name in REQUEST.get("cells") or CELLS
        if (name != "compile" or REQUEST["full"])
        and (name not in companions or importlib.util.find_spec(name))
    ]
    for _ in range(REQUEST["repeat"]):
        lanes = [Lane(device, list(names)) for device in REQUEST["devices"]]
        while lanes:
            ready = select.select([lane.pipe for lane in lanes], [], [])[0]
            lanes = [lane for lane in lanes if lane.pipe not in ready or lane.advance()]
    emit(RESULTS, event="done")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    REQUEST: dict[str, Any] = json.loads(sys.argv[1])
    RESULTS = os.dup(1)
    os.dup2(2, 1)
    main()
    # Tearing torch down takes a fifth as long as importing it.
    os._exit(0)
