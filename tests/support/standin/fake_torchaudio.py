"""Installed as torchaudio/__init__.py."""

from types import SimpleNamespace

import torch

from .version import __version__

_backend = __version__.partition("+")[2]
if _backend.startswith("cu") and _backend != torch.__version__.partition("+")[2]:
    raise RuntimeError(
        "Detected that PyTorch and TorchAudio were compiled with different CUDA versions."
    )


def _lfilter(pulse, poles, zeros):
    output = [0.0]
    for value in pulse.values:
        output.append(zeros.values[0] * value - poles.values[1] * output[-1])
    return torch._result("lfilter", pulse.device, output[1:])


functional = SimpleNamespace(lfilter=_lfilter)
