"""What becomes of a torch that is already installed."""

from __future__ import annotations

import io
import json
import subprocess
import zipfile
from dataclasses import replace

import pytest
from support.releases import find_build
from support.torch_wheels import torch_wheel
from support.wheels import Wheel
from support.world import pure_wheel

HOPPER = ("--gpu", "9.0", "--driver", "580")
PASCAL = ("--gpu", "6.1", "--driver", "580")


@pytest.fixture
def install(torchpick, venv):
    def run(*words, **options):
        return torchpick("install", "--python", venv.python, "--no-probe", *words, **options)

    return run


def unpack(wheel, venv) -> None:
    zipfile.ZipFile(io.BytesIO(wheel.to_bytes())).extractall(venv.site)


def test_torch_that_fits_is_kept_without_the_network(install, venv, index):
    install(*HOPPER, "torch==2.13.0+cu126", "--no-cache")
    before = venv.snapshot()
    index.reset_log()
    assert str(venv.python) in install(*HOPPER).stderr.splitlines()[0]
    assert (venv.snapshot(), index.requests()) == (before, [])
    install(*HOPPER, "--upgrade")
    assert venv.installed()["torch"] == "2.15.0+cu132"
    venv.assert_whole()


def test_companion_is_added_to_the_torch_that_is_there(install, venv):
    install(*HOPPER, "torch==2.13.0+cu126")
    install(*HOPPER, "torchvision")
    assert venv.installed()["torchvision"] == "0.28.0+cu126"


def test_unknown_target_keeps_it_unproven(install, venv, sysroot):
    install(*PASCAL)
    before = venv.snapshot()
    sysroot.mark_container()
    assert "unproven" in install().output
    assert "unproven" in install("--or-cpu").output
    assert "target is unknown" in install("torch==2.15.0", status=3).stderr
    assert "never replaces" in install("--or-cpu", "--upgrade", status=3).stderr
    install("--or-cpu", "--gpu", "3.0", "--driver", "470", status=3)
    assert venv.snapshot() == before


@pytest.mark.parametrize("first", [HOPPER, ("--cpu",)])
def test_misfit_is_replaced_by_the_same_version_with_its_companions(install, venv, first):
    install(*first, "torch==2.13.0", "torchvision", "torchaudio")
    install(*PASCAL)
    found = venv.installed()
    family = [found[name] for name in ("torch", "torchvision", "torchaudio")]
    assert family == ["2.13.0+cu126", "0.28.0+cu126", "2.11.0+cu126"]
    assert not [name for name in found if name.endswith("cu13")]
    venv.assert_whole()


def test_curable_defect_is_replaced(install, venv):
    install("--backend", "cu128", "torch==2.9.1")
    install("--gpu", "10.3", "--driver", "580")
    assert venv.installed()["torch"] == "2.9.1+cu130"


def test_pins_of_other_packages_hold(install, venv):
    install(*HOPPER, "torch==2.8.0")
    unpack(pure_wheel("vllm", "0.11.0", ["torch==2.8.0"]), venv)
    install(*PASCAL, "--upgrade")
    assert venv.installed()["torch"] == "2.8.0+cu126"
    said = install(*PASCAL, "torch==2.14.1", status=3).stderr
    assert "vllm 0.11.0 requires torch==2.8.0" in said
    assert "--replace" in said
    said = install(*PASCAL, "torch==2.14.1", "--replace").stderr
    assert "breaks an installed package: vllm 0.11.0" in said
    assert venv.installed()["torch"] == "2.14.1+cu126"


def test_compiled_extension_holds_the_release_and_the_cuda_family(install, venv, tmp_path):
    def link(name: str, *needed):
        empty = ["cc", "-shared", "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed"]
        subprocess.run([*empty, *needed, f"-Wl,-soname,{name}", "-o", tmp_path / name], check=True)
        return tmp_path / name

    library = link("_C.so", link("libc10.so"), link("libcudart.so.13")).read_bytes()
    install(*HOPPER, "torch==2.13.0")
    unpack(Wheel("flash-attn", "2.8", {"flash_attn/_C.so": library}, ["torch"]), venv)
    install(*HOPPER, "--upgrade")
    assert venv.installed()["torch"] == "2.13.0+cu130"
    assert "flash-attn 2.8 is built for CUDA 13" in install(*PASCAL, status=3).stderr
    assert "breaks an installed package: flash-attn" in install(*PASCAL, "--replace").stderr
    assert venv.installed()["torch"] == "2.13.0+cu126"


@pytest.mark.parametrize("version", ["2.8.0a0+34c6371d24.nv25.8", "2.8.0+git1a2b3c"])
def test_unofficial_build_is_judged_by_its_kernels(install, venv, version):
    wheel = torch_wheel(find_build("2.8.0", "cu128", kernels="sm_61"))
    text = wheel.files["torch/version.py"].replace("2.8.0+cu128", version)
    unpack(replace(wheel, version=version, files={**wheel.files, "torch/version.py": text}), venv)
    before = venv.snapshot()
    assert "left alone" in install(*PASCAL).output
    said = install(*HOPPER, status=3).stderr
    assert "no kernels for 9.0" in said
    assert "--replace" in said
    install(*PASCAL, "--upgrade", status=3)
    assert venv.snapshot() == before
    install(*HOPPER, "--replace")
    assert "+cu1" in venv.installed()["torch"]


def test_rocm_build_is_replaced_only_on_request(install, venv):
    install("--backend", "rocm7.2")
    assert "is a ROCm build" in install(*HOPPER, status=3).stderr
    install(*HOPPER, "--replace")
    assert venv.installed()["torch"] == "2.14.1+cu130"
    assert "triton-rocm" not in venv.installed()
    venv.assert_whole()


def test_condas_files_are_never_deleted(install, venv):
    unpack(torch_wheel(find_build("2.14.1", "cu130", general=True)), venv)
    (venv.site / "torch-2.14.1.dist-info/INSTALLER").write_text("conda\n")
    files = [str(path.relative_to(venv.path)) for path in venv.site.rglob("*") if path.is_file()]
    (venv.path / "conda-meta").mkdir()
    record = {"name": "pytorch", "version": "2.14.1", "files": files}
    (venv.path / "conda-meta/pytorch-2.14.1-0.json").write_text(json.dumps(record))
    before = venv.snapshot()
    assert "left alone" in install(*HOPPER).output
    assert "conda remove" in install(*PASCAL, status=3).stderr
    assert "conda remove" in install(*PASCAL, "--replace", status=1).stderr
    assert venv.snapshot() == before


def test_torch_elsewhere_on_the_path_is_read_but_never_changed(install, torchpick, venv, make_venv):
    other = make_venv("other")
    torchpick("install", "--python", other.python, "--no-probe", *HOPPER)
    before = other.snapshot()
    assert "would hide" in install(*PASCAL, env={"PYTHONPATH": other.site}, status=1).stderr
    (venv.site / "other.pth").write_text(f"{other.site}\n")
    install(*HOPPER)
    assert venv.installed() == {}
    install(*PASCAL)
    assert venv.installed()["torch"] == "2.14.1+cu126"
    assert other.snapshot() == before
