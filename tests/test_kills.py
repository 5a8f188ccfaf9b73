"""A switch from CUDA 12 to 13 is stopped at each step, and must end as the old or the new one.

By default each test takes a seeded share of its points. TORCHPICK_KILLS=all takes them all.
"""

from __future__ import annotations

import errno
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from support.environments import snapshot
from support.wheels import Wheel

EVERYTHING = os.environ.get("TORCHPICK_KILLS") == "all"
OLD = ("torch==2.8.0", "--backend", "cu128")
NEW = ("torch==2.14.1", "--backend", "cu130")
FIXTURES = Path(__file__).parent / "fixtures/formats"


def share(points, count: int) -> list:
    points = list(points)
    assert points
    if EVERYTHING:
        print(f"{len(points)} points")
        return points
    return sorted(random.Random(6).sample(points, min(count, len(points))))


class Switch:
    """An environment that holds OLD, and a cache that holds both builds."""

    def __init__(self, torchpick, venv, folder: Path) -> None:
        self.torchpick, self.venv, self.fail_at = torchpick, venv, torchpick.shims.fail_at
        self.saved, self.log = folder / "saved", folder / "steps"
        self.journal = venv.site / ".torchpick/journal"
        self.command = ["install", "--python", venv.python, "--no-probe"]
        torchpick(*self.command, *OLD)
        self.old = venv.snapshot()
        shutil.copytree(venv.path, self.saved, symlinks=True)
        self.run()
        venv.assert_whole()
        self.new = venv.snapshot()
        self.reset()

    def reset(self) -> None:
        shutil.rmtree(self.venv.path)
        shutil.copytree(self.saved, self.venv.path, symlinks=True)

    def run(self, *arguments, **options):
        return self.torchpick(*self.command, *NEW, *arguments, **options)

    def shim(self, *arguments, **options) -> dict:
        return self.fail_at(*arguments, path=self.venv.path, **options)

    def steps(self, groups="rename,link,mkdir,unlink,write") -> list[str]:
        self.run(env=self.shim(groups, log=self.log))
        self.reset()
        return self.log.read_text().splitlines()

    def kill_before_commit(self) -> None:
        self.run(env=self.fail_at("unlink", 1, path=self.journal), status=-signal.SIGKILL)

    def recover(self, **options):
        """An install that stops at its missing requirements file, and so does nothing else."""
        return self.torchpick(*self.command, "--offline", "--no-cache", "-r", "absent", **options)

    def state(self) -> str:
        now = snapshot(self.venv.path, ("__pycache__", ".lock", ".torchpick"))
        assert not self.journal.exists()
        assert now in (self.old, self.new), set(now.items()) ^ set(self.old.items())
        return "old" if now == self.old else "new"

    def finish(self, point) -> None:
        self.run()
        assert self.venv.snapshot() == self.new, point
        self.reset()


@pytest.fixture
def switch(torchpick, venv, tmp_path) -> Switch:
    return Switch(torchpick, venv, tmp_path)


def test_switch_leaves_nothing_of_cuda_12(switch, venv):
    assert "nvidia-nccl-cu12" in venv.installed()
    switch.run()
    assert "nvidia-nccl-cu13" in venv.installed()
    assert not [name for name in venv.installed() if name.endswith("-cu12")]
    assert b"NCCL for CUDA 13" in (venv.site / "nvidia/nccl/lib/libnccl.so.2").read_bytes()
    assert not (venv.site / "nvidia/__init__.py").exists()


def test_recovery_spares_what_pip_installed_after_the_kill(switch, torchpick, venv, index):
    index.add(Wheel("nvidia-extra", "1.0", {"nvidia/cu13/lib/libextra.so": "new"}), "simple")
    switch.kill_before_commit()
    torchpick.pip(venv, "install", "--no-deps", "nvidia-extra", "triton==3.6.0")
    switch.recover(status=2)
    installed = venv.installed()
    assert (installed["torch"], installed["triton"]) == ("2.8.0+cu128", "3.6.0")
    assert (venv.site / "nvidia/cu13/lib/libextra.so").read_text() == "new"
    assert len(list(venv.site.glob("triton-*"))) == 1
    venv.assert_whole()


def test_kill_at_each_step(switch):
    every = "rename,link,mkdir,unlink,write"
    for n in share(range(1, len(switch.steps()) + 1), 10):
        # Threads that race to make a folder change the count by a few.
        result = switch.run(env=switch.shim(every, n), status=None)
        assert result.status in (-signal.SIGKILL, 0), result
        switch.finish(n)


