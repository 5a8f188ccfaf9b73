"""Runs in the user's interpreter, and prints what torchpick must know of it as one JSON line.

With the argument "index" it prints pip's built-in index instead. Python 3.7 or newer.
The json and platform modules are left out: importing them takes longer than the rest of this.
"""

from __future__ import annotations

import sys

# Modules in the working directory must not stand in for the standard library's.
sys.path = [entry for entry in sys.path if entry]

import os  # noqa: E402
import site  # noqa: E402
import sysconfig  # noqa: E402


def glibc_version() -> str:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[-1]
    except (ValueError, OSError, IndexError):
        return ""


def markers() -> dict[str, str]:
    system, version, name = os.uname(), sys.version.split()[0].rstrip("+"), sys.implementation.name
    return {
        "implementation_name": name,
        "implementation_version": version,
        "os_name": os.name,
        "platform_machine": system.machine,
        "platform_python_implementation": "CPython" if name == "cpython" else name,
        "platform_release": system.release,
        "platform_system": system.sysname,
        "platform_version": system.version,
        "python_full_version": version,
        "python_version": ".".join(map(str, sys.version_info[:2])),
        "sys_platform": sys.platform,
    }


def describe() -> dict[str, object]:
    return {
        "executable": sys.executable,
        "prefix": sys.prefix,
        "is_venv": sys.prefix != sys.base_prefix or hasattr(sys, "real_prefix"),
        "is_64_bit": sys.maxsize > 2**32,
        "free_threaded": "t" in sys.abiflags,
        "glibc": glibc_version(),
        "paths": sysconfig.get_paths(),
        "sys_path": sys.path,
        "user_site": site.USER_SITE or "",
        "markers": markers(),
    }


def default_index() -> str:
    import glob
    import importlib

    # An environment without pip still has the wheel that would bootstrap it.
    bundled = os.path.join(sysconfig.get_paths()["stdlib"], "ensurepip", "_bundled")
    for folder in (bundled, sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled):
        sys.path += glob.glob(os.path.join(glob.escape(folder), "pip-*.whl"))
    return str(importlib.import_module("pip._internal.models.index").PyPI.simple_url)


ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


def as_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(k)}:{as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return str(value).lower() if isinstance(value, bool) else f'"{str(value).translate(ESCAPES)}"'


answer = {"index": default_index()} if sys.argv[1:] == ["index"] else describe()
# Hooks may wrap stdout, or print at start-up and at exit; the answer must be the last line.
# Paths go out as the bytes that name them.
print(flush=True)
with open(1, "wb") as output:
    output.write(os.fsencode(as_json(answer) + "\n"))
os._exit(0)
