"""A small bar chart that sets hushql beside the textbook route."""

from collections.abc import Mapping

import altair as alt


def bars(title: str, measure: str, scores: Mapping[str, float], labelled: bool) -> alt.LayerChart:
    """A bar for each route, with its figure. hushql's stands out."""
    rows = [{"route": route, "score": score, "label": f"{score:.3g}"} for route, score in scores.items()]
    base = alt.Chart(alt.Data(values=rows)).encode(
        alt.X("score:Q", title=measure, axis=alt.Axis(tickCount=4, grid=False, titleFontWeight="normal")),
        alt.Y("route:N", sort=None, title=None, axis=alt.Axis(labels=labelled, ticks=False)),
    )
    colour = alt.when(alt.datum.route == "hushql").then(alt.value("#2a6fb0")).otherwise(alt.value("#b5b5b5"))
    layers = base.mark_bar().encode(color=colour) + base.mark_text(align="left", dx=3).encode(text="label:N")
    return layers.properties(
        title=alt.Title(title, anchor="start", frame="group", fontSize=12),
        width=260,
        height=alt.Step(18),
        view=alt.ViewBackground(stroke=None),
    )
