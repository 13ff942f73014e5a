"""A synthetic table beside the real one: each column's counts, and a map of the pairs' distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushql.display.plot.files import altair
from hushql.display.text import distinct_names, inert
from hushql.owner.evaluation.distances import Compared, compared
from hushql.owner.evaluation.resemblance import Resemblance

_MOST_BARS = 24
_SIDES, _COLOURS = ["real", "synthetic"], ["#9aa5b1", "#d95f02"]


def chart(found: Resemblance, pairs: Sequence[dict[str, Any]]) -> Any:
    alt, (real, synthetic) = altair(), found.tables
    panels = [
        _bars(f"{inert(name)}: distance {far:.3f}", compared(real[name], synthetic[name], _MOST_BARS))
        for name, far in found.columns.items()
    ]
    parts = [
        alt.concat(*panels, columns=3).resolve_scale(xOffset="independent"),
        *([_map(list(found.columns), pairs)] if pairs else []),
    ]
    heading = "A synthetic table" + ("" if found.epsilon is None else f" at epsilon {found.epsilon:g}")
    title = alt.Title(f"{heading}, beside the real one", subtitle="Not private: for the data's owner only.")
    return (
        alt.vconcat(*parts).resolve_scale(color="independent").properties(title=title).configure_title(anchor="start")
    )


def _bars(title: str, column: Compared) -> Any:
    alt, shares = altair(), np.array(column.shares())
    largest = np.argsort(-shares.max(axis=0), kind="stable")[
        : min(_MOST_BARS + 1, np.count_nonzero(shares.sum(axis=0)))
    ]
    places = np.sort(largest) if column.is_ordered else largest
    labels = distinct_names([inert(column.labels[place][:60]) for place in places])
    points = [
        {"value": label, "table": side, "share": float(own[place])}
        for label, place in zip(labels, places, strict=True)
        for side, own in zip(_SIDES, shares, strict=True)
    ]
    return (
        alt.Chart(alt.Data(values=points), title=alt.Title(title, fontSize=12), width=280, height=110)
        .mark_bar()
        .encode(
            alt.X("value:N", title=None, sort=labels).axis(labelLimit=80, labelAngle=-60, labelFontSize=9),
            alt.XOffset("table:N", sort=_SIDES),
            alt.Y("share:Q", title="share of rows").axis(format="%", tickCount=4),
            alt.Color("table:N", title=None).scale(domain=_SIDES, range=_COLOURS).legend(orient="top"),
        )
    )


def _map(names: Sequence[str], pairs: Sequence[dict[str, Any]]) -> Any:
    alt, names = altair(), list(map(inert, names))
    points = [
        {
            "a": inert(each["columns"][0]),
            "b": inert(each["columns"][1]),
            "distance": each["distance"],
            "text": f"{each['distance']:.2f}{'*' * bool(each['kept'])}",
        }
        for each in pairs
    ]
    title = alt.Title("Each pair's distance", subtitle="* marks a relation that was measured.", fontSize=12)
    base = alt.Chart(alt.Data(values=points), title=title, width=alt.Step(44), height=alt.Step(22)).encode(
        alt.X("a:N", title=None, sort=names).axis(labelAngle=-40), alt.Y("b:N", title=None, sort=names)
    )
    most = max(0.3, 1.6 * max(each["distance"] for each in points))
    shaded = base.mark_rect().encode(alt.Color("distance:Q").scale(scheme="oranges", domain=[0, most]).legend(None))
    return shaded + base.mark_text(fontSize=10).encode(text="text:N")
