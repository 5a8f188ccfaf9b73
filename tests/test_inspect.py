"""`inspect` and `diff` on stand-in wheels, and the static proof in `install`."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from support.binaries import elf, fatbin, pe
from support.nvidia_wheels import cudnn_wheel
from support.releases import find_build
from support.torch_wheels import torch_wheel, torchvision_wheel
from support.wheels import Wheel, noise

CU130 = find_build("2.14.1", "cu130")
CONFIG = "torch/include/ATen/cuda/CUDAConfig.h"
NVJPEG = "torchvision.libs/libnvjpeg.4a0b5c81.so.13"
WINDOWS = "windows-x86_64"


@pytest.fixture
def inspect(torchpick, tmp_path):
    def run(wheel, *options, status=0):
        operand = wheel.write(tmp_path) if isinstance(wheel, Wheel) else wheel
        return torchpick("inspect", "--json", operand, *options, status=status).json

    return run


@pytest.fixture
def diff(torchpick, tmp_path):
    return lambda a, b, *options: torchpick(
        "diff", a.write(tmp_path / "a"), b.write(tmp_path / "b"), *options
    )


def extension(library: bytes, **knobs) -> Wheel:
    return Wheel("ext", "1.0", {"ext/_C.so": library}, **knobs)


def with_files(wheel: Wheel, files: dict) -> Wheel:
    return replace(wheel, files={**wheel.files, **files})


def test_path_url_and_name_agree(inspect, index):
    pattern = r"^torch-2\.14\.1\+cu126"
    report = inspect(index.wheel_path(pattern))
    assert (report["name"], report["version"], report["cuda"]) == ("torch", "2.14.1+cu126", "12.6")
    assert report["kernels"] == find_build("2.14.1", "cu126").kernels.split()
    assert report["min_driver"] == "525.60.13" and report["cudnn"] is None
    assert "6.1" in report["gpus"] and "12.0" not in report["gpus"]
    assert inspect(index.wheel_url(pattern)) == report
    assert inspect("torch==2.14.1", "--backend", "cu126") == report
    assert inspect("torch==2.14.1+cu126") == report


def test_another_platform(inspect):
    report = inspect("torch==2.14.1", "--backend", "cu130", "--platform", WINDOWS)
    assert report["tags"].endswith("win_amd64")
    assert (report["cudnn"]["version"], report["cudnn"]["bundled"]) == ("9", True)


@pytest.mark.parametrize(("resource", "version"), [("9.7.0.66", "9.7.0"), ("6.14.11.6050", "9")])
def test_bundled_cudnn_version_comes_from_its_dll(resource, version, inspect):
    dll = pe(text="\0".join(["FileVersion", "", resource, ""]).encode("utf-16-le"))
    wheel = torch_wheel(replace(CU130, platform=WINDOWS))
    report = inspect(with_files(wheel, {"torch/lib/cudnn64_9.dll": dll}), "--verify")
    assert report["cudnn"]["version"] == version


def test_name_saved_by_curl(inspect, tmp_path):
    path = torch_wheel(CU130).write(tmp_path)
    saved = path.rename(path.with_name(path.name.replace("+", "%2B")))
    assert inspect(saved)["version"] == "2.14.1+cu130"


@pytest.mark.parametrize(
    ("operand", "status", "text"),
    [
        ("absent-1-py3-none-any.whl", 2, "there is no file"),
        ("ftp://127.0.0.1/a-1-py3-none-any.whl", 2, "no http, https or file URL"),
        ("torch=2", 2, "torch=2"),
        ("torch==0.0.1", 4, "no index has a wheel"),
    ],
)
def test_bad_operands(operand, status, text, inspect):
    assert text in inspect(operand, status=status)["error"]["message"]


@pytest.mark.parametrize(
    "page",
    [
        '<a href="">x</a><!-- <a href="ext-9-py3-none-any.whl"> --><A HREF={folder}{file}>',
        '<base href="{folder}"><base href="/elsewhere/"><a href=\'{file}\'>',
        '<a data-requires-python="&gt;=3" href="{folder}../simple/{file}?a=1&amp;b=&#50;">',
    ],
)
def test_forms_of_links_on_a_page(page, inspect, index):
    index.add(extension(elf("sm_80")))
    folder, _, file = index.wheel_url("^ext-").rpartition("/")
    index.inject("^/simple/ext/$", body=page.format(folder=f"{folder}/", file=file).encode())
    assert inspect("ext")["kernels"] == ["sm_80"]


def test_several_wheels_give_a_line_each(torchpick):
    lines = torchpick("inspect", "--json", "filelock", "mpmath<1.4").stdout.splitlines()
    assert [json.loads(line)["version"] for line in lines] == ["3.32.3", "1.3.0"]


@pytest.mark.parametrize(
    ("backend", "target", "reason"),
    [
        ("cu126", ["--gpu", "6.1", "--driver", "580"], None),
        ("cu130", ["--gpu", "6.1", "--driver", "580"], "no kernels for 6.1"),
        ("cu130", ["--gpu", "8.9", "--driver", "550"], "driver 580"),
        ("cpu", ["--gpu", "8.9", "--driver", "580"], "cpu build"),
    ],
)
def test_fit(backend, target, reason, inspect):
    report = inspect(f"torch==2.14.1+{backend}", *target)
    assert report["fits"] is (reason is None)
    assert not reason or reason in " ".join(report["reasons"])


def test_pinned_cudnn_limits_torchs_gpus(inspect):
    wheel = torch_wheel(replace(CU130, kernels="sm_70 sm_75"))
    report = inspect(wheel, "--gpu", "7.0", "--driver", "580")
    assert report["gpus"] == ["7.5"] and "cuDNN" in report["reasons"][0]


@pytest.mark.parametrize(
    ("version", "platform", "max_sm", "headers"),
    [("8.5.0.96", "linux-x86_64", None, 7), ("8.9.2.26", "linux-x86_64", "9.0", 7),
     ("9.7.0.66", WINDOWS, "12.0", 5)],
)  # fmt: skip
def test_cudnn_headers(version, platform, max_sm, headers, inspect):
    cudnn = inspect(cudnn_wheel(version, 12, platform), "--verify")["cudnn"]
    assert (cudnn["version"], cudnn["max_sm"]) == (version.rpartition(".")[0], max_sm)
    assert (len(cudnn["headers"]), cudnn["disagreements"]) == (headers, [])


def test_cudnn_has_no_run_time_compiler_to_blame(inspect):
    target = ["--gpu", "12.0", "--driver", "580"]
    assert inspect(cudnn_wheel("9.7.0.66", 12), *target)["defects"] == []
    assert "only up to 9.0" in inspect(cudnn_wheel("9.5.1.17", 12), *target)["defects"][0]


@pytest.mark.parametrize(
    ("replaced", "fault"),
    [
        ("cudnn_ops.h", "cudnn_ops.h says cuDNN 9.5.1, but"),
        (".h", "version.h says cuDNN 9.5.1, but"),
    ],
)
def test_cudnn_that_disagrees_with_itself(replaced, fault, inspect, torchpick, index, venv):
    older = cudnn_wheel("9.5.1.17", 13).files
    headers = {name: text for name, text in older.items() if name.endswith(replaced)}
    wheel = with_files(cudnn_wheel(CU130.cudnn, 13), headers)
    assert fault in inspect(wheel)["cudnn"]["disagreements"][0]
    assert fault in inspect(wheel, "--verify", status=5)["mismatches"][0]
    index.add(wheel)
    error = install(torchpick, venv, "torch==2.14.1", status=5).stderr
    assert "9.5.1, but" in error and wheel.filename in error


@pytest.mark.parametrize("library", [elf, pe])
def test_kernels_keep_their_kind_and_suffix_and_strays_are_set_aside(library, inspect):
    kernels = "sm_80 sm_90a sm_100f compute_120"
    report = inspect(extension(library(fatbin(kernels, 200) + bytes(24) + fatbin("sm_70", 2))))
    assert report["kernels"] == kernels.split()
    assert report["libraries"][0]["entries"] == {"sm_70": 2, **dict.fromkeys(kernels.split(), 200)}
    assert report["libraries"][0]["stray"] == ["sm_70"]
    assert {"8.6", "9.0", "10.3"} <= set(report["gpus"])
    assert not {"7.0", "12.0"} & set(report["gpus"])


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("compression", ["-compress-all", "-compress=false"])
def test_kernels_agree_with_nvccs_flags(compression, inspect, tmp_path):
    known = subprocess.check_output(["nvcc", "--list-gpu-code"], text=True).split()
    kernels = [
        "sm_75",
        "sm_86",
        *(["sm_90a", "sm_100f"] if "sm_103" in known else []),
        "compute_80",
    ]
    flags = [f"-gencode=arch=compute_{each.split('_')[1]},code={each}" for each in kernels]
    (tmp_path / "k.cu").write_text("__global__ void fill(int *out) { out[threadIdx.x] = 1; }\n")
    command = "nvcc -shared -Xcompiler -fPIC -cudart none -nodlink k.cu -o k.so -Xfatbin".split()
    subprocess.run([*command, compression, *flags], cwd=tmp_path, check=True)
    assert inspect(extension((tmp_path / "k.so").read_bytes()))["kernels"] == kernels


def test_torchs_list_without_its_header(inspect):
    wheel = with_files(torch_wheel(CU130), {CONFIG: None, "torch/lib/libtorch_cuda.so": None})
    assert inspect(wheel)["kernels"] == CU130.kernels.split()


def test_a_vendored_library_does_not_speak_for_the_wheel(inspect):
    report = inspect(with_files(torchvision_wheel(CU130), {NVJPEG: elf("sm_60 sm_121")}))
    assert report["kernels"] == CU130.kernels.split() and len(report["libraries"]) == 2


def test_large_remote_libraries_are_read_only_on_request(inspect, torchpick, index):
    index.add(extension(elf("sm_86", noise(9_000_000)), stored=True))
    target = ["--gpu", "7.5", "--driver", "580"]
    report = inspect("ext", *target)
    assert (report["kernels"], report["libraries_unread"], report["fits"]) == ([], True, None)
    assert "--libraries would fetch 9.0 MB" in torchpick("inspect", "ext").stdout
    assert index.bytes_sent(r"\.whl$") < 200_000
    report = inspect("ext", "--libraries", *target)
    assert (report["kernels"], report["fits"]) == (["sm_86"], False)
    assert inspect(index.wheel_path("^ext-"))["kernels"] == ["sm_86"]


@pytest.mark.threads
def test_what_lies_before_a_remote_library_is_skipped(inspect, index):
    wheel = extension(elf("sm_86", noise(9_000_000)), stored=True)
    wheel.files = {"ext/data.bin": bytes(90_000_000), **wheel.files}
    index.add(wheel)
    index.delay = 0.05
    assert inspect("ext", "--libraries")["kernels"] == ["sm_86"]
    assert index.bytes_sent(r"\.whl$") < 90_000_000


def test_diff_gives_meaning_first(diff):
    old, new = (cudnn_wheel(version, 12, WINDOWS) for version in ("9.5.1.17", "9.7.0.66"))
    old.files["nvidia/gone.txt"], new.files["nvidia/new.txt"] = "12345", "123"
    new.requires = ["filelock"]
    text = diff(old, new, "-v").stdout
    expected = [
        "GPUs gained: 10.0",
        "CUDNN_MINOR: 5 -> 7",
        "CUDNN_MAX_SM_MAJOR_NUMBER: 9 -> 12",
        "Requirements gained:\n  filelock",
        "Requirements lost:\n  nvidia-cublas-cu12",
        "1 added:\n  nvidia/new.txt  3 B",
        "1 removed:\n  nvidia/gone.txt  5 B",
        "- #define CUDNN_MAX_SM_MAJOR_NUMBER 9\n+ #define CUDNN_MAX_SM_MAJOR_NUMBER 12\n",
    ]
    assert sorted(expected, key=text.index) == expected


def test_diff_of_torch_builds(torchpick):
    report = torchpick("diff", "--json", "torch==2.14.1+cu126", "torch==2.14.1+cu130").json
    assert {"6.1", "7.0"} <= set(report["gpus_lost"]) and "12.0" in report["gpus_gained"]
    assert report["changes"]["Minimum driver"]["before"] == "525.60.13"
    assert report["changes"]["cuDNN"]["after"] == CU130.cudnn


def test_diff_of_large_cudnn_wheels_reads_no_library(diff, torchpick, index):
    large = {"nvidia/cudnn/lib/libcudnn_ops.so.9": noise(9_000_000)}
    wheels = [
        replace(with_files(cudnn_wheel(version, 12), large), stored=True)
        for version in ("9.10.2.21", "9.11.0.98")
    ]
    text = diff(*wheels).stdout
    assert "GPUs lost: 5.0 5.2 6.0 6.1 7.0\n" in text and "GPUs gained" not in text
    assert "--libraries would read 9.0 MB and read 9.0 MB" in text
    assert "Kernels lost: sm_50 sm_60 sm_70\n" in diff(*wheels, "--libraries").stdout
    for wheel in wheels:
        index.add(wheel)
    text = torchpick("diff", "-v", *(f"{each.name}=={each.version}" for each in wheels)).stdout
    assert "would fetch" in text and index.bytes_sent(r"\.whl$") < 200_000


def test_diff_of_the_same_files(diff):
    wheel = extension(elf("sm_80"))
    assert "They hold the same files." in diff(wheel, replace(wheel, stored=True)).stdout


def install(torchpick, venv, *specs, status=0, gpus=("8.6",)):
    target = [word for gpu in gpus for word in ("--gpu", gpu)]
    options = ["--driver", "580", "--backend", "cu130", "--no-probe", "--python", venv.python]
    return torchpick("install", *specs, *target, *options, status=status)


@pytest.mark.parametrize(
    ("make", "path", "library", "fault"),
    [
        (torch_wheel, "torch/lib/libtorch_cuda.so", elf("sm_80"), "libtorch_cuda.so has no"),
        (torch_wheel, "torch/lib/libtorch_cuda.so", elf("sm_80 compute_120"), "has no kernels"),
        (
            torch_wheel,
            "torch/lib/libtorch_cuda.so",
            elf(fatbin("sm_80", 200) + fatbin("sm_120", 1)),
            "has no kernels",
        ),
        (torchvision_wheel, "torchvision/_C.so", elf("sm_120"), "_C.so has no kernels for"),
        (torchvision_wheel, "torchvision/_C.so", elf(), "hold no GPU kernels"),
    ],
    ids=["one GPU of two", "PTX only", "stray", "companion", "companion for the CPU"],
)
def test_static_proof_refuses(make, path, library, fault, torchpick, index, venv):
    wheel = with_files(make(CU130), {path: library})
    index.add(wheel, "cu130")
    specs, before = ["torch==2.14.1", f"{wheel.name}=={wheel.version}"], venv.snapshot()
    for _cold_then_warm in range(2):
        index.reset_log()
        assert fault in install(torchpick, venv, *specs, gpus=("8.6", "12.0"), status=5).stderr
        assert venv.snapshot() == before
    assert not index.requests(r"\.whl$")


def test_nvidias_libraries_are_reported_but_do_not_gate(torchpick, index, venv):
    cudnn = {"nvidia/cudnn/lib/libcudnn.so.9": elf("compute_75")}
    vision = with_files(torchvision_wheel(CU130), {NVJPEG: elf("sm_90")})
    index.add(with_files(cudnn_wheel(CU130.cudnn, 13), cudnn))
    index.add(vision, "cu130")
    log = install(torchpick, venv, "torch==2.14.1", f"torchvision=={vision.version}", "-v").stderr
    assert "libcudnn.so.9 holds compute_75: no machine code for 8.6" in log
    assert f"{NVJPEG} holds sm_90: no machine code for 8.6" in log
    assert "The libraries of torch, torchvision hold kernels for 8.6" in log


def test_kernels_in_an_unknown_form_leave_the_proof_to_the_probe(torchpick, index, venv):
    index.add(with_files(torch_wheel(CU130), {"torch/lib/libtorch_cuda.so": elf()}), "cu130")
    assert "only a probe" in install(torchpick, venv, "torch==2.14.1").stderr
