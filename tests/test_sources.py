"""The choice against an index: dialects, stand-ins, the wheels' evidence and the resolver."""

from __future__ import annotations

import shutil
from dataclasses import replace

import pytest
from support.nvidia_wheels import cudnn_wheel
from support.releases import find_build
from support.runner import BINARY
from support.torch_wheels import torch_wheel, torchvision_wheel
from support.world import pure_wheel

HOPPER = ("--gpu", "9.0", "--driver", "580.95.05")
PASCAL = ("--gpu", "6.1", "--driver", "580.95.05")
CONFIG_H = "torch/include/ATen/cuda/CUDAConfig.h"


@pytest.fixture
def explain(torchpick, venv):
    return lambda *words, **options: torchpick(
        "explain", "--python", venv.python, *words, **options
    )


@pytest.fixture
def plan(torchpick, venv):
    """Unlike `explain`, a dry run does not fall back on the records."""

    def run(*words, **options):
        command = ["install", "--dry-run", "--json", "--python", venv.python]
        return torchpick(*command, *words, **options).json

    return run


def chosen(answer: dict) -> str:
    return "{torch}+{backend}".format(**answer["choice"])


def packages(answer: dict, field: str = "version") -> dict:
    return {package["name"]: package[field] for package in answer["packages"]}


def reasons(answer: dict, build: str) -> list[str]:
    rejected = [each for each in answer["rejected"] if "{torch}+{backend}".format(**each) == build]
    return [reason["code"] for reason in rejected[0]["reasons"]]


def publish(index, build, folder: str = "", padding: int = 0, **fields) -> None:
    index.add(replace(torch_wheel(build), padding=padding), folder or build.backend, **fields)


def future(backend: str = "cu139", **changes):
    """A release that the records lack, with the NVIDIA wheels of cu132."""
    known = find_build("2.15.0", "cu132", **{"torch": "2.31.0", **changes})
    wheel = torch_wheel(known)
    wheel.version = wheel.version.replace("cu132", backend)
    text = wheel.files["torch/version.py"].replace("cu132", backend)
    wheel.files["torch/version.py"] = text.replace("13.2", f"{backend[2:-1]}.{backend[-1]}")
    return wheel


@pytest.mark.parametrize("detected", [False, True])
def test_install_gives_the_build_that_fits(torchpick, make_venv, detected):
    def install(venv, gpu: str, *specs: str, status=0):
        if detected:
            torchpick.use_gpus(gpu)
        target = [] if detected else ["--gpu", gpu, "--driver", "580.95.05"]
        return torchpick("install", "--python", venv.python, *target, *specs, status=status)

    pascal, hopper = make_venv("pascal"), make_venv("hopper")
    install(pascal, "6.1")
    install(hopper, "9.0")
    assert pascal.installed()["torch"] == "2.14.1+cu126"
    assert hopper.installed()["torch"] == "2.15.0+cu132"
    before = pascal.snapshot()
    assert "2.14.1+cu126" in install(pascal, "6.1", "torch==2.15.0", status=3).stderr
    assert pascal.snapshot() == before


def test_explain_says_once_what_the_index_lacks(explain):
    said = explain(*HOPPER).stdout
    assert "torch 2.15.0+cu132 is the newest build on the index that runs here." in said
    assert said.count("2.16.0") == 1
    assert "from the wheel's" in explain(*HOPPER, "-v").stdout


def test_future_release_is_chosen_when_its_wheel_fits(plan, index):
    index.add(future(), "cu139")
    assert chosen(plan(*HOPPER)) == "2.31.0+cu139"


def test_future_release_is_passed_over_cheaply(plan, index):
    index.add(replace(future(kernels="sm_100 sm_120 compute_90"), padding=8_000_000), "cu139")
    answer = plan(*HOPPER)
    assert (chosen(answer), reasons(answer, "2.31.0+cu139")) == ("2.15.0+cu132", ["no-kernels"])
    assert 0 < index.bytes_sent("cu139") <= index.bytes_sent() < 2_000_000
    index.reset_log()
    assert plan(*HOPPER) == answer
    assert not index.requests(r"\.whl")


def test_future_cuda_family_needs_a_driver_that_reports_it(plan, torchpick, index):
    index.add(future("cu140"), "cu140")
    assert reasons(plan(*HOPPER), "2.31.0+cu140") == ["driver"]
    torchpick.use_gpus("9.0", driver="650.10", cuda="14.0")
    assert chosen(plan()) == "2.31.0+cu140"


