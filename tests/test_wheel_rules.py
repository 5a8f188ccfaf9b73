"""What is accepted and refused in a wheel, the same under `install` and `inspect --verify`."""

import os
import re
import struct
import zlib
from dataclasses import replace

import pytest
from support.wheels import Member, Wheel, end_records, noise, record_hash, write_zip

CODE = b"def main():\n    print('odd ran')\n"
PATH, INFO = "odd/__init__.py", "odd-1.0.dist-info"
HEADERS = "Metadata-Version: 2.1\nName: odd\nVersion: 1.0\n"
ROW = f"{record_hash(CODE)},{len(CODE)}"
LARGE = noise(2000) * 3
# Offsets in a local header, a central entry and the end record.
LOCAL = {"flags": (6, "H"), "method": (8, "H"), "crc": (14, "I"), "size": (22, "I")}
CENTRAL = {"flags": (8, "H"), "method": (10, "H"), "crc": (16, "I"), "size": (24, "I")}
CENTRAL |= {"packed": (20, "I"), "offset": (42, "I")}


def odd(files=None, **knobs) -> Wheel:
    return replace(Wheel("odd", "1.0", {PATH: CODE, **(files or {})}), **knobs)


def plus(*members: Member) -> Wheel:
    return odd(extra_members=list(members))


def named(name: str) -> Wheel:
    return plus(Member(name, b"x"))


def renamed_info(name: str) -> bytes:
    members = odd({"{info}/RECORD": ""}).members()
    return write_zip([replace(m, name=m.name.replace(INFO, name)) for m in members])


def record(text: str, **knobs) -> Wheel:
    return odd({"{info}/RECORD": text}, **knobs)


def wheel_file(text) -> Wheel:
    return odd({"{info}/WHEEL": text})


def points(text: str) -> Wheel:
    return odd({"{info}/entry_points.txt": f"[console_scripts]\n{text}\n"})


def patched(wheel=None, local=None, central=None, both=None) -> bytes:
    """Changes fields of the first member's two headers."""
    data = bytearray((wheel or odd()).to_bytes())
    for start, layout, fields in [(0, LOCAL, local), (data.index(b"PK\1\2"), CENTRAL, central)]:
        for name, value in {**(fields or {}), **(both or {})}.items():
            struct.pack_into("<" + layout[name][1], data, start + layout[name][0], value)
    return bytes(data)


def parts(wheel: Wheel) -> tuple:
    """The members' bytes, and each central entry."""
    data = wheel.to_bytes()
    start = data.index(b"PK\1\2")
    return data[:start], [b"PK\1\2" + each for each in data[start:-22].split(b"PK\1\2")[1:]]


def assemble(body: bytes, entries: list, miscount: int = 0, shift: int = 0) -> bytes:
    directory = b"".join(entries)
    end = end_records(len(entries) + miscount, len(directory), len(body) + shift, False)
    return body + directory + end


def with_offset(entry: bytes, offset: int) -> bytes:
    return entry[:42] + struct.pack("<I", offset) + entry[46:]


def shifted(entries: list, by: int) -> list:
    return [with_offset(each, struct.unpack_from("<I", each, 42)[0] + by) for each in entries]


def with_local_extra(extra: bytes) -> bytes:
    body, at = BODY, 30 + len(PATH)
    body = body[:28] + struct.pack("<H", len(extra)) + body[30:at] + extra + body[at:]
    return assemble(body, [ENTRIES[0], *shifted(ENTRIES[1:], len(extra))])


def with_central_extra(extra: bytes) -> bytes:
    first = ENTRIES[0][:30] + struct.pack("<H", len(extra)) + ENTRIES[0][32:] + extra
    return assemble(BODY, [first, *ENTRIES[1:]])


def unicode_name(name: str) -> bytes:
    return struct.pack("<HHBI", 0x7075, len(name) + 5, 1, zlib.crc32(PATH.encode())) + name.encode()


def with_comment(comment: bytes) -> bytes:
    return PLAIN[:-2] + struct.pack("<H", len(comment)) + comment


def with_extensible_data() -> bytes:
    data = odd(zip64=True).to_bytes()
    at = data.index(b"PK\6\6")
    return data[: at + 4] + struct.pack("<Q", 52) + data[at + 12 : at + 56] + bytes(8) + data[-42:]


