"""Each fault of a network, on wheels that are large enough to come in several ranges."""

from __future__ import annotations

import hashlib
import os
import signal
import time

import pytest
from support.releases import find_build
from support.torch_wheels import torch_wheel
from support.wheels import Wheel

TORCH = r"/torch-2\.14\.1\+cpu.*\.whl$"
PAGE = "/whl/cpu/torch/"
MIB = 1 << 20
PIECE = MIB // 4  # of an install this small


def large_torch(padding=7 * MIB):
    wheel = torch_wheel(find_build("2.14.1", "cpu"))
    wheel.padding, wheel.stored = padding, True
    return wheel


def is_piece(request) -> bool:
    """True of the download proper, and not of the reading of a wheel's directory."""
    first, _, last = request.headers.get("range", "bytes=-").removeprefix("bytes=").partition("-")
    return bool(first and last) and int(last) - int(first) > PIECE // 2


@pytest.fixture(scope="session")
def large_wheel(made_once):
    return next(made_once("large-torch", large_torch().write).glob("*.whl"))


@pytest.fixture
def command(venv) -> list:
    return ["install", "--python", venv.python, "--cpu", "--no-probe", "torch==2.14.1"]


@pytest.fixture
def install(torchpick, venv, index, large_wheel, command):
    """Asserts that the environment ends whole, or untouched after a failure."""
    index.add(large_wheel, "cpu")
    index.remove("^torch-", "simple")

    def run(*arguments, status=0, **options):
        before = venv.snapshot()
        result = torchpick(*command, *arguments, status=status, **options)
        if status:
            assert venv.snapshot() == before
        else:
            assert (venv.site / "torch/padding.bin").exists()
            venv.assert_whole()
        return result

    return run


@pytest.mark.threads
def test_ranges_use_several_connections_and_fetch_each_byte_once(install, index, large_wheel):
    index.inject(TORCH, when=is_piece, delay=0.1)
    install()
    assert len({r.connection for r in index.requests(TORCH) if is_piece(r)}) > 16
    assert index.bytes_sent(TORCH) < large_wheel.stat().st_size + MIB // 4


@pytest.mark.threads
def test_transfers_that_are_always_cut(install, index, large_wheel):
    fault = index.inject(TORCH, cut=20_000)
    install(env={"PIP_RETRIES": "1"})
    assert fault.hits > 300
    assert index.bytes_sent(TORCH) < large_wheel.stat().st_size + MIB // 4


