"""`inspect` and `diff` on real wheels."""

import json
import shutil
import zipfile

import pytest
from support.catalog import Catalog, scan_folder
from support.environments import Venv
from support.wheels import Wheel

pytestmark = pytest.mark.real


def one(folder, pattern: str):
    (path,) = folder.glob(pattern)
    return path


def test_cudnn_9_5_to_9_7_for_windows(torchpick, real_wheels):
    wheels = [one(real_wheels("misc"), f"*cudnn*-{each}.*win*") for each in ("9.5", "9.7")]
    report = torchpick("diff", "--json", "-v", *wheels).json
    changes = {key: (value["before"], value["after"]) for key, value in report["changes"].items()}
    assert changes["CUDNN_MAX_SM_MAJOR_NUMBER"] == ("9", "12")
    assert (changes["CUDNN_MINOR"], changes["CUDNN_PATCHLEVEL"]) == (("5", "7"), ("1", "0"))
    assert {"10.0", "12.0"} <= set(report["gpus_gained"]) and not report["gpus_lost"]
    headers = {name.rpartition("cudnn_")[2]: lines for name, lines in report["headers"].items()}
    assert sorted(headers) == ["adv.h", "cnn.h", "graph.h", "ops.h", "version.h"]
    assert "+ #define CUDNN_OPS_MINOR 7" in headers["ops.h"]
    assert any(line.startswith("+") and "FP4_E2M1" in line for line in headers["graph.h"])
    assert not report["added"] and not report["removed"]


def test_version_in_a_real_cudnn_dll(torchpick, real_wheels, tmp_path):
    with zipfile.ZipFile(one(real_wheels("misc"), "*cudnn*-9.7.*win*")) as archive:
        files = {"torch/lib/cudnn64_9.dll": archive.read("nvidia/cudnn/bin/cudnn64_9.dll")}
    path = Wheel("torch", "2.7.0", files, tag="py3-none-win_amd64").write(tmp_path)
    assert torchpick("inspect", "--json", path).json["cudnn"]["version"] == "9.7.0"


@pytest.mark.parametrize(
    ("folder", "pattern", "most_bytes", "most_requests"),
    [
        ("misc", "^nvidia_cudnn_cu12-9.7", 256_000, 4),
        ("misc", "^nvidia_cudnn_cu12-8.9", 256_000, 4),
        ("cu130", "^nvidia_cudnn", 256_000, 4),
        ("cu128", "^torch-", 2_000_000, 8),
        ("cu130", "^torch-", 2_000_000, 8),
    ],
)
def test_remote_cost(
    folder, pattern, most_bytes, most_requests, torchpick, real_wheels, make_index
):
    index = make_index(Catalog(scan_folder(real_wheels(folder))))
    report = torchpick("inspect", "--json", index.wheel_url(pattern)).json
    assert report["gpus"] and (report["kernels"] or report["cudnn"]["max_sm"])
    print(f"{report['file']}: {index.bytes_sent()} bytes in {len(index.requests())} requests")
    assert index.bytes_sent() <= most_bytes and len(index.requests()) <= most_requests


@pytest.mark.parametrize("backend", ["cu128", "cu130"])
def test_every_wheel_of_an_install_verifies(backend, torchpick, real_wheels):
    wheels = sorted(real_wheels(backend).glob("*.whl"))
    lines = torchpick("inspect", "--verify", "--json", *wheels, timeout=600).stdout.splitlines()
    assert [json.loads(line)["verified"] for line in lines] == [True] * len(wheels)


@pytest.mark.parametrize("backend", ["cu128", "cu130"])
def test_kernels_agree_with_torch(backend, torchpick, real_wheels, real_index, tmp_path):
    index, venv = real_index(backend), Venv(tmp_path / "venv")
    path = one(real_wheels(backend), "torch-*")
    version = path.name.split("-")[1]
    options = ["--gpu", "8.6", "--driver", "580", "--backend", backend, "--no-probe"]
    try:
        specs = [f"torch=={version}", "torchvision"]
        log = torchpick("install", *specs, *options, "--venv", venv.path, timeout=600).stderr
        code = "import torch; print(torch._C._cuda_getArchFlags())"
        flags = torchpick.python(venv, code, timeout=300).stdout.split()
    finally:
        for tree in venv.path, torchpick.cache:
            shutil.rmtree(tree, ignore_errors=True)
    assert "The libraries of torch, torchvision hold kernels for 8.6" in log
    assert torchpick("inspect", "--json", index.wheel_url("^torch-")).json["kernels"] == flags
    report = torchpick("inspect", "--json", path, timeout=300).json
    (core,) = (each for each in report["libraries"] if each["path"].endswith("torch_cuda.so"))
    print(flags, core)
    assert report["kernels"] == flags
    assert set(flags) <= set(core["entries"]) - set(core["stray"])
