"""A small HTTP/1.1 server for loopback: keep-alive, sendfile, rate caps and broken transfers."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field
from http import HTTPStatus


@dataclass
class Request:
    host: str  # "pages", "files" or "outside"
    method: str
    path: str
    headers: dict  # names in lower case
    connection: int
    time: float
    status: int = 0
    sent: int = 0  # bytes of body


@dataclass
class Response:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    path: str = ""  # a file to send in place of `body`
    span: tuple | None = None  # (offset, length) of the part to send
    cut: int | None = None  # close after this many bytes
    stall: int | None = None  # go silent after this many bytes

    @property
    def size(self) -> int:
        return os.path.getsize(self.path) if self.path else len(self.body)


@dataclass
class Connection:
    opened: float
    last_sent: float = 0.0
    sent: int = 0


def count_open(sockets) -> int:
    """Leaves out those that the client has closed, though their threads have not seen it yet."""
    poll, numbers = select.poll(), [n for each in list(sockets) if (n := each.fileno()) >= 0]
    for number in numbers:
        poll.register(number, select.POLLRDHUP)
    return len(numbers) - len(poll.poll(0))


class Throttle:
    """Bytes are paid for before they go, so over its life it never exceeds the rate."""

    # A late wake-up is made up for, or a busy machine would lower the cap. Idling is not.
    SLACK = 0.05

    def __init__(self) -> None:
        self.lock, self.due = threading.Lock(), time.monotonic()

    def pay(self, size: int, rate: float) -> None:
        if not rate:
            return
        with self.lock:
            now = time.monotonic()
            start = self.due if now - self.due < self.SLACK else now
            self.due = due = start + size / rate
        if due > now:
            time.sleep(due - now)


class Server:
    """Subclasses give respond(). Rates are in bytes a second, and 0 means no cap."""

    def __init__(self) -> None:
        self.connection_rate = self.line_rate = self.delay = 0.0
        self.origins, self.listeners, self.sockets = {}, {}, set()
        self.lock, self.closed, self.line = threading.Lock(), threading.Event(), Throttle()
        self.reset_log()
        self.placeholders: list[socket.socket] = []

    def respond(self, request: Request) -> Response:
        raise NotImplementedError

    def reset_log(self) -> None:
        # A client that has just ended may have left requests that are still to be read.
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline and self.sockets:
            time.sleep(0.005)
        self.log: list[Request] = []
        self.connections: list[Connection] = []
        self.peak_connections = 0

    def listen(self, host: str, address: str, port: int, tls: ssl.SSLContext | None) -> None:
        listener = self.listeners[host] = socket.create_server((address, port), backlog=256)
        # BBR sets a timer for each packet, on the cores that the client is being timed on.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        scheme = "https" if tls else "http"
        self.origins[host] = f"{scheme}://{address}:{listener.getsockname()[1]}"
        threading.Thread(target=self.accept, args=(host, listener, tls), daemon=True).start()

    def kill_host(self, host: str) -> None:
        """New connections to it are refused."""
        with contextlib.suppress(OSError):
            address = self.listeners[host].getsockname()
            self.listeners[host].shutdown(socket.SHUT_RDWR)
            # Or the port could go to another test's server.
            self.placeholders.append(placeholder := socket.socket())
            placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            placeholder.bind(address)

    def close(self) -> None:
        self.closed.set()
        for each in [*self.listeners.values(), *self.sockets.copy()]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for each in [*self.listeners.values(), *self.placeholders]:
            each.close()

    def accept(self, host: str, listener: socket.socket, tls) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = listener.accept()[0]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if tls:
                    client = tls.wrap_socket(
                        client, server_side=True, do_handshake_on_connect=False
                    )
                threading.Thread(target=self.serve, args=(host, client), daemon=True).start()

    def serve(self, host: str, client: socket.socket) -> None:
        connection, throttle = Connection(time.monotonic()), Throttle()
        with self.lock:
            number = len(self.connections)
            self.connections.append(connection)
            self.sockets.add(client)
            self.peak_connections = max(self.peak_connections, count_open(self.sockets))
        try:
            with contextlib.suppress(OSError), client.makefile("rb") as reader:
                while request := read_request(reader, host, number):
                    self.log.append(request)
                    if self.delay:
                        time.sleep(self.delay)
                    if not self.send(client, request, self.respond(request), connection, throttle):
                        break
        finally:
            self.sockets.discard(client)
            client.close()

    def send(self, client, request, response, connection, throttle) -> bool:
        """False if the connection must end."""
        offset, length = response.span or (0, response.size)
        request.status = response.status
        headers = {"Content-Length": length, **response.headers}
        head = f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}\r\n"
        head += "".join(f"{k}: {v}\r\n" for k, v in headers.items() if v is not None)
        client.sendall(f"{head}\r\n".encode())
        if request.method == "HEAD":
            return True
        allowed = min(n for n in (length, response.cut, response.stall) if n is not None)
        with open(response.path or os.devnull, "rb") as file:
            while request.sent < allowed:
                rate = min(filter(None, (self.connection_rate, self.line_rate)), default=0)
                size = min(
                    allowed - request.sent, max(1, int(rate / 25)) if rate else 4 << 20, 4 << 20
                )
                throttle.pay(size, self.connection_rate)
                self.line.pay(size, self.line_rate)
                start = offset + request.sent
                # Counted first, so that the log is whole by the time the client has its bytes.
                request.sent += size
                connection.sent += size
                connection.last_sent = time.monotonic()
                if response.path:
                    client.sendfile(file, start, size)
                else:
                    client.sendall(response.body[start : start + size])
        if allowed < length and response.stall is not None:
            client.recv(1)  # returns when the client gives up or the server closes
        wants_close = request.headers.get("connection", "").lower() == "close"
        return allowed == length and headers["Content-Length"] is not None and not wants_close


def read_request(reader, host: str, connection: int) -> Request | None:
    words = reader.readline(65536).decode("latin-1").split()
    if len(words) != 3 or not words[2].startswith("HTTP/1."):
        return None
    headers = {}
    while line := reader.readline(65536).decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return Request(host, words[0], words[1], headers, connection, time.monotonic())