def test_stalled_transfers(install, index):
    fault = index.inject(TORCH, when=is_piece, stall=PIECE // 2, times=2)
    install(env={"TORCHPICK_DEADLINE": None, "PIP_TIMEOUT": "1"})
    assert fault.hits == 2


def test_slow_transfer_is_no_stall(install, index):
    index.connection_rate = 2 * MIB
    result = install("-v", env={"TORCHPICK_DEADLINE": None, "PIP_TIMEOUT": "1"})
    assert "timeout = 1 (from PIP_TIMEOUT)" in result.stderr


def test_transfers_without_progress_end(install, index):
    index.inject(TORCH, when=is_piece, cut=0)
    assert "cannot fetch" in install(status=4, env={"PIP_RETRIES": "1"}).stderr


def test_cut_page(install, index):
    fault = index.inject(PAGE, cut=200, times=2)
    install()
    assert fault.hits == 2


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_passing_errors(install, index, status):
    faults = [index.inject(each, status=status, times=1) for each in (PAGE, TORCH)]
    faults.append(index.inject(TORCH, when=is_piece, status=status, times=3))
    install()
    assert [fault.hits for fault in faults] == [1, 1, 3]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(install, index, status):
    index.inject(PAGE, status=status, retry_after=1, times=1)
    install()
    refused, repeated = index.requests(PAGE + "$")
    assert repeated.time - refused.time >= 1  # a lower bound, which load cannot break


def test_long_retry_after_is_reported(install, index):
    index.inject(PAGE, status=429, retry_after=3600)
    assert "HTTP 429, and asks for a wait of 3600 s" in install(status=4).stderr


def test_lasting_error(install, index):
    index.inject(PAGE + "$", status=500)
    assert "HTTP 500" in install(status=4, env={"PIP_RETRIES": "2"}).stderr
    assert len(index.requests(PAGE + "$")) == 3


@pytest.mark.parametrize("mode", ["ignore", "shift", "lie", "short", "no-suffix"])
def test_mishandled_ranges(install, index, mode):
    index.inject(r"\.whl$", range=mode)
    install()


@pytest.mark.parametrize("mode", ["ignore", "shift", "lie"])
def test_ranges_mishandled_only_midway(install, index, mode):
    fault = index.inject(TORCH, when=is_piece, range=mode)
    install()
    assert fault.hits


def test_whole_download_is_resumed(install, index, large_wheel):
    index.inject(TORCH, when=is_piece, range="shift")
    index.inject(TORCH, when=lambda request: "range" not in request.headers, cut=MIB)
    install()
    assert index.requests(TORCH)[-1].headers["range"] == f"bytes={MIB}-"


def test_server_without_validators(install, index):
    index.edit(r"^torch-2\.14\.1", "cpu", sha256="")
    index.inject(TORCH, headers={"ETag": None, "Last-Modified": None})
    install()


@pytest.mark.parametrize("skip", [1, 3], ids=["while planning", "while downloading"])
@pytest.mark.parametrize("hashed", [True, False], ids=["with a hash", "without"])
def test_file_that_changes_midway(install, index, venv, hashed, skip):
    newer = large_torch()
    newer.files["torch/newer.py"] = ""
    index.inject(TORCH, body=newer.to_bytes(), skip=skip)
    if hashed:
        assert "but the index says" in install(status=5).stderr
    else:
        index.edit(r"^torch-2\.14\.1", "cpu", sha256="")
        install()
        assert (venv.site / "torch/newer.py").exists()


def test_one_corrupt_range_is_fetched_again(install, index):
    fault = index.inject(TORCH, when=is_piece, flip=4 * MIB)
    install()
    assert fault.hits


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_redirects(install, index, status):
    index.inject(TORCH, host="files", status=status, redirect=index.url + "{path}")
    install()
    assert sum(request.sent for request in index.requests(TORCH) if request.host == "pages") > MIB


def test_redirect_loop(install, index):
    index.inject(PAGE + "$", redirect="{path}")
    assert "redirects more than 10 times" in install(status=4).stderr
    assert len(index.requests(PAGE + "$")) == 11


def test_redirect_to_a_local_file(install, index, large_wheel):
    index.inject(TORCH, redirect=large_wheel.as_uri())
    assert "no http or https address" in install(status=4).stderr


def test_dead_file_host(install, index):
    index.kill_host("files")
    install()


@pytest.mark.parametrize("fault", [{"status": 502}, {"status": 403}, {"cut": 0}], ids=str)
def test_file_host_that_dies_midway(install, index, fault):
    index.inject(TORCH, host="files", when=is_piece, **fault)
    install(env={"PIP_RETRIES": "1"})


def test_dead_index(install, index):
    index.kill_host("pages")
    assert "cannot fetch" in install(status=4).stderr


@pytest.mark.parametrize("where", ["everywhere", "files", "511", "redirect"])
def test_captive_portal_is_named_and_not_cached(install, index, where):
    if where == "redirect":
        index.inject(host="pages", redirect=index.origins["outside"] + "/login")
        index.inject("/login", portal=True)
    else:
        match = r"\.whl" if where == "files" else ""
        index.inject(match, portal=True, status=511 if where == "511" else 0)
    assert "captive portal" in install(status=4).stderr
    index.faults.clear()
    install()


def test_page_over_the_limit(install, index):
    index.inject(PAGE, body=b" " * (33 * MIB))
    assert "over the limit" in install(status=4).stderr


def test_text_from_an_index_cannot_reach_the_terminal(install, index):
    index.inject(PAGE, redirect="nowhere://\x1b[2J\x9b")
    result = install(status=4)
    assert "[2J" in result.stderr
    assert not {"\x1b", "\x9b"} & set(result.output)


def test_run_after_a_kill_resumes(install, torchpick, index, command, large_wheel):
    """The first run gets three quarters of each piece, and then waits until it is killed."""
    index.inject(TORCH, when=is_piece, stall=PIECE * 3 // 4)
    process = torchpick.start(*command, env={"TORCHPICK_DEADLINE": "100"})
    while sum(path.stat().st_size for path in torchpick.cache.glob("partial-*/*/*")) < 4 * MIB:
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    torchpick.finish(process, status=-signal.SIGKILL)
    index.faults.clear()
    index.reset_log()
    install()
    assert index.bytes_sent(TORCH) < large_wheel.stat().st_size - 3 * MIB
    assert not list(torchpick.cache.glob("partial-*/*"))


@pytest.mark.parametrize("stated", [None, 400_000], ids=["the largest size", "a stated size"])
def test_saved_pieces_keep_their_size(install, torchpick, index, large_wheel, stated):
    data, size = large_wheel.read_bytes(), stated or 3 * MIB
    spool = torchpick.cache / "partial-v1" / hashlib.sha256(data).hexdigest()
    spool.mkdir(parents=True)
    (spool / "0").write_bytes(data[:size])
    (spool / str(size)).write_bytes(data[size : size + 1000])
    if stated:
        (spool / "piece-size").write_text(str(stated))
    install()
    ranges = {request.headers["range"] for request in index.requests(TORCH) if is_piece(request)}
    assert f"bytes={size + 1000}-{2 * size - 1}" in ranges
    assert index.bytes_sent(TORCH) < len(data) - size + MIB // 8


@pytest.mark.parametrize(
    "requirement",
    ["sympy; " + "(" * 40 + "os_name == 'posix'" + ")" * 40, "sympy" + "!=1," * 3000 + "!=2"],
    ids=["nesting", "length"],
)
def test_requirement_over_a_limit(install, index, requirement):
    index.remove("^filelock-")
    index.add(Wheel("filelock", "99", requires=[requirement]))
    assert "filelock" in install(status=5).stderr


def test_a_download_that_declares_too_much_is_refused_at_once(install, index):
    index.inject(TORCH, range="ignore", stall=1000, headers={"Content-Length": 100 << 30})
    assert "over the limit" in install(status=4).stderr


def test_too_many_requirements(install, index):
    index.remove("^filelock-")
    index.add(Wheel("filelock", "99", requires=[f"sympy!=0.{n}" for n in range(3100)]))
    assert "past the limit" in install(status=1).stderr


def test_progress_bar_only_on_a_terminal(install, torchpick, index, command):
    index.inject(TORCH, when=is_piece, delay=0.3)
    assert not {"\x1b", "\r"} & set(install("--no-cache").output)
    index.inject(r"/torchvision-.*\.whl$", delay=0.3)
    screen, terminal = os.openpty()
    process = torchpick.start(*command, "torchvision", stderr=terminal)
    torchpick.finish(process)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"\r[" in shown.read(65536)