def test_future_gpu_gets_the_future_release(plan, index):
    index.add(future(kernels="sm_130"), "cu139")
    answer = plan("--gpu", "13.0", "--driver", "650")
    assert chosen(answer) == "2.31.0+cu139"
    assert "cuDNN has kernels only up to 12.1" in answer["warnings"][0]


def test_future_default_is_read_from_the_general_index(plan, index):
    for backend in ("cu130", "cu132", "cu134"):
        publish(index, find_build("2.15.0", "cu132", torch="2.31.0", backend=backend))
    publish(index, find_build("2.15.0", "cu132", torch="2.31.0", general=True), "simple")
    assert chosen(plan("--gpu", "9.0", "--driver", "620")) == "2.31.0+cu132"


def test_kernels_are_read_from_the_library_without_the_header(plan, index):
    wheel = future(kernels="sm_80 sm_90")
    wheel.files[CONFIG_H] = None
    index.add(wheel, "cu139")
    assert chosen(plan(*HOPPER)) == "2.31.0+cu139"
    assert chosen(plan("--gpu", "12.0", "--driver", "580")) == "2.15.0+cu132"


def test_wheels_kernels_outrank_the_records(plan, index):
    publish(index, find_build("2.15.0", "cu132", kernels="sm_100 sm_120"))
    assert chosen(plan(*HOPPER)) == "2.15.0+cu134"


def test_wheels_python_outranks_the_records(plan, index):
    index.add(replace(torch_wheel(find_build("2.15.0", "cu132")), requires_python=">=4"), "cu132")
    assert reasons(plan(*HOPPER), "2.15.0+cu132") == ["python"]


def test_wheels_cudnn_outranks_the_records(plan, index):
    publish(index, find_build("2.14.1", "cu126", cudnn="9.12.0.46"))
    index.add(cudnn_wheel("9.12.0.46", 12))
    answer = plan(*PASCAL)
    assert (chosen(answer), reasons(answer, "2.14.1+cu126")) == ("2.13.0+cu126", ["cudnn"])


def test_cudnn_header_that_stops_short_is_a_defect(plan, index):
    index.add(cudnn_wheel("9.26.0.51", 13, max_sm="9.0"))
    assert chosen(plan("--gpu", "12.0", "--driver", "580")) == "2.14.1+cu130"


def with_wrong_records(torchpick, venv, gpu: str, *words: str, status=0) -> dict:
    """In this program's records, 2.14.1+cu130 has gained 6.0 and lost 9.0."""
    program = BINARY.parent / "tests/torchpick_with_wrong_records"
    options = ["--json", "--python", venv.python, "--gpu", gpu, "--driver", "580", *words]
    return torchpick.run(program, "explain", "torch==2.14.1", *options, status=status).json


@pytest.mark.real
def test_real_wheel_corrects_wrong_records(torchpick, venv, real_index):
    index = real_index("cu130")
    assert chosen(with_wrong_records(torchpick, venv, "6.1", "--offline")) == "2.14.1+cu130"
    answer = with_wrong_records(torchpick, venv, "6.1", "--backend", "cu130", status=3)
    assert reasons(answer, "2.14.1+cu130") == ["no-kernels"]
    with_wrong_records(torchpick, venv, "9.0", "--offline", "--backend", "cu130", status=3)
    assert chosen(with_wrong_records(torchpick, venv, "9.0")) == "2.14.1+cu130"
    assert index.bytes_sent() < 10_000_000


def test_stand_in_wheel_corrects_wrong_records(torchpick, venv):
    assert chosen(with_wrong_records(torchpick, venv, "6.1", "--offline")) == "2.14.1+cu130"
    assert chosen(with_wrong_records(torchpick, venv, "6.1")) == "2.14.1+cu126"
    assert chosen(with_wrong_records(torchpick, venv, "9.0", "--backend=cu130")) == "2.14.1+cu130"


@pytest.mark.parametrize("dialect", ["html", "bare", "flat", "partial", "no-general", "no-root"])
def test_every_dialect_gives_the_same_plan(plan, index, dialect):
    words = [*PASCAL, "torch", "torchvision", "torchaudio"]
    usual = packages(plan(*words, "--no-cache"))
    assert (usual["torchvision"], usual["mpmath"]) == ("0.29.2+cu126", "1.3.0")
    if dialect == "html":
        index.json = False
    elif dialect == "bare":
        index.edit("", sha256="", sidecar=False)
    elif dialect == "no-general":
        index.inject("^/simple/", status=404)
    elif dialect == "no-root":
        index.inject("^/whl/$", status=403)
    else:
        words += ["--torch-index", getattr(index, f"{dialect}_url")]
    assert packages(plan(*words)) == usual


