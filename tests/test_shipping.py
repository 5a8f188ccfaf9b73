"""Every way to get torchpick gives one that does its main job, away from the checkout."""

from __future__ import annotations

import os
import re
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from support.dockerfile import Image
from support.environments import Venv
from support.runner import BINARY, PIP, REPOSITORY, UV
from support.system import Root, build_step, debian_mirror, require_namespaces, require_tools

PASCAL = "NVIDIA GeForce GTX 1060:6.1"
DOCKERFILE = REPOSITORY / "examples/Dockerfile"
PRINT_VERSION = ("-c", "import torch; print(torch.__version__)")
INSTALLED_FILES = [
    "bin/torchpick",
    "share/bash-completion/completions/torchpick",
    "share/doc/torchpick/LICENSE",
    "share/fish/vendor_completions.d/torchpick.fish",
    "share/man/man1/torchpick.1",
    "share/zsh/site-functions/_torchpick",
]


def assert_complete(prefix: Path) -> None:
    assert all((prefix / name).stat().st_size > 500 for name in INSTALLED_FILES)


def assert_does_its_job(torchpick, prefix: Path) -> None:
    assert_complete(prefix)
    torchpick.use_gpus(PASCAL)
    program = prefix / "bin/torchpick"
    torchpick.run(program, "install", "--venv", "made")
    made = Venv(torchpick.cwd / "made")
    assert made.installed()["torch"] == "2.14.1+cu126"
    assert torchpick.run(program, "doctor", "--venv", "made", "--json").json["ok"]


@pytest.fixture(scope="session")
def release(made_once) -> Path:
    """The folder of scripts/release's output, with its archive unpacked as `unpacked`."""
    require_tools("micromamba", "nasm", "dpkg-source", "scdoc")
    debian_mirror()

    def make(folder: Path) -> None:
        work = os.environ.get("TORCHPICK_RELEASE_WORK", folder / "work")
        build_step("nice", REPOSITORY / "scripts/release", folder, work)
        shutil.rmtree(folder / "work", ignore_errors=True)
        (archive,) = folder.glob("*.tar.gz")
        with tarfile.open(archive) as opened:
            opened.extractall(folder)
        (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "unpacked")

    return made_once("release", make)


@pytest.fixture
def root(made_once, tmp_path):
    """A fresh copy of Debian's smallest system, with Python."""
    require_namespaces()
    require_tools("debootstrap")
    bare = made_once("debian", lambda folder: Root(folder).bootstrap())
    yield Root(bare).copy(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


def test_cmake_install(torchpick, tmp_path):
    require_tools("scdoc")
    if not (BINARY.parent / "cmake_install.cmake").exists():
        pytest.skip("TORCHPICK_BINARY is not in a build folder")
    build_step("cmake", "--install", BINARY.parent, "--prefix", tmp_path / "a prefix")
    assert_does_its_job(torchpick, tmp_path / "a prefix")


@pytest.mark.system
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_install_from_a_git_url(torchpick, make_venv, tmp_path, installer):
    require_tools("git", "scdoc")
    clone, tool = tmp_path / "repository", make_venv("tool")
    shutil.copytree(REPOSITORY, clone, ignore=unshipped)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        build_step("git", "-C", clone, *words)
    command = (
        [*PIP, "--python", tool.python, "install", "--no-cache-dir"]
        if installer == "pip"
        else [UV, "pip", "install", "--no-cache", "--python", tool.python]
    )
    build_step("nice", *command, f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    assert_does_its_job(torchpick, tool.path)


def unshipped(folder: str, names: list[str]) -> list[str]:
    top = Path(folder) == REPOSITORY
    return [name for name in names if top and re.match(r"build|dist$|shared$|\.(?!gitig)", name)]


@pytest.mark.system
def test_the_release_wheel(torchpick, release, make_venv):
    (wheel,) = release.glob("torchpick-*-py3-none-manylinux_2_28_x86_64.whl")
    tool = make_venv("tool")
    torchpick.pip(tool, "install", "--no-index", wheel)
    assert_does_its_job(torchpick, tool.path)
    licences = (tool.path / "share/doc/torchpick/THIRD-PARTY-LICENSES").read_text()
    for name in ("cjson", "curl", "libarchive", "libisal", "libopenssl", "zlib"):
        assert re.search(rf"^======== {name}.*\n\n[^=]{{500}}", licences, re.M), name


@pytest.mark.system
def test_the_release_binary_needs_only_an_old_glibc(release):
    assert_complete(release / "unpacked")
    binary = release / "unpacked/bin/torchpick"
    described = build_step("readelf", "--dynamic", "--version-info", binary)
    needed = set(re.findall(r"NEEDED.*\[([\w-]+)\.so", described))
    assert needed <= {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x86-64"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", described))) <= 28
    assert "PATH" not in described
    # Without its assembly, OpenSSL hashes several times more slowly.
    assert b"SHA256 block transform for x86_64" in binary.read_bytes()
    assert b"/nonexistent/ssl" in binary.read_bytes()


