"""What each k costs, as a chart."""

from collections.abc import Sequence
from typing import Any

from hushql.display.plot.files import altair
from hushql.owner.anonymity.report import Anonymized


def chart(results: Sequence[Anonymized]) -> Any:
    alt, ks = altair(), sorted(each.k for each in results)
    unit = results[0].unit
    points = [
        {"k": each.k, "measure": name, "value": value}
        for each in results
        for name, value in {
            "loss": each.loss,
            "precision": each.precision,
            "distortion": each.distortion,
            "share of rows suppressed" if unit else "share suppressed": each.suppressed / each.before.rows,
            "average risk": each.after.average_risk,
        }.items()
    ]
    title = alt.Title(f"What each k costs ({results[0].algorithm})", anchor="start")
    return (
        alt.Chart(alt.Data(values=points), width=420, height=260, title=title)
        .mark_line(point=True)
        .encode(
            alt.X("k:Q", title=f"k (people, by {unit})" if unit else "k")
            .scale(type="log", domain=[ks[0] / 1.2, ks[-1] * 1.2], nice=False)
            .axis(values=ks),
            alt.Y("value:Q", title="from 0 to 1").scale(domain=[0, 1]),
            alt.Color("measure:N", sort=None).legend(title=None),
        )
    )
