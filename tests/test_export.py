"""Every `export` format and `download`'s folder, installed from with the real tools."""

import shlex
import shutil

import pytest
from support.environments import Venv
from support.peers import PASCAL, activate
from support.runner import UV

TOOLS = pytest.mark.parametrize("tool", ["pip", "uv"])
WANTED = {"torch": "2.14.1+cu126", "torchvision": "0.29.2+cu126"}
SPECS = ("torch", "torchvision")
WINDOWS = ("--platform", "windows-x86_64", "--python-version", "3.12", "--gpu", "6.1")


@pytest.fixture(autouse=True)
def pascal(torchpick, venv):
    torchpick.use_gpus(PASCAL, driver="580.95.05")
    torchpick.env["VIRTUAL_ENV"] = venv.path


def export(torchpick, kind, name, *arguments):
    path = torchpick.cwd / name
    path.write_text(torchpick("export", "--format", kind, *(arguments or SPECS)).stdout)
    return path


def assert_works(torchpick, venv):
    assert venv.installed().items() >= WANTED.items()
    torchpick("doctor", "--python", venv.python)


@TOOLS
@pytest.mark.parametrize(
    ("kind", "name", "options"),
    [("pylock", "pylock.toml", ()), ("requirements", "torch.txt", ("--require-hashes",))],
    ids=["pylock", "requirements"],
)
def test_locks(torchpick, venv, tool, kind, name, options):
    getattr(torchpick, tool)(venv, "install", *options, "-r", export(torchpick, kind, name))
    assert_works(torchpick, venv)


@TOOLS
def test_torchpick_installs_its_own_requirements(torchpick, venv, tool):
    activate(torchpick, venv, tool)
    torchpick("install", "-r", export(torchpick, "requirements", "torch.txt"))
    assert venv.installed().items() >= WANTED.items()


@TOOLS
def test_constraints(torchpick, venv, tool):
    path = export(torchpick, "constraints", "c.txt")
    getattr(torchpick, tool)(venv, "install", "-c", path, "needs-vision")
    assert_works(torchpick, venv)


@TOOLS
def test_index_url(torchpick, venv, index, tool):
    url = export(torchpick, "index-url", "url").read_text()
    assert url == f"{index.torch_url}/cu126\n"
    getattr(torchpick, tool)(
        venv, "install", "--index-url", url.strip(), *SPECS, env={"UV_DEFAULT_INDEX": url.strip()}
    )
    assert_works(torchpick, venv)


def uv_sync(torchpick, venv, *arguments) -> Venv:
    """Follows the instruction in the export's comment."""
    path = export(torchpick, "uv", "pyproject.toml", *arguments)
    sections = path.read_text()
    (listed,) = (line for line in sections.splitlines() if line.startswith("#   "))
    path.write_text(
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
        f'dependencies = ["needs-torch", {listed[1:]}]\n\n{sections}'
    )
    env = torchpick.peer_env({"UV_NO_CONFIG": None, "VIRTUAL_ENV": None})
    torchpick.run(UV, "sync", "--no-python-downloads", "--python", venv.python, env=env)
    return Venv(torchpick.cwd / ".venv")


@pytest.mark.parametrize("mirror", ["torch_url", "flat_url"])
def test_uv_sync(torchpick, venv, index, mirror):
    made = uv_sync(torchpick, venv, "--torch-index", getattr(index, mirror), *SPECS)
    assert_works(torchpick, made)


def test_uv_sync_with_a_triton_from_the_backends_folder(torchpick, venv):
    torchpick.use_gpus(driver="580.95.05")
    installed = uv_sync(torchpick, venv, "--backend", "rocm7.2").installed()
    assert installed["torch"] == "2.14.1+rocm7.2" and "triton-rocm" in installed


def test_a_hash_that_the_index_lacks_is_computed(torchpick, index):
    true = index.entry(r"^torch-2\.14\.1\+cu126-cp311.*x86_64").sha256
    index.edit(r"^torch-2\.14\.1\+cu126", sha256="")
    assert f"--hash=sha256:{true}" in export(torchpick, "requirements", "r.txt").read_text()


@pytest.mark.parametrize("kind", ["pylock", "requirements", "constraints", "uv", "index-url"])
def test_no_login_is_exported(torchpick, index, kind):
    index.logins["pages"] = "user:s3cret"
    urls = [url.replace("://", "://user:s3cret@") for url in (index.torch_url, index.general_url)]
    text = export(torchpick, kind, "out", "--torch-index", urls[0], "--index-url", urls[1])
    assert "s3cret" not in text.read_text() and "**" not in text.read_text()


