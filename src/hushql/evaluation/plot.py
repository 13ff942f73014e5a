"""Error against epsilon, as a chart. It holds mechanisms' names and figures, and none of the data's text."""

import os
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hushql.errors import Error

_OPTIONS: dict[str, dict[str, object]] = {
    ".png": {"scale_factor": 2},
    ".svg": {},
    # The page carries its own scripts, and has no menu from which the figures could be sent to an online editor.
    ".html": {"inline": True, "embed_options": {"actions": False}},
}


def check_target(path: Path) -> None:
    """Fail now, rather than after the runs, if a plot could not be written there."""
    if path.suffix.lower() not in _OPTIONS:
        raise Error(f"Cannot write a plot to {path}: end its name with one of {', '.join(_OPTIONS)}.")
    if not os.path.isdir(path.parent):
        raise Error(f"Cannot write a plot to {path}: there is no folder {path.parent}. Create it first.")
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else path.parent, os.W_OK):
        raise Error(f"Cannot write a plot to {path}: it is a folder, or is read-only. Name another file.")
    _check_extra()


def chart(records: Sequence[dict[str, Any]], runs: int) -> Any:
    _check_extra()
    alt = import_module("altair")
    scored = [each for each in records if "refused" not in each]
    points = [
        {"epsilon": each["epsilon"], "mechanism": each["name"], "error": error}
        for each in scored
        if (error := each["median_relative_error"])
    ]
    subtitle = [f"Median of {runs:,} runs. Not private: for the data's owner only."]
    if lost := dict.fromkeys(each["name"] for each in scored if not each["median_relative_error"]):
        subtitle.append(f"A log scale has no place for an error that is 0 or undefined: {', '.join(lost)}.")
    epsilons, errors = sorted({each["epsilon"] for each in records}), [each["error"] for each in points] or [1]
    names = list(dict.fromkeys(each["mechanism"] for each in points))
    base = alt.Chart(alt.Data(values=points)).encode(
        alt.X("epsilon:Q", title="epsilon")
        .scale(type="log", domain=[epsilons[0] / 1.3, epsilons[-1] * 1.3], nice=False)
        .axis(values=epsilons, format="~g"),
        alt.Y("error:Q", title="median relative error (ratio)")
        .scale(type="log", domain=[min(errors) / 2, max(errors) * 2], nice=False)
        .axis(format="~g", tickCount=5),
        alt.Color("mechanism:N").scale(domain=names),
    )
    # Hollow shapes keep mechanisms with the same error from hiding each other.
    marks = base.mark_point(size=80, opacity=1).encode(alt.Shape("mechanism:N").scale(domain=names))
    title = alt.Title("Error against epsilon", subtitle=subtitle, anchor="start")
    return (base.mark_line() + marks).properties(title=title, width=520, height=340)


def save(drawn: Any, path: Path) -> None:
    suffix = path.suffix.lower()
    try:
        drawn.save(path, format=suffix[1:], **_OPTIONS[suffix])
    except OSError as error:
        raise Error(f"Cannot write a plot to {path}: {error.strerror}.") from None


def _check_extra() -> None:
    if not all(map(find_spec, ("altair", "vl_convert"))):
        raise Error("A plot needs the plot extra, which is not installed. Run `pip install 'hushql[plot]'`.")
