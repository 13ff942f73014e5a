"""The whole picture of an answer: a panel for each measure, under a title that says how to read them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING, Any

from hushql.display.notes import NoteKind
from hushql.display.plot.files import altair
from hushql.display.plot.layout import ChartLayout, is_time, lay_out
from hushql.display.plot.panels import INK, Panel, bars, heat_map, lines, listing
from hushql.display.plot.points import cut_wide_intervals, points
from hushql.display.plot.values import figure, short

if TYPE_CHECKING:
    from hushql.answer.result import Result

_SIDE_BY_SIDE = 3
_MOST_LABEL_LINES = 3


def chart(result: Result) -> Any:
    drawn, title, notes = untitled(result)
    subtitle = [_cost(result), *notes]
    return drawn.properties(
        title=altair().Title(title, subtitle=subtitle, anchor="start", offset=12, subtitleColor="#555555")
    )


def untitled(result: Result) -> tuple[Any, str, list[str]]:
    """The picture alone, with a title for it and the sentences that say how to read it."""
    result, layout, panels = _prepared(result)
    notes = [*_on_intervals(result, layout, panels), *layout.notes]
    return _styled(_draw_panels(result, layout, panels), INK, "#eeeeee", 10), _title(result, layout), notes


def separate_panels(result: Result) -> list[dict[str, Any]]:
    """The same picture as a Vega-Lite specification for each measure, for a page that sets the width and the ink.

    There are none if the answer has no numbers to compare.
    """
    result, layout, panels = _prepared(result)
    return [
        {
            "measure": each.measure,
            "kind": layout.kind,
            "title": _title(result, replace(layout, measures=[measure])),
            "caption": " ".join([*_on_intervals(result, layout, [each]), *layout.notes]),
            "spec": _styled(_draw_panel(result, layout, each), "currentColor", "#88888833", 11).to_dict(validate=False),
        }
        for measure, each in zip(layout.measures, panels, strict=False)
        if len(layout.rows) > 1
    ]


def _prepared(result: Result) -> tuple[Result, ChartLayout, list[Panel]]:
    """The answer as it is drawn, with its layout and its panels."""
    # Beside its parts, a subtotal would pass for one more group, and flatten them all.
    subtotals, result = sum(result.subtotal), result.without_subtotals().in_natural_units()
    layout = lay_out(result)
    if subtotals:
        layout = layout.noting(f"Not drawn: {subtotals:,} {'row' if subtotals == 1 else 'rows'} of totals.")
    keys, across = _names(result, layout.keys), _names(result, layout.across)
    panels = [
        Panel(points(result, layout, each), _names(result, [each]), keys, across) for each in layout.measures or [0]
    ]
    if layout.kind != "heat map" and layout.measures and sum(cut_wide_intervals(panel.points) for panel in panels):
        layout = layout.noting("The widest intervals are cut short to fit.")
    return result, layout, panels


def _title(result: Result, layout: ChartLayout) -> str:
    parts = _names(result, layout.measures), _names(result, sorted(layout.keys + layout.across))
    return " by ".join(filter(None, parts))


def _styled(drawn: Any, ink: str, grid: str, font_size: int) -> Any:
    text = {"labelColor": ink, "titleColor": ink, "labelFontSize": font_size, "labelLimit": 0}
    return (
        # Vega-Lite's descriptions for screen readers quote titles in an expression, which some names break.
        drawn.configure(aria=False, padding=12)
        .configure_axis(gridColor=grid, **text)
        .configure_legend(titleLimit=0, **text)
        .configure_rule(color=ink)
        .configure_text(color=ink, fontSize=font_size)
        .configure_view(stroke=None)
    )


def _names(result: Result, columns: list[int]) -> str:
    return short(", ".join(short(result.columns[column]) for column in columns), 60)


def _draw_panels(result: Result, layout: ChartLayout, panels: list[Panel]) -> Any:
    alt = altair()
    match layout.kind:
        case "list":
            return listing(panels[0])
        case "bars" if len(panels) == 1 or len(layout.rows) == 1:
            return alt.vconcat(*(bars(panel, 420, labelled=True) for panel in panels))
        case "bars":
            drawn = [bars(panel, 240, labelled=i % _SIDE_BY_SIDE == 0) for i, panel in enumerate(panels)]
            return alt.concat(*drawn, columns=_SIDE_BY_SIDE)
    stacked = alt.vconcat(*(_draw_panel(result, layout, panel) for panel in panels))
    return stacked.resolve_scale(color="independent") if layout.kind == "heat map" else stacked


def _draw_panel(result: Result, layout: ChartLayout, panel: Panel) -> Any:
    """One panel that can stand alone."""
    if layout.kind == "bars":
        return bars(panel, 420, labelled=True, label_lines=min(len(layout.keys), _MOST_LABEL_LINES) or 1)
    if layout.kind == "heat map":
        return heat_map(panel)
    return lines(panel, is_time(result, layout.across[0]), joined=layout.kind == "lines")


def _cost(result: Result) -> str:
    if result.has_note(NoteKind.REUSED):
        return f"Private: this is the stored answer {result.id}, reused."
    if result.is_exact and result.has_note(NoteKind.PUBLISHED):
        return "From published answers, whose noise is not shown."
    if not result.epsilon:
        return "Exact: this reads only public tables." if result.is_exact else "Not measured: no private row is read."
    return f"Private at epsilon {result.epsilon:g}" + (f" and delta {result.delta:g}." if result.delta else ".")


def _on_intervals(result: Result, layout: ChartLayout, panels: list[Panel]) -> Iterator[str]:
    """The sentences that say how the picture shows its noise."""
    if not result.was_measured or not layout.measures:
        return
    half_widths = [
        [(each["high"] - each["low"]) / 2 for each in panel.points if each["low"] is not None] for panel in panels
    ]
    if not any(half_widths):
        yield "The values are noisy, but have no intervals."
    elif layout.kind == "heat map":
        for panel, found in zip(panels, half_widths, strict=True):
            if found:
                yield f"A typical 95% interval for {panel.measure} is ± {figure(float(f'{median(found):.2g}'), None)}."
    else:
        some = any(each["low"] is None and each["value"] is not None for panel in panels for each in panel.points)
        shapes = "Bands" if layout.kind == "lines" else "Thin lines"
        yield f"{shapes} are 95% intervals." + (" Some values have none." if some else "")
