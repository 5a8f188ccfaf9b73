"""A password to give torchpick, and the check that it went nowhere."""

from __future__ import annotations

import base64

SECRET = "s3cr3tw0rd"


def with_login(url: str, login=f"user:{SECRET}") -> str:
    return url.replace("://", f"://{login}@")


def assert_no_secret(result, *folders) -> None:
    assert SECRET not in result.output
    forms = [SECRET.encode(), base64.b64encode(f"user:{SECRET}".encode())]
    for path in (path for folder in folders for path in folder.rglob("*")):
        assert SECRET not in path.name
        if path.is_file() and not path.is_symlink():
            assert not any(form in path.read_bytes() for form in forms), path