def without_entry(number: int) -> bytes:
    body, entries = parts(odd({"odd/hidden.py": "x"}, unlisted=("odd/hidden.py",)))
    return assemble(body, entries[:number] + entries[number + 1 :])


def with_bad_descriptor() -> bytes:
    data = bytearray(odd(descriptors=True).to_bytes())
    data[data.index(b"PK\7\x08") + 4] ^= 1
    return bytes(data)


def large_first() -> Wheel:
    return plus(Member("odd/large", LARGE))


PLAIN, (BODY, ENTRIES) = odd().to_bytes(), parts(odd())

# Each is a wheel, or the bytes of odd-1.0-py3-none-any.whl.
ACCEPTED = {
    "WHEEL's tag differs": odd(wheel_tag="cp27-cp27m-win32"),
    "needless ZIP64 field": with_local_extra(struct.pack("<HHQQ", 1, 16, 7, 9)),
    "local version in the file name only": odd({"{info}/METADATA": HEADERS}, version="1.0+cu12"),
    "ZIP64": odd(zip64=True),
    "descriptors": odd({"odd/large": LARGE, "odd/empty": ""}, descriptors=True),
    "ZIP64 descriptors": odd(zip64=True, descriptors=True),
    "stored and empty": odd({"odd/empty": ""}, stored=True),
    "stored with descriptors": odd(stored=True, descriptors=True),
    "folder entries": odd({"{data}/data/share/x": ""}, directories=True),
    "zeros after the end": PLAIN + bytes(40000),
    "comment": with_comment(b"c" * 65535),
    "equal Unicode name": with_central_extra(unicode_name(PATH)),
    "equal duplicates": plus(Member(PATH, CODE)),
    "dist-info in capitals": renamed_info("ODD-1.0.dist-info"),
    "dist-info with another spelling of the version": renamed_info("odd-v1.0.0.dist-info"),
    "vendored dist-info": odd({"odd/_vendor/b-2.dist-info/METADATA": "Name: b\n"}),
    "side file not in UTF-8": odd({"{info}/LICENSE": b"\xa9 \xff"}),
    "Unicode path": odd({"odd/données, 数据.txt": "x"}),
    "RECORD with a leading slash": record(f"/{PATH},{ROW}\n"),
    "RECORD with ./": record(f"./{PATH},{ROW}\n"),
    "RECORD with backslashes": record(f"odd\\__init__.py,{ROW}\r\n"),
    "RECORD with extra columns": record(f'"{PATH}",{ROW},more,"a,b"\n'),
    "RECORD with repeated rows": record(f"{PATH},{ROW}\n\n{PATH},{ROW}\n"),
    "RECORD with a row that leads outside": record("../../../outside,,\n"),
    "RECORD without a row": odd(unlisted=(PATH,)),
    "signatures": plus(Member(f"{INFO}/RECORD.jws", b"{}"), Member(f"{INFO}/RECORD.p7s", b"\1")),
    "repeated Wheel-Version": wheel_file("Wheel-Version: 1.0\nWheel-Version: 1.0\n"),
    "padded and empty values": wheel_file("Generator:\nWheel-Version:   1.0  \r\nBuild: \n"),
    "binary and short scripts": odd({"{data}/scripts/a": b"\x7fELF\0", "{data}/scripts/b": "#"}),
    "leftover wrappers": odd(
        {"{data}/scripts/tool": "old", "{data}/scripts/tool-script.py": "old"},
        scripts={"tool": "odd:main"},
    ),
    "build tag": odd(build="2"),
    "several platforms": odd(tag="py2.py3-none-win32.linux_x86_64.linux_aarch64"),
    "sloppy specifiers": odd(
        requires=["numpy>=1.9.*", "filelock>=3,", "mpmath>=1 <2", "pillow (>=5')"]
    ),
    "equal __init__.py in two wheels": odd(
        {"unrelated/__init__.py": "__version__ = '1.0'\n"}, requires=["unrelated"]
    ),
}

