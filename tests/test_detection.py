"""Finding the target: each situation, each driver fault, and GPU names."""

from __future__ import annotations

import csv
import json

import pytest
from support.runner import REPOSITORY
from support.shims import gpu_uuid
from support.sysroot import AMD, INTEL

GTX_1060, GT_710, RADEON, ARC, INTEL_BUILT_IN = 0x1C03, 0x128B, 0x744C, 0x56A0, 0xA780


def records(name: str) -> list[dict]:
    lines = (REPOSITORY / f"data/{name}.tsv").read_text().splitlines()
    return list(csv.DictReader(lines, delimiter="\t"))


@pytest.fixture
def explain(torchpick):
    def run(*words: str, **options):
        common = ["--offline", "--python-version", "3.12", "torch<2.16"]
        return torchpick("explain", *common, *words, **options)

    return run


@pytest.fixture
def detect(torchpick):
    return lambda *words, **options: torchpick("detect", "--python-version=3.12", *words, **options)


def test_ordinary_machine_without_a_gpu_gets_the_cpu_build(explain, sysroot):
    sysroot.add_card(INTEL_BUILT_IN, INTEL)
    said = explain().stdout
    assert "torch 2.15.0+cpu is" in said
    assert "has no NVIDIA GPU" in said


@pytest.mark.parametrize(
    ("path", "text", "env", "phrase"),
    [
        (".dockerenv", "", {}, "container"),
        ("run/.containerenv", "", {}, "container"),
        ("proc/self/mounts", "overlay / overlay rw 0 0\n", {}, "image build"),
        ("etc/hostname", "", {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}, "container"),
        ("usr/bin/sbatch", "", {}, "scheduler"),
        ("etc/hostname", "", {"PBS_JOBID": "7"}, "scheduler"),
        ("etc/hostname", "", {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_gpu_may_be_hidden(explain, sysroot, path, text, env, phrase):
    sysroot.write(path, text)
    said = explain(env=env, status=3).stderr
    assert all(each in said for each in (phrase, "--driver", "--backend", "--cpu", "--or-cpu"))
    fallen_back = explain("--or-cpu", env=env).stdout
    assert "2.15.0+cpu is" in fallen_back
    assert phrase in fallen_back


def test_mask_narrows_the_gpus(explain, torchpick):
    torchpick.use_gpus("6.1", "12.0")
    said = explain(status=3).stderr
    assert f"2.14.1+cu126, with CUDA_VISIBLE_DEVICES={gpu_uuid(0)}" in said
    assert f"2.15.0+cu132, with CUDA_VISIBLE_DEVICES={gpu_uuid(1)}" in said
    assert "2.15.0+cu132 is" in explain(env={"CUDA_VISIBLE_DEVICES": gpu_uuid(1)}).stdout
    assert "2.14.1+cu126 is" in explain(env={"CUDA_VISIBLE_DEVICES": "0"}).stdout
    assert "target is unknown" in explain(env={"CUDA_VISIBLE_DEVICES": ""}, status=3).stderr
    assert "because no build fits" in explain("--or-cpu").stdout


@pytest.mark.parametrize(
    ("holder", "module", "phrase"),
    [
        ("", "", "Install the NVIDIA driver"),
        ("nouveau", "", "in place of nouveau"),
        ("nvidia", "580.95.05", "libraries of driver 580.95.05"),
    ],
)
def test_card_without_a_driver(explain, sysroot, holder, module, phrase):
    sysroot.add_card(GTX_1060, driver=holder)
    if module:
        sysroot.add_kernel_module(module)
    said = explain("--or-cpu", status=7).stderr
    assert "GTX 1060 (6.1)" in said
    assert phrase in said
    assert "2.15.0+cpu is" in explain("--cpu").stdout


def test_card_without_a_driver_does_not_stop_a_backend(explain, sysroot):
    sysroot.add_card(GTX_1060)
    result = explain("--backend", "cu126")
    assert "2.14.1+cu126 is" in result.stdout
    assert "not checked against a GPU, because this machine has GeForce GTX 1060" in result.stderr


def test_driver_that_shows_no_device(explain, torchpick, sysroot):
    sysroot.add_card(GTX_1060)
    torchpick.use_gpus()
    assert "if MIG is on" in explain(status=7).stderr


@pytest.mark.parametrize(
    "row",
    [row for row in records("driver-errors") if row["code"] != "100"],
    ids=lambda r: r["code"],
)
def test_driver_error_gets_its_cause_and_fix(explain, torchpick, row):
    torchpick.use_gpus("9.0", fault=f"cuInit={row['code']}")
    said = explain("--or-cpu", status=7).stderr
    assert all(row[column] in said for column in ("name", "cause", "fix"))


@pytest.mark.parametrize(
    "fault", ["cuInit=hang", "cuInit=crash", "cuDeviceGetName=crash", "cuDeviceGetCount=12345"]
)
def test_driver_never_takes_torchpick_with_it(explain, torchpick, fault):
    torchpick.use_gpus("9.0", fault=fault)
    env = {"TORCHPICK_DEADLINE": "4"} if "hang" in fault else {}
    env["ASAN_OPTIONS"] = "verify_asan_link_order=0:handle_segv=0"
    assert fault.partition("=")[0] in explain("--or-cpu", env=env, status=7).stderr
    assert "2.14.1+cu126 is" in explain("--gpu", "6.1", "--driver", "580").stdout


def test_stub_library_does_not_stop_an_image_build(explain, torchpick):
    torchpick.use_gpus(fault="cuDriverGetVersion=34;cuInit=34")
    assert "stub" in explain(status=7).stderr
    assert "2.14.1+cu126 is" in explain("--backend", "cu126").stdout


def test_card_that_the_driver_does_not_expose_is_ignored(explain, torchpick, sysroot):
    sysroot.add_card(0x2330)
    sysroot.add_card(GT_710)
    torchpick.use_gpus("9.0")
    result = explain()
    assert "2.15.0+cu132 is" in result.stdout
    assert result.stderr.count("Ignoring") == 1
    assert "(3.5) at 0000:02:00.0" in result.stderr


@pytest.mark.parametrize(
    ("vendor", "device", "name", "backend"),
    [(AMD, RADEON, "AMD", "rocm7.2"), (INTEL, ARC, "Intel", "xpu")],
)
def test_other_vendors_gpu(explain, torchpick, sysroot, venv, vendor, device, name, backend):
    sysroot.add_card(device, vendor)
    said = explain(status=3).stderr
    assert all(each in said for each in (f"an {name} GPU", f"--backend {backend} ", "--cpu"))
    assert said.count("--backend") == 1
    assert "+cpu is" in explain("--or-cpu").stdout
    torchpick("install", "--python", venv.python, "--backend", backend, "--no-probe")
    assert venv.installed()["torch"].endswith(f"+{backend}")


def test_gpu_without_a_driver_shows_each_range(explain, torchpick):
    assert explain("--gpu", "A100", status=3).stderr.splitlines()[1:] == [
        "  driver 580 or newer gets torch 2.15.0+cu132",
        "  driver 525.60.13 or newer gets torch 2.14.1+cu126",
        "  driver 450.80.02 or newer gets torch 2.7.1+cu118",
    ]
    assert "+cpu is" in explain("--gpu", "A100", "--or-cpu").stdout
    torchpick.use_gpus("6.1", driver="535.230.02")
    assert "A100 (8.0), driver 535.230.02" in explain("--gpu", "A100").stdout


def test_backend_must_fit_a_detected_gpu(explain, torchpick):
    torchpick.use_gpus("6.1")
    assert "use --backend cu126" in explain("--backend", "cu130", status=3).stderr
    assert "2.15.0+cpu is" in explain("--cpu").stdout


@pytest.mark.parametrize(("wsl", "build"), [(False, "2.14.1+cu126"), (True, "2.7.1+cu118")])
def test_wsl_takes_the_floors_of_windows(explain, torchpick, sysroot, wsl, build):
    if wsl:
        sysroot.mark_wsl()
    torchpick.use_gpus("8.6", driver="527.56", cuda="12.0")
    said = explain().stdout
    assert f"{build} is" in said
    assert ("Linux x86_64 (WSL2)" in said) == wsl


def test_library_outranks_the_kernel_module(explain, torchpick, sysroot):
    sysroot.add_kernel_module("535.230.02", open_source=True)
    torchpick.use_gpus("9.0", driver="535.230.02", cuda="13.0")
    assert "2.15.0+cu132 is" in explain().stdout


@pytest.mark.parametrize("options", [{"nvml": False}, {"fault": "nvmlInit_v2=18"}])
def test_libcuda_alone_is_enough(explain, torchpick, options):
    torchpick.use_gpus("9.0", driver="550.163.01", cuda="12.4", **options)
    said = explain().stdout
    assert "a CUDA 12.4 driver" in said
    assert "2.14.1+cu126 is" in said


def test_jetson_without_jetpack(explain, sysroot):
    sysroot.mark_jetson()
    assert "Install JetPack" in explain(status=7).stderr


@pytest.mark.parametrize(
    ("gpu", "driver", "cuda", "answer"),
    [
        ("Orin:8.7", "540.4.0", "12.6", "use NVIDIA's wheels for your JetPack"),
        ("Orin:8.7", "540.4.0", "13.2", "2.15.0+cu132 is"),
        ("NVIDIA Thor:11.0", "580.00", "13.0", "sm_110 kernels"),
        ("NVIDIA GB10:12.1", "580.126.09", "13.0", "2.15.0+cu132 is"),
        ("NVIDIA GH200 480GB:9.0", "550.163.01", "12.4", "2.14.1+cu126 is"),
    ],
)
def test_arm_machine_by_its_file(explain, detect, torchpick, gpu, driver, cuda, answer):
    torchpick.use_gpus(gpu, driver=driver, cuda=cuda)
    line = json.dumps({**detect("--json").json, "platform": "linux-aarch64"})
    assert answer in explain("--machine", "-", input=line, status=None).output


def test_detect_writes_what_machine_reads(explain, detect, torchpick, sysroot):
    sysroot.mark_wsl()
    torchpick.use_gpus("NVIDIA A100-SXM4-40GB MIG 1g.5gb:8.0", "7.0", driver="572.83")
    line, here = detect("--json").stdout, explain().stdout
    assert line.count("\n") == 1
    assert json.loads(line)["gpus"][0]["uuid"].startswith("MIG-")
    assert "572.83" in detect().stdout
    torchpick.use_gpus("9.0", fault="cuInit=803")
    assert explain("--machine", "-", input=line).stdout == here
    failed = detect("--json", status=7).stdout
    assert "error 803" in explain("--machine", "-", input=line + failed, status=2).stderr


def capabilities(detect, names) -> list[str]:
    found = detect("--json", "--driver", "580", *(f"--gpu={name}" for name in names)).json
    return [gpu["capability"] for gpu in found["gpus"]]


def test_every_recorded_name_finds_its_own_gpu(detect):
    gpus = records("gpus")
    for spell in (str, lambda name: f"NVIDIA {name}".upper(), lambda name: name.replace(" ", "-")):
        found = capabilities(detect, (spell(gpu["name"]) for gpu in gpus))
        assert found == [gpu["capability"] for gpu in gpus]


def test_names_as_people_type_them(detect):
    names = {
        "6.1": ["1080Ti", "gtx1060", "GTX 1060 6GB", "TITAN X (Pascal)", "sm_61", "61"],
        "7.0": ["Tesla V100-SXM2-16GB", "GRID V100D-32Q", "titan v"],
        "7.5": ["t4", "RTX 2060 SUPER", "GTX 1650 Ti", "Quadro RTX 4000"],
        "8.0": ["a100-sxm4-80gb", "A100 80GB PCIe", "A100-SXM4-40GB MIG 1g.5gb"],
        "8.6": ["A6000", "A40-24Q", "a10g", "RTX 3050", "RTX 3050 Ti Laptop GPU"],
        "8.7": ["Orin (nvgpu)"],
        "8.9": ["rtx4090", "4090", "6000 ada", "SM89", " 8.9 "],
        "9.0": ["H100 80GB HBM3", "H100 NVL", "GH200 144G HBM3e", "sm_90a"],
        "12.0": ["RTX PRO 6000", "RTX 5090 D", "compute_120"],
        "12.1": ["DGX Spark"],
    }
    typed = {name: capability for capability, each in names.items() for name in each}
    assert dict(zip(typed, capabilities(detect, typed))) == typed
    assert capabilities(detect, ["H100+"]) == ["9.0", "10.0", "10.3", "12.0"]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("rtx 409", "Did you mean 'GeForce RTX 4090'?"),
        ("H10O", "Did you mean 'H100'?"),
        ("RTX 4000", "could be Quadro RTX 4000 (7.5), RTX A4000 (8.6), RTX 4000 Ada"),
        ("titan x", "ambiguous"),
        ("GT 620", "unknown GPU"),
        ("8.10", "'8.10'. Any GPU"),
        ("+", "unknown GPU"),
        ("x" * 500, "unknown GPU"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_name(detect, name, phrase):
    assert phrase in detect("--driver", "580", "--gpu", name, status=2).stderr
