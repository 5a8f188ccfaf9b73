"""The choice from the records: scenarios, properties, and what `explain` says."""

from __future__ import annotations

import csv
import json
import random
from pathlib import Path

import pytest
from support.releases import numbers
from support.runner import REPOSITORY


def read_table(path: Path) -> list[dict]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


PICKS = read_table(REPOSITORY / "tests/fixtures/picks.tsv")


@pytest.fixture
def explain(torchpick):
    def run(words: str, *more: str, status=0):
        options = ["--offline", "--python-version", "3.12", *words.split(), *more]
        return torchpick("explain", *options, status=status)

    return run


@pytest.mark.parametrize("row", PICKS, ids=lambda row: f"{row['gpus']}-{row['driver']}")
def test_scenario(explain, row):
    answer = explain(
        f"--json --driver {row['driver']} --platform {row['platform']} {row['spec']}",
        *[f"--gpu={name}" for name in row["gpus"].split(";")],
        f"--python-version={row['python']}",
        status=3 if row["torch"] == "none" else 0,
    ).json
    if row["torch"] == "none":
        assert answer["choice"] is None
    else:
        assert answer["choice"]["torch"].startswith(row["torch"] + ".")
        assert answer["choice"]["backend"] == row["backend"]
    assert all(build["reasons"] for build in answer["rejected"])


def test_explanation_has_the_answer_the_rivals_and_the_command(explain, index):
    assert explain("--gpu 1060 --driver 580.95.05 torch<2.16").stdout.splitlines() == [
        "GeForce GTX 1060 (6.1), driver 580.95.05, Linux x86_64, Python 3.12",
        "",
        "torch 2.14.1+cu126 is the newest build that matches and runs here.",
        "",
        "  2.15.0  cu134  no kernels for 6.1 (it has 7.5 to 12.0)",
        "  2.15.0  cu132  no kernels for 6.1 (it has 7.5 to 12.0)",
        "  2.14.1  cu132  no kernels for 6.1 (it has 7.5 to 12.0)",
        "  2.14.1  cu130  no kernels for 6.1 (it has 7.5 to 12.0)",
        "> 2.14.1  cu126  sm_60 kernels, cuDNN 9.10.2, needs driver 525.60.13",
        "",
        "torch.compile needs 7.0 or newer, so it will not work on this GPU.",
        f"With pip: pip install torch==2.14.1+cu126 --index-url {index.torch_url}/cu126",
    ]
    assert not index.requests()


@pytest.mark.parametrize(
    ("words", "phrases"),
    [
        ("--gpu 5090 --driver 570", ["needs driver 580 or newer", "needs driver 570\n"]),
        ("--gpu 7.5+ --driver 580", ["GPU 7.5 and newer, driver 580,"]),
        ("--gpu K80 --driver 470", ["more; -v shows all", "cuDNN 9.1.0.70 needs a GPU of 5.0"]),
        ("--gpu H100 --driver 580 -v", ["1.12.0", "from the records: "]),
        ("--gpu H100 --driver 580 torch==2.14.1 torchvision", ["cu130 torchvision==0.29.1 "]),
        ("--backend cu126", ["the newest cu126 build.", "5.0, 5.2, 6.0", "driver 525.60.13 or"]),
        (
            "--gpu GB10 --driver 580 --platform linux-aarch64 torch==2.9.1+cu128",
            ["run-time compiler (CUDA 12.8) does not know 12.1"],
        ),
    ],
)
def test_explanation_says(explain, words, phrases):
    said = explain(words).stdout
    assert all(phrase in said for phrase in phrases), said


