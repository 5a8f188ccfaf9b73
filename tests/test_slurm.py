"""The example of docs/clusters.md, on a real Slurm whose nodes have stand-in GPUs."""

from __future__ import annotations

import json
import re

import pytest
from support.checkups import cells
from support.environments import Venv
from support.runner import BINARY, REPOSITORY
from support.system import SYSTEM_PATH, require_namespaces, require_tools

pytestmark = pytest.mark.system
PAGE = REPOSITORY / "docs/clusters.md"
EXAMPLE, FILE_FOR_EACH_NODE = re.findall(r"```bash\n(.*?)```", PAGE.read_text(), re.S)
PASCAL, HOPPER = "NVIDIA GeForce GTX 1080 Ti:6.1", "NVIDIA H100 PCIe:9.0"


@pytest.fixture
def run_example(torchpick, shims, tmp_path):
    require_namespaces()
    require_tools("slurmctld", "slurmd", "srun", "munged")

    def run(*nodes: dict, status=0, script=EXAMPLE):
        folder = tmp_path / "cluster"
        folder.mkdir()
        (folder / "torchpick").symlink_to(BINARY)
        for number, variables in enumerate(nodes, 1):
            lines = [f"{name}={value}\n" for name, value in variables.items() if value]
            (folder / f"node{number}.node").write_text("".join(lines))
        command = [REPOSITORY / "scripts/local-slurm", folder, "bash", "-ec", script]
        env = {"PATH": f"{folder}:{SYSTEM_PATH}"}
        return torchpick.run(*command, env=env, status=status, timeout=180)

    return run


def by_host(path) -> dict:
    lines = path.read_bytes().splitlines(keepends=True)
    # Longer lines mix only when two nodes print at the same moment.
    assert max(map(len, lines)) <= 1024
    return {each["hostname"]: each for each in map(json.loads, lines)}


def test_one_build_is_proved_on_every_node(torchpick, shims, run_example):
    run_example(shims.driver(PASCAL), shims.driver(HOPPER), script=EXAMPLE + FILE_FOR_EACH_NODE)
    nodes = by_host(torchpick.cwd / "nodes.jsonl")
    assert [nodes[host]["gpus"][0]["capability"] for host in sorted(nodes)] == ["6.1", "9.0"]
    assert Venv(torchpick.cwd / ".venv").installed()["torch"] == "2.14.1+cu126"
    probes = by_host(torchpick.cwd / "probes.jsonl")
    assert {host: each["ok"] for host, each in probes.items()} == {"node1": True, "node2": True}
    assert "GTX 1080 Ti" in json.dumps(probes["node1"]["probe"])
    assert "H100" in json.dumps(probes["node2"]["probe"])
    for host in probes:
        whole = json.loads((torchpick.cwd / f"probe-{host}.json").read_text())
        assert "fill" in cells(whole, "pass")


def test_nodes_with_many_gpus_keep_their_lines_apart(torchpick, shims, run_example):
    # Slurm's own mask would show one GPU.
    nodes = [
        {**shims.driver(*[gpu] * 8), "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}
        for gpu in (PASCAL, HOPPER)
    ]
    labelled = "srun --label --nodes=1 --gres=gpu:1 torchpick detect --json > labelled.jsonl"
    run_example(*nodes, script=EXAMPLE + labelled)
    assert [len(node["gpus"]) for node in by_host(torchpick.cwd / "nodes.jsonl").values()] == [8, 8]
    assert [each["ok"] for each in by_host(torchpick.cwd / "probes.jsonl").values()] == [True] * 2
    assert torchpick("explain", "--json", "--machine", "labelled.jsonl").json["choice"]


def test_a_node_that_fails_is_named(torchpick, shims, run_example):
    faulty = {**shims.driver(HOPPER), "STANDIN_TORCH_FAULT": "mm=wrong"}
    assert "warning: node2: " in run_example(shims.driver(PASCAL), faulty, status=6).stderr
    probes = by_host(torchpick.cwd / "probes.jsonl")
    assert {host: each["ok"] for host, each in probes.items()} == {"node1": True, "node2": False}


def test_nodes_that_no_one_build_serves_are_grouped(torchpick, shims, run_example):
    result = run_example(
        shims.driver(PASCAL), shims.driver("NVIDIA GeForce RTX 5090:12.0"), status=3
    )
    groups = re.findall(r"^  \S.* for node\d$", PAGE.read_text(), re.M)
    assert len(groups) == 2, result.stderr
    assert all(group in result.stderr for group in groups), result.stderr
    assert not (torchpick.cwd / ".venv").exists()