# Each with a pattern that the error must match.
REFUSED = {
    "no zip": (b"<html>" * 20, "no zip file"),
    "empty": (b"", "no zip file"),
    "cut short": (PLAIN[:-9], "cut short"),
    "bad CRC": (patched(both={"crc": 5}), f"{PATH}.*CRC"),
    "bad CRC, large": (patched(large_first(), both={"crc": 5}), "odd/large.*CRC.*00000005"),
    "longer than declared": (patched(both={"size": 3}), PATH),
    "longer, large": (patched(large_first(), both={"size": 5000}), "longer than the 5000"),
    "shorter than declared": (patched(both={"size": 500}), PATH),
    "shorter, large": (patched(large_first(), both={"size": 7000}), "6000 bytes, not the 7000"),
    "local name differs": (PLAIN.replace(b"odd/__init__", b"odd/__evil__", 1), "named 'odd/__e"),
    "local size differs": (patched(local={"size": 3}), "size 3 .* disagrees"),
    "local CRC differs": (patched(local={"crc": 3}), "CRC 00000003 .* disagrees"),
    "local method differs": (patched(local={"method": 0}), "local header"),
    "descriptor differs": (with_bad_descriptor(), "descriptor"),
    "entry only in the body": (without_entry(1), "central directory omits"),
    "entry only in the directory": (
        assemble(BODY, [*ENTRIES, with_offset(ENTRIES[0].replace(b"init", b"none"), len(BODY))]),
        "overlaps",
    ),
    "count too high": (assemble(BODY, ENTRIES, miscount=1), "miscounts"),
    "count too low": (assemble(BODY, ENTRIES, miscount=-1), "more entries than it counts"),
    "wrong directory offset": (assemble(BODY, ENTRIES, shift=1), "not where"),
    "shared offset": (assemble(BODY, [*ENTRIES, ENTRIES[0]]), "overlaps"),
    "overlap": (patched(central={"packed": 200}), "overlaps"),
    "leading data": (b"#!/bin/sh\n" + PLAIN, "not where"),
    "leading data, counted": (assemble(b"MZ" + BODY, shifted(ENTRIES, 2)), "before its first"),
    "trailing data": (PLAIN + b"\0x", "data after its end"),
    "zip in the comment": (with_comment(PLAIN), "not where"),
    "zip in the comment, then text": (with_comment(PLAIN + b"x"), "hides another zip"),
    "extensible data": (with_extensible_data(), "extensible"),
    "Unicode name differs": (with_central_extra(unicode_name("odd/b.py")), "different name"),
    "local Unicode name differs": (with_local_extra(unicode_name("odd/b.py")), "different name"),
    "duplicates differ": (plus(Member(PATH, b"x")), "twice"),
    "duplicates differ in mode": (plus(Member(PATH, CODE, 0o100755)), "twice"),
    "file and folder": (named("odd"), "both a file and a folder"),
    "file and folder entry": (plus(Member(f"{PATH}/", b"")), "both a file and a folder"),
    "folder with content": (named("odd/folder/"), "has content"),
    "empty name": (named(""), "is empty"),
    "absolute name": (named("/nonexistent/x"), "is absolute"),
    "name not in UTF-8": (named("odd/QQ").to_bytes().replace(b"/QQ", b"/\xff\xfe"), "not UTF-8"),
    "name with ..": (named("odd/../../x"), r"\.\. part"),
    "name with backslashes": (named("..\\x"), "backslash"),
    "name with a drive": (named("C:x"), "is absolute"),
    "name with an escape code": (named("odd/\x1b[2J"), r"odd/\?\[2J' holds a control"),
    "name with a C1 control": (named("odd/\x9b2J"), "control character"),
    "name with a zero": (named("odd/a.py\0.txt"), "control character"),
    "encrypted": (patched(both={"flags": 1}), "encrypted"),
    "bzip2": (patched(both={"method": 12}), "method 12"),
    "LZMA": (patched(both={"method": 14}), "method 14"),
    "zstd": (patched(both={"method": 93}), "method 93"),
    "no dist-info": (renamed_info("odd"), "no .dist-info"),
    "two dist-infos": (named("b-1.dist-info/METADATA"), "it has both"),
    "another project's dist-info": (renamed_info("odd_b-1.0.dist-info"), "another project"),
    "no METADATA": (odd({"{info}/METADATA": None}), "METADATA is missing"),
    "no WHEEL": (wheel_file(None), "WHEEL is missing"),
    "no RECORD": (record(None), "RECORD is missing"),
    "METADATA not in UTF-8": (odd({"{info}/METADATA": HEADERS.encode() + b"A: \xff"}), "UTF-8"),
    "WHEEL not in UTF-8": (wheel_file(b"Wheel-Version: 1.0\nA: \xff"), "UTF-8"),
    "no Wheel-Version": (wheel_file("Tag: py3-none-any\n"), "no Wheel-Version"),
    "Wheel-Version 2": (wheel_file("Wheel-Version: 2.0\n"), "Wheel-Version is 2.0"),
    "other name": (odd({"{info}/METADATA": HEADERS.replace("odd", "b")}), "is for b 1.0"),
    "other version": (odd({"{info}/METADATA": HEADERS.replace("1.0", "1.1")}), "is for odd 1.1"),
    "unknown .data folder": (odd({"{data}/lib/x": ""}), "no known .data folder"),
    "file directly in .data": (odd({"{data}/scripts": ""}), "no known .data folder"),
    "script outside its folder": (points("../x = odd:main"), "leave its folder"),
    "script named ..": (points(".. = odd:main"), "leave its folder"),
    "script named Python": (points("Python3 = odd:main"), "replace Python"),
    "script with code": (points("x = odd;import os:main"), "names no function"),
    "interpreter in scripts": (odd({"{data}/scripts/PYTHON3.11": ""}), "replace the interpreter"),
    "interpreter in data": (odd({"{data}/data/Bin/python": ""}), "replace the interpreter"),
    "pyvenv.cfg": (odd({"{data}/data/pyvenv.cfg": ""}), "replace the interpreter"),
    "long name": (named("odd/" + "n" * 1021), "limit of 1024"),
    "deep name": (named("d/" * 64 + "x"), "limit of 64"),
    "too many entries": (end_records(500_001, 0, 0, True), "limit of 500000"),
    "huge directory": (end_records(1, 2**27, 0, False), "over the limit"),
    "huge METADATA": (odd({"{info}/METADATA": HEADERS + "\n" * 2**24}), "METADATA.*limit"),
    "too many requirements": (odd(requires=["filelock"] * 10_001), "limit of 10000"),
}


