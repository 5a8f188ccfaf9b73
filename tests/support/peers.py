"""Puts pip or uv where torchpick looks for them."""

from __future__ import annotations

from .runner import UV

PASCAL = "NVIDIA GeForce GTX 1060:6.1"
ADA = "NVIDIA GeForce RTX 4090:8.9"
BLACKWELL = "NVIDIA GeForce RTX 5090:12.0"


def activate(torchpick, venv, tool: str) -> None:
    """As `. bin/activate` would, with only `tool` ("pip" or "uv") to be found."""
    if tool == "uv":
        (venv.bin / "uv").symlink_to(UV)
        venv.own.add("bin/uv")
    else:
        venv.lend_pip()
    torchpick.env.update(
        torchpick.peer_env({}),
        PATH=venv.bin,
        VIRTUAL_ENV=venv.path,
        PIP_NO_COMPILE="0",
        PIP_DISABLE_PIP_VERSION_CHECK="1",
    )
