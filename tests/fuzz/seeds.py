"""Writes the seeds of every fuzz target: seeds.py FOLDER. Each seed is valid input."""

from __future__ import annotations

import json
import struct
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.binaries import elf, fatbin, pe
from support.nvidia_wheels import TOOLKIT_MARKER, cudnn_headers
from support.releases import find_build
from support.torch_wheels import cuda_config_h, torch_wheel, version_py
from support.wheels import Wheel, noise

KERNELS = "sm_75 sm_90a sm_100f compute_120"
HASH = "ab" * 32


def zips() -> list:
    files = {"a/é.py": "x = 1\n" * 400, "a/b": noise(40), "a/c": "", "{data}/scripts/s": "#!python"}
    wheel = Wheel("a", "1", files, scripts={"tool": "a.b:main [x]"})
    knobs = ["stored", "zip64", "descriptors", "directories"]
    wheels = [wheel, *(replace(wheel, **{knob: True}) for knob in knobs)]
    wheels.append(replace(wheel, zip64=True, descriptors=True))
    return [each.to_bytes() for each in wheels]


def linked_elf(*needs: str) -> bytes:
    """A library with only the sections that name what it is linked against."""
    strings = b"\0.dynamic\0.dynstr\0" + b"".join(name.encode() + b"\0" for name in needs)
    dynamic = b"".join(struct.pack("<QQ", 1, strings.index(name.encode())) for name in needs)
    table = struct.pack("<I20xQQ24x", 1, 192, len(dynamic))
    table += struct.pack("<I20xQQ24x", 10, 192 + len(dynamic), len(strings))
    return b"\x7fELF\2\1" + struct.pack("<34xQ10x3H", 64, 64, 2, 1) + table + dynamic + strings


def pages() -> list:
    file = "a-1.0+cu130-1-cp312-abi3-win32.whl"
    entry = {"filename": file, "url": f"../{file}", "hashes": {"sha256": HASH}, "yanked": "why"}
    entry |= {"requires-python": ">=3.9", "core-metadata": {"sha256": HASH}}
    return [
        f'<!-- x --><base href="http://127.0.0.2/simple/"><A HREF="{file}#sha256={HASH}" '
        f"data-requires-python='&gt;=3&#44;&#x3c;4' data-core-metadata=sha256={HASH} data-yanked>",
        '<a href="cu130/">x</a><a href="/a%2B1.tar.gz?x=1" data-dist-info-metadata=false><form>',
        f'<a href="http://me:p%40ss@127.0.0.4/{file}?token=x">',
        '<a href="//127.0.0.3/simple/a b/a-1-py3-none-any.whl">'.encode("utf-16"),
        json.dumps({"meta": {"api-version": "1.1"}, "files": [entry]}),
        json.dumps({"projects": [{"name": "torch"}]}),
    ]


def machines() -> list:
    gpu = {"name": "NVIDIA H100", "capability": "9.0", "uuid": "GPU-1", "memory": 8e10}
    machine = {"torchpick_machine": 1, "hostname": "node", "platform": "linux-x86_64"}
    machine |= {"glibc": "2.35", "python": "3.12", "driver": "580.95.05", "driver_cuda": "13.0"}
    line = json.dumps(machine | {"wsl": False, "gpus": [gpu], "unknown": None, "notes": ["x"]})
    return [line, f"0: {line}\n1: {line}\n", f"[{line}]".encode("utf-16")]


def all_seeds() -> dict:
    build = find_build("2.14.1", "cu130")
    torch = torch_wheel(build)
    version_header = cudnn_headers("9.7.0")["nvidia/cudnn/include/cudnn_version.h"]
    paths = {"set_aside": ["torch/a.py", "../../bin/torchrun"], "moved_in": ["torch", "./b//c"]}
    requirements = [
        "torch[opt-einsum, x] (>=2.0, !=2.1.*) ; python_version >= '3.9' and extra == \"a\"",
        "a @ http://127.0.0.1/a-1-py3-none-any.whl ; 'linux' in sys_platform",
    ]
    seeds = {
        "zip": zips(),
        "metadata": [
            torch.metadata(),
            "\ufeffName: A.b\r\nVersion: 1!2rc1\r\nLicense: a\r\n b\r\nRequires-Dist: c>=1.*,\r\n",
        ],
        "record": [torch.record(torch.members()[:3]), '"a,""b",sha512=YQ==,"1",x\r\n\\c,,\n'],
        "headers": [
            version_header,
            version_header.replace("\n", "\r\n"),
            "FileVersion\0\x009.7.0.66\0".encode("utf-16-le"),
            cuda_config_h(build),
            'NVCC_FLAGS_EXTRA "-gencode=arch=compute_90,code=[sm_90a,compute_90]"',
            version_py(build),
            version_py(find_build("2.14.1", "rocm7.2")),
        ],
        "elf": [each[6:] for each in (elf(fatbin(KERNELS, 1)), linked_elf("libcudart.so.13"))],
        "pe": [pe(fatbin(KERNELS, 1))[2:]],
        "fatbin": [fatbin(KERNELS, 2), fatbin("sm_80", 1) + bytes(16) + fatbin("sm_86", 1)],
        "page": pages(),
        "version": [
            "2.14.1+cu130\n>=2.0,!=2.1.*,<3",
            "v1!2.0-Alpha_1.post2.dev3+a.7\n~=1!2.0rc1, ===x",
            "1.9-1\n>=1.9.* <=2.dev0,",
        ],
        "marker": [TOOLKIT_MARKER, "os.name not in 'nt' or python_full_version ~= '3.12.0'"],
        "requirements": [f"torch==2.14.1 --hash=sha256:{HASH}", "./a-1-py3-none-any.whl"],
        "machine": machines(),
        "journal": [json.dumps({"torchpick_journal": 1, **paths})],
        "manifest": [
            "torchpick wheel 1\na-1.dist-info\n1\t2\tx\tsha256=YQ\tsm_75:4\ta/b.so\n"
            "0\t3\t-\tsha256=Yg\t\ta/c\nend\n"
        ],
    }
    seeds["marker"] += requirements
    seeds["requirements"] += requirements
    seeds["requirements"] += [
        "-i http://me:${HOME}@127.0.0.1/whl/cu130/ # why\r\n--find-links='wheels'\n--no-index\n",
        f"-e .\n--extra-index-url http://127.0.0.1/simple\ntorch \\\n --hash=sha256:{HASH}\n",
    ]
    return seeds


def write_seeds(root: Path) -> None:
    for target, seeds in all_seeds().items():
        (root / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            data = seed.encode() if isinstance(seed, str) else seed
            (root / target / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
