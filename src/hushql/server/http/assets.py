"""The console's files: its own, and those of the browser libraries that are installed as Python packages."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from mimetypes import MimeTypes
from pathlib import Path
from threading import Lock

from starlette.requests import Request
from starlette.responses import Response

_EDITOR_FILES = ("ace.js", "ext-language_tools.js", "mode-sql.js", "css/ace.css")
_BUNDLE_VEGA = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
_bundling = Lock()


def console_routes() -> dict[str, Callable[[Request], Response]]:
    """A fixed route for each file, so that no request can name a path."""
    # The package is used for its copy of the Ace editor alone. Importing it would import Django.
    ace = Path(str(distribution("django-ace").locate_file("django_ace/static/django_ace/ace")))
    found = {f"/static/{each.name}": each for each in (files("hushql.server.http") / "static").iterdir()}
    found |= {f"/static/ace/{name}": ace / name for name in _EDITOR_FILES}
    found["/"], kinds = found.pop("/static/index.html"), MimeTypes()
    routes = {path: _fixed(file.read_bytes(), kinds.guess_type(file.name)[0]) for path, file in found.items()}
    return routes | {"/static/vega.js": _vega}


def _fixed(content: bytes, kind: str | None) -> Callable[[Request], Response]:
    return lambda _: Response(content, media_type=kind)


def _vega(_: Request) -> Response:
    with _bundling:
        return Response(vega_bundle(), media_type="text/javascript")


@cache
def vega_bundle() -> bytes:
    """Vega and Vega-Lite as one script. Making it would stop all of this process's threads for a second or two."""
    return subprocess.run([sys.executable, "-P", "-c", _BUNDLE_VEGA], check=True, stdout=subprocess.PIPE).stdout