@pytest.mark.parametrize(
    ("words", "phrases"),
    [
        ("--gpu 1060 --driver 580 torch==2.15.0", ["no kernels for 6.1", "2.14.1+cu126 would"]),
        ("--gpu 5090 --driver 580 torch==2.6.0", ["no kernels for 12.0", "ask for torch==2.7.1"]),
        ("--gpu 5090 --driver 550", ["driver is too old", "cu129 would work: it needs driver 570"]),
        ("--gpu H100 --driver 580 --glibc 2.12", ["glibc 2.12 is too old", "needs glibc 2.17"]),
        ("--gpu 5090 --driver 580 --python-version 3.8", ["for Python 3.8", "Python 3.9 to 3.13"]),
        ("--gpu 1060 --driver 580 --python-version 3.16", ["for Python 3.16", "2.14.1+cu126"]),
        (
            "--gpu 1080 --gpu 5090 --driver 580 torch<2.16",
            ["from 6.1 to 12.0", "(6.1) alone gets torch 2.14.1+cu126", "gets torch 2.15.0+cu132"],
        ),
        ("--gpu 5.0+ --driver 580", ["--gpu 7.0+ gets torch 2.10.0"]),
        ("--gpu 7.5+ --gpu 5090 --driver 535", ["driver 570 or newer"]),
        ("--gpu T4G --driver 580 --platform linux-aarch64", ["no kernels for 7.5", "--cpu"]),
        ("--gpu Orin --driver 540 --platform linux-aarch64", ["JetPack"]),
        ("--gpu 9.0 --driver 580 --platform macos-arm64", ["runs on NVIDIA GPUs"]),
        ("--gpu 3.0", ["no kernels for 3.0"]),
        (
            "--gpu H100 --driver 580 torch==2.14.1 torchvision==0.20.0",
            ["ask for torchvision==0.29.1", "ask for torch==2.5.0"],
        ),
        ("--gpu H100 --driver 580 torch==2.14.1+cpu", ["For the cpu build, add --cpu"]),
        ("--cpu torch==99", ["matches torch==99", "ask for torch=="]),
        ("--gpu 6.1 --driver 580 --backend cu130", ["no kernels for 6.1", "use --backend cu126"]),
        ("--gpu 9.0 --driver 580 --backend xpu", ["xpu has no kernels for GPU 9.0"]),
        ("--backend rocm7.14", ["has no wheel", "use --backend rocm7.2"]),
    ],
)
def test_refusal_names_the_blocker_and_the_smallest_change(explain, words, phrases):
    said = explain(words, status=3).stderr
    assert all(phrase in said for phrase in phrases), said


def test_refusal_offers_the_cpu_build_only_if_it_would_fit(explain):
    assert "--cpu" not in explain("--gpu H100 --driver 580 --glibc 2.12", status=3).stderr


# A second statement of the rules, from the tables, for desktop and server GPUs on Linux x86_64.
TABLES = {
    name: read_table(REPOSITORY / f"data/{name}.tsv")
    for name in ("builds", "families", "toolkits", "cudnn", "capabilities")
}
FLOORS = {int(row["major"]): numbers(row["linux_driver"]) for row in TABLES["families"]}
TOOLKITS = {numbers(row["cuda"]): numbers(row["linux_driver"]) for row in TABLES["toolkits"]}
GPUS = {
    row["capability"]: row for row in TABLES["capabilities"] if "linux-x86_64" in row["platforms"]
}
DRIVERS = "440.33 450.80.02 470.256.02 520.61.05 525.60.12 525.60.13 535.230.02 550.163.01".split()
DRIVERS += "560.35.05 570.124.06 575.57.08 580.65.06 580.142 595.45.04 615.20".split()


def ranks_of_fitting(gpus: list[str], driver: str, python: str, glibc: str, below: str) -> dict:
    ranks = {}
    for row in TABLES["builds"]:
        oldest, newest = map(numbers, row["python"].split("-"))
        if "linux-x86_64" not in row["platforms"] or row["kernels"] == "-":
            continue
        if not oldest <= numbers(python) <= newest or numbers(glibc) < numbers(row["glibc"]):
            continue
        words = [word.removesuffix("+PTX") for word in row["kernels"].split()]
        kernels = [divmod(int(word), 10) for word in words if word.isdigit()]
        cudnn = [each for each in TABLES["cudnn"] if numbers(each["from"]) <= numbers(row["cudnn"])]
        if not all(
            any(kernel[0] == numbers(gpu)[0] and kernel <= numbers(gpu) for kernel in kernels)
            and numbers(gpu) >= numbers(cudnn[-1]["min_capability"])
            and numbers(driver) >= numbers(GPUS[gpu]["first_branch"])
            for gpu in gpus
        ):
            continue
        for backend in row["backends"].split():
            cuda = (int(backend[2:-1]), int(backend[-1]))
            sound = all(
                not (11, 8) <= cuda < numbers(GPUS[gpu]["first_cuda"])
                and numbers(gpu)[0] <= numbers(cudnn[-1]["max_capability"])[0]
                for gpu in gpus
            )
            met = numbers(driver) >= TOOLKITS[cuda]
            order = int(backend[2:]) * (1 if met else -1)
            for torch in row["torch"].split():
                if numbers(driver) >= FLOORS[cuda[0]] and numbers(torch) < numbers(below):
                    is_default = "default" in row["flags"]
                    ranks[torch, backend] = (sound, numbers(torch), is_default, met, order)
    return ranks


