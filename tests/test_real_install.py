"""The real CUDA 13.0 wheels, installed once each by torchpick, pip and uv."""

from __future__ import annotations

import os
import re
import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from support.catalog import real_catalog
from support.checkups import CELLS, cells, codes, follow, only_finding
from support.environments import Venv
from support.index import Index
from support.runner import Runner
from support.sysroot import Sysroot

pytestmark = pytest.mark.real

LONG = {"timeout": 900}
H100 = ["--gpu", "H100", "--driver", "580"]

COMPUTE = """
import torch, torchvision
image = torch.linspace(0, 1, 3 * 64 * 64).reshape(1, 3, 64, 64)
print(torch.__version__, (torch.arange(4.0) @ torch.arange(4.0)).item())
print(*torchvision.models.resnet18()(image).shape)
print(torchvision.ops.box_area(torch.tensor([[0, 0, 2, 3]])).item())
"""

# Makes the named functions of the real torch give wrong results.
SABOTAGE = """
import importlib, os
real_import = importlib.import_module

def off_by_one(function):
    return lambda *args, **options: function(*args, **options) + 1

def sabotage(name, package=None):
    module = real_import(name, package)
    if name == "torchaudio":
        module.functional.lfilter = off_by_one(module.functional.lfilter)
    if name != "torch":
        return module
    torch, tensor = module, module.Tensor
    if os.environ["SABOTAGE"] == "memory":
        empty = torch.empty
        torch.empty = lambda size, **options: empty(size + 1, **options)
        tensor.to = off_by_one(tensor.to)
        return module
    for each in "add sum rand dot mm conv2d prod from_numpy".split():
        setattr(torch, each, off_by_one(getattr(torch, each)))
    torch.compile = off_by_one
    tensor.fill_ = off_by_one(tensor.fill_)
    backward, load = tensor.backward, torch.ops.load_library
    tensor.backward = lambda self: backward(2 * self)

    def load_library(path):
        load(path)
        if "torchvision" in str(path):
            torch.ops.torchvision.nms = off_by_one(torch.ops.torchvision.nms)

    torch.ops.load_library = load_library
    return module

importlib.import_module = sabotage
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("real-install")
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def torchpick(folder, real_wheels, shims):
    with closing(Index(real_catalog([("cu130", real_wheels("cu130"))]), folder, None)) as index:
        runner = Runner(folder, index, Sysroot(folder / "sysroot").path, shims)
        runner.env["TORCHPICK_DEADLINE"] = None
        yield runner
        runner.close()


@pytest.fixture(scope="module")
def ours(torchpick, folder):
    venv = Venv(folder / "ours").create()
    result = torchpick("install", "torch", "torchvision", "--python", venv.python, *H100, **LONG)
    assert "passed 14 checks on the CPU; it is unproven on H100" in result.stdout
    return venv


@pytest.fixture(scope="module")
def pips(torchpick, folder):
    venv = Venv(folder / "pips").create()
    torchpick.pip(venv, "install", "--no-cache-dir", "torch", "torchvision", **LONG)
    return venv


def check(torchpick, command, venv, *options, status=0, env=None):
    arguments = [command, "--json", "--python", venv.python, *options]
    return torchpick(*arguments, status=status, env=env, **LONG).json


def only_wheel(folder: Path, name: str) -> Path:
    (wheel,) = folder.glob(f"{name}-*.whl")
    return wheel


def test_torch_and_torchvision_compute(torchpick, ours):
    words = torchpick.run(ours.python, "-c", COMPUTE, **LONG).stdout.split()
    assert words == ["2.14.1+cu130", "14.0", "1", "1000", "6"]
    assert "usage: torchrun" in torchpick.run(ours.bin / "torchrun", "--help", **LONG).stdout
    assert "No broken requirements" in torchpick.pip(ours, "check").stdout


def test_the_files_are_those_that_pip_installs(ours, pips):
    def comparable(venv):
        return {
            path: what.split()[0] if path.startswith("bin/") else what
            for path, what in venv.snapshot().items()
            if not re.search(r"\.dist-info/(RECORD|INSTALLER)$", path)
        }

    files = comparable(ours)
    assert len(files) > 15_000
    assert files == comparable(pips)


def test_doctor_finds_nothing_after_torchpick_or_pip(torchpick, ours, pips):
    assert check(torchpick, "doctor", ours, *H100)["findings"] == []
    assert check(torchpick, "doctor", pips, "--no-probe", *H100)["findings"] == []


def test_doctor_finds_nothing_after_uv(torchpick, folder):
    venv = Venv(folder / "uvs").create()
    torchpick.uv(venv, "install", "--no-cache", "torch", "torchvision", **LONG)
    assert check(torchpick, "doctor", venv, "--no-probe", *H100)["findings"] == []
    shutil.rmtree(venv.path)


@pytest.fixture(scope="module")
def with_torchaudio(folder, real_wheels):
    """A folder for PYTHONPATH. This torchaudio serves any torch for CUDA 13."""
    zipfile.ZipFile(only_wheel(real_wheels("t216"), "torchaudio")).extractall(folder / "audio")
    return folder / "audio"


def test_every_cell_passes_on_the_cpu(torchpick, ours, with_torchaudio):
    env = {"PYTHONPATH": with_torchaudio, "TORCHINDUCTOR_CACHE_DIR": torchpick.home / "inductor"}
    report = check(torchpick, "probe", ours, "--full", env=env)
    assert cells(report, "pass", "cpu") == [*CELLS, "torchvision", "torchaudio", "compile"]
    assert report["findings"] == []


@pytest.mark.parametrize(
    ("kind", "options", "spoiled"),
    [
        ("memory", [], CELLS[:2]),
        ("arithmetic", ["--full"], [*CELLS[2:], "torchvision", "torchaudio", "compile"]),
    ],
)
def test_every_cell_fails_on_a_wrong_result(
    torchpick, ours, with_torchaudio, tmp_path, kind, options, spoiled
):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    env = {"PYTHONPATH": f"{tmp_path}:{with_torchaudio}", "SABOTAGE": kind}
    report = check(torchpick, "probe", ours, *options, status=6, env=env)
    wrong = [row["cell"] for row in report["probe"]["cells"] if "wrong result" in row["detail"]]
    assert wrong[: len(spoiled)] == spoiled


def test_a_system_library_that_shadows_the_wheels(torchpick, ours, tmp_path):
    shutil.copy(ours.site / "nvidia/cu13/lib/libcudart.so.13", tmp_path)
    # This torch's RPATH outranks LD_LIBRARY_PATH, so a copy that is merely there is no finding.
    assert check(torchpick, "probe", ours, env={"LD_LIBRARY_PATH": tmp_path})["findings"] == []
    report = check(torchpick, "probe", ours, env={"LD_PRELOAD": tmp_path / "libcudart.so.13"})
    finding = only_finding(report, "shadowed-library", "warning")
    assert f"{tmp_path}/libcudart.so.13" in finding["evidence"]
    assert finding["fix"] == "unset LD_PRELOAD"


@pytest.mark.parametrize(
    ("gpu", "driver", "code"), [("6.1", "580", "no-kernels"), ("9.0", "550", "old-driver")]
)
def test_a_target_that_the_build_does_not_fit(torchpick, pips, gpu, driver, code):
    report = check(
        torchpick, "doctor", pips, "--no-probe", "--gpu", gpu, "--driver", driver, status=6
    )
    assert only_finding(report, code)["evidence"].endswith("take cu126")


def test_repair_undoes_what_pip_and_an_editor_did(torchpick, ours, real_wheels):
    before = ours.installed()
    strays = [
        only_wheel(real_wheels("cu128"), name) for name in ("nvidia_nccl_cu12", "torchvision")
    ]
    torchpick.pip(ours, "install", "--no-deps", *strays, **LONG)
    (ours.site / "nvidia/cudnn/lib/libcudnn_ops.so.9").unlink()
    edited = ours.site / "sympy/abc.py"
    original = edited.read_bytes()
    edited.write_bytes(original.upper())

    report = check(torchpick, "doctor", ours, *H100, status=6)
    assert codes(report) == ["companion-mismatch", "collision", "files-missing", "files-changed"]
    (fix,) = {finding["fix"] for finding in report["findings"]}
    torchpick.index.reset_log()
    follow(torchpick, fix, **LONG)
    fetched = {os.path.basename(each.path) for each in torchpick.index.requests(r"\.whl$")}
    assert all(name.startswith("sympy-") for name in fetched), fetched
    assert check(torchpick, "doctor", ours, "--no-probe", *H100)["findings"] == []
    assert (ours.installed(), edited.read_bytes()) == (before, original)


def test_pip_uninstalls_it_cleanly(torchpick, ours):
    """Last, since it uses up the shared environment."""
    torchpick.pip(ours, "uninstall", "-y", *ours.installed(), **LONG)
    left = {path.name for path in ours.path.rglob("*") if path.is_file() and not path.is_symlink()}
    assert left == {"pyvenv.cfg", ".lock"}  # the lock that torchpick shares with uv
    # pip leaves the empty folders of namespace packages after its own installs too.
    assert {path.name for path in ours.site.iterdir()} <= {"cuda", "nvidia"}
