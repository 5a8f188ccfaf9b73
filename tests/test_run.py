"""`torchpick run`, with the real pip and uv."""

import json

import pytest
from support.peers import ADA, BLACKWELL, PASCAL, activate
from support.world import pure_wheel

PIP, MODULE, UV = ("pip", "install"), ("python", "-m", "pip", "install"), ("uv", "pip", "install")
SHOW = ("python", "-c", "import json, os; print(json.dumps(dict(os.environ)))")


@pytest.fixture
def run(torchpick, venv):
    """run(*command) under `torchpick run`, in an active environment, on a GTX 1060."""
    torchpick.use_gpus(PASCAL, driver="580.95.05")
    activate(torchpick, venv, "pip")
    activate(torchpick, venv, "uv")
    return lambda *command, **options: torchpick("run", "--", *command, **options)


def test_unsteered_uv_takes_a_build_that_does_not_fit(run, torchpick, venv):
    torchpick.run(*UV, "needs-torch")
    assert venv.installed()["torch"] == "2.15.0"


@pytest.mark.parametrize("command", [PIP, UV], ids=["pip", "uv"])
def test_a_dependent_gets_the_fitting_build(run, venv, command):
    result = run(*command, "needs-vision")
    assert venv.installed()["torch"] == "2.14.1+cu126"
    assert venv.installed()["torchvision"] == "0.29.2+cu126"
    assert "Checking torch 2.14.1+cu126" in result.stderr
    assert "warning" not in result.output.lower()


@pytest.mark.parametrize("command", [MODULE, UV], ids=["python-m-pip", "uv"])
def test_an_older_pin_gets_that_versions_fitting_build(run, venv, command):
    run(*command, "pins-torch")
    assert venv.installed()["torch"] == "2.8.0+cu126"


@pytest.mark.parametrize("command", [PIP, UV], ids=["pip", "uv"])
def test_a_pin_that_cannot_run_fails_with_the_reason(run, torchpick, index, venv, command):
    torchpick.use_gpus(BLACKWELL, driver="580.95.05")
    index.add(pure_wheel("old", "1.0", ["torch==2.5.1"]))
    result = run(*command, "old", status=1)
    assert any(
        "2.5.1" in line and "no kernels for 12.0" in line for line in result.stderr.split("\n")
    )
    assert not venv.installed()


@pytest.mark.parametrize(
    "options",
    [
        ("--index", "{general}"),
        ("-c", "{constraints}", "--index-strategy", "unsafe-best-match"),
        ("--extra-index-url", "{torch}/cu130", "--index-strategy", "unsafe-best-match"),
    ],
    ids=["index", "constraint", "other-backend"],
)
def test_uv_options_do_not_displace_the_steering(run, index, tmp_path, options):
    (tmp_path / "c.txt").write_text("mpmath<2\n")
    names = {"general": index.general_url, "torch": index.torch_url}
    options = [each.format(constraints=tmp_path / "c.txt", **names) for each in options]
    result = run(*UV, "--dry-run", *options, "needs-torch", env={"UV_TORCH_BACKEND": "nonsense"})
    assert " + torch==2.14.1+cu126\n" in result.stderr


def test_uv_keeps_its_own_index_url(run, index):
    command = (*UV, "--dry-run", "--index-url", f"{index.torch_url}/cpu", "unrelated")
    assert "unrelated" in run(*command, env={"UV_DEFAULT_INDEX": None}, status=1).stderr


def test_pip_with_another_backends_index(run, index):
    result = run(*PIP, "--dry-run", "--no-deps", "-i", f"{index.torch_url}/cu130", "torch")
    assert "Would install torch-2.14.1+cu126" in result.stdout


@pytest.mark.parametrize("command", [PIP, UV], ids=["pip", "uv"])
def test_own_constraints_and_a_temporary_folder_with_a_space(run, tmp_path, command):
    own, temporary = tmp_path / "own.txt", tmp_path / "my temp"
    own.write_text("torch<2.10\n")
    temporary.mkdir()
    env = {"PIP_CONSTRAINT": own, "UV_CONSTRAINT": own, "TMPDIR": temporary}
    assert "2.9.1+cu126" in run(*command, "--dry-run", "--no-deps", "torch", env=env).output
    assert not list(temporary.glob("torchpick*"))


def test_settings_are_added_to(run, tmp_path):
    config = tmp_path / "pip.conf"
    config.write_text(f"[global]\nconstraint = a.txt\n  b.txt\nfind-links = {tmp_path}\n")
    mine = "http://127.0.0.1:9/mine"
    env = {"PIP_CONFIG_FILE": config, "UV_INDEX": mine, "PIP_EXTRA_INDEX_URL": mine}
    seen = json.loads(run(*SHOW, env=env).stdout)
    assert seen["PIP_CONSTRAINT"].split()[1:] == ["a.txt", "b.txt"]
    assert str(tmp_path) in seen["PIP_FIND_LINKS"].split()
    assert seen["UV_INDEX"].split()[1:] == [mine]
    assert seen["PIP_EXTRA_INDEX_URL"] == mine


