"""src/packaging gives the same answers as Python's `packaging`."""

from __future__ import annotations

import email
import functools
import itertools
import random
import re
import subprocess

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags, mac_platforms
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from support.catalog import read_metadata
from support.runner import BINARY

# Python, platform, glibc (0 for musl)
TARGETS = [
    ("3.12.4", "linux-x86_64", 28),
    ("3.11.0", "linux-x86_64", 36),
    ("3.8.10", "linux-x86_64", 17),
    ("3.13.1t", "linux-x86_64", 39),
    ("3.14.1", "linux-aarch64", 31),
    ("3.12.0", "linux-x86_64", 0),
    ("3.11.9", "windows-x86_64", 28),
    ("3.13.2", "macos-arm64", 28),
]
SYSTEMS = {
    "linux": ("posix", "linux", "Linux"),
    "windows": ("nt", "win32", "Windows"),
    "macos": ("posix", "darwin", "Darwin"),
}
RELATIONS = ["==", "!=", "<", "<=", ">", ">=", "~="]


def environment(python: str, platform: str, extra: str) -> dict:
    system, machine = platform.split("-")
    python = python.rstrip("t")
    return {
        **dict(zip(("os_name", "sys_platform", "platform_system"), SYSTEMS[system])),
        "platform_machine": "AMD64" if system == "windows" else machine,
        "python_version": python.rpartition(".")[0],
        "python_full_version": python,
        "implementation_version": python,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": extra,
    }


def platform_tags(platform: str, glibc: int) -> list[str]:
    system, machine = platform.split("-")
    if system != "linux":
        return ["win_amd64"] if system == "windows" else list(mac_platforms((15, 0), machine))
    legacy = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
    names = [] if glibc else [f"musllinux_1_{minor}" for minor in (2, 1, 0)]
    for minor in range(glibc, 4 if machine == "x86_64" else 16, -1):
        names += filter(None, [f"manylinux_2_{minor}", legacy.get(minor)])
    return [f"{name}_{machine}" for name in [*names, "linux"]]


@functools.cache
def tag_positions(python: str, platform: str, glibc: int) -> dict:
    minor, platforms = int(python.split(".")[1]), platform_tags(platform, glibc)
    abi = f"cp3{minor}" + "t" * python.endswith("t")
    supported = [
        *cpython_tags((3, minor), [abi], platforms),
        *compatible_tags((3, minor), f"cp3{minor}", platforms),
    ]
    return {tag: position for position, tag in reversed(list(enumerate(supported)))}


def expected(question: str, *fields) -> str:
    try:
        if question == "version":
            return f"{Version(fields[0])} {Version(fields[0]).is_prerelease}"
        if question == "order":
            left, right = map(Version, fields)
            return str((left > right) - (left < right))
        if question == "allows":
            return str(SpecifierSet(fields[1]).contains(Version(fields[0]), prereleases=True))
        python, platform, _, extra, text = fields
        parsed = Requirement(text)
    except ValueError:
        return "invalid"
    extras = ",".join(sorted(set(map(canonicalize_name, parsed.extras))))
    holds = not parsed.marker or parsed.marker.evaluate(environment(python, platform, extra))
    return f"{canonicalize_name(parsed.name)} [{extras}] {parsed.url} {holds}"


def ask(questions: list[tuple]) -> list[str]:
    text = "".join("\t".join(map(str, question)) + "\n" for question in questions)
    oracle = BINARY.parent / "tests/packaging_oracle"
    done = subprocess.run([oracle], input=text, stdout=subprocess.PIPE, text=True, check=True)
    answers = done.stdout.splitlines()
    assert len(answers) == len(questions)
    return answers


def assert_agreement(questions: list[tuple]) -> None:
    answers = ask(questions)
    wrong = [(q, ours, expected(*q)) for q, ours in zip(questions, answers) if ours != expected(*q)]
    assert not wrong, f"{len(wrong)} differ:\n" + "\n".join(map(str, wrong[:15]))
    assert answers.count("invalid") < len(answers) / 2