@pytest.mark.system
def test_the_release_binary_in_a_bare_root(
    torchpick, release, root, shims, make_index, certificates
):
    assert not list(root.path.glob("usr/lib/*/libcurl*"))
    shutil.copy(release / "unpacked/bin/torchpick", root.path / "usr/local/bin")
    index = make_index(tls=certificates.server_context())
    env = {"HOME": "/root", **root.add_driver(shims, PASCAL)}
    indexes = ("--torch-index", index.torch_url, "--index-url", index.general_url)
    install = root.command("torchpick", "install", "--venv", "/opt/venv", *indexes, env=env)
    store = root.path / "etc/ssl/certs/ca-certificates.crt"
    store.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(certificates.other_ca, store)
    assert "certificate" in torchpick.run(*install, status=4).stderr
    shutil.copy(certificates.ca, store)
    assert "GTX 1060" in torchpick.run(*install).stdout
    version = torchpick.run(*root.command("/opt/venv/bin/python", *PRINT_VERSION, env=env))
    assert version.stdout == "2.14.1+cu126\n"


@pytest.fixture
def image(torchpick, release, root, tmp_path) -> Image:
    return Image(root, torchpick, release / "unpacked/bin", tmp_path / "caches")


def build(image: Image, index, status=0, **arguments: str):
    indexes = {"TORCHPICK_TORCH_INDEX": index.torch_url, "TORCHPICK_INDEX_URL": index.general_url}
    result = image.build(DOCKERFILE, **indexes, **arguments)
    assert result.status == status, str(result)
    return result


@pytest.mark.system
@pytest.mark.parametrize("user", ["0", "1000"])
def test_the_dockerfile_for_a_gpu(image, index, shims, user):
    arguments = {"USER_ID": user, "TORCHPICK_GPU": "7.5+", "TORCHPICK_DRIVER": "580"}
    build(image, index, **arguments)
    inside = image.root.path
    libraries = list(inside.glob("opt/venv/**/site-packages/**/*.so*"))
    names = {"libtorch_cuda.so", "libcudnn.so.9"}
    copies = Counter(name for *_, files in os.walk(inside) for name in names & set(files))
    assert copies == dict.fromkeys(names, 1)
    assert {path.stat().st_uid for path in libraries} == {int(user)}
    assert not list(inside.glob("cache/*")) + list(inside.glob("home/app/.cache/*"))

    start = ("python", *PRINT_VERSION)
    assert "--gpus all" in image.run(*start, status=6).stderr
    version = image.run(*start, env={"TORCHPICK_OR_CPU": "1"}).stdout
    assert re.fullmatch(r"2\.\d+\.\d+\+cu13\d\n", version)
    assert image.run(*start, env=image.root.add_driver(shims, "8.9")).stdout == version
    assert not image.run(*start, env=image.root.add_driver(shims, PASCAL), status=6).stdout

    shutil.rmtree(inside / "opt/venv")
    index.reset_log()
    build(image, index, **arguments)
    assert not index.requests(r"/torch-.*\.whl$")


@pytest.mark.system
def test_the_dockerfile_needs_a_target(image, index):
    assert "--gpu" in build(image, index, status=3).stderr
    build(image, index, TORCHPICK_CPU="1")
    assert image.run("python", *PRINT_VERSION).stdout.endswith("+cpu\n")