@pytest.mark.parametrize("seed", range(4))
def test_properties_of_generated_machines(explain, seed):
    rng = random.Random(seed)

    def judged(gpus: list[str], driver: str, python: str, glibc: str, below: str):
        words = f"--json --driver {driver} --python-version {python} --glibc {glibc} torch<{below}"
        answer = explain(words, "--gpu", ",".join(gpus), status=None).json
        choice = answer["choice"] and (answer["choice"]["torch"], answer["choice"]["backend"])
        fitting = {
            (build["torch"], build["backend"])
            for build in answer["rejected"]
            if [reason["code"] for reason in build["reasons"]] == ["outranked"]
        }
        fitting |= {choice} - {None}
        ranks = ranks_of_fitting(gpus, driver, python, glibc, below)
        assert fitting == set(ranks), (gpus, words)
        assert choice == max(ranks, key=ranks.get, default=None), (gpus, words)
        return choice, fitting

    chosen = set()
    for _ in range(15):
        *gpus, another = rng.sample(sorted(GPUS), rng.choice([2, 2, 3, 4]))
        driver, newer = sorted(rng.sample(DRIVERS, 2), key=numbers)
        rest = (
            f"3.{rng.randint(8, 14)}",
            rng.choice(["2.17", "2.28", "2.31", "2.39"]),
            rng.choice(["99", "99", "2.15", "2.11", "2.7", "2.1"]),
        )
        choice, fitting = judged(gpus, newer, *rest)
        assert judged(gpus, driver, *rest)[1] <= fitting
        with_another = judged([*gpus, another], newer, *rest)
        assert with_another[1] <= fitting
        assert judged([another, *reversed(gpus)], newer, *rest) == with_another
        chosen.add(choice)
    assert len(chosen) > 3


def machine_line(hostname: str, capability: str, driver: str = "580.95.05", **fields) -> str:
    gpus = [{"name": "Stand-in", "capability": capability}]
    machine = {"torchpick_machine": 1, "hostname": hostname, "platform": "linux-x86_64"}
    return json.dumps({**machine, "driver": driver, "gpus": gpus, **fields})


VOLTA, BLACKWELL = machine_line("old", "7.0"), machine_line("new", "12.0", "570.124.06")
PRETTY = json.dumps(json.loads(VOLTA), indent=2)


