"""One measure as bars, lines, dots or a heat map."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from hushql.display.plot.files import altair
from hushql.display.plot.points import CLEAR, ESTIMATED, NOISY, WITHOUT_RANK, Point
from hushql.display.plot.values import BETWEEN_KEYS

_BLUE, INK = "#4c78a8", "#333333"
_FILLS = {CLEAR: _BLUE, NOISY: "#d9d9d9", ESTIMATED: "#f9bc6b"}
_SHAPES = {NOISY: "circle", ESTIMATED: "diamond"}
_LINES = [_BLUE, "#e45756", "#54a24b", "#b279a2", "#9d755d", "#17becf"]
_HAS_VALUE, _HAS_INTERVAL = "isValid(datum.value)", "isValid(datum.low)"
_NUMBER = (
    "abs(datum.value) >= 1e15 ? format(datum.value, '.4~e') : "
    "abs(datum.value) >= 1e5 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, ',~g')"
)
_WIDTH = 640
_LINE_HEIGHT = 13


@dataclass(frozen=True)
class Panel:
    points: list[Point]
    measure: str
    keys: str
    across: str

    def distinct(self, field: str) -> list[Any]:
        return sorted({each[field] for each in self.points})

    def layered(self, *layers: Any) -> Any:
        return altair().layer(*layers, data={"values": self.points})


def bars(panel: Panel, width: int, labelled: bool, label_lines: int = 1) -> Any:
    """With several `label_lines`, each key has a line of the label to itself."""
    alt, extra = altair(), _LINE_HEIGHT * (label_lines - 1)
    text = f"split({WITHOUT_RANK}, '{BETWEEN_KEYS}', {label_lines})" if extra else WITHOUT_RANK
    axis = (
        alt.Axis(labelExpr=text, labelOffset=-extra / 2, ticks=False, domain=False, labelPadding=6)
        if labelled
        else None
    )
    base = alt.Chart().encode(alt.Y("name:N", title=None, axis=axis))
    scale = alt.Axis(labelExpr=_NUMBER, tickCount=width // 90, title=panel.measure, labelFlush=False)
    marks = [mark for mark in _FILLS if mark in panel.distinct("mark")]
    legend = None if marks == [CLEAR] else alt.Legend(orient="bottom", symbolType="square")
    fill = alt.Fill("mark:N", title=None, legend=legend).scale(domain=marks, range=[_FILLS[mark] for mark in marks])
    return panel.layered(
        base.mark_bar().encode(alt.X("value:Q", axis=scale, stack=None), fill, tooltip="tip:N"),
        base.transform_filter(_HAS_INTERVAL).mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        # A marked bar is often too short to show its colour.
        base.transform_filter(f"{_HAS_VALUE} && datum.mark != '{CLEAR}'")
        .mark_point(size=45, opacity=1, stroke=INK, strokeWidth=0.7)
        .encode(fill, x="value:Q", tooltip="tip:N"),
        base.transform_calculate(end="max(0, datum.value, datum.high)")
        .mark_text(align="left", dx=7)
        .encode(x="end:Q", text="text:N"),
    ).properties(width=width, height=alt.Step(20 + extra))


def lines(panel: Panel, timed: bool, joined: bool) -> Any:
    alt = altair()
    steps, names = panel.distinct("step"), panel.distinct("name")
    if timed:
        x = alt.X("step:T").scale(type="utc", padding=10).axis(_time_axis(steps))
    else:
        whole = all(step.is_integer() for step in steps)
        ticks = {"values": steps} if whole and steps[-1] - steps[0] <= 15 else {"tickCount": 10}
        x = alt.X("step:Q").scale(zero=False, nice=False, padding=10).axis(format=".12~g", **ticks)
    legend = alt.Legend(title=panel.keys, labelExpr=WITHOUT_RANK, symbolOpacity=1) if panel.keys else None
    colour = alt.Color("name:N", legend=legend).scale(range=_LINES[: len(names)])
    base = alt.Chart().encode(x.title(panel.across))
    y = alt.Y("value:Q", title=panel.measure).axis(labelExpr=_NUMBER, tickCount=6)
    ends = alt.Y("low:Q", title=panel.measure), alt.Y2("high:Q")
    few = len(steps) <= 60
    layers = []
    if joined:
        layers.append(base.mark_area(opacity=0.22).encode(*ends, colour))
        layers.append(base.mark_line(strokeWidth=2 if few else 1).encode(y, colour))
    if few or not joined:
        # A band has no width at a point whose neighbours have no interval.
        layers.append(base.mark_rule(opacity=0.35).encode(*ends, colour))
    layers.append(base.mark_circle(size=30 if few else 6, opacity=1).encode(y, colour, tooltip="tip:N"))
    layers += _marks(panel, base.encode(y), 60 if few else 24)
    return panel.layered(*layers).properties(width=_WIDTH, height=260)


def heat_map(panel: Panel) -> Any:
    alt = altair()
    steps, names = panel.distinct("step"), panel.distinct("name")
    room = 6 * max(len(each["text"]) for each in panel.points) + 28
    printed = len(steps) * room <= 2 * _WIDTH
    width = room if printed else max(3, min(24, 900 // len(steps)))
    level = 6 * (max(map(len, steps)) - 4) <= width
    x = alt.X("step:O", title=panel.across).axis(
        labelExpr=WITHOUT_RANK,
        labelAngle=0 if level else -45,
        values=steps[:: -(-20 // width)],
        labelOverlap=True,
        domain=False,
    )
    y = alt.Y("name:N", title=panel.keys).axis(
        labelExpr=WITHOUT_RANK,
        ticks=False,
        domain=False,
        labelPadding=6,
        titleAngle=0,
        titleAlign="right",
        titleX=-6,
        titleY=-6,
    )
    base = alt.Chart().encode(x, y)
    values = [each["value"] for each in panel.points if each["value"] is not None] or [0]
    top = max(map(abs, values)) or 1
    # Without the root, one large cell would leave all the others the same pale colour.
    scale: dict[str, Any] = {"type": "sqrt" if top > 20 * median(map(abs, values)) else "linear"}
    if min(values) < -top / 20:
        scale |= {"scheme": "redblue", "domain": [-top, top]}
    else:
        scale |= {"scheme": "blues", "domain": [min(0, *values), top]}
    colour = (
        alt.Color("value:Q", title=panel.measure)
        .scale(**scale)
        .legend(labelExpr=_NUMBER, gradientLength=120, tickCount=5)
    )
    layers = [base.transform_filter(_HAS_VALUE).mark_rect().encode(colour, tooltip="tip:N")]
    if printed:
        dark = f"abs(datum.value) > {top * (0.36 if scale['type'] == 'sqrt' else 0.6)}"
        ink = alt.when(dark).then(alt.value("white")).when(_HAS_VALUE).then(alt.value(INK))
        layers.append(base.mark_text().encode(text="text:N", color=ink))
    layers += _marks(panel, base, min(36, 3 * width), xOffset=width / 2 - 8 if printed else 0)
    return panel.layered(*layers).properties(width=width * len(steps), height=(24 if printed else 18) * len(names))


def listing(panel: Panel) -> Any:
    """The rows as text."""
    alt = altair()
    base = alt.Chart().encode(alt.Y("name:N", axis=None))
    texts = (
        base.transform_calculate(row="slice(datum.name, 5)")
        .mark_text(align="left", x=16, fontSize=11)
        .encode(text="row:N")
    )
    layers = [texts, *_marks(panel, base, 50, x=5, placed="true")]
    return panel.layered(*layers).properties(
        width=_WIDTH / 2, height=18 * len(panel.points) or 1, view={"stroke": None}
    )


def _marks(panel: Panel, base: Any, size: float, placed: str = _HAS_VALUE, **where: float) -> list[Any]:
    """A layer with a symbol on each marked row, if there is any."""
    alt = altair()
    marks = [mark for mark in _SHAPES if mark in panel.distinct("mark")]
    legend = alt.Legend(orient="bottom", title=None, symbolSize=70)
    layer = (
        base.transform_filter(f"{placed} && datum.mark != '{CLEAR}'")
        .mark_point(size=size, opacity=1, stroke=INK, strokeWidth=0.7 if size > 20 else 0.3, **where)
        .encode(
            alt.Fill("mark:N", legend=legend).scale(domain=marks, range=[_FILLS[mark] for mark in marks]),
            alt.Shape("mark:N", legend=legend).scale(domain=marks, range=[_SHAPES[mark] for mark in marks]),
            tooltip="tip:N",
        )
    )
    return [layer] if marks else []


def _time_axis(steps: list[float]) -> Any:
    """An axis whose labels each say the year, and no more of the rest than tells them apart."""
    day = 86_400_000
    span = steps[-1] - steps[0]
    if span > 3_000 * day:
        pattern = "%Y"
    elif span > 250 * day:
        pattern = "%b %Y"
    elif span > 8 * day or all(step % day == 0 for step in steps):
        pattern = "%Y-%m-%d"
    else:
        pattern = "%Y-%m-%d %H:%M" if span > day / 100 else "%Y-%m-%d %H:%M:%S"
    ticks = {"values": steps} if len(steps) <= 8 else {"tickCount": 8}
    return altair().Axis(format=pattern, labelFlush=False, labelSeparation=8, **ticks)
