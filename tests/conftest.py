"""Fixtures of the black-box tests. support/__init__.py explains how to use them."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.catalog import Catalog, real_catalog
from support.environments import Venv
from support.index import Index
from support.runner import REPOSITORY, Runner
from support.shims import Shims
from support.sysroot import Sysroot
from support.tls import Certificates
from support.world import build_world

REAL_BACKENDS = {"cu130": "cu130", "cu128": "cu128", "t216": "cu132", "sentence": "simple"}


def pytest_runtest_setup(item):
    if item.get_closest_marker("real") and not os.environ.get("TORCHPICK_WHEELS"):
        pytest.skip("set TORCHPICK_WHEELS to a folder for the real wheels")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """made_once(name, make) calls make(folder) in one worker, and gives all of them the folder."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def get(name, make) -> Path:
        folder, done = root / f"once-{name}", root / f"once-{name}.done"
        with open(root / f"once-{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                folder.mkdir(exist_ok=True)
                make(folder)
                done.touch()
        return folder

    return get


@pytest.fixture(scope="session")
def world(made_once) -> Catalog:
    folder = made_once("world", lambda folder: build_world(folder).save(folder / "catalog.json"))
    return Catalog.load(folder / "catalog.json")


@pytest.fixture(scope="session")
def shims(made_once) -> Shims:
    return Shims(made_once("shims", lambda folder: Shims(folder).compile()))


@pytest.fixture(scope="session")
def certificates(made_once) -> Certificates:
    return Certificates(made_once("certificates", lambda folder: Certificates(folder).create()))


@pytest.fixture
def make_index(world, tmp_path):
    started = []

    def make(catalog=world, tls=None) -> Index:
        started.append(Index(catalog, tmp_path, tls))
        return started[-1]

    yield make
    for each in started:
        each.close()


@pytest.fixture
def index(make_index) -> Index:
    return make_index()


@pytest.fixture
def sysroot(tmp_path) -> Sysroot:
    return Sysroot(tmp_path / "sysroot")


@pytest.fixture
def torchpick(tmp_path, index, sysroot, shims):
    runner = Runner(tmp_path, index, sysroot.path, shims)
    yield runner
    runner.close()


@pytest.fixture
def make_venv(tmp_path):
    return lambda name="venv", **options: Venv(tmp_path / name).create(**options)


@pytest.fixture
def venv(make_venv) -> Venv:
    return make_venv()


@pytest.fixture(scope="session")
def real_wheels():
    def fetch(name: str) -> Path:
        root = Path(os.environ["TORCHPICK_WHEELS"]).resolve()
        subprocess.run(
            [sys.executable, REPOSITORY / "scripts/real_wheels.py", root, name], check=True
        )
        return root / name

    return fetch


@pytest.fixture
def real_index(real_wheels, make_index, torchpick):
    def serve(*names: str) -> Index:
        index = make_index(
            real_catalog([(REAL_BACKENDS[name], real_wheels(name)) for name in names])
        )
        torchpick.use_index(index)
        return index

    return serve
