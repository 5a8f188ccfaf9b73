"""A loopback package index on three hosts, with its own faults, log and overlay of wheels."""

from __future__ import annotations

import base64
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from .catalog import GENERAL, Catalog, Entry
from .faults import Fault, apply_range
from .pages import file_url, route
from .server import Request, Response, Server
from .wheels import Wheel

# Three addresses, because a client tells hosts apart by name when it holds back credentials.
HOSTS = {"pages": "127.0.0.1", "files": "127.0.0.2", "outside": "127.0.0.3"}


class Index(Server):
    def __init__(self, catalog: Catalog, overlay: Path | None = None, tls=None, port: int = 0):
        super().__init__()
        self.catalog, self.overlay = catalog, overlay
        self.faults: list[Fault] = []
        self.json = True  # whether the general index offers PEP 691
        self.page_caching = "max-age=600, public, must-revalidate"
        self.logins: dict[str, str] = {}  # host to "user:password"
        for host, address in HOSTS.items():
            self.listen(host, address, port, tls)
        self.url = self.origins["pages"]
        self.torch_url, self.general_url = f"{self.url}/whl", f"{self.url}/simple"
        self.flat_url, self.partial_url = f"{self.url}/flat", f"{self.url}/partial"

    def add(self, wheel: Wheel | Path, folder: str = GENERAL, **fields) -> Path:
        """Publishes a wheel, in place of any of the same name there. `fields` are Entry's."""
        if isinstance(wheel, Wheel):
            wheel = wheel.write(Path(tempfile.mkdtemp(dir=self.overlay)))
        fields.setdefault("host", "outside" if folder == GENERAL else "files")
        others = [e for e in self.catalog.entries if (e.folder, e.filename) != (folder, wheel.name)]
        self.catalog = Catalog([*others, replace(Entry.read(wheel, folder), **fields)])
        return wheel

    def select(self, pattern: str, folder: str | None) -> set[Entry]:
        entries = set(self.catalog.matching(pattern, folder))
        assert entries, f"no file name matches {pattern}"
        return entries

    def edit(self, pattern: str, folder: str | None = None, **fields) -> None:
        """Changes how the files whose names match are listed. `fields` are Entry's."""
        chosen = self.select(pattern, folder)
        self.catalog = Catalog(
            [replace(e, **fields) if e in chosen else e for e in self.catalog.entries]
        )

    def remove(self, pattern: str, folder: str | None = None) -> None:
        chosen = self.select(pattern, folder)
        self.catalog = Catalog([entry for entry in self.catalog.entries if entry not in chosen])

    def entry(self, pattern: str, folder: str | None = None) -> Entry:
        """The first match in the world's order, which begins with Linux x86_64."""
        return min(self.select(pattern, folder), key=self.catalog.entries.index)

    def wheel_path(self, pattern: str, folder: str | None = None) -> Path:
        return Path(self.entry(pattern, folder).path)

    def wheel_url(self, pattern: str, folder: str | None = None) -> str:
        url = file_url(self, self.entry(pattern, folder))
        return self.url + url if url.startswith("/") else url

    def inject(self, match: str = "", **fields) -> Fault:
        self.faults.append(Fault(match, **fields))
        return self.faults[-1]

    def requests(self, match: str = "") -> list[Request]:
        return [request for request in self.log if re.search(match, unquote(request.path))]

    def bytes_sent(self, match: str = "") -> int:
        return sum(request.sent for request in self.requests(match))

    def is_allowed(self, request: Request) -> bool:
        if request.host not in self.logins:
            return True
        token = base64.b64encode(self.logins[request.host].encode()).decode()
        return request.headers.get("authorization") == f"Basic {token}"

    def respond(self, request: Request) -> Response:
        if not self.is_allowed(request):
            return Response(401, {"WWW-Authenticate": 'Basic realm="index"'})
        with self.lock:
            faults = [fault for fault in self.faults if fault.claims(request)]
        for fault in faults:
            self.closed.wait(fault.delay)
        response = next(filter(None, (fault.replacement(request) for fault in faults)), None)
        if response is None:
            response = route(self, request)
            for fault in faults:
                fault.change_content(response)
            if response.status == 200:
                mode = next((fault.range for fault in faults if fault.range), "")
                response = apply_range(request, response, mode)
        for fault in faults:
            response.headers.update(fault.headers)
            response.cut = response.cut if fault.cut is None else fault.cut
            response.stall = response.stall if fault.stall is None else fault.stall
        return response
