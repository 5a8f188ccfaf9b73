"""Each fault that `doctor` knows is made, is found once, and is gone after the printed fix."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import zipfile

import pytest
from support.binaries import fatbin
from support.checkups import codes, follow, only_finding, rewrite
from support.releases import PYTHON
from support.runner import UV
from support.wheels import Wheel
from support.world import pure_wheel

NCCL = "nvidia/nccl/lib/libnccl.so.2"


@pytest.fixture(autouse=True)
def active(torchpick, venv):
    torchpick.env["VIRTUAL_ENV"] = venv.path
    torchpick.use_gpus("NVIDIA H100:9.0")


@pytest.fixture
def healthy(torchpick):
    torchpick("install", "torch==2.13.0", "torchvision", "--no-probe")


def doctor(torchpick, *options, status=0):
    return torchpick("doctor", "--json", *options, status=status).json


def cure(torchpick, code, *options, severity="fault") -> dict:
    report = doctor(torchpick, *options, status=6 if severity == "fault" else 0)
    finding = only_finding(report, code, severity)
    follow(torchpick, finding["fix"])
    assert doctor(torchpick, *options)["findings"] == []
    return finding


def pip_force(torchpick, venv, *wheels):
    torchpick.pip(venv, "install", "--no-deps", "--no-index", "--force-reinstall", *wheels)


def wheel_file(index, pattern):
    return index.wheel_path(rf"{pattern}-({PYTHON}-{PYTHON}|py3-none)-\w*linux[\w.]*x86_64\.whl")


def downloads(index) -> set[str]:
    return {request.path.rsplit("/", 1)[1].split("-")[0] for request in index.requests(r"\.whl$")}


def test_a_healthy_install_gets_a_few_lines(torchpick, healthy):
    lines = torchpick("doctor").stdout.splitlines()
    assert lines[2:] == [
        "torch 2.13.0+cu130 passed 15 checks on H100 (9.0).",
        "Nothing is wrong with torch 2.13.0+cu130.",
    ]
    assert "gemm-fp32" in torchpick("doctor", "-v").stdout


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_other_installers_leave_no_finding(torchpick, venv, installer):
    getattr(torchpick, installer)(venv, "install", "torch", "torchvision", "torchaudio")
    assert doctor(torchpick)["findings"] == []


def test_the_audit_imports_nothing_and_needs_no_gpu(torchpick, healthy):
    torchpick.env.update(STANDIN_TORCH_FAULT="import=crash", STANDIN_FAULT="cuInit=crash")
    assert doctor(torchpick, "--no-probe", "--gpu", "H100", "--driver", "580")["ok"]
    report = doctor(torchpick, "--no-probe", "--gpu", "6.1", "--driver", "580", status=6)
    assert only_finding(report, "no-kernels")["fix"].endswith("--gpu 6.1 --driver 580 --repair")


def test_no_torch(torchpick):
    cure(torchpick, "no-torch")


@pytest.mark.parametrize(
    ("gpu", "driver", "code", "words"),
    [
        ("6.1", "580.95.05", "no-kernels", "no kernels for 6.1 (it has 7.5 to 12.0), take cu126"),
        ("9.0", "550.54.14", "old-driver", "needs driver 580 or newer, take cu126"),
    ],
)
def test_a_build_that_does_not_fit(torchpick, venv, healthy, gpu, driver, code, words):
    torchpick.use_gpus(gpu, driver=driver)
    text = torchpick("doctor", status=6).stdout
    assert text.count("Fault:") == 1 and "Failed on cuda:0: " in text and "passed" not in text
    assert words in cure(torchpick, code)["evidence"]
    assert venv.installed()["torchvision"] == "0.28.0+cu126"
    venv.assert_whole()


def test_a_cpu_build_on_a_gpu_machine(torchpick, venv):
    torchpick("install", "torch==2.13.0", "--cpu")
    assert doctor(torchpick, "--cpu")["findings"] == []
    cure(torchpick, "cpu-build")
    assert venv.installed()["torch"] == "2.13.0+cu130"


def test_a_defect_only_warns_until_a_cell_fails(torchpick, venv):
    torchpick("install", "torch==2.9.1", "--backend", "cu128", "--no-probe")
    torchpick.use_gpus("10.3")
    assert codes(doctor(torchpick, "--no-probe"))[0] == "defect"
    findings = doctor(torchpick, status=6)["findings"]
    follow(torchpick, next(each["fix"] for each in findings if each["code"] == "old-nvrtc"))
    assert venv.installed()["torch"] == "2.9.1+cu130"


@pytest.mark.parametrize(
    "pattern",
    [
        r"torchvision-0\.28\.0\+cpu",
        r"torchvision-0\.28\.0\+cu126",
        r"torchvision-0\.27\.0\+cu130",
        r"torchaudio-2\.10\.0\+cu130",
    ],
)
def test_a_companion_for_another_torch(torchpick, venv, index, healthy, pattern):
    pip_force(torchpick, venv, wheel_file(index, pattern))
    cure(torchpick, "companion-mismatch")
    assert venv.installed()["torch"] == "2.13.0+cu130"
    venv.assert_whole()


def test_a_package_that_pins_another_torch(torchpick, venv, healthy):
    torchpick.pip(venv, "install", "--no-deps", "pins-torch")
    assert (
        "pins-torch 1.0 requires torch==2.8.0" in cure(torchpick, "extension-mismatch")["evidence"]
    )
    assert venv.installed()["torch"].startswith("2.8.0")


def extension_wheel(folder, cuda: int, kernels: str):
    """A real shared library that needs torch's and a CUDA runtime, and holds `kernels`."""
    needed = []
    for name in ("libc10.so", f"libcudart.so.{cuda}"):
        needed.append(folder / name)
        command = ["cc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{name}", "-o", needed[-1]]
        subprocess.run(command, check=True)
    values = ",".join(map(str, fatbin(kernels)))
    source = folder / "kernels.c"
    source.write_text(f'__attribute__((section(".nv_fatbin"))) unsigned char k[] = {{{values}}};')
    library = folder / "_C.so"
    subprocess.run(
        ["cc", "-shared", source, "-Wl,--no-as-needed", *needed, "-o", library], check=True
    )
    return Wheel("fast-attn", "1.0", {"fast/_C.so": library.read_bytes()}, ["torch"]).write(folder)


