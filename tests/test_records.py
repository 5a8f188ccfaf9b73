"""The tables in data/, and the scripts that compile and maintain them."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
OBSERVED = [
    json.loads(line)
    for line in (ROOT / "tests/fixtures/observed-kernels.jsonl").read_text().splitlines()
]


def script(name: str, *args: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", str(ROOT / "scripts" / f"{name}.py"), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def compiled(data: Path, table: str, **wanted: str) -> list[dict[str, str]]:
    """The matching records of one table, read back from the generated C."""
    output = data.parent / "records.c"
    result = script("compile_records", data, output)
    assert result.returncode == 0, result.stderr
    body = output.read_text().split(f" {table}_items[] = {{\n")[1].split("\n};")[0]
    records = [
        {name: text or bare for name, text, bare in re.findall(r'\.(\w+) = (?:"(.*?)"|(\w+))', row)}
        for row in body.splitlines()
    ]
    return [record for record in records if wanted.items() <= record.items()]


@pytest.fixture
def data(tmp_path: Path) -> Path:
    return Path(shutil.copytree(ROOT / "data", tmp_path / "data"))


def test_records_agree_with_observed_wheels(data: Path) -> None:
    builds = compiled(data, "build")
    for seen in OBSERVED:
        if seen["torch"] == "1.11.0":  # older than the records
            continue
        systems = ["linux", "windows"] if seen["os"] == "unknown" else [seen["os"]]
        kernels = [
            set(build["kernels"].split())
            for build in builds
            if f"{build['torch']}.".startswith(f"{seen['torch']}.")
            and build["backend"] == seen["backend"]
            and build["platform"] in [f"{system}-{seen['arch']}" for system in systems]
        ]
        assert set(seen["arch_list"]) in kernels, seen


def test_builds_are_newest_first_and_differ_by_patch(data: Path) -> None:
    builds = compiled(data, "build")
    versions = [tuple(map(int, build["torch"].split("."))) for build in builds]
    assert versions == sorted(versions, reverse=True)
    with_cu129 = {build["torch"] for build in builds if build["backend"] == "cu129"}
    assert "2.12.1" in with_cu129
    assert "2.12.0" not in with_cu129


def test_companions_are_newest_first_and_name_only_their_torchs_backends(data: Path) -> None:
    audio = compiled(data, "companion", torch="2.12.0", name="torchaudio")
    assert [record["version"] for record in audio] == ["2.11.1", "2.11.0"]
    assert audio[1]["absent_from"] == "cu132"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_output_is_strict_c(data: Path, compiler: str) -> None:
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    with (data / "signatures.tsv").open("a") as file:
        file.write('a "quote", \\ and ??/\todd\tbuild\tcause\tfix\tinferred\n')
    compiled(data, "signature")
    flags = ["-std=c17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    subprocess.run([compiler, *flags, f"-I{data}", str(data.parent / "records.c")], check=True)


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        ("builds", "1.0.0|cpu|linux-x86_64", "3 cells"),
        ("builds", "1.0|cpu|macos-arm64|-|-|3.7-3.8|-|-|wheel", "bad torch"),
        ("builds", "1.0.0|cuda|macos-arm64|-|-|3.7-3.8|-|-|wheel", "bad backends"),
        ("builds", "1.0.0|cpu|solaris|-|-|3.7-3.8|-|-|wheel", "bad platforms"),
        ("builds", "1.0.0|cpu|macos-arm64|-|-|3.8-3.7|-|-|wheel", "backwards"),
        ("builds", "1.0.0|cpu|linux-x86_64|-|-|3.7-3.8|-|-|wheel", "needs glibc"),
        ("builds", "1.0.0|cpu|macos-arm64|-|-|3.7-3.8|-|-|wheel", "no default"),
        ("builds", "9.0.0|cpu|macos-arm64|-|-|3.7-3.8|-|-|wheel", "newest torch"),
        ("builds", "1.12.0|cpu|macos-arm64|-|-|3.7-3.8|-|-|wheel", "duplicate"),
        ("builds", "1.12.0|cu118|linux-x86_64|-|-|3.7-3.8|2.17|-|wheel", "needs kernels"),
        ("builds", "1.12.0|cu990|linux-x86_64|70|-|3.7-3.8|2.17|-|wheel", "families.tsv"),
        ("builds", "1.12.0|cu118|linux-x86_64|70|-|3.7-3.8|2.17|default|wheel", "is cu102"),
        ("companions", "1.0.0|torchvision|0.2.0|-|yes|wheel", "not in builds.tsv"),
        ("companions", "2.8.0|torchvision|0.2.0|cu118|yes|wheel", "has cu118"),
        ("companions", "2.8.0|torchvision|0.2.0|-|true|wheel", "bad same_cuda_minor"),
        ("families", "9|384|384|inferred", "must be above"),
        ("cudnn", "99|9.0|7.5|inferred", "min_capability"),
        ("gpus", "New|8.6|-|hearsay", "not in sources.tsv"),
        ("gpus", "New|4.0|-|inferred", "not in capabilities.tsv"),
        ("gpus", "New|8.6|2330|inferred", "another capability"),
        ("gpus", "h 100|9.0|-|inferred", "duplicate"),
        ("pci-ranges", "2000|2fff|8.0|inferred", "overlap"),
        ("driver-errors", "1000|NEW|a cause.|a fix|inferred", "bad cause"),
        ("signatures", "undefined symbol: x|new|install|cause|fix|inferred", "never win"),
        ("signatures", "two  spaces|new|install|cause|fix|inferred", "single spaces"),
        ("signatures", "new|new|user|cause|fix|inferred", "bad blame"),
    ],
)
def test_bad_row_is_refused_with_its_place(data: Path, table: str, row: str, message: str) -> None:
    path = data / f"{table}.tsv"
    lines = [*path.read_text().splitlines(), row.replace("|", "\t")]
    path.write_text("\n".join(lines) + "\n")
    result = script("compile_records", data, data / "out.c")
    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:{len(lines)}: ")
    assert message in result.stderr
    assert not (data / "out.c").exists()


def make_wheel(path: Path, metadata: str, backend: str = "", codes: str = "") -> Path:
    name, version = path.name.split("-")[:2]
    flags = ";".join(f"-gencode;arch=compute_0,code={code}" for code in codes.split())
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}/version.py", f"__version__ = '{version}+{backend}'\n")
        wheel.writestr(
            "torch/include/ATen/cuda/CUDAConfig.h", f'#define NVCC_FLAGS_EXTRA "{flags}"'
        )
    return path


def test_add_release_records_a_new_release(data: Path, tmp_path: Path) -> None:
    metadata = (
        "Requires-Python: >=3.12\nClassifier: Programming Language :: Python :: 3.16\n"
        'Requires-Dist: nvidia-cudnn-cu13==9.40.0.1; platform_system == "Linux"\n'
    )
    names = ["9.0.0-cp312-cp312-manylinux_2_34_x86_64", "9.0.0+cu134-cp312-cp312-win_amd64"]
    wheels = [
        make_wheel(tmp_path / f"torch-{name}.whl", metadata, "cu134", "sm_120 sm_90a compute_120")
        for name in names
    ]
    vision = tmp_path / "torchvision-5.0.0-py3-none-win_amd64.whl"
    wheels.append(make_wheel(vision, "Requires-Dist: torch (>=9.0)\n"))
    before = compiled(data, "build")
    assert script("add_release", "--data", data, *wheels).returncode == 0

    linux, windows, *rest = compiled(data, "build")
    assert rest == before
    assert linux["kernels"] == windows["kernels"] == "sm_90a sm_120 compute_120"
    assert (linux["python_min"], linux["python_max"], linux["glibc"]) == ("12", "16", "34")
    assert (linux["cudnn"], windows["cudnn"]) == ("9.40.0.1", "")
    assert (linux["on_general_index"], windows["on_general_index"]) == ("true", "false")
    assert linux["is_default"] == windows["is_default"] == "true"
    assert [c["torch"] for c in compiled(data, "companion", version="5.0.0")] == ["9.0.0"]


def test_add_release_updates_one_patch_version(data: Path, tmp_path: Path) -> None:
    path = tmp_path / "torch-2.7.1+cu128-cp312-cp312-win_amd64.whl"
    assert script("add_release", "--data", data, make_wheel(path, "", "", "sm_90")).returncode == 0
    builds = compiled(data, "build", backend="cu128", platform="windows-x86_64")
    assert [build["torch"] for build in builds if build["kernels"] == "sm_90"] == ["2.7.1"]


@pytest.mark.parametrize(
    ("name", "codes", "message"),
    [
        ("torch-9.0.0+cu990-cp312-cp312-win_amd64.whl", "sm_90", "toolkits.tsv"),
        ("torch-9.0.0+cu134-cp312-cp312-win_amd64.whl", "", "no kernels"),
        ("torch-9.0.0.dev1+cu134-cp312-cp312-win_amd64.whl", "sm_90", "released wheel"),
        ("torchaudio-9.0.0-py3-none-win_amd64.whl", "", "which torch"),
    ],
)
def test_add_release_writes_nothing_on_error(
    data: Path, name: str, codes: str, message: str
) -> None:
    result = script("add_release", "--data", data, make_wheel(data.parent / name, "", "", codes))
    assert result.returncode == 1
    assert message in result.stderr
    assert (data / "builds.tsv").read_text() == (ROOT / "data/builds.tsv").read_text()


def published(folder: Path, **changes: str) -> Path:
    record = {
        "torch_version": "2.11",
        "cuda_build": "CUDA 12.6",
        "cudnn_version": "9.10.2.21",
        "python_versions": ">=3.10, <=(3.14, 3.14t experimental)",
        "arch_list_base": 'TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6;9.0;10.0"',
        "arch_list_build": 'TORCH_CUDA_ARCH_LIST="5.0;6.0;7.0;${TORCH_CUDA_ARCH_LIST//10.0/}"',
        "windows_gpu_architectures": "5.0;6.0;6.1;7.0;7.5;8.0;8.6;9.0",
    }
    path = folder / "published.jsonl"
    path.write_text(json.dumps({**record, **changes}) + "\n")
    return path


def test_import_reads_shell_text(tmp_path: Path) -> None:
    rows = script("import_records", published(tmp_path)).stdout
    assert "2.11.0\tcu126\tlinux-x86_64\t50 60 70 75 80 86 90\t9.10.2.21\t3.10-3.14\t" in rows
    assert "2.11.0\tcu126\twindows-x86_64\t50 60 61 70 75 80 86 90\t-\t" in rows


def test_import_applies_corrections(tmp_path: Path) -> None:
    path = published(tmp_path, cuda_build="CUDA 12.8", cudnn_version="9.17.1.4")
    assert "\t9.19.0.56\t" in script("import_records", path).stdout


def test_import_check_names_a_difference(tmp_path: Path) -> None:
    assert script("import_records", "--check", published(tmp_path)).returncode == 0
    result = script("import_records", "--check", published(tmp_path, cudnn_version="9.9.9.9"))
    assert result.returncode == 1
    assert "2.11.0+cu126 on linux-x86_64: cudnn" in result.stdout


def test_import_refuses_a_bad_line(tmp_path: Path) -> None:
    path = published(tmp_path, cuda_build="none")
    result = script("import_records", path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:1: ")
