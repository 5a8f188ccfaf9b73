"""Runs in the user's interpreter, and prints what torchpick must know of it as one JSON line.

With the argument "index" it prints pip's built-in index instead. Python 3.7 or newer.
"""

from __future__ import annotations

import sys

# Modules in the working directory must not stand in for the standard library's.
sys.path = [entry for entry in sys.path if entry]

import json  # noqa: E402
import os  # noqa: E402
import platform  # noqa: E402
import site  # noqa: E402
import sysconfig  # noqa: E402


def glibc_version() -> str:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[-1]
    except (ValueError, OSError, IndexError):
        return ""


def markers() -> dict[str, str]:
    return {
        "implementation_name": sys.implementation.name,
        "implementation_version": platform.python_version().rstrip("+"),
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_release": platform.release(),
        "platform_system": platform.system(),
        "platform_version": platform.version(),
        "python_full_version": platform.python_version().rstrip("+"),
        "python_version": ".".join(platform.python_version_tuple()[:2]),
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


print(json.dumps({"index": default_index()} if sys.argv[1:] == ["index"] else describe()))