def test_kill_at_spread_points_with_an_empty_cache(switch, torchpick):
    every = "rename,link,mkdir,unlink,write"
    shutil.rmtree(torchpick.cache)
    switch.run(env=switch.fail_at(every, log=switch.log))
    count = len(switch.log.read_text().splitlines())
    switch.reset()
    for n in share((1 + i * count * 98 // 20000 for i in range(200)), 5):
        shutil.rmtree(torchpick.cache)
        switch.run(env=switch.fail_at(every, n), status=-signal.SIGKILL)
        switch.finish(n)


def test_recovery_needs_neither_network_nor_cache(switch):
    for n in share(range(1, len(switch.steps("rename")) + 1), 4):
        switch.run(env=switch.shim("rename", n), status=-signal.SIGKILL)
        switch.recover(status=2)
        assert switch.venv.snapshot() == switch.old, n


def test_kill_during_recovery(switch):
    every = "rename,mkdir,unlink"
    switch.kill_before_commit()
    switch.recover(env=switch.shim(every, log=switch.log), status=2)
    for n in share(range(1, len(switch.log.read_text().splitlines()) + 1), 5):
        switch.kill_before_commit()
        switch.recover(env=switch.shim(every, n), status=-signal.SIGKILL)
        switch.recover(status=2)
        assert switch.venv.snapshot() == switch.old, n


@pytest.mark.parametrize(
    ("groups", "code", "onward"),
    [
        ("rename,link,mkdir,write", errno.ENOSPC, True),
        ("rename", errno.EIO, False),
        ("unlink", errno.EIO, False),
    ],
    ids=["full disk", "failed rename", "failed removal"],
)
def test_failure_at_each_step(switch, groups, code, onward):
    for n in share(range(1, len(switch.steps(groups)) + 1), 4):
        result = switch.run(env=switch.shim(groups, n, errno=code, onward=onward), status=None)
        assert result.status in (0, 1), result
        if result.status and groups != "unlink":
            assert os.strerror(code) in result.stderr, result
        if groups == "unlink" and not result.status:
            # A folder that could not be removed stays, empty.
            assert not [p for p in switch.venv.problems() if not p.startswith("stray")]
            switch.reset()
            continue
        if switch.journal.exists():
            assert onward and "Run the command again" in result.stderr, result
        else:
            assert switch.state() == ("old" if result.status else "new"), n
        switch.finish(n)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_signal_rolls_back_at_once(switch, number):
    for n in share(range(1, len(switch.steps("rename")) + 1), 3):
        switch.run(env=switch.shim("rename", n, sig=number), status=-number)
        assert switch.venv.snapshot() == switch.old, n


def test_nothing_is_committed_before_the_probe_ends(switch, torchpick, venv):
    torchpick.use_gpus("9.0")
    command = ["install", "--python", venv.python, *NEW]
    process = torchpick.start(*command, env={"STANDIN_TORCH_FAULT": "mm=hang"})
    while not (venv.site / "torch-2.14.1+cu130.dist-info").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.terminate()
    torchpick.finish(process, status=-signal.SIGTERM)
    assert venv.snapshot() == switch.old


def test_doctor_and_probe_report_a_kill(switch, torchpick, venv):
    switch.kill_before_commit()
    for command in ("doctor", "probe"):
        result = torchpick(command, "--python", venv.python, "--cpu", status=6)
        assert "cut short" in result.output
    assert "cut short" in switch.run("--dry-run", status=6).stderr
    assert "Undoing" in switch.run().stderr


def test_leftovers_that_cannot_be_removed_stop_a_swap(switch, venv):
    """A stale mark would make the next rollback skip the new files."""
    mark = venv.site / ".torchpick/undone"
    mark.mkdir(parents=True)
    switch.run(env=switch.fail_at("unlink", 1, errno=errno.EIO, onward=True, path=mark), status=1)
    assert switch.state() == "old"


@pytest.fixture
def cut_short(venv):
    """An environment in which version 1 of `sample` was giving way to version 2."""
    shutil.copytree(FIXTURES / "journal-v1", venv.site / ".torchpick")
    (venv.site / "sample").mkdir()
    (venv.site / "sample/__init__.py").write_text("VERSION = 2\n")
    return venv.site / ".torchpick/journal"


def test_version_1_journal_opens(torchpick, venv, cut_short):
    torchpick("install", "--python", venv.python, "--cpu", "--offline", status=4)
    assert (venv.site / "sample/__init__.py").read_text() == "VERSION = 1\n"
    assert venv.installed() == {"sample": "1"}
    assert not cut_short.parent.exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"torchpick_journal": 2}', "newer torchpick"),
        ('{"torchpick_jour', "damaged"),
        ('{"torchpick_journal": 1, "moved_in": ["../../../../outside"]}', "no install changes"),
        ('{"torchpick_journal": 1, "moved_in": [".."]}', "no install changes"),
    ],
)
def test_unreadable_journal_changes_nothing(torchpick, venv, tmp_path, cut_short, text, words):
    outside = Wheel("outside", "1").write(tmp_path / "outside")
    cut_short.write_text(text)
    before = venv.snapshot()
    result = torchpick("install", "--python", venv.python, "--cpu", status=1)
    assert words in result.stderr
    assert venv.snapshot() == before and outside.exists()


@pytest.mark.real
def test_kills_on_real_wheels(torchpick, venv, real_index, shims):
    """Each run picks up after the last kill: in the download, the staging, the swap, the undo."""
    real_index("cu128", "cu130")
    command = ["install", "--python", venv.python, "--no-probe"]
    torchpick(*command, "--backend", "cu128", timeout=900)
    for groups, n, path in [
        ("write", 2000, torchpick.cache),
        ("link,write", 5000, venv.path),
        ("rename", 5000, venv.path),
        ("rename", 2000, venv.path),
        ("unlink", 1, venv.site / ".torchpick/journal"),
    ]:
        if groups == "unlink":
            torchpick(*command, "-r", "absent", status=2, timeout=900)
        env = shims.fail_at(groups, n, path=path)
        torchpick(*command, "--backend", "cu130", env=env, status=-signal.SIGKILL, timeout=900)
    torchpick(*command, "--backend", "cu130", timeout=900)
    assert not [name for name in venv.installed() if name.endswith("-cu12")]
    venv.assert_whole()
