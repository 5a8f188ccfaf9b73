"""Replays the fuzz targets' seeds and findings, without libFuzzer. scripts/fuzz finds new ones."""

import random
import subprocess
from pathlib import Path

import pytest
from fuzz.seeds import all_seeds, write_seeds
from support.runner import BINARY

REPLAY = BINARY.parent / "tests/fuzz_replay"
FINDINGS = Path(__file__).parent / "fuzz/findings"

pytestmark = pytest.mark.parametrize("target", all_seeds())


@pytest.fixture
def seeds(made_once, target) -> list:
    return sorted((made_once("seeds", write_seeds) / target).iterdir())


def replay(target: str, files: list) -> list:
    done = subprocess.run([REPLAY, target, *files], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_every_seed_is_accepted(target, seeds):
    assert replay(target, seeds) == ["accepted"] * len(seeds)


def test_findings_and_damaged_seeds_break_no_parser(target, seeds, tmp_path):
    files, chance = sorted(FINDINGS.glob(f"{target}/*")), random.Random(target)
    for number in range(100):
        data = bytearray(chance.choice(seeds).read_bytes())
        data[chance.randrange(len(data))] = chance.randrange(256)
        files.append(tmp_path / f"damaged-{number}")
        files[-1].write_bytes(data if number % 2 else data[: chance.randrange(len(data))])
    assert len(replay(target, files)) == len(files)
