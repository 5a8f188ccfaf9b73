"""The cache in every state, and installs that run together."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from support.environments import Venv, snapshot
from support.runner import BINARY, UV
from support.system import build_step, require_namespaces, require_tools
from support.wheels import Wheel

FIXTURES = Path(__file__).parent / "fixtures/formats"
# Root ignores permissions until it gives up the right to.
OBEY_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def command(venv) -> list:
    return ["install", "--python", venv.python, "--backend", "cu130", "--no-probe"]


def wait_for(process, words: str) -> None:
    deadline = threading.Timer(60, process.kill)
    deadline.start()
    is_said = any(words in line for line in process.stderr)
    deadline.cancel()
    assert is_said


@pytest.fixture
def install(torchpick, make_venv):
    """Each call fills a new environment, and asserts that it is whole."""
    made = []

    def run(*arguments, **options):
        made.append(venv := make_venv(f"venv{len(made)}"))
        run.result = torchpick(*command(venv), *arguments, **options)
        assert "torch" in venv.installed()
        venv.assert_whole()
        return venv

    return run


def test_second_install_needs_no_network(install, index):
    first = install()
    index.reset_log()
    assert install().installed() == install("--offline").installed() == first.installed()
    assert not index.requests(r"\.whl")


@pytest.fixture
def xfs(tmp_path):
    require_namespaces()
    require_tools("mkfs.xfs")
    image, folder = tmp_path / "xfs.img", tmp_path / "xfs"
    folder.mkdir()
    build_step("truncate", "--size=400M", image)
    build_step("mkfs.xfs", "-m", "reflink=1", image)
    if subprocess.run(["mount", "-o", "loop", image, folder]).returncode:
        pytest.skip("this machine cannot mount an image")
    yield folder
    build_step("umount", folder)


@pytest.mark.system
def test_reflinks_share_blocks_but_not_edits(torchpick, index, xfs):
    size = 40_000_000
    index.add(Wheel("filelock", "99", {"filelock.py": "one"}, padding=size, stored=True))
    first, second = (Venv(xfs / name).create() for name in ("first", "second"))
    cache = {"XDG_CACHE_HOME": str(xfs / "cache")}
    torchpick(*command(first), env=cache)
    first.assert_whole()
    (first.site / "filelock.py").write_text("two")
    os.sync()
    used = shutil.disk_usage(xfs).used
    torchpick(*command(second), "--offline", env=cache)
    second.assert_whole()
    assert (second.site / "filelock.py").read_text() == "one"
    assert (second.site / "filelock/padding.bin").stat().st_nlink == 1
    assert shutil.disk_usage(xfs).used - used < size / 2


@pytest.mark.parametrize(
    "hook",
    [
        "import sys; sys.stdout.write('no end of line')",
        "import sys, codecs; sys.stdout = codecs.getwriter('utf-8')(sys.stdout.buffer)",
        "import atexit; atexit.register(print, 'goodbye')",
    ],
    ids=["prints", "wraps stdout", "prints at exit"],
)
def test_start_up_hooks_and_odd_paths(torchpick, make_venv, hook):
    venv = make_venv('quote " backslash \\ é')
    (venv.site / "hook.pth").write_text(hook + "\n")
    for _ in "asked", "recalled":
        answer = torchpick(*command(venv), "--dry-run", "--json").json
        assert answer["python"] == str(venv.python)


def test_same_name_with_other_content_is_another_entry(install, index):
    for text in ("one", "two"):
        index.add(Wheel("filelock", "3.32.3", {"filelock.py": text}), sha256="", host="pages")
        index.page_caching = "no-store"
        assert (install().site / "filelock.py").read_text() == text


@pytest.mark.parametrize("harm", ["edit", "remove", "mode", "manifest"])
def test_altered_entry_is_fetched_again(install, torchpick, harm):
    install()
    path = next(torchpick.cache.glob("wheels-v1/*/files/torch/version.py"))
    if harm == "edit":
        path.write_text(path.read_text().swapcase())
        os.utime(path, (1, 1))
    elif harm == "remove":
        path.unlink()
    elif harm == "mode":
        path.chmod(0o755)
    else:
        os.truncate(path.parents[2] / "manifest", 100)
    assert not os.access(install().site / "torch/version.py", os.X_OK)
    install("--offline")


def test_notes_cut_short_are_misses(install, torchpick):
    install()
    for path in torchpick.cache.glob("notes-v1/*"):
        os.truncate(path, path.stat().st_size // 2)
    install()


@pytest.mark.parametrize("kind", ["no home", "--no-cache", "a file"])
def test_absent_cache(install, torchpick, kind):
    if kind == "a file":
        torchpick.cache.parent.touch()
    env = {"HOME": None, "XDG_CACHE_HOME": None} if kind == "no home" else {}
    install(*[kind] * (kind == "--no-cache"), env=env)
    assert not torchpick.cache.exists()


def test_read_only_cache(install, torchpick, venv, index):
    install()
    before = snapshot(torchpick.cache)
    folders = [torchpick.cache, *(p for p in torchpick.cache.rglob("*") if p.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    index.reset_log()
    try:
        torchpick.run(*OBEY_PERMISSIONS, BINARY, *command(venv), "torchvision")
    finally:
        for folder in folders:
            folder.chmod(0o755)
    venv.assert_whole()
    assert index.requests(r"/torchvision-.*\.whl$") and not index.requests(r"/torch-.*\.whl$")
    assert snapshot(torchpick.cache) == before


@pytest.mark.parametrize("n", [1, 60])
@pytest.mark.parametrize("ranges", ["", "ignore"])
def test_full_cache(install, torchpick, index, shims, n, ranges):
    index.inject(r"\.whl$", range=ranges)
    index.add(Wheel("filelock", "3.32.3", padding=100_000))
    full = shims.fail_at("write,mkdir", n, errno=errno.ENOSPC, onward=True, path=torchpick.cache)
    install(env=full)
    install()


def test_cache_on_another_file_system(install, tmp_path):
    if os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        venv = install(env={"XDG_CACHE_HOME": folder})
        assert list(Path(folder).glob("torchpick/wheels-v1/*"))
    assert os.access(venv.site / "torch/bin/torch_shm_manager", os.X_OK)


def test_version_1_entry_opens(install, torchpick, index):
    """The index's hash is the entry's name, and its file cannot be had."""
    shutil.copytree(FIXTURES / "cache-v1", torchpick.cache)
    (entry,) = torchpick.cache.glob("wheels-v1/*")
    for path in entry.rglob("*"):
        os.utime(path, (1_800_000_000, 1_800_000_000))  # as in the manifest; git keeps no times
    index.add(Wheel("filelock", "99"), sha256=entry.name)
    index.inject(r"/filelock-.*\.whl$", status=404)
    assert (install().site / "filelock.py").read_text() == "FROM_THE_FIXTURE = True\n"


def test_dir_size_prune_and_clean(install, torchpick):
    def cache(verb):
        return torchpick("cache", verb, "--json").json

    assert torchpick("cache", "dir").stdout == f"{torchpick.cache}\n"
    assert cache("size")["bytes"] == cache("clean")["removed_bytes"] == 0
    venv = install()
    size = cache("size")["bytes"]
    assert size == sum(p.stat().st_size for p in torchpick.cache.rglob("*") if p.is_file())
    unused, *used = sorted(torchpick.cache.glob("wheels-v1/*"))
    os.utime(unused, (1, 1))
    for name in ("drafts-v1/left", "wheels-v2/newer", "mine/kept"):
        (torchpick.cache / name).mkdir(parents=True)
    assert cache("prune")["removed_bytes"] == size - cache("size")["bytes"] > 0
    assert sorted(torchpick.cache.glob("wheels-v1/*")) == used
    assert (torchpick.cache / "wheels-v2/newer").exists()
    assert not (torchpick.cache / "drafts-v1").exists()
    cache("clean")
    assert sorted(os.listdir(torchpick.cache)) == [".lock", "CACHEDIR.TAG", "mine"]
    venv.assert_whole()
    torchpick("cache", "purge", status=2)


@pytest.mark.parametrize("verb", ["prune", "clean"])
def test_sweep_waits_for_an_install(torchpick, venv, shims, verb):
    pause = shims.fail_at("rename", 1, sig=signal.SIGSTOP, path="wheels-v1")
    installing = torchpick.start(*command(venv), env=pause)
    os.waitpid(installing.pid, os.WUNTRACED)
    sweeping = torchpick.start("cache", verb)
    wait_for(sweeping, "Waiting for another torchpick")
    torchpick("cache", "size")
    installing.send_signal(signal.SIGCONT)
    torchpick.finish(installing)
    torchpick.finish(sweeping)
    venv.assert_whole()


def test_install_waits_for_the_lock_of_uv(torchpick, venv):
    with open(venv.path / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = torchpick.start(*command(venv))
        wait_for(process, "Waiting for another installer")
        assert not venv.installed()
    torchpick.finish(process)
    venv.assert_whole()


def test_uv_waits_for_an_install(torchpick, venv, shims):
    pause = shims.fail_at("rename", 3, sig=signal.SIGSTOP, path=venv.site)
    installing = torchpick.start(*command(venv), env=pause)
    os.waitpid(installing.pid, os.WUNTRACED)
    uv = torchpick.spawn(
        [UV, "pip", "install", "-v", "--python", venv.python, "unrelated"],
        env=torchpick.peer_env({}),
    )
    wait_for(uv, "Waiting to acquire")
    installing.send_signal(signal.SIGCONT)
    torchpick.finish(installing)
    torchpick.finish(uv)
    assert {"torch", "unrelated"} <= set(venv.installed())
    venv.assert_whole()


@pytest.mark.threads
def test_eight_installs_into_one_environment(torchpick, venv):
    backends = ["cu126", "cu130"] * 4
    processes = [torchpick.start(*command(venv), "--backend", each) for each in backends]
    for process in processes:
        torchpick.finish(process, timeout=300)
    venv.assert_whole()
    assert len([name for name in venv.installed() if name.startswith("nvidia-nccl")]) == 1


@pytest.mark.threads
def test_eight_installs_into_eight_environments(torchpick, make_venv):
    venvs = [make_venv(f"venv{n}") for n in range(8)]
    for process in [torchpick.start(*command(venv)) for venv in venvs]:
        torchpick.finish(process, timeout=300)
    for venv in venvs:
        venv.assert_whole()
        assert len(venv.installed()) == len(os.listdir(torchpick.cache / "wheels-v1"))
    assert not os.listdir(torchpick.cache / "drafts-v1")


@pytest.mark.threads
def test_eight_installs_make_one_environment(torchpick, tmp_path):
    venv = Venv(tmp_path / "made")
    arguments = ["install", "--venv", venv.path, "--cpu", "--no-probe"]
    results = [
        torchpick.finish(process, timeout=300)
        for process in [torchpick.start(*arguments) for _ in range(8)]
    ]
    assert sum("Creating a virtual environment" in result.stderr for result in results) == 1
    assert sum("Installed torch" in result.stdout for result in results) == 1
    # A distributor may have patched the pip that its Python brings.
    assert not [problem for problem in venv.problems() if "/pip/" not in problem]


def test_a_stale_page_fails_only_once(torchpick, index, venv):
    torchpick(*command(venv), "--dry-run")
    name = index.wheel_path(r"filelock-3\.32").name
    index.remove("filelock", "simple")
    index.add(Wheel("filelock", name.split("-")[1], {"filelock.py": "republished"}), "simple")
    assert "but the index says" in torchpick(*command(venv), status=5).stderr
    torchpick(*command(venv))
    assert "republished" in (venv.site / "filelock.py").read_text()
