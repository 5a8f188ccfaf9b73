"""`install -r`, and SPECs that are not torch's own."""

import codecs

import pytest
from support.environments import Venv
from support.peers import ADA, BLACKWELL, PASCAL, activate
from support.world import pure_wheel

TOOLS = pytest.mark.parametrize("tool", ["pip", "uv"])


@pytest.fixture
def install(torchpick, venv):
    """install(text, *options) installs a requirements file on a GTX 1060."""
    torchpick.use_gpus(PASCAL, driver="580.95.05")

    def run(text, *options, **keywords):
        data = text if isinstance(text, bytes) else text.encode()
        (torchpick.cwd / "requirements.txt").write_bytes(data)
        command = ("install", "--python", venv.python, "-r", "requirements.txt", *options)
        return torchpick(*command, **keywords)

    return run


def planned(install, text, **options) -> str:
    choice = install(text, "--dry-run", "--json", **options).json["choice"]
    return f"{choice['torch']}+{choice['backend']}"


@pytest.mark.parametrize(
    "text",
    [
        "# models\n\n  torch==2.8.0  # pinned\n",
        "Torch == 2.8.0",
        "# x\r\ntorch==2.8.0\r\n",
        codecs.BOM_UTF8 + b"torch==2.8.0\n",
        codecs.BOM_UTF16_LE + "# é\r\ntorch==2.8.0\r\n".encode("utf-16-le"),
        codecs.BOM_UTF16_BE + "torch==2.8.0\r\n".encode("utf-16-be"),
        "torch>=2.8,\\\r\n  <2.9\r\n",
        'torch==2.8.0 ; sys_platform == "linux"\ntorch==2.9.1; sys_platform == "darwin"\n'
        'pywin32 ; os_name == "nt"\n',
        "torch==${WANTED}\n",
    ],
    ids="comments spaces crlf bom utf16 utf16be continued markers variable".split(),
)
def test_files_as_people_write_them(install, text):
    assert planned(install, text, env={"WANTED": "2.8.0"}) == "2.8.0+cu126"


def test_includes_are_relative_to_their_file(install, torchpick):
    (torchpick.cwd / "sub dir").mkdir()
    (torchpick.cwd / "sub dir/base.txt").write_text("torch\n--constraint=pins.txt\n")
    (torchpick.cwd / "sub dir/pins.txt").write_text("torch<2.10\nunrelated==1.0\n")
    assert planned(install, '-r "sub dir/base.txt"\n') == "2.9.1+cu126"


@pytest.mark.parametrize("name", ["PIP_CONSTRAINT", "UV_CONSTRAINT"])
def test_constraints_from_a_variable(install, tmp_path, name):
    (tmp_path / "c.txt").write_text("torch<2.10\n")
    assert planned(install, "torch", env={name: (tmp_path / "c.txt").as_uri()}) == "2.9.1+cu126"


def test_an_index_line_names_the_mirror_but_not_the_backend(install, index):
    text = f"--extra-index-url {index.torch_url}/cu130\ntorch\n"
    assert planned(install, text) == "2.14.1+cu126"
    assert "chosen from all of" in install(text, "--dry-run").stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("torch\ntorch=2.8\n", "requirements.txt, line 2"),
        ("-r absent.txt\n", "absent.txt"),
        ("-r requirements.txt\n", "includes itself"),
        ("-r http://127.0.0.1:9/r.txt\n", "download it first"),
        ("torch @ http://127.0.0.1:9/torch.whl\n", "Name its version instead"),
    ],
)
def test_bad_files(install, text, words):
    assert words in install(text, status=2).stderr


def test_hashes_are_enforced(install, index, venv):
    true = index.entry(r"^torch-2\.8\.0\+cu126").sha256
    assert true in install(f"torch==2.8.0 --hash=sha256:{'0' * 64}\n", status=5).stderr
    assert not venv.installed()
    install(f"torch==2.8.0 \\\n  --hash=sha256:{'0' * 64} \\\n  --hash=sha256:{true}\n")
    assert venv.installed()["torch"] == "2.8.0+cu126"


@pytest.mark.parametrize(("lock", "words"), [("uv.lock", "uv sync"), ("poetry.lock", "poetry")])
def test_a_lock_file_draws_a_warning(install, torchpick, lock, words):
    (torchpick.cwd / lock).write_text('[[package]]\nname = "torchmetrics"\n')
    assert lock not in install("torch", "--dry-run").stderr
    (torchpick.cwd / lock).write_text('[[package]]\nname = "torch"\n')
    assert f"{lock} locks torch, so `{words}" in install("torch", "--dry-run").stderr


@TOOLS
def test_the_rest_decides_the_version_and_is_handed_over(install, torchpick, index, venv, tool):
    activate(torchpick, venv, tool)
    index.add(pure_wheel("picky", "1.0", ["numpy<2"]))
    (torchpick.cwd / "c.txt").write_text("unrelated<2\n")
    result = install("-c c.txt\ntorchvision\npins-torch\npicky\nunrelated\n".encode("utf-16"))
    wanted = {"torch": "2.8.0+cu126", "torchvision": "0.23.0+cu126", "numpy": "1.26.4"}
    assert venv.installed().items() >= {**wanted, "pins-torch": "1.0", "unrelated": "1.0"}.items()
    assert (venv.site / "torch-2.8.0+cu126.dist-info/INSTALLER").read_text() == "torchpick\n"
    assert "warning" not in result.output.lower()
    (verdict,) = (
        line for line in result.output.splitlines() if "GTX 1060" in line and "Target" not in line
    )
    assert verdict in result.stdout