@pytest.mark.parametrize(
    ("cuda", "kernels", "code", "severity", "tool"),
    [
        (12, "sm_90", "extension-mismatch", "fault", "-m pip"),
        (13, "sm_80", "extension-no-kernels", "warning", "uv pip"),
    ],
)
def test_an_extension(torchpick, venv, healthy, tmp_path, cuda, kernels, code, severity, tool):
    pip_force(torchpick, venv, extension_wheel(tmp_path, cuda, kernels))
    torchpick.env["PATH"] += ":" + os.path.dirname(UV)
    if tool == "-m pip":
        venv.lend_pip()
    assert tool in cure(torchpick, code, severity=severity)["fix"]


def test_an_extension_that_fits_is_no_finding(torchpick, venv, healthy, tmp_path):
    pip_force(torchpick, venv, extension_wheel(tmp_path, 13, "sm_80 sm_90"))
    assert doctor(torchpick)["findings"] == []


@pytest.mark.parametrize("last", ["cu12", "cu13"])
def test_cuda_families_that_overwrote_each_other(torchpick, venv, index, healthy, last):
    for family in sorted(["cu12", "cu13"], key=last.__eq__):
        pip_force(torchpick, venv, wheel_file(index, rf"nvidia_nccl_{family}-[\d.]+"))
    assert NCCL in cure(torchpick, "collision")["evidence"]
    assert "nvidia-nccl-cu12" not in venv.installed()
    venv.assert_whole()


def test_a_colliding_package_that_is_needed_goes_only_with_replace(torchpick, venv, index, healthy):
    index.add(pure_wheel("jax-cuda", "1.0", ["nvidia-nccl-cu12"]), "simple")
    torchpick.pip(venv, "install", "jax-cuda")
    torchpick("install", "--repair", status=None)
    assert "nvidia-nccl-cu12" in venv.installed()
    assert cure(torchpick, "collision")["fix"].endswith("--repair --replace")
    assert venv.installed()["torch"] == "2.13.0+cu130"


