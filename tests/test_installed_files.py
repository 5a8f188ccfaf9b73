"""What an install writes, what it removes, and where it may do either."""

from __future__ import annotations

import csv
import os
import shutil
import signal
import sysconfig

import pytest
from support.environments import BASE_PYTHON, PYTHON_NAME, Venv
from support.runner import BINARY
from support.wheels import Wheel

SHOW_PREFIX = "import sys\nprint(sys.prefix, sys.flags.ignore_environment, *sys.argv[1:])\n"


@pytest.fixture
def install(torchpick, venv):
    def run(*arguments, into=venv, **options):
        command = ["install", "--python", into.python, "--cpu", "--no-probe"]
        return torchpick(*command, *arguments, **options)

    return run


def publish(index, files, **fields) -> None:
    """As one of torch's dependencies."""
    index.add(Wheel("filelock", "99", files, **fields))


def add_rows(venv, *paths) -> None:
    with open(next(venv.site.glob("torch-*.dist-info/RECORD")), "a") as record:
        record.writelines(f"{path},,\n" for path in paths)


def test_data_folders(install, index, venv):
    places = {
        "purelib/pure.py": venv.site / "pure.py",
        "platlib/plat.py": venv.site / "plat.py",
        "scripts/tool": venv.bin / "tool",
        "headers/a.h": venv.path / "include/site" / PYTHON_NAME / "filelock/a.h",
        "data/share/a, b.txt": venv.path / "share/a, b.txt",
    }
    publish(index, {"{data}/" + name: name for name in places})
    install()
    assert {name: path.read_text() for name, path in places.items()} == {n: n for n in places}
    assert not list(venv.site.glob("*.data"))
    venv.assert_whole()


@pytest.mark.parametrize(
    "name",
    ["plain", "a space", "it's \"q\" '''", "$HOME `id` \\n $(id)", "x" * 150, "é", ".torchpick/v"],
    ids=["plain", "space", "quotes", "shell", "long", "accent", "named like the work folder"],
)
def test_scripts_run_in_any_folder(install, torchpick, index, make_venv, name):
    venv = make_venv(name)
    scripts = {
        "old": "#!python\n" + SHOW_PREFIX,
        "gui": "#!pythonw -E\r\n" + SHOW_PREFIX,
        "binary": b"\x7fELF\0#!python\n",
        "short": b"#",
    }
    files = {"{data}/scripts/" + name: text for name, text in scripts.items()}
    files["shown.py"] = f"class Main:\n    def run():\n        exec({SHOW_PREFIX!r})\n"
    publish(index, files, scripts={"point": "shown:Main.run"})
    install("torch==2.8.0", into=venv)
    install("torch==2.14.1", into=venv)
    for script, isolated in [("old", 0), ("gui", 1), ("point", 0)]:
        result = torchpick.run(venv.bin / script, "a  b", env={"PYTHONWARNINGS": "error"})
        assert result.output == f"{venv.path} {isolated} a  b\n"
    for script in ("binary", "short"):
        assert (venv.bin / script).read_bytes() == scripts[script]
    venv.assert_whole()


def test_modes_follow_the_umask(install, venv):
    install(umask=0o027)
    paths = ["torch/version.py", "torch/bin/torch_shm_manager", "torch", venv.bin / "torchrun"]
    assert [(venv.site / path).stat().st_mode & 0o7777 for path in paths] == [0o640] + [0o750] * 3


def test_bookkeeping(install, venv):
    install("torchvision")
    for info in venv.site.glob("*.dist-info"):
        paths = [row[0] for row in csv.reader((info / "RECORD").read_text().splitlines())]
        assert paths == sorted(set(paths))
        assert (info / "INSTALLER").read_text() == "torchpick\n"
        assert (info / "REQUESTED").exists() == info.name.startswith("torchvision-")
        assert not (info / "direct_url.json").exists()