def assert_same_wheels_in_same_order(files: list[str]) -> None:
    parsed = [parse_wheel_filename(file) for file in files]
    for target in TARGETS:
        positions, ranks = tag_positions(*target), set()
        answers = ask([("wheel", *target, file) for file in files])
        for file, (name, version, _, its_tags), answer in zip(files, parsed, answers):
            stem, _, rank = answer.rpartition(" ")
            position = min((positions[tag] for tag in its_tags if tag in positions), default=-1)
            assert (stem, int(rank) < 0) == (f"{name} {version}", position < 0), (target, file)
            if position >= 0:
                ranks.add((position, int(rank)))
        assert ranks
        assert sorted(ranks) == sorted(ranks, key=lambda pair: pair[::-1]), target


def some_version(rng: random.Random, local: bool = True) -> str:
    def number() -> str:
        return rng.choice(["0", "0", "1", "1", "2", "10", "01"])

    def label(chance: float, *spellings: str) -> str:
        before, after = (rng.choice(["", "", ".", "-", "_"]) for _ in range(2))
        text = before + rng.choice(spellings) + rng.choice(["", after + number()])
        return text * (rng.random() < chance)

    text = rng.choice([""] * 18 + ["v", "1!"])
    text += ".".join(number() for _ in range(rng.choice([1, 2, 2, 3])))
    text += label(0.25, "a", "b", "rc", "RC", "c", "alpha", "beta", "pre", "preview")
    text += label(0.2, "post", "rev", "r") or f"-{number()}" * (rng.random() < 0.03)
    text += label(0.2, "dev", "DEV")
    labels = ["cu126", "cu130", "CPU", "rocm7.2", "rocm7.14", "1", "007", "a-1", "a_b.2"]
    return text + f"+{rng.choice(labels)}" * (local and rng.random() < 0.25)


def some_specifier(rng: random.Random) -> str:
    clauses = []
    for _ in range(rng.choice([1, 1, 1, 2])):
        relation = rng.choice(RELATIONS)
        version = some_version(rng, local=relation in ("==", "!="))
        clauses.append(relation + rng.choice(["", " "]) + version + ".*" * (rng.random() < 0.1))
    return rng.choice([",", " , "]).join(clauses)


def some_marker(rng: random.Random, depth: int = 0) -> str:
    if depth < 3 and rng.random() < 0.4:
        text = rng.choice([" and ", " or "]).join(some_marker(rng, depth + 1) for _ in range(2))
        return rng.choice([text, f"({text})"])
    versions = ["3", "3.8", "3.11", "3.12", "3.12.4", "3.14.1", "3.13.0rc1"]
    name, values = rng.choice(
        [
            ("python_version", versions),
            ("python_full_version", versions),
            ("implementation_version", versions),
            ("sys_platform", ["linux", "win32", "darwin", "linux darwin", "win"]),
            ("os.name", ["posix", "nt"]),
            ("platform_system", ["Linux", "linux", "Windows"]),
            ("platform_machine", ["x86_64", "aarch64", "AMD64"]),
            ("platform_python_implementation", ["CPython", "PyPy"]),
            ("extra", ["opt-einsum", "Opt_Einsum", "all", ""]),
        ]
    )
    relation = rng.choice([*RELATIONS[:-1], "==", " in ", " not in "])
    quote = rng.choice("'\"")
    sides = [name, quote + rng.choice(values) + quote]
    if rng.random() < 0.2:
        sides.reverse()
    elif values is versions and rng.random() < 0.3:
        relation, sides[1] = rng.choice([("~=", "'3.11'"), ("~=", "'3.12.1'"), ("!=", "'3.12.*'")])
    return rng.choice(["{}{}{}", "{} {} {}"]).format(sides[0], relation, sides[1])


def some_requirement(rng: random.Random) -> str:
    text = rng.choice(["torch", "Typing_Extensions", "zope.interface", "cuda-toolkit", "a"])
    text += rng.choice(["", "", "[]", "[cublas]", " [ Opt_Einsum , all ]"])
    specifier = some_specifier(rng)
    text += rng.choice(["", specifier, f" ({specifier})", " @ file:///wheels/a.whl "])
    return text + rng.choice(["", f";{some_marker(rng)}", f" ; {some_marker(rng)}"])


def mistyped(rng: random.Random, text: str) -> str:
    if rng.random() < 0.75:
        return text
    place = rng.randrange(len(text))
    return text[:place] + rng.choice(["", *".-_+!*, 0a"]) + text[place + rng.randrange(2) :]


def test_versions():
    rng = random.Random(1)
    assert_agreement([("version", mistyped(rng, some_version(rng))) for _ in range(5000)])
    assert_agreement([("order", some_version(rng), some_version(rng)) for _ in range(5000)])


