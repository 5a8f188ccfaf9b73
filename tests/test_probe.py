"""`torchpick probe`, and the probe that follows `install`, on the stand-in torch and driver."""

from __future__ import annotations

import subprocess

import pytest
from support.checkups import CELLS, cells, codes, follow, only_finding, rewrite

RTX_5060_TI = "NVIDIA GeForce RTX 5060 Ti:12.0"
OWN_KERNELS = ["fill", "add", "reduction", "random", "convolution", "runtime-compiled", "backward"]


@pytest.fixture
def install(torchpick, venv):
    """Installs a build whether it fits or not, and makes its environment the active one."""
    torchpick.env["VIRTUAL_ENV"] = venv.path

    def run(backend="cu130", *specs):
        specs = specs or ["torch==2.13.0", "torchvision"]
        torchpick("install", *specs, "--backend", backend, "--no-probe")

    return run


@pytest.fixture
def healthy(torchpick, install):
    install()
    torchpick.use_gpus("NVIDIA H100:9.0")


def probe(torchpick, *options, status=0, fault=None, **env):
    env["STANDIN_TORCH_FAULT"] = fault
    return torchpick("probe", "--json", *options, status=status, env=env).json


def test_cu126_on_an_rtx_5060_ti_replays_the_published_log(torchpick, install):
    install("cu126")
    torchpick.use_gpus(RTX_5060_TI, driver="610.88")
    report = probe(torchpick, "--full", "--repeat", "3", status=6)
    passed = ["driver", "allocation", "copy", "dot", "gemm-fp32", "gemm-bf16", "numpy"]
    assert cells(report, "pass") == passed
    assert set(cells(report, "fail")) >= {*OWN_KERNELS, "compile"}
    finding = only_finding(report, "no-kernels")
    assert "no kernels for 12.0, take cu130" in finding["evidence"]

    text = torchpick("probe", "--repeat", "3", status=6).stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["dot", "pass", "3/3"] in rows and ["fill", "FAIL", "0/3"] in rows
    assert "passed" not in text

    assert "Installed torch 2.13.0+cu130" in follow(torchpick, finding["fix"]).stderr
    assert probe(torchpick)["ok"]


@pytest.mark.parametrize("backend", ["cu130", "cu132"])
def test_cuda_13_on_an_rtx_5060_ti_passes_everything(torchpick, install, backend):
    install(backend)
    torchpick.use_gpus(RTX_5060_TI, driver="610.88")
    report = probe(torchpick, "--full")
    allocators = [f"allocator-{kind}" for kind in ("default", "expandable", "async")]
    assert cells(report, "pass") == ["driver", *CELLS, "torchvision", "compile", *allocators]
    assert (report["findings"], report["probe"]["unproven"]) == ([], None)


def test_compile_names_the_compiler_and_then_the_header(torchpick, healthy):
    for fault, code in [("no-compiler", "no-compiler"), ("no-python-h", "no-python-headers")]:
        report = probe(torchpick, "--full", fault=f"compile={fault}")
        assert cells(report, "fail") == ["compile"]
        assert only_finding(report, code, "warning")["blame"] == "compile"


def test_each_cell_notices_a_wrong_result(torchpick, install):
    install("cu130", "torch==2.13.0", "torchvision", "torchaudio")
    torchpick.use_gpus("9.0")
    operations = "fill add sum rand dot mm conv2d prod backward numpy nms lfilter"
    fault = "|".join(f"{operation}=wrong" for operation in operations.split())
    report = probe(torchpick, status=6, fault=fault)
    assert cells(report, "fail") == [*CELLS[2:], "torchvision", "torchaudio"]
    only_finding(report, "wrong-result")
    report = probe(torchpick, status=6, fault="empty=wrong|to=wrong")
    assert cells(report, "fail")[:2] == CELLS[:2]
    assert cells(probe(torchpick, "--full", fault="compile=wrong"), "fail") == ["compile"]


def test_a_build_that_fits_and_still_fails_gives_way_to_the_next(torchpick, venv, healthy):
    torchpick.env["STANDIN_TORCH_FAULT"] = "mm@cu130=wrong"
    finding = only_finding(torchpick("probe", "--json", status=6).json, "wrong-result")
    follow(torchpick, finding["fix"])
    assert venv.installed()["torch"] == "2.13.0+cu129"


def test_a_crash_spoils_one_cell_on_one_gpu(torchpick, install):
    install()
    torchpick.use_gpus("9.0", "9.0")
    report = probe(torchpick, status=6, fault="dot@cuda:1=crash")
    assert (cells(report, "fail"), cells(report, "fail", "cuda:1")) == ([], ["dot"])
    assert len(cells(report, "pass", "cuda:1")) == len(cells(report, "pass")) - 1
    assert "dot on cuda:1 failed: the process crashed with SIGSEGV" in str(report["findings"])


def test_hangs_are_stopped_and_two_in_a_row_end_the_run(torchpick, healthy):
    fault = "rand=hang|conv2d=hang|prod=hang"
    report = probe(torchpick, status=7, fault=fault, TORCHPICK_DEADLINE=4)
    assert cells(report, "fail") == ["random", "convolution", "runtime-compiled"]
    assert "dot" in cells(report, "pass")
    assert cells(report, "skip") == ["backward", "numpy", "torchvision"]
    only_finding(report, "hang")