@pytest.mark.parametrize("peer", ["pip", "uv"])
def test_pip_and_uv_list_check_and_uninstall(install, torchpick, venv, peer):
    run = getattr(torchpick, peer)
    install()
    listed = run(venv, "list", "--format", "json").json
    assert sorted(each["version"] for each in listed) == sorted(venv.installed().values())
    run(venv, "check")
    run(venv, "uninstall", *venv.installed(), *["-y"] * (peer == "pip"))
    assert not os.listdir(venv.site)
    assert not (venv.bin / "torchrun").exists() and not list(venv.path.rglob("isympy*"))


def test_bytecode_only_on_request_and_never_stale(install, index, venv):
    publish(index, {"for_python_2.py": "print 'no failure'\n"})
    install("torch==2.8.0")
    assert not list(venv.site.rglob("*.pyc"))
    install("torch==2.9.1", "--compile")
    assert len(list(venv.site.glob("torch/**/*.pyc"))) == len(list(venv.site.glob("torch/**/*.py")))
    install("torch==2.14.1")
    assert not list(venv.site.glob("torch/**/__pycache__"))


def test_old_files_are_never_written_into(install, venv, tmp_path):
    install("torch==2.8.0")
    os.link(venv.site / "torch/version.py", tmp_path / "loaded")
    install("torch==2.14.1")
    assert "2.8.0" in (tmp_path / "loaded").read_text()


def test_file_and_folder_change_places(install, index, venv, tmp_path):
    index.page_caching = "no-store"
    index.add(Wheel("filelock", "98", {"a": "", "b/c.py": ""}))
    install("--compile")
    publish(index, {"a/c.py": "", "b": ""})
    (tmp_path / "pin").write_text("filelock==99\n")
    assert "warning" not in install(env={"PIP_CONSTRAINT": tmp_path / "pin"}).stderr
    assert (venv.site / "a/c.py").is_file() and (venv.site / "b").is_file()
    venv.assert_whole()


def test_shared_path_goes_with_its_last_owner(torchpick, venv, index):
    index.add(Wheel("neighbour", "1", {"nvidia/__init__.py": ""}))
    torchpick.uv(venv, "install", "neighbour")
    for backend in ("cu126", "cu130"):
        torchpick("install", "--python", venv.python, "--backend", backend, "--no-probe")
        venv.assert_whole()
    assert not [name for name in venv.installed() if name.endswith("-cu12")]


def test_file_of_another_package_is_not_overwritten(install, torchpick, venv, index):
    index.add(Wheel("neighbour", "1", {"torch/version.py": "mine"}))
    torchpick.uv(venv, "install", "neighbour")
    before = venv.snapshot()
    assert "which the installed neighbour" in install(status=1).stderr
    assert venv.snapshot() == before


def test_two_wheels_that_disagree_on_a_file(install, index, venv):
    publish(index, {"torch/version.py": "mine"})
    assert "hold different files" in install(status=5).stderr
    assert not os.listdir(venv.site)


def test_file_without_an_owner_is_saved_before_it_is_replaced(install, venv):
    (venv.bin / "torchrun").write_text("mine")
    assert "which no installed package owns" in install().stderr
    saved = venv.path / ".torchpick-replaced"
    assert [path.read_text() for path in saved.rglob("torchrun")] == ["mine"]
    shutil.rmtree(saved)
    venv.assert_whole()