@pytest.fixture
def explain_file(explain, tmp_path):
    def run(content: str | bytes, words: str = "", status=0):
        path = tmp_path / "machines.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return explain(words, "--machine", path, status=status)

    return run


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(f"{VOLTA}\r\n{BLACKWELL}\r\n", id="crlf"),
        pytest.param(f"\ufeff{VOLTA}\n\ufeff{BLACKWELL}", id="bom"),
        pytest.param(f"\n\n{VOLTA}\n \t\n{BLACKWELL}\n\n", id="blank"),
        pytest.param(f"{PRETTY}\n{BLACKWELL}", id="pretty"),
        pytest.param(f"[{PRETTY},\n{BLACKWELL}]", id="array"),
        pytest.param(f" 9: {VOLTA}\n10: {BLACKWELL}\n", id="labelled"),
        pytest.param(f"{VOLTA}\r\n{BLACKWELL}\r\n".encode("utf-16"), id="utf-16"),
    ],
)
def test_machine_file_reads_like_a_clean_one(explain_file, content):
    clean = explain_file(f"{VOLTA}\n{BLACKWELL}\n").stdout
    assert "2 machines" in clean
    assert "torch 2.10.0+cu128 is" in clean
    assert explain_file(content).stdout == clean


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        (BLACKWELL[:-5], "not valid JSON"),
        ("srun: error: node 4 is down", "not valid JSON"),
        ("{}", "not the output of"),
        ("[3]", "not the output of"),
        (machine_line("x", "8.9", torchpick_machine=2), "newer torchpick"),
        (machine_line("x", "89"), '"capability"'),
        (machine_line("x", "8.9x"), '"capability"'),
        (machine_line("x", "8.9", "13.0"), '"driver"'),
        (machine_line("x", "8.9", ""), '"driver"'),
        (machine_line("x", "8.9", gpus=None), '"gpus"'),
        (machine_line("x", "8.9", platform="amiga"), "amiga"),
        (machine_line("x", "8.9", glibc=2.17), '"glibc"'),
        (machine_line("x", "8.9", glibc="old"), '"glibc"'),
        (machine_line("x", "8.9", python="three"), '"python"'),
    ],
)
def test_broken_machine_names_its_line(explain_file, line, phrase):
    said = explain_file(f"{VOLTA}\r\n\r\n{line}\r\n{VOLTA}", status=2).stderr
    assert "machines.jsonl, line 3" in said
    assert phrase in said


def test_empty_or_missing_machine_file(explain, explain_file):
    assert "describes no machine" in explain_file("\n", status=2).stderr
    assert "absent.json" in explain("--machine absent.json", status=2).stderr


def test_oldest_glibc_of_the_machines_counts(explain_file):
    lines = machine_line("a", "8.0", glibc="2.35") + machine_line("b", "8.0", glibc="2.17")
    assert "torch 2.6.0+cu124 is" in explain_file(lines).stdout


def test_machine_with_musl_gets_no_build(explain_file):
    said = explain_file(machine_line("a", "8.0", musl=True), status=3).stderr
    assert "uses musl" in said
    assert "a base image with glibc" in said


def test_machines_of_two_platforms_are_refused(explain_file):
    lines = VOLTA + machine_line("grace", "9.0", platform="linux-aarch64")
    assert "old (linux-x86_64) and grace (linux-aarch64)" in explain_file(lines, status=3).stderr


def test_platform_must_agree_with_the_machines(explain_file):
    assert (
        "describes linux-x86_64" in explain_file(VOLTA, "--platform=macos-arm64", status=2).stderr
    )


def test_large_cluster_that_no_build_fits_is_split_into_groups(explain_file):
    lines = (machine_line(f"n{n}", "12.0" if n else "6.1") for n in range(10_000))
    said = explain_file("\n".join(lines), "torch<2.16", status=3).stderr
    assert "torch 2.14.1+cu126 for n0\n" in said
    assert "torch 2.15.0+cu132 for n1, n2," in said
    assert "and 9987 more" in said


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--gpu 9.0 --driver 12.4", "no driver version"),
        ("--gpu 9.0 --driver 580..1", "no driver version"),
        ("--backend cuda12", "no backend"),
        ("--cpu --glibc 2.28x", "no glibc version"),
        ("--cpu --glibc 3.1", "no glibc version"),
        ("--cpu --python-version 2.7", "no Python version"),
        ("--cpu --platform amiga", "linux-aarch64"),
        ("--cpu torch=2.14", "no requirement"),
        ("--cpu torch==banana", "no requirement"),
        ("--cpu numpy", "not torch, torchvision or torchaudio"),
        ("--cpu --torch-index nowhere", "--torch-index"),
        ("--cpu --torch-index http://127.0.0.1/whl/cu126", "with --backend cu126"),
    ],
)
def test_bad_input_gets_one_message(explain, words, phrase):
    result = explain(words, status=2)
    assert phrase in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert phrase in explain(words, "--json", status=2).json["error"]["message"]
