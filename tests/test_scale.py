"""Ten times the files and links of a real torch install, in the memory promised to a real one."""

import json
import shutil
import tempfile
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from support.pages import JSON_TYPE
from support.releases import find_build
from support.runner import BINARY
from support.torch_wheels import torch_wheel

FILES = 175_000
LINKS = 40_000
PADDING = 400_000_000  # enough to fill the window of pieces


@pytest.fixture
def tmp_path():
    """In memory: some disks take minutes to delete this many files."""
    if shutil.disk_usage("/dev/shm").free < 6e9:
        pytest.skip("needs 6 GB in /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def large_torch(version: str):
    wheel = torch_wheel(find_build("2.15.0", "cpu", torch=version))
    wheel.stored, wheel.files["torch/padding"] = True, bytes(PADDING)
    for n in range(FILES):
        wheel.files[f"torch/include/ATen/ops/group_{n // 400}/operator_{n}_dispatch.h"] = f"{n}"
    return wheel


def long_page(index, name: str) -> bytes:
    with urlopen(Request(f"{index.general_url}/{name}/", headers={"Accept": JSON_TYPE})) as answer:
        page = json.load(answer)
    for n in range(LINKS):
        file = f"{name}-0.{n}-cp312-cp312-manylinux_2_17_x86_64.manylinux2014_x86_64.whl"
        url = f"{index.url}/packages/ab/cd/{'ef' * 30}/{file}"
        page["files"].append({**page["files"][0], "filename": file, "url": url})
    return json.dumps(page).encode()


# Only the release build, which the `real` stage uses, has a meaningful size.
@pytest.mark.real
def test_ten_times_the_files_and_links_fit_in_256_mb(torchpick, index, venv, shims):
    index.inject("/simple/filelock/", body=long_page(index, "filelock"))
    install = ["install", "--cpu", "--no-probe", "--python", venv.python]
    megabytes = {}

    def run(step: str, *words):
        result = torchpick.run("/usr/bin/time", "-f", "%M", BINARY, *words, timeout=600)
        megabytes[step] = int(result.stderr.split()[-1]) * 1024 // 10**6
        return result

    for version in "2.16.0", "2.16.1":
        index.add(large_torch(version), "cpu")
    run("cold", *install, "torch==2.16.0")
    run("switch", *install, "torch==2.16.1")
    run("doctor", "doctor", "--cpu", "--no-probe", "--python", venv.python)
    # Through the hard link this spoils the cache too, so the repair must download.
    (venv.site / "torch/include/ATen/ops/group_7/operator_2800_dispatch.h").write_text("spoilt")
    run("repair", *install, "--repair")
    torchpick(*install, "torch==2.16.0", env=shims.fail_at("rename", FILES), status=-9, timeout=600)
    assert "Undoing" in run("recovery", *install, "torch==2.16.0").stderr

    assert venv.installed()["torch"] == "2.16.0+cpu"
    assert sum(1 for _ in venv.site.glob("torch/include/ATen/ops/*/*")) == FILES
    print(megabytes)
    assert max(megabytes.values()) < 256
