"""An audit's two histograms, and below them their ratio against e^epsilon."""

import math
from typing import Any

from hushql.display.plot.files import altair
from hushql.display.text import inert
from hushql.owner.audit.report import Audit

_WIDTH, _LABEL = 560, 40
_COLOURS = ["#2f6db3", "#e08a2b"]
_MAX_EXPONENT = 20


def chart(found: Audit, sides: tuple[str, str], title: str) -> Any:
    alt = altair()
    limit = math.exp(min(found.epsilon, _MAX_EXPONENT))
    top = max([1.5, limit**1.6, *(1.3 * max(each.ratio, 1 / each.ratio) for each in found.buckets if each.a * each.b)])
    # Labels may repeat once they are cut short, so a bucket is placed by its number.
    labels = [f"{i:02}{inert(each.label)[:_LABEL]}" for i, each in enumerate(found.buckets)]
    shares, ratios = [], []
    for label, each in zip(labels, found.buckets, strict=True):
        shares += [{"bucket": label, "side": side, "share": p} for side, p in zip(sides, (each.a, each.b), strict=True)]
        low, ratio, high = (min(max(value, 1 / top), top) for value in (each.low, each.ratio, each.high))
        shape = "circle" if each.a * each.b else "triangle-up" if each.a else "triangle-down"
        ratios.append({"bucket": label, "low": low, "ratio": ratio, "high": high, "shape": shape})
    x = alt.X("bucket:O").scale(domain=labels)
    bars = (
        alt.Chart(alt.Data(values=shares), width=_WIDTH, height=170)
        .mark_bar()
        .encode(
            x.axis(labels=False, ticks=False, title=None),
            alt.XOffset("side:N").scale(domain=list(sides)),
            alt.Y("share:Q", title="probability"),
            alt.Color("side:N").scale(domain=list(sides), range=_COLOURS).legend(title=None, orient="top"),
        )
    )
    named = x.axis(labelExpr="slice(datum.label, 2)", labelAngle=-40, title=inert(found.statistic)[: 2 * _LABEL])
    scale = alt.Scale(type="log", domain=[1 / top / 1.1, top * 1.1], nice=False)
    ticks = [float(f"{each:.3g}") for each in (1 / limit, 1, limit)]
    y = alt.Y("ratio:Q", title="ratio, with 95% interval", scale=scale).axis(values=ticks, format="~g")
    base = alt.Chart(alt.Data(values=ratios), width=_WIDTH, height=170)
    limits = alt.Chart(alt.Data(values=[{"ratio": limit}, {"ratio": 1 / limit}]))
    lower = alt.layer(
        base.mark_point(filled=True, color="#222", size=45, opacity=1).encode(
            named, y, alt.Shape("shape:N").scale(None)
        ),
        base.mark_rule(color="#777").encode(named, alt.Y("low:Q", scale=scale), alt.Y2("high:Q")),
        limits.mark_rule(color="#c0392b", strokeDash=[5, 4]).encode(y),
    )
    subtitle = [
        f"{found.runs:,} runs a side. Dashes mark e^epsilon and its inverse. One side lacks a triangle's bucket.",
        "A bucket can stray past the dashes by chance: the verdict comes from the test, not the picture.",
    ]
    return alt.vconcat(bars, lower, spacing=8, title=alt.Title(title, subtitle=subtitle, anchor="start"))