def test_status_and_input_pass_through(run):
    code = "print(input()); raise SystemExit(42)"
    assert run("python", "-c", code, input="hello\n", status=42).stdout == "hello\n"


def test_a_warm_cache_fetches_nothing_again(run, index):
    run(*SHOW)
    index.reset_log()
    run(*SHOW)
    assert not [request.path for request in index.requests() if request.status in (200, 206)]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (("uv", "sync"), "export --format uv"),
        (("uv", "add", "torch"), "export --format uv"),
        ((*UV, "--torch-backend=auto", "torch"), "leave it out"),
        (("pip", "--isolated", "install", "torch"), "leave it out"),
        (("no-such-program",), "no program no-such-program"),
    ],
)
def test_commands_that_cannot_be_steered(run, command, words):
    # --help keeps the tool harmless if the refusal should ever be lost.
    assert words in run(*command, "--help", status=2).stderr


def test_the_interpreter_is_the_commands(run, make_venv):
    other = make_venv("other", pip=True)
    for command in [
        (other.bin / "pip", "--version"),
        ("uv", "pip", "list", "--python", other.path),
        ("uv", "pip", "list", f"-p{other.python}"),
    ]:
        assert f"Python: {other.python} " in run(*command).stderr


def test_an_unknown_target_runs_nothing(torchpick, venv, sysroot):
    sysroot.mark_container()
    assert not torchpick("run", "--", venv.python, "-c", "print(1)", status=3).stdout


def test_a_companion_follows_the_installed_backend(run, torchpick, venv):
    torchpick.use_gpus(ADA, driver="580.95.05")
    torchpick("install", "--no-probe", "--backend", "cu126", "torch==2.13.0")
    run(*UV, "torchvision==0.28.0")
    assert venv.installed()["torch"] == "2.13.0+cu126"
    assert venv.installed()["torchvision"] == "0.28.0+cu126"
    run(*UV, "torchaudio")
    assert venv.installed()["torchaudio"] == "2.11.0+cu126"


def test_an_untouched_torch_is_not_checked_again(run, torchpick):
    torchpick("install", "--no-probe")
    assert "Checking" not in run(*UV, "needs-torch").stderr


def test_a_kept_build_that_cannot_run_is_reported(run, torchpick):
    torchpick.run(*UV, "torch==2.14.1")
    result = run(*UV, "needs-torch", status=6)
    assert "no kernels for 6.1" in result.stderr and "Fix: torchpick install" in result.stderr


def test_the_audit_catches_what_a_change_of_cuda_family_leaves(run, torchpick, venv):
    torchpick("install", "--no-probe", "--gpu", "8.9", "--driver", "580", "torch==2.14.1")
    result = run(*PIP, "pins-torch", status=6)
    assert venv.installed()["torch"] == "2.8.0+cu126"
    assert "-cu12" in result.stderr.split("error: ")[-1]
    torchpick(*result.stderr.split("Fix: torchpick ")[-1].split())
    assert not [name for name in venv.installed() if name.endswith("cu13")]
    torchpick("doctor")


@pytest.mark.parametrize("command", [PIP, UV], ids=["pip", "uv"])
def test_a_backend_with_its_own_triton(torchpick, run, command):
    torchpick.use_gpus(driver="580.95.05")
    result = torchpick("run", "--backend", "rocm7.2", "--", *command, "--dry-run", "needs-torch")
    assert "2.14.1+rocm7.2" in result.output and "triton-rocm" in result.output.replace("_", "-")


def test_an_index_with_a_login(run, index, venv):
    index.logins["pages"] = "user:s3cret"
    urls = [url.replace("://", "://user:s3cret@") for url in (index.torch_url, index.general_url)]
    env = dict(zip(("TORCHPICK_TORCH_INDEX", "TORCHPICK_INDEX_URL"), urls))
    assert "s3cret" not in run(*UV, "needs-torch", env=env).output
    assert venv.installed()["torch"] == "2.14.1+cu126"


@pytest.mark.real
def test_sentence_transformers(torchpick, venv, real_index):
    """The general index has 2.14.1 for CUDA 13 too, which driver 570 cannot run."""
    real_index("cu128", "cu130", "sentence")
    activate(torchpick, venv, "pip")
    activate(torchpick, venv, "uv")
    assert "torch==2.14.1" in torchpick.run(*UV, "--dry-run", "sentence-transformers").stderr
    steered = ("run", "--gpu", "RTX 4090", "--driver", "570", "--")
    options = {"timeout": 900, "env": {"TORCHPICK_DEADLINE": None}}
    by_pip = torchpick(*steered, *PIP, "--dry-run", "sentence-transformers", **options)
    assert " torch-2.8.0 " in by_pip.stdout and "WARNING" not in by_pip.stderr
    torchpick(*steered, *UV, "sentence-transformers", **options)
    assert venv.installed()["torch"] == "2.8.0"
    code = (
        "import torch; from sentence_transformers import util;"
        "print(torch.version.cuda, round(util.cos_sim([3., 4.], [4., 3.]).item(), 2))"
    )
    assert torchpick.python(venv, code, timeout=600).stdout == "12.8 0.96\n"