def test_specifiers():
    rng = random.Random(2)
    assert_agreement(
        [("allows", some_version(rng), mistyped(rng, some_specifier(rng))) for _ in range(5000)]
    )


def test_specifiers_on_close_neighbours():
    parts = [["1.0", "1", "1.0.1"], ["", "a1", "rc1"], ["", ".post0", ".post1"], ["", ".dev1"]]
    versions = ["".join(each) for each in itertools.product(*parts)]
    candidates = versions + [f"{version}+cpu" for version in versions[:18]]
    bounds = [relation + version for relation in RELATIONS for version in versions[:18]]
    bounds += ["===1.0", "===1.0+cpu", "===1.0RC1", "==1.0.*", "!=1.*", ""]
    assert_agreement([("allows", *pair) for pair in itertools.product(candidates, bounds)])


def test_requirements_and_markers():
    rng = random.Random(3)
    extras = ["", "opt-einsum", "all"]
    assert_agreement(
        [
            ("requirement", *rng.choice(TARGETS), rng.choice(extras), some_requirement(rng))
            for _ in range(5000)
        ]
    )


def test_malformed_requirements():
    texts = ["", "-a", "a-", "a[", "a[b", "a[b,]", "a b", "a=1", "a==", "a(==1", "a==1)", "a@"]
    markers = ["", "os_name", "os_name=='a", "no_such=='a'", "(os_name=='a'", "os_name=='a' and"]
    texts += [f"a;{marker}" for marker in markers]
    questions = [("requirement", *TARGETS[0], "", text) for text in texts]
    assert ask(questions) == [expected(*each) for each in questions] == ["invalid"] * len(texts)


def test_tags():
    rng = random.Random(4)
    pythons = "py2 py3 py2.py3 py38 py312 cp38 cp311 cp312 cp313 cp314 pp310".split()
    linuxes = "linux manylinux1 manylinux2010 manylinux2014 musllinux_1_1 musllinux_1_3".split()
    linuxes += [f"manylinux_2_{minor}" for minor in (4, 5, 17, 27, 28, 34, 40)]
    platforms = [f"{name}_{machine}" for name in linuxes for machine in ("x86_64", "aarch64")]
    platforms += [f"macosx_{each}" for each in ("11_0_arm64", "14_0_arm64", "26_0_arm64")]
    platforms += ["macosx_10_9_universal2", "macosx_14_0_universal2", "macosx_11_0_x86_64"]
    platforms += ["any", "any", "win_amd64", "win32", "linux_i686"]
    files = []
    for _ in range(1500):
        python = rng.choice(pythons)
        abi = rng.choice(["none", "abi3", "abi3t", python, f"{python}t"])
        platform = ".".join(sorted(rng.sample(platforms, rng.choice([1, 1, 2]))))
        stem = rng.choice(["torch-2.14.1+cu126", "Mark_Up.safe-3.0-1b", "a-1!2.0RC1"])
        files.append(f"{stem}-{python}-{abi}-{platform}.whl")
    assert_same_wheels_in_same_order(files)


@pytest.mark.real
def test_every_string_of_the_real_wheels(real_wheels):
    folders = map(real_wheels, ("cu130", "cu128", "t216", "misc"))
    paths = [path for folder in folders for path in sorted(folder.glob("*.whl"))]
    headers = [email.message_from_string(read_metadata(path)) for path in paths]

    def values(name: str) -> list[str]:
        return sorted({value for each in headers for value in each.get_all(name, [])})

    requirements = values("Requires-Dist")
    specifiers = {str(Requirement(text).specifier) for text in requirements}
    specifiers = sorted(specifiers) + values("Requires-Python")
    versions = values("Version") + [python.rstrip("t") for python, _, _ in TARGETS]
    versions += sorted({c.version.rstrip(".*") for s in specifiers for c in SpecifierSet(s)})
    questions = [("version", version) for version in versions]
    questions += [("order", *pair) for pair in itertools.combinations(versions, 2)]
    questions += [("allows", *pair) for pair in itertools.product(versions, specifiers)]
    for text, target in itertools.product(requirements, TARGETS):
        extras = re.findall(r"""extra *== *['"]([^'"]+)""", text)
        questions += [("requirement", *target, extra, text) for extra in ["", "other", *extras]]
    assert len(requirements) > 100
    assert_agreement(questions)
    assert_same_wheels_in_same_order([path.name for path in paths])
