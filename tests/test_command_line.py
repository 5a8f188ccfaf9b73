"""Help, option parsing, TORCHPICK_ variables, shell completion and the man page."""

from __future__ import annotations

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest
from support.runner import BINARY, REPOSITORY

MANUAL = REPOSITORY / "docs/torchpick.1.scd"
EXPLAIN = ("explain", "--offline", "--json", "--python-version", "3.12")
PASCAL = ("--gpu", "6.1", "--driver", "580")


def help_text(*command: str) -> str:
    return subprocess.check_output([BINARY, *command, "--help"], text=True)


def long_options(text: str) -> set[str]:
    return set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", text, re.M))


@pytest.fixture(scope="module")
def helps() -> dict[str, str]:
    """Each command's help."""
    return {name: help_text(name) for name in re.findall(r"^  ([a-z]+)  ", help_text(), re.M)}


def backend(result) -> str:
    return result.json["choice"]["backend"]


def test_version_gives_the_records_date(torchpick):
    version = re.search(r"^## (\d\S*)", (REPOSITORY / "CHANGELOG.md").read_text(), re.M)[1]
    found = re.fullmatch(r"torchpick (\S+) \(records of (\S+)\)\n", torchpick("--version").stdout)
    assert found[1] == version
    assert found[2] in (REPOSITORY / "data/edition.tsv").read_text()


def test_every_command_has_help_with_examples_that_parse(torchpick, helps):
    assert {"install", "explain", "run", "cache", "completion"} < set(helps)
    for name, text in helps.items():
        assert text.startswith(f"Usage: torchpick {name} ")
        assert all(len(line) <= 100 and line == line.rstrip() for line in text.splitlines())
        assert torchpick("help", name).stdout == text
        for example in text.split("Examples:\n")[1].splitlines():
            _, command, *words = shlex.split(example.partition(" > ")[0])
            assert torchpick(command, "-h", *words).stdout == text


def test_no_variable_hides_help_or_a_completion_script(torchpick, helps):
    env = {"TORCHPICK_JSON": "1", "TORCHPICK_CHANNEL": "wrong"}
    assert torchpick("install", "--help", env=env).stdout == helps["install"]
    assert "complete -o default" in torchpick("completion", "bash", env=env).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("instal", "there is no command 'instal'"),
        ("help instal", "there is no command 'instal'"),
        ("--cpu install", "options follow the command"),
        ("explain --dry-run", "explain has no option --dry-run"),
        ("explain -qx", "explain has no option -x"),
        ("explain --mirror=user:secret@host", "has no option --mirror. See"),
        ("explain --gpu", "--gpu needs a value"),
        ("explain --gpu=", "--gpu needs a value"),
        ("explain --gpu ' , '", "--gpu needs a value"),
        ("explain --gpu --driver 580", "--gpu needs a value"),
        ("install -r", "-r needs a value"),
        ("explain --cpu=1", "--cpu takes no value"),
        ("explain --channel beta", "--channel takes stable, test, nightly, not 'beta'"),
        ("explain --cpu --gpu 8.9", "Did you mean --or-cpu?"),
        ("detect extra", "usage: torchpick detect [OPTION...]\n"),
        ("diff one.whl", "usage: torchpick diff [OPTION...] WHEEL WHEEL"),
        ("run --", "usage: torchpick run"),
        ("completion csh", "completion takes bash, zsh or fish"),
    ],
)
def test_wrong_usage(torchpick, line, message):
    result = torchpick(*shlex.split(line), status=2)
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(("words", "env"), [(["--json"], {}), ([], {"TORCHPICK_JSON": "1"})])
def test_a_usage_error_is_json_too(torchpick, words, env):
    error = torchpick("explain", "--wrong", *words, env=env, status=2).json["error"]
    assert error["status"] == 2
    assert "--wrong" in error["message"]


@pytest.mark.parametrize(
    ("line", "env", "expected"),
    [
        ("--gpu=6.1 --driver=580", {}, "cu126"),
        ("torch --gpu 6.1 --gpu 9.0 --driver 580 torchvision", {}, "cu126"),
        ("--gpu 'H100, GTX 1060;' --driver 580", {}, "cu126"),
        ("--backend cu118 --backend ' CU126'", {}, "cu126"),
        ("", {"GPU": "H100,GTX 1060", "DRIVER": "580\r"}, "cu126"),
        ("--gpu 6.1", {"GPU": "12.0", "DRIVER": "580"}, "cu126"),
        ("", {"BACKEND": "cu126", "GPU": "", "DRIVER": " ", "CPU": "0"}, "cu126"),
        ("--backend cu126", {"CPU": "1"}, "cu126"),
        ("--cpu", {"GPU": "6.1", "DRIVER": "580", "BACKEND": "cu126"}, "cpu"),
        ("", {"GPU": "3.0", "DRIVER": "470", "OR_CPU": "True"}, "cpu"),
    ],
)
def test_options_and_variables(torchpick, line, env, expected):
    env = {f"TORCHPICK_{name}": value for name, value in env.items()}
    assert backend(torchpick(*EXPLAIN, *shlex.split(line), env=env)) == expected