def test_family_comes_from_the_folder_and_the_rest_from_the_general_index(plan):
    urls = packages(plan(*PASCAL, "torch", "torchvision"), "url")
    from_folder = {name for name, url in urls.items() if "/whl/cu126/" in url}
    assert from_folder == {"torch", "torchvision"}
    assert "%2Bcu126" in urls["torch"]
    assert "nvidia-cublas-cu12" in urls
    assert not {"nvidia-cuda-nvcc", "babel", "optree", "scipy"} & set(urls)


def test_general_index_cannot_supply_a_folders_own_package(plan, index):
    index.add(pure_wheel("triton-xpu", "3.9.1"))
    assert packages(plan("--backend", "xpu"))["triton-xpu"] == "3.9.0"


def test_unlabelled_wheel_in_a_folder(plan, index):
    index.remove(r"^torch-2\.15\.0", "cu132")
    publish(index, find_build("2.15.0", "cu132", general=True))
    answer = plan(*HOPPER, "torch==2.15.0+cu132")
    assert "/whl/cu132/torch-2.15.0-" in packages(answer, "url")["torch"]


def test_find_links_offline(plan, index, tmp_path):
    (tmp_path / "wheels").mkdir()
    for url in packages(plan(*PASCAL, "--no-cache"), "url").values():
        entry = index.catalog.by_location["/" + url.split("/", 3)[3].replace("%2B", "+")]
        shutil.copy(entry.path, tmp_path / "wheels")
    index.reset_log()
    assert chosen(plan(*PASCAL, "--offline", "--find-links", tmp_path / "wheels")) == "2.14.1+cu126"
    assert not index.requests()


@pytest.mark.parametrize(
    ("channel", "version"), [("test", "2.31.0"), ("nightly", "2.31.0.dev20270103")]
)
def test_channel(plan, index, channel, version):
    for each in ("2.30.0.dev20261201", version):
        index.add(future("cu132", torch=each), f"{channel}/cu132")
    vision = torchvision_wheel(find_build("2.15.0", "cu132"), version.replace("2.31", "0.46"))
    index.add(vision, f"{channel}/cu132")
    answer = plan(*HOPPER, "--channel", channel, "torch", "torchvision")
    assert chosen(answer) == f"{version}+cu132"
    assert answer["choice"]["index_url"] == f"{index.torch_url}/{channel}/cu132"
    assert packages(answer)["torchvision"] == vision.version
    assert chosen(plan(*HOPPER)) == "2.15.0+cu132"


def test_sixty_nightlies_that_do_not_fit_cost_one_wheel(plan, index):
    for day in range(60):
        index.add(future("cu132", torch=f"2.31.0.dev{20270000 + day}"), "nightly/cu132")
    assert "no kernels for 6.1" in plan(*PASCAL, "--channel=nightly", status=3)["error"]["message"]
    assert len({request.path for request in index.requests(r"\.whl$")}) <= 4


@pytest.mark.parametrize("status", [403, 404])
def test_general_index_stands_in_for_the_same_version(plan, index, status):
    index.inject("^/whl/", status=status)
    answer = plan(*HOPPER, "torch<2.16", "torchvision")
    assert (chosen(answer), answer["choice"]["index_url"]) == ("2.15.0+cu132", index.general_url)
    assert packages(answer)["torchvision"] == "0.29.2"
    assert "stands in" in answer["notes"][0]
    assert "more than the CPU build" in " ".join(plan("--cpu", "torch<2.16")["notes"])


def test_stand_in_is_never_an_older_torch_without_a_word(plan, index):
    index.inject("^/whl/", status=403)
    message = plan(*PASCAL, status=4)["error"]["message"]
    assert "cannot get torch 2.14.1+cu126" in message
    assert "ask for torch==2.7.1" in message
    assert chosen(plan(*PASCAL, "torch==2.7.1")) == "2.7.1+cu126"


def test_explain_falls_back_on_the_records(explain, index):
    index.inject("", status=403)
    result = explain(*PASCAL)
    assert "2.14.1+cu126 is" in result.stdout
    assert "from the records" in result.stderr


def test_yanked_torch_is_taken_only_by_a_pin(plan, index):
    index.edit(r"^torch-2\.15\.0", yanked="broken")
    assert chosen(plan(*HOPPER)) == "2.14.1+cu130"
    answer = plan(*HOPPER, "torch==2.15.0")
    assert chosen(answer) == "2.15.0+cu132"
    assert "torch 2.15.0+cu132 is yanked" in " ".join(answer["warnings"])


