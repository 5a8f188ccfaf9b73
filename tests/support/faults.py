"""What a test can make go wrong with a request, and the ranges that it goes wrong with."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from .server import Request, Response

PORTAL = b"<!DOCTYPE html><html><title>Guest Wi-Fi</title><body><form>Log in</form></body></html>"


@dataclass
class Fault:
    # Which requests
    match: str = ""  # a regular expression, searched in the unquoted path
    host: str = ""
    method: str = ""
    when: object = None  # a function of the Request
    skip: int = 0  # let this many matching requests through first
    times: int | None = None  # None: for ever
    # What happens
    status: int = 0
    retry_after: object = None
    redirect: str = ""  # a URL, in which "{path}" is the request's path
    portal: bool = False
    body: object = None  # bytes or a Path, served in place of the real content, with a new ETag
    flip: int | None = None  # invert the byte at this offset, keeping the ETag
    cut: int | None = None  # close after this many bytes of body
    stall: int | None = None  # go silent after this many bytes of body
    delay: float = 0.0
    range: str = ""  # "ignore", "shift", "lie", "short" or "no-suffix"; see apply_range()
    headers: dict = field(default_factory=dict)  # a value of None removes the header
    # What happened
    seen: int = 0
    hits: int = 0

    def claims(self, request: Request) -> bool:
        if self.host not in ("", request.host) or self.method not in ("", request.method):
            return False
        if not re.search(self.match, unquote(request.path)) or (
            self.when and not self.when(request)
        ):
            return False
        self.seen += 1
        if self.seen <= self.skip or self.hits == self.times:
            return False
        self.hits += 1
        return True

    def replacement(self, request: Request) -> Response | None:
        if self.redirect:
            location = self.redirect.replace("{path}", request.path)
            return Response(self.status or 302, {"Location": location})
        if self.portal:
            return Response(self.status or 200, {"Content-Type": "text/html"}, PORTAL)
        if self.status:
            return Response(self.status, {"Retry-After": self.retry_after}, self.body or b"")
        return None

    def change_content(self, response: Response) -> None:
        if self.body is not None:
            is_file = isinstance(self.body, Path)
            response.status = 200
            response.path, response.body = (str(self.body), b"") if is_file else ("", self.body)
        if self.flip is not None:
            response.headers["ETag"] = etag(response)
            data = bytearray(Path(response.path).read_bytes() if response.path else response.body)
            data[self.flip] ^= 0xFF
            response.path, response.body = "", bytes(data)


def etag(response: Response) -> str:
    identity = response.body
    if response.path:
        identity = f"{response.path} {os.stat(response.path).st_mtime_ns}".encode()
    return f'"{hashlib.sha256(identity).hexdigest()[:32]}"'


def apply_range(request: Request, response: Response, mode: str) -> Response:
    """Answers Range, If-Range and If-None-Match.

    ignore: 200 and the whole file. shift: starts a byte off, and says so. lie: starts a byte off,
    and does not say so. short: half of what was asked, and says so. no-suffix: 501 to `bytes=-N`.
    """
    tag = response.headers.setdefault("ETag", etag(response))
    response.headers["Last-Modified"] = modified = "Wed, 28 Oct 2026 00:00:00 GMT"
    if request.headers.get("if-none-match") == tag:
        return Response(304, {**response.headers, "Content-Length": response.size}, span=(0, 0))
    if mode == "ignore":
        return response
    response.headers["Accept-Ranges"] = "bytes"
    asked = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
    if (
        not asked
        or not any(asked.groups())
        or request.headers.get("if-range", tag) not in (tag, modified)
    ):
        return response
    size = response.size
    if asked[1]:
        first, last = int(asked[1]), min(int(asked[2] or size), size - 1)
    elif mode == "no-suffix":
        return Response(501)
    else:
        first, last = max(0, size - int(asked[2])), size - 1
    if first > last:
        return Response(416, {"Content-Range": f"bytes */{size}"})
    if mode == "short":
        last = first + (last - first) // 2
    shift = -1 if first else int(last < size - 1)
    if mode == "shift":
        first, last = first + shift, last + shift
    response.status = 206
    response.headers["Content-Range"] = f"bytes {first}-{last}/{size}"
    response.span = (first + shift * (mode == "lie"), last - first + 1)
    return response