def test_uninstalling_the_rival_leaves_a_hole(torchpick, venv, healthy):
    torchpick.pip(venv, "install", "nvidia-nccl-cu12")
    torchpick.pip(venv, "uninstall", "-y", "nvidia-nccl-cu12")
    assert "Failed: import torch" in torchpick("doctor", status=6).stdout
    assert NCCL in cure(torchpick, "files-missing")["evidence"]


def test_repair_fetches_only_what_is_damaged(torchpick, venv, index, healthy):
    rewrite(venv.site / "sympy/__init__.py", b"changed")
    shutil.rmtree(torchpick.cache)
    index.reset_log()
    cure(torchpick, "files-changed")
    assert downloads(index) == {"sympy"}
    venv.assert_whole()
    index.reset_log()
    before = venv.snapshot()
    torchpick("install", "--repair")
    assert (index.requests(""), venv.snapshot()) == ([], before)


def test_an_edit_through_a_hard_link_does_not_come_back_from_the_cache(torchpick, venv, healthy):
    path = venv.site / "torch/distributed/run.py"
    original, times = path.read_bytes(), path.stat()
    path.write_bytes(original.upper())
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    cure(torchpick, "files-changed")
    assert path.read_bytes() == original


@pytest.mark.parametrize("machine", ["no GPU", "container"])
def test_repair_keeps_a_gpu_build_where_no_gpu_is(torchpick, venv, sysroot, healthy, machine):
    torchpick.env["LD_LIBRARY_PATH"] = None
    if machine == "container":
        sysroot.mark_container()
    before = venv.installed()
    (venv.site / "torch/lib/libtorch_cpu.so").unlink()
    cure(torchpick, "files-missing")
    assert venv.installed() == before


@pytest.mark.parametrize(
    "name", ["torch/version.py", "torch/__init__.py", "torch", "torch-*/METADATA"]
)
def test_a_torch_without_the_files_that_describe_it(torchpick, venv, healthy, name):
    path = next(venv.site.glob(name))
    (shutil.rmtree if path.is_dir() else os.unlink)(path)
    cure(torchpick, "files-missing")
    assert venv.installed()["torch"] == "2.13.0+cu130"


@pytest.mark.parametrize("name", ["nvidia_nccl_cu13", "torch", "torchvision"])
def test_an_installer_killed_before_it_wrote_record(torchpick, venv, healthy, name):
    before = venv.installed()
    next(venv.site.glob(f"{name}-*/RECORD")).unlink()
    cure(torchpick, "no-record")
    assert venv.installed() == before
    venv.assert_whole()


def test_missing_dependencies_are_one_fault(torchpick, venv, index):
    pip_force(torchpick, venv, wheel_file(index, r"torch-2\.13\.0\+cu130"))
    assert "1 of 8 unmet requirements" in cure(torchpick, "dependency")["evidence"]


def test_a_dependency_behind_an_extra(torchpick, venv, healthy):
    torchpick.pip(venv, "uninstall", "-y", "nvidia-cuda-nvrtc")
    assert "cuda-toolkit" in cure(torchpick, "dependency")["evidence"]


def test_a_second_torch_on_pythonpath(torchpick, venv, index, healthy, tmp_path):
    zipfile.ZipFile(wheel_file(index, r"torch-2\.8\.0\+cpu")).extractall(tmp_path / "old")
    torchpick.env["PYTHONPATH"] = f"{tmp_path}/old:{tmp_path}/mine"
    torchpick("install", "--repair", status=None)
    assert cure(torchpick, "second-torch")["fix"] == f"export PYTHONPATH={tmp_path}/mine"


def test_two_torches_installed_over_each_other(torchpick, venv, index, healthy):
    for name in ("version.py", "_build.py", "lib/libtorch_cpu.so"):
        (venv.site / "torch" / name).unlink()
    shutil.rmtree(torchpick.cache)
    zipfile.ZipFile(wheel_file(index, r"torch-2\.12\.0\+cu130")).extractall(venv.site)
    cure(torchpick, "second-torch")
    assert len(list(venv.site.glob("torch-*.dist-info"))) == 1
    venv.assert_whole()


