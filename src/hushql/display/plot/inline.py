"""A chart as SVG that can stand among others inside a web page."""

from __future__ import annotations

import re
from importlib import import_module
from typing import TYPE_CHECKING

from hushql.display.plot.charts import untitled
from hushql.display.plot.layout import lay_out

if TYPE_CHECKING:
    from hushql.answer.result import Result

_TAG = re.compile(r"<[^>]*>")
_ID = re.compile(r' id="|="url\(#')


def inline_svg(result: Result, prefix: str) -> tuple[str, list[str]] | None:
    """The SVG, with `prefix` before each of its ids, and the sentences of its caption. None if it has no numbers."""
    if not lay_out(result).measures:
        return None
    drawn, _, caption = untitled(result)
    svg = import_module("vl_convert").vegalite_to_svg(drawn.to_dict(validate=False), allowed_base_urls=[])
    return _TAG.sub(lambda tag: _ID.sub(lambda start: start[0] + prefix, tag[0]), svg), caption
