"""Whether a chart can be written to a file, and writing it."""

import json
import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hushql.display.writing import check_writable
from hushql.errors import Error, not_installed


class _ScriptSafe(json.JSONEncoder):
    """JSON for the inside of a script element, which `</script>` in a label would otherwise end."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c")


_OPTIONS: dict[str, dict[str, object]] = {
    ".png": {"scale_factor": 2},
    ".svg": {},
    # The page carries its own scripts, and has no menu from which the figures could be sent to an online editor.
    ".html": {"inline": True, "embed_options": {"actions": False}, "json_kwds": {"cls": _ScriptSafe}},
}


def altair() -> Any:
    check_extra()
    return import_module("altair")


def check_target(path: Path) -> None:
    """Fail if a plot could not be written there. Call it before a charge or a long wait."""
    if path.suffix.lower() not in _OPTIONS:
        raise _unwritable(path, f"end its name with one of {', '.join(_OPTIONS)}")
    check_writable(path, "a plot")
    check_extra()


def drawn_to(path: str | os.PathLike[str] | None, draw: Callable[[], Any]) -> Any:
    """Draw a chart and return it. If there is a path, check it first and write the chart to it."""
    if path is None:
        return draw()
    check_target(Path(path))
    drawn = draw()
    _save(drawn, Path(path))
    return drawn


def _save(drawn: Any, path: Path) -> None:
    suffix = path.suffix.lower()
    try:
        drawn.save(path, format=suffix[1:], **_OPTIONS[suffix])
    except OSError as error:
        raise _unwritable(path, f"{error.strerror}. Name another file") from None


def _unwritable(path: Path, reason: str) -> Error:
    return Error(f"Cannot write a plot to {path}: {reason}.")


def check_extra() -> None:
    if not all(map(find_spec, ("altair", "vl_convert"))):
        raise not_installed("the plot extra", "hushql[plot]")
