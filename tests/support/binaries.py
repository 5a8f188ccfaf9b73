"""Tiny ELF and PE libraries that carry a fatbin section. They parse, but hold no code."""

from __future__ import annotations

import re
import struct

SUFFIX_FLAGS = {"": 0, "a": 0x100000, "f": 0x200000}
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


def fatbin_entry(kernel: str) -> bytes:
    prefix, arch, suffix = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", kernel).groups()
    is_ptx = prefix == "compute"
    # Real entry headers vary in size, so a reader must not assume one.
    size = 80 if is_ptx else 112 if int(arch) >= 100 else 64
    payload = (b".version 8.0\n" if is_ptx else b"\x7fELF").ljust(32, b"\0")
    flags = 0x11 | SUFFIX_FLAGS[suffix] | (0x1000000 if size == 112 else 0)
    head = struct.pack("<HHIQII", 1 if is_ptx else 2, 0x0101, size, len(payload), 0, 0)
    head += struct.pack("<HHIIIQ", 0, 8, int(arch), 0, 0, flags)
    return head.ljust(size, b"\0") + payload


def fatbin(kernels: str, containers: int = 4) -> bytes:
    """`kernels` is like "sm_75 sm_90a compute_120". Results can be concatenated."""
    entries = b"".join(map(fatbin_entry, kernels.split()))
    return (struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries) * containers


def elf(kernels: str | bytes = "", text: bytes = b"", machine: str = "x86_64") -> bytes:
    """`kernels` is a list for fatbin(), or the section's bytes. `text` goes in .rodata."""
    sections = [(b".rodata", 1, b"\0" + text + b"\0")]
    if kernels:
        sections.append(
            (b".nv_fatbin", 1, fatbin(kernels) if isinstance(kernels, str) else kernels)
        )
    names = b"\0" + b"".join(name + b"\0" for name, _, _ in sections) + b".shstrtab\0"
    sections.append((b".shstrtab", 3, names))
    body, table = b"", bytes(64)
    for name, kind, data in sections:
        name_offset = names.index(name + b"\0")
        table += struct.pack(
            "<II4QIIQQ", name_offset, kind, 0, 0, 64 + len(body), len(data), 0, 0, 8, 0
        )
        body += data + bytes(-len(data) % 8)
    head = b"\x7fELF\2\1\1".ljust(16, b"\0")
    head += struct.pack("<HHI3QI", 3, ELF_MACHINES[machine], 1, 0, 0, 64 + len(body), 0)
    head += struct.pack("<6H", 64, 56, 0, 64, len(sections) + 1, len(sections))
    return head + body + table


def pe(kernels: str | bytes = "", text: bytes = b"") -> bytes:
    """A 64-bit DLL, with the same arguments as elf()."""
    sections = [(b".rdata", b"\0" + text + b"\0")]
    if kernels:
        sections.append((b".nv_fatb", fatbin(kernels) if isinstance(kernels, str) else kernels))
    body, table, address = b"", b"", 0x1000
    for name, data in sections:
        raw = data + bytes(-len(data) % 512)
        table += struct.pack(
            "<8s4I12xI", name, len(data), address, len(raw), 1024 + len(body), 0x40000040
        )
        body += raw
        address += -(-len(raw) // 0x1000) * 0x1000
    optional = struct.pack("<H22xQII16xII44xI", 0x20B, 0x180000000, 0x1000, 512, address, 1024, 16)
    head = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0"
    head += struct.pack("<HH12xHH", 0x8664, len(sections), 240, 0x2022)
    return (head + optional.ljust(240, b"\0") + table).ljust(1024, b"\0") + body
