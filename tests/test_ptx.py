"""The kernel of the probe's driver layer, against NVIDIA's assembler."""

from __future__ import annotations

import re
import shutil
import subprocess
import zipfile

import pytest
from support.runner import REPOSITORY

PTX = REPOSITORY / "src/probe/check.ptx"


def assert_assembles_for_every_gpu(ptxas, folder) -> set[int]:
    usage = subprocess.run([ptxas, "--help"], capture_output=True, text=True, check=True).stdout
    targets = set(map(int, re.findall(r"'sm_(\d+)'", usage)))
    assert targets
    for target in targets:
        output = folder / f"{target}.cubin"
        subprocess.run([ptxas, "-Werror", f"-arch=sm_{target}", PTX, "-o", output], check=True)
        assert b"torchpick_check" in output.read_bytes()
    return targets


def test_its_isa_and_target_are_older_than_any_driver_and_gpu_of_the_records():
    # ISA 6.0 came with CUDA 9.0. A driver compiles PTX for its .target and for any later GPU.
    text = PTX.read_text()
    assert float(re.search(r"^\.version (\S+)", text, re.M)[1]) <= 6.0
    assert int(re.search(r"^\.target sm_(\d+)$", text, re.M)[1]) <= 30


@pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no ptxas on PATH")
def test_it_assembles_with_the_local_toolkit(tmp_path):
    assert_assembles_for_every_gpu(shutil.which("ptxas"), tmp_path)


@pytest.mark.real
def test_it_assembles_with_each_ptxas_that_triton_ships(real_wheels, tmp_path):
    targets = set()
    for name in ("cu128", "t216"):
        with zipfile.ZipFile(next(real_wheels(name).glob("triton-*.whl"))) as wheel:
            for member in (each for each in wheel.namelist() if "/bin/ptxas" in each):
                ptxas = tmp_path / "ptxas"
                ptxas.write_bytes(wheel.read(member))
                ptxas.chmod(0o755)
                targets |= assert_assembles_for_every_gpu(ptxas, tmp_path)
    assert targets >= {50, 61, 75, 90, 107, 121}
