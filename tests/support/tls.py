"""A throwaway certificate authority, with a server's and a client's certificate."""

from __future__ import annotations

import ssl
import subprocess
from pathlib import Path

from .index import HOSTS


class Certificates:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ca = folder / "ca.crt"
        self.other_ca = folder / "other-ca.crt"  # signed nothing
        self.client = folder / "client.pem"  # the key and the certificate

    def issue(self, name: str, *extensions: str, signed: bool = True) -> None:
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        if signed:
            command += ["-CA", "ca.crt", "-CAkey", "ca.key"]
            extensions += ("basicConstraints=critical,CA:FALSE",)
        for extension in extensions:
            command += ["-addext", extension]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        parts = [(self.folder / f"{name}.{kind}").read_text() for kind in ("key", "crt")]
        (self.folder / f"{name}.pem").write_text("".join(parts))

    def create(self) -> None:
        for name in ("ca", "other-ca"):
            self.issue(name, "keyUsage=critical,keyCertSign", signed=False)
        addresses = ",".join(f"IP:{address}" for address in HOSTS.values())
        self.issue("server", f"subjectAltName=DNS:localhost,{addresses}")
        self.issue("misnamed", "subjectAltName=DNS:elsewhere.invalid")
        self.issue("client", "extendedKeyUsage=clientAuth")

    def server_context(self, client_certificate=False, misnamed=False) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / ("misnamed.pem" if misnamed else "server.pem"))
        if client_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.ca)
        return context
