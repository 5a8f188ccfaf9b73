"""Serves real wheels, or with no folder the stand-in world, on loopback until interrupted.

    PYTHONPATH=tests python -m support.serve cu130=WHEELS/cu130 --port 8700 --connection-rate 12

The first line of output is the URL. GET /_stats gives the totals since it was last asked, and
GET /_limits/12/0/50 sets the cap per connection, the cap on the line (MB/s) and the delay (ms).
"""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import tempfile
import time
from pathlib import Path

from .catalog import real_catalog
from .index import Index
from .server import Request, Response
from .world import build_world


class MeteredIndex(Index):
    cpu_seconds = 0.0

    def set_limits(self, connection_rate: float, line_rate: float, delay: float) -> None:
        self.connection_rate, self.line_rate = connection_rate * 1e6, line_rate * 1e6
        self.delay = delay / 1000

    def respond(self, request: Request) -> Response:
        if request.path.startswith("/_limits/"):
            self.set_limits(*map(float, request.path.split("/")[2:]))
            return Response(200)
        if request.path != "/_stats":
            return super().respond(request)
        self.log.remove(request)
        used = [each for each in self.connections if each.sent and each.opened > self.since]
        total = sum(each.sent for each in self.log)
        busy = max((c.last_sent for c in used), default=0) - min(
            (c.opened for c in used), default=0
        )
        stats = {
            "requests": len(self.log),
            "bytes": total,
            "peak_connections": self.peak_connections if self.log else 0,
            "fastest_connection": max((c.sent / (c.last_sent - c.opened) for c in used), default=0),
            "line_rate": total / busy if busy else 0,
            "server_cpu_seconds": time.process_time() - self.cpu_seconds,
        }
        self.reset_log()
        return Response(200, {"Content-Type": "application/json"}, json.dumps(stats).encode())

    def reset_log(self) -> None:
        super().reset_log()
        self.since, self.cpu_seconds = time.monotonic(), time.process_time()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="*", metavar="BACKEND=FOLDER")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--connection-rate", type=float, default=0, metavar="MB/S")
    parser.add_argument("--line-rate", type=float, default=0, metavar="MB/S")
    parser.add_argument("--delay", type=float, default=0, metavar="MS")
    options = parser.parse_args()
    folders = [(each.partition("=")[0], Path(each.partition("=")[2])) for each in options.folders]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(KeyboardInterrupt):
        catalog = real_catalog(folders) if folders else build_world(Path(scratch))
        index = MeteredIndex(catalog, port=options.port)
        index.set_limits(options.connection_rate, options.line_rate, options.delay)
        print(index.url, flush=True)
        print(f"--torch-index {index.torch_url} --index-url {index.general_url}", flush=True)
        while True:
            # A sleep with an end, since the signal may be delivered to another thread.
            time.sleep(0.2)


if __name__ == "__main__":
    main()