def test_numpy_2_beside_an_old_torch(torchpick, venv):
    torchpick.pip(venv, "install", "torch==2.2.2", "numpy")
    assert "numpy<2" in cure(torchpick, "numpy-mismatch")["evidence"]
    assert venv.installed()["numpy"] == "1.26.4"


def script(path, text: str):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{text}\n")
    path.chmod(0o755)


def test_compile_needs_a_compiler_and_headers(torchpick, venv, healthy, tmp_path):
    tools = torchpick.env["PATH"] = tmp_path / "tools"
    packages = f"gcc) ln -s /bin/true {tools}/gcc;; python3.*-dev) touch {tools}/Python.h;;"
    script(tools / "apt-get", f"case $3 in {packages} esac")
    (venv.site / "headers.pth").write_text("import headers")
    (venv.site / "headers.py").write_text(
        f"import sysconfig\npaths = dict(sysconfig.get_paths(), include='{tools}')\n"
        "sysconfig.get_paths = lambda: paths\n"
    )
    findings = doctor(torchpick)["findings"]
    assert [each["code"] for each in findings] == ["no-compiler", "no-python-headers"]
    follow(torchpick, findings[0]["fix"])
    cure(torchpick, "no-python-headers", severity="warning")
    torchpick.env["CC"] = "gcc-99"
    cure(torchpick, "no-compiler", severity="warning")


@pytest.mark.parametrize("toolkit", [True, False])
def test_a_ptxas_older_than_the_gpu(torchpick, tmp_path, toolkit):
    torchpick.use_gpus("10.3")
    torchpick("install", "torch==2.9.1", "--no-probe")
    if toolkit:
        script(tmp_path / "cuda/ptxas", "echo 'Cuda compilation tools, release 13.0, V13.0.88'")
        torchpick.env["PATH"] += f":{tmp_path}/cuda"
    finding = cure(torchpick, "old-ptxas", severity="warning")
    assert "is from CUDA 12.8" in finding["evidence"]
    assert not toolkit or finding["fix"] == f"export TRITON_PTXAS_PATH={tmp_path}/cuda/ptxas"


def test_an_install_that_was_cut_short(torchpick, venv, shims, healthy):
    kill = shims.fail_at("rename", 3, path=venv.site)
    torchpick("install", "--upgrade", "--no-probe", env=kill, status=-9)
    cure(torchpick, "unfinished-install")
    venv.assert_whole()


def test_a_clean_audit_never_prescribes_a_repair(torchpick, healthy):
    torchpick.env["STANDIN_TORCH_FAULT"] = (
        "import=raise:libgomp.so.1: cannot open shared object file"
    )
    finding = only_finding(doctor(torchpick, status=6), "missing-library")
    assert "libgomp" in finding["evidence"] and "--repair" not in finding["fix"]
    assert "--repair" not in torchpick("install", "--repair", status=6).stderr


def test_a_gpu_that_nothing_serves(torchpick, healthy):
    torchpick.use_gpus("3.0", driver="470.256.02")
    finding = only_finding(doctor(torchpick, status=6), "no-kernels")
    assert "no build that torchpick knows of" in finding["evidence"]


def test_conda_is_asked_to_remove_its_own_torch(torchpick, venv, healthy):
    rewrite(next(venv.site.glob("torch-*/INSTALLER")), b"conda\n")
    assert doctor(torchpick)["findings"] == []
    torchpick.use_gpus("6.1")
    fix = only_finding(doctor(torchpick, status=6), "no-kernels")["fix"]
    assert fix.startswith(f"conda remove -p {venv.path} --force -y pytorch && torchpick install")


def test_json_is_safe_to_paste(torchpick, make_venv, index):
    venv = make_venv("home/project")
    url = index.general_url.replace("://", "://me:hunter2@")
    result = torchpick("doctor", "--json", "--python", venv.python, "--index-url", url, status=6)
    assert result.json["python"] == "~/project/bin/python"
    for private in ("hunter2", str(torchpick.home), "hostname"):
        assert private not in json.dumps(result.json)