@pytest.mark.parametrize(
    ("name", "message"), [("TORCHPICK_CPU", "takes 1 or 0"), ("TORCHPICK_CHANNEL", "takes stable")]
)
def test_a_wrong_variable_is_named(torchpick, name, message):
    assert f"{name} {message}" in torchpick(*EXPLAIN, env={name: "maybe"}, status=2).stderr
    torchpick("cache", "dir", env={name: "maybe"})


def test_typed_verbose_outranks_a_quiet_variable(torchpick):
    result = torchpick(*EXPLAIN, *PASCAL, "-v", env={"TORCHPICK_QUIET": "1", "PIP_RETRIES": "2"})
    assert "PIP_RETRIES" in result.stderr


def test_the_man_page_names_every_command_option_and_variable(helps):
    manual = MANUAL.read_text()
    commands = manual.split("# COMMANDS")[1].split("# OPTIONS")[0]
    assert set(re.findall(r"^\*([a-z]+)\*", commands, re.M)) == set(helps)
    described = re.findall(r"^(?:\*(-\w)\*, )?\*(--[a-z-]+)\*.*\n\t", manual, re.M)
    offered = re.findall(r"^  (?:(-\w), )?(--[a-z-]+)", "".join(helps.values()), re.M)
    assert set(described) == set(offered)
    shared = long_options(helps["explain"]) - {"--help"}
    variables = {"TORCHPICK" + name[1:].upper().replace("-", "_") for name in shared}
    assert set(re.findall(r"TORCHPICK_\w+", manual)) == variables | {"TORCHPICK_DEADLINE"}
    assert re.findall(r"^\*(\d)\*$", manual, re.M) == list("01234567")


# Tab runs the real completion, and then ^T prints the line that it left.
SHELL_SETUP = {
    "bash": """source SCRIPT; show() { echo "<<$READLINE_LINE"">>"; }; bind -x '"\\C-t": show'""",
    "zsh": "autoload -Uz compinit; compinit -u -D; source SCRIPT",
    "zsh-fpath": "fpath=(FOLDER $fpath); autoload -Uz compinit; compinit -u -D",
}
ZSH_SHOW = """; show() { echo "<<$BUFFER"">>" }; zle -N show; bindkey -e; bindkey '^T' show"""
COMPLETIONS = {
    "expl": "explain",
    "--vers": "--version",
    "install --dry": "install --dry-run",
    "explain --dry": "explain --dry",
    "export --format pyl": "export --format pylock",
    "explain --channel=ni": "explain --channel=nightly",
    "cache pr": "cache prune",
    "explain --machine nod": "explain --machine nodes.json",
    "inspect nod": "inspect nodes.json",
    "run --no-p": "run --no-probe",
    "run -- pip install --dry": "run -- pip install --dry",
}


def read_until(terminal: int, pattern: str) -> re.Match:
    seen = ""
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return found


def save_script(torchpick, shell: str):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (torchpick.cwd / "nodes.json").touch()
    script = torchpick.home / "_torchpick"
    script.write_text(torchpick("completion", shell).stdout)
    return script


@pytest.mark.parametrize("kind", SHELL_SETUP)
def test_tab_completes_in_a_terminal(torchpick, kind):
    shell = kind.partition("-")[0]
    script = save_script(torchpick, shell)
    setup = SHELL_SETUP[kind].replace("SCRIPT", str(script)).replace("FOLDER", str(script.parent))
    setup += (ZSH_SHOW if shell == "zsh" else "") + "; PS1=ready$((1+1))"
    terminal, other_end = pty.openpty()
    torchpick.spawn(
        ["setsid", "-w", "-c", shell, "-f" if shell == "zsh" else "--norc", "-i"],
        env={"TERM": "vt100"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), other_end),
    )
    os.close(other_end)
    try:
        os.write(terminal, f"{setup}\n".encode())
        read_until(terminal, "ready2")
        for typed, expected in COMPLETIONS.items():
            os.write(terminal, f"\x15torchpick {typed}\t\x14".encode())
            assert read_until(terminal, "<<torchpick (.*?) ?>>")[1] == expected
    finally:
        os.close(terminal)


def test_fish_completes(torchpick, helps):
    script = save_script(torchpick, "fish")

    def offered(typed: str) -> set[str]:
        code = f"source {script}; complete -C 'torchpick {typed}'"
        result = torchpick.run("fish", "--no-config", "-c", code)
        assert not result.stderr
        return {line.partition("\t")[0] for line in result.stdout.splitlines()}

    for typed, expected in COMPLETIONS.items():
        assert offered(typed) == (set() if typed == expected else {expected.split()[-1]})
    assert offered("") == set(helps)
    assert offered("install --") == long_options(helps["install"])


def test_an_unknown_command_is_reported_as_json_too(torchpick):
    assert "no command 'instal'" in torchpick("instal", "--json", status=2).json["error"]["message"]
