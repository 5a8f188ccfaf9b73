"""The lines of `detect --json` and `probe --json` are short enough for srun to forward whole."""

from __future__ import annotations

import json
import random

import pytest
from support.checkups import cells, codes
from support.runner import BINARY

H100 = "NVIDIA H100 80GB HBM3:9.0"
CAPABILITIES = ["5.2", "6.1", "7.0", "7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "12.0"]
TWO_TASKS = {"SLURM_STEP_NUM_TASKS": "2"}


@pytest.fixture
def task(torchpick):
    """Runs a shell command as srun runs a task. In it, $0 is torchpick."""

    def run(command: str, slurm=TWO_TASKS, status=0, **env):
        script = f"export SLURM_TASK_PID=${{SLURM_TASK_PID:-$$}}; {command}"
        return torchpick.run("sh", "-c", script, BINARY, env={**slurm, **env}, status=status)

    return run


@pytest.fixture
def installed(torchpick, venv):
    torchpick.env["VIRTUAL_ENV"] = venv.path
    torchpick("install", "torch==2.13.0", "--backend", "cu130", "--no-probe")


def short(result) -> dict:
    assert len(result.stdout.encode()) <= 1001, result
    return result.json


@pytest.mark.parametrize(
    ("command", "slurm", "is_shortened"),
    [
        ('exec "$0" detect --json', TWO_TASKS, True),
        ('"$0" detect --json; true', TWO_TASKS, True),
        ('"$0" detect --json', {"SLURM_STEP_NUM_TASKS": "1", "SLURM_LABELIO": "1"}, True),
        pytest.param(
            '"$0" detect --json', {**TWO_TASKS, "SLURM_TASK_PID": "99999999"}, True, id="container"
        ),
        ('"$0" detect --json', {"SLURM_STEP_NUM_TASKS": "1"}, False),
        pytest.param('"$0" detect --json', {"SLURM_NTASKS": "2"}, False, id="batch script"),
        ('"$0" detect --json | cat', TWO_TASKS, False),
        ('(exec > line; "$0" detect --json); cat line', TWO_TASKS, False),
    ],
)
def test_a_line_is_shortened_only_where_srun_would_split_it(
    torchpick, task, command, slurm, is_shortened
):
    torchpick.use_gpus(*[H100] * 8)
    whole = torchpick("detect", "--json")
    assert len(whole.stdout) > 1024
    result = task(command, slurm)
    if is_shortened:
        assert short(result)["shortened"]
        assert [gpu["name"] for gpu in result.json["gpus"]] == ["H100 80GB HBM3"] * 8
    else:
        assert result.stdout == whole.stdout


def test_a_short_line_is_left_alone(torchpick, task):
    torchpick.use_gpus(H100)
    assert task('"$0" detect --json').stdout == torchpick("detect", "--json").stdout


def test_a_shortened_machine_gets_the_same_build(torchpick, task):
    rng, choices = random.Random(1024), set()
    for _ in range(20):
        kinds = rng.sample(CAPABILITIES, rng.randint(1, 2))
        gpus = [
            f"{'é' * rng.randint(1, 60)}:{rng.choice(kinds)}" for _ in range(rng.randint(8, 64))
        ]
        torchpick.use_gpus(*gpus, driver=rng.choice(["535.104.05", "570.124.06", "580.95.05"]))
        whole, shortened = torchpick("detect", "--json"), task('"$0" detect --json')
        assert short(shortened)["shortened"]
        explain = ("explain", "--offline", "--json", "--machine", "-")
        before, after = (
            torchpick(*explain, input=each.stdout, status=None).json["choice"]
            for each in (whole, shortened)
        )
        assert before == after
        choices.add(json.dumps(after))
    assert len(choices) > 3


@pytest.mark.parametrize("character", ["x", "€", "\x01", '"'])
def test_a_long_reason_is_clipped_and_still_stops_the_choice(torchpick, task, character):
    torchpick.use_gpus(H100)
    result = task('"$0" detect --json', CUDA_VISIBLE_DEVICES=character * 3000)
    assert short(result)["unknown"].startswith(f"CUDA_VISIBLE_DEVICES='{character * 9}")
    assert result.json["unknown"].endswith(f"{character}...")
    torchpick("explain", "--offline", "--machine", "-", input=result.stdout, status=3)


@pytest.mark.parametrize("count", [1, 8])
def test_a_passing_probe_keeps_its_verdict_and_devices(torchpick, task, installed, count):
    torchpick.use_gpus(*[H100] * count)
    line = short(task('"$0" probe --json'))
    assert (line["ok"], line["shortened"], line["torch"]) == (True, True, "2.13.0+cu130")
    assert line["hostname"] == torchpick("detect", "--json").json["hostname"]
    assert len(line["probe"]["devices"]) == count
    assert "cells" not in line["probe"]
    assert "fill" in cells(task('"$0" probe --json | cat').json, "pass")


@pytest.mark.parametrize("fault", ["mm=wrong", f"import=raise:{'no luck ' * 500}"], ids=len)
def test_a_failing_probe_keeps_its_findings(torchpick, task, installed, fault):
    torchpick.use_gpus(*[H100] * 8)
    whole = torchpick("probe", "--json", status=6, env={"STANDIN_TORCH_FAULT": fault}).json
    result = task('"$0" probe --json', status=6, STANDIN_TORCH_FAULT=fault)
    line = short(result)
    assert (line["ok"], line["error"]) == (False, whole["error"])
    assert set(codes(line)) == set(codes(whole)) != set()
    for finding in whole["findings"]:
        said = f"{line['hostname']}: {finding['evidence']}\n  Fix: {finding['fix']}\n"
        assert said in result.stderr
