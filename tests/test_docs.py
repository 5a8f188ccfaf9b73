"""Runs the `sh` blocks of the README and the manual, as printed, against the stand-ins."""

import os
import re
import shutil
import subprocess

import pytest
from support.environments import Venv
from support.runner import BINARY, REPOSITORY, UV
from support.world import pure_wheel

README = REPOSITORY / "README.md"


def blocks(page, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


PAGES = [README, *sorted(REPOSITORY.glob("docs/*.md"))]
FIRST_COMMAND = blocks(README)[0]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_commands_of_a_page_run_in_order(page, torchpick, index, make_venv, tmp_path):
    venv, programs = make_venv(pip=True), tmp_path / "programs"
    programs.mkdir()
    (programs / "torchpick").symlink_to(BINARY)
    (programs / "uv").symlink_to(UV)
    index.add(pure_wheel("sentence-transformers", "5.0", ["torch>=2"]), "simple")
    (torchpick.cwd / "requirements.txt").write_text("torchvision\nsentence-transformers\n")
    torchpick.use_gpus("NVIDIA H100:9.0", driver="580.95.05")
    env = {"PATH": f"{venv.bin}:{programs}:/usr/bin:/bin", "VIRTUAL_ENV": venv.path}
    for block in blocks(page):
        if block != FIRST_COMMAND:
            torchpick.run("sh", "-ex", "-c", block, env=torchpick.peer_env(env), timeout=300)


def test_the_readme_shows_what_explain_prints(torchpick):
    command = blocks(README)[1].splitlines()[-1].replace("torchpick", str(BINARY), 1)
    printed = torchpick.run("sh", "-c", command, env={"TORCHPICK_TORCH_INDEX": None}).stdout
    assert "--offline" in command and printed in blocks(README, "text")


def test_links_between_pages_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert broken == []


@pytest.mark.system
def test_the_first_command_works_in_a_container_without_a_gpu(torchpick, sysroot):
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=REPOSITORY, text=True)
    for name in filter(None, tracked.split("\0")):
        os.makedirs((torchpick.cwd / name).parent, exist_ok=True)
        shutil.copy(REPOSITORY / name, torchpick.cwd / name)
    sysroot.mark_container()
    result = torchpick.run("sh", "-ec", FIRST_COMMAND, timeout=900)
    assert "passed" in result.stdout
    assert Venv(torchpick.cwd / ".venv").installed()["torch"] == "2.15.0+cpu"