def publish(index, tmp_path, wheel, **fields):
    """Lists the wheel, and a stand-in torch that needs it."""
    if isinstance(wheel, bytes):
        (tmp_path / odd().filename).write_bytes(wheel)
        wheel = tmp_path / odd().filename
    files = {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.15.0+cpu'\n"}
    index.remove(r"^torch-2\.15\.0", "cpu")
    index.add(Wheel("torch", "2.15.0+cpu", files, ["odd"]), "cpu")
    return index.add(wheel, **fields)


@pytest.fixture
def install(torchpick, venv):
    arguments = ["install", "torch==2.15.0", "--cpu", "--no-probe", "--python", venv.python]

    def run(status=0):
        before = venv.snapshot()
        result = torchpick(*arguments, status=status)
        assert not status or venv.snapshot() == before
        return result

    return run


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case, torchpick, index, install, venv, tmp_path):
    path = publish(index, tmp_path, ACCEPTED[case], sha256="")
    assert torchpick("inspect", "--verify", "--json", path).json["verified"]
    assert "warning" not in install().stderr
    assert (venv.site / PATH).read_bytes() == CODE
    venv.assert_whole()


@pytest.mark.parametrize("case", REFUSED)
def test_refused(case, torchpick, index, install, tmp_path):
    wheel, pattern = REFUSED[case]
    path = publish(index, tmp_path, wheel, sidecar=False)
    for result in torchpick("inspect", "--verify", path, status=5), install(status=5):
        assert re.search(f"error: odd-1.0.*{pattern}", result.stderr), str(result)
        assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("stale", "hashed", "installs"),
    [(PATH, True, True), (PATH, False, False), (f"{INFO}/METADATA", False, True)],
)
def test_record_mismatch(stale, hashed, installs, torchpick, index, install, venv, tmp_path):
    wheel = odd(stale=(stale,))
    data = next(member.data for member in wheel.members() if member.name == stale)
    both = f"{stale} has {record_hash(data)}, but RECORD says {record_hash(data + b'stale')}"
    path = publish(index, tmp_path, wheel, **({} if hashed else {"sha256": ""}))
    assert torchpick("inspect", "--verify", "--json", path, status=5).json["mismatches"] == [both]
    assert both in install(status=0 if installs else 5).stderr
    assert ("odd" in venv.installed()) == installs
    venv.assert_whole()


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (f"/{PATH},{record_hash(CODE)},1", f"has {len(CODE)} bytes, but RECORD says 1"),
        (f"odd\\__init__.py,{record_hash(b'')},", "but RECORD says sha256="),
        (f"{PATH},sha512=AAAA,", "has sha512="),
        (f"odd/gone.py,{ROW}", "odd/gone.py is in RECORD but not in the archive"),
    ],
)
def test_oddly_spelled_rows_are_still_checked(row, fault, torchpick, tmp_path):
    assert fault in torchpick("inspect", "--verify", record(row).write(tmp_path), status=5).stderr


