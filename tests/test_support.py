"""Proves the harness against pip, uv, zipfile and binutils. It needs no torchpick binary."""

import errno
import hashlib
import http.client
import json
import signal
import ssl
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from support.binaries import elf, fatbin, pe
from support.runner import REPOSITORY
from support.shims import gpu_uuid
from support.wheels import Wheel


def connect(url, context=None):
    if url.startswith("https"):
        return http.client.HTTPSConnection(urlsplit(url).netloc, timeout=5, context=context)
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=5)


def get(url, connection=None, **headers):
    connection = connection or connect(url)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET", urlsplit(url).path, headers=headers)
    response = connection.getresponse()
    response.data = response.read()
    return response


def cells(torchpick, venv, device, **env):
    request = {
        "devices": [device],
        "full": True,
        "repeat": 1,
        "cell_seconds": 20,
        "import_seconds": 20,
    }
    program = REPOSITORY / "src/probe/cells.py"
    lines = torchpick.run(venv.python, program, json.dumps(request), env=env).stdout.splitlines()
    events = [event for event in map(json.loads, lines) if event["event"] == "cell"]
    assert events, lines
    return {event["cell"]: event["detail"] for event in events if event["status"] != "pass"}


def test_pip_installs_from_a_backend_folder(torchpick, index, venv):
    torchpick.pip(venv, "install", "torch", "torchvision", "-i", f"{index.torch_url}/cu126")
    assert venv.installed()["torch"] == "2.14.1+cu126"
    assert venv.installed()["nvidia-cudnn-cu12"] == "9.10.2.21"
    assert {request.host for request in index.log} == {"pages", "files", "outside"}
    assert "usage" in torchpick.run(venv.bin / "torchrun").stdout
    venv.assert_whole()
    (venv.site / "torch/version.py").write_text("")
    (venv.site / "extra").mkdir()
    assert [problem.split(":")[0] for problem in venv.problems()] == ["changed", "stray"]


@pytest.mark.parametrize(
    ("spec", "folder", "version"),
    [
        ("torch", "simple", "2.15.0"),
        ("pins-torch", "simple", "2.8.0"),
        ("torch==2.0.1", "simple", "2.0.1"),
        ("torch", "whl/cu118", "2.7.1+cu118"),
        ("torch", "whl/cu134", "2.15.0+cu134"),
        ("torch", "whl/rocm7.2", "2.14.1+rocm7.2"),
        ("torch", "whl/cpu", "2.15.0+cpu"),
    ],
)
def test_uv_installs_and_torch_imports(torchpick, index, venv, spec, folder, version):
    torchpick.uv(venv, "install", spec, "--default-index", f"{index.url}/{folder}")
    assert venv.installed()["torch"] == version
    torchpick.python(venv, "import torch")
    venv.assert_whole()


def test_torch_replays_a_wrong_build(torchpick, index, venv):
    torchpick.uv(
        venv,
        "install",
        "torch",
        "torchvision",
        "torchaudio",
        "--default-index",
        f"{index.torch_url}/cu126",
    )
    torchpick.use_gpus("9.0", "12.0")
    assert cells(torchpick, venv, "cpu") == cells(torchpick, venv, "cuda:0") == {}
    failed = cells(torchpick, venv, "cuda:0", CUDA_VISIBLE_DEVICES=gpu_uuid(1))
    assert "no kernel image" in failed["fill"]
    assert not {"allocation", "copy", "dot", "gemm-fp32", "gemm-bf16"} & set(failed)
    faults = "dot=wrong|prod@cuda:0=crash|mm@cu130=hang|compile=no-compiler"
    failed = cells(torchpick, venv, "cuda:0", STANDIN_TORCH_FAULT=faults)
    assert set(failed) == {"dot", "runtime-compiled", "compile"}


@pytest.mark.parametrize(
    "knobs", ["stored", "zip64", "descriptors", "zip64 descriptors directories"]
)
def test_odd_wheels_are_legal(torchpick, index, venv, knobs):
    files = {"odd/é.py": "", "{data}/scripts/odd": "#!python\nprint(1)\n"}
    wheel = Wheel("odd", "1", files, build="2", padding=5000, **dict.fromkeys(knobs.split(), True))
    with zipfile.ZipFile(index.add(wheel)) as archive:
        assert archive.testzip() is None
    torchpick.uv(venv, "install", "odd")
    venv.assert_whole()


@pytest.mark.parametrize(("make", "section"), [(elf, ".nv_fatbin"), (pe, ".nv_fatb")])
def test_binutils_finds_the_fatbin(tmp_path, make, section):
    (tmp_path / "library").write_bytes(make("sm_75 sm_90a compute_120"))
    table = subprocess.check_output(["objdump", "-h", tmp_path / "library"], text=True)
    row = next(line.split() for line in table.splitlines() if section in line)
    size, offset = int(row[2], 16), int(row[5], 16)
    assert (tmp_path / "library").read_bytes()[offset:][:size] == fatbin("sm_75 sm_90a compute_120")


