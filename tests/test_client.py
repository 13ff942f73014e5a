"""A URL that leads to something other than hushql gets a clear error."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import hushql


@pytest.fixture
def stranger(request):
    """The URL of a server that gives every request the same status and body."""
    status, body = request.param

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "stranger",
    [
        (200, b"<html>"),
        (200, b"[]"),
        (200, b'{"status": "ok"}'),
        (403, b'{"message": "Forbidden"}'),
        (422, b'{"error": "QueryRefused", "message": "no"}'),
        (500, b'{"error": {"code": 500}, "message": "no"}'),
    ],
    indirect=True,
)
def test_another_kind_of_server_is_named_as_the_cause(stranger):
    db = hushql.connect(stranger, token="any")
    for ask in (db.budget, lambda: db.answer(1), lambda: db.query("SELECT 1", 1), lambda: db.explain("SELECT 1", 1)):
        with pytest.raises(hushql.DataError, match="not as hushql does"):
            ask()