def test_torch_yanked_from_its_folder_does_not_come_from_the_general_index(plan, index):
    index.edit(r"^torch-2\.15\.0\+", yanked="broken")
    answer = plan(*HOPPER)
    assert (chosen(answer), reasons(answer, "2.15.0+cu132")) == ("2.14.1+cu130", ["yanked"])


def test_dependency_skips_yanked_unripe_and_foreign_files(plan, index):
    index.add(pure_wheel("filelock", "4.0"), yanked="broken")
    index.add(pure_wheel("filelock", "5.0rc1"))
    index.add(replace(pure_wheel("filelock", "6.0"), requires_python=">=4"))
    index.add(replace(pure_wheel("filelock", "7.0"), tag="py3-none-win_amd64"))
    assert packages(plan("--cpu"))["filelock"] == "3.32.3"


def test_backtracking(plan, index):
    index.add(pure_wheel("filelock", "4.0", ["mpmath>=1.4"]))
    index.add(pure_wheel("filelock", "5.0", ["nowhere"]))
    index.add(pure_wheel("filelock", "6.0", ["torch<2"]))
    index.add(pure_wheel("filelock", "3.40", ["MarkupSafe<3", "unrelated"]))
    index.add(pure_wheel("MarkupSafe", "2.1", ["filelock"]))
    found = packages(plan("--cpu"))
    assert (found["filelock"], found["markupsafe"], found["mpmath"]) == ("3.40", "2.1", "1.3.0")
    assert "unrelated" in found


def test_build_whose_dependencies_conflict_gives_way(plan, index):
    wheel = future()
    wheel.requires.append("mpmath>=1.4")
    index.add(wheel, "cu139")
    answer = plan(*HOPPER)
    assert (chosen(answer), reasons(answer, "2.31.0+cu139")) == ("2.15.0+cu132", ["dependencies"])
    assert "Passing over torch 2.31.0+cu139: " in answer["notes"][-1]
    assert "mpmath" in plan(*HOPPER, "torch==2.31.0", status=3)["error"]["message"]


def test_missing_dependency_is_the_indexs_fault(plan, index):
    index.remove(r"^nvidia_cudnn_cu13-9\.26\.")
    message = plan(*HOPPER, status=4)["error"]["message"]
    assert "nvidia-cudnn-cu13==9.26.0.51" in message
    assert "ask for torch==2.14.1" in message


def test_companion_narrows_the_backend(plan):
    assert chosen(plan(*HOPPER, "torchvision==0.23.0")) == "2.8.0+cu128"
    assert chosen(plan(*HOPPER, "torchaudio==2.11.0")) == "2.14.1+cu130"
    assert chosen(plan(*HOPPER, "torchvision==0.29.1+cu126")) == "2.14.1+cu126"


def test_companions_range_does_not_read_every_torch_on_the_way(plan, index):
    assert chosen(plan(*HOPPER, "torchvision<0.21")) == "2.5.1+cu124"
    assert not index.requests(r"/torch-2\.(?!5\.1)")
    index.reset_log()
    assert (
        "ask for torchvision==" in plan(*HOPPER, "torchvision==9.9", status=3)["error"]["message"]
    )
    assert not index.requests(r"/torch-2\.(?!1[45])")


@pytest.mark.parametrize("clauses", ["", "==0.46.0", ">0.45,<0.47", "==0.46.*"])
def test_companion_that_the_records_lack(plan, index, clauses):
    index.add(torchvision_wheel(find_build("2.15.0", "cu132"), "0.46.0"), "cu132")
    assert packages(plan(*HOPPER, f"torchvision{clauses}"))["torchvision"] == "0.46.0+cu132"


def test_refusal_names_the_blocker(plan):
    assert "driver is too old" in plan("--gpu=12.0", "--driver=550", status=3)["error"]["message"]
    assert "nightly channel" in plan(*HOPPER, "--channel=nightly", status=4)["error"]["message"]


def test_old_torch_gets_the_numpy_that_its_metadata_forgot(plan):
    assert packages(plan(*HOPPER, "torch==2.2.2", "torchvision"))["numpy"] == "1.26.4"


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ([*HOPPER, "--platform=windows-x86_64"], "cu132-cp312-cp312-win_amd64.whl"),
        ([*HOPPER, "--platform=linux-aarch64"], "cu132-cp312-cp312-manylinux_2_28_aarch64.whl"),
        (["--platform=macos-arm64"], "2.15.0-cp312-cp312-macosx_14_0_arm64.whl"),
    ],
)
def test_another_platform(torchpick, words, ending):
    answer = torchpick("explain", "--json", "--python-version=3.12", *words).json
    assert packages(answer, "url")["torch"].endswith(ending)
    assert ("triton" in packages(answer)) == ("aarch64" in ending)
