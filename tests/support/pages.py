"""Maps a path to a page or a file, as PyTorch's index, a general index and mirrors do."""

from __future__ import annotations

import hashlib
import html
import json
import os
import re
from urllib.parse import quote, unquote

from .catalog import GENERAL, ROOT, Entry, normalize
from .server import Response

JSON_TYPE = "application/vnd.pypi.simple.v1+json"
UPLOAD_TIME = "2026-10-28T00:00:00Z"
DANGLING_PROJECT = "cuda-pathfinder"
DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


def denied() -> Response:
    return Response(403, {"Content-Type": "application/xml"}, DENIED)


def sidecar_hash(entry: Entry) -> str:
    return entry.metadata_sha256 or hashlib.sha256(entry.metadata.encode()).hexdigest()


def requires_python(entry: Entry) -> str:
    found = re.search(r"^Requires-Python: (.*?)\r?$", entry.metadata, re.MULTILINE)
    return found[1] if found else ""


def file_url(index, entry: Entry) -> str:
    origin = "" if entry.host == "pages" else index.origins[entry.host]
    return origin + quote(entry.location)


def anchor(index, entry: Entry) -> str:
    fragment = f"#sha256={entry.sha256}" if entry.sha256 else ""
    attributes = {"href": file_url(index, entry) + fragment}
    if entry.host == "outside" and requires_python(entry):
        attributes["data-requires-python"] = requires_python(entry)
    if entry.yanked:
        attributes["data-yanked"] = entry.yanked
    if entry.sidecar and entry.metadata:
        for name in ("data-dist-info-metadata", "data-core-metadata"):
            attributes[name] = f"sha256={sidecar_hash(entry)}"
    if entry.host == "files":
        attributes["data-upload-time"] = UPLOAD_TIME
    text = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<a {text}>{html.escape(entry.filename)}</a>"


def page(index, body: str, kind: str = "text/html") -> Response:
    return Response(200, {"Content-Type": kind, "Cache-Control": index.page_caching}, body.encode())


def html_page(index, anchors, title: str = "") -> Response:
    heading = f"    <h1>Links for {title}</h1>\n" if title else ""
    rows = "".join(f"    {each}<br/>\n" for each in anchors)
    body = f"<!DOCTYPE html>\n<html>\n  <body>\n{heading}{rows}  </body>\n</html>\n"
    return page(index, body + "<!--TIMESTAMP 1793145600-->")


def names_page(index, names) -> Response:
    return html_page(index, [f'<a href="{name}/">{name}</a>' for name in sorted(names)])


def json_page(index, project: str, entries: list[Entry]) -> Response:
    files = [
        {
            "filename": entry.filename,
            "url": file_url(index, entry),
            "hashes": {"sha256": entry.sha256} if entry.sha256 else {},
            "requires-python": requires_python(entry) or None,
            "core-metadata": bool(entry.sidecar and entry.metadata)
            and {"sha256": sidecar_hash(entry)},
            "size": os.path.getsize(entry.path),
            "upload-time": UPLOAD_TIME,
            "yanked": entry.yanked or False,
        }
        for entry in entries
    ]
    versions = sorted({entry.filename.split("-")[1] for entry in entries})
    document = {"meta": {"api-version": "1.1"}, "name": project, "files": files}
    return page(index, json.dumps({**document, "versions": versions}), JSON_TYPE)


def general_page(index, project: str, accept: str) -> Response:
    entries = index.catalog.listed_in(GENERAL)
    if not project:
        return names_page(index, {entry.project for entry in entries})
    entries = [entry for entry in entries if entry.project == normalize(project)]
    if not entries:
        return Response(404, {}, b"Not Found")
    if index.json and JSON_TYPE in accept:
        return json_page(index, project, entries)
    return html_page(index, [anchor(index, entry) for entry in entries], project)


def torch_page(index, path: str, self_hosted_only: bool) -> Response:
    catalog = index.catalog
    prefix = f"{path}/" if path else ""
    children = {f[len(prefix) :].split("/")[0] for f in catalog.folders if f.startswith(prefix)}
    is_folder = path == ROOT or path in catalog.folders or bool(children)
    folder, _, project = (path, "", "") if is_folder else path.rpartition("/")
    if not is_folder and folder != ROOT and folder not in catalog.folders:
        return denied()
    entries = [e for e in catalog.listed_in(folder) if e.host != "outside" or not self_hosted_only]
    if is_folder:
        return names_page(
            index, {entry.project for entry in entries} | children | {DANGLING_PROJECT}
        )
    entries = sorted((e for e in entries if e.project == project), key=lambda e: e.location)
    return html_page(index, [anchor(index, e) for e in entries], project) if entries else denied()


def wheel_file(entry: Entry) -> Response:
    headers = {"Content-Type": "application/octet-stream"}
    if entry.host == "outside":
        headers["Cache-Control"] = "max-age=365000000, immutable, public"
    return Response(200, headers, path=entry.path)


def flat_mirror(index, path: str) -> Response:
    """A plain directory listing: relative links, no hashes, no sidecars."""
    folder, _, filename = path.partition("/")
    entries = {entry.filename: entry for entry in index.catalog.listed_in(folder)}
    if folder and filename in entries:
        return wheel_file(entries[filename])
    if not folder:
        return names_page(index, index.catalog.folders)
    if filename or folder not in index.catalog.folders | {GENERAL}:
        return Response(404, {}, b"Not Found")
    return html_page(index, [f'<a href="{quote(name)}">{name}</a>' for name in sorted(entries)])


def route(index, request) -> Response:
    raw = request.path.partition("?")[0]
    path = unquote(raw)
    top, _, rest = path.strip("/").partition("/")
    if top == "whl" and "+" in raw:
        return denied()
    entry = index.catalog.by_location.get(path.removesuffix(".metadata"))
    if entry and (entry.host == "outside") == (request.host == "outside"):
        if not path.endswith(".metadata"):
            return wheel_file(entry)
        if entry.sidecar:
            return Response(200, wheel_file(entry).headers, entry.metadata.encode())
    if request.host == "outside":
        return Response(404, {}, b"Not Found")
    if top == "simple":
        return general_page(index, rest, request.headers.get("accept", ""))
    if top == "flat":
        return flat_mirror(index, rest)
    if top in ("whl", "partial") and not path.endswith((".whl", ".metadata")):
        return torch_page(index, rest, self_hosted_only=top == "partial")
    return Response(404, {}, b"Not Found") if request.host == "files" else denied()