@pytest.mark.parametrize("algorithm", ["sha384", "sha512"])
def test_other_hashes_of_a_large_file(algorithm, torchpick, index, install, venv, tmp_path):
    data = bytes(130 << 20)
    wheel = odd({"odd/large": data, "{info}/RECORD": f"odd/large,{record_hash(data, algorithm)},"})
    publish(index, tmp_path, wheel, sha256="")
    assert "RECORD says" not in install().stderr
    assert (venv.site / "odd/large").stat().st_size == len(data)
    torchpick("inspect", "--verify", "odd")


@pytest.mark.parametrize("is_true", [True, False])
def test_one_record_may_mix_hashes(is_true, torchpick, index, install, tmp_path):
    files = {f"odd/{number}": noise(3000 * number) for number in range(4)}
    rows = [
        f"{name},{record_hash(data, algorithm)},"
        for name, data in files.items()
        for algorithm in ("sha512", "sha256", "sha384")
    ]
    true = record_hash(files["odd/3"], "sha384")
    rows[-1] = rows[-1] if is_true else "odd/3,sha384=AAAA,"
    publish(index, tmp_path, odd({**files, "{info}/RECORD": "\n".join(rows)}), sha256="")
    status = 0 if is_true else 5
    results = [
        torchpick("inspect", "--verify", "odd", status=status),
        torchpick("download", "--cpu", "-d", "wheels", status=status),
        install(status=status),
    ]
    for result in results:
        assert (f"odd/3 has {true}, but RECORD" in result.stderr) != is_true
    assert any(torchpick.cwd.glob("wheels/odd-*.whl")) == is_true


def test_wrong_archive_hash(torchpick, index, install, tmp_path):
    path = publish(index, tmp_path, odd(), sha256="0" * 64)
    true = torchpick("inspect", "--verify", "--json", path).json["sha256"]
    url = f"{path.as_uri()}#sha256={'0' * 64}"
    results = [torchpick("inspect", "--verify", each, status=5) for each in ("odd==1.0", url)]
    for result in [*results, install(status=5)]:
        assert true in result.stderr and "0" * 64 in result.stderr


def test_wrong_archive_size(torchpick, index, install, tmp_path):
    publish(index, tmp_path, odd(), sha256="")
    index.inject(r"/odd-.*\.whl$", body=PLAIN + bytes(3))
    for result in torchpick("inspect", "--verify", "odd", status=5), install(status=5):
        assert f"has {len(PLAIN) + 3} bytes, but the index says {len(PLAIN)}" in result.stderr


def test_newer_minor_wheel_version_warns(torchpick, index, install, tmp_path):
    path = publish(index, tmp_path, wheel_file("Wheel-Version: 1.9\n"))
    for result in torchpick("inspect", "--verify", path), install():
        assert "newer Wheel-Version 1.9" in result.stderr


def test_odd_entry_points_run(torchpick, index, install, venv, tmp_path):
    lines = "My.Tool  =  odd : main  [a, b]\ntwo words=odd:main.__call__\n[other]\n../x = ?"
    torchpick("inspect", "--verify", publish(index, tmp_path, points(lines)))
    install()
    for name in "My.Tool", "two words":
        assert torchpick.run(venv.bin / name).stdout == "odd ran\n"