def test_index_refuses_as_the_real_one_does(index):
    for path in ("/", "/whl/cu999/", "/whl/cu130/Jinja2/", "/whl/rocm10.1/cuda-pathfinder/"):
        assert get(index.url + path).status == 403
    assert get(index.wheel_url(r"^torch-.*cu130").replace("%2B", "+")).status == 403
    assert b'href="cu132/"' in get(index.torch_url).data
    assert b"torchaudio-0.7.2" in get(f"{index.torch_url}/cu132/torchaudio").data
    assert b"%2Bcu130" in get(f"{index.flat_url}/cu130/").data
    assert get(f"{index.partial_url}/cu130/numpy/").status == 403


def test_ranges_and_faults(index):
    url, data = index.wheel_url("^sympy"), index.wheel_path("^sympy").read_bytes()
    assert index.entry("^sympy").sha256 == hashlib.sha256(data).hexdigest()
    tag = get(url).getheader("ETag")
    assert get(url, Range="bytes=-10", If_Range=tag).data == data[-10:]
    assert get(url, Range="bytes=99999-").status == 416
    index.inject("sympy", times=1, body=b"changed")
    assert get(url, Range="bytes=2-3", If_Range=tag).data == b"changed"
    index.inject("sympy", times=1, range="lie")
    assert get(url, Range="bytes=5-9").data == data[4:9]
    index.inject("sympy", times=1, status=429, retry_after=1)
    assert get(url).getheader("Retry-After") == "1"
    index.inject("sympy", times=1, cut=100)
    with pytest.raises(http.client.IncompleteRead):
        get(url)
    assert get(url).data == data
    index.logins["outside"] = "user:secret"
    assert get(url).status == 401
    index.kill_host("outside")
    with pytest.raises(ConnectionRefusedError):
        get(url)


def test_tls_with_a_client_certificate(make_index, certificates):
    url = make_index(tls=certificates.server_context(client_certificate=True)).wheel_url("^sympy")
    context = ssl.create_default_context(cafile=certificates.ca)
    with pytest.raises(OSError):
        get(url, connect(url, context))
    context.load_cert_chain(certificates.client)
    assert get(url, connect(url, context)).data.startswith(b"PK")


@pytest.mark.parametrize(("cap", "connections"), [("connection_rate", 1), ("line_rate", 4)])
def test_cap_holds_across_small_ranges(index, cap, connections):
    index.add(Wheel("large", "1", padding=500_000))
    setattr(index, cap, 1e6 * connections)
    url = index.wheel_url("^large")

    def fetch(_):
        connection = connect(url)
        for start in range(0, 400_000, 4000):
            get(url, connection, Range=f"bytes={start}-{start + 3999}")

    started = time.monotonic()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(fetch, range(connections)))
    assert time.monotonic() - started >= (0.4 if cap == "connection_rate" else 0.35)
    assert index.bytes_sent() == 400_000 * connections
    assert index.peak_connections == connections


def test_driver_lists_the_visible_gpus(torchpick, venv):
    code = (
        "import ctypes as c; cuda = c.CDLL('libcuda.so.1'); n = c.c_int(); v = c.c_int()\n"
        "cuda.cuDriverGetVersion(c.byref(v)); status = cuda.cuInit(0)\n"
        "cuda.cuDeviceGetAttribute(c.byref(n), 75, 0); print(status, v.value, n.value)"
    )
    torchpick.use_gpus("Old:6.1", "New:9.0", driver="570.26")
    for mask, wanted in [
        (None, "0 12080 6"),
        ("1,0", "0 12080 9"),
        ("GPU-a1", "0 12080 9"),
        ("", "100 12080 0"),
    ]:
        assert (
            torchpick.python(venv, code, env={"CUDA_VISIBLE_DEVICES": mask}).stdout == wanted + "\n"
        )
    assert torchpick.python(venv, code, env={"STANDIN_FAULT": "x=1;cuInit=803"}).stdout[:3] == "803"


def test_shim_stops_the_nth_call_of_one_process(torchpick, shims):
    code = (
        "import os; os.system('mkdir -p child/a/b'); [os.makedirs(n, exist_ok=True) for n in 'xyz']"
    )
    command = (sys.executable, "-B", "-c", code)
    torchpick.run(*command, env=shims.fail_at("mkdir", 2), status=-signal.SIGKILL)
    assert sorted(path.name for path in torchpick.cwd.iterdir()) == ["child", "x"]
    log = torchpick.home / "calls"
    env = shims.fail_at("mkdir", 3, errno=errno.ENOSPC, log=log)
    assert "No space left" in torchpick.run(*command, env=env, status=1).stderr
    assert log.read_text() == "mkdir x\nmkdir y\nmkdir z\n"


@pytest.mark.real
def test_real_wheels_resolve(torchpick, real_index, venv):
    index = real_index("cu130")
    result = torchpick.uv(
        venv, "install", "--dry-run", "torch", "--default-index", f"{index.torch_url}/cu130"
    )
    assert "torch==2.14.1" in result.stderr
    assert index.bytes_sent(r"\.whl$") == 0
