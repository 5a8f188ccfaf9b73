"""Installed as torchvision/__init__.py."""

import glob
import os

import torch

from .version import __version__

_folder = glob.escape(os.path.dirname(__file__))
torch.ops.load_library(glob.glob(os.path.join(_folder, "_C*.so"))[0])

_backend = __version__.partition("+")[2]
if _backend.startswith("cu") and _backend[2:4] != torch.version.cuda[:2]:
    raise RuntimeError(
        "Detected that PyTorch and torchvision were compiled with different CUDA major versions."
    )
