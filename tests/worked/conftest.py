import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(monkeypatch):
    """A stand-in for UCI on loopback. It sends `status` and `body`, and promises `withheld` bytes more."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.withheld, server.requests = 200, b"", 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}/data.zip"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(host, tmp_path, monkeypatch, capsys):
    """Runs an example's command, always against the stand-in. It gives the status, the output and the errors."""

    def run(name, *arguments):
        monkeypatch.setattr(
            sys, "argv", [name, "--url", host.url, "--out", str(tmp_path / "out"), *map(str, arguments)]
        )
        try:
            runpy.run_module(f"examples.{name}", run_name="__main__")
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run