@pytest.mark.parametrize(
    ("effect", "words"), [("hang", "hung"), ("crash", "crashed"), ("raise:oops", "oops")]
)
def test_an_import_that_never_succeeds(torchpick, healthy, effect, words):
    deadline = 1 if effect == "hang" else 20
    report = probe(
        torchpick, "--cpu", status=6, fault=f"import={effect}", TORCHPICK_DEADLINE=deadline
    )
    assert words in only_finding(report, "failed")["evidence"]
    assert words in report["probe"]["import_error"]


def test_one_cause_on_many_gpus_is_one_finding(torchpick, install):
    install("cu126")
    torchpick.use_gpus("12.0", "12.0", "9.0")
    fault = "prod@cuda:1=raise:nvrtc: error: invalid value for --gpu-architecture"
    report = probe(torchpick, status=6, fault=fault)
    only_finding(report, "no-kernels")
    assert "fill" in cells(report, "fail", "cuda:1") and not cells(report, "fail", "cuda:2")


def test_a_skip_says_why_and_is_no_pass(torchpick, install):
    install("cu130", "torch")
    torchpick.use_gpus("7.5")
    assert cells(probe(torchpick), "skip") == ["gemm-bf16", "numpy"]
    text = torchpick("probe").stdout
    assert "Skipped gemm-bf16 on cuda:0: BF16 needs compute capability 8.0" in text
    assert "passed 12 checks" in text


def test_the_driver_layer_tells_a_broken_driver_from_a_busy_gpu(torchpick, healthy):
    for fault, status, code in [
        ("cuLaunchKernel=wrong", 7, "driver-fault"),
        ("cuCtxSynchronize=crash", 7, "driver-fault"),
        ("cuModuleLoadData=218", 7, "driver-fault"),
        ("cuDevicePrimaryCtxRetain=46", 6, "device-busy"),
        ("cuMemAlloc_v2=2", 6, "out-of-memory"),
    ]:
        report = probe(torchpick, status=status, STANDIN_FAULT=fault)
        assert "install" not in only_finding(report, code)["fix"]
        assert (cells(report, "fail"), cells(report, "pass")) == (["driver"], [])
    report = probe(torchpick, status=7, STANDIN_FAULT="cuLaunchKernel=hang", TORCHPICK_DEADLINE=4)
    assert "hung" in report["findings"][0]["evidence"]


def test_a_driver_without_a_ptx_compiler_still_runs_torch(torchpick, healthy):
    report = probe(torchpick, STANDIN_FAULT="cuModuleLoadData=221")
    assert cells(report, "skip") == ["driver"] and "fill" in cells(report, "pass")


def test_a_full_gpu_is_not_blamed_on_the_build(torchpick, healthy):
    report = probe(torchpick, status=6, fault="mm=raise:CUDA error: out of memory")
    assert only_finding(report, "out-of-memory")["blame"] == "busy"


def test_forced_ptx_is_blamed_on_the_shell(torchpick, healthy):
    fault = "fill=raise:no kernel image is available for execution on the device"
    report = probe(torchpick, status=6, fault=fault, CUDA_FORCE_PTX_JIT=1)
    assert only_finding(report, "no-kernels")["fix"] == "unset CUDA_FORCE_PTX_JIT"


def test_a_cuda_build_must_see_a_gpu_where_one_may_be_hidden(torchpick, install, sysroot):
    install()
    assert "unproven" in probe(torchpick)["probe"]["unproven"]
    report = probe(torchpick, status=6, CUDA_VISIBLE_DEVICES="")
    assert only_finding(report, "no-gpu")["fix"] == "unset CUDA_VISIBLE_DEVICES"
    sysroot.mark_container()
    report = probe(torchpick, status=6)
    assert "--gpus all" in only_finding(report, "no-gpu")["fix"]
    assert not report["ok"] and not report["probe"]["ok"]
    for options in ("--cpu", "--or-cpu", "--gpu 9.0 --driver 580", "--backend cu130"):
        assert "fill" in cells(probe(torchpick, *options.split()), "pass", "cpu")
    assert codes(torchpick("doctor", "--json").json) == []


@pytest.mark.parametrize("backend", ["cpu", "xpu"])
def test_other_builds_pass_in_a_container_without_a_gpu(torchpick, install, sysroot, backend):
    install(backend, "torch")
    sysroot.mark_container()
    assert probe(torchpick)["ok"]


def test_only_local_gpus_of_a_described_target_are_probed(torchpick, install):
    install()
    torchpick.use_gpus("6.1", "9.0")
    report = probe(torchpick, "--gpu", "9.0", "--gpu", "12.0", "--driver", "580")["probe"]
    assert [device["device"] for device in report["devices"]] == ["cuda:1"]
    assert "12.0" in report["unproven"]