def test_a_failure_prints_nothing_to_redirect(torchpick):
    assert not torchpick("export", "--format", "pylock", "torch==2.15.0", status=3).stdout
    assert not torchpick("export", "--format", "pylock", "needs-torch", status=2).stdout


def printed_command(result, label) -> list[str]:
    (line,) = (line for line in result.stdout.splitlines() if line.startswith(label))
    return shlex.split(line.split(": ", 1)[1])[1:]


def cut_off(torchpick):
    shutil.rmtree(torchpick.cache)
    torchpick.index.reset_log()


def test_download_then_install_with_no_network(torchpick, venv, make_venv, index):
    result = torchpick("download", "-d", "my wheels", *SPECS)
    cut_off(torchpick)
    torchpick(*printed_command(result, "To install it"))
    assert_works(torchpick, venv)
    other = make_venv("other")
    torchpick.pip(other, *printed_command(result, "With pip"))
    assert other.installed() == venv.installed()
    assert not index.requests()


def test_one_folder_serves_two_machines(torchpick, venv):
    torchpick("download", "-d", "wheels", "--gpu", "H100", "--driver", "580", *SPECS)
    torchpick("download", "-d", "wheels", *SPECS)
    cut_off(torchpick)
    torchpick("install", "--offline", "--find-links", "wheels", *SPECS)
    assert_works(torchpick, venv)


@TOOLS
def test_other_packages_come_from_the_folder_too(torchpick, venv, index, tool):
    activate(torchpick, venv, tool)
    torchpick("download", "-d", "wheels", *SPECS)
    shutil.copy(index.wheel_path("^needs_vision"), torchpick.cwd / "wheels")
    index.reset_log()
    torchpick("install", "--offline", "--find-links", "wheels", "needs-vision")
    assert venv.installed().items() >= {**WANTED, "needs-vision": "1.0"}.items()
    assert not index.requests()


def test_exports_of_a_folder(torchpick, venv):
    torchpick("download", "-d", "my wheels", *SPECS)
    cut_off(torchpick)
    local = ("--offline", "--find-links", "my wheels", *SPECS)
    for kind, name in [("pylock", "pylock.toml"), ("requirements", "r.txt")]:
        path = export(torchpick, kind, name, *local)
        result = torchpick.uv(venv, "install", "--dry-run", "--offline", "-r", path)
        assert "torch==2.14.1+cu126" in result.stderr


def test_a_second_download_fetches_only_what_is_damaged(torchpick, index):
    torchpick("download", "-d", "wheels")
    (wheel,) = (torchpick.cwd / "wheels").glob("torch-*")
    whole = wheel.read_bytes()
    wheel.write_bytes(whole[:-100])
    index.reset_log()
    torchpick("download", "-d", "wheels")
    assert wheel.read_bytes() == whole
    assert all("/torch-" in request.path for request in index.requests(r"\.whl$"))


def test_download_for_windows(torchpick, venv):
    result = torchpick("download", "-d", "wheels", *WINDOWS, "--driver", "580", *SPECS)
    names = [path.name for path in (torchpick.cwd / "wheels").iterdir()]
    assert all(name.endswith(("-win_amd64.whl", "-any.whl")) for name in names)
    assert "torchpick install" not in result.stdout
    target = ("--python-version", "3.12", "--only-binary", ":all:", "--target", "out", "--dry-run")
    command = printed_command(result, "With pip")
    by_pip = torchpick.pip(venv, *command, *target, "--platform", "win_amd64")
    assert "torch-2.14.1+cu126" in by_pip.stdout.split("Would install")[1]
    # uv, unlike pip, also evaluates markers as Windows would.
    by_uv = torchpick.uv(venv, *command, *target, "--python-platform", "windows")
    assert by_uv.stderr.count(" + ") == len(names)


def test_pylock_for_windows(torchpick, venv):
    path = export(torchpick, "pylock", "pylock.toml", *WINDOWS, "--driver", "580")
    target = ("--python-platform", "windows", "--target", "out")
    assert "cp312-win_amd64" in path.read_text()
    assert torchpick.uv(venv, "install", "-r", path, status=None).status != 0
    path = export(torchpick, "pylock", "pylock.toml", *WINDOWS[:2], "--cpu")
    assert "torch==2.15.0+cpu" in torchpick.uv(venv, "install", "-r", path, *target).stderr
