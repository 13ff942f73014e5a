"""Error against epsilon, as a chart. It holds mechanisms' names and figures, and none of the data's text."""

from collections.abc import Sequence
from typing import Any

from hushql.display.plot.files import altair


def chart(records: Sequence[dict[str, Any]], runs: int) -> Any:
    alt = altair()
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