def test_record_cannot_delete_outside_the_environment(install, venv, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    names = ["absolute", "dotted", "linked", "through"]
    for name in names:
        (outside / name).touch()
    install("torch==2.8.0")
    (venv.site / "link").symlink_to(outside / "linked")
    (venv.site / "door").symlink_to(outside)
    add_rows(venv, outside / "absolute", "../../../../outside/dotted", "link", "door/through")
    add_rows(venv, "../../../bin/python", "../../../pyvenv.cfg", "sympy", ".", "..")
    assert "not the environment's to change" in install("torch==2.14.1").stderr
    assert sorted(os.listdir(outside)) == names
    assert venv.python.exists() and (venv.path / "pyvenv.cfg").exists()
    assert venv.problems() == [f"stray: lib/{PYTHON_NAME}/site-packages/door"]


def test_package_without_a_record_stops_the_install(install, venv):
    install("torch==2.8.0")
    next(venv.site.glob("torch-*.dist-info/RECORD")).unlink()
    before = venv.snapshot()
    assert "has no RECORD" in install("torch==2.14.1", status=1).stderr
    assert venv.snapshot() == before


@pytest.fixture
def system(torchpick, tmp_path) -> Venv:
    """A Python that is no virtual environment: a copy of the program, with a library of links."""
    system = Venv(tmp_path / "system")
    library = system.site.parent
    library.mkdir(parents=True)
    system.bin.mkdir()
    shutil.copy(BASE_PYTHON, system.python)
    for entry in os.scandir(sysconfig.get_path("stdlib")):
        if entry.name not in ("site-packages", "EXTERNALLY-MANAGED", "ensurepip"):
            (library / entry.name).symlink_to(entry.path)
    (library / "EXTERNALLY-MANAGED").write_text("[externally-managed]\nError=Use apt,\n please.\n")
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    assert torchpick.python(system, code).stdout.startswith(str(system.path))
    return system


@pytest.mark.parametrize("leave", ["--break-system-packages", "PIP_BREAK_SYSTEM_PACKAGES"])
def test_externally_managed(install, torchpick, system, leave):
    message = install(into=system, status=1).stderr
    assert "Use apt,\nplease." in message and "--break-system-packages" in message
    if leave.startswith("--"):
        install(leave, into=system)
    else:
        install(into=system, env={leave: "1"})
    torchpick.python(system, "import torch")


def test_pip_may_require_a_virtual_environment(install, system):
    env = {"PIP_REQUIRE_VIRTUALENV": "true"}
    result = install("--break-system-packages", into=system, env=env, status=1)
    assert "require a virtual environment" in result.stderr
    install(env=env)


def test_venv_from_a_managed_python_without_ensurepip(install, system, tmp_path):
    made = Venv(tmp_path / "a new/one")
    assert "has no pip" in install("--venv", made.path, into=system).stderr
    assert "torch" in made.installed()
    made.assert_whole()


def test_venv_that_a_kill_left_half_made(install, system, shims, tmp_path):
    made = Venv(tmp_path / "made")
    kill = shims.fail_at("unlink", 1, path=".torchpick-unfinished")
    install("--venv", made.path, into=system, env=kill, status=-signal.SIGKILL)
    assert "Creating" in install("--venv", made.path, into=system).stderr
    made.assert_whole()


def test_venv_is_not_left_by_a_failure_or_a_dry_run(install, system, tmp_path):
    install("--venv", tmp_path / "made", "--dry-run", into=system)
    install("--venv", tmp_path / "made", "torch==0.0", into=system, status=3)
    assert not (tmp_path / "made").exists()


def test_venv_spares_a_folder_that_is_in_use(install, torchpick):
    (torchpick.cwd / "mine").touch()
    assert "is not empty" in install("--venv", ".", status=2).stderr
    assert "is a file" in install("--venv", "mine", status=2).stderr
    assert os.listdir(torchpick.cwd) == ["mine"]


def test_free_space_is_checked_first(torchpick, index, venv):
    """site-packages is a real file system of 1 MiB, in a mount namespace of the test's own."""
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && { "$@"; echo "status $?"; ls -A "$0"; }'
    confined = ["unshare", "-rm", "sh", "-c", script, venv.site]
    if torchpick.run(*confined, "true", status=None).status:
        pytest.skip("no mount namespaces")
    publish(index, {}, padding=2 << 20)
    for options in ([], ["--no-cache"]):
        result = torchpick.run(
            *confined, BINARY, "install", "--python", venv.python, "--cpu", *options
        )
        assert "not enough space" in result.stderr
        assert result.stdout == "status 1\n"