def test_links_and_devices_become_plain_files(index, install, venv, tmp_path):
    modes = {"link": 0o120777, "device": 0o020644, "setuid": 0o104755}
    publish(index, tmp_path, plus(*(Member(f"odd/{n}", b"../x", m) for n, m in modes.items())))
    install()
    for name in modes:
        assert os.lstat(venv.site / "odd" / name).st_mode >> 9 == 0o100
    venv.assert_whole()


def test_debris_in_the_environment(index, install, venv, tmp_path):
    publish(index, tmp_path, odd())
    for name in "~dd-0.9.dist-info/METADATA", "old-1.egg-info/PKG-INFO", "b.egg-info", "c.egg-link":
        (venv.site / name).parent.mkdir(exist_ok=True)
        (venv.site / name).write_text("Name: odd\nVersion: 1.0\n" if "~" in name else "?\n")
    before = venv.snapshot()
    install()
    assert (venv.site / PATH).exists() and before.items() <= venv.snapshot().items()


@pytest.mark.parametrize(
    ("name", "fault"),
    [("ODD/__init__.py", "letter case"), ("odd/NUL.txt", "device"), ("odd/com1/x", "device")],
)
def test_names_that_only_windows_refuses(name, fault, torchpick, tmp_path):
    torchpick("inspect", "--verify", named(name).write(tmp_path))
    path = replace(named(name), tag="py3-none-win_amd64").write(tmp_path)
    assert fault in torchpick("inspect", "--verify", path, status=5).stderr


@pytest.mark.parametrize(("size", "padding"), [(9 * 10**9, 0), (101 * 10**9, 2 * 10**9)])
def test_unpacked_size_and_ratio_are_limited(size, padding, torchpick, tmp_path):
    path = sparse_wheel(tmp_path, padding, crc=0, declared=size)
    assert "over the limit" in torchpick("inspect", "--verify", path, status=5).stderr


def sparse_wheel(folder, zeros: int, crc: int, declared=None):
    """A ZIP64 wheel whose first member is a hole in the file."""
    data = bytearray(odd(extra_members=[Member("hole", b"")], stored=True, zip64=True).to_bytes())
    start, end = data.index(b"PK\1\2"), data.index(b"PK\6\6")
    entries = [match.start() for match in re.finditer(b"PK\1\2", data)]
    for at in entries[1:]:
        offset_at = at + 46 + struct.unpack_from("<H", data, at + 28)[0] + 20
        struct.pack_into(
            "<Q", data, offset_at, struct.unpack_from("<Q", data, offset_at)[0] + zeros
        )
    for crc_at, sizes_at in (14, 38), (start + 16, start + 54):
        struct.pack_into("<I", data, crc_at, crc)
        struct.pack_into("<QQ", data, sizes_at, declared or zeros, zeros)
    path = folder / odd().filename
    with open(path, "wb") as file:
        file.write(data[:54])
        file.seek(zeros, os.SEEK_CUR)
        file.write(data[54:end] + end_records(len(entries), end - start, start + zeros, True))
    return path


def test_offsets_past_4_gb(torchpick, tmp_path):
    report = torchpick("inspect", "--json", sparse_wheel(tmp_path, 2**32 + 5, crc=0)).json
    assert report["name"] == "odd" and report["unpacked_size"] > 2**32


@pytest.mark.real
def test_verify_past_4_gb(torchpick, tmp_path):
    crc, block = 0, bytes(2**24)
    for _ in range(257):
        crc = zlib.crc32(block, crc)
    path = sparse_wheel(tmp_path, 257 * len(block), crc)
    assert torchpick("inspect", "--verify", "--json", path, timeout=300).json["verified"]


def test_more_than_65535_entries(torchpick, tmp_path):
    members = [Member(f"odd/{number}", b"") for number in range(66_000)]
    path = odd(extra_members=members, stored=True).write(tmp_path)
    report = torchpick("inspect", "--verify", "--json", path).json
    assert (report["files"], report["verified"]) == (66_004, True)