def test_a_described_target_is_probed_whatever_the_local_driver_does(torchpick, install):
    install()
    assert "unproven on GPU 9.0" in torchpick("probe", "--gpu", "9.0").stdout
    for broken in ({"fault": "cuInit=803"}, {"driver": "550.54.14"}):
        torchpick.use_gpus("9.0", **broken)
        result = torchpick("probe", "--gpu", "9.0", "--driver", "580")
        assert "on the CPU; it is unproven on GPU 9.0" in result.stdout
        assert "The driver here is not used" in result.stderr
    torchpick.use_gpus("7.5")
    text = torchpick("probe", "--gpu", "7.5+", "--driver", "580").stdout
    assert "unproven on the rest of GPU 7.5 and newer" in text


def test_the_working_directory_hides_no_module(torchpick, healthy):
    for name in ("torch", "json", "glob", "signal"):
        (torchpick.cwd / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    assert probe(torchpick)["ok"]


def test_bad_input(torchpick, venv):
    only_finding(probe(torchpick, "--python", venv.python, status=6), "no-torch")
    for count in ("0", "-1", "x", "1001"):
        report = probe(torchpick, "--python", venv.python, "--repeat", count, status=2)
        assert "--repeat" in report["error"]["message"]


@pytest.fixture
def system_cudnn(torchpick, venv, healthy, tmp_path):
    """Makes the stand-in torch load its cuDNN by name, and gives a folder with another one."""
    folder = tmp_path / "cuda/lib64"
    folder.mkdir(parents=True)
    library = folder / "libcudnn.so.9.1.0"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    (folder / "libcudnn.so.9").symlink_to(library.name)
    (venv.site / "load.pth").write_text("import load\n")
    (venv.site / "load.py").write_text(
        "import ctypes, os\n"
        "if 'lib64' in os.environ['LD_LIBRARY_PATH']: ctypes.CDLL('libcudnn.so.9')\n"
    )
    torchpick.env["LD_LIBRARY_PATH"] += f":{folder}"
    return folder


def test_a_shadowing_library_is_named_with_the_entry_that_brought_it(torchpick, system_cudnn):
    only_finding(probe(torchpick), "shadowed-library", "warning")
    report = probe(torchpick, status=6, fault="conv2d=raise:CUDNN_STATUS_NOT_INITIALIZED")
    finding = only_finding(report, "shadowed-library")
    assert f"{system_cudnn}/libcudnn.so.9.1.0" in finding["evidence"]
    assert f"through {system_cudnn} in LD_LIBRARY_PATH" in finding["evidence"]
    follow(torchpick, finding["fix"])
    report = probe(torchpick)
    assert report["findings"] == [] and "fill" in cells(report, "pass")


def test_a_library_linked_from_a_cache_is_the_wheels_own(torchpick, venv, system_cudnn):
    own = venv.site / "nvidia/cudnn/lib/libcudnn.so.9"
    own.unlink()
    own.symlink_to(system_cudnn / "libcudnn.so.9.1.0")
    assert probe(torchpick)["findings"] == []


def test_install_goes_back_from_a_build_that_fails(torchpick, venv, healthy):
    before = venv.snapshot()
    torchpick.env["STANDIN_TORCH_FAULT"] = "add@cu132=wrong"
    result = torchpick("install", "--upgrade", status=6)
    assert "The environment is as it was" in result.stderr
    assert venv.snapshot() == before
    arguments = result.stderr.split("The next build to try: add ")[1].split(" to this")[0]
    torchpick("install", "--upgrade", *arguments.split())
    assert venv.installed()["torch"] == "2.15.0+cu134"


def test_going_back_leaves_nothing_importable_in_an_empty_environment(torchpick, venv):
    torchpick.use_gpus("9.0", "9.0")
    fault = "add@cuda:0=raise:out of memory|add@cuda:1=wrong"
    torchpick("install", "--python", venv.python, status=6, env={"STANDIN_TORCH_FAULT": fault})
    assert list(venv.site.iterdir()) == []


@pytest.mark.parametrize(
    ("env", "status", "words"),
    [
        ({"STANDIN_FAULT": "cuLaunchKernel=wrong"}, 7, "mend the driver"),
        ({"STANDIN_FAULT": "cuMemAlloc_v2=2"}, 6, "nvidia-smi"),
        ({"STANDIN_TORCH_FAULT": "conv2d=raise:cuDNN version incompatibility"}, 6, "LD_LIBRARY"),
    ],
)
def test_install_stays_when_the_build_is_not_at_fault(torchpick, venv, env, status, words):
    torchpick.use_gpus("9.0")
    result = torchpick("install", "--python", venv.python, status=status, env=env)
    assert words in result.stderr.split("Fix: ")[1]
    assert venv.installed()["torch"] == "2.15.0+cu132"
    venv.assert_whole()


def test_a_failed_install_points_to_damage_that_it_inherited(torchpick, venv, healthy):
    torchpick.pip(venv, "uninstall", "-y", "torch", "torchvision")
    rewrite(venv.site / "nvidia/nccl/lib/libnccl.so.2", b"half")
    assert "add --repair" in torchpick("install", "torch==2.13.0", status=6).stderr
    torchpick("install", "torch==2.13.0", "--repair")
    venv.assert_whole()
