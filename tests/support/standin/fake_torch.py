"""Installed as torch/__init__.py: just enough of torch, on lists, for the probe's cells."""

import builtins
import math
import random
from types import SimpleNamespace

from . import _build, _machine, version

__version__ = version.__version__
uint8, float32, bfloat16 = "uint8", "float32", "bfloat16"
_machine.load_libraries()


def _each(function, *values):
    if isinstance(values[0], list):
        return [_each(function, *row) for row in zip(*values)]
    return function(*values)


def _result(operation, device, values, own_kernel=True):
    if _machine.launch(operation, device, own_kernel):
        values = _each(lambda value: value + 1, values)
    return Tensor(values, device)


def _dot(left, right):
    return builtins.sum(a * b for a, b in zip(left, right))


class Tensor:
    def __init__(self, values, device="cpu"):
        self.values, self.device, self.leaf, self.grad = values, device, None, None

    def tolist(self):
        return self.values

    item = tolist

    def numel(self):
        return len(self.values)

    def to(self, device):
        return _result("to", device, self.values, own_kernel=False)

    def fill_(self, value):
        return _result("fill", self.device, _each(lambda _: value, self.values))

    def requires_grad_(self):
        self.leaf = self
        return self

    def backward(self):
        # The only graph that the probe builds is sum(x * x).
        self.leaf.grad = _result("backward", self.device, [2 * x for x in self.leaf.values])

    def numpy(self):
        import numpy

        if numpy.__version__[0] != "1" and tuple(map(int, __version__.split(".")[:2])) < (2, 3):
            raise RuntimeError("Numpy is not available")
        return numpy.array(_result("numpy", "cpu", self.values).values)


def tensor(values, dtype=None, device="cpu"):
    return Tensor(values) if device == "cpu" else Tensor(values).to(device)


def from_numpy(array):
    return Tensor(array.tolist())


def empty(size, dtype=None, device="cpu"):
    return Tensor([0] * (size + _machine.launch("empty", device, own_kernel=False)), device)


manual_seed = random.seed


def rand(size, device="cpu"):
    return _result("rand", device, [random.random() for _ in range(size)])


def add(left, right):
    other = right.values if isinstance(right, Tensor) else _each(lambda _: right, left.values)
    return _result("add", left.device, _each(lambda a, b: a + b, left.values, other))


def mul(left, right):
    result = _result("mul", left.device, _each(lambda a, b: a * b, left.values, right.values))
    result.leaf = left.leaf
    return result


def sum(values):
    result = _result("sum", values.device, builtins.sum(values.values))
    result.leaf = values.leaf
    return result


def prod(values):
    return _result("prod", values.device, math.prod(values.values))


def dot(left, right):
    return _result("dot", left.device, _dot(left.values, right.values), own_kernel=False)


def mm(left, right):
    product = [[_dot(row, column) for column in zip(*right.values)] for row in left.values]
    return _result("mm", left.device, product, own_kernel=False)


def conv2d(image, kernel):
    pixels, weights = image.values[0][0], kernel.values[0][0]
    steps = range(len(pixels) - len(weights) + 1)
    rows = [
        [builtins.sum(_dot(pixels[r + k][c:], row) for k, row in enumerate(weights)) for c in steps]
        for r in steps
    ]
    return _result("conv2d", image.device, [[rows]])


def compile(function):
    return lambda argument: _result("compile", argument.device, function(argument).values)


def _load_library(path):
    with open(path, "rb") as file:
        has_cuda = b"<cu" in file.read()
    if has_cuda and not version.cuda:
        raise RuntimeError("operator torchvision::nms does not exist")

    def nms(boxes, scores, threshold):
        if boxes.device != "cpu" and not has_cuda:
            raise NotImplementedError(
                "Could not run 'torchvision::nms' with arguments from the 'CUDA' backend."
            )
        return _result("nms", boxes.device, [1, 2])

    ops.torchvision = SimpleNamespace(nms=nms)


def _is_available():
    try:
        return bool(_machine.open_device("cuda:0"))
    except (AssertionError, RuntimeError):
        return False


ops = SimpleNamespace(load_library=_load_library)
backends = SimpleNamespace(cudnn=SimpleNamespace(is_available=lambda: bool(version.cuda)))
cuda = SimpleNamespace(
    is_available=_is_available,
    device_count=lambda: len(_machine.gpus()) if _is_available() else 0,
    get_device_capability=lambda device=0: _machine.open_device(device),
    get_arch_list=lambda: _build.KERNELS if _is_available() else [],
    synchronize=lambda device="cuda:0": _machine.launch("synchronize", device, own_kernel=False),
)