@TOOLS
def test_a_pin_that_cannot_run_changes_nothing(install, torchpick, index, venv, tool):
    activate(torchpick, venv, tool)
    torchpick.use_gpus(BLACKWELL, driver="580.95.05")
    index.add(pure_wheel("old", "1.0", ["torch==2.5.1"]))
    said = install("torch\nold\n", status=3).stderr
    assert "nothing was changed" in said and "no kernels for 12.0" in said
    assert "torch==2.5.1" in said and "+xpu\n" not in said
    assert not venv.installed()


def test_an_own_pin_that_cannot_run_is_refused_by_torchpick(install, torchpick, venv):
    activate(torchpick, venv, "uv")
    install("torch", "--no-probe")
    said = install("torch==2.15.0\nneeds-torch\n", status=3).stderr
    assert "no kernels for 6.1" in said and "uv cannot resolve" not in said


def test_an_editable_project_and_a_new_environment(torchpick, venv, index):
    activate(torchpick, venv, "uv")
    wheel = pure_wheel("app", "1.0", ["torch==2.8.0"]).write(torchpick.cwd)
    (torchpick.cwd / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    (torchpick.cwd / "backend.py").write_text(
        "import os, shutil\ndef build_editable(folder, *rest, **more):\n"
        f"    return os.path.basename(shutil.copy({str(wheel)!r}, folder))\n"
    )
    (torchpick.cwd / "dev.txt").write_text("-e .\n")
    torchpick("install", "--cpu", "--venv", "new", "-r", "dev.txt")
    installed = Venv(torchpick.cwd / "new").installed()
    assert (installed["app"], installed["torch"]) == ("1.0", "2.8.0+cpu")


def test_an_unknown_package_changes_nothing(install, torchpick, venv):
    activate(torchpick, venv, "uv")
    assert "misspelt" in install("torch\nmisspelt\n", status=1).stderr
    assert not venv.installed()


def test_a_late_failure_says_what_is_installed(install, torchpick, index, venv):
    activate(torchpick, venv, "uv")
    fault = index.inject(r"/unrelated-.*\.whl$", status=404)
    said = install("torch\nunrelated\n", status=1).stderr
    assert "torch 2.14.1+cu126 was installed, and stays" in said
    index.faults.remove(fault)
    assert "already installed" in install("torch\nunrelated\n").stdout
    assert "unrelated" in venv.installed()


def test_specs_on_the_command_line(torchpick, venv, index):
    activate(torchpick, venv, "uv")
    local = index.wheel_path("^unrelated")
    result = torchpick("install", "--cpu", "--dry-run", "--json", "needs-torch", local).json
    assert result["choice"]["backend"] == "cpu" and result["handed_to"] == "uv"
    assert [pin.split("==")[0] for pin in result["others"]] == ["needs-torch", "unrelated"]
    assert not venv.installed()
    torchpick("install", "--cpu", local)
    assert venv.installed() == {"unrelated": "1.0"}


def test_a_label_that_fits_is_honoured(install, torchpick, venv):
    activate(torchpick, venv, "uv")
    torchpick.use_gpus(ADA, driver="580.95.05")
    install("torch==2.8.0+cu126\nneeds-vision\n")
    assert venv.installed()["torch"] == "2.8.0+cu126"
    assert venv.installed()["torchvision"] == "0.23.0+cu126"


def test_a_companion_that_pins_no_torch_is_matched(install, torchpick, venv):
    activate(torchpick, venv, "uv")
    torchpick.use_gpus(ADA, driver="580.95.05")
    install("torchaudio\npins-torch\n")
    assert venv.installed()["torchaudio"] == "2.8.0+cu128"


def test_upgrade_stops_where_the_rest_says(install, torchpick, venv):
    activate(torchpick, venv, "uv")
    install("torch==2.8.0", "--no-probe")
    assert "already installed" in install("torch\npins-torch\n", "--upgrade", "--no-probe").stdout


def test_a_build_from_the_general_index_that_cannot_run_is_replaced(install, torchpick, venv):
    activate(torchpick, venv, "uv")
    torchpick.uv(venv, "install", "torch==2.14.1")
    install("needs-vision\n")
    assert venv.installed()["torch"] == "2.14.1+cu126"


def test_with_neither_tool(install, venv):
    assert "-m ensurepip" in install("needs-torch\n", env={"PATH": venv.bin}, status=1).stderr


def test_another_environments_pip_serves(install, torchpick, venv, make_venv):
    other = make_venv("other")
    activate(torchpick, other, "pip")
    (other.bin / "pip").rename(other.bin / "pip3")
    install("unrelated\n")
    assert (venv.installed(), other.installed()) == ({"unrelated": "1.0"}, {})
